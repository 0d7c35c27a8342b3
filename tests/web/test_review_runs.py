"""The pages and routes that show runs: at a glance, against the majority, compared, and by threshold."""

from collections import Counter

import numpy as np
import pytest
from django.urls import reverse

from aggregation import InputError, aggregate, methods
from crowdweb.runs import scheduler
from crowdweb.runs.labels import RunLabels, final_run
from crowdweb.runs.models import Run
from tests import factories
from tests.web.test_runs import PETS, by_image, change_choice, finals, say


def shown(response):
    return [tile.image.key for tile in response.context["tiles"]]


def walk(client, address):
    """The results of all of a list's pages."""
    results = []
    while address:
        reply = client.get(address).json()
        address, results = reply["next"], results + reply["results"]
    return results


def test_the_glance_has_each_methods_latest_run_and_the_final_one(synset, viewer, web):
    chosen, _, latest = (factories.run(synset, "tag", window=window) for window in (4, 8, 16))
    scheduler.choose(synset, chosen)
    pending = scheduler.start(synset, "majority", user=None)
    response = web(viewer).get(reverse("runs", args=[synset.pk]))
    assert [row[0] for row in response.context["latest"]][1:] == [pending, latest, chosen]
    assert [str(row[0]) for row in response.context["older"]] == ["tag (window 8)"]
    assert "Waiting for its turn" in response.text
    assert "Make final" not in response.text and "Start a run" not in response.text


def test_the_glance_scores_runs_against_a_truth_column(project, viewer, web, api):
    rows = [(*row, "cat" if row[0] in "abc" else "dog") for row in PETS]
    text = factories.to_csv(rows, ("image", "worker", "label", "truth"))
    synset = factories.import_text(project, text, synset="pets", truth="truth").synsets.get()
    run = factories.run(synset, "majority")
    assert api(viewer).get(f"/api/v1/runs/{run.pk}/accuracy/").json() == {"images": 4, "right": 2}
    assert "50.0%" in web(viewer).get(reverse("runs", args=[synset.pk])).text


def test_the_form_starts_a_run_or_names_the_faulty_parameter(synset, expert, web):
    client, address = web(expert), reverse("runs", args=[synset.pk])
    refused = client.post(address, {"method": "tag", "window": "wide"})
    assert refused.status_code == 400 and "window must be a whole number" in refused.text
    assert not synset.runs.filter(method="tag").exists()

    started = client.post(address, {"method": "tag", "window": "half", "file_order": "on", "max_iter": ""})
    run = synset.runs.get(method="tag")
    assert started.url == run.get_absolute_url()
    assert str(run) == "tag (window half, file_order True)"


def test_binary_methods_and_thresholds_are_not_offered_for_more_choices(project, expert, web):
    synset, client = factories.import_rows(project, PETS), web(expert)
    address = reverse("runs", args=[synset.pk])
    forms = list(client.get(address).context["forms"])
    assert [form.method for form in forms] == [m for m in methods.offered().values() if not m.binary]
    assert not any("threshold" in form.fields for form in forms)
    assert client.post(address, {"method": "svd"}).status_code == 400
    assert client.get(reverse("threshold", args=[final_run(synset).pk])).status_code == 400


def test_disagreements_teach_while_there_is_no_run_and_offer_a_retry(project, expert, web, monkeypatch):
    def refuse(*args):
        raise InputError("The votes are too odd.")

    with monkeypatch.context() as patch:
        patch.setattr(methods, "run_method", refuse)
        synset = factories.import_rows(project, PETS)
    client, address = web(expert), reverse("disagreements", args=[synset.pk])
    for name in ("disagreements", "runs"):
        text = client.get(reverse(name, args=[synset.pk])).text
        assert "The votes are too odd." in text and "Retry" in text
    assert "The queue needs a run" in client.get(reverse("queue", args=[synset.pk])).text
    assert "two finished runs" in client.get(reverse("compare", args=[synset.pk])).text

    client.post(reverse("run-repeat", args=[synset.runs.get().pk]))
    assert "Running auto" in client.get(address).text
    factories.drain()
    assert client.get(address).context["run"] == final_run(synset)
    coming = scheduler.start(synset, user=None)
    assert client.get(address).context["coming"] == coming


