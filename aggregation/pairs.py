"""Cohen's kappa for each pair of workers, on the images that both voted on."""

from dataclasses import asdict
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from aggregation.agreement import Tallies
from aggregation.votes import Floats, Ints, Votes

#: Pairs grow with the square of the workers, so only those with the most votes are compared.
MOST_WORKERS = 500
_CELLS = 2**22


def overall(votes: Votes, ordered: bool = False, tallies: Tallies | None = None) -> dict[str, Any]:
    """The figures of all workers together, as JSON data."""
    found = (tallies or Tallies(votes.image, votes.choice, len(votes.choices))).figures(ordered)
    workers = np.count_nonzero(np.bincount(votes.worker[votes.sizes[votes.image] > 1]))
    return asdict(found) | {"ordered": ordered, "workers": int(workers)}


def report(votes: Votes, ordered: bool = False, most_workers: int = MOST_WORKERS) -> dict[str, Any]:
    """All the figures of agreement, as JSON data. With `ordered`, the choices are a scale in their order."""
    tallies = Tallies(votes.image, votes.choice, len(votes.choices))
    specific, kappa = map(_listed, tallies.by_choice())
    cast = tallies.counts.sum(axis=0).astype(int).tolist()
    compared = busiest(votes, most_workers)
    return {
        **overall(votes, ordered, tallies),
        "choices": [
            {"choice": name, "votes": cast[i], "agreement": specific[i], "kappa": kappa[i]}
            for i, name in enumerate(votes.choices)
        ],
        "workers_in_pairs": len(compared),
        "pairs": pairs(votes, compared, ordered),
    }


def busiest(votes: Votes, count: int) -> Ints:
    """The workers with the most votes on images that have others too, ascending."""
    shared = np.bincount(votes.worker[votes.sizes[votes.image] > 1], minlength=len(votes.workers))
    return np.sort(np.argsort(-shared, kind="stable")[: min(count, np.count_nonzero(shared))])


def pairs(votes: Votes, workers: Ints, ordered: bool = False) -> list[dict[str, Any]]:
    """Those that share an image. With `ordered`, `kappa` has quadratic weights, and two other forms follow."""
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
        distance, step = np.abs(np.arange(size) - np.arange(size)[:, None]) ** power, _CELLS // size
        some = [slice(start, start + step) for start in range(0, len(both), step)]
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
