"""A collection from a worker's side: tasks, answers, checks, and what the door refuses."""

import io
import random
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.core.management import call_command
from django.db import connection
from django.urls import reverse
from django.utils import timezone
from PIL import Image
from rest_framework.test import APIClient

from crowdweb.accounts.models import User
from crowdweb.accounts.projects.models import Role
from crowdweb.collecting import planner
from crowdweb.collecting.workers import guessers, leases, throttles
from crowdweb.collecting.workers.models import Participant, Task
from crowdweb.synsets.editing import deletion
from crowdweb.synsets.models import Picture, Synset, Worker
from crowdweb.votes.models import Vote
from tests import factories
from tests.collecting import Collection, ok, photo_synset
from tests.photos import key, lie, truth


@pytest.fixture
def client(api, admin):
    return api(admin)


@pytest.fixture
def photos(client, project):
    return photo_synset(client, project)


@pytest.fixture
def collection(client, photos):
    return Collection(client, photos)


@pytest.fixture
def checked(client, project, monkeypatch):
    """80 images, of which an expert has labelled the first 30."""
    monkeypatch.setattr(leases, "_random", random.Random(0))
    photos = photo_synset(client, project, 80)
    labels = [{"image": key(n), "label": truth(n)} for n in range(30)]
    ok(client.post(f"/api/v1/synsets/{photos.pk}/expert-labels/", labels))
    return photos


def let_leases_run_out():
    Participant.objects.exclude(lease_ends=None).update(lease_ends=timezone.now() - timedelta(seconds=1))


def stored_labels():
    return list(Vote.objects.order_by("pk").values_list("choice__name", flat=True))


def test_asking_again_gives_the_same_tasks_and_answering_again_counts_once(collection):
    worker = collection.join()
    tasks = worker.tasks()
    assert worker.tasks() == tasks and worker.next()["choices"] == ["no", "yes"]
    answer = {"task": min(tasks), "label": "YES "}
    assert ok(worker.send(answer, answer))["accepted"] == 1
    assert ok(worker.send(answer | {"label": "no"}))["accepted"] == 0
    assert stored_labels() == ["yes"] and min(tasks) not in worker.tasks()


def test_an_undone_answer_is_gone_and_its_repeat_does_not_bring_it_back(collection):
    worker = collection.join()
    task = min(worker.tasks())
    first = {"task": task, "label": "yes"}
    ok(worker.send(first))
    ok(worker.send({"task": task, "undo": True, "revision": 1}, first))
    assert stored_labels() == [] and collection["votes"] == 0
    assert {"task": task, "revision": 2}.items() <= worker.next()["tasks"][0].items()
    ok(
        worker.send(
            {"task": task, "skip": "unsure", "revision": 2}, {"task": task, "label": "no", "revision": 3}
        )
    )
    assert stored_labels() == ["no"]
    assert Participant.objects.values_list("votes", "skips", "leased_votes").get() == (1, 0, 7)

    Task.objects.update(answered=timezone.now() - timedelta(minutes=3))
    collection.change(state="done")
    assert ok(worker.send(first | {"revision": 4}))["not_needed"] == [] and stored_labels() == ["yes"]


def test_abandoned_tasks_go_to_others_and_a_late_answer_counts_only_if_there_is_room(client, photos):
    collection = Collection(client, photos, max_votes=1)
    slow, quick = collection.join(), collection.join()
    held = slow.tasks()
    let_leases_run_out()
    planner.tend()
    first, second, *_ = held
    ok(slow.send({"task": first, "label": "yes"}))
    while quick.work():
        pass
    assert set(quick.seen) == set(range(12)) - {held[first]}
    assert ok(slow.send({"task": second, "label": "yes"}))["not_needed"] == [second]
    assert Vote.objects.count() == 12
    assert Participant.objects.values_list("votes", "answers").earliest("pk") == (1, 2)


def test_a_worker_who_comes_back_gets_the_tasks_that_they_left(client, project):
    worker = Collection(client, photo_synset(client, project, 5)).join()
    held = worker.tasks()
    let_leases_run_out()
    planner.tend()
    assert worker.tasks() == held


