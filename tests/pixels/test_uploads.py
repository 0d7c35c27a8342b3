import pickle

import numpy as np
import pytest
from django.core.files.storage import default_storage
from django.core.files.uploadedfile import SimpleUploadedFile

from crowdweb.core.jobs import runner
from crowdweb.core.jobs.models import Job
from crowdweb.runs.labels import final_run
from crowdweb.synsets.features import coverage, evidence, vector_files
from crowdweb.synsets.features.models import Row, VectorSet
from crowdweb.synsets.models import Synset
from tests.factories import drain, import_rows, import_text, to_csv
from tests.pixels.storing import npz, upload_features


def numbered(project, name="cat", keys="123"):
    return import_rows(project, [(key, w, "yes" if key == "1" else "no") for key in keys for w in "ab"], name)


def seen(synset, part="features"):
    """Key → the numbers that a run would get."""
    synset = Synset.objects.visible().get(pk=synset.pk)
    rows, keys = (
        getattr(evidence.load(synset, synset.current), part),
        synset.current.arrays.read("image_keys"),
    )
    rows = rows[0] if rows else None
    return {} if rows is None else dict(zip(keys[rows.images], rows.values.round(4).tolist(), strict=True))


def finished(response):
    assert response.status_code == 202, response.json()
    drain()
    return Job.objects.get(pk=response.json()["job"])


def uploads_kept(project):
    folder = f"uploads/{project.pk}"
    return set(default_storage.listdir(folder)[1]) if default_storage.exists(folder) else set()


def test_a_project_with_no_features_costs_one_query(project, django_assert_num_queries):
    synset = numbered(project)
    with django_assert_num_queries(1):
        assert evidence.load(synset, synset.current) == ([], [], [], {})
        coverage.note(synset, {})


def test_new_features_make_the_run_stale_and_the_next_run_records_them(project, admin, api):
    cat, dog = numbered(project), numbered(project, "dog", "78")
    old, untouched, before = final_run(cat), final_run(dog), uploads_kept(project)
    file = npz({"images/1.jpg": [1e200, 2], "images/2.jpg": [3, 4], "images/9.jpg": [5, 6]})
    job = finished(
        api(admin).post(f"/api/v1/projects/{project.pk}/features/", {"file": file}, format="multipart")
    )
    assert job.result == {
        "rows": 3,
        "matched": 2,
        "synsets": 1,
        "notes": ["1 of its 3 keys match no image yet."],
    }
    assert seen(cat) == {"1": [1e200, 2], "2": [3, 4]}
    assert api(admin).get(f"/api/v1/runs/{old.pk}/").json()["stale"]
    assert not api(admin).get(f"/api/v1/runs/{untouched.pk}/").json()["stale"]
    record = final_run(cat).evidence["features"]
    assert (record["names"], record["images"], old.evidence) == (["features.npz"], 2, {})
    assert uploads_kept(project) == before


def two_kinds(count=40):
    random = np.random.default_rng(0)
    return {f"photos/{n}.jpg": random.normal(size=8) + 4 * (n % 2) for n in range(count)}


def new_synset(client, project):
    made = client.post(
        f"/api/v1/projects/{project.pk}/synsets/", {"name": "pets", "choices": ["cat", "dog"]}, format="json"
    )
    return Synset.objects.get(pk=made.json()["id"])


def labels_of(client, synset):
    rows = client.get(f"/api/v1/synsets/{synset.pk}/labels/").json()["results"]
    return {row["image"]: (row["label"], row["unvoted"], row["stale"]) for row in rows}


@pytest.mark.parametrize("images_from", ["the file", "addresses"])
def test_features_and_expert_labels_label_a_synset_with_no_vote(project, admin, api, web, images_from):
    client, features = api(admin), two_kinds()
    if images_from == "the file":
        pets = new_synset(client, project)
        sent = {"file": npz(features), "add_images": True}
        job = finished(client.post(f"/api/v1/projects/{project.pk}/features/", sent, format="multipart"))
        assert (job.status, job.result["notes"]) == (
            "done",
            ["40 of its 40 keys were added as images with no vote."],
        )
    else:
        pets = new_synset(client, project)
        listed = [{"image": key} for key in features]
        finished(client.post(f"/api/v1/synsets/{pets.pk}/images/", listed, format="json"))
        upload_features(project, features)
    assert len(client.get(f"/api/v1/synsets/{pets.pk}/similar/?image=7").json()["results"]) == 12
    truth = {key: ("cat", "dog")[n % 2] for n, key in enumerate(features)}
    given = [{"image": key, "label": truth[key]} for key in list(truth)[:12]]
    client.post(f"/api/v1/synsets/{pets.pk}/expert-labels/", given, format="json")
    drain()
    assert "12 images labelled so far" in web(admin).get(pets.get_absolute_url()).text
    assert labels_of(client, pets) == {key: (label, True, False) for key, label in truth.items()}


