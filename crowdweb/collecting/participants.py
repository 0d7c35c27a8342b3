"""A collection's workers as its admin sees them: to pay, to block, to exclude, and to erase."""

import csv
import secrets
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from django.db import transaction
from django.db.models import Exists, OuterRef, QuerySet

from crowdweb.accounts.models import User
from crowdweb.accounts.projects.models import Project
from crowdweb.collecting import limits
from crowdweb.collecting.models import Collection, State
from crowdweb.collecting.workers.models import Participant, Stop, WorkerToken
from crowdweb.core.downloads import csv_chunks, defuse, escape_row
from crowdweb.core.jobs import queueing
from crowdweb.core.jobs.models import Job
from crowdweb.core.jobs.runner import JobContext
from crowdweb.runs.labels import final_run
from crowdweb.runs.refreshing import changes
from crowdweb.runs.refreshing.models import Cause
from crowdweb.synsets import bulk
from crowdweb.synsets.models import Snapshot, Worker, key_digest
from crowdweb.votes.models import Exclusion

ERASE = "erase-workers"
_PAY_COLUMNS = (
    *("worker", "study_id", "session_id", "votes", "answers", "skipped", "seconds"),
    *("checks", "checks_passed", "completion", "joined", "last_answer", "receipt", "excluded", "name"),
)


def of(collection: Collection) -> QuerySet[Any]:
    """Each with whether they are `excluded` from any of its synsets."""
    exclusions = Exclusion.objects.filter(worker=OuterRef("worker"), synset__in=collection.synset_ids())
    return collection.participants.select_related("worker").annotate(excluded=Exists(exclusions))


def agreement(collection: Collection, participants: Sequence[Participant]) -> dict[int, float]:
    """Worker id → the share of their votes that agree with the labels, in the synsets served most recently."""
    ids = np.array([participant.worker_id for participant in participants])
    agreed, cast = np.zeros((2, len(ids)))
    parts = collection.parts.filter(synset__has_tags=False).select_related("synset")
    for part in parts.order_by("-served")[:10] if participants else []:
        if run := final_run(part.synset):
            rows = run.seen.worker_rows(ids)
            profiles = run.results.take("profiles", rows[rows >= 0])
            agreed[rows >= 0] += profiles["agreed"]
            cast[rows >= 0] += profiles["votes"]
    return dict(zip(ids[cast > 0].tolist(), (agreed[cast > 0] / cast[cast > 0]).tolist(), strict=True))


def pay_sheet(collection: Collection) -> Iterator[bytes]:
    """A CSV with a row for each session of a worker who is not a model."""
    rows = []
    for one in of(collection).filter(worker__is_model=False).order_by("pk"):
        who = one.worker.key, defuse(one.study), defuse(one.session)
        work = one.votes, one.answers, one.skips, round(one.seconds), one.checks, one.checks_passed
        times = (time.isoformat(timespec="seconds") if time else "" for time in (one.joined, one.last_answer))
        last = one.receipt, "yes" if one.excluded else "no", defuse(one.name)
        rows.append(escape_row((*who, *work, one.completion, *times, *last)))
    return csv_chunks(_PAY_COLUMNS, [rows], csv.QUOTE_NONNUMERIC)


@transaction.atomic
def block(participant: Participant, blocked: bool = True) -> None:
    """Their votes stay. Lifting a block also gives somebody who was stopped for guessing a fresh start."""
    collection, sessions = participant.collection, _lock_with_latest(participant)
    if blocked:
        collection.lock()
        limits.release(sessions[-1])
    for one in sessions:
        one.stopped = Stop.BLOCKED if blocked else ""
        one.suspicion, one.trusted = min(one.suspicion, 0), not blocked
        one.save(update_fields=["stopped", "suspicion", "trusted"])
    if any(one.skips for one in sessions) and collection.state == State.OPEN:
        # A blocked worker's skips set no image aside, so the plan is out of date.
        collection.parts.update(planned=None)


def _lock_with_latest(participant: Participant) -> list[Participant]:
    """This session and then, if the worker has begun others since, the one in which they get tasks."""
    participant.lock()
    latest = participant.collection.participants.filter(worker=participant.worker_id, superseded=False)
    return [participant, *latest.exclude(pk=participant.pk).select_for_update(no_key=True)]


@transaction.atomic
def exclude(participant: Participant, excluded: bool = True, *, user: User | None) -> None:
    """Withdraw one worker's votes from each of the collection's synsets, or restore them. They get no more tasks."""
    collection, worker = participant.collection, participant.worker_id
    *_, latest = _lock_with_latest(participant)
    collection.lock()
    limits.release(latest)
    synsets = list(collection.synset_ids())
    if excluded:
        details = {"worker_id": worker, "reason": f"Withdrawn from {collection}", "created_by": user}
        exclusions = [Exclusion(synset_id=pk, **details) for pk in synsets]
        Exclusion.objects.bulk_create(exclusions, ignore_conflicts=True)
    else:
        Exclusion.objects.filter(synset__in=collection.synset_ids(), worker=worker).delete()
    changes.recount_many(collection.project, synsets, user=user, cause=Cause.EXCLUSION)


@transaction.atomic
def erase(project: Project, worker_ids: Sequence[int], *, user: User | None, next_url: str = "") -> Job:
    """Their votes stay, under a name that says nothing. It is their name in the whole project, imports included."""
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
    return queueing.enqueue(ERASE, project, "Erase workers' ids", arguments, user=user, next_url=next_url)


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
