"""`auto` with scores for the choices' names, and with an expert but no crowd. The pictures are simulated."""

from dataclasses import replace

import numpy as np
import pytest

from aggregation import InputError, aggregate, key_images, priorities
from aggregation.evidence.features import by_model
from aggregation.evidence.inputs import Inputs, Rows
from aggregation.methods import engine, regression
from aggregation.methods.auto import guesses, lone_expert
from aggregation.pixels.weights import DEFAULT_MODEL
from aggregation.votes import UNLABELLED, build
from tests.library.crowds import skilled

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def pictures(truth, strength=0.5, fit=3.0):
    """Names that score `fit` higher on their own pictures, under a bias and noise."""
    rng, size, choices = np.random.default_rng(0), len(truth), max(2, truth.max() + 1)
    votes = build(
        [f"{n:05}" for n in range(size)], [], list(map(str, range(choices))), [], [], [], keep_images=True
    )
    features = rng.normal(size=(choices, 32))[truth] * strength + rng.normal(size=(size, 32))
    names = fit * np.eye(choices)[truth] + rng.normal(size=choices) + 1.5 * rng.normal(size=(size, choices))
    every = np.arange(size)
    return replace(Inputs.of(votes), features=[Rows(every, features)], names=Rows(every, names))


def run(inputs):
    return engine.run_method(inputs, "auto", {})


def after_rounds(inputs, truth, rounds):
    expert = inputs.expert.copy()
    for _ in range(rounds):
        asked = priorities.key_rows(run(replace(inputs, expert=expert)), 16)
        assert len(set(asked)) == 16 and (expert[asked] == UNLABELLED).all()
        expert[asked] = truth[asked]
    return run(replace(inputs, expert=expert))


