import csv
import io
import random
import zipfile

import pytest
from django.core.files.storage import default_storage
from PIL import Image as Pillow

from aggregation.matches import File, Name, match
from crowdweb.synsets.models import Picture
from tests.factories import images_of, import_rows, import_text, to_csv
from tests.support import SHARED, needs_shared
from tests.web.importing import done, holdings, picture, refused, undo, upload, zipped


def votes_on(project, *keys, name="cat"):
    return import_rows(project, [(key, "w1", "yes") for key in keys], name)


def paths(project):
    return dict(images_of(project).values_list("key", "picture__path"))


def skipped_rows(source):
    with default_storage.open(source.skipped.name) as stored:
        return list(csv.DictReader(io.StringIO(stored.read().decode())))


def opened(field):
    with default_storage.open(field.name) as stored:
        return Pillow.open(io.BytesIO(stored.read()))


MATCHES = {
    "by key": (["a/1.jpg"], ["a/1.jpg", "b/a/1.jpg"], ["a/1.jpg"]),
    "by path": (["http://localhost/x/a/1.jpg"], ["z/a/1.jpg", "z/b/1.jpg"], ["z/a/1.jpg"]),
    "by stem": (["7", "007"], ["images/7.jpg"], ["images/7.jpg", None]),
    "another extension": (["n01_5.JPEG"], ["n01_5.png"], ["n01_5.png"]),
    "an escaped address": (["https://localhost/my%20cat.jpg?size=2"], ["my cat.jpg"], ["my cat.jpg"]),
    "a Windows path": (["C:\\data\\a\\1.jpg"], ["a/1.jpg", "b/1.jpg"], ["a/1.jpg"]),
    "letter case": (["aB", "Ab", "CAT"], ["aB.jpg", "cat.jpg"], ["aB.jpg", None, "cat.jpg"]),
    "two pictures fit": (["1"], ["a/1.jpg", "b/1.jpg"], [None]),
    "two images fit": (["a/1.jpg", "b/1.jpg"], ["1.jpg"], [None, None]),
    "another image's picture": (["a/1.jpg", "b/1.jpg"], ["b/1.jpg"], [None, "b/1.jpg"]),
    "two names for one file": (["7", "x/7.jpg"], ["x/7.jpg"], ["x/7.jpg", "x/7.jpg"]),
}


@pytest.mark.parametrize("order", ["votes first", "pictures first", "one by one"])
@pytest.mark.parametrize("case", MATCHES)
def test_matching_does_not_depend_on_what_came_first(project, case, order):
    keys, names, expected = MATCHES[case]
    files = {name: picture(number) for number, name in enumerate(names)}
    if (order, case) == ("one by one", "two pictures fit"):
        done(upload(project, zipped({"a/1.jpg": files["a/1.jpg"]}), "pictures.zip"))
        votes_on(project, "1")
        assert "other pictures for 1 image" in refused(
            upload(project, zipped({"b/1.jpg": files["b/1.jpg"]}), "b.zip")
        )
        expected = ["a/1.jpg"]
    elif order == "one by one":
        for index in range(max(len(keys), len(names))):
            for name in names[index : index + 1]:
                done(upload(project, zipped({name: files[name]}), "pictures.zip"))
            for key in keys[index : index + 1]:
                votes_on(project, key)
    else:
        steps = [
            lambda: votes_on(project, *keys),
            lambda: done(upload(project, zipped(files), "pictures.zip")),
        ]
        for step in steps if order == "votes first" else steps[::-1]:
            step()
    assert paths(project) == dict(zip(keys, expected, strict=True))


def test_many_folders_with_the_same_file_names_match_each_its_own():
    files = [File(n, f"all/n{n}/1.jpg", str(n)) for n in range(2000)]
    names = [Name.of(f"n{n}/1.jpg") for n in range(2000)]
    found = match(names, files, set())
    assert [found[name].picture for name in names] == list(range(2000))


def test_an_image_is_matched_by_its_location_even_if_that_comes_later(project):
    done(upload(project, zipped({"1.png": picture(1), "tabby.png": picture(2)}), "pictures.zip"))
    votes_on(project, "1")
    table = to_csv([("1", "w2", "no", "http://localhost/tabby.png")], ("image", "worker", "label", "photo"))
    assert "name other pictures" in refused(import_text(project, table, synset="cat", picture="photo"))
    assert paths(project) == {"1": "1.png"}
    done(import_text(project, table, synset="cat", picture="photo", on_clash="share"))
    assert paths(project) == {"1": "tabby.png"}


def test_the_report_names_missing_broken_duplicate_and_ambiguous_pictures(project):
    votes_on(project, "good", "twin", "cut", "absent", "unsure", "drawing")
    files = {
        "good.png": picture(1),
        "twin.png": picture(1),
        "cut.jpg": picture(2, "JPEG", (300, 300))[:-800],
        "drawing.svg": b"<svg/>",
        "a/unsure.png": picture(3),
        "b/unsure.png": picture(4),
        "__MACOSX/._good.png": b"litter",
        "notes.txt": b"Taken in May.",
    }
    source = done(upload(project, zipped(files), "pictures.zip"))
    assert {(row["reason"].split()[0], row["file"] or row["image"]) for row in skipped_rows(source)} == {
        *(
            ("broken", "cut.jpg"),
            ("broken", "drawing.svg"),
            ("duplicate", "twin.png"),
            ("ambiguous", "unsure"),
        ),
        *(("missing", key) for key in ("cut", "absent", "drawing")),
        *(("unmatched", f"{folder}/unsure.png") for folder in "ab"),
    }
    assert source.report["pictures"] == {"read": 6, "new": 4, "replaced": 0, "known": 0, "images": 2}


