"""Run a method under the rules that all methods share."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from aggregation.errors import InputError
from aggregation.evidence import Inputs, Rows
from aggregation.methods import registry
from aggregation.methods.base import Fit, Method
from aggregation.methods.confusions import Workers
from aggregation.methods.result import Result, decide
from aggregation.votes import UNLABELLED, Bools, Ints, Votes

#: Features can be checked on an image whose class has another example. Once so many images outside the commonest
#: class allow that, features that foretell nothing are taken to be noise.
ENOUGH_TO_CHECK = 8
#: A few examples fit noise as well as anything, so what unchecked features say is moved this far toward even odds.
UNCHECKED_DOUBT = 0.5


def run_method(inputs: Inputs, method: str, parameters: dict[str, Any]) -> Result:
    """`aggregate` for callers whose inputs are already arrays over the images."""
    chosen, votes, expert = registry.get(method), inputs.votes, inputs.expert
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
    unlabelled |= _withhold(inputs, fit, label, tie)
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
        notes=fit.notes + _on_overlap(inputs, chosen, fit),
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


def _withhold(inputs: Inputs, fit: Fit, label: Ints, tie: Bools) -> Bools:
    """The images whose label would be a guess. It also tempers and notes, in `fit`, the labels that are unchecked."""
    judged = inputs.votes.voted | (inputs.expert != UNLABELLED)
    modelled = ~judged & (False if fit.labelled is None else fit.labelled)
    if not modelled.any():
        return modelled
    guessed, found = modelled & tie, fit.findings.get("pictures", {})
    reason = "the features or predictions favour no choice"
    if not found.get("used"):
        by_features = modelled & ~_has(inputs.predictions, len(label))
        if found.get("refuted", _checkable(label[judged & inputs.described]) >= ENOUGH_TO_CHECK):
            guessed, reason = modelled, "what describes them does not foretell the other images' labels"
        elif len(np.unique(label[judged & _has(inputs.features, len(label))])) < 2 and by_features.any():
            guessed |= by_features
            reason = "features need votes or expert labels for at least two choices to learn from"
        even = 1 / len(inputs.votes.choices)
        fit.probabilities[by_features] += UNCHECKED_DOUBT * (even - fit.probabilities[by_features])
        if unchecked := np.count_nonzero(modelled & ~guessed):
            fit.notes.append(f"The labels of the images with no vote ({unchecked:,}) are unchecked.")
    if guessed.any():
        fit.notes.append(f"Images with no vote ({np.count_nonzero(guessed):,}) get no label, as {reason}.")
    found["unvoted"] = int(np.count_nonzero(modelled & ~guessed))
    return guessed


def _has(parts: Sequence[Rows], size: int) -> Bools:
    return np.isin(np.arange(size), np.concatenate([[], *(rows.images for rows in parts)]))


def _checkable(labels: Ints) -> int:
    others = np.sort(np.bincount(labels))[:-1]
    return int(others[others > 1].sum())


def _on_overlap(inputs: Inputs, method: Method, fit: Fit) -> list[str]:
    """What to tell the user when most votes stand alone, so that their workers can hardly be checked."""
    votes = inputs.votes
    voted, lone = np.count_nonzero(votes.voted), np.count_nonzero(votes.sizes == 1)
    if lone <= voted / 2:
        return []
    judged = np.count_nonzero(votes.voted & (inputs.expert != UNLABELLED))
    if lone < voted:
        state = f"There is little overlap: {lone:,} of {voted:,} images have only one vote"
    else:
        state = "There is no overlap: no image has more than one vote"
    if not judged:
        state += ", and none has an expert label"
    effect = method.without_overlap
    if fit.findings.get("pictures", {}).get("used"):
        effect = (
            "Workers are checked mostly against the features or predictions, which may share their mistakes."
        )
    remedy = "more expert labels" if judged else "expert labels"
    return [f"{state}. {effect} Get second votes on some images, or give {remedy}."]
