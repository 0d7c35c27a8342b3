"""A doubt that could change a label is a question, and each of its answers gives a reading."""

import json

import pandas as pd
import pytest

from aggregation import InputError, read_votes
from aggregation.readers import Mapping, inspect, read_synsets
from tests.readers.commands import crowdweb
from tests.readers.layouts import as_csv, as_zip, asked, assignment, read

HEADER = "image,worker,label\n"
FAR = "".join(f"i{n},ann,cat\n" for n in range(30_000))


def mturk(*rows):
    return as_csv([assignment(n, f"w{n % 2}", {}) | cells for n, cells in enumerate(rows)])


def boxes(names, shared=True, header="image,worker,label"):
    """Two workers see a cat and a dog on each of two pictures."""
    rows = [
        f"{image},{worker},{pet},{','.join([str(50 * place + (0 if shared else worker))] * len(names.split(',')))}\n"
        for image in ("a.jpg", "b.jpg")
        for worker in (1, 2)
        for place, pet in enumerate(("cat", "dog"))
    ]
    return f"{header},{names}\n" + "".join(rows)


#: A file, the field that it asks for, and what each candidate reads: votes, images and choices.
ASKED = {
    "boxes": (boxes("x,y,w,h"), "image", [(8, 4, 2), (4, 2, 1)]),
    "drawn boxes": (boxes("xmin,ymin,xmax,ymax", shared=False), "image", [(8, 8, 2), (4, 2, 1)]),
    "a box in one cell": (boxes("bbox", shared=False), "image", [(8, 8, 2), (4, 2, 1)]),
    "frames": (boxes("frame"), "image", [(8, 4, 2), (4, 2, 1)]),
    "objects": (boxes("object_no", shared=False), "image", [(8, 8, 2), (4, 2, 1)]),
    "boxes in a wide table": (
        "image,left,top,rater1,rater2\na.jpg,0,0,cat,cat\na.jpg,9,9,dog,dog\n",
        "image",
        [(4, 2, 2), (2, 1, 1)],
    ),
    "boxes on a platform": (
        mturk(
            *(
                {"Input.image": image, "Input.x": x, "Input.y": x, "Answer.pet": pet}
                for image in ("a.jpg", "b.jpg")
                for x, pet in [(0, "cat"), (0, "cat"), (9, "dog"), (9, "dog")]
            )
        ),
        "image",
        [(8, 4, 2), (4, 2, 2)],
    ),
    "NA": (HEADER + "a,1,cat\na,2,NA\nb,1,null\n", "no_vote", [(1, 1, 1), (3, 2, 3)]),
    "N/A": ("image,ann,bob\na,cat,N/A\nb,dog,cat\n", "no_vote", [(3, 2, 2), (4, 2, 3)]),
    "NA far down": (HEADER + FAR + "b,ann,NA\n", "no_vote", [(30_000, 30_000, 1), (30_001, 30_001, 2)]),
    "NA on a platform": (
        mturk(*({"Input.image": "a.jpg", "Answer.pet": pet} for pet in ("NA", "cat", "{}"))),
        "no_vote",
        [(1, 1, 1), (2, 1, 2)],
    ),
    "rounded images": (HEADER + "1.23457E+17,1,cat\n1.23457E+17,2,dog\n", "match_by", [(2, 1, 2)]),
    "rounded workers, far down": (HEADER + FAR + 'b,"1,2E+15",cat\n', "match_by", [(30_001, 30_001, 1)]),
    "lost digits": (HEADER + "123456789012345000,1,cat\n923456789012341000,1,dog\n", "match_by", [(2, 2, 2)]),
    "titles": (
        mturk(*({"Title": t, "Input.image": "a.jpg", "Answer.q": "yes"} for t in ("Cat?", "Dog?"))),
        "synset_column",
        [(2, 2, 1), (2, 1, 1)],
    ),
    "a title far down": (
        mturk(
            *(
                {"Title": f"Job {n // 2500}", "Input.image": f"{n}.jpg", "Answer.q": "yes"}
                for n in range(2501)
            )
        ),
        "synset_column",
        [(2501, 2501, 1)] * 2,
    ),
    "statuses": (
        "image,worker,label,status\na,1,cat,good\na,2,cat,good\na,3,dog,spam\n",
        "rejected",
        [(2, 1, 1), (1, 1, 1), (0, 0, 0), (3, 1, 2)],
    ),
    "one status among known ones": (
        "image,worker,label,status\na,1,cat,approved\na,2,dog,flagged\na,3,eel,rejected\n",
        "rejected",
        [(1, 1, 1), (2, 1, 2)],
    ),
    "a few double ticks": (
        HEADER + "".join(f"{n},1,cat\n{n},2,dog\n" for n in range(10)) + "x,1,cat|dog\n",
        "tags",
        [(21, 11, 2), (20, 10, 2)],
    ),
    "double ticks in a wide table": (
        'image,ann,bob\na,cat,"[""cat"", ""dog""]"\nb,dog,dog\nc,cat,\n',
        "tags",
        [(6, 3, 2), (4, 3, 2)],
    ),
    "answers that look alike": (
        HEADER + "a,1,big cat\na,2,big_cat\nb,1,dog\nb,2,dog.\n",
        "answers",
        [(4, 2, 2), (4, 2, 4)],
    ),
    "synsets that look alike": ("synset," + HEADER + "cat,a,1,yes\nCat,a,2,no\n", "match_by", [(2, 2, 2)]),
    "repeats with unclear times": (
        "image,worker,label,date\na,1,cat,02/03/2024\na,1,dog,03/02/2024\n",
        "day_first",
        [(1, 1, 2)] * 2,
    ),
    "two families of pictures": (
        mturk(
            *(
                {
                    f"Input.{side}{n}": f"{side}{n + shift}.jpg"
                    for side, shift in zip(("left", "right"), row, strict=True)
                    for n in (1, 2)
                }
                | {"Answer.q1": "yes", "Answer.q2": "no"}
                for row in [(0, 0), (0, 5), (5, 0)]
            )
        ),
        "image",
        [(6, 4, 2), (4, 4, 2)],
    ),
}


