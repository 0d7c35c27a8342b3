"""Making a release: copy each synset's final labels in turn, then show them all at once."""

import hashlib
import json
from typing import Any

import numpy as np
from django.db import transaction
from django.db.models import QuerySet
from django.urls import reverse
from django.utils import timezone

from aggregation import InputError
from crowdweb.accounts.models import User
from crowdweb.imports import ledger
from crowdweb.jobs import queueing
from crowdweb.jobs.runner import JobContext
from crowdweb.projects.models import Project
from crowdweb.releases import cards, tables
from crowdweb.releases.models import Kept, Part, Release
from crowdweb.releases.sheets import STORED, FrozenSheet, LiveSheet, final_sheets, in_turn
from crowdweb.runs.labels import FinalLabels
from crowdweb.synsets import bulk
from crowdweb.synsets.models import Arrays, Synset
from crowdweb.synsets.models.arrays import table

_NOTHING = "There are no labels to release yet. Import some votes first."


@transaction.atomic
def start(project: Project, name: str, notes: str = "", *, user: User | None) -> Release:
    """Queue a release. One that failed gives its name up."""
    project.lock()
    if not name.isprintable():
        raise InputError("A release's name is one line of visible characters.")
    if not Synset.objects.visible().filter(project=project).exists():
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
        {"release": release.pk},
        user=user,
        exclusive=True,
        next_url=reverse("releases", args=[project.pk]),
    )
    release.save(update_fields=["job"])
    return release


def freeze(context: JobContext, release: Release) -> None:
    _discard_unfinished(context)
    try:
        _freeze(context, release)
    except Exception:
        _discard_unfinished(context)
        raise


def _discard_unfinished(context: JobContext) -> None:
    """Releases take turns, so whatever an unfinished one holds is left over from a failure."""
    unfinished = context.job.project.releases.filter(frozen=None)
    discard(context, Part.objects.filter(release__in=unfinished))
    ledger.delete_all(context, Kept.objects.filter(release__in=unfinished))


def _keep(context: JobContext, release: Release, pictures: set[int]) -> None:
    new = pictures - set(Kept.objects.filter(pk__in=bulk.among(pictures)).values_list("pk", flat=True))
    if new:
        with context.atomic():
            bulk.insert(Kept, ("picture_id", "release_id"), ((pk, release.pk) for pk in new))


def discard(context: JobContext, rows: QuerySet[Any]) -> None:
    """Delete rows together with their arrays."""
    for row in in_turn(rows):
        with context.atomic(cleaning_up=True):
            row.delete()
            Arrays.objects.filter(pk=row.arrays_id).delete()


def _freeze(context: JobContext, release: Release) -> None:
    project, totals = release.project, cards.Totals()
    csv, jsonl = hashlib.sha256(tables.csv_header(True)), hashlib.sha256()
    expected = Synset.objects.visible().filter(project=project).count()
    for number, live in enumerate(final_sheets(project)):
        context.progress(number / expected, f"Synset {number + 1:,} of {expected:,}")
        part = _copy(context, release, live)
        totals.add(part)
        # Read back, so that the checksums are of what a download will give.
        sheet = FrozenSheet(part)
        for labels in sheet.chunks():
            csv.update(tables.csv_rows(sheet, labels, True))
            jsonl.update(tables.jsonl_rows(sheet, labels, True))
    if not totals.counts:
        raise InputError(_NOTHING)

    release.card, release.frozen = totals.card(project), timezone.now()
    release.csv_sha256, release.jsonl_sha256 = csv.hexdigest(), jsonl.hexdigest()
    release.synset_count, release.label_count = totals.counts["synsets"], totals.counts["labels"]
    release.stale_count = totals.counts["stale"]
    with context.atomic():
        release.save()
        context.row.update(next_url=release.get_absolute_url())
        context.finish(release=release.pk)


def _copy(context: JobContext, release: Release, sheet: LiveSheet) -> Part:
    pieces, digest = [], hashlib.sha256()
    keys: list[str] = []
    locations: list[str] = []
    for labels in sheet.chunks():
        images = sheet.images(labels)
        _keep(context, release, {image.picture_id for image in images if image.picture_id})
        columns = {name: getattr(labels, name) for name in STORED}
        columns["probabilities"] = labels.probabilities.round(6)
        pieces.append(table(picture=np.array([image.picture_id or 0 for image in images]), **columns))
        keys += labels.keys
        locations += [image.location for image in images]
        digest.update(json.dumps([labels.keys, [labels.choices[i] for i in labels.label.tolist()]]).encode())
    rows = np.concatenate(pieces)
    assert isinstance(sheet.labels, FinalLabels)
    card = cards.of_synset(sheet.labels, rows)
    with context.atomic():
        return release.parts.create(
            synset=sheet.synset,
            key=sheet.key,
            name=sheet.name,
            choices=sheet.labels.snapshot.choice_names,
            size=sheet.size,
            arrays=Arrays.store(
                release.project_id, {"labels": rows, "image_keys": keys, "locations": locations}
            ),
            digest=digest.hexdigest(),
            card=card,
        )
