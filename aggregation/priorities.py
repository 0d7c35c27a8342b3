"""Which images to ask about first: the expert's key images and further rounds, and the crowd's next votes."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from aggregation.evidence import Inputs, Rows
from aggregation.likeness import squared_distances, standardised
from aggregation.numerics import descending, rank_in_group
from aggregation.votes import Bools, Floats, Ints

if TYPE_CHECKING:
    from aggregation.methods import Result

#: How many key images the expert gets at first, and how many in each further round.
KEY_COUNT, ROUND_COUNT = 32, 16
#: A round that changes at most this share of the other labels has taught nothing that matters.
SETTLED = 0.002
#: Two images look alike if so small a share of all pairs is as close.
_ALIKE = 0.01
#: How many candidates, earlier key images and random images are compared for that.
_COMPARED = 500
#: With no votes, so many images are put in order, out of the most doubtful, so that each start of that is a round.
_PLANNED = 128
#: `round_pool` takes so many images: half the most instructive, and half at random.
POOL = 3000


def contention(counts: Ints) -> Ints:
    """Each image's number of disagreeing pairs of votes. With two choices that is yes × no."""
    counts = counts.astype(np.int64)
    return (counts.sum(axis=1) ** 2 - (counts**2).sum(axis=1)) // 2


def most_contentious(counts: Ints, count: int = KEY_COUNT, exclude: Bools | None = None) -> Ints:
    """Up to `count` images, from their votes per choice (images × choices, images in key order).

    The majority labels take turns, each giving its most contentious image, so a side that runs short is
    filled from the others. Equals go by key. An image with no vote is never chosen.
    """
    ranked = _ranked(counts, exclude)
    return ranked[np.sort(_in_turns(counts.argmax(axis=1)[ranked], count))]


def next_contentious(counts: Ints, image: int, exclude: Bools) -> int | None:
    """The next most contentious image with the same majority as `image`, or else with any."""
    ranked = _ranked(counts, exclude)
    same_side = ranked[counts.argmax(axis=1)[ranked] == counts[image].argmax()]
    pool = same_side if same_side.size else ranked
    return int(pool[0]) if pool.size else None


def _ranked(counts: Ints, exclude: Bools | None) -> Ints:
    ranked = descending(contention(counts))
    ranked = ranked[counts.sum(axis=1)[ranked] > 0]
    return ranked if exclude is None else ranked[~exclude[ranked]]


def vote_priority(probability: ArrayLike, votes: ArrayLike, labelled: ArrayLike = True) -> Floats:
    """What another vote on each image is worth, from 0 to 1, given its label's probability and its votes.

    Doubt counts for less the more votes have failed to settle it, or hopeless images would take the whole
    budget. An image with no label is all doubt.
    """
    return np.where(labelled, 1 - np.asarray(probability), 1.0) / np.sqrt(1 + np.asarray(votes))


def by_priority(priorities: Floats) -> Ints:
    """Indices from the highest priority down. Equals come in a fixed shuffle, since keys often sort by class."""
    shuffled = np.random.default_rng(0).permutation(len(priorities))
    return shuffled[descending(priorities[shuffled])]


def key_rows(result: "Result", count: int) -> Ints:
    """`key_images` of a result, as indices."""
    counts, lesson = result.votes.counts, result.expected_gain
    judged = np.zeros(len(counts), dtype=bool) if result.judged is None else result.judged
    if not len(result.votes) and lesson is None:
        shuffled = by_priority(np.zeros(len(counts)))
        return shuffled[~judged[shuffled]][:count]
    if not judged.any() and result.votes.voted.all():
        lesson = None
    return next_round(counts, result.probabilities, judged, min(count, len(counts)), lesson=lesson)


def next_round(
    counts: Ints,
    probabilities: Floats,
    exclude: Bools,
    count: int = ROUND_COUNT,
    *,
    lesson: Floats | None = None,
    features: Sequence[Rows] = (),
) -> Ints:
    """Up to `count` images outside `exclude`, from the votes per choice and a run's probabilities.

    The run's labels take turns, each giving the image with the greatest `lesson`. A method that gives none
    goes on by contention. With `features`, an image is passed over if it looks like one that is in the round
    or excluded, unless the round cannot be filled otherwise.
    With no votes at all, `lesson` comes from `lessons`, and is the order itself.
    """

    def first(count: int) -> Ints:
        if lesson is None:
            return most_contentious(counts, count, exclude)
        ranked = descending(lesson)
        ranked = ranked[~exclude[ranked]]
        return ranked[_in_turns(probabilities.argmax(axis=1)[ranked], count)] if voted else ranked[:count]

    voted = counts.any()
    if not features or not voted:
        return first(count)
    # `most_contentious` sorts what it chose by contention, so only a round's own length shows its turns.
    best, more = first(count), first(count + _COMPARED)
    candidates = np.concatenate([best, more[~np.isin(more, best)]])
    return _unlike(candidates, np.flatnonzero(exclude), features[0], count)


