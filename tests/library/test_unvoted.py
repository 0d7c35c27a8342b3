"""Images with no vote, and synsets with none at all."""

import numpy as np
import pytest

from aggregation import aggregate, next_votes, priorities
from aggregation.evidence.inputs import Inputs
from aggregation.methods import METHODS
from aggregation.quality import workers
from aggregation.quality.agreement import agreement_of_counts
from aggregation.votes import build
from tests.library.crowds import make, random_crowd

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
EXTRA = ["a", "i0105", "z"]


@pytest.mark.parametrize("name", METHODS)
def test_images_with_no_vote_change_nothing_and_get_only_the_experts_label(name):
    votes = make(random_crowd(0)[0])
    plain, result = aggregate(votes, name), aggregate(votes.with_images(EXTRA), name, {"a": "yes"})
    assert result.labels == plain.labels | ({} if name == "majority" else {"a": "yes"})
    np.testing.assert_allclose(result.probabilities[result.votes.voted], plain.probabilities)
    assert not result.tie[~result.labelled].any()
    assert {"i0105", "z"} <= set(next_votes(result, 3))
    one, other = (workers.profile_workers(r, Inputs.of(r.votes).expert).workers for r in (plain, result))
    np.testing.assert_equal(one, other)


@pytest.mark.parametrize("name", METHODS)
def test_a_synset_with_no_vote_at_all(name):
    votes = build(["b", "a"], [], ["no", "yes"], [], [], [], keep_images=True)
    result = aggregate(votes, name, {"b": "yes"})
    assert result.labels == ({} if name == "majority" else {"b": "yes"})
    assert len(workers.profile_workers(result, np.array([-1, 1])).workers["votes"]) == 0
    assert (agreement_of_counts(votes.counts).raw, agreement_of_counts(votes.counts).alpha) == (0, None)


def test_building_can_keep_images_with_no_vote():
    votes = build(["c", "a", "b"], ["w"], ["no", "yes"], [0, 1], [0, 0], [1, 0], keep_images=True)
    assert (votes.images, votes.counts.tolist()) == (["a", "b", "c"], [[1, 0], [0, 0], [0, 1]])
    assert priorities.most_contentious(votes.counts).tolist() == [0, 2]


def described(truth, voted, strength, seed=0, **evidence):
    """Three workers agree on the first images, and all images have features that tell so much of the truth."""
    rng, size, choices = np.random.default_rng(seed), len(truth), max(truth.max() + 1, 2)
    keys, image = [f"{i:03}" for i in range(size)], np.repeat(np.arange(voted), 3)
    names = [f"c{i}" for i in range(choices)]
    votes = build(keys, list("abc"), names, image, np.arange(3 * voted) % 3, truth[image], keep_images=True)
    rows = rng.normal(size=(choices, 16))[truth] * strength + rng.normal(size=(size, 16))
    return aggregate(votes, **(evidence or {"features": dict(zip(keys, rows, strict=True))}))


@pytest.mark.parametrize(
    ("truth", "voted", "strength", "reason"),
    [
        (np.arange(300) % 10, 0, 2, "at least two choices"),
        (np.arange(200) // 100, 30, 2, "at least two choices"),
        (np.arange(200) % 2, 40, 0, "does not foretell"),
        (np.arange(200) % 10, 40, 0, "does not foretell"),
        (np.arange(400) % 20 // 19, 200, 0, "does not foretell"),
    ],
)
def test_no_evidence_gives_no_label(truth, voted, strength, reason):
    result = described(truth, voted, strength)
    assert len(result.labels) == len(result.to_frame()) == voted and not result.tie[voted:].any()
    assert result.findings["pictures"]["unvoted"] == 0
    assert any(f"({len(truth) - voted})" in note and reason in note for note in result.notes)


@pytest.mark.parametrize("seed", range(5))
def test_features_that_could_not_be_checked_are_never_sure(seed):
    noise, telling = (described(np.arange(200) % 2, *how, seed) for how in ((10, 0), (40, 2)))
    assert noise.probability[10:].max() <= 0.75 < np.median(telling.probability[40:])
    assert telling.labelled.all()


def test_predictions_need_no_vote_unless_they_are_even():
    result = described(np.arange(2), 0, 0, predictions={"000": [0.5, 0.5], "001": [0.02, 0.98]})
    assert result.labels == {"001": "c1"}
