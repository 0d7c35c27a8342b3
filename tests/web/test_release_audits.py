import pytest
from django.urls import reverse
from django.utils.html import escape

from crowdweb.experts.audits import judges, measured
from crowdweb.experts.audits.models import Audit
from crowdweb.runs import scheduler
from crowdweb.synsets.models import Arrays
from tests import factories
from tests.releasing import agreed, freeze, overrule, queries, walk
from tests.web import synsets, test_audits
from tests.web.test_releases import HOSTILE, fetch

BREEDS = ("akita", "collie", "pug")
TRUTH = {
    "cat": {f"{i:02}": "yes" if i < 20 else "no" for i in range(40)},
    "dog": {f"{i:02}": BREEDS[i % 3] for i in range(10)},
}


@pytest.fixture
def release(project, expert):
    """Five of its 50 labels are wrong, and one of those is the expert's."""
    cat = agreed(project, TRUTH["cat"] | dict.fromkeys(["20", "21", "22"], "yes"))
    agreed(project, TRUTH["dog"] | {"00": "pug"}, "dog")
    overrule(cat, expert, {"00": "no"})
    return freeze(project)


def start(client, release, size):
    response = client.post(reverse("api:release-audits", args=[release.pk]), {"sample_size": size})
    assert response.status_code == 201, response.json()
    return response.json()["id"]


def waiting(client, pk):
    rows = walk(client, reverse("api:release-audit-sample", args=[pk]))
    return [(row["synset"], row["image"]) for row in rows if row["finding"] is None]


def mark(client, pk, labels, status=200):
    data = [{"synset": synset, "image": image, "label": label} for (synset, image), label in labels.items()]
    response = client.post(reverse("api:release-audit-marks", args=[pk]), data)
    assert response.status_code == status, response.json()
    return response.json()


def truly(pairs):
    return {(synset, image): TRUTH[synset][image] for synset, image in pairs}


def test_it_measures_the_labels_as_released_and_changes_nothing_of_the_release(
    api, web, expert, project, release
):
    client, card = api(expert), reverse("api:release-card", args=[release.pk])
    before = fetch(client, project, "csv").getvalue(), client.get(card).getvalue()
    assert "has not been measured" in web(expert).get(release.get_absolute_url()).text
    pk = start(client, release, 200)
    report = mark(client, pk, truly(waiting(client, pk)) | {("cat", "39"): "ambiguous"})
    assert report["error_rate"] == {"value": 0.1, "low": 0.1, "high": 0.1}
    assert (report["ambiguous"]["value"], report["judged"], report["complete"]) == (0.02, 50, True)
    classes = {(row["synset"], row["label"]): row for row in report["classes"]}
    assert classes["cat", "yes"]["precision"]["value"] == 19 / 22
    assert classes["cat", "yes"]["recall"]["value"] == 19 / 20
    assert (classes["dog", "pug"]["precision"], classes["dog", "pug"]["labelled"]) == (None, 4)
    assert (fetch(client, project, "csv").getvalue(), client.get(card).getvalue()) == before

    paragraph = client.get(reverse("api:release", args=[release.pk])).json()["paragraph"]
    for words in (
        "150 votes by 3 workers",
        "alpha = 1.00",
        "“auto”",
        "gave 1 label",
        "10.0% of labels are wrong",
    ):
        assert words in paragraph
    assert escape(paragraph) in web(expert).get(release.get_absolute_url()).text
    page = web(expert).get(reverse("audit", args=[pk])).text
    assert "5 wrong labels in the sample" in page and "too small for 3 other classes" in page
    today = walk(client, reverse("api:project-labels", args=[project.pk]))
    assert all(row["label"] == TRUTH[row["synset"]][row["image"]] for row in today)


def test_a_sample_is_blind_and_has_no_rate_to_quote_before_its_end(api, web, expert, release):
    client = api(expert)
    pk = start(client, release, 30)
    rows = walk(client, reverse("api:release-audit-sample", args=[pk]) + "?limit=7")
    assert len({(row["synset"], row["image"]) for row in rows}) == 30
    assert all(set(filter(row.get, row)) == {"synset", "synset_key", "image"} for row in rows)
    items = web(expert).get(reverse("audit-judge", args=[pk])).context["screen"]["items"]
    assert not any(item["answer"] or item["others"] for item in items)
    drawn = waiting(client, pk)
    assert drawn != waiting(client, start(client, release, 30))

    report = mark(client, pk, truly(drawn[1:]))
    assert (report["complete"], report["classes"]) == (False, [])
    assert "has not been measured" in web(expert).get(release.get_absolute_url()).text
    rate = (report := mark(client, pk, truly(drawn[:1])))["error_rate"]
    assert rate["low"] <= rate["value"] < rate["high"]
    assert report["sentence"] == (
        f"{rate['value']:.1%} of labels are wrong (95% interval {100 * rate['low']:.1f} to "
        f"{100 * rate['high']:.1f}), from 30 blind judgements."
    )


