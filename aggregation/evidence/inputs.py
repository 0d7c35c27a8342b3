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

    def among(self, images: Ints) -> "Rows":
        """The rows of these distinct images, which are numbered by their places there."""
        _, places, own = np.intersect1d(images, self.images, assume_unique=True, return_indices=True)
        return Rows(places, self.values[own])

    def filled(self, size: int) -> Floats:
        """A row for each of so many images, of zeros for those that have none."""
        whole = np.zeros((size, self.values.shape[1]), dtype=np.float32)
        whole[self.images] = self.values
        return whole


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
    def known(self) -> Bools:
        """Whether the expert has labelled each image."""
        return self.expert != UNLABELLED

    @property
    def described(self) -> Bools:
        """Whether each image has features, predictions or scores for the names."""
        return self.covered_by([*self.features, *self.predictions, *([self.names] if self.names else [])])

    def covered_by(self, parts: Sequence[Rows]) -> Bools:
        covered = np.zeros(len(self.expert), dtype=bool)
        for rows in parts:
            covered[rows.images] = True
        return covered

    @property
    def unasked(self) -> float:
        """The share of the described images that have neither a vote nor a label."""
        return float((~self.known & ~self.votes.voted)[self.described].mean())

    @property
    def is_reviewed(self) -> Bools:
        return np.zeros(len(self.expert), dtype=bool) if self.reviewed is None else self.reviewed

    def with_expert(self, probabilities: Floats) -> Floats:
        """The probabilities, but certain of each label that the expert gave."""
        return make_certain(probabilities.copy(), self.expert) if self.known.any() else probabilities

    def voted_only(self) -> "Inputs":
        """The votes and expert labels of the images that have a vote."""
        voted = self.votes.voted
        return Inputs(self.votes.only(voted), self.expert[voted], reviewed=self.is_reviewed[voted])

    def over_all_images(self, of_voted: Floats) -> Floats:
        """Probabilities for every image: those of the voted images, and else even odds."""
        if self.votes.voted.all():
            return of_voted
        probabilities = np.full(self.votes.counts.shape, 1 / len(self.votes.choices))
        probabilities[self.votes.voted] = of_voted
        return probabilities


def make_certain(probabilities: Floats, labels: Ints) -> Floats:
    """In place, for each image that has one of these labels."""
    known = np.flatnonzero(labels != UNLABELLED)
    probabilities[known] = 0
    probabilities[known, labels[known]] = 1
    return probabilities
