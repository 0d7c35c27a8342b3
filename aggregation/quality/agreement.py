"""How much a crowd agrees with itself: pairwise agreement, Krippendorff's alpha, Fleiss' and Cohen's kappa.

The intervals say how a figure would vary if the same workers voted on other images of the same kind.
"""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from scipy.sparse import csr_array, diags_array
from scipy.special import stdtrit

from aggregation.numerics import blocks, descending, numbered
from aggregation.priorities import contention
from aggregation.votes import Floats, Ints, Votes

#: Pairs grow with the square of the workers, so only those with the most votes are compared.
MOST_WORKERS = 500


@dataclass(frozen=True)
class Agreement:
    #: The share of votes that side with their image's majority.
    raw: float
    #: Krippendorff's alpha for nominal data, or None where it is undefined.
    alpha: float | None
    #: Why alpha is undefined.
    reason: str = ""


def agreement_of_counts(counts: Ints) -> Agreement:
    """From the votes per choice, as images × choices. Only images with two votes or more can disagree."""
    if not counts.any():
        return Agreement(0.0, None, "there are no votes")
    paired = counts[counts.sum(axis=1) > 1]
    if not paired.size:
        return Agreement(1.0, None, "no image has more than one vote")
    votes = paired.sum(axis=1)
    raw = float(paired.max(axis=1).sum() / votes.sum())
    expected = int(contention(paired.sum(axis=0, keepdims=True))[0]) / (int(votes.sum()) - 1)
    if not expected:
        return Agreement(raw, None, "every vote that can be compared is the same")
    return Agreement(raw, 1 - float(np.sum(contention(paired) / (votes - 1))) / expected)


@dataclass(frozen=True)
class Figure:
    """An estimate with its 95% interval. What is undefined is None."""

    value: float | None = None
    low: float | None = None
    high: float | None = None


@dataclass(frozen=True)
class Figures:
    #: The images with two votes or more. No other can show agreement, so no other is used.
    images: int
    votes: int
    #: Of those images, the ones whose votes are not all the same.
    split: int
    #: The chance that two of an image's votes are the same, averaged over the images.
    pairwise: Figure = Figure()
    alpha: Figure = Figure()
    fleiss: Figure = Figure()
    #: Why some are undefined.
    reason: str = ""


class Tallies:
    """The votes for each choice on the images that have several, as a sparse images × choices."""

    def __init__(self, image: Ints, choice: Ints, choices: int) -> None:
        several = np.bincount(image)[image] > 1
        row = numbered(image[several])
        shape = row.max(initial=-1) + 1, choices
        self.counts = csr_array((np.ones(len(row)), (row, choice[several])), shape)
        self.sizes = self.counts.sum(axis=1)
        self.shares = diags_array(1 / self.sizes) @ self.counts if len(row) else self.counts
        self._pairs = self.sizes * (self.sizes - 1)
        #: The share of each image's pairs of votes that differ.
        self.differing = (self.sizes**2 - self.counts.power(2).sum(axis=1)) / self._pairs

    def figures(self, ordered: bool = False) -> Figures:
        """With `ordered`, alpha is the ordinal one. The others have no such form."""
        size, votes = len(self.sizes), int(self.sizes.sum())
        if not size:
            return Figures(0, 0, 0, reason="no image has more than one vote")
        mean, split = self.differing.mean(), int(np.count_nonzero(self.differing))
        pairwise = _figure(mean, 1, (self.differing - mean) / size)
        if np.count_nonzero(self.counts.sum(axis=0)) < 2:
            return Figures(size, votes, split, pairwise, reason="every vote that can be compared is the same")
        alpha = (self._ordinal if ordered else self._nominal)(self.sizes / votes, votes / (votes - 1))
        return Figures(size, votes, split, pairwise, alpha, self._nominal(np.full(size, 1 / size)))

    def coincidences(self) -> csr_array:
        """Choices × choices: how often one vote on an image is the row's and another the column's."""
        weighed = diags_array(1 / self._pairs) @ self.counts if len(self.sizes) else self.counts
        return csr_array(weighed.T @ self.counts - diags_array(weighed.sum(axis=0)))

    def by_choice(self) -> tuple[Floats, Floats]:
        """By choice: the chance that another vote agrees with one for it, and Fleiss' kappa. NaN if undefined."""
        chosen = self.shares.sum(axis=0)
        with np.errstate(invalid="ignore", divide="ignore"):
            specific, chance = self.coincidences().diagonal() / chosen, chosen / len(self.sizes)
            kappa = np.where(chance < 1 - 1e-12, (specific - chance) / (1 - chance), np.nan)
        return specific.clip(0, 1), kappa

    def _nominal(self, weights: Floats, correction: float = 1) -> Figure:
        """One less the disagreement within images over that between any two votes. `weights` are the images'."""
        overall = weights @ self.shares
        observed, expected = weights @ self.differing, 1 - overall @ overall
        pull = 2 * observed / expected * overall
        return _figure(observed, expected * correction, self._influence(weights, self.differing, pull))

    def _ordinal(self, weights: Floats, correction: float) -> Figure:
        """Krippendorff's ordinal distance is the squared difference of two choices' middle ranks."""
        overall = weights @ self.shares
        rank = overall.cumsum() - overall / 2
        span = np.ptp(rank[overall > 0])
        rank = (rank - overall @ rank) / span
        mean, unbiased = self.shares @ rank, 2 * self.sizes / (self.sizes - 1)
        within = unbiased * (self.shares @ rank**2 - mean**2).clip(0) * (self.differing > 0)
        observed, expected = weights @ within, 2 * overall @ rank**2
        # A vote also raises the ranks of the choices above it. `slope` is what each rank does to the figure.
        slope = 2 * (rank * ((weights * unbiased) @ self.shares) - (weights * unbiased * mean) @ self.shares)
        slope -= 4 * observed / expected * overall * rank
        pull = (slope[::-1].cumsum()[::-1] - slope / 2) / span - 2 * observed / expected * rank**2
        return _figure(observed, expected * correction, self._influence(weights, within, pull))

    def _influence(self, weights: Floats, within: Floats, pull: Floats) -> Floats:
        """Each image's part in the figure's error. `pull` is a vote's effect through the choices' overall shares."""
        own = within + self.shares @ pull
        return weights * (own - weights @ own)


