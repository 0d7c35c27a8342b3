"""What the review pages say of ties, of reasons and of experts' labels is so."""

import io
from collections import Counter

import numpy as np
import pytest
from django.urls import reverse

from crowdweb.experts.answers import answers_by_name, resolve_answers
from crowdweb.experts.labelling import keys
from crowdweb.experts.models import LabelPurpose
from crowdweb.review import ballots, explanation
from crowdweb.runs import outcomes
from crowdweb.runs.labels import RunLabels, final_run
from crowdweb.runs.models import Run
from crowdweb.synsets.models import Image
from tests import factories
from tests.web import synsets
from tests.web.importing import file
from tests.web.test_review_runs import shown, walk
from tests.web.test_runs import by_image, finals, say


@pytest.fixture
def even(project):
    """With four workers, many votes are tied."""
    return factories.import_crowd(project, factories.confused_crowd(workers=4))


def explained(run, key):
    image = Image.objects.get(key=key)
    return explanation.explain(run, image, ballots.on_image(run.synset, image, run))


def test_ties_are_counted_and_listed_apart(even, viewer, web, api):
    run, client = factories.run(even, "sens-spec", threshold=0.05), web(viewer)
    counts = dict(
        zip(run.seen.arrays.read("image_keys"), run.seen.arrays.read("images")["counts"], strict=True)
    )
    labels = by_image(RunLabels(run))
    tied = {key for key, (no, yes) in counts.items() if no == yes}
    overturned = {key for key, r in labels.items() if r["label"] != r["majority"]} - tied
    assert run.disagreement_count > len(overturned) > 0

    page = client.get(run.get_absolute_url())
    assert f"changes {len(overturned)} of the majority's" in page.text
    assert f"{120 - len(tied)} labels" in page.text and f"{len(tied)} tied votes" in page.text
    assert set(shown(page)) == overturned
    assert set(shown(client.get(run.get_absolute_url(), {"from": "tied"}))) == tied
    assert {row["image"] for row in walk(api(viewer), f"/api/v1/runs/{run.pk}/ties/?limit=5")} == tied
    image = client.get(reverse("image", args=[even.pk, Image.objects.get(key=min(tied)).pk])).text
    assert "The vote is tied" in image and "The majority" not in image


def test_a_run_of_the_first_release_has_the_same_ties(even):
    run = final_run(even)
    stored = outcomes.counts(run), outcomes.rows(run, np.arange(120)).tolist()
    old = Run.objects.whole().get(pk=run.pk)
    old.overturned_count = old.tie_count = None
    del old.results.layout["outcomes"], old.results.layout["by_outcome"]
    assert (outcomes.counts(old), outcomes.rows(old, np.arange(120)).tolist()) == stored


@pytest.mark.parametrize(
    ("method", "parameters", "met"),
    [
        ("auto", {}, {"expert", "votes"}),
        ("sens-spec", {"threshold": 0.999}, {"threshold"}),
        ("majority", {}, {"tie"}),
    ],
)
def test_an_explanation_is_of_the_label_given(project, expert, method, parameters, met):
    crowd = factories.confused_crowd(images=60, workers=6)
    synset = factories.import_crowd(project, crowd)
    say(synset, expert, dict(list(factories.truth_of(crowd).items())[:15]))
    run, found = factories.run(synset, method, **parameters), set()
    for key, record in by_image(RunLabels(run)).items():
        why = explained(run, key)
        own, *others = why.rows
        assert why.label == own.label == record["label"]
        assert own.probability == pytest.approx(record["probability"], abs=1e-6)
        if why.reason == "votes":
            assert all(own.weight > (row.weight or 0) for row in others)
        found.add(why.reason)
    assert met <= found and "earlier_votes" not in found


def test_weights_that_favour_another_label_are_not_offered_as_the_reason(project, viewer, web):
    """Nearly every image is a no, so a lone yes does not decide."""
    rows = [(f"n{i}", f"w{w}", "yes" if (i + w) % 9 == 0 else "no") for i in range(90) for w in range(3)]
    rows += [(f"y{i}", f"w{w}", "yes") for i in range(2) for w in range(3)]
    run = factories.run(factories.import_rows(project, [*rows, ("odd", "w0", "yes")]), "sens-spec")
    why = explained(run, "odd")
    assert (why.label, why.reason) == ("no", "pattern") and why.rows[1].weight > 0
    address = reverse("image", args=[run.synset_id, Image.objects.get(key="odd").pk])
    page = web(viewer).get(address, {"run": run.pk}).text
    assert "points to “no”" in page and "Their weight" not in page


def test_keep_leaves_an_overrule_alone(synset, expert, web):
    say(synset, expert, {"img001": "yes"})
    no = answers_by_name(synset)["no"].value
    images = [Image.objects.get(key=key).pk for key in ("img001", "img002")]
    data = {"image": images, "answer": [no, no], "keeps": "on"}
    reply = web(expert).post(reverse("judge", args=[synset.pk]), data, headers={"Accept": "application/json"})
    assert reply.json()["message"] == "Saved 1 label."
    assert [finals(synset)[key]["label"] for key in ("img001", "img002")] == ["yes", "no"]


