"""Majority vote: the baseline. A choice's probability is its share of the image's votes."""

import numpy as np

from aggregation.evidence import Inputs
from aggregation.methods.base import Fit, Method


def fit(inputs: Inputs) -> Fit:
    votes = inputs.votes
    return Fit(
        probabilities=votes.counts / votes.sizes[:, None],
        weights=np.ones(len(votes)),
        workers={"weight": np.ones(len(votes.workers))},
    )


METHOD = Method(
    "majority",
    "The baseline to compare with: every vote counts the same, and expert labels are ignored.",
    fit,
    uses_expert=False,
    without_overlap="A lone vote has a share of 1, which says nothing of how often it is right.",
)