def test_an_image_that_workers_pass_on_costs_nothing_and_is_set_aside(client, project, web, admin):
    collection = Collection(client, photo_synset(client, project, 2), max_votes=3, confidence=0.9999)
    for skip in ("broken", "unsure", "broken"):
        worker = collection.join()
        broken, fine = sorted(tasks := worker.tasks(), key=tasks.get)
        ok(worker.send({"task": broken, "skip": skip}, {"task": fine, "label": "yes"}))
        factories.drain()
    collection.synset.collection_parts.update(planned=timezone.now() - timedelta(seconds=3))
    Participant.objects.update(lease_ends=None, last_answer=None)
    planner.tend()
    factories.drain()
    assert (collection["votes"], collection["state"]) == (3, "done")
    assert key(0) in web(admin).get(reverse("collection", args=[collection.id])).text


def test_a_bad_answer_is_refused_with_its_place_and_takes_the_request_with_it(collection):
    worker, other = collection.join(), collection.join()
    good, task, *_ = worker.tasks()
    for bad, cause in (
        ({"task": 10**12, "label": "no"}, "unknown, or is not yours"),
        ({"task": min(other.tasks()), "label": "no"}, "unknown, or is not yours"),
        ({"task": task, "label": "maybe"}, "not one of the choices"),
        ({"task": task}, "one of label, labels, skip and undo"),
        ({"task": task, "label": "no", "seconds": "nan"}, "seconds"),
        ({"task": task, "label": "no", "worker": "x"}, "no field"),
    ):
        detail = ok(worker.send({"task": good, "label": "no"}, bad), 400)["detail"]
        assert cause in detail and "item 2" in detail.lower()
    assert worker.send(*[{"task": good, "label": "no"}] * 501).status_code == 400
    assert worker.client.post(worker.route("answers"), {"task": good, "label": "no"}).status_code == 400
    assert "larger than" in ok(worker.send({"task": good, "label": "n" * 2**18}), 400)["detail"]
    assert not Vote.objects.exists() and collection["votes"] == 0


def test_a_replaced_link_is_refused_and_the_new_one_goes_on(client, photos, collection):
    worker = collection.join()
    held = worker.tasks()
    new = ok(client.post(reverse("api:collection-link", args=[collection.id])))["link"]
    for response in (
        APIClient().post(worker.route("join")),
        worker.client.get(worker.route("next")),
        worker.send(),
    ):
        assert "replaced" in ok(response, 404)["detail"]
    assert APIClient().get(reverse("collect", args=[worker.link])).status_code == 404
    worker.link = new
    assert worker.tasks() == held
    worker.link = Collection(client, photos).link
    assert worker.client.get(worker.route("next")).status_code == 401


def test_prolifics_parameters_are_taken_from_the_address(collection):
    url = reverse("api:collect-join", args=[collection.link])
    ok(APIClient().post(f"{url}?PROLIFIC_PID=5f1&STUDY_ID=st&SESSION_ID=se"), 201)
    assert collection.participants()["5f1"].items() >= {"study": "st", "session": "se"}.items()


def test_a_picture_comes_upright_with_no_name_or_metadata_and_only_to_its_worker(client, project):
    exif, photo = Image.Exif(), io.BytesIO()
    exif.update({0x0112: 6, 0x010E: "secret place"})
    Image.new("RGB", (3000, 2000), "red").save(photo, "JPEG", exif=exif, comment="secret remark")
    synset = photo_synset(client, project, 1)
    file = SimpleUploadedFile("secret.jpg", photo.getvalue())
    ok(client.post(reverse("api:images", args=[synset.pk]), {"file": file}, format="multipart"), 202)
    factories.drain()
    collection = Collection(client, synset)
    worker, other = collection.join(), collection.join()
    reply, sizes = worker.next(), set()
    assert "secret" not in str(reply)
    for task in reply["tasks"]:
        response = worker.client.get(task["picture"])
        assert b"secret" not in response.serialize() and b"Exif" not in response.content
        sizes.add(Image.open(io.BytesIO(response.content)).size)
        assert other.client.get(task["picture"]).status_code == 404
        assert APIClient().get(task["picture"]).status_code == 401
    assert sizes == {(32, 24), (683, 1024)}

    large = Picture.objects.get(width__gt=32)
    large.file.delete(save=False)  # It is made only once.
    assert [worker.client.get(task["picture"]).status_code for task in reply["tasks"]] == [200, 200]


