import csv
import json
from collections import Counter
from itertools import pairwise

import pytest
from django.db import connection
from django.db.models import RestrictedError
from django.test.utils import CaptureQueriesContext
from django.urls import reverse

from crowdweb.experts import verdicts
from crowdweb.experts.answers import resolve_answers
from crowdweb.experts.audits import judgements, judges, reports, samples, views
from crowdweb.experts.audits.models import Audit
from crowdweb.experts.labelling import keys
from crowdweb.experts.models import ExpertLabel, LabelPurpose
from crowdweb.runs import scheduler
from crowdweb.runs.labels import RunLabels
from crowdweb.synsets.models import Arrays, Synset, Worker
from crowdweb.votes import choices, exclusions
from tests import factories
from tests.support import SHARED, needs_shared
from tests.web.test_workers import HOSTILE, final_labels

#: The paper's Caterpillar, Cat: images, then positive, ambiguous and negative among 100 of them.
CATERPILLAR = {
    "nn": (12_232, 2, 3, 95),
    "ny": (159, 55, 38, 7),
    "yn": (297, 8, 13, 79),
    "yy": (282, 78, 20, 2),
}


def crossed(project, user, sizes, name="cat"):
    """A run whose cells have these sizes. An image's key starts with what majority vote and the method say.

    The expert's labels on `yy` and `nn` images teach `supervised` to trust one worker against two.
    """
    word = {"y": "yes", "n": "no"}
    images = [f"{cell}{i}" for cell, size in sizes.items() for i in range(size)]
    rows = [(image, "good", word[image[1]]) for image in images]
    rows += [(image, w, word[image[0]]) for image in images if image[0] != image[1] for w in ("bad1", "bad2")]
    taught = [("yy0", "yes"), ("yy1", "yes"), ("nn0", "no"), ("nn1", "no")]
    for image, label in taught:
        rows += [(image, w, "no" if label == "yes" else "yes") for w in ("bad1", "bad2")]
        rows += [(image, w, label) for w in ("extra1", "extra2")]
    synset = factories.import_rows(project, rows, name=name)
    keys.label(synset, user, resolve_answers(synset, taught), LabelPurpose.REVIEW)
    run = factories.run(synset, "supervised")
    assert [len(run.cell_range(i, j)) for i in (0, 1) for j in (0, 1)] == [
        sizes[name] for name in ("nn", "ny", "yn", "yy")
    ]
    return run


@pytest.fixture
def run(project, admin):
    return crossed(project, admin, {"nn": 40, "ny": 20, "yn": 30, "yy": 6})


def start(client, run, **data):
    response = client.post(reverse("api:audits", args=[run.synset_id]), {"run": run.pk, **data})
    assert response.status_code == 201, response.json()
    return response.json()["id"]


def sample(client, pk):
    return client.get(reverse("api:audit-sample", args=[pk]), {"limit": 1000}).json()["results"]


def open_images(client, pk):
    return [row["image"] for row in sample(client, pk) if row["finding"] is None]


def mark(client, pk, labels, status=200):
    data = [{"image": image, "label": label} for image, label in labels.items()]
    response = client.post(reverse("api:audit-marks", args=[pk]), data)
    assert response.status_code == status, response.json()
    return response.json()


def as_the_method_says(images):
    return {image: "yes" if image[1] == "y" else "no" for image in images}


