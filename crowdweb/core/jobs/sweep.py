"""Finds jobs whose message or process was lost."""

from datetime import datetime, timedelta

from django.conf import settings
from django.db.models import Q
from django.utils import timezone

from crowdweb.core.jobs import broker, queueing, runner
from crowdweb.core.jobs.models import GROUP, PENDING, Job, Queue, Status

#: Per queue and pass. A long queue is sent from its head, which is all that its consumers can take.
_SEND_AT_MOST = 500
#: By then a message that was sent has been taken, if its queue is empty.
_DELIVERY = timedelta(seconds=2)
#: A queue that is never empty must not keep a job whose message was lost waiting for ever.
_OVERDUE = timedelta(minutes=10)


def sweep() -> None:
    if not Job.objects.filter(status__in=PENDING).exists():
        return
    now = timezone.now()
    running = Job.objects.filter(status=Status.RUNNING)
    lost = running.exclude(kind=GROUP).filter(
        waiting=False, heartbeat__lt=now - timedelta(seconds=settings.JOB_LOST_SECONDS)
    )
    if lost.exists():
        runner.give_back(lost, "The process that ran it stopped.")
    for group in running.filter(kind=GROUP):
        queueing.update_group(group)
    queueing.end_waiting(running)
    for queue in Queue:
        _send_again(queue, now)


def _send_again(queue: Queue, now: datetime) -> None:
    held = Job.objects.filter(status=Status.RUNNING).exclude(lock="").values("lock")
    queued = Job.objects.filter(status=Status.QUEUED, queue=queue).exclude(lock__in=held)
    queued = queued.exclude(not_before__gt=now)
    if not queued.exists() or (messages := broker.waiting(queue)) is None:
        return
    # While messages wait, sending them all again would only bury the consumers in copies.
    sent_before = now - (_OVERDUE if messages else _DELIVERY)
    head = queued.order_by("pk").values("pk")[:_SEND_AT_MOST]
    due = queued.filter(Q(heartbeat=None) | Q(pk__in=head, heartbeat__lt=sent_before))
    ids = list(due.order_by("pk").values_list("pk", flat=True)[:_SEND_AT_MOST])
    if sent := [pk for pk in ids if broker.send(pk, queue)]:
        Job.objects.filter(pk__in=sent, status=Status.QUEUED).update(heartbeat=now)
