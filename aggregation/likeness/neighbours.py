"""Each image's nearest neighbours, from USearch's graph (Malkov and Yashunin, 2016). For few images they are exact."""

from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from aggregation.numerics import blocks, principal_axes
from aggregation.votes import Ints

Points: TypeAlias = NDArray[np.float32]
#: Points that may be kept as float16, to save memory. They are widened a block at a time.
Stored: TypeAlias = NDArray[np.floating[Any]]

COUNT = 12
_EXACT_UP_TO = 1024
#: The search works in so many principal components. What it finds is then measured in all dimensions.
_SEARCHED = 128
#: The graph's links for each image, and how many candidates it weighs when it adds or looks up one.
_LINKS, _CANDIDATES = 16, 32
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
    for columns in blocks(values.shape[1], max(len(values), len(like)), _BLOCK):
        known = like[:, columns].astype(np.float64)
        # First to within ±1, where squares cannot overflow.
        size = np.abs(known).max(axis=0).clip(min=1e-300)
        known /= size
        mean, spread = known.mean(axis=0), known.std(axis=0)
        own = known if like is values else values[:, columns] / size
        result[:, columns] = ((own - mean) / np.where(spread > 1e-12, spread, np.inf)).clip(-1e6, 1e6)
    return result


def principal(points: Stored, count: int) -> NDArray[Any]:
    """The first principal components, whose axes are found on a sample."""
    sample = points[np.random.default_rng(0).permutation(len(points))[:_SAMPLE]]
    directions = principal_axes(sample - sample.mean(axis=0, dtype=np.float32), count)
    result = np.empty((len(points), directions.shape[1]), dtype=points.dtype)
    for block in blocks(*points.shape):
        result[block] = points[block] @ directions
    return result


def nearest(points: Stored, count: int = COUNT) -> Neighbours:
    """It takes at least two points."""
    count = min(count, len(points) - 1)
    spare = min(2 * count, len(points) - 1)
    worth_a_copy = len(points) > _EXACT_UP_TO and points.shape[1] > 1.25 * _SEARCHED
    rows = _search(principal(points, _SEARCHED) if worth_a_copy else points, spare)
    _link_copies(points, rows)
    found = Neighbours(np.empty((len(rows), count), rows.dtype), np.empty((len(rows), count), np.float32))
    for block in blocks(len(points), spare * points.shape[1], _BLOCK // 4):
        gaps = points[rows[block]].astype(np.float32, copy=False)
        gaps -= points[block, None].astype(np.float32, copy=False)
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


def _search(points: Stored, count: int) -> Ints:
    """In one thread, because several would build another graph each time."""
    from usearch.index import Index

    size, width = points.shape
    exact = size <= _EXACT_UP_TO
    index = Index(
        ndim=width,
        metric="l2sq",
        dtype="f32",  # Half precision would make ties of near-duplicates, and split their groups.
        connectivity=_LINKS,
        expansion_add=_CANDIDATES,
        expansion_search=_CANDIDATES,
    )
    # Taking alike images together keeps their part of the graph in the processor's cache, which halves the time.
    axes = principal(points, 12)
    batches = np.array_split(np.lexsort((axes > np.median(axes, axis=0)).T[::-1]), -(-size // _ROWS))
    for own in batches:
        index.add(own, points[own], threads=1)
    rows = np.empty((size, count), dtype=np.int32)
    for own in batches:
        found: Any = index.search(points[own], count + 1, threads=1, exact=exact)
        keys = np.array(found.keys)
        # A search that misses the image itself went astray, and would miss its near-duplicates too.
        for place in np.flatnonzero((found.counts <= count) | (found.distances[:, 0] > 0)):
            keys[place] = index.search(points[own[place]], count + 1, threads=1, exact=True).keys
        # Among many copies an image need not find itself.
        others_first = np.argsort(keys == own[:, None], axis=1, kind="stable")
        rows[own] = np.take_along_axis(keys, others_first[:, :count], 1)
    return rows


def _link_copies(points: Stored, rows: Ints) -> None:
    """Each exact copy's first neighbour becomes the first of its kind. In the graph, hundreds fall into islands."""
    firsts: dict[int, int] = {}
    for place, (point, own) in enumerate(zip(points, rows, strict=True)):
        if (first := firsts.setdefault(hash(point.tobytes()), place)) != place:
            own[own == first] = own[0]
            own[0] = first
