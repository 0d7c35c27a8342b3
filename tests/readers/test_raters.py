"""A lab's files: raters' columns beside others, a file for each rater, and one picture under several names."""

import json
import random

import pandas as pd
import pytest

from aggregation import InputError, read_votes
from aggregation.readers import Mapping, inspect, open_votes, read_labels, read_synsets
from crowdweb.core.downloads import csv_chunks, escape_row
from tests.readers import layouts
from tests.readers.commands import crowdweb
from tests.readers.layouts import annotation, as_csv, as_zip, asked, read

PEOPLE = ("ann", "bob", "cyd")


def table(**columns):
    """30 images. Each column is its name's function of a random generator and the image's true class."""
    rng = random.Random(0)
    return as_csv(
        [{"image": f"{n}.jpg"} | {name: cell(rng, n) for name, cell in columns.items()} for n in range(30)]
    )


def rater(*choices):
    return lambda rng, n: choices[n % len(choices)] if rng.random() < 0.8 else rng.choice(choices)


def workers(path, **mapping):
    return sorted({worker for _, worker, _ in read(path, **mapping)})


MEASURES = {
    "centres": {f"centre_{axis}": lambda rng, n: round(rng.uniform(0, 900), 1) for axis in "xy"},
    "counts": {name: lambda rng, n: rng.randrange(40) for name in ("spots", "edges", "holes")},
    "hundreds": {f"f{k}": lambda rng, n: rng.randrange(60) for k in range(300)},
    "flags": {"is_dark": rater(0, 0, 1), "has_flash": rater(1, 0)},
    "days": {f"taken_{k}": lambda rng, n: f"2026-03-{rng.randrange(1, 29):02}" for k in (1, 2)},
}


@pytest.mark.parametrize("measures", MEASURES)
@pytest.mark.parametrize("choices", [("good", "poor"), (0, 1), (1, 2, 3, 4, 5)])
@pytest.mark.parametrize(
    "names", [("rater_1", "rater_2"), ("Annotator1", "Annotator2"), ("Reader A", "Reader B"), PEOPLE]
)
def test_measurements_are_no_workers(file, names, choices, measures):
    assert workers(file(table(**MEASURES[measures], **dict.fromkeys(names, rater(*choices))))) == list(names)


@pytest.mark.parametrize("names", [("rater_1", "rater_2"), ("grader_ann", "grader_bob")])
def test_columns_that_are_named_as_raters_are_the_only_ones(file, names):
    others = dict.fromkeys(("blurry", "indoors", "rater_1_seconds", "rater_2_seconds"), rater(0, 0, 1))
    if "grader_ann" in names:
        others = dict.fromkeys(("blurry", "indoors"), rater(0, 0, 1))
    assert workers(file(table(**others, **dict.fromkeys(names, rater(0, 1))))) == list(names)


def test_no_rater_is_lost_beside_numbered_ones(file):
    names = ["expert_1", "expert_2", "novice_1", "worker_1f3a", "worker_2f3a"]
    columns = dict.fromkeys(names, rater("cat", "dog"))
    assert workers(file(table(**columns))) == names
    assert asked(file(table(**columns, alice=rater("cat", "dog")))).candidates == [[*names, "alice"], names]


def test_raters_of_many_numbered_classes_are_no_measurements(file):
    columns = dict.fromkeys(PEOPLE, rater(*range(25))) | {"dee": lambda rng, n: rng.randrange(25)}
    assert workers(file(table(**columns, **MEASURES["centres"]))) == [*PEOPLE, "dee"]


@pytest.mark.parametrize(
    "others", [{"sky": rater("dull", "clear"), "sea": rater("dull", "clear")}, {"dee": rater("Y", "N")}]
)
def test_columns_with_other_answers_are_asked_about(file, others):
    path = file(table(**dict.fromkeys(PEOPLE, rater("yes", "no")), **others))
    question = asked(path)
    assert (question.field, question.candidates[0], question.candidates[-1]) == (
        "raters",
        [*PEOPLE],
        [*PEOPLE, *others],
    )
    assert workers(path, raters=question.candidates[0]) == list(PEOPLE)


def test_the_raters_can_be_named(file):
    path = file(table(**dict.fromkeys((*PEOPLE, "final", "a, b"), rater("cat", "dog"))))
    for flags in (["--raters", "Ann, final"], ["--raters", "bob", "--raters", "a, b"]):
        assert json.loads(crowdweb("inspect", path, *flags).out)["votes"] == 60
    assert read_votes(path, mapping={"raters": ["cyd"]}).workers == ["cyd"]
    assert (
        asked(path, raters=("eve",)).field
        == asked(path, raters=("image", "ann"), image="image").field
        == "raters"
    )
    with pytest.raises(InputError, match="only in a wide table"):
        read(file(as_csv(layouts.toloka([("a", "w", "yes")]))), raters=["OUTPUT:result"])