def test_the_history_says_which_label_counts(synset, expert, admin, viewer, api, web):
    def statuses():
        reply = api(viewer).get(f"/api/v1/synsets/{synset.pk}/image/", {"image": "img001"}).json()
        return [word["status"] for word in reply["history"]]

    say(synset, expert, {"img001": "yes"})
    say(synset, expert, {"img001": "no"})
    assert statuses() == ["counts", "replaced"]
    say(synset, admin, {"img001": "yes"})
    assert statuses() == ["disputed", "disputed", "replaced"]
    say(synset, admin, {"img001": "unseen"})
    assert statuses() == ["set_aside", "replaced", "counts", "replaced"]
    page = web(viewer).get(reverse("history", args=[synset.pk])).text
    assert (page.count(">Counts<"), page.count(">Replaced<")) == (1, 2)


@pytest.mark.parametrize("method", ["majority", "sens-spec"])
def test_the_thresholds_preview_is_what_the_final_labels_become(synset, expert, api, web, method):
    said = {f"img{i:03}": "yes" if i % 3 else "no" for i in range(1, 61)}
    say(synset, expert, dict(list(said.items())[:10]))
    run, client = factories.run(synset, method), api(expert)
    keys.label(synset, expert, resolve_answers(synset, list(said.items())[10:]), LabelPurpose.AUDIT)
    client.put(f"/api/v1/synsets/{synset.pk}/final-run/", {"run": run.pk})
    before = finals(synset)
    preview = client.get(f"/api/v1/runs/{run.pk}/threshold/", {"threshold": 0.9}).json()
    page = web(expert).get(reverse("threshold", args=[run.pk]), {"threshold": 0.9})
    client.post(f"/api/v1/runs/{run.pk}/threshold/", {"threshold": 0.9})
    factories.drain()
    after = finals(synset)
    assert preview["final_counts"] == Counter(row["label"] for row in after.values()) != preview["counts"]
    assert preview["final_changed"] == sum(before[key]["label"] != after[key]["label"] for key in after)
    assert f"<dd>{preview['final_counts']['yes']}</dd>" in page.text


def test_a_measured_error_takes_the_place_of_the_runs_own_guess(synset, expert, web, api):
    run, client, queue = final_run(synset), api(expert), reverse("queue", args=[synset.pk])
    assert "By its own probabilities" in web(expert).get(queue).text
    audit = client.post(reverse("api:audits", args=[synset.pk]), {"run": run.pk}).json()["id"]
    labels = by_image(RunLabels(run))
    marks = [{"image": image, "label": "yes"} for image in labels]
    assert client.post(reverse("api:audit-marks", args=[audit]), marks).status_code == 200
    wrong = sum(record["label"] == "no" for record in labels.values())
    for address in (queue, run.get_absolute_url()):
        page = web(expert).get(address).text
        assert f"measured {wrong} wrong labels" in page and "By its own probabilities" not in page


def test_a_run_on_single_votes_says_what_it_lacks(project, viewer, web):
    synset = factories.import_rows(project, [(f"i{i}", f"w{i % 4}", "yn"[i % 3 > 0]) for i in range(40)])
    for name in ("disagreements", "queue"):
        assert "overlap" in web(viewer).get(reverse(name, args=[synset.pk])).text.lower()


def test_the_pages_say_when_the_pictures_decided(project, admin, web, api):
    rng, client = np.random.default_rng(0), api(admin)
    truth, names = np.arange(200) % 2, [f"i{i:03}" for i in range(200)]
    rows = [
        (names[i], f"w{w}", ("no", "yes")[truth[i] ^ (rng.random() < 0.25)])
        for i in range(190)
        for w in rng.choice(9, 3, replace=False)
    ]
    synset = factories.import_rows(project, rows)
    synsets.finish(
        client.post(f"/api/v1/synsets/{synset.pk}/images/", [{"image": key} for key in names[190:]])
    )
    np.savez(content := io.BytesIO(), image=names, features=rng.normal(size=(200, 8)) + 3 * truth[:, None])
    upload = {"file": file(content.getvalue(), "features.npz")}
    synsets.finish(client.post(f"/api/v1/projects/{project.pk}/features/", upload, format="multipart"))

    run = Run.objects.whole().get(pk=final_run(synset).pk)
    alone, given = run.results.read("votes_label"), run.results.read("labels")
    decided = np.flatnonzero((alone != given)[:190]).tolist()
    page = web(admin).get(run.get_absolute_url()).text
    assert (
        decided and f"The pictures changed {len(decided)} labels" in page and "10 images with no vote" in page
    )
    for row in {*decided[:3], *range(5), 199}:
        assert (explained(run, names[row]).reason == "pictures") == (row in decided or row == 199)
    unvoted = web(admin).get(reverse("image", args=[synset.pk, Image.objects.get(key="i199").pk])).text
    assert "No votes" in unvoted and "comes from the pictures alone" in unvoted
