"""The weighted vote, and the loop that several methods run around it."""

from collections.abc import Callable
from hashlib import blake2b

import numpy as np

from aggregation.methods.base import Fit
from aggregation.methods.result import decide
from aggregation.numerics import sums
from aggregation.votes import UNLABELLED, Floats, Ints, Votes


def log_odds(right: Floats, total: Floats | Ints, choices: int) -> Floats:
    """The weight of being right so often: 0 for guessing. Half a vote on each side keeps it finite."""
    return np.log((choices - 1) * (right + 0.5) / (total - right + 0.5))


def tally(votes: Votes, weights: Floats) -> Floats:
    """The weight behind each choice, as images × choices."""
    return sums(votes.places, weights, votes.counts.size).reshape(votes.counts.shape)


def first_labels(votes: Votes, expert: Ints) -> Ints:
    """The expert's label where there is one, and else the majority's."""
    return np.where(expert == UNLABELLED, votes.majority, expert).astype(np.int16)


def keep_ties(votes: Votes, expert: Ints, fit: Fit) -> Fit:
    """Restore the majority ties whose voters have voted on nothing but ties.

    All that a method knows of such workers is how the ties were first broken, and it would confirm that.
    """
    counts = np.ascontiguousarray(votes.counts.T)
    tied = ((counts == counts.max(axis=0)).sum(axis=0) > 1) & (expert == UNLABELLED)
    if tied.any():
        has_record = np.bincount(votes.worker[~tied[votes.image]], minlength=len(votes.workers)) > 0
        tied[votes.image[has_record[votes.worker]]] = False
        rows = tied[votes.image]
        fit.probabilities[tied] = votes.counts[tied] / votes.counts[tied].sum(axis=1, keepdims=True)
        fit.weights[rows] = 0
        fit.workers["weight"][np.bincount(votes.worker[~rows], minlength=len(votes.workers)) == 0] = 0
    return fit


def settle(
    votes: Votes, expert: Ints, score: Callable[[Ints], Floats], max_iter: int
) -> tuple[Floats, int, bool, list[str]]:
    """From majority vote, relabel by `score(labels)` until the labels stop changing or come round again.

    Gives the last scores (images × choices), the rounds run, whether the labels stopped, and notes.
    """
    known = np.flatnonzero(expert != UNLABELLED)
    labels = first_labels(votes, expert)
    seen = {blake2b(labels.tobytes()).digest()}
    for rounds in range(1, max_iter + 1):
        scores = score(labels)
        before, labels = labels, decide(scores, votes.counts)[0].astype(np.int16)
        labels[known] = expert[known]
        changed = np.count_nonzero(labels != before)
        if not changed:
            return scores, rounds, True, []
        digest = blake2b(labels.tobytes()).digest()
        if digest in seen:
            note = f"The labels went round in a cycle, so it stopped with {changed:,} still changing."
            return scores, rounds, False, [note]
        seen.add(digest)
    return scores, max_iter, False, []
