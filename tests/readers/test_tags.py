"""Answers that tick several labels, in each layout."""

import json

import pandas as pd
import pytest

from aggregation import InputError
from aggregation.readers import Limits, Mapping, NeedsChoice, inspect, read_answers, read_synsets
from tests.readers.layouts import as_csv, assignment

TAGS = ("bird", "cat", "dog")
SAID = {
    ("a.jpg", "ann"): ["cat", "dog"],
    ("a.jpg", "bob"): ["cat"],
    ("b.jpg", "ann"): [],
    ("b.jpg", "bob"): ["bird"],
    ("c.jpg", "ann"): ["bird", "dog"],
    ("c.jpg", "bob"): ["bird", "dog"],
    ("d.jpg", "ann"): ["dog"],
    ("d.jpg", "bob"): ["dog"],
}
VOTES = {(*pair, tag, tag in ticked) for pair, ticked in SAID.items() for tag in TAGS}
IMAGES, WORKERS = ("a.jpg", "b.jpg", "c.jpg", "d.jpg"), ("ann", "bob")


def read(source, **mapping):
    answers = read_answers(source, mapping=mapping)
    return {
        (votes.images[image], votes.workers[worker], tag, bool(choice))
        for place, tag in enumerate(answers.tags)
        for votes in [answers.votes_on(place)]
        for image, worker, choice in zip(votes.image, votes.worker, votes.choice, strict=True)
    }


def rows(cells):
    return as_csv([cells(image, worker, ticked) for (image, worker), ticked in SAID.items()])


def plain(cells):
    return rows(lambda image, worker, ticked: {"image": image, "worker": worker, **cells(ticked)})


def mturk(cells):
    return rows(lambda i, w, ticked: assignment(i + w, w, {"Input.image_url": i, **cells(ticked)}))


def toloka(cells):
    return rows(lambda i, w, ticked: {"INPUT:image": i, **cells(ticked), "ASSIGNMENT:worker_id": w})


def boxes(name, yes="true", no="false"):
    return lambda ticked: {name.format(tag): yes if tag in ticked else no for tag in TAGS}


def by_image(cells):
    return as_csv(
        [{"image": i} | {k: v for w in WORKERS for k, v in cells(w, SAID[i, w]).items()} for i in IMAGES]
    )


def form(mark):
    asked = "What do you see? [{}]"
    return as_csv(
        [
            {"Timestamp": "2024/03/25 10:00:00", "Name": w}
            | {asked.format(i): mark.join(SAID[i, w]) for i in IMAGES}
            for w in WORKERS
        ]
    )


def label_studio():
    def result(ticked):
        return [{"from_name": "pets", "type": "choices", "value": {"choices": ticked}}] * bool(ticked)

    return json.dumps(
        [
            {
                "id": number,
                "data": {"image": i},
                "annotations": [{"completed_by": w, "result": result(SAID[i, w])} for w in WORKERS],
            }
            for number, i in enumerate(IMAGES)
        ]
    )


def in_slots():
    return as_csv(
        [
            assignment(
                w,
                w,
                {f"Input.image{n}": i for n, i in enumerate(IMAGES, 1)}
                | {
                    f"Answer.image{n}.{t}": str(t in SAID[i, w])
                    for n, i in enumerate(IMAGES, 1)
                    for t in TAGS
                },
            )
            for w in WORKERS
        ]
    )


