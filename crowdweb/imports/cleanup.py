"""Deleting what imports wrote that never became visible, or is no longer.

Only exclusive jobs do this, and each import does it first. So the images, workers and synsets that are newer than
an unfinished import's `marks` can only be its own.
"""

from datetime import timedelta

from django.core.files.storage import default_storage
from django.db.models import Exists, Max, OuterRef, Q, QuerySet
from django.utils import timezone

from crowdweb.imports import files, ledger, uploads
from crowdweb.imports.models import Import, State, Vote
from crowdweb.jobs import queueing
from crowdweb.jobs.models import PENDING, Job, Status
from crowdweb.jobs.runner import JobContext
from crowdweb.projects.models import Project
from crowdweb.synsets import bulk
from crowdweb.synsets.models import Arrays, Choice, Image, Picture, Snapshot, Synset, Worker

DRAFT_LIFE = timedelta(days=1)
_MARKED = (Synset, Choice, Image, Worker, Snapshot)
#: Django looks for what refers to each row, in queries of a few hundred ids.
_CHUNK = 2000


def marks() -> dict[str, int]:
    return {
        model.__name__: model._default_manager.aggregate(last=Max("pk", default=0))["last"]
        for model in _MARKED
    }


def clear(context: JobContext) -> None:
    """Clean up after every import of the job's project that needs it, an earlier attempt at this job included."""
    imports = context.job.project.imports
    for source in imports.filter(marks__isnull=False).select_related("job").order_by("-pk"):
        _remove(context, source)
    for source in _read_but_kept(imports.all()):
        files.forget(source, "upload")


def tidy() -> None:
    """For the sweep: discard old drafts, and queue a clean-up where an import's job could not do its own."""
    for draft in Import.objects.filter(
        state=State.DRAFT, created__lt=timezone.now() - DRAFT_LIFE, marks__isnull=True
    ):
        uploads.discard(draft)
    for source in _read_but_kept(Import.objects.all()):
        files.forget(source, "upload")
    jobs = Job.objects.filter(project=OuterRef("pk"))
    busy = jobs.filter(status__in=PENDING).exclude(lock="")
    tried = jobs.filter(
        kind="clean-up", status=Status.FAILED, created__gt=timezone.now() - timedelta(hours=1)
    )
    dirty = Project.objects.filter(pk__in=Import.objects.filter(marks__isnull=False).values("project"))
    for project in dirty.filter(~Exists(busy), ~Exists(tried)):
        queueing.enqueue("clean-up", project, "Clean up after an import", {}, user=None, exclusive=True)


def _read_but_kept(imports: QuerySet[Import]) -> QuerySet[Import]:
    ended = Q(state__in=(State.DONE, State.UNDONE)) | Q(state=State.PENDING, job__status=Status.FAILED)
    return imports.filter(ended).exclude(upload="")


def _remove(context: JobContext, source: Import) -> None:
    ledger.delete_all(context, Vote.objects.filter(source=source))
    _remove_pictures(context, source)
    if source.state != State.UNDONE:
        _remove_strays(context, source)
        files.forget(source, "skipped")
    with context.atomic(cleaning_up=True):
        kept = [source.confirmed_id, source.definitions_id, *source.truths.values_list("arrays", flat=True)]
        Arrays.objects.filter(pk__in=bulk.among(filter(None, kept))).delete()
        source.pictures.clear()
        if source.state != State.UNDONE:
            source.synsets.clear()
        Import.objects.filter(pk=source.pk).update(marks=None)


def _remove_pictures(context: JobContext, source: Import) -> None:
    shared = Import.pictures.through.objects.filter(picture=OuterRef("pk"), import__state=State.DONE)
    own = source.pictures.filter(~Exists(shared), kept=None)  # A release's pictures outlive their import.
    while chunk := list(own.values_list("pk", "file", "thumbnail")[:500]):
        for name in {name for _, *names in chunk for name in names}:
            default_storage.delete(name)
        with context.atomic(cleaning_up=True):
            Picture.objects.filter(pk__in=bulk.among(pk for pk, *_ in chunk)).delete()


def _remove_strays(context: JobContext, source: Import) -> None:
    """Other exclusive jobs may have made snapshots since this import's ended."""
    last, synsets = source.marks or {}, source.synsets.all()
    snapshots = Snapshot.objects.filter(
        synset__in=synsets, pk__gt=last["Snapshot"], current_of=None, runs=None
    )
    if source.job and source.job.finished:
        snapshots = snapshots.filter(created__lte=source.job.finished)
    ledger.delete_all(context, Arrays.objects.filter(pk__in=snapshots.values("arrays")), 10)
    ledger.delete_all(context, Choice.objects.filter(synset__in=synsets, pk__gt=last["Choice"]), _CHUNK)
    ledger.delete_all(context, synsets.filter(pk__gt=last["Synset"]), 100)
    for model in (Image, Worker):
        strays = model.objects.filter(pk__gt=last[model.__name__], project=source.project_id)
        ledger.delete_all(context, strays, _CHUNK)
