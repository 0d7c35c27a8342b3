"""Run a method under the rules that all methods share."""

from typing import Any

import numpy as np

from aggregation.errors import InputError
from aggregation.evidence import Inputs
from aggregation.methods import majority, registry
from aggregation.methods.base import Fit, Method
from aggregation.methods.result import Result, conclude
from aggregation.votes import UNLABELLED, Ints

#: Features can be checked on an image whose class has another example. Once so many images outside the commonest
#: class allow that, features that foretell nothing are taken to be noise.
ENOUGH_TO_CHECK = 8
#: A few examples fit noise as well as anything, so what unchecked features say is moved this far toward even odds.
UNCHECKED_DOUBT = 0.5


def run_method(inputs: Inputs, method: str, parameters: dict[str, Any]) -> Result:
    """`aggregate` for callers whose inputs are already arrays over the images."""
    chosen, votes = registry.get(method), inputs.votes
    if not votes.choices:
        raise InputError("There are no choices to label the images with.")
    values = chosen.clean(parameters, len(votes.choices))
    fit = _fit(inputs, chosen, {parameter.name: values[parameter.name] for parameter in chosen.parameters})
    result = conclude(fit, inputs, chosen, values)
    _withhold_guesses(result, inputs)
    if inputs.names and not len(votes) and not inputs.known.any() and result.labelled.any():
        result.findings["first_guesses"] = guesses = int(result.labelled.sum())
        result.notes.append(
            f"These {guesses:,} labels are first guesses from the choices' names. Label some key images before "
            "you train on them."
        )
    result.notes.extend(_on_overlap(inputs, chosen, fit))
    return result


def _fit(inputs: Inputs, method: Method, parameters: dict[str, Any]) -> Fit:
    """The method's fit over all the images, with even probabilities where it has nothing to say."""
    votes, is_one_sided = inputs.votes, len(inputs.votes.choices) == 1
    if method.uses_features and not is_one_sided:
        return method.fit(inputs, **parameters)
    voted = inputs.voted_only()
    fit = method.fit(voted, **parameters) if len(votes) and not is_one_sided else majority.fit(voted)
    fit.probabilities = inputs.over_all_images(fit.probabilities)
    if is_one_sided:
        fit.notes += ["Every vote is the same, so there is nothing to weigh."] * bool(len(votes))
    elif inputs.features or inputs.predictions:
        fit.notes.append(f"{method.name} ignores features and predictions. Only auto uses them.")
    return fit


def _withhold_guesses(result: Result, inputs: Inputs) -> None:
    """No evidence gives no label. Of the images with no vote, those whose label is unchecked are made less sure."""
    label, judged = result.label, inputs.votes.voted | inputs.known
    modelled = ~judged & (label != UNLABELLED)
    if not modelled.any():
        return
    guessed, found = modelled & result.tie, result.findings["pictures"]
    reason = "the features or predictions favour no choice"
    if not found["used"]:
        by_features = modelled & ~inputs.covered_by(inputs.predictions)
        if found.get("refuted", _checkable(label[judged & inputs.described]) >= ENOUGH_TO_CHECK):
            guessed, reason = modelled, "what describes them does not foretell the other images' labels"
        elif len(np.unique(label[judged & inputs.covered_by(inputs.features)])) < 2 and by_features.any():
            guessed |= by_features
            reason = "features need votes or expert labels for at least two choices to learn from"
        even = 1 / len(inputs.votes.choices)
        result.probabilities[by_features] += UNCHECKED_DOUBT * (even - result.probabilities[by_features])
        if unchecked := np.count_nonzero(modelled & ~guessed):
            result.notes.append(f"The labels of the images with no vote ({unchecked:,}) are unchecked.")
    if guessed.any():
        result.notes.append(f"Images with no vote ({np.count_nonzero(guessed):,}) get no label, as {reason}.")
    found["unvoted"] = int(np.count_nonzero(modelled & ~guessed))
    label[guessed], result.tie[guessed] = UNLABELLED, False


def _checkable(labels: Ints) -> int:
    others = np.sort(np.bincount(labels))[:-1]
    return int(others[others > 1].sum())


def _on_overlap(inputs: Inputs, method: Method, fit: Fit) -> list[str]:
    """What to tell the user when most votes stand alone, so that their workers can hardly be checked."""
    votes = inputs.votes
    voted, lone = np.count_nonzero(votes.voted), np.count_nonzero(votes.sizes == 1)
    if lone <= voted / 2:
        return []
    state = "There is no overlap: no image has more than one vote"
    if lone < voted:
        state = f"There is little overlap: {lone:,} of {voted:,} images have only one vote"
    remedy, effect = "more expert labels", method.without_overlap
    if not (votes.voted & inputs.known).any():
        state, remedy = f"{state}, and none has an expert label", "expert labels"
    if fit.findings.get("pictures", {}).get("used"):
        effect = (
            "Workers are checked mostly against the features or predictions, which may share their mistakes."
        )
    return [f"{state}. {effect} Get second votes on some images, or give {remedy}."]
