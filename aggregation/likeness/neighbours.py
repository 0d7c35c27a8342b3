"""Each image's nearest neighbours, from a forest of random projection trees (Dasgupta and Freund, 2008).

Only images that share a leaf are compared, so the time grows as n log n. Up to `LEAF` images it is exact.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from aggregation.votes import Ints

Points: TypeAlias = NDArray[np.float32]

COUNT = 12
LEAF = 1024
_TREES = 8
#: The trees work in so many principal components. What they find is then measured in all dimensions.
_SEARCHED = 96
_SAMPLE = 4000
_BLOCK = 2**22


class Neighbours(NamedTuple):
    """Images × neighbours, the nearest first."""

    rows: Ints
    distances: Points


def standardised(values: NDArray[Any], like: NDArray[Any] | None = None) -> Points:
    """Each feature with mean 0 and spread 1, or else as it would be among `like`, so that no unit dominates."""
    like = values if like is None else like
    result = np.empty(values.shape, dtype=np.float32)
    step = max(1, _BLOCK // max(len(values), len(like)))
    for start in range(0, values.shape[1], step):
        columns = slice(start, start + step)
        known = like[:, columns].astype(np.float64)
        # First to within ±1, where squares cannot overflow.
        size = np.abs(known).max(axis=0).clip(min=1e-300)
        known /= size
        mean, spread = known.mean(axis=0), known.std(axis=0)
        own = known if like is values else values[:, columns] / size
        result[:, columns] = ((own - mean) / np.where(spread > 1e-12, spread, np.inf)).clip(-1e6, 1e6)
    return result


def principal(points: Points, count: int) -> Points:
    """The first principal components, by subspace iteration on a sample."""
    random = np.random.default_rng(0)
    sample = points[random.permutation(len(points))[:_SAMPLE]]
    sample = sample - sample.mean(axis=0)
    basis = random.standard_normal((points.shape[1], count + 8), dtype=np.float32)
    for _ in range(4):
        basis = np.linalg.qr(sample.T @ (sample @ basis)).Q
    reduced = sample @ basis
    axes = np.linalg.eigh(reduced.T @ reduced).eigenvectors[:, ::-1]
    return points @ (basis @ axes[:, :count])


def nearest(points: Points, count: int = COUNT) -> Neighbours:
    """It takes at least two points."""
    count = min(count, len(points) - 1)
    spare = min(2 * count, len(points) - 1)
    if len(points) <= LEAF:
        rows, _ = _within(points, spare)
    else:
        rows = _search(principal(points, _SEARCHED) if points.shape[1] > _SEARCHED else points, spare)
    distances = np.empty(rows.shape, dtype=np.float32)
    step = max(1, _BLOCK // 4 // (spare * points.shape[1]))
    for start in range(0, len(points), step):
        gaps = points[rows[start : start + step]] - points[start : start + step, None]
        distances[start : start + step] = np.sqrt(np.einsum("ijk,ijk->ij", gaps, gaps))
    order = np.argsort(distances, axis=1, kind="stable")[:, :count]
    return Neighbours(np.take_along_axis(rows, order, 1), np.take_along_axis(distances, order, 1))


def squared_distances(some: Points, others: Points) -> Points:
    """Of each to each, so one side must be small."""
    products = some @ (-2 * others.T)
    products += np.einsum("ij,ij->i", others, others)
    products += np.einsum("ij,ij->i", some, some)[:, None]
    return products


def _search(points: Points, count: int) -> Ints:
    random = np.random.default_rng(0)
    rows = np.full((len(points), count), -1, dtype=np.int32)
    distances = np.full(rows.shape, np.inf, dtype=np.float32)
    for _ in range(_TREES):
        for leaf in _leaves(points, np.arange(len(points), dtype=np.int32), random):
            places, found = _within(points[leaf], count)
            both = np.hstack([rows[leaf], leaf[places]])
            gaps = np.hstack([distances[leaf], found])
            gaps[:, count:][(both[:, count:, None] == both[:, None, :count]).any(axis=2)] = np.inf
            best = np.argpartition(gaps, count, axis=1)[:, :count]
            rows[leaf], distances[leaf] = np.take_along_axis(both, best, 1), np.take_along_axis(gaps, best, 1)
    return rows


def _leaves(points: Points, rows: Ints, random: np.random.Generator) -> Iterator[Ints]:
    """Halves, and halves of those, each time across the line between two random points."""
    if len(rows) <= LEAF:
        yield rows
        return
    one, other = points[random.choice(rows, 2, replace=False)]
    order = np.argpartition(points[rows] @ (one - other), len(rows) // 2)
    for half in np.array_split(rows[order], [len(rows) // 2]):
        yield from _leaves(points, half, random)


def _within(points: Points, count: int) -> tuple[Ints, Points]:
    centred = points - points.mean(axis=0)
    squares = squared_distances(centred, centred)
    np.fill_diagonal(squares, np.inf)
    places = np.argpartition(squares, count - 1, axis=1)[:, :count]
    return places, np.take_along_axis(squares, places, 1)
