"""Workers who tick all that apply."""

import pytest
from django.urls import reverse

from crowdweb.collecting.workers.models import Participant, Task
from crowdweb.synsets.models import Synset
from crowdweb.votes.models import Vote
from tests.collecting import Collection, ok, photo_synset
from tests.factories import drain
from tests.photos import archive, key
from tests.releasing import walk
from tests.web import synsets
from tests.web.importing import counted

TAGS = ["odd", "third", "fifth"]


def truth(number):
    return [
        tag
        for tag, applies in zip(TAGS, (number % 2, not number % 3, not number % 5), strict=True)
        if applies
    ]


def tag_question(client, project, count=12, tags=TAGS):
    made = ok(client.post(reverse("api:new-synset", args=[project.pk]), {"name": "sums", "tags": tags}), 201)
    assert made["tags"] == tags
    synsets.add(client, Synset(pk=made["id"]), archive(count))
    return Synset.objects.visible().get(pk=made["id"])


def work(worker, answer=truth):
    tasks = worker.tasks()
    reply = ok(worker.send(*({"task": task, "labels": answer(number)} for task, number in tasks.items())))
    drain()
    return tasks, reply


@pytest.fixture
def client(api, admin):
    return api(admin)


def test_a_collection_asks_until_every_tag_is_settled(client, project):
    question = tag_question(client, project, 30)
    collection = Collection(client, question, confidence=0.9, budget=None)
    workers = [collection.join(f"w{n}") for n in range(8)]
    told = workers[0].next()
    assert told["tags"] and told["choices"] == TAGS
    while sum(len(work(worker)[0]) for worker in workers):
        pass
    found = walk(client, f"/api/v1/synsets/{question.pk}/labels/")
    assert {row["image"]: row["labels"] for row in found} == {key(n): truth(n) for n in range(30)}
    assert question.tags.first().snapshots.count() <= question.snapshots.count()
    assert collection["state"] == "done" and 30 < Vote.objects.count() < 30 * 5


def test_the_live_page_says_what_its_estimate_is_of(client, web, admin, project):
    for synset, of_tags in (tag_question(client, project), True), (photo_synset(client, project), False):
        Collection(client, synset)
        page = web(admin).get(project.collections.latest("pk").get_absolute_url())
        assert "Estimated error" in page.text and ("least sure tag" in page.text) == of_tags


def test_answers_are_checked_and_can_be_changed(client, project):
    worker = Collection(client, tag_question(client, project)).join()
    task = next(iter(worker.tasks()))
    assert "unicorn" in worker.send({"task": task, "labels": ["odd", "unicorn"]}).text
    assert worker.send({"task": task, "labels": "odd"}).status_code == 400
    assert not Vote.objects.exists()
    ok(worker.send({"task": task, "labels": ["Third", "odd", "odd"]}))
    assert ok(worker.client.get(worker.route("answers")))["results"][0]["labels"] == ["odd", "third"]
    ok(worker.send({"task": task, "labels": [], "revision": 1}))
    drain()
    assert Vote.objects.count() == 1 and list(counted(project, "odd").values()) == ["no"]

    other = Collection(client, photo_synset(client, project)).join()
    assert "Send label" in other.send({"task": next(iter(other.tasks())), "labels": ["yes"]}).text


def test_a_tag_knows_of_its_questions_collections(client, web, admin, project):
    question = tag_question(client, project)
    tag, pages = question.tags.get(name="odd"), web(admin)
    fixed = Collection(client, question, votes_per_image=2)
    first, second = fixed.join(), fixed.join()
    tasks, _ = work(first, lambda _: ["odd"])
    while work(second, lambda _: [])[0]:
        pass
    assert "still being collected" in pages.get(reverse("meeting", args=[tag.pk])).text
    task, number = next(iter(tasks.items()))
    ok(client.post(f"/api/v1/synsets/{tag.pk}/expert-labels/", [{"image": key(number), "label": "no"}]))
    assert "settled since" in first.send({"task": task, "labels": [], "revision": 1}).text
    assert "understate" not in pages.get(reverse("agreement", args=[tag.pk])).text
    work(Collection(client, question, confidence=0.9999).join())
    assert "understate" in pages.get(reverse("agreement", args=[tag.pk])).text


def test_a_tag_added_meanwhile_gets_no_vote_from_those_who_never_saw_it(client, web, admin, project):
    question = tag_question(client, project)
    worker = Collection(client, question).join()
    task = next(iter(worker.tasks()))
    web(admin).post(reverse("choices", args=[question.pk]), {"tags": "prime: has two divisors"})
    drain()
    ok(worker.send({"task": task, "labels": ["odd"]}))
    drain()
    assert len(counted(project, "odd")) == 1 and not counted(project, "prime")
    assert worker.next()["choices"] == [*TAGS, "prime"]


def test_workers_learn_of_a_renamed_tag(client, project, django_capture_on_commit_callbacks):
    question = tag_question(client, project)
    worker = Collection(client, question).join()
    task = next(iter(worker.tasks()))
    with django_capture_on_commit_callbacks(execute=True):
        ok(client.patch(f"/api/v1/synsets/{question.tags.get(name='odd').pk}/", {"name": "uneven"}))
    assert worker.next()["choices"] == ["uneven", *TAGS[1:]]
    ok(worker.send({"task": task, "labels": ["odd"]}))
    drain()
    assert list(counted(project, "uneven").values()) == ["yes"]


@pytest.mark.parametrize(("answer", "stopped"), [(lambda n: truth(n)[:1], ""), (lambda n: TAGS, "guessing")])
def test_checks_spare_who_misses_a_tag_and_stop_who_ticks_them_all(client, project, answer, stopped):
    question = tag_question(client, project, 90)
    said = [{"image": key(n), "label": "|".join(truth(n)) or "none"} for n in range(30)]
    ok(client.post(f"/api/v1/synsets/{question.pk}/expert-labels/", said))
    collection = Collection(client, question, practice=1)
    worker = collection.join("w")
    tasks, reply = work(worker, answer)
    assert [row["labels"] for row in reply["feedback"]] == [truth(n) for n in tasks.values()]
    while work(worker, answer)[0]:
        pass
    assert Task.objects.filter(purpose="check").exists()
    assert Participant.objects.get().stopped == stopped
