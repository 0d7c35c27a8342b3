"""Mechanical Turk forms that requesters built themselves, and the lookalikes that must not pass for them."""

import json

import pytest

from aggregation import InputError
from aggregation.readers import Mapping, inspect, read_synsets
from tests.readers.layouts import asked, labels, read

PAIR = {"Input.image1": "a.jpg", "Input.image2": "b.jpg"}
PETS = {("a.jpg", "cat"), ("b.jpg", "dog")}


@pytest.mark.parametrize("listed", [json.dumps, str, "|".join, ",".join, "; ".join])
def test_lists_of_pictures_and_answers(batch, listed):
    cells = {"Input.images": listed(["a.jpg", "b.jpg", "c.jpg"])}
    path = batch(cells | {"Answer.pets": listed(["cat", "dog", "cat"])}, cells | {"Answer.pets": "{}"})
    assert labels(path) == PETS | {("c.jpg", "cat")}


def test_a_selection_from_a_list_of_pictures(batch):
    path = batch({"Input.images": "a.jpg,b.jpg,c.jpg", "Answer.selected": '["a.jpg", "c.jpg"]'})
    assert labels(path) == {("a.jpg", "yes"), ("b.jpg", "no"), ("c.jpg", "yes")}


def test_an_answer_with_a_comma_is_no_list(batch):
    said = ["Yes, they match", "No, they differ"]
    path = batch(*({"Input.images": "a.jpg,b.jpg", "Answer.same": answer} for answer in said))
    assert labels(path) == {("a.jpg,b.jpg", answer) for answer in said}


def test_a_list_that_is_too_short_is_refused(batch):
    good = {"Input.images": "a.jpg|b.jpg", "Answer.pets": "cat|dog"}
    with pytest.raises(InputError, match=r"row 22: Answer\.pets has 1 answers for 2 images"):
        inspect(batch(*[good] * 20, good | {"Answer.pets": "cat"}))


def test_a_page_that_picks_its_own_pictures(batch):
    assert labels(batch(*({"Answer.image_url": image, "Answer.pet": pet} for image, pet in PETS))) == PETS
    slots = {"Answer.img1": "a.jpg", "Answer.img2": "b.jpg", "Answer.pet1": "cat", "Answer.pet2": "dog"}
    assert labels(batch(slots)) == PETS


def test_a_picture_that_the_worker_picked_is_an_answer(batch):
    path = batch(*({"Answer.best_image": image, "Answer.sure": image[0]} for image in ("a.jpg", "b.jpg")))
    assert asked(path).candidates == ["Answer.best_image", "Answer.sure"]


def test_a_hidden_field_that_repeats_the_picture_is_no_question(batch):
    path = batch(*({"Input.image": image, "Answer.shown": image, "Answer.pet": pet} for image, pet in PETS))
    assert labels(path) == PETS


def test_slots_that_are_words_about_one_picture(batch):
    cells = {"Input.word1": "cat", "Input.word2": "red", "Answer.word1": "yes", "Answer.word2": "no"}
    path = batch(cells | {"Input.image": "a.jpg"}, cells | {"Input.image": "b.jpg", "Input.word2": ""})
    assert labels(path) == {("a.jpg|cat", "yes"), ("a.jpg|red", "no"), ("b.jpg|cat", "yes")}
    assert inspect(path)["first_votes"][0]["picture"] == "a.jpg"


def slots(stem, shown, said):
    inputs = {f"Input.{stem}{n}": image for n, image in enumerate(shown, 1)}
    return inputs | {f"Answer.{stem}{n}": answer for n, answer in enumerate(said, 1)}


def test_numbered_controls_join_the_slots_without_their_truth(batch):
    cells = slots("image", ["a.jpg", "b.jpg"], ["cat", "dog"]) | {"Input.true1": "cat", "Input.true2": "cat"}
    path = batch(cells | slots("qual_ctrl", ["c.jpg", "d.jpg"], ["dog", "cat"]))
    (synset,) = read_synsets(path, Mapping(question="imageN", truth="Input.trueN")).synsets.values()
    assert labels(path) == PETS | {("c.jpg", "dog"), ("d.jpg", "cat")}
    assert synset.truth == {"a.jpg": "cat", "b.jpg": "cat"}


