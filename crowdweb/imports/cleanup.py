"""Deleting what imports wrote that never became visible, or is no longer.

`clear` runs only in exclusive jobs, so no other import of the project is under way and any that is flagged has ended.
"""

from datetime import timedelta

from django.core.files.storage import default_storage
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from crowdweb.accounts.projects.models import Project
from crowdweb.core.jobs import queueing
from crowdweb.core.jobs.models import PENDING, Job, Status
from crowdweb.core.jobs.runner import JobContext
from crowdweb.imports import originals, uploads
from crowdweb.imports.models import HeldPicture, Import, Original, State, Upload
from crowdweb.imports.votes import homes
from crowdweb.synsets import bulk
from crowdweb.synsets.editing.project_deletion import delete_rows
from crowdweb.synsets.models import Arrays, Picture
from crowdweb.votes import leftovers

DRAFT_LIFE = timedelta(days=1)


def clear(context: JobContext) -> None:
    """Clean up after every import of the job's project that needs it, an earlier attempt at this job included."""
    imports = context.job.project.imports
    for source in imports.filter(needs_cleanup=True).select_related("source").order_by("-pk"):
        _remove(context, source)
    uploads.forget_files(_read_but_kept().filter(source__project=context.job.project))
    originals.forget_unused(Original.objects.filter(upload__source__project=context.job.project))


def tidy() -> None:
    """For the sweep: discard old drafts, and queue a clean-up where an import's job could not do its own."""
    drafts = Import.objects.filter(state=State.DRAFT, needs_cleanup=False)
    for draft in drafts.filter(created__lt=timezone.now() - DRAFT_LIFE):
        uploads.discard(draft)
    uploads.forget_files(_read_but_kept())
    originals.forget_unused(Original.objects.all())
    busy = Q(status__in=PENDING, lock__startswith="project:")
    tried = Q(kind="clean-up", status=Status.FAILED, created__gt=timezone.now() - timedelta(hours=1))
    dirty = Project.objects.filter(pk__in=Import.objects.filter(needs_cleanup=True).values("project"))
    for project in dirty.filter(~Exists(Job.objects.filter(busy | tried, project=OuterRef("pk")))):
        queueing.enqueue("clean-up", project, "Clean up after an import", {}, user=None, exclusive=True)


def _read_but_kept() -> QuerySet[Upload]:
    failed = Q(source__state=State.PENDING, source__job__status=Status.FAILED)
    return Upload.objects.filter(Q(source__state__in=(State.DONE, State.UNDONE)) | failed).exclude(file="")


def _remove(context: JobContext, source: Import) -> None:
    held = HeldPicture.objects.filter(picture=OuterRef("pk"), upload__source__state=State.DONE)
    ours = HeldPicture.objects.filter(upload__source=source)
    # A release's pictures outlive their import.
    delete_rows(context, Picture.objects.filter(~Exists(held), pk__in=ours.values("picture"), kept=None))
    if source.state != State.UNDONE and source.skipped.name:
        default_storage.delete(source.skipped.name)
        Import.objects.filter(pk=source.pk).update(skipped="")
    with context.atomic(cleaning_up=True):
        kept = [source.definitions_id, *source.truths.values_list("arrays", flat=True)]
        Arrays.objects.filter(pk__in=bulk.among(filter(None, kept))).delete()
        ours.delete()
        if source.state != State.UNDONE:
            source.synsets.clear()
            homes.move_back(source)
    leftovers.remove(context, source.vote_source)
    with context.atomic(cleaning_up=True):
        Import.objects.filter(pk=source.pk).update(needs_cleanup=False)
