"""A frame as a `Table` of text. Neither pandas nor Polars is imported."""

import json
import math
import sys
from collections.abc import Iterator
from datetime import timedelta
from typing import Any

import numpy as np

from aggregation.readers.chunks import Row, gather
from aggregation.readers.table import Table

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
        self.size = len(frame)
        if is_a(frame, "polars", "DataFrame"):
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

    def _rows(self) -> Iterator[Row]:
        for start in range(0, self.size, _ROWS):
            parts = (getattr(series, "iloc", series)[start : start + _ROWS] for series in self.series)
            yield from map(list, zip(*(as_texts(part.to_list()) for part in parts), strict=True))


def as_texts(values: list[Any]) -> list[str]:
    """`as_text` of each, quickly where they are all text already."""
    try:
        return list(map(as_text if "\0" in "".join(values) else str.strip, values))
    except TypeError:
        return list(map(as_text, values))


def as_text(value: object) -> str:
    """A value as a cell. A gap turns a column of whole numbers into floats, so 1.0 is "1"."""
    if isinstance(value, str):
        return value.replace("\0", "").strip()
    if isinstance(value, int):
        return str(value)
    if isinstance(value, float | np.floating):
        return "" if math.isnan(value) else str(int(value) if value.is_integer() else value)
    pandas = sys.modules.get("pandas")
    if value is None or (pandas and (value is pandas.NA or value is pandas.NaT)):
        return ""
    if isinstance(value, bytes):
        return as_text(value.decode(errors="backslashreplace"))
    if isinstance(value, timedelta):
        return as_text(value.total_seconds())
    if isinstance(value, list | tuple | dict | np.ndarray):
        return json.dumps(value, default=_plain, skipkeys=True)
    return as_text(str(value))


def _plain(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else as_text(value)
