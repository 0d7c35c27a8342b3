"""Freezing a release and deleting one. A release is hidden until it is whole, and again while it is taken apart.

These jobs take turns, so whatever a hidden release holds is left over, and each begins by clearing that.
"""

import hashlib
import json
from itertools import count
from typing import Any

import numpy as np
from django.db import transaction
from django.db.models import Q, QuerySet
from django.urls import reverse
from django.utils import timezone

from aggregation import InputError
from crowdweb.accounts.models import User
from crowdweb.accounts.projects.models import Project
from crowdweb.core.jobs import queueing
from crowdweb.core.jobs.models import PENDING, Job
from crowdweb.core.jobs.runner import JobContext
from crowdweb.releases import cards, frozen
from crowdweb.releases.label_sets import grouped, in_turn, parts_in_turn, synsets_of, with_pictures
from crowdweb.releases.models import Comparison, Difference, Part, Release, ReleasedPicture
from crowdweb.releases.tables import LabelTable
from crowdweb.runs.labels import FinalLabels, final_labels
from crowdweb.runs.refreshing import on_demand
from crowdweb.synsets import bulk
from crowdweb.synsets.editing.project_deletion import delete_rows
from crowdweb.synsets.models import Arrays, Picture
from crowdweb.votes.leftovers import unreferenced

_TABLE = LabelTable((), named=True)
_NOTHING = "There are no labels to release yet. Import some votes first."


def next_name(project: Project) -> str:
    taken = set(project.releases.visible().values_list("name", flat=True))
    return next(f"v{n}" for n in count(len(taken) + 1) if f"v{n}" not in taken)


@transaction.atomic
def start(
    project: Project, name: str, notes: str = "", allow_stale: bool = False, *, user: User | None
) -> Release:
    """Queue a release, which first repeats the runs that are stale. One that failed gives its name up."""
    project.lock()
    if not name.isprintable():
        raise InputError("A release's name is one line of visible characters.")
    if not synsets_of(project).filter(snapshot__image_count__gt=0).exists():
        raise InputError(_NOTHING)
    release = project.releases.filter(name=name).first() or Release(project=project, name=name)
    if release.frozen or (release.job and release.job.pending):
        raise InputError(f"There is already a release named {name}, and it never changes. Pick another name.")
    release.notes, release.created_by = notes, user
    release.save()
    release.job = _enqueue("release", f"Freeze {name}", release, user, allow_stale=allow_stale)
    release.save(update_fields=["job"])
    return release


@transaction.atomic
def start_deletion(release: Release, *, user: User | None) -> Job:
    release.project.lock()
    asked = release.project.jobs.filter(kind="delete-release", status__in=PENDING, cancelled=False)
    earlier = asked.filter(arguments__release=release.pk).first()
    return earlier or _enqueue("delete-release", f"Delete the release {release}", release, user)


def _enqueue(kind: str, title: str, release: Release, user: User | None, **more: Any) -> Job:
    """Exclusive, so that no import shows in some of a release's synsets and not in others."""
    arguments, page = {"release": release.pk, **more}, reverse("releases", args=[release.project_id])
    return queueing.enqueue(kind, release.project, title, arguments, user=user, exclusive=True, next_url=page)


def freeze(context: JobContext) -> None:
    release = Release.objects.get(pk=context.job.arguments["release"])
    _clear_hidden(context)
    try:
        _freeze(context, release)
    except Exception:
        _clear_hidden(context)
        raise


def _freeze(context: JobContext, release: Release) -> None:
    synsets, totals = synsets_of(release.project), cards.Totals()
    csv, jsonl = hashlib.sha256(_TABLE.csv_header()), hashlib.sha256()
    allow_stale = context.job.arguments.get("allow_stale")
    finals = final_labels(synsets) if allow_stale else on_demand.fresh_labels(context, synsets)
    expected, done = synsets.count(), 0
    for group in with_pictures(finals):
        context.progress(done / expected, f"Synset {done + 1:,} of {expected:,}")
        done += len(group)
        totals.note_unlabelled(final for final in group if not final.size)
        if copies := [_copy(release, final, csv, jsonl) for final in group if final.size]:
            totals.describe(copies)
            _save(context, release, copies)
    if not totals.counts:
        raise InputError(_NOTHING)

    release.card, release.frozen, release.vote_flags = totals.card(release.project), timezone.now(), True
    release.csv_sha256, release.jsonl_sha256 = csv.hexdigest(), jsonl.hexdigest()
    release.synset_count, release.label_count = totals.counts["synsets"], totals.counts["labels"]
    release.stale_count = totals.counts["stale"]
    with context.atomic():
        release.save()
        context.row.update(next_url=release.get_absolute_url())
        context.finish(release=release.pk)


