"""Votes from a pandas or Polars frame that holds the plain table: one vote a row.

Neither library is imported. Each column is coded by its own library, so Python only sees distinct values.
"""

import math
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from aggregation import choices
from aggregation.errors import InputError
from aggregation.readers.chunks import gather
from aggregation.readers.contract import Limits, NeedsChoice
from aggregation.readers.mapping import Mapping
from aggregation.readers.table import Table
from aggregation.readers.times import Clock
from aggregation.votes import Bools, Floats, Ints, Votes, build

#: The names that each column goes by, best first.
NAMES = {
    "image": ("image", "item", "task", "image_url", "url"),
    "worker": ("worker", "worker_id", "annotator"),
    "label": ("label", "vote", "answer"),
    "synset": ("synset", "wnid"),
    "time": ("time", "timestamp"),
}
MISSING = -1


class Column(NamedTuple):
    """A column's distinct texts, and each row's index into them or `MISSING`."""

    texts: list[str]
    codes: Ints


def is_frame(obj: object) -> bool:
    """Whether this is a pandas or Polars data frame, or a lazy one."""
    return (
        _is(obj, "pandas", "DataFrame") or _is(obj, "polars", "DataFrame") or _is(obj, "polars", "LazyFrame")
    )


def from_frame(frame: Any, synset: str | None = None) -> Votes:
    """One synset's votes. Rows with no label are skipped. A frame with no synset column is one synset."""
    if _is(frame, "polars", "LazyFrame"):
        frame = frame.collect()
    series = _find_columns(frame)
    labels = _code(series["label"])
    wanted = labels.codes != MISSING
    if "synset" in series:
        wanted &= _in_synset(_code(series["synset"]), synset)
    rows = slice(None) if wanted.all() else np.flatnonzero(wanted)
    images, workers = _code(series["image"]), _code(series["worker"])
    for role, column in ("image", images), ("worker", workers):
        if (blank := np.flatnonzero(wanted & (column.codes == MISSING))).size:
            raise InputError(f"Row {blank[0] + 1:,} of the data frame has a label but no {role}.")
    names, choice = _choices(Column(labels.texts, labels.codes[rows]))
    time = _times(series["time"], rows) if "time" in series else None
    return build(
        images.texts, workers.texts, names, images.codes[rows], workers.codes[rows], choice, time=time
    )


def _is(obj: object, module: str, name: str) -> bool:
    # A library that nobody has imported has made no frame.
    return isinstance(obj, getattr(sys.modules.get(module), name, ()))


def _find_columns(frame: Any) -> dict[str, Any]:
    titles = [str(title) for title in frame.columns]
    folded = [choices.fold(title) for title in titles]
    found = {}
    for role, names in NAMES.items():
        name = next((name for name in names if name in folded), None)
        if name is None:
            if role in ("synset", "time"):
                continue
            raise InputError(
                f"The data frame has no {role} column. Name one {' or '.join(names)}. "
                f"Its columns are: {_some(titles)}."
            )
        if folded.count(name) > 1:
            raise InputError(f"The data frame has more than one column named {name!r}.")
        found[role] = frame[frame.columns[folded.index(name)]]
    return found


def _some(names: list[str], most: int = 20) -> str:
    return ", ".join(names[:most]) + (", …" if len(names) > most else "") if names else "none"


def _code(series: Any) -> Column:
    values, codes = _distinct(series)
    try:
        texts = list(map(str.strip, values))
    except TypeError:
        texts = list(map(as_text, values))
    if texts == values and all(texts):
        return Column(texts, codes)
    # Values that differ can have one text, as 1 and "1" do.
    places: dict[str, int] = {}
    merged = [places.setdefault(text, len(places)) if text else MISSING for text in texts]
    return Column(list(places), np.array([*merged, MISSING])[codes])


