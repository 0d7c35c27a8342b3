import sys

import numpy as np
import pytest
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage

from aggregation import pixels
from aggregation.pixels import embed
from crowdweb.accounts.projects.models import Project
from crowdweb.core.jobs import queueing, runner
from crowdweb.core.jobs.models import Job
from crowdweb.imports import uploads
from crowdweb.review.likeness.models import Likeness
from crowdweb.runs.labels import final_run
from crowdweb.synsets.editing import project_deletion
from crowdweb.synsets.features import embeddings
from crowdweb.synsets.features.models import Embedding, VectorSet
from crowdweb.synsets.models import Picture
from tests.factories import drain
from tests.pixels import tiny
from tests.pixels.storing import upload_features
from tests.pixels.test_uploads import finished, numbered, seen
from tests.web import synsets

KEYS = [str(n) for n in range(1, 21)]


@pytest.fixture(autouse=True)
def small_parts(settings, model, monkeypatch):
    settings.FEATURES_MODEL = model
    monkeypatch.setattr(embeddings, "BATCHES", 2)
    monkeypatch.setattr(pixels.load_encoder(model), "batch_size", 4)


def add_pictures(project, keys, seed=0, run=True, **mapping):
    files = {f"images/{key}.png": tiny.picture(seed + int(key)) for key in keys}
    source = uploads.start(project, ContentFile(tiny.zipped(files), name="photos.zip"), mapping, user=None)
    drain() if run else runner.execute(source.job_id)
    return source


@pytest.fixture
def cat(project):
    synset = numbered(project, keys=KEYS)
    add_pictures(project, KEYS)
    return synset


def waiting_parts():
    return list(Job.objects.filter(kind="embed", status="queued").values_list("pk", flat=True))


def test_the_server_makes_the_same_features_as_the_library(
    project, cat, admin, api, model, tmp_path, embedded
):
    assert not Embedding.objects.exists()
    job = finished(api(admin).post(f"/api/v1/projects/{project.pk}/features/"))
    assert (job.status, job.result["pictures"], job.result["skipped"], len(embedded)) == ("done", 20, [], 20)
    assert final_run(cat).evidence["features"]["names"] == [job.result["model"]]
    (tmp_path / "7.png").write_bytes(tiny.picture(7))
    np.testing.assert_allclose(seen(cat)["7"], embed(tmp_path, model)["7.png"], atol=0.05)


def test_it_follows_uploads_and_their_undoing_until_it_is_turned_off(project, cat, admin, api, embedded):
    embeddings.turn_on(project, user=None)
    drain()
    first, run = seen(cat), final_run(cat)
    source = add_pictures(project, ["1"], seed=100, on_clash="share")
    assert len(embedded) == 21 and seen(cat)["1"] != first["1"] and final_run(cat).pk > run.pk
    finished(api(admin).post(f"/api/v1/imports/{source.pk}/undo/"))
    assert seen(cat) == first and final_run(cat).evidence == run.evidence
    finished(api(admin).delete(f"/api/v1/features/{VectorSet.objects.get().pk}/"))
    add_pictures(project, ["2"], seed=100, on_clash="share")
    assert len(embedded) == 21 and seen(cat) == {} == final_run(cat).evidence


def test_nothing_is_embedded_twice_even_in_another_project(project, cat, embedded):
    other = Project.objects.create(name="Other")
    embeddings.turn_on(other, user=None)
    embeddings.turn_on(project, user=None)
    drain()
    run, twin = final_run(cat), numbered(other, keys=KEYS)
    add_pictures(other, KEYS)
    embeddings.turn_on(project, user=None)
    drain()
    assert len(embedded) == 20 and seen(twin) == seen(cat) and final_run(cat) == run


def test_other_celery_workers_take_the_next_parts_meanwhile(project, cat, monkeypatch, embedded):
    save, steps = embeddings._save, []

    def save_while_another_works(*arguments):
        assert len(waiting_parts()) <= 1
        for pk in waiting_parts():
            runner.execute(pk)
        save(*arguments)
        steps.append(
            (Job.objects.filter(kind="embed", status="running").count(), Job.objects.get(pk=job.pk).step)
        )

    monkeypatch.setattr(embeddings, "_save", save_while_another_works)
    job = embeddings.turn_on(project, user=None)
    assert embeddings.turn_on(project, user=None) == job
    drain()
    job.refresh_from_db()
    assert (steps[0], steps[-1]) == ((3, "Picture 4 of 20"), (1, "Picture 20 of 20"))
    assert (job.status, len(embedded), len(seen(cat))) == ("done", 20, 20)
    assert Job.objects.filter(kind="publish-features").count() == 1


def test_a_killed_job_goes_on_where_it_was(project, cat, monkeypatch, embedded):
    save = embeddings._save

    def save_and_die(*arguments):
        save(*arguments)
        raise runner.Lost

    job = embeddings.turn_on(project, user=None)
    with monkeypatch.context() as patch:
        patch.setattr(embeddings, "_save", save_and_die)
        runner.execute(*waiting_parts())
    runner.give_back(Job.objects.filter(kind="embed", status="running"), "")
    drain()
    job.refresh_from_db()
    assert (job.status, len(embedded), len(seen(cat))) == ("done", 20, 20)


