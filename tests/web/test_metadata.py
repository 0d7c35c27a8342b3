"""Images' metadata, and the splits that rest on it."""

import json
from collections import Counter, defaultdict

import numpy as np
import pytest
from django.core.management import call_command
from django.urls import reverse

from crowdweb.imports import uploads
from crowdweb.synsets.editing import deletion
from crowdweb.synsets.models import Arrays, Metadata
from tests import factories
from tests.factories import images_of, to_csv
from tests.releasing import agreed, freeze, rows_of, unzip, walk
from tests.web import importing
from tests.web.importing import done, refused, undo, upload
from tests.web.test_datasets import make, metadata, photograph
from tests.web.test_datasets_rules import described, left_out, listed, refusal

KEYS = [f"{i:03}.jpg" for i in range(100)]
LABELS = {key: "ab"[i % 2] for i, key in enumerate(KEYS)}


def describe(project, header, rows, **mapping):
    return upload(project, to_csv(rows, header), "about.csv", "metadata", **mapping)


def shown(client, synset, query=""):
    found = walk(client, reverse("api:images", args=[synset.pk]) + query)
    return {row["image"]: row.get("metadata", {}) for row in found}


def splits_of(files):
    return {key: row["split"] for key, row in listed(files).items()}


def test_a_table_is_shown_filtered_on_exported_and_undone(project, api, web, expert):
    synset, client = agreed(project, {"1.jpg": "a", "2.jpg": "b", "3.jpg": "b"}), api(expert)
    before = importing.holdings(project)
    rows = [("007", "scans/1.jpg", "=x"), ("P2", "scans/2.jpg", "NA"), ("P9", "scans/9.jpg", "")]
    first = done(describe(project, ("subject", "file_name", "site"), rows))
    assert first.report["metadata"] == {"images": 2, "columns": ["subject", "site"]}
    assert first.report["skipped"] == {"no such image": 1}
    second = done(describe(project, ("image", "subject"), [("1.jpg", ""), ("2.jpg", "P3")]))
    assert shown(client, synset) == {
        "1.jpg": {"subject": "007", "site": "=x"},
        "2.jpg": {"subject": "P3"},
        "3.jpg": {},
    }
    assert list(shown(client, synset, "?column=subject&value=p3")) == ["2.jpg"]
    assert list(shown(client, synset, "?column=subject")) == ["3.jpg"]
    exported = rows_of(client.get(reverse("api:metadata", args=[synset.pk])).getvalue())
    assert exported[0] == {"image": "1.jpg", "label": "a", "subject": "007", "site": "'=x"}
    page = web(expert).get(reverse("images", args=[synset.pk]), {"column": "subject", "value": "007"})
    assert [tile.image.key for tile in page.context["tiles"]] == ["1.jpg"]
    page = web(expert).get(reverse("image", args=[synset.pk, images_of(project).get(key="1.jpg").pk]))
    assert "?column=subject&amp;value=007" in page.text
    undo(second)
    assert shown(client, synset)["2.jpg"] == {"subject": "P2"}
    undo(first)
    assert (
        importing.holdings(project) | {"files": 0} == before | {"files": 0} and not Metadata.objects.exists()
    )


@pytest.mark.parametrize(
    ("header", "rows", "words"),
    [
        (
            ("image", "patient"),
            [("1", "a"), ("1", "b")],
            "row 3: The image '1' has the patient 'b' here and 'a'",
        ),
        (("image", "patient"), [("1", "a"), ("", "b")], "row 3: The row has no image"),
        (("image", "patient"), [("77", "a")], "None of its images is here"),
        (("image", "patient"), [("1", "")], "There are no values"),
        (("image",), [("1",)], "a column beside"),
        (("name", "patient"), [("1", "a")], "--image"),
    ],
)
def test_a_bad_table_is_refused(project, header, rows, words):
    agreed(project, {"1": "a"})
    assert words in refused(describe(project, header, rows))
    assert not Metadata.objects.exists()


def test_the_page_previews_a_table_and_asks_whose_images_it_means(project, api, web, admin):
    cats, dogs = (agreed(project, {"1": "a", "2": "b"}, name) for name in ("cats", "dogs"))
    sent = {"file": importing.file("image;Patient\n1;p1\n2;p2\n", "about.csv"), "kind": "metadata"}
    page = web(admin).post(reverse("upload", args=[project.pk]), sent, follow=True)
    assert "<th>Patient</th>" in page.text
    importing.submit(page, "import")
    page = page.client.get(page.request["PATH_INFO"])
    assert "different images in several synsets" in page.text
    importing.submit(importing.submit(page, synset='"dogs"'), "import")
    assert (shown(api(admin), cats)["1"], shown(api(admin), dogs)["1"]) == ({}, {"Patient": "p1"})


