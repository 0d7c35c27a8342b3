"""Which rows are the same vote seen again, as in cumulative exports, and which version holds.

A vote is one worker's answer on one image in one slot of an assignment or, with no assignment, at one time.
"""

from enum import IntEnum

import numpy as np

from aggregation.votes import Bools, Floats, Ints


class Status(IntEnum):
    """What the requester made of a vote. The numbers are stored."""

    SUBMITTED = 0
    APPROVED = 1
    REJECTED = 2


def identify(image: Ints, worker: Ints, assignment: Ints, slot: Ints, time: Floats) -> Ints:
    """A number for each row, equal for versions of one vote. `assignment` is a code, 0 for none."""
    pair = image.astype(np.int64) * (int(worker.max(initial=0)) + 1) + worker
    _, identity, size = np.unique(pair, return_inverse=True, return_counts=True)
    del pair
    rows = np.flatnonzero(size[identity] > 1)
    if rows.size:
        when = np.where(assignment[rows] > 0, slot[rows], np.nan_to_num(time[rows], nan=-np.inf))
        keys = (when, assignment[rows], identity[rows])
        order = np.lexsort(keys)
        starts = np.zeros(len(rows), dtype=bool)
        for key in keys:
            key[:] = key[order]
            starts[1:] |= key[1:] != key[:-1]
        del keys, when, key  # A cumulative export repeats every row, and this is its import's peak of memory.
        identity[rows[order]] = len(size) + np.cumsum(starts)
    return identity


def current(identity: Ints, status: Ints) -> Bools:
    """Whether each row is its vote's current version: the last row, but a decision outlasts "submitted".

    So an older export, loaded late, cannot bring a rejected vote back.
    """
    rank = np.arange(len(identity)) + len(identity) * (status != Status.SUBMITTED)
    best = np.full(int(identity.max(initial=0)) + 1, -1)
    np.maximum.at(best, identity, rank)
    return rank == best[identity]
