"""EM over each worker's sensitivity and specificity (Chen, Hsu and Wager, 2010).

With more than two choices a worker is a confusion matrix, and this is Dawid and Skene (1979). Only the cells
that votes touch are ever held, and with many choices only for a block of true choices at a time.
"""

from collections.abc import Iterator

import numpy as np

from aggregation.evidence import Inputs, make_certain
from aggregation.methods.base import Fit, Method, most_rounds, tolerance
from aggregation.methods.cells import Cells
from aggregation.methods.confusions import Confusions, pseudo_count
from aggregation.numerics import blocks, softmax
from aggregation.votes import Floats, Ints

#: The most pairs of a cell and a true choice that are held at once.
BLOCK = 2_000_000
#: Past so many choices, a worker's confusions are kept only where they add up to this share of an image.
EXACT_CHOICES, LEAST_COUNT = 10, 0.02


def fit(inputs: Inputs, max_iter: int, tol: float) -> Fit:
    cells = Cells.of(inputs.votes)
    return describe(cells, *estimate(cells, inputs.expert, max_iter, tol))


def estimate(cells: Cells, expert: Ints, max_iter: int, tol: float) -> tuple[Floats, Floats, int, bool]:
    """Start from the vote shares, and stop once a round moves no probability by `tol`.

    Gives the last probabilities, those that the workers were last learned from, the rounds, and whether they
    settled.
    """
    step = _binary_round if len(cells.votes.choices) == 2 else _round
    truth = make_certain(cells.votes.counts / cells.votes.sizes[:, None], expert)
    rounds, converged = 0, False
    while rounds < max_iter and not converged:
        before = truth
        truth = make_certain(step(cells, before), expert)
        rounds += 1
        converged = tol > 0 and _largest_move(before, truth) < tol
    return np.ascontiguousarray(truth), before, rounds, converged


def _largest_move(before: Floats, after: Floats) -> float:
    move = after[:, 1] - before[:, 1] if after.shape[1] == 2 else after - before
    return float(np.abs(move, out=move).max())


def _round(cells: Cells, truth: Floats) -> Floats:
    scores = np.empty(truth.shape)
    for block, seen, totals in _counts(cells, truth):
        scores[:, block] = cells.cast @ np.log(_answers(cells, seen, totals))
    scores += np.log(_prevalence(truth))
    return softmax(scores)


def _binary_round(cells: Cells, truth: Floats) -> Floats:
    """`_round` at half the work, since one choice's probability gives the other's."""
    second = cells.by_cell @ truth[:, 1]
    seen = np.column_stack([cells.size - second, second])
    answers, prevalence = _answers(cells, seen, cells.by_worker @ seen), _prevalence(truth)
    against = cells.cast @ np.log(answers[:, 0] / answers[:, 1])
    np.exp(against.clip(max=600, out=against), out=against)
    against *= prevalence[0] / prevalence[1]
    against += 1
    truth = np.empty((2, len(against)))
    np.subtract(1, np.divide(1, against, out=truth[1]), out=truth[0])
    return truth.T


def _counts(cells: Cells, truth: Floats) -> Iterator[tuple[slice, Floats, Floats]]:
    """Blocks of true choices, with the votes on their images: by cell, and by worker."""
    for block in blocks(truth.shape[1], len(cells.worker), BLOCK):
        seen = cells.by_cell @ truth[:, block]
        yield block, seen, cells.by_worker @ seen


def _answers(cells: Cells, seen: Floats, totals: Floats) -> Floats:
    """Cells × true choices: the chance that the cell's worker gives its choice."""
    choices = len(cells.votes.choices)
    return (seen + pseudo_count(choices)) / (totals + choices * pseudo_count(choices))[cells.worker]


def _prevalence(truth: Floats) -> Floats:
    sizes = np.einsum("ik->k", truth) + pseudo_count(truth.shape[1])
    return sizes / sizes.sum()


def describe(cells: Cells, truth: Floats, learned_from: Floats, rounds: int, converged: bool) -> Fit:
    """The fit that gives `truth`, with what the probabilities `learned_from` say of the workers.

    A worker's weight is the log-odds of their accuracy over equal choices. A vote's is the log of how much likelier
    it is when its choice is true than when another is.
    """
    choices = truth.shape[1]
    recall = np.empty((len(cells.votes.workers), choices))
    in_all, kept = np.zeros(len(cells.worker)), []
    for block, seen, totals in _counts(cells, learned_from):
        answers = _answers(cells, seen, totals)
        in_all += answers.sum(axis=1)
        recall[:, block] = pseudo_count(choices) / (totals + choices * pseudo_count(choices))
        own = np.flatnonzero((cells.choice >= block.start) & (cells.choice < block.stop))
        recall[cells.worker[own], cells.choice[own]] = answers[own, cells.choice[own] - block.start]
        cell, true = np.nonzero(seen > (LEAST_COUNT if choices > EXACT_CHOICES else 0))
        kept.append((cell, true + block.start, seen[cell, true]))
    cell, true, count = map(np.concatenate, zip(*kept, strict=True))
    order = np.argsort(cell, kind="stable")
    confusions = Confusions(cells.worker[cell[order]], true[order], cells.choice[cell[order]], count[order])

    right, balanced = recall[cells.worker, cells.choice], recall.mean(axis=1)
    workers = {
        "weight": np.log((choices - 1) * balanced / (1 - balanced)),
        "accuracy": recall @ _prevalence(learned_from),
    }
    if choices == 2:
        workers |= {"sensitivity": recall[:, 1].copy(), "specificity": recall[:, 0].copy()}
    weights = np.log((choices - 1) * right / (in_all - right))
    return Fit(truth, weights[cells.cast.indices], workers, rounds, converged, confusions=confusions)


METHOD = Method(
    "sens-spec",
    "Learns how often each worker accepts true images and rejects false ones (Dawid-Skene). Fast, and good "
    "when most workers mean the same thing.",
    fit,
    (most_rounds(), tolerance(1e-4)),
)
