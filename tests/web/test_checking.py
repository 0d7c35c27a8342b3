"""A labelled data set on the server: in, checked, reviewed, audited, and back as it came."""

import io
import json
from pathlib import Path

import numpy as np
import pytest
from django.core.files.storage import default_storage
from django.core.management import call_command
from django.urls import reverse
from PIL import Image as Picture

from crowdweb.imports import cleanup, originals, uploads
from crowdweb.imports.models import Original
from crowdweb.releases import lifecycle
from crowdweb.releases.paragraph import paragraph
from crowdweb.review import thresholds
from crowdweb.runs.labels import FinalLabels, final_run
from crowdweb.synsets import metadata
from crowdweb.synsets.editing import deletion, project_deletion
from crowdweb.synsets.models import Image, Synset
from crowdweb.votes import choices, splits
from tests import factories
from tests.labelled import SAMPLES, as_bytes, pictures, planted, read, unzipped
from tests.releasing import freeze, overrule, rows_of, walk
from tests.web.importing import (
    done,
    file,
    finished,
    pick,
    refused,
    stored_files,
    submit,
    undo,
    upload,
    zipped,
)
from tests.web.test_overview import step

PLANTED = planted()


def imported(project, files=None, **mapping):
    """With no `files`, the planted data set and its features."""
    sent = [
        file(zipped(files or PLANTED.files), "pets.zip"),
        *[file(PLANTED.features, "f.npz")] * (not files),
    ]
    source = done(finished(uploads.start(project, sent, mapping, user=None, kind="dataset")))
    return Synset.objects.visible().get(pk=source.report["dataset"]["synset"])


def labels(synset):
    final = FinalLabels(Synset.objects.visible().get(pk=synset.pk))
    return {row["image"]: row["label"] for chunk in final.chunks() for row in chunk.records()}


def given_back(client, release, **options):
    started = client.post(reverse("api:datasets", args=[release.pk]), {"layout": "original", **options})
    assert started.status_code == 202, started.json()
    factories.drain()
    response = client.get(reverse("api:dataset-download", args=[started.json()["dataset"]]))
    assert response.status_code == 200, response.json()
    return unzipped(response.getvalue())


@pytest.mark.parametrize("name", SAMPLES)
def test_it_comes_back_with_only_the_corrected_label_changed(api, admin, project, name):
    sample, client = SAMPLES[name], api(admin)
    sent = {"file": file(zipped(sample.files), "pets.zip"), "kind": "dataset"}
    assert client.post(reverse("api:imports", args=[project.pk]), sent, format="multipart").status_code == 202
    done(finished(project.imports.get()))
    synset = project.synsets.visible().get(name="pets")
    assert labels(synset) == {key: label for key, (label, _) in sample.images.items()}
    splits = metadata.Stored(synset.image_set_id)
    found = {
        image.key: (image.picture.path, splits.read([image.pk]).get("split", [""])[0])
        for image in Image.objects.all()
    }
    assert found == {key: (key, split) for key, (_, split) in sample.images.items()}

    overrule(synset, admin, {next(iter(sample.images)): "dog"})
    written = given_back(client, freeze(project))
    assert len(rows_of(written.pop("changes.csv"))) == 1
    assert written == sample.relabelled


def test_the_export_command_gives_it_back(admin, project, tmp_path):
    sample, out = SAMPLES["COCO from CVAT"], tmp_path / "out"
    overrule(imported(project, sample.files), admin, {next(iter(sample.images)): "dog"})
    call_command("export", "--layout=original", project=project.name, release=freeze(project).name, out=out)
    written = read(out)
    assert len(rows_of(written.pop("changes.csv"))) == 1
    assert written == sample.relabelled


