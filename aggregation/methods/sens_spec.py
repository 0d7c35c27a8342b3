"""EM over each worker's sensitivity and specificity (Chen, Hsu and Wager, 2010).

With more than two choices a worker is a confusion matrix, and this is Dawid and Skene (1979). Each step is
one product with the sparse matrix of `ballots`.
"""

import numpy as np
from scipy import sparse

from aggregation.confusions import Confusions
from aggregation.inputs import Inputs
from aggregation.methods import base
from aggregation.methods.base import Fit, Method
from aggregation.votes import UNLABELLED, Floats, Votes

#: Added to every count, or a worker with three votes would be perfect and have a veto.
PSEUDO_COUNT = 0.25


def ballots(votes: Votes) -> sparse.csr_array:
    """Images × (workers · choices), with a 1 in column `worker * choices + choice` for each vote."""
    choices = len(votes.choices)
    shape = len(votes.images), len(votes.workers) * choices
    index: type[np.signedinteger] = np.int32 if max(len(votes), *shape) < 2**31 else np.int64
    starts = np.zeros(shape[0] + 1, dtype=index)
    np.cumsum(np.bincount(votes.image), out=starts[1:])
    columns = votes.worker.astype(index) * choices + votes.choice
    return sparse.csr_array((np.ones(len(votes)), columns, starts), shape=shape)


def m_step(cast: sparse.csr_array, truth: Floats, totals: Floats | None = None) -> tuple[Floats, Floats]:
    """The prevalence of each choice, and each worker's confusion matrix (workers × true choice × vote).

    `cast` is from `ballots`, and `truth` is images × choices. `totals`, the sums of `cast`'s columns, spare
    half the work with two choices.
    """
    choices = truth.shape[1]
    prevalence = np.einsum("ik->k", truth) + PSEUDO_COUNT
    if choices == 2 and totals is not None:
        second = cast.T @ truth[:, 1]
        seen = np.column_stack([totals - second, second])
    else:
        seen = cast.T @ truth
    seen = seen.reshape(-1, choices, choices)
    seen += PSEUDO_COUNT
    seen /= np.einsum("wvk->wk", seen)[:, None, :]
    return prevalence / prevalence.sum(), seen.transpose(0, 2, 1)


def e_step(cast: sparse.csr_array, prevalence: Floats, confusion: Floats) -> Floats:
    """Each image's probability of each choice, given its votes."""
    evidence = np.log(confusion.transpose(0, 2, 1)).reshape(-1, len(prevalence))
    if len(prevalence) == 2:
        against = cast @ (evidence[:, 0] - evidence[:, 1])
        np.exp(against.clip(max=600, out=against), out=against)
        against *= prevalence[0] / prevalence[1]
        against += 1
        truth = np.empty((2, len(against)))
        np.subtract(1, np.divide(1, against, out=truth[1]), out=truth[0])
        return truth.T
    # NumPy reduces along a short last axis slowly, so choices go first.
    scores = np.add((cast @ evidence).T, np.log(prevalence)[:, None], order="C")
    scores -= scores.max(axis=0)
    np.exp(scores, out=scores)
    scores /= scores.sum(axis=0)
    return scores.T


def describe(prevalence: Floats, confusion: Floats) -> dict[str, Floats]:
    """What pages show of each worker. The weight is the log-odds of their accuracy over equal choices."""
    choices = len(prevalence)
    recall = np.einsum("wkk->wk", confusion)
    balanced = recall.mean(axis=1)
    workers = {
        "weight": np.log((choices - 1) * balanced / (1 - balanced)),
        "accuracy": recall @ prevalence,
    }
    if choices == 2:
        workers |= {"sensitivity": recall[:, 1].copy(), "specificity": recall[:, 0].copy()}
    return workers


def sparse_counts(cast: sparse.csr_array, truth: Floats) -> Confusions:
    choices = truth.shape[1]
    seen = cast.T @ truth
    cell, true = np.nonzero(seen)
    return Confusions(cell // choices, true, cell % choices, seen[cell, true])


def vote_weights(votes: Votes, confusion: Floats) -> Floats:
    """The log of how much likelier each vote is when its choice is true than when another is."""
    right = np.einsum("wkk->wk", confusion)
    wrong = (confusion.sum(axis=1) - right) / (len(votes.choices) - 1)
    cells = np.multiply(votes.worker, len(votes.choices), dtype=np.intp)
    cells += votes.choice
    return np.log(right / wrong).take(cells)


def fit(inputs: Inputs, max_iter: int, tol: float) -> Fit:
    """Start from the vote shares, and stop once a round moves no probability by `tol`."""
    votes, expert = inputs.votes, inputs.expert
    cast = ballots(votes)
    known = np.flatnonzero(expert != UNLABELLED)
    certain = np.eye(len(votes.choices))[expert[known]]
    truth = votes.counts / np.diff(cast.indptr)[:, None]
    truth[known] = certain
    totals, rounds, converged = cast.sum(axis=0), 0, False
    while rounds < max_iter and not converged:
        prevalence, confusion = m_step(cast, truth, totals)
        before, truth = truth, e_step(cast, prevalence, confusion)
        truth[known] = certain
        rounds += 1
        converged = tol > 0 and bool(np.abs(truth - before).max() < tol)
    return Fit(
        probabilities=np.ascontiguousarray(truth),
        weights=vote_weights(votes, confusion),
        workers=describe(prevalence, confusion),
        iterations=rounds,
        converged=converged,
        confusions=sparse_counts(cast, before),
    )


METHOD = Method(
    "sens-spec",
    "Learns how often each worker accepts true images and rejects false ones (Dawid-Skene). Fast, and good "
    "when most workers mean the same thing.",
    fit,
    (base.max_iter(), base.tol(1e-4)),
)
