"""A question of tags on the server: importing, experts, review, and the labels that come out."""

from collections import Counter

import numpy as np
import pytest
from django.urls import URLPattern, get_resolver, reverse

from aggregation import aggregate_tags
from aggregation.quality import error_rate
from aggregation.simulation.tags import simulate_tags
from crowdweb.releases.paragraph import paragraph
from crowdweb.runs.labels import FinalLabels, final_run
from crowdweb.synsets.editing import deletion, project_deletion
from crowdweb.synsets.models import Arrays, Synset
from crowdweb.votes.models import Vote
from tests.collecting import ok
from tests.factories import drain, images_of
from tests.releasing import freeze, rows_of, walk
from tests.support import missing
from tests.web import importing, synsets, test_audits, test_datasets

FRAME, TRUE = simulate_tags(120, 4, 9)
TAGS = [f"tag-{tag:04}" for tag in range(4)]
TRUTH = {
    f"{i:07}.jpg": [tag for tag, yes in zip(TAGS, row, strict=True) if yes] for i, row in enumerate(TRUE)
}


@pytest.fixture
def client(api, admin):
    return api(admin)


@pytest.fixture
def source(project):
    return importing.done(importing.upload(project, FRAME.write_csv(), "scene.csv", tags=True))


@pytest.fixture
def question(project, source):
    return project.synsets.visible().get(has_tags=True)


def route(synset, name):
    return f"/api/v1/synsets/{synset.pk}/{name}/"


def labels(client, question, query=""):
    return {row["image"]: row["labels"] for row in walk(client, route(question, "labels") + query)}


def say(client, synset, said):
    rows = [{"image": image, "label": label} for image, label in said.items()]
    return ok(client.post(route(synset, "expert-labels"), rows))


def spelled(images):
    return {image: "|".join(TRUTH[image]) or "none" for image in images}


def test_an_answer_is_one_row_and_the_labels_are_the_librarys(client, web, admin, project, question):
    assert Vote.objects.count() == len(FRAME)
    assert labels(client, question) == aggregate_tags(FRAME).labels
    assert ok(client.get(f"/api/v1/synsets/{question.pk}/"))["tags"] == TAGS
    table = rows_of(client.get(route(question, "labels"), {"format": "csv"}).getvalue())
    assert len(table) == len(TRUTH) and "|" in "".join(row["labels"] for row in table)
    page = web(admin).get(project.get_absolute_url())
    assert list(page.context["synsets"]) == [question]


def test_a_questions_agreement_is_that_of_its_tags(client, web, admin, project, question):
    ticks = [[tag in said.split("|") for tag in TAGS] for said in FRAME["labels"]]
    images = FRAME["image"].to_numpy()
    yes = np.array([np.mean(ticks, axis=0, where=(images == one)[:, None]) for one in images])
    share = np.maximum(yes, 1 - yes).mean()
    found = ok(client.get(f"/api/v1/synsets/{question.pk}/"))
    assert found["agreement"] == pytest.approx(share) and share < 0.99
    assert "Because each tag has its own" in web(admin).get(project.get_absolute_url()).text


def test_the_images_with_no_tag_are_counted_from_the_final_labels(client, web, admin, question):
    def shown():
        return web(admin).get(question.get_absolute_url()).context["untagged"]

    before = labels(client, question)
    assert shown() == sum(not tags for tags in before.values()) > 0
    card = {"image": images_of(question.project).get(key=max(before, key=before.get)).pk}
    web(admin).post(reverse("judge", args=[question.pk]), card)
    assert shown() == sum(not tags for tags in before.values()) + 1


def test_undoing_leaves_nothing_to_see_and_a_repeat_adds_nothing(client, project, source, question):
    before = labels(client, question)
    again = importing.upload(
        project, FRAME.write_csv() + "new.jpg,w1,tag-0001|bird\n", "scene.csv", tags=True
    )
    importing.done(again)
    question.refresh_from_db()
    assert question.current.vote_count == len(FRAME) + 1 and len(question.current.tag_ids) == 5
    importing.undo(again)
    assert labels(client, question) == before
    importing.undo(source)
    assert not project.synsets.visible().exists()


