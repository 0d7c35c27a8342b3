"""Toloka, Label Studio, Appen, Zooniverse and SageMaker: what in their files is no vote."""

import json

import pytest

from aggregation import InputError
from aggregation.readers import Mapping, NeedsChoice, inspect, open_votes, read_synsets
from tests.readers import layouts
from tests.readers.layouts import annotation, as_csv, as_zip, read

VOTES = [("a", "w1", "yes"), ("a", "w2", "no"), ("a", "w3", "no")]


def test_toloka(file):
    rows = layouts.toloka([*VOTES, ("a", "w4", "")])
    rows[0]["GOLDEN:result"] = "yes"
    for row, status in zip(rows[1:], ("REJECTED", "EXPIRED", "EXPIRED"), strict=True):
        row["ASSIGNMENT:status"] = status
    contents = read_synsets(file(as_csv(rows, "\t")))
    assert contents.skipped == {"rejected": 2, "expired": 1}
    assert (len(contents.synsets["votes"].votes), contents.synsets["votes"].truth) == (1, {"a": "yes"})


def test_label_studio_counts_a_skipped_task_as_skipped(file):
    done = [annotation(1, 7, "cat"), annotation(2, 8, "dog", was_cancelled=True), annotation(3, 9, "")]
    others = {"drafts": [annotation(4, 5, "dog")], "predictions": [annotation(5, 6, "dog")]}
    tasks = [
        {"data": {"image": "a.jpg"}, "annotations": done} | others,
        {"data": {"image": "b.jpg"}, "annotations": []},
    ]
    path = file(json.dumps(tasks))
    assert read(path) == {("a.jpg", "7", "cat")}
    assert inspect(path)["skipped"] == {"cancelled": 1, "no answer": 1, "not annotated": 1}


def test_label_studio_storage_has_a_file_for_each_task_or_annotation(file):
    task = {"id": 1, "data": {"image": "a.jpg"}}
    files = {
        "1": task | {"annotations": [annotation(1, 7, "cat")]},
        "2": annotation(2, {"id": 8}, "dog", task=task),
    }
    path = file(as_zip({name: json.dumps(content) for name, content in files.items()}))
    assert read(path) == {("a.jpg", "7", "cat"), ("a.jpg", "8", "dog")}
    assert list(read_synsets(path, name="pets.zip").synsets) == ["pets"]


def test_label_studio_regions_are_no_votes(file):
    box = {"result": [{"from_name": "box", "value": {"x": 1, "y": 2, "choices": ["cat"]}}]}
    with pytest.raises(InputError, match="no class answers"):
        inspect(file(json.dumps([{"data": {"image": "a.jpg"}, "annotations": [annotation(1, 7, "") | box]}])))


def test_appen(file):
    rows = [row | {"shown": "http://x/a.png", "is_pet_gold": "no"} for row in layouts.appen(VOTES)]
    rows[2]["_tainted"] = "TRUE"
    path = file(as_csv(rows))
    summary = inspect(path)
    assert (summary["votes"], summary["skipped"], summary["truth_column"]) == (
        2,
        {"rejected": 1},
        "is_pet_gold",
    )
    assert summary["first_votes"][0]["picture"] == "http://x/a.png"
    assert summary["first_votes"][0]["time"] == "2019-02-03T10:00:00Z"
    assert not any(private in json.dumps(summary) for private in ("192.0.2.1", "Springfield"))


def test_zooniverse_keeps_workflows_apart_and_addresses_out(file):
    rows = layouts.zooniverse([*VOTES[:2], ("a", "not-logged-in-ab12", "no")])
    rows[0]["workflow_name"] = "Birds"
    drawn = [{"task": "T0", "value": "no"}, {"task": "T1", "value": [{"x": 1, "y": 2}]}]
    rows[1]["annotations"] = json.dumps(drawn)
    path = file(as_csv(rows))
    with pytest.raises(NeedsChoice) as caught:
        inspect(path)
    assert caught.value.candidates == ["Birds: T0", "Pets: T0"]
    (reading,) = open_votes(path, Mapping(question="pets: t0"))
    (batch,) = reading.batches()
    assert (reading.default_synset, batch.label) == ("Pets", ["no", "no"])
    assert "ab12" not in repr(batch)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("INPUT:image\tOUTPUT:result\na\tcat\n", "no worker column"),
        ("_unit_id,_trusted_judgments,pet,pet:confidence\n1,3,cat,0.9\n", "full report"),
        (
            '{"source-ref": "s3://a.jpg", "job": 1, "job-metadata": {"class-name": "cat"}}\n',
            "consolidated labels",
        ),
        ("HITId,Input.image,Answer.pet\nH,a.jpg,cat\n", "no worker column"),
    ],
)
def test_files_without_workers_are_refused(file, text, cause):
    with pytest.raises(InputError, match=cause):
        inspect(file(text))


def flat_label_studio(*rows):
    own = {"id": 1, "lead_time": 2, "image": "a.jpg"}
    return json.dumps([own | {"annotation_id": n, "annotator": n} | row for n, row in enumerate(rows)])


def test_label_studio_remarks_are_no_part_of_the_item(file):
    rows = [{"pet": pet, "comment": f"surely a {pet}"} for pet in ("cat", "dog")]
    assert read(file(flat_label_studio(*rows))) == {("a.jpg", "0", "cat"), ("a.jpg", "1", "dog")}


def test_label_studio_data_is_not_taken_for_the_answer(file):
    path = file(flat_label_studio({"category": "pets", "mood": "calm"}))
    assert layouts.asked(path).candidates == ["category", "mood"]
    path = file(flat_label_studio({"category": "pets", "choice": "cat"}))
    assert read(path) == {("a.jpg", "0", "cat")}
    assert "category" in inspect(path)["notes"][0]


def test_label_studio_details_of_annotators_are_no_answers(file):
    rows = [{"pet": "cat", "annotator.email": name} for name in ("ann", "bob")]
    assert inspect(file(flat_label_studio(*rows)))["labels"] == {"cat": 2}


def test_zooniverse_before_it_had_subject_ids(file):
    rows = layouts.zooniverse(VOTES)
    for row in rows:
        row["subject_data"] = json.dumps({row.pop("subject_ids"): {"retired": None}})
    assert read(file(as_csv(rows))) == set(VOTES)


def test_zooniverse_tells_workflows_by_their_ids(file):
    rows = [row | {"workflow_id": 5} for row in layouts.zooniverse(VOTES)]
    rows[1]["workflow_name"] = "Pets, renamed"
    assert read(file(as_csv(rows))) == set(VOTES)
    rows[2]["workflow_id"] = 6
    path = file(as_csv(rows))
    assert layouts.asked(path).candidates == ["Pets (6): T0", "Pets: T0"]
    assert read(path, question="Pets: T0") == set(VOTES[:2])
