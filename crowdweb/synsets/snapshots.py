"""Storing a snapshot, and making it a synset's current one."""

import hashlib
import json
from collections.abc import Sequence
from typing import Any

import numpy as np
from django.db import transaction

from aggregation.agreement import agreement
from aggregation.votes import Ints, Votes
from crowdweb.synsets import verdicts
from crowdweb.synsets.models import Arrays, Snapshot, Synset
from crowdweb.synsets.models.arrays import index_of, table


def store(
    synset: Synset, votes: Votes, image_ids: Ints, worker_ids: Ints, choices: Sequence[dict[str, Any]]
) -> Snapshot:
    """A snapshot of these votes, not yet visible; or the current one, if it holds the same.

    `choices` give the "id", "name" and "merged" ids of `votes.choices`.
    """
    counts = votes.counts
    totals, best = counts.sum(axis=1), counts.max(axis=1)
    unknown = np.full(len(votes), np.nan)
    rows = table(
        image=votes.image.astype(np.int32),
        worker=votes.worker.astype(np.int32),
        choice=votes.choice.astype(np.int16),
        time=unknown if votes.time is None else votes.time,
        slot=np.asarray(votes.slot, dtype=np.int32),
        position=np.asarray(votes.position, dtype=np.int32),
        seconds=(unknown if votes.seconds is None else votes.seconds).astype(np.float32),
    )
    content = hashlib.sha256(json.dumps(choices, sort_keys=True).encode())
    for column in (image_ids, worker_ids, *(rows[name] for name in ("image", "worker", "choice", "time"))):
        content.update(column.tobytes())
    if synset.snapshot and synset.snapshot.digest == content.hexdigest():
        return synset.snapshot

    arrays: dict[str, Any] = {
        "votes": rows,
        "images": table(
            id=image_ids.astype(np.int64),
            majority=votes.majority.astype(np.int16),
            tie=(counts == best[:, None]).sum(axis=1) > 1,
            counts=counts.astype(np.int32),
            first_vote=totals.cumsum() - totals,
        ),
        "image_keys": votes.images,
        "image_index": index_of(image_ids),
        "workers": table(id=worker_ids.astype(np.int64), votes=np.bincount(votes.worker).astype(np.int32)),
        "worker_keys": votes.workers,
        "worker_index": index_of(worker_ids),
    }
    cast, won = counts.sum(axis=0), np.bincount(votes.majority, minlength=len(choices))
    agreed = agreement(counts)
    with transaction.atomic():
        return Snapshot.objects.create(
            synset=synset,
            arrays=Arrays.store(synset.project_id, arrays),
            digest=content.hexdigest(),
            choices=[
                choice | {"votes": int(cast[i]), "images": int(won[i])} for i, choice in enumerate(choices)
            ],
            image_count=len(votes.images),
            worker_count=len(votes.workers),
            vote_count=len(votes),
            contested_count=int(np.count_nonzero(best < totals)),
            timed=votes.time is not None,
            agreement=agreed.raw,
            alpha=agreed.alpha,
            alpha_reason=agreed.reason,
        )


def publish(synset: Synset, snapshot: Snapshot | None) -> bool:
    """Inside a transaction, make `snapshot` current. None hides the synset. Says whether that is a change."""
    synset.lock()
    before = synset.snapshot
    if before == snapshot:
        return False
    synset.snapshot = snapshot
    synset.revision += 1
    synset.save(update_fields=["snapshot", "revision"])
    if snapshot and (before is None or before.choice_index != snapshot.choice_index):
        verdicts.refresh(synset, synset.expert_labels.values_list("image", flat=True))
    return True