@pytest.mark.parametrize("by_import", [False, True])
def test_ticks_are_no_choices_of_a_plain_synset_of_that_name(client, project, source, question, by_import):
    say(client, question, {next(iter(TRUTH)): "|".join(TAGS[:2])})
    drain()
    importing.undo(source)
    if by_import:
        importing.done(importing.upload(project, "image,worker,label\n1,a,x\n2,a,y\n", synset="scene"))
    else:
        ok(
            client.post(f"/api/v1/projects/{project.pk}/synsets/", {"name": "scene", "choices": ["x", "y"]}),
            201,
        )
        drain()
    plain = project.synsets.visible().get(pk=question.pk)
    assert plain.current.choice_names == ["x", "y"]
    assert plain.current.image_count == 2 * by_import


def test_an_ambiguous_image_keeps_the_runs_tags(client, question):
    first, second = list(TRUTH)[:2]
    say(client, question, {first: "ambiguous", second: "none"})
    marked, labelled = FinalLabels(Synset.objects.visible().get(pk=question.pk)).take([0, 1]).records()
    assert (marked["image"], marked["source"], marked["ambiguous"]) == (first, "run", True)
    assert marked["probability"] is not None and labelled["source"] == "expert"


def test_the_votes_download_imports_again(client, project, question, admin):
    before = labels(client, question)
    text = client.get(route(question, "votes"), {"format": "csv"}).getvalue()
    deletion.start_synset(question, question.name, user=admin)
    drain()
    assert not Synset.objects.exists() and not Vote.objects.exists()
    importing.done(importing.upload(project, text, tags=True))
    assert labels(client, project.synsets.visible().get(has_tags=True)) == before


def test_an_upload_that_ticks_several_labels_is_offered_as_tags(web, admin, project):
    sent = {"file": [importing.file(FRAME.write_csv())]}
    page = web(admin).post(reverse("upload", args=[project.pk]), sent, follow=True)
    asked = page.context["form"].asked
    assert asked.name == "tags"
    importing.submit(importing.submit(page, tags=asked.field.choices[0][0]), "import")
    assert project.synsets.visible().get(has_tags=True).current.vote_count == len(FRAME)


def test_images_and_the_project_can_be_deleted(client, admin, project, question):
    say(client, question, spelled(list(TRUTH)[:2]))
    deletion.start_images(question, [images_of(project).get(key=min(TRUTH)).pk], user=admin)
    drain()
    assert list(labels(client, question)) == list(TRUTH)[1:]
    freeze(project)
    project_deletion.start(project, project.name, user=admin)
    drain()
    assert not Synset.objects.exists() and not Arrays.objects.exists()


def test_a_feed_adds_to_a_question(client, project, question):
    votes = [{"image": "new.jpg", "worker": worker, "label": "tag-0001|tag-0003"} for worker in "abcde"]
    synsets.finish(client.post(f"/api/v1/projects/{project.pk}/votes/?synset=scene", votes))
    assert labels(client, question)["new.jpg"] == ["tag-0001", "tag-0003"]


def test_a_tag_that_was_not_shown_gets_no_vote(project):
    text = "image,worker,labels,shown\na,w1,cat,cat|dog\na,w2,none,cat\nb,w1,dog,cat|dog\n"
    importing.done(importing.upload(project, text, tags=True))
    assert importing.counted(project, "dog") == {("a", "w1"): "no", ("b", "w1"): "yes"}
    assert importing.counted(project, "cat") == {("a", "w1"): "yes", ("a", "w2"): "no", ("b", "w1"): "no"}


def test_rounds_of_key_images_teach_every_tag(client, question):
    for number in (1, 2):
        keys = [row["image"] for row in walk(client, route(question, "key-images")) if row["round"] == number]
        assert len(say(client, question, spelled(keys))["runs"]) == 1
        drain()
        found = labels(client, question)
        assert keys and all(found[image] == TRUTH[image] for image in keys)
        assert all(
            final_run(tag).expert_count >= len(keys) and not final_run(tag).stale
            for tag in question.tags.all()
        )
        assert ok(client.get(route(question, "rounds")))["changed"] is not None
        ok(client.post(route(question, "rounds")), 201)
    refused = client.post(route(question, "expert-labels"), [{"image": keys[0], "label": "tag-0000|unicorn"}])
    assert "unicorn" in refused.text and refused.status_code == 400


