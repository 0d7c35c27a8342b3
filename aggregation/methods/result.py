"""What `aggregate` returns, and how probabilities become labels."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import compress
from numbers import Integral
from typing import Any

import numpy as np

from aggregation.methods import tables
from aggregation.methods.confusions import Workers
from aggregation.votes import UNLABELLED, Bools, Floats, Ints, Votes

#: Probabilities closer than this are equal but for rounding.
TIE = 1e-9


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """A method's labels. Arrays run over `votes.images`, and their columns over `votes.choices`."""

    votes: Votes
    method: str
    #: Every parameter that the method ran with, defaults included.
    parameters: dict[str, Any]
    #: Each image's label, as an index into `votes.choices`; -1 where it has none (see `labelled`).
    label: Ints
    #: Images × choices; each row sums to 1.
    probabilities: Floats
    #: Whether the method could not tell an image's best choices apart.
    tie: Bools
    #: How much each vote counted for its own choice, in the order of `votes`.
    weights: Floats
    #: What the method learned of each worker: arrays whose first axis runs over `votes.workers`.
    workers: Workers
    iterations: int
    converged: bool
    #: Plain sentences that the user should read, such as "The votes have no times."
    notes: list[str] = field(default_factory=list)
    #: What else the method found, as plain JSON data. Its keys differ by method and are not public.
    findings: dict[str, Any] = field(default_factory=dict)
    #: How much an expert's label on each image would teach the method, if it can say. Not public.
    expected_gain: Floats | None = None
    #: The label that each image's votes give without its features and predictions; -1 where it has no vote.
    #: None when the method used neither. Not public.
    votes_label: Ints | None = None
    #: The images that the expert has judged, those that they called ambiguous included. Not public.
    judged: Bools | None = None

    @cached_property
    def labelled(self) -> Bools:
        """Whether each image has a label: from votes, from the expert, or from features or predictions."""
        return self.label != UNLABELLED

    @cached_property
    def first_guess(self) -> Bools:
        """Whether each label rests on the choices' names alone, since nobody has voted or labelled yet."""
        return self.labelled & bool(self.findings.get("first_guesses"))

    def __repr__(self) -> str:
        return f"<Result of {self.method}: {np.count_nonzero(self.labelled):,} labels>"

    @cached_property
    def labels(self) -> dict[Any, Any]:
        """Image key → label, as text. For votes from a frame of integers, an integer key works too, and
        gives the label as the frame had it."""
        names = np.array(self.votes.choices, dtype=object)[self.label[self.labelled]]
        images = self.votes.images if self.labelled.all() else compress(self.votes.images, self.labelled)
        pairs = zip(images, names.tolist(), strict=True)
        return _IntegerKeyed(pairs, self.votes) if "image" in self.votes.origin.integers else dict(pairs)

    def to_frame(self) -> Any:
        """A row for each labelled image, with the columns of `crowdweb aggregate`.

        It is a pandas frame, unless the votes came from Polars or pandas is not installed.
        """
        return tables.labels_frame(self)

    def workers_frame(self) -> Any:
        """A row for each worker: their votes, their agreement with the labels, and what the method learned."""
        return tables.workers_frame(self)

    def _repr_html_(self) -> str:
        return tables.html(self)

    @property
    def probability(self) -> Floats:
        """The probability of each image's label."""
        return self.probabilities[np.arange(len(self.label)), self.label]


class _IntegerKeyed(dict[Any, Any]):
    """Labels by text key, which also answer to the integer that a key spells."""

    def __init__(self, pairs: Iterable[tuple[str, str]] = (), votes: Votes | None = None) -> None:
        super().__init__(pairs)
        choices = votes.choices if votes else ()
        self.typed = dict(zip(choices, votes.origin.typed("label", choices), strict=True)) if votes else {}

    def __missing__(self, key: Any) -> Any:
        if not isinstance(key, Integral) or key not in self:
            raise KeyError(key)
        return self.typed.get(self[str(key)], self[str(key)])

    def __contains__(self, key: object) -> bool:
        return super().__contains__(str(key) if isinstance(key, Integral) else key)

    def get(self, key: Any, default: Any = None) -> Any:
        return self[key] if key in self else default  # noqa: SIM401


def decide(probabilities: Floats, counts: Ints, threshold: float = 0.5) -> tuple[Ints, Bools]:
    """Each image's label and tie flag.

    With two choices the second wins where its probability is above `threshold`. A tie at even odds goes to
    the tied choice with the most votes, and then to the first.
    """
    if probabilities.shape[1] == 2 and threshold != 0.5:
        margin = probabilities[:, 1] - threshold
        return (margin > TIE).astype(np.intp), np.abs(margin) <= TIE
    label = probabilities.argmax(axis=1)
    best = probabilities >= np.take_along_axis(probabilities, label[:, None], axis=1) - TIE
    tie = np.count_nonzero(best, axis=1) > 1
    label[tie] = np.where(best[tie], counts[tie], -1).argmax(axis=1)
    return label, tie
