"""What somebody can do who has only the link to a collection with its default settings."""

import csv
import io
import random
from datetime import timedelta

import pytest
from django.db.models import F
from django.urls import reverse
from django.utils import timezone
from rest_framework.test import APIClient

from crowdweb.accounts.models import User
from crowdweb.accounts.projects import members
from crowdweb.accounts.projects.models import Project, Role
from crowdweb.collecting import doubt, planner
from crowdweb.collecting.models import CollectionSynset
from crowdweb.collecting.workers import leases
from crowdweb.collecting.workers.models import Participant, WorkerToken
from crowdweb.synsets.models import Synset, Worker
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
    return Collection(client, photos, completion_code="C0DE")


def pay_file(collection):
    url = reverse("api:participants", args=[collection.id])
    return collection.client.get(url, {"format": "csv"}).getvalue().decode("utf-8-sig")


def pay_rows(collection):
    return list(csv.DictReader(io.StringIO(pay_file(collection))))


def pass_seconds(seconds):
    past = {name: F(name) - timedelta(seconds=seconds) for name in ("joined", "last_answer", "lease_ends")}
    Participant.objects.update(**past)
    CollectionSynset.objects.update(planned=F("planned") - timedelta(seconds=seconds))


def test_three_names_that_skip_everything_end_nothing(collection):
    for worker in [collection.join() for _ in range(3)]:
        while tasks := worker.tasks():
            ok(worker.send(*({"task": task, "skip": "broken"} for task in tasks)))
    pass_seconds(20)
    planner.tend()
    factories.drain()
    assert (collection["state"], collection["wanted"]) == ("open", 12)
    assert {row["completion"] for row in pay_rows(collection)} == {"skipping"}
    assert collection.join().work() == 8


@pytest.mark.parametrize("trick", [{"undo": True, "revision": 1}, {"skip": "unsure"}])
def test_only_an_answer_renews_a_lease(collection, trick):
    worker = collection.join()
    first, second, *_ = worker.tasks()
    pass_seconds(100)
    ends = Participant.objects.get().lease_ends
    ok(worker.send({"task": first, **trick}))
    assert worker.tasks() and Participant.objects.get().lease_ends == ends
    ok(worker.send({"task": second, "label": "no"}))
    assert Participant.objects.get().lease_ends > timezone.now() + timedelta(seconds=100)


def test_idle_names_that_hold_every_ticket_starve_nobody(collection):
    idle = [collection.join() for _ in range(25)]
    assert sum(len(worker.next()["tasks"]) for worker in idle) == 24
    pass_seconds(leases.FIRST_ANSWER.seconds)
    honest = collection.join()
    while honest.work():
        for worker in idle[:4]:
            worker.next()
    assert sorted(honest.seen) == list(range(12))


def test_a_name_takes_over_neither_a_session_nor_an_imported_worker(project, collection):
    factories.import_rows(project, [(key(0), "imported", "no")], "red")
    ann = collection.join("ann")
    held, impostor = ann.tasks(), collection.join("ann")
    assert "not yours" in ok(impostor.send({"task": min(held), "label": "no"}), 400)["detail"]
    assert impostor.work(lie) == ann.work() == 8 and collection.join("imported").work()
    rows = collection.participants()
    assert list(rows) == ["ann", "ann (2)", "imported (2)"] and rows["ann"]["votes"] == 8
    assert Vote.objects.filter(worker__key="imported").count() == 1
    assert not WorkerToken.objects.filter(digest__in=[ann.token, impostor.token]).exists()


def test_no_stranger_passes_for_the_given_labels_of_a_data_set(collection):
    collection.join("given labels")
    assert list(collection.participants()) == ["given labels (2)"]


def test_one_browser_is_one_worker_under_any_name(client, photos, collection):
    first = collection.join("ann")
    held = first.tasks()
    assert all(collection.join(name, client=first.browser).tasks() == held for name in ("bob", None))
    assert list(collection.participants()) == ["ann"]
    later = Collection(client, photos)
    later.join("ann", client=first.browser)
    assert list(later.participants()) == ["ann"]


