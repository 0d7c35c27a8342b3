"""Skill scoring (Chen, Hsu and Wager, 2010): `naive-em`, with no credit for always saying one thing.

Accuracy is the mean of sensitivity and specificity, which is ½ for always yes and for always no.
"""

import numpy as np

from aggregation.evidence import Inputs
from aggregation.methods.base import Fit, Method, most_rounds
from aggregation.methods.naive_em import reweigh
from aggregation.methods.weighted import log_odds
from aggregation.votes import Floats, Ints


def fit(inputs: Inputs, max_iter: int) -> Fit:
    votes, expert = inputs.votes, inputs.expert
    total = np.bincount(votes.worker)
    cells = votes.worker.astype(np.intp) * 4 + votes.choice
    says_yes = np.bincount(votes.worker, votes.choice) / total

    def judge(labels: Ints) -> dict[str, Floats]:
        seen = np.bincount(cells + 2 * labels[votes.image], minlength=4 * len(total)).reshape(-1, 2, 2)
        # Each side gets one more vote, cast at the worker's own rate of yes. Half a vote each way would
        # give a constant worker some skill; this way they have none, whatever images they met.
        accepts = (seen[:, :, 1] + says_yes[:, None]) / (seen.sum(axis=2) + 1)
        balanced = 0.5 + (accepts[:, 1] - accepts[:, 0]) / 2
        return {
            "weight": log_odds(balanced * total, total, 2),
            "accuracy": (seen[:, 0, 0] + seen[:, 1, 1] + 0.5) / (total + 1),
            "sensitivity": accepts[:, 1],
            "specificity": 1 - accepts[:, 0],
        }

    return reweigh(votes, expert, max_iter, judge)


METHOD = Method(
    "skill",
    "Gives each worker one weight, and none to those who always say the same. Use it when true images are "
    "rare and some workers are lazy.",
    fit,
    (most_rounds(),),
    binary=True,
)
