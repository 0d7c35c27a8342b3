"""What `aggregate` returns, and how probabilities become labels."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from importlib import import_module
from importlib.util import find_spec
from itertools import compress
from numbers import Integral
from typing import Any

import numpy as np

from aggregation.evidence import Inputs, make_certain
from aggregation.methods import notebook
from aggregation.methods.base import Fit, Method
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
        columns, origin = label_columns(self), self.votes.origin
        for name, role in (("image", "image"), ("label", "label"), ("majority", "label")):
            columns[name] = origin.typed(role, columns[name])
        return _frame(columns, origin.library)

    def workers_frame(self) -> Any:
        """A row for each worker: their votes, their agreement with the labels, and what the method learned."""
        votes = self.votes
        cast = np.bincount(votes.worker)
        agreed = np.bincount(votes.worker, self.label[votes.image] == votes.choice)
        columns = {
            "worker": votes.origin.typed("worker", votes.workers),
            "votes": cast,
            "agreement": agreed / cast,
        }
        return _frame(columns | self.workers.columns, votes.origin.library)

    def _repr_html_(self) -> str:
        return notebook.html(self)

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


def label_columns(result: Result) -> dict[str, Any]:
    """A row for each image that has a label. Keys and labels are text."""
    votes, rows = result.votes, result.labelled
    choices = np.array([*votes.choices, ""], dtype=object)
    images = list(compress(votes.images, rows.tolist()))
    columns = {
        "synset": [votes.origin.synset] * len(images),
        "image": images,
        "label": choices[result.label[rows]].tolist(),
        "probability": result.probability[rows],
        "majority": choices[np.where(votes.voted, votes.majority, -1)[rows]].tolist(),
        "votes": votes.sizes[rows],
        "tie": result.tie[rows],
    }
    if result.votes_label is not None or not votes.voted.all():
        columns["unvoted"] = ~votes.voted[rows]
    if result.first_guess.any():
        columns["first_guess"] = result.first_guess[rows]
    return columns


def _frame(columns: dict[str, Any], library: str) -> Any:
    if library == "polars" or not find_spec("pandas"):
        return import_module("polars").DataFrame(columns)
    pandas = import_module("pandas")
    # Plain integers with gaps would become floats.
    gapped = {name for name, column in columns.items() if isinstance(column, list) and None in column}
    return pandas.DataFrame({name: pandas.array(c) if name in gapped else c for name, c in columns.items()})


def conclude(fit: Fit, inputs: Inputs, method: Method, parameters: dict[str, Any]) -> Result:
    """A fit's labels. An image keeps the expert's, if the method uses those."""
    votes, known = inputs.votes, inputs.known & method.uses_expert
    if method.uses_expert:
        make_certain(fit.probabilities, inputs.expert)
    label, tie = decide(fit.probabilities, votes.counts, parameters["threshold"])
    unlabelled = ~(known | (votes.voted if fit.labelled is None else fit.labelled))
    label[known], label[unlabelled], tie[known | unlabelled] = inputs.expert[known], UNLABELLED, False
    return Result(
        votes=votes,
        method=method.name,
        parameters=parameters,
        label=label,
        probabilities=fit.probabilities,
        tie=tie,
        weights=fit.weights,
        workers=Workers(fit.workers, fit.confusions, len(votes.choices)),
        iterations=fit.iterations,
        converged=fit.converged,
        notes=fit.notes,
        findings=fit.findings,
        expected_gain=fit.expected_gain,
        votes_label=fit.votes_label,
        judged=inputs.known | (False if inputs.ambiguous is None else inputs.ambiguous),
    )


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
