"""The typed values of frames, Parquet and workbooks, as the text that a CSV file would hold."""

import json
import math
import sys
from datetime import timedelta
from typing import Any

import numpy as np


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
