"""From a method's result to what is stored of it. The arrays are described on `Run`."""

import numpy as np

from aggregation import Result, __version__
from aggregation.result import TIE, decide
from aggregation.votes import UNLABELLED, Bools, Ints
from crowdweb.runs import profiles
from crowdweb.runs.models import Run
from crowdweb.synsets.models import Arrays
from crowdweb.synsets.models.arrays import Table, table

#: A threshold can be previewed at every multiple of one over this.
THRESHOLD_STEPS = 1000


def summarise(run: Run, result: Result, expert: Ints) -> dict[str, Table]:
    """Fill in the run's fields and make its arrays, with every order that pages need worked out now."""
    choices, majority, probability = len(result.votes.choices), result.votes.majority, result.probability
    cell = majority * choices + result.label
    disagreements = np.flatnonzero(majority != result.label)
    judged = expert != UNLABELLED
    # An image that the expert labelled holds no surprise and no doubt, so it comes last in both orders.
    doubtful = np.lexsort((result.votes.counts.sum(axis=1), np.where(judged, 2, probability)))

    run.library_version = __version__
    run.expert_count = int(np.count_nonzero(judged))
    run.cells = np.bincount(cell, minlength=choices**2).reshape(choices, choices).tolist()
    run.disagreement_count = len(disagreements)
    run.doubt = float((1 - probability).sum())
    run.iterations, run.converged = result.iterations, bool(result.converged)
    run.notes, run.findings = result.notes, result.findings

    arrays = {
        "images": table(
            label=result.label.astype(np.int16),
            tie=result.tie,
            probabilities=result.probabilities.astype(np.float64),
            expert=expert.astype(np.int16),
        ),
        "labels": result.label.astype(np.int16),
        "by_cell": np.lexsort((np.where(judged, 0, -probability), cell)).astype(np.int32),
        "doubtful": doubtful.astype(np.int32),
        "disagreements": disagreements.astype(np.int32),
        "weights": result.weights.astype(np.float32),
        "workers": table(**{name: column.astype(np.float32) for name, column in result.workers.items()}),
    }
    if result.lesson is not None:
        arrays["lesson"] = result.lesson.astype(np.float32)
    if choices == 2:
        arrays |= _thresholds(result, judged & run.uses_expert)
    return arrays | profiles.arrays(result, expert)


def _thresholds(result: Result, fixed: Bools) -> dict[str, Table]:
    """What `decide` would say at each threshold, as a cut through the images that a threshold can move."""
    free = np.flatnonzero(~fixed)
    chance = result.probabilities[free, 1]
    # At even odds the votes break a tie, so tied images are set just off it, each on its own side.
    at_even, tie = decide(result.probabilities[free], result.votes.counts[free])
    chance[tie] = 0.5 + (at_even[tie] - 0.5) * TIE
    order = np.argsort(chance, kind="stable")
    steps = np.arange(THRESHOLD_STEPS + 1) / THRESHOLD_STEPS
    cuts = np.searchsorted(chance[order], np.where(steps == 0.5, steps, steps + TIE), side="right")
    return {
        "by_chance": free[order].astype(np.int32),
        "thresholds": table(cut=cuts, accepted=len(free) - cuts + np.count_nonzero(result.label[fixed])),
    }


def save(run: Run, arrays: dict[str, Table]) -> None:
    run.arrays = Arrays.store(run.synset.project_id, arrays)
    run.save()
