"""Votes that arrive a few at a time, beside whatever else is going on."""

import pytest
from django.urls import reverse

from aggregation import InputError
from crowdweb.core.jobs import queueing, runner
from crowdweb.core.jobs.models import Job, Status
from crowdweb.imports import undo_job, uploads
from crowdweb.imports.models import Import
from crowdweb.runs import scheduler
from crowdweb.runs.refreshing import changes
from crowdweb.synsets.models import Synset, Worker
from crowdweb.votes import counting, live, sources
from crowdweb.votes.models import Vote
from tests.factories import drain, images_of, import_rows, to_csv
from tests.web.importing import counted, done, file, finished, picture, undo, upload

FIRST = [("1.jpg", "a", "yes"), ("2.jpg", "a", "no")]


@pytest.fixture
def cat(project):
    return import_rows(project, FIRST)


@pytest.fixture
def send(project, admin, api):
    client = api(admin)

    def post(*rows, synset="cat"):
        votes = [dict(zip(("image", "worker", "label"), row, strict=True), synset=synset) for row in rows]
        reply = client.post(reverse("api:new-votes", args=[project.pk]), votes)
        assert reply.status_code == 202, reply.data
        source = Import.objects.get(pk=reply.data["import"])
        assert source.job_id == reply.data["job"]
        return source

    return post


def during(monkeypatch, module, name, action):
    """Do something once, just after the first call of a function."""
    original, pending = getattr(module, name), [action]

    def interrupted(*args):
        result = original(*args)
        while pending:
            pending.pop()()
        return result

    monkeypatch.setattr(module, name, interrupted)


def run_jobs(kind):
    for job in Job.objects.filter(kind=kind, status=Status.QUEUED):
        assert runner.execute(job.pk)


def test_a_burst_shares_one_count_and_one_run(project, cat, send):
    snapshots, runs = cat.snapshots.count(), cat.runs.count()
    sent = [send(("1.jpg", f"w{n}", "yes")) for n in range(10)]
    assert {source.status for source in sent} == {"running"}
    assert Job.objects.filter(status=Status.QUEUED).count() == 1
    run_jobs(changes.REFRESH)
    assert len(counted(project)) == 12 and not Job.objects.filter(waiting=True)
    assert cat.runs.done().count() == runs
    drain()
    assert (cat.snapshots.count(), cat.runs.count()) == (snapshots + 1, runs + 1)
    last = done(finished(sent[-1]))
    assert last.job.result["import"] == last.pk
    assert last.job.result["votes"] == {"read": 1, "new": 1, "updated": 0, "known": 0}
    assert last.report["synsets"][0] == {
        "id": cat.pk,
        "name": "cat",
        "votes": 12,
        "images": 2,
        "workers": 11,
        "not_counted": {},
    }
    undo(finished(sent[3]))
    assert ("1.jpg", "w3") not in counted(project) and len(counted(project)) == 11


def test_a_new_synset_has_its_key_images_when_the_job_is_done(project, send):
    source = send(("1", "a", "yes"), ("1", "b", "no"), synset="dog")
    run_jobs(changes.REFRESH)
    assert Job.objects.get(pk=source.job_id).status == Status.DONE
    assert Synset.objects.get(name="dog").key_images.count() == 1


def test_a_request_sent_again_after_a_change_changes_nothing(project, cat, send):
    for label in ("yes", "no", "yes"):
        source = send(("1.jpg", "b", label))
    assert source.report["votes"] == {"read": 1, "new": 0, "updated": 0, "known": 1}
    drain()
    assert counted(project)["1.jpg", "b"] == "no"


def test_the_same_vote_in_two_synsets_is_two_votes(project, cat, send):
    assert send(*FIRST, synset="dog").report["votes"]["new"] == 2


def test_too_many_choices_fail_the_job_and_store_nothing(project, cat, send, monkeypatch):
    monkeypatch.setenv("CROWDWEB_MAX_CHOICES", "2")
    source = send(("9.jpg", "z", "maybe"))
    assert source.status == "failed" and "CROWDWEB_MAX_CHOICES" in source.job.error
    assert (Vote.objects.count(), images_of(project).count(), cat.choices.count()) == (2, 2, 2)


def test_a_fed_image_gets_the_picture_that_waited_for_it(project, cat, send):
    done(upload(project, picture(1), "9.png"))
    done(finished(send(("9.png", "a", "yes"))))
    assert images_of(project).get(key="9.png").picture.path == "9.png"


def test_a_run_that_a_user_asks_for_counts_first(cat, send):
    send(("1.jpg", "b", "no"))
    run = scheduler.start(cat, "majority", user=None)
    runner.execute(run.job_id)
    run.refresh_from_db()
    assert (run.seen.vote_count, run.stale) == (3, False)


