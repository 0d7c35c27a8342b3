"""What a training set holds by default, what it refuses, and how it accounts for the rest."""

import io
import zipfile
from collections import Counter

import numpy as np
import pytest
from django.core.files.base import ContentFile
from django.core.management import call_command
from django.urls import reverse

from aggregation import InputError
from crowdweb.imports import uploads
from crowdweb.releases.datasets.models import SplitHistory
from crowdweb.runs import scheduler
from tests import factories
from tests.factories import images_of
from tests.pixels.storing import upload_features
from tests.releasing import agreed, freeze, overrule, rows_of, unzip, walk
from tests.support import ROOT, missing
from tests.web import test_release_audits as auditing
from tests.web.test_datasets import make, metadata, photograph, splits

HALVES = {"train": 0.5, "test": 0.5}


def photographed(project, labels, name="things", others=None):
    """`others` are labelled too, and get no picture."""
    synset = agreed(project, labels | (others or {}), name)
    for key in labels:
        photograph(project, key)
    return synset


def left_out(dataset):
    counts = dataset["counts"]
    assert counts["pictures"] + counts["listed"] + sum(counts["left_out"].values()) == counts["images"]
    return {name: count for name, count in counts["left_out"].items() if count}


def refusal(client, release, **recipe):
    accepted = client.post(reverse("api:datasets", args=[release.pk]), recipe).json()
    factories.drain()
    refused = client.get(reverse("api:dataset-download", args=[accepted["dataset"]]))
    assert refused.status_code == 400
    return refused.json()["detail"]


def described(project, voted, strength, size=200):
    """Votes on the first images, and features that tell so much of all."""
    truth, rng = np.arange(size) % 2, np.random.default_rng(0)
    synset = agreed(project, {f"{i:03}": "ab"[truth[i]] for i in range(voted)})
    rows = rng.normal(size=(size, 16)) + strength * truth[:, None]
    upload_features(project, {f"{i:03}": row for i, row in enumerate(rows)}, synset=synset, add_images=True)
    synset.refresh_from_db()
    return synset


def listed(files):
    return {row["key"]: row for row in rows_of(files["missing.csv"])}


def test_noise_gives_no_label_anywhere(project, api, expert):
    synset, client = described(project, 40, 0), api(expert)
    assert len(walk(client, reverse("api:labels", args=[synset.pk]))) == 40
    dataset, _ = make(client, release := freeze(project), min_probability=0)
    assert (release.label_count, dataset["counts"]["listed"]) == (40, 40)
    assert left_out(dataset) == {"unlabelled": 160}


def test_a_label_that_no_person_gave_must_be_sure_and_only_trains(project, api, web, expert):
    synset, client = described(project, 60, 0.9), api(expert)
    rows = [row for row in walk(client, reverse("api:labels", args=[synset.pk])) if row["unvoted"]]
    sure = {row["image"] for row in rows if row["probability"] >= 0.9}
    assert 0 < len(sure) < len(rows) == 140
    dataset, files = make(client, release := freeze(project))
    modelled = {key: row["split"] for key, row in listed(files).items() if row["votes"] == "0"}
    assert modelled == dict.fromkeys(sure, "train") and left_out(dataset) == {"guess": 140 - len(sure)}
    assert Counter(row["split"] for row in listed(files).values())["test"] == 12
    assert left_out(make(client, release, min_probability=0)[0]) == {}
    assert left_out(make(client, release, splits={"test": 1})[0])["no_training"] == len(sure)

    page = web(expert).post(reverse("datasets", args=[release.pk]), {"validation": 0, "test": 20, "seed": 0})
    factories.drain()
    assert f"train has {len(sure)} pictures whose labels rest on no vote" in web(expert).get(page.url).text
    folders = unzip(client.get(reverse("api:labels", args=[synset.pk]), {"format": "zip"}))
    assert {row["image"] for row in rows_of(folders["left_out.csv"])} == {row["image"] for row in rows} - sure


@pytest.mark.parametrize("method", ["auto", "majority"])
def test_a_tied_vote_is_a_coin_flip_and_stays_out(project, api, expert, method):
    agreed(project, {f"{i}": ("no", "yes")[i % 2] for i in range(20)})
    synset = factories.import_rows(project, [("tied", "a", "yes"), ("tied", "b", "no")])
    scheduler.choose(synset, factories.run(synset, method))
    client, release = api(expert), freeze(project)
    assert left_out(make(client, release)[0]) == {"tied": 1}
    assert "tied" in listed(make(client, release, keep=["tied"])[1])


