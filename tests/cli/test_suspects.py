"""`crowdweb suspects`, and the model behind it."""

import numpy as np
import pytest

from aggregation.evidence.inputs import Inputs, Rows
from aggregation.quality import suspects
from aggregation.votes import build
from tests.labelled import LEFT, RIGHT, picture, planted, read, write
from tests.pixels import tiny
from tests.readers.commands import crowdweb


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


def test_the_wrong_labels_come_first_with_their_true_ones(tmp_path):
    dataset = planted()
    write(tmp_path, {"f.npz": dataset.features})
    ran = crowdweb("suspects", write(tmp_path / "in", dataset.files), "--features", tmp_path / "f.npz")
    assert list(ran.rows[0]) == ["image", "label", "suggested", "probability"]
    assert {row["image"]: row["suggested"] for row in ran.rows} == dataset.truth
    assert {row["image"] for row in ran.rows[:9]} == set(dataset.wrong)
    chances = [float(row["probability"]) for row in ran.rows]
    assert chances == sorted(chances)
    assert chances[8] < 0.2 < 0.8 < chances[9]
    assert "About 9 of 90 labels are likely wrong" in ran.err
    assert read(tmp_path / "in") == dataset.files


def test_a_table_needs_no_pictures_and_features_of_other_images_add_no_row(tmp_path):
    dataset = planted()
    rows = [f"{key.split('/')[2][:-4]},{key.split('/')[1]}\n" for key in list(dataset.files)[:60]]
    write(tmp_path, {"f.npz": dataset.features, "t.csv": "image,label\n" + "".join(rows)})
    found = crowdweb("suspects", tmp_path / "t.csv", "--features", tmp_path / "f.npz").rows
    assert (len(found), {row["image"] for row in found[:6]}) == (60, {"9", "19", "29", "39", "49", "59"})
    assert "give --features" in crowdweb("suspects", tmp_path / "t.csv").refusal


def test_with_no_features_it_embeds_each_box(tmp_path, monkeypatch):
    monkeypatch.setenv("CROWDWEB_MODEL", str(tiny.save_text_model(tmp_path / "model")))
    files = {f"{n}.jpg": picture(n) for n in range(6)} | {"classes.txt": "red\nblue", "6.jpg": b"torn"}
    files |= {f"{n}.txt": f"0 {LEFT}\n{int(n != 4)} {RIGHT}\n" for n in range(7)}
    ran = crowdweb("suspects", write(tmp_path / "in", files))
    assert ran.refusal is None
    assert (len(ran.rows), ran.rows[0]["image"], ran.rows[0]["suggested"]) == (14, "4.jpg#2", "blue")
    assert "Skipped 6.jpg#1: not a JPEG" in ran.err


def given(labels, features, choices=3, **more):
    rows = np.arange(len(labels))
    votes = build([f"{n:05}" for n in rows], [suspects.GIVEN], list("abc"[:choices]), rows, 0 * rows, labels)
    return Inputs(votes, np.full(len(rows), -1), [Rows(rows, features)], **more)


def test_features_that_are_noise_overturn_nothing_and_say_so():
    rng = np.random.default_rng(0)
    labels = rng.integers(0, 3, 600)
    found, is_told = suspects.check_labels(given(labels, rng.normal(size=(600, 40))), labels)
    assert (found.argmax(axis=1) == labels).all()
    assert not is_told


def test_names_find_what_a_whole_kind_of_picture_got_wrong():
    """Every picture of one look has the wrong label, so its neighbours vouch for it."""
    rng, truth = np.random.default_rng(0), np.arange(300) % 2
    odd = np.arange(300) % 20 == 0
    features = np.column_stack([truth * ~odd - odd, odd]) + rng.normal(0, 0.05, (300, 2))
    labels, names = truth ^ odd, Rows(np.arange(300), 8 * np.eye(2)[truth] + rng.normal(0, 1, (300, 2)))
    found, _ = suspects.check_labels(given(labels, features, 2, names=names), labels)
    assert odd[np.argsort(found[np.arange(300), labels])[:15]].all()


def test_a_large_set_is_checked_in_parts(monkeypatch):
    rng, truth = np.random.default_rng(0), np.arange(3000) % 3
    labels = np.where(rng.random(3000) < 0.1, (truth + 1) % 3, truth)
    monkeypatch.setattr(suspects, "PART", 1000)
    inputs = given(labels, 4 * np.eye(3, 8)[truth] + rng.normal(0, 0.5, (3000, 8)))
    assert (suspects.check_labels(inputs, labels)[0].argmax(axis=1) == truth).all()


@pytest.mark.parametrize(("dataset", "out"), [("t.csv", "t.csv"), (".", "t.csv"), ("t.csv", "f.npz")])
def test_it_writes_over_no_input(tmp_path, dataset, out):
    files = {"f.npz": planted().features, "t.csv": b"image,label\n0,cat\n1,dog\n"}
    folder = write(tmp_path / "in", files)
    ran = crowdweb("suspects", folder / dataset, "--features", folder / "f.npz", "--out", folder / out)
    assert "never changed" in ran.refusal
    assert read(folder) == files