def test_an_answer_does_not_bring_back_an_image_that_was_removed(collection, photos):
    worker = collection.join()
    task = min(worker.tasks())
    deletion.start_images(photos, [Task.objects.get(pk=task).image_id], user=None)
    factories.drain()
    assert (
        ok(worker.send({"task": task, "label": "no"}))["not_needed"] == [task] and not Vote.objects.exists()
    )


def test_an_open_collection_of_the_last_release_goes_on(transactional_db, collection):
    worker = collection.join("ann")
    first, second, *_ = held = worker.tasks()
    ok(worker.send({"task": first, "label": "yes"}))
    vote = Vote.objects.get().pk
    call_command("migrate", "collecting", "0003", verbosity=0)
    with connection.cursor() as cursor:
        cursor.execute("UPDATE collecting_task SET vote_number = %s WHERE id = %s", [vote, first])
    call_command("migrate", verbosity=0)
    assert set(held) - set(worker.tasks()) == {first}
    ok(worker.send({"task": first, "label": "no", "revision": 1}, {"task": second, "label": "no"}))
    assert stored_labels() == ["no", "no"] and worker.work() and worker.work()
    assert collection.participants()["ann"]["name"] == "ann" and worker.next()["receipt"]


def test_consent_comes_before_a_token(client, photos):
    collection = Collection(client, photos, consent="We keep your votes.")
    assert (
        "consent" in ok(APIClient().post(reverse("api:collect-join", args=[collection.link])), 400)["detail"]
    )
    assert not Participant.objects.exists() and collection.join(consent=True).tasks()


def test_a_collection_for_members_takes_annotators_under_their_own_names(
    client, project, photos, outsider, api, web
):
    collection = Collection(client, photos, members_only=True)
    join, page = (reverse(name, args=[collection.link]) for name in ("api:collect-join", "collect"))
    assert [who.post(join).status_code for who in (APIClient(), api(outsider))] == [401, 403]
    assert [who.get(page).status_code for who in (APIClient(), web(outsider))] == [302, 403]

    ann = User.objects.create_user("ann")
    member = project.members.create(user=ann, role=Role.ANNOTATOR)
    assert page in web(ann).get(reverse("home")).text and page not in web(outsider).get(reverse("home")).text
    worker = collection.join("admin", client=api(ann))
    assert worker.work() and list(collection.participants()) == ["ann"]
    member.delete()
    assert worker.client.get(worker.route("next")).status_code == 403


def test_a_blocked_worker_gets_nothing_more_and_their_votes_stay(client, photos):
    collection = Collection(client, photos, completion_code="C0DE")
    worker = collection.join("bob")
    worker.work()
    held = worker.tasks()
    url = reverse("api:participant", args=[collection.participants()["bob"]["id"]])
    ok(client.patch(url, {"blocked": True}))
    assert worker.send({"task": min(held), "label": "no"}).status_code == 403
    again = collection.join("robert", client=worker.browser)
    assert again.next().items() >= {"done": True, "completion_code": ""}.items()
    assert Vote.objects.count() == 8
    ok(client.patch(url, {"blocked": False}))
    assert worker.tasks()


def test_checks_are_unmarked_and_stop_one_who_guesses_but_not_one_who_tries(client, checked):
    collection = Collection(client, checked, completion_code="C0DE", max_votes=2, confidence=0.9999)
    honest, contrary = collection.join("honest"), collection.join("contrary")
    while contrary.work(lie):
        pass
    assert contrary.next().items() >= {"done": True, "completion_code": "C0DE"}.items()
    while tasks := honest.next()["tasks"]:
        factories.drain()
        assert {tuple(task) for task in tasks} == {("task", "picture", "revision")}
        honest.work()
    factories.drain()

    rows = collection.participants()
    assert rows["contrary"]["completion"] == "guessing" and rows["contrary"]["checks_passed"] == 0
    assert rows["honest"]["checks"] == rows["honest"]["checks_passed"] == sum(n < 30 for n in honest.seen) > 0
    assert set(range(30, 80)) <= set(honest.seen)
    assert Synset.objects.get(pk=checked.pk).current.vote_count == len(honest.seen) + len(contrary.seen)


