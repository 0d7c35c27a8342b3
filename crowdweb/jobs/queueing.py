"""Asking for work: queue, group and cancel jobs."""

from collections.abc import Iterable
from typing import Any

from django.db import transaction
from django.db.models import Count, Q
from django.utils import timezone

from crowdweb.accounts.models import User
from crowdweb.jobs import broker
from crowdweb.jobs.models import GROUP, PENDING, Job, Queue, Status
from crowdweb.projects.models import Project

CANCELLED = "Cancelled."


def enqueue(
    kind: str,
    project: Project,
    title: str,
    arguments: dict[str, Any],
    *,
    user: User | None,
    queue: Queue = Queue.BULK,
    exclusive: bool = False,
    next_url: str = "",
) -> Job:
    """Queue a job, which is sent when the transaction commits.

    Jobs that write a project's votes, images or snapshots are `exclusive`: they take turns.
    """
    job = Job.objects.create(
        kind=kind,
        project=project,
        title=title,
        arguments=arguments,
        created_by=user,
        queue=queue,
        lock=f"project:{project.pk}" if exclusive else "",
        next_url=next_url,
        heartbeat=timezone.now(),
    )
    send_on_commit(job)
    return job


def send_on_commit(job: Job) -> None:
    transaction.on_commit(lambda: broker.send(job.pk, job.queue))


def hurry(job: Job) -> None:
    """Move a waiting job to the interactive queue."""
    if Job.objects.filter(pk=job.pk, status=Status.QUEUED, queue=Queue.BULK).update(queue=Queue.INTERACTIVE):
        job.queue = Queue.INTERACTIVE
        send_on_commit(job)


@transaction.atomic
def group(
    project: Project, title: str, parts: Iterable[Job], *, user: User | None, next_url: str = ""
) -> Job:
    """One job whose progress is that of many."""
    job = Job.objects.create(
        kind=GROUP,
        project=project,
        title=title,
        created_by=user,
        next_url=next_url,
        status=Status.RUNNING,
        started=timezone.now(),
    )
    job.parts.add(*parts)
    update_group(job)
    job.refresh_from_db()
    return job


def update_group(job: Job) -> None:
    count = job.parts.aggregate(
        all=Count("pk"),
        ended=Count("pk", filter=~Q(status__in=PENDING)),
        failed=Count("pk", filter=Q(status=Status.FAILED)),
    )
    changes: dict[str, Any] = {
        "progress": count["ended"] / count["all"] if count["all"] else 1,
        "step": f"{count['ended']:,} of {count['all']:,} finished",
    }
    if count["ended"] == count["all"]:
        changes |= {"status": Status.DONE, "finished": timezone.now()}
        if first := job.parts.filter(status=Status.FAILED).first():
            reason = f"{count['failed']:,} of {count['all']:,} failed. {first.title}: {first.error}"
            changes |= {"status": Status.FAILED, "error": CANCELLED if job.cancelled else reason}
    Job.objects.filter(pk=job.pk, status=Status.RUNNING).update(**changes)


def cancel(job: Job) -> None:
    """A queued job fails at once. A running one stops at its next step, and cleans up after itself."""
    jobs = Job.objects.filter(pk__in=job.parts.values("pk") if job.kind == GROUP else [job.pk])
    with transaction.atomic():
        jobs.filter(status=Status.QUEUED).update(
            status=Status.FAILED, cancelled=True, error=CANCELLED, step="", finished=timezone.now()
        )
        # As two statements, this also finds a job that was claimed or given back in between.
        jobs.filter(status__in=PENDING).update(cancelled=True)
        Job.objects.filter(pk=job.pk, status=Status.RUNNING).update(cancelled=True)
    job.refresh_from_db()
    after_end(job)


def after_end(job: Job) -> None:
    """End the groups that waited only for this job, and pass its lock on. The sweep moves their progress."""
    for waiting in [job] if job.kind == GROUP else job.groups.filter(status=Status.RUNNING):
        if not waiting.parts.filter(status__in=PENDING).exists():
            update_group(waiting)
    if job.lock and (heir := Job.objects.filter(status=Status.QUEUED, lock=job.lock).order_by("pk").first()):
        send_on_commit(heir)
