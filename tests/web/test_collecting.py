"""A collection from its admin's side: limits, endings, pay and erasing."""

import csv
import io
from collections import Counter
from datetime import timedelta

import numpy as np
import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import connection
from django.db.models import F
from django.test.utils import CaptureQueriesContext
from django.urls import reverse
from django.utils import timezone

from aggregation import aggregate, next_votes
from crowdweb.accounts.models import User
from crowdweb.accounts.projects.models import Project, Role
from crowdweb.collecting import doubt, planner
from crowdweb.collecting.models import Candidate, Purpose
from crowdweb.collecting.models import Collection as CollectionRow
from crowdweb.collecting.workers import simulation
from crowdweb.collecting.workers.models import Participant
from crowdweb.core.jobs.models import Job
from crowdweb.runs.refreshing import plans
from crowdweb.synsets.models import Block, Image, Synset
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


def labels_of(client, synset):
    rows = ok(client.get(f"/api/v1/synsets/{synset.pk}/labels/"))["results"]
    return {row["image"]: row for row in rows}


def votes_per_image():
    return Counter(Vote.objects.values_list("image", flat=True))


def test_good_workers_settle_every_image_and_it_ends_by_itself(client, project):
    photos = photo_synset(client, project, 40)
    collection = Collection(client, photos, completion_code="C0DE")
    assert (collection["state"], collection["votes"], collection["settled"]) == ("open", 0, 0)
    workers = [collection.join() for _ in range(6)]
    collection.run(workers)

    assert (collection["state"], collection["ending"], collection["settled"]) == ("done", "settled", 40)
    assert collection["votes"] == Vote.objects.count() == 120 - collection["votes_saved"] < 120
    labels = labels_of(client, photos)
    assert {k: row["label"] for k, row in labels.items()} == {key(n): truth(n) for n in range(40)}
    assert min(row["probability"] for row in labels.values()) >= 0.95
    errors = [1 - row["probability"] for row in labels.values()]
    assert collection["estimated_error"] == pytest.approx(np.mean(errors), abs=1e-5)
    for worker in workers:
        assert len(set(worker.seen)) == len(worker.seen)
        assert worker.next().items() >= {"tasks": [], "done": True, "completion_code": "C0DE"}.items()


def test_it_ends_at_the_budget_and_goes_on_when_that_is_raised(client, photos):
    collection = Collection(client, photos, budget=10)
    one, other = collection.join(), collection.join()
    assert [len(one.tasks()), len(other.tasks())] == [8, 2]
    assert collection.join().next().items() >= {"tasks": [], "done": False}.items()
    assert "less than the 10 votes" in client.patch(collection.url, {"budget": 9}).json()["detail"]
    one.work(), other.work()
    assert (collection["state"], collection["ending"], Vote.objects.count()) == ("done", "budget", 10)

    assert collection.change(budget=13)["state"] == "open"
    collection.run([one, other])
    assert (collection["state"], Vote.objects.count()) == ("done", 13)


def test_workers_who_disagree_take_each_image_to_its_most_votes(client, photos):
    collection = Collection(client, photos, max_votes=2, confidence=0.9999, budget=None)
    honest, contrary, late = collection.join(), collection.join(), collection.join()
    while honest.work() + contrary.work(lie) + late.work(lambda number: "no"):
        factories.drain()
    assert set(votes_per_image().values()) == {2}
    assert (collection["state"], collection["ending"]) == ("done", "max_votes")


def test_two_collections_on_one_synset_share_its_most_votes(client, photos):
    first, second = (Collection(client, photos, max_votes=1) for _ in range(2))
    held = [*first.join().tasks().values(), *second.join().tasks().values()]
    assert len(held) == len(set(held))


def test_it_says_when_it_needs_more_people(client, photos, web, admin):
    collection = Collection(client, photos, confidence=0.9999)
    only = collection.join()
    only.work()
    assert not collection["needs_people"]
    collection.run([only])
    assert only.next()["done"] and collection["state"] == "open" and collection["needs_people"]
    assert "needs more people" in web(admin).get(reverse("collection", args=[collection.id])).text
    collection.join()
    assert not collection["needs_people"]


