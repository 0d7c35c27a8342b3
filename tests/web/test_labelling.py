import pytest
from django.urls import reverse

from aggregation import priorities
from crowdweb.accounts.projects.models import Member, Role
from crowdweb.experts.answers import answers_by_name
from crowdweb.experts.labelling import keys, screen
from crowdweb.experts.models import LabelPurpose
from tests import factories
from tests.web.importing import undo


@pytest.fixture
def client(api, expert):
    return api(expert)


def listed(client, synset):
    return client.get(f"/api/v1/synsets/{synset.pk}/key-images/").json()["results"]


def key_list(client, synset):
    return [row["image"] for row in listed(client, synset)]


def post(client, synset, labels, **extra):
    body = [{"image": image, "label": label, **extra} for image, label in labels.items()]
    return client.post(f"/api/v1/synsets/{synset.pk}/expert-labels/", body)


def label_open(client, synset, crowd):
    truth = factories.truth_of(crowd)
    return post(
        client, synset, {r["image"]: truth[r["image"]] for r in listed(client, synset) if not r["label"]}
    )


def test_key_images_are_the_librarys_and_hide_the_votes(client, synset, crowd):
    rows = listed(client, synset)
    assert {row["image"] for row in rows} == {
        crowd.votes.images[i] for i in priorities.most_contentious(crowd.votes.counts)
    }
    assert len(rows) == 32
    assert set(rows[0]) == {"image", "url", "round", "label", "disputed"}


def more_votes(project, prefix):
    rows = [(f"{prefix}{i}", f"w{w}", "yes" if w % 2 else "no") for i in range(5) for w in range(40)]
    factories.import_rows(project, rows)


def test_key_images_are_redrawn_only_until_the_first_label(client, project, synset):
    more_votes(project, "early")
    drawn = key_list(client, synset)
    assert "early0" in drawn
    post(client, synset, {drawn[0]: "yes"})
    more_votes(project, "late")
    assert key_list(client, synset) == drawn


@pytest.mark.parametrize("mark", ["ambiguous", "unseen"])
def test_an_image_with_no_label_is_replaced_until_that_is_taken_back(client, synset, crowd, mark):
    before, votes = key_list(client, synset), crowd.votes
    post(client, synset, {before[3]: mark})
    after = key_list(client, synset)
    assert after[:-1] == before[:3] + before[4:]
    side, contention = votes.majority[votes.images.index(before[3])], priorities.contention(votes.counts)
    rivals = [i for i, key in enumerate(votes.images) if key not in before and votes.majority[i] == side]
    assert after[-1] == votes.images[max(rivals, key=lambda i: (contention[i], -i))]

    post(client, synset, {before[3]: "cleared"})
    assert key_list(client, synset) == before


def test_finishing_starts_the_runs_once(client, synset, crowd):
    first = key_list(client, synset)[0]
    assert post(client, synset, {first: "yes"}).json()["runs"] == []
    answer = label_open(client, synset, crowd).json()
    assert answer["open"] == 0
    factories.drain()
    runs = synset.runs.filter(pk__in=answer["runs"])
    assert {(run.method, run.expert_count) for run in runs} == {
        (name, 32) for name in keys.METHODS_AFTER_ROUND
    }
    assert post(client, synset, {first: "no"}).json()["runs"] == []


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        ({"image": "nowhere", "label": "yes"}, "Item 2: the image 'nowhere' has no votes"),
        ({"image": "img002", "label": "maybe"}, "Item 2: 'maybe' is not a label here"),
        ({"image": "img001", "label": "no"}, "Item 2: the image 'img001' was already given another label"),
        ({"image": "img002"}, "item 2 label: This field is required"),
        ({"image": "a\0", "label": "no"}, "item 2 image: Null characters"),
    ],
)
def test_one_bad_label_stores_none(client, synset, bad, cause):
    response = client.post(
        f"/api/v1/synsets/{synset.pk}/expert-labels/", [{"image": "img001", "label": "yes"}, bad]
    )
    assert response.status_code == 400
    assert cause in response.json()["detail"]
    assert not synset.expert_labels.exists()


def test_a_label_sent_twice_is_stored_once(client, synset):
    post(client, synset, {"img001": "YES "})
    synset.refresh_from_db()
    revision = synset.revision
    post(client, synset, {"img001": "yes"})
    synset.refresh_from_db()
    history = client.get(f"/api/v1/synsets/{synset.pk}/expert-labels/").json()["results"]
    assert [(row["image"], row["label"], row["expert"]) for row in history] == [("img001", "yes", "expert")]
    assert synset.revision == revision


def test_two_experts_dispute_until_one_settles(client, api, viewer, synset):
    Member.objects.filter(user=viewer).update(role=Role.EXPERT)
    first = key_list(client, synset)[0]
    post(client, synset, {first: "yes"})
    post(api(viewer), synset, {first: "no"})
    assert (listed(client, synset)[0]["label"], listed(client, synset)[0]["disputed"]) == (None, True)
    post(client, synset, {first: "no"}, settles=True)
    assert (listed(client, synset)[0]["label"], listed(client, synset)[0]["disputed"]) == ("no", False)
    assert synset.expert_labels.count() == 3
    post(api(viewer), synset, {first: "yes"}, settles=True)
    assert listed(client, synset)[0]["disputed"], "With nothing to settle, it must not overwrite."


