"""Read vote files and data frames.

A file passes through `containers` (gzip, ZIP), `files` (text, JSON, xlsx or Parquet to a `Table`), one of `formats`
(a `Plan` of where the votes are) and `batches` (the votes), while `doubts` turns what is unclear into questions.
`open_votes` streams the votes; `read_synsets`, `inspect` and `read_votes` hold them in memory. A data frame joins at
the `Table`, through `frames`.
"""

import os
from dataclasses import replace
from typing import Any

from aggregation.errors import InputError
from aggregation.readers.aliases import Work, rename_workers, work_of
from aggregation.readers.cells import as_text, respeller, whole_number
from aggregation.readers.chunks import FORMULA, escape
from aggregation.readers.collect import Contents, Synset, collect, pick_synset, read_synsets
from aggregation.readers.containers import Source, unpack
from aggregation.readers.contract import (
    ANSWER_SIZE,
    Batch,
    Limits,
    NeedsChoice,
    OnSkip,
    Skip,
    ask,
    quoted,
    without_advice,
)
from aggregation.readers.encodings import clean_cell
from aggregation.readers.files import open_table
from aggregation.readers.frames import is_frame, read_frame
from aggregation.readers.mapping import AUTOMATIC, FORMATS, Mapping
from aggregation.readers.metadata import METADATA_FIELDS, ImageTable, beside_votes, read_metadata
from aggregation.readers.reading import Reading, open_votes, owner_of, together
from aggregation.readers.side_tables import LABEL_FIELDS, Definition, Label, read_definitions, read_labels
from aggregation.readers.summary import candidate_readings, inspect, summarise
from aggregation.readers.tags import of_cell
from aggregation.tags import Answers
from aggregation.votes import Votes


def read_votes(
    source: Any,
    *,
    synset: str | None = None,
    question: str | None = None,
    mapping: dict[str, Any] | Mapping | None = None,
) -> Votes:
    """One synset's votes, from a path, a list of paths, or a pandas or Polars frame.

    Where there are several, `synset` picks a synset and `question` a question. `mapping` corrects the
    reading, with the fields of docs/formats.md. Raises `InputError`, which names the place and the cause.
    """
    given = mapping.to_dict() if isinstance(mapping, Mapping) else mapping or {}
    if question and isinstance(given, dict):
        given = given | {"question": question}
    if (wanted := Mapping.from_dict(given)).tags:
        raise InputError("Tags are several questions at once. Label them with aggregate_tags.")
    return _read(source, synset, wanted).votes


def read_answers(source: Any, *, mapping: dict[str, Any] | None = None) -> Answers:
    """As `read_votes`, for one question of tags."""
    answers = _read(source, None, replace(Mapping.from_dict(mapping or {}), tags=True)).answers
    assert answers
    return answers


def _read(source: Any, synset: str | None, wanted: Mapping) -> Synset:
    if is_frame(source):
        return read_frame(source, synset, wanted, Limits.from_environment())
    paths = source if isinstance(source, list | tuple) else [source]
    if not all(isinstance(path, str | os.PathLike) for path in paths):
        raise InputError(
            f"Votes come from a path, a list of paths or a data frame, not from {type(source).__name__}."
        )
    return pick_synset(read_synsets(paths, wanted), synset)
