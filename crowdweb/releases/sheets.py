"""A sheet is one synset's labels, in key order. Every page and download is made from sheets."""

from abc import ABC, abstractmethod
from bisect import bisect_right
from collections.abc import Iterator
from typing import TypeVar

import numpy as np
from django.db.models import Model, QuerySet
from numpy.typing import ArrayLike

from aggregation import InputError
from crowdweb.projects.models import Project
from crowdweb.releases.models import Part, Release
from crowdweb.runs.labels import FinalLabels, Labels, MajorityLabels
from crowdweb.synsets import bulk
from crowdweb.synsets.models import Image, Mark, Synset

M = TypeVar("M", bound=Model)
#: The columns of `Labels` that a release stores as they are.
STORED = ("counts", "majority", "label", "probabilities", "source", "tie", "ambiguous", "disputed", "stale")
_CHUNK = 8192


class Sheet(ABC):
    #: The synset's name, and the key that its exports gave it. Only the key is unique.
    name: str
    key: str
    size: int
    #: Changes whenever anything on the sheet does, pictures apart.
    version: str

    @abstractmethod
    def chunks(self) -> Iterator[Labels]:
        """All labels, in constant memory."""

    @abstractmethod
    def page(self, cursor: int | None, limit: int) -> tuple[Labels, int | None]:
        """Some labels, and the cursor of those that follow."""

    @abstractmethod
    def images(self, labels: Labels) -> list[Image]:
        """The images of some of this sheet's labels, for their pictures."""


class LiveSheet(Sheet):
    """A synset's final labels as they stand, or one run's."""

    def __init__(self, synset: Synset, labels: MajorityLabels) -> None:
        self.synset, self.labels = synset, labels
        self.name, self.key = synset.name, synset.key
        self.size, self.version = labels.snapshot.image_count, labels.version

    def chunks(self) -> Iterator[Labels]:
        return self.labels.chunks()

    def page(self, cursor: int | None, limit: int) -> tuple[Labels, int | None]:
        # The cursor is the last image's id. A row number would slip when an import lands between pages.
        start = self._row_after(cursor) if cursor else 0
        stop = min(start + limit, self.size)
        labels = self.labels.take(np.arange(start, stop))
        return labels, int(labels.ids[-1]) if stop < self.size else None

    def images(self, labels: Labels) -> list[Image]:
        ids = labels.ids.tolist()
        rows = Image.objects.filter(pk__in=bulk.among(ids)).values_list("pk", "location", "picture")
        found = {pk: (location, picture) for pk, location, picture in rows}
        places = (found.get(pk, ("", None)) for pk in ids)
        return [
            Image(pk=pk, key=key, location=location, picture_id=picture)
            for pk, key, (location, picture) in zip(ids, labels.keys, places, strict=True)
        ]

    def unseen(self) -> list[int]:
        """The ids of the images that experts could not see."""
        return list(self.synset.verdicts.filter(mark=Mark.UNSEEN).values_list("image", flat=True))

    def _row_after(self, image_id: int) -> int:
        snapshot = self.labels.snapshot
        row = int(snapshot.image_rows([image_id])[0])
        if row >= 0:
            return row + 1
        # The image has lost its votes since, so find where its key would stand.
        image = Image.objects.filter(project=self.synset.project_id, pk=image_id).first()
        if image is None:
            raise InputError("cursor: It names no image of this project. Start again from the first page.")
        return bisect_right(
            range(self.size), image.key, key=lambda row: snapshot.arrays.take("image_keys", [row])[0]
        )


class FrozenSheet(Sheet):
    """A synset in a release. The `ids` of its labels are rows, as the images themselves may be gone."""

    def __init__(self, part: Part) -> None:
        self.part = part
        self.name, self.key, self.size = part.name, part.key, part.size
        self.version = f"part-{part.pk}-{part.digest}"

    def take(self, rows: ArrayLike) -> Labels:
        found = self.part.arrays.take("labels", rows)
        return Labels(
            choices=self.part.choices,
            ids=np.asarray(rows),
            keys=self.part.arrays.take("image_keys", rows).tolist(),
            **{name: found[name] for name in STORED},
        )

    def chunks(self) -> Iterator[Labels]:
        for start in range(0, self.size, _CHUNK):
            yield self.take(np.arange(start, min(start + _CHUNK, self.size)))

    def page(self, cursor: int | None, limit: int) -> tuple[Labels, int | None]:
        start = min(cursor or 0, self.size)
        stop = min(start + limit, self.size)
        return self.take(np.arange(start, stop)), stop if stop < self.size else None

    def images(self, labels: Labels) -> list[Image]:
        pictures = self.part.arrays.take("labels", labels.ids)["picture"].tolist()
        locations = self.part.arrays.take("locations", labels.ids)
        return [
            Image(key=key, location=location, picture_id=picture or None)
            for key, location, picture in zip(labels.keys, locations, pictures, strict=True)
        ]


def final_sheet(synset: Synset) -> LiveSheet:
    return LiveSheet(synset, FinalLabels(synset))


def final_sheets(project: Project) -> Iterator[LiveSheet]:
    # Each synset is read when its turn comes: during a long download, an older snapshot may be pruned.
    synsets = Synset.objects.visible().filter(project=project)
    for pk in list(synsets.order_by("pk").values_list("pk", flat=True)):
        if synset := synsets.filter(pk=pk).first():
            yield final_sheet(synset)


def frozen_sheets(release: Release) -> Iterator[FrozenSheet]:
    return map(FrozenSheet, in_turn(release.parts.select_related("arrays")))


def in_turn(rows: QuerySet[M]) -> Iterator[M]:
    """By id, a few at a time, with no cursor left open in between."""
    last = 0
    while found := list(rows.filter(pk__gt=last).order_by("pk")[:100]):
        last = found[-1].pk  # Now, since a row that the caller deletes loses its id.
        yield from found