def test_a_files_other_keys_can_join_the_voted_images(project, admin, api, web):
    pets = import_rows(project, [(n, w, ("cat", "dog")[n % 2]) for n in range(30) for w in "ab"], "pets")
    numbered(project, "other", "xy")
    page, sent = f"/projects/{project.pk}/features/upload/", {"add_images": "on"}
    web(admin).post(page, sent | {"file": npz(two_kinds())})
    assert not VectorSet.objects.exists()
    web(admin).post(page, sent | {"file": npz(two_kinds()), "synset": pets.pk})
    drain()
    assert labels_of(api(admin), pets) == {
        str(n) if n < 30 else f"photos/{n}.jpg": (("cat", "dog")[n % 2], n >= 30, False) for n in range(40)
    }


def test_a_file_serves_later_images_and_then_stales_nothing_more(project):
    cat = numbered(project)
    upload_features(project, {"1": [1], "9": [9]})
    numbered(project, "cat", "9")
    assert seen(cat) == {"1": [1], "9": [9]}
    latest = final_run(cat)
    numbered(project, "dog", "78")
    upload_features(project, {"7": [7]})
    assert final_run(cat) == latest


def test_newer_files_go_first_and_older_ones_of_the_same_model_fill_in(project):
    cat = numbered(project)
    upload_features(project, {"1": [1], "2": [2]}, "a.npz", model="m")
    upload_features(project, {"2": [20], "3": [30]}, "b.npz", model="m")
    assert seen(cat) == {"1": [1], "2": [20], "3": [30]}
    upload_features(project, {"1": [1, 1], "2": [2, 2]}, "c.npz", model="m")
    assert seen(cat) == {"1": [1, 1], "2": [2, 2]}
    assert sorted(VectorSet.objects.values_list("name", flat=True)) == ["b.npz", "c.npz"]
    assert Row.objects.count() == 4


def test_keys_match_by_address_and_never_take_another_synsets_row(project):
    rows = [("5", "w", "yes", "https://pictures.example/x/tabby.jpg"), ("birds/1.jpg", "w", "no", "")]
    import_text(project, to_csv(rows, ("image", "worker", "label", "picture")), synset="birds")
    cats = import_rows(project, [("cats/1.jpg", "w", "yes")], "cats")
    upload_features(project, {"tabby.jpg": [1], "cats/1.jpg": [2]})
    assert (seen(Synset.objects.get(name="birds")), seen(cats)) == ({"5": [1]}, {"cats/1.jpg": [2]})


def test_the_api_refuses_clashing_keys_or_shares_them_or_keeps_them_with_a_synset(project, admin, api):
    def post(value, **fields):
        data = {"file": npz({"1": [value]})} | fields
        return finished(api(admin).post(f"/api/v1/projects/{project.pk}/features/", data, format="multipart"))

    cat, dog = numbered(project), numbered(project, "dog")
    assert "in several synsets: cat, dog" in post(1).error
    assert not VectorSet.objects.exists()
    assert post(2, synset="cat").result["notes"] == []
    assert (seen(cat), seen(dog)) == ({"1": [2]}, {})
    assert post(3, on_clash="share").result["synsets"] == 2
    assert (seen(cat), seen(dog)) == ({"1": [2]}, {"1": [3]})
    post(4, synset=dog.pk)
    assert seen(dog) == {"1": [4]}


@pytest.mark.parametrize("answer", ["dog", "all", "discard"])
def test_the_page_asks_when_keys_clash(project, admin, web, answer):
    cat, dog, client = numbered(project), numbered(project, "dog"), web(admin)
    client.post(f"/projects/{project.pk}/features/upload/", {"file": npz({"1": [1]})})
    drain()
    assert "Which synset is features.npz for?" in client.get(f"/projects/{project.pk}/features/").text
    assert seen(cat) == seen(dog) == {}
    upload_features(project, {"no such": [1]})  # Its tidying up must spare the file that waits.
    action = "remove" if answer == "discard" else "answer"
    client.post(
        f"/features/{VectorSet.objects.get().pk}/{action}/", {"synset": dog.pk if answer == "dog" else ""}
    )
    drain()
    assert (bool(seen(cat)), bool(seen(dog))) == (answer == "all", answer != "discard")
    assert Row.objects.count() == VectorSet.objects.count() == (answer != "discard")
    assert "Which synset" not in client.get(f"/projects/{project.pk}/features/").text


