"""Counts, runs and plans that nobody asked for take a bounded share of the time.

Each is a job with a time to start, which shares a lock with those of its kind and synset. One that someone waits
for has no such time, and neither rests nor calls for a rest.
"""

from datetime import datetime, timedelta

from django.utils import timezone

from crowdweb.core.jobs import queueing
from crowdweb.core.jobs.models import Job, Status

#: After such a job, the next one waits this many times as long as it took.
_REST = 3


def until(lock: str, seconds: float | None = None) -> datetime:
    """When the next job with this lock may start. `seconds` is the last one's cost, if better known than its length."""
    paced = Job.objects.filter(status=Status.DONE, lock=lock, not_before__isnull=False)
    last = paced.only("started", "finished").order_by("pk").last()
    if not (last and last.started and last.finished):
        return timezone.now()
    took = last.finished - last.started if seconds is None else timedelta(seconds=seconds)
    return max(last.finished + _REST * took, timezone.now())


def put_off_next(job: Job, seconds: float | None = None) -> None:
    """In the transaction that finished this job: the one that was queued meanwhile waits out the rest."""
    if job.not_before:
        for waiting in Job.objects.filter(status=Status.QUEUED, lock=job.lock):
            queueing.put_off(waiting, until(job.lock, seconds))
