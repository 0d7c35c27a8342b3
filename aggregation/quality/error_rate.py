"""The share of labels that are wrong, from blind judgements on a stratified random sample.

Labels fall into the cells of majority vote × method, so that the same sample can compare the two (see `audit.py`).
Large cells are cut into strata by doubt, of which the doubtful ones are small and sampled densely. Weighting each
stratum by its size keeps the estimate unbiased whether or not the doubts are honest: they only decide how narrow the
interval is.

>>> found = estimate_share([Stratum(9000, 100, 1), Stratum(1000, 100, 32)])
>>> round(found.value, 3), round(found.low, 3), round(found.high, 3)
(0.041, 0.024, 0.074)
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import betaincinv

from aggregation.quality.audit import DISAGREEING, TAIL, Estimate
from aggregation.votes import Bools, Floats, Ints

#: Fewer judgements than this say too little about a class's precision or recall to print it.
ENOUGH = 10
#: A cell is cut into up to so many strata, each with at least so many judgements.
_STRATA, _LEAST_PER_STRATUM = 4, 35
#: The least part of a sample that goes to where the method and the majority differ, however rarely they do.
_FOR_COMPARING = 0.2
#: How much of each label's risk is taken to be the same for all, since a method can be confidently wrong.
_DISTRUST = 0.5
#: Each bound imagines one more judgement, this much of which goes its way. At 1 a single stratum gets
#: Clopper and Pearson's interval, which is needlessly wide, and at 0.5 Jeffreys', which can cover too rarely.
_CAUTION = 0.75


class Stratum(NamedTuple):
    size: int
    judged: int
    #: How many of those judged are what is being counted, such as wrong labels.
    found: int


class Draw(NamedTuple):
    #: A stratum's labels in random order. The first `planned` are its sample, and the rest stand in for them.
    order: Ints
    planned: int
    #: The cell that they are in. None if the sample is too small to reach every cell, and so ignores them.
    cell: int | None


def draw_sample(
    doubt: Floats, cell: Ints, size: int, rng: np.random.Generator, *, each: bool = False
) -> list[Draw]:
    """Plan an audit of labels that are each wrong with the chance `doubt`, by their own account.

    `size` is the whole sample's or, with `each`, every cell's.
    """
    # Neyman's allocation: sample in proportion to the standard deviation, about the root of the risk.
    rate = np.sqrt(_DISTRUST + (1 - _DISTRUST) * doubt / max(float(doubt.mean()), 1e-9))
    cells = {number: np.flatnonzero(cell == number) for number in np.unique(cell).tolist()}
    if each:
        planned = {number: min(size, len(rows)) for number, rows in cells.items()}
    elif size < len(cells):
        return [Draw(rng.permutation(len(doubt)), size, None)]
    else:
        planned = _allocate(cells, rate, min(size, len(doubt)))
    return [
        Draw(rng.permutation(rows), count, number)
        for number in cells
        # Shuffled first, so that labels of equal doubt are not cut into strata by synset or key.
        for rows, count in _cut(rng.permutation(cells[number]), rate, planned[number])
    ]


def _allocate(cells: Mapping[int, Ints], rate: Floats, size: int) -> dict[int, int]:
    """How many to judge in each cell: its least, and then one at a time where the sample is thinnest."""
    differing = cells.keys() & DISAGREEING
    least = dict.fromkeys(differing, max(1, int(_FOR_COMPARING * size / max(len(differing), 1))))
    planned = {number: min(len(rows), least.get(number, 1)) for number, rows in cells.items()}
    weight = {number: rate[rows].sum() for number, rows in cells.items()}
    for _ in range(size - sum(planned.values())):
        unfilled = (number for number, rows in cells.items() if planned[number] < len(rows))
        planned[max(unfilled, key=lambda number: weight[number] / (planned[number] + 0.5))] += 1
    return planned


def _cut(rows: Ints, rate: Floats, count: int) -> list[tuple[Ints, int]]:
    """A cell's strata, which each give an equal part of its sample."""
    strata = min(_STRATA, count // _LEAST_PER_STRATUM)
    if strata < 2 or count == len(rows) or rate[rows].max() < 1.2 * rate[rows].min():
        return [(rows, count)]
    rows = rows[np.argsort(rate[rows], kind="stable")]
    ends = np.linspace(0, count, strata + 1).round().astype(int)[1:]
    cuts = np.searchsorted(np.cumsum(rate[rows]) * count / rate[rows].sum(), ends[:-1] - 1e-6) + 1
    # No stratum may hold fewer labels than its part of the sample.
    cuts = np.minimum(cuts, len(rows) - count + ends[:-1])
    return list(zip(np.split(rows, cuts), np.diff(ends, prepend=0).tolist(), strict=True))


def estimate_share(strata: Sequence[Stratum]) -> Estimate:
    """The share of all labels that would be counted. It has no value while a stratum has no judgement."""
    size, judged, found = np.array(strata, dtype=float).reshape(-1, 3).T
    if not judged.size or not judged.all():
        return Estimate(None, 0.0, 1.0)
    value = float((size * found / judged).sum() / size.sum())
    low, high = 1 - _most(size, judged, judged - found), _most(size, judged, found)
    return Estimate(value, min(round(low, 12), value), max(high, value))


def class_share(weights: Floats, right: Bools) -> Estimate | None:
    """A class's precision or recall, from the judgements that bear on it, each standing for `weights` labels.

    Clopper and Pearson's interval at Kish's effective sample size. None if there are too few.
    """
    if len(weights) < ENOUGH:
        return None
    value = float(weights[right].sum() / weights.sum())
    if not (unjudged := float(weights @ (weights - 1))):
        return Estimate(value, value, value)
    effective = weights.sum() ** 2 / unjudged
    hits, misses = effective * value, effective * (1 - value)
    return Estimate(
        value,
        float(betaincinv(hits, misses + 1, TAIL)) if right.any() else 0.0,
        1.0 if right.all() else float(betaincinv(hits + 1, misses, 1 - TAIL)),
    )


def _most(size: Floats, judged: Floats, found: Floats) -> float:
    """The upper bound: that of the beta distribution with the mean and variance of the share, given the sample."""
    total, unjudged = size.sum(), size - judged
    if not unjudged.any() or (found == judged).all():
        return float((found.sum() + unjudged.sum()) / total)
    # A sample with no find in the most thinly sampled stratum must still allow for some there.
    imagined = np.where(np.arange(len(size)) == np.argmax(unjudged / judged), _CAUTION, 0.0)
    trials = judged + imagined + (1 - _CAUTION) / len(size)
    rate = (found + imagined) / trials
    mean = (found.sum() + unjudged @ rate) / total
    variance = (unjudged * (unjudged + trials) * rate * (1 - rate) / (trials + 1)).sum() / total**2
    strength = max(mean * (1 - mean) / variance - 1, 1e-3)
    bound = betaincinv(mean * strength, (1 - mean) * strength, 1 - TAIL)
    return float(min(np.round(bound * total), found.sum() + unjudged.sum()) / total)