def test_each_cell_opens_its_images_and_the_default_is_all_that_differ(synset, viewer, web, api):
    run, client = factories.run(synset, "sens-spec", threshold=0.9), web(viewer)
    labels = by_image(RunLabels(run))
    for row, majority in enumerate(("no", "yes")):
        for column, label in enumerate(("no", "yes")):
            wanted = {key for key, r in labels.items() if (r["majority"], r["label"]) == (majority, label)}
            listed = walk(
                api(viewer), f"/api/v1/runs/{run.pk}/cell/?majority={majority}&label={label}&limit=30"
            )
            keys = [record["image"] for record in listed]
            assert sorted(keys) == sorted(wanted) and len(run.cell_range(row, column)) == len(wanted)
            assert listed == sorted(listed, key=lambda record: -record["probability"])
            untied = [key for key in keys if not labels[key]["vote_tied"]]
            assert shown(client.get(run.get_absolute_url(), {"from": row, "to": column})) == untied[:48]
    differing = {key for key, r in labels.items() if r["majority"] != r["label"] and not r["vote_tied"]}
    for query in ({}, {"from": 7, "to": 0}, {"from": "x", "to": "-1", "page": "9" * 30}):
        assert set(shown(client.get(run.get_absolute_url(), query))) == differing != set()


def test_a_hundred_choices_get_a_list_in_place_of_the_table(project, expert, web):
    rng = np.random.default_rng(0)
    rows = [
        (f"i{image}", f"w{worker}", f"c{image % 100 if rng.random() < 0.5 else rng.integers(100)}")
        for image in range(300)
        for worker in range(3)
    ]
    synset = factories.import_rows(project, rows)
    say(synset, expert, {f"i{image}": f"c{image % 7}" for image in range(150)})
    run = factories.run(synset, "supervised")
    response = web(expert).get(run.get_absolute_url())
    assert "The commonest changes" in response.text and len(response.content) < 150_000
    labels = by_image(RunLabels(run)).values()
    pairs = Counter(
        (r["majority"], r["label"]) for r in labels if r["majority"] != r["label"] and not r["vote_tied"]
    )
    listed = web(expert).get(run.get_absolute_url(), {"pairs": 1000}).context["table"].largest()
    assert {(cell.before, cell.after): cell.size for cell in listed} == pairs != {}
    assert [cell.size for cell in listed] == sorted(pairs.values(), reverse=True)
    assert len(shown(response)) == min(pairs.total(), 48)
    first = listed[0]
    opened = web(expert).get(run.get_absolute_url(), {"from": first.row, "to": first.column})
    assert len(shown(opened)) == first.size
    involving = web(expert).get(run.get_absolute_url(), {"choice": first.row})
    assert len(shown(involving)) == sum(size for pair, size in pairs.items() if first.before in pair)


def test_autos_findings_name_images_and_workers(synset, crowd, expert, web, api):
    say(synset, expert, dict(list(factories.truth_of(crowd).items())[:30]))
    run = factories.run(synset, "auto")
    found = api(expert).get(f"/api/v1/runs/{run.pk}/findings/").json()
    assert found["sentences"] == run.findings["sentences"] != []
    for kind, stored in zip(found["kinds"], run.findings["kinds"], strict=True):
        assert kind["examples"] == [crowd.votes.images[row] for row in stored["examples"]]
    workers = [crowd.votes.workers[row] for row in run.findings["other_definition"]["workers"]]
    assert found["other_definition"] == workers
    on_page = web(expert).get(run.get_absolute_url()).context["findings"]
    assert [worker.key for worker in on_page["workers"]] == workers
    assert {image.key for kind in on_page["kinds"] for image in kind["examples"]} <= {
        key for kind in found["kinds"] for key in kind["examples"]
    }


def test_choosing_the_final_run(synset, expert, web, api):
    default, other = final_run(synset), factories.run(synset, "tag")
    client, address = api(expert), f"/api/v1/synsets/{synset.pk}/final-run/"
    web(expert).post(reverse("choose-run", args=[synset.pk]), {"run": other.pk})
    assert client.get(address).json() == {"run": other.pk, "chosen": True}
    assert client.put(address, {"run": None}).json() == {"run": default.pk, "chosen": False}
    assert client.put(address, {"run": 10**9}).status_code == 404
    assert client.put(address, {"run": 10**30}).status_code == 400