def test_a_run_ranks_the_given_labels_and_changes_none(api, admin, project):
    synset, client = imported(project), api(admin)
    rows = walk(client, reverse("api:suspects", args=[synset.pk]) + "?limit=40")
    assert {row["image"]: row["suggested"] for row in rows} == PLANTED.truth
    assert {row["image"] for row in rows[:9]} == set(PLANTED.wrong)
    assert (
        labels(synset)
        == {row["image"]: row["label"] for row in rows}
        == {k: k.split("/")[1] for k in PLANTED.files}
    )
    assert given_back(client, freeze(project)) == PLANTED.files | {"changes.csv": b"image,label,was,file\r\n"}
    assert not synset.key_images.exists()


def test_more_raters_can_change_a_label_and_the_pictures_alone_cannot(project):
    synset, (first, *others) = imported(project), PLANTED.wrong
    voted = [first, *list(PLANTED.truth)[:8]]
    factories.import_rows(
        project, [(key, rater, PLANTED.truth[key]) for key in voted for rater in "ab"], "pets"
    )
    found = labels(synset)
    assert found[first] == PLANTED.truth[first]
    assert [found[key] for key in others] == [key.split("/")[1] for key in others]


@pytest.mark.parametrize("threshold", [0, 1])
def test_no_threshold_moves_a_given_label(api, admin, project, threshold):
    files = {key: data for key, data in PLANTED.files.items() if "fox" not in key}
    sent = [file(zipped(files), "pets.zip"), file(PLANTED.features, "f.npz")]
    done(finished(uploads.start(project, sent, {}, user=None, kind="dataset")))
    synset, client = project.synsets.visible().get(), api(admin)
    given = {key: key.split("/")[1] for key in files}
    other, outvoted = {"cat": "dog", "dog": "cat"}, "train/dog/9.jpg"
    upheld, judged, *agreed = [key for key in given if key not in PLANTED.wrong][:12]
    rows = [(key, rater, given[key]) for key in agreed for rater in "abc"]
    rows += [(outvoted, rater, other[given[outvoted]]) for rater in "abc"]
    rows += [(upheld, "a", given[upheld]), (upheld, "b", given[upheld]), (upheld, "c", other[given[upheld]])]
    factories.import_rows(project, rows, "pets")
    before = labels(synset)
    assert before == given | {outvoted: other[given[outvoted]]}

    run = final_run(synset)
    overrule(project.synsets.visible().get(), admin, {judged: given[judged]})
    preview = thresholds.Preview(run, threshold)
    assert (preview.own.changed, preview.final().changed) == (0, 0)
    assert client.post(reverse("api:threshold", args=[run.pk]), {"threshold": threshold}).status_code == 202
    factories.drain()
    assert final_run(synset).parameters["threshold"] == threshold
    assert labels(synset) == before


def test_the_first_page_and_accepting_suggestions(web, expert, project):
    synset, client = imported(project), web(expert)
    page = client.get(reverse("suspects", args=[synset.pk]))
    assert "About 9 labels are likely wrong" in page.text
    assert (page.context["leaks"], page.context["conflicts"], page.context["unreadable"]) == (1, 0, 0)
    assert [(pair["forth"], pair["back"]) for pair in page.context["outlook"].pairs()] == [(3, 0)] * 3
    twins = client.get(reverse("duplicates", args=[synset.pk]) + "?show=leaks").context["groups"]
    assert [{(t.image.key, t.split) for t in tiles} for _, tiles in twins] == [
        {("train/cat/0.jpg", "train"), ("test/cat/3.jpg", "test")}
    ]

    kept, run = next(iter(PLANTED.wrong)), page.context["outlook"].run.pk
    overrule(synset, expert, {kept: kept.split("/")[1]})
    accept = reverse("suspects-accept", args=[synset.pk])
    assert (
        "Nothing was changed" in client.post(accept, {"probability": 0.5, "run": run + 1}, follow=True).text
    )
    page = client.post(accept, {"probability": 0.5, "run": run}, follow=True)
    assert "9 labels are reviewed, and 8 changed" in page.text
    assert "Few errors remain" in page.text
    assert labels(synset) == PLANTED.truth | {kept: kept.split("/")[1]}

    seen = list(PLANTED.wrong)[1]
    overrule(synset, expert, {seen: seen.split("/")[1]})
    said = paragraph(release := freeze(project), None)
    assert "from a data set that came with 90 labels. The given labels were checked with" in said
    assert "an expert gave 2 labels. On 7 images, the method's suggestion was accepted unseen." in said
    page = client.get(release.get_absolute_url()).text
    assert "9 by an expert, counting 7 suggestions accepted unseen" in page
    assert "9 expert labels, 7 of them accepted unseen" in page


