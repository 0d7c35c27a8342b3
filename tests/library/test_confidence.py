"""`auto` is sure when it should be, and unsure when it should be."""

import numpy as np
import pytest

from aggregation import aggregate
from aggregation.evidence.inputs import Inputs
from aggregation.methods import engine
from tests.library.crowds import NAMES, answers, from_table, key_labels

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_good_workers_settle_most_images_at_99_percent_with_few_votes(rng):
    truth = rng.integers(2, size=300)
    table, turn = answers(rng, truth, 12, 0.92), rng.random((300, 12)).argsort(axis=1)
    bought = np.ones(300, dtype=int)
    for _ in range(7):
        result = aggregate(from_table(np.where(turn < bought[:, None], table, -1)))
        bought += (result.probability < 0.99) & (bought < 7)
    settled = result.probability >= 0.99
    assert bought.mean() < 5
    assert settled.mean() > 0.75
    assert np.mean((result.label == truth)[settled]) >= 0.99


def test_a_lone_expert_with_clear_features_reaches_high_probabilities(rng):
    truth = rng.integers(3, size=1000)
    features = dict(enumerate(rng.normal(size=(3, 16))[truth] + rng.normal(size=(1000, 16))))
    result = aggregate(None, expert={image: NAMES[truth[image]] for image in range(200)}, features=features)
    rest = np.array([int(key) >= 200 for key in result.votes.images])
    right = np.array([label == NAMES[truth[int(key)]] for key, label in result.labels.items()])
    sure = rest & (result.probability >= 0.95)
    assert sure.sum() > 400
    assert right[sure].mean() >= 0.98


@pytest.mark.parametrize("checked", [0, 15, 150])
def test_two_workers_who_say_yes_to_everything_settle_nothing(rng, checked):
    table = np.hstack([np.ones((300, 2), dtype=int), answers(rng, rng.integers(2, size=300), 3, 0.92)])
    table[checked:, 2:] = -1
    assert aggregate(from_table(table)).probability[checked:].max() < 0.8


@pytest.mark.parametrize("on_all_images", [True, False])
def test_two_camps_leave_doubt_until_the_expert_decides(rng, on_all_images):
    truth = rng.integers(2, size=300)
    disputed = np.full(300, True) if on_all_images else (truth == 0) & (rng.random(300) < 0.5)
    votes = from_table(np.hstack([answers(rng, truth, 4, 0.95), answers(rng, truth ^ disputed, 6, 0.95)]))
    alone = aggregate(votes).probability[disputed]
    assert alone.mean() < 0.7
    assert alone.max() < 0.95
    result = aggregate(votes, expert=key_labels(votes, truth))
    assert np.mean((result.label == truth)[disputed]) > 0.97
    assert result.probability[disputed].mean() > 0.9


def test_the_expert_lowers_a_confidence_that_workers_and_features_share(rng):
    truth = rng.integers(4, size=1500)
    seems = np.where(rng.random(1500) < 0.3, rng.integers(4, size=1500), truth)
    votes = from_table(answers(rng, seems, 5, 0.8, 4), 4)
    features = dict(
        zip(votes.images, rng.normal(size=(4, 16))[seems] + rng.normal(size=(1500, 16)), strict=True)
    )

    def excess(labelled):
        expert = {votes.images[image]: NAMES[truth[image]] for image in range(labelled)}
        result = aggregate(votes, expert=expert, features=features)
        return (result.probability - (result.label == truth))[100:].mean()

    assert excess(0) > 0.18
    assert abs(excess(100)) < 0.08


def test_overruling_wrong_labels_leaves_the_others_as_right_and_as_sure(rng):
    truth = rng.integers(2, size=2000)
    votes = from_table(answers(rng, truth, 5, 0.85))
    before = aggregate(votes)
    wrong = np.flatnonzero(before.label != truth)[:20]
    after = aggregate(votes, expert={votes.images[image]: NAMES[truth[image]] for image in wrong})
    assert np.sum(after.label != truth) <= np.sum(before.label != truth) - len(wrong) + 2
    assert after.probability.mean() >= before.probability.mean() - 0.01


def test_corrections_beside_key_images_do_no_harm_if_they_are_known_as_such(rng):
    truth = rng.integers(2, size=2000)
    votes = from_table(answers(rng, truth, 5, 0.85))
    keys = np.isin(votes.images, list(key_labels(votes, truth)))
    before = engine.run_method(Inputs(votes, np.where(keys, truth, -1)), "auto", {})
    wrong = before.label != truth
    after = engine.run_method(Inputs(votes, np.where(keys | wrong, truth, -1), reviewed=wrong), "auto", {})
    assert np.sum(after.label != truth) <= 2
    assert after.probability.mean() >= before.probability.mean() - 0.01
