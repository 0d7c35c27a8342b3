"""Crowds in which most images have one vote, and crowds with many choices."""

import tracemalloc

import numpy as np
import pytest

from aggregation import aggregate
from aggregation.methods import METHODS
from aggregation.votes import build
from tests.library.crowds import skilled

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


@pytest.mark.parametrize("choices", [2, 5, 40])
def test_with_one_vote_an_image_every_vote_stands_and_is_not_sure(choices):
    # Workers' shares of each answer differ widely, and the first choice is far the commonest.
    votes, _ = skilled(choices, 600, 1, prevalence=0.25 ** np.minimum(np.arange(choices), 2), bias=0.5)
    result = aggregate(votes)
    assert np.array_equal(result.label, votes.choice)
    assert result.probability.max() < 0.9


@pytest.mark.parametrize("seed", range(3))
def test_a_little_overlap_does_no_harm(seed):
    votes, truth = skilled(2, 600, np.where(np.arange(600) % 10, 1, 3), seed, prevalence=[4, 1], bias=0.3)
    assert np.mean(aggregate(votes).label == truth) >= np.mean(votes.majority == truth) - 0.01


def test_the_expert_exposes_a_worker_who_meets_nobody():
    votes, truth = skilled(2, 600, 1, skill=[0.95, 0.95, 0.02])
    expert = {key: votes.choices[label] for key, label in zip(votes.images[:120], truth, strict=False)}
    assert (
        np.mean(votes.majority == truth) < 0.7 < 0.9 < np.mean(aggregate(votes, expert=expert).label == truth)
    )


@pytest.mark.parametrize("name", METHODS)
def test_every_method_says_what_is_missing(name):
    def note(sizes, expert=None):
        notes = aggregate(skilled(2, 30, sizes)[0], name, expert).notes
        return " ".join(note for note in notes if "overlap" in note)

    assert note(1).startswith(
        "There is no overlap: no image has more than one vote, and none has an expert label."
    )
    little = note([1] * 27 + [3] * 3, {"i00000": "c0000"})
    assert little.startswith("There is little overlap: 27 of 30 images have only one vote. ")
    assert not note(2)


def test_many_choices_beat_the_majority_and_can_be_believed():
    votes, truth = skilled(100, 1500, 3, skill=np.linspace(0.2, 0.95, 20))
    result = aggregate(votes)
    right = np.mean(result.label == truth)
    assert right >= np.mean(votes.majority == truth) + 0.04
    # `auto` leaves room for mistakes that workers share, and these simulated ones share none.
    assert right - 0.15 <= result.probability.mean() <= right
    assert np.mean(aggregate(votes, "sens-spec").label == truth) >= np.mean(votes.majority == truth) - 0.02


@pytest.mark.parametrize("name", ["auto", "sens-spec", "contested-em"])
def test_confusion_matrices_are_built_only_when_asked_for(name):
    votes, _ = skilled(100, 300, 3, skill=np.full(300, 0.7))
    tracemalloc.start()
    try:
        result = aggregate(votes, name)
        assert "confusion" in result.workers
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    confusion = result.workers["confusion"]
    assert confusion.shape == (len(votes.workers), 100, 100)
    assert peak < confusion.nbytes / 3
    np.testing.assert_allclose(confusion.sum(axis=2), 1)
    assert np.median(confusion[votes.worker, result.label[votes.image], votes.choice]) > 0.2


def test_second_votes_that_follow_the_first_do_no_harm():
    votes, truth = skilled(2, 900, 2, prevalence=[3, 2])
    # Only a first vote for the rarer choice is checked, as when votes are bought by doubt.
    kept = np.repeat(votes.choice[::2] == 1, 2) | (np.arange(len(votes)) % 2 == 0)
    few = build(
        votes.images, votes.workers, votes.choices, votes.image[kept], votes.worker[kept], votes.choice[kept]
    )
    assert np.mean(aggregate(few).label == truth) >= np.mean(votes.choice[::2] == truth)
