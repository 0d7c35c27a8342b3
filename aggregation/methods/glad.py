"""GLAD (Whitehill et al., 2009): a vote is right with probability σ(ability × ease).

A worker's ability α is any number, below 0 for an adversary; an image's ease β is positive. α and log β have
the prior N(1, 1), all choices are equally likely beforehand, and wrong votes spread evenly over the other
choices. Each round of EM takes one Fisher-scoring step on all abilities, and one on all eases.
"""

import numpy as np

from aggregation.evidence import Inputs, make_certain
from aggregation.methods.base import Fit, Method, most_rounds, tolerance
from aggregation.numerics import softmax, sums
from aggregation.votes import Floats, Ints

PRIOR_MEAN = 1.0
#: The longest step in a round. Where σ is flat, a full step would overshoot.
STEP = 0.5


def fit(inputs: Inputs, max_iter: int, tol: float) -> Fit:
    votes, expert = inputs.votes, inputs.expert
    images, choices = votes.counts.shape
    image, worker = votes.image.astype(np.intp), votes.worker.astype(np.intp)
    cell = votes.places
    ability, log_ease = np.full(len(votes.workers), PRIOR_MEAN), np.full(images, PRIOR_MEAN)

    def e_step(odds: Floats) -> Floats:
        scores = sums(cell, odds + np.log(choices - 1), images * choices)
        return make_certain(softmax(scores.reshape(images, choices)), expert)

    odds = ability[worker] * np.exp(log_ease)[image]
    truth = e_step(odds)
    rounds, converged = 0, False
    while rounds < max_iter and not converged:
        right = truth.ravel()[cell]
        ease = np.exp(log_ease)[image]
        ability += _step(ability, worker, right, odds, slope=ease)
        skill = ability[worker]
        odds = skill * ease
        log_ease += _step(log_ease, image, right, odds, slope=odds)
        odds = skill * np.exp(log_ease)[image]
        before, truth = truth, e_step(odds)
        rounds += 1
        converged = bool(np.abs(truth - before).max() < tol)

    weights, total = odds + np.log(choices - 1), np.bincount(worker)
    workers = {
        "weight": np.bincount(worker, weights) / total,
        "accuracy": np.bincount(worker, _sigmoid(odds)) / total,
        "ability": ability,
    }
    return Fit(truth, weights, workers, rounds, converged)


def _step(value: Floats, owner: Ints, right: Floats, odds: Floats, slope: Floats) -> Floats:
    """A step for parameters that each own some votes, whose `odds` change with them at the rate `slope`."""
    expected = _sigmoid(odds)
    gradient = np.bincount(owner, (right - expected) * slope) - (value - PRIOR_MEAN)
    information = np.bincount(owner, expected * (1 - expected) * slope * slope) + 1
    return np.clip(gradient / information, -STEP, STEP)


def _sigmoid(odds: Floats) -> Floats:
    # Several times faster than SciPy's expit, and it cannot overflow.
    return 0.5 + 0.5 * np.tanh(0.5 * odds)


METHOD = Method(
    "glad",
    "Learns each worker's ability and each image's difficulty (GLAD). Use it when some images are much "
    "harder than others.",
    fit,
    (most_rounds(), tolerance(1e-3)),
)