def test_with_no_features_the_page_still_names_twins_and_broken_files(web, viewer, project):
    files = pictures("train/cat/1.jpg", "train/dog/2.jpg") | {"test/cat/4.jpg": b"\xff\xd8\xff torn"}
    synset = imported(project, files | {"test/dog/3.jpg": files["train/cat/1.jpg"]})
    page = web(viewer).get(reverse("suspects", args=[synset.pk]))
    assert (page.context["leaks"], page.context["conflicts"]) == (1, 1)
    assert list(page.context["unreadable_keys"]) == ["test/cat/4.jpg"]
    assert "be checked yet" in page.text
    assert "Different labels" in web(viewer).get(reverse("duplicates", args=[synset.pk])).text


@pytest.mark.parametrize("audited", ["a stale run", "a run", "a release"])
def test_an_audit_gives_the_error_rate_before_and_after(api, web, admin, project, audited):
    synset, client, of_release = imported(project), api(admin), audited == "a release"
    overrule(synset, admin, dict(list(PLANTED.wrong.items())[:6]))
    release, prefix = None if audited == "a stale run" else freeze(project), "release-" * of_release
    started = client.post(reverse(f"api:{prefix}audits", args=[release.pk if of_release else synset.pk]), {})
    pk = started.json()["id"]
    sample = walk(client, reverse(f"api:{prefix}audit-sample", args=[pk]))
    marks = [{"image": row["image"], "label": PLANTED.truth[row["image"]]} for row in sample]
    marks = [mark | {"synset": "pets"} for mark in marks] if of_release else marks
    assert client.post(reverse(f"api:{prefix}audit-marks", args=[pk]), marks).status_code == 200
    found = client.get(reverse(f"api:{prefix}audit", args=[pk])).json()["corrections"]
    assert (found["before"]["value"], found["after"]["value"]) == pytest.approx((9 / 90, 3 / 90))
    assert step(web(admin), synset) == ("The error rate is measured", "Get the data set back")


def test_a_data_set_is_the_next_step_until_a_release_holds_it(web, admin, project):
    voted = factories.import_rows(project, [("x", "w", "yes"), ("y", "w", "no")], "voted")
    overrule(voted, admin, {"x": "yes", "y": "no"})
    freeze(project, "early", allow_stale=True)
    imported(project, pictures("cat/a.jpg", "dog/b.jpg"))
    assert step(web(admin), project) == ("Check the labels of pets", "See what is likely wrong")
    said = paragraph(freeze(project, "late", allow_stale=True), None)
    assert "The votes include 2 labels that a data set came with." in said
    assert step(web(admin), project)[0] != "Check the labels of pets"


def test_a_box_is_shown_in_its_picture(web, viewer, project):
    synset = imported(project, SAMPLES["COCO from CVAT"].files)
    box = web(viewer).get(reverse("image", args=[synset.pk, Image.objects.get().pk])).context["box"]
    assert (box["picture"].width, box["x"], box["width"], box["height"]) == (200, 20, 50, 40)
    assert Image.objects.get().picture.width < 70


def test_a_renamed_choice_goes_back_under_its_own_name(api, admin, project):
    files = pictures("0/a.jpg", "1/b.jpg", "1/c.jpg")
    synset = imported(project, files, answers={"0": "cat", "1": "dog"})
    overrule(synset, admin, {"1/b.jpg": "cat"})
    assert set(given_back(api(admin), freeze(project))) == {"0/a.jpg", "0/b.jpg", "1/c.jpg", "changes.csv"}


