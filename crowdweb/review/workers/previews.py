"""Which final labels would change if a worker were excluded or restored.

It counts the votes just as the change itself will, so the two can't disagree, and keeps only a short result.
"""

from collections import Counter
from copy import copy
from typing import Any

import numpy as np

from aggregation import InputError, methods, quality
from aggregation.votes import Ints, Votes
from crowdweb.accounts.models import User
from crowdweb.core.jobs import queueing
from crowdweb.core.jobs.models import Job, Queue
from crowdweb.core.jobs.runner import JobContext
from crowdweb.experts import verdicts
from crowdweb.runs import computation, scheduler
from crowdweb.runs.labels import FinalLabels
from crowdweb.synsets.models import Snapshot, Synset, Worker
from crowdweb.votes import counting

KIND = "exclusion-preview"
#: The most images, and the most kinds of change, that a result lists.
EXAMPLES, MOVES = 48, 12


def start(synset: Synset, worker: Worker, exclude: bool, *, user: User | None) -> Job:
    if synset.owner.has_tags:
        raise InputError("There is no preview for tags. Exclude the worker: that can be taken back.")
    title = f"Label {synset.name} {'without' if exclude else 'with'} {worker.key[:80]}, as a preview"
    arguments = {"synset": synset.pk, "worker": worker.pk, "exclude": exclude}
    return queueing.enqueue(KIND, synset.project, title, arguments, user=user, queue=Queue.INTERACTIVE)


def preview(context: JobContext) -> None:
    """The job."""
    count, snapshot = _recount(context)
    synset, trial = count.synset, copy(count.synset)
    trial.snapshot = snapshot
    try:
        inputs, _ = computation.gather(trial, snapshot, verdicts.training_labels(trial))
        ids = snapshot.arrays.read("images")["id"]
        judged, said = verdicts.choices_on(snapshot, synset.verdicts.all())
    finally:
        with context.atomic(cleaning_up=True):
            count.discard()
    votes = inputs.votes
    context.progress(0.5, f"Weighing {len(votes):,} votes")
    run = scheduler.repeatable(synset, len(votes.choices))
    parameters = scheduler.carried_over(run, snapshot) if run else {}
    result = quality.run_with_given_labels(inputs, run.method if run else methods.DEFAULT, parameters)
    result.label[judged] = said
    context.finish(
        exclude=context.job.arguments["exclude"],
        method=str(run or methods.DEFAULT),
        stale=bool(run and run.stale),
        **_compare(synset, votes, ids, result.label),
    )


def _recount(context: JobContext) -> tuple[counting.Count, Snapshot]:
    """The synset as it would be after the job's change, never to be published."""
    asked = context.job.arguments
    synset = Synset.objects.visible().filter(pk=asked["synset"]).first()
    if synset and Worker.objects.filter(pk=asked["worker"]).exists():
        context.progress(0.1, "Counting the votes")
        rules = counting.Rules.of(synset)
        (rules.excluded.add if asked["exclude"] else rules.excluded.discard)(asked["worker"])
        count = counting.recount(synset, rules)
        if count.snapshot:
            return count, count.snapshot
    raise InputError("The synset or the worker no longer has any votes.")


def _compare(synset: Synset, votes: Votes, ids: Ints, labels: Ints) -> dict[str, Any]:
    parts = [(part.ids, part.label, ~part.unvoted) for part in FinalLabels(synset).chunks(unlabelled=True)]
    old_ids, old_labels, old_voted = (
        map(np.concatenate, zip(*parts, strict=True)) if parts else (ids[:0], labels[:0], votes.voted[:0])
    )
    # Counting anew can drop a choice that is no longer used, so choices are matched by name.
    names = list(dict.fromkeys([*synset.current.choice_names, *votes.choices]))
    places = {name: place for place, name in enumerate(names)}
    labels = np.array([*(places[name] for name in votes.choices), -1])[labels]
    _, old, new = np.intersect1d(old_ids, ids, assume_unique=True, return_indices=True)
    differs = (old_labels[old] != labels[new]) & (old_labels[old] >= 0) & (labels[new] >= 0)
    before, after = old_labels[old][differs], labels[new][differs]
    moves = Counter(zip(before.tolist(), after.tolist(), strict=True))
    commonest = sorted(moves, key=lambda move: (moves[move], move), reverse=True)[:MOVES]
    still_voted = int(np.count_nonzero(old_voted[old] & votes.voted[new]))
    still_labelled = int(np.count_nonzero((old_labels[old] >= 0) & (labels[new] >= 0)))
    return {
        "changed": len(before),
        "lost": int(old_voted.sum()) - still_voted,
        "gained": int(votes.voted.sum()) - still_voted,
        "unlabelled": int(np.count_nonzero(old_labels >= 0)) - still_labelled,
        "votes": len(votes),
        "moves": [{"before": names[a], "after": names[b], "images": moves[a, b]} for a, b in commonest],
        "examples": [
            {"id": int(ids[row]), "image": votes.images[row], "before": names[a], "after": names[b]}
            for row, a, b in zip(new[differs][:EXAMPLES], before, after, strict=False)
        ],
        "revision": synset.revision,
    }
