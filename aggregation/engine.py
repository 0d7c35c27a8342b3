"""Run a method under the rules that all methods share."""

from bisect import bisect_left
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from aggregation import methods
from aggregation.choices import fold, is_pair, ordered
from aggregation.confusions import Workers
from aggregation.errors import InputError
from aggregation.inputs import Inputs
from aggregation.methods.base import Fit, Method
from aggregation.readers import read_votes
from aggregation.readers.frames import as_text
from aggregation.result import Result, decide
from aggregation.votes import UNLABELLED, Ints, Votes

#: What an expert may say that is no label, unless the synset has a choice of that name.
NOT_LABELS = ("", "ambiguous", "unseen")


def aggregate(
    votes: Votes | Any,
    method: str = methods.DEFAULT,
    expert: Mapping[Any, Any] | None = None,
    **parameters: Any,
) -> Result:
    """Label every image that has a vote.

    `votes` comes from `read_votes`, or is anything that `read_votes` takes. `expert` maps image keys to
    labels; "ambiguous" is no label and trains nothing. `parameters` are the method's own.
    Raises `InputError` for an unknown method, parameter or label.
    """
    methods.get(method)
    if not isinstance(votes, Votes):
        votes = read_votes(votes)
    if expert is not None and not hasattr(expert, "items"):
        raise InputError(
            f"expert must map image keys to labels, such as {{'a.jpg': 'yes'}}, not be a {type(expert).__name__}."
        )
    given = {} if expert is None else {as_text(key): as_text(label) for key, label in expert.items()}
    votes = _with_opposite(votes, given)
    labels, strangers = code_labels(votes, given)
    result = run_method(Inputs(votes, labels), method, parameters)
    if strangers:
        result.notes.append(
            f"Expert labels for images with no votes were not used: {len(strangers)}, such as {strangers[0]!r}."
        )
    return result


def run(votes: Votes, method: str, expert: Ints, parameters: dict[str, Any]) -> Result:
    return run_method(Inputs(votes, expert), method, parameters)


def run_method(inputs: Inputs, method: str, parameters: dict[str, Any]) -> Result:
    """`aggregate` for callers whose inputs are already arrays over the images."""
    chosen, votes, expert = methods.get(method), inputs.votes, inputs.expert
    if not votes.choices:
        raise InputError("There are no choices to label the images with.")
    values = chosen.clean(parameters, len(votes.choices))
    fit = _fit(inputs, chosen, {parameter.name: values[parameter.name] for parameter in chosen.parameters})
    known = (expert != UNLABELLED) & chosen.uses_expert
    fit.probabilities[known] = 0
    fit.probabilities[known, expert[known]] = 1
    label, tie = decide(fit.probabilities, votes.counts, values["threshold"])
    label[known], tie[known] = expert[known], False
    unlabelled = ~(known | (votes.voted if fit.labelled is None else fit.labelled))
    label[unlabelled], tie[unlabelled] = UNLABELLED, False
    return Result(
        votes=votes,
        method=method,
        parameters=values,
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
    )


def _fit(inputs: Inputs, method: Method, parameters: dict[str, Any]) -> Fit:
    """The method's fit over all the images, with even probabilities where it has nothing to say."""
    votes = inputs.votes
    if len(votes.choices) == 1:
        fit = _unweighed(votes)
        fit.notes += ["Every vote is the same, so there is nothing to weigh."] * bool(len(votes))
        return fit
    if method.uses_features:
        return method.fit(inputs, **parameters)
    fit = method.fit(inputs.voted_only(), **parameters) if len(votes) else _unweighed(votes)
    if len(fit.probabilities) < len(votes.images):
        probabilities = np.full((len(votes.images), len(votes.choices)), 1 / len(votes.choices))
        probabilities[votes.voted] = fit.probabilities
        fit.probabilities = probabilities
    if inputs.features is not None or inputs.predictions is not None:
        fit.notes.append(f"{method.name} ignores features and predictions. Only auto uses them.")
    return fit


def _unweighed(votes: Votes) -> Fit:
    even = np.full((len(votes.images), len(votes.choices)), 1 / len(votes.choices))
    return Fit(even, np.ones(len(votes)), {"weight": np.ones(len(votes.workers))})


def code_labels(votes: Votes, labels: Mapping[str, str]) -> tuple[Ints, list[str]]:
    """Labels as an array over the images, and the keys that are not among the images."""
    choices = {fold(choice): index for index, choice in enumerate(votes.choices)}
    coded = np.full(len(votes.images), UNLABELLED, dtype=np.int16)
    strangers = []
    for key, label in labels.items():
        if fold(label) not in choices:
            if fold(label) in NOT_LABELS:
                continue
            raise InputError(
                f"The label {label!r} of image {key!r} is not one of the choices: {', '.join(votes.choices)}."
            )
        place = bisect_left(votes.images, key)
        if place < len(votes.images) and votes.images[place] == key:
            coded[place] = choices[fold(label)]
        else:
            strangers.append(key)
    return coded, strangers


def _with_opposite(votes: Votes, labels: Mapping[str, str]) -> Votes:
    """When every vote says yes, an expert may still say no."""
    if len(votes.choices) > 1:
        return votes
    (only,) = votes.choices
    for label in labels.values():
        if is_pair(only, label) or is_pair(label, only):
            choices = ordered([only, label.strip()])
            return replace(votes, choices=choices, choice=np.full_like(votes.choice, choices.index(only)))
    return votes
