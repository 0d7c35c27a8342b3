"""Labels as CSV and JSON Lines.

A release's checksums are of these very bytes. So columns, order and spelling are fixed for good, and a new column
comes last and only in releases frozen since. The text is joined by hand: `csv.writer` takes several times as long.
"""

import json
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from crowdweb.core.downloads import cells, csv_lines
from crowdweb.runs import outcomes
from crowdweb.runs.labels import SOURCES, Labels, LabelSet

FLAGS = ("tie", "ambiguous", "disputed", "stale")
_COLUMNS = ("image", "label", "probability", "source", "majority", "votes", *FLAGS)
#: The flags' cells, by the number that their bits make.
_FLAG_CELLS = [",".join("true" if bits >> i & 1 else "false" for i in range(4)) for bits in range(16)]
#: `unvoted` and `vote_tied`, for a vote that was won, no vote, and a tied one.
_VOTE_FLAGS = (("false", "false"), ("true", "false"), ("false", "true"))
_encode = json.JSONEncoder(separators=(",", ":"), allow_nan=False).encode


class Layout(NamedTuple):
    #: A project's rows each say which synset they are from.
    named: bool
    #: See `Release.vote_flags`.
    vote_flags: bool = True


def csv_header(layout: Layout) -> bytes:
    names = ["synset", *_COLUMNS, "synset_key"] if layout.named else [*_COLUMNS]
    return ",".join(names + ["unvoted", "vote_tied"] * layout.vote_flags).encode() + b"\r\n"


def csv_rows(label_set: LabelSet, labels: Labels, layout: Layout) -> bytes:
    choices = [*cells(labels.choices), ""]  # With no vote, the majority is -1.
    flags = sum(getattr(labels, flag).astype(np.int8) << i for i, flag in enumerate(FLAGS))
    columns = [
        cells(labels.keys),
        _pick(choices, labels.label),
        _numbers(labels.probability.round(6)),
        _pick(SOURCES, labels.source),
        _pick(choices, labels.majority),
        _numbers(labels.votes),
        _pick(_FLAG_CELLS, flags),
    ]
    if layout.named:
        name, key = cells([label_set.name, label_set.key])
        columns = [[name] * len(labels.ids), *columns, [key] * len(labels.ids)]
    if layout.vote_flags:
        columns.append(_pick([",".join(pair) for pair in _VOTE_FLAGS], _vote_flags(labels)))
    return csv_lines(*columns)


def records(label_set: LabelSet, labels: Labels) -> list[dict[str, Any]]:
    """For a page of a project's labels."""
    return [{"synset": label_set.name, **record, "synset_key": label_set.key} for record in labels.records()]


def jsonl_rows(label_set: LabelSet, labels: Labels, layout: Layout) -> bytes:
    """What a page of JSON gives, a line each. Text that repeats is encoded once."""
    choices = [*map(_encode, labels.choices), '""']
    flags = [_pick([f'"{flag}":false', f'"{flag}":true'], getattr(labels, flag)) for flag in FLAGS]
    start = f'{{"synset":{_encode(label_set.name)},' if layout.named else "{"
    synset_key = f',"synset_key":{_encode(label_set.key)}' if layout.named else ""
    added = (f',"unvoted":{unvoted},"vote_tied":{tied}' for unvoted, tied in _VOTE_FLAGS)
    ends = [synset_key + text * layout.vote_flags + "}\n" for text in added]
    rows = zip(
        map(_encode, labels.keys),
        _pick(choices, labels.label),
        _numbers(labels.probability.round(6)),
        _pick(SOURCES, labels.source),
        _pick(choices, labels.majority),
        _numbers(labels.votes),
        map(",".join, zip(*flags, strict=True)),
        _objects(choices[:-1], labels.probabilities.round(6)),
        _pick(ends, _vote_flags(labels)),
        strict=True,
    )
    return "".join(
        f'{start}"image":{key},"label":{label},"probability":{share or "null"},"source":"{source}",'
        f'"majority":{majority},"votes":{votes},{marks},"probabilities":{odds if share else "null"}{end}'
        for key, label, share, source, majority, votes, marks, odds, end in rows
    ).encode()


def as_csv(label_sets: Iterable[LabelSet], layout: Layout) -> Iterator[bytes]:
    yield csv_header(layout)
    for label_set in label_sets:
        for labels in label_set.chunks():
            yield csv_rows(label_set, labels, layout)


def as_jsonl(label_sets: Iterable[LabelSet], layout: Layout) -> Iterator[bytes]:
    for label_set in label_sets:
        for labels in label_set.chunks():
            yield jsonl_rows(label_set, labels, layout)


def _vote_flags(labels: Labels) -> Any:
    return labels.unvoted + 2 * (outcomes.majority_of(labels.counts) == outcomes.TIED)


def _objects(names: Sequence[str], numbers: Any) -> Iterator[str]:
    """A JSON object for each row. With many choices nearly all of a row's numbers are its least."""
    keys = [f"{',' if i else '{'}{name}:" for i, name in enumerate(names)] + ["}"]
    least = numbers.min(axis=1)
    row, column = np.nonzero(numbers > least[:, None])
    others = zip(column.tolist(), _numbers(numbers[row, column]), strict=True)
    for usual, count in zip(_numbers(least), np.bincount(row, minlength=len(least)).tolist(), strict=True):
        pieces: list[str] = []
        start = 0
        for stop, number in islice(others, count):
            pieces += usual.join(keys[start : stop + 1]), number
            start = stop + 1
        yield "".join(pieces) + usual.join(keys[start:])


def _pick(texts: Sequence[str], indices: Any) -> list[str]:
    return np.array(texts, dtype=object)[indices.astype(np.intp)].tolist()


def _numbers(column: Any) -> list[str]:
    """As text, and NaN as none. Formatting is the slow part, so each distinct number is done once."""
    distinct, place = np.unique(column, return_inverse=True)
    return _pick(["" if text == "nan" else text for text in map(repr, distinct.tolist())], place)
