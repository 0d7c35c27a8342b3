"""Deleting old runs, snapshots and jobs that nothing refers to.

It is an exclusive job, so no import is staging or counting meanwhile. What refers to a row is found from the
models, so a new model that points at a run keeps it, with no line here.
"""

from datetime import datetime, timedelta
from typing import Any

from django.conf import settings
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.db.models.functions import Coalesce
from django.utils import timezone

from crowdweb.accounts.projects.models import Project
from crowdweb.core.jobs import queueing
from crowdweb.core.jobs.models import PENDING, Job, Status
from crowdweb.core.jobs.runner import JobContext
from crowdweb.runs import scheduler
from crowdweb.runs.models import Run
from crowdweb.runs.refreshing import changes, plans
from crowdweb.server.models import Unused
from crowdweb.synsets import bulk
from crowdweb.synsets.models import Arrays, Block, Snapshot, Synset
from crowdweb.votes.leftovers import unreferenced

KIND = "prune"
#: How long arrays outlive their run or snapshot. A download reads nothing else once it has begun.
GRACE = timedelta(days=1)
_CHUNK = 500
#: A collection leads to such jobs every few seconds, and nobody asked for them.
_ROUTINE, _ROUTINE_LIFE = (changes.REFRESH, scheduler.KIND, plans.KIND), timedelta(hours=1)


def schedule() -> None:
    """Queue a job for each project that has something to prune."""
    _mark_unused_arrays()
    for project in Project.objects.exclude(jobs__in=Job.objects.filter(kind=KIND, status__in=PENDING)):
        finders = (_old_runs, _old_snapshots, _old_arrays, _old_jobs)
        if any(find(project).exists() for find in finders):
            queueing.enqueue(KIND, project, "Prune what is no longer used", {}, user=None, exclusive=True)


def prune(context: JobContext) -> None:
    project = context.job.project
    context.progress(0.2, "Pruning runs")
    runs = 0
    for synset in Synset.objects.filter(pk__in=_old_runs(project).values("synset")).defer("definition"):
        with context.atomic():
            synset.lock()  # Or a reviewer could choose one of them just now.
            runs += _old_runs(project).filter(synset=synset).delete()[0]
    context.progress(0.5, "Pruning snapshots and jobs")
    counts = {
        "runs": runs,
        "snapshots": _delete(context, _old_snapshots(project), _CHUNK),
        "jobs": _delete(context, _old_jobs(project), _CHUNK),
        "arrays": _delete(context, _old_arrays(project), 1),
    }
    context.finish(**counts)


def _delete(context: JobContext, rows: QuerySet[Any], at_once: int) -> int:
    ids = list(rows.values_list("pk", flat=True))
    for some in bulk.pieces(ids, at_once):
        with context.atomic():
            rows.filter(pk__in=some).delete()
    return len(ids)


def _old_runs(project: Project) -> QuerySet[Run]:
    """A method's latest finished run always stays, and so the one that gives the final labels does."""
    later = Run.objects.done().filter(
        synset=OuterRef("synset"),
        method=OuterRef("method"),
        pk__gt=OuterRef("pk"),
        revision__gte=Coalesce(OuterRef("revision"), 0),
    )
    old = Run.objects.filter(synset__project=project, chosen=False, job__finished__lt=_cutoff())
    return unreferenced(old.filter(Exists(later)))


def _old_snapshots(project: Project) -> QuerySet[Snapshot]:
    return unreferenced(Snapshot.objects.filter(synset__project=project, created__lt=_cutoff()))


def _old_jobs(project: Project) -> QuerySet[Job]:
    routine = Q(
        kind__in=_ROUTINE, created_by=None, status=Status.DONE, finished__lt=timezone.now() - _ROUTINE_LIFE
    )
    old = project.jobs.filter(Q(finished__lt=_cutoff()) | routine).exclude(groups__status__in=PENDING)
    return unreferenced(old, Job.parts.through)


def _old_arrays(project: Project) -> QuerySet[Arrays]:
    marked = Unused.objects.filter(since__lt=timezone.now() - GRACE)
    return unreferenced(Arrays.objects.filter(project=project, pk__in=marked.values("pk")), Block)


def _mark_unused_arrays() -> None:
    unused = set(unreferenced(Arrays.objects.all(), Block).values_list("pk", flat=True))
    marked = set(Unused.objects.values_list("pk", flat=True))
    if marked - unused:
        Unused.objects.filter(pk__in=bulk.among(marked - unused)).delete()
    Unused.objects.bulk_create([Unused(pk) for pk in unused - marked], ignore_conflicts=True)


def _cutoff() -> datetime:
    return timezone.now() - timedelta(days=settings.KEEP_DAYS)
