"""Which runs are fresh after a change, and after it is taken back."""

import pytest

from crowdweb.experts import experts
from crowdweb.imports import undo_job
from crowdweb.runs import computation, scheduler
from crowdweb.runs.labels import final_run
from crowdweb.runs.models import Run
from crowdweb.runs.refreshing import revisions
from crowdweb.synsets.models import Worker
from crowdweb.votes import exclusions
from tests import factories
from tests.web.test_runs import PETS, change_choice, say

pytestmark = pytest.mark.postgres


@pytest.fixture
def pets(project):
    return factories.import_rows(project, PETS, "pets")


def fresh_runs():
    return [run for run in Run.objects.whole().done().order_by("pk") if not run.stale]


def test_undoing_an_overrule_leaves_no_run_stale(pets, project, api, expert):
    say(pets, expert, {"a": "cat"})
    runs = [factories.run(pets, method) for method in ("auto", "majority")]
    client, tags = api(expert), set()

    def stale():
        """As the labels and the project's list tell it, each time under new ETags."""
        labels = client.get(f"/api/v1/synsets/{pets.pk}/labels/")
        for tag in (labels["ETag"], client.get(f"/api/v1/projects/{project.pk}/labels/")["ETag"]):
            assert tag not in tags
            tags.add(tag)
        (row,) = client.get(f"/api/v1/projects/{project.pk}/overview/").json()["results"]
        assert row["stale"] == any(label["stale"] for label in labels.json()["results"])
        return row["stale"]

    assert not stale()
    for overrule in ({"b": "cat"}, {"a": "dog"}):
        action = say(pets, expert, overrule)
        assert stale() and fresh_runs() == []
        experts.undo(pets, action)
        assert not stale() and fresh_runs() == runs
    say(pets, expert, {"c": "ambiguous"})
    assert not stale() and fresh_runs() == runs


def test_a_run_that_is_fresh_again_goes_before_the_newer_one(pets, expert):
    before, action = final_run(pets), say(pets, expert, {"b": "cat"})
    after = factories.run(pets, "auto")
    assert list(pets.runs.latest_of_each()) == [after]
    experts.undo(pets, action)
    assert fresh_runs() == [before] == [final_run(pets)] == list(pets.runs.latest_of_each())
    queued = scheduler.start(pets, user=None)
    assert list(pets.runs.latest_of_each()) == [queued]


@pytest.mark.parametrize("undone", [True, False])
def test_an_overrule_during_a_run(pets, expert, monkeypatch, undone):
    compute = computation.compute

    def meanwhile(run, labels):
        action = say(pets, expert, {"b": "cat"})
        if undone:
            experts.undo(pets, action)
        return compute(run, labels)

    monkeypatch.setattr(computation, "compute", meanwhile)
    assert factories.run(pets, "majority").stale != undone


def test_an_undone_import_needs_no_new_run(pets, project):
    first = final_run(pets)
    more = factories.import_text(project, factories.to_csv([("b", "late", "cat")]), synset="pets")
    assert first not in fresh_runs()
    undo_job.start(more, user=None)
    factories.drain()
    assert (fresh_runs(), Run.objects.count()) == ([first], 2)


def test_restoring_a_worker_or_a_choice_makes_earlier_runs_fresh(pets):
    first = factories.run(pets, "majority")
    for exclude in (True, False):
        exclusions.start(pets, Worker.objects.get(key="w2"), exclude, user=None)
        factories.drain()
        assert (first in fresh_runs()) != exclude
    for ignored in (True, False):
        change_choice(pets, "kitten", ignored=ignored)
        assert (first in fresh_runs()) != ignored


def test_no_undo_brings_back_a_run_that_saw_other_features(pets, expert):
    action = say(pets, expert, {"b": "cat"})
    revisions.advance_for_good([pets])
    experts.undo(pets, action)
    assert fresh_runs() == []
