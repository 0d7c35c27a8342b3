"""An image's page, the queue, overruling, disputes and undo."""

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.urls import reverse

from aggregation import aggregate
from crowdweb.experts.answers import resolve_answers
from crowdweb.experts.labelling import keys
from crowdweb.experts.models import ExpertLabel, LabelPurpose
from crowdweb.runs import scheduler
from crowdweb.runs.labels import final_run
from crowdweb.synsets.models import Image, Worker
from tests import factories
from tests.web.test_review_runs import shown, walk
from tests.web.test_runs import PETS, change_choice, finals, say

JSON = {"Accept": "application/json"}


@pytest.fixture
def pets(project):
    synset = factories.import_rows(project, PETS, "pets")
    scheduler.choose(synset, factories.run(synset, "majority"))
    return synset


def judge(client, synset, labels, **fields):
    """As the gallery's script does it."""
    answers = resolve_answers(synset, list(labels.items()))
    data = {"image": [pk for pk, _ in answers], "answer": [answer.value for _, answer in answers]}
    return client.post(reverse("judge", args=[synset.pk]), data | fields, headers=JSON)


def undo(client, synset, action):
    return client.post(reverse("undo", args=[synset.pk]), {"action": action}, headers=JSON)


def image_page(synset, key):
    return reverse("image", args=[synset.pk, Image.objects.get(image_set=synset.image_set_id, key=key).pk])


def test_an_image_shows_each_vote_with_the_runs_weight(synset, crowd, viewer, api, web):
    run, result, votes = (
        factories.run(synset, "tag", window=8),
        aggregate(crowd.votes, "tag", window=8),
        crowd.votes,
    )
    key, own = votes.images[5], votes.image == 5
    found = api(viewer).get(f"/api/v1/synsets/{synset.pk}/image/", {"image": key, "run": run.pk}).json()
    wanted = zip(votes.worker[own], votes.choice[own], result.weights[own], strict=True)
    assert {vote["worker"]: (vote["label"], vote["weight"]) for vote in found["votes"]} == {
        votes.workers[w]: (votes.choices[c], pytest.approx(weight, abs=1e-5)) for w, c, weight in wanted
    }
    assert found["final"] == finals(synset)[key]
    assert {row["method"]: row["label"] for row in found["runs"]}["tag"] == result.labels[key]
    sides = web(viewer).get(image_page(synset, key), {"run": run.pk}).context["why"].rows
    assert sum(side.weight or 0 for side in sides) == pytest.approx(result.weights[own].sum(), abs=1e-4)


def test_votes_that_do_not_count_say_why(project, viewer, api, web):
    header = ("image", "worker", "label", "time", "status")
    rows = [
        ("a", "steady", "yes", "2020-01-01 10:00", "Approved"),
        ("a", "twice", "yes", "2020-01-01 12:00", "Approved"),
        ("a", "twice", "no", "2020-01-01 11:00", "Approved"),
        ("a", "cheat", "no", "2020-01-01 10:00", "Rejected"),
        ("a", "banned", "no", "2020-01-01 10:00", "Approved"),
        ("a", "unsure", "maybe", "2020-01-01 10:00", "Approved"),
        ("a", "late", "no", "2020-01-01 10:00", "Submitted"),
        ("b", "cheat", "no", "2020-01-01 10:00", "Rejected"),
    ]
    synset = factories.import_text(project, factories.to_csv(rows, header), synset="cat").synsets.get()
    later = [("a", "late", "no", "2020-01-01 10:00", "Rejected")]
    factories.import_text(project, factories.to_csv(later, header), synset="cat")
    synset.refresh_from_db()
    synset.exclusions.create(worker=Worker.objects.get(key="banned"))
    change_choice(synset, "maybe", ignored=True)

    found = api(viewer).get(f"/api/v1/synsets/{synset.pk}/image/", {"image": "a"}).json()
    assert {(vote["worker"], vote["label"], vote["uncounted"]) for vote in found["votes"]} == {
        ("steady", "yes", None),
        ("twice", "yes", None),
        ("twice", "no", "repeat"),
        ("cheat", "no", "rejected"),
        ("banned", "no", "excluded"),
        ("unsure", "maybe", "ignored"),
        ("late", "no", "revised"),
        ("late", "no", "rejected"),
    }
    assert found["final"]["votes"] == 2
    assert all((vote["weight"] is None) == bool(vote["uncounted"]) for vote in found["votes"])
    assert "The worker is excluded" in web(viewer).get(image_page(synset, "a")).text
    assert "None of the votes on this image counts" in web(viewer).get(image_page(synset, "b")).text


def test_another_synsets_image_is_not_found(pets, synset, viewer, api, web):
    foreign = Image.objects.get(image_set=pets.image_set_id, key="a")
    assert web(viewer).get(reverse("image", args=[synset.pk, foreign.pk])).status_code == 404
    for key, status in (("a", 404), ("nowhere", 404), ("\0", 400), ("", 400)):
        assert api(viewer).get(f"/api/v1/synsets/{synset.pk}/image/", {"image": key}).status_code == status


