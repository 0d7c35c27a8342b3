"""Labels as CSV and JSON Lines.

A release's checksums are of these very bytes. So columns, order and spelling are fixed for good.
"""

import json
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from crowdweb.releases.sheets import Sheet
from crowdweb.runs.labels import SOURCES, Labels
from crowdweb.web.downloads import cells, csv_lines

FLAGS = ("tie", "ambiguous", "disputed", "stale")
_COLUMNS = ("image", "label", "probability", "source", "majority", "votes", *FLAGS)
#: The flags' cells, by the number that their bits make.
_FLAG_CELLS = [",".join("true" if bits >> i & 1 else "false" for i in range(4)) for bits in range(16)]
_encode = json.JSONEncoder(separators=(",", ":"), allow_nan=False).encode


def csv_header(named: bool) -> bytes:
    """A project's rows are `named`: each says which synset it is from."""
    return ",".join(("synset", *_COLUMNS, "synset_key") if named else _COLUMNS).encode() + b"\r\n"


def csv_rows(sheet: Sheet, labels: Labels, named: bool) -> bytes:
    choices = cells(labels.choices)
    probability = labels.probabilities[np.arange(len(labels.ids)), labels.label].round(6)
    flags = sum(getattr(labels, flag).astype(np.int8) << i for i, flag in enumerate(FLAGS))
    columns = [
        cells(labels.keys),
        _pick(choices, labels.label),
        _numbers(probability),
        _pick(SOURCES, labels.source),
        _pick(choices, labels.majority),
        _numbers(labels.counts.sum(axis=1)),
        _pick(_FLAG_CELLS, flags),
    ]
    if named:
        name, key = cells([sheet.name, sheet.key])
        columns = [[name] * len(labels.ids), *columns, [key] * len(labels.ids)]
    return csv_lines(*columns)


def records(sheet: Sheet, labels: Labels, named: bool) -> list[dict[str, Any]]:
    found = labels.records()
    return [{"synset": sheet.name, **record, "synset_key": sheet.key} for record in found] if named else found


def jsonl_rows(sheet: Sheet, labels: Labels, named: bool) -> bytes:
    """What `records` gives, a line each. Text that repeats is encoded once."""
    choices = [_encode(choice) for choice in labels.choices]
    rounded = labels.probabilities.round(6)
    probability = rounded[np.arange(len(labels.ids)), labels.label]
    shares = [_numbers(column) for column in rounded.T]
    names = [f"{choice}:" for choice in choices]
    every = ("{" + ",".join(map(str.__add__, names, row)) + "}" for row in zip(*shares, strict=True))
    flags = [_pick([f'"{flag}":false', f'"{flag}":true'], getattr(labels, flag)) for flag in FLAGS]
    start = f'{{"synset":{_encode(sheet.name)},' if named else "{"
    end = f',"synset_key":{_encode(sheet.key)}}}\n' if named else "}\n"
    rows = zip(
        map(_encode, labels.keys),
        _pick(choices, labels.label),
        _numbers(probability),
        _pick(SOURCES, labels.source),
        _pick(choices, labels.majority),
        _numbers(labels.counts.sum(axis=1)),
        map(",".join, zip(*flags, strict=True)),
        every,
        strict=True,
    )
    return "".join(
        f'{start}"image":{key},"label":{label},"probability":{share or "null"},"source":"{source}",'
        f'"majority":{majority},"votes":{votes},{marks},"probabilities":{odds if share else "null"}{end}'
        for key, label, share, source, majority, votes, marks, odds in rows
    ).encode()


def as_csv(sheets: Iterable[Sheet], named: bool) -> Iterator[bytes]:
    yield csv_header(named)
    for sheet in sheets:
        for labels in sheet.chunks():
            yield csv_rows(sheet, labels, named)


def as_jsonl(sheets: Iterable[Sheet], named: bool) -> Iterator[bytes]:
    for sheet in sheets:
        for labels in sheet.chunks():
            yield jsonl_rows(sheet, labels, named)


def _pick(texts: Sequence[str], indices: Any) -> list[str]:
    return np.array(texts, dtype=object)[indices.astype(np.intp)].tolist()


def _numbers(column: Any) -> list[str]:
    """As text, and NaN as none. Formatting is the slow part, so each distinct number is done once."""
    distinct, place = np.unique(column, return_inverse=True)
    return _pick(["" if text == "nan" else text for text in map(repr, distinct.tolist())], place)