def test_of_names_that_echo_each_other_only_the_first_goes_on(client, project):
    chance = random.Random(0)
    collection = Collection(client, photo_synset(client, project, 90), votes_per_image=7)
    script = [chance.choice(["no", "yes"]) for _ in range(90)]
    honest, echoes = (
        [collection.join(f"{name}{n}") for n in range(size)] for name, size in (("w", 4), ("e", 3))
    )
    while sum(w.work(lambda n: truth(n + (chance.random() < 0.1))) for w in honest):
        for worker in echoes:
            worker.work(script.__getitem__)
        factories.drain()
    stopped = {name: row["completion"] for name, row in collection.participants().items()}
    assert {stopped["e1"], stopped["e2"]} <= {"echo", "guessing"} and "echo" in stopped.values()
    assert {stopped[f"w{n}"] for n in range(4)} == {"completed"}


@pytest.mark.parametrize("withdrawn", [False, True])
def test_who_comes_after_the_end_is_no_worker_and_gets_no_code(client, collection, withdrawn):
    early, idle = collection.join("early"), collection.join("idle")
    early.work()
    ok(client.delete(collection.url), 202) if withdrawn else collection.change(state="done")
    late = collection.join("late")
    for worker in (late, idle):
        assert worker.next().items() >= {"done": True, "completion_code": "", "receipt": ""}.items()
    assert late.send({"task": 1, "label": "no"}).status_code == 400
    assert early.next().items() >= {"completion_code": "C0DE", "withdrawn": withdrawn}.items()
    assert [(row["worker"], row["completion"]) for row in pay_rows(collection)] == [
        ("early", "completed"),
        ("idle", "no task"),
    ]
    assert not Worker.objects.filter(key="late").exists()


@pytest.mark.parametrize("same_browser", [True, False])
def test_each_session_on_prolific_is_recorded_and_earns_its_own_code(client, photos, same_browser):
    collection = Collection(client, photos, completion_code="C0DE", votes_per_worker=4)
    first = collection.join("5f1", study="a", session="x")
    assert first.work() == 4
    receipts = [first.next()["receipt"]]
    second = collection.join("5f1", study="b", session="y", client=first.browser if same_browser else None)
    assert "completion_code" not in second.next()
    assert second.work() == 4 and not set(first.seen) & set(second.seen)
    assert second.next()["completion_code"] == "C0DE"
    receipts.append(second.next()["receipt"])
    columns = "worker", "study_id", "session_id", "votes", "completion", "receipt"
    assert [tuple(map(row.get, columns)) for row in pay_rows(collection)] == [
        ("5f1", "a", "x", "4", "completed", receipts[0]),
        ("5f1", "b", "y", "4", "completed", receipts[1]),
    ]
    assert len(set(receipts)) == 2


def test_an_earlier_sessions_row_blocks_the_worker_and_lets_them_go_on(client, collection):
    first = collection.join("5f1", study="a", session="x")
    assert first.tasks()
    second = collection.join("5f1", study="b", session="y", client=first.browser)
    assert second.tasks()
    row = reverse("api:participant", args=[Participant.objects.get(session="x").pk])
    ok(client.patch(row, {"blocked": True}))
    assert not Participant.objects.get(session="y").leased_votes and not second.tasks()
    ok(client.patch(row, {"blocked": False}))
    assert second.tasks()
    ok(client.patch(row, {"excluded": True}))
    assert not Participant.objects.get(session="y").leased_votes and not second.tasks()


def test_the_api_takes_the_forms_budget_unless_told_otherwise(client, photos, web, admin):
    offered = (
        web(admin).get(reverse("collection-new", args=[photos.pk])).context["settings"]["budget"].value()
    )
    assert Collection(client, photos)["budget"] == offered == doubt.estimate([photos], 0.95, 7).high
    assert Collection(client, photos, budget=None)["budget"] is None


