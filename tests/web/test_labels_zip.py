"""The ZIP of image folders."""

import io
import re
import unicodedata

import PIL.Image
from django.urls import reverse

from tests.factories import images_of
from tests.releasing import agreed, give_picture, rows_of, unzip


def download(client, synset, extension="zip"):
    return client.get(reverse("api:labels", args=[synset.pk]), {"format": extension})


def pictures(files):
    return {name: content for name, content in files.items() if "/" in name}


def test_pictures_are_in_their_labels_folders_and_the_rest_are_listed(project, api, viewer):
    remote = "https://pictures.example/far.jpg"
    synset = agreed(
        project, {"a/1.png": "yes", "b/1.png": "yes", "c.gif": "no", remote: "maybe", "lost": "no"}
    )
    stored = {
        key: give_picture(project, key, colour)
        for key, colour in {"a/1.png": "red", "b/1.png": "blue"}.items()
    }
    give_picture(project, "c.gif", "lime", "gif")
    give_picture(project, "lost").file.storage.delete(images_of(project).get(key="lost").picture.file.name)
    client = api(viewer)

    files = unzip(download(client, synset))
    assert list(pictures(files)) == ["train/yes/1-1.png", "train/yes/2-1.png", "train/no/3-c.png"]
    placed = {row["image"]: files[row["file"]] for row in rows_of(files["files.csv"])}
    assert all(placed[key] == picture.file.read() for key, picture in stored.items())
    converted = PIL.Image.open(io.BytesIO(placed["c.gif"]))
    assert (converted.format, converted.getpixel((0, 0))[:3]) == ("PNG", (0, 255, 0))
    assert rows_of(files["missing.csv"]) == [
        {"image": remote, "label": "maybe", "url": remote},
        {"image": "lost", "label": "no", "url": ""},
    ]
    assert files["labels.csv"] == download(client, synset, "csv").getvalue()


def test_names_are_safe_and_distinct_whatever_the_labels_and_keys(project, api, viewer):
    labels = [
        "../..",
        "a/b",
        "a\\b",
        "a:b",
        ".hidden",
        "__x",
        "CON",
        "nul.txt",
        "test",
        "a val-2",
        "?",
        "*",
        "-1",
    ]
    labels += ["猫" * 60 + "a", "猫" * 60 + "b"]
    keys = ["../../etc/passwd", "/root", "C:\\x", "train-1.png", "x" * 900, "a\nb", "..", "test/."]
    given = {f"{keys[i % len(keys)]}{'.' * i}": label for i, label in enumerate(labels)}
    synset = agreed(project, given)
    for key in given:
        give_picture(project, key)

    files = unzip(download(api(viewer), synset))
    parts = [name.split("/") for name in pictures(files)]
    folders = {unicodedata.normalize("NFC", folder).casefold() for _, folder, _ in parts}
    assert len(parts) == len(folders) == len(labels)
    assert {"-1", "Test", "a-Val-2", "CON_", "nul_.txt"} < {folder for _, folder, _ in parts}
    for _, *names in parts:
        for name in names:
            assert re.fullmatch(r"(?![._])[\w+.-]+(?<!\.)", name) and len(name.encode()) < 100


def test_synsets_of_one_name_get_folders_of_their_own(project, api, viewer):
    for name in ("bird", "machine", "third"):
        agreed(project, {"a": "yes"}, name)
    give_picture(project, "a")
    for key, name in {"bird": "crane", "machine": "Crane", "third": "labels.csv"}.items():
        project.synsets.filter(key=key).update(name=name)
    files = unzip(api(viewer).get(reverse("api:project-labels", args=[project.pk]), {"format": "zip"}))
    assert list(pictures(files)) == [
        f"{name}/train/yes/1-a.png" for name in ("crane", "Crane-2", "labels.csv-2")
    ]
    assert [row["synset_key"] for row in rows_of(files["labels.csv"])] == ["bird", "machine", "third"]