def test_the_papers_caterpillar_cells(api, web, expert, project):
    client = api(expert)
    pk = start(client, crossed(project, expert, {cell: row[0] for cell, row in CATERPILLAR.items()}))
    # The paper's cells have no known images; here four are, to teach the method.
    cells = [cell | {"known": [0, 0, 0]} for cell in Audit.objects.get().cells]
    strata = [{"size": cell["images"], "planned": 100, "cell": n} for n, cell in enumerate(cells)]
    Audit.objects.update(cells=cells, strata=strata)
    left = {cell: ["yes"] * p + ["ambiguous"] * a + ["no"] * n for cell, (_, p, a, n) in CATERPILLAR.items()}
    report = mark(client, pk, {image: left[image[:2]].pop() for image in open_images(client, pk)})

    def line(name):
        rates = report[name]
        return rates["recognised"], *(
            round(100 * rates[k]["value"], 1) for k in ("typical", "false_positives")
        )

    assert (line("method"), line("majority")) == ((441, 69.7, 3.8), (579, 42.1, 41.5))
    assert report["method"]["missed"]["value"] == pytest.approx(12_232 * 0.02 + 297 * 0.08)
    assert report["verdict"] == "better"
    assert report["sentence"].startswith(
        "supervised beats majority vote: it labels about 287 more images rightly"
    )
    text = web(expert).get(reverse("audit", args=[pk])).text
    assert all(
        f"<strong>{figure}</strong>" in text for figure in (441, "69.7%", "3.8%", 579, "42.1%", "41.5%")
    )


def test_the_method_gets_no_credit_for_labels_that_the_run_saw(api, web, expert, run):
    told = as_the_method_says([f"ny{i}" for i in range(16)] + [f"yn{i}" for i in range(29)])
    keys.label(run.synset, expert, resolve_answers(run.synset, list(told.items())), LabelPurpose.REVIEW)
    client, taught = api(expert), factories.run(run.synset, "supervised")
    pk = start(client, taught)
    # Wherever the method was not told, the majority is right.
    report = mark(client, pk, {key: "yes" if key[0] == "y" else "no" for key in open_images(client, pk)})
    assert (report["verdict"], report["gain"]) == ("worse", {"value": -5, "low": -5, "high": -5})
    assert report["known"] == {"images": 49, "majority_wrong": 45}
    line = report["method"]
    assert (line["recognised"], line["known"]) == (8, 18)
    assert (line["false_positives"]["value"], line["missed"]["value"]) == (0.5, 1)
    assert report["majority"]["typical"]["value"] == 1
    page = web(expert).get(reverse("audit", args=[pk])).text
    assert "5 fewer images rightly. That leaves out 45 images" in page and "had 45 of them wrong" in page


@needs_shared
def test_on_bluebirds_the_experts_labels_do_not_make_a_winner(api, expert, project):
    def rows(name):
        return list(csv.reader((SHARED / "crowds" / "bluebirds" / name).read_text().splitlines()))[1:]

    synset, truth = factories.import_rows(project, rows("votes.csv")), dict(rows("truth.csv"))
    told = [(key, truth[key]) for key in synset.key_images.values_list("image__key", flat=True)]
    keys.label(synset, expert, resolve_answers(synset, told), LabelPurpose.REVIEW)
    client = api(expert)
    pk = start(client, factories.run(synset, "supervised"), sample_size=len(truth))
    report = mark(client, pk, {key: truth[key] for key in open_images(client, pk)})
    assert (report["known"]["images"], report["judged"]) == (32, len(truth) - 32)
    assert (report["verdict"], report["gain"]) == ("worse", {"value": -5, "low": -5, "high": -5})


def test_an_audit_before_the_key_images_leads_to_them(api, web, expert, synset):
    label = reverse("label", args=[synset.pk])
    assert f'primary" href="{label}"' in web(expert).get(reverse("audits", args=[synset.pk])).text
    pk = start(api(expert), synset.runs.get(), sample_size=1)
    mark(api(expert), pk, dict.fromkeys(open_images(api(expert), pk), "yes"))
    assert f'primary" href="{label}"' in web(expert).get(reverse("audit", args=[pk])).text


def test_the_sample_is_random_shuffled_and_leaves_out_what_the_run_saw(api, expert, run):
    client = api(expert)
    first, second = (open_images(client, start(client, run, sample_size=10)) for _ in range(2))
    assert Counter(image[:2] for image in first) == {"nn": 10, "ny": 10, "yn": 10, "yy": 4}
    assert not {"yy0", "yy1", "nn0", "nn1"} & {*first, *second}
    assert set(first) != set(second)
    assert sum(a[:2] != b[:2] for a, b in pairwise(first)) > 8
    assert [cell["known"] for cell in reports.of(Audit.objects.all())[0].summary()["cells"]] == [2, 0, 0, 2]


