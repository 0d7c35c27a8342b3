"""Saying that a synset has changed. The job that follows is `refreshing`'s, and is queued by its name."""

from collections.abc import Iterable
from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import F, Q, QuerySet
from django.db.models.functions import Greatest
from django.utils import timezone

from crowdweb.accounts.models import User
from crowdweb.accounts.projects.models import Project
from crowdweb.core.jobs import queueing
from crowdweb.core.jobs.models import PENDING, Job, Queue, Status
from crowdweb.synsets import bulk
from crowdweb.synsets.models import Synset
from crowdweb.votes.models import Cause, Tally

REFRESH = "refresh"
#: After a count or a run for live votes, the synset rests from that work for this many times as long as it took.
REST = 3
#: Live votes are counted once none has come for the first of these, or the oldest has waited the second. In seconds
#: and, where that is longer, in counts.
_LULL, _LONGEST = (0.25, 0.5), (1.0, 8.0)
#: A refresh of more synsets than the first is bulk work. None has more than the second.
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


def uncounted(synset: Synset) -> bool:
    """Whether the snapshot lacks any change that has been acknowledged."""
    return Tally.objects.filter(synset=synset, counted__lt=F("changes")).exists()


def overtake(synset: Synset) -> None:
    """Inside a transaction, have any count that is under way redone."""
    lock([synset.pk])
    Tally.objects.filter(synset=synset).update(generation=F("generation") + 1)


def lock(synset_ids: Iterable[int]) -> list[Tally]:
    """The synsets' tallies, held until the transaction ends. Always in order of id, or two could deadlock."""
    ids = set(synset_ids)
    rows = Tally.objects.filter(synset__in=bulk.among(ids)).select_for_update(no_key=True).order_by("pk")
    if len(tallies := list(rows)) == len(ids):
        return tallies
    missing = sorted(ids - {tally.pk for tally in tallies})
    Tally.objects.bulk_create([Tally(synset_id=pk) for pk in missing], ignore_conflicts=True)
    return list(rows.all())


def lock_synsets(synsets: Iterable[Synset]) -> list[Tally]:
    """`Synset.lock` for many at once, then `lock`."""
    by_id = {synset.pk: synset for synset in synsets}
    rows = Synset.objects.filter(pk__in=bulk.among(by_id)).select_for_update(no_key=True).order_by("pk")
    for pk, *state in rows.values_list("pk", "snapshot", "revision", "label_revision"):
        by_id[pk].snapshot_id, by_id[pk].revision, by_id[pk].label_revision = state
    return lock(by_id)


def resume() -> None:
    """For the sweep: queue a refresh again where one was cancelled or failed."""
    failed = Q(job__status=Status.FAILED, job__cancelled=False)
    behind = (
        Tally.objects.filter(cause__gt=Cause.NONE)
        .exclude(job__status__in=PENDING)
        .exclude(failed, job__finished__gt=timezone.now() - _RETRY_FAILED)
    )
    for project in Project.objects.filter(pk__in=behind.values("synset__project")):
        ids = behind.filter(synset__project=project).values_list("pk", flat=True)
        announce(project, ids, user=None, cause=Cause.LIVE_VOTES)


def _queue(
    project: Project, tallies: list[Tally], user: User | None, cause: Cause, changes: int
) -> list[Job]:
    # A job that is still queued will see this change: it begins by waiting for the tally's lock.
    asked = {tally.job_id for tally in tallies if tally.job_id}
    jobs = Job.objects.filter(status=Status.QUEUED, cancelled=False).defer("arguments").in_bulk(asked)
    if cause > Cause.LIVE_VOTES:
        for job in jobs.values():
            if job.not_before or len(tallies) <= _FEW:
                queueing.hurry(job)
    else:
        for job in jobs.values():
            if job.not_before:
                queueing.put_off(
                    job, _due([tally for tally in tallies if tally.job_id == job.pk], job.created)
                )
    if shared := [tally for tally in tallies if tally.job_id in jobs]:
        _rows(shared).update(changes=F("changes") + changes, cause=Greatest("cause", cause))

    rest = [tally for tally in tallies if tally.job_id not in jobs]
    for start in range(0, len(rest), _MOST):
        these = rest[start : start + _MOST]
        job = _enqueue(project, these, user, cause, Queue.BULK if len(rest) > _FEW else Queue.INTERACTIVE)
        _rows(these).update(changes=F("changes") + changes, cause=Greatest("cause", cause), job=job)
        jobs[job.pk] = job
    return list(jobs.values())


def _enqueue(project: Project, tallies: list[Tally], user: User | None, cause: Cause, queue: Queue) -> Job:
    only = Synset.objects.only("name").get(pk=tallies[0].pk) if len(tallies) == 1 else None
    return queueing.enqueue(
        REFRESH,
        project,
        f"Count the votes of {only.name if only else f'{len(tallies)} synsets'}",
        {"synsets": [tally.pk for tally in tallies]},
        user=user,
        queue=queue,
        lock=f"refresh:{only.pk}" if only else "",
        not_before=_due(tallies, timezone.now()) if cause == Cause.LIVE_VOTES else None,
        next_url=(only or project).get_absolute_url(),
    )


def _due(tallies: list[Tally], since: datetime) -> datetime:
    cost = sum(tally.seconds for tally in tallies)
    lull, longest = (timedelta(seconds=max(least, counts * cost)) for least, counts in (_LULL, _LONGEST))
    gathered = min(timezone.now() + lull, since + longest)
    return max([gathered, *(tally.rested for tally in tallies if tally.rested)])


def _rows(tallies: list[Tally]) -> QuerySet[Tally]:
    return Tally.objects.filter(pk__in=bulk.among(tally.pk for tally in tallies))
