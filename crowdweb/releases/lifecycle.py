"""Making a release: copy each synset's final labels in turn, then show them all at once."""

import hashlib
import json
from itertools import count
from typing import Any

import numpy as np
from django.db import transaction
from django.urls import reverse
from django.utils import timezone

from aggregation import InputError
from crowdweb.accounts.models import User
from crowdweb.accounts.projects.models import Project
from crowdweb.core.jobs import queueing
from crowdweb.core.jobs.runner import JobContext
from crowdweb.releases import cards, deleting, frozen, tables
from crowdweb.releases.models import Part, Release, ReleasedPicture
from crowdweb.releases.reading import synsets_of, with_pictures
from crowdweb.runs.labels import FinalLabels, final_labels
from crowdweb.runs.refreshing import on_demand
from crowdweb.synsets import bulk
from crowdweb.synsets.models import Arrays, Picture
from crowdweb.synsets.models.arrays import Table

_LAYOUT = tables.Layout(named=True)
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
    # Exclusive, so that no import shows in some of its synsets and not in others.
    release.job = queueing.enqueue(
        "release",
        project,
        f"Freeze {name}",
        {"release": release.pk, "allow_stale": allow_stale},
        user=user,
        exclusive=True,
        next_url=reverse("releases", args=[project.pk]),
    )
    release.save(update_fields=["job"])
    return release


def freeze(context: JobContext, release: Release) -> None:
    deleting.clear_hidden(context)
    try:
        _freeze(context, release)
    except Exception:
        deleting.clear_hidden(context)
        raise


def _freeze(context: JobContext, release: Release) -> None:
    project, totals, checksums = release.project, cards.Totals(), _Checksums()
    synsets = synsets_of(project)
    if context.job.arguments.get("allow_stale"):
        finals = final_labels(synsets)
    else:
        finals = on_demand.fresh_labels(context, synsets)
    expected, done = synsets.count(), 0
    for group in with_pictures(finals):
        context.progress(min(done / expected, 1), f"Synset {done + 1:,} of {expected:,}")
        done += len(group)
        totals.note_unlabelled(final for final in group if not final.size)
        if labelled := [final for final in group if final.size]:
            copies = [_copy(release, final, checksums) for final in labelled]
            parts = [part for part, _ in copies]
            totals.describe(labelled, parts, [arrays for _, arrays in copies])
            _save(context, release, parts, [arrays for _, arrays in copies])
    if not totals.counts:
        raise InputError(_NOTHING)

    release.card, release.frozen = totals.card(project), timezone.now()
    release.vote_flags = _LAYOUT.vote_flags
    release.csv_sha256, release.jsonl_sha256 = checksums.csv.hexdigest(), checksums.jsonl.hexdigest()
    release.synset_count, release.label_count = totals.counts["synsets"], totals.counts["labels"]
    release.stale_count = totals.counts["stale"]
    with context.atomic():
        release.save()
        context.row.update(next_url=release.get_absolute_url())
        context.finish(release=release.pk)


class _Checksums:
    def __init__(self) -> None:
        self.csv, self.jsonl = hashlib.sha256(tables.csv_header(_LAYOUT)), hashlib.sha256()


def _copy(release: Release, final: FinalLabels, checksums: _Checksums) -> tuple[Part, dict[str, Any]]:
    """An unsaved part with no card, and its arrays."""
    rows: list[Table] = []
    cells: list[Table] = []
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
        checksums.csv.update(tables.csv_rows(final, labels, _LAYOUT))
        checksums.jsonl.update(tables.jsonl_rows(final, labels, _LAYOUT))
    part = Part(
        release=release,
        synset=final.synset,
        key=final.key,
        name=final.name,
        question=final.synset.question.key if final.synset.question else "",
        choices=final.choices,
        size=len(keys),
        digest=digest.hexdigest(),
    )
    arrays = {"labels": np.concatenate(rows), "cells": np.concatenate(cells)}
    arrays["unlabelled"] = frozen.pack_unlabelled(final)
    return part, arrays | {"image_keys": keys, "locations": locations}


def _save(context: JobContext, release: Release, parts: list[Part], arrays: list[dict[str, Any]]) -> None:
    pictures = {pk for own in arrays for pk in own["labels"]["picture"].tolist()} - {0}
    unkept = Picture.objects.filter(pk__in=bulk.among(pictures), kept=None).values_list("pk", flat=True)
    with context.atomic():
        bulk.insert(ReleasedPicture, ("picture_id", "release_id"), [(pk, release.pk) for pk in unkept])
        for part, stored in zip(parts, Arrays.store_many(release.project_id, arrays), strict=True):
            part.arrays = stored
        Part.objects.bulk_create(parts)
