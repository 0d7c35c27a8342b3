import subprocess
import sys
from datetime import UTC, datetime, timedelta, timezone

import numpy as np
import pandas as pd
import polars as pl
import pytest

from aggregation import InputError, read_votes
from aggregation.readers.batches import Extractor
from aggregation.readers.frames import is_frame
from aggregation.readers.frames.fast import numbered_keys
from tests.readers.layouts import TABLES, as_csv


@pytest.fixture(params=[pd.DataFrame, pl.DataFrame, pl.LazyFrame])
def frame(request):
    return request.param


def rows(votes):
    return [
        (votes.images[i], votes.workers[w], votes.choices[c])
        for i, w, c in zip(votes.image, votes.worker, votes.choice, strict=True)
    ]


@pytest.mark.parametrize("names", [("task", "worker", "label"), ("Image_URL", " ANNOTATOR", "Answer")])
def test_reads_the_plain_table(frame, names):
    columns = dict(zip(names, (["b", "007", "b"], ["w2", "w1", "w1"], ["yes", "no", "no"]), strict=True))
    votes = read_votes(frame(columns | {"note": [1, 2, 3]}))
    assert rows(votes) == [("007", "w1", "no"), ("b", "w1", "no"), ("b", "w2", "yes")]
    assert votes.time is None


def test_numbers_become_keys(frame):
    votes = read_votes(
        frame({"item": [10, 9, 8, 7], "worker": [1.0, 2.5, 1.0, 1.0], "vote": [1.0, 0.0, None, np.nan]})
    )
    assert rows(votes) == [("10", "1", "1"), ("9", "2.5", "0")]


def test_choices_are_folded_and_ordered(frame):
    labels = ["YES ", "Yes", "no", "Yes", "", None]
    votes = read_votes(frame({"image": list("abcdef"), "worker": ["w"] * 6, "label": labels}))
    assert votes.choices == ("no", "Yes")
    assert votes.choice.tolist() == [1, 1, 0, 1]


def test_categories_and_mixed_types():
    table = {"image": ["b", "a", "c"], "worker": ["w"] * 3, "label": ["x", "y", None]}
    expected = [("a", "w", "y"), ("b", "w", "x")]
    assert rows(read_votes(pd.DataFrame(table, dtype="category", index=[5, 5, 1]))) == expected
    assert rows(read_votes(pl.DataFrame(table).cast(pl.Categorical))) == expected
    mixed = pd.DataFrame({"image": [1, "1", " 1"], "worker": list("abc"), "label": [True, False, pd.NA]})
    assert rows(read_votes(mixed)) == [("1", "a", "True"), ("1", "b", "False")]


NOON = datetime(2019, 2, 20, 12, tzinfo=UTC)


@pytest.mark.parametrize(
    "time",
    [
        NOON,
        NOON.replace(tzinfo=None),
        NOON.astimezone(timezone(timedelta(hours=2))),
        NOON.timestamp(),
        int(NOON.timestamp()),
        str(int(NOON.timestamp())),
        "2019-02-20T12:00:00Z",
        "2019-02-20 12:00",
        "Wed Feb 20 04:00:00 PST 2019",
    ],
)
def test_times(frame, time):
    votes = read_votes(
        frame({"image": ["a", "b"], "worker": ["w"] * 2, "label": [0, 1], "time": [time, None]})
    )
    np.testing.assert_array_equal(votes.time, [NOON.timestamp(), np.nan])


def test_the_latest_repeat_counts(frame):
    votes = read_votes(
        frame({"image": ["a"] * 2, "worker": ["w"] * 2, "label": ["y", "n"], "timestamp": [2, 1]})
    )
    assert rows(votes) == [("a", "w", "y")]


def test_picks_a_synset(frame):
    table = frame({"wnid": ["n1", "n2"], "image": ["a", "b"], "worker": ["v", "w"], "label": ["cat", "dog"]})
    votes = read_votes(table, synset="n2")
    assert (votes.images, votes.workers, votes.choices) == (["b"], ["w"], ("dog",))
    with pytest.raises(InputError, match=r"2 synsets.*n1, n2"):
        read_votes(table)
    with pytest.raises(InputError, match="no synset 'n3'"):
        read_votes(table, synset="n3")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"image": ["a", None]}, "row 2: .* no image"),
        ({"worker": [" ", "w"]}, "row 1: .* no worker"),
        ({"label": [None, None]}, "no votes"),
        ({"label": [["a", "b"], ["b", "c"]]}, "several"),
        ({"time": ["2020-01-01", "soon"]}, "ow 2.* 'soon'"),
        ({"time": ["01/02/2020", "03/04/2020"]}, "day or the month first"),
        ({"Label": ["a", "b"]}, "Several columns could be the answer.*label, Label"),
        ({"label": ["x", "y" * 1001]}, "row 2: .* limit of 1,000"),
    ],
)
def test_bad_frames(frame, change, message):
    with pytest.raises(InputError, match=message):
        read_votes(frame({"image": ["a", "b"], "worker": ["w", "w"], "label": ["x", "y"]} | change))


def test_a_missing_column_is_named(frame):
    with pytest.raises(InputError, match=r"no worker column.*image, who, label"):
        read_votes(frame({"image": ["a"], "who": ["w"], "label": ["x"]}))


def test_rejected_votes_do_not_count(frame):
    table = {"image": list("abc"), "worker": ["w"] * 3, "label": list("xyx")}
    votes = read_votes(frame(table | {"Status": ["Approved", "Rejected", None]}))
    assert rows(votes) == [("a", "w", "x"), ("c", "w", "x")]


