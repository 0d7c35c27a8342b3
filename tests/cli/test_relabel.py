"""Reading labelled data sets, and `crowdweb relabel`."""

import csv
import io
import json

import openpyxl
import polars as pl
import pytest
from PIL import Image

from aggregation import InputError, datasets
from aggregation.datasets import crops
from tests.labelled import BLUE, LEFT, PETS, RED, RIGHT, SAMPLES, as_bytes, coco, pictures, read, write
from tests.readers.commands import crowdweb
from tests.web.importing import zipped

TWO = pictures("1.jpg", "2.jpg")


def relabel(tmp_path, dataset, labels, *flags, out="out"):
    with (tmp_path / "fixes.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("image", "label"), *labels.items()])
    return crowdweb("relabel", dataset, "--labels", tmp_path / "fixes.csv", "--out", tmp_path / out, *flags)


def relabelled(tmp_path, files, labels, *flags):
    ran = relabel(tmp_path, write(tmp_path / "in", files), labels, *flags)
    assert ran.refusal is None
    return read(tmp_path / "out")


@pytest.mark.parametrize("as_zip", [False, True])
@pytest.mark.parametrize("name", SAMPLES)
def test_only_the_corrected_label_changes(tmp_path, name, as_zip):
    sample, dataset = SAMPLES[name], tmp_path / "in"
    dataset.write_bytes(zipped(sample.files)) if as_zip else write(dataset, sample.files)
    with datasets.opened(dataset) as found:
        assert {item.key: (item.label, item.split) for item in found.items.values()} == sample.images
    key = next(iter(sample.images))

    assert relabel(tmp_path, dataset, {key: "Cat"}, out="same").refusal is None
    assert read(tmp_path / "same") == as_bytes(sample.files) | {"changes.csv": b"image,label,was,file\r\n"}

    assert relabel(tmp_path, dataset, {key: "dog"}).refusal is None
    written = read(tmp_path / "out")
    (change,) = csv.DictReader(io.StringIO(written.pop("changes.csv").decode()))
    assert written == sample.relabelled
    assert (change["image"], change["label"].lower(), change["was"]) == (key, "dog", "cat")
    assert change["file"] == (sample.move[1] if sample.move else sample.edit[0])
    assert as_zip or read(dataset) == as_bytes(sample.files)


def test_pictures_that_swap_classes_keep_their_names(tmp_path):
    files = pictures("cat/1.jpg", "dog/1.jpg")
    written = relabelled(tmp_path, files, {"cat/1.jpg": "dog", "dog/1.jpg": "cat"})
    assert (written["dog/1.jpg"], written["cat/1.jpg"]) == (files["cat/1.jpg"], files["dog/1.jpg"])


def test_a_second_round_keeps_the_first_ones_record_and_an_emptied_class(tmp_path):
    first = relabelled(tmp_path, pictures("cat/1.jpg", "dog/2.jpg", "fox/3.jpg"), {"1.jpg": "dog"})
    assert (tmp_path / "out/cat").is_dir()
    assert relabel(tmp_path, tmp_path / "out", {"dog/2.jpg": "cat"}, out="again").refusal is None
    second = read(tmp_path / "again")
    assert set(second) == {"dog/1.jpg", "cat/2.jpg", "fox/3.jpg", "changes.csv", "changes-1.csv"}
    assert second["changes-1.csv"] == first["changes.csv"]


@pytest.mark.parametrize(
    ("name", "before", "after"),
    [
        ("t.csv", "image,label\n1,0.0\n2,1.0\n", "image,label\n1,1.0\n2,1.0\n"),
        ("t.txt", "1.jpg 0\n2.jpg 1\n1.jpg 0\n2.jpg 1\n", "1.jpg 1\n2.jpg 1\n1.jpg 1\n2.jpg 1\n"),
        ("t.tsv", "label\timage\r0\t1\r1\t2", "label\timage\r1\t1\r1\t2"),
        ("t.json", '[{"image": 1, "label": 0},\n {"image": 2, "label": 1}]', None),
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_table_keeps_its_spelling(tmp_path, name, before, after, encoding):
    written = relabelled(tmp_path, TWO | {name: before.encode(encoding)}, {"1.jpg": "1"})
    assert written[name] == (after or before.replace(": 0", ": 1")).encode(encoding)


def test_parquet_and_workbooks_keep_their_types(tmp_path):
    frame, table, book = (
        pl.DataFrame({"file_name": ["1.jpg"], "label": [0], "w": [0.5]}),
        io.BytesIO(),
        io.BytesIO(),
    )
    frame.write_parquet(table)
    sheets = openpyxl.Workbook()
    for row in (["Pets"], [], ["image", "label", "w"], ["2.jpg", 1, "=1+1"]):
        sheets.active.append(row)
    sheets.save(book)
    files = TWO | {"metadata.parquet": table.getvalue(), "more.xlsx": book.getvalue()}
    written = relabelled(tmp_path, files, {"1.jpg": "1", "2.jpg": "0"})
    assert pl.read_parquet(written["metadata.parquet"]).equals(frame.with_columns(label=pl.lit(1, pl.Int64)))
    assert list(openpyxl.load_workbook(io.BytesIO(written["more.xlsx"])).active.values)[3] == (
        "2.jpg",
        0,
        "=1+1",
    )


def test_a_table_that_is_named_alone_brings_only_its_pictures(tmp_path):
    write(tmp_path, pictures("images/1.jpg", "other/9.jpg") | {"t.csv": "image,label\n1,cat\n2,dog\n"})
    assert relabel(tmp_path, tmp_path / "t.csv", {"1": "dog"}).refusal is None
    assert set(read(tmp_path / "out")) == {"t.csv", "images/1.jpg", "changes.csv"}


@pytest.mark.parametrize(
    ("labels", "flags", "message"),
    [
        ({"cat/2.jpg": "cat"}, [], "row 2: 'cat/2.jpg' names no single image"),
        ({"1.jpg": "cat"}, [], "it could be cat/1.jpg or dog/1.jpg"),
        (
            {"cat/1.jpg": "dgo"},
            [],
            "'dgo' is not one of the classes: cat, dog. If it is new, add --new-classes",
        ),
        ({"cat/1.jpg": "../up"}, ["--new-classes"], "cannot be a folder's name"),
        ({"dog/2.jpg": "cat", "2": "dog"}, [], "row 3: An earlier row gives 'dog/2.jpg' another label"),
    ],
)
def test_a_bad_correction_writes_nothing(tmp_path, labels, flags, message):
    dataset = write(tmp_path / "in", pictures("cat/1.jpg", "dog/1.jpg", "dog/2.jpg"))
    assert message in relabel(tmp_path, dataset, labels, *flags).refusal
    assert sorted(path.name for path in tmp_path.iterdir()) == ["fixes.csv", "in"]


def test_a_new_class_gets_a_folder(tmp_path):
    assert "fox/1.jpg" in relabelled(
        tmp_path, pictures("cat/1.jpg", "dog/2.jpg"), {"1": "fox"}, "--new-classes"
    )


@pytest.mark.parametrize(("out", "message"), [("in", "exists already"), ("in/new", "never changed")])
def test_the_input_is_never_written_to(tmp_path, out, message):
    files = pictures("cat/1.jpg", "dog/2.jpg")
    assert message in relabel(tmp_path, write(tmp_path / "in", files), {"1": "dog"}, out=out).refusal
    assert read(tmp_path / "in") == files


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (TWO, "There are no labels in it"),
        (pictures("train/1.jpg", "test/2.jpg"), "There are no labels in it"),
        (
            pictures("a/cat/1.jpg", "a/dog/1.jpg", "b/cat/1.jpg", "b/dog/1.jpg"),
            "such as 'a', or those in them",
        ),
        (TWO | {"1.xml": "<annotation></annotation>"}, "Pascal VOC"),
        (
            TWO | {"t.csv": "image,label\n1,cat\n1,dog\n"},
            "row 3: The image '1.jpg' is 'dog' here, and also 'cat'",
        ),
        (TWO | {"t.csv": "image,dx,sex\n1,a,f\n"}, "Choose with --label"),
        (TWO | {"t.csv": "filename,class,xmin\n1.jpg,cat,3\n"}, "Its rows hold boxes"),
        (TWO | {"t.jsonl": '{"file_name": "1.jpg", "label": [1, 2]}'}, "is a list"),
        (
            TWO | {"1.txt": f"0 {LEFT}\n2 {LEFT}", "classes.txt": "a\nb"},
            "1.txt, line 2: The class 2 has no name",
        ),
        (TWO | {"1.txt": f"0 {LEFT}\n0 0.5"}, "1.txt, line 2: '0 0.5' is not a class's number and a box"),
        ({"labels/1.txt": f"0 {LEFT}"}, "YOLO's labels, such as labels/1.txt, but not their pictures"),
        (TWO | {"c.json": coco(["1.jpg"], [(1, 0, 1)], PETS)[:-9]}, "c.json: It is not valid COCO"),
        (pictures("cat/1.jpg", "../dog/2.jpg"), "'../dog/2.jpg' leads out of the data set"),
    ],
)
def test_what_cannot_be_read_is_named(tmp_path, files, message):
    (tmp_path / "in.zip").write_bytes(zipped(files))
    assert message in relabel(tmp_path, tmp_path / "in.zip", {}).refusal


def cut_out(folder):
    with datasets.opened(folder) as found:
        return [Image.open(io.BytesIO(entry.read(10**6))) for entry in crops.entries(found)]


def colour(crop):
    return min((RED, BLUE), key=lambda known: abs(known[0] - crop.resize((1, 1)).getpixel((0, 0))[0]))


def test_a_box_is_cut_out_with_a_margin(tmp_path):
    lines = f"0 {LEFT}\n1 {RIGHT} 0.9\n0 0.6 0.1 0.9 0.1 0.9 0.5 0.6 0.5\n"
    found = cut_out(write(tmp_path, pictures("a.jpg") | {"a.txt": lines}))
    assert [(crop.size, colour(crop)) for crop in found] == [
        ((52, 52), RED),
        ((52, 52), BLUE),
        ((78, 58), BLUE),
    ]


@pytest.mark.parametrize("orientation", [5, 6, 7, 8])
def test_a_box_on_the_stored_picture_turns_with_it(tmp_path, orientation):
    exif, data = Image.Exif(), io.BytesIO()
    exif[0x112] = orientation
    stored = Image.new("RGB", (200, 100), BLUE)
    stored.paste(RED, (0, 0, 60, 40))
    stored.save(data, "JPEG", exif=exif)
    content = json.loads(coco(["1.jpg"], [(1, 0, 1)], PETS))
    content["annotations"][0]["bbox"] = [10, 10, 30, 20]
    (crop,) = cut_out(write(tmp_path, {"1.jpg": data.getvalue(), "c.json": json.dumps(content)}))
    assert colour(crop) == RED


def test_a_box_outside_its_picture_cannot_be_read(tmp_path):
    with pytest.raises(InputError, match="a box outside its picture"):
        cut_out(write(tmp_path, pictures("a.jpg") | {"a.txt": "0 1.5 0.5 0.1 0.1"}))


def test_no_copy_goes_into_a_data_set_that_is_named_by_its_yaml(tmp_path):
    folder = write(tmp_path / "in", TWO | {"data.yaml": "names: [cat, dog]", "1.txt": f"0 {LEFT}"})
    assert "never changed" in relabel(tmp_path, folder / "data.yaml", {}, out="in/new").refusal