@pytest.mark.parametrize("name", ASKED)
def test_asked_and_each_answer_reads(file, name):
    content, field, readings = ASKED[name]
    question = asked(path := file(content))
    assert question.field == field
    assert f'"{field}" in a mapping' in str(question)
    for candidate, counts in zip(question.candidates, readings, strict=True):
        summary = inspect(path, Mapping.from_dict({field: candidate}))
        assert (summary["votes"], summary["images"], len(summary["labels"])) == counts


@pytest.mark.parametrize(
    ("content", "votes"),
    [
        (HEADER + "a,1,+\na,2,-\n", 2),
        ("image,ann,bob\na,+,-\nb,-,-\nc,+,+\n", 6),
        (HEADER + "a,1,A\na,2,A+\na,3,A-\n", 3),
        (HEADER + "123456789012345670,1,cat\n123456789012345671,1,dog\n", 2),
        ("image,worker,label,status\na,1,cat,active\na,2,dog,active\n", 2),
        ("image,worker,label,status\na,1,cat,approved\na,2,dog,approved\na,3,cat|dog,rejected\n", 2),
        (HEADER + "a,1,yes\na,2,no\na,3,yes|no\n", 2),
        ("image,worker,label,x,y,w,h\na.jpg,1,cat,1,2,3,4\na.jpg,2,cat,2,2,3,5\n", 2),
        ("image,worker,label,time\na,1,cat,1\na,1,dog,2\nb,1,cat,3\nb,1,dog,4\n", 2),
    ],
)
def test_one_sensible_reading_is_not_asked_about(file, content, votes):
    assert inspect(file(content))["votes"] == votes


def test_a_second_word_for_a_gap_is_asked_about_too(file):
    path = file(HEADER + "a,1,cat\na,2,NA\na,3,-\n")
    assert asked(path, no_vote=("NA",)).candidates == [["NA", "-"], ["NA", ""]]
    assert read(path, no_vote=["NA", ""]) == {("a", "1", "cat"), ("a", "3", "-")}
    assert read(path, answers={"NA": "unsure", "-": None}) == {("a", "1", "cat"), ("a", "2", "unsure")}


def test_a_gap_in_the_truth_is_no_true_label(file):
    path = file("image,worker,label,truth\na,1,cat,NA\nb,1,dog,dog\n")
    assert read_synsets(path).synsets["votes"].truth == {"b": "dog"}


@pytest.mark.parametrize(
    "columns", [{"label": ["cat", "NA"]}, {"label": ["cat", "cat."]}, {"image": ["1.2E+17", "b"]}]
)
def test_a_frame_is_asked_about_as_its_file_is(columns):
    frame = pd.DataFrame({"image": ["a", "b"], "worker": ["1", "2"], "label": ["cat", "dog"]} | columns)
    with pytest.raises(InputError, match="Choose with"):
        read_votes(frame)


def test_a_command_names_the_statuses_that_do_not_count(file):
    path = file("image,worker,label,status\na,1,cat,good\na,2,dog,Spam\na,3,dog,bot\n")
    summary = json.loads(crowdweb("inspect", path, "--rejected", "spam", "--rejected", "bot").out)
    assert (summary["labels"], summary["skipped"]) == ({"cat": 1}, {"rejected": 2})
    assert (
        "rejected that was stated" in crowdweb("inspect", file(HEADER + "a,1,cat\n"), "--rejected=x").refusal
    )


def test_votes_in_a_zip_are_not_passed_over_for_their_workers_column(file):
    votes = {"may.csv": HEADER + "a,1,cat\n"}
    assert inspect(file(as_zip(votes | {"truth.csv": "image,label,part\na,cat,x\nb,dog,x\n"})))["votes"] == 1
    assert (
        asked(file(as_zip(votes | {"june.csv": "image,who,label\na,2,cat\na,3,dog\nb,2,cat\n"}))).field
        == "worker"
    )


@pytest.mark.parametrize(
    "content",
    [
        "image,label\na,cat\n",
        "image,label,notes\na,cat,dark\n",
        "image,label,probability,source,tie,stale\na,cat,0.9,run,false,false\nb,dog,0.5,run,true,false\n",
    ],
)
def test_labels_without_workers_ask_whose_they_are(file, content):
    assert asked(file(content)).field == "worker_per_file"
