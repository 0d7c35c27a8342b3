"""Images with no vote, and synsets with none at all."""

import numpy as np
import pytest

from aggregation import aggregate, contentious, next_votes, workers
from aggregation.agreement import agreement
from aggregation.inputs import Inputs
from aggregation.methods import METHODS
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
    one, other = (workers.profile(r, Inputs.of(r.votes).expert).workers for r in (plain, result))
    np.testing.assert_equal(one, other)


@pytest.mark.parametrize("name", METHODS)
def test_a_synset_with_no_vote_at_all(name):
    votes = build(["b", "a"], [], ["no", "yes"], [], [], [], keep_images=True)
    result = aggregate(votes, name, {"b": "yes"})
    assert result.labels == ({} if name == "majority" else {"b": "yes"})
    assert len(workers.profile(result, np.array([-1, 1])).workers["votes"]) == 0
    assert (agreement(votes.counts).raw, agreement(votes.counts).alpha) == (0, None)


def test_building_can_keep_images_with_no_vote():
    votes = build(["c", "a", "b"], ["w"], ["no", "yes"], [0, 1], [0, 0], [1, 0], keep_images=True)
    assert (votes.images, votes.counts.tolist()) == (["a", "b", "c"], [[1, 0], [0, 0], [0, 1]])
    assert contentious.choose(votes.counts).tolist() == [0, 2]
