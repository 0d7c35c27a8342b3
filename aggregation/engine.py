"""Run a method under the rules that all methods share."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from aggregation import methods, overlap, unvoted
from aggregation.confusions import Workers
from aggregation.errors import InputError
from aggregation.gathering import gather
from aggregation.inputs import Inputs
from aggregation.methods.base import Fit, Method
from aggregation.result import Result, decide
from aggregation.votes import UNLABELLED, Votes


def aggregate(
    votes: Votes | Any,
    method: str = methods.DEFAULT,
    expert: Mapping[Any, Any] | None = None,
    *,
    features: Any = None,
    choices: Any = None,
    predictions: Any = None,
    images: Iterable[Any] | None = None,
    **parameters: Any,
) -> Result:
    """Label every image that has a vote, and with `auto` those for which features or predictions are evidence.

    `votes` comes from `read_votes`, or is anything that `read_votes` takes; with `choices` or expert labels it may
    be None. `expert` maps image keys to labels; "ambiguous" is no label and trains nothing. `features` is an .npz
    file or maps keys to vectors. `predictions` is a table of probabilities, or maps keys to them. Either may be a
    list, of several models'. `choices` lists the choices' names, or maps each label to its name; features from a
    model of pictures and text are scored against those. `images` names images that have none of these yet, for
    `next_votes`. `parameters` are the method's own.
    Raises `InputError` for an unknown method, parameter or label, and for features that cannot be used.
    """
    reads_names = methods.get(method).uses_features
    inputs, notes = gather(votes, expert, features, predictions, images, choices, reads_names)
    result = run_method(inputs, method, parameters)
    result.notes.extend(notes)
    return result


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
    unlabelled |= unvoted.withhold(inputs, fit, label, tie)
    label[unlabelled], tie[unlabelled] = UNLABELLED, False
    if inputs.names and not len(votes) and not known.any() and (guesses := np.count_nonzero(~unlabelled)):
        fit.findings["first_guesses"] = int(guesses)
        fit.notes.append(
            f"These {guesses:,} labels are first guesses from the choices' names. Label some key images before "
            "you train on them."
        )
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
        notes=fit.notes + overlap.notes(inputs, chosen, fit),
        findings=fit.findings,
        expected_gain=fit.expected_gain,
        votes_label=fit.votes_label,
        judged=(expert != UNLABELLED) | (False if inputs.ambiguous is None else inputs.ambiguous),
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
    if inputs.features or inputs.predictions:
        fit.notes.append(f"{method.name} ignores features and predictions. Only auto uses them.")
    return fit


def _unweighed(votes: Votes) -> Fit:
    even = np.full((len(votes.images), len(votes.choices)), 1 / len(votes.choices))
    return Fit(even, np.ones(len(votes)), {"weight": np.ones(len(votes.workers))})