def test_it_tops_up_the_doubtful_imported_images_in_the_librarys_order(client, project, api):
    rows = [(key(n), f"w{w}", truth(n)) for n in range(30) for w in range(4) if n >= 4]
    rows += [(key(n), f"w{w}", (lie if w else truth)(n)) for n in range(3) for w in range(2)]
    rows += [(key(3), f"w{w}", (lie if w % 2 else truth)(3)) for w in range(4)]
    photos = photo_synset(client, project, 30)
    factories.import_rows(project, rows, "red")
    collection = Collection(client, photos, max_votes=4, budget=None)

    offered = Candidate.objects.filter(purpose=Purpose.VOTE).order_by("place").values_list("image", flat=True)
    result = aggregate(Synset.objects.get(pk=photos.pk).current.load())
    doubtful = [image for image in next_votes(result) if image in map(key, range(3))]
    assert [Image.objects.get(pk=pk).key for pk in offered] == doubtful

    member = api(User.objects.create_user("w0"))
    project.members.create(user=User.objects.get(username="w0"), role=Role.ANNOTATOR)
    collection.change(members_only=True)
    assert collection.join(client=member).tasks() == {}, "it voted on them all in the import"
    collection.change(members_only=False)
    workers = [collection.join() for _ in range(3)]
    collection.run(workers)
    assert {number for worker in workers for number in worker.seen} == {0, 1, 2}
    assert max(votes_per_image().values()) == 4 and collection["state"] == "done"
    assert collection["votes_saved"] == -collection["votes"] < 0, "the import had over three an image"


def test_one_link_serves_a_block_of_each_synset_in_turn(client, project, monkeypatch):
    monkeypatch.setattr("crowdweb.collecting.workers.leases.BLOCK", 8)
    red, warm = photo_synset(client, project, 16), photo_synset(client, project, 16, "warm")
    collection = Collection(client, red, synsets=[warm.pk], instructions="Look closely.")
    factories.drain()
    worker, names = collection.join(), []
    while (reply := worker.next())["tasks"]:
        names.append(reply["briefing"]["name"])
        assert reply["briefing"]["instructions"] == "Look closely."
        worker.work()
    assert names == ["red", "warm", "red", "warm"] and reply["done"]
    assert Counter(Vote.objects.values_list("synset", flat=True)) == {red.pk: 16, warm.pk: 16}


def test_pausing_holds_back_new_tasks_and_ending_gives_the_code(client, photos):
    collection = Collection(client, photos, completion_code="A&B", votes_per_worker=10)
    worker = collection.join("5f1", study="s1", session="x1")
    task, number = next(iter(worker.tasks().items()))
    collection.change(state="paused")
    assert worker.next().items() >= {"tasks": [], "done": False, "paused": True}.items()
    ok(worker.send({"task": task, "label": truth(number)}))
    collection.change(state="open")
    assert worker.next()["tasks"]

    assert collection.change(state="done")["ending"] == "stopped"
    assert worker.next()["return_url"] == "https://app.prolific.com/submissions/complete?cc=A%26B"
    assert collection.participants()["5f1"]["completion"] == "cut short"
    assert collection.change(budget=50)["state"] == "done"


def test_withdrawing_takes_out_its_votes_and_no_others(client, project, photos):
    factories.import_rows(project, [(key(0), "imported", "no")], "red")
    collection = Collection(client, photos)
    worker = collection.join("ann")
    worker.work()
    held = worker.tasks()
    ok(client.delete(collection.url), 202)
    factories.drain()
    assert Synset.objects.get(pk=photos.pk).current.vote_count == Vote.objects.count() == 1
    assert worker.next()["done"] and worker.send({"task": min(held), "label": "no"}).status_code == 400
    assert collection.participants()["ann"]["votes"] == 8
    assert client.patch(collection.url, {"state": "open"}).status_code == 400


