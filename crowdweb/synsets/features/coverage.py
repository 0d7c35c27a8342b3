"""Keeping track of which features and predictions each synset has, and making its runs stale when they change."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import timedelta
from itertools import chain
from typing import Any, TypeAlias

from django.core.files.storage import default_storage
from django.db.models import QuerySet
from django.utils import timezone

from crowdweb.accounts.models import User
from crowdweb.accounts.projects.models import Project
from crowdweb.core.jobs import queueing
from crowdweb.core.jobs.models import PENDING, Job, Status
from crowdweb.core.jobs.runner import JobContext
from crowdweb.runs.refreshing import changes, revisions
from crowdweb.runs.refreshing.models import Cause
from crowdweb.synsets import bulk
from crowdweb.synsets.features import evidence
from crowdweb.synsets.features.evidence import SynsetImages
from crowdweb.synsets.features.models import Coverage, Kind, VectorSet
from crowdweb.synsets.models import Synset

EMBED, PUBLISH = "embed", "publish-features"
#: The job of `review/likeness`, which is queued by its name.
MAP = "likeness"

Record: TypeAlias = dict[str, Any]


def lock_of(project: Project) -> str:
    """Jobs that publish a project's features take turns."""
    return f"features:{project.pk}"


def note(synset: Synset, record: Record) -> None:
    """For a run to call with the record that it loaded, since new votes can bring images that have features."""
    record = {kind: seen for kind, seen in record.items() if kind != "names"}
    if not record or Coverage.objects.filter(synset=synset, record=record).exists():
        return
    # A job that is still to publish must see the difference, or earlier runs would never go stale.
    busy = synset.project.jobs.filter(kind__in=(EMBED, PUBLISH), status__in=PENDING).exists()
    seen = {"record": record} if busy else {"record": record, "published": record}
    Coverage.objects.update_or_create(synset=synset, defaults=seen)
    if "features" in record and not busy:
        # Under a steady feed of new images, the pause keeps mapping to a small share of the time.
        queue_map(synset.project, pause=record["features"]["images"] / 500)


def queue_map(project: Project, pause: float = 0) -> None:
    """Have the maps of all synsets brought up to date with their `Coverage`."""
    if not project.jobs.filter(kind=MAP, status=Status.QUEUED, arguments={}).exists():
        # The moment's delay lets the runs go first.
        due = timezone.now() + timedelta(seconds=1 + pause)
        queueing.enqueue(
            MAP, project, "Map the images", {}, user=None, lock=f"map:{project.pk}", not_before=due
        )


def queue(project: Project, *, user: User | None) -> Job:
    """Call this after changing which sets are active, or what they hold."""
    return queueing.enqueue(
        PUBLISH, project, "Update the synsets' features", {}, user=user, lock=lock_of(project)
    )


def update(context: JobContext) -> None:
    sets = evidence.active_sets(context.job.project_id)
    records = {images.synset.pk: record for images, record in survey(context, sets)}
    with context.atomic():
        changed = publish(context, records)
    queue_map(context.job.project)
    delete_unused(context)
    context.finish(synsets=changed)


def sharing_images(project: Project, synset: Synset | None) -> QuerySet[Synset]:
    """The visible synsets about this one's images. With none, all."""
    synsets = project.synsets.visible().order_by("pk")
    return synsets.filter(image_set=synset.image_set_id) if synset else synsets


def survey(
    context: JobContext, sets: Sequence[VectorSet], only: Synset | None = None, start: float = 0.0
) -> Iterator[tuple[SynsetImages, Record]]:
    """What each synset, or each with the images of `only`, would have with these. `start` is the progress so far."""
    synsets = sharing_images(context.job.project, only)
    ids = list(synsets.values_list("pk", flat=True))
    pages = (synsets.filter(pk__in=some) for some in bulk.pieces(ids, 100))
    for number, synset in enumerate(chain.from_iterable(pages)):
        context.progress(start + (1 - start) * number / len(ids), f"Matching the images of {synset.name}")
        images = SynsetImages(synset, synset.current)
        yield images, evidence.record_of(*evidence.find(images, sets))


def publish(context: JobContext, records: Mapping[int, Record]) -> int:
    """Inside a transaction, run again the synsets whose record has changed. Gives their number."""
    project = context.job.project
    known = dict(Coverage.objects.filter(synset__project=project).values_list("synset", "published"))
    differing = [pk for pk, record in records.items() if record != known.get(pk, {})]
    changed = Synset.objects.filter(pk__in=bulk.among(differing))
    synsets = list(changed.select_for_update(no_key=True).only("revision").order_by("pk"))
    if ids := [synset.pk for synset in synsets]:
        revisions.advance_for_good(synsets)
        Coverage.objects.bulk_create(
            [Coverage(synset_id=pk, record=records[pk], published=records[pk]) for pk in ids],
            update_conflicts=True,
            unique_fields=["synset"],
            update_fields=["record", "published"],
        )
        changes.announce(project, ids, user=context.job.created_by, cause=Cause.LABELS)
    return len(ids)


def delete_unused(context: JobContext) -> None:
    """Delete the files that were removed, replaced or refused, and the uploads of those that are stored."""
    files = VectorSet.objects.filter(project=context.job.project).exclude(kind=Kind.PICTURES)
    for one in files.exclude(active=True, upload="").select_related("job"):
        if not one.active and one.is_awaited and one.job_id != context.job.pk:
            continue
        if not one.active:
            context.delete_all(one.rows.all(), 5000)
        if one.upload.name:
            default_storage.delete(one.upload.name)
        with context.atomic(cleaning_up=True):
            row = files.filter(pk=one.pk)
            row.update(upload="") if one.active else row.delete()
