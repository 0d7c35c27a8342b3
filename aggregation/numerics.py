"""Array operations that several models share."""

from collections.abc import Iterator
from functools import reduce

import numpy as np
from scipy import linalg, sparse

from aggregation.votes import Bools, Floats, Ints


def descending(values: Floats | Ints) -> Ints:
    """Indices from the greatest value down. Equals keep their order."""
    return np.argsort(-values, kind="stable")


def numbered(keys: Ints) -> Ints:
    """Each key's rank among the distinct ones."""
    return np.unique(keys, return_inverse=True)[1]


def rank_in_group(group: Ints) -> Ints:
    """For each entry, how many of its group come before it."""
    order, rank = np.argsort(group, kind="stable"), np.empty(len(group), dtype=np.intp)
    rank[order] = np.arange(len(group)) - np.searchsorted(group[order], group[order])
    return rank


def sums(owner: Ints, values: Floats | Ints | Bools, size: int = 0) -> Floats:
    """The sum of the values that each index owns."""
    return np.bincount(owner, values, size).astype(np.float64, copy=False)


def summing(group: Ints, groups: int) -> sparse.csc_array:
    """The matrix that sums rows by their group."""
    ones = np.ones(len(group), dtype=np.float32)
    return sparse.csc_array((ones, group, np.arange(len(group) + 1)), shape=(groups, len(group)))


def blocks(count: int, width: int, numbers: int = 500_000) -> Iterator[slice]:
    """Slices of `count` rows that each hold about so many numbers, to bound the memory of a step."""
    step = max(1, numbers // max(1, width))
    return (slice(start, start + step) for start in range(0, count, step))


def normalised(array: Floats) -> Floats:
    """With sums of 1 along the last axis. A product sums a short one faster than NumPy's reductions do."""
    return array / (array @ np.ones(array.shape[-1], dtype=array.dtype))[..., None]


def softmax(scores: Floats) -> Floats:
    """Log-weights to probabilities along the last axis. It overwrites `scores`."""
    rows = scores.reshape(-1, scores.shape[-1])
    # Unless many votes meet on an image, nothing can overflow or vanish, and rows need no shifting.
    safe = 300 if rows.dtype == np.float64 else 70
    if rows.min(initial=0) < -safe or rows.max(initial=0) > safe:
        rows -= (rows.max(axis=1) if rows.shape[1] > 16 else reduce(np.maximum, rows.T))[:, None]
    np.exp(rows, out=rows)
    rows /= (rows @ np.ones(rows.shape[1], dtype=rows.dtype))[:, None]
    return rows.reshape(scores.shape)


def principal_axes(rows: Floats, count: int) -> Floats:
    """Columns × axes of rows with mean 0, by a randomised SVD (Halko, Martinsson and Tropp, 2011)."""
    basis = np.random.default_rng(0).standard_normal((rows.shape[1], count + 32), dtype=np.float32)
    for _ in range(3):
        basis = linalg.qr(rows.T @ (rows @ basis), mode="economic")[0]
    inside = rows @ basis
    return basis @ linalg.svd(inside.T @ inside)[0][:, :count]