def test_the_votes_file_gives_what_holds_for_whole_images(project, api, expert):
    header = ("image", "worker", "label", "patient", "effort", "host", "session")
    rows = [(key, w, "a", f"p{i // 2}", w, "10.0.0.1", "30") for i, key in enumerate(KEYS) for w in "xy"]
    rows[1] = (*rows[1][:3], "typo", *rows[1][4:])
    source = done(upload(project, to_csv(rows, header)))
    found = shown(api(expert), source.synsets.get())
    assert (found["000.jpg"], found["003.jpg"]) == ({"session": "30"}, {"patient": "p1", "session": "30"})
    assert "differ in patient get no value for it, such as '000.jpg'" in source.report["notes"][0]


def test_with_one_vote_an_image_nothing_about_workers_is_kept(project, api, expert):
    rows = [(key, "x", "a", "p1", "30", "x@example.org") for key in KEYS[:3]]
    source = done(
        upload(project, to_csv(rows, ("image", "worker", "label", "crater", "Worker age", "contact")))
    )
    assert shown(api(expert), source.synsets.get())["000.jpg"] == {"crater": "p1"}


def test_metadata_goes_with_its_synset_and_with_a_failed_import(project):
    synset = agreed(project, {"1": "a"})
    files = [
        importing.file(text, name)
        for name, text in (("a.csv", "image,site\n1,x"), ("b.csv", "image,site\n9,y"))
    ]
    refused(importing.finished(uploads.start(project, files, {}, user=None, kind="metadata")))
    assert not Metadata.objects.exists()
    done(describe(project, ("image", "site"), [("1", "x")]))
    texts = Arrays.objects.filter(pk=Metadata.objects.get().arrays_id)
    deletion.start_synset(synset, synset.name, user=None)
    factories.drain()
    assert not (Metadata.objects.exists() or texts.exists() or project.synsets.exists())


@pytest.mark.parametrize(
    "text",
    [
        "image,camera,ann,bob\n1.jpg,north,cat,dog\n2.jpg,south,dog,dog\n",
        "HITId,WorkerId,AssignmentId,Input.image_url,Input.camera,Answer.category\nh,w,a,1.jpg,north,cat\n"
        "i,w,b,2.jpg,south,dog\n",
    ],
    ids=["wide", "mturk"],
)
def test_other_layouts_give_metadata_too(project, api, expert, text):
    source = done(upload(project, text, **({"raters": ["ann", "bob"]} if "ann" in text else {})))
    assert shown(api(expert), source.synsets.get())["1.jpg"] == {"camera": "north"}


def test_a_patient_stays_in_one_split_also_later(project, api, expert):
    client, patient = api(expert), {key: f"p{i // 10}" for i, key in enumerate(KEYS)}
    agreed(project, {key: label for key, label in LABELS.items() if key[2] < "8"})
    release = freeze(project)
    make(client, release)  # Where this one put the pictures does not bind the next.
    assert "no value of 'patient' for the images '000.jpg'" in refusal(client, release, group_by="patient")
    done(describe(project, ("image", "Patient"), [pair for pair in patient.items() if pair[0] != "013.jpg"]))
    assert "for the image '013.jpg'." in refusal(client, release, group_by="patient")
    agreed(project, LABELS)
    about = done(describe(project, ("image", "Patient"), patient.items()))
    seen = defaultdict(set)
    for frozen in (release, freeze(project, "v2")):
        dataset, files = make(client, frozen, group_by="patient")
        for key, row in listed(files).items():
            assert row["Patient"] == patient[key]
            seen[patient[key]].add(row["split"])
    assert Counter(map("+".join, seen.values())) == {"train": 8, "test": 2}
    assert "grouped by “Patient”: each of its 10 values" in files["README.md"].decode()
    undo(about)
    again = client.get(reverse("api:dataset-download", args=[dataset["id"]]))
    assert b"p9" in unzip(again)["missing.csv"]


