import io
import pickle
import zipfile

import numpy as np
import pandas as pd
import polars as pl
import pytest

from aggregation import InputError
from aggregation.evidence import read_features, read_predictions, write_features
from aggregation.readers import Limits

ROWS = np.arange(6, dtype=np.float32).reshape(3, 2)
KEYS = np.array(["a", "b", "c"])
PETS = ("cat", "dog", "fish")
CHANCES = [[0.5, 0.25, 0.25], [0, 0.1, 0.9]]


@pytest.mark.parametrize("keys", [["7", "8", "9"], [7, 8, 9], [7.0, 8.0, 9.0], [b"7", b" 8", b"9"]])
@pytest.mark.parametrize("rows", [ROWS, ROWS.astype(">f2"), ROWS.astype(int), ROWS[:, None], ROWS.T.copy().T])
def test_features_read_alike_however_they_were_saved(tmp_path, keys, rows):
    np.savez_compressed(tmp_path / "f.npz", image=keys, features=rows, other=[1])
    for source in (tmp_path / "f.npz", np.load(tmp_path / "f.npz"), dict(zip(keys, rows, strict=True))):
        features = read_features(source)
        assert (features.keys, features.values.tolist()) == (["7", "8", "9"], ROWS.tolist())


def test_written_features_read_back(tmp_path):
    with (tmp_path / "f").open("wb") as file:
        write_features(file, {"é/1.jpg": ROWS[0], "2": ROWS[1]}, "dino")
    features = read_features(tmp_path / "f")
    assert (features.keys, features.values.tolist()) == (["é/1.jpg", "2"], ROWS[:2].tolist())
    assert features.model == read_features(np.load(tmp_path / "f")).model == "dino"


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"features": np.where(ROWS == 3, np.nan, ROWS)}, "'b' has a value that is NaN"),
        ({"features": np.where(ROWS == 4, np.inf, ROWS)}, "'c' has a value that is NaN or infinite"),
        ({"features": np.array([[1], [1, 2], [3]], dtype=object)}, "pickle.*ragged rows"),
        ({"image": KEYS.astype(object)}, "`image` is a pickle"),
        ({"image": ["a", "b", "a"]}, "'a' is repeated"),
        ({"image": ["a", " ", "c"]}, "number 2 is empty"),
        ({"image": ["a", "b\0b", "c"]}, "not valid text"),
        ({"image": KEYS[:2]}, "2 keys, and `features` has 3 rows"),
        ({"image": KEYS[:0], "features": ROWS[:0]}, "no images"),
        ({"model": [1, 2]}, "`model` must be one text"),
        ({"image": ROWS}, "list of keys"),
        ({"features": ROWS[:, 0]}, "a row for each image"),
        ({"features": ROWS[:, :0]}, "a row for each image"),
        ({"features": np.ones((3, 2, 2))}, "a row for each image"),
        ({"features": ROWS.astype(str)}, "must be numbers"),
        ({"features": np.ones((3, 20_000))}, "past the limit of 16,384"),
    ],
)
def test_bad_features_are_refused_with_the_cause(tmp_path, arrays, message):
    np.savez(tmp_path / "f.npz", **{"image": KEYS, "features": ROWS} | arrays)
    with pytest.raises(InputError, match=f"^mine.npz: .*{message}"):
        read_features(tmp_path / "f.npz", "mine.npz")


def test_other_files_are_refused_as_what_they_are(tmp_path):
    good, lone, unnamed, boasting = (io.BytesIO() for _ in range(4))
    np.savez(good, image=KEYS, features=ROWS)
    np.save(lone, ROWS)
    np.savez(unnamed, KEYS, ROWS)
    with zipfile.ZipFile(boasting, "w") as archive:
        for name in ("image.npy", "features.npy"):
            archive.writestr(name, lone.getvalue().replace(b"(3, 2), }" + b" " * 10, b"(30000000000, 2), }"))
    cases = {
        "is a pickle": pickle.dumps({"a": [1.0]}),
        "is empty": b"",
        "not an .npz": b"image,x\na,1\n",
        "one array with no keys": lone.getvalue(),
        "no array `image`. It has: arr_0, arr_1": unnamed.getvalue(),
        "cut short": good.getvalue()[:-30],
        "shorter than its shape": boasting.getvalue(),
    }
    for message, content in cases.items():
        (tmp_path / "f.npz").write_bytes(content)
        with pytest.raises(InputError, match=message):
            read_features(tmp_path / "f.npz")
    with pytest.raises(InputError, match="No such file"):
        read_features(tmp_path / "absent.npz")


@pytest.mark.parametrize(
    ("keys", "shape", "limits", "message"),
    [
        (KEYS, (3, 10_000), Limits(file_bytes=100_000), "past the limit of 100,000"),
        (np.arange(500), (500, 10_000), Limits(), "more than 100 times its size"),
        (KEYS.astype("U3000000"), (3, 1), Limits(), "more than 100 times its size"),
        (KEYS, (3, 20_000), Limits(), "past the limit of 16,384"),
        (KEYS, (4, 2), Limits(), "3 keys, and `features` has 4 rows"),
        (KEYS, (3, 2, 2), Limits(), "a row for each image"),
    ],
    ids=range(6),
)
def test_features_are_refused_before_they_are_unpacked(tmp_path, monkeypatch, keys, shape, limits, message):
    np.savez_compressed(tmp_path / "f.npz", image=keys, features=np.zeros(shape))
    monkeypatch.setattr(np.lib.format, "read_array", lambda *_, **__: pytest.fail("It was unpacked."))
    with pytest.raises(InputError, match=message):
        read_features(tmp_path / "f.npz", limits=limits)


