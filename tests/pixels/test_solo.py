"""A synset with no crowd, on the server: first guesses from the names, rounds, grids and search."""

import io
import re

import numpy as np
import pytest
from django.core.files.base import ContentFile
from django.urls import reverse

from aggregation import pixels
from aggregation.pixels import encoder, text
from crowdweb.collecting.doubt import ImageStates
from crowdweb.core.jobs import runner
from crowdweb.core.jobs.models import Job
from crowdweb.experts.labelling import keys
from crowdweb.imports import additions
from crowdweb.releases.paragraph import paragraph
from crowdweb.runs.labels import final_run
from crowdweb.synsets.features import embeddings, evidence, vector_files
from crowdweb.synsets.features.models import Kind
from crowdweb.synsets.models import Synset
from tests.factories import drain, import_rows
from tests.pixels import tiny
from tests.web import importing, synsets

NAMES = list(tiny.COLOURS)
TRUTH = {f"{n:02}.png": NAMES[n % 3] for n in range(60)}
ARCHIVE = tiny.zipped(
    {key: tiny.picture(n, tiny.COLOURS[name]) for n, (key, name) in enumerate(TRUTH.items())}
)


@pytest.fixture(autouse=True)
def operators_model(settings, text_model):
    settings.FEATURES_MODEL = text_model


@pytest.fixture
def client(api, admin):
    return api(admin)


@pytest.fixture
def make(client, project):
    def embedded(choices=NAMES, name="colours"):
        synset = synsets.create(client, project, name, choices)
        embeddings.expect_pictures(project, user=None)
        synsets.add(client, synset, ARCHIVE)
        return now(synset)

    return embedded


def now(synset):
    return Synset.objects.visible().get(pk=synset.pk)


def get(client, synset, route):
    return client.get(f"/api/v1/synsets/{synset.pk}/{route}/").json()


def labels(client, synset, column="label"):
    return {row["image"]: row[column] for row in get(client, synset, "labels")["results"]}


def next_round(client, synset):
    assert client.post(f"/api/v1/synsets/{synset.pk}/rounds/").status_code == 201
    return [row["image"] for row in get(client, synset, "key-images")["results"] if row["label"] is None]


def say(client, synset, said):
    items = [{"image": key, "label": label} for key, label in said.items()]
    assert client.post(f"/api/v1/synsets/{synset.pk}/expert-labels/", items).status_code == 200


def training_set(client, project, name):
    release = synsets.finish(client.post(f"/api/v1/projects/{project.pk}/releases/", {"name": name}))
    asked = {"splits": {"train": 1}, "min_probability": 0}
    job = client.post(f"/api/v1/releases/{release.result['release']}/datasets/", asked).json()["job"]
    drain()
    return Job.objects.get(pk=job)


def test_first_guesses_are_shown_as_such_and_train_and_settle_nothing(
    make, client, project, web, viewer, admin
):
    synset = make()
    assert labels(client, synset) == TRUTH and set(labels(client, synset, "source").values()) == {"guess"}
    assert "These are first guesses" in web(viewer).get(synset.get_absolute_url()).text
    assert "First guess" in web(viewer).get(reverse("images", args=[synset.pk])).text
    assert "only first guesses" in web(admin).get(reverse("training-set", args=[synset.pk])).text
    assert "first guess (60)" in training_set(client, project, "early").error
    states = ImageStates(synset)
    assert states.probability.min() > 0.5 and not states.settled(0.5).any()

    say(client, synset, {key: TRUTH[key] for key in next_round(client, synset)})
    assert training_set(client, project, "later").status == "done"
    assert set(labels(client, synset, "source").values()) == {"run", "expert"}
    said = paragraph(project.releases.get(name="later"), None)
    assert "1 synset, with no votes. The images were labelled with" in said


def test_rounds_wait_for_no_run_and_load_no_model(make, client, monkeypatch):
    synset, asked = make(), []
    monkeypatch.setattr(text, "vectors", None)
    while images := next_round(client, synset):
        assert next_round(client, synset) == images
        asked.append(images)
        say(client, synset, {key: TRUTH[key] for key in images})
    assert list(map(len, asked)) == [16, 16, 16, 12] and sorted(np.concatenate(asked)) == list(TRUTH)
    assert synset.runs.pending().count() == 1 and get(client, synset, "rounds")["outlook"]["stop"]


