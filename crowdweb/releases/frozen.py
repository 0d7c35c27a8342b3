"""A part's arrays, in key order.

- `labels`: `picture` (an id, or 0), the columns in `_PLAIN`, `unseen`, `votes`, the label's own `probability`,
  and its choices in brief: each has no vote and the probability `rest`, but for `cell_count` rows of `cells`
  from `first_cell` on
- `cells`: choice, votes, probability
- `image_keys`, `locations`

1.0.0 wrote no `cells` and no `unseen`. Its `labels` hold `counts` and `probabilities`, with a column for each choice.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from aggregation.votes import Floats, Ints
from crowdweb.releases.models import Part
from crowdweb.runs.labels import Labels
from crowdweb.synsets.models.arrays import Table, table

_PLAIN = ("majority", "label", "source", "tie", "ambiguous", "disputed", "stale")


def pack(
    labels: Labels, pictures: Sequence[int], unseen: Sequence[int], cells_before: int
) -> tuple[Table, Table]:
    """Rows of `labels`, and theirs of `cells`. `unseen` has the ids of images that experts could not see."""
    probabilities = labels.probabilities.round(6)
    rest = probabilities.min(axis=1)
    row, choice = np.nonzero((probabilities > rest[:, None]) | (labels.counts > 0))
    cell_count = np.bincount(row, minlength=len(rest))
    rows = table(
        picture=np.array(pictures, dtype=np.int64),
        **{name: getattr(labels, name) for name in _PLAIN},
        unseen=np.isin(labels.ids, unseen),
        votes=labels.votes.astype(np.int32),
        probability=labels.probability.round(6),
        rest=rest,
        first_cell=cells_before + np.cumsum(cell_count) - cell_count,
        cell_count=cell_count.astype(np.int16),
    )
    votes = labels.counts[row, choice].astype(np.int32)
    return rows, table(choice=choice.astype(np.int16), votes=votes, probability=probabilities[row, choice])


def unpack(part: Part, rows: ArrayLike) -> Labels:
    """The `ids` of the labels are rows, as the images themselves may be gone."""
    found = part.arrays.take("labels", rows)
    if "cells" in part.arrays.layout:
        sizes = found["cell_count"].astype(np.int64)
        row = np.repeat(np.arange(len(found)), sizes)
        cells = part.arrays.take(
            "cells", (found["first_cell"] - np.cumsum(sizes) + sizes)[row] + np.arange(len(row))
        )
        probabilities = np.repeat(found["rest"][:, None], len(part.choices), axis=1)
        probabilities[row, cells["choice"]] = cells["probability"]
        counts = np.zeros(probabilities.shape, dtype=np.int32)
        counts[row, cells["choice"]] = cells["votes"]
    else:
        counts, probabilities = found["counts"], found["probabilities"]
    return Labels(
        choices=part.choices,
        ids=np.asarray(rows),
        keys=part.arrays.take("image_keys", rows).tolist(),
        counts=counts,
        probabilities=probabilities,
        **{name: found[name] for name in _PLAIN},
    )


def votes(rows: Table) -> Ints:
    """From rows of `labels`."""
    return rows["votes"] if "votes" in (rows.dtype.names or ()) else rows["counts"].sum(axis=1)


def label_probability(rows: Table) -> Floats:
    """From rows of `labels`. NaN where the label is an expert's."""
    if "probability" in (rows.dtype.names or ()):
        return rows["probability"]
    return rows["probabilities"][np.arange(len(rows)), rows["label"]]
