import os

import numpy as np
import pytest

from tests.readers.commands import crowdweb

VOTES = """image,worker,labels
a,ann,cat|dog
a,bob,cat|dog
a,cy,cat|dog
b,ann,
b,bob,
b,cy,
c,ann,dog
c,bob,dog|cat
c,cy,dog
"""


@pytest.fixture
def votes(tmp_path):
    (tmp_path / "pets.csv").write_text(VOTES)
    return tmp_path / "pets.csv"


def ticked(ran):
    return {(row["image"], row["synset"]) for row in ran.rows if row["label"] == "yes"}


@pytest.mark.parametrize("method", ["auto", "majority", "sens-spec"])
def test_each_tag_is_a_synset_of_yes_and_no(votes, method):
    ran = crowdweb("aggregate", votes, "--tags", "--method", method)
    assert ran.out.startswith("synset,image,label,probability,majority,votes,tie\n")
    assert [(row["synset"], row["image"], row["votes"]) for row in ran.rows] == [
        (tag, image, "3") for tag in ("cat", "dog") for image in "abc"
    ]
    assert ticked(ran) == {("a", "cat"), ("a", "dog"), ("c", "dog")}


@pytest.mark.parametrize(
    "labels", ["image,labels\na,\nb,cat\n", "synset,image,label\ncat,a,no\ndog,a,no\ncat,b,yes\n"]
)
def test_an_expert_gives_all_of_an_images_tags_or_one(votes, tmp_path, labels):
    (tmp_path / "expert.csv").write_text(labels)
    assert ticked(
        crowdweb("aggregate", votes, "--tags", "--expert", tmp_path / "expert.csv", "--only", "cat")
    ) - {("c", "cat")} == {("b", "cat")}


def test_an_experts_row_must_name_one_of_several_questions(tmp_path):
    votes, expert = tmp_path / "votes.csv", tmp_path / "expert.csv"
    votes.write_text("synset,image,worker,labels\npets,a,ann,cat|dog\nsky,a,ann,sun|moon\n")
    expert.write_text("synset,image,label\nsky,a,sun\npets/dog,a,no\n")
    found = ticked(crowdweb("aggregate", votes, "--tags", "--expert", expert))
    assert ("a", "sky/sun") in found and not found & {("a", "sky/moon"), ("a", "pets/dog")}
    expert.write_text("synset,image,label\nsky,a,sun\ndog,a,no\n")
    refusal = crowdweb("aggregate", votes, "--tags", "--expert", expert).refusal
    assert "row 3: There is no question 'dog'" in refusal


def test_keys_and_next_name_an_image_once(votes):
    assert [(r["image"], r["majority"]) for r in crowdweb("keys", votes, "--tags", "--count", 1).rows] == [
        ("c", "dog")
    ]
    rows = crowdweb("next", votes, "--tags").rows
    assert (rows[0]["image"], rows[0]["label"], len(rows)) == ("c", "dog", 3)


def test_without_the_flag_it_is_offered(votes):
    assert "Choose with --tags" in crowdweb("aggregate", votes).refusal


def test_keys_go_on_from_the_experts_labels(votes, tmp_path):
    (tmp_path / "expert.csv").write_text("image,labels\nc,dog\nb,ambiguous\n")
    rows = crowdweb("keys", votes, "--tags", "--expert", tmp_path / "expert.csv").rows
    assert [row["image"] for row in rows] == ["a"]


@pytest.mark.parametrize("command", ["agreement", "evaluate"])
def test_a_command_of_one_label_an_image_takes_one_tag_at_a_time(votes, command):
    assert "--question NAME=TAG" in crowdweb(command, votes, "--tags").refusal


@pytest.mark.parametrize("command", ["aggregate", "keys", "next"])
@pytest.mark.parametrize(
    ("flag", "text"), [("--mapping", '{"label": "labels"}'), ("--expert", "image,labels\nc,cat\n")]
)
def test_a_pipe_gives_what_a_file_does(votes, tmp_path, command, flag, text):
    (tmp_path / "given").write_text(text)
    reader, writer = os.pipe()
    os.write(writer, text.encode())
    os.close(writer)
    piped = crowdweb(command, votes, "--tags", flag, f"/dev/fd/{reader}")
    os.close(reader)
    assert piped.rows and piped == crowdweb(command, votes, "--tags", flag, tmp_path / "given")


@pytest.mark.parametrize("command", ["keys", "next"])
def test_only_picks_a_question(tmp_path, command):
    header, *lines = VOTES.splitlines()
    rows = [f"synset,{header}", *(f"{name},{line}" for name in ("in", "out") for line in lines)]
    (tmp_path / "two.csv").write_text("\n".join(rows))
    given = command, tmp_path / "two.csv", "--tags", "--only"
    assert {row["synset"] for row in crowdweb(*given, "out").rows} == {"out"}
    assert "no tag 'eel'" in crowdweb(*given, "eel").refusal


def test_keys_leave_out_truth_that_trains(votes):
    header, *lines = VOTES.splitlines()
    votes.write_text("\n".join([f"{header},gold", *(f"{line},{'dog' * (line[0] == 'c')}" for line in lines)]))
    rows = crowdweb("keys", votes, "--tags", "--truth", "gold", "--truth-use", "train").rows
    assert sorted(row["image"] for row in rows) == ["a", "b"]


def test_keys_take_in_images_that_have_only_features(votes, tmp_path):
    np.savez(tmp_path / "features.npz", image=list("abcd"), features=np.eye(4))
    rows = crowdweb("keys", votes, "--tags", "--features", tmp_path / "features.npz").rows
    assert {row["image"]: row["votes"] for row in rows} == {"a": "3", "b": "3", "c": "3", "d": "0"}


@pytest.mark.parametrize("command", ["aggregate", "keys", "next"])
def test_a_flag_that_cannot_act_is_refused(votes, command):
    votes.write_text(VOTES.replace("\n", ",\n").replace("labels,", "labels,gold"))
    empty = crowdweb(command, votes, "--tags", "--truth", "gold", "--truth-use", "train")
    assert "no true labels to train on" in empty.refusal
    assert "not from --choices" in crowdweb(command, votes, "--tags", "--choices", "").refusal
