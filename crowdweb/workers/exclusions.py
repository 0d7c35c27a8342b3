"""Counting a synset as it would be with one worker excluded or restored, for a preview."""

from aggregation import InputError
from crowdweb.accounts.models import User
from crowdweb.jobs import queueing
from crowdweb.jobs.models import Job, Queue
from crowdweb.jobs.runner import JobContext
from crowdweb.synsets.models import Snapshot, Synset, Worker
from crowdweb.votes import counting
from crowdweb.votes.exclusions import MAX_REASON, start  # noqa: F401

PREVIEW = "exclusion-preview"


def start_preview(synset: Synset, worker: Worker, exclude: bool, *, user: User | None) -> Job:
    title = f"Label {synset.name} {'without' if exclude else 'with'} {worker.key[:80]}, as a preview"
    arguments = {"synset": synset.pk, "worker": worker.pk, "exclude": exclude}
    return queueing.enqueue(PREVIEW, synset.project, title, arguments, user=user, queue=Queue.INTERACTIVE)


def recount(context: JobContext) -> tuple[counting.Count, Snapshot]:
    """The synset as it would be after the job's change, never to be published."""
    asked = context.job.arguments
    synset = Synset.objects.visible().filter(pk=asked["synset"]).first()
    if synset and Worker.objects.filter(pk=asked["worker"]).exists():
        context.progress(0.1, "Counting the votes")
        rules = counting.Rules.of(synset)
        (rules.excluded.add if asked["exclude"] else rules.excluded.discard)(asked["worker"])
        count = counting.recount(synset, rules)
        if count.snapshot:
            return count, count.snapshot
    raise InputError("The synset or the worker no longer has any votes.")
