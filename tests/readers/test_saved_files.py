"""Files as people save them give the same votes as the clean file."""

import gzip
import json
import os
import threading

import polars as pl
import pytest

from aggregation import InputError
from aggregation.readers import NeedsChoice, inspect, open_votes
from tests.readers.layouts import as_xlsx, as_zip, read

CLEAN = "image,worker,label\n007,ann,cat\n007,bob,dog\n8,ann,0\n"
VOTES = {("007", "ann", "cat"), ("007", "bob", "dog"), ("8", "ann", "0")}
ROWS = [line.split(",") for line in CLEAN.splitlines()]
RECORDS = [dict(zip(ROWS[0], row, strict=True)) for row in ROWS[1:]]

SAME = {
    "semicolons": CLEAN.replace(",", ";"),
    "bars": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace(",", "  "),
    "padded": CLEAN.replace(",", " , "),
    "padded quotes": CLEAN.replace("cat", ' "cat" '),
    "each row in one cell": '"image,""worker"",label";;\n"007,ann,""cat""";;\n"007,bob,dog"\n8,ann,0\n',
    "a title that names the columns": '"image, worker, label"\n"image","worker","label"\n' + CLEAN[19:],
    "separator hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "windows": CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "other names": CLEAN.replace("image,worker,label", "ITEM,Worker ID,Vote "),
    "title": "Pets, round 2,\n\n# saved by hand\n" + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n\n,,\n  \n"),
    "spare separators": CLEAN.replace("\n", ",,\n"),
    "pasted": CLEAN.replace("8,", "\ufeffImage,Worker,Label\n8,"),
    "pasted in another order": CLEAN.replace("8,ann,0", "answer,item,annotator,note\n0,8,ann,x"),
    "row names from R": 'image,worker,label\n"1",007,ann,cat\n"2",007,bob,dog\n"3",8,ann,0\n',
    "markdown": "|image|worker|label|\n|---|---|---|\n|007|ann|cat|\n|007|bob|dog|\n|8|ann|0|\n",
    "nul": CLEAN.replace("cat", "cat\0"),
    "json in a wrapper": json.dumps({"count": 3, "votes": RECORDS, "next": None}),
    "json by column": json.dumps({name: [r[name] for r in RECORDS] for name in ROWS[0]}),
    "json from pandas": json.dumps({name: dict(enumerate(r[name] for r in RECORDS)) for name in ROWS[0]}),
    "json rows": json.dumps(ROWS),
    "json after a comment": "// saved\n" + json.dumps(RECORDS),
    "json from Python": json.dumps([vote | {"note": float("nan"), "text": "NaN, ]"} for vote in RECORDS]),
    "json from a README": "```json\n" + json.dumps(RECORDS, indent=1).replace("}\n]", "},\n]") + "\n```",
    "workbook with notes": as_xlsx(Notes=[["Read me"]], Votes=[["Pets"], [], *ROWS[:3], [8.0, "ann", 0]]),
    "gzip in a zip": as_zip({"a.csv.gz": gzip.compress(CLEAN.encode())}),
    "workbook in a zip": as_zip({"a.xlsx": as_xlsx(Votes=ROWS)}),
}


@pytest.mark.parametrize("name", SAME)
def test_the_same_votes_however_saved(file, name):
    path = file(SAME[name], "upload.bin")
    assert read(path) == VOTES
    assert inspect(path)["skipped"] == {}


