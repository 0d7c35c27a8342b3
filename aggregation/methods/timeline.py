"""Each worker's votes in the order of casting, and sums over windows that slide along them."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from aggregation.votes import Bools, Floats, Ints, Votes

#: Workers are handled in blocks of about this many votes, which stay in the processor's cache.
BLOCK = 50_000


@dataclass(frozen=True)
class Timeline:
    """Arrays over the votes, sorted by worker and then by time."""

    #: Each vote's row in `Votes`.
    rows: Ints
    #: Each vote's image · choices + choice.
    cell: Ints
    #: Where each worker's votes start, and last the number of votes.
    starts: Ints
    #: The votes with no time, which come last in their worker's. None when every vote has one.
    untimed: Bools | None

    @classmethod
    def of(cls, votes: Votes, clock: Floats | Ints | None) -> "Timeline":
        """Order by `clock`, then slot, then image key. With no clock, only group by worker."""
        # Transposing is a counting sort: linear, and it keeps the images in order.
        by_worker = votes.by_image(np.arange(len(votes))).tocsc()
        rows, starts = by_worker.data, by_worker.indptr.astype(np.int64)
        cell = by_worker.indices.astype(np.int64) * len(votes.choices) + votes.choice[rows]
        untimed = None
        if clock is not None:
            for workers in _blocks(np.arange(len(votes.workers)), np.diff(starts)):
                part = slice(starts[workers[0]], starts[workers[-1] + 1])
                owner = np.repeat(workers, starts[workers + 1] - starts[workers])
                slot = () if votes.slot is None else (votes.slot[rows[part]],)
                order = np.lexsort((*slot, clock[rows[part]], owner))
                rows[part], cell[part] = rows[part][order], cell[part][order]
            if np.isnan(clock).any():
                untimed = np.isnan(clock)[rows]
        return cls(rows, cell, starts, untimed)

    def windows(
        self, agrees: Bools, window: int | str, workers: Ints | None = None
    ) -> Iterator[tuple[Ints, Ints, Ints]]:
        """Block by block for `workers` (by default all): their votes' places here, and how many votes agree
        in each one's window, of how many. `agrees` is in this timeline's order.

        `window` is a number of votes, "half" or "all". A vote with no time gets all of its worker's.
        """
        sizes = np.diff(self.starts)
        for block in _blocks(np.arange(len(sizes)) if workers is None else workers, sizes):
            size = sizes[block]
            ends = np.cumsum(size)
            step = np.arange(ends[-1])
            places = step + np.repeat(self.starts[block] - (ends - size), size)
            running = np.append(0, np.cumsum(agrees[places]))
            low, high = np.repeat(ends - size, size), np.repeat(ends, size)
            if window != "all":
                k = (high - low + 1) // 2 if isinstance(window, str) else window
                if self.untimed is None:
                    low, high = np.maximum(low, step - k // 2), np.minimum(high, step + (k + 1) // 2)
                else:
                    timed = ~self.untimed[places]
                    last = low + np.repeat(np.add.reduceat(timed, ends - size, dtype=np.int64), size)
                    high = np.where(timed, np.minimum(last, step + (k + 1) // 2), high)
                    low = np.where(timed, np.maximum(low, step - k // 2), low)
            yield places, running[high] - running[low], high - low


def _blocks(workers: Ints, sizes: Ints) -> Iterator[Ints]:
    cuts = np.flatnonzero(np.diff(np.cumsum(sizes[workers]) // BLOCK)) + 1
    return (workers[start:stop] for start, stop in pairwise([0, *cuts, len(workers)]) if stop > start)
