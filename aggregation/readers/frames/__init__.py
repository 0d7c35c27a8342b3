"""Votes from a pandas or Polars frame, read as the same table in a file would be. Neither library is imported."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

from aggregation.readers.cells import BLANKS, as_text, as_texts, is_a
from aggregation.readers.chunks import Row, gather
from aggregation.readers.collect import Synset, collect, pick_synset
from aggregation.readers.contract import Limits, OnSkip, Skip
from aggregation.readers.frames import fast
from aggregation.readers.mapping import AUTOMATIC, Mapping
from aggregation.readers.reading import Reading, together
from aggregation.readers.table import Table
from aggregation.votes import Origin

_ROWS = 2000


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
    if mapping == AUTOMATIC and first.format == "table" and first.table is table:
        with suppress(fast.NotPlain):
            votes = fast.read(frame.series, first.extractor, synset)
    found = Synset(votes, {}) if votes else pick_synset(collect(readings, limits), synset)
    roles = {role: getattr(first.mapping, role) for role in ("image", "worker", "label")}
    integers = frozenset(role for role, column in roles.items() if frame.holds_integers(table, column))
    named = min(first.called, default="") if synset is None else synset
    votes = replace(found.votes, origin=Origin(found.votes.origin.synset or named, frame.library, integers))
    return Synset(votes, found.truth, found.answers and replace(found.answers, votes=votes))


def is_frame(obj: object) -> bool:
    """Whether this is a pandas or Polars data frame, or a lazy one."""
    kinds = ("pandas", "DataFrame"), ("polars", "DataFrame"), ("polars", "LazyFrame")
    return any(is_a(obj, module, name) for module, name in kinds)


class Frame:
    """A frame's columns by their place. A pandas index comes first, unless it only numbers the rows."""

    def __init__(self, frame: Any) -> None:
        if is_a(frame, "polars", "LazyFrame"):
            frame = frame.collect()
        self.size, self.library = len(frame), "polars" if is_a(frame, "polars", "DataFrame") else "pandas"
        if self.library == "polars":
            self.series = frame.get_columns()
            return
        levels = map(frame.index.get_level_values, range(frame.index.nlevels))
        self.series = [
            level.to_series()
            for level in levels
            if (level.dtype.kind not in "iu" if level.name is None else level.name not in frame.columns)
        ] + [series for _, series in frame.items()]

    def table(self) -> Table:
        """Its rows are numbered from 1, and turned into text only as far as they are read."""
        header = [as_text(series.name) for series in self.series]
        return Table("The data frame", header, lambda: gather(enumerate(self._rows(), 1)), float)

    def holds_integers(self, table: Table, column: object) -> bool:
        dtype = self.series[table.columns.index(column)].dtype if column in table.columns else None
        values = getattr(getattr(dtype, "categories", None), "dtype", dtype)
        return bool(re.match(r"u?int\d", str(values), re.IGNORECASE))

    def _rows(self) -> Iterator[Row]:
        for start in range(0, self.size, _ROWS):
            parts = (getattr(series, "iloc", series)[start : start + _ROWS] for series in self.series)
            yield from map(list, zip(*(as_texts(part.to_list()) for part in parts), strict=True))
