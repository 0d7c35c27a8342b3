"""What `aggregate_tags` returns: each tag's `Result`, and each image's tags."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from aggregation.evidence import Inputs, Rows
from aggregation.methods import auto, tag_model
from aggregation.methods.base import Fit
from aggregation.methods.confusions import Confusions
from aggregation.methods.result import Result, conclude
from aggregation.tags import Answers
from aggregation.votes import UNLABELLED, Bools, Floats, Ints


class TagResults(Mapping[str, Result]):
    """Tag → its yes/no result. Each is made when it is asked for, since together they are large."""

    def __init__(
        self,
        answers: Answers,
        expert: Ints,
        features: Sequence[Rows] = (),
        names: Rows | None = None,
        parameters: dict[str, Any] | None = None,
    ) -> None:
        self.parameters = auto.METHOD.clean(parameters or {}, 2)
        self.answers, self.known, self._expert = answers, expert != UNLABELLED, expert
        self.fit = tag_model.fit(answers, expert, features, names)
        self.notes: list[str] = []
        #: Whether the votes alone say yes, where features have had their say too.
        self._by_votes = tag_model.fit(answers, expert).truth > 0.5 if self.fit.described.any() else None
        informed = (self.fit.votes > 0) | self.known
        #: Images × tags. Features label only a tag that somebody has voted on or labelled.
        self.labelled: Bools = informed | (self.fit.described[:, None] & informed.any(axis=0))
        self._places = {tag: place for place, tag in enumerate(answers.tags)}

    def __iter__(self) -> Iterator[str]:
        return iter(self.answers.tags)

    def __len__(self) -> int:
        return len(self.answers.tags)

    def __repr__(self) -> str:
        return f"<TagResults: {len(self):,} tags on {np.count_nonzero(self.labelled.any(axis=1)):,} images>"

    def __getitem__(self, name: str) -> Result:
        tag = self._places[name]
        votes, fit, asked = self.answers.votes_on(tag), self.fit, self.answers.asked(tag)
        yes = fit.truth[:, tag].astype(np.float64)
        rates, seen, ticked = (a[:, asked, tag].astype(np.float64) for a in (fit.rates, fit.seen, fit.ticked))
        weights = np.log([(1 - rates[0]) / (1 - rates[1]), rates[1] / rates[0]])
        share = yes[votes.voted].mean() if len(votes) else 0
        columns = {
            "weight": weights.mean(axis=0),
            "accuracy": share * rates[1] + (1 - share) * (1 - rates[0]),
            "sensitivity": rates[1],
            "specificity": 1 - rates[0],
        }
        counts = np.stack([(seen - ticked).clip(0), ticked], axis=2).transpose(1, 0, 2)
        worker, truth, vote = np.indices(counts.shape).reshape(3, -1)
        own = Fit(
            np.column_stack([1 - yes, yes]), weights[votes.choice, votes.worker], columns, tag_model.ROUNDS
        )
        own.confusions = Confusions(worker, truth, vote, counts.ravel())
        own.labelled, own.expected_gain = self.labelled[:, tag], np.minimum(yes, 1 - yes)
        if self._by_votes is not None:
            own.votes_label = np.where(votes.voted, self._by_votes[:, tag], UNLABELLED)
        return conclude(own, Inputs(votes, self._expert[:, tag]), auto.METHOD, self.parameters)

    @cached_property
    def labels(self) -> dict[str, list[str]]:
        """Image key → its tags, for the images that have a label on any."""
        yes = np.column_stack([result.label == 1 for result in self.values()])
        tags, images = np.array(self.answers.tags, dtype=object), self.answers.votes.images
        return {images[i]: tags[yes[i]].tolist() for i in np.flatnonzero(self.labelled.any(axis=1)).tolist()}

    @cached_property
    def probability(self) -> Floats:
        """For each image, the probability of the label of its least sure tag. A tag with no label is a coin flip."""
        truth = self.fit.truth
        return np.where(self.labelled, np.maximum(truth, 1 - truth), 0.5).min(axis=1, initial=1).astype(float)

    @property
    def doubt(self) -> Floats:
        """For each image, how many of its tags are expected to be wrong."""
        return np.minimum(self.fit.truth, 1 - self.fit.truth).sum(axis=1)