@pytest.mark.parametrize("truth", [np.arange(600) % 4, np.arange(600) % 10 // 9, np.arange(4500) % 3])
def test_first_guesses_beat_the_best_name_whether_or_not_choices_are_equally_common(truth):
    inputs = pictures(truth)
    result = run(inputs)
    assert np.sum(result.label != truth) < 0.7 * np.sum(inputs.names.values.argmax(axis=1) != truth)
    assert result.first_guess.all() and "outlook" not in result.findings


def test_a_few_labels_do_not_drown_the_names_of_hundreds_of_choices():
    truth = np.arange(3000) % 300
    inputs = replace(pictures(truth, 1.5, 7), expert=np.where(np.arange(3000) < 32, truth, UNLABELLED))
    assert np.mean(run(inputs).label == truth) > 0.9


def test_held_out_scores_match_fitting_without_each_label(monkeypatch):
    truth = np.arange(90) % 3
    inputs = replace(pictures(truth), expert=np.where(np.arange(90) < 12, truth, UNLABELLED))
    points = guesses.looks(inputs.features, 90)
    points /= np.linalg.norm(points, axis=1, keepdims=True)
    first = np.random.default_rng(0).normal(size=(90, 3)).astype(np.float32) / 4
    monkeypatch.setattr(lone_expert, "_trust", lambda *given: 0.6)
    found = lone_expert._scores(inputs, points, first)[0]
    for image in range(12):
        without = replace(inputs, expert=np.where(np.arange(90) == image, UNLABELLED, inputs.expert))
        np.testing.assert_allclose(
            found[image], lone_expert._scores(without, points, first)[0][image], atol=1e-3
        )


def test_more_labels_than_centres_all_teach(monkeypatch):
    truth = np.arange(600) % 3
    inputs = replace(pictures(truth), names=None, expert=np.where(np.arange(600) < 300, truth, UNLABELLED))
    exact = run(inputs).label
    monkeypatch.setattr(regression, "CENTRES", 60)
    assert np.mean(run(inputs).label == exact) > 0.97


@pytest.mark.parametrize("kind", ["unrelated", "swapped"])
def test_bad_names_cost_nothing_once_a_round_is_labelled(kind):
    truth = np.arange(600) % 3
    inputs = pictures(truth, fit=0 if kind == "unrelated" else 3)
    inputs = replace(inputs, names=Rows(inputs.names.images, np.roll(inputs.names.values, 1, axis=1)))
    with_names, without = (after_rounds(one, truth, 1) for one in (inputs, replace(inputs, names=None)))
    assert np.mean(with_names.label == truth) > np.mean(without.label == truth) - 0.02 > 0.7
    assert with_names.findings["names"]["trust"] < 0.2


@pytest.mark.parametrize("strength", [0.35, 0.55])
def test_rounds_beat_random_picks_and_the_estimate_follows_the_errors(strength):
    truth = np.arange(900) % 5
    inputs = pictures(truth, strength, 2)
    result = after_rounds(inputs, truth, 6)
    random = run(replace(inputs, expert=np.where(np.arange(900) < 96, truth, UNLABELLED)))
    wrong, outlook = np.count_nonzero(result.label != truth), result.findings["outlook"]
    assert wrong < 0.85 * np.count_nonzero(random.label != truth)
    assert outlook["low"] < outlook["wrong"] == pytest.approx(wrong / outlook["images"], abs=0.12)
    assert (outlook["images"], outlook["tested"], outlook["stop"]) == (804, 96, False)


def test_it_says_to_stop_when_little_is_left_to_gain():
    truth = np.arange(300) % 3
    assert after_rounds(pictures(truth, 2, 8), truth, 2).findings["outlook"]["stop"]


def test_corrections_made_on_sight_test_nothing_and_do_no_harm():
    truth = np.arange(600) % 3
    inputs = pictures(truth, 0.3, 2)
    before = run(inputs)
    wrong = (before.label != truth) & (np.arange(600) < 300)
    after = run(replace(inputs, expert=np.where(wrong, truth, UNLABELLED), reviewed=wrong))
    assert after.findings["names"] == before.findings["names"] and "outlook" not in after.findings
    assert np.mean(after.label == truth) > np.mean(before.label == truth)


def test_with_no_names_noise_or_one_choice_gives_no_label():
    truth = np.arange(300) % 2
    noise = replace(pictures(truth, 0), names=None, expert=np.where(np.arange(300) < 100, truth, UNLABELLED))
    alike = replace(
        pictures(np.arange(300) % 10), names=None, expert=np.where(np.arange(300) % 20, UNLABELLED, 0)
    )
    assert (run(noise).labelled.sum(), run(alike).labelled.sum()) == (100, 15)


@pytest.mark.parametrize("size", [1, 2, 17])
@pytest.mark.parametrize("labelled", [0, 1, 17])
def test_few_images_that_look_the_same(size, labelled):
    inputs = pictures(np.arange(size) % 2, fit=20)
    expert = np.where(np.arange(size) < labelled, np.arange(size) % 2, UNLABELLED)
    result = run(replace(inputs, expert=expert, features=[Rows(np.arange(size), np.ones((size, 3)))]))
    assert result.labelled.all() and np.isfinite(result.probabilities).all()
    assert len(key_images(result)) == max(0, size - labelled)


def test_a_few_votes_on_doubtful_images_keep_the_first_guesses_and_all_votes_gain():
    votes, truth = skilled(3, 600, 2)
    inputs = pictures(truth)
    guessed = run(inputs)
    doubtful = np.flatnonzero(np.isin(votes.image, priorities.by_priority(1 - guessed.probability)[:15]))
    few = build(
        votes.images,
        votes.workers,
        votes.choices,
        *(part[doubtful] for part in (votes.image, votes.worker, votes.choice)),
        keep_images=True,
    )
    some, every = (run(replace(inputs, votes=cast)) for cast in (few, votes))
    assert some.labelled.all() and not some.first_guess.any()
    assert np.sum(every.label != truth) < np.sum(some.label != truth) <= np.sum(guessed.label != truth) + 3
    assert not some.votes.voted[priorities.key_rows(some, 16)].all()


def test_key_images_of_a_result_with_votes_leave_out_all_that_the_expert_judged():
    votes, truth = skilled(2, 60, 3)
    first = key_images(votes, 8)
    assert key_images(aggregate(votes), 8) == first
    expert = {key: votes.choices[truth[votes.images.index(key)]] for key in first} | {first[0]: "ambiguous"}
    for method in ("auto", "majority"):
        assert sorted(first + key_images(aggregate(votes, method, expert), 99)) == votes.images


def test_choices_beside_votes():
    votes = skilled(2, 20, 3)[0]
    result = aggregate(votes, choices=[*votes.choices, "new"], expert={votes.images[0]: "new"})
    assert result.labels[votes.images[0]] == "new"
    with pytest.raises(InputError, match="No vote is for one of the choices cat, dog"):
        aggregate(votes, choices=["cat", "dog"])


def test_a_pool_holds_the_labelled_and_the_most_instructive():
    rows = priorities.round_pool(np.arange(100.0), np.arange(100) < 3, 20)
    assert len(set(rows)) == 23 and {0, 1, 2, *range(90, 100)} <= set(rows)


def test_only_the_default_pair_is_split():
    rows = Rows(np.arange(2), np.ones((2, 1152)))
    assert [part.values.shape[1] for part in by_model(rows, DEFAULT_MODEL)] == [768, 384]
    assert len(by_model(rows, "google/siglip-so400m-patch14-384")) == 1
