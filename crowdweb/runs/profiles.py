"""What the worker pages show, worked out once and stored with each run.

The arrays are those of `aggregation.quality.workers.Profiles`: `profiles` (a row per worker), `profile_rates` (the
workers' rows for the first choice, then for the second, and so on), `profile_curve`, `profile_differences`,
`profile_answers` and `profile_echoes`. Older runs lack the last, and the columns of the flags that came with it.
"""

import numpy as np

from aggregation import Result, quality
from aggregation.votes import Ints
from crowdweb.synsets.models.arrays import Table, table

_COMPACT = {"b": np.bool_, "i": np.int32, "f": np.float32}


def arrays(result: Result, expert: Ints) -> dict[str, Table]:
    found = quality.profile_workers(result, expert)
    return {
        "profiles": _compact(found.workers),
        "profile_rates": _compact(found.rates),
        "profile_curve": _compact(found.curve),
        "profile_differences": _compact(found.differences),
        "profile_answers": _compact(found.answers),
        "profile_echoes": _compact(found.echoes),
    }


def _compact(columns: quality.Columns) -> Table:
    return table(**{name: a.ravel().astype(_COMPACT[a.dtype.kind]) for name, a in columns.items()})
