"""Which images are most worth another vote."""

import numpy as np
from numpy.typing import ArrayLike

from aggregation.errors import InputError
from aggregation.result import Result
from aggregation.votes import Floats, Ints


def next_votes(result: Result, count: int | None = None) -> list[str]:
    """The images' keys, the most worth another vote first: all of them, or the first `count`."""
    if count is not None and (not isinstance(count, int | np.integer) or count < 0):
        raise InputError(f"count must be a whole number, 0 or more, not {count!r}.")
    first = order(priority(result.probability, result.votes.sizes, result.labelled))[:count]
    return [result.votes.images[image] for image in first.tolist()]


def priority(probability: ArrayLike, votes: ArrayLike, labelled: ArrayLike = True) -> Floats:
    """What another vote on each image is worth, from 0 to 1, given its label's probability and its votes.

    Doubt counts for less the more votes have failed to settle it, or hopeless images would take the whole
    budget. An image with no label is all doubt.
    """
    return np.where(labelled, 1 - np.asarray(probability), 1.0) / np.sqrt(1 + np.asarray(votes))


def order(priorities: Floats) -> Ints:
    """Indices from the highest priority down. Equals come in a fixed shuffle, since keys often sort by class."""
    shuffled = np.random.default_rng(0).permutation(len(priorities))
    return shuffled[np.argsort(-priorities[shuffled], kind="stable")]
