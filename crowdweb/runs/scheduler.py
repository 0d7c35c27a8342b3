"""Asking for runs, and choosing the one that gives the final labels."""

from collections.abc import Sequence
from typing import Any

from django.db import transaction
from django.db.models import F, Q

from aggregation import InputError, methods
from aggregation.methods import THRESHOLD
from crowdweb.accounts.models import User
from crowdweb.core.jobs import queueing
from crowdweb.core.jobs.models import Queue, Status
from crowdweb.runs.labels import final_run
from crowdweb.runs.models import BY_DEFAULT, Run
from crowdweb.runs.refreshing import changes, rests
from crowdweb.synsets.models import Snapshot, Synset

KIND = "run"
#: A shared job has up to this many runs and votes. Another project's turn comes after one job at most.
SHARED_RUNS, _SHARED_VOTES = 10, 10_000


@transaction.atomic
def start(
    synset: Synset,
    method: str = methods.DEFAULT,
    parameters: dict[str, Any] | None = None,
    *,
    user: User | None,
    queue: Queue = Queue.INTERACTIVE,
    choose: bool = False,
    interim: bool = False,
) -> Run:
    """Queue a run, or return the pending one that will give the same result.

    With `choose`, it gives the final labels once it is done. With `interim`, it is one that only live
    votes call for, and starts after a rest.
    """
    synset.lock()
    values = methods.get(method).clean(parameters or {}, len(synset.current.choices))
    if synset.has_tags and (method, values) != (methods.DEFAULT, methods.get(methods.DEFAULT).clean({}, 2)):
        raise InputError(
            f"Only {methods.DEFAULT} fits tags together. Try other methods and thresholds on one tag."
        )
    # A run reads its input when it starts, so one that still waits will see every change so far.
    pending = synset.runs.pending().filter(method=method, job__cancelled=False)
    if not interim and changes.uncounted(synset):
        pending = pending.filter(job__status=Status.QUEUED)  # One that has begun may be past its counting.
    for run in pending.filter(Q(revision=None) | Q(revision=synset.revision)).select_related("job"):
        if run.parameters == values and (run.job.arguments.get("choose") or not choose):
            if run.interim and not interim:
                run.interim = False
                run.save(update_fields=["interim"])
            if queue == Queue.INTERACTIVE and not run.job.arguments.get("shared"):
                queueing.hurry(run.job)
            elif queue == Queue.INTERACTIVE and run.revision is None:
                _give_job([run], user, queue)
            return run

    run = Run(synset=synset, method=method, parameters=values, interim=interim)
    _give_job([run], user, queue, choose)
    return run


@transaction.atomic
def start_many(synsets: Sequence[Synset], *, user: User | None) -> list[Run]:
    """`start` with the default method as bulk work, in which small synsets share jobs."""
    synsets = list(dict.fromkeys(synset.owner for synset in synsets))
    changes.lock_synsets(synsets)
    pending = Run.objects.pending().filter(BY_DEFAULT, synset__in=synsets, job__cancelled=False)
    pending = pending.filter(Q(revision=None) | Q(revision=F("synset__revision")))
    runs = {run.synset_id: run for run in pending.filter(interim=False).select_related("job")}
    groups: list[list[Run]] = []
    votes = 0
    for synset in synsets:
        if synset.pk in runs or synset.snapshot is None:
            continue
        votes += synset.snapshot.vote_count
        if not groups or len(groups[-1]) == SHARED_RUNS or votes > _SHARED_VOTES:
            groups.append([])
            votes = synset.snapshot.vote_count
        values = methods.get(methods.DEFAULT).clean({}, len(synset.snapshot.choices))
        runs[synset.pk] = Run(synset=synset, method=methods.DEFAULT, parameters=values)
        groups[-1].append(runs[synset.pk])
    for group in groups:
        _give_job(group, user, Queue.BULK)
    return list(runs.values())


def _give_job(runs: list[Run], user: User | None, queue: Queue, choose: bool = False) -> None:
    synset, interim, alone = runs[0].synset, runs[0].interim, len(runs) == 1
    lock = f"interim:{synset.pk}" if interim else ""
    job = queueing.enqueue(
        KIND,
        synset.project,
        f"Run {runs[0].method} on {synset.name if alone else f'{len(runs)} synsets'}",
        {"choose": choose, "shared": not alone},
        user=user,
        queue=queue,
        lock=lock,
        not_before=rests.until(lock) if interim else None,
        next_url=synset.project.get_absolute_url(),
    )
    for run in runs:
        run.job = job
    if alone:
        runs[0].save()
        job.next_url = f"/runs/{runs[0].pk}/"
        job.save(update_fields=["next_url"])
    else:
        Run.objects.bulk_create(runs)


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