def test_a_table_and_a_zip_of_pictures_are_one_data_set(project):
    sent = [
        file("image,label,site\n1,cat,a\n2,dog,b\n", "t.csv"),
        file(zipped(pictures("1.jpg", "2.jpg")), "p.zip"),
    ]
    done(finished(uploads.start(project, sent, {}, user=None, kind="dataset")))
    assert {image.key: metadata.of_image(image) for image in Image.objects.exclude(picture=None)} == {
        "1.jpg": {"site": "a"},
        "2.jpg": {"site": "b"},
    }


def test_a_second_data_set_with_the_same_paths_stays_apart(project):
    same = zipped(pictures("cat/1.jpg", "dog/2.jpg"))
    first = done(upload(project, same, "pets.zip", "dataset")).synsets.get()
    other = zipped(pictures("dog/2.jpg", "cat/1.jpg"))
    assert "on_merge" in refused(upload(project, other, "pets.zip", "dataset"))
    done(upload(project, other, "more.zip", "dataset"))
    assert project.synsets.visible().exclude(image_set=first.image_set).get().name == "more"
    assert done(upload(project, same, "again.zip", "dataset")).synsets.get() == first


@pytest.mark.parametrize("name", ["COCO from Roboflow", "YOLO from Ultralytics"])
def test_boxes_that_are_sent_as_votes_are_named(web, admin, project, name):
    data = zipped(SAMPLES[name].files)
    assert f"boxes in {name[:4]}'s format" in refused(upload(project, data, "a.zip"))
    page = web(admin).post(reverse("upload", args=[project.pk]), {"file": file(data, "a.zip")}, follow=True)
    submit(pick(page, "A labelled data set"), "import")
    assert labels(project.synsets.visible().get()).keys() == SAMPLES[name].images.keys()


def test_class_folders_are_offered_as_a_data_set(web, admin, project):
    sent = {"file": file(zipped(pictures("cat/1.jpg", "dog/2.jpg")), "a.zip")}
    page = web(admin).post(reverse("upload", args=[project.pk]), sent, follow=True)
    assert page.context["found"]["dataset"]["classes"] == 2
    submit(page, "import", kind="pictures")
    assert (project.pictures.count(), project.synsets.count()) == (2, 0)


def test_undoing_leaves_nothing(project):
    before = stored_files()
    undo(done(upload(project, zipped(SAMPLES["COCO"].files), "a.zip", "dataset")))
    assert [name for name in stored_files() - before if not name.startswith("skipped/")] == []
    assert (project.pictures.count(), Original.objects.count()) == (0, 0)


def test_what_was_given_back_outlives_its_synset_and_goes_with_the_project(api, admin, project):
    files, client, before = pictures("cat/1.jpg", "dog/2.jpg"), api(admin), stored_files()
    synset, release = imported(project, files), freeze(project)
    given_back(client, release)
    deletion.start_synset(synset, synset.name, user=admin)
    factories.drain()
    download = client.get(reverse("api:dataset-download", args=[release.datasets.get().pk]))
    assert as_bytes(files).items() <= unzipped(download.getvalue()).items()
    again = client.post(reverse("api:datasets", args=[release.pk]), {"layout": "original"})
    assert "not undone or deleted since" in again.text
    project_deletion.start(project, project.name, user=admin)
    factories.drain()
    assert (stored_files(), Original.objects.exists(), originals.of(synset.pk)) == (before, False, None)


@pytest.fixture
def stored_bytes():
    """Of all the files that the test has stored."""
    before = stored_files()
    return lambda: b"".join(Path(default_storage.path(name)).read_bytes() for name in stored_files() - before)


def delete_pictures(synset, keys):
    job = deletion.start_pictures_of(
        synset, list(Image.ids_in(synset.image_set_id, keys).values()), user=None
    )
    factories.drain()
    job.refresh_from_db()
    assert job.status == "done", job.error


