"""Saying that a synset has changed. The job that follows is in `tasks`."""

from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import cast

from django.db import transaction
from django.db.models import Exists, F, OuterRef, Q, QuerySet
from django.db.models.functions import Greatest
from django.utils import timezone

from crowdweb.accounts.models import User
from crowdweb.accounts.projects.models import Project
from crowdweb.core import sql
from crowdweb.core.jobs import queueing
from crowdweb.core.jobs.models import PENDING, Job, Queue, Status
from crowdweb.runs.refreshing import rests
from crowdweb.runs.refreshing.models import Backlog, Cause
from crowdweb.synsets import bulk
from crowdweb.synsets.models import Synset
from crowdweb.votes.models import Vote

REFRESH = "refresh"
#: The ids of the synsets whose snapshot lacks a change that has been acknowledged.
UNCOUNTED = Backlog.objects.filter(
    Q(counted__lt=F("changes")) | Q(Exists(Vote.objects.filter(synset=OuterRef("pk"), uncounted=True)))
).values("pk")
#: Live votes are counted after a pause: of so many seconds or, if that is longer, so many times a count's length.
_PAUSE_SECONDS, _PAUSE_COUNTS = 0.25, 0.5
#: With no such pause, they are counted once the oldest has waited this long.
_BURST_SECONDS, _BURST_COUNTS = 1.0, 8.0
#: A collection's votes wait a second for every `_VOTES_A_SECOND` that the synset has, up to `_LONGEST_WAIT` seconds.
_VOTES_A_SECOND, _LONGEST_WAIT = 5, 15
#: A refresh of more synsets than `_FEW` is bulk work, and is split into jobs of `_MOST`.
_FEW, _MOST = 20, 100
_RETRY_FAILED = timedelta(minutes=10)


def recount(synset: Synset, *, user: User | None, cause: Cause = Cause.EDIT) -> Job:
    """Call this in the transaction that changes a synset's votes, images or rules. Callers may share the job."""
    return recount_many(synset.project, [synset.pk], user=user, cause=cause)[0]


@transaction.atomic(savepoint=False)
def recount_many(
    project: Project, synset_ids: Iterable[int], *, user: User | None, cause: Cause = Cause.EDIT
) -> list[Job]:
    return _queue(project, lock(synset_ids), user, cause, changes=1)


@transaction.atomic(savepoint=False)
def announce(project: Project, synset_ids: Iterable[int], *, user: User | None, cause: Cause) -> list[Job]:
    """Like `recount_many`, for a change that needs no count, or whose count the caller has published."""
    return _queue(project, lock(synset_ids), user, cause, changes=0)


def count_soon(synset: Synset) -> None:
    """Once votes from `live.record` are committed. While a count is waiting, as one mostly is, this only reads.

    That count begins after this has looked, and so finds them.
    """
    if not sql.rows(
        f"SELECT 1 FROM {Job._meta.db_table} WHERE id = (SELECT job_id FROM {Backlog._meta.db_table} "
        "WHERE synset_id = %s) AND status = %s AND NOT cancelled",
        [synset.pk, Status.QUEUED.value],
    ):
        wait = min(synset.current.vote_count / _VOTES_A_SECOND, _LONGEST_WAIT)
        with transaction.atomic():
            _queue(synset.project, lock([synset.pk]), None, Cause.LIVE_VOTES, changes=0, wait=wait)


def bring_forward(synset_ids: Iterable[int]) -> None:
    """Somebody needs what follows from these synsets' live votes: their count waits only for its rest."""
    soon = timezone.now() + timedelta(seconds=_PAUSE_SECONDS)
    backlogs = Backlog.objects.filter(synset__in=synset_ids, job__status=Status.QUEUED)
    for backlog in backlogs.filter(job__not_before__gt=soon).select_related("job"):
        job = cast(Job, backlog.job)
        start = max(soon, rests.until(job.lock, backlog.seconds))
        if Job.objects.filter(pk=job.pk, not_before__gt=start).update(not_before=start):
            job.not_before = start
            queueing.send_on_commit(job)


def uncounted(synset: Synset) -> bool:
    return UNCOUNTED.filter(synset=synset).exists()


def overtake(synset: Synset) -> None:
    """Inside a transaction, have any count that is under way redone."""
    lock([synset.pk])
    Backlog.objects.filter(synset=synset).update(generation=F("generation") + 1)


