import hashlib
import io
import json
import tracemalloc
import zipfile
from collections import Counter

import numpy as np
import PIL.Image
import pytest
import yaml
from django.core.files.base import ContentFile
from django.core.management import call_command
from django.urls import reverse

from aggregation import InputError
from crowdweb.releases import archives
from crowdweb.releases.datasets.models import Dataset
from crowdweb.runs import scheduler
from crowdweb.synsets.editing import project_deletion
from crowdweb.synsets.models import Arrays, Picture, Worker
from crowdweb.votes import exclusions
from tests import factories
from tests.factories import images_of
from tests.releasing import agreed, freeze, overrule, rows_of, unzip, walk
from tests.support import missing
from tests.web import test_release_audits as auditing
from tests.web.test_releases import HOSTILE

ANIMALS = ("cat", "dog", "test")


def photograph(project, key, scene=None, size=48, extension="png"):
    """Pictures of one scene are near-duplicates."""
    rng = np.random.default_rng(list((scene or key).encode()))
    drawn = PIL.Image.fromarray(rng.integers(0, 256, (6, 6, 3), dtype=np.uint8))
    content = io.BytesIO()
    drawn.resize((size, size), PIL.Image.Resampling.BICUBIC).save(content, extension)
    files = {name: ContentFile(content.getvalue(), name=f"p.{extension}") for name in ("file", "thumbnail")}
    digest = hashlib.sha256(content.getvalue()).hexdigest()
    picture = Picture.objects.create(
        project=project, path=key, sha256=digest, width=size, height=size, **files
    )
    images_of(project).filter(key=key).update(picture=picture)


def ask_each(project, keys):
    """Every synset is asked about every image, and accepts those whose key has its name."""
    rows = [(name, key, w, "yes" if name in key else "no") for name in ANIMALS for key in keys for w in "abc"]
    factories.import_text(project, factories.to_csv(rows, ("synset", "image", "worker", "label")))


@pytest.fixture
def animals(project):
    keys = [*(f"{name}{i}" for name in ANIMALS for i in range(10)), "catdog", "owl"]
    ask_each(project, [*keys, "https://pictures.example/dog.jpg"])
    for key in keys:
        photograph(project, key)
    return project


def make(client, release, **recipe):
    accepted = client.post(reverse("api:datasets", args=[release.pk]), recipe)
    assert accepted.status_code == 202, accepted.json()
    factories.drain()
    pk = accepted.json()["dataset"]
    download = client.get(reverse("api:dataset-download", args=[pk]))
    assert download.status_code == 200, download.json()
    return client.get(reverse("api:dataset", args=[pk])).json(), unzip(download)


def metadata(files):
    """By key, with each picture's split."""
    return {
        row["key"]: row | {"split": name.partition("/")[0]}
        for name in files
        if name.endswith("/metadata.jsonl")
        for row in map(json.loads, files[name].splitlines())
    }


def splits(files):
    return {key: row["split"] for key, row in metadata(files).items()}


def test_synsets_are_classes_and_each_picture_is_there_once(animals, api, web, expert):
    client, release = api(expert), freeze(animals)
    dataset, files = make(client, release, splits={"train": 0.8, "test": 0.2}, seed=1)
    folders = Counter(name.rpartition("/")[0] for name in files if name.endswith(".png"))
    assert folders == {f"{s}/{c}": n for s, n in (("train", 8), ("test", 2)) for c in ("cat", "dog", "Test")}
    rows = metadata(files)
    assert all(
        key.startswith(row["label"]) and f"{row['split']}/{row['file_name']}" in files
        for key, row in rows.items()
    )
    assert (rows["cat0"]["votes"], rows["cat0"]["source"]) == (3, "run")
    assert [rows["cat0"]["probabilities"][name] > 0.5 for name in ANIMALS] == [True, False, False]
    assert {name: n for name, n in dataset["counts"]["left_out"].items() if n} == {
        "no_class": 1,
        "conflict": 1,
    }
    (listed,) = rows_of(files["missing.csv"])
    assert (listed["label"], listed["url"]) == ("dog", "https://pictures.example/dog.jpg")

    (conflict,) = walk(client, reverse("api:dataset-conflicts", args=[dataset["id"]]))
    assert (conflict["image"], sorted(conflict["labels"])) == ("catdog", ["cat", "dog"])
    assert [row["key"] for row in rows_of(files["conflicts.csv"])] == ["catdog"]
    review = reverse(
        "image", args=[animals.synsets.get(key="dog").pk, images_of(animals).get(key="catdog").pk]
    )
    assert review in web(expert).get(reverse("dataset", args=[dataset["id"]])).text
    kept = make(client, release, seed=1, conflicts="keep")[1]
    assert sorted(metadata(kept)["catdog"]["labels"]) == ["cat", "dog"]
    assert splits(kept).items() > splits(files).items()
    assert make(client, release, synsets=["dog"])[0]["classes"] == ["no", "yes"]


