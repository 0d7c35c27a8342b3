"""The life of a job, with handlers written here."""

import errno
import time
from contextlib import nullcontext
from datetime import timedelta

import pytest
from django.db import OperationalError
from django.utils import timezone

from aggregation import InputError
from crowdweb.accounts.projects.models import Project
from crowdweb.core.jobs import broker, queueing, runner
from crowdweb.core.jobs.models import Job, Queue, Status
from crowdweb.core.jobs.sweep import sweep
from crowdweb.runs import scheduler
from tests import factories
from tests.services import wait_for


@pytest.fixture
def queue(project, monkeypatch):
    """`queue(function)` queues a job that calls it."""

    def enqueue(function=lambda work: None, project=project, **options):
        kind = f"test-{Job.objects.count()}"
        monkeypatch.setitem(runner.handlers, kind, function)
        return queueing.enqueue(kind, project, kind, {}, user=None, **options)

    return enqueue


@pytest.fixture
def messages(monkeypatch):
    """The broker: a list of (job id, queue)."""
    sent = []
    monkeypatch.setattr(broker, "send", lambda *message: sent.append(message) or True)
    monkeypatch.setattr(broker, "waiting", lambda queue: sum(name == queue for _, name in sent))
    return sent


def now(job):
    return Job.objects.get(pk=job.pk)


def age(job, seconds, **changes):
    Job.objects.filter(pk=job.pk).update(heartbeat=timezone.now() - timedelta(seconds=seconds), **changes)


def raising(error):
    def handle(work):
        raise error

    return handle


def test_a_job_runs_once_however_often_it_is_delivered(queue):
    deliveries = []

    def handle(work):
        deliveries.append(runner.execute(work.job.pk))
        work.finish(answer=42)

    job = queue(handle)
    assert runner.execute(job.pk) and not runner.execute(job.pk) and not runner.execute(job.pk + 1)
    assert deliveries == [False]
    assert (now(job).status, now(job).result, now(job).attempts) == (Status.DONE, {"answer": 42}, 1)


def test_exclusive_jobs_take_turns_oldest_first(queue, messages, django_capture_on_commit_callbacks):
    meanwhile = []
    first = queue(lambda work: meanwhile.extend(runner.execute(j.pk) for j in others), exclusive=True)
    others = [queue(exclusive=True), queue(), queue(project=Project.objects.create(), exclusive=True)]
    assert not runner.execute(others[0].pk)
    with django_capture_on_commit_callbacks(execute=True):
        runner.execute(first.pk)
    assert meanwhile == [False, True, True]
    assert messages == [(others[0].pk, Queue.BULK)]
    assert runner.execute(others[0].pk)


@pytest.mark.parametrize(
    ("error", "reason"),
    [
        (InputError("Row 3 has no worker.\0\ud800"), "Row 3 has no worker.?"),
        (OSError(errno.ENOSPC, "No space left on device"), "No space left on device"),
        (MemoryError(), "out of memory"),
        (ZeroDivisionError("private detail"), "on our side (ZeroDivisionError)"),
    ],
)
def test_a_failure_says_why_and_keeps_nothing(queue, project, error, reason):
    def handle(work):
        with work.atomic():
            Project.objects.update(name="Changed")
            work.finish()
            raise error

    job = queue(handle)
    runner.execute(job.pk)
    assert now(job).status == Status.FAILED and now(job).finished
    assert reason in now(job).error and "private" not in now(job).error
    assert Project.objects.get().name == project.name


def test_a_database_fault_is_tried_again_up_to_the_cap(queue, transactional_db):
    job = queue(raising(OperationalError("database is locked")))
    factories.drain()
    assert (now(job).status, now(job).attempts) == (Status.FAILED, runner.MAX_ATTEMPTS)
    assert now(job).error == "Gave up after 3 attempts. The database failed: database is locked"


def test_the_sweep_requeues_only_jobs_whose_heartbeat_stopped(queue, messages):
    alive, lost, hopeless, cancelled = (queue() for _ in range(4))
    age(alive, 20, status=Status.RUNNING, attempts=1)
    age(lost, 40, status=Status.RUNNING, attempts=2)
    age(hopeless, 40, status=Status.RUNNING, attempts=3)
    age(cancelled, 40, status=Status.RUNNING, attempts=1, cancelled=True)
    sweep()
    assert messages == [(lost.pk, Queue.BULK)]
    assert [(now(job).status, now(job).error) for job in (alive, lost, hopeless, cancelled)] == [
        (Status.RUNNING, ""),
        (Status.QUEUED, ""),
        (Status.FAILED, "Gave up after 3 attempts. The process that ran it stopped."),
        (Status.FAILED, "Cancelled."),
    ]


