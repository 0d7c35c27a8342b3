"""A few raters with a fixed overlap, versions of the instructions, and counting only what is new."""

from collections import Counter

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.urls import reverse

from crowdweb.accounts.models import User
from crowdweb.accounts.projects.models import Role
from crowdweb.collecting import briefings, controls, planner
from crowdweb.core.jobs.models import Job
from crowdweb.experts import experts
from crowdweb.experts.answers import Answer
from crowdweb.experts.models import LabelPurpose, Mark
from crowdweb.runs.refreshing import changes
from crowdweb.synsets.models import Synset
from crowdweb.votes import choices, counting
from crowdweb.votes.models import Vote
from tests import factories
from tests.collecting import Collection, ok, photo_synset
from tests.photos import key, lie, truth


@pytest.fixture
def client(api, admin):
    return api(admin)


@pytest.fixture
def photos(client, project):
    return photo_synset(client, project, 20)


@pytest.fixture
def join(project, api):
    def raters(collection, names=("ann", "bob", "cy")):
        users = [User.objects.create_user(name) for name in names]
        for user in users:
            project.members.create(user=user, role=Role.ANNOTATOR)
        return [collection.join(client=api(user)) for user in users]

    return raters


def edit_choices(synset, **changed):
    rows = [{"id": c.pk, "name": c.name} | changed.pop(c.name, {}) for c in synset.choices.order_by("pk")]
    choices.edit(
        Synset.objects.get(pk=synset.pk), rows + [{"id": None, "name": name} for name in changed], user=None
    )


@pytest.mark.parametrize("overlap", [2, 3])
def test_every_image_gets_just_its_raters_however_sure_its_label(client, photos, join, web, admin, overlap):
    ok(client.post(f"/api/v1/synsets/{photos.pk}/expert-labels/", [{"image": key(0), "label": "no"}]))
    collection = Collection(client, photos, votes_per_image=overlap, members_only=True)
    raters = join(collection)
    raters[0].work()
    assert "you have done 8 of 20 images" in web(User.objects.get(username="ann")).get(reverse("home")).text
    collection.run(raters)
    assert list(Counter(Vote.objects.values_list("image", flat=True)).values()) == [overlap] * 20
    assert (collection["state"], collection["budget"], collection["settled"]) == ("done", None, 20)
    assert f"has had its {overlap} raters" in web(admin).get(reverse("collection", args=[collection.id])).text
    assert "biases" not in web(admin).get(photos.get_absolute_url()).text
    Collection(client, photos, confidence=0.9999999).join().work()
    assert "biases" in web(admin).get(photos.get_absolute_url()).text


def test_a_rater_who_cannot_tell_holds_up_no_image(client, photos, join):
    collection = Collection(client, photos, votes_per_image=2, members_only=True)
    raters = join(collection, ("ann", "bob"))
    task = min(raters[0].tasks())
    ok(raters[0].send({"task": task, "skip": "unsure"}))
    collection.run(raters)
    assert (collection["state"], collection["votes"]) == ("done", 39)
    assert ok(raters[0].send({"task": task, "label": "no", "revision": 1}))["not_needed"] == []
    assert collection["votes"] == 40


def test_a_rater_goes_back_over_their_own_answers_also_after_the_end(client, photos, join):
    collection = Collection(client, photos, votes_per_image=2, members_only=True)
    ann, bob = join(collection, ("ann", "bob"))
    while ann.work(lie) + bob.work():
        factories.drain()
    first = ok(ann.client.get(ann.route("answers"), {"limit": 15}))
    given = first["results"] + ok(ann.client.get(first["next"]))["results"]
    assert len(given) == 20 and "briefing" in given[0] and collection["state"] == "done"
    other = {"yes": "no", "no": "yes"}
    ok(ann.send(*({"task": g["task"], "revision": g["revision"], "label": other[g["label"]]} for g in given)))
    factories.drain()
    assert Vote.objects.count() == 40 and Synset.objects.get(pk=photos.pk).current.contested_count == 0


def test_an_answer_stays_once_its_image_is_settled(client, photos, join, admin):
    (ann,) = join(Collection(client, photos, votes_per_image=2, members_only=True), ["ann"])
    answer = {"task": min(ann.tasks()), "label": "no"}
    ok(ann.send(answer))
    settled = [(Vote.objects.get().image_id, Answer(Mark.LABELLED, photos.choices.get(name="yes").pk))]
    experts.record(photos, admin, settled, LabelPurpose.REVIEW)
    assert "settled since" in ok(ann.send(answer | {"label": "yes", "revision": 1}), 400)["detail"]
    assert Vote.objects.get().choice.name == "no"


