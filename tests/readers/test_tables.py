"""The plain table, long and wide, and what a mapping does to any file."""

import json
import pickle

import pytest

from aggregation import InputError, aggregate, read_votes
from aggregation.readers import Mapping, inspect, open_votes, read_synsets
from aggregation.votes import Status
from tests.readers.layouts import asked, read

HEADER = "image,worker,label\n"


@pytest.mark.parametrize("rows", ["a,1,cat\na,2,dog\n", "a,2,dog\na,1,cat\n"])
def test_a_tie_is_the_same_in_any_row_order(file, rows):
    result = aggregate(read_votes(file(HEADER + rows)), "majority")
    assert (result.labels, result.tie.tolist()) == ({"a": "cat"}, [True])


def test_numbers_are_choices_like_any_other(file):
    rows = HEADER + "a,1,{2}\na,2,{2}\na,3,{0}\nb,1,{1}\nc,1,{0}\n"
    numbers = read_votes(file(rows.format(0, 1, 10)))
    letters = read_votes(file(rows.format("a", "b", "c")))
    assert numbers.choices == ("0", "1", "10")
    assert numbers.counts.tolist() == letters.counts.tolist() == [[1, 0, 2], [0, 1, 0], [1, 0, 0]]


def test_choices_keep_their_names_whatever_came_first(file):
    path = file(HEADER + "a,x,2\nb,x,-1\nc,x,0\n")
    assert read_votes(path).choices == ("-1", "0", "2")
    assert read(path) == {("a", "x", "2"), ("b", "x", "-1"), ("c", "x", "0")}


def test_spellings_of_one_choice_merge(file):
    summary = inspect(file(HEADER + "a,1,yes\na,2, Yes\na,3,Yes\nb,1,1\nb,2,1.0\n"))
    assert summary["labels"] == {"1": 2, "Yes": 3}


def test_skipped_rows_are_counted_and_shown(file):
    summary = inspect(file(HEADER + "a,1,cat\nb,1,\nc,,cat\n,1,cat\na,1,dog\n"))
    assert summary["skipped"] == {"no answer": 1, "no image": 1, "no worker": 1, "repeat": 1}
    assert [skip["row"] for skip in summary["first_skipped"]] == [3, 4, 5]
    assert summary["labels"] == {"dog": 1}


def test_answers_can_be_renamed_merged_and_ignored(file):
    path = file("image,worker,label,truth\na,1,Y,y\na,2,yep,y\na,3,Unsure,y\n")
    contents = read_synsets(path, Mapping(answers={"y": "yes", "YEP": "yes", "unsure": None}))
    assert contents.synsets["votes"].votes.counts.tolist() == [[2]]
    assert contents.synsets["votes"].truth == {"a": "yes"}
    assert (contents.answers, contents.skipped) == ({"Y": 1, "yep": 1}, {"ignored answer": 1})


def test_votes_as_the_api_stores_them(file):
    vote = {"image": 7, "worker": "w", "label": "cat", "synset": "pets", "time": "1970-01-02T00:00:00Z"}
    vote |= {"assignment": "A", "slot": 3, "status": "rejected", "seconds": 2.5, "picture": "http://x/7.png"}
    (reading,) = open_votes(file(json.dumps([vote, {"image": "b", "worker": "w", "label": 0}])))
    (batch,) = reading.batches()
    assert (batch.synset, batch.image, batch.label) == (["pets", ""], ["7", "b"], ["cat", "0"])
    assert (batch.assignment, batch.slot.tolist()) == (["A", ""], [3, 0])
    assert batch.status.tolist() == [Status.REJECTED, Status.SUBMITTED]
    assert (batch.time[0], batch.seconds[0], batch.pictures) == (86400, 2.5, {"7": "http://x/7.png"})


def test_columns_that_only_sound_useful_do_no_harm(file):
    path = file("image,worker,label,status,date,gold,slot\na,1,cat,active,spring,true,left\n")
    assert read(path) == {("a", "1", "cat")}
    assert inspect(path)["truth_column"] is None


def test_unknown_columns_are_asked_for(file):
    path = file("foto,wer,was\n" + "".join(f"{n // 4},{n % 4},{n % 2}\n" for n in range(16)))
    question = asked(path)
    assert (question.field, question.columns) == ("worker", ["foto", "wer", "was"])
    (reading,) = open_votes(path, Mapping(worker="WER", image="foto", label="was"))
    assert reading.signature == question.signature == pickle.loads(pickle.dumps(question)).signature
    assert sum(map(len, reading.batches())) == 16


