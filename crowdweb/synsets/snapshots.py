"""Storing a snapshot."""

import hashlib
import json
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from django.db import transaction

from aggregation.quality import Agreement, agreement_of_counts
from aggregation.votes import UNLABELLED, Ints, Votes
from crowdweb.synsets.models import Arrays, Snapshot, Synset, Worker
from crowdweb.synsets.models.arrays import index_of, table


def store(
    synset: Synset,
    votes: Votes,
    image_ids: Ints,
    worker_ids: Ints,
    choices: Sequence[dict[str, Any]],
    on_store: Callable[[Snapshot], None] | None = None,
    more: dict[str, Any] | None = None,
    agreed: Agreement | None = None,
) -> Snapshot:
    """A snapshot of these votes, not yet visible; or the current one, if it holds the same.

    `votes.images` are all of the synset's images, with or without a vote. `choices` give the "id", "name" and "merged"
    ids of `votes.choices`. `on_store` is called in the transaction that stores a new one.
    `more` are further arrays, which `choices` must tell apart. `agreed` is for `votes` that do not hold what
    was said.
    """
    counts = votes.counts
    totals, best = counts.sum(axis=1), counts.max(axis=1, initial=0)
    voted = totals > 0
    majority = np.where(voted, votes.majority, UNLABELLED) if len(votes) else np.full(len(totals), UNLABELLED)
    unknown = np.full(len(votes), np.nan)
    rows = table(
        image=votes.image.astype(np.int32),
        worker=votes.worker.astype(np.int32),
        choice=votes.choice.astype(np.int16),
        time=unknown if votes.time is None else votes.time,
        slot=np.zeros(len(votes), np.int32) if votes.slot is None else votes.slot.astype(np.int32),
        position=np.asarray(votes.position, dtype=np.int32),
        seconds=(unknown if votes.seconds is None else votes.seconds).astype(np.float32),
    )
    content = hashlib.sha256(json.dumps(choices, sort_keys=True).encode())
    for column in (image_ids, worker_ids, *(rows[name] for name in ("image", "worker", "choice", "time"))):
        content.update(column.tobytes())
    models = Worker.objects.filter(project=synset.project_id, is_model=True).values_list("pk", flat=True)
    is_model = np.isin(worker_ids, list(models))
    content.update(worker_ids[is_model].tobytes())
    if synset.snapshot and synset.snapshot.digest == content.hexdigest():
        return synset.snapshot

    arrays: dict[str, Any] = {
        "votes": rows,
        "images": table(
            id=image_ids.astype(np.int64),
            majority=majority.astype(np.int16),
            tie=voted & ((counts == best[:, None]).sum(axis=1) > 1),
            counts=counts.astype(np.int32),
            first_vote=totals.cumsum() - totals,
        ),
        "image_keys": votes.images,
        "image_index": index_of(image_ids),
        "workers": table(id=worker_ids.astype(np.int64), votes=np.bincount(votes.worker).astype(np.int32)),
        "worker_keys": votes.workers,
        "worker_index": index_of(worker_ids),
        **(more or {}),
    }
    if not voted.all():
        arrays["unvoted"] = np.flatnonzero(~voted).astype(np.int32)
    cast, won = counts.sum(axis=0), np.bincount(majority[voted], minlength=len(choices))
    people = votes.take(np.flatnonzero(~is_model[votes.worker])) if is_model.any() else votes
    agreed = agreed or agreement_of_counts(people.counts)
    if len(votes) and not len(people):
        agreed = replace(agreed, reason="only models have voted")
    with transaction.atomic(savepoint=False):
        snapshot = Snapshot.objects.create(
            synset=synset,
            arrays=Arrays.store(synset.project_id, arrays, packed=bool(synset.question_id)),
            digest=content.hexdigest(),
            choices=[
                choice | {"votes": int(cast[i]), "images": int(won[i])} for i, choice in enumerate(choices)
            ],
            image_count=len(votes.images),
            unvoted_count=int(np.count_nonzero(~voted)),
            worker_count=len(votes.workers),
            model_count=int(is_model.sum()),
            vote_count=len(votes),
            contested_count=int(np.count_nonzero(best < totals)),
            timed=votes.time is not None,
            agreement=agreed.raw if len(votes) else 0,
            alpha=agreed.alpha,
            alpha_reason=agreed.reason,
        )
        if on_store:
            on_store(snapshot)
    return snapshot
