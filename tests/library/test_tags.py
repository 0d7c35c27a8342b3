"""The model of tags."""

import numpy as np
import pandas as pd
import pytest

from aggregation import InputError, aggregate, aggregate_tags, key_images
from aggregation.evidence.inputs import Rows
from aggregation.methods.tag_results import TagResults
from aggregation.readers import read_answers
from aggregation.simulation.tags import simulate_tags


def f1(found, truth):
    return 2 * (found & truth).sum() / (found.sum() + truth.sum())


def yes(results):
    return np.column_stack([result.label == 1 for result in results])


def frame(*rows):
    return pd.DataFrame(rows, columns=["image", "worker", "labels"])


@pytest.fixture(scope="module")
def crowd():
    table, truth = simulate_tags(images=400, tags=12, workers=150)
    return table, read_answers(table), truth


def test_habits_over_all_tags_beat_each_tag_alone(crowd):
    _, answers, truth = crowd
    together = f1(yes(aggregate_tags(answers).values()), truth)
    for method in ("majority", "auto"):
        assert together > f1(yes(aggregate(answers.votes_on(t), method) for t in range(12)), truth) + 0.015


def test_the_order_of_rows_and_ticks_changes_nothing(crowd):
    table, answers, _ = crowd
    turned = pd.DataFrame(table.to_dict(as_series=False))[::-1]
    turned["labels"] = ["|".join(cell.split("|")[::-1]) for cell in turned["labels"]]
    assert np.array_equal(aggregate_tags(turned).fit.truth, aggregate_tags(answers).fit.truth)


def test_features_and_names_help_and_noise_does_no_harm(crowd):
    _, answers, truth = crowd
    rng, every, nobody = np.random.default_rng(0), np.arange(len(truth)), np.full(truth.shape, -1)
    noise = rng.normal(size=(len(truth), 32))

    def score(features=(), names=None):
        return f1(yes(TagResults(answers, nobody, features, names).values()), truth)

    alone = score()
    assert score([Rows(every, noise + 0.5 * truth @ rng.normal(size=(12, 32)))]) > alone + 0.05
    assert score(names=Rows(every, noise[:, :12] + 2 * truth)) > alone + 0.05
    assert score([Rows(every, noise)]) == pytest.approx(alone, abs=0.005)
    assert score(names=Rows(every, noise[:, :12])) == pytest.approx(alone, abs=0.015)


@pytest.mark.parametrize("telling", [True, False])
def test_only_features_that_foretell_the_tags_label_an_image_with_no_answer(crowd, telling):
    _, answers, truth = crowd
    rng = np.random.default_rng(0)
    vectors = rng.normal(size=(len(truth), 32)) + 2 * telling * truth @ rng.normal(size=(12, 32))
    features = dict(zip(answers.votes.images, vectors, strict=True)) | {"new": vectors[0]}
    assert ("new" in aggregate_tags(answers, features=features).labels) == telling


def test_the_experts_tags_stand():
    rows = [(image, worker, "cat|dog") for image in "abcdef" for worker in "xyz"]
    rows += [(image, worker, "") for image in "ghijkl" for worker in "xyz"]
    found = aggregate_tags(frame(*rows), {"a": ["Dog"], "b": {"dog": False}, "gone": []})
    assert [found.labels[image] for image in "abcg"] == [["dog"], ["cat"], ["cat", "dog"], []]
    assert "'gone'" in found.notes[0]
    with pytest.raises(InputError, match="'fox'"):
        aggregate_tags(frame(*rows), {"a": ["fox"]})


def test_lone_answers_are_kept_and_not_taken_as_certain():
    rows = [(f"{n:03}", "ann", ["cat", "", "cat|dog", "", "dog"][n % 5]) for n in range(200)]
    found = aggregate_tags(frame(*rows))
    assert ["|".join(tags) for tags in found.labels.values()] == [row[2] for row in rows]
    assert found.probability.max() < 0.95


def test_an_image_has_no_label_for_a_tag_that_nobody_was_shown():
    table = pd.DataFrame({"image": [*"aab"], "worker": [*"xyz"], "cat": [1, 1, 0], "dog": [0, 0, None]})
    dog = aggregate_tags(table)["dog"]
    assert dog.labels == {"a": "no"}
    assert list(dog.workers_frame()["worker"]) == ["x", "y"]


def test_key_images_cover_the_tags():
    split = {"a": "cat", "b": "cat", "c": "cat", "d": "dog"}
    rows = [(image, worker, tag * (worker == "x")) for image, tag in split.items() for worker in "xy"]
    answers = read_answers(frame(*rows, ("e", "x", "cat"), ("e", "y", "cat")))
    chosen = [answers.votes.images[row] for row in answers.most_split(5)]
    assert (chosen[1], chosen[4], len(set(chosen))) == ("d", "e", 5)


@pytest.mark.parametrize(("images", "corrected"), [(20, 1), (50, 3), (500, 8)])
def test_correcting_a_few_ticks_leaves_the_others(images, corrected):
    ticked = np.random.default_rng(0).random((images, 3)) < 0.4
    given = {f"i{n}": np.array(["car", "cat", "dog"])[row].tolist() for n, row in enumerate(ticked)}
    table = pd.DataFrame(
        {"image": list(given), "worker": "ann", "labels": list(map("|".join, given.values()))}
    )
    wrong = [key for key, tags in given.items() if "dog" in tags][:corrected]
    expert = {key: given[key][:-1] for key in wrong}
    assert aggregate_tags(table, expert).labels == given | expert


def test_the_experts_tags_may_come_from_a_frame_with_gaps():
    table = frame(*[(image, worker, "cat|dog") for image in "abc" for worker in "xy"])
    found = aggregate_tags(table, pd.Series({"a": "dog", "b": None, "c": {"cat": np.False_, "dog": None}}))
    assert found.labels["a"] == found.labels["c"] == ["dog"]
    assert found.known.tolist() == [[True, True], [False, False], [True, False]]
    with pytest.raises(InputError, match="must map image keys"):
        aggregate_tags(table, "expert.csv")


def test_key_images_of_a_tag_leave_out_what_the_expert_labelled():
    table = frame(*[(image, worker, "cat" * (worker == "x")) for image in "abc" for worker in "xy"])
    assert sorted(key_images(aggregate_tags(table, {"a": ["cat"]})["cat"])) == ["b", "c"]