def test_with_no_expert_label_the_model_stops_who_votes_at_random(client, project):
    chance = random.Random(0)
    collection = Collection(client, photo_synset(client, project, 300))
    guesser, honest = collection.join("guesser"), [collection.join() for _ in range(3)]
    while guesser.work(lambda _: chance.choice(["no", "yes"])):
        for worker in honest:
            worker.work(lambda n: truth(n + (chance.random() < 0.05)))
        factories.drain()
    rows = collection.participants()
    stopped = rows.pop("guesser")
    assert stopped["completion"] == "guessing" and stopped["votes"] <= 160
    assert "guessing" not in {row["completion"] for row in rows.values()}

    ok(client.patch(reverse("api:participant", args=[stopped["id"]]), {"blocked": False}))
    collection.change(max_votes=8)
    assert guesser.tasks()

    later = collection.join("guesser", study="a", session="x", client=guesser.browser)
    collection.change(max_votes=9)
    assert later.tasks()


def test_a_script_cannot_outrun_the_model(client, project):
    worker = Collection(client, photo_synset(client, project, 80)).join()
    while worker.work():
        pass
    assert (
        leases.UNWEIGHED <= len(worker.seen) < leases.UNWEIGHED + leases.BATCH and not worker.next()["done"]
    )
    factories.drain()
    assert worker.work()


def test_a_member_who_signs_out_is_asked_to_sign_in(client, photos, admin, expert):
    browser = APIClient()
    browser.force_login(expert)
    worker = Collection(client, photos, members_only=True).join(client=browser)
    worker.client.cookies = browser.cookies
    answer = {"task": min(worker.tasks()), "label": "no"}
    for somebody in (None, admin, expert):
        browser.logout()
        if somebody:
            browser.force_login(somebody)
        worker.client.cookies = browser.cookies
        assert worker.send(answer).status_code == (200 if somebody == expert else 401)
    assert Vote.objects.get().worker.key == expert.username


def test_an_annotators_account_can_only_vote(project, admin, api, web):
    member = members.accept_as_new(
        members.invite(project, Role.ANNOTATOR, admin)[1], "ann", "a long passphrase"
    )
    ann = User.objects.get(username="ann")
    for _ in ("as a member", "after leaving"):
        assert "can only vote" in ok(api(ann).post("/api/v1/projects/", {"name": "Mine"}), 403)["detail"]
        assert web(ann).post(reverse("home"), {"name": "Mine"}).status_code == 403
        assert "New project" not in web(ann).get(reverse("home")).text
        project.members.filter(pk=member.pk).delete()
    assert Project.objects.count() == 1
    project.members.create(user=ann, role=Role.EXPERT)
    ok(api(ann).post("/api/v1/projects/", {"name": "Mine"}), 201)


@pytest.mark.parametrize(
    "item", ['"task": 1, "skip": "\\ud800"', '"task": 1, "label": "\\ud800"', '"\\ud800": 1']
)
def test_half_a_surrogate_pair_is_refused(collection, item):
    worker = collection.join()
    assert ok(
        worker.client.post(worker.route("answers"), f"[{{{item}}}]", content_type="application/json"), 400
    )


@pytest.mark.parametrize("delimiter", ",;\t")
def test_no_name_is_a_formula_in_the_pay_file_whatever_the_delimiter(collection, delimiter):
    collection.join("a;=1+7", study="b;@x", session="c;-1+2")
    cells = [
        cell for row in csv.reader(io.StringIO(pay_file(collection)), delimiter=delimiter) for cell in row
    ]
    assert not [cell for cell in cells if cell.startswith(tuple("=+-@"))]
    assert '"a;=1+7"' in pay_file(collection) and pay_rows(collection)[0]["worker"] == "a;=1+7"


def test_one_workers_votes_are_withdrawn_from_the_live_page_and_restored(collection, photos, web, admin):
    bad, good = collection.join("bad"), collection.join("good")
    bad.work(lie), good.work()
    pk, page = collection.participants()["bad"]["id"], web(admin)
    for route, votes, excluded in (("participant-exclude", 8, "yes"), ("participant-restore", 16, "no")):
        assert reverse(route, args=[pk]) in page.get(reverse("collection", args=[collection.id])).text
        shown = page.post(reverse(route, args=[pk]), follow=True).text
        factories.drain()
        assert Synset.objects.get(pk=photos.pk).current.vote_count == votes
        assert [row["excluded"] for row in pay_rows(collection)] == [excluded, "no"]
        assert (">excluded<" in shown) == (excluded == "yes") == (not bad.tasks())
        assert pay_rows(collection)[0]["receipt"] in shown
