"""Finding the labels that a request names, and reading those of many synsets in few queries and constant memory."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import TypeVar

import numpy as np
from django.db.models import Model, QuerySet
from django.http import Http404

from aggregation import InputError
from crowdweb.accounts.projects.models import Project
from crowdweb.releases.models import Part, Release
from crowdweb.runs.labels import FinalLabels, read_places
from crowdweb.runs.models import Run
from crowdweb.synsets import bulk
from crowdweb.synsets.models import Arrays, Image, Picture, Synset

M = TypeVar("M", bound=Model)
T = TypeVar("T")
#: Small synsets share their queries: at most so many at a time, with so many images between them.
_GROUP_SYNSETS, _GROUP_IMAGES = 100, 20_000


def release_named(project: Project, name: str) -> Release:
    release = project.releases.visible().filter(name=name).first() if name.isprintable() else None
    if release is None:
        raise Http404(f"The project has no release named {name}.")
    return release


def finished_run(synset: Synset, pk: int) -> Run:
    run = Run.objects.whole().filter(synset=synset, pk=pk).first()
    if run is None:
        raise Http404("This synset has no such run.")
    if run.arrays is None:
        raise InputError(f"Run {run.pk} has no results: it is {run.status}. {run.failure}".strip())
    return run


def parts_of(synset: Synset) -> QuerySet[Part]:
    """In all releases. A question's are its tags'."""
    parts = Part.objects.filter(release__project=synset.project_id)
    return parts.filter(question=synset.key) if synset.has_tags else parts.filter(key=synset.key)


def parts_in(release: Release, synset: Synset) -> list[Part]:
    """One, or for a question one for each tag."""
    if parts := list(parts_of(synset).filter(release=release).select_related("arrays").order_by("pk")):
        return parts
    raise Http404(f"The release {release} does not have this synset.")


def synsets_of(project: Project) -> QuerySet[Synset]:
    """Those that have labels of their own. A question's are its tags'."""
    return Synset.objects.visible().filter(project=project, has_tags=False)


def picture_field(images: Iterable[Image], field: str) -> dict[int | None, str]:
    """Of each of these images' stored pictures, by its id."""
    ids = [image.picture_id for image in images if image.picture_id]
    return dict(Picture.objects.filter(pk__in=bulk.among(ids)).values_list("pk", field)) if ids else {}


def with_pictures(finals: Iterable[FinalLabels]) -> Iterator[list[FinalLabels]]:
    """In groups, each of which finds its pictures at once. A large synset is alone, and finds them as it goes."""
    for group in grouped(finals, lambda final: final.row_count):
        if len(group) > 1:
            ids = np.concatenate([final.snapshot.arrays.read("images")["id"] for final in group])
            places = read_places(ids.tolist())
            for final in group:
                final.places = places
        yield group


def parts_in_turn(
    parts: QuerySet[Part], arrays: Sequence[str] = ("labels", "cells", "image_keys", "locations")
) -> Iterator[Part]:
    """By id, and without their cards. These arrays of the small ones are read ahead, many to a query."""
    for group in grouped(in_turn(parts.select_related("arrays").defer("card")), lambda part: part.size):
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


def batched(items: Iterable[T], size: int = 512) -> Iterator[list[T]]:
    rest = iter(items)
    return iter(lambda: list(islice(rest, size)), [])


def in_turn(rows: QuerySet[M]) -> Iterator[M]:
    """By id, a few at a time, with no cursor left open in between."""
    last = 0
    while found := list(rows.filter(pk__gt=last).order_by("pk")[:100]):
        last = found[-1].pk  # Now, since a row that the caller deletes loses its id.
        yield from found