def _distinct(series: Any) -> tuple[list[Any], Ints]:
    """A column's distinct values, and each row's index into them or `MISSING`."""
    several = InputError(f"The column {series.name!r} holds lists or the like, not one value a row.")
    if _is(series, "pandas", "Series"):
        try:
            codes, values = series.factorize()
        except (TypeError, NotImplementedError):
            raise several from None
        if getattr(values.dtype, "storage", None) == "pyarrow":
            # Arrow sorts text much faster than `build` can.
            order = values.argsort()
            rank = np.full(len(order) + 1, MISSING, dtype=np.int32)
            rank[order] = np.arange(len(order))
            values, codes = values.take(order), rank.take(codes)
        return values.to_numpy(dtype=object).tolist(), codes
    polars = sys.modules["polars"]
    if series.dtype.is_nested() or series.dtype == polars.Object:
        raise several
    if series.null_count() == len(series):
        return [], np.full(len(series), MISSING)
    if series.dtype in (polars.Categorical, polars.Enum):
        series = series.cast(polars.String)
    values = series.drop_nulls().unique().sort()
    if series.dtype == polars.String:
        codes = series.cast(polars.Enum(values)).to_physical()
    else:
        codes = series.rank("dense") - 1
    return values.to_list(), codes.cast(polars.Int64).fill_null(MISSING).to_numpy()


def as_text(value: object) -> str:
    """A cell as a key. A gap turns a column of whole numbers into floats, so 1.0 is "1"."""
    if value is None or value is getattr(sys.modules.get("pandas"), "NA", None):
        return ""
    if isinstance(value, float | np.floating):
        return "" if math.isnan(value) else str(int(value) if value.is_integer() else value)
    if isinstance(value, bytes):
        value = value.decode(errors="backslashreplace")
    return str(value).strip()


def _in_synset(synsets: Column, name: str | None) -> Bools:
    names = synsets.texts + [""] * bool((synsets.codes == MISSING).any())
    listed = _some([repr(name) for name in sorted(names)])
    if name is None:
        if len(names) > 1:
            raise InputError(f"The data frame has {len(names):,} synsets. Pick one with synset=: {listed}.")
        return np.ones(len(synsets.codes), dtype=bool)
    text = as_text(name)
    if text not in names:
        raise InputError(f"The data frame has no synset {text!r}. It has: {listed}.")
    return synsets.codes == (names.index(text) if text else MISSING)


def _choices(labels: Column) -> tuple[tuple[str, ...], Ints]:
    """The choices in order, each in its commonest spelling, and each vote's index into them."""
    counts = np.bincount(labels.codes, minlength=len(labels.texts))
    spellings: dict[str, str] = {}
    for code in sorted(np.flatnonzero(counts).tolist(), key=lambda code: (-counts[code], labels.texts[code])):
        spellings.setdefault(choices.fold(labels.texts[code]), labels.texts[code])
    if len(spellings) > (limit := Limits.from_environment().choices):
        raise InputError(
            f"The label column has {len(spellings):,} different answers, and the limit is {limit:,}."
        )
    names = choices.ordered(spellings.values())
    places = {choices.fold(name): place for place, name in enumerate(names)}
    recode = np.array([places.get(choices.fold(text), MISSING) for text in labels.texts], dtype=np.int16)
    return names, recode[labels.codes]


def _times(series: Any, rows: slice | Ints) -> Floats:
    """Seconds since 1970 UTC, NaN where unknown. A time with no zone is UTC."""
    if getattr(series.dtype, "tz", None) is not None:
        series = series.dt.tz_convert(None)
    values = series.to_numpy()[rows]
    if values.dtype.kind == "M":
        return (values.astype("datetime64[us]") - np.datetime64(0, "us")) / np.timedelta64(1, "s")
    if values.dtype.kind == "m":
        return values / np.timedelta64(1, "s")
    if values.dtype.kind in "iuf":
        return np.where(np.isfinite(values), values, np.nan)
    texts, codes = _code(series)
    used = np.unique(codes[rows][codes[rows] != MISSING])
    seconds = np.full(len(texts) + 1, np.nan)
    if used.size:
        written = [texts[code] for code in used.tolist()]
        seconds[used] = _read_times(written, lambda index: int(np.argmax(codes == used[index])) + 1)
    return seconds[codes[rows]]


def _read_times(texts: list[str], row_of: Callable[[int], int]) -> Floats:
    """Times written as text are read as a file's would be."""
    table = Table(
        "The data frame", ["time"], lambda: gather((n, [t]) for n, t in enumerate(texts, 1)), float, []
    )
    try:
        return Clock(table, 0, Mapping()).read(texts, row_of)
    except NeedsChoice:
        raise InputError(
            "The data frame's dates could have the day or the month first. Convert the column to datetimes."
        ) from None
