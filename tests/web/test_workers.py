import csv
import io
import re

import numpy as np
import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.urls import reverse

from aggregation import simulation
from crowdweb.experts.answers import resolve_answers
from crowdweb.experts.labelling import keys
from crowdweb.experts.models import LabelPurpose
from crowdweb.review.workers import charts
from crowdweb.runs.labels import FinalLabels, final_run
from crowdweb.synsets.models import Worker
from tests import factories
from tests.library.crowds import NAMES, answers, copies

HOSTILE = '=HYPERLINK("x")<img src=x onerror=alert(1)></title>'


def listed(client, synset, **query):
    return client.get(reverse("api:workers", args=[synset.pk]), query).json()["results"]


def csv_of(response):
    return list(csv.DictReader(io.StringIO(response.getvalue().decode())))


def final_labels(synset):
    return {row["image"]: row["label"] for chunk in FinalLabels(synset).chunks() for row in chunk.records()}


def votes_of(crowd, key):
    votes = crowd.votes
    own = votes.worker == votes.workers.index(key)
    return {
        votes.images[i]: votes.choices[c] for i, c in zip(votes.image[own], votes.choice[own], strict=True)
    }


def test_each_record_matches_the_votes(api, viewer, synset, crowd):
    labels, rows = final_labels(synset), listed(api(viewer), synset)
    assert sorted(row["worker"] for row in rows) == list(crowd.votes.workers)
    for row in rows:
        own = votes_of(crowd, row["worker"])
        assert row["votes"] == len(own)
        assert row["agreement"] == pytest.approx(sum(labels[i] == own[i] for i in own) / len(own), abs=1e-6)


def test_agreement_with_the_expert(api, expert, synset, crowd):
    truth = dict(list(factories.truth_of(crowd).items())[:30])
    keys.label(synset, expert, resolve_answers(synset, list(truth.items())), LabelPurpose.REVIEW)
    for row in listed(api(expert), synset, run=factories.run(synset, "sens-spec").pk):
        same = [
            truth[image] == vote for image, vote in votes_of(crowd, row["worker"]).items() if image in truth
        ]
        assert (row["expert_agreed"], row["expert_votes"]) == (sum(same), len(same))


def test_flags_come_with_evidence_and_filter_the_list(api, web, viewer, synset, crowd):
    (lazy,) = listed(api(viewer), synset, flag="one_answer")
    assert crowd.role[crowd.votes.workers.index(lazy["worker"])] == "lazy"
    says_no, fast = lazy["flags"]
    assert (says_no["title"], fast["title"]) == ("Always says no", "Too fast")
    assert f"Said “no” on {lazy['votes']} of {lazy['votes']} images" in says_no["evidence"]
    page = web(viewer).get(reverse("workers", args=[synset.pk]), {"flag": "too_fast"})
    assert [row["id"] for row in page.context["records"]] == [lazy["id"]]
    assert fast["evidence"] in page.text


def test_echoes_name_their_group_and_a_guesser_is_set_beside_chance(api, web, viewer, project):
    rng = np.random.default_rng(0)
    table = answers(rng, rng.integers(2, size=200), 6, np.array([0.9, 0.9, 0.9, 0.9, 0.5, 0.7]))
    table, names = np.c_[table, copies(rng, table[:, 5], 2)], [*"abcdef", "g", HOSTILE]
    rows = [(f"i{image}", names[worker], NAMES[said]) for (image, worker), said in np.ndenumerate(table)]
    factories.import_text(project, factories.to_csv(rows, ("image", "worker", "label")))
    synset = project.synsets.get()
    (guesser,) = listed(api(viewer), synset, flag="guesses")
    assert guesser["worker"] == "e"
    assert re.fullmatch(
        r"Agreed with the other workers on .* Chance would give \d\d%\.", guesser["flags"][0]["evidence"]
    )
    group = listed(api(viewer), synset, flag="echoes")
    assert {row["worker"] for row in group} == {"f", "g", HOSTILE}
    assert all(row["flags"][0]["evidence"].endswith(f": {HOSTILE}, f, g.") for row in group)
    page = web(viewer).get(reverse("worker", args=[synset.pk, group[0]["id"]]))
    assert "One of 3 workers" in page.text and "<img src=x" not in page.text


