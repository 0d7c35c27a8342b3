"""A shortcut for frames that hold a plain table in which every answer is a vote.

Each column is coded by its own library, so Python only sees distinct values. Whatever needs more, a refusal
included, is left to `batches`.
"""

import os.path
from typing import Any, NamedTuple

import numpy as np

from aggregation.readers import keys
from aggregation.readers.batches import Extractor
from aggregation.readers.cells import as_texts, is_a
from aggregation.readers.chunks import Chunk
from aggregation.readers.collect import coded_choices
from aggregation.readers.contract import ANSWER_SIZE, NeedsChoice
from aggregation.readers.times import Clock, durations
from aggregation.votes import Floats, Ints, Votes, build

MISSING = -1
_SAMPLE = 10_000


class Column(NamedTuple):
    """A column's distinct texts, and each row's index into them or `MISSING`."""

    texts: list[str]
    codes: Ints


class NotPlain(Exception):
    """The shortcut does not apply."""


def read(series: list[Any], extractor: Extractor, synset: str | None) -> Votes:
    """One synset's votes, from a frame's columns. The extractor's plan was made with no mapping."""
    plan, mapping = extractor.plan, extractor.plan.mapping
    if not mapping.label or mapping.status or mapping.assignment or plan.slot_column is not None:
        raise NotPlain

    def coded(name: Any) -> Column:
        return _code(series[plan.table.columns.index(name)])

    labels = coded(mapping.label)
    wanted = labels.codes != MISSING
    if mapping.synset_column:
        synsets = coded(mapping.synset_column)
        wanted &= synsets.codes == _place(synset, synsets)
    elif synset is not None:
        raise NotPlain
    rows = slice(None) if wanted.all() else np.flatnonzero(wanted)
    images, workers = coded(mapping.image), coded(mapping.worker)
    image, worker, label = images.codes[rows], workers.codes[rows], labels.codes[rows]
    if not label.size or MISSING in (image.min(), worker.min()):
        raise NotPlain
    answers = [labels.texts[code] for code in np.flatnonzero(np.bincount(label))]
    _check_answers(answers, extractor)
    _check_no_doubt(images.texts, workers.texts, answers, extractor)
    choices, choice = coded_choices(labels.texts, label, [])
    time = _times(series[extractor.clock.column], rows, extractor.clock) if extractor.clock else None
    seconds = None
    if mapping.seconds:
        texts, codes = coded(mapping.seconds)
        seconds = np.append(durations(texts), np.nan)[codes[rows]]
    votes = build(images.texts, workers.texts, choices, image, worker, choice, time=time, seconds=seconds)
    # A choice, or its commonest spelling, may have come from rows that later ones replace.
    if len(votes) < len(label) and np.count_nonzero(np.bincount(votes.choice)) < len(answers):
        raise NotPlain
    return votes


def _place(name: str | None, synsets: Column) -> int:
    if name in synsets.texts:
        return synsets.texts.index(name)
    if name is None and not synsets.codes.any():
        return 0
    raise NotPlain


def _check_answers(answers: list[str], extractor: Extractor) -> None:
    """Each must be a choice as it stands: no mark for a gap, no list of ticks, no second spelling of a number."""
    if len(answers) > extractor.limits.choices or max(map(len, answers)) > ANSWER_SIZE:
        raise NotPlain
    width = len(extractor.table.columns)
    rows = Chunk.of([[answer] * width for answer in answers], range(len(answers)))
    if list(map(extractor.label, extractor.plan.slots[0].answer(rows))) != answers:
        raise NotPlain


def _check_no_doubt(images: list[str], workers: list[str], answers: list[str], extractor: Extractor) -> None:
    if keys.cleaned(images, None) != images or not (doubts := extractor.doubts):
        raise NotPlain
    try:
        doubts.keys(images, workers)
        doubts.gaps(answers)
        doubts.lookalikes(("", answer) for answer in answers)
    except NeedsChoice:
        raise NotPlain from None


def _code(series: Any) -> Column:
    values, codes = _distinct(series)
    texts = as_texts(values)
    if "'" in "".join(texts):
        texts = Chunk.of([[text] for text in texts], range(len(texts)))[0]
    if texts == values and all(texts):
        return Column(texts, codes)
    # Values that differ can have one text, as 1 and "1" do.
    places: dict[str, int] = {}
    merged = [places.setdefault(text, len(places)) if text else MISSING for text in texts]
    return Column(list(places), np.array([*merged, MISSING])[codes])


