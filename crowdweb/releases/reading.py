"""Reading the labels of many synsets in turn, with few queries and in constant memory."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeVar

from django.db.models import Model, QuerySet

from crowdweb.accounts.projects.models import Project
from crowdweb.releases.models import Part
from crowdweb.runs.labels import FinalLabels, read_places
from crowdweb.synsets.models import Arrays, Synset

M = TypeVar("M", bound=Model)
T = TypeVar("T")
#: Small synsets share their queries: at most so many at a time, with so many images between them.
_GROUP_SYNSETS, _GROUP_IMAGES = 100, 20_000


def synsets_of(project: Project) -> QuerySet[Synset]:
    """Those that have labels of their own. A question's are its tags'."""
    return Synset.objects.visible().filter(project=project, has_tags=False)


def with_pictures(finals: Iterable[FinalLabels]) -> Iterator[list[FinalLabels]]:
    """In groups, each of which finds its pictures at once. A large synset is alone, and finds them as it goes."""
    for group in grouped(finals, lambda final: final.row_count):
        if len(group) > 1:
            places = read_places(
                pk for one in group for pk in one.snapshot.arrays.read("images")["id"].tolist()
            )
            for final in group:
                final.places = places
        yield group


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


def in_turn(rows: QuerySet[M]) -> Iterator[M]:
    """By id, a few at a time, with no cursor left open in between."""
    last = 0
    while found := list(rows.filter(pk__gt=last).order_by("pk")[:100]):
        last = found[-1].pk  # Now, since a row that the caller deletes loses its id.
        yield from found
