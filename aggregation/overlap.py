"""What to tell the user when most votes stand alone, so that their workers can hardly be checked."""

import numpy as np

from aggregation.inputs import Inputs
from aggregation.methods.base import Fit, Method
from aggregation.votes import UNLABELLED

#: The note is given once more than this share of the voted images have one vote.
MOSTLY = 0.5


def notes(inputs: Inputs, method: Method, fit: Fit) -> list[str]:
    votes = inputs.votes
    voted, lone = np.count_nonzero(votes.voted), np.count_nonzero(votes.sizes == 1)
    if lone <= MOSTLY * voted:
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