def _distinct(series: Any) -> tuple[list[Any], Ints]:
    """A column's distinct values, and each row's index into them or `MISSING`."""
    if is_a(series, "pandas", "Series") and not _has_many_keys(series):
        try:
            codes, values = series.factorize(sort=series.dtype.name in ("str", "string"))
        except (TypeError, NotImplementedError):  # Lists or the like.
            raise NotPlain from None
        return values.to_numpy(dtype=object).tolist(), codes
    import polars as pl

    series = pl.Series(series)
    if series.dtype.is_nested() or series.dtype == pl.Object:
        raise NotPlain
    if series.dtype in (pl.String, pl.Categorical, pl.Enum):
        return numbered_keys(series.cast(pl.String).fill_null(""))
    codes = series.rank("dense").cast(pl.Int64) - 1
    return series.drop_nulls().unique().sort().to_list(), codes.fill_null(MISSING).to_numpy()


def _has_many_keys(series: Any) -> bool:
    """Whether a pandas column has too many texts for a hash table, and Polars can take it as it is."""
    if len(series) < 10 * _SAMPLE or getattr(series.dtype, "storage", None) != "pyarrow":
        return False
    return series.iloc[:: len(series) // _SAMPLE].nunique() > 0.75 * _SAMPLE


def _times(series: Any, rows: slice | Ints, clock: Clock) -> Floats:
    """Seconds since 1970 UTC, NaN where unknown. A time with no zone is UTC."""
    if getattr(series.dtype, "tz", None) is not None:
        series = series.dt.tz_convert(None)
    values = series.to_numpy()[rows]
    if values.dtype.kind == "M":
        return (values.astype("datetime64[us]") - np.datetime64(0, "us")) / np.timedelta64(1, "s")
    if values.dtype.kind in "iuf" and clock.counts_seconds and not ((values < 0) | (values >= 1e11)).any():
        return values
    texts, codes = _code(series)
    used = np.unique(codes[rows][codes[rows] != MISSING])
    seconds = np.full(len(texts) + 1, np.nan)
    if used.size:
        written = [texts[code] for code in used.tolist()]
        seconds[used] = clock.read(written, lambda index: int(np.argmax(codes == used[index])) + 1)
    return seconds[codes[rows]]


def numbered_keys(column: Any) -> tuple[list[str], Ints]:
    """The distinct texts of a Polars column without nulls, sorted or nearly so, and each row's place in them.

    A hash table of millions of keys outgrows the processor's cache, and then each look-up waits for memory. Sorting
    the keys' hashes reads memory in order, so its cost for a key hardly grows with their number.
    """
    rows, starts = _grouped(column.hash(0).to_numpy())
    first = rows[starts]
    order = np.argsort(_leading_bytes(column.gather(first)))
    places = np.empty(len(order), np.int32)
    places[order] = np.arange(len(order))
    first = first[order]
    codes = np.empty(len(column), np.int32)
    codes[rows] = np.repeat(places, np.diff(starts, append=len(rows)))
    # Two keys may share a hash, if very rarely. They will not share a second one too.
    check = column.hash(1).to_numpy()
    if not np.array_equal(check[first][codes], check):
        return column.unique().sort().to_list(), column.rank("dense").to_numpy().astype(np.int32) - 1
    return column.gather(first).to_list(), codes


def _grouped(hashes: Ints) -> tuple[Ints, Ints]:
    """The rows in the order of their hashes, and where in that order each hash starts."""
    # Sorting numbers that carry their row in their last bits is several times faster than argsort.
    row_bits = np.uint64((1 << len(hashes).bit_length()) - 1)
    packed = hashes & ~row_bits
    packed |= np.arange(len(hashes), dtype=np.uint32)
    packed.sort()
    packed &= row_bits
    rows = packed.view(np.int64)
    in_order = hashes[rows]
    # Hashes that differ only in those last bits are still mixed.
    if (mixed := np.flatnonzero(in_order[1:] < in_order[:-1])).size:
        for lowest in np.unique(in_order[mixed] & ~row_bits):
            start = np.searchsorted(in_order, lowest)
            stop = np.searchsorted(in_order, lowest | row_bits, "right")
            order = start + np.argsort(in_order[start:stop])
            rows[start:stop], in_order[start:stop] = rows[order], in_order[order]
    return rows, np.flatnonzero(np.append(True, in_order[1:] != in_order[:-1]))


def _leading_bytes(keys: Any) -> Ints:
    """As a number, each key's first eight bytes after the start that keys share."""
    import polars as pl

    shared = os.path.commonprefix(keys.head(1000).to_list())  # noqa: RUF071
    rest = (keys.str.slice(len(shared), 8) + "\0" * 8).cast(pl.Binary).bin.head(8)
    return rest.bin.reinterpret(dtype=pl.UInt64, endianness="big").to_numpy()