def _copy(release: Release, final: FinalLabels, csv: Any, jsonl: Any) -> cards.Copy:
    """It also feeds the checksums, `csv` and `jsonl`."""
    rows: list[Any] = []
    cells: list[Any] = []
    keys: list[str] = []
    locations: list[str] = []
    digest = hashlib.sha256()
    for labels in final.chunks():
        places = final.places_of(labels)
        packed = frozen.pack(labels, [picture or 0 for _, picture in places], sum(map(len, cells)))
        rows.append(packed[0])
        cells.append(packed[1])
        keys += labels.keys
        locations += [location for location, _ in places]
        digest.update(json.dumps([labels.keys, [labels.choices[i] for i in labels.label.tolist()]]).encode())
        csv.update(_TABLE.csv_rows(final, labels))
        jsonl.update(_TABLE.jsonl_rows(final, labels))
    part = Part(release=release, synset=final.synset, key=final.key, name=final.name, choices=final.choices)
    part.question = final.synset.question.key if final.synset.question else ""
    part.size, part.digest = len(keys), digest.hexdigest()
    arrays = {"labels": np.concatenate(rows), "cells": np.concatenate(cells)}
    arrays["unlabelled"] = frozen.pack_unlabelled(final)
    return cards.Copy(final, part, arrays | {"image_keys": keys, "locations": locations})


def _save(context: JobContext, release: Release, copies: list[cards.Copy]) -> None:
    pictures = {pk for copy in copies for pk in copy.arrays["labels"]["picture"].tolist()} - {0}
    unkept = Picture.objects.filter(pk__in=bulk.among(pictures), kept=None).values_list("pk", flat=True)
    with context.atomic():
        bulk.insert(ReleasedPicture, ("picture_id", "release_id"), [(pk, release.pk) for pk in unkept])
        stored = Arrays.store_many(release.project_id, [copy.arrays for copy in copies])
        for copy, arrays in zip(copies, stored, strict=True):
            copy.part.arrays = arrays
        Part.objects.bulk_create(copy.part for copy in copies)


def delete(context: JobContext) -> None:
    release_id = context.job.arguments["release"]
    # Once it is hidden, a new release may take over its name and its row.
    release = context.job.project.releases.filter(Q(frozen__isnull=False) | Q(job=context.job), pk=release_id)
    with context.atomic():
        release.update(frozen=None, job=context.job)
    _clear_hidden(context)
    with context.atomic(cleaning_up=True):
        release.delete()
        context.finish_anyway()


def _clear_hidden(context: JobContext) -> None:
    for release in context.job.project.releases.filter(frozen=None).defer("card"):
        comparisons = Comparison.objects.filter(Q(old=release) | Q(new=release))
        readers = Q(pk__in=comparisons.values("job")) | Q(pk__in=release.datasets.values("job"))
        for job in Job.objects.filter(readers, status__in=PENDING):
            queueing.cancel(job)
        discard(context, Difference.objects.filter(comparison__in=comparisons))
        context.delete_all(comparisons)
        discard(context, release.datasets.exclude(arrays=None))
        context.delete_all(release.datasets.all())
        discard(context, release.audits.all())
        discard(context, release.parts.all())
        _let_go_of_pictures(context, release)


def discard(context: JobContext, rows: QuerySet[Any]) -> None:
    """Delete rows together with their arrays."""
    found = in_turn(rows.select_related("arrays"))
    for group in grouped(found, lambda row: max(map(row.arrays.size, row.arrays.layout))):
        with context.atomic(cleaning_up=True):
            rows.filter(pk__in=[row.pk for row in group]).delete()
            Arrays.objects.filter(pk__in=[row.arrays_id for row in group]).delete()


def _let_go_of_pictures(context: JobContext, release: Release) -> None:
    """Pass each on to another release that shows it. Delete those that nothing else holds."""
    kept = ReleasedPicture.objects.filter(release=release)
    own = set(kept.values_list("picture", flat=True))
    others = Part.objects.filter(release__in=release.project.releases.visible())
    for part in parts_in_turn(others, ["labels"]) if own else ():
        if shown := own.intersection(part.arrays.read("labels")["picture"].tolist()):
            own -= shown
            with context.turn(cleaning_up=True):
                kept.filter(picture__in=bulk.among(shown)).update(release=part.release_id)
    delete_rows(context, unreferenced(Picture.objects.filter(kept__release=release), ReleasedPicture))
    context.delete_all(kept)
