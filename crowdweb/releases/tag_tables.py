"""A question's labels with one row an image, from its tags' labels: today's, or a release's."""

import json
from collections.abc import Iterator, Sequence
from itertools import compress
from typing import Any

import numpy as np

from aggregation.tags import spell_tags
from aggregation.votes import Ints
from crowdweb.core.downloads import csv_chunks, escape_row
from crowdweb.releases.frozen import FrozenLabels
from crowdweb.releases.models import Release
from crowdweb.releases.tables import FLAGS
from crowdweb.runs.labels import SOURCES, LabelSet, chunk_size, final_labels
from crowdweb.synsets.models import Synset

COLUMNS = ("image", "labels", "probability", "source", "votes", *FLAGS, "unlabelled")


class TagTable:
    def __init__(self, tags: Sequence[LabelSet], size: int, rows: Ints | None = None) -> None:
        """`rows` is images × tags: where each tag has the image, or -1. With none, all tags have the same rows."""
        self.tags, self.size, self.rows = tags, size, rows
        self.version = repr([(tag.name, tag.version) for tag in tags])

    @classmethod
    def today(cls, question: Synset) -> "TagTable":
        return cls(list(final_labels(question.tags.visible())), question.current.image_count)

    @classmethod
    def released(cls, question: Synset, release: Release) -> "TagTable":
        """A part has only the images that have a label for its tag."""
        parts = release.parts.filter(question=question.key).select_related("arrays").order_by("pk")
        tags = list(map(FrozenLabels, parts))
        if not any(tag.arrays.size("unlabelled") for tag in tags):
            return cls(tags, max((tag.size for tag in tags), default=0))
        keys = [tag.arrays.read("image_keys").tolist() for tag in tags]
        places = {key: place for place, key in enumerate(sorted(set().union(*keys)))}
        rows = np.full((len(places), len(tags)), -1, np.int32)
        for column, own in enumerate(keys):
            rows[list(map(places.__getitem__, own)), column] = np.arange(len(own))
        return cls(tags, len(places), rows)

    def records(self, images: Ints) -> list[dict[str, Any]]:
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
        names = [tag.name for tag in self.tags]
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
                "probabilities": dict(
                    compress(zip(names, yes[i].round(6).tolist(), strict=True), label[i] >= 0)
                ),
            }
            for i in np.flatnonzero((label >= 0).any(axis=1))
        ]

    def chunks(self) -> Iterator[list[dict[str, Any]]]:
        step = chunk_size(len(self.tags))
        return (self.records(np.arange(at, min(at + step, self.size))) for at in range(0, self.size, step))

    def as_csv(self) -> Iterator[bytes]:
        return csv_chunks(
            COLUMNS, ([escape_row(_cell(row[c]) for c in COLUMNS) for row in rows] for rows in self.chunks())
        )

    def as_jsonl(self) -> Iterator[bytes]:
        return ("".join(json.dumps(row) + "\n" for row in rows).encode() for rows in self.chunks())


def _cell(value: Any) -> Any:
    if isinstance(value, list):
        return spell_tags(value) if value else ""
    return json.dumps(value) if isinstance(value, bool) else value
