"""What to ask next: the images most worth another vote, or an expert's label."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from aggregation import contentious, teaching
from aggregation.errors import InputError
from aggregation.readers import read_votes
from aggregation.result import Result
from aggregation.votes import Floats, Ints, Votes


def next_votes(result: Result, count: int | None = None) -> list[Any]:
    """The images' keys, the most worth another vote first: all of them, or the first `count`."""
    if count is not None:
        _check(count)
    first = order(priority(result.probability, result.votes.sizes, result.labelled))[:count]
    return _keys(result.votes, first)


def key_images(votes: Result | Votes | Any, count: int = contentious.COUNT) -> list[Any]:
    """The keys of the images that an expert should label next.

    Of votes, or anything that `read_votes` takes, they are the most contentious of each majority label. Of a result
    they are those that teach the most, and never one that the expert has judged. A result needs no votes.
    """
    _check(count)
    if isinstance(votes, Result):
        return _keys(votes.votes, key_rows(votes, count))
    votes = votes if isinstance(votes, Votes) else read_votes(votes)
    return _keys(votes, contentious.choose(votes.counts, min(count, len(votes.images))))


def key_rows(result: Result, count: int) -> Ints:
    """`key_images` of a result, as indices."""
    counts, lesson = result.votes.counts, result.expected_gain
    judged = np.zeros(len(counts), dtype=bool) if result.judged is None else result.judged
    if not len(result.votes) and lesson is None:
        shuffled = order(np.zeros(len(counts)))
        return shuffled[~judged[shuffled]][:count]
    if not judged.any() and result.votes.voted.all():
        lesson = None
    return teaching.next_round(counts, result.probabilities, judged, min(count, len(counts)), lesson=lesson)


def _check(count: object) -> None:
    if not isinstance(count, int | np.integer) or count < 0:
        raise InputError(f"count must be a whole number, 0 or more, not {count!r}.")


def _keys(votes: Votes, images: Ints) -> list[Any]:
    return votes.origin.typed("image", [votes.images[image] for image in images.tolist()])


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