@pytest.mark.parametrize("name", SAMPLES)
def test_a_deleted_picture_leaves_the_kept_zip(api, admin, project, stored_bytes, name):
    files, images = as_bytes(SAMPLES[name].files), SAMPLES[name].images
    synset, path = imported(project, files), next(iter(images)).partition("#")[0]
    first, *others = (key for key in images if key.partition("#")[0] == path)
    if others:
        delete_pictures(synset, others)
        assert files[path] in given_back(api(admin), freeze(project, "before")).values()
        lifecycle.start_deletion(project.releases.get(), user=None)
    assert files[path] in stored_bytes()
    delete_pictures(synset, [first])
    assert files[path] not in stored_bytes()
    written = given_back(api(admin), freeze(project))
    del files[path], written["changes.csv"]
    assert written == files


def test_a_training_set_keeps_a_deleted_picture_until_its_release_goes(api, admin, project, stored_bytes):
    files, client = pictures("cat/1.jpg", "cat/2.jpg", "dog/3.jpg"), api(admin)
    synset, release = imported(project, files), freeze(project)
    before = given_back(client, release)
    delete_pictures(synset, ["cat/1.jpg"])
    download = client.get(reverse("api:dataset-download", args=[release.datasets.get().pk]))
    assert unzipped(download.getvalue()) == before
    lifecycle.start_deletion(release, user=None)
    factories.drain()
    cleanup.tidy()
    assert files["cat/1.jpg"] not in stored_bytes()


def test_the_original_layout_takes_no_splits(api, admin, project):
    imported(project, pictures("cat/1.jpg", "dog/2.jpg"))
    asked = {"layout": "original", "splits": {"train": 0.5, "test": 0.5}}
    assert (
        "splits does not apply"
        in api(admin).post(reverse("api:datasets", args=[freeze(project).pk]), asked).text
    )


def test_after_a_class_is_split_only_what_a_person_labelled_moves(api, admin, project):
    synset = imported(project)
    fox = synset.choices.get(name="fox")
    splits.split(synset, fox.pk, choices.parse("red fox\ngrey fox"), user=admin)
    factories.drain()
    overrule(synset, admin, {"train/fox/2.jpg": "red fox"})
    factories.drain()
    changes = rows_of(given_back(api(admin), freeze(project))["changes.csv"])
    assert [row["file"] for row in changes] == ["train/red fox/2.jpg"]


def test_a_removed_image_is_not_called_unreadable(web, admin, project):
    synset = imported(project, pictures("cat/1.jpg", "cat/2.jpg", "dog/3.jpg") | {"dog/4.jpg": b"torn"})
    deletion.start_images(synset, [Image.objects.get(key="cat/1.jpg").pk], user=admin)
    factories.drain()
    page = web(admin).get(reverse("suspects", args=[synset.pk]))
    assert (page.context["unreadable"], list(page.context["unreadable_keys"])) == (1, ["dog/4.jpg"])


def test_the_boxes_of_one_picture_share_a_split(api, admin, project):
    names, files = [f"{number}.png" for number in range(10)], {}
    for name, pixels in zip(names, np.random.default_rng(0).integers(0, 256, (10, 10, 20, 3)), strict=True):
        Picture.fromarray(pixels.astype(np.uint8)).resize((200, 100)).save(data := io.BytesIO(), "PNG")
        files[f"images/{name}"] = data.getvalue()
        files[f"labels/{name[0]}.txt"] = "".join(f"{n % 2} {0.15 + n / 4.3} 0.5 0.15 0.6\n" for n in range(4))
    imported(project, files | {"classes.txt": "cat\ndog\n"})
    boxes = given_back(api(admin), freeze(project), layout="folders")
    train, test = (
        [json.loads(line)["key"].partition("#")[0] for line in boxes[f"{split}/metadata.jsonl"].splitlines()]
        for split in ("train", "test")
    )
    assert (len(train), len(test)) == (32, 8) and not set(train) & set(test)
