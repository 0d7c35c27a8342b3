"""From a method's result to what is stored of it. The arrays are described on `Run`."""

import numpy as np

from aggregation import Result, __version__, quality
from aggregation.methods import TIE, decide
from aggregation.votes import UNLABELLED, Bools, Floats, Ints
from crowdweb.runs import outcomes
from crowdweb.runs.models import Run
from crowdweb.synsets.features import coverage
from crowdweb.synsets.models import Arrays
from crowdweb.synsets.models.arrays import Table, table

#: A threshold can be previewed at every multiple of one over this.
THRESHOLD_STEPS = 1000
#: With more choices than `EXACT_CHOICES`, an image keeps its `LIKELIEST` few probabilities and the rest are even.
EXACT_CHOICES, LIKELIEST = 100, 8
_COMPACT = {"b": np.bool_, "i": np.int32, "f": np.float32}


def summarise(run: Run, result: Result, expert: Ints) -> dict[str, Table]:
    """Fill in the run's fields and make its arrays, with every order that pages need worked out now."""
    choices, majority, probability = len(result.votes.choices), result.votes.majority, result.probability
    label, labelled, totals = result.label, result.labelled, result.votes.sizes
    voted = np.flatnonzero(totals)
    cell = majority[voted].astype(np.int64) * choices + label[voted]
    disagreements = voted[majority[voted] != label[voted]]
    judged = expert != UNLABELLED
    # An image that the expert labelled holds no surprise and no doubt, so it comes last in both orders.
    doubtful = np.lexsort((totals, np.where(judged, 2, probability)))
    by_cell = voted[np.lexsort((np.where(judged, 0, -probability)[voted], cell))]

    run.library_version = __version__
    run.expert_count = int(np.count_nonzero(judged))
    cells, sizes = np.unique(cell, return_counts=True)
    run.pairs = np.column_stack([*np.divmod(cells, choices), sizes]).tolist()
    unvoted = label[labelled & (totals == 0)]
    run.unvoted_counts = np.bincount(unvoted, minlength=choices).tolist() if len(unvoted) else []
    run.disagreement_count = len(disagreements)
    run.doubt = float((1 - probability[labelled]).sum())
    run.iterations, run.converged = result.iterations, bool(result.converged)
    run.notes, run.findings = result.notes, result.findings

    arrays = {
        "images": table(
            label=label.astype(np.int16),
            tie=result.tie,
            probabilities=_stored_probabilities(result),
            expert=expert.astype(np.int16),
        ),
        "labels": label.astype(np.int16),
        "by_cell": by_cell.astype(np.int32),
        "doubtful": doubtful[labelled[doubtful]].astype(np.int32),
        "disagreements": disagreements.astype(np.int32),
        "weights": result.weights.astype(np.float32),
        "workers": table(**{name: a.astype(np.float32) for name, a in result.workers.columns.items()}),
    }
    arrays |= outcomes.arrays(result.votes.counts, label, probability, expert)
    run.overturned_count, run.tie_count = outcomes.tally(arrays["outcomes"])
    if result.expected_gain is not None:
        arrays["lesson"] = result.expected_gain.astype(np.float32)
    if result.votes_label is not None:
        arrays["votes_label"] = result.votes_label.astype(np.int16)
    if found := result.workers.confusions:
        arrays["confusions"] = table(
            worker=found.worker.astype(np.int32),
            truth=found.truth.astype(np.int16),
            vote=found.vote.astype(np.int16),
            count=found.count.astype(np.float32),
        )
        arrays["confusion_starts"] = np.searchsorted(found.worker, np.arange(len(result.votes.workers) + 1))
    fixed = judged & run.uses_expert
    if (given := quality.given_labels(result.votes)) is not None:
        fixed |= given != UNLABELLED
        arrays["given"] = given.astype(np.int16)
        arrays |= {"suspects": _suspects(run, result)} if quality.CHECKED in result.findings else {}
    if choices == 2:
        arrays |= _thresholds(result, fixed)
    profiles = quality.profile_workers(result, expert)
    return arrays | {
        "profiles": _compact(profiles.workers),
        "profile_rates": _compact(profiles.rates),
        "profile_curve": _compact(profiles.curve),
        "profile_differences": _compact(profiles.differences),
        "profile_answers": _compact(profiles.answers),
        "profile_echoes": _compact(profiles.echoes),
    }


def _compact(columns: quality.Columns) -> Table:
    return table(**{name: a.ravel().astype(_COMPACT[a.dtype.kind]) for name, a in columns.items()})


def _suspects(run: Run, result: Result) -> Table:
    best = result.probabilities.max(axis=1)
    rows = np.flatnonzero(result.labelled & (best > result.probability + TIE))
    rows = rows[np.argsort(-best[rows], kind="stable")]
    return table(
        id=run.seen.image_ids(rows),
        label=result.label[rows].astype(np.int16),
        suggested=result.probabilities[rows].argmax(axis=1).astype(np.int16),
        probability=best[rows],
    )


def _stored_probabilities(result: Result) -> Floats:
    """Rows that are nearly all one number take next to no room once they are packed."""
    probabilities = result.probabilities
    images, choices = probabilities.shape
    if choices <= EXACT_CHOICES:
        return probabilities.astype(np.float64)
    stored = np.empty((images, choices))
    for start in range(0, images, 1024):
        rows = slice(start, start + 1024)
        # The label is kept even where it ties with more choices than there is room for.
        rank = probabilities[rows] + (np.arange(choices) == result.label[rows, None])
        best = np.argpartition(rank, -LIKELIEST, axis=1)[:, -LIKELIEST:]
        kept = np.take_along_axis(probabilities[rows], best, axis=1)
        stored[rows] = (1 - kept.sum(axis=1, keepdims=True)).clip(min=0) / (choices - LIKELIEST)
        np.put_along_axis(stored[rows], best, kept, axis=1)
    return stored


def _thresholds(result: Result, fixed: Bools) -> dict[str, Table]:
    """What `decide` would say at each threshold, as a cut through the images that a threshold can move."""
    free = np.flatnonzero(result.labelled & ~fixed)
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
    """In a transaction. The synset is locked only once the arrays are written, or labelling would wait for them."""
    run.arrays = Arrays.store(run.synset.project_id, arrays, packed=bool(run.synset.question_id))
    run.synset.lock()
    # Meanwhile a user may have asked for it, and `revisions.advance` may have carried it along.
    run.refresh_from_db(fields=["interim", "revision", "expert_digest"])
    run.save()
    coverage.note(run.synset, run.evidence)
