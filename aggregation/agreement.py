"""How much a crowd agrees with itself."""

from dataclasses import dataclass

import numpy as np

from aggregation.contentious import contention
from aggregation.votes import Ints


@dataclass(frozen=True)
class Agreement:
    #: The share of votes that side with their image's majority.
    raw: float
    #: Krippendorff's alpha for nominal data, or None where it is undefined.
    alpha: float | None
    #: Why alpha is undefined.
    reason: str = ""


def agreement(counts: Ints) -> Agreement:
    """From the votes per choice, as images × choices. Only images with two votes or more can disagree."""
    if not counts.any():
        return Agreement(0.0, None, "there are no votes")
    paired = counts[counts.sum(axis=1) > 1]
    if not paired.size:
        return Agreement(1.0, None, "no image has more than one vote")
    votes = paired.sum(axis=1)
    raw = float(paired.max(axis=1).sum() / votes.sum())
    expected = int(contention(paired.sum(axis=0, keepdims=True))[0]) / (int(votes.sum()) - 1)
    if not expected:
        return Agreement(raw, None, "every vote that can be compared is the same")
    return Agreement(raw, 1 - float(np.sum(contention(paired) / (votes - 1))) / expected)
