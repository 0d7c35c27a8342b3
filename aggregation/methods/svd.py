"""Label TAG's other baseline: the leading singular vectors of the images × workers matrix of ±1 votes.

The workers' vector is their weights, and the images' vector is the weighted vote. Workers who are not linked
by shared images get a pair of vectors for each group, as one pair would be zero on all groups but one.
"""

import numpy as np

from aggregation import likeness
from aggregation.evidence import Inputs
from aggregation.methods.base import Fit, Method, most_rounds, tolerance
from aggregation.methods.weighted import first_labels, keep_ties, log_odds, tally
from aggregation.numerics import softmax
from aggregation.votes import Floats, Ints, Votes


def fit(inputs: Inputs, max_iter: int, tol: float) -> Fit:
    votes, expert = inputs.votes, inputs.expert
    signs = votes.by_image(2.0 * votes.choice - 1)
    group = _groups(votes)

    def unit(vector: Floats) -> Floats:
        return vector / np.sqrt(np.bincount(group, vector**2)).clip(min=1e-300)[group]

    # Power iteration, from each worker's agreement with the majority. The uneven nudge keeps the start
    # from being exactly at right angles to the answer.
    agreement = signs.T @ (2.0 * first_labels(votes, expert) - 1)
    weight = unit(agreement + 1e-3 / np.sqrt(np.arange(len(group)) + 2))
    rounds, converged = 0, False
    while rounds < max_iter and not converged:
        before, weight = weight, unit(signs.T @ (signs @ weight))
        rounds += 1
        converged = bool(np.abs(weight - before).max() < tol)

    # A singular vector has no sign of its own: take the one that agrees with the majority more often.
    side = np.sign(signs @ weight)
    lead = np.sign(votes.counts[:, 1] - votes.counts[:, 0])
    image_group = group[votes.worker[signs.indptr[:-1]]]
    flip = np.where(np.bincount(image_group, side * lead) < 0, -1, 1)
    weight, side = weight * flip[group], side * flip[image_group]

    # Nor has it a scale. The one that best fits the workers' log-odds gives the probabilities.
    total = np.bincount(votes.worker)
    right = (total + signs.T @ side) / 2
    fitted = np.bincount(group, total * weight * log_odds(right, total, 2))
    weight = weight * (np.abs(fitted) / np.bincount(group, total * weight**2).clip(min=1e-300))[group]
    weights = weight[votes.worker]
    workers = {"weight": weight, "accuracy": (right + 0.5) / (total + 1)}
    return keep_ties(votes, expert, Fit(softmax(tally(votes, weights)), weights, workers, rounds, converged))


def _groups(votes: Votes) -> Ints:
    """A number for each worker, equal for those whom a chain of shared images links."""
    same_image = votes.image[1:] == votes.image[:-1]
    return likeness.groups(len(votes.workers), votes.worker[1:][same_image], votes.worker[:-1][same_image])


METHOD = Method(
    "svd",
    "Finds workers' weights from the vote matrix's leading singular vector. A baseline that needs most "
    "workers to vote on most images.",
    fit,
    (most_rounds(1000), tolerance(1e-8)),
    binary=True,
)