@pytest.mark.parametrize(
    "name",
    [
        "R{n}:{what}",
        "{what} (R{n})",
        "{what}{n}",
        "Reader {n} - {what}",
        "{what}_rater{n}",
        "{who}_{what}",
        "{what}.{who}",
        "R{n}{what}",
        "Dr. {who} {what}",
    ],
)
def test_a_column_for_each_rater_and_finding(file, name):
    findings = {"Crack": rater(0, 1), "Rust": lambda rng, n: int(n < 10), "Oil leak": rater(1, 0)}
    columns = {
        name.format(n=n, who=who, what=what): cell
        for n, who in enumerate(PEOPLE, 1)
        for what, cell in findings.items()
    }
    path = file(table(**dict(list(columns.items())[:-1]), **MEASURES["centres"]))
    assert {"Crack", "Rust", "Oil leak"} <= set(asked(path).candidates)
    summary = inspect(path, Mapping(question="rust"))
    assert (summary["workers"], summary["labels"]) == (3, {"0": 60, "1": 30})


def test_columns_that_only_look_like_findings_can_be_named_as_raters(file):
    names = ("day_ann", "day_bob", "night_ann", "night_bob")
    path = file(table(**dict.fromkeys(names, rater(0, 1))))
    assert "--raters" in str(asked(path))
    assert workers(path, raters=names) == list(names)


def test_medical_names(file):
    assert read(file("caseID,readerID,grade\nc1,r1,2\nc1,r2,3\n")) == {("c1", "r1", "2"), ("c1", "r2", "3")}


def own_file(*people, answers=("cat", "dog"), folder=""):
    rows = (f"{folder}{n}.jpg,{who},{said}\n" for who in people for n, said in enumerate(answers))
    return "image,worker,label\n" + "".join(rows)


@pytest.mark.parametrize(
    ("name", "answers", "synset"),
    [
        ("labels_{who}.csv", ("cat", "dog"), "labels"),
        ("{who}-rust.csv", ("yes", "no"), "rust"),
        ("{who}/rust.csv", ("yes", "no"), "rust"),
        ("{who}.csv", ("yes", "no"), "votes"),
        ("project-{n}-at-2026-03-0{n}-9f{n}c0aeb.csv", ("cat", "dog"), "project-0-at-2026-03-00-9f0c0aeb"),
    ],
)
def test_a_file_for_each_rater_is_one_synset(file, name, answers, synset):
    files = {name.format(n=n, who=who): own_file(who, answers=answers) for n, who in enumerate(PEOPLE)}
    loose = [file(content, name.replace("/", "_")) for name, content in files.items()]
    for paths in (file(as_zip(files), "all.zip"), loose):
        assert {name: len(own.votes) for name, own in read_synsets(paths).synsets.items()} == {synset: 6}


@pytest.mark.parametrize("people", [(["ann"], ["bob"]), (["ann", "bob"], ["cyd", "dee"])])
def test_other_files_on_the_same_images_are_asked_about(file, people):
    paths = [file(own_file(*own), name) for own, name in zip(people, ("north.csv", "south.csv"), strict=True)]
    assert "--synset NAME" in str(asked(paths))
    assert list(read_synsets(paths, Mapping(synset_per_file=False)).synsets) == ["north"]
    assert list(read_synsets(paths, Mapping(synset_per_file=True)).synsets) == ["north", "south"]


def test_a_file_for_each_yes_or_no_question_is_a_synset(file):
    files = {
        "cat.csv": own_file("a", "b", answers=("yes", "no")),
        "dog.csv": own_file("c", "d", answers=("no", "yes")),
    }
    assert list(read_synsets(file(as_zip(files))).synsets) == ["cat", "dog"]


def test_files_of_one_name_are_one_synset_only_if_one_continues_the_other(file):
    def zipped(other):
        return file(
            as_zip({"a/votes.csv": own_file("v", "w", answers=("yes", "no")), "b/votes.csv": other}),
            "all.zip",
        )

    assert list(read_synsets(zipped(own_file("v", "w", "x", answers=("yes", "no")))).synsets) == ["votes"]
    path = zipped(own_file("v", "w", answers=("no", "no")))
    assert asked(path).candidates == ["merge", "apart"]
    for answer, synsets in {"merge": ["votes"], "apart": ["votes", "votes (2)"]}.items():
        summary = json.loads(crowdweb("inspect", path, "--on-merge", answer).out)
        assert [synset["name"] for synset in summary["synsets"]] == synsets


def label_studio(*addresses):
    tasks = [
        {"data": {"image": address}, "annotations": [annotation(n, n, "cat")]}
        for n, address in enumerate(addresses, 1)
    ]
    return json.dumps(tasks)


