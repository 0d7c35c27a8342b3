"""Each image's nearest neighbours, from a forest of random projection trees (Dasgupta and Freund, 2008).

Only images that share a leaf are compared, so the time grows as n log n. Up to `LEAF` images it is exact.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from aggregation.votes import Ints

Points: TypeAlias = NDArray[np.float32]
#: Points that may be kept as float16, to save memory. They are widened a block at a time.
Stored: TypeAlias = NDArray[np.floating[Any]]

COUNT = 12
LEAF = 1024
_TREES = 8
#: The trees work in so many principal components. What they find is then measured in all dimensions.
_SEARCHED = 96
_SAMPLE = 4000
_BLOCK = 2**22
_ROWS = 2048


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


def principal(points: Stored, count: int) -> NDArray[Any]:
    """The first principal components, by subspace iteration on a sample."""
    random = np.random.default_rng(0)
    sample = points[random.permutation(len(points))[:_SAMPLE]]
    sample = sample - sample.mean(axis=0, dtype=np.float32)
    basis = random.standard_normal((points.shape[1], count + 8), dtype=np.float32)
    for _ in range(4):
        basis = np.linalg.qr(sample.T @ (sample @ basis)).Q
    reduced = sample @ basis
    axes = np.linalg.eigh(reduced.T @ reduced).eigenvectors[:, ::-1]
    directions = basis @ axes[:, :count]
    result = np.empty((len(points), directions.shape[1]), dtype=points.dtype)
    for start in range(0, len(points), _ROWS):
        result[start : start + _ROWS] = points[start : start + _ROWS] @ directions
    return result


def nearest(points: Stored, count: int = COUNT) -> Neighbours:
    """It takes at least two points."""
    count = min(count, len(points) - 1)
    spare = min(2 * count, len(points) - 1)
    if len(points) <= LEAF:
        rows, _ = _within(points, spare)
    else:
        worth_a_copy = points.shape[1] > 1.25 * _SEARCHED
        rows = _search(principal(points, _SEARCHED) if worth_a_copy else points, spare)
    found = Neighbours(np.empty((len(rows), count), rows.dtype), np.empty((len(rows), count), np.float32))
    step = max(1, _BLOCK // 4 // (spare * points.shape[1]))
    for start in range(0, len(points), step):
        block = slice(start, start + step)
        gaps = _wide(points[rows[block]])
        gaps -= _wide(points[block, None])
        distances = np.sqrt(np.einsum("ijk,ijk->ij", gaps, gaps))
        order = np.argsort(distances, axis=1, kind="stable")[:, :count]
        found.rows[block] = np.take_along_axis(rows[block], order, 1)
        found.distances[block] = np.take_along_axis(distances, order, 1)
    return found


def squared_distances(some: Points, others: Points) -> Points:
    """Of each to each, so one side must be small."""
    products = some @ (-2 * others.T)
    products += np.einsum("ij,ij->i", others, others)
    products += np.einsum("ij,ij->i", some, some)[:, None]
    return products


def _wide(points: Stored) -> Points:
    return points.astype(np.float32, copy=False)


def _search(points: Stored, count: int) -> Ints:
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


def _leaves(points: Stored, rows: Ints, random: np.random.Generator) -> Iterator[Ints]:
    """Halves, and halves of those, each time across the line between two random points."""
    if len(rows) <= LEAF:
        yield rows
        return
    one, other = _wide(points[random.choice(rows, 2, replace=False)])
    along = [
        _wide(points[rows[start : start + _ROWS]]) @ (one - other) for start in range(0, len(rows), _ROWS)
    ]
    order = np.argpartition(np.concatenate(along), len(rows) // 2)
    for half in np.array_split(rows[order], [len(rows) // 2]):
        yield from _leaves(points, half, random)


def _within(points: Stored, count: int) -> tuple[Ints, Points]:
    centred = _wide(points) - points.mean(axis=0, dtype=np.float32)
    squares = squared_distances(centred, centred)
    np.fill_diagonal(squares, np.inf)
    places = np.argpartition(squares, count - 1, axis=1)[:, :count]
    return places, np.take_along_axis(squares, places, 1)
