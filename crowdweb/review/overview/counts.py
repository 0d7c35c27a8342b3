"""Counts that take more than one row to tell: a project's images, and a synset's final labels."""

import hashlib
from collections import Counter, defaultdict

import numpy as np
from django.core.cache import cache
from django.db.models import Count, Max

from aggregation.votes import UNLABELLED, Ints
from crowdweb.accounts.projects.models import Project
from crowdweb.imports.models import HeldPicture
from crowdweb.imports.pictures.targets import CHUNK, targets_of
from crowdweb.review.comparison import shared_rows
from crowdweb.runs.label_sets import chunk_size
from crowdweb.runs.labels import FinalLabels, final_labels
from crowdweb.runs.models import Run, of_final_run
from crowdweb.synsets import bulk
from crowdweb.synsets.models import Image, Snapshot, Synset
from crowdweb.synsets.models.images import WEB_ADDRESS

_KEEP_SECONDS = 3600


def project_images(project: Project) -> int:
    """Each image once, however many synsets have it. Two with one address or the same bytes are one."""
    shown = project.synsets.asked().filter(snapshot__isnull=False).order_by("pk")
    snapshots = list(shown.values_list("snapshot", "snapshot__digest", "snapshot__image_count"))
    if len(snapshots) < 2:
        return sum(count for *_, count in snapshots)
    held = HeldPicture.objects.filter(upload__source__project=project).aggregate(Max("pk"), Count("pk"))
    key = f"images:{project.pk}:{hashlib.sha256(repr((snapshots, held)).encode()).hexdigest()}"
    return cache.get_or_set(key, lambda: _distinct(project), _KEEP_SECONDS) or 0


def _distinct(project: Project) -> int:
    targets = targets_of(project)
    if len(targets) == 1:
        return sum(map(len, targets.values()))
    ids = np.concatenate([target.ids for target in targets.values()]).tolist()
    # Within one set two keys are two images, whatever they show.
    sets: dict[str, Counter[int]] = defaultdict(Counter)
    for some in bulk.pieces(ids, CHUNK):
        rows = Image.objects.filter(pk__in=bulk.among(some))
        for image_set, *texts, sha256 in rows.values_list("image_set", "location", "key", "picture__sha256"):
            if same := next(filter(WEB_ADDRESS.match, texts), sha256):
                sets[same][image_set] += 1
    return len(ids) - sum(own.total() - max(own.values()) for own in sets.values())


def final_counts(final: FinalLabels) -> list[int]:
    """How many images have each choice as their final label, as the export has them."""
    key = f"final-counts:{final.synset.pk}:{final.version}"
    return cache.get_or_set(key, lambda: _final_counts(final), _KEEP_SECONDS) or []


def _final_counts(final: FinalLabels) -> list[int]:
    label = _final_places(final)
    return np.bincount(label[label != UNLABELLED], minlength=len(final.snapshot.choices)).tolist()


def untagged(question: Synset) -> int:
    """How many images have a final label that is no tag at all, as the export has them."""
    tags = question.tags.visible().filter(pk__in=question.current.tag_ids)
    versions = list(tags.order_by("pk").values_list("snapshot", "revision", of_final_run("pk")))

    def count() -> int:
        highest = np.full(question.current.image_count, UNLABELLED)
        for final in final_labels(tags):
            highest = np.maximum(highest, _final_places(final))
        return int(np.count_nonzero(highest == 0))

    key = f"untagged:{question.pk}:{hashlib.sha256(repr(versions).encode()).hexdigest()}"
    return cache.get_or_set(key, count, _KEEP_SECONDS) or 0


def _final_places(final: FinalLabels) -> Ints:
    """Most labels are the run's. `final` is asked only for the rest, since it reads every choice's probability."""
    snapshot = final.snapshot
    label = _of_run(final.run, snapshot) if final.run else np.full(snapshot.image_count, UNLABELLED)
    judged = snapshot.image_rows(list(final.synset.verdicts.values_list("image", flat=True)))
    rest = np.flatnonzero(label == UNLABELLED)
    if snapshot.unvoted_count:
        unvoted = snapshot.arrays.read("unvoted")
        rest = np.union1d(np.setdiff1d(rest, unvoted), unvoted[label[unvoted] != UNLABELLED])
    for rows in bulk.pieces(np.union1d(rest, judged[judged >= 0]), chunk_size(len(snapshot.choices))):
        label[rows] = final.take(rows).label
    return label


def _of_run(run: Run, snapshot: Snapshot) -> Ints:
    """A run's labels over the rows and choices of a snapshot that may be newer than the one that it saw."""
    then, now = shared_rows(run.seen, snapshot)
    label = np.full(snapshot.image_count, UNLABELLED)
    label[now] = snapshot.choice_places(run.seen)[run.results.read("labels")[then]]
    return label