@pytest.mark.parametrize(
    ("route", "content", "message"),
    [
        ("features", npz({"1": [np.nan]}).read(), "NaN"),
        ("features", npz({"x": [1]}).read(), "No key matches an image. Its keys are like 'x'"),
        ("features", pickle.dumps({}), "pickle"),
        ("features", b"", "empty"),
        ("predictions", b"image,yes,maybe\n1,1,0\n", "'maybe' is an unknown choice"),
        ("predictions", b"image,yes,no\nx,1,0\n", "No key matches"),
    ],
    ids=range(6),
)
def test_a_bad_file_fails_its_job_and_leaves_nothing(
    project, admin, api, web, monkeypatch, route, content, message
):
    monkeypatch.setattr(vector_files, "_write_rows", lambda *_: pytest.fail("Rows were stored first."))
    cat, before = numbered(project), uploads_kept(project)
    owner = f"projects/{project.pk}" if route == "features" else f"synsets/{cat.pk}"
    data = {"file": SimpleUploadedFile("mine", content)}
    job = finished(api(admin).post(f"/api/v1/{owner}/{route}/", data, format="multipart"))
    assert job.status == "failed" and job.error.startswith("mine") and message in job.error
    assert not VectorSet.objects.exists() and not Row.objects.exists() and uploads_kept(project) == before
    assert Synset.objects.get().revision == cat.revision
    assert "was not stored. mine" in web(admin).get(f"/projects/{project.pk}/features/").text


def test_bad_requests_are_refused_at_once(project, admin, api, monkeypatch):
    def refusal(**data):
        return (
            api(admin)
            .post(f"/api/v1/projects/{project.pk}/features/", data, format="multipart")
            .json()["detail"]
        )

    assert "no synset 'eel'" in refusal(file=npz({"1": [1]}), synset="eel")
    assert "no field 'features'" in refusal(features=npz({"1": [1]}))
    assert "one file at a time" in refusal(file=[npz({"1": [1]}), npz({"1": [1]})])
    monkeypatch.setenv("CROWDWEB_MAX_UPLOAD_BYTES", "100")
    assert "larger than the limit" in refusal(file=npz({"1": [1]}))
    assert not VectorSet.objects.exists()


@pytest.mark.parametrize(("module", "step"), [(coverage, "publish"), (coverage, "delete_unused")])
def test_a_killed_job_stores_the_file_once(project, monkeypatch, module, step):
    def die(*arguments):
        raise runner.Lost

    cat = numbered(project)
    with monkeypatch.context() as patch:
        patch.setattr(module, step, die)
        job = upload_features(project, {"1": [1], "2": [2]})
    assert bool(seen(cat)) == (step == "delete_unused")
    runner.give_back(Job.objects.filter(pk=job.pk), "")
    drain()
    job.refresh_from_db()
    assert (job.status, job.result["matched"], Row.objects.count()) == ("done", 2, 2)
    assert Synset.objects.get().revision == cat.revision + 1


def test_predictions_follow_their_choices_and_replace_earlier_ones(project, admin, api):
    def post(text):
        data = {"file": SimpleUploadedFile("p.csv", text)}
        return finished(api(admin).post(f"/api/v1/synsets/{pets.pk}/predictions/", data, format="multipart"))

    pets = import_rows(project, [("1", "w", "cat"), ("2", "w", "dog"), ("3", "w", "puppy")])
    post(b"image,cat,dog,puppy\n3,1,0,0\n")
    post(b"image,puppy,dog,cat\n1.jpg,.1,.2,.7\n")
    assert seen(pets, "predictions") == {"1": [0.7, 0.2, 0.1]} and Row.objects.count() == 1
    cat, dog, puppy = (choice["id"] for choice in pets.current.choices)
    edits = [{"id": dog, "name": "hound"}, {"id": cat, "name": "cat"}]
    edits.append({"id": puppy, "name": "puppy", "merged_into": dog})
    finished(api(admin).put(f"/api/v1/synsets/{pets.pk}/choices/", edits))
    assert seen(pets, "predictions") == {"1": [0.3, 0.7]}


def test_a_removed_file_is_gone_from_the_next_run(project, admin, api):
    cat = numbered(project)
    upload_features(project, {"1": [1]})
    (listed,) = api(admin).get(f"/api/v1/projects/{project.pk}/features/").json()["results"]
    assert (listed["name"], listed["kind"], listed["width"]) == ("features.npz", "features", 1)
    finished(api(admin).delete(f"/api/v1/features/{listed['id']}/"))
    assert final_run(cat).evidence == {} and not Row.objects.exists() and not VectorSet.objects.exists()


def test_a_cancelled_upload_is_deleted_by_the_next_job(project, admin, api):
    numbered(project)
    before = uploads_kept(project)
    job = vector_files.start(project, npz({"1": [1]}), "features", user=None)
    api(admin).post(f"/api/v1/jobs/{job.pk}/cancel/")
    upload_features(project, {"2": [1]})
    assert VectorSet.objects.count() == 1 and uploads_kept(project) == before