def test_more_controls_than_images_join_them_too(batch):
    cells = slots("image", ["a.jpg", "b.jpg"], ["cat", "dog"])
    path = batch(cells | slots("control", ["c.jpg", "d.jpg", "e.jpg"], ["dog", "cat", "cat"]))
    assert labels(path) == PETS | {("c.jpg", "dog"), ("d.jpg", "cat"), ("e.jpg", "cat")}


def test_other_slots_with_the_same_answers_are_another_question(batch):
    cells = slots("photo", ["a.jpg", "b.jpg"], ["yes", "no"]) | slots(
        "sketch", ["c.png", "d.png"], ["no", "yes"]
    )
    assert asked(batch(cells)).candidates == ["Answer.photoN", "Answer.sketchN"]


def test_a_control_beside_slots_of_text(batch):
    cells = slots("text", ["purrs", "barks"], ["cat", "dog"])
    path = batch(cells | {"Input.control": "meows", "Answer.control": "cat"})
    assert labels(path) == {("purrs", "cat"), ("barks", "dog"), ("meows", "cat")}
    echo = batch(cells | {"Input.gold": "cat", "Answer.gold": "cat"})
    assert labels(echo, question="textN") == {("purrs", "cat"), ("barks", "dog")}


@pytest.mark.parametrize("tick", ["yes", "checked", "1", "image2", "2", "b.jpg"])
def test_a_ticked_box_may_send_any_value(batch, tick):
    path = batch(*[PAIR | {"Answer.image1": "", "Answer.image2": tick}] * 5)
    assert labels(path) == {("a.jpg", "no"), ("b.jpg", "yes")}
    assert "checkboxes" in inspect(path)["notes"][0]


def test_a_few_gaps_among_yes_are_no_answers(batch):
    path = batch(*(PAIR | {"Answer.image1": said, "Answer.image2": "yes"} for said in ("yes", "yes", "")))
    assert inspect(path)["labels"] == {"yes": 5}


def test_another_answer_far_down_is_no_tick(batch):
    cells = PAIR | {"Answer.image1": "", "Answer.image2": "yes"}
    path = batch(*[cells] * 2100, cells | {"Answer.image2": "unsure"})
    assert ("b.jpg", "w2100", "unsure") in read(path)


def test_the_slots_number_after_an_answer(batch):
    assert labels(batch(PAIR | {"Answer.image1": "cat_1", "Answer.image2": "dog_2"})) == PETS
    classes = batch(PAIR | {"Answer.image1": "class 1", "Answer.image2": "class 2"})
    assert labels(classes) == {("a.jpg", "class 1"), ("b.jpg", "class 2")}


def test_a_box_for_comments_is_no_question(batch):
    rows = [{"Input.image": "a.jpg", "Answer.pet": "cat", "Answer.feedback": ""}] * 12
    rows += [rows[0] | {"Answer.feedback": said} for said in ["good", "none"] * 4]
    assert inspect(batch(*rows))["labels"] == {"cat": 20}


def test_a_question_may_be_about_a_comment(batch):
    rows = [
        {"Input.text": "Hi", "Answer.rude_comment": said, "Answer.sure": said} for said in ["yes", "no"] * 5
    ]
    assert asked(batch(*rows)).candidates == ["Answer.rude_comment", "Answer.sure"]


def test_an_instruction_is_no_item(batch):
    path = batch(*({"Input.intro": "Listen", "Answer.pet": pet} for pet in ("cat", "dog")))
    assert asked(path).field == "image"
    assert labels(path, question="pet") == {("H0", "cat"), ("H1", "dog")}


@pytest.mark.parametrize("key", ["{}", "{}.jpg", "https://pictures.example/{}.jpg"])
def test_beside_its_address_the_image_is_the_key(batch, key):
    rows = [
        {
            "Input.image": key.format(n),
            "Input.image_url": f"https://pictures.example/{n}.jpg",
            "Answer.pet": pet,
        }
        for n, pet in enumerate(("cat", "dog"))
    ]
    assert [(vote["image"], vote["picture"]) for vote in inspect(batch(*rows))["first_votes"]] == [
        (row["Input.image"], row["Input.image_url"]) for row in rows
    ]