def test_an_attempt_that_was_given_up_can_write_nothing(queue, messages):
    def handle(work):
        if work.job.attempts == 1:
            age(work.job, 40)
            sweep()
            runner.execute(work.job.pk)
        with work.atomic(cleaning_up=True):
            Project.objects.update(name=f"Attempt {work.job.attempts}")

    job = queue(handle)
    runner.execute(job.pk)
    assert (now(job).status, Project.objects.get().name) == (Status.DONE, "Attempt 2")


@pytest.mark.parametrize("in_transaction", [False, True])
def test_a_slow_job_shows_signs_of_life(queue, settings, transactional_db, in_transaction):
    settings.JOB_LOST_SECONDS = 0.3
    beats = []

    def handle(work):
        with work.atomic() if in_transaction else nullcontext():
            first = now(work.job).heartbeat
            time.sleep(0.1)
            if not in_transaction:
                wait_for(lambda: now(work.job).heartbeat > first, "a heartbeat")
        beats.append(now(work.job).heartbeat > first)

    runner.execute(queue(handle).pk)
    assert beats == [True]


def test_the_sweep_sends_again_only_what_the_broker_cannot_still_have(queue, messages):
    holder, blocked, forgotten, fresh = queue(exclusive=True), queue(exclusive=True), queue(), queue()
    age(holder, 0, status=Status.RUNNING)
    age(blocked, 5)
    age(forgotten, 5)
    age(fresh, -60)
    sweep()
    assert messages == [(forgotten.pk, Queue.BULK)]
    age(forgotten, 60)
    sweep()
    assert len(messages) == 1
    age(forgotten, 3600)
    sweep()
    assert len(messages) == 2


def test_a_cancelled_job_never_starts_and_passes_its_turn_on(queue):
    first, second = queue(raising(AssertionError()), exclusive=True), queue(exclusive=True)
    queueing.cancel(first)
    assert not runner.execute(first.pk) and runner.execute(second.pk)
    assert (now(first).status, now(first).error) == (Status.FAILED, "Cancelled.")
    queueing.cancel(second)
    assert (now(second).status, now(second).cancelled) == (Status.DONE, False)


def test_a_running_job_stops_at_its_next_step_and_may_clean_up(queue):
    def handle(work):
        queueing.cancel(now(work.job))
        try:
            with work.atomic():
                Project.objects.update(name="Went on")
        finally:
            with work.atomic(cleaning_up=True):
                Project.objects.update(description="Cleaned up")

    job = queue(handle)
    runner.execute(job.pk)
    assert (now(job).status, now(job).error) == (Status.FAILED, "Cancelled.")
    assert Project.objects.values_list("name", "description").get() == ("Animals", "Cleaned up")


def test_a_group_follows_its_parts(queue, project, messages):
    parts = [queue(), queue(raising(InputError("No votes."))), queue(), queue()]
    group = queueing.group(project, "All", parts, user=None)
    runner.execute(parts[0].pk)
    sweep()
    assert (now(group).status, now(group).progress, now(group).step) == ("running", 0.25, "1 of 4 finished")
    factories.drain()
    assert (now(group).status, now(group).error) == (Status.FAILED, "1 of 4 failed. test-1: No votes.")
    assert queueing.group(project, "Nothing", [], user=None).status == Status.DONE


def test_cancelling_a_group_cancels_what_is_left_of_it(queue, project):
    parts = [queue(), queue()]
    group = queueing.group(project, "All", parts, user=None)
    runner.execute(parts[0].pk)
    queueing.cancel(group)
    assert [now(job).error for job in (*parts, group)] == ["", "Cancelled.", "Cancelled."]


def test_an_experts_request_joins_the_waiting_run_and_moves_it_ahead(
    synset, expert, messages, django_capture_on_commit_callbacks
):
    waiting = scheduler.start(synset, "tag", user=None, queue=Queue.BULK)
    with django_capture_on_commit_callbacks(execute=True):
        assert {scheduler.start(synset, "tag", user=expert) for _ in range(5)} == {waiting}
    assert messages == [(waiting.job_id, Queue.INTERACTIVE)]
