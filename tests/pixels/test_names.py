"""From pictures and the choices' names to labels, through a tiny model of pictures and text."""

import numpy as np
import pytest

from aggregation import InputError, aggregate, embed, key_images
from aggregation.evidence import names, write_features
from aggregation.pixels import text
from tests.pixels import tiny
from tests.readers.commands import crowdweb

TRUTH = {f"{n:02}.png": list(tiny.COLOURS)[n % 3] for n in range(36)}


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("photos")
    for seed, (key, colour) in enumerate(TRUTH.items()):
        (folder / key).write_bytes(tiny.picture(seed, tiny.COLOURS[colour]))
    return folder


@pytest.fixture(scope="module")
def features(photos, text_model):
    return embed(photos, text_model)


@pytest.fixture(autouse=True)
def settings_of_commands(tmp_path, monkeypatch, text_model):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("CROWDWEB_MODEL", text_model)


def test_names_alone_give_first_guesses_until_a_person_labels(features):
    result = aggregate(None, features=features, choices=list(tiny.COLOURS), expert={})
    assert result.labels == TRUTH and result.first_guess.all() and result.to_frame().first_guess.all()
    assert any("first guesses" in note for note in result.notes)
    expert = {key: TRUTH[key] for key in key_images(result, 4)}
    result = aggregate(None, features=[features], choices=list(tiny.COLOURS), expert=expert)
    assert result.labels == TRUTH and not result.first_guess.any()
    assert sorted([*key_images(result, 99), *expert]) == list(TRUTH)


def test_labels_are_not_names_and_a_definition_stands_in_for_a_name(features, tmp_path):
    (tmp_path / "choices.csv").write_text("Label;Name;Definition\n7;Red;\n8;GREEN;\n9;C;blue\n")
    for choices in ({7: "Red", 8: "green", 9: "blue"}, tmp_path / "choices.csv"):
        labels = aggregate(None, features=features, choices=choices).labels
        assert labels == {key: "789"[n % 3] for n, key in enumerate(TRUTH)}


@pytest.mark.parametrize("choices", [{"no": "", "yes": "red"}, {"0": "", "1": "red"}, ["not red", "red"]])
def test_one_name_is_compared_with_anything_else(features, choices):
    labels = aggregate(None, features=features, choices=choices).labels
    assert labels == {key: list(choices)[colour == "red"] for key, colour in TRUTH.items()}


def test_names_without_meaning_load_no_model_and_give_no_label(features, monkeypatch):
    monkeypatch.setattr(text, "vectors", None)
    result = aggregate(None, features=features, choices=["A", "0", "class_2"])
    assert not result.labels and len(set(key_images(result, 16))) == 16


def test_the_model_is_loaded_once_and_reads_each_phrase_once(features, text_model, monkeypatch):
    read, encode = [], text.TextEncoder.encode
    monkeypatch.setattr(
        text.TextEncoder, "encode", lambda self, some: read.extend(some) or encode(self, some)
    )
    text._load.cache_clear()
    text._remembered.clear()
    for choices in (["red", "green"], ["red", "blue"], ["red", "green"]):
        aggregate(None, features=features, choices=choices)
    assert text._load.cache_info().misses == 1 and len(read) == len(set(read)) == 6


def test_a_phrase_finds_its_pictures(features, text_model):
    found = names.phrase_scores(np.array(list(features.values())), text_model, " Blue ")
    assert {TRUTH[list(features)[row]] for row in np.argsort(-found)[:12]} == {"blue"}
    with pytest.raises(InputError, match="not its own"):
        names.phrase_scores(np.ones((3, 5)), text_model, "blue")


def test_the_commands_do_the_loop_with_no_vote_file(photos, tmp_path, monkeypatch):
    crowdweb("embed", photos, "--out", tmp_path / "f.npz")
    np.savez(tmp_path / "g.npz", image=list(TRUTH)[5:], features=np.eye(3)[np.arange(5, 36) % 3])
    flags = "--choices", "red, green,blue", "--features", tmp_path / "g.npz", "--features", tmp_path / "f.npz"
    text._remembered.clear()
    rows = crowdweb("aggregate", *flags).rows
    assert {row["image"]: row["label"] for row in rows} == TRUTH
    assert {(row["first_guess"], row["unvoted"], row["majority"]) for row in rows} == {("true", "true", "")}

    # A later command finds the names in the cache.
    text._remembered.clear()
    monkeypatch.setattr(text, "load", None)
    asked = [row["image"] for row in crowdweb("keys", *flags, "--count", 16).rows]
    (tmp_path / "e.csv").write_text("image,label\n" + "".join(f"{key},{TRUTH[key]}\n" for key in asked))
    flags += "--expert", tmp_path / "e.csv"
    assert sorted(asked + [row["image"] for row in crowdweb("keys", *flags).rows]) == list(TRUTH)
    done = crowdweb("aggregate", *flags)
    assert "first_guess" not in done.rows[0] and "of the other 20 labels are likely wrong" in done.err
    assert {row["image"] for row in crowdweb("next", *flags).rows[-16:]} == set(asked)


def test_votes_do_without_a_model_that_cannot_be_loaded_and_names_alone_do_not(features, tmp_path):
    (tmp_path / "model").mkdir()
    (tmp_path / "model/config.json").write_text('{"text_config": {}}')
    with (tmp_path / "f.npz").open("wb") as file:
        write_features(file, features, str(tmp_path / "model"))
    (tmp_path / "v.csv").write_text("image,worker,label\n00.png,a,red\n01.png,a,green\n")
    assert (
        "names were not used"
        in crowdweb("aggregate", tmp_path / "v.csv", "--features", tmp_path / "f.npz").err
    )
    refusal = crowdweb("aggregate", "--choices", "red,green", "--features", tmp_path / "f.npz").refusal
    assert "f.npz" in refusal and "model.safetensors" in refusal


@pytest.mark.parametrize(
    ("choices", "cause"),
    [("red", "from 2 to"), ("red,Red", "twice"), ("absent.csv", "absent.csv"), ("", "from 2 to")],
)
def test_choices_are_refused_before_any_picture_is_embedded(photos, embedded, choices, cause):
    assert cause in crowdweb("keys", "--choices", choices, "--photos", photos).refusal and not embedded


def test_a_command_with_nothing_to_go_on_says_what_it_needs():
    assert "--choices" in crowdweb("aggregate").refusal and "--photos" in crowdweb("keys").refusal
