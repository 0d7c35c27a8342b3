"""Starting runs, what they store, and the final labels that come from them."""

import numpy as np
import pytest

from aggregation import InputError, aggregate, methods
from crowdweb.core.jobs.models import Queue
from crowdweb.experts import experts
from crowdweb.experts.answers import resolve_answers
from crowdweb.experts.models import LabelPurpose
from crowdweb.runs import scheduler
from crowdweb.runs.labels import FinalLabels, RunLabels, final_run
from crowdweb.runs.models import Run
from crowdweb.synsets.models import Synset
from crowdweb.votes import counting
from tests import factories

PETS = [
    (image, f"w{worker}", label)
    for image, labels in {
        "a": "cat cat cat",
        "b": "dog dog cat",
        "c": "kitten kitten cat",
        "d": "dog dog dog",
    }.items()
    for worker, label in enumerate(labels.split())
]


def say(synset, user, labels, source=LabelPurpose.REVIEW):
    return experts.record(synset, user, resolve_answers(synset, list(labels.items())), source)


def by_image(labels):
    return {record["image"]: record for chunk in labels.chunks() for record in chunk.records()}


def finals(synset):
    """The final labels, which must be the same whether read whole or by rows."""
    synset = Synset.objects.visible().get(pk=synset.pk)
    whole = by_image(FinalLabels(synset))
    assert FinalLabels(synset).take(np.arange(len(whole))).records() == list(whole.values())
    return whole


def change_choice(synset, name, **changes):
    synset.choices.filter(name=name).update(**changes)
    counting.recount(synset, counting.Rules.of(synset)).publish()


@pytest.fixture
def pets(project):
    synset = factories.import_rows(project, PETS, "pets")
    scheduler.choose(synset, factories.run(synset, "majority"))
    return synset


def test_every_method_gives_what_the_library_gives(synset, crowd, expert):
    known = dict(list(factories.truth_of(crowd).items())[:20])
    say(synset, expert, known)
    for method in methods.METHODS:
        run, result = factories.run(synset, method), aggregate(crowd.votes, method, known)
        stored = RunLabels(run).take(np.arange(len(result.label)))
        assert {key: record["label"] for key, record in by_image(RunLabels(run)).items()} == result.labels
        np.testing.assert_allclose(stored.probabilities, result.probabilities, atol=1e-6, err_msg=method)
        np.testing.assert_allclose(run.results.read("weights"), result.weights, atol=1e-4, err_msg=method)
        assert run.disagreement_count == np.count_nonzero(result.label != crowd.votes.majority)


def test_repeated_requests_collapse_while_they_wait(synset):
    first = scheduler.start(synset, "tag", user=None, queue=Queue.BULK)
    assert scheduler.start(synset, "tag", {"window": "auto"}, user=None) == first
    first.job.refresh_from_db()
    assert first.job.queue == Queue.INTERACTIVE
    assert scheduler.start(synset, "tag", {"window": 8}, user=None) != first
    assert scheduler.start(synset, "tag", user=None, choose=True) != first
    factories.drain()
    assert scheduler.start(synset, "tag", user=None).arrays_id is None


def test_a_request_does_not_join_a_run_that_began_before_a_change(synset, expert, crowd):
    running = scheduler.start(synset, "tag", user=None)
    Run.objects.filter(pk=running.pk).update(revision=synset.revision)
    assert scheduler.start(synset, "tag", user=None) == running
    say(synset, expert, {crowd.votes.images[0]: "yes"})
    assert scheduler.start(synset, "tag", user=None) != running


def test_a_failed_run_says_why_and_its_retry_is_still_chosen(synset, expert, api, monkeypatch):
    def refuse(*args):
        raise InputError("The votes are too odd.")

    client, before = api(expert), final_run(synset)
    with monkeypatch.context() as patch:
        patch.setattr(methods, "run_method", refuse)
        asked = client.post(f"/api/v1/synsets/{synset.pk}/runs/", {"method": "tag", "choose": True})
        factories.drain()
    address = f"/api/v1/runs/{asked.json()['run']}/"
    failed = client.get(address).json()
    assert (failed["status"], failed["error"]) == ("failed", "The votes are too odd.")
    assert "too odd" in client.get(f"{address}disagreements/").json()["detail"]
    assert final_run(synset) == before

    retry = client.post(f"{address}repeat/").json()["run"]
    factories.drain()
    assert final_run(synset).pk == retry


@pytest.mark.parametrize(
    "body",
    [
        {"method": "magic"},
        {"method": "tag", "parameters": {"window": 0}},
        {"method": "tag", "parameters": {"window": [1]}},
        {"method": "tag", "parameters": {"window": 10**400}},
        {"parameters": {"a\0": 1}},
        {"parameters": {"threshold": "nan"}},
        {"parameters": []},
        [],
    ],
)
def test_a_bad_request_starts_nothing(pets, expert, api, body):
    before = Run.objects.count()
    assert api(expert).post(f"/api/v1/synsets/{pets.pk}/runs/", body).status_code == 400
    assert Run.objects.count() == before


