"""Workers who are models, and several models' predictions."""

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.urls import reverse

from crowdweb.runs.labels import final_run
from crowdweb.synsets.features import evidence
from crowdweb.synsets.models import Synset, Worker
from tests import factories
from tests.web.test_releases import freeze

#: Two people who always agree, and two models that always go against them.
VOTES = factories.to_csv(
    [
        (f"i{image}", worker, ("no", "yes")[(image + worker.startswith("ai:")) % 2])
        for image in range(6)
        for worker in ("ann", "AI:bob", "ai:one", "ai:two")
    ]
)


def alpha(name="cat"):
    return Synset.objects.visible().get(name=name).current.alpha


def models():
    return sorted(Worker.objects.filter(is_model=True).values_list("key", flat=True))


def test_the_mapping_marks_models_and_the_card_names_them(api, web, viewer, project):
    factories.import_text(project, VOTES, synset="cat", models=["ai:*"])
    synset = project.synsets.visible().get()
    assert (models(), alpha(), synset.current.agreement) == (["ai:one", "ai:two"], 1, 1)
    assert (synset.current.vote_count, final_run(synset).stale) == (24, False)
    assert "leave out 2 models" in web(viewer).get(synset.get_absolute_url()).text
    listed = api(viewer).get(reverse("api:workers", args=[synset.pk])).json()["results"]
    assert sorted(row["worker"] for row in listed if row["model"]) == models()
    release = freeze(project)
    assert (release.card["models"], release.card["alpha"]) == (models(), 1)
    page = web(viewer).get(release.get_absolute_url()).text
    assert "ai:one, ai:two" in page and "2 of them are models" in page


def test_a_model_that_the_file_lacks_is_refused_and_nothing_is_stored(project):
    source = factories.import_text(project, VOTES, synset="cat", models=["ai:one", "ai:three"])
    assert "'ai:three', and no such worker has a vote" in source.job.error
    assert not models() and not project.synsets.visible().exists()


def test_marking_holds_in_every_synset_and_can_be_taken_back(api, web, expert, project):
    cat = factories.import_rows(project, [row.split(",") for row in VOTES.split()[1:]], "cat")
    factories.import_text(project, VOTES.replace("\ni", "\nj"), name="dogs.csv", synset="dog")
    before, (one, two) = alpha(), Worker.objects.filter(key__in=["ai:one", "ai:two"]).order_by("key")
    assert before < 0
    page = web(expert).post(reverse("worker-mark", args=[cat.pk, one.pk]), {"model": "true"}, follow=True)
    assert "Mark as a person" in page.text
    url = reverse("api:worker", args=[cat.pk, two.pk])
    assert api(expert).patch(url, {"model": True}).status_code == 202
    factories.drain()
    assert (alpha(), alpha("dog"), api(expert).get(url).json()["model"]) == (1, 1, True)
    for worker in (one, two):
        web(expert).post(reverse("worker-mark", args=[cat.pk, worker.pk]), {"model": "false"})
    factories.drain()
    assert (models(), alpha(), alpha("dog")) == ([], before, before)


def test_with_only_models_there_is_no_agreement(web, viewer, project):
    factories.import_text(project, VOTES, synset="cat", models=["*"])
    page = web(viewer).get(project.synsets.visible().get().get_absolute_url()).text
    assert "only models have voted" in page and "of votes side with" not in page


def test_a_synset_keeps_each_models_latest_predictions(api, admin, project):
    factories.import_text(project, VOTES, synset="cat")
    synset = project.synsets.visible().get()
    for name, model, yes in (("a.csv", "first", 0.1), ("b.csv", "second", 0.2), ("c.csv", "first", 0.3)):
        file = SimpleUploadedFile(name, f"image,yes\ni0,{yes}\n".encode())
        url = reverse("api:predictions", args=[synset.pk])
        assert api(admin).post(url, {"file": file, "model": model}, format="multipart").status_code == 202
        factories.drain()
    synset = project.synsets.visible().get()
    stored = evidence.load(synset, synset.current).predictions
    assert [rows.values[0, 1] for rows in stored] == pytest.approx([0.3, 0.2])
    assert final_run(synset).evidence["predictions"]["names"] == ["c.csv", "b.csv"]
