"""The votes, arranged so that a round of EM is two sparse products."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from aggregation.numerics import summing
from aggregation.votes import Floats, Ints, Votes


@dataclass(frozen=True, eq=False)
class Cells:
    """A cell is a worker and a choice that they made at least once, so cells never outnumber votes.

    Every image has a vote.
    """

    votes: Votes
    #: Images × cells, with a 1 for each vote. `cast.indices` is each vote's cell.
    cast: sparse.csr_array
    #: Each cell's worker, choice and number of votes.
    worker: Ints
    choice: Ints
    size: Ints

    @classmethod
    def of(cls, votes: Votes) -> "Cells":
        images, choices = len(votes.images), len(votes.choices)
        possible = len(votes.workers) * choices
        index: type[np.signedinteger] = np.int32 if max(len(votes), possible) < 2**31 else np.int64
        starts = np.zeros(images + 1, dtype=index)
        np.cumsum(votes.sizes, out=starts[1:])
        cell = votes.worker.astype(index) * choices + votes.choice
        size = np.bincount(cell, minlength=possible)
        used = np.flatnonzero(size)
        if len(used) < possible:
            cell = (np.cumsum(size > 0, dtype=index) - 1)[cell]
        cast = sparse.csr_array((np.ones(len(votes)), cell, starts), shape=(images, len(used)))
        return cls(votes, cast, used // choices, used % choices, size[used])

    @cached_property
    def by_cell(self) -> sparse.csc_array:
        """Cells × images: it sums an array over images by cell."""
        return self.cast.T

    @cached_property
    def by_worker(self) -> sparse.csc_array:
        """Workers × cells: it sums an array over cells by worker."""
        return summing(self.worker, len(self.votes.workers))

    @cached_property
    def by_choice(self) -> sparse.csc_array:
        return summing(self.choice, len(self.votes.choices))

    @cached_property
    def shares(self) -> Floats:
        """Each image's share of votes for each choice."""
        return self.votes.counts / self.votes.sizes[:, None]

    @cached_property
    def share_sums(self) -> Floats:
        return np.einsum("ik->k", self.shares)

    @cached_property
    def guesses(self) -> Floats:
        """Each choice's share of the votes, and never quite 0."""
        return (self.by_choice @ self.size + 1 / len(self.votes.choices)) / (len(self.votes) + 1)

    @cached_property
    def level(self) -> Ints:
        """How many votes each image drew, in doublings, numbered without gaps."""
        level = np.round(np.log2(self.votes.sizes)).astype(np.intp)
        return (np.cumsum(np.bincount(level) > 0) - 1)[level]

    @cached_property
    def by_level(self) -> sparse.csc_array:
        return summing(self.level, int(self.level.max()) + 1)
