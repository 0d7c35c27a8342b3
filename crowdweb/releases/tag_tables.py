"""A question's labels with one row an image, from its tags' labels: today's, or a release's."""

import json
from collections.abc import Iterator, Sequence
from itertools import compress
from typing import Any

import numpy as np

from aggregation.tags import spell_tags
from aggregation.votes import Ints
from crowdweb.releases.frozen import FrozenLabels
from crowdweb.releases.tables import FLAGS, list_as_csv
from crowdweb.runs.labels import SOURCES, LabelSet, chunk_size

_COLUMNS = ("image", "labels", "probability", "source", "votes", *FLAGS, "unlabelled")


class TagTable:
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
        return list_as_csv(_COLUMNS, ([_cell(record[name]) for name in _COLUMNS] for record in records))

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
        flags = {flag: np.zeros(len(images), bool) for flag in FLAGS}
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


def _cell(value: Any) -> Any:
    if isinstance(value, list):
        return spell_tags(value) if value else ""
    return json.dumps(value) if isinstance(value, bool) else value
