"""Asking for work: queue, group and cancel jobs."""

from collections.abc import Callable, Iterable
from datetime import datetime, timedelta
from typing import Any

from django.db import transaction
from django.db.models import Count, Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from crowdweb.accounts.models import User
from crowdweb.accounts.projects.models import Project
from crowdweb.core.jobs import broker
from crowdweb.core.jobs.models import GROUP, PENDING, Job, Queue, Status

CANCELLED = "Cancelled."
_WORTH_A_WRITE = timedelta(seconds=0.05)
#: By kind: what to do in the transaction that ends waiting jobs.
before_end: dict[str, Callable[[list[Job]], None]] = {}


def enqueue(
    kind: str,
    project: Project,
    title: str,
    arguments: dict[str, Any],
    *,
    user: User | None,
    queue: Queue = Queue.BULK,
    exclusive: bool = False,
    lock: str = "",
    not_before: datetime | None = None,
    next_url: str = "",
) -> Job:
    """Queue a job, which is sent when the transaction commits.

    A project's `exclusive` jobs (imports, their undoing, deleting) take turns, as do jobs with the same `lock`.
    """
    job = Job.objects.create(
        kind=kind,
        project=project,
        title=title,
        arguments=arguments,
        created_by=user,
        queue=queue,
        lock=f"project:{project.pk}" if exclusive else lock,
        not_before=not_before,
        next_url=next_url,
        heartbeat=timezone.now(),
    )
    send_on_commit(job)
    return job


def send_on_commit(job: Job) -> None:
    transaction.on_commit(lambda: broker.send_at(job.not_before, job.pk, job.queue))


def hurry(job: Job) -> None:
    """Move a queued job to the interactive queue, and let it start at once."""
    slow = Job.objects.filter(Q(queue=Queue.BULK) | Q(not_before__isnull=False), status=Status.QUEUED)
    if slow.filter(pk=job.pk).update(queue=Queue.INTERACTIVE, not_before=None):
        job.queue, job.not_before = Queue.INTERACTIVE, None
        send_on_commit(job)


def put_off(job: Job, until: datetime) -> None:
    """Let a job that is queued to start later start later still, unless it has been hurried since."""
    sooner = Job.objects.filter(pk=job.pk, status=Status.QUEUED, not_before__lt=until)
    if job.not_before and until - job.not_before > _WORTH_A_WRITE and sooner.update(not_before=until):
        job.not_before = until
        send_on_commit(job)


def wait_for(
    kind: str, project: Project, title: str, parts: Iterable[Job], *, user: User | None, **fields: Any
) -> Job:
    """The job of work that a request has done itself, but for these parts."""
    job = Job.objects.create(
        kind=kind,
        project=project,
        title=title,
        created_by=user,
        status=Status.RUNNING,
        waiting=True,
        attempts=1,
        started=timezone.now(),
        **fields,
    )
    add_parts(job, parts)
    return job


def add_parts(job: Job, parts: Iterable[Job]) -> None:
    rows = [Job.parts.through(from_job_id=job.pk, to_job_id=part.pk) for part in parts]
    Job.parts.through.objects.bulk_create(rows, ignore_conflicts=True)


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
    if job.arguments.get("own_progress") and count["ended"] < count["all"]:
        return  # Its parts report it, as they know how many more are to come.
    if count["ended"] == count["all"]:
        changes |= {"status": Status.DONE, "finished": timezone.now()}
        if first := job.parts.filter(status=Status.FAILED).first():
            reason = f"{count['failed']:,} of {count['all']:,} failed. {first.title}: {first.error}"
            changes |= {"status": Status.FAILED, "error": CANCELLED if job.cancelled else reason}
    Job.objects.filter(pk=job.pk, status=Status.RUNNING).update(**changes)


def end_waiting(jobs: QuerySet[Job]) -> None:
    """End those of these jobs that wait for parts which have all ended. A sole part's result joins the job's."""
    links = Job.parts.through.objects
    pending = links.filter(from_job=OuterRef("pk"), to_job__status__in=PENDING)
    over = jobs.filter(~Exists(pending), status=Status.RUNNING, waiting=True)
    if not (ids := list(over.values_list("pk", flat=True))):
        return
    with transaction.atomic():
        still = Job.objects.filter(pk__in=ids, status=Status.RUNNING).order_by("pk")
        ended = list(still.select_for_update(no_key=True).prefetch_related("parts"))
        for job in ended:
            parts = list(job.parts.all())
            job.error = next((part.error for part in parts if part.status == Status.FAILED), "")
            job.result = (parts[0].result if len(parts) == 1 else {}) | job.result
        for kind, action in before_end.items():
            if these := [job for job in ended if job.kind == kind]:
                action(these)
        for job in ended:
            Job.objects.filter(pk=job.pk).update(
                status=Status.FAILED if job.error else Status.DONE,
                error=job.error,
                result=job.result,
                waiting=False,
                progress=1,
                step="",
                finished=timezone.now(),
            )


def cancel(job: Job) -> None:
    """A queued job fails at once. A running one stops at its next step, and cleans up after itself.

    It is too late for a waiting job, whose change is made, and so for the parts that it waits for.
    """
    jobs = Job.objects.filter(pk__in=job.parts.values("pk") if job.kind == GROUP else [job.pk], waiting=False)
    jobs = jobs.exclude(groups__waiting=True)
    with transaction.atomic():
        jobs.filter(status=Status.QUEUED).update(
            status=Status.FAILED, cancelled=True, error=CANCELLED, step="", finished=timezone.now()
        )
        # As two statements, this also finds a job that was claimed or given back in between.
        jobs.filter(status__in=PENDING).update(cancelled=True)
        Job.objects.filter(pk=job.pk, kind=GROUP, status=Status.RUNNING).update(cancelled=True)
    job.refresh_from_db()
    after_end(job)


def after_end(job: Job) -> None:
    """End the jobs that waited only for this one, and pass its lock on. The sweep moves groups' progress."""
    above = [job] if job.kind == GROUP else list(job.groups.filter(status=Status.RUNNING).defer("result"))
    for parent in above:
        if parent.kind == GROUP and not parent.parts.filter(status__in=PENDING).exists():
            update_group(parent)
    if waiting := [other.pk for other in (job, *above) if other.waiting]:
        end_waiting(Job.objects.filter(pk__in=waiting))
    if job.lock and (heir := Job.objects.filter(status=Status.QUEUED, lock=job.lock).order_by("pk").first()):
        send_on_commit(heir)
