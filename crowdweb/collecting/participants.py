"""Erasing workers' outside ids. Their votes stay, under a name that says nothing."""

import secrets
from collections.abc import Sequence

from django.db import transaction

from crowdweb.accounts.models import User
from crowdweb.accounts.projects.models import Project
from crowdweb.collecting.workers.models import Participant, WorkerToken
from crowdweb.core.jobs import queueing
from crowdweb.core.jobs.models import Job
from crowdweb.core.jobs.runner import JobContext
from crowdweb.runs.refreshing import changes
from crowdweb.synsets import bulk
from crowdweb.synsets.models import Snapshot, Worker, key_digest

KIND = "erase-workers"


@transaction.atomic
def start(project: Project, worker_ids: Sequence[int], *, user: User | None, next_url: str = "") -> Job:
    """A worker has one name in the whole project, so it goes from other collections and imports too."""
    participants = Participant.objects.filter(worker__in=bulk.among(worker_ids))
    named = participants.filter(erased=False).values("worker")
    for worker in Worker.objects.filter(pk__in=named).order_by("pk"):
        key = f"erased-{secrets.token_hex(6)}"
        for job in project.jobs.filter(kind="exclusion", arguments__worker=worker.pk):
            Job.objects.filter(pk=job.pk).update(title=job.title.replace(worker.key[:80], key, 1))
        Worker.objects.filter(pk=worker.pk).update(key=key, digest=key_digest(key), collision=0)
    participants.update(name="", browser="", study="", session="", erased=True)
    WorkerToken.objects.filter(participant__in=participants.values("pk")).delete()
    arguments = {"workers": list(worker_ids)}
    return queueing.enqueue(KIND, project, "Erase workers' ids", arguments, user=user, next_url=next_url)


def rewrite_snapshots(context: JobContext) -> None:
    """Snapshots keep a copy of their workers' names."""
    workers = Worker.objects.filter(pk__in=bulk.among(context.job.arguments["workers"]))
    names = dict(workers.values_list("pk", "key"))
    synsets = list(context.job.project.synsets.only("pk").order_by("pk"))
    for number, synset in enumerate(synsets):
        context.progress(number / len(synsets), f"{number:,} of {len(synsets):,} synsets")
        with context.atomic():
            changes.overtake(synset)  # A count that is under way may have read the old names.
            for snapshot in Snapshot.objects.filter(synset=synset).select_related("arrays"):
                rows = zip(snapshot.worker_rows(list(names)).tolist(), names.values(), strict=True)
                snapshot.arrays.overwrite_text("worker_keys", {row: name for row, name in rows if row >= 0})