@pytest.mark.parametrize("column", ["worker", "weight", "votes", "agreement", "sensitivity", "pace"])
def test_sorting(api, viewer, synset, column):
    rising = [row[column] for row in listed(api(viewer), synset, sort=column)]
    assert rising == sorted(rising) and len(set(rising)) > 1
    assert [row[column] for row in listed(api(viewer), synset, sort=f"-{column}")] == rising[::-1]


def test_pages_of_the_list_stay_with_one_run(api, viewer, synset):
    client = api(viewer)
    first = client.get(reverse("api:workers", args=[synset.pk]), {"limit": 7}).json()
    assert first["next"].endswith(f"run={final_run(synset).pk}")
    assert first["results"] + client.get(first["next"]).json()["results"] == listed(client, synset)


def test_bad_queries(api, web, viewer, project, synset):
    other = factories.import_rows(project, [("a", "stranger", "yes"), ("b", "stranger", "no")], name="dog")
    route, page = (reverse(name, args=[synset.pk]) for name in ("api:workers", "workers"))
    for query in ({"sort": "id"}, {"flag": "x"}, {"choice": "maybe"}, {"run": "9" * 30}, {"search": "\0"}):
        assert api(viewer).get(route, query).status_code == 400
        assert web(viewer).get(page, query).status_code == 200
    assert api(viewer).get(route, {"run": final_run(other).pk}).status_code == 404
    for pk in (Worker.objects.get(key="stranger").pk, 10**30):
        assert web(viewer).get(reverse("worker", args=[synset.pk, pk])).status_code == 404


def test_differences_follow_the_final_labels(api, expert, synset, crowd):
    client = api(expert)
    row = listed(client, synset)[3]
    own, labels = votes_of(crowd, row["worker"]), final_labels(synset)
    differed = next(image for image in own if own[image] != labels[image])
    agreed = next(image for image in own if own[image] == labels[image])
    overruled = [(differed, own[differed]), (agreed, {"yes": "no", "no": "yes"}[own[agreed]])]
    keys.label(synset, expert, resolve_answers(synset, overruled), LabelPurpose.AUDIT)

    found = client.get(reverse("api:worker-differences", args=[synset.pk, row["id"]])).json()["results"]
    labels = final_labels(synset)
    expected = {(image, vote, labels[image]) for image, vote in own.items() if vote != labels[image]}
    assert sorted((r["image"], r["vote"], r["label"]) for r in found) == sorted(expected)
    assert (found[0]["image"], found[0]["source"]) == (agreed, "expert")


def test_errors_carry_the_names_of_their_choices(api, web, viewer, project):
    truth = ["pug"] * 4 + ["collie"] * 3 + ["akita"] * 2
    rows = [(f"i{i}", worker, label) for i, label in enumerate(truth) for worker in "abcd"]
    rows += [(f"i{i}", "e", "akita" if label == "collie" else label) for i, label in enumerate(truth)]
    synset = factories.import_rows(project, rows)
    run = factories.run(synset, "majority")
    (row,) = listed(api(viewer), synset, run=run.pk, search="E", choice="akita")
    assert (row["sensitivity"], row["specificity"]) == (1, pytest.approx(4 / 7))
    args = [synset.pk, row["id"]]
    assert api(viewer).get(reverse("api:worker", args=args), {"run": run.pk}).json()["record"]["answers"] == [
        {"label": "akita", "images": 2, "agreed": 2, "instead": []},
        {"label": "collie", "images": 3, "agreed": 0, "instead": [{"vote": "akita", "images": 3}]},
        {"label": "pug", "images": 4, "agreed": 4, "instead": []},
    ]
    assert "Their votes have no times" in web(viewer).get(reverse("worker", args=args)).text