def test_a_rare_class_stops_the_build_or_is_left_out(project, api, web, expert, tmp_path):
    photographed(
        project, {f"{i}": "apple" if i < 10 else "quince" if i > 10 else "medlar" for i in range(21)}
    )
    client, release = api(expert), freeze(project)
    words = refusal(client, release)
    assert "class 'medlar' (train 1, test 0)" in words and "rare_classes=omit" in words
    with pytest.raises(InputError, match="medlar"):
        call_command("export", project="Animals", release="v1", out=tmp_path / "out")
    assert not list(tmp_path.glob("out/*")) and not SplitHistory.objects.exclude(arrays=None).exists()

    dataset, _ = make(client, release, rare_classes="omit")
    assert (dataset["counts"]["stored"], left_out(dataset)) == ([[8, 2], [0, 0], [8, 2]], {"rare_class": 1})
    call_command("export", "--rare-classes=omit", project="Animals", release="v1", out=tmp_path / "out")
    assert [path.name for path in sorted(tmp_path.glob("out/test/*/"))] == ["apple", "quince"]
    assert make(client, release, splits={"train": 1})[0]["counts"]["pictures"] == 21


def test_a_class_whose_held_out_images_are_only_addresses_keeps_its_folder(project, api, expert):
    addresses = {f"https://pictures.example/{i}.jpg": "a" for i in range(5)}
    photographed(project, {f"{i}": "b" if i else "a" for i in range(6)}, others=addresses)
    _, files = make(api(expert), freeze(project))
    folders = {name.rpartition("/")[0] for name in files if name.count("/") == 2}
    assert folders == {"train/a", "train/b", "test/a", "test/b"} and b"allow_empty" in files["README.md"]


def test_the_shared_sample_of_a_rare_class(project, api, expert):
    if not (sample := ROOT.parent / "shared/picture-samples/rare-class.zip").exists():
        pytest.skip("There is no folder of shared data.")
    with zipfile.ZipFile(sample) as archive:
        factories.import_text(project, archive.read("votes.csv").decode())
        with zipfile.ZipFile(pictures := io.BytesIO(), "w") as copy:
            for name in set(archive.namelist()) - {"votes.csv"}:
                copy.writestr(name, archive.read(name))
    uploads.start(project, ContentFile(pictures.getvalue(), name="pictures.zip"), {}, user=None)
    factories.drain()
    client, release = api(expert), freeze(project)
    assert "class 'medlar'" in refusal(client, release)
    assert make(client, release, rare_classes="omit")[0]["counts"]["splits"] == [16, 4]


def test_shares_that_cannot_be_met_are_refused(project, api, expert):
    photographed(project, {f"{i}": f"c{i // 2}" for i in range(24)})
    client, release = api(expert), freeze(project)
    assert "the nearest is train 50%, test 50%" in refusal(client, release)
    assert make(client, release, splits=HALVES)[0]["counts"]["stored"] == [[1, 1]] * 12


def test_the_same_bytes_are_in_once_and_not_at_all_if_their_labels_differ(project, api, web, expert):
    synset = photographed(
        project, {f"{i}": "ab"[i % 2] for i in range(12)}, others={"same": "a", "other": "a"}
    )
    photograph(project, "same", "0")
    photograph(project, "other", "1")
    client, release = api(expert), freeze(project)
    dataset, files = make(client, release)
    pictures = [content for name, content in files.items() if name.endswith(".png")]
    assert len(pictures) == len(set(pictures)) == 11 and not {"1", "other"} & set(metadata(files))
    assert (left_out(dataset), dataset["counts"]["images"]) == ({"conflict": 2, "duplicate": 1}, 14)
    (conflict,) = walk(client, reverse("api:dataset-conflicts", args=[dataset["id"]]))
    assert sorted(conflict["labels"]) == ["a", "b"]
    page = web(expert).get(reverse("dataset", args=[dataset["id"]])).text
    assert all(
        reverse("image", args=[synset.pk, images_of(project).get(key=k).pk]) in page for k in ("1", "other")
    )
    assert left_out(make(client, release, conflicts="keep")[0]) == {"duplicate": 2}

    for which in ({}, {"release": "v1"}):
        folders = unzip(client.get(reverse("api:labels", args=[synset.pk]), {"format": "zip"} | which))
        assert sorted(folders[row["file"]] for row in rows_of(folders["files.csv"])) == sorted(pictures)
        assert [row["image"] for row in rows_of(folders["left_out.csv"])] == ["1", "other", "same"]


def test_a_yes_no_synset_that_contradicts_itself_on_copies_is_a_conflict(project, api, web, expert):
    photographed(project, {"cat0": "yes", "cat1": "yes", "copy": "no"}, "cat")
    photographed(project, {"dog0": "yes"}, "dog")
    photograph(project, "copy", "cat0")
    dataset, files = make(api(expert), freeze(project), splits={"train": 1})
    assert (set(metadata(files)), left_out(dataset)) == ({"cat1", "dog0"}, {"conflict": 2})
    assert "not cat" in web(expert).get(reverse("dataset", args=[dataset["id"]])).text


