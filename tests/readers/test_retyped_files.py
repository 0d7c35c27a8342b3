"""Files as spreadsheets, pandas and people pass them on, in the readers of other things than votes too."""

import json

import polars as pl
import pytest

from aggregation import InputError, aggregate, datasets
from aggregation.evidence import read_predictions
from aggregation.evidence.choice_names import read_choices
from aggregation.readers import read_answers, read_definitions, read_metadata, read_votes
from tests.labelled import PETS, coco, pictures, write
from tests.readers.layouts import annotation, as_csv, labels, read, zooniverse

PREDICTIONS = "image,cat,dog\na,0.25,0.75\nb,1,0\n"


def predicted(path, choices=("cat", "dog")):
    found = read_predictions(path, choices)
    return dict(zip(found.keys, found.values.tolist(), strict=True))


def test_a_markdown_fence_is_no_row(file):
    def fenced(text):
        return file(f"```csv\n{text}```\n")

    assert [choice.name for choice in read_choices(fenced("label,name\n0,cat\n1,dog\n"))] == ["cat", "dog"]
    assert read_definitions(fenced("wnid,name\nn01234567,cat\n")) == [("n01234567", "cat", "")]
    assert list(read_metadata(fenced("image,site\na,Bern\n")).places) == ["a"]
    assert predicted(fenced(PREDICTIONS)) == {"a": [0.25, 0.75], "b": [1, 0]}


def test_a_total_is_no_image(file):
    assert read_metadata(file("image,age\na,3\nb,4\nTotal,7\n")).columns == {"age": ["3", "4"]}
    assert predicted(file(PREDICTIONS + ",,\nTotal,1.25,0.75\n")) == {"a": [0.25, 0.75], "b": [1, 0]}
    rows = "".join(f"{n},ann,1,{n % 2}\n" for n in range(6))
    answers = read_answers(file(f"image,worker,cat,dog\n{rows}Total,,6,3\n"))
    assert answers.tick_counts.tolist() == [6, 3]


@pytest.mark.parametrize("keys", ["Total a b", "a Total b", "a b Total"])
def test_an_image_or_a_worker_may_be_called_total(file, keys):
    def table(header, *rows):
        return file(header + "".join(f"\n{key},{row}" for key, row in zip(keys.split(), rows, strict=True)))

    assert read_metadata(table("image,age", 3, 4, 5)).columns == {"age": ["3", "4", "5"]}
    assert read_metadata(table("image,age,site", "3,x", "4,y", "7,z")).columns["site"] == ["x", "y", "z"]
    assert list(predicted(table("image,cat,dog", "1,0", "0,1", "1,0"))) == keys.split()
    answers = read_answers(table("worker,image,cat,dog", "p.jpg,1,0", "p.jpg,1,1", "p.jpg,1,1"))
    assert answers.tick_counts.tolist() == [3, 2]


def test_a_title_that_polars_took_for_the_header_names_no_workers(file):
    rows = "".join(f"p{n}.jpg,cat,dog,{('cat', 'dog')[n % 2]}\n" for n in range(6))
    with pytest.raises(InputError, match="no worker column"):
        read_votes(pl.read_csv(file(f"Our votes,,,\nimage,ann,bob,eve\n{rows}")))


def test_the_index_that_pandas_saves_in_parquet_is_no_worker(tmp_path):
    said = [0, 1, 2, 4]
    columns = {"image": ["a", "b", "c", "d"], "ann": said, "bob": said, "__index_level_0__": [0, 1, 2, 5]}
    pl.DataFrame(columns).write_parquet(tmp_path / "votes.parquet")
    assert list(read_votes(tmp_path / "votes.parquet").workers) == ["ann", "bob"]


def test_predictions_in_other_spellings(file):
    assert predicted(file("image,0.0,p_1.0\na,０．２５,75%\n"), ("0", "1")) == {"a": [0.25, 0.75]}


def test_labels_that_pandas_saved_as_floats_are_the_votes_choices(file):
    votes, names = (
        file("image,worker,label\na,ann,0\nb,ann,1\n"),
        file("label,name\n0.0,cat\n1.0,dog\n", "n.csv"),
    )
    result = aggregate(votes, expert={"a": "1.0"}, choices=names)
    assert (result.votes.choices, result.labels["a"]) == (("0", "1"), "1")


def test_the_first_column_at_fault_is_named(file):
    text = "image,a,b,c,d,e,f\nx,1,1,1,1,1,1\nx,2,2,2,2,2,2\n"
    with pytest.raises(InputError, match="has the a '2' here"):
        read_metadata(file(text))


def test_a_no_break_space_makes_no_other_class(file, tmp_path):
    assert len(read_answers(file("image,worker,label\na,ann,big cat|dog\na,bob,big\xa0cat\n")).tags) == 2
    table = {"labels.csv": "image,label\n1.jpg,big cat\n2.jpg,big\xa0cat\n3.jpg,dog\n"}
    with datasets.opened(write(tmp_path / "set", pictures("1.jpg", "2.jpg", "3.jpg") | table)) as found:
        assert list(found.classes.values()) == ["big cat", "dog"]


def test_the_setting_raises_the_limit_of_named_choices(monkeypatch):
    monkeypatch.setenv("CROWDWEB_MAX_CHOICES", "3000")
    assert len(read_choices(range(2500))) == 2500


def test_vias_regions_after_pandas(file):
    rows = [{"filename": "a.jpg", "file_attributes": '{"kind": "moth"}', "region_id": n} for n in (0.0, 1.0)]
    assert labels(file(as_csv(rows)), worker_per_file=True) == {("a.jpg", "moth")}


def test_spaces_around_a_label_studio_question(file):
    answers = [annotation(1, "ann", "cat"), annotation(2, "bob", "dog")]
    answers[1]["result"][0]["from_name"] = " pet "
    tasks = [{"id": 1, "annotations": answers, "data": {"image": "a.jpg"}}]
    assert read(file(json.dumps(tasks))) == {("a.jpg", "ann", "cat"), ("a.jpg", "bob", "dog")}


def test_zooniverses_yes_or_no_tasks_as_tags(file):
    tasks = json.dumps([{"task": "T0", "value": "yes"}, {"task": "T1", "value": "no"}])
    answers = read_answers(file(as_csv([zooniverse([("7", "ann", "")])[0] | {"annotations": tasks}])))
    assert dict(zip(answers.tags, answers.tick_counts.tolist(), strict=True)) == {"T0": 1, "T1": 0}


BOXES = coco(["1.jpg"], [(1, 0, 1)], PETS)


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("c.json", "// Checked\n" + BOXES, "c.json: It is not valid COCO: .* line 1"),
        ("c.json", BOXES.replace('"bbox": [', '"bbox": [null, '), "annotation 1: .* not four numbers"),
        ("t.csv", "image\n1.jpg\n", "needs the columns image and label. It has: image"),
    ],
)
def test_a_data_sets_refusal_names_its_cause(tmp_path, name, text, cause):
    folder = write(tmp_path / "set", pictures("1.jpg") | {name: text})
    with pytest.raises(InputError, match=cause), datasets.opened(folder):
        pass