def test_a_turncoats_curve_falls(api, web, viewer, project):
    synset = factories.import_crowd(project, simulation.turncoat(images=300, workload=200, turncoats=0.2))
    row = listed(api(viewer), synset, flag="got_worse", sort="-votes")[0]
    curve = api(viewer).get(reverse("api:worker", args=[synset.pk, row["id"]])).json()["record"]["curve"]
    assert curve[0]["accuracy"] > 0.7 > row["agreement"] > 0.3 > curve[-1]["accuracy"]
    assert "<polyline" in web(viewer).get(reverse("worker", args=[synset.pk, row["id"]])).text


def test_the_record_in_other_synsets(api, viewer, project, synset):
    rows = [(f"i{i}", worker, "yes" if i % 2 else "no") for i in range(5) for worker in ("A", "W003")]
    dog = factories.import_rows(project, rows, name="dog")
    factories.import_rows(project, [("a", "A", "yes")], name="fox")
    url = reverse("api:worker-synsets", args=[synset.pk, Worker.objects.get(key="W003").pk])
    (found,) = api(viewer).get(url, {"namesakes": True}).json()["results"]
    assert (found["synset"], found["record"]["votes"], found["record"]["agreement"]) == (dog.pk, 5, 1)


def test_one_worker_with_one_vote(web, expert, project):
    synset = factories.import_rows(project, [("a", "w", "yes")])
    assert "Nobody is flagged" in web(expert).get(reverse("workers", args=[synset.pk])).text
    assert (
        "Preview excluding"
        in web(expert).get(reverse("worker", args=[synset.pk, Worker.objects.get().pk])).text
    )


def test_before_any_run_has_finished(api, web, expert, synset):
    synset.runs.update(arrays=None)
    args = [synset.pk, Worker.objects.earliest("pk").pk]
    assert "No run has finished" in web(expert).get(reverse("workers", args=args[:1])).text
    assert "No run has finished" in api(expert).get(reverse("api:workers", args=args[:1])).json()["detail"]
    assert "No record here" in web(expert).get(reverse("worker", args=args)).text
    assert api(expert).get(reverse("api:worker", args=args)).json()["record"] is None


def test_hostile_text_stays_text(web, viewer, project):
    rows = [
        (f"{HOSTILE}{i}", w, HOSTILE if (i + (w == HOSTILE)) % 2 else "no")
        for i in range(4)
        for w in (HOSTILE, *"abc")
    ]
    synset = factories.import_rows(project, rows, name=HOSTILE)
    client, url = web(viewer), reverse("workers", args=[synset.pk])
    own = reverse("worker", args=[synset.pk, Worker.objects.get(key=HOSTILE).pk])
    for page in (client.get(url, {"search": HOSTILE, HOSTILE: HOSTILE}), client.get(own)):
        assert "&lt;img src=x" in page.text and "<img src=x" not in page.text
    exported = csv_of(client.get(url, {"format": "csv", "sort": "worker"}))
    assert [row["worker"] for row in exported] == [f"'{HOSTILE}", "a", "b", "c"]
    assert exported[0]["votes"] == "4" and not exported[0]["weight"].startswith("'")


def test_queries_and_points_do_not_grow_with_the_data(web, api, viewer, project, synset):
    def queries(synset):
        args = [synset.pk, listed(api(viewer), synset, sort="agreement")[0]["id"]]
        counts = []
        for client, prefix in ((web(viewer), ""), (api(viewer), "api:")):
            for url in (reverse(f"{prefix}workers", args=args[:1]), reverse(f"{prefix}worker", args=args)):
                with CaptureQueriesContext(connection) as captured:
                    assert client.get(url).status_code == 200
                counts.append(len(captured))
        return counts

    factories.import_crowd(project, factories.confused_crowd(seed=2), name="dog")
    few = queries(synset)
    large = factories.import_crowd(project, factories.confused_crowd(images=1500, workers=300), name="fox")
    assert all(many <= n for many, n in zip(queries(large), few, strict=True))
    assert queries(synset) == few
    links = re.findall(
        r'<a href="([^"]+)" tabindex="-1">', web(viewer).get(reverse("workers", args=[large.pk])).text
    )
    assert len(links) == 2 * charts.MAX_POINTS
    assert web(viewer).get(links[0]).context["worker_detail"]