def test_a_table_with_no_header_keeps_its_first_row(file):
    path = file("a,ann,cat\na,bob,cat\n")
    assert asked(path).candidates == ["column 1", "column 2", "column 3"]
    assert len(read(path, image="column 1", worker="column 2", label="column 3")) == 2


def test_two_answer_columns_are_a_question(file):
    path = file("image,worker,label,answer\na,1,cat,dog\n")
    assert asked(path).candidates == ["label", "answer"]
    assert read(path, question="Answer") == {("a", "1", "dog")}


def test_several_questions_a_row_each_are_not_taken_for_repeats(file):
    path = file("image,worker,question,answer\na,1,colour,red\na,1,shape,round\n")
    assert asked(path).field == "synset_column"
    assert list(read_synsets(path, Mapping(synset_column="question")).synsets) == ["colour", "shape"]


def test_several_columns_make_distinct_keys(file):
    path = file("x,y,worker,label\na|b,c,1,cat\na,b|c,1,dog\n")
    assert inspect(path, Mapping(image=("x", "y")))["images"] == 2


def test_read_votes_picks_a_synset(file):
    path = file("wnid,image,worker,label\nn1,a,1,cat\nn2,a,1,dog\n")
    assert read_votes(path, synset="n2").choices == ("dog",)
    for synset in (None, "n3"):
        with pytest.raises(InputError, match="n1, n2"):
            read_votes([path], synset=synset)
    with pytest.raises(InputError, match="not from int"):
        read_votes(3)


def test_a_preview_stops_early(file):
    path = file(HEADER + "".join(f"{n},ann,cat\n" for n in range(50_000)))
    summary = inspect(path, max_votes=100)
    assert summary["partial"]
    assert 100 <= summary["votes"] < 50_000
    assert len(summary["first_votes"]) == 12


def test_a_wide_table_reads_only_its_workers(file):
    path = file(
        ",image,truth,ann,bob,majority,source\n0,a,1,1.0,NA,1,web\n1,b,0,0.0,0,0,web\n2,c,1,,1,1,lab\n"
    )
    summary = inspect(path)
    assert (summary["format"], summary["votes"], summary["workers"], len(summary["labels"])) == (
        "wide",
        4,
        2,
        2,
    )
    assert (summary["truth_column"], summary["skipped"]) == ("truth", {})
    assert "majority, source" in summary["notes"][0]


@pytest.mark.parametrize(
    "text",
    [
        ",ann,bob\na,cat,dog\nb,,cat\n",
        "worker,a,b\nann,cat,\nbob,dog,cat\n",
        "image,worker1,label1,worker2,label2\na,ann,cat,bob,dog\nb,bob,cat,,\n",
        "image,ann,cy\na,cat,\nimage,bob,dee\na,dog,\nb,cat,\n",
    ],
    ids=["empty corner", "a row per worker", "pairs", "pasted"],
)
def test_other_wide_tables(file, text):
    assert read(file(text)) == {("a", "ann", "cat"), ("a", "bob", "dog"), ("b", "bob", "cat")}


def test_counts_per_class_are_not_taken_for_workers(file):
    path = file("image,cat,dog\n" + "".join(f"i{n},{n % 4},{3 - n % 4}\n" for n in range(12)))
    assert "counts for each class" in str(asked(path))


@pytest.mark.parametrize(
    "data",
    [
        [],
        {"colour": "red"},
        {"worker": 3},
        {"image": [["a"]]},
        {"answers": {"a": ""}},
        {"answers": {"a": "x", "A": "y"}},
        {"timezone": "../../etc/passwd"},
        {"encoding": "rot13"},
        {"truth_use": "both"},
        {"day_first": "yes"},
        {"format": "doc"},
        {"synset": "a\0"},
    ],
)
def test_bad_mappings(data):
    with pytest.raises(InputError):
        Mapping.from_dict(data)


def test_long_names_and_bars_can_be_choices(file):
    rows = "".join(f"{n},w,animal|a rather long name for the class {n}\n" for n in range(12))
    assert len(inspect(file(HEADER + rows))["labels"]) == 12
    assert "several labels" in str(asked(file(HEADER + "a,w,cat|dog\nb,w,dog|eel\n")))