@pytest.mark.parametrize(
    ("address", "image"),
    [
        (
            "https://h/a.jpg?X-Amz-Date=2026030{0}&X-Amz-Signature={0}&versionId=7",
            "https://h/a.jpg?versionId=7",
        ),
        ("https://h/a?AWSAccessKeyId=K&Expires={0}&Signature={0}", "https://h/a"),
        ("https://h/a?X-Goog-Algorithm=A&x-goog-signature={0}", "https://h/a"),
        ("https://h/a?sv=2020&se={0}&sr=b&sp=r&sig={0}", "https://h/a"),
        ("https://h/o/a.png?alt=media&token={0}", "https://h/o/a.png?alt=media"),
        ("https://h/a.jpg?Policy={0}&amp;Signature={0}&amp;Key-Pair-Id=K", "https://h/a.jpg"),
    ],
)
def test_a_signature_is_no_part_of_the_image(file, address, image):
    path = file(label_studio(address.format(1), address.format(2)))
    (batch,) = next(open_votes(path)).batches()
    assert (batch.image, batch.pictures) == ([image] * 2, {image: address.format(2)})
    assert inspect(path, Mapping(match_by="key"))["images"] == 2
    assert read_labels(file(f"image,label\n{address.format(3)},cat\n"))[0].image == image
    assert read_votes(pd.DataFrame({"image": [address], "worker": ["w"], "label": ["cat"]})).images == [image]


@pytest.mark.parametrize(
    "address",
    ["https://h/show?token={}", "https://h/a.jpg?page={}", "2026030{}-north.jpg", "0000000{}-left.jpg"],
)
def test_what_tells_pictures_apart_stays(file, address):
    path = file(label_studio(address.format(1), address.format(2)))
    assert inspect(path)["images"] == 2
    assert "a.jpg" in address or inspect(path, Mapping(match_by="name"))["images"] == 2


@pytest.mark.parametrize(
    "address",
    [
        "/data/upload/{0}/1640c39{0}-a.jpg",
        "f640c39{0}-aaaa-4bbb-8ccc-123456789abc_a.jpg",
        "C:\\Users\\u{0}\\a.jpg",
    ],
)
def test_one_name_under_two_prefixes_or_in_two_peoples_folders(file, address):
    own = {n: f"{address.format(n)},w{n},cat\n" for n in (1, 2)}
    own = {n: row + row.replace("a.jpg", "b.jpg") for n, row in own.items()}
    apart = [file(f"image,worker,label\n{rows}", f"w{n}.csv") for n, rows in own.items()]
    for paths in (file("image,worker,label\n" + own[1] + own[2]), apart):
        assert asked(paths).candidates == ["name", "key"]
        assert inspect(paths, Mapping(match_by="key"))["images"] == 4
        assert read_votes(paths, mapping={"match_by": "name"}).images == ["a.jpg", "b.jpg"]


def test_equal_names_in_the_folders_of_classes_are_different_images(file):
    rows = "".join(f"{pet}/1.jpg,{who},{pet}\n" for pet in ("cat", "dog") for who in PEOPLE)
    assert inspect(file("image,worker,label\n" + rows))["images"] == 2


@pytest.mark.parametrize(
    "marked",
    [
        "![icon](https://h/m(1).png =40x) moth",
        "**moth**",
        "_moth_  ![](m.png)",
        "<b>moth</b>",
        "## moth",
        "[moth](https://h)",
    ],
)
def test_zooniverse_markup_is_no_part_of_the_answer(file, marked):
    rows = layouts.zooniverse([("a", "w1", "moth"), ("a", "w2", marked), ("a", "w3", [marked])])
    assert inspect(file(as_csv(rows)))["labels"] == {"moth": 3}


def test_zooniverse_answers_that_only_resemble_markup_stay(file):
    said = ["![a](1.png)", "![a](2.png)", "*", "***", "<5", "big_red_moth", "2 * 3 * 4"]
    rows = layouts.zooniverse([("a", f"w{n}", answer) for n, answer in enumerate(said)])
    assert set(inspect(file(as_csv(rows)))["labels"]) == set(said)


ESCAPED = [
    ("-Xy3.jpg", "@ann", "+ve"),
    ("=1+1", "-", "-ve"),
    ("'-a", "''=b", "'tis"),
    ("-7", "+1 555", "+ve"),
]


@pytest.mark.parametrize(
    "layout",
    [
        "plain, csv",
        "plain, xlsx",
        "mturk single, csv",
        "mturk slots, csv",
        "toloka, tsv",
        "label studio, json",
    ],
)
def test_escaped_text_comes_back_as_it_was(file, layout):
    is_platform = not layout.startswith("plain")
    votes = [
        (i, worker, "yes" if is_platform else label) for i, _, label in ESCAPED for _, worker, _ in ESCAPED
    ]
    assert read(file(layouts.WRITERS[layout]([tuple(escape_row(vote)) for vote in votes]))) == set(votes)


def test_escaped_labels_and_frames_come_back_as_they_were(file):
    path = file(b"".join(csv_chunks(("image", "worker", "label"), [map(escape_row, ESCAPED)])))
    assert [(row.image, row.label) for row in read_labels(path)] == [
        (image, label) for image, _, label in ESCAPED
    ]
    assert set(read_votes(pd.read_csv(path)).images) == {image for image, *_ in ESCAPED}
