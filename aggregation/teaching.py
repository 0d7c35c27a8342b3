"""After the key images: which images the expert should label next, and when to stop."""

import numpy as np

from aggregation import contentious
from aggregation.votes import Bools, Floats, Ints

COUNT = 16
#: A round that changes at most this share of the other labels has taught nothing that matters.
SETTLED = 0.002


def next_round(
    counts: Ints, probabilities: Floats, exclude: Bools, count: int = COUNT, *, lesson: Floats | None = None
) -> Ints:
    """Up to `count` images outside `exclude`, from the votes per choice and a run's probabilities.

    The run's labels take turns, each giving the image with the greatest `lesson`. A method that gives none
    goes on by contention.
    """
    if lesson is None:
        return contentious.choose(counts, count, exclude)
    ranked = np.argsort(-lesson, kind="stable")
    ranked = ranked[~exclude[ranked]]
    label = probabilities.argmax(axis=1)[ranked]
    turn = np.empty(len(ranked), dtype=np.intp)
    for choice in np.unique(label):
        turn[label == choice] = np.arange(np.count_nonzero(label == choice))
    return ranked[np.argsort(turn, kind="stable")[:count]]


def settled(changed: int, images: int) -> bool:
    """Whether labelling has stopped changing labels, when a round changed so many of the other images."""
    return changed <= SETTLED * images
