"""Labels as pages of JSON, as CSV and as JSON Lines.

A release's checksums are of these very bytes. So columns, order and spelling are fixed for good, and any change
holds only for releases frozen since. The text is joined by hand: `csv.writer` takes several times as long.
"""

import json
from collections.abc import Iterable, Iterator, Sequence
from itertools import compress, islice
from typing import Any

import numpy as np

from aggregation.tags import spell_tags
from aggregation.votes import Ints
from crowdweb.core.downloads import cells, csv_chunks, csv_lines, escape_row
from crowdweb.releases.frozen import FrozenLabels
from crowdweb.releases.label_sets import batched
from crowdweb.releases.models import Release
from crowdweb.runs import outcomes
from crowdweb.runs.label_sets import SOURCES, Labels, LabelSet, chunk_size

_FLAGS = ("tie", "ambiguous", "disputed", "stale")
_COLUMNS = ("image", "label", "probability", "source", "majority", "votes", *_FLAGS)
_TAG_COLUMNS = ("image", "labels", "probability", "source", "votes", *_FLAGS, "unlabelled")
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
        flags = sum(getattr(labels, flag).astype(np.int8) << i for i, flag in enumerate(_FLAGS))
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
        flags = [_pick([f'"{flag}":false', f'"{flag}":true'], getattr(labels, flag)) for flag in _FLAGS]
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


class TagTable:
    """A question's labels with one row an image, from its tags' labels. No checksum holds for it."""

    def __init__(self, tags: Sequence[LabelSet]) -> None:
        self.tags, self.size = tags, max((tag.row_count for tag in tags), default=0)
        #: Images × tags: where each tag has the image, or -1. None if all tags have the same rows.
        self.rows: Ints | None = None
        # A release's part has only the images that have a label for its tag.
        frozen = [tag.arrays for tag in tags if isinstance(tag, FrozenLabels)]
        if any(arrays.size("unlabelled") for arrays in frozen):
            keys = [arrays.read("image_keys").tolist() for arrays in frozen]
            places = {key: place for place, key in enumerate(sorted(set().union(*keys)))}
            self.size, self.rows = len(places), np.full((len(places), len(tags)), -1, np.int32)
            for column, own in enumerate(keys):
                self.rows[[places[key] for key in own], column] = np.arange(len(own))

    def page(self, start: int, limit: int) -> tuple[list[dict[str, Any]], int | None]:
        stop = min(start + limit, self.size)
        return self._records(np.arange(start, stop)), stop if stop < self.size else None

    def as_csv(self) -> Iterator[bytes]:
        records = (record for page in self._pages() for record in page)
        return list_as_csv(
            _TAG_COLUMNS, ([_tag_cell(record[name]) for name in _TAG_COLUMNS] for record in records)
        )

    def as_jsonl(self) -> Iterator[bytes]:
        return ("".join(json.dumps(record) + "\n" for record in page).encode() for page in self._pages())

    def _pages(self) -> Iterator[list[dict[str, Any]]]:
        step = chunk_size(len(self.tags))
        return (self.page(start, step)[0] for start in range(0, self.size, step))

    def _records(self, images: Ints) -> list[dict[str, Any]]:
        """Of those of these rows that have a label for any tag."""
        shape = len(images), len(self.tags)
        keys, label, yes = np.empty(len(images), object), np.full(shape, -1), np.zeros(shape)
        votes, source = np.zeros(len(images), int), np.full(len(images), SOURCES.index("expert"))
        flags = {flag: np.zeros(len(images), bool) for flag in _FLAGS}
        for column, tag in enumerate(self.tags):
            rows = images if self.rows is None else self.rows[images, column]
            has, own = np.flatnonzero(rows >= 0), tag.take(rows[rows >= 0])
            keys[has], label[has, column], votes[has] = own.keys, own.label, np.maximum(votes[has], own.votes)
            yes[has, column] = np.where(np.isnan(own.probability), own.label, own.probabilities[:, 1])
            by_model = own.labelled & (own.source != SOURCES.index("expert"))
            source[has[by_model]] = own.source[by_model]
            for flag, values in flags.items():
                values[has] |= getattr(own, flag)
        sure = np.where(label < 0, 1, np.where(label == 1, yes, 1 - yes)).min(axis=1, initial=1).round(6)
        names, yes = [tag.name for tag in self.tags], yes.round(6)
        return [
            {
                "image": keys[i],
                "label": spell_tags(compress(names, label[i] == 1)),
                "labels": list(compress(names, label[i] == 1)),
                "probability": None if SOURCES[source[i]] == "expert" else float(sure[i]),
                "source": SOURCES[source[i]],
                "votes": int(votes[i]),
                **{flag: bool(values[i]) for flag, values in flags.items()},
                "unlabelled": list(compress(names, label[i] < 0)),
                "probabilities": dict(compress(zip(names, yes[i].tolist(), strict=True), label[i] >= 0)),
            }
            for i in np.flatnonzero((label >= 0).any(axis=1))
        ]


def _tag_cell(value: Any) -> Any:
    if isinstance(value, list):
        return spell_tags(value) if value else ""
    return json.dumps(value) if isinstance(value, bool) else value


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
