"""Votes from a pandas or Polars frame, read as the same table in a file would be."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from typing import Any

from aggregation.readers.cells import BLANKS
from aggregation.readers.collect import Synset, collect, pick_synset
from aggregation.readers.contract import Limits, OnSkip, Skip
from aggregation.readers.frames import fast
from aggregation.readers.frames.table import Frame, is_frame
from aggregation.readers.mapping import AUTOMATIC, Mapping
from aggregation.readers.reading import Reading, together
from aggregation.readers.typed_cells import as_text
from aggregation.votes import Origin

__all__ = ["as_text", "is_frame", "read_frame"]


def read_frame(source: Any, synset: str | None, mapping: Mapping, limits: Limits) -> Synset:
    frame, synset = Frame(source), None if synset is None else as_text(synset)
    table = frame.table()

    def reading(on_skip: OnSkip | None) -> Reading:
        return Reading(table, mapping, limits, on_skip, "frame")

    def readings(on_skip: OnSkip) -> Iterable[Reading]:
        def refuse_or_skip(skip: Skip) -> None:
            # In a frame this is usually a join that failed, and nobody would see a report of it.
            if skip.reason in ("no image", "no worker") and skip.answer not in BLANKS:
                raise table.error(skip.row, f"There is an answer but {skip.reason}.")
            on_skip(skip)

        return together([reading(refuse_or_skip)])

    (first,) = together([reading(None)])
    votes = None
    if mapping == AUTOMATIC and first.format == "table" and first.extractor.table is table:
        with suppress(fast.NotPlain):
            votes = fast.read(frame, first.extractor, synset)
    found = Synset(votes, {}) if votes else pick_synset(collect(readings, limits), synset)
    integers = frozenset(
        role
        for role in ("image", "worker", "label")
        if frame.holds_integers(table, getattr(first.mapping, role))
    )
    named = min(first.called, default="") if synset is None else synset
    votes = replace(found.votes, origin=Origin(found.votes.origin.synset or named, frame.library, integers))
    return Synset(votes, found.truth, found.answers and replace(found.answers, votes=votes))
