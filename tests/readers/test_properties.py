"""Any votes read back the same from any layout, and damage gives a refusal, never a traceback."""

import csv
import io
from contextlib import suppress

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from aggregation import InputError
from aggregation.readers import Mapping, inspect, read_definitions, read_labels
from aggregation.readers.containers import Source
from aggregation.readers.delimited import Delimited
from aggregation.readers.encodings import Text
from tests.readers.layouts import TABLES, WRITERS, read

quick = settings(derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck))

awkward = st.text("aZ07 ,;|\t\n\"'\\é猫😀{}[]#-", max_size=6)
images = st.builds("i{}{}.jpg".format, st.integers(0, 14), st.just("") | awkward)
workers = st.sampled_from(["w1", "w2", "w3", "007", "Zoë, B"])
VOTES = [(f"i{i}.jpg", f"w{w}", "yes" if (i + w) % 3 else "no") for i in range(4) for w in range(3)]


@st.composite
def vote_sets(draw):
    labels = draw(st.dictionaries(st.tuples(images, workers), st.sampled_from(["yes", "no"]), max_size=40))
    # A wide table shows what it is only if two workers have an answer in common.
    labels |= {("i0.jpg", "w1"): "yes", ("i0.jpg", "w2"): "yes"}
    return draw(st.permutations([(*pair, label) for pair, label in labels.items()]))


@pytest.mark.parametrize("layout", [*TABLES, "label studio"])
@settings(quick, max_examples=40)
@given(votes=vote_sets(), data=st.data())
def test_votes_read_back_the_same(file, layout, votes, data):
    writer = data.draw(st.sampled_from([name for name in WRITERS if name.startswith(f"{layout},")]))
    assert read(file(WRITERS[writer](votes), "upload")) == set(votes)


@pytest.mark.parametrize("writer", WRITERS)
def test_the_resolved_mapping_gives_the_same_reading(file, writer):
    path = file(WRITERS[writer](VOTES))
    assert read(path) == read(path, **inspect(path)["mapping"]) == set(VOTES)


SAMPLES = {name: write(VOTES) for name, write in WRITERS.items() if "xlsx" not in name or "plain" in name}
junk = st.binary(max_size=4) | st.sampled_from(
    [b'"', b",", b"\n", b"[", b"{", b"}", b"null", b"\\ud800", b"9" * 30]
)
edits = st.lists(
    st.tuples(st.integers(0, 5000), st.sampled_from([0, 1, 1, 5, 40, 9999]), junk), min_size=1, max_size=4
)


@settings(quick, max_examples=800)
@given(sample=st.sampled_from(sorted(SAMPLES)), edits=edits)
def test_damaged_bytes_are_read_or_refused(file, sample, edits):
    data = bytearray(SAMPLES[sample])
    for place, length, insert in edits:
        start = place % (len(data) + 1)
        data[start : start + length] = insert
    path = file(bytes(data))
    for reader in (read_labels, read_definitions):
        with suppress(InputError):
            reader(path)
    try:
        summary = inspect(path)
    except InputError as error:
        assert "votes.csv" in str(error)
    else:
        assert summary["votes"] == sum(summary["labels"].values())
        assert "\0" not in "".join(summary["answers"])
        repr(summary).encode()


json_values = st.recursive(
    st.none()
    | st.booleans()
    | st.floats()
    | st.text(max_size=6)
    | st.sampled_from(["image", "label", "wide", "UTC"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=3),
    max_leaves=4,
)


@settings(quick, max_examples=300)
@given(
    data=json_values | st.dictionaries(st.sampled_from(list(vars(Mapping()))), json_values, max_size=2),
    sample=st.sampled_from(sorted(SAMPLES)),
)
def test_any_json_is_a_mapping_or_is_refused(file, data, sample):
    with suppress(InputError):
        mapping = Mapping.from_dict(data)
        assert Mapping.from_dict(mapping.to_dict()) == mapping
        inspect(file(SAMPLES[sample]), mapping)


@settings(quick, max_examples=500)
@given(
    rows=st.lists(st.lists(st.text('a",\n', max_size=3), min_size=1, max_size=3), max_size=4),
    quoting=st.sampled_from([csv.QUOTE_ALL, csv.QUOTE_MINIMAL]),
)
def test_rows_keep_their_cells_and_numbers(rows, quoting):
    rows = [["image", "worker"], *rows]
    text = io.StringIO()
    csv.writer(text, quoting=quoting).writerows(rows)
    data = text.getvalue().encode()
    chunks = list(Delimited(Text(Source("a.csv", len(data), lambda: io.BytesIO(data)))).chunks())
    assert [row for chunk in chunks for row in chunk.rows()] == list(enumerate(rows, 1))
    assert [cell for chunk in chunks for cell in chunk[1]] == ["".join(row[1:2]).strip() for row in rows]