def test_what_a_cancelled_job_has_embedded_makes_the_run_stale(project, cat):
    job = embeddings.turn_on(project, user=None)
    runner.execute(*waiting_parts())
    queueing.cancel(job)
    job.parts.add(embeddings._part(project, "", None))  # One that was being queued just then.
    drain()
    embeddings.publish_stopped()
    embeddings.publish_stopped()
    drain()
    assert final_run(cat).evidence["features"]["images"] == len(seen(cat)) == 8
    assert Job.objects.filter(kind="publish-features").count() == 1


def test_pictures_that_find_their_image_behind_the_parts_are_not_missed(project):
    add_pictures(project, KEYS)
    cat = numbered(project, keys=KEYS[4:])
    embeddings.turn_on(project, user=None)
    runner.execute(*waiting_parts())
    Job.objects.filter(kind="embed", status="queued").update(status="running")
    numbered(project, keys=KEYS[:4])
    runner.give_back(Job.objects.filter(kind="embed", status="running"), "")
    drain()
    assert len(seen(cat)) == 20 and Job.objects.filter(title="Embed the pictures").count() == 1


def test_unreadable_pictures_are_skipped_and_listed(project, cat, admin, api, web):
    lost, cut = (Picture.objects.get(path=f"images/{n}.png").file.name for n in (3, 4))
    default_storage.delete(lost)
    with default_storage.open(cut, "wb") as file:
        file.write(tiny.picture(4)[:100])
    job = finished(api(admin).post(f"/api/v1/projects/{project.pk}/features/", {}))
    faults = {row["path"]: row["fault"][:7] for row in job.result["skipped"]}
    assert faults == {"images/3.png": "missing", "images/4.png": "damaged"} and len(seen(cat)) == 18
    page = web(admin).get(f"/projects/{project.pk}/features/").text
    assert "18 of 20 pictures are embedded" in page and "images/3.png" in page


def test_another_model_embeds_anew_and_the_latest_request_decides(project, cat, settings, tmp_path):
    embeddings.turn_on(project, user=None)
    drain()
    first = seen(cat)
    upload_features(project, {"1": [1]})
    add_pictures(project, ["2"])
    assert seen(cat) == {"1": [1]}
    settings.FEATURES_MODEL = str(tiny.save_model(tmp_path / "other", seed=5))
    embeddings.turn_on(project, user=None)
    drain()
    assert seen(cat).keys() == first.keys() and seen(cat)["1"] != first["1"]


def test_a_project_keeps_its_model_until_it_is_asked(project, cat, admin, web, settings, model, monkeypatch):
    loaded, network = [], pixels.load_encoder(model)
    monkeypatch.setattr(pixels, "load_encoder", lambda name: loaded.append(name) or network)
    settings.FEATURES_MODEL = "first/model"
    embeddings.turn_on(project, user=None)
    drain()
    settings.FEATURES_MODEL = "second/model-b"
    add_pictures(project, ["1"], seed=100, on_clash="share")
    client, address = web(admin), f"/projects/{project.pk}/features/"
    client.post(f"{address}embed/")
    drain()
    assert set(loaded) == {"first/model"} and "Embed anew with model-b" in client.get(address).text
    client.post(f"{address}embed/", {"anew": ""})
    drain()
    assert loaded[-1] == "second/model-b" and "Embed anew" not in client.get(address).text


def test_a_folder_that_the_operator_no_longer_names_is_not_replaced_unasked(project, cat, settings):
    embeddings.turn_on(project, user=None)
    drain()
    settings.FEATURES_MODEL = "second/model"
    add_pictures(project, ["1"], seed=100, on_clash="share")
    assert "Embed them anew" in Job.objects.filter(kind="embed").latest("pk").error and len(seen(cat)) == 19


def test_without_the_extra_one_job_fails_and_says_what_to_install(
    project, cat, admin, api, settings, monkeypatch
):
    settings.FEATURES_MODEL = "some/model"
    monkeypatch.setitem(sys.modules, "torch", None)
    job = finished(api(admin).post(f"/api/v1/projects/{project.pk}/features/"))
    assert job.status == "failed" and "pip install '.[pixels]'" in job.error
    add_pictures(project, ["1"], seed=100, on_clash="share")
    assert Job.objects.filter(kind="embed").count() == 1
    assert upload_features(project, {"1": [1]}).status == "done"


def test_synsets_with_the_same_keys_keep_their_own_pictures_and_can_be_deleted(project, admin, api):
    client = api(admin)
    embeddings.turn_on(project, user=None)
    cat, dog = synsets.create(client, project), synsets.create(client, project, "dog")
    for seed, synset in enumerate((cat, dog)):
        synsets.add(client, synset, tiny.zipped({f"{n}.png": tiny.picture([seed, n]) for n in range(3)}))
    assert seen(cat).keys() == seen(dog).keys() and seen(cat)["1.png"] != seen(dog)["1.png"]
    assert Likeness.objects.count() == 2
    upload_features(project, {"1": [1], "2": [2]}, synset=dog)
    finished(client.delete(f"/api/v1/synsets/{dog.pk}/?confirm=dog"))
    assert (VectorSet.objects.count(), Likeness.objects.count(), len(seen(cat))) == (1, 1, 3)
    project_deletion.start(project, project.name, user=None)
    drain()
    assert not Embedding.objects.exists() and not Project.everything.exists()