def test_the_queue_is_the_least_certain_of_the_unjudged(synset, crowd, expert, api, web):
    address, client = f"/api/v1/synsets/{synset.pk}/queue/?limit=11", api(expert)
    listed = walk(client, address)
    assert sorted(listed, key=lambda row: row["image"]) == list(finals(synset).values())
    assert listed == sorted(listed, key=lambda row: row["probability"])

    order = [row["image"] for row in listed]
    say(synset, expert, dict.fromkeys(order[:40], "ambiguous") | {order[41]: "yes"})
    assert [row["image"] for row in walk(client, address)] == [order[40], *order[42:]]
    first = web(expert).get(reverse("queue", args=[synset.pk]))
    second = web(expert).get(reverse("queue", args=[synset.pk]), {"from": first.context["onward"]})
    assert shown(first) + shown(second) == [order[40], *order[42:89]]


def test_a_run_that_ends_meanwhile_does_not_shift_the_queues_pages(synset, crowd, expert, api):
    first = api(expert).get(f"/api/v1/synsets/{synset.pk}/queue/?limit=11").json()
    judged = {row["image"]: factories.truth_of(crowd)[row["image"]] for row in first["results"]}
    say(synset, expert, judged)
    factories.run(synset, "auto")
    rest = [row["image"] for row in walk(api(expert), first["next"])]
    assert sorted([*judged, *rest]) == list(crowd.votes.images)


def test_a_later_page_of_the_queue_runs_the_final_run_again(synset, expert, web):
    later = f"{reverse('queue', args=[synset.pk])}?run={final_run(synset).pk}&from=48"
    say(synset, expert, {"img001": "yes"})
    chosen = factories.run(synset, "sens-spec")
    scheduler.choose(synset, chosen)
    assert "Run again" not in web(expert).get(later).text
    say(synset, expert, {"img002": "yes"})
    assert reverse("run-repeat", args=[chosen.pk]) in web(expert).get(later).text


def test_the_queue_follows_a_stale_run_to_todays_images(pets, project, viewer, api):
    factories.import_text(project, factories.to_csv([("0", "w0", "dog")]), synset="pets")
    pets.refresh_from_db()
    change_choice(pets, "dog", ignored=True)
    assert [row["image"] for row in walk(api(viewer), f"/api/v1/synsets/{pets.pk}/queue/")] == ["b", "c", "a"]


def test_several_labels_are_saved_and_undone_together(pets, expert, web):
    client, before = web(expert), finals(pets)
    reply = judge(client, pets, {"a": "dog", "b": "cat"}, note="Look at the ears").json()
    assert sorted(image["text"] for image in reply["images"].values()) == ["Expert: cat", "Expert: dog"]
    assert [finals(pets)[key]["label"] for key in "ab"] == ["dog", "cat"]
    assert judge(client, pets, {"a": "dog"}).json()["action"] is None
    assert "Undo all 2" in client.get(reverse("history", args=[pets.pk])).text

    assert undo(client, pets, reply["action"]).json()["message"] == "Undid 2 labels."
    assert [finals(pets)[key]["label"] for key in "ab"] == [before[key]["label"] for key in "ab"]
    history = client.get(reverse("history", args=[pets.pk])).text
    assert history.count("Undone") == history.count("Look at the ears") == 2


def test_only_its_author_undoes_a_label(pets, expert, admin, api):
    action, audited = say(pets, expert, {"a": "dog"}), say(pets, expert, {"b": "cat"}, LabelPurpose.AUDIT)
    address = f"/api/v1/synsets/{pets.pk}/undo/"
    assert api(admin).post(address, {"action": str(action)}).status_code == 400
    assert api(expert).post(address, {"action": str(audited)}).status_code == 400
    assert api(expert).post(address, {"action": str(action)}).json() == {"undone": 1}
    assert api(expert).post(address, {"action": str(action)}).json() == {"undone": 0}


def test_undoing_an_ambiguous_key_image_takes_back_its_stand_in(synset, expert, web):
    before = list(synset.key_images.order_by("pk"))
    action = judge(web(expert), synset, {before[0].image.key: "ambiguous"}).json()["action"]
    assert synset.key_images.count() == len(before) + 1
    undo(web(expert), synset, action)
    assert list(keys.listed(synset)) == before


def test_a_differing_label_opens_a_dispute_which_can_be_settled(pets, expert, admin, web, api):
    judge(web(expert), pets, {"b": "cat", "c": "cat"})
    reply = judge(web(admin), pets, {"b": "kitten", "c": "dog"}).json()
    assert reply["disputed"] == 2 and "Experts now disagree" in reply["message"]
    assert finals(pets)["b"]["label"] == "dog"
    listed = walk(api(admin), f"/api/v1/synsets/{pets.pk}/disputes/?limit=1")
    assert {row["image"]: {(w["expert"], w["label"]) for w in row["labels"]} for row in listed} == {
        "b": {("expert", "cat"), ("admin", "kitten")},
        "c": {("expert", "cat"), ("admin", "dog")},
    }
    assert "expert says cat, admin says kitten" in web(admin).get(image_page(pets, "b")).text

    judge(web(admin), pets, {"b": "kitten"}, settles="on")
    assert (finals(pets)["b"]["label"], finals(pets)["b"]["source"]) == ("kitten", "expert")
    assert shown(web(admin).get(reverse("disputes", args=[pets.pk]))) == ["c"]


