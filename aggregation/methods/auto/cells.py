"""The votes, arranged so that a round of EM is two sparse products."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from aggregation.methods import sens_spec
from aggregation.votes import Floats, Ints, Votes


@dataclass(frozen=True)
class Cells:
    """A cell is a worker and a choice that they made at least once, so cells never outnumber votes."""

    #: Images × cells, with a 1 for each vote.
    cast: sparse.csr_array
    #: Each cell's worker and choice.
    worker: Ints
    choice: Ints
    #: Matrices that sum an array over cells by worker, and by choice.
    by_worker: sparse.csc_array
    by_choice: sparse.csc_array
    #: Each worker's votes for each choice.
    habits: Ints
    #: Each image's share of votes for each choice.
    shares: Floats
    #: How many votes each image drew, in doublings, and the matrix that sums over images by that.
    level: Ints
    by_level: sparse.csc_array

    @classmethod
    def of(cls, votes: Votes) -> "Cells":
        cast, choices = sens_spec.ballots(votes), len(votes.choices)
        habits = np.bincount(cast.indices, minlength=cast.shape[1])
        used = np.flatnonzero(habits)
        if len(used) < len(habits):
            columns = (np.cumsum(habits > 0) - 1).astype(cast.indices.dtype)[cast.indices]
            cast = sparse.csr_array((cast.data, columns, cast.indptr), shape=(cast.shape[0], len(used)))
        worker, choice = np.divmod(used, choices)
        sizes = np.diff(cast.indptr)
        level = np.round(np.log2(sizes)).astype(np.intp)
        level = (np.cumsum(np.bincount(level) > 0) - 1)[level]
        return cls(
            cast=cast,
            worker=worker,
            choice=choice,
            by_worker=_summing(worker, len(votes.workers)),
            by_choice=_summing(choice, choices),
            habits=habits.reshape(-1, choices),
            shares=votes.counts / sizes[:, None],
            level=level,
            by_level=_summing(level, level.max() + 1),
        )

    def only(self, images: Ints) -> "Cells":
        """The same cells, with the votes on these images alone."""
        cast, level = self.cast[images], self.level[images]
        habits = np.zeros_like(self.habits)
        habits[self.worker, self.choice] = np.bincount(cast.indices, minlength=cast.shape[1])
        by_level = _summing(level, self.by_level.shape[0])
        return replace(
            self, cast=cast, habits=habits, shares=self.shares[images], level=level, by_level=by_level
        )


def _summing(group: Ints, groups: int) -> sparse.csc_array:
    size = len(group)
    return sparse.csc_array((np.ones(size), group, np.arange(size + 1)), shape=(groups, size))


def normalised(rows: Floats) -> Floats:
    return rows / (rows @ np.ones(rows.shape[1]))[:, None]


def softmax(scores: Floats) -> Floats:
    """Rows of log-weights to probabilities, in place. NumPy's own reductions are slow on short rows."""
    if scores.shape[1] > 16:
        top = scores.max(axis=1)
    else:
        top = scores[:, 0].copy()
        for column in scores.T[1:]:
            np.maximum(top, column, out=top)
    scores -= top[:, None]
    np.exp(scores, out=scores)
    scores /= (scores @ np.ones(scores.shape[1]))[:, None]
    return scores
