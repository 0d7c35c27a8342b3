"""Asking for runs, and choosing the one that gives the final labels."""

from typing import Any

from django.db import transaction
from django.db.models import Q

from aggregation import InputError, methods
from aggregation.methods.base import THRESHOLD
from crowdweb.accounts.models import User
from crowdweb.jobs import queueing
from crowdweb.jobs.models import PENDING, Queue
from crowdweb.runs.labels import final_run
from crowdweb.runs.models import Run
from crowdweb.synsets.models import Snapshot, Synset


@transaction.atomic
def start(
    synset: Synset,
    method: str = methods.DEFAULT,
    parameters: dict[str, Any] | None = None,
    *,
    user: User | None,
    queue: Queue = Queue.INTERACTIVE,
    choose: bool = False,
) -> Run:
    """Queue a run, or return the pending one that will give the same result.

    With `choose`, it gives the final labels once it is done.
    """
    synset.lock()
    values = methods.get(method).clean(parameters or {}, len(synset.current.choices))
    # A run reads its input when it starts, so one that still waits will see every change so far.
    pending = synset.runs.filter(method=method, job__status__in=PENDING, job__cancelled=False).filter(
        Q(revision=None) | Q(revision=synset.revision)
    )
    for run in pending.select_related("job"):
        if run.parameters == values and (run.job.arguments.get("choose") or not choose):
            if queue == Queue.INTERACTIVE:
                queueing.hurry(run.job)
            return run
    title = f"Run {method} on {synset.name}"
    job = queueing.enqueue("run", synset.project, title, {"choose": choose}, user=user, queue=queue)
    run = Run.objects.create(synset=synset, job=job, method=method, parameters=values)
    job.next_url = f"/runs/{run.pk}/"
    job.save(update_fields=["next_url"])
    return run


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
