"""Read vote files and data frames.

A file passes through `containers` (gzip, ZIP), `files` (CSV, JSON or xlsx to a `Table`), one of `formats`
(a `Plan` of where the votes are) and `batches` (the votes). `open_votes` streams them; `read_synsets`,
`inspect` and `read_votes` hold them in memory.
"""

import os
from typing import Any

from aggregation.errors import InputError
from aggregation.readers.collect import Contents, Synset, read_synsets
from aggregation.readers.contract import Batch, Limits, NeedsChoice, OnSkip, Skip, quoted
from aggregation.readers.mapping import Mapping
from aggregation.readers.reading import Reading, open_votes
from aggregation.readers.side_tables import read_definitions, read_labels
from aggregation.readers.summary import inspect, summarise
from aggregation.votes import Votes

__all__ = [
    "Batch",
    "Contents",
    "Limits",
    "Mapping",
    "NeedsChoice",
    "OnSkip",
    "Reading",
    "Skip",
    "Synset",
    "inspect",
    "open_votes",
    "pick_synset",
    "read_definitions",
    "read_labels",
    "read_synsets",
    "read_votes",
    "summarise",
]


def read_votes(
    source: Any,
    *,
    synset: str | None = None,
    question: str | None = None,
    mapping: dict[str, Any] | Mapping | None = None,
) -> Votes:
    """One synset's votes, from a path, a list of paths, or a pandas or Polars frame.

    Where there are several, `synset` picks a synset and `question` a question. `mapping` corrects the
    reading, with the fields of docs/importing.md. Raises `InputError`, which names the place and the cause.
    """
    paths = source if isinstance(source, list | tuple) else [source]
    if not all(isinstance(path, str | os.PathLike) for path in paths):
        from aggregation.frames import from_frame, is_frame

        if not is_frame(source):
            raise InputError(
                f"Votes come from a path, a list of paths or a data frame, not from {type(source).__name__}."
            )
        if question or mapping:
            raise InputError("A question and a mapping are for files. Rename the frame's columns instead.")
        return from_frame(source, synset=synset)
    given = mapping.to_dict() if isinstance(mapping, Mapping) else mapping or {}
    if question and isinstance(given, dict):
        given = given | {"question": question}
    contents = read_synsets(paths, Mapping.from_dict(given), limits=Limits.from_environment())
    return pick_synset(contents, synset).votes


def pick_synset(contents: Contents, name: str | None) -> Synset:
    synsets = contents.synsets
    if not synsets:
        raise InputError("No vote counts: all are rejected.")
    if name is None and len(synsets) == 1:
        return next(iter(synsets.values()))
    if name is not None and str(name) in synsets:
        return synsets[str(name)]
    problem = (
        f"There are {len(synsets):,} synsets." if name is None else f"There is no synset {quoted(name)}."
    )
    more = f" and {len(synsets) - 100:,} more" if len(synsets) > 100 else ""
    listed = ", ".join(list(synsets)[:100])
    raise NeedsChoice(f"{problem} Choose the synset from: {listed}{more}.", "synset", list(synsets))