def test_an_answer_means_what_its_worker_was_shown_and_records_that_version(client, project, photos):
    collection = Collection(client, photos, instructions="Red?")
    worker = collection.join()
    first, second, third, *_ = worker.tasks()
    yes = photos.choices.get(name="yes").pk
    edit_choices(photos, yes={"name": "no"}, no={"name": "dark"})
    collection.change(instructions="Bright?")
    factories.drain()
    version = worker.next()["briefing"]["version"]
    ok(worker.send({"task": first, "label": "yes"}, {"task": second, "label": "no"}))
    ok(worker.send({"task": third, "label": "no", "briefing": version}))
    votes = Vote.objects.order_by("pk").values_list("choice", "instructions")
    assert [(choice == yes, number) for choice, number in votes] == [(True, 1), (False, 1), (True, 2)]
    quoted = [(one["version"], one["text"], one["votes"]) for one in briefings.instructions_of(project)]
    assert quoted == [(1, "Red?", 2), (2, "Bright?", 1)]


def test_after_a_split_the_same_raters_are_asked_about_just_those_images(client, photos, join):
    collection = Collection(client, photos, votes_per_image=2, members_only=True, budget=40)
    raters = join(collection, ("ann", "bob"))
    collection.run(raters)
    edit_choices(photos, yes={"ignored": True}, scarlet={}, crimson={})
    assert len(controls.ask_again(photos, [photos.choices.get(name="yes").pk])) == 1
    factories.drain()
    for rater in raters:
        rater.seen = []
    while sum(rater.work(lambda _: "scarlet") for rater in raters):
        factories.drain()
    assert [sorted(rater.seen) for rater in raters] == [list(range(1, 20, 2))] * 2
    assert Counter(Vote.objects.values_list("choice__name", flat=True)) == {
        "no": 20,
        "yes": 20,
        "scarlet": 20,
    }
    assert collection["state"] == "done" and Synset.objects.get(pk=photos.pk).current.vote_count == 40


def split_yes(client, photos):
    route = f"/api/v1/synsets/{photos.pk}/choices/{photos.choices.get(name='yes').pk}/split/"
    ok(client.post(route, [{"name": "scarlet"}, {"name": "crimson"}]), 202)


def test_a_task_that_was_held_during_a_split_takes_only_the_new_choices(client, photos, join):
    (ann,) = join(Collection(client, photos, votes_per_image=1, members_only=True), ["ann"])
    task = min(ann.tasks())
    split_yes(client, photos)
    assert "has been split" in ok(ann.send({"task": task, "label": "yes"}), 400)["detail"]
    factories.drain()
    assert task in ann.tasks()
    ok(ann.send({"task": task, "label": "scarlet"}))
    assert Vote.objects.get().choice.name == "scarlet"


def test_a_split_takes_nothing_from_what_a_stranger_is_paid_for(client, photos):
    collection = Collection(client, photos, votes_per_worker=8)
    worker = collection.join("ann")
    worker.work(lambda _: "yes")
    factories.drain()
    split_yes(client, photos)
    paid = collection.participants()["ann"]
    assert (paid["answers"], paid["completion"]) == (8, "completed")


def test_a_rater_is_not_held_up_by_their_own_images_that_wait_for_others(client, photos, join, monkeypatch):
    monkeypatch.setattr(planner, "OFFERED", 4)
    collection = Collection(client, photos, votes_per_image=2, members_only=True)
    ann, bob = join(collection, ("ann", "bob"))
    for rater, share in ((ann, 8), (bob, 12), (ann, 20)):
        while len(rater.seen) < share:
            assert rater.work()
            factories.drain()


def test_an_answer_writes_no_row_that_workers_share(client, photos):
    worker = Collection(client, photos).join()
    first, second, *_ = worker.tasks()
    ok(worker.send({"task": first, "label": "no"}))
    with CaptureQueriesContext(connection) as queries:
        ok(worker.send({"task": second, "label": "no"}))
    sent = [one.replace("INTO ", "").split() for query in queries for one in query["sql"].split("; ")]
    written = {words[1] for words in sent if words[0] in ("INSERT", "UPDATE", "DELETE")}
    assert written == {"collecting_task", "collecting_participant", "votes_vote"}


def test_a_count_of_only_the_new_votes_equals_a_whole_one(client, project, photos):
    factories.import_rows(project, [(key(n), f"m{n % 3}", truth(n)) for n in range(9)], "red")
    collection = Collection(client, photos, confidence=0.9999)
    for name in ("zed", "abe"):
        collection.join(name).work(lie)
        synset = Synset.objects.get(pk=photos.pk)
        rules = counting.Rules.of(synset)
        quick, whole = counting.extended(synset, rules).snapshot, counting.recount(synset, rules).snapshot
        assert quick.digest == whole.digest != synset.snapshot.digest
        for array in whole.arrays.layout:
            assert repr(quick.arrays.read(array).tolist()) == repr(whole.arrays.read(array).tolist())
        factories.drain()
    assert not changes.uncounted(synset) and Synset.objects.get(pk=photos.pk).current.vote_count == 25


def test_the_sweep_counts_votes_whose_request_died_before_it_queued_the_count(client, photos):
    Collection(client, photos).join().work()
    Job.objects.filter(status="queued").delete()
    changes.resume()
    factories.drain()
    assert Synset.objects.get(pk=photos.pk).current.vote_count == 8
