"""Places on a map, where neighbours lie together.

Neighbours attract and random pairs repel, with the forces of UMAP (McInnes, Healy and Melville, 2018) for a = b = 1.
"""

import numpy as np

from aggregation.likeness.neighbours import Neighbours, Points, principal

_STEPS = 300
_PULLS, _PUSHES = 2, 8
#: Stronger than UMAP's, as clusters should be wide enough to select parts of.
_PUSH = 2
_LONGEST = 2.0


def places(points: Points, neighbours: Neighbours) -> Points:
    """Each point's x and y, from 0 to 1."""
    random = np.random.default_rng(0)
    size, count = neighbours.rows.shape
    start = np.zeros((2, size), dtype=np.float32)
    start[: points.shape[1]] = principal(points, 2).T
    at = 5 * start / (start.std() or 1) + random.normal(0, 0.01, start.shape).astype(np.float32)
    firsts = np.arange(size) * count
    shuffled = random.permutation(size)
    for rate in np.linspace(0.5, 0, _STEPS, endpoint=False, dtype=np.float32):
        move = np.zeros_like(at)
        # Nearer neighbours are drawn more often.
        for rank in (count * random.random((_PULLS, size), dtype=np.float32) ** 1.5).astype(np.intp):
            other = neighbours.rows.take(firsts + rank)
            gap = at.take(other, axis=1) - at
            pull = gap / (1 + (gap * gap).sum(axis=0))
            move += pull - [np.bincount(other, along, size).astype(np.float32) for along in pull]
        strangers = np.tile(at.take(shuffled, axis=1), 2)
        for shift in random.integers(size, size=_PUSHES):
            gap = at - strangers[:, shift : shift + size]
            square = (gap * gap).sum(axis=0)
            move += _PUSH * gap / ((0.05 + square) * (1 + square))
        at += rate * move.clip(-_LONGEST, _LONGEST)
    return np.column_stack([_spread(along) for along in at])


def _spread(along: Points) -> Points:
    """Half by place and half by rank, so that a far island does not squeeze all the rest into a corner."""
    rank = np.argsort(np.argsort(along)) / (len(along) - 1)
    return (0.02 + 0.48 * (rank + (along - along.min()) / (np.ptp(along) or 1))).astype(np.float32)