def test_sparse_features_are_read_where_they_are_small_or_the_limit_is_raised(tmp_path):
    for rows, limits in [(100, Limits()), (500, Limits(growth=2000))]:
        np.savez_compressed(tmp_path / "f.npz", image=np.arange(rows), features=np.eye(rows, 10_000))
        assert read_features(tmp_path / "f.npz", limits=limits).values.sum() == rows


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ({"a": [1, 2], "b": [1]}, "'b' has 1 numbers, and 'a' has 2"),
        ({"a": [1, None]}, "'a' needs one row of numbers"),
        ({"a": [[1], [1, 2]]}, "'a' needs one row of numbers"),
        ({1: [1], "1": [2]}, "'1' is repeated"),
        ({}, "no images"),
        (ROWS, "not from ndarray"),
    ],
)
def test_bad_mappings_of_features_are_refused(source, message):
    with pytest.raises(InputError, match=message):
        read_features(source)


@pytest.mark.parametrize(
    "text",
    [
        "image,cat,dog,fish\na,.5,.25,.25\nb,0,.1,.9\n",
        "My model\n\nFish;Image;CAT;dog\n0,25;a;0,5;0,25\n\n0,9;b;0;0,1\n;;;\n",
        ",image,p_cat,p_dog,p_fish\n0,a,50%,25%,25%\n1,b,0%,10%,90%\n",
        "image,label,cat,dog,fish,remarks\na,cat,.5,.25,.25,\nb,fish,0,.1,.9,blurred\n",
        ",cat,dog,fish\na,50,25,25\nb,0,10,90\n",
        "filename\tcat\tdog\tfish\na\t5e-1\t0.25\t0.25\nb\t0\t0.1\t0.9\n",
    ],
)
def test_predictions_read_alike_however_they_were_saved(tmp_path, text):
    (tmp_path / "p.csv").write_text(text, encoding="utf-8-sig")
    predictions = read_predictions(tmp_path / "p.csv", PETS)
    assert predictions.keys == ["a", "b"]
    np.testing.assert_allclose(predictions.values, CHANCES)


def test_predictions_come_from_memory_too():
    frame = pd.DataFrame(CHANCES, index=["a", "b"], columns=PETS)[["fish", "cat", "dog"]]
    named = frame.reset_index(names="image")
    by_choice = {"a": {"dog": 0.25, "cat": 0.5, "fish": 0.25}, "b": {"fish": 0.9, "dog": 0.1}}
    for source in (
        frame,
        named,
        pl.DataFrame(named.to_dict("list")),
        by_choice,
        {"a": CHANCES[0], "b": CHANCES[1]},
    ):
        predictions = read_predictions(source, PETS)
        assert predictions.keys == ["a", "b"]
        np.testing.assert_allclose(predictions.values, CHANCES)


def test_one_of_two_choices_is_enough(tmp_path):
    (tmp_path / "p.csv").write_text("image,1\na,0.8\nb,0\n")
    np.testing.assert_allclose(read_predictions(tmp_path / "p.csv", ("0", "1")).values, [[0.2, 0.8], [1, 0]])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "image,cat,dog,bird\na,1,0,0\n",
            "'bird' is an unknown choice. The choices are: 'cat', 'dog', 'fish'",
        ),
        ("image,cat,dog\na,1,0\n", "has none for 'fish'"),
        ("image,cat,dog,fish,p_cat\na,1,0,0,1\n", "'cat' has two columns"),
        ("cat,dog,fish\n1,0,0\n", "no column image"),
        ("image,cat,dog,fish\n", "no images"),
        ("image,cat,dog,fish\na,1,0,0\nb,1,0\n", "row 3: The row has nothing under 'fish'"),
        ("image,cat,dog,fish\na,1,0,0\nb,1,0,0,0\n", "row 3: The row has 5 cells"),
        ("image,cat,dog,fish\na,1,0,low\n", "row 2: 'low' under 'fish' is not a number"),
        ("image,cat,dog,fish\na,1,0,0\n,1,0,0\n", "row 3: The row has no image"),
        ("image,cat,dog,fish\na,1,0,NaN\n", "'a' has a value that is NaN"),
        ("image,cat,dog,fish\na,1,0,0\na,1,0,0\n", "'a' is repeated"),
        ("image,cat,dog,fish\na,2.5,-1,0\n", "'a' has 2.5, which is not a probability"),
        ("image,cat,dog,fish\na,0,0,0\n", "'a' has 0 for every choice"),
    ],
)
def test_bad_predictions_are_refused_with_the_cause(tmp_path, text, message):
    (tmp_path / "p.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        read_predictions(tmp_path / "p.csv", PETS)