def test_the_pay_sheet_has_each_workers_work_and_keeps_names_as_text(client, photos):
    collection = Collection(client, photos, votes_per_worker=5)
    worker = collection.join("=1+1", study="study", session="session")
    worker.tasks()
    Participant.objects.update(clocked=timezone.now() - timedelta(seconds=30))
    assert worker.work() == 5 and worker.next()["done"]
    collection.join("idle")
    sheet = client.get(reverse("api:participants", args=[collection.id]), {"format": "csv"})
    first, second = csv.DictReader(io.StringIO(sheet.getvalue().decode("utf-8-sig")))
    assert first.items() >= {"worker": "'=1+1", "session_id": "session", "votes": "5"}.items()
    assert 30 <= int(first["seconds"]) < 60
    assert (first["completion"], second["completion"]) == ("completed", "no task")


def test_an_erased_id_is_nowhere_in_the_database_and_its_votes_stay(client, photos):
    collection = Collection(client, photos)
    worker = collection.join("pid-5f1c", study="study-77", session="session-88")
    collection.run([worker, collection.join("other")])
    votes = Vote.objects.count()
    assert any(b"pid-5f1c" in bytes(data) for data in Block.objects.values_list("data", flat=True))

    ok(client.post(reverse("api:participant-erase", args=[collection.participants()["pid-5f1c"]["id"]])), 202)
    factories.drain()
    with connection.cursor() as cursor:
        for table in connection.introspection.table_names():
            cursor.execute(f'SELECT * FROM "{table}"')
            text = repr([[bytes(v) if isinstance(v, memoryview) else v for v in row] for row in cursor])
            assert not any(word in text for word in ("pid-5f1c", "study-77", "session-88")), table
    assert Synset.objects.get(pk=photos.pk).current.vote_count == votes
    assert "other" in collection.participants()
    assert worker.client.get(worker.route("next")).status_code == 401


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"budget": 0}, "budget"),
        ({"confidence": 95}, "such as 0.95"),
        ({"max_votes": None}, "max_votes"),
        ({"return_url": "javascript:alert(1)"}, "https://"),
        ({"synsets": [999_999]}, "no synset 999999"),
        ({"examples": [{"image": key(1), "label": "ambiguous"}]}, "examples"),
        ({"budgets": 5}, "no field"),
    ],
)
def test_bad_settings_are_refused_with_their_cause(client, photos, settings, cause):
    refusal = client.post(reverse("api:collections", args=[photos.pk]), settings)
    assert cause in ok(refusal, 400)["detail"] and not CollectionRow.objects.exists()


def test_a_synset_without_pictures_is_refused(client, project):
    synset = factories.import_rows(project, [("a", "w", "yes"), ("b", "w", "no")])
    assert "has a picture" in ok(client.post(reverse("api:collections", args=[synset.pk])), 400)["detail"]


def test_the_chore_recovers_a_lost_plan_and_a_cancelled_run(client, photos):
    collection = Collection(client, photos, max_votes=1, budget=None)
    worker = collection.join()
    worker.work(), worker.work()
    for _ in range(3):
        for job in Job.objects.filter(status="queued"):
            if job.kind in ("run", plans.KIND):
                client.post(f"/api/v1/jobs/{job.pk}/cancel/")
            else:
                factories.runner.execute(job.pk)
    assert collection["state"] == "open" and not photos.runs.done().exists()

    photos.runs.update(created=timezone.now() - timedelta(minutes=2))
    for _ in range(2):
        photos.collection_parts.update(planned=F("planned") - timedelta(seconds=3))
        planner.tend()
        factories.drain()
    assert collection["state"] == "done"


def test_the_estimate_is_near_what_simulated_workers_take(client, project):
    photos = photo_synset(client, project, 60)
    estimate = doubt.estimate([photos], 0.95, 7)
    collection = CollectionRow.objects.get(pk=Collection(client, photos).id)
    taken = simulation.run_workers(
        collection, {key(n): truth(n) for n in range(60)}, [0.9] * 8, factories.drain
    )
    assert collection.state == "done" and taken == Vote.objects.count()
    assert 0.6 * estimate.low < taken < estimate.high