@pytest.mark.parametrize(
    ("kind", "mode", "extension"),
    [
        *(("PNG", mode, ".png") for mode in ("RGB", "RGBA", "P", "L", "1", "I;16")),
        *(("JPEG", mode, ".jpg") for mode in ("RGB", "CMYK", "L")),
        *((kind, "RGB", ".png") for kind in ("BMP", "TIFF", "PPM")),
        ("GIF", "P", ".png"),
        ("WEBP", "RGB", ".webp"),
    ],
)
def test_a_picture_is_known_by_content_and_stored_under_a_true_name(project, kind, mode, extension):
    done(upload(project, picture(1, kind, (800, 400), mode), "page.html"))
    stored = Picture.objects.get()
    assert stored.file.name.endswith(extension) and "page" not in stored.file.name
    assert Pillow.registered_extensions()[extension] == opened(stored.file).format
    assert opened(stored.file).mode != "CMYK"
    assert (opened(stored.file).size, opened(stored.thumbnail).size) == ((800, 400), (384, 192))


def test_the_uploaded_bytes_of_a_converted_picture_are_kept_until_its_import_is_undone(project):
    files = {"scan.tif": picture(1, "TIFF"), "plain.png": picture(2)}
    source = done(upload(project, zipped(files), "pictures.zip"))
    names = dict(Picture.objects.values_list("path", "original"))
    assert not names["plain.png"]
    with default_storage.open(names["scan.tif"]) as stored:
        assert stored.read() == files["scan.tif"]
    undo(source)
    assert not default_storage.exists(names["scan.tif"])


def test_a_thumbnail_is_turned_as_the_camera_said(project):
    exif = Pillow.Exif()
    exif[0x0112] = 6
    done(upload(project, picture(1, "JPEG", (800, 400), exif=exif), "1.jpg"))
    stored = Picture.objects.get()
    assert ((stored.width, stored.height), opened(stored.thumbnail).size) == ((400, 800), (192, 384))


@pytest.mark.parametrize("side", [101, 400])
def test_too_many_pixels_are_refused_by_name(project, settings, side):
    settings.MAX_IMAGE_PIXELS = 10_000
    assert "CROWDWEB_MAX_IMAGE_PIXELS" in refused(upload(project, picture(1, size=(side, side)), "1.png"))
    done(upload(project, picture(1, size=(100, 100)), "1.png"))


def test_an_archive_that_swells_is_refused(project):
    swollen = zipped({"1.bmp": bytes(5_000_000)}, zipfile.ZIP_DEFLATED)
    assert "CROWDWEB_MAX_GROWTH" in refused(upload(project, swollen, "pictures.zip"))


def test_damaged_archives_are_read_or_refused_but_never_crash(project):
    whole = zipped({"1.png": picture(1), "2": picture(2, "JPEG")}, zipfile.ZIP_DEFLATED)
    dice = random.Random(0)
    for _ in range(40):
        data = bytearray(whole[: dice.choice([len(whole), len(whole), dice.randrange(len(whole))])])
        for _ in range(3):
            data[-dice.randrange(min(len(data), 160)) - 1] = dice.randrange(256)
        job = upload(project, bytes(data), "pictures.zip").job
        assert job.status == "done" or job.error.startswith("pictures.zip"), job.error


def test_one_zip_may_hold_votes_and_pictures_also_in_a_zip_of_their_own(project):
    table = to_csv([("1", "w1", "yes"), ("2", "w1", "no"), ("3", "w1", "no")])
    files = {
        "cats.csv": table,
        "1.png": picture(1),
        "more.zip": zipped({"2.png": picture(2)}),
        "3": picture(3),
    }
    source = done(upload(project, zipped(files), "all.zip"))
    assert paths(project) == {"1": "1.png", "2": "more/2.png", "3": "3"}
    assert source.report["votes"]["new"] == 3


def test_the_same_pictures_twice_are_stored_once_and_outlive_either_import(project):
    votes_on(project, "1")
    before = holdings(project)
    archive = zipped({"1.png": picture(1, size=(500, 500))})
    first, second = (done(upload(project, archive, name)) for name in ("a.zip", "b.zip"))
    assert (Picture.objects.count(), second.report["pictures"]["known"]) == (1, 1)
    undo(first)
    assert opened(images_of(project).get().picture.file).size == (500, 500)
    undo(second)
    assert holdings(project) == before


def test_a_new_picture_under_an_old_path_replaces_it_when_told_to_and_until_undone(project):
    votes_on(project, "1")
    done(upload(project, picture(1, size=(10, 10)), "1.png"))
    assert "on_clash" in refused(upload(project, picture(2, size=(20, 20)), "1.png"))
    second = done(upload(project, picture(2, size=(20, 20)), "1.png", on_clash="share"))
    assert (images_of(project).get().picture.width, second.report["pictures"]["replaced"]) == (20, 1)
    undo(second)
    assert images_of(project).get().picture.width == 10


def test_a_storage_without_paths_will_do(project, settings):
    settings.STORAGES = settings.STORAGES | {
        "default": {"BACKEND": "django.core.files.storage.InMemoryStorage"}
    }
    done(upload(project, zipped({"cats.csv": to_csv([("1", "w1", "yes")]), "1.png": picture(1)}), "all.zip"))
    assert opened(images_of(project).get().picture.thumbnail).format == "PNG"


@needs_shared
def test_cifar_cats_get_their_photos(project):
    folder = SHARED / "crowds" / "cifar-cats"
    done(upload(project, (folder / "votes.csv").read_bytes()))
    source = done(upload(project, (folder / "images.zip").read_bytes(), "images.zip"))
    assert source.report["pictures"]["images"] == 942
    assert all(path == f"images/{key}.jpg" for key, path in paths(project).items())