def outcome(source, **arguments):
    """Everything that was read, or the refusal without its place."""
    try:
        votes = read_votes(source, **arguments)
    except InputError as error:
        return str(error).split(": ", 1)[-1]
    extras = [getattr(votes, name) for name in ("time", "seconds")]
    slots = [0] * len(votes) if votes.slot is None else votes.slot.tolist()
    return rows(votes), votes.choices, slots, [None if e is None else str(e.tolist()) for e in extras]


TWICE = {"image": ["a", "a", "b", "b"], "worker": ["v", "v", "v", "w"], "label": ["x", "y", "x", "y"]}


@pytest.mark.parametrize(
    "change",
    [
        {},
        {"status": ["approved", "rejected", "submitted", "expired"]},
        {"status": ["new", "old", "new", "old"]},
        {"status": ["approved", "3", "approved", "approved"]},
        {"assignment": ["A", "A", "B", "C"], "status": ["rejected", "submitted", "approved", "approved"]},
        {"assignment": ["A", "A", "B", "C"], "slot": [2, 1, 1, 1]},
        {"slot": [2, 1, 1, 1]},
        {"duration": [2.5, 3.0, None, 4.0]},
        {"Submit Time": ["2020-01-02", "2020-01-01", "2020-01-03", "2020-01-04"]},
        {"time": [1_700_000_002_000, 1_700_000_001_000, 1_700_000_003_000, 1_700_000_004_000]},
        {"time": [20200102, 20200101, 20200103, 20200104]},
        {"time": [43832.5, 43831.5, 43833.5, 43834.5]},
        {"synset_id": ["n1", "n2", "n1", "n2"]},
        {"image": ["a"] * 4, "worker": list("vvww"), "question": ["cat?", "dog?"] * 2},
        {"label": ["x", "y", "#N/A", "{}"]},
        {"label": ["z", "y", "x", "y"]},
        {"label": ["y", "Y", "x", "y"]},
        {"label": ["1", "1.0", "1", "0"]},
        {"label": ["x", "y", "x|y", "y"]},
        {"label": ["a b", "a\xa0b", "a b", "c"]},
    ],
    ids=str,
)
def test_a_frame_is_read_as_its_file(frame, file, change):
    table = TWICE | change
    path = file(pd.DataFrame(table).to_csv(index=False))
    assert outcome(frame(table)) == outcome(path)


@pytest.mark.parametrize("layout", TABLES)
@pytest.mark.parametrize("read_csv", [pd.read_csv, pl.read_csv])
def test_every_layout_is_read_from_a_frame(file, layout, read_csv):
    votes = [(f"i{i}.jpg", f"w{w}", "yes" if (i + w) % 3 else "no") for i in range(4) for w in range(3)]
    assert rows(read_votes(read_csv(file(as_csv(TABLES[layout](votes)))))) == votes


def test_takes_a_mapping(frame):
    table = frame({"pic": ["a", "b"], "who": ["w", "w"], "said": ["Y", "?"]})
    mapping = {"image": "pic", "worker": "who", "answers": {"y": "yes", "?": None}}
    assert rows(read_votes(table, question="said", mapping=mapping)) == [("a", "w", "yes")]


def test_an_index_is_a_column():
    table = pd.DataFrame({"image": list("aabb"), "worker": ["w1", "w2"] * 2, "label": list("xxyx")})
    expected = list(table.itertuples(index=False, name=None))
    for shaped in (
        table.set_index(["image", "worker"]),
        table.set_index("image", drop=False),
        table.pivot(index="image", columns="worker", values="label"),
        table.pivot(index="image", columns="worker", values="label").rename_axis(index=None),
    ):
        assert rows(read_votes(shaped)) == expected


def test_a_plain_frame_is_not_read_row_by_row(frame, monkeypatch):
    monkeypatch.setattr(Extractor, "batches", None)
    extras = {"wnid": ["n1"] * 4, "time": [NOON] * 4, "seconds": [3] * 4, "note": [[1]] * 4}
    assert len(read_votes(frame(TWICE | extras))) == 3


def test_rows_past_the_sample_are_read_and_counted(frame):
    table = {"image": [f"i{n}" for n in range(5000)], "worker": ["w"] * 5000, "label": [0, 1] * 2500}
    assert len(read_votes(frame(table | {"status": ["approved"] * 4999 + ["rejected"]}))) == 4999
    with pytest.raises(InputError, match="row 5000: 'what' is not a status"):
        read_votes(frame(table | {"status": ["approved"] * 4999 + ["what"]}))


def test_is_frame(frame):
    assert is_frame(frame({"a": [1]}))
    assert not any(map(is_frame, ["votes.csv", {"a": [1]}, pd.Series([1]), None]))


def test_imports_no_frame_library():
    code = "import sys, aggregation; assert not {'pandas', 'polars'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("hashes", ["usual", "alike at the top", "colliding"])
def test_many_keys_are_numbered_exactly(monkeypatch, hashes):
    keys = [f"{folder}/{n % 701}.jpg" for n in range(3000) for folder in ("data/a/long/way/down", "data/é")]
    usual = pl.Series.hash
    spoilt = {"usual": lambda h: h, "alike at the top": lambda h: h // 2**48, "colliding": lambda h: h % 5}
    monkeypatch.setattr(
        pl.Series, "hash", lambda s, seed: usual(s, seed) if seed else spoilt[hashes](usual(s, 0))
    )
    texts, codes = numbered_keys(pl.Series(keys))
    assert ([texts[code] for code in codes], len(texts)) == (keys, 1402)


def test_a_long_frame_of_many_keys():
    size = 120_000
    images = [f"image-{n * 7 % (size // 2)}" for n in range(size)]
    frame = pd.DataFrame({"image": images, "worker": np.arange(size) // (size // 2), "label": "cat"})
    votes = read_votes(frame)
    assert (list(votes.images), len(votes)) == (sorted(set(images)), size)
