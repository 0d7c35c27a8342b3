"""One accuracy per worker, a log-odds weight, a weighted vote, and again (Chen, Hsu and Wager, 2010)."""

from collections.abc import Callable

import numpy as np

from aggregation.evidence import Inputs
from aggregation.methods.base import Fit, Method, most_rounds
from aggregation.methods.weighted import keep_ties, log_odds, settle, tally
from aggregation.numerics import softmax, sums
from aggregation.votes import Floats, Ints, Votes


def reweigh(votes: Votes, expert: Ints, max_iter: int, judge: Callable[[Ints], dict[str, Floats]]) -> Fit:
    """The loop, for any `judge` that turns labels into what is known of each worker, with a weight."""
    workers: dict[str, Floats] = {}

    def score(labels: Ints) -> Floats:
        workers.update(judge(labels))
        return tally(votes, workers["weight"][votes.worker])

    scores, rounds, converged, notes = settle(votes, expert, score, max_iter)
    result = Fit(softmax(scores), workers["weight"][votes.worker], workers, rounds, converged, notes)
    return keep_ties(votes, expert, result)


def fit(inputs: Inputs, max_iter: int) -> Fit:
    votes, expert = inputs.votes, inputs.expert
    total = np.bincount(votes.worker)

    def judge(labels: Ints) -> dict[str, Floats]:
        right = sums(votes.worker, labels[votes.image] == votes.choice)
        return {"weight": log_odds(right, total, len(votes.choices)), "accuracy": (right + 0.5) / (total + 1)}

    return reweigh(votes, expert, max_iter, judge)


METHOD = Method(
    "naive-em",
    "Gives each worker one accuracy. Use it only when the choices are about equally common: it rewards "
    "workers who always say no.",
    fit,
    (most_rounds(),),
)