def test_a_model_gets_no_checks_and_no_pay(client, checked):
    collection = Collection(client, checked, max_votes=2, confidence=0.9999)
    model, person = collection.join("model"), collection.join("person")
    Worker.objects.filter(key="model").update(is_model=True)
    collection.run([model, person])
    rows = collection.participants()
    assert rows["model"]["checks"] == 0 < min(rows["model"]["votes"], rows["person"]["checks"])
    sheet = client.get(reverse("api:participants", args=[collection.id]), {"format": "csv"}).getvalue()
    assert [line.split(b",")[0] for line in sheet.splitlines()[1:]] == [b'"person"']


def test_a_check_on_an_image_with_its_most_votes_is_scored_but_is_no_vote(client, project, checked):
    factories.import_rows(project, [(key(n), "imported", truth(n)) for n in range(30)], "red")
    collection = Collection(client, checked, max_votes=1)
    collection.run([collection.join("ann")])
    assert collection.participants()["ann"]["checks"] > 0 and collection["votes"] == 50
    assert set(Counter(Vote.objects.values_list("image", flat=True)).values()) == {1}


@pytest.mark.parametrize(
    ("accuracy", "choices", "least", "most"),
    [(0.5, 2, 0.9, 1), (0.8, 2, 0, 0.015), (0.1, 10, 0.99, 1), (0.64, 10, 0, 0.015)],
)
def test_the_share_of_workers_stopped_within_sixty_checks(accuracy, choices, least, most):
    chance, stopped = random.Random(1), 0
    for _ in range(2000):
        suspicion = 0
        for _ in range(60):
            suspicion += guessers.evidence(chance.random() < accuracy, choices)
            if suspicion >= guessers.CLEARLY_GUESSING:
                stopped += 1
                break
    assert least <= stopped / 2000 <= most


def test_practice_gives_feedback_and_is_neither_a_vote_nor_ever_a_check(client, checked):
    example = {"image": key(1), "label": "yes"}
    worker = Collection(client, checked, practice=4, examples=[example]).join()
    reply, practice = worker.next(), worker.tasks()
    assert reply["practice"] and sorted(map(truth, practice.values())) == ["no", "no", "yes", "yes"]
    assert worker.client.get(reply["briefing"]["examples"][0]["picture"]).status_code == 200
    feedback = ok(worker.send(*({"task": task, "label": "no"} for task in practice)))["feedback"]
    assert feedback == [{"task": task, "label": truth(number)} for task, number in practice.items()]
    assert not Vote.objects.exists() and not worker.next()["practice"]
    while tasks := worker.tasks():
        factories.drain()
        assert not {1, *practice.values()} & set(tasks.values())
        assert ok(worker.send(*({"task": t, "label": truth(n)} for t, n in tasks.items())))["feedback"] == []


def test_a_newcomers_votes_meet_somebody_elses(client, project):
    collection = Collection(client, photo_synset(client, project, 40))
    assert set(collection.join().tasks().values()) & set(collection.join().tasks().values())


def test_a_flood_is_refused_without_holding_up_the_next_worker(collection, monkeypatch):
    monkeypatch.setattr(throttles.Joins, "rate", "3 per minute")
    monkeypatch.setattr(throttles.PerWorker, "rate", "3 per 10 seconds")
    flooder, neighbour, _ = (collection.join() for _ in range(3))
    join = reverse("api:collect-join", args=[collection.link])
    refusal = APIClient().post(join, headers={"X-Forwarded-For": "192.0.2.1"})
    assert refusal.status_code == 429 and 0 < int(refusal["Retry-After"]) <= 60
    assert [flooder.send().status_code for _ in range(4)] == [200, 200, 200, 429]
    assert neighbour.work() == 8


@pytest.mark.parametrize("limits", [{"budget": 17}, {"max_votes": 1}])
def test_no_limit_is_exceeded_however_many_ask_at_once(transactional_db, client, photos, limits):
    collection = Collection(client, photos, confidence=0.9999, **limits)
    workers = [collection.join() for _ in range(4)]
    workers += [collection.join(client=worker.browser) for worker in workers]  # Each in two tabs.

    def work(worker):
        try:
            while worker.work():
                pass
        finally:
            connection.close()

    with ThreadPoolExecutor(8) as threads:
        list(threads.map(work, workers))
    pairs = list(Vote.objects.values_list("image", "worker"))
    assert len(pairs) == len(set(pairs)) == collection["votes"] == limits.get("budget", 12)
    assert max(Counter(image for image, _ in pairs).values()) <= limits.get("max_votes", 2)
