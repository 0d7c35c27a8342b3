"""A run's images by what their votes said and by their label. A tied vote has no majority to overturn.

`Run.pairs` follows the API, where a tie's majority is its first choice. The pages count from here instead.
"""

import numpy as np
from django.core.cache import cache

from aggregation.votes import UNLABELLED, Floats, Ints
from crowdweb.runs.models import Run
from crowdweb.synsets.models.arrays import Table, table

#: In place of the majority's choice.
TIED, UNVOTED = -1, -2
_KEEP_SECONDS = 3600


def majority_of(counts: Ints) -> Ints:
    """Each image's majority choice, or TIED, or UNVOTED."""
    most = counts.max(axis=1, initial=0)
    tied = np.count_nonzero(counts == most[:, None], axis=1) > 1
    return np.select([most == 0, tied], [UNVOTED, TIED], counts.argmax(axis=1))


def arrays(counts: Ints, label: Ints, probability: Floats, expert: Ints) -> dict[str, Table]:
    """`by_outcome`: the labelled rows by (majority, label), the surest first. `outcomes`: each such cell's size."""
    majority, rows = majority_of(counts), np.flatnonzero(label >= 0)
    sureness = np.where(expert == UNLABELLED, probability, 0)
    rows = rows[np.lexsort((-sureness[rows], label[rows], majority[rows]))]
    before, after = majority[rows].astype(np.int16), label[rows].astype(np.int16)
    starts = np.flatnonzero(np.diff(before, prepend=UNVOTED - 1) | np.diff(after, prepend=-1))
    sizes = np.diff(starts, append=len(rows)).astype(np.int32)
    return {
        "by_outcome": rows.astype(np.int32),
        "outcomes": table(majority=before[starts], label=after[starts], images=sizes),
    }


def tally(cells: Table) -> tuple[int, int]:
    """From `outcomes`: how many majorities the run overturned, and how many votes were tied."""
    overturned = (cells["majority"] >= 0) & (cells["majority"] != cells["label"])
    return int(cells["images"][overturned].sum()), int(cells["images"][cells["majority"] == TIED].sum())


def counts(run: Run) -> tuple[int, int]:
    """Its `tally`, or none before it has finished."""
    if run.overturned_count is None or run.tie_count is None:
        return tally(cells(run)) if run.arrays_id else (0, 0)
    return run.overturned_count, run.tie_count


def cells(run: Run) -> Table:
    return run.results.read("outcomes") if "outcomes" in run.results.layout else _derived(run)["outcomes"]


def rows(run: Run, positions: Ints) -> Ints:
    if "by_outcome" in run.results.layout:
        return run.results.take("by_outcome", positions)
    return _derived(run)["by_outcome"][positions]


def _derived(run: Run) -> dict[str, Table]:
    """For a run of release 1.0, which stored neither array."""
    key = f"outcomes:{run.pk}:{run.created.timestamp()}"
    if (found := cache.get(key)) is None:
        images = run.results.read("images")
        probability = images["probabilities"][np.arange(len(images)), images["label"]]
        votes = run.seen.arrays.read("images")["counts"]
        found = arrays(votes, images["label"], probability, images["expert"])
        cache.set(key, found, _KEEP_SECONDS)
    return found