def test_the_form_opens_a_collection_with_examples_and_previews_without_one(photos, web, admin):
    browser, url = web(admin), reverse("collection-new", args=[photos.pk])
    example = Image.objects.get(key=key(1))
    form = {"instructions": "<b>Red</b>", "max_votes": 5, "confidence": "99", "practice": 0}
    form |= {f"example-{example.pk}": "yes"}
    with CaptureQueriesContext(connection) as queries:
        preview = browser.post(url, form | {"preview": ""})
    assert preview.context["setup"]["briefing"]["examples"] == [
        {"picture": photos.images_by_id([example.pk])[example.pk].src, "label": "yes"}
    ]
    assert "<b>Red" not in preview.text and not any(q["sql"].startswith("INSERT") for q in queries)

    assert browser.post(url, form | {"confidence": "0.95"}).status_code == 400
    page = browser.post(url, form, follow=True)
    made = CollectionRow.objects.get()
    assert (made.confidence, made.max_votes, made.budget) == (0.99, 5, None) and made.link in page.text
    assert photos.verdicts.get().image == example


def test_a_stale_settings_page_does_not_undo_a_raised_budget(client, photos, web, admin):
    collection, browser = Collection(client, photos, budget=10), web(admin)
    url = reverse("collection-settings", args=[collection.id])
    shown = browser.get(url).context["settings"]["shown"].value()
    form = {"budget": 10, "max_votes": 5, "confidence": 95, "practice": 0, "shown": shown}
    collection.change(budget=20)
    refused = browser.post(url, form)
    assert "somebody changed this" in refused.text and collection["budget"] == 20
    browser.post(url, form | {"budget": 20, "shown": refused.context["settings"]["shown"].value()})
    assert (collection["budget"], collection["max_votes"]) == (20, 5)


def test_with_features_images_are_settled_that_got_no_vote(client, project):
    photos, file = photo_synset(client, project, 200), io.BytesIO()
    features = np.random.default_rng(0).normal(size=(200, 8)) + 4 * (np.arange(200) % 2)[:, None]
    np.savez(file, image=[key(n) for n in range(200)], features=features)
    upload = {"file": SimpleUploadedFile("features.npz", file.getvalue())}
    ok(client.post(f"/api/v1/projects/{project.pk}/features/", upload, format="multipart"), 202)
    factories.drain()
    collection = CollectionRow.objects.get(pk=Collection(client, photos).id)
    truths = {key(n): truth(n) for n in range(200)}
    assert simulation.run_workers(collection, truths, [0.95] * 4, factories.drain) < 200
    labels = labels_of(client, photos)
    assert collection.state == "done" and any(row["unvoted"] for row in labels.values())
    assert np.mean([labels[image]["label"] == label for image, label in truths.items()]) > 0.95


def test_a_project_or_synset_with_a_collection_can_be_deleted(client, project, photos, web, admin):
    collection = Collection(client, photos, examples=[{"image": key(1), "label": "yes"}])
    worker = collection.join()
    worker.work(), worker.tasks()
    collection.change(state="done")
    web(admin).post(reverse("synset-delete", args=[photos.pk]), {"confirm": "red"})
    factories.drain()
    assert not Synset.objects.exists() and not CollectionRow.objects.exists()

    worker = Collection(client, photo_synset(client, project)).join()
    worker.work(), worker.tasks()
    web(admin).post(reverse("project-delete", args=[project.pk]), {"confirm": project.name})
    assert worker.client.get(worker.route("next")).status_code == 401
    factories.drain()
    assert not Project.everything.exists()


def test_the_live_page_gives_each_workers_agreement_with_the_labels(client, photos, web, admin):
    collection = Collection(client, photos, votes_per_image=3)
    one, other, careless, _ = (collection.join() for _ in range(4))
    while one.work() + other.work() + careless.work(lambda n: lie(n) if n < 3 else truth(n)):
        factories.drain()
    shown = web(admin).get(reverse("collection", args=[collection.id])).context["workers"]
    assert [agreement for _, agreement in shown] == [1, 1, 0.75, None]