def test_an_unseen_image_is_replaced_and_counted(api, web, expert, release):
    client = api(expert)
    pk = start(client, release, 5)
    drawn = waiting(client, pk)
    # The expert's label is a stratum of its own, and has no stand-in.
    unseen = next(pair for pair in drawn if pair != ("cat", "00"))
    report = mark(client, pk, {unseen: "unseen"})
    assert (report["planned"], report["unseen"], len(set(waiting(client, pk)) - set(drawn))) == (5, 1, 1)
    mark(client, pk, {unseen: "cleared"})
    assert waiting(client, pk) == drawn

    while left := waiting(client, pk):
        report = mark(client, pk, dict.fromkeys(left, "unseen"))
    assert (report["unseen"], report["error_rate"]["value"]) == (50, None)
    assert "none of the sampled images" in web(expert).get(reverse("audit", args=[pk])).text
    assert "has not been measured" in web(expert).get(release.get_absolute_url()).text


def test_judges_start_apart_and_are_told_when_they_differ(web, api, expert, admin, release):
    pk = start(api(expert), release, 20)
    address = reverse("audit-judge", args=[pk])
    first, second = (web(user).get(address).context["screen"]["items"][0]["id"] for user in (expert, admin))
    assert first != second

    def answer(user, value, **more):
        reply = web(user).post(address, {"image": first, "answer": value, **more}).json()
        return reply["notice"], *next((i["answer"], i["others"]) for i in reply["items"] if i["id"] == first)

    assert answer(expert, "0") == ("", "0", "")
    assert answer(admin, "1") == (judges.DIFFERENCE, "1", judges.DIFFERS)
    assert "Judges differ on 1 image" in web(expert).get(reverse("audit", args=[pk])).text
    assert answer(admin, "0") == ("", "0", "")
    assert answer(admin, "1", given="1000")[1] == "0"  # It had waited in a closed tab.
    assert web(admin).post(address, {"image": first, "answer": "7"}).status_code == 400


def test_it_outlives_the_synsets_and_leaves_nothing_when_deleted(api, admin, project, release):
    client, arrays = api(admin), Arrays.objects.count()
    pk = start(client, release, 50)
    project.synsets.update(snapshot=None)
    assert mark(client, pk, truly(waiting(client, pk)))["error_rate"]["value"] == 0.1
    assert client.delete(reverse("api:release-audit", args=[pk])).status_code == 204
    assert (Audit.objects.count(), Arrays.objects.count()) == (0, arrays)


def test_its_marks_survive_the_deletion_of_a_synset(api, expert, admin, project, release):
    client, cat = api(admin), project.synsets.get(key="cat")
    pk = start(client, release, 50)
    mark(api(expert), pk, {("cat", "01"): "no"})
    before = mark(client, pk, truly(waiting(client, pk)) | {("cat", "01"): "yes"})
    assert client.delete(f"/api/v1/synsets/{cat.pk}/?confirm=cat").status_code == 202
    factories.drain()
    assert not project.synsets.filter(pk=cat.pk).exists() and before["disputed"] == 1
    assert client.get(reverse("api:release-audit", args=[pk])).json() == before


@pytest.mark.parametrize("names_only", [False, True])
def test_marks_follow_choices_that_were_renamed_or_merged(api, expert, project, release, names_only):
    client, dog = api(expert), project.synsets.get(key="dog")
    for part in release.parts.all() if names_only else ():
        del part.card["choice_ids"]
        part.save()
    akita = dog.choices.get(name="akita").pk
    test_audits.change_choices(dog, collie={"name": "sheepdog"}, pug={"merged_into": akita})
    pk = start(client, release, 50)
    mark(client, pk, {("dog", "03"): "collie", ("dog", "06"): "sheepdog", ("dog", "01"): "pug"})
    corrected = dict(dog.verdicts.values_list("image__key", "choice__name"))
    assert corrected == {"03": "sheepdog", "06": "sheepdog", "01": "akita"}


def test_the_same_sample_compares_it_with_majority_vote(api, web, expert, project):
    run, client = test_audits.crossed(project, expert, {"nn": 40, "ny": 20, "yn": 30, "yy": 6}), api(expert)
    scheduler.choose(run.synset, run)
    pk = start(client, freeze(project), 96)
    said = {(synset, image): "yes" if image[1] == "y" else "no" for synset, image in waiting(client, pk)}
    assert mark(client, pk, {("cat", "ny3"): "yes"})["comparison"] is None
    report = mark(client, pk, said | {("cat", "ny3"): "no"})
    found = report["comparison"]
    assert (report["error_rate"]["value"], found["gain"]["value"], found["verdict"]) == (1 / 96, 48, "better")
    assert (found["method"]["recognised"], found["method"]["false_positives"]["value"]) == (24, 1 / 24)
    assert "The release beats majority vote" in web(expert).get(reverse("audit", args=[pk])).text
    assert client.get(reverse("api:audit", args=[pk])).status_code == 404


