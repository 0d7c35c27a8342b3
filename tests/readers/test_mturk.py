import pytest

from aggregation import InputError, read_votes
from aggregation.readers import Mapping, NeedsChoice, inspect, open_votes, read_synsets
from tests.readers.layouts import as_csv, assignment, labels, read

PAIR = {"Input.image1": "a.jpg", "Input.image2": "b.jpg"}


def test_an_untouched_download(file):
    text = (
        '\ufeff"HITId","Title","WorkerId","Input.image_url","Input.label","Answer.category.label","Approve","Reject"\n'
        '"H1","Cat or\ndog?","w1","a.jpg","cat","Cat"\n'
        '"H1","Cat or\ndog?","w2","a.jpg","cat","Dog","","Too quick"\n'
        '"H1","Cat or\ndog?","w3","a.jpg","cat","{}"\n'
    )
    contents = read_synsets(file(text))
    (synset,) = contents.synsets.values()
    assert list(contents.synsets) == ["Cat or\ndog?"]
    assert (len(synset.votes), synset.truth, contents.skipped) == (2, {"a.jpg": "Cat"}, {"no answer": 1})


@pytest.mark.parametrize("order", [1, -1])
def test_a_cumulative_export_updates_statuses(file, order):
    def export(name, *statuses):
        cells = {"Input.image": "a.jpg", "Answer.pet": "yes"}
        return file(as_csv([assignment(n, f"w{n}", cells, s) for n, s in enumerate(statuses)]), name)

    paths = [export("1.csv", "Submitted", "Submitted"), export("2.csv", "Approved", "Rejected", "Submitted")]
    summary = inspect(paths[::order])
    assert list(read_votes(paths[::order]).workers) == ["w0", "w2"]
    assert summary["skipped"] == {"rejected": 1, "repeat": 2}


def test_a_grid_lists_a_choice_that_nobody_made(batch):
    assert inspect(batch(PAIR | {"Answer.selected": ""}))["labels"] == {"no": 2, "yes": 0}


@pytest.mark.parametrize(
    "selected", ["image2", "2", "b.jpg", "img2", '["image2"]', "IMAGE2|", "image2, none"]
)
def test_a_grid_names_its_slots_in_many_ways(batch, selected):
    path = batch(PAIR | {"Input.image3": "c.jpg", "Answer.selected": selected})
    assert labels(path) == {("a.jpg", "no"), ("b.jpg", "yes"), ("c.jpg", "no")}


def test_a_grid_refuses_a_slot_that_it_lacks(batch):
    with pytest.raises(InputError, match=r"row 2: Answer\.selected lists 'image9'"):
        inspect(batch(PAIR | {"Answer.selected": "image1|image9"}))


def test_an_empty_slot_is_no_image_and_shares_no_work_time(batch):
    path = batch(PAIR | {"Input.image3": "", "Answer.selected": "image1"})
    assert inspect(path)["skipped"] == {"empty slot": 1}
    votes = read_votes(path)
    assert (votes.slot.tolist(), votes.seconds.tolist()) == ([1, 2], [11, 11])


def test_choosing_one_of_two_images_is_no_grid(batch):
    path = batch(PAIR | {"Answer.better": "image1"}, PAIR | {"Answer.better": "image2"})
    assert labels(path, question="better") == {("a.jpg|b.jpg", "image1"), ("a.jpg|b.jpg", "image2")}


@pytest.mark.parametrize(
    "cells",
    [
        {"Input.url_0": "a.jpg", "Input.url_1": "b.jpg", "Answer.q1": "yes", "Answer.q2": "no"},
        {"Input.left": "a.jpg", "Input.right": "b.jpg", "Answer.left": "yes", "Answer.right": "no"},
        PAIR | {"Answer.image1": "on", "Answer.image2": ""},
        PAIR | {"Answer.pick.image1": "TRUE", "Answer.pick.image2": "FALSE", "Answer.comments": "Fun!"},
        PAIR | {"Answer.taskAnswers": "[{'image1': {'on': True}, 'image2': {'on': False}}]"},
        {"Input_image1": "a.jpg", "Input_image2": "b.jpg", "Answer_q1": "yes", "Answer_q2": "no"},
    ],
    ids=["from 0", "named", "bare boxes", "box group", "form", "underscores"],
)
def test_slots(batch, cells):
    rows = [cells, cells | {"Answer.pick.image2": "TRUE"}] if "Answer.comments" in cells else [cells]
    assert {(i, label) for i, worker, label in read(batch(*rows)) if worker == "w0"} == {
        ("a.jpg", "yes"),
        ("b.jpg", "no"),
    }


def test_slot_numbers_do_not_depend_on_column_order(file):
    cells = PAIR | {"Input.check": "c.jpg", "Answer.image1": "x", "Answer.image2": "y", "Answer.check": "x"}
    slots = []
    for row in (cells, dict(reversed(cells.items()))):
        (reading,) = open_votes(file(as_csv([assignment(1, "w", row)])))
        slots.append([dict(zip(b.image, b.slot.tolist(), strict=True)) for b in reading.batches()])
    assert slots[0] == slots[1]
    assert len(set(slots[0][0].values())) == 3