def test_review_shows_an_image_once_and_experts_dispute_only_where_they_differ(
    client, api, web, expert, project, question
):
    browser, tags = web(expert), list(question.tags.order_by("pk"))
    cards = browser.get(reverse("queue", args=[question.pk])).context["cards"]
    assert len({card.image for card in cards}) == len(cards) and all(len(card.boxes) == 4 for card in cards)
    image, judge = cards[0].image, reverse("judge", args=[question.pk])
    browser.post(judge, {"image": image.pk, "tag": [tags[0].pk, tags[1].pk]})
    assert labels(client, question)[image.key] == TAGS[:2]
    say(client, question, {image.key: TAGS[0]})
    assert [tag.verdicts.get().mark for tag in tags] == ["labelled", "disputed", "labelled", "labelled"]
    (card,) = browser.get(reverse("disputes", args=[question.pk])).context["cards"]
    browser.post(judge, {"image": card.image.pk, "tag": [tags[3].pk], "settles": ""})
    assert labels(client, question)[image.key] == TAGS[3:]

    say(api(expert), tags[2], {image.key: "yes"})
    assert labels(client, question)[image.key] == TAGS[2:]
    browser.post(judge, {"image": image.pk, "tag": [tags[3].pk]})
    assert labels(client, question)[image.key] == TAGS[3:]


def test_a_worker_is_excluded_from_every_tag(client, web, admin, project, question):
    worker = project.workers.get(key="w1")
    web(admin).post(reverse("worker-exclude", args=[question.pk, worker.pk]))
    drain()
    assert "w1" not in {who for _, who in importing.counted(project, TAGS[0])}
    assert labels(client, question) == aggregate_tags(FRAME.filter(FRAME["worker"] != "w1")).labels
    web(admin).post(reverse("worker-restore", args=[question.pk, worker.pk]))
    drain()
    assert labels(client, question) == aggregate_tags(FRAME).labels


def test_one_audit_gives_each_tags_precision_and_recall(client, web, admin, question):
    found = labels(client, question)
    pk = test_audits.start(client, final_run(question), sample_size=len(TRUTH))
    report = test_audits.mark(client, pk, spelled(test_audits.open_images(client, pk)))
    assert [row["label"] for row in report["classes"]] == TAGS
    for row in report["classes"]:
        given, true = ({image for image in TRUTH if row["label"] in side[image]} for side in (found, TRUTH))
        for name, among in (("precision", given), ("recall", true)):
            share = pytest.approx(len(given & true) / len(among)) if len(among) >= error_rate.ENOUGH else None
            assert (row[name] and row[name]["value"]) == share
    assert "a wrong or a missing tag" in web(admin).get(reverse("audit", args=[pk])).text


