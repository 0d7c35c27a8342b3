"""Labels as CSV and JSON Lines.

A release's checksums are of these very bytes. So columns, order and spelling are fixed for good, and any change
holds only for releases frozen since. The text is joined by hand: `csv.writer` takes several times as long.
"""

import json
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

import numpy as np

from crowdweb.core.downloads import cells, csv_chunks, csv_lines, escape_row
from crowdweb.releases.label_sets import batched
from crowdweb.releases.models import Release
from crowdweb.runs import outcomes
from crowdweb.runs.labels import SOURCES, Labels, LabelSet

FLAGS = ("tie", "ambiguous", "disputed", "stale")
_COLUMNS = ("image", "label", "probability", "source", "majority", "votes", *FLAGS)
#: The flags' cells, by the number that their bits make.
_FLAG_CELLS = [",".join("true" if bits >> i & 1 else "false" for i in range(4)) for bits in range(16)]
#: `unvoted` and `vote_tied`, for a vote that was won, no vote, and a tied one.
_VOTE_FLAGS = (("false", "false"), ("true", "false"), ("false", "true"))
_encode = json.JSONEncoder(separators=(",", ":"), allow_nan=False).encode


def list_as_csv(columns: Sequence[str], rows: Iterable[Iterable[Any]]) -> Iterator[bytes]:
    """Any list that no checksum holds for."""
    return csv_chunks(columns, batched(map(escape_row, rows)))


class LabelTable:
    """The labels of some synsets: today's, or those of `release`. If `named`, each row says which synset it is of."""

    def __init__(self, label_sets: Iterable[LabelSet], named: bool, release: Release | None = None) -> None:
        self.label_sets, self.named = label_sets, named
        self.vote_flags = release is None or release.vote_flags
        self.escape_quotes = release is None or release.card.get("escapes_quotes", False)

    def page(self, cursor: int, limit: int) -> tuple[list[dict[str, Any]], int | None]:
        """For a table of one synset: some records, and the cursor of those that follow."""
        (label_set,) = self.label_sets
        labels, further = label_set.page(cursor, limit)
        if not self.named:
            return labels.records(), further
        name, key = label_set.name, label_set.key
        return [{"synset": name, **record, "synset_key": key} for record in labels.records()], further

    def as_csv(self) -> Iterator[bytes]:
        yield self.csv_header()
        yield from (self.csv_rows(one, labels) for one in self.label_sets for labels in one.chunks())

    def as_jsonl(self) -> Iterator[bytes]:
        return (self.jsonl_rows(one, labels) for one in self.label_sets for labels in one.chunks())

    def csv_header(self) -> bytes:
        names = ["synset", *_COLUMNS, "synset_key"] if self.named else [*_COLUMNS]
        return ",".join(names + ["unvoted", "vote_tied"] * self.vote_flags).encode() + b"\r\n"

    def csv_rows(self, label_set: LabelSet, labels: Labels) -> bytes:
        choices = [*cells(labels.choices, self.escape_quotes), ""]  # With no vote, the majority is -1.
        flags = sum(getattr(labels, flag).astype(np.int8) << i for i, flag in enumerate(FLAGS))
        keys = cells(labels.keys, self.escape_quotes)
        columns = [keys, *_label_columns(labels, choices), _pick(_FLAG_CELLS, flags)]
        if self.named:
            name, key = cells([label_set.name, label_set.key], self.escape_quotes)
            columns = [[name] * len(keys), *columns, [key] * len(keys)]
        if self.vote_flags:
            columns.append(_pick([",".join(pair) for pair in _VOTE_FLAGS], _vote_flags(labels)))
        return csv_lines(*columns)

    def jsonl_rows(self, label_set: LabelSet, labels: Labels) -> bytes:
        """What a page of JSON gives, a line each. Text that repeats is encoded once."""
        choices = [*map(_encode, labels.choices), '""']
        flags = [_pick([f'"{flag}":false', f'"{flag}":true'], getattr(labels, flag)) for flag in FLAGS]
        start = f'{{"synset":{_encode(label_set.name)},' if self.named else "{"
        synset_key = f',"synset_key":{_encode(label_set.key)}' if self.named else ""
        added = (f',"unvoted":{unvoted},"vote_tied":{tied}' for unvoted, tied in _VOTE_FLAGS)
        ends = [synset_key + text * self.vote_flags + "}\n" for text in added]
        rows = zip(
            map(_encode, labels.keys),
            *_label_columns(labels, choices),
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


def _label_columns(labels: Labels, choices: Sequence[str]) -> tuple[list[str], ...]:
    """From `label` to `votes`."""
    label, majority = _pick(choices, labels.label), _pick(choices, labels.majority)
    probability = _numbers(labels.probability.round(6))
    return label, probability, _pick(SOURCES, labels.source), majority, _numbers(labels.votes)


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