def _figure(observed: float, expected: float, influence: Floats) -> Figure:
    """1 − observed / expected, with Wilson's interval for a share that has the variance of these influences.

    So the interval is lopsided near 1, as it should be, and has a width even where nobody disagreed.
    """
    value, size = float(1 - observed / expected), len(influence)
    if size < 2:
        return Figure(value)
    variance, binomial = float(influence @ influence) * size / (size - 1), max(observed * (1 - observed), 0)
    shift = stdtrit(size - 1, 0.975) ** 2 * (
        variance / binomial if min(variance, binomial) > 1e-18 else 1 / size
    )
    middle, half = observed + shift / 2, np.sqrt(shift * binomial + shift**2 / 4)
    low, high = (1 - (middle + side * half) / (1 + shift) / expected for side in (1, -1))
    return Figure(value, float(min(max(low, -1), value)), float(max(min(high, 1), value)))


def overall_agreement(votes: Votes, ordered: bool = False, tallies: Tallies | None = None) -> dict[str, Any]:
    """The figures of all workers together, as JSON data."""
    found = (tallies or Tallies(votes.image, votes.choice, len(votes.choices))).figures(ordered)
    workers = np.count_nonzero(np.bincount(votes.worker[votes.sizes[votes.image] > 1]))
    return asdict(found) | {"ordered": ordered, "workers": int(workers)}


def agreement_report(votes: Votes, ordered: bool = False, most_workers: int = MOST_WORKERS) -> dict[str, Any]:
    """All the figures of agreement, as JSON data. With `ordered`, the choices are a scale in their order."""
    tallies = Tallies(votes.image, votes.choice, len(votes.choices))
    specific, kappa = map(_listed, tallies.by_choice())
    cast = tallies.counts.sum(axis=0).astype(int).tolist()
    compared = _busiest(votes, most_workers)
    return {
        **overall_agreement(votes, ordered, tallies),
        "choices": [
            {"choice": name, "votes": cast[i], "agreement": specific[i], "kappa": kappa[i]}
            for i, name in enumerate(votes.choices)
        ],
        "workers_in_pairs": len(compared),
        "pairs": _pairs(votes, compared, ordered),
    }


def _busiest(votes: Votes, count: int) -> Ints:
    """The workers with the most votes on images that have others too, ascending."""
    shared = np.bincount(votes.worker[votes.sizes[votes.image] > 1], minlength=len(votes.workers))
    return np.sort(descending(shared)[: min(count, np.count_nonzero(shared))])


def _pairs(votes: Votes, workers: Ints, ordered: bool = False) -> list[dict[str, Any]]:
    """Cohen's kappa of those who share an image. With `ordered` it has quadratic weights, and two others follow."""
    if len(workers) < 2:
        return []
    size, own = len(votes.choices), np.isin(votes.worker, workers)
    answer = np.searchsorted(workers, votes.worker[own]) * size + votes.choice[own]
    gave = csr_array(
        (np.ones(len(answer)), (answer, votes.image[own])), (len(workers) * size, len(votes.images))
    )
    together = (gave @ gave.T).tocoo()
    once = together.row // size < together.col // size
    (first, mine), (second, theirs) = (
        np.divmod(ends[once].astype(np.int64), size) for ends in together.coords
    )
    both, pair = np.unique(first * len(workers) + second, return_inverse=True)
    count = together.data[once]
    images = np.bincount(pair, count)
    my_totals, their_totals = (csr_array((count, (pair, said)), (len(both), size)) for said in (mine, theirs))

    def kappa(distance: Floats, expected: Floats) -> list[float | None]:
        observed = np.bincount(pair, count * distance) * images
        return _listed(1 - observed / np.where(expected > 0, expected, np.nan))

    def weighted(power: int) -> list[float | None]:
        distance, some = np.abs(np.arange(size) - np.arange(size)[:, None]) ** power, blocks(len(both), size)
        expected = [their_totals[rows].multiply(my_totals[rows] @ distance).sum(axis=1) for rows in some]
        return kappa(distance[mine, theirs], np.concatenate([[], *expected]))

    names = [votes.workers[worker] for worker in workers]
    columns: dict[str, Any] = {
        "workers": [[names[i // len(names)], names[i % len(names)]] for i in both.tolist()],
        "images": images.astype(int).tolist(),
        "agreement": (np.bincount(pair, count * (mine == theirs)) / images).tolist(),
        "kappa": kappa(mine != theirs, images**2 - my_totals.multiply(their_totals).sum(axis=1)),
    }
    if ordered:
        columns |= {"kappa": weighted(2), "linear_kappa": weighted(1), "unweighted_kappa": columns["kappa"]}
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _listed(numbers: Floats) -> list[float | None]:
    return [None if np.isnan(number) else number for number in numbers.tolist()]
