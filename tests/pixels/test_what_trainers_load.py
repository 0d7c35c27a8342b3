"""From an upload to what `Image.open(file).convert("RGB")` gives, wherever a picture goes."""

import hashlib
import io
import json

import numpy as np
import pillow_heif
import pytest
from django.core.files.storage import default_storage
from django.urls import reverse
from PIL import Image

from crowdweb.collecting.workers.pictures import for_worker
from crowdweb.synsets.models import Picture
from tests import factories
from tests.pixels.test_archives import unflagged
from tests.pixels.test_decoding import pixels, saved, turned
from tests.releasing import freeze, rows_of, unzip
from tests.support import SHARED, missing, needs_shared
from tests.web.importing import done, upload

KINDS = (
    "clear.png",
    "deep.png",
    "thermal.tif",
    "phone.jpg",
    "phone.heif",
    "print.jpg",
    "moving.gif",
    "plain.jpg",
)


def awkward(kind, seed):
    """A file, and the picture that people see in it."""
    levels = np.random.default_rng([seed, KINDS.index(kind)]).permutation(
        np.linspace(0, 255, 24).astype(np.uint8)
    )
    grey = Image.fromarray(np.kron(levels.reshape(4, 6), np.ones((8, 8), dtype=np.uint8)))
    values, heif = np.asarray(grey), io.BytesIO()
    if kind == "phone.heif":
        pillow_heif.from_pillow(grey.convert("RGB")).save(heif, quality=95)
    files = {
        "clear.png": lambda: saved(Image.fromarray(np.dstack([0 * values] * 3 + [255 - values])), "PNG"),
        "deep.png": lambda: saved(Image.fromarray(values.astype(np.uint16) * 16), "PNG"),
        "thermal.tif": lambda: saved(Image.fromarray(values.astype(np.uint16) * 3 + 29_000), "TIFF"),
        "phone.jpg": lambda: saved(grey.rotate(90, expand=True), "JPEG", exif=turned(6)),
        "phone.heif": heif.getvalue,
        "print.jpg": lambda: saved(grey.convert("CMYK"), "JPEG"),
        "moving.gif": lambda: saved(grey, "GIF", save_all=True, append_images=[grey.rotate(180)]),
        "plain.jpg": lambda: saved(grey, "JPEG"),
    }
    return files[kind](), np.asarray(grey.convert("RGB"))


def training_set(client, release):
    accepted = client.post(reverse("api:datasets", args=[release.pk]), {"splits": {"train": 1}})
    assert accepted.status_code == 202, accepted.json()
    factories.drain()
    return unzip(client.get(reverse("api:dataset-download", args=[accepted.json()["dataset"]])))


def by_key(files):
    rows = map(json.loads, files["train/metadata.jsonl"].splitlines())
    return {row["key"]: f"train/{row['file_name']}" for row in rows}


@pytest.fixture
def uploaded(project):
    made = {
        f"图{n}-{kind.replace('.', '-')}.{kind.split('.')[1]}": awkward(kind, n)
        for kind in KINDS
        for n in (0, 1)
    }
    votes = factories.to_csv([(key, w, "ripe" if "0" in key else "raw") for key in made for w in "abc"])
    files = {"votes.csv": votes} | {key: data for key, (data, _) in made.items()}
    done(upload(project, unflagged(files, "gbk"), "fruit.zip"))
    return made


@pytest.mark.parametrize("stored", ["now", "unconverted, by an earlier release"])
def test_pages_workers_exports_and_training_sets_have_the_same_picture(
    project, uploaded, stored, api, web, expert
):
    release = freeze(project)
    if stored != "now":
        for picture in Picture.objects.exclude(original="").filter(path__regex=r"(png|jpg|gif)$"):
            name = default_storage.save(f"pictures/old.{picture.path[-3:]}", picture.original)
            Picture.objects.filter(pk=picture.pk).update(file=name, thumbnail=name, original="")
    client, synset = api(expert), project.synsets.get()
    files = training_set(client, release)
    exported = unzip(client.get(reverse("api:labels", args=[synset.pk]), {"format": "zip"}))
    in_export = {row["image"]: row["file"] for row in rows_of(exported["files.csv"])}
    for key, (data, seen) in uploaded.items():
        picture, path = Picture.objects.get(sha256=hashlib.sha256(data).hexdigest()), by_key(files)[key]
        shown, thumbnail = (
            web(expert).get(reverse(page, args=[picture.pk])).getvalue() for page in ("picture", "thumbnail")
        )
        assert shown == files[path] == exported[in_export[key]]
        assert (shown == data) == ("plain" in key)
        assert Image.registered_extensions()[path[-4:]] == Image.open(io.BytesIO(shown)).format
        for content in (shown, thumbnail, for_worker(picture)[0]):
            assert np.abs(pixels(content) - seen).mean() < 2, key


def test_torchvision_loads_what_people_saw(project, uploaded, api, expert, tmp_path):
    try:
        from torchvision.datasets import ImageFolder
    except ImportError:
        missing("torchvision")
    files = training_set(api(expert), freeze(project))
    for path in by_key(files).values():
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_bytes(files[path])
    folder = ImageFolder(tmp_path / "train")
    loaded = {path: picture for (path, _), (picture, _) in zip(folder.samples, folder, strict=True)}
    assert len(loaded) == len(uploaded)
    for key, path in by_key(files).items():
        assert np.abs(np.asarray(loaded[str(tmp_path / path)], dtype=int) - uploaded[key][1]).mean() < 2


@needs_shared
@pytest.mark.parametrize(
    "name",
    [
        *(f"{kind}-in-training-set" for kind in ("png16", "alpha", "exif")),
        *(
            "deep-grey-dark",
            "zip-names-mac",
            "zip-names-windows",
            "plus-in-address",
            "renamed-upload",
            "heic",
        ),
    ],
)
def test_the_samples(project, api, expert, name):
    done(upload(project, (SHARED / "picture-samples" / f"{name}.zip").read_bytes(), f"{name}.zip"))
    files = training_set(api(expert), freeze(project))
    assert len(by_key(files)) == 6
    for path in by_key(files).values():
        loaded = pixels(files[path])
        assert loaded.std() > 20 and (loaded.shape[:2] == (24, 16)) == ("exif" in name)
