"""Everything that a method may learn from, as one object."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from aggregation.votes import UNLABELLED, Bools, Floats, Ints, Votes


class Rows(NamedTuple):
    """A row of numbers for some of the images."""

    #: Indices into `Votes.images`, each at most once.
    images: Ints
    #: One row for each of them.
    values: Floats


@dataclass(frozen=True, eq=False)
class Inputs:
    votes: Votes
    #: For each image, the index of the expert's choice, or `UNLABELLED`.
    expert: Ints
    #: Any vectors that describe the images, such as embeddings of their pictures.
    features: Rows | None = None
    #: A model's probabilities, with columns in the order of `votes.choices`.
    predictions: Rows | None = None

    @classmethod
    def of(cls, votes: Votes) -> "Inputs":
        """The votes alone."""
        return cls(votes, np.full(len(votes.images), UNLABELLED, dtype=np.int16))

    @property
    def described(self) -> Bools:
        """Whether each image has features or predictions."""
        described = np.zeros(len(self.expert), dtype=bool)
        for rows in (self.features, self.predictions):
            if rows is not None:
                described[rows.images] = True
        return described

    def voted_only(self) -> "Inputs":
        """The votes and expert labels of the images that have a vote."""
        voted = self.votes.voted
        return Inputs(self.votes.only(voted), self.expert[voted])