def test_nothing_tells_of_an_unjudged_image(api, web, expert, admin, run):
    pk = start(api(expert), run)
    keys.label(run.synset, admin, resolve_answers(run.synset, [("ny3", "yes")]), LabelPurpose.REVIEW)
    assert all(
        row == {"image": row["image"], "url": None, "finding": None} for row in sample(api(expert), pk)
    )
    items = web(expert).get(reverse("audit-judge", args=[pk])).context["screen"]["items"]
    assert len(items) == 92
    assert not any(value for item in items for name, value in item.items() if name not in ("id", "text"))
    assert [cell["unseen"] for cell in mark(api(expert), pk, {"ny3": "unseen"})["cells"]] == [None] * 4


def test_intervals_narrow_and_the_verdict_waits_for_the_last_image(api, expert, run):
    client = api(expert)
    pk = start(client, run, sample_size=15)
    images, widths = sorted(open_images(client, pk), key=lambda image: int(image[2:])), []
    for batch in (images[:10], images[10:-1], images[-1:]):
        report = mark(client, pk, as_the_method_says(batch))
        widths.append(report["majority"]["typical"]["high"] - report["majority"]["typical"]["low"])
        assert report["verdict"] == ("better" if batch == images[-1:] else None)
    assert widths[0] > widths[1] >= widths[2] > 0
    assert json.loads(json.dumps(reports.of(Audit.objects.all())[0].summary())) == report


@pytest.mark.parametrize(
    ("says", "size", "verdict", "words"),
    [
        (
            lambda image: image[0],
            100,
            "worse",
            "is worse than majority vote: it labels 50 fewer images rightly.",
        ),
        (lambda image: image[1], 1, "can't tell", "can't tell whether supervised beats majority vote"),
        (lambda image: "a", 100, "can't tell", "equally many"),
        (lambda image: "u", 100, "can't tell", "too many images could not be seen"),
    ],
)
def test_other_verdicts(api, web, expert, run, says, size, verdict, words):
    client, labels = api(expert), {"y": "yes", "n": "no", "a": "ambiguous", "u": "unseen"}
    pk = start(client, run, sample_size=size)
    report = mark(client, pk, {image: labels[says(image)] for image in open_images(client, pk)})
    assert report["verdict"] == verdict and words in report["sentence"]
    assert web(expert).get(reverse("audit", args=[pk])).status_code == 200


def test_an_unseen_image_is_replaced_from_its_cell_and_the_size_holds(api, expert, run):
    client = api(expert)
    pk = start(client, run, sample_size=5)
    drawn = open_images(client, pk)
    dead = next(image for image in drawn if image.startswith("yn"))
    assert mark(client, pk, {dead: "unseen"})["planned"] == 19
    (stand_in,) = set(open_images(client, pk)) - set(drawn)
    assert stand_in.startswith("yn")
    mark(client, pk, {dead: "cleared"})
    assert open_images(client, pk) == drawn

    mark(client, pk, {dead: "unseen"})
    mark(client, pk, {stand_in: "yes"})
    cell = mark(client, pk, {dead: "no"})["cells"][2]
    assert (cell["planned"], cell["positive"], cell["negative"]) == (5, 0, 1)
    assert mark(client, pk, {"yy2": "unseen"})["cells"][3]["planned"] == 3  # Its cell has no other left.


def test_marks_correct_final_labels_and_train_nothing(api, expert, run):
    before = verdicts.training_labels(run.synset)
    report = mark(api(expert), start(api(expert), run), {"nn7": "yes"})
    synset = Synset.objects.visible().get()
    assert final_labels(synset)["nn7"] == "yes"
    assert not report["stale"] and (verdicts.training_labels(synset) == before).all()


