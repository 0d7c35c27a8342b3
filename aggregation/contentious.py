"""The images that are worth an expert's minute: the most contentious, spread over the majority labels."""

import numpy as np

from aggregation.votes import Bools, Ints

COUNT = 32


def contention(counts: Ints) -> Ints:
    """Each image's number of disagreeing pairs of votes. With two choices that is yes × no."""
    counts = counts.astype(np.int64)
    return (counts.sum(axis=1) ** 2 - (counts**2).sum(axis=1)) // 2


def choose(counts: Ints, count: int = COUNT, exclude: Bools | None = None) -> Ints:
    """Up to `count` images, from their votes per choice (images × choices, images in key order).

    The majority labels take turns, each giving its most contentious image, so a side that runs short is
    filled from the others. Equals go by key. An image with no vote is never chosen.
    """
    ranked = _ranked(counts, exclude)
    side = counts.argmax(axis=1)[ranked]
    by_side = np.argsort(side, kind="stable")
    turn = np.empty(len(ranked), dtype=np.int64)
    turn[by_side] = np.arange(len(ranked)) - np.searchsorted(side[by_side], side[by_side])
    return ranked[np.sort(np.argsort(turn, kind="stable")[:count])]


def replacement(counts: Ints, image: int, exclude: Bools) -> int | None:
    """The next most contentious image with the same majority as `image`, or else with any."""
    ranked = _ranked(counts, exclude)
    same_side = ranked[counts.argmax(axis=1)[ranked] == counts[image].argmax()]
    pool = same_side if same_side.size else ranked
    return int(pool[0]) if pool.size else None


def _ranked(counts: Ints, exclude: Bools | None) -> Ints:
    ranked = np.argsort(-contention(counts), kind="stable")
    ranked = ranked[counts.sum(axis=1)[ranked] > 0]
    return ranked if exclude is None else ranked[~exclude[ranked]]
