"""How well a result matches known labels."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from aggregation.choices import fold, ordered
from aggregation.errors import InputError
from aggregation.methods import Result
from aggregation.votes import Bools, Floats, Ints

BINS = 10


@dataclass(frozen=True)
class Scores:
    """With two choices, precision, recall and F1 are those of the second. With more, they are means over the
    choices that the truth or the labels hold. A share of nothing counts as 0.
    """

    images: int
    accuracy: float
    precision: float
    recall: float
    f1: float
    calibration_error: float


def score(result: Result, truth: Mapping[str, str]) -> Scores:
    """Score the images that `truth` labels. A true label that no vote used counts as missed."""
    votes = result.votes
    scored = [index for index, image in enumerate(votes.images) if image in truth and result.labelled[index]]
    if not scored:
        raise InputError("No image with votes has a true label to score against.")
    wanted = [fold(truth[votes.images[index]]) for index in scored]
    names = list(dict.fromkeys([*map(fold, votes.choices), *wanted]))
    codes = {name: code for code, name in enumerate(ordered(names) if len(votes.choices) == 1 else names)}
    label = np.array([codes[fold(choice)] for choice in votes.choices])[result.label[scored]]
    true, choices = np.array([codes[name] for name in wanted]), len(codes)
    right = label == true
    hits, given, present = (np.bincount(values, minlength=choices) for values in (label[right], label, true))
    counted = [1] if choices == 2 else np.flatnonzero(given + present)

    def mean(part: Ints, whole: Ints) -> float:
        return float((part / np.maximum(whole, 1))[counted].mean())

    return Scores(
        images=len(label),
        accuracy=float(right.mean()),
        precision=mean(hits, given),
        recall=mean(hits, present),
        f1=mean(2 * hits, given + present),
        calibration_error=calibration_error(result.probability[scored], right),
    )


def calibration_error(probability: Floats, right: Bools) -> float:
    """The mean gap between labels' probability and how often they are right, over ten equal bins."""
    bins = np.minimum((probability * BINS).astype(np.intp), BINS - 1)
    return float(np.abs(np.bincount(bins, probability - right)).sum() / len(right))
