from datetime import timedelta

import pytest
from django.db.models import F
from django.urls import reverse

from crowdweb.core.jobs import queueing, runner
from crowdweb.core.jobs.models import Job, Status
from crowdweb.imports import cleanup
from crowdweb.imports.models import Import, State
from crowdweb.runs import scheduler
from crowdweb.runs.labels import final_run
from crowdweb.runs.models import Run
from crowdweb.server import pruning
from crowdweb.server.models import Unused
from crowdweb.synsets.models import Arrays, Block, Snapshot
from crowdweb.votes.models import Vote
from tests import factories


def days_pass(days):
    """Then the sweep looks for something to prune."""
    delta = timedelta(days=days)
    Job.objects.update(finished=F("finished") - delta)
    Snapshot.objects.update(created=F("created") - delta)
    Unused.objects.update(since=F("since") - delta)
    pruning.schedule()
    factories.drain()
    assert not Job.objects.filter(kind=pruning.KIND).exclude(status=Status.DONE)


def labels(client, synset, **query):
    return client.get(reverse("api:labels", args=[synset.pk]), {"format": "csv", **query})


def test_only_old_runs_that_nothing_needs_go(api, admin, synset):
    client, first = api(admin), final_run(synset)
    superseded, chosen, audited, latest = (factories.run(synset, "sens-spec") for _ in range(4))
    only_of_its_method = factories.run(synset, "tag")
    scheduler.choose(synset, chosen)
    answer = client.post(reverse("api:audits", args=[synset.pk]), {"run": audited.pk})
    assert answer.status_code == 201, answer.json()
    before = labels(client, synset).getvalue()

    days_pass(29)
    assert not Job.objects.filter(kind=pruning.KIND)
    for _ in range(3):
        days_pass(2)
    assert set(Run.objects.all()) == {first, chosen, audited, latest, only_of_its_method}
    assert not Job.objects.filter(pk=superseded.job_id) and Import.objects.get().job
    assert not Block.objects.filter(arrays=superseded.arrays_id) and Unused.objects.count() <= 1
    assert labels(client, synset).getvalue() == before


def test_a_download_outlives_its_run_and_snapshot(api, admin, project, synset):
    client, old = api(admin), final_run(synset)
    factories.import_rows(project, [("new.jpg", "newcomer", "yes")])
    whole = labels(client, synset, run=old.pk).getvalue()
    begun = labels(client, synset, run=old.pk)

    days_pass(31)
    days_pass(0.5)
    assert not Run.objects.filter(pk=old.pk) and not Snapshot.objects.filter(pk=old.snapshot_id)
    assert begun.getvalue() == whole

    days_pass(2)
    assert not Arrays.objects.filter(pk__in=[old.arrays_id, old.snapshot.arrays_id])
    assert b"new.jpg" in labels(client, synset).getvalue()


def test_a_stale_final_run_keeps_its_snapshot(api, admin, project, synset):
    scheduler.choose(synset, final_run(synset))
    factories.import_rows(project, [("new.jpg", "newcomer", "yes")])
    before = labels(api(admin), synset).getvalue()
    for _ in range(3):
        days_pass(31)
    assert Snapshot.objects.count() == 2 and labels(api(admin), synset).getvalue() == before


@pytest.fixture
def staging(project, synset, monkeypatch):
    """An import whose process died after it had written its votes."""

    def die(*args):
        raise runner.Lost

    with monkeypatch.context() as patch:
        patch.setattr("crowdweb.votes.counting.count", die)
        source = factories.import_text(project, factories.to_csv([("new.jpg", "w", "yes")]), synset="cat")
    assert source.job.status == Status.RUNNING and Vote.objects.filter(source=source.source)
    return source


def test_pruning_waits_for_an_import_that_is_staging(staging, project):
    job = queueing.enqueue(pruning.KIND, project, "Prune", {}, user=None, exclusive=True)
    assert not runner.execute(job.pk)
    runner.give_back(Job.objects.filter(pk=staging.job_id), "")
    factories.drain()
    assert Import.objects.get(pk=staging.pk).state == State.DONE
    assert Vote.objects.filter(source=staging.source).count() == 1


def test_what_a_killed_import_left_goes(staging, synset):
    runner.fail(Job.objects.filter(pk=staging.job_id), "Gave up.")
    cleanup.tidy()
    factories.drain()
    assert Vote.objects.count() == synset.current.vote_count
    assert not staging.uploads.get().file


def test_a_running_group_keeps_its_parts(project):
    old, waiting = (queueing.enqueue("test", project, "Part", {}, user=None) for _ in range(2))
    Job.objects.filter(pk=waiting.pk).update(status=Status.RUNNING)
    queueing.group(project, "All", [old, waiting], user=None)
    queueing.cancel(old)
    days_pass(31)
    assert Job.objects.count() == 3
    runner.fail(Job.objects.filter(pk=waiting.pk), "Gave up.")
    queueing.after_end(waiting)
    days_pass(31)
    assert not Job.objects.exclude(kind=pruning.KIND)
