"""Excluding a worker from a synset, and restoring them. Their votes are kept either way, and so are the images."""

from django.urls import reverse

from aggregation import InputError
from crowdweb.accounts.models import User
from crowdweb.core.jobs import queueing
from crowdweb.core.jobs.models import Job, Queue
from crowdweb.core.jobs.runner import JobContext
from crowdweb.runs.refreshing import changes
from crowdweb.runs.refreshing.models import Cause
from crowdweb.synsets.models import Synset, Worker

KIND = "exclusion"
MAX_REASON = 1000


def start(synset: Synset, worker: Worker, exclude: bool, reason: str = "", *, user: User | None) -> Job:
    """The job is done once the votes are counted anew. Its result names the run that follows, if one does."""
    synset = synset.owner
    return queueing.enqueue(
        KIND,
        synset.project,
        f"{'Exclude' if exclude else 'Restore'} {worker.key[:80]} in {synset.name}",
        {"synset": synset.pk, "worker": worker.pk, "exclude": exclude, "reason": reason},
        user=user,
        queue=Queue.INTERACTIVE,
        lock=f"exclusions:{synset.pk}",
        next_url=reverse("workers", args=[synset.pk]),
    )


def run(context: JobContext) -> None:
    asked, user = context.job.arguments, context.job.created_by
    with context.atomic():
        synset = Synset.objects.filter(pk=asked["synset"]).first()
        if synset is None or not Worker.objects.filter(pk=asked["worker"]).exists():
            raise InputError("The synset or the worker no longer exists.")
        if asked["exclude"]:
            details = {"reason": asked["reason"], "created_by": user}
            _, changed = synset.exclusions.get_or_create(worker_id=asked["worker"], defaults=details)
        else:
            changed = bool(synset.exclusions.filter(worker=asked["worker"]).delete()[0])
        if changed or changes.uncounted(synset):
            context.finish_after([changes.recount(synset, user=user, cause=Cause.EXCLUSION)])
        else:
            context.finish(run=None)