@pytest.mark.parametrize("first", ["yes", "no"])
@pytest.mark.parametrize("then", ["cleared", "unseen"])
def test_taking_a_mark_back_leaves_the_label_given_in_review(api, expert, run, first, then):
    keys.label(run.synset, expert, resolve_answers(run.synset, [("nn7", "yes")]), LabelPurpose.REVIEW)
    pk = start(api(expert), run)
    mark(api(expert), pk, {"nn7": first, "nn8": "yes"})
    mark(api(expert), pk, {"nn7": then, "nn8": then})
    verdict, *others = run.synset.verdicts.filter(image__key__in=["nn7", "nn8"]).order_by("image__key")
    assert [other.mark for other in others] == ["unseen"] * (then == "unseen")
    assert (verdict.image.key, verdict.choice.name, verdict.trains) == ("nn7", "yes", True)


def test_the_cells_do_not_give_away_the_last_image(api, web, expert, run):
    pk = start(api(expert), run, sample_size=3)
    report = mark(api(expert), pk, as_the_method_says(open_images(api(expert), pk)[1:]))
    assert report["judged"] == 11
    assert {cell[name] for cell in report["cells"] for name in ("judged", "positive", "negative")} == {None}
    assert "cells" not in web(expert).get(reverse("audit", args=[pk])).text


def test_experts_who_disagree_make_an_image_ambiguous(api, expert, admin, run):
    pk = start(api(expert), run)
    mark(api(expert), pk, {"nn7": "yes"})
    assert mark(api(admin), pk, {"nn7": "no"})["cells"][0]["ambiguous"] == 1
    assert run.synset.verdicts.get(image__key="nn7").mark == "disputed"
    assert mark(api(admin), pk, {"nn7": "cleared"})["cells"][0]["positive"] == 1


def test_judges_start_apart_and_are_told_when_they_differ(api, web, expert, admin, run):
    pk = start(api(expert), run)
    address = reverse("audit-judge", args=[pk])
    first, second = (web(user).get(address).context["screen"]["items"][0]["id"] for user in (expert, admin))
    assert first != second
    yes, no = (str(run.synset.choices.get(name=name).pk) for name in ("yes", "no"))
    assert web(expert).post(address, {"image": first, "answer": yes}).json()["notice"] == ""
    assert web(admin).post(address, {"image": first, "answer": no}).json()["notice"] == judges.DIFFERENCE
    web(admin).post(
        address, {"image": first, "answer": yes, "given": "1000"}
    )  # It had waited in a closed tab.
    assert "Judges differ on 1 image" in web(expert).get(reverse("audit", args=[pk])).text


def test_the_report_exports_the_run_that_it_audited(api, web, expert, run):
    pk = start(api(expert), run)
    mark(api(expert), pk, as_the_method_says(open_images(api(expert), pk)))
    export = f"{reverse('export', args=[run.synset_id])}?run={run.pk}"
    assert f'href="{export}"' in web(expert).get(reverse("audit", args=[pk])).text
    assert f"run={run.pk}&" in web(expert).get(export).context["download_url"]
    scheduler.choose(run.synset, run)
    assert "run=" not in web(expert).get(export).context["download_url"]


def test_it_measures_the_run_as_it_was(api, expert, run):
    client = api(expert)
    pk = start(client, run)
    before = mark(client, pk, {"ny3": "yes"})
    keys.label(run.synset, expert, resolve_answers(run.synset, [("ny3", "no")]), LabelPurpose.REVIEW)
    exclusions.start(run.synset, Worker.objects.get(key="good"), True, user=expert)
    factories.drain()
    assert client.get(reverse("api:audit", args=[pk])).json() == before | {"stale": True}
    assert "nn7" not in final_labels(Synset.objects.visible().get())
    assert mark(client, pk, as_the_method_says(open_images(client, pk)))["verdict"] == "better"