def test_loaders_read_it_and_croissant_is_valid(animals, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    try:
        import datasets
        import mlcroissant
        import torchvision
    except ImportError as error:
        missing(error.name)
    freeze(animals)
    out = tmp_path / "out"
    call_command(
        "export",
        project="Animals",
        release="v1",
        out=out,
        splits="train=.6,validation=.2,test=.2",
        conflicts="keep",
    )
    assert "Wrote 31 pictures" in capsys.readouterr().out
    for split in ("validation", "test"):
        folder = torchvision.datasets.ImageFolder(out / split)
        assert (folder.classes, len(folder), folder[0][0].size) == (["Test", "cat", "dog"], 6, (48, 48))

    loaded = datasets.load_dataset("imagefolder", data_dir=str(out), cache_dir=str(tmp_path / "cache"))
    assert loaded.num_rows == {"train": 19, "validation": 6, "test": 6}
    assert all(
        row["key"].startswith(row["label"]) and row["image"].size == (48, 48) for row in loaded["test"]
    )
    assert set(loaded["test"][0]["probabilities"]) == set(ANIMALS)
    typed = datasets.load_dataset(str(out), cache_dir=str(tmp_path / "cache"))
    assert typed.num_rows == loaded.num_rows and typed["test"].features["label"].names == list(ANIMALS)
    assert [row | {"label": ANIMALS[row["label"]], "image": 0} for row in typed["test"]] == [
        row | {"image": 0} for row in loaded["test"]
    ]

    described = mlcroissant.Dataset(out / "croissant.json")
    assert not described.metadata.issues.errors
    assert sorted(row["test/key"].decode() for row in described.records("test")) == sorted(
        loaded["test"]["key"]
    )
    with pytest.raises(InputError, match="not an empty folder"):
        call_command("export", project="Animals", release="v1", out=out)
    with pytest.raises(InputError, match="It has: v1"):
        call_command("export", project="Animals", release="v2", out=tmp_path / "other")


def test_a_picture_keeps_its_split_in_later_releases(animals, api, expert):
    client = api(expert)
    before = splits(make(client, freeze(animals))[1])
    ask_each(animals, more := [f"{name}{i}" for name in ANIMALS for i in range(10, 20)])
    for key in (*before, "catdog", *more):  # An import unlinks pictures that no upload holds.
        photograph(animals, key)
    photograph(animals, "cat3", "taken again")
    overrule(animals.synsets.get(key="cat"), expert, {"cat1": "no", "catdog": "no", "cat2": "ambiguous"})
    overrule(animals.synsets.get(key="dog"), expert, {"cat1": "yes"})
    later = freeze(animals, "v2")
    after = splits(make(client, later, splits={"test": 0.2, "train": 0.8})[1])
    assert {key: after.get(key) for key in before} == before | {"cat2": None}
    assert Counter(after.values()) == {"train": 48, "test": 12}
    assert splits(make(client, later, seed=5)[1]) != after


def test_near_duplicates_stay_in_one_split(project, api, expert):
    agreed(project, {f"{i}{copy}": "ab"[i % 2] for i in range(12) for copy in "xyz"})
    for i in range(12):
        photograph(project, f"{i}x", f"{i}")
        photograph(project, f"{i}y", f"{i}", 64)
        photograph(project, f"{i}z", f"{i}", 80, "jpeg")
    dataset, files = make(api(expert), freeze(project), splits={"train": 0.5, "test": 0.5})
    found = splits(files)
    assert all(found[f"{i}x"] == found[f"{i}y"] == found[f"{i}z"] for i in range(12))
    assert dataset["counts"]["stored"] == [[9, 9], [9, 9]]


def test_doubtful_images_are_left_out_and_an_experts_labels_are_held_out(project, api, expert):
    rows = [(f"{i}", w, "abc"[i % 3]) for i in range(12) for w in "xyz"]
    rows += [("close", "x", "a"), ("close", "y", "a"), ("close", "z", "b")]
    synset = factories.import_rows(project, [*rows, *((f"own{i}", "leaver", "a") for i in range(9))])
    exclusions.start(synset, Worker.objects.get(key="leaver"), True, user=expert)
    factories.drain()
    overrule(synset, expert, {"0": "ambiguous", "1": "unseen", **{f"own{i}": "b" for i in range(8)}})
    scheduler.choose(synset, factories.run(synset, "majority"))
    for image in images_of(project):
        photograph(project, image.key)
    client, release = api(expert), freeze(project)
    dataset, files = make(client, release, min_probability=0.9, splits={"train": 0.5, "test": 0.5})
    left_out = {name: n for name, n in dataset["counts"]["left_out"].items() if n}
    assert left_out == {"ambiguous": 1, "unseen": 1, "improbable": 1, "unlabelled": 1}
    own = [row for key, row in metadata(files).items() if key.startswith("own")]
    assert [(row["votes"], row["source"]) for row in own] == [(0, "expert")] * 8
    assert {row["split"] for row in own} == {"train", "test"}
    assert own[0]["probabilities"] == {"a": 0, "b": 1, "c": 0}
    assert "0" in metadata(make(client, release, keep=["ambiguous"])[1])

    assert b"has not been measured" in files["README.md"]
    pk = auditing.start(client, release, 100)
    sentence = auditing.mark(client, pk, dict.fromkeys(auditing.waiting(client, pk), "b"))["sentence"]
    card = unzip(client.get(reverse("api:dataset-download", args=[dataset["id"]])))["README.md"].decode()
    assert sentence in card and "| An expert found it ambiguous, or that no choice fits | 1 |" in card


def test_many_classes_have_their_probabilities_as_a_list(project, api, expert):
    agreed(project, {f"{i}": f"c{i}" for i in range(120)})
    photograph(project, "7")
    (row,) = metadata(make(api(expert), freeze(project), splits={"train": 1})[1]).values()
    assert row["probabilities"][0] == {"label": "c7", "probability": row["probability"]}
    listed = [cell["probability"] for cell in row["probabilities"]]
    assert sum(listed) + (120 - len(listed)) * row["other_probability"] == pytest.approx(1, abs=1e-3)


def test_bad_recipes_are_refused_with_their_cause(animals, api, web, expert):
    agreed(animals, {"cat0": "tabby", "cat1": "siamese"}, "breed")
    client, release = api(expert), freeze(animals)
    for recipe, words in [
        ({"splits": {"train": 80, "test": 20}}, "from 0 to 1"),
        ({"splits": {"train": 0.8}}, "add up to 1, not 0.8"),
        ({"splits": {"../up": 1}}, "can't name a split"),
        *(({"splits": {"train": 0.5, name: 0.5}}, "or test") for name in ("fit", "dev", "test_a", "Test")),
        ({"seed": -1}, "seed"),
        ({"synsets": ["owl"]}, "no synset 'owl'"),
        ({"synsets": []}, "at least one"),
        ({"synsets": ["cat", "breed"]}, "breed is not a yes/no synset"),
        ({"conflicts": "maybe"}, "conflicts"),
    ]:
        refused = client.post(reverse("api:datasets", args=[release.pk]), recipe)
        assert refused.status_code == 400 and words in refused.json()["detail"]
    form = {"validation": 50, "test": 50, "seed": 0, "min_probability": 0}
    assert "to train on" in web(expert).post(reverse("datasets", args=[release.pk]), form).text
    assert not Dataset.objects.exists()
    for name in ("owl", "bat"):
        agreed(animals, {"cat0": "no"}, name)
    address = reverse("api:datasets", args=[freeze(animals, "v2").pk])
    pk = client.post(address, {"synsets": ["owl", "bat"]}).json()["dataset"]
    assert "Wait for its job" in client.get(reverse("api:dataset-download", args=[pk])).json()["detail"]
    factories.drain()
    assert "Every picture would be left out" in web(expert).get(reverse("dataset", args=[pk])).text


def test_deleting_the_project_takes_its_training_sets_and_audits(project, api, admin):
    agreed(project, {"a": "yes", "b": "no"})
    client, release = api(admin), freeze(project)
    make(client, release)
    auditing.mark(client, auditing.start(client, release, 2), {("cat", "a"): "no"})
    project_deletion.start(project, project.name, user=admin)
    factories.drain()
    assert not Dataset.objects.exists() and not Arrays.objects.exists()


def test_names_decide_no_path_and_stay_text(project, api, web, expert):
    labels = {
        f"../{i}/{HOSTILE}": name for i, name in enumerate(["../..", "metadata.jsonl", HOSTILE, "a|b", "a/b"])
    }
    agreed(project, labels | {"=1+1": "a|b"}, HOSTILE)
    for key in labels:
        photograph(project, key)
    release = freeze(project, HOSTILE)
    dataset, files = make(api(expert), release, splits={"train": 1})
    assert {key: row["label"] for key, row in metadata(files).items()} == labels
    paths = [name.split("/") for name in files if name.endswith(".png")]
    assert {len(path) for path in paths} == {3} and len(
        {path[1] for path in paths} - {"..", "metadata.jsonl"}
    ) == 5
    assert rows_of(files["missing.csv"])[0]["key"] == "'=1+1" and b"<script>" not in files["README.md"]
    (config,) = yaml.safe_load(files["README.md"].decode().split("---\n")[1])["configs"]
    assert config["features"][2]["dtype"]["class_label"]["names"] == dataset["classes"]
    for page in (reverse("datasets", args=[release.pk]), reverse("dataset", args=[dataset["id"]])):
        assert "<script>alert" not in web(expert).get(page).text


def test_a_zip_keeps_nothing_in_memory_for_each_file(tmp_path):
    def peak(count):
        tracemalloc.start()
        with (tmp_path / "pictures.zip").open("wb") as file:
            file.writelines(archives.as_zip((f"train/{i}.png", bytes(300)) for i in range(count)))
        try:
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(1000) + 400_000 > peak(5000)
    with zipfile.ZipFile(tmp_path / "pictures.zip") as archive:
        assert (len(archive.namelist()), archive.testzip()) == (5000, None)
