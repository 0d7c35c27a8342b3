"""Two questions about one image must not pass for one worker's repeat."""

import json

import pytest

from aggregation.readers import Mapping, inspect, read_synsets
from tests.readers.layouts import annotation, as_csv, asked, assignment, labels


def mturk(tasks):
    return as_csv(
        [
            assignment(n, "w", {f"Input.{name}": cell for name, cell in data.items()} | {"Answer.q": said})
            for n, (data, said) in enumerate(tasks)
        ]
    )


def toloka(tasks):
    return as_csv(
        [
            {f"INPUT:{name}": cell for name, cell in data.items()}
            | {"OUTPUT:q": said, "ASSIGNMENT:worker_id": "w"}
            for data, said in tasks
        ],
        "\t",
    )


def label_studio(tasks):
    return json.dumps(
        [
            {"id": n, "data": data, "annotations": [annotation(n, 7, said)]}
            for n, (data, said) in enumerate(tasks)
        ]
    )


platforms = pytest.mark.parametrize("write", [mturk, toloka, label_studio])


def by_synset(path, **mapping):
    synsets = read_synsets(path, Mapping(**mapping)).synsets
    return {name: list(synset.votes.images) for name, synset in synsets.items()}


@platforms
@pytest.mark.parametrize("column", ["wnid", "attribute"])
@pytest.mark.parametrize("answers", [("yes", "no"), ("much", "little")])
def test_an_input_names_the_synset(file, write, column, answers):
    tasks = [
        ({"image": image, column: word, "gloss": f"any kind of {word}"}, said)
        for image in ("a.jpg", "b.jpg")
        for word, said in zip(("cat", "dog"), answers, strict=True)
    ]
    assert by_synset(file(write(tasks))) == {"cat": ["a.jpg", "b.jpg"], "dog": ["a.jpg", "b.jpg"]}


@platforms
def test_a_picture_with_several_captions(file, write):
    said = {"a cat sits": "yes", "a dog runs": "no"}
    tasks = [({"image": image, "caption": text}, said[text]) for image in ("a.jpg", "b.jpg") for text in said]
    path = file(write(tasks))
    assert labels(path) == {(f"{data['image']}|{data['caption']}", answer) for data, answer in tasks}
    assert by_synset(path, synset_column="caption") == {text: ["a.jpg", "b.jpg"] for text in said}


@platforms
def test_a_class_that_may_say_what_yes_means_is_asked_about(file, write):
    tasks = [({"image": "a.jpg", "category": "cat"}, "yes"), ({"image": "b.jpg", "category": "dog"}, "no")]
    path = file(write(tasks))
    assert asked(path).field == "synset_column"
    assert by_synset(path, synset_column="category") == {"cat": ["a.jpg"], "dog": ["b.jpg"]}
    assert list(by_synset(path, synset_column="").values()) == [["a.jpg", "b.jpg"]]


def test_a_long_export_that_is_sorted_by_its_word(file):
    tasks = [
        ({"image": f"{n}.jpg", "word": word}, ("no", "yes")[n % 2])
        for word in ("cat", "dog")
        for n in range(2100)
    ]
    assert {name: len(images) for name, images in by_synset(file(toloka(tasks))).items()} == {
        "cat": 2100,
        "dog": 2100,
    }


def test_a_long_table_that_is_sorted_by_its_question(file):
    rows = "".join(f"{n},ann,yes,{word}\n" for word in ("cat", "dog") for n in range(2100))
    path = file("image,worker,label,category\n" + rows)
    assert asked(path).candidates == ["category", ""]
    assert inspect(path, Mapping(synset_column="category"))["votes"] == 4200
    assert inspect(path, Mapping(synset_column=""))["votes"] == 2100