def test_uneven_groups_are_split_nearly_as_asked_and_by_the_seed(project, api, expert):
    agreed(project, LABELS)
    patients = np.sort(np.random.default_rng(0).integers(0, 12, 100))
    done(describe(project, ("image", "patient"), zip(KEYS, patients, strict=True)))
    release, held_out = freeze(project), set()
    for seed in range(3):
        found = splits_of(make(api(expert), release, group_by="patient", seed=seed)[1])
        test = frozenset(patients[[found[key] == "test" for key in KEYS]])
        assert 12 <= np.isin(patients, list(test)).sum() == Counter(found.values())["test"] <= 28
        held_out.add(test)
    assert len(held_out) > 1


def test_a_guessed_label_follows_its_group_into_training_only(project, api, expert):
    described(project, 60, 3)
    done(describe(project, ("image", "camera"), [(f"{i:03}", i // 2 % 10) for i in range(200)]))
    dataset, files = make(api(expert), freeze(project), group_by="camera")
    tested = [row for row in listed(files).values() if row["split"] == "test"]
    assert len(tested) == 12 and all(row["votes"] == "3" for row in tested)
    assert left_out(dataset) == {"held_out": 28}


def test_splits_in_folders_are_kept_by_default(project, api, web, expert, tmp_path):
    given = {f"{folder}/{c}/{i}.png": c for folder in ("train", "Val") for c in "ab" for i in range(3)}
    synset, client = agreed(project, given | {"train/c/0.png": "c"}), api(expert)
    for key in [*given, "train/c/0.png"]:
        photograph(project, key, "same" if key.endswith("a/0.png") else None, 48 + len(key))
    assert shown(client, synset)["Val/a/1.png"] == {
        "folder": "Val/a",
        "folder_1": "Val",
        "folder_2": "a",
        "split": "Val",
    }
    dataset, files = make(client, release := freeze(project))
    found = {key: row["split"] for key, row in metadata(files).items()}
    assert all(split == ("validation" if "Val" in key else "train") for key, split in found.items())
    assert (len(found), dataset["split_by"], list(dataset["splits"])) == (
        13,
        "split",
        ["train", "validation"],
    )
    assert "that they came with" in files["README.md"].decode() and "validation/c/.empty" in files
    assert "2 have a near-duplicate in another split" in json.loads(files["croissant.json"])["description"]
    for anew in ({"splits": {"train": 0.8, "test": 0.2}}, {"split_by": ""}):
        assert list(make(client, release, rare_classes="omit", **anew)[0]["splits"]) == ["train", "test"]
    assert "the folder_2 'a' is in train and validation" in refusal(
        client, release, split_by="split", group_by="folder_2"
    )
    assert make(client, release, group_by="folder")[0]["split_by"] == "split"
    assert "has the folder_2 'a', which names no split" in refusal(client, release, split_by="folder_2")

    url = reverse("datasets", args=[release.pk])
    assert web(expert).get(url).context["form"]["split_by"].value() == "split"
    page = web(expert).post(url, {"validation": 0, "test": 20, "seed": 0, "split_by": "split"})
    factories.drain()
    assert "splits as given in split" in web(expert).get(page.url).text
    call_command("export", project=project.name, release="v1", out=tmp_path / "out")
    assert len(list((tmp_path / "out").glob("validation/*/*.png"))) == 6


def test_given_splits_that_part_a_patient_give_way_and_the_card_says_so(project, api, expert):
    agreed(project, LABELS)
    rows = [(key, i // 10, "test" if i % 5 else "train") for i, key in enumerate(KEYS)]
    done(describe(project, ("image", "patient", "split"), rows))
    files = make(api(expert), freeze(project), group_by="patient")[1]
    assert len({(key[:2], split) for key, split in splits_of(files).items()}) == 10
    assert "not kept, because there the patient '0' is in train and test" in files["README.md"].decode()


def test_a_column_gives_splits_and_names_that_loaders_use_get_others(project, api, expert):
    agreed(project, labels := dict(list(LABELS.items())[:6]))
    rows = [(key, "train" if i < 4 else "TEST", "x", "2020-01-02") for i, key in enumerate(labels)]
    done(describe(project, ("image", "part", "label", "mask_file_name"), rows))
    for key in labels:
        photograph(project, key)
    dataset, files = make(api(expert), release := freeze(project), split_by="part")
    assert dataset["counts"]["splits"] == [4, 2] and "test/metadata.parquet" in files
    assert r"label\_, mask\_file\_name\_" in files["README.md"].decode()
    both = api(expert).post(
        reverse("api:datasets", args=[release.pk]), {"split_by": "part", "splits": {"train": 1}}
    )
    assert both.status_code == 400
