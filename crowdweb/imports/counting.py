"""From all of a synset's votes to a snapshot of those that count.

Only exclusive jobs call this, so nothing changes between counting and publishing.
"""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from aggregation import InputError, versions, votes
from aggregation.choices import ordered
from aggregation.readers.contract import Limits
from aggregation.votes import Ints
from crowdweb.accounts.models import User
from crowdweb.imports import ledger
from crowdweb.jobs.models import Queue
from crowdweb.labelling import keys
from crowdweb.runs import starting
from crowdweb.synsets import bulk, snapshots
from crowdweb.synsets.models import Choice, Image, Snapshot, Synset, Worker
from crowdweb.synsets.models.arrays import Table


@dataclass
class Rules:
    """Which votes count, and as what. A job edits these in memory, counts, and saves them as it publishes."""

    choices: list[Choice]
    excluded: set[int]

    @classmethod
    def of(cls, synset: Synset) -> "Rules":
        return cls(
            list(synset.choices.order_by("pk")), set(synset.exclusions.values_list("worker", flat=True))
        )


@dataclass
class Count:
    """A synset's next state, worked out but not yet visible."""

    synset: Synset
    #: None when no vote counts.
    snapshot: Snapshot | None
    key_images: list[int]
    #: Reason → how many of the synset's votes are kept but don't count.
    left_out: dict[str, int] = field(default_factory=dict)

    def publish(self) -> bool:
        """Make it visible, inside the job's last transaction. Says whether anything changed."""
        changed = snapshots.publish(self.synset, self.snapshot)
        if changed and self.snapshot:
            keys.draw(self.synset, self.key_images)
        return changed

    def publish_and_run(self, user: User | None, queue: Queue = Queue.BULK) -> None:
        if self.publish() and self.snapshot:
            starting.start(self.synset, user=user, queue=queue)


def recount(synset: Synset, rules: Rules, imports: set[int] | None = None) -> Count:
    """Count the votes of these imports; by default, of all that are done."""
    rows, identity = ledger.load(synset, ledger.live_imports(synset) if imports is None else imports)
    return count(synset, rules, rows, identity)


def count(synset: Synset, rules: Rules, rows: Table, identity: Ints) -> Count:
    choices = _offered(synset, rules, set(np.unique(rows["choice"]).tolist()))
    known = np.sort([choice.pk for choice in rules.choices])
    place = {pk: index for index, choice in enumerate(choices) for pk in (choice["id"], *choice["merged"])}
    choice = np.array([place.get(pk, -1) for pk in known.tolist()])[np.searchsorted(known, rows["choice"])]
    counts = versions.current(identity, rows["status"])
    left_out = {}
    for reason, these in (
        ("rejected", rows["status"] == versions.Status.REJECTED),
        ("ignored answer", choice < 0),
        ("excluded worker", np.isin(rows["worker"], list(rules.excluded))),
    ):
        if number := int(np.count_nonzero(counts & these)):
            left_out[reason] = number
            counts &= ~these
    if not counts.any():
        return Count(synset, None, [], left_out)

    image_ids, image_keys, image = _coded(Image, rows["image"][counts])
    worker_ids, worker_keys, worker = _coded(Worker, rows["worker"][counts])
    counted = votes.build(
        image_keys,
        worker_keys,
        [choice["name"] for choice in choices],
        image,
        worker,
        choice[counts],
        time=rows["time"][counts],
        slot=rows["slot"][counts],
        seconds=rows["seconds"][counts],
    )
    if repeats := len(image) - len(counted):
        left_out["repeat"] = repeats
    snapshot = snapshots.store(synset, counted, image_ids, worker_ids, choices)
    return Count(synset, snapshot, keys.propose(synset, snapshot), left_out)


def _offered(synset: Synset, rules: Rules, voted: set[int]) -> list[dict[str, Any]]:
    """The choices that a snapshot has, in order, each with those merged into it."""
    used = voted | set(synset.expert_labels.filter(undone=None).values_list("choice", flat=True).distinct())
    merged: dict[int, list[int]] = {choice.pk: [] for choice in rules.choices}
    for choice in rules.choices:
        if choice.merged_into_id and not choice.ignored:
            merged[choice.merged_into_id].append(choice.pk)
    offered = [
        choice
        for choice in rules.choices
        if not (choice.ignored or choice.merged_into_id)
        and (choice.declared or not used.isdisjoint([choice.pk, *merged[choice.pk]]))
    ]
    limit = Limits.from_environment().choices
    if len(offered) > limit:
        raise InputError(
            f"{synset.name} would have {len(offered):,} choices, and the limit is {limit:,} (CROWDWEB_MAX_CHOICES)."
        )
    default = ordered(choice.name for choice in offered)
    offered.sort(key=lambda choice: (choice.position is None, choice.position, default.index(choice.name)))
    return [{"id": choice.pk, "name": choice.name, "merged": merged[choice.pk]} for choice in offered]


def _coded(model: type[Image] | type[Worker], column: Ints) -> tuple[Ints, list[str], Ints]:
    """A column of ids as its distinct ids and their keys, both in key order, and codes into them."""
    ids, codes = np.unique(column, return_inverse=True)
    names: list[str] = []
    for start in range(0, len(ids), ledger.CHUNK):
        chunk = model.objects.filter(pk__in=bulk.among(ids[start : start + ledger.CHUNK].tolist()))
        names += chunk.order_by("pk").values_list("key", flat=True)
    order = sorted(range(len(names)), key=names.__getitem__)
    return ids[order], [names[i] for i in order], np.argsort(order)[codes]
