"""The share of labels that are wrong, from blind judgements on a stratified random sample.

Labels are sorted by their doubt and cut into strata that each give an equal part of the sample, so the doubtful
strata are small and sampled densely. Weighting each stratum by its size keeps the estimate unbiased whether or not
the doubts are honest: they only decide how narrow the interval is.

>>> found = share([Stratum(9000, 100, 1), Stratum(1000, 100, 32)])
>>> round(found.value, 3), round(found.low, 3), round(found.high, 3)
(0.041, 0.024, 0.074)
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import betaincinv

from aggregation.audit import TAIL, Estimate
from aggregation.votes import Bools, Floats, Ints

#: Fewer judgements than this say too little about a class's precision or recall to print it.
ENOUGH = 10
_STRATA, _LEAST_PER_STRATUM = 4, 12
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


def draw(doubt: Floats, sample_size: int, rng: np.random.Generator) -> list[Draw]:
    """Plan an audit of labels that are each wrong with the chance `doubt`, by their own account."""
    count = min(sample_size, len(doubt))
    # Shuffled first, so that labels of equal doubt are not cut into strata by synset or key.
    order = rng.permutation(len(doubt))
    if count == len(doubt):
        return [Draw(order, count)]
    order = order[np.argsort(doubt[order], kind="stable")]
    # Neyman's allocation: sample in proportion to the standard deviation, about the root of the risk.
    rate = np.sqrt(_DISTRUST + (1 - _DISTRUST) * doubt[order] / max(float(doubt.mean()), 1e-9))
    ends = (
        np.linspace(0, count, min(_STRATA, max(1, count // _LEAST_PER_STRATUM)) + 1).round().astype(int)[1:]
    )
    cuts = np.searchsorted(np.cumsum(rate) * count / rate.sum(), ends[:-1] - 1e-6) + 1
    # No stratum may hold fewer labels than its part of the sample.
    cuts = np.minimum(cuts, len(doubt) - count + ends[:-1])
    planned = np.diff(ends, prepend=0).tolist()
    return [Draw(rng.permutation(rows), n) for rows, n in zip(np.split(order, cuts), planned, strict=True)]


def share(strata: Sequence[Stratum]) -> Estimate:
    """The share of all labels that would be counted. It has no value while a stratum has no judgement."""
    size, judged, found = np.array(strata, dtype=float).reshape(-1, 3).T
    if not judged.size or not judged.all():
        return Estimate(None, 0.0, 1.0)
    value = float(size @ (found / judged) / size.sum())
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