def test_two_runs_are_compared_image_by_image(synset, viewer, web, api):
    first, second = factories.run(synset, "majority", threshold=0.2), factories.run(synset, "sens-spec")
    one, other = by_image(RunLabels(first)), by_image(RunLabels(second))
    wanted = {key: (one[key], other[key]) for key in one if one[key]["label"] != other[key]["label"]}
    listed = walk(api(viewer), f"/api/v1/runs/{first.pk}/compare/{second.pk}/?limit=7")
    assert {row["image"]: (row["first"], row["second"]) for row in listed} == wanted != {}
    response = web(viewer).get(reverse("compare", args=[synset.pk]), {"first": first.pk, "second": second.pk})
    assert shown(response) == [row["image"] for row in listed][:48]


def test_runs_are_compared_across_imports_and_merges(project, viewer, api):
    synset = factories.import_rows(project, PETS)
    first = factories.run(synset, "majority")
    more = [("0", "w0", "dog"), ("b", "w7", "cat"), ("b", "w8", "cat")]
    factories.import_text(project, factories.to_csv(more), synset="cat")
    synset.refresh_from_db()
    change_choice(synset, "kitten", merged_into=synset.choices.get(name="cat"))
    second = factories.run(synset, "majority")
    reply = api(viewer).get(f"/api/v1/runs/{first.pk}/compare/{second.pk}/").json()
    assert [(row["image"], row["first"]["label"], row["second"]["label"]) for row in reply["results"]] == [
        ("b", "dog", "cat")
    ]
    assert (reply["choices"], reply["pairs"]) == (["cat", "dog"], [[0, 0, 2], [1, 0, 1], [1, 1, 1]])
    assert (reply["only_first"], reply["only_second"]) == (0, 1)
    back = api(viewer).get(f"/api/v1/runs/{second.pk}/compare/{first.pk}/").json()
    assert back["pairs"] == [[0, 0, 2], [0, 1, 1], [1, 1, 1]]


def test_runs_of_different_synsets_are_not_compared(synset, project, viewer, api, web):
    own, foreign = final_run(synset), final_run(factories.import_rows(project, PETS, "pets"))
    assert api(viewer).get(f"/api/v1/runs/{own.pk}/compare/{foreign.pk}/").status_code == 400
    assert web(viewer).get(reverse("compare", args=[synset.pk]), {"first": foreign.pk}).status_code == 404


@pytest.mark.parametrize("method", ["majority", "supervised", "auto"])
def test_a_threshold_preview_is_what_the_library_would_give(synset, crowd, expert, api, method):
    known = dict(list(factories.truth_of(crowd).items())[:20])
    say(synset, expert, known)
    run, client = factories.run(synset, method), api(expert)
    before = aggregate(crowd.votes, method, known).label
    for threshold in (0, 0.1, 0.333, 0.5, 0.6, 0.999, 1):
        result = aggregate(crowd.votes, method, known, threshold=threshold)
        preview = client.get(f"/api/v1/runs/{run.pk}/threshold/", {"threshold": threshold}).json()
        assert Counter(preview["counts"]) == Counter(result.labels.values())
        assert preview["changed"] == np.count_nonzero(result.label != before)
        assert {result.labels[row["image"]] for row in preview["below"]} <= {"no"}
        assert {result.labels[row["image"]] for row in preview["above"]} <= {"yes"}
    movable = len(before) - (method != "majority") * len(known)
    assert sum(bar["images"] for bar in preview["histogram"]) == movable


def test_saving_a_threshold_changes_the_final_labels(synset, crowd, expert, web, api):
    run = factories.run(synset, "tag", window=8)
    count = Run.objects.count()
    for bad in ("nan", "2", ""):
        assert web(expert).post(reverse("threshold", args=[run.pk]), {"threshold": bad}).status_code == 400
        assert api(expert).post(f"/api/v1/runs/{run.pk}/threshold/", {"threshold": bad}).status_code == 400
    assert Run.objects.count() == count
    assert api(expert).post(f"/api/v1/runs/{run.pk}/threshold/", {"threshold": 0.95}).status_code == 202
    factories.drain()
    wanted = aggregate(crowd.votes, "tag", window=8, threshold=0.95).labels
    assert {key: row["label"] for key, row in finals(synset).items()} == wanted