def test_a_training_set_has_a_list_of_classes_and_balances_each(
    client, project, question, tmp_path, monkeypatch
):
    for key in TRUTH:
        test_datasets.photograph(project, key)
    found, release = labels(client, question), freeze(project)
    assert labels(client, question, "?release=v1") == found
    assert f"Tags make up {len(TAGS)} of the synsets" in paragraph(release, None)
    dataset, files = test_datasets.make(client, release, splits={"train": 0.75, "test": 0.25})
    rows = test_datasets.metadata(files)
    assert dataset["classes"] == TAGS and {key: row["labels"] for key, row in rows.items()} == found
    counts = Counter((tag, row["split"]) for row in rows.values() for tag in row["labels"])
    assert all(abs(counts[tag, "train"] / 3 - counts[tag, "test"]) <= 2.7 for tag in TAGS)

    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    try:
        import datasets
        import mlcroissant
    except ImportError as error:
        missing(error.name)
    for name, content in files.items():
        (path := tmp_path / "out" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    loaded = datasets.load_dataset(str(tmp_path / "out"), cache_dir=str(tmp_path / "cache"))["test"]
    assert loaded.features["labels"].feature.names == TAGS
    assert all([TAGS[i] for i in row["labels"]] == found[row["key"]] for row in loaded)
    described = mlcroissant.Dataset(tmp_path / "out" / "croissant.json")
    assert not described.metadata.issues.errors and len(list(described.records("test"))) == len(loaded)


def patterns(resolver, namespace=""):
    for one in resolver.url_patterns:
        if isinstance(one, URLPattern):
            yield f"{namespace}{one.name}", str(one.pattern)
        else:
            yield from patterns(one, f"{one.namespace}:" if one.namespace else namespace)


@pytest.mark.parametrize("of_tag", [False, True])
def test_every_page_and_route_of_a_synset_opens(client, web, admin, project, question, of_tag):
    say(client, question, spelled(list(TRUTH)[:3]))
    synset, browser = question.tags.first() if of_tag else question, web(admin)
    owners = {"synsets": synset, "runs": final_run(synset), "projects": project}
    others = {"<int:worker_pk>": project.workers.first().pk, "<int:image_id>": images_of(project).first().pk}
    for name, pattern in patterns(get_resolver()):
        more = [pk for part, pk in others.items() if part in pattern]
        if (owner := owners.get(pattern.partition("/")[0])) and pattern.count("<") == 1 + len(more):
            url = reverse(name, args=[owner.pk, *more])
            response = (client if name.startswith("api:") else browser).get(url, follow=True)
            assert response.status_code in (200, 400, 404, 405), name


def test_runs_are_compared_for_each_tag(client, web, admin, question):
    first = final_run(question)
    say(client, question, spelled(list(TRUTH)[:3]))
    ok(client.post(route(question, "runs"), {}), 202)
    drain()
    second = final_run(question)
    assert "for each tag" in ok(client.get(reverse("api:compare", args=[first.pk, second.pk])), 400)["detail"]
    assert "for each tag" in web(admin).get(reverse("compare", args=[question.pk])).text
    tag = web(admin).get(reverse("compare", args=[question.tags.first().pk]))
    assert tag.context["comparison"].shared == len(TRUTH)


def test_what_would_be_lost_on_a_tag_is_refused(client, question):
    first, second = (f"/api/v1/synsets/{tag.pk}/" for tag in question.tags.order_by("pk")[:2])
    ok(client.patch(second, {"name": "dog"}))
    for name in ("None", "Dog", TAGS[1]):
        assert client.patch(first, {"name": name}).status_code == 400
    sent = {"file": importing.file("image,no,yes\n0000001.jpg,0.2,0.8\n")}
    assert "no predictions" in client.post(f"{first}predictions/", sent, format="multipart").text
    assert "for each tag" in client.get(route(question, "suspects")).text


def test_tags_never_take_over_the_renamed_choices_of_an_undone_plain_synset(client, project):
    plain = importing.upload(project, "image,worker,label\na,w1,cat\nb,w1,dog\n", synset="pets")
    synset = plain.synsets.get()
    renamed = [{"id": synset.choices.get(name="cat").pk, "name": "feline"}]
    synsets.finish(client.put(route(synset, "choices"), renamed))
    importing.undo(plain)
    tags = importing.upload(project, "image,worker,label\na,w1,cat\nb,w1,cat|dog\n", synset="pets", tags=True)
    assert "tags need another synset" in importing.refused(tags)


def test_a_plain_vote_never_joins_an_experts_answer_to_undone_tags(client, project, source, question):
    say(client, question, {next(iter(TRUTH)): "tag-0002"})
    importing.undo(source)
    importing.done(importing.upload(project, "image,worker,label\na,w1,no\nb,w1,tag-0002\n", synset="scene"))
    plain = project.synsets.visible().get()
    assert sorted(plain.choices.filter(pk__in=plain.current.choice_index).values_list("answer")) == [
        ("no",),
        ("tag-0002",),
    ]
