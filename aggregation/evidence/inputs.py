"""Everything that a method may learn from, as one object."""

from collections.abc import Sequence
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
    #: Any vectors that describe the images, such as embeddings of their pictures: one `Rows` for each model.
    features: Sequence[Rows] = ()
    #: Each model's probabilities, with columns in the order of `votes.choices`.
    predictions: Sequence[Rows] = ()
    #: The images that the expert chose to label on seeing their label, and so are no fair test of the labels.
    reviewed: Bools | None = None
    #: How well each choice's name describes each picture, as logits from `name_scores`.
    names: Rows | None = None
    #: The images that the expert saw and gave no label.
    ambiguous: Bools | None = None

    @classmethod
    def of(cls, votes: Votes) -> "Inputs":
        """The votes alone."""
        return cls(votes, np.full(len(votes.images), UNLABELLED, dtype=np.int16))

    @property
    def described(self) -> Bools:
        """Whether each image has features, predictions or scores for the names."""
        described = np.zeros(len(self.expert), dtype=bool)
        for rows in (*self.features, *self.predictions, self.names):
            if rows is not None:
                described[rows.images] = True
        return described

    @property
    def unasked(self) -> float:
        """The share of the described images that have neither a vote nor a label."""
        return float(((self.expert == UNLABELLED) & ~self.votes.voted)[self.described].mean())

    @property
    def is_reviewed(self) -> Bools:
        return np.zeros(len(self.expert), dtype=bool) if self.reviewed is None else self.reviewed

    def with_expert(self, probabilities: Floats) -> Floats:
        """The probabilities, but certain of each label that the expert gave."""
        if (known := np.flatnonzero(self.expert != UNLABELLED)).size:
            probabilities = probabilities.copy()
            probabilities[known] = 0
            probabilities[known, self.expert[known]] = 1
        return probabilities

    def voted_only(self) -> "Inputs":
        """The votes and expert labels of the images that have a vote."""
        voted = self.votes.voted
        return Inputs(self.votes.only(voted), self.expert[voted], reviewed=self.is_reviewed[voted])
