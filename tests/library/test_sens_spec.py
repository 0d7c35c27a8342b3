import numpy as np
import pytest

from aggregation import aggregate
from aggregation.votes import build


def crowd(choices, seed=0, images=40, workers=7):
    rng = np.random.default_rng(seed)
    truth = rng.integers(choices, size=images)
    image, worker = np.nonzero(rng.random((images, workers)) < 0.7)
    right = rng.random(len(image)) < np.linspace(0.4, 0.95, workers)[worker]
    choice = np.where(right, truth[image], rng.integers(choices, size=len(image)))
    keys = [f"{n:03}" for n in range(images)]
    return build(keys, keys[:workers], "abcde"[:choices], image, worker, choice)


def slow(votes, expert, rounds):
    choices = len(votes.choices)
    rows = list(zip(votes.image, votes.worker, votes.choice, strict=True))
    truth = votes.counts / votes.counts.sum(axis=1, keepdims=True)

    def clamp():
        for image, label in expert.items():
            truth[image] = np.eye(choices)[label]

    clamp()
    for _ in range(rounds):
        confusion = np.full((len(votes.workers), choices, choices), 0.25)
        for image, worker, choice in rows:
            confusion[worker, :, choice] += truth[image]
        confusion /= confusion.sum(axis=2, keepdims=True)
        truth[:] = truth.sum(axis=0) + 0.25
        for image, worker, choice in rows:
            truth[image] *= confusion[worker, :, choice]
        truth /= truth.sum(axis=1, keepdims=True)
        clamp()
    return truth, confusion


@pytest.mark.parametrize("choices", [2, 3, 5])
@pytest.mark.parametrize("expert", [{}, {0: 1, 5: 0, 9: 1}])
def test_matches_the_obvious_version(choices, expert):
    votes = crowd(choices)
    named = {votes.images[image]: votes.choices[label] for image, label in expert.items()}
    result = aggregate(votes, "sens-spec", named, max_iter=7, tol=0)
    truth, confusion = slow(votes, expert, 7)
    np.testing.assert_allclose(result.probabilities, truth, atol=1e-10)
    np.testing.assert_allclose(result.workers["confusion"], confusion, atol=1e-10)
    assert (result.iterations, result.converged) == (7, False)


def test_recovers_sensitivity_and_specificity():
    rng = np.random.default_rng(1)
    sensitivity, specificity = np.array([0.95, 0.6, 0.8, 0.9, 0.99]), np.array([0.6, 0.95, 0.8, 0.9, 0.01])
    truth = rng.random(4000) < 0.3
    image, worker = np.nonzero(np.ones((4000, 5)))
    yes = rng.random(len(image)) < np.where(truth[image], sensitivity[worker], 1 - specificity[worker])
    votes = build([f"{n:04}" for n in range(4000)], "abcde", ["no", "yes"], image, worker, yes)
    result = aggregate(votes, "sens-spec")
    assert result.converged
    np.testing.assert_allclose(result.workers["sensitivity"], sensitivity, atol=0.04)
    np.testing.assert_allclose(result.workers["specificity"], specificity, atol=0.04)
    # The last worker says yes to everything.
    assert abs(result.workers["weight"][-1]) < 0.05
    assert result.workers["weight"].argmax() == 3


def test_one_vote_each_way_is_a_tie():
    result = aggregate(build(["x"], ["a", "b"], ["cat", "dog"], [0, 0], [0, 1], [1, 0]), "sens-spec")
    assert result.labels == {"x": "cat"}
    assert result.tie.all()


def test_thousands_of_votes_on_one_image_stay_finite():
    image, worker = np.nonzero(np.ones((6, 3000)))
    votes = build("abcdef", [f"{n:04}" for n in range(3000)], ["no", "yes"], image, worker, image % 2)
    result = aggregate(votes, "sens-spec")
    np.testing.assert_allclose(result.probabilities[:, 1], [0, 1] * 3, atol=1e-12)
    assert np.isfinite(result.weights).all()