def test_a_round_knows_the_labels_that_no_run_has_seen(make, client, project):
    drawn = []
    for name, waits in (("patient", True), ("hasty", False)):
        synset = make(["A", "B", "C"], name)
        say(client, synset, {key: "ABC"[NAMES.index(TRUTH[key])] for key in next_round(client, synset)})
        if waits:
            drain()
        drawn.append(set(next_round(client, synset)))
        drain()
        assert len(set(labels(client, synset).values())) == 3
    assert drawn[0] == drawn[1]


def test_the_screen_gets_its_next_round_before_the_last_is_done(make, web, expert):
    synset, page = make(), web(expert)
    address, values = reverse("label", args=[synset.pk]), {c["name"]: c["id"] for c in synset.current.choices}
    items, sizes = page.get(address).context["screen"]["items"], []
    for item in items:
        reply = page.post(address, {"image": item["id"], "answer": values[TRUTH[item["text"]]]}).json()
        sizes.append(sum(not one["answer"] for one in reply["items"]))
    assert sizes == [*range(15, 3, -1), 19, 18, 17, 16] and "16 of 60 images labelled" in reply["outlook"]
    drain()
    found = final_run(now(synset)).findings["outlook"]
    assert f"about {round(found['wrong'] * 44)} of the model&#x27;s 44 labels" in page.get(address).text


def test_rewording_sorts_anew_and_a_refusal_keeps_what_was_typed(make, client, web, admin):
    synset, page = make(["A", "B", "blue"]), web(admin)
    address, (a, b, _) = reverse("reword", args=[synset.pk]), synset.current.choices
    page.post(address, {"choice": a["id"], "name": "red"})
    drain()
    assert "Sorting" in page.post(address, {"choice": b["id"], "name": "B", "definition": "green"}).text
    drain()
    assert labels(client, synset) == {key: name.replace("green", "B") for key, name in TRUTH.items()}
    assert now(synset).current.choice_names == ["red", "B", "blue"]
    refused = page.post(address, {"choice": b["id"], "name": "Blue"}).text
    assert "Two choices would be called" in refused and 'value="Blue"' in refused


def test_a_yes_no_synset_goes_by_its_own_name(make, client):
    synset = make(["no", "yes"], "red")
    assert labels(client, synset) == {key: ("no", "yes")[name == "red"] for key, name in TRUTH.items()}
    client.patch(f"/api/v1/synsets/{synset.pk}/", {"name": "blue"})
    drain()
    assert labels(client, synset) == {key: ("no", "yes")[name == "blue"] for key, name in TRUTH.items()}


def test_a_gloss_that_comes_later_is_read(make, client, project):
    synset = make(["no", "yes"], "n00000001")
    assert not labels(client, synset)
    table = importing.upload(project, "name,definition\nn00000001,green\n", "glosses.csv", "definitions")
    assert labels(client, synset) == {key: ("no", "yes")[name == "green"] for key, name in TRUTH.items()}
    importing.undo(table)
    assert not labels(client, synset)


def test_what_fits_no_choice_is_set_aside_until_a_choice_is_added(make, client, web, admin):
    synset, page = make(["red", "green"]), web(admin)
    said = {key: name.replace("blue", "no-choice") for key, name in list(TRUTH.items())[:24]}
    say(client, synset, said)
    drain()
    assert labels(client, synset) == {key: name for key, name in TRUTH.items() if name != "blue"}
    assert "An expert said so of 8 images" in page.get(synset.get_absolute_url()).text

    job = page.post(reverse("add-choice", args=[synset.pk]), {"name": "blue"}).url
    drain()
    again = page.get(job, follow=True).context
    blue = now(synset).current.choices[-1]["id"]
    for item in again["screen"]["items"]:
        page.post(again["save_url"], {"image": item["id"], "answer": blue})
    drain()
    assert labels(client, synset) == TRUTH
    assert [key for key, source in labels(client, synset, "source").items() if source == "expert"] == list(
        said
    )


def test_a_grid_confirms_all_but_the_tapped_and_is_no_test_of_the_model(make, web, expert):
    synset, page = make(), web(expert)
    address, red = reverse("confirm", args=[synset.pk]), synset.current.choices[0]["id"]
    shown = page.get(address, {"choice": red}).context["images"]
    ids = [image.pk for image in shown]
    assert {TRUTH[image.key] for image in shown} == {"red"} and not synset.key_images.filter(image__in=ids)
    again = page.post(address, {"choice": red, "image": ids, "wrong": ids[0]}, follow=True).context
    assert [item["id"] for item in again["screen"]["items"]] == ids[:1]
    assert sorted(synset.expert_labels.values_list("image", "source")) == [
        (pk, "review") for pk in sorted(ids[1:])
    ]
    onward = page.get(again["onward"])
    assert onward.context["images"] == shown[:1] and f"Undo the last {len(ids) - 1}" in onward.text