def test_it_holds_on_to_its_run_but_not_to_the_project(api, expert, project, run):
    mark(api(expert), start(api(expert), run), {"nn7": "yes"})
    with pytest.raises(RestrictedError):
        run.delete()
    project.delete()
    assert not Audit.objects.exists()


@pytest.fixture
def breeds(project):
    rows = [(f"{name}{i}", "w", name) for name in ("akita", "collie", HOSTILE) for i in range(3)]
    return factories.run(factories.import_rows(project, rows, name=HOSTILE), "sens-spec")


def test_one_choice_against_the_rest(api, expert, breeds):
    client = api(expert)
    pk = start(client, breeds, choice="Collie")
    labels = {row["image"]: row["label"] for row in next(RunLabels(breeds).chunks()).records()}
    report = mark(client, pk, labels | {"akita0": "collie", "collie0": HOSTILE})
    assert [(cell["images"], cell["positive"]) for cell in report["cells"]] == [
        (6, 1),
        (0, 0),
        (0, 0),
        (3, 2),
    ]
    assert "the very same images" in report["sentence"]


def test_with_no_choice_each_side_is_judged_on_its_own_labels(api, web, expert, project):
    rows = [(f"{name}{i}", "good", name) for name in ("akita", "collie", "pug") for i in range(8)]
    rows += [(f"akita{i}", worker, "pug") for i in range(6) for worker in ("bad1", "bad2")]
    synset, client = factories.import_rows(project, rows), api(expert)
    keys.label(synset, expert, resolve_answers(synset, [("akita0", "akita"), ("akita1", "akita")]))
    run = factories.run(synset, "supervised")
    labels = {row["image"]: row["label"] for row in next(RunLabels(run).chunks()).records()}
    assert all(label == image[:-1] for image, label in labels.items())
    pk = start(client, run)
    # Of the four that it overturns, two are right, one is the majority's, and one is neither's.
    truth = labels | {"akita2": "pug", "akita3": "collie", "pug0": "collie"}
    report = mark(client, pk, {image: truth[image] for image in open_images(client, pk)})
    assert (report["choice"], report["gain"]["value"], report["error_rate"]["value"]) == (None, 1, 3 / 22)
    assert [report[side]["false_positives"]["value"] for side in ("method", "majority")] == [3 / 22, 4 / 22]
    assert report["known"] == {"images": 2, "majority_wrong": 2}
    assert {row["image"]: row["finding"] for row in sample(client, pk)}["akita3"] == "collie"
    assert "Definitely wrong" in web(expert).get(reverse("audit", args=[pk])).text


def test_one_sample_gives_the_error_rate_too(api, web, expert, run):
    client = api(expert)
    address = web(expert).post(reverse("audits", args=[run.synset_id]), {"run": run.pk, "sample_size": 92})
    pk = Audit.objects.get().pk
    assert address.url == reverse("audit-judge", args=[pk])
    report = mark(client, pk, as_the_method_says(open_images(client, pk)) | {"nn7": "yes", "ny3": "no"})
    assert (report["error_rate"]["value"], report["gain"]["value"]) == (2 / 92, 48)
    page = web(expert).get(reverse("audit", args=[pk])).text
    assert "2.2% of the run&#x27;s labels are wrong" in page and "beats majority vote" in page
    assert 'title="nn7"' in page
    assert ExpertLabel.objects.filter(source=LabelPurpose.AUDIT).count() == 92


def test_the_smallest_sample_still_reaches_every_cell(api, web, expert, run):
    web(expert).post(reverse("audits", args=[run.synset_id]), {"run": run.pk, "sample_size": 1})
    report = api(expert).get(reverse("api:audit", args=[Audit.objects.get().pk])).json()
    assert [cell["planned"] for cell in report["cells"]] == [1, 1, 1, 1]


def change_choices(synset, **changes):
    by_name = {choice.name: choice.pk for choice in synset.choices.all()}
    edits = [{"id": by_name[name], "name": name} | change for name, change in changes.items()]
    choices.edit(Synset.objects.get(pk=synset.pk), edits, user=None)
    factories.drain()


