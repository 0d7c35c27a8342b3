import gzip
import os
import tracemalloc
import zipfile

import pytest

from aggregation import InputError
from aggregation.readers import Limits, inspect, open_votes
from tests.readers.layouts import as_zip

HEADER = b"image,worker,label\n"
MB = 1024**2


def rows(count, label="cat"):
    return HEADER + "".join(f"{n},w{n % 7},{label.format(n)}\n" for n in range(count)).encode()


def bomb():
    return HEADER + b"a,b,c\n" * (6 * MB)


HOSTILE = {
    "gzip": (lambda: gzip.compress(bomb()), "100 times"),
    "zip": (lambda: as_zip({"a.csv": bomb()}), "100 times"),
    "padded zip": (lambda: as_zip({"a.csv": bomb(), "pad.jpg": os.urandom(MB)}), "100 times"),
    "zip of zips": (lambda: as_zip({"a.zip": as_zip({"a.csv": bomb()})}), "100 times"),
    "workbook": (lambda: as_zip({"[Content_Types].xml": "", "xl/sharedStrings.xml": bomb()}), "100 times"),
    "nested": (lambda: gzip.compress(gzip.compress(gzip.compress(gzip.compress(rows(1))))), "nested"),
    "bzip2": (lambda: as_zip({"a.csv": rows(1)}, zipfile.ZIP_BZIP2), "compression"),
    "long line": (lambda: HEADER + b"a" * 40 * MB, "limit of 8,388,608 characters"),
    "open quote": (lambda: HEADER + b'"' + (b"a" * 99 + b"\n") * (MB // 2), "limit of 8,388,608 characters"),
    "many columns": (lambda: b"a," * MB + b"\n", "50,000 columns"),
    "long answer": (lambda: rows(1, "a" * 2000), "row 2.*1,000 characters"),
    "long record": (lambda: b'[{"image": "' + b"a" * 40 * MB, "limit of 8,388,608 characters"),
    "deep json": (lambda: b"[" * MB, "nested too deeply"),
    "deep cell": (lambda: b"WorkerId,Input.a,Answer.taskAnswers\nw,a," + b"[" * 100_000, "row 2.*not JSON"),
}


@pytest.mark.parametrize("name", HOSTILE)
def test_input_past_a_limit_is_refused_in_little_memory(file, name):
    content, cause = HOSTILE[name]
    path = file(content())
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match=cause):
            inspect(path)
        assert tracemalloc.get_traced_memory()[1] < 64 * MB
    finally:
        tracemalloc.stop()
        path.unlink()


def test_batches_stream(file):
    (reading,) = open_votes(file(rows(300_000)))
    tracemalloc.start()
    try:
        assert sum(map(len, reading.batches())) == 300_000
        assert tracemalloc.get_traced_memory()[1] < 10 * MB
    finally:
        tracemalloc.stop()


def test_the_choices_limit_names_its_row_and_can_be_raised(file):
    path = file(rows(2001, "c{}"))
    with pytest.raises(InputError, match=r"row 2002.*2,000 choices.*CROWDWEB_MAX_CHOICES"):
        inspect(path)
    assert len(inspect(path, limits=Limits(choices=2001))["labels"]) == 2001


def test_the_choices_limit_is_per_synset_over_all_files(file):
    text = "synset,image,worker,label\n{0},a,1,{0}1\n{0},a,2,{0}2\n"
    paths = [file(text.format(name), f"{name}.csv") for name in "xy"]
    assert inspect(paths, limits=Limits(choices=2))["votes"] == 4
    paths[1].write_text("synset,image,worker,label\nx,b,1,third\n")
    with pytest.raises(InputError, match="more than 2 choices"):
        inspect(paths, limits=Limits(choices=2))


def test_limits_come_from_the_environment(file, monkeypatch):
    monkeypatch.setenv("CROWDWEB_MAX_UPLOAD_BYTES", "50")
    monkeypatch.setenv("CROWDWEB_MAX_GROWTH", "7")
    assert Limits.from_environment() == Limits(file_bytes=50, growth=7)
    with pytest.raises(InputError, match="limit of 50 bytes"):
        inspect(file(rows(9)), limits=Limits.from_environment())
    monkeypatch.setenv("CROWDWEB_MAX_CHOICES", "many")
    with pytest.raises(InputError, match="CROWDWEB_MAX_CHOICES"):
        Limits.from_environment()
