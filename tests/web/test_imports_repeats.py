"""Imports that are repeated, overlap, fail or are undone."""

import errno
import itertools
import random
from datetime import timedelta

import pytest
from django.core.files.storage import default_storage
from django.db import OperationalError
from django.utils import timezone

from aggregation import InputError
from crowdweb.core.jobs import queueing, runner
from crowdweb.core.jobs.models import Job
from crowdweb.experts.answers import resolve_answers
from crowdweb.experts.labelling import keys
from crowdweb.imports import cleanup, undo_job, uploads
from crowdweb.imports.models import Import
from crowdweb.runs.labels import FinalLabels
from crowdweb.votes import ledger
from crowdweb.votes.models import Vote
from tests.factories import drain, images_of, import_rows, to_csv
from tests.web.importing import (
    counted,
    done,
    file,
    finished,
    holdings,
    picture,
    refused,
    undo,
    upload,
    zipped,
)

HEADER = ("HITId", "AssignmentId", "WorkerId", "AssignmentStatus", "Input.image_url", "Answer.category")
A1, A2, A3 = (
    ("H1", f"A{n}", f"w{n}", "Submitted", "1.jpg", label) for n, label in enumerate(["cat", "dog", "cat"], 1)
)


def batch(project, *rows, name="batch.csv"):
    return done(upload(project, to_csv(rows, HEADER), name, synset="cat"))


def now(row, status):
    return (*row[:3], status, *row[4:])


def tally(source):
    return [source.report["votes"][name] for name in ("read", "new", "updated", "known")]


@pytest.mark.parametrize("named", [{}, {"synset": "cat"}])
def test_the_same_file_twice_adds_nothing_under_any_name(project, named):
    table = to_csv([("1", "w1", "yes"), ("1", "w2", "no"), ("1", "w2", "yes")])
    done(upload(project, table, "cat.csv", **named))
    before = holdings(project)
    again = done(upload(project, table, "cat (1).csv"))
    assert tally(again) == [3, 0, 0, 3]
    assert holdings(project) | {"Arrays": 0} == before | {"Arrays": 0}
    assert project.synsets.get().runs.count() == 1


def test_a_cumulative_export_updates_statuses_and_adds_what_is_new(project):
    batch(project, A1, A2)
    later = batch(project, A1, now(A2, "Rejected"), A3)
    assert tally(later) == [3, 1, 1, 1]
    assert ledger.visible(project.synsets.get()).values("assignment").distinct().count() == 3
    assert counted(project) == {("1.jpg", "w1"): "cat", ("1.jpg", "w3"): "cat"}
    assert later.report["synsets"][0]["not_counted"] == {"rejected": 1}


def test_an_old_export_loaded_late_does_not_bring_a_rejected_vote_back(project):
    batch(project, A1, now(A2, "Rejected"))
    batch(project, A1, A2)
    assert counted(project) == {("1.jpg", "w1"): "cat"}


def test_another_question_of_a_file_does_not_overwrite_the_first(project):
    table = to_csv([("1", "w1", "yes", "red")], ("image", "worker", "furry", "colour"))
    for question in ("furry", "colour", "furry", "colour"):
        done(upload(project, table, "cat.csv", question=question))
    assert counted(project) == {("1", "w1"): "yes"}
    assert counted(project, "cat (colour)") == {("1", "w1"): "red"}
    assert Vote.objects.count() == 2


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))), ids=str)
def test_undoing_any_import_leaves_what_the_others_say(project, order):
    exports = [[A1, A2], [A1, now(A2, "Rejected")], [A1, A3]]
    sources = [batch(project, *rows) for rows in exports]
    left = {0, 1, 2}
    for index in order:
        undo(sources[index])
        left.remove(index)
        voters = {"w1": bool(left), "w2": 0 in left and 1 not in left, "w3": 2 in left}
        assert {worker for _, worker in counted(project)} == {worker for worker in voters if voters[worker]}
    assert not Vote.objects.exists() and not project.synsets.visible().exists()


def test_an_undo_that_stops_half_way_loses_nothing(project, monkeypatch):
    first, second = batch(project, A1), batch(project, A1, A2)
    with monkeypatch.context() as patch:
        patch.setattr(undo_job.counting, "recount", failing(InputError("Cancelled.")))
        undo_job.start(first, user=None)
        assert finished(first).status == "done"
    undo(second)
    assert counted(project) == {("1.jpg", "w1"): "cat"}