def test_truth_per_slot(batch):
    path = batch(PAIR | {"Input.gold1": "yes", "Input.gold2": "", "Answer.selected": "image2"})
    assert read_synsets(path, Mapping(truth="Input.goldN")).synsets["Pets"].truth == {"a.jpg": "yes"}


def test_a_grid_has_a_synset_for_each_word(batch):
    path = batch(*(PAIR | {"Input.word": word, "Answer.selected": "image1"} for word in ("cat", "dog")))
    assert list(read_synsets(path).synsets) == ["cat", "dog"]
    assert list(read_synsets(path, Mapping(synset_column="")).synsets) == ["Pets"]


@pytest.mark.parametrize("name", ["q2", "Q2", "answer.q2", "Answer.q2"])
def test_numbered_answers_on_one_image_are_questions(batch, name):
    path = batch({"Input.image": "a.jpg", "Answer.q1": "cat", "Answer.q2": "red"})
    with pytest.raises(NeedsChoice, match=r"--question.*Answer\.q1, Answer\.q2"):
        inspect(path)
    assert labels(path, question=name) == {("a.jpg", "red")}


def test_radio_buttons_with_names_of_their_own(batch):
    ticks = [("true", "false"), ("false", "true")]
    path = batch(
        *({"Input.image": "a.jpg", "Answer.cat.on": cat, "Answer.dog.on": dog} for cat, dog in ticks)
    )
    assert (
        read(path)
        == read(path, **inspect(path)["mapping"])
        == {("a.jpg", "w0", "cat"), ("a.jpg", "w1", "dog")}
    )
    assert read(path, question="dog") == {("a.jpg", "w0", "no"), ("a.jpg", "w1", "yes")}


def test_answers_that_tick_several_labels_are_a_question(batch):
    path = batch(*({"Input.image": "a.jpg", "Answer.pets": pets} for pets in ("cat|dog", "cat")))
    with pytest.raises(NeedsChoice, match="several labels") as caught:
        inspect(path)
    assert (caught.value.field, caught.value.candidates) == ("tags", [True, False])
    assert inspect(path, Mapping(tags=False))["skipped"] == {"several answers": 1}
    assert read(path, question="pets=dog") == {("a.jpg", "w0", "yes"), ("a.jpg", "w1", "no")}
    assert inspect(path, Mapping(question="pets"))["skipped"] == {"several answers": 1}


def test_with_no_inputs_the_hit_and_slot_are_offered(batch):
    path = batch({"Answer.q1": "cat", "Answer.q2": "dog"})
    with pytest.raises(NeedsChoice, match="no input columns") as caught:
        inspect(path)
    assert (caught.value.field, caught.value.candidates) == ("image", ["HITId"])
    assert labels(path, image="HITId") == {("H0|1", "cat"), ("H0|2", "dog")}


def test_the_command_line_tools_name_the_item_in_the_column(file):
    text = "hitid\tworkerid\tAnswer.4711_pet\tAnswer.815_pet\nH1\tw1\tcat\nH2\tw1\t\tdog\n"
    assert labels(file(text)) == {("4711", "cat"), ("815", "dog")}


def test_boxes_are_refused(batch):
    with pytest.raises(InputError, match=r"no class answers.*bounding boxes"):
        inspect(batch({"Input.image": "a.jpg", "Answer.boxes": '[{"left": 1, "top": 2}]'}))


@pytest.mark.parametrize("cells", [{"SubmitTime": "Submitted"}, {"AssignmentStatus": "A3X9"}])
def test_shifted_columns_are_refused(batch, cells):
    good = {"Input.image": "a.jpg", "Answer.pet": "cat"}
    with pytest.raises(InputError, match=r"row 3.*shifted"):
        inspect(batch(good, good | cells))


def test_a_grid_with_control_images(batch):
    controls = {"Input.check": "c.jpg", "Input.trap1": "d.jpg", "Input.trap2": "e.jpg"}
    path = batch(PAIR | {"Input.image3": "f.jpg"} | controls | {"Answer.selected": "image2|check|trap1"})
    assert {image for image, label in labels(path) if label == "yes"} == {"b.jpg", "c.jpg", "d.jpg"}
    assert len(labels(path)) == 6


def test_several_questions_about_each_slot(batch):
    answers = {"image1_q1": "cat", "image1_q2": "red", "image2_q1": "dog", "image2_q2": "blue"}
    path = batch(PAIR | {f"Answer.{name}": answer for name, answer in answers.items()})
    with pytest.raises(NeedsChoice) as caught:
        inspect(path)
    assert caught.value.candidates == ["Answer.imageN_q1", "Answer.imageN_q2"]
    assert labels(path, question="imageN_q2") == {("a.jpg", "red"), ("b.jpg", "blue")}
