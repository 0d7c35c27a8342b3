"""Which final labels would change if a worker were excluded or restored.

It counts the votes just as the change itself will, so the two can't disagree, and keeps only a short result.
"""

from copy import copy
from typing import Any

import numpy as np

from aggregation import engine, methods
from aggregation.votes import Ints, Votes
from crowdweb.jobs.runner import JobContext
from crowdweb.runs import starting
from crowdweb.runs.labels import FinalLabels
from crowdweb.synsets import verdicts
from crowdweb.synsets.models import Snapshot, Synset
from crowdweb.workers import exclusions

#: The most images, and the most kinds of change, that a result lists.
EXAMPLES, MOVES = 48, 12


def preview(context: JobContext) -> None:
    """The job."""
    count, snapshot = exclusions.recount(context)
    synset, trial = count.synset, copy(count.synset)
    trial.snapshot = snapshot
    try:
        votes, expert = snapshot.load(), verdicts.training_labels(trial)
        ids = snapshot.arrays.read("images")["id"]
    finally:
        if snapshot != synset.snapshot:
            with context.atomic(cleaning_up=True):
                snapshot.arrays.delete()
    context.progress(0.5, f"Weighing {len(votes):,} votes")
    run = starting.repeatable(synset, len(votes.choices))
    parameters = starting.carried_over(run, snapshot) if run else {}
    result = engine.run(votes, run.method if run else methods.DEFAULT, expert, parameters)
    labels = _with_experts(synset, snapshot, ids, result.label)
    context.finish(
        exclude=context.job.arguments["exclude"],
        method=str(run or methods.DEFAULT),
        stale=bool(run and run.stale),
        **_compare(synset, votes, ids, labels),
    )


def _with_experts(synset: Synset, snapshot: Snapshot, ids: Ints, labels: Ints) -> Ints:
    index = snapshot.choice_index
    said = dict(synset.verdicts.filter(choice__in=index).values_list("image", "choice"))
    rows = np.flatnonzero(np.isin(ids, list(said)))
    labels[rows] = [index[said[pk] or 0] for pk in ids[rows].tolist()]
    return labels


def _compare(synset: Synset, votes: Votes, ids: Ints, labels: Ints) -> dict[str, Any]:
    today = synset.current
    parts = [(chunk.ids, chunk.label) for chunk in FinalLabels(synset).chunks()]
    old_ids, old_labels = map(np.concatenate, zip(*parts, strict=True))
    # Counting anew can drop a choice that is no longer used, so choices are matched by name.
    names = list(dict.fromkeys([*today.choice_names, *votes.choices]))
    labels = np.array([names.index(name) for name in votes.choices])[labels]
    _, old, new = np.intersect1d(old_ids, ids, assume_unique=True, return_indices=True)
    differs = old_labels[old] != labels[new]
    before, after = old_labels[old][differs], labels[new][differs]
    pairs, sizes = np.unique(before * np.int64(len(names)) + after, return_counts=True)
    moves = sorted(zip(sizes.tolist(), pairs.tolist(), strict=True), reverse=True)[:MOVES]
    return {
        "changed": len(before),
        "lost": len(old_ids) - len(old),
        "gained": len(ids) - len(new),
        "moves": [
            {"before": names[pair // len(names)], "after": names[pair % len(names)], "images": size}
            for size, pair in moves
        ],
        "examples": [
            {
                "id": int(ids[row]),
                "image": votes.images[row],
                "before": names[was],
                "after": names[labels[row]],
            }
            for row, was in zip(new[differs][:EXAMPLES], before, strict=False)
        ],
        "revision": synset.revision,
    }
