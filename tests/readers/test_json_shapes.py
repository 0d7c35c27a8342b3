"""JSON in which votes are listed under their image or their worker."""

import json

import pytest

from aggregation import InputError
from aggregation.readers import inspect
from tests.readers.layouts import as_csv, asked, read

VOTES = {("a.jpg", "ann", "cat"), ("a.jpg", "bob", "dog"), ("b.jpg", "bob", "cat")}
BY_IMAGE = {"a.jpg": {"ann": "cat", "bob": "dog"}, "b.jpg": {"bob": "cat"}}
BY_WORKER = {"ann": {"a.jpg": "cat"}, "bob": {"a.jpg": "dog", "b.jpg": "cat"}}


def listed(votes, role):
    return [{role: name, "label": label} for name, label in votes.items()]


RECORDS = [{"image": image, "rater": worker, "label": label} for image, worker, label in sorted(VOTES)]
SHAPES = {
    "image to worker": BY_IMAGE,
    "worker to image": BY_WORKER,
    "image to list": {image: listed(votes, "worker") for image, votes in BY_IMAGE.items()},
    "worker to list": {worker: listed(votes, "image") for worker, votes in BY_WORKER.items()},
    "batch to list": {"may": RECORDS[:2], "june": RECORDS[2:]},
    "id to vote": {f"v{n}": record for n, record in enumerate(RECORDS)},
    "images": [{"image": image, "votes": listed(votes, "worker")} for image, votes in BY_IMAGE.items()],
    "workers": [{"worker": worker, "work": listed(votes, "image")} for worker, votes in BY_WORKER.items()],
    "two lists": [{"image": i, "workers": list(v), "labels": list(v.values())} for i, v in BY_IMAGE.items()],
}


@pytest.mark.parametrize("name", SHAPES)
def test_shapes(file, name):
    path = file(json.dumps(SHAPES[name]))
    assert read(path) == read(path, **inspect(path)["mapping"]) == VOTES


@pytest.mark.parametrize("name", ["images", "workers", "two lists"])
def test_lists_in_cells_as_pandas_saves_them(file, name):
    assert read(file(as_csv(SHAPES[name]))) == VOTES


def test_an_images_own_label_is_no_vote(file):
    votes = [{"worker": "ann", "response": "dog"}, {"worker": "bob"}]
    path = file(json.dumps([{"image": "a", "label": "cat", "votes": votes}]))
    assert read(path) == {("a", "ann", "dog")}
    assert inspect(path)["skipped"] == {"no answer": 1}


def test_tainted_judgments_do_not_count(file):
    votes = [{"worker_id": n, "tainted": n == 2, "data": {"pet": "cat"}} for n in (1, 2)]
    path = file(json.dumps([{"url": "a.jpg", "results": {"judgments": votes}}]))
    assert read(path, label="data.pet") == {("a.jpg", "1", "cat")}


def test_the_parts_of_a_data_set_are_no_workers(file):
    parts = {"train": listed({"a.jpg": "cat"}, "image"), "test": listed({"b.jpg": "dog"}, "image")}
    assert asked(file(json.dumps(parts))).field == "worker"


def test_batches_are_no_images(file):
    votes = [{"text": text, "worker": "ann", "label": "cat"} for text in ("purrs", "meows")]
    assert asked(file(json.dumps({"may": votes, "june": votes}))).field == "image"


def test_keys_may_be_questions(file):
    assert asked(file(json.dumps({"cat": RECORDS, "dog": RECORDS}))).candidates == ["group", ""]


def test_the_first_of_several_records_is_a_record(file):
    lines = [json.dumps({"shown": {"url": i}, "said": {"user": w, "label": label}}) for i, w, label in VOTES]
    assert read(file("\n".join(lines)), image="shown.url", worker="said.user", label="said.label") == VOTES


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (
            {"x": {"p": "cat", "q": "dog"}, "y": {"p": "cat"}},
            "whether the JSON's outer keys are images or workers",
        ),
        ([{"image": "a", "workers": [1, 2], "labels": ["cat"]}], "row 1: labels has 1 answers for 2 workers"),
        ([*SHAPES["images"], {"image": "c", "votes": ["cat"]}], "row 3: Each member of votes"),
        ([*SHAPES["images"], {"image": "c", "votes": 3}], "row 3: votes must be a list"),
    ],
)
def test_refusals(file, content, cause):
    with pytest.raises(InputError, match=cause):
        inspect(file(json.dumps(content)))