def test_after_an_undo_the_synset_is_aggregated_again_and_keeps_its_expert_labels(project, expert):
    synset = import_rows(project, [("1", "w1", "yes"), ("2", "w1", "no")])
    wrong = done(upload(project, to_csv([("1", f"x{n}", "bird") for n in range(3)]), synset="cat"))
    synset.refresh_from_db()
    keys.label(synset, expert, resolve_answers(synset, [("2", "yes")]))
    undo(wrong)
    synset.refresh_from_db()
    labels = FinalLabels(synset).take([0, 1]).records()
    assert synset.current.choice_names == ["no", "yes"]
    assert [(row["source"], row["stale"]) for row in labels] == [("run", False), ("expert", False)]


def test_choices_that_only_a_layout_declared_go_with_its_import(project):
    batch(project, A1, A2)
    header = ("HITId", "AssignmentId", "WorkerId", "Input.image1", "Input.image2", "Answer.selected")
    grid = done(
        upload(project, to_csv([("H", "B", "w9", "1.jpg", "2.jpg", "image1|image2")], header), synset="cat")
    )
    assert project.synsets.get().current.choice_names == ["cat", "dog", "no", "yes"]
    undo(grid)
    assert project.synsets.get().current.choice_names == ["cat", "dog"]


def test_a_file_in_which_no_vote_counts_says_so(project):
    source = batch(project, now(A1, "Rejected"))
    assert "No vote in this file counts (rejected)" in source.report["notes"][0]
    blank = to_csv([("1", "w1", "yes")])
    assert "There are no votes. Skipped: ignored answer (1)" in refused(
        upload(project, blank, answers={"yes": None})
    )


def test_a_bad_row_far_down_stores_nothing(project):
    batch(project, A1)
    before = holdings(project)
    rows = [("H", f"B{n}", f"v{n % 50}", "Approved", f"{n}.jpg", "bird") for n in range(25_000)]
    error = refused(upload(project, to_csv([*rows, now(A2, "Tuesday")], HEADER), synset="cat"))
    assert "row 25002" in error.replace(",", "") and "Tuesday" in error
    assert holdings(project) == before


def failing(error):
    def fail(*args, **kwargs):
        raise error

    return fail


def everything():
    """New votes, synsets, choices, images, workers, truth, skipped rows and pictures."""
    rows = [
        ("cat", "1.jpg", "w7", "bird", "cat"),
        ("new", "2.jpg", "w8", "yes", ""),
        ("new", "3.jpg", "w8", "", ""),
    ]
    table = to_csv(rows, ("synset", "image", "worker", "label", "truth"))
    return file(zipped({"votes.csv": table, "1.jpg": picture(1, size=(500, 500))}), "all.zip")


def stop_at(patch, step, action):
    """Do `action` before an import's `step`th transaction."""
    atomic, steps = runner.JobContext.atomic, itertools.count()

    def counting(work, *args, **kwargs):
        if next(steps) == step:
            action(work)
        return atomic(work, *args, **kwargs)

    patch.setattr(runner.JobContext, "atomic", counting)


@pytest.mark.parametrize("how", ["cancelled", "killed"])
def test_an_import_stopped_at_any_step_shows_nothing_and_leaves_nothing(project, monkeypatch, how):
    batch(project, A1)
    before = holdings(project)
    for step in itertools.count():
        source = uploads.start(project, everything(), {}, user=None)
        with monkeypatch.context() as patch:
            stop_at(
                patch, step, failing(runner.Lost()) if how == "killed" else lambda w: queueing.cancel(w.job)
            )
            runner.execute(source.job_id)
        if Import.objects.get(pk=source.pk).state == "done":
            break
        assert counted(project) == {("1.jpg", "w1"): "cat"} and project.synsets.visible().count() == 1
        assert not images_of(project).exclude(picture=None).exists()
        if how == "killed":
            runner.fail(Job.objects.filter(pk=source.job_id), "Gave up.")
            cleanup.tidy()
            drain()
        assert holdings(project) == before, step
    assert step > 4


def test_a_killed_import_starts_again_and_lands_once(project, monkeypatch):
    source = uploads.start(project, everything(), {}, user=None)
    with monkeypatch.context() as patch:
        stop_at(patch, 5, failing(runner.Lost()))
        runner.execute(source.job_id)
    assert Vote.objects.count() == 2
    runner.give_back(Job.objects.filter(pk=source.job_id), "The process stopped.")
    assert tally(done(finished(source))) == [2, 2, 0, 0]
    assert (Vote.objects.count(), images_of(project).count(), project.pictures.count()) == (2, 2, 1)