def test_only_labels_that_train_make_a_run_stale(pets, expert):
    say(pets, expert, {"a": "dog"}, LabelPurpose.AUDIT)
    say(pets, expert, {"b": "ambiguous"})
    assert not final_run(pets).stale
    assert (finals(pets)["a"]["label"], finals(pets)["a"]["source"]) == ("dog", "expert")
    say(pets, expert, {"c": "cat"})
    assert final_run(pets).stale
    assert {key: row["stale"] for key, row in finals(pets).items()} == {
        "a": False,
        "b": True,
        "c": False,
        "d": True,
    }
    assert by_image(RunLabels(final_run(pets)))["c"]["label"] == "kitten"


def test_the_latest_default_run_is_final_until_another_is_chosen(synset):
    other = factories.run(synset, "sens-spec")
    latest = factories.run(synset, methods.DEFAULT)
    assert final_run(synset) == latest
    scheduler.choose(synset, other)
    newer = factories.run(synset, methods.DEFAULT)
    assert final_run(synset) == other
    scheduler.choose(synset, None)
    assert final_run(synset) == newer


def test_only_a_finished_run_of_the_synset_can_be_chosen(synset, pets):
    for run in (final_run(pets), scheduler.start(synset, "tag", user=None)):
        with pytest.raises(InputError, match="finished run of this synset"):
            scheduler.choose(synset, run)


def test_ambiguous_and_disputed_images_keep_the_runs_label(pets, expert, admin):
    say(pets, expert, {"a": "ambiguous", "b": "cat", "c": "dog"})
    say(pets, admin, {"b": "kitten", "c": "dog"})
    found = {
        key: tuple(row[name] for name in ("label", "source", "probability", "ambiguous", "disputed"))
        for key, row in finals(pets).items()
    }
    assert found == {
        "a": ("cat", "run", 1, True, False),
        "b": ("dog", "run", 0.666667, False, True),
        "c": ("dog", "expert", None, False, False),
        "d": ("dog", "run", 1, False, False),
    }


def test_a_stale_run_leaves_new_images_to_the_majority(pets, project):
    factories.import_text(project, factories.to_csv([("0", "w0", "dog"), ("a", "w8", "dog")]), synset="pets")
    found = finals(pets)
    assert (found["0"]["label"], found["0"]["source"]) == ("dog", "majority")
    assert [found["a"][name] for name in ("label", "source", "probability", "votes")] == ["cat", "run", 1, 4]
    assert found["c"]["label"] == "kitten"
    assert all(row["stale"] for row in found.values())


def test_a_stale_runs_labels_follow_a_merge(pets):
    change_choice(pets, "kitten", merged_into=pets.choices.get(name="cat"))
    row = finals(pets)["c"]
    assert (row["label"], row["source"], row["probabilities"]) == ("cat", "run", {"cat": 1, "dog": 0})


def test_a_label_that_is_now_ignored_falls_back_to_the_majority(pets):
    change_choice(pets, "dog", ignored=True)
    found = finals(pets)
    assert {key: (row["label"], row["source"]) for key, row in found.items()} == {
        "a": ("cat", "run"),
        "b": ("cat", "majority"),
        "c": ("kitten", "run"),
    }


def test_disagreements_come_in_pages(synset, viewer, api):
    run = factories.run(synset, "sens-spec")
    address, images = f"/api/v1/runs/{run.pk}/disagreements/?limit=2", []
    while address:
        reply = api(viewer).get(address).json()
        address, images = reply["next"], images + [row["image"] for row in reply["results"]]
    wanted = [key for key, row in by_image(RunLabels(run)).items() if row["label"] != row["majority"]]
    assert images == wanted and len(wanted) > 2


def test_what_a_run_learned_of_workers(synset, crowd, viewer, api):
    run, result = factories.run(synset, "sens-spec"), aggregate(crowd.votes, "sens-spec")
    rows = api(viewer).get(f"/api/v1/runs/{run.pk}/workers/").json()["results"]
    assert [row["worker"] for row in rows] == list(crowd.votes.workers)
    assert [row["confusion"]["yes"]["yes"] for row in rows] == pytest.approx(
        result.workers["sensitivity"], abs=1e-5
    )


def test_a_trial_of_another_threshold_is_not_final(synset):
    final = final_run(synset)
    factories.run(synset, methods.DEFAULT, threshold=0.99)
    assert final_run(synset) == final


def test_a_threshold_stays_with_its_choice_when_they_swap(synset):
    scheduler.choose(synset, factories.run(synset, "sens-spec", threshold=0.999))
    before = {key: row["label"] for key, row in finals(synset).items()}
    change_choice(synset, "no", position=1)
    change_choice(synset, "yes", position=0)
    synset = Synset.objects.visible().get(pk=synset.pk)
    assert synset.current.choice_names == ["yes", "no"]
    again = scheduler.refresh(synset, user=None)
    factories.drain()
    assert final_run(synset) == again and again.parameters["threshold"] == 0.001
    assert {key: row["label"] for key, row in finals(synset).items()} == before


def test_a_misspelt_field_is_refused(pets, expert, api):
    client, here = api(expert), f"/api/v1/synsets/{pets.pk}"
    for response, cause in (
        (client.post(f"{here}/runs/", {"params": {"threshold": 0.9}}), "There is no field 'params'"),
        (client.post(f"{here}/expert-labels/", [{"image": "a", "label": "cat", "settle": True}]), "Item 1"),
        (client.get(f"{here}/labels/", {"relase": "v1"}), "'relase'"),
    ):
        assert response.status_code == 400 and cause in response.json()["detail"]
    assert client.patch(f"{here}/", client.get(f"{here}/").json() | {"name": "Pets"}).status_code == 200
