"""A part's arrays, in key order.

- `labels`: `image` and `picture` (ids, or 0), the columns in `_PLAIN`, `unseen`, `votes`, the label's own
  `probability`, and its choices in brief: each has no vote and the probability `rest`, but for `cell_count` rows
  of `cells` from `first_cell` on
- `cells`: choice, votes, probability
- `image_keys`, `locations`
- `unlabelled`: the synset's other images: `image`, and experts' marks

1.1.0 wrote no `image` and no `unlabelled`: its synsets shared an image by its key. 1.0.0 wrote no `cells` and no
`unseen` either. Its `labels` hold `counts` and `probabilities`, with a column for each choice.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from aggregation.votes import Floats, Ints
from crowdweb.releases.models import Part
from crowdweb.runs.label_sets import Labels, LabelSet
from crowdweb.synsets.models import Image, key_digest
from crowdweb.synsets.models.arrays import Table, table

_PLAIN = ("majority", "label", "source", "tie", "ambiguous", "disputed", "stale")
_UNLABELLED = np.dtype([("image", "<i8"), ("unseen", "?"), ("ambiguous", "?"), ("disputed", "?")])


def pack(labels: Labels, pictures: Sequence[int], cells_before: int) -> tuple[Table, Table]:
    """Rows of `labels`, and theirs of `cells`."""
    probabilities = labels.probabilities.round(6)
    rest = probabilities.min(axis=1)
    row, choice = np.nonzero((probabilities > rest[:, None]) | (labels.counts > 0))
    cell_count = np.bincount(row, minlength=len(rest))
    rows = table(
        image=labels.ids,
        picture=np.array(pictures, dtype=np.int64),
        **{name: getattr(labels, name) for name in _PLAIN},
        unseen=labels.unseen,
        votes=labels.votes.astype(np.int32),
        probability=labels.probability.round(6),
        rest=rest,
        first_cell=cells_before + np.cumsum(cell_count) - cell_count,
        cell_count=cell_count.astype(np.int16),
    )
    votes = labels.counts[row, choice].astype(np.int32)
    return rows, table(choice=choice.astype(np.int16), votes=votes, probability=probabilities[row, choice])


def pack_unlabelled(labels: LabelSet) -> Table:
    pieces = [np.empty(0, _UNLABELLED)]
    for some in labels.chunks(unlabelled=True) if len(labels.unlabelled) else ():
        rows = table(image=some.ids, unseen=some.unseen, ambiguous=some.ambiguous, disputed=some.disputed)
        pieces.append(rows[~some.labelled])
    return np.concatenate(pieces)


class FrozenLabels(LabelSet):
    """A synset in a release. The `ids` of its labels are rows, as the images themselves may be gone."""

    def __init__(self, part: Part) -> None:
        super().__init__(part.name, part.key, part.choices, part.size)
        self.part, self.arrays = part, part.arrays

    @property
    def version(self) -> str:
        return f"part-{self.part.pk}-{self.part.digest}"

    def take(self, rows: ArrayLike) -> Labels:
        found = self.arrays.take("labels", rows)
        if "cells" in self.arrays.layout:
            (counts, probabilities), unseen = self._unpack(found), found["unseen"]
        else:
            counts, probabilities = found["counts"], found["probabilities"]
            unseen = np.zeros(len(found), bool)
        return Labels(
            choices=self.choices,
            ids=np.asarray(rows),
            keys=self.arrays.take("image_keys", rows).tolist(),
            counts=counts,
            probabilities=probabilities,
            unseen=unseen,
            tags=None,
            **{name: found[name] for name in _PLAIN},
        )

    def images(self, labels: Labels) -> list[Image]:
        return self.images_at(labels.ids)

    def images_at(self, rows: ArrayLike) -> list[Image]:
        pictures = self.arrays.take("labels", rows)["picture"].tolist()
        keys, locations = (self.arrays.take(name, rows) for name in ("image_keys", "locations"))
        return [
            Image(key=key, location=location, picture_id=picture or None)
            for key, location, picture in zip(keys, locations, pictures, strict=True)
        ]

    def image_ids(self, labels: Labels) -> Ints:
        return self.image_ids_at(labels.ids)

    def image_ids_at(self, rows: ArrayLike) -> Ints:
        if "unlabelled" in self.arrays.layout:
            return self.arrays.take("labels", rows)["image"]
        return np.array([key_digest(key) for key in self.arrays.take("image_keys", rows)], dtype=np.int64)

    def unlabelled_images(self) -> Table:
        stored = "unlabelled" in self.arrays.layout
        return self.arrays.read("unlabelled") if stored else np.empty(0, _UNLABELLED)

    def _unpack(self, rows: Table) -> tuple[Ints, Floats]:
        """Rows × choices: the votes, and the probabilities."""
        sizes = rows["cell_count"].astype(np.int64)
        row = np.repeat(np.arange(len(rows)), sizes)
        places = (rows["first_cell"] - np.cumsum(sizes) + sizes)[row] + np.arange(len(row))
        cells = self.arrays.take("cells", places)
        probabilities = np.repeat(rows["rest"][:, None], len(self.choices), axis=1)
        counts = np.zeros(probabilities.shape, dtype=np.int32)
        counts[row, cells["choice"]] = cells["votes"]
        probabilities[row, cells["choice"]] = cells["probability"]
        return counts, probabilities


def label_probability(rows: Table) -> Floats:
    """From rows of `labels`. NaN where the label is an expert's."""
    if "probability" in (rows.dtype.names or ()):
        return rows["probability"]
    return rows["probabilities"][np.arange(len(rows)), rows["label"]]