def test_marks_follow_renamed_merged_and_ignored_choices(api, web, expert, breeds):
    client, synset = api(expert), breeds.synset
    pk, akita = start(client, breeds, choice="collie"), synset.choices.get(name="akita").pk
    change_choices(synset, collie={"name": "sheepdog"})
    report = mark(client, pk, {"akita0": "sheepdog"})
    assert (report["choice"], report["cells"][0]["positive"]) == ("sheepdog", 1)
    assert synset.verdicts.get(image__key="akita0").choice.name == "sheepdog"

    change_choices(synset, sheepdog={"merged_into": akita})
    cell = mark(client, pk, {"collie0": "collie", "collie1": "akita"})["cells"][3]
    assert (cell["positive"], cell["negative"]) == (1, 1)
    assert synset.verdicts.get(image__key="collie0").choice_id == akita

    change_choices(synset, akita={"ignored": True})
    drawn = Audit.objects.get().sample.get(image__key="akita1")
    reply = web(expert).post(reverse("audit-judge", args=[pk]), {"image": drawn.pk, "answer": akita})
    assert reply.json()["notice"] == views.UNCORRECTED and "akita1" not in open_images(client, pk)


def test_a_deleted_audit_leaves_its_corrections_and_nothing_else(api, admin, run):
    client, arrays = api(admin), Arrays.objects.count()
    keys.label(run.synset, admin, resolve_answers(run.synset, [("nn8", "no")]), LabelPurpose.REVIEW)
    pk = start(client, run)
    mark(client, pk, {"nn7": "yes", "nn8": "unseen"})
    assert client.delete(reverse("api:audit", args=[pk])).status_code == 204
    assert [label.image.key for label in ExpertLabel.objects.filter(source=LabelPurpose.AUDIT)] == ["nn7"]
    assert Arrays.objects.count() == arrays


def test_bad_requests_store_nothing(api, web, expert, run):
    client, url = api(expert), reverse("api:audits", args=[run.synset_id])
    for data in (
        {"sample_size": 0},
        {"sample_size": 10**30},
        {"run": 10**6},
        {"choice": "maybe"},
        {"choice": "\0"},
        [],
    ):
        assert client.post(url, data).status_code == 400
    assert web(expert).post(reverse("audits", args=[run.synset_id]), {"run": "\0"}).status_code == 400
    assert not Audit.objects.exists()
    pk = start(client, run)
    assert "Item 2" in mark(client, pk, {"nn7": "yes", "nn0": "yes"}, 400)["detail"]
    assert "not a label" in mark(client, pk, {"nn7": "yes", "nn8": "maybe"}, 400)["detail"]
    assert (
        web(expert).post(reverse("audit-judge", args=[pk]), {"image": 10**6, "answer": "unseen"}).status_code
        == 400
    )
    assert len(open_images(client, pk)) == 92


def test_hostile_text_stays_text(api, web, expert, breeds):
    pk = start(api(expert), breeds, choice=HOSTILE)
    for name, arg in (("audits", breeds.synset_id), ("audit", pk), ("audit-judge", pk)):
        text = web(expert).get(reverse(name, args=[arg])).text
        assert "&lt;img src=x" in text and "<img src=x" not in text


def test_queries_do_not_grow_with_the_data(web, expert, run):
    def queries(size):
        audit, counts = samples.start(run, sample_size=size, user=expert), []
        judgements.judge(audit, expert, {row.pk: "ambiguous" for row in audit.sample.all()})
        client = web(expert)
        for name, arg in (("audits", run.synset_id), ("audit", audit.pk), ("audit-judge", audit.pk)):
            with CaptureQueriesContext(connection) as captured:
                assert client.get(reverse(name, args=[arg])).status_code == 200
            counts.append(len(captured))
        return counts

    few = queries(4)
    factories.run(run.synset, "tag")
    assert queries(30) == few
