"""Similar images, near-duplicates and outliers, as rows of today's snapshot. Images that have left it are left out."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from django.core.cache import cache

from aggregation.choices import fold
from aggregation.votes import UNLABELLED, Bools, Ints
from crowdweb.imports import originals
from crowdweb.review.likeness.models import Likeness
from crowdweb.runs.label_sets import SOURCES
from crowdweb.runs.labels import FinalLabels
from crowdweb.synsets import metadata
from crowdweb.synsets.models import Arrays, Synset
from crowdweb.synsets.models.arrays import Table, table

#: Doubt is a byte. This stands for an image with no label, and `MOST_DOUBT` for a label with no chance.
NO_LABEL, MOST_DOUBT = 255, 250


@dataclass
class Group:
    number: int
    #: One image of each label first, so that the difference shows even where only a few are shown.
    rows: Ints
    #: Of each row among all near-duplicates, for paging.
    positions: Ints
    #: Whether the labels differ, and an expert has yet to look at one of them.
    open: bool

    def in_order(self) -> tuple[Ints, Ints]:
        """The rows and their positions, in an order that no label changes."""
        order = np.argsort(self.positions)
        return self.rows[order], self.positions[order]


class Finder:
    def __init__(self, synset: Synset, arrays: Arrays) -> None:
        self.synset, self.arrays = synset, arrays
        self.final = FinalLabels(synset)

    @classmethod
    def of(cls, synset: Synset) -> "Finder | None":
        likeness = Likeness.objects.select_related("arrays").filter(synset=synset).first()
        return cls(synset, likeness.arrays) if likeness else None

    @classmethod
    def of_duplicates(cls, synset: Synset) -> "Finder | None":
        """With no features, a labelled data set still knows which of its pictures have the same bytes."""
        finder = cls.of(synset)
        original = None if finder else originals.of(synset)
        return cls(synset, original.arrays) if original else finder

    @property
    def by_features(self) -> bool:
        return "neighbours" in self.arrays.layout

    @property
    def version(self) -> str:
        """Changes whenever a place or a label does."""
        return f"{self.final.version}-{self.arrays.pk}-{self.synset.current.created.timestamp()}"

    def uncompared(self) -> int:
        """How many of today's images had no features when the others were compared."""
        rows = self.synset.current.image_rows(self.arrays.read("index")["id"])
        return self.synset.current.image_count - int(np.count_nonzero(rows >= 0))

    def similar(self, image_id: int) -> tuple[Ints, Bools]:
        """The nearest first, and whether each is a near-duplicate."""
        own = self.arrays.find("index", [image_id])
        nearest = self.arrays.take("neighbours", own[own >= 0])
        rows = self.synset.current.image_rows(nearest["ids"].ravel())
        return rows[rows >= 0], nearest["copy"].ravel()[rows >= 0]

    def outliers(self) -> tuple[Ints, Ints]:
        """Their rows, and their positions for paging."""
        rows = self.synset.current.image_rows(self.arrays.read("outliers"))
        return rows[rows >= 0], np.flatnonzero(rows >= 0)

    def groups(self) -> list[Group]:
        members = self.arrays.read("duplicates")
        rows = self.synset.current.image_rows(members["id"])
        positions = np.flatnonzero(rows >= 0)
        numbers, rows = members["group"][positions], rows[positions]
        if not len(rows):
            return []
        labels = self.labels[rows]
        labelled = labels["label"] != UNLABELLED
        _, firsts = np.unique(numbers.astype(np.int64) << 16 | (labels["label"] + 1), return_index=True)
        is_first = np.isin(np.arange(len(rows)), firsts) & labelled
        unjudged = labelled & ~labels["judged"]
        is_open = (np.bincount(numbers, is_first) > 1) & (np.bincount(numbers, unjudged) > 0)
        distinct, starts = np.unique(numbers, return_index=True)
        parts = np.split(np.lexsort((labels["judged"], ~is_first, numbers)), starts[1:])
        return [
            Group(number, rows[part], positions[part], bool(is_open[number]))
            for number, part in zip(distinct.tolist(), parts, strict=True)
            if len(part) > 1
        ]

    def leaks(self, groups: list[Group]) -> dict[int, int]:
        """By a group's number: how many of its images are held out although it has one in train, if any."""
        splits = self.splits([row for group in groups for row in group.rows.tolist()])
        held = {
            group.number: sum(split not in ("", "train") for split in own)
            for group in groups
            if "train" in (own := [splits[row] for row in group.rows.tolist()])
        }
        return {number: count for number, count in held.items() if count}

    def splits(self, rows: list[int]) -> dict[int, str]:
        """The split that each row's image came in, or ""."""
        return {
            row: metadata.SPLITS.get(fold(text), "")
            for some, found in metadata.in_chunks(self.synset, rows, ["split"])
            for row, text in zip(some, found["split"], strict=True)
        }

    @cached_property
    def labels(self) -> Table:
        """For every row: its final `label`, its `doubt`, and whether an expert has `judged` it."""
        # One entry for a synset, or labelling would fill the memory with versions.
        key = f"likeness-labels:{self.synset.pk}"
        version, labels = cache.get(key, (None, None))
        if version != self.version:
            labels = self._read_labels()
            cache.set(key, (self.version, labels), timeout=600)
        return labels

    def _read_labels(self) -> Table:
        parts = [table(label=np.empty(0, np.int16), doubt=np.empty(0, np.uint8), judged=np.empty(0, bool))]
        for chunk in self.final.chunks(unlabelled=True):
            doubt = np.rint(MOST_DOUBT * (1 - np.nan_to_num(chunk.probability, nan=1)))
            doubt = np.where(chunk.labelled, doubt, NO_LABEL).astype(np.uint8)
            judged = (chunk.source == SOURCES.index("expert")) | chunk.ambiguous
            parts.append(table(label=chunk.label.astype(np.int16), doubt=doubt, judged=judged))
        return np.concatenate(parts)