def test_each_label_of_a_list_has_its_own_note_and_settles_or_not(client, api, admin, synset):
    first, second = key_list(client, synset)[:2]
    post(client, synset, {first: "yes", second: "yes"})
    post(api(admin), synset, {first: "no", second: "no"})
    address = f"/api/v1/synsets/{synset.pk}/expert-labels/"
    body = [
        {"image": first, "label": "yes", "note": "Whiskers", "settles": True},
        {"image": second, "label": "yes", "note": "Ears"},
    ]
    action = client.post(address, body).json()["action"]
    saved = [row for row in client.get(address).json()["results"] if row["action"] == action]
    assert [(row["note"], row["settles"]) for row in saved] == [("Whiskers", True), ("Ears", False)]
    assert [row["disputed"] for row in listed(client, synset)[:2]] == [False, True]


def test_an_audits_mark_leaves_a_key_image_open(client, expert, synset):
    yes = answers_by_name(synset)["yes"]
    keys.label(synset, expert, [(synset.key_images.earliest("pk").image_id, yes)], LabelPurpose.AUDIT)
    first = listed(client, synset)[0]
    assert (first["label"], keys.open_count(synset)) == (None, 32)
    assert post(client, synset, {first["image"]: "yes"}).json()["open"] == 31


def test_a_choice_named_ambiguous_is_a_choice(client, project):
    synset = factories.import_rows(project, [("a", "w1", "Ambiguous"), ("a", "w2", "clear")])
    post(client, synset, {"a": "ambiguous"})
    assert listed(client, synset)[0]["label"] == "Ambiguous"


def test_further_rounds_say_what_they_changed(client, synset, crowd):
    url = f"/api/v1/synsets/{synset.pk}/rounds/"
    assert "Finish this round first" in client.post(url).json()["detail"]
    label_open(client, synset, crowd)
    assert "fresh run" in client.post(url).json()["detail"]
    factories.drain()
    before = synset.runs.final_first().first().results.read("images")

    assert client.post(url).json() == {
        "outlook": None,
        "corrected": None,
        "round": 2,
        "open": 16,
        "changed": None,
        "other_labels": 0,
        "settled": False,
    }
    assert len(set(key_list(client, synset))) == 48
    label_open(client, synset, crowd)
    factories.drain()
    after = synset.runs.final_first().first().results.read("images")
    changed = sum(a["label"] != b["label"] and a["expert"] < 0 for a, b in zip(after, before, strict=True))
    corrected = sum(b["label"] != a["expert"] != b["expert"] for a, b in zip(after, before, strict=True))
    expected = {"round": 2, "open": 0, "corrected": corrected, "changed": changed, "other_labels": 0}
    assert client.get(url).json() == expected | {"settled": corrected == changed == 0, "outlook": None}


@pytest.mark.parametrize(
    ("choices", "expected"),
    [
        (["0", "1"], {"1": "1", "0": "0"}),
        (["false", "true"], {"true": "y", "false": "n"}),
        (["Yes", "No", "Unsure"], {"Yes": "y", "No": "n", "Unsure": "2"}),
        (["0", "1", "2"], {"0": "0", "1": "1", "2": "2"}),
        (["cat", "dog"], {"cat": "1", "dog": "2"}),
    ],
)
def test_each_choice_has_a_key(web, expert, project, choices, expected):
    synset = factories.import_rows(project, [("a", f"w{i}", choice) for i, choice in enumerate(choices)])
    options = web(expert).get(f"/synsets/{synset.pk}/label/").context["options"]
    assert {option.label: option.key for option in options} == expected | {
        "Ambiguous": "a",
        "Can't see it": "x",
    }


def test_open_key_images_that_lose_their_votes_are_replaced(client, project, synset):
    more_votes(project, "early")
    drawn = key_list(client, synset)
    post(client, synset, {next(key for key in drawn if key.startswith("img")): "yes"})
    undo(project.imports.latest("pk"))
    now = key_list(client, synset)
    assert len(set(now)) == 32 and now[:27] == [key for key in drawn if key.startswith("img")]


def test_a_key_is_tidied_as_its_vote_was(client, project):
    synset = factories.import_rows(project, [(" cafe\u0301 ", "w1", "yes"), ("b", "w1", "no")])
    assert post(client, synset, {" cafe\u0301 ": "no", "caf\xe9": "no"}).json()["saved"] == 1


def test_a_late_answer_gives_way_to_a_colleagues_newer_label(api, web, client, expert, admin, synset):
    image, address = synset.key_images.earliest("pk").image, reverse("label", args=[synset.pk])
    late = {"image": image.pk, "answer": synset.choices.get(name="yes").pk}
    post(api(admin), synset, {image.key: "no"})
    assert web(expert).post(address, late | {"given": "1000"}).json()["notice"] == screen.SUPERSEDED
    assert (listed(client, synset)[0]["label"], listed(client, synset)[0]["disputed"]) == ("no", False)
    assert "under Disputes" in web(expert).post(address, late).json()["notice"]  # Said now, it is a dispute.