def doubt(probabilities: Floats) -> Floats:
    """From 0, where an image's best choice is certain, to 1, where the next is as likely."""
    second, best = np.partition(probabilities, -2, axis=1)[:, -2:].T
    return 1 - (best - second)


def lessons(probabilities: Floats, points: Floats, inputs: Inputs) -> Floats:
    """What a label on each image would teach when there are no votes. `points` are the images' unit vectors.

    The best is a doubtful image among many doubtful look-alikes. But doubt that comes from bad names is no guide,
    and doubtful images cannot show whether the sure ones are right. So the first round is of typical
    images, and each later one has a random image.
    """
    known = inputs.known
    worth = np.where(inputs.described & ~known, doubt(probabilities) + 1e-6, 0) / 2
    shuffled = np.random.default_rng(0).permutation(len(worth))
    shuffled = shuffled[worth[shuffled] > 0]
    ranked = shuffled[descending(worth[shuffled])][:_COMPARED]
    doubtful = _Claims(points, ranked, worth[ranked])
    typical = _Claims(points, shuffled[:_COMPARED], np.ones(len(ranked)))
    random, tested = iter(shuffled), np.count_nonzero(known & ~inputs.is_reviewed)
    for image in np.flatnonzero(known)[:ROUND_COUNT]:
        typical.meet(image)
    for place in range(min(_PLANNED, len(shuffled))):
        number = tested + place + 1
        if number <= ROUND_COUNT:
            image = typical.best(worth < 1)
        elif number % ROUND_COUNT:
            image = doubtful.best(worth < 1)
        else:
            image = next(image for image in random if worth[image] < 1)
        worth[image] = 2 - place / _PLANNED
        doubtful.meet(image)
        typical.meet(image)
    return worth


class _Claims:
    """Some images' claims to a label. A label on one image meets those of its look-alikes too."""

    def __init__(self, points: Floats, images: Ints, claims: Floats) -> None:
        self.points, self.images, self.claims = points, images, claims.astype(np.float32)
        self.own = points[images]
        self.alike = (self.own @ self.own.T).clip(min=0) ** 2

    def best(self, free: Bools) -> int:
        gain = self.claims * np.sqrt(self.alike @ self.claims)
        return int(self.images[np.where(free[self.images], gain, -1).argmax()])

    def meet(self, image: int) -> None:
        self.claims *= 1 - (self.own @ self.points[image]).clip(0, 1) ** 2


def round_pool(lesson: Floats, labelled: Bools, size: int = POOL) -> Ints:
    """The labelled images and `size` others, in order: enough to pick the next round from, however many there are."""
    others = np.random.default_rng(0).permutation(np.flatnonzero(~labelled))
    best = descending(lesson[others])[: size // 2]
    chosen = [np.flatnonzero(labelled), others[best], np.delete(others, best)[: size - len(best)]]
    return np.sort(np.concatenate(chosen))


def _in_turns(labels: Ints, count: int) -> Ints:
    """The first places in a ranking of images with these labels, if the labels take turns."""
    return np.argsort(rank_in_group(labels), kind="stable")[:count]


def _unlike(candidates: Ints, earlier: Ints, features: Rows, count: int) -> Ints:
    random = np.random.default_rng(0)
    earlier = random.permutation(earlier)[:_COMPARED]
    sample = features.values[random.permutation(len(features.values))[:_COMPARED]]
    usual = standardised(sample)
    pairs = squared_distances(usual, usual)[np.triu_indices(len(usual), 1)]
    near = np.quantile(pairs, _ALIKE) if len(pairs) else 0

    compared = np.concatenate([candidates, earlier])
    places, values = features.among(compared)
    points = standardised(values, sample)
    alike = np.zeros((len(compared), len(compared)), dtype=bool)
    # Features that are equal for whole batches, or for all, say nothing of looks.
    if near > 1e-3:
        alike[np.ix_(places, places)] = squared_distances(points, points) < near
    passed_over = np.count_nonzero(alike[: len(candidates), len(candidates) :], axis=1) > 0
    for place in range(len(candidates)):
        if not passed_over[place]:
            passed_over[place + 1 :] |= alike[place, place + 1 : len(candidates)]
    return candidates[np.argsort(passed_over, kind="stable")[:count]]


def has_settled(own: int, others: int, images: int) -> bool:
    """Whether labelling has stopped changing labels, when a round changed so many of its own and of other images."""
    return not own and others <= SETTLED * images