def test_bad_marks_store_nothing(api, expert, project, release):
    client = api(expert)
    for size in (0, 10**9, "many"):
        assert (
            client.post(reverse("api:release-audits", args=[release.pk]), {"sample_size": size}).status_code
            == 400
        )
    pk, good = start(client, release, 50), {("cat", "01"): "YES"}
    assert (
        "Item 2: 'yes' is not a label of 'dog'"
        in mark(client, pk, good | {("dog", "01"): "yes"}, 400)["detail"]
    )
    assert "not in this audit's sample" in mark(client, pk, good | {("dog", "39"): "pug"}, 400)["detail"]
    assert len(waiting(client, pk)) == 50
    assert mark(client, pk, {(project.synsets.get(key="dog").pk, "01"): "collie"})["judged"] == 1
    release.parts.update(name="same")
    assert "`synset_key`" in mark(client, pk, {("same", "02"): "yes"}, 400)["detail"]
    both = [{"synset": "same", "synset_key": "cat", "image": "02", "label": "yes"}]
    assert client.post(reverse("api:release-audit-marks", args=[pk]), both).json()["judged"] == 2


def test_hostile_text_stays_text_and_queries_do_not_grow(api, web, expert, project):
    counts = []
    for size in (2, 6):
        for number in range(size):
            agreed(project, {HOSTILE: HOSTILE, "b": "no"}, f"{HOSTILE} {number}")
        release = freeze(project, f"{HOSTILE} {size}")
        pk = start(api(expert), release, 50)
        mark(api(expert), pk, dict.fromkeys(waiting(api(expert), pk), "no"))
        pages = [
            release.get_absolute_url(),
            *(reverse(n, args=[pk]) for n in ("audit", "audit-judge")),
        ]
        assert not any("<script>alert" in web(expert).get(page).text for page in pages)
        counts.append([queries(web(expert), page) for page in pages])
    assert counts[0] == counts[1]


@pytest.mark.parametrize("audited", ["the run", "a release"])
def test_review_learns_how_many_labels_are_wrong(api, expert, project, audited):
    """The crowd is unanimous, so the run expects next to no error."""
    labels = {f"{i:02}": BREEDS[i % 3] for i in range(30)}
    synset, client = agreed(project, labels), api(expert)
    run, truth = synset.runs.get(), labels | dict.fromkeys(["00", "01", "03"], "pug")
    assert measured.wrong_labels(run) is None
    if audited == "the run":
        test_audits.mark(client, test_audits.start(client, run, choice="collie"), truth)
    else:
        mark(
            client, start(client, freeze(project), 30), {("cat", key): label for key, label in truth.items()}
        )
    found = measured.wrong_labels(run)
    assert (found.value, found.low, found.high, found.found, found.own) == (3, 3, 3, 3, True)
    assert "measured 3 wrong labels, from 30 blind judgements" in found.sentence
    overrule(synset, expert, {"05": "akita"})
    assert not measured.wrong_labels(factories.run(synset, "auto")).own
    assert measured.wrong_labels(factories.run(synset, "majority")) is None


def test_a_synset_with_few_judgements_gets_its_part_of_the_releases_errors(api, expert, project, release):
    client = api(expert)
    pk = start(client, release, 50)
    mark(client, pk, truly(waiting(client, pk)))
    cat, dog = (measured.wrong_labels(synset.runs.latest("pk")) for synset in project.synsets.order_by("pk"))
    assert (cat.value, cat.found) == (4, 4)
    assert 0 < dog.value < 5 and "10.0% of all its labels wrong" in dog.sentence


def test_new_cards_hold_alpha(synset, project):
    release = freeze(project)
    assert release.card["alpha"] == release.parts.get().card["alpha"] == synset.current.alpha < 1
    assert release.card["counts"]["workers"] == synset.current.worker_count


def test_labels_and_marks_take_the_key_that_votes_use(api, admin, project):
    client = api(admin)
    synsets.add(client, synsets.create(client, project), synsets.pictures("all/7.png", "all/8.png"))
    cat = agreed(project, {"7": "yes", "8": "no"})
    both = [{"image": key, "label": "no"} for key in ("8", "all/8.png")]
    assert client.post(f"/api/v1/synsets/{cat.pk}/expert-labels/", both).json()["saved"] == 1
    pk = start(client, freeze(project), 2)
    assert sorted(waiting(client, pk)) == [("cat", "all/7.png"), ("cat", "all/8.png")]
    mark(client, pk, {("cat", "9"): "no"}, status=400)
    assert mark(client, pk, {("cat", "7"): "no", ("cat", "8"): "no"})["error_rate"]["value"] == 0.5