def test_the_format_can_be_named(file):
    assert read(file("image,ann\na,cat\n"), format="wide") == {("a", "ann", "cat")}


def test_guests_have_a_name_and_no_id(file):
    path = file("subject_ids,user_id,user_name,label\na,1,ann,cat\na,,guest,dog\n")
    assert read(path) == {("a", "ann", "cat"), ("a", "guest", "dog")}
    assert asked(file("image,user,reviewer,label\na,ann,cy,cat\na,bob,cy,dog\n")).field == "worker"


def test_a_label_that_is_the_truth_is_not_taken_for_the_answers(file):
    pets = ("cat", "dog")
    rows = "".join(f"{n},{w},{pets[n % 2]},{pets[w % 2]}\n" for n in range(4) for w in range(3))
    path = file("image,worker,label,guess\n" + rows)
    assert asked(path).candidates == ["guess", "label"]
    assert inspect(path, Mapping(question="guess"))["labels"] == {"cat": 8, "dog": 4}


@pytest.mark.parametrize(
    "text",
    [
        "Timestamp,Email Address,a.jpg,b.jpg\n2024-01-02,ann,cat,\n2024-01-02,bob,dog,cat\n",
        ",a.jpg,b.jpg\nann,cat,\nbob,dog,cat\n",
        "batch id,shown,ann,bob,median,prediction\n1,a.jpg,cat,dog,cat,cat\n2,b.jpg,,cat,cat,dog\n",
    ],
    ids=["online form", "images above", "pictures inside"],
)
def test_wide_tables_that_only_pictures_explain(file, text):
    assert read(file(text)) == {("a.jpg", "ann", "cat"), ("a.jpg", "bob", "dog"), ("b.jpg", "bob", "cat")}


def test_a_forms_first_column_may_not_tell_workers_apart(file):
    path = file("age,code,Image 1,Image 2\n30,x,cat,dog\n30,y,dog,dog\n")
    assert asked(path).candidates == ["age", "code"]
    assert {worker for _, worker, _ in read(path, worker="code")} == {"x", "y"}


def test_a_long_table_with_unknown_names_is_not_wide(file):
    rows = "".join(f"{n % 2},{n // 2},{n % 3}\n" for n in range(12))
    assert asked(file("worker,foto,was\n" + rows)).field == "label"


@pytest.mark.parametrize(
    ("header", "workers"),
    [
        ("rater1_pet,rater1_blur,rater2_pet,rater2_blur", ("rater1", "rater2")),
        ("pet_ann,blur_ann,pet_bob,blur_bob", ("ann", "bob")),
    ],
)
def test_a_wide_table_with_several_questions(file, header, workers):
    path = file(f"image,{header}\na,cat,yes,dog,no\nb,dog,no,cat,yes\n")
    assert asked(path).candidates == ["pet", "blur"]
    votes = read(path, question="Pet")
    assert len(votes) == 4
    assert {("a", workers[0], "cat"), ("a", workers[1], "dog")} < votes


def test_counts_whose_sums_differ_a_little(file):
    counts = "".join(f"i{n},{n % 9},{9 - n % 9 + n % 2}\n" for n in range(30))
    assert "counts for each class" in str(asked(file("image,cat,dog\n" + counts)))
    ratings = "".join(f"i{n},{n % 5},{n % 5 + n % 2}\n" for n in range(30))
    assert inspect(file("image,ann,bob\n" + ratings))["votes"] == 60


@pytest.mark.parametrize("form", ["{}.00", "{}E+00", "{}.000000000000000000e+00"])
def test_one_workers_numbers_may_be_formatted(file, form):
    rows = "".join(f"i{n},{form.format(n % 2)},{n % 2},1\n" for n in range(4))
    assert inspect(file("image,ann,bob,cy\n" + rows))["labels"] == {"0": 4, "1": 8}


def test_a_no_break_space_in_an_answer_is_a_space(file):
    assert inspect(file(HEADER + "a,1,big cat\na,2,big\xa0cat\n"))["labels"] == {"big cat": 2}


def test_a_table_in_a_document_is_not_guessed_to_be_votes(tmp_path):
    path = tmp_path / "README.md"
    path.write_text("| file | pages | figures |\n| a.csv | 1 | 1 |\n| b.csv | 2 | 1 |\n| c.csv | 2 | 2 |\n")
    with pytest.raises(InputError, match="This is a document"):
        read_votes(path)
    assert len(read_votes(path, mapping={"format": "wide"})) == 6