@pytest.mark.parametrize(
    ("encoding", "words"),
    [
        *((e, "猫 é") for e in ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-be")),
        ("cp1252", "café"),
        ("cp1252", "Größe – “süß” €"),
        ("cp1252", "não coração"),
        ("cp1252", "été"),
        ("mac_roman", "café crème"),
        ("cp1250", "żółty łoś kočka"),
        ("cp1251", "кошка"),
        ("cp1251", "да нет"),
        ("koi8_r", "кошка и собака"),
        ("cp1253", "γάτα και σκύλος"),
        ("shift_jis", "はい いいえ"),
        ("shift_jis", "猫の写真"),
        ("gbk", "不是猫"),
        ("gbk", "是 否"),
        ("big5", "不是貓的照片"),
        ("cp1254", "köpek değil kuş"),
        ("cp874", "แมว สุนัข"),
        ("euc_kr", "고양이 사진"),
    ],
)
def test_encodings(file, encoding, words):
    assert ("007", "ann", words) in read(file(CLEAN.replace("cat", words).encode(encoding)))


def test_an_encoding_can_be_named_and_a_guess_is_noted(file):
    path = file(CLEAN.replace("cat", "é").encode("cp1252"))
    assert "cp1252" in inspect(path)["notes"][0]
    assert ("007", "ann", "й") in read(path, encoding="cp1251")


def test_the_first_accent_may_come_late(file):
    rows = "".join(f"{n},ann,cat\n" for n in range(30_000))
    path = file(f"image,worker,label\n{rows}b,bob,café\n".encode("cp1252"))
    assert inspect(path)["labels"] == {"café": 1, "cat": 30_000}


@pytest.mark.parametrize("size", [1, 20_000])
def test_parts_in_two_encodings_are_refused_with_their_lines(file, size):
    rows = "".join(f"{n},bob,café\n" for n in range(size))
    with pytest.raises(
        InputError, match=rf"UTF-8 \(line 2\) and part is not \(line {size + 2}\).*separately"
    ):
        read(file(f"image,worker,label\n{rows}".encode() + "b,bob,café\n".encode("cp1252")))


def test_parquet_with_pictures_inside(file):
    frame = pl.DataFrame(RECORDS).with_columns(image=pl.struct(path="image", bytes=pl.lit(b"\xff\xd8")))
    frame.write_parquet(path := file(""))
    assert read(path) == VOTES
    with pytest.raises(InputError, match="Parquet file is damaged"):
        read(file(path.read_bytes()[:-20]))
    pl.select(image=pl.repeat("a", 3_000_000), worker=0, label=1).write_parquet(path)
    with pytest.raises(InputError, match="CROWDWEB_MAX_GROWTH"):
        read(path)


def test_accents_are_composed(file):
    assert inspect(file("image,worker,label\né,a,x\ne\u0301,b,x\n"))["images"] == 1


@pytest.mark.parametrize("cell", ["plain", '"two\nlines"', '"odd" quote'])
def test_long_files_keep_their_row_numbers(file, cell):
    rows = [f"{n},ann,cat,x\n" for n in range(40_000)]
    rows[20_000], rows[39_000] = f"k,ann,cat,{cell}\n", "last,ann,,x\n"
    summary = inspect(file("image,worker,label,text\n" + "".join(rows)))
    assert summary["votes"] == 39_999
    assert [(skip["row"], skip["image"]) for skip in summary["first_skipped"]] == [(39_002, "last")]


def test_an_image_or_answer_may_be_a_column_name(file):
    assert len(read(file("item,worker,label\nitem,ann,yes\nimage,ann,no\n"))) == 2
    assert len(read(file("image,ann,bob\na,photo,object\nb,photo,photo\n"))) == 4


def test_a_json_key_may_first_come_late(file):
    records = [{"image": n, "worker": "a", "label": 1.10} for n in range(3000)]
    records.append({"image": 0, "worker": "b", "label": True, "synset": "late"})
    summary = inspect(file(json.dumps(records).replace("1.1", "1.10")))
    assert [(s["name"], s["labels"]) for s in summary["synsets"]] == [
        ("late", {"true": 1}),
        ("votes", {"1.10": 3000}),
    ]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "empty"),
        ("image,worker,label\n", "no rows"),
        (CLEAN + "9,ann,big, cat\n", "row 5: The row has 4 cells"),
        (CLEAN + '9,ann,"cat\n10,bob,dog\n', "row 5: A quote is never closed"),
        (CLEAN + '9,ann,"cat\n10,bob,"dog\n', "row 5: A quote is never closed"),
        (json.dumps(RECORDS)[:-1], "cut short"),
        (json.dumps(RECORDS, indent=1).replace('"dog"', "dog"), "row 2: The JSON is not valid.*dog"),
        (gzip.compress(CLEAN.encode())[:-6], "damaged"),
        (as_zip({"a.csv": CLEAN})[:-9], "damaged"),
        (as_zip({"cat.jpg": b"\xff\xd8\xff"}), "holds no votes"),
        ("- image: a\n  worker: ann\n  label: cat\n", "YAML"),
        ("# votes\nversion: 1\nvotes:\n  - {image: a, worker: ann, label: cat}\n", "YAML"),
        (b"\x89PNG\r\n", "a picture"),
        (b"\xd0\xcf\x11\xe0", "Save it as xlsx"),
        ("image,label\na,cat\n", "no worker column"),
    ],
    ids=lambda value: value if isinstance(value, str) and value[:1].islower() and "\n" not in value else "",
)
def test_refusals_name_the_file_and_the_cause(file, content, cause):
    with pytest.raises(InputError, match=f"votes.csv.*{cause}"):
        inspect(file(content))


def test_a_zip_gives_a_reading_for_each_vote_file(file):
    files = {
        "batch10.csv": CLEAN,
        "batch9.csv": CLEAN,
        "cat.jpg": b"\xff\xd8\xff",
        "__MACOSX/._batch9.csv": b"\0\5\26\7",
        "SOURCE.txt": "From our lab.\nEach worker saw cats, dogs, and more.\nAsk us, please.",
        "truth.csv": "image,label\n007,cat\n",
        "sizes.csv": "image,width,height\n007,32,32\n8,32,32\n",
    }
    readings = list(open_votes(file(as_zip(files), "tmp123"), name="all.zip"))
    assert [(r.name, r.default_synset) for r in readings] == [
        ("all.zip/batch9.csv", "batch9"),
        ("all.zip/batch10.csv", "batch10"),
    ]
    assert all(name in " ".join(readings[-1].notes) for name in ("cat.jpg", "truth.csv", "SOURCE.txt"))
    progress = [batch.progress for reading in readings for batch in reading.batches()]
    assert 0 < progress[0] < progress[1] <= 1


def test_a_bad_vote_file_fails_its_zip(file):
    with pytest.raises(InputError, match=r"b\.csv, row 5"):
        inspect(file(as_zip({"a.csv": CLEAN, "b.csv": CLEAN + "1,2,3,4\n"})))


def test_two_sheets_of_votes_are_a_question(file):
    path = file(as_xlsx(May=ROWS[:2], June=ROWS))
    with pytest.raises(NeedsChoice) as caught:
        inspect(path)
    assert (caught.value.field, caught.value.candidates) == ("sheet", ["May", "June"])
    assert read(path, sheet="june") == VOTES


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="no named pipes")
def test_a_pipe(tmp_path):
    os.mkfifo(path := tmp_path / "pipe")
    threading.Thread(target=path.write_text, args=[CLEAN], daemon=True).start()
    assert read(path) == VOTES


def test_rows_that_a_spreadsheet_cut_at_another_separator_are_refused(file):
    with pytest.raises(InputError, match=r"row 3: A spreadsheet that expected another separator"):
        read(file('"image,""worker"",label"\n"a,ann,cat"\n"b,""ann";",dog"""\n'))
