"""Which images keep a label although nobody voted on them or labelled them. No evidence gives no label."""

from collections.abc import Sequence

import numpy as np

from aggregation.inputs import Inputs, Rows
from aggregation.methods.base import Fit
from aggregation.votes import UNLABELLED, Bools, Ints

#: Features can be checked on an image whose class has another example. Once so many images outside the commonest
#: class allow that, features that foretell nothing are taken to be noise.
ENOUGH_TO_CHECK = 8
#: A few examples fit noise as well as anything, so what unchecked features say is moved this far toward even odds.
UNCHECKED_DOUBT = 0.5


def withhold(inputs: Inputs, fit: Fit, label: Ints, tie: Bools) -> Bools:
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
