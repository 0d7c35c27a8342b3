"""Asking for runs, and choosing the one that gives the final labels."""

from datetime import datetime
from typing import Any

from django.db import transaction
from django.db.models import Q

from aggregation import InputError, methods
from aggregation.methods.base import THRESHOLD
from crowdweb.accounts.models import User
from crowdweb.jobs import queueing
from crowdweb.jobs.models import Job, Queue, Status
from crowdweb.runs.labels import final_run
from crowdweb.runs.models import Run
from crowdweb.synsets.models import Snapshot, Synset
from crowdweb.votes import changes

KIND = "run"
#: A bulk job takes further runs up to this many runs and votes. Other projects wait for one job at most.
_SHARED_RUNS, _SHARED_VOTES = 10, 10_000


@transaction.atomic
def start(
    synset: Synset,
    method: str = methods.DEFAULT,
    parameters: dict[str, Any] | None = None,
    *,
    user: User | None,
    queue: Queue = Queue.INTERACTIVE,
    choose: bool = False,
    interim_from: datetime | None = None,
) -> Run:
    """Queue a run, or return the pending one that will give the same result.

    With `choose`, it gives the final labels once it is done. With `interim_from`, it is one that only live
    votes call for, and starts no sooner.
    """
    synset.lock()
    values = methods.get(method).clean(parameters or {}, len(synset.current.choices))
    # A run reads its input when it starts, so one that still waits will see every change so far.
    pending = synset.runs.pending().filter(method=method, job__cancelled=False)
    if not interim_from and changes.uncounted(synset):
        pending = pending.filter(job__status=Status.QUEUED)  # One that has begun may be past its counting.
    for run in pending.filter(Q(revision=None) | Q(revision=synset.revision)).select_related("job"):
        if run.parameters == values and (run.job.arguments.get("choose") or not choose):
            if run.interim and not interim_from:
                run.interim = False
                run.save(update_fields=["interim"])
            if queue == Queue.INTERACTIVE:
                _hurry(run, user)
            return run

    run = Run(synset=synset, method=method, parameters=values, interim=interim_from is not None)
    if queue == Queue.BULK and not (choose or interim_from) and (shared := _shared_job(synset)):
        run.job = shared
        run.save()
    else:
        _give_job(run, user, queue, choose, interim_from)
    return run


def _give_job(
    run: Run, user: User | None, queue: Queue, choose: bool, interim_from: datetime | None = None
) -> None:
    synset = run.synset
    arguments: dict[str, Any] = {"choose": choose}
    if queue == Queue.BULK and not (choose or interim_from):
        arguments |= {"runs": 1, "votes": synset.current.vote_count}
    run.job = queueing.enqueue(
        KIND,
        synset.project,
        f"Run {run.method} on {synset.name}",
        arguments,
        user=user,
        queue=queue,
        lock=f"interim:{synset.pk}" if interim_from else "",
        not_before=interim_from,
    )
    run.save()
    run.job.next_url = f"/runs/{run.pk}/"
    run.job.save(update_fields=["next_url"])


def _shared_job(synset: Synset) -> Job | None:
    """The project's latest bulk job of runs, if it is still queued and has room for this synset."""
    queued = Job.objects.filter(project=synset.project_id, kind=KIND, status=Status.QUEUED, queue=Queue.BULK)
    # The lock keeps a consumer from claiming it before the new run is committed.
    job = queued.filter(attempts=0).select_for_update(no_key=True, skip_locked=True).order_by("pk").last()
    if job is None or "runs" not in job.arguments:
        return None
    runs, votes = job.arguments["runs"] + 1, job.arguments["votes"] + synset.current.vote_count
    if runs > _SHARED_RUNS or votes > _SHARED_VOTES:
        return None
    job.arguments |= {"runs": runs, "votes": votes}
    job.title, job.next_url = f"Run {runs} synsets", synset.project.get_absolute_url()
    job.save(update_fields=["arguments", "title", "next_url"])
    return job


def _hurry(run: Run, user: User | None) -> None:
    if run.job.arguments.get("runs", 1) == 1:
        queueing.hurry(run.job)
    elif run.revision is None:
        _give_job(run, user, Queue.INTERACTIVE, False)


def carried_over(run: Run, today: Snapshot, **changes: Any) -> dict[str, Any]:
    """The run's parameters for today's votes. A threshold is the second choice's, so it turns when they swap."""
    parameters = run.parameters | changes
    if run.snapshot and len(today.choices) == 2:
        places = [today.choice_index.get(choice["id"]) for choice in run.snapshot.choices]
        if places in ([1, 0], [1, None], [None, 0]):
            parameters[THRESHOLD.name] = round(1 - parameters[THRESHOLD.name], 12)
    return parameters


def repeat(run: Run, *, user: User | None, queue: Queue = Queue.INTERACTIVE) -> Run:
    """A failed or stale run again, on today's input. It takes over a chosen run's place."""
    chosen = run.chosen or bool(run.arrays_id is None and run.job.arguments.get("choose"))
    parameters = carried_over(run, run.synset.current)
    return start(run.synset, run.method, parameters, user=user, queue=queue, choose=chosen)


def repeatable(synset: Synset, choices: int) -> Run | None:
    """The final run, unless a third choice has come since, which its method or threshold can't take."""
    if run := final_run(synset):
        try:
            methods.get(run.method).clean(run.parameters, choices)
        except InputError:
            return None
    return run


@transaction.atomic
def refresh(synset: Synset, *, user: User | None, queue: Queue = Queue.INTERACTIVE) -> Run:
    """Bring the final labels up to date: repeat their run, or else start the default method."""
    if final := repeatable(synset, len(synset.current.choices)):
        return repeat(final, user=user, queue=queue)
    choose(synset, None)
    return start(synset, user=user, queue=queue)


@transaction.atomic
def choose(synset: Synset, run: Run | None) -> None:
    """Let `run` give the final labels. With None, the latest run of the default method does."""
    if run and (run.synset_id != synset.pk or run.arrays_id is None):
        raise InputError("Only a finished run of this synset can give its final labels.")
    synset.lock()
    synset.runs.filter(chosen=True).update(chosen=False)
    if run:
        synset.runs.filter(pk=run.pk).update(chosen=True)
