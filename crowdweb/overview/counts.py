"""Counts that take more than one row to tell: a project's images, and a synset's final labels."""

import hashlib
from collections import defaultdict
from collections.abc import Mapping

import numpy as np
from django.core.cache import cache
from django.db.models import Sum
from django.db.models.functions import Length

from aggregation.votes import UNLABELLED, Ints
from crowdweb.projects.models import Project
from crowdweb.runs.labels import FinalLabels, chunk_size
from crowdweb.runs.models import Run
from crowdweb.synsets import bulk, images
from crowdweb.synsets.models import Image, Snapshot, SynsetImage

_KEEP_SECONDS = 3600


def project_images(project: Project) -> int:
    """Each image once, however many synsets have it. One key with different pictures is as many images."""
    shown = project.synsets.filter(snapshot__isnull=False).order_by("pk")
    snapshots = list(shown.values_list("snapshot", "snapshot__digest", "snapshot__image_count"))
    if len(snapshots) < 2:
        return sum(count for *_, count in snapshots)
    own = SynsetImage.objects.filter(synset__project=project)
    linked = own.aggregate(Sum("picture"), size=Sum(Length("location"))), project.pictures.count()
    key = f"images:{project.pk}:{hashlib.sha256(repr((snapshots, linked)).encode()).hexdigest()}"
    return cache.get_or_set(key, lambda: _distinct(images.by_synset(project)), _KEEP_SECONDS) or 0


def _distinct(by_synset: Mapping[int, Ints]) -> int:
    ids, holders = np.unique(np.concatenate(list(by_synset.values())), return_counts=True)
    shared = ids[holders > 1].tolist()
    rows = SynsetImage.objects.filter(synset__in=bulk.among(by_synset), image__in=bulk.among(shared))
    pictures: dict[int, list[object]] = defaultdict(list)
    for synset, image, key, sha256, location in rows.values_list(
        "synset", "image", "image__key", "picture__sha256", "location"
    ):
        if sha256 or location:
            # A location that is only the key says that the image was kept apart from its namesakes.
            pictures[image].append(sha256 or (synset if location == key else location))
    shares = [pk for pk, own in pictures.items() if len(own) < holders[np.searchsorted(ids, pk)]]
    for pk, sha256, location in Image.objects.filter(pk__in=bulk.among(shares)).values_list(
        "pk", "picture__sha256", "location"
    ):
        if sha256 or location or any(isinstance(own, int) for own in pictures[pk]):
            pictures[pk].append(sha256 or location)
    return len(ids) + sum(len(set(own)) - 1 for own in pictures.values())


def final_counts(final: FinalLabels) -> list[int]:
    """How many images have each choice as their final label, as the export has them."""
    key = f"final-counts:{final.synset.pk}:{final.version}"
    return cache.get_or_set(key, lambda: _final_counts(final), _KEEP_SECONDS) or []


def _final_counts(final: FinalLabels) -> list[int]:
    """Most labels are the run's. `final` is asked only for the rest, since it reads every choice's probability."""
    snapshot = final.snapshot
    label = _of_run(final.run, snapshot) if final.run else np.full(snapshot.image_count, UNLABELLED)
    judged = snapshot.image_rows(
        list(final.synset.verdicts.exclude(choice=None).values_list("image", flat=True))
    )
    rest = np.flatnonzero(label == UNLABELLED)
    if snapshot.unvoted_count:
        unvoted = snapshot.arrays.read("unvoted")
        rest = np.union1d(np.setdiff1d(rest, unvoted), unvoted[label[unvoted] != UNLABELLED])
    rows, step = np.union1d(rest, judged[judged >= 0]), chunk_size(len(snapshot.choices))
    for start in range(0, len(rows), step):
        label[rows[start : start + step]] = final.take(rows[start : start + step]).label
    return np.bincount(label[label != UNLABELLED], minlength=len(snapshot.choices)).tolist()


def _of_run(run: Run, snapshot: Snapshot) -> Ints:
    """A run's labels over the rows and choices of a snapshot that may be newer than the one that it saw."""
    index = snapshot.choice_index
    today = np.array([*(index.get(choice["id"], UNLABELLED) for choice in run.seen.choices), UNLABELLED])
    given = today[run.results.read("labels")]
    if run.snapshot_id == snapshot.pk:
        return given
    now, then = snapshot.arrays.read("image_index"), run.seen.arrays.read("image_index")
    _, here, there = np.intersect1d(now["id"], then["id"], assume_unique=True, return_indices=True)
    label = np.full(snapshot.image_count, UNLABELLED)
    label[now["row"][here]] = given[then["row"][there]]
    return label
