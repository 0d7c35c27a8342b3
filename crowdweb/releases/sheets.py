"""A sheet is one synset's labels, in key order. Every page and download is made from sheets."""

from abc import ABC, abstractmethod
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeVar

import numpy as np
from django.db.models import Model, QuerySet
from numpy.typing import ArrayLike

from aggregation import InputError
from aggregation.votes import Ints
from crowdweb.accounts.projects.models import Project
from crowdweb.releases import frozen
from crowdweb.releases.models import Part, Release
from crowdweb.runs.labels import FinalLabels, Labels, MajorityLabels, chunk_size, final_labels
from crowdweb.synsets import bulk
from crowdweb.synsets.models import Arrays, Image, Synset

M = TypeVar("M", bound=Model)
T = TypeVar("T")
#: Small synsets share their queries: at most so many at a time, with so many images between them.
_GROUP_SYNSETS, _GROUP_IMAGES = 100, 20_000
#: An image's location and picture.
Place = tuple[str, int | None]


class Sheet(ABC):
    #: The synset's name, and the key that its exports gave it. Only the key is unique.
    name: str
    key: str
    #: Its labels. An image that has none is not on the sheet.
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

    def image_ids(self, labels: Labels) -> Ints:
        """Numbers that are equal where two synsets have the same image."""
        return labels.ids


class LiveSheet(Sheet):
    """A synset's final labels as they stand, or one run's."""

    def __init__(self, synset: Synset, labels: MajorityLabels) -> None:
        self.synset, self.labels = synset, labels
        self.name, self.key = synset.name, synset.key
        self.size, self.version = labels.size, labels.version
        #: Set by `with_pictures`, for all of a small synset's images.
        self.places: dict[int, Place] | None = None

    def chunks(self) -> Iterator[Labels]:
        return self.labels.chunks()

    def page(self, cursor: int | None, limit: int) -> tuple[Labels, int | None]:
        # The cursor is the last image's id. A row number would slip when an import lands between pages.
        start = self._row_after(cursor) if cursor else 0
        rows = self.labels.labelled_rows(start, limit + 1)
        labels = self.labels.take(rows[:limit])
        return labels, int(labels.ids[-1]) if len(rows) > limit else None

    def images(self, labels: Labels) -> list[Image]:
        return [
            Image(pk=pk, key=key, location=location, picture_id=picture)
            for pk, key, (location, picture) in zip(
                labels.ids.tolist(), labels.keys, self.places_of(labels), strict=True
            )
        ]

    def places_of(self, labels: Labels) -> list[Place]:
        ids = labels.ids.tolist()
        places = self.places or _places(ids)
        return [places[pk] for pk in ids]

    def _row_after(self, image_id: int) -> int:
        snapshot = self.labels.snapshot
        row = int(snapshot.image_rows([image_id])[0])
        if row >= 0:
            return row + 1
        # The image has left the synset since, so find where its key would stand.
        image = Image.objects.filter(image_set=self.synset.image_set_id, pk=image_id).first()
        if image is None:
            raise InputError("cursor: It names no image of this synset. Start again from the first page.")
        return bisect_right(
            range(snapshot.image_count),
            image.key,
            key=lambda row: snapshot.arrays.take("image_keys", [row])[0],
        )


class FrozenSheet(Sheet):
    """A synset in a release. The `ids` of its labels are rows, as the images themselves may be gone."""

    def __init__(self, part: Part) -> None:
        self.part = part
        self.name, self.key, self.size = part.name, part.key, part.size
        self.version = f"part-{part.pk}-{part.digest}"

    def take(self, rows: ArrayLike) -> Labels:
        return frozen.unpack(self.part, rows)

    def chunks(self) -> Iterator[Labels]:
        step = chunk_size(len(self.part.choices))
        for start in range(0, self.size, step):
            yield self.take(np.arange(start, min(start + step, self.size)))

    def page(self, cursor: int | None, limit: int) -> tuple[Labels, int | None]:
        start = min(cursor or 0, self.size)
        stop = min(start + limit, self.size)
        return self.take(np.arange(start, stop)), stop if stop < self.size else None

    def images(self, labels: Labels) -> list[Image]:
        return self.images_at(labels.ids)

    def image_ids(self, labels: Labels) -> Ints:
        return frozen.image_ids(self.part, labels.ids)

    def images_at(self, rows: ArrayLike) -> list[Image]:
        pictures = self.part.arrays.take("labels", rows)["picture"].tolist()
        keys, locations = (self.part.arrays.take(name, rows) for name in ("image_keys", "locations"))
        return [
            Image(key=key, location=location, picture_id=picture or None)
            for key, location, picture in zip(keys, locations, pictures, strict=True)
        ]


def final_sheet(synset: Synset) -> LiveSheet:
    return LiveSheet(synset, FinalLabels(synset))


def final_sheets(synsets: QuerySet[Synset]) -> Iterator[LiveSheet]:
    return (LiveSheet(final.synset, final) for final in final_labels(synsets))


def synsets_of(project: Project) -> QuerySet[Synset]:
    return Synset.objects.visible().filter(project=project)


def with_pictures(sheets: Iterable[LiveSheet]) -> Iterator[list[LiveSheet]]:
    """In groups, each of which finds its pictures at once. A large synset is alone, and finds them as it goes."""
    for group in grouped(sheets, lambda sheet: sheet.labels.snapshot.image_count):
        if len(group) > 1:
            places = _places(
                pk for s in group for pk in s.labels.snapshot.arrays.read("images")["id"].tolist()
            )
            for sheet in group:
                sheet.places = places
        yield group


def frozen_sheets(release: Release) -> Iterator[FrozenSheet]:
    return map(FrozenSheet, parts_in_turn(release.parts.defer("card")))


def parts_in_turn(
    parts: QuerySet[Part], arrays: Sequence[str] = ("labels", "cells", "image_keys", "locations")
) -> Iterator[Part]:
    """By id. These arrays of the small ones are read ahead, many to a query."""
    for group in grouped(in_turn(parts.select_related("arrays")), lambda part: part.size):
        if len(group) > 1:
            Arrays.prefetch([part.arrays for part in group], arrays)
        yield from group


def grouped(synsets: Iterable[T], images_in: Callable[[T], int]) -> Iterator[list[T]]:
    group: list[T] = []
    images = 0
    for synset in synsets:
        if group and (len(group) == _GROUP_SYNSETS or images + images_in(synset) > _GROUP_IMAGES):
            yield group
            group, images = [], 0
        group.append(synset)
        images += images_in(synset)
    if group:
        yield group


def _places(ids: Iterable[int]) -> dict[int, Place]:
    places: dict[int, Place] = dict.fromkeys(ids, ("", None))
    rows = Image.objects.filter(pk__in=bulk.among(places)).values_list("pk", "location", "picture")
    return places | {pk: (location, picture) for pk, location, picture in rows}


def in_turn(rows: QuerySet[M]) -> Iterator[M]:
    """By id, a few at a time, with no cursor left open in between."""
    last = 0
    while found := list(rows.filter(pk__gt=last).order_by("pk")[:100]):
        last = found[-1].pk  # Now, since a row that the caller deletes loses its id.
        yield from found