LAYOUTS = {
    "bars": plain(lambda t: {"labels": "|".join(t)}),
    "bars with spaces": plain(lambda t: {"label": " | ".join(t[::-1]) or "None of these"}),
    "semicolons": plain(lambda t: {"tags": ";".join(t)}),
    "commas": plain(lambda t: {"answer": ", ".join(t)}),
    "lists": plain(lambda t: {"labels": str(t)}),
    "objects": plain(lambda t: {"labels": json.dumps({tag: tag in t for tag in TAGS})}),
    "ones and zeros": plain(boxes("{}", "1", "0")),
    "crosses": plain(boxes("label_{}", "x", "")),
    "a box for none": plain(lambda t: boxes("{}")(t) | {"None of the above": str(not t)}),
    "a row a tick": as_csv(
        [{"image": i, "worker": w, "tag": tag} for (i, w), t in SAID.items() for tag in t or [""]]
    ),
    "a row a tag": as_csv(
        [{"image": i, "worker": w, "tag": t, "label": int(y)} for i, w, t, y in sorted(VOTES)]
    ),
    "a column a rater": by_image(lambda w, t: {w: "|".join(t)}),
    "rater and tag": by_image(lambda w, t: boxes(w + "_{}", "1", "0")(t)),
    "tag and rater": by_image(lambda w, t: boxes("{} (" + w + ")", "yes", "no")(t)),
    "Google Forms": form(", "),
    "Microsoft Forms": form(";"),
    "Mechanical Turk, list": mturk(lambda t: {"Answer.pets": "|".join(t) or "{}"}),
    "Mechanical Turk, multi-select": mturk(
        lambda t: {"Answer.taskAnswers": json.dumps([{"category": {"labels": t}}])}
    ),
    "Mechanical Turk, group": mturk(boxes("Answer.pets.{}")),
    "Mechanical Turk, checkboxes": mturk(boxes("Answer.{}.on")),
    "Mechanical Turk, bare boxes": mturk(boxes("Answer.{}", "on", "")),
    "Mechanical Turk, slots": in_slots(),
    "Toloka, list": toloka(lambda t: {"OUTPUT:pets": json.dumps(t)}),
    "Toloka, booleans": toloka(boxes("OUTPUT:{}")),
    "Label Studio": label_studio(),
    "Zooniverse": rows(
        lambda i, w, t: {
            "classification_id": i + w,
            "user_name": w,
            "annotations": json.dumps([{"task": "T0", "task_label": "Which?", "value": t}]),
            "subject_ids": i,
        }
    ),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_votes(file, layout):
    path = file(LAYOUTS[layout])
    assert read(path) == VOTES
    summary = inspect(path, Mapping(tags=True))
    assert (summary["votes"], summary["labels"], summary["skipped"]) == (
        8,
        {"bird": 3, "cat": 2, "dog": 5},
        {},
    )
    assert read(path, **summary["mapping"]) == VOTES


@pytest.mark.parametrize("layout", sorted(LAYOUTS.keys() - {"a row a tick", "a row a tag"}))
def test_such_a_file_is_offered_as_tags(file, layout):
    with pytest.raises(NeedsChoice, match="--tags"):
        inspect(file(LAYOUTS[layout]))


def test_a_frame_of_lists():
    frame = pd.DataFrame(
        [(*pair, ticked) for pair, ticked in SAID.items()], columns=["image", "worker", "labels"]
    )
    assert read(frame) == VOTES


@pytest.mark.parametrize(
    "text",
    [
        "image,worker,cat,dog\na,ann,1,\na,bob,0,1\nb,ann,,\n",
        "image,worker,cat,dog\na,ann,x,NA\na,bob,,x\n",
        "image,worker,labels,shown\na,ann,cat,cat\na,bob,dog,cat|dog\n",
        "image,worker,tag,label\na,ann,cat,yes\na,bob,cat,no\na,bob,dog,yes\n",
    ],
)
def test_a_tag_that_was_not_shown_is_no_vote(file, text):
    assert read(file(text)) == {
        ("a", "ann", "cat", True),
        ("a", "bob", "cat", False),
        ("a", "bob", "dog", True),
    }


def test_a_later_batch_with_more_boxes_adds_no_votes_to_the_first(file):
    first = file("image,worker,cat,dog\na,ann,1,0\n", "first.csv")
    second = file("image,worker,cat,dog,bird\na,bob,0,0,1\n", "second.csv")
    assert {vote for vote in read([first, second], synset="pets") if vote[2] == "bird"} == {
        ("a", "bob", "bird", True)
    }


def test_beside_a_word_for_none_a_raters_empty_cell_is_no_answer(file):
    path = file("image,ann,bob\na,cat|dog,cat\nb,none,\nc,dog,dog\nd,cat,cat|dog\n")
    assert {vote for vote in read(path) if vote[0] == "b"} == {
        ("b", "ann", "cat", False),
        ("b", "ann", "dog", False),
    }


def test_tags_are_renamed_merged_and_ignored_one_by_one(file):
    path = file("image,worker,labels\na,ann,Cat|kitten|blurry\na,bob,cat|dog\nb,bob,blurry\n")
    found = inspect(path, Mapping(tags=True, answers={"kitten": "cat", "blurry": None}))
    assert (found["votes"], found["labels"]) == (3, {"cat": 2, "dog": 1})


def test_a_bar_in_a_tags_name_stays(file):
    path = file(as_csv([{"image": "a", "worker": "ann", "labels": json.dumps(["in|out", "a\\b"])}]))
    assert read_answers(path).tags == ("a\\b", "in|out")


def test_a_workers_later_answer_replaces_the_earlier(file):
    assert read(file("image,worker,labels\na,ann,cat|dog\na,ann,dog\n")) == {("a", "ann", "dog", True)}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("image,worker,labels\na,ann,\n", "No answer ticks any tag"),
        ("image,worker,label\na,ann,yes\na,bob,no\n", "which are no tags"),
        ("image,worker,labels\na,ann,cat|dog.\nb,ann,dog\n", "look alike"),
        ("image,cat,dog\na,1,0\nb,1,1\nc,0,1\n", "none that names the worker"),
        ("image,worker,cat,dog\n" + "a,w,1,0\n" * 6 + "b,w,maybe,0\n", "'maybe' under 'cat'"),
    ],
)
def test_what_is_unclear_is_named(file, text, message):
    with pytest.raises(InputError, match=message):
        read(file(text))


def test_the_limit_is_on_tags_and_not_on_their_combinations(file):
    path = file(LAYOUTS["bars"])
    assert read_synsets(path, Mapping(tags=True), limits=Limits(choices=3)).synsets
    with pytest.raises(InputError, match="more than 2 choices"):
        read_synsets(path, Mapping(tags=True), limits=Limits(choices=2))
