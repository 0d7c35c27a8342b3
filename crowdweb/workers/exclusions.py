"""Excluding a worker from a synset, and restoring them. Their votes are kept either way."""

from typing import Any

from django.urls import reverse

from aggregation import InputError
from crowdweb.accounts.models import User
from crowdweb.imports import counting
from crowdweb.jobs import queueing
from crowdweb.jobs.models import Job, Queue
from crowdweb.jobs.runner import JobContext
from crowdweb.runs import starting
from crowdweb.synsets.models import Snapshot, Synset, Worker

CHANGE, PREVIEW = "exclusion", "exclusion-preview"
MAX_REASON = 1000
_ONLY_ONE = "This is the only worker whose votes still count here, so they can't be excluded."


def start(synset: Synset, worker: Worker, exclude: bool, reason: str = "", *, user: User | None) -> Job:
    title = f"{'Exclude' if exclude else 'Restore'} {worker.key[:80]} in {synset.name}"
    return _enqueue(
        CHANGE, title, synset, worker, exclude, user, reverse("workers", args=[synset.pk]), reason=reason
    )


def start_preview(synset: Synset, worker: Worker, exclude: bool, *, user: User | None) -> Job:
    title = f"Label {synset.name} {'without' if exclude else 'with'} {worker.key[:80]}, as a preview"
    return _enqueue(PREVIEW, title, synset, worker, exclude, user, "")


def change(context: JobContext) -> None:
    """The job: count the votes anew, show the result at once, and run the final method on it."""
    asked, user = context.job.arguments, context.job.created_by
    count, _ = recount(context)
    synset = count.synset
    with context.atomic():
        if asked["exclude"]:
            details = {"reason": asked["reason"], "created_by": user}
            synset.exclusions.get_or_create(worker_id=asked["worker"], defaults=details)
        else:
            synset.exclusions.filter(worker=asked["worker"]).delete()
        run = starting.refresh(synset, user=user) if count.publish() else None
        context.finish(run=run and run.pk)


def recount(context: JobContext) -> tuple[counting.Count, Snapshot]:
    """The synset as it would be after the job's change, not yet visible."""
    asked = context.job.arguments
    synset = Synset.objects.visible().filter(pk=asked["synset"]).first()
    if synset is None or not Worker.objects.filter(pk=asked["worker"]).exists():
        raise InputError("The synset or the worker no longer has any votes.")
    context.progress(0.1, "Counting the votes")
    rules = counting.Rules.of(synset)
    rules.excluded = (
        rules.excluded | {asked["worker"]} if asked["exclude"] else rules.excluded - {asked["worker"]}
    )
    count = counting.recount(synset, rules)
    if count.snapshot is None:
        raise InputError(_ONLY_ONE)
    return count, count.snapshot


def _enqueue(
    kind: str,
    title: str,
    synset: Synset,
    worker: Worker,
    exclude: bool,
    user: User | None,
    url: str,
    **more: Any,
) -> Job:
    if exclude and synset.current.worker_count == 1 and synset.current.worker_rows([worker.pk])[0] >= 0:
        raise InputError(_ONLY_ONE)
    arguments = {"synset": synset.pk, "worker": worker.pk, "exclude": exclude, **more}
    return queueing.enqueue(
        kind,
        synset.project,
        title,
        arguments,
        user=user,
        queue=Queue.INTERACTIVE,
        exclusive=True,
        next_url=url,
    )
