"""What lies beyond the rows that detection sees, or across the blocks in which a file is read."""

import json

import pytest

from aggregation import InputError
from aggregation.readers import encodings, inspect
from tests.readers.layouts import as_csv, plain, read

MANY = 30_000
LONG = "image,worker,label\n" + "".join(f"{n},ann,cat\n" for n in range(MANY))


@pytest.mark.parametrize("first", ["image,worker,label\n0,ann,cat\n", LONG], ids=["short", "long"])
@pytest.mark.parametrize(
    "pasted",
    [
        "label,image,worker\ndog,x,bob\n",
        "row,rater,item,answer\n1,bob,x,dog\n",
        "image;worker;label\nx;bob;dog\n",
        '"worker";"image";"label"\n"bob";"x";"dog"\n',
        "label\timage\tworker\ndog\tx\tbob\nimage,worker,label\n0,ann,cat\n",
    ],
)
def test_a_pasted_table(file, first, pasted):
    path = file(first + pasted)
    assert {vote for vote in read(path) if vote[1:] != ("ann", "cat")} == {("x", "bob", "dog")}
    assert inspect(path)["skipped"].keys() <= {"repeat"}


@pytest.mark.parametrize(
    "text",
    [
        "label,image,worker\ncat,a,ann\nlabel;image;worker\ndog;a;bob\n",
        "image,ann,bob\na,cat,\nimage;ann;bob\na;;dog\n",
    ],
)
def test_another_separator_in_other_layouts(file, text):
    assert read(file(text)) == {("a", "ann", "cat"), ("a", "bob", "dog")}


def test_a_late_column_that_changes_no_vote_is_noted(file):
    summary = inspect(file(LONG + "image,worker,label,browser\nx,bob,dog,lynx\n"))
    assert summary["labels"] == {"cat": MANY, "dog": 1}
    assert "'browser', which starts far down" in summary["notes"][0]


@pytest.mark.parametrize(
    ("pasted", "cause"),
    [
        ("image,worker,label,status\nx,bob,dog,rejected\n", "row 30002: Another table starts here"),
        ("image,worker,label,concept\nx,bob,yes,dog\n", "row 30002: Another table starts here"),
        ("image;worker;label\nx;bob;big, dog\n", "row 30003: This table has another separator"),
        ("x,bob,big,dog\n", "row 30002: The row has 4 cells"),
        ('x,bob,"dog\ny,bob,dog\n', "row 30002: A quote is never closed"),
    ],
)
def test_late_faults_name_their_row(file, pasted, cause):
    with pytest.raises(InputError, match=cause):
        inspect(file(LONG + pasted))


ODD = [("a", "ann", "cat"), ('b\n"c",d\n\ne', "zoë", "猫"), ("f", "bob", "two\nlines"), ("g", "bob", "cat")]
QUOTED = "".join(
    ",".join('"' + cell.replace('"', '""') + '"' for cell in row) + "\n"
    for row in [("image", "worker", "label"), *ODD]
)
SAVED = {
    "csv": as_csv(plain(ODD)),
    "windows": as_csv(plain(ODD)).replace(b"\n", b"\r\n"),
    "all quoted": QUOTED.encode(),
    "utf-16": QUOTED.replace("\n", "\r\n").encode("utf-16"),
    "json": json.dumps(plain(ODD), ensure_ascii=False, indent=1).encode(),
}


@pytest.mark.parametrize("name", SAVED)
def test_a_block_may_end_anywhere(file, monkeypatch, name):
    path = file(SAVED[name])
    for size in range(40, 120):
        monkeypatch.setattr(encodings, "_BLOCK", size)
        assert read(path) == set(ODD), size


def test_line_breaks_in_cells_all_through_a_long_file(file):
    votes = [(f"{n}\n" + "x,y\n" * (n % 40) + "z", "ann", "cat") for n in range(6000)]
    path = file(as_csv(plain([*votes, ("last", "ann", "")])))
    assert read(path) == set(votes)
    assert inspect(path)["first_skipped"][0]["row"] == 6002
