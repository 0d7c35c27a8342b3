"""After the key images: which images the expert should label next, and when to stop."""

import numpy as np

from aggregation import contentious
from aggregation.inputs import Rows
from aggregation.likeness.neighbours import squared_distances, standardised
from aggregation.votes import Bools, Floats, Ints

COUNT = 16
#: A round that changes at most this share of the other labels has taught nothing that matters.
SETTLED = 0.002
#: Two images look alike if so small a share of all pairs is as close.
_ALIKE = 0.01
#: How many candidates, earlier key images and random images are compared for that.
_COMPARED = 500


def next_round(
    counts: Ints,
    probabilities: Floats,
    exclude: Bools,
    count: int = COUNT,
    *,
    lesson: Floats | None = None,
    features: Rows | None = None,
) -> Ints:
    """Up to `count` images outside `exclude`, from the votes per choice and a run's probabilities.

    The run's labels take turns, each giving the image with the greatest `lesson`. A method that gives none
    goes on by contention. With `features`, an image is passed over if it looks like one that is in the round
    or excluded, unless the round cannot be filled otherwise.
    """
    if features is None:
        return _in_turn(counts, probabilities, exclude, count, lesson)
    # `contentious.choose` sorts what it chose by contention, so only a round's own length shows its turns.
    best = _in_turn(counts, probabilities, exclude, count, lesson)
    more = _in_turn(counts, probabilities, exclude, count + _COMPARED, lesson)
    candidates = np.concatenate([best, more[~np.isin(more, best)]])
    return _unlike(candidates, np.flatnonzero(exclude), features, count)


def _in_turn(counts: Ints, probabilities: Floats, exclude: Bools, count: int, lesson: Floats | None) -> Ints:
    if lesson is None:
        return contentious.choose(counts, count, exclude)
    ranked = np.argsort(-lesson, kind="stable")
    ranked = ranked[~exclude[ranked]]
    label = probabilities.argmax(axis=1)[ranked]
    turn = np.empty(len(ranked), dtype=np.intp)
    for choice in np.unique(label):
        turn[label == choice] = np.arange(np.count_nonzero(label == choice))
    return ranked[np.argsort(turn, kind="stable")[:count]]


def _unlike(candidates: Ints, earlier: Ints, features: Rows, count: int) -> Ints:
    random = np.random.default_rng(0)
    earlier = random.permutation(earlier)[:_COMPARED]
    sample = features.values[random.permutation(len(features.values))[:_COMPARED]]
    usual = standardised(sample)
    pairs = squared_distances(usual, usual)[np.triu_indices(len(usual), 1)]
    near = np.quantile(pairs, _ALIKE) if len(pairs) else 0

    compared = np.concatenate([candidates, earlier])
    _, places, rows = np.intersect1d(compared, features.images, return_indices=True)
    points = standardised(features.values[rows], sample)
    alike = np.zeros((len(compared), len(compared)), dtype=bool)
    # Features that are equal for whole batches, or for all, say nothing of looks.
    if near > 1e-3:
        alike[np.ix_(places, places)] = squared_distances(points, points) < near
    passed_over = np.count_nonzero(alike[: len(candidates), len(candidates) :], axis=1) > 0
    for place in range(len(candidates)):
        if not passed_over[place]:
            passed_over[place + 1 :] |= alike[place, place + 1 : len(candidates)]
    return candidates[np.argsort(passed_over, kind="stable")[:count]]


def settled(own: int, others: int, images: int) -> bool:
    """Whether labelling has stopped changing labels, when a round changed so many of its own and of other images."""
    return not own and others <= SETTLED * images