def test_an_audit_need_not_wait_for_the_open_round(make, client, web, expert):
    synset, page = make(), web(expert)
    say(client, synset, {key: TRUTH[key] for key in next_round(client, synset)})
    drain()
    assert next_round(client, synset)
    address = reverse("audits", args=[synset.pk])
    assert "key images first" not in page.get(address).text
    asked = {"run": final_run(synset).pk, "sample_size": 20}
    screen = page.post(address, asked, follow=True).context
    values = {option["label"]: option["value"] for option in screen["screen"]["questions"][0]["options"]}
    for item in screen["screen"]["items"]:
        page.post(screen["save_url"], {"image": item["id"], "answer": values[TRUTH[item["text"]]]})
    drain()
    assert "The error rate is measured" in page.get(synset.get_absolute_url()).text


def test_a_phrase_finds_pictures(make, client, web, expert):
    synset, page = make(["A", "B"]), web(expert)
    found = synsets.finish(client.post(f"/api/v1/synsets/{synset.pk}/searches/", {"phrase": "green"}))
    assert {TRUTH[key] for key in found.result["images"][:20]} == {"green"}
    assert "Find pictures" in page.get(reverse("images", args=[synset.pk])).text
    job = page.post(reverse("search", args=[synset.pk]), {"phrase": "blue <b>"}).url
    drain()
    gallery = page.get(job, follow=True)
    assert len(gallery.context["tiles"]) == 48 and "blue &lt;b&gt;" in gallery.text


def test_the_pictures_are_sorted_while_they_are_embedded(
    client, project, text_model, web, admin, monkeypatch
):
    monkeypatch.setattr(embeddings, "BATCHES", 8)
    monkeypatch.setattr(encoder.load_encoder(text_model), "batch_size", 4)
    synset = synsets.create(client, project, "colours", NAMES)
    embeddings.expect_pictures(project, user=None)
    additions.add_pictures(synset, ContentFile(ARCHIVE, "photos.zip"), user=None)
    queued = Job.objects.filter(status="queued").order_by("pk")
    while any(runner.execute(job.pk) for job in queued.all() if not job.arguments.get("after")):
        pass  # All but the second part of the embedding.
    early = labels(client, synset)
    assert len(early) == 32 and early.items() <= TRUTH.items() and keys.open_count(now(synset)) == 16
    page = web(admin).get(synset.get_absolute_url()).text
    assert "Picture 32 of 60" in page
    polled = {"Board-Version": re.search('"Board-Version": "(.*?)"', page)[1]}
    assert "HX-Retarget" not in web(admin).get(synset.get_absolute_url(), headers=polled)
    drain()
    assert "sorted 60 pictures" in web(admin).get(synset.get_absolute_url(), headers=polled).text


def test_a_file_loads_only_the_operators_model_and_stands_beside_another(
    make, client, project, settings, monkeypatch
):
    made = make()
    (features,) = evidence.load(made, made.current).features
    vector_files.remove(project.vector_sets.get(), user=None)
    loaded, reads_text = [], pixels.reads_text
    monkeypatch.setattr(pixels, "reads_text", lambda model: loaded.append(model) or reads_text(model))

    def upload(model):
        np.savez(file := io.BytesIO(), image=list(TRUTH), features=features.values, model=model)
        vector_files.start(project, ContentFile(file.getvalue(), "f.npz"), Kind.FEATURES, user=None)
        drain()

    upload("somebody/else")
    assert not loaded and not labels(client, made)
    upload(settings.FEATURES_MODEL)
    assert set(loaded) == {settings.FEATURES_MODEL} and labels(client, made) == TRUTH
    assert len(evidence.load(made, made.current).features) == 2


def test_a_model_that_is_gone_fails_no_run(make, client, settings, web, admin):
    synset = make()
    settings.FEATURES_MODEL += "-moved"
    say(client, synset, dict(list(TRUTH.items())[:24]))
    drain()
    assert labels(client, synset) == TRUTH
    assert "names were not used" in web(admin).get(synset.get_absolute_url()).text


def test_votes_end_it_and_the_names_stay(make, client, project, web, admin):
    synset = make()
    import_rows(project, [(key, "w", name) for key, name in list(TRUTH.items())[:12]], "colours")
    assert labels(client, synset) == TRUTH and set(labels(client, synset, "source").values()) == {"run"}
    assert get(client, synset, "rounds")["outlook"] is None
    assert web(admin).get(reverse("confirm", args=[synset.pk])).url == reverse("label", args=[synset.pk])
