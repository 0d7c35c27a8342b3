"""Sharing the server: spaced counts, runs many to a job, projects in turn, and a bounded disk."""

from datetime import timedelta

import pytest
from django.db.models import F
from django.utils import timezone

from aggregation import InputError
from crowdweb.accounts.projects.models import Project
from crowdweb.core.jobs import runner
from crowdweb.core.jobs.models import Job, Queue, Status
from crowdweb.imports import uploads
from crowdweb.imports.feed import add as add_votes
from crowdweb.runs import computation, scheduler
from crowdweb.runs.models import Run
from crowdweb.runs.refreshing import changes, interim
from crowdweb.runs.refreshing.models import Backlog
from crowdweb.synsets.models import Arrays, Snapshot
from tests.factories import drain, import_rows, run, to_csv
from tests.web.importing import file

HEADER = ("synset", "image", "worker", "label")
ROWS = [("1", "a", "yes"), ("2", "a", "no")]


def feed(project, worker):
    mapping = {"synset_column": "synset", "image": "image", "worker": "worker", "label": "label"}
    return add_votes(project, to_csv([("cat", "1", worker, "yes")], HEADER).encode(), mapping, user=None)


def queued_runs(project, synsets):
    """Import so many synsets, and stop before their runs."""
    rows = [(f"s{number:02}", *row) for number in range(synsets) for row in ROWS]
    job = uploads.start(project, file(to_csv(rows, HEADER)), {}, user=None).job
    while step := runner.holding_up(job):
        runner.execute(step.pk)
    return list(project.jobs.filter(status=Status.QUEUED).order_by("pk"))


def test_small_synsets_are_run_many_to_a_job_and_one_failure_spares_the_rest(project, monkeypatch):
    jobs = queued_runs(project, 12)
    assert [(job.title, job.runs.count()) for job in jobs] == [
        ("Run auto on 10 synsets", 10),
        ("Run auto on 2 synsets", 2),
    ]
    compute = computation.compute

    def fail_one(run, expert):
        if run.synset.name == "s03":
            raise InputError("It cannot be.")
        return compute(run, expert)

    monkeypatch.setattr(computation, "compute", fail_one)
    drain()
    failed = {run.synset.name: run.failure for run in Run.objects.all() if run.status != Status.DONE}
    assert failed == {"s03": "It cannot be."}
    assert Job.objects.get(pk=jobs[0].pk).error == "1 of 10 runs failed. s03: It cannot be."


def test_a_run_that_someone_waits_for_leaves_its_shared_job(project):
    (shared,) = queued_runs(project, 3)
    wanted = scheduler.start(project.synsets.visible().get(name="s01"), user=None)
    assert (wanted.job.queue, shared.runs.count(), Run.objects.count()) == (Queue.INTERACTIVE, 2, 3)
    drain()
    assert Run.objects.done().count() == 3


def test_projects_take_turns(project):
    first, second, third = queued_runs(project, 21)
    (other,) = queued_runs(Project.objects.create(name="Other"), 1)
    while runner.execute_next(Queue.BULK):
        pass
    assert list(Job.objects.filter(kind="run").order_by("started")) == [first, other, second, third]


def test_live_votes_wait_for_a_lull_that_grows_with_the_cost_of_a_count(project):
    import_rows(project, ROWS)
    Backlog.objects.update(seconds=100)
    job = feed(project, "b").job.parts.get()
    assert (job.not_before - job.created).total_seconds() == pytest.approx(50, abs=5)
    assert not runner.execute_next(Queue.INTERACTIVE)

    # However long the feed goes on, the first vote waits for eight counts' time at most.
    back = timedelta(seconds=790)
    Job.objects.filter(pk=job.pk).update(created=F("created") - back, not_before=timezone.now())
    job = feed(project, "c").job.parts.get(pk=job.pk)
    assert (job.not_before - job.created).total_seconds() == 800

    assert changes.recount(project.synsets.get(), user=None) == job
    assert runner.execute_next(Queue.INTERACTIVE)


def test_counts_and_runs_of_live_votes_rest_in_between(project):
    import_rows(project, ROWS)
    feed(project, "b")
    drain()
    later = timezone.now() + timedelta(hours=1)
    assert Job.objects.filter(not_before__isnull=False).update(started=later, finished=later) == 2
    Backlog.objects.update(seconds=0)
    for worker in "cd":
        count = feed(project, worker).job.parts.get()
        assert count.not_before == later or worker == "d"
        runner.execute(count.pk)
    assert Job.objects.get(status=Status.QUEUED).not_before == later


def test_a_run_that_was_queued_during_the_last_one_rests_three_times_as_long(project, monkeypatch):
    import_rows(project, ROWS)
    runner.execute(feed(project, "b").job.parts.get().pk)
    first, compute = Job.objects.get(status=Status.QUEUED), computation.compute

    def for_a_minute(run, expert):
        runner.execute(feed(project, "c").job.parts.get().pk)
        Job.objects.filter(pk=first.pk).update(started=F("started") - timedelta(minutes=1))
        return compute(run, expert)

    monkeypatch.setattr(computation, "compute", for_a_minute)
    runner.execute(first.pk)
    first.refresh_from_db()
    second = Job.objects.get(status=Status.QUEUED)
    assert second.not_before - first.finished == 3 * (first.finished - first.started) > timedelta(minutes=3)


def test_a_steady_feed_keeps_only_what_is_needed(project, monkeypatch):
    monkeypatch.setattr(interim, "GRACE", timedelta(0))
    cat, sizes = import_rows(project, ROWS), []
    kept = [cat.runs.get()]
    for number in range(8):
        feed(project, f"w{number}")
        drain()
        cat.refresh_from_db()
        if number == 1:
            kept.append(run(cat, "majority"))
        if number == 2:
            kept.append(cat.runs.order_by("pk").last())
            scheduler.choose(cat, kept[-1])
        sizes.append((Run.objects.count(), Snapshot.objects.count(), Arrays.objects.count()))
    assert sizes[-1] == sizes[-2] == sizes[-3] == (5, 5, 10)
    for old in kept:
        old = Run.objects.whole().get(pk=old.pk)
        assert len(old.results.read("labels")) == len(old.seen.load().images)


def test_what_a_download_may_still_read_is_not_pruned(project):
    cat = import_rows(project, ROWS)
    for number in range(3):
        feed(project, f"w{number}")
        drain()
    assert cat.snapshots.count() == cat.runs.count() == 4