def test_a_vote_that_comes_during_a_count_gets_the_next(project, cat, send, monkeypatch):
    send(("1.jpg", "b", "no"))
    late = []
    during(monkeypatch, counting.snapshots, "store", lambda: late.append(send(("1.jpg", "c", "no"))))
    run_jobs(changes.REFRESH)
    assert len(counted(project)) == 3 and changes.uncounted(cat)
    assert Job.objects.get(pk=late[0].job_id).pending
    done(finished(late[0]))
    assert len(counted(project)) == 4 and not changes.uncounted(cat)


@pytest.mark.parametrize("undone", [False, True])
def test_an_import_never_hides_a_vote_that_was_counted_meanwhile(project, cat, send, monkeypatch, undone):
    more = uploads.start(project, file(to_csv([("3.jpg", "a", "no")])), {"synset": "cat"}, user=None)
    job = undo_job.start(done(finished(more)), user=None) if undone else more.job
    during(
        monkeypatch,
        counting.snapshots,
        "store",
        lambda: (send(("1.jpg", "b", "no")), run_jobs(changes.REFRESH)),
    )
    runner.execute(job.pk)
    assert ("1.jpg", "b") in counted(project) and (("3.jpg", "a") in counted(project)) != undone


def test_a_failed_import_leaves_the_keys_that_a_feed_took_up(project, send, monkeypatch):
    def feed_then_fail():
        send(("shared", "both", "yes"), ("own", "live", "no"), synset="new")
        raise InputError("It fails.")

    during(monkeypatch, counting.snapshots, "store", feed_then_fail)
    rows = [("new", "shared", "both", "yes"), ("new", "x", "gone", "maybe"), ("lost", "x", "gone", "yes")]
    assert upload(project, to_csv(rows, ("synset", "image", "worker", "label"))).status == "failed"
    assert counted(project, "new") == {("shared", "both"): "yes", ("own", "live"): "no"}
    assert {image.key for image in images_of(project)} == {"shared", "own"}
    assert {worker.key for worker in project.workers.all()} == {"both", "live"}
    assert {choice.name for choice in project.synsets.get().choices.all()} == {"yes", "no"}


@pytest.mark.parametrize("when", ["before", "during"])
def test_a_vote_that_repeats_an_imports_outlives_its_undo(project, cat, send, monkeypatch, when):
    source = Import.objects.get()
    if when == "before":
        send(FIRST[0])
    else:
        during(monkeypatch, counting, "load", lambda: send(FIRST[0]))
    undo(source)
    assert counted(project) == {("1.jpg", "a"): "yes"} and Vote.objects.count() == 1


def test_it_is_too_late_to_cancel_an_acknowledged_vote(project, cat, send):
    source = send(("1.jpg", "b", "no"))
    for job in (source.job, source.job.parts.get()):
        queueing.cancel(job)
    done(finished(source))
    assert len(counted(project)) == 3


@pytest.fixture
def cast(project, cat):
    source = sources.create(project)
    image, yes = images_of(project).get(key="2.jpg"), cat.choices.get(name="yes")

    def vote(name):
        worker = Worker.ensure(project.pk, [name]).ids[name]
        votes = [live.NewVote(cat.pk, image.pk, worker, yes.pk, time=5.0)]
        live.record(source.pk, votes)
        changes.count_soon(cat)
        return votes

    vote.source = source
    return vote


def test_live_votes_can_be_taken_back_or_withdrawn(project, cat, cast):
    first, _ = cast("b"), cast("c")
    drain()
    assert len(counted(project)) == 4
    live.take_back(cast.source.pk, first)
    changes.count_soon(cat)
    drain()
    assert ("2.jpg", "b") not in counted(project) and len(counted(project)) == 3
    job = sources.withdraw(cast.source, "Withdraw", user=None)
    assert sources.withdraw(cast.source, "Withdraw", user=None) == job
    drain()
    assert Job.objects.get(pk=job.pk).status == Status.DONE
    assert len(counted(project)) == Vote.objects.count() == 2
    cast("too late")
    drain()
    assert len(counted(project)) == 2


def test_the_sweep_resumes_a_count_that_was_cancelled(project, cat, cast):
    cast("b")
    queueing.cancel(Job.objects.get(status=Status.QUEUED))
    drain()
    assert len(counted(project)) == 2
    changes.resume()
    drain()
    assert len(counted(project)) == 3
    changes.resume()
    assert not Job.objects.filter(status=Status.QUEUED)
