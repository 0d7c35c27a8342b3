"""A frame as a `Table` of text. Neither pandas nor Polars is imported."""

import re
import sys
from collections.abc import Iterator
from typing import Any

from aggregation.readers.chunks import Row, gather
from aggregation.readers.table import Table
from aggregation.readers.typed_cells import as_text, as_texts

NAME = "The data frame"
_ROWS = 2000


def is_frame(obj: object) -> bool:
    """Whether this is a pandas or Polars data frame, or a lazy one."""
    return (
        is_a(obj, "pandas", "DataFrame")
        or is_a(obj, "polars", "DataFrame")
        or is_a(obj, "polars", "LazyFrame")
    )


def is_a(obj: object, module: str, name: str) -> bool:
    # A library that nobody has imported has made no frame.
    return isinstance(obj, getattr(sys.modules.get(module), name, ()))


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
        return Table(NAME, header, lambda: gather(enumerate(self._rows(), 1)), float, [])

    def holds_integers(self, table: Table, column: object) -> bool:
        dtype = self.series[table.columns.index(column)].dtype if column in table.columns else None
        values = getattr(getattr(dtype, "categories", None), "dtype", dtype)
        return bool(re.match(r"u?int\d", str(values), re.IGNORECASE))

    def _rows(self) -> Iterator[Row]:
        for start in range(0, self.size, _ROWS):
            parts = (getattr(series, "iloc", series)[start : start + _ROWS] for series in self.series)
            yield from map(list, zip(*(as_texts(part.to_list()) for part in parts), strict=True))