def lock(synset_ids: Iterable[int]) -> list[Backlog]:
    """The synsets' backlogs, held until the transaction ends. Always in order of id, or two could deadlock."""
    ids = set(synset_ids)
    rows = Backlog.objects.filter(synset__in=bulk.among(ids)).select_for_update(no_key=True).order_by("pk")
    if len(backlogs := list(rows)) == len(ids):
        return backlogs
    missing = sorted(ids - {backlog.pk for backlog in backlogs})
    Backlog.objects.bulk_create([Backlog(synset_id=pk) for pk in missing], ignore_conflicts=True)
    return list(rows.all())


def lock_synsets(synsets: Iterable[Synset]) -> list[Backlog]:
    """`Synset.lock` for many at once, then `lock`."""
    by_id = {synset.pk: synset for synset in synsets}
    for question in sorted({synset.question_id for synset in by_id.values() if synset.question_id}):
        Synset(pk=question).lock()
    rows = Synset.objects.filter(pk__in=bulk.among(by_id)).select_for_update(no_key=True).order_by("pk")
    for pk, snapshot, revision in rows.values_list("pk", "snapshot", "revision"):
        by_id[pk].snapshot_id, by_id[pk].revision = snapshot, revision
    return lock(by_id)


def resume() -> None:
    """For the sweep: queue a refresh again where one was cancelled or failed."""
    failed = Q(job__status=Status.FAILED, job__cancelled=False)
    behind = (
        Backlog.objects.filter(Q(cause__gt=Cause.NONE) | Q(pk__in=UNCOUNTED))
        .exclude(job__status__in=PENDING)
        .exclude(failed, job__finished__gt=timezone.now() - _RETRY_FAILED)
    )
    for project in Project.objects.filter(pk__in=behind.values("synset__project")):
        ids = behind.filter(synset__project=project).values_list("pk", flat=True)
        announce(project, ids, user=None, cause=Cause.LIVE_VOTES)


def _queue(
    project: Project, backlogs: list[Backlog], user: User | None, cause: Cause, changes: int, wait: float = 0
) -> list[Job]:
    # A job that is still queued will see this change: it begins by waiting for the backlog's lock.
    asked = {backlog.job_id for backlog in backlogs if backlog.job_id}
    jobs = Job.objects.filter(status=Status.QUEUED, cancelled=False).defer("arguments").in_bulk(asked)
    for job in jobs.values():
        if cause > Cause.LIVE_VOTES and (job.not_before or len(backlogs) <= _FEW):
            queueing.hurry(job)
        elif job.not_before:
            cost = sum(backlog.seconds for backlog in backlogs if backlog.job_id == job.pk)
            queueing.put_off(job, _burst_end(job.created, cost))
    noted = {"changes": F("changes") + changes, "cause": Greatest("cause", cause)}
    if shared := [backlog for backlog in backlogs if backlog.job_id in jobs]:
        _rows(shared).update(**noted)

    rest = [backlog for backlog in backlogs if backlog.job_id not in jobs]
    for some in bulk.pieces(rest, _MOST):
        job = _enqueue(
            project, some, user, cause, Queue.BULK if len(rest) > _FEW else Queue.INTERACTIVE, wait
        )
        _rows(some).update(job=job, **noted)
        jobs[job.pk] = job
    return list(jobs.values())


def _enqueue(
    project: Project, backlogs: list[Backlog], user: User | None, cause: Cause, queue: Queue, wait: float
) -> Job:
    only = Synset.objects.only("name").get(pk=backlogs[0].pk) if len(backlogs) == 1 else None
    paced, cost = cause == Cause.LIVE_VOTES, sum(backlog.seconds for backlog in backlogs)
    line = f"refresh:{backlogs[0].pk}" if only or paced else ""
    start = max(_burst_end(timezone.now(), cost), timezone.now() + timedelta(seconds=wait))
    return queueing.enqueue(
        REFRESH,
        project,
        f"Count the votes of {only.name if only else f'{len(backlogs)} synsets'}",
        {"synsets": [backlog.pk for backlog in backlogs]},
        user=user,
        queue=queue,
        lock=line,
        not_before=max(start, rests.until(line, cost)) if paced else None,
        next_url=(only or project).get_absolute_url(),
    )


def _burst_end(since: datetime, cost: float) -> datetime:
    pause = timedelta(seconds=max(_PAUSE_SECONDS, _PAUSE_COUNTS * cost))
    return min(timezone.now() + pause, since + timedelta(seconds=max(_BURST_SECONDS, _BURST_COUNTS * cost)))


def _rows(backlogs: list[Backlog]) -> QuerySet[Backlog]:
    return Backlog.objects.filter(pk__in=bulk.among(backlog.pk for backlog in backlogs))