def test_a_late_settlement_does_not_wipe_out_the_first(pets, expert, admin, web):
    say(pets, expert, {"b": "cat", "c": "cat"})
    say(pets, admin, {"b": "kitten", "c": "dog"})
    judge(web(admin), pets, {"b": "kitten"}, settles="on")
    assert judge(web(expert), pets, {"b": "cat", "c": "cat"}, settles="on").status_code == 400
    assert judge(web(expert), pets, {"b": "cat"}, settles="on").json()["disputed"] == 1


@pytest.mark.parametrize(
    "fields",
    [
        {"image": []},
        {"image": "x"},
        {"image": "9" * 30},
        {"image": 10**9},
        {"answer": "0"},
        {"answer": ["ambiguous", "unseen"]},
        {"note": "\0"},
        {"note": "x" * 2001},
    ],
)
def test_a_faulty_label_is_refused_with_a_reason(pets, expert, web, fields):
    response = judge(web(expert), pets, {"a": "dog"}, **fields)
    assert response.status_code == 400 and response.json()["message"]
    assert not ExpertLabel.objects.exists()


def test_a_form_goes_back_only_to_this_site(pets, expert, web):
    data = {"image": Image.objects.get(key="a").pk, "answer": "ambiguous"}
    own, queue = image_page(pets, "a"), reverse("queue", args=[pets.pk])
    for back, wanted in ((own, own), ("//example.invalid/", queue), ("home", queue), ("/\nx", queue)):
        assert web(expert).post(reverse("judge", args=[pets.pk]), data | {"next": back}).url == wanted


def addresses(synset, key):
    run, other = final_run(synset), synset.runs.get(method="sens-spec")
    names = ("runs", "disagreements", "compare", "queue", "disputes", "history")
    return [
        *(reverse(name, args=[synset.pk]) for name in names),
        reverse("threshold", args=[run.pk]),
        other.get_absolute_url(),
        f"{run.get_absolute_url()}?from=0&to=0",
        image_page(synset, key),
    ]


def test_hostile_text_stays_text(project, expert, admin, web):
    attack = '"><script>alert(1)</script>'
    rows = [(f"{i}{attack}", f"{w}{attack}", f"{int(i + w > 4)}{attack}") for i in range(6) for w in range(3)]
    synset, key = factories.import_rows(project, rows, attack), f"3{attack}"
    type(synset).objects.update(definition=attack)
    judge(web(expert), synset, {key: f"0{attack}", f"5{attack}": f"0{attack}"}, note=attack)
    judge(web(admin), synset, {key: f"1{attack}"}, note=attack)
    factories.run(synset, "auto"), factories.run(synset, "sens-spec")
    for address in addresses(synset, key):
        text = web(expert).get(address).text
        assert "<script>" not in text and "&lt;script&gt;" in text, address


def test_one_vote_is_enough_for_every_page(project, expert, web):
    synset = factories.import_rows(project, [("a", "w", "yes")])
    factories.run(synset, "sens-spec")
    statuses = {address: web(expert).get(address).status_code for address in addresses(synset, "a")}
    assert set(statuses.values()) <= {200, 400}
    assert all("threshold" in address for address, status in statuses.items() if status == 400)


def test_viewers_see_no_controls(synset, crowd, viewer, web):
    factories.run(synset, "sens-spec")
    for address in addresses(synset, crowd.votes.images[0]):
        content = web(viewer).get(address).text.partition("<main")[2].partition("</main>")[0]
        for harmless in ('<button class="primary">Compare', '<button type="button" class="term'):
            content = content.replace(harmless, "")
        assert content and "<button" not in content, address


def test_queries_do_not_grow_with_the_data(project, expert, admin, web):
    def queries(images, disputed):
        crowd = factories.confused_crowd(images)
        synset = factories.import_crowd(project, crowd, f"of {images}")
        some = crowd.votes.images[:disputed]
        say(synset, expert, dict.fromkeys(some, "yes"))
        say(synset, admin, dict.fromkeys(some, "no"))
        for _ in range(disputed // 4):
            factories.run(synset, "auto", threshold=0.3)
        factories.run(synset, "sens-spec", threshold=0.999)
        client, counts = web(expert), []
        for address in addresses(synset, some[0]):
            with CaptureQueriesContext(connection) as captured:
                assert client.get(address).status_code == 200
            counts.append(len(captured))
        return counts

    small, large = queries(100, 4), queries(900, 20)
    # A finding, such as workers with another definition, costs two queries when it is there.
    assert all(more <= fewer + 2 for fewer, more in zip(small, large, strict=True)), (small, large)