def test_an_import_that_lost_the_database_keeps_its_upload_for_the_next_attempt(project, monkeypatch):
    source = uploads.start(project, everything(), {}, user=None)
    with monkeypatch.context() as patch:
        stop_at(patch, 3, failing(OperationalError("the connection is closed")))
        patch.setattr(runner.connection, "close_if_unusable_or_obsolete", lambda: None)
        runner.execute(source.job_id)
    assert tally(done(finished(source))) == [2, 2, 0, 0]


def test_the_upload_is_deleted_once_read_or_no_longer_wanted(project):
    before = holdings(project)["files"]
    batch(project, A1)
    cancelled = uploads.start(project, everything(), {}, user=None)
    queueing.cancel(cancelled.job)
    fresh, old = (uploads.receive(project, [everything()], {}, user=None, kind="votes") for _ in range(2))
    Import.objects.filter(pk=old.pk).update(created=timezone.now() - timedelta(days=2))
    cleanup.tidy()
    assert holdings(project)["files"] - before == {fresh.uploads.get().file.name}


@pytest.mark.parametrize("saves", [1, 2, 3])
def test_a_disk_that_fills_during_the_job_stores_nothing(project, monkeypatch, saves):
    before = holdings(project)
    save, calls = default_storage.save, itertools.count()
    full = failing(OSError(errno.ENOSPC, "No space left on device"))
    monkeypatch.setattr(default_storage, "save", lambda *args: (save if next(calls) < saves else full)(*args))
    source = finished(uploads.start(project, everything(), {}, user=None))
    assert "No space left" in refused(source)
    assert holdings(project) == before


def test_votes_in_any_order_give_the_same_tie(project):
    rows = [
        ("1", "w1", "cat"),
        ("1", "w2", "dog"),
        ("2", "w1", "bird"),
        ("2", "w2", "cat"),
        ("2", "w3", "cat"),
    ]
    results = []
    for seed in range(3):
        random.Random(seed).shuffle(rows)
        results.append(FinalLabels(import_rows(project, rows, str(seed))).take([0, 1]).records())
        current = project.synsets.get(name=str(seed)).current
        assert current.arrays.read("images")["tie"].tolist() == [True, False]
        # A choice that wins no image is listed all the same.
        assert [(c["name"], c["votes"], c["images"]) for c in current.choices] == [
            ("bird", 1, 0),
            ("cat", 3, 2),
            ("dog", 1, 0),
        ]
    assert results[0] == results[1] == results[2]


@pytest.mark.parametrize("names", [("0", "1", "10"), ("-1", "0", "2")])
def test_numbers_as_labels_are_stored_as_letters_would_be(project, names):
    votes = [
        (f"{image:03}", f"w{worker}", (2, 0, 1)[image * worker % 3])
        for image in range(9)
        for worker in range(4)
    ]
    numbers = import_rows(project, [(i, w, names[c]) for i, w, c in votes], "numbers").current.load()
    letters = import_rows(project, [(i, w, "abc"[c]) for i, w, c in votes], "letters").current.load()
    assert (numbers.choices, numbers.images[7]) == (names, "007")
    assert numbers.choice.tolist() == letters.choice.tolist()


@pytest.mark.parametrize(
    "rows", [[("1", "w1", "yes"), ("1", "w2", "yes")], [("1", "w1", "yes"), ("2", "w1", "no")]]
)
def test_agreement_that_is_undefined_is_stored_with_its_reason(project, rows):
    current = import_rows(project, rows).current
    assert (current.agreement, current.alpha) == (1, None) and current.alpha_reason


def test_a_byte_order_mark_and_a_skipped_task_are_no_votes(project):
    source = done(upload(project, "\ufeff" + to_csv([A1, (*A2[:5], "{}")], HEADER), synset="cat"))
    assert (tally(source), source.report["skipped"]) == ([1, 1, 0, 0], {"no answer": 1})


def test_answers_with_no_input_offer_the_hit_as_the_item(project):
    table = to_csv([(*row[:4], row[5]) for row in (A1, A2)], (*HEADER[:4], HEADER[5]))
    assert "HITId" in refused(upload(project, table))
    done(upload(project, table, synset="cat", image="HITId"))
    assert counted(project) == {("H1", "w1"): "cat", ("H1", "w2"): "dog"}
