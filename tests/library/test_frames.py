import subprocess
import sys
from datetime import UTC, datetime, timedelta, timezone

import numpy as np
import pandas as pd
import polars as pl
import pytest

from aggregation import InputError
from aggregation.frames import from_frame, is_frame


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
    votes = from_frame(frame(columns | {"note": [1, 2, 3]}))
    assert rows(votes) == [("007", "w1", "no"), ("b", "w1", "no"), ("b", "w2", "yes")]
    assert votes.time is None


def test_numbers_become_keys(frame):
    votes = from_frame(
        frame({"item": [10, 9, 8, 7], "worker": [1.0, 2.5, 1.0, 1.0], "vote": [1.0, 0.0, None, np.nan]})
    )
    assert rows(votes) == [("10", "1", "1"), ("9", "2.5", "0")]


def test_choices_are_folded_and_ordered(frame):
    labels = ["YES ", "Yes", "no", "Yes", "", None]
    votes = from_frame(frame({"image": list("abcdef"), "worker": ["w"] * 6, "label": labels}))
    assert votes.choices == ("no", "Yes")
    assert votes.choice.tolist() == [1, 1, 0, 1]


def test_categories_and_mixed_types():
    table = {"image": ["b", "a", "c"], "worker": ["w"] * 3, "label": ["x", "y", None]}
    expected = [("a", "w", "y"), ("b", "w", "x")]
    assert rows(from_frame(pd.DataFrame(table, dtype="category", index=[5, 5, 1]))) == expected
    assert rows(from_frame(pl.DataFrame(table).cast(pl.Categorical))) == expected
    mixed = pd.DataFrame({"image": [1, "1", " 1"], "worker": list("abc"), "label": [True, False, pd.NA]})
    assert rows(from_frame(mixed)) == [("1", "a", "True"), ("1", "b", "False")]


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
    votes = from_frame(
        frame({"image": ["a", "b"], "worker": ["w"] * 2, "label": [0, 1], "time": [time, None]})
    )
    np.testing.assert_array_equal(votes.time, [NOON.timestamp(), np.nan])


def test_the_latest_repeat_counts(frame):
    votes = from_frame(
        frame({"image": ["a"] * 2, "worker": ["w"] * 2, "label": ["y", "n"], "timestamp": [2, 1]})
    )
    assert rows(votes) == [("a", "w", "y")]


def test_picks_a_synset(frame):
    table = frame({"wnid": ["n1", "n2"], "image": ["a", "b"], "worker": ["v", "w"], "label": ["cat", "dog"]})
    votes = from_frame(table, "n2")
    assert (votes.images, votes.workers, votes.choices) == (["b"], ["w"], ("dog",))
    with pytest.raises(InputError, match=r"2 synsets.*'n1', 'n2'"):
        from_frame(table)
    with pytest.raises(InputError, match="no synset 'n3'"):
        from_frame(table, "n3")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"image": ["a", None]}, "Row 2 .* no image"),
        ({"worker": [" ", "w"]}, "Row 1 .* no worker"),
        ({"label": [None, None]}, "no votes"),
        ({"label": [["a"], ["b"]]}, "'label' holds lists"),
        ({"time": ["2020-01-01", "soon"]}, "ow 2.* 'soon'"),
        ({"time": ["01/02/2020", "03/04/2020"]}, "day or the month first"),
        ({"Label": ["a", "b"]}, "more than one column"),
    ],
)
def test_bad_frames(frame, change, message):
    with pytest.raises(InputError, match=message):
        from_frame(frame({"image": ["a", "b"], "worker": ["w", "w"], "label": ["x", "y"]} | change))


def test_a_missing_column_is_named(frame):
    with pytest.raises(InputError, match=r"no worker column.*image, who, label"):
        from_frame(frame({"image": ["a"], "who": ["w"], "label": ["x"]}))


def test_is_frame(frame):
    assert is_frame(frame({"a": [1]}))
    assert not any(map(is_frame, ["votes.csv", {"a": [1]}, pd.Series([1]), None]))


def test_imports_no_frame_library():
    code = "import sys, aggregation.frames; assert not {'pandas', 'polars'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