@pytest.mark.parametrize("synsets", [["things"], ["cat", "dog"]])
def test_near_duplicates_by_uploaded_features_share_a_split(project, api, expert, synsets):
    """Their pictures are nothing alike. With two synsets, each has one of a pair."""
    rng, features = np.random.default_rng(0), {}
    for i in range(20):
        features[f"{i}x"] = rng.normal(size=32)
        features[f"{i}y"] = features[f"{i}x"] + rng.normal(size=32) / 50
    if len(synsets) == 1:
        photographed(project, {key: "ab"[int(key[:-1]) % 2] for key in features})
    for name, copy in zip(synsets, "xy", strict=True) if len(synsets) > 1 else ():
        photographed(project, {key: "yes" for key in features if copy in key}, name)
    upload_features(project, features)
    dataset, files = make(api(expert), freeze(project), splits=HALVES)
    found = splits(files)
    assert all(found[f"{i}x"] == found[f"{i}y"] for i in range(20))
    assert (dataset["counts"]["splits"], dataset["counts"]["duplicates"]) == ([20, 20], 40)


def test_synsets_that_have_only_their_keys_in_common_share_no_picture(project, api, expert):
    for name in ("cat", "car"):
        factories.import_text(
            project, factories.to_csv([(i, "w", "yes") for i in range(5)]), synset=name, on_clash="apart"
        )
    dataset, _ = make(api(expert), freeze(project))
    assert (dataset["counts"]["listed"], left_out(dataset)) == (10, {})


def test_every_image_of_the_release_is_accounted_for(project, api, web, expert, admin):
    synset = agreed(project, {f"{i}": ("no", "yes")[i % 2] for i in range(10)})
    features = {key: [n] for n, key in enumerate(["0", "1", "fought", "new"])}
    upload_features(project, features, synset=synset, add_images=True)
    scheduler.choose(synset, factories.run(synset, "majority"))
    overrule(synset, expert, {"fought": "yes"})
    overrule(synset, admin, {"fought": "no"})
    breed = agreed(project, {f"breed{i}": "abc"[i % 3] for i in range(6)}, "breed")
    client, release = api(expert), freeze(project)
    dataset, files = make(client, release)
    assert left_out(dataset) == {"disputed": 1, "unlabelled": 1, "other_synset": 6}
    synset.refresh_from_db()
    assert dataset["counts"]["images"] == synset.current.image_count + breed.current.image_count

    named, _ = make(client, release, synsets=["breed"], splits=HALVES)
    page = web(expert).get(reverse("dataset", args=[named["id"]])).text
    assert left_out(named) == {} and "cat (10 labels)" in page and "Nothing." not in page
    assert b"breed (6 labels)" in files["README.md"]


@pytest.mark.parametrize("audit", ["run", "release"])
def test_an_image_that_an_audit_could_not_see_stays_out(project, api, expert, audit):
    synset, client = agreed(project, {f"{i}": ("no", "yes")[i % 2] for i in range(10)}), api(expert)
    first = freeze(project)
    if audit == "release":
        auditing.mark(client, auditing.start(client, first, 10), {("cat", "3"): "unseen"})
    else:
        pk = client.post(reverse("api:audits", args=[synset.pk]), {}).json()["id"]
        client.post(reverse("api:audit-marks", args=[pk]), [{"image": "3", "label": "unseen"}])
    for release in (first, freeze(project, "v2")):
        dataset, files = make(client, release)
        assert left_out(dataset) == {"unseen": 1} and "3" not in listed(files)
    assert "3" in listed(make(client, first, keep=["unseen"])[1])


@pytest.mark.parametrize(
    ("keys", "classes"),
    [
        ([f"2024-01-{day:02}" for day in range(1, 13)], ["a", "b"]),
        ([f"{number:04}" for number in range(12)], ["01", "1e3"]),
        ([f"k{number}" for number in range(12)], ["2024-01-01", "2024-01-02 10:00"]),
    ],
)
def test_keys_and_labels_stay_text_in_every_loader(project, tmp_path, monkeypatch, keys, classes):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    try:
        import datasets
        import mlcroissant
    except ImportError as error:
        missing(error.name)
    labels = {key: classes[i % 2] for i, key in enumerate(keys)}
    photographed(project, labels, others={"007": classes[0]})
    freeze(project)
    out, cache = tmp_path / "out", str(tmp_path / "cache")
    call_command("export", project="Animals", release="v1", out=out, splits="train=.4,validation=.3,test=.3")

    plain = datasets.load_dataset("imagefolder", data_dir=str(out), cache_dir=cache)
    typed = datasets.load_dataset(str(out), cache_dir=cache)
    described = mlcroissant.Dataset(out / "croissant.json")
    found = [(row["key"], row["label"]) for split in plain.values() for row in split]
    assert sorted(found) == sorted(labels.items()) and plain["test"][0]["image"].size == (48, 48)
    for split in ("train", "validation", "test"):
        own = [(row["key"], row["label"]) for row in plain[split]]
        assert len(own) == len(list(out.glob(f"{split}/*/*.png")))
        assert [(row["key"], classes[row["label"]]) for row in typed[split]] == own
        assert [
            (r[f"{split}/key"].decode(), r[f"{split}/label"].decode()) for r in described.records(split)
        ] == own
    assert [row["missing-pictures/key"] for row in described.records("missing-pictures")] == [b"007"]
