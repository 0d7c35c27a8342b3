"""From all of a synset's votes to a snapshot of those that count.

A count takes no lock. Its rules note where the synset's backlog stood when it began, which tells at the end what it
may have missed, and whether another count has overtaken it.
"""

import time
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
from django.db import models, transaction
from django.db.models import F

from aggregation import InputError, votes
from aggregation.choices import ordered
from aggregation.readers import Limits
from aggregation.tags import ANSWERED
from aggregation.votes import Ints
from crowdweb.core.jobs.runner import JobContext
from crowdweb.experts import verdicts
from crowdweb.experts.models import ExpertLabel
from crowdweb.runs.refreshing import changes, revisions
from crowdweb.runs.refreshing.models import Backlog
from crowdweb.synsets import bulk, images, snapshots
from crowdweb.synsets.models import Choice, Image, Snapshot, Synset, Worker
from crowdweb.synsets.models.arrays import Table
from crowdweb.synsets.tags import counts as tag_counts
from crowdweb.votes import ledger, leftovers
from crowdweb.votes.models import Vote, VoteSource

#: How often an overtaken count is redone before it is redone under the locks, which holds up live votes.
_TRIES = 3
_DETAILS = ("time", "slot", "seconds")


@dataclass(frozen=True)
class Assumed:
    """What a count takes as done already, because its job will do it in the transaction that publishes it."""

    #: The ids of a source that goes live, and of one that is withdrawn.
    joining: int | None = None
    leaving: int | None = None
    #: The ids of choices that come to be offered with no votes, and of those that cease to be.
    declared: Collection[int] = ()
    undeclared: Collection[int] = ()


@dataclass
class Rules:
    """Which votes count, and as what. Read before the votes are."""

    choices: list[Choice]
    excluded: set[int]
    assumed: Assumed
    #: Where the synset and its backlog stood.
    snapshot_id: int | None
    changes: int
    generation: int
    #: The ids of the votes that were marked `uncounted`.
    new_votes: Ints
    #: What the snapshot left out, if only those votes have come since.
    left_out: dict[str, int] | None
    began: float = field(default_factory=time.monotonic)

    @classmethod
    def of(cls, synset: Synset, assumed: Assumed | None = None) -> "Rules":
        """Also brings `synset.snapshot` up to date, as of the same moment as the backlog."""
        assumed = assumed or Assumed()
        backlog = (f"backlog__{name}" for name in ("changes", "counted", "generation", "left_out"))
        row = Synset.objects.values_list("snapshot", "declared", *backlog).get(pk=synset.pk)
        synset.snapshot_id, synset.declared, seen, counted, generation, left_out = row
        choices = [] if synset.has_tags else list(synset.choices.order_by("pk"))
        for choice in choices:
            if choice.pk in assumed.declared or choice.pk in assumed.undeclared:
                choice.declared = choice.pk in assumed.declared
        excluded = set(synset.exclusions.values_list("worker", flat=True))
        uncounted = Vote.objects.filter(synset=synset, uncounted=True)
        new = np.fromiter(uncounted.values_list("pk", flat=True), np.int64)
        left_out = left_out if seen == counted else None
        return cls(choices, excluded, assumed, synset.snapshot_id, seen or 0, generation or 0, new, left_out)


@dataclass
class Count:
    """A synset's next state, worked out but not yet visible."""

    synset: Synset
    rules: Rules
    #: None when nothing is left of the synset: no vote but rejected ones, and nothing added by hand.
    snapshot: Snapshot | None
    #: Reason → how many of the synset's votes are kept but don't count.
    left_out: dict[str, int]
    #: Of a question of tags: the new snapshot of each tag that has changed.
    tags: dict[Synset, Snapshot | None] = field(default_factory=dict)
    ended: float = field(default_factory=time.monotonic)

    @property
    def is_news(self) -> bool:
        return (self.snapshot and self.snapshot.pk) != self.rules.snapshot_id

    @property
    def seconds(self) -> float:
        return self.ended - self.rules.began

    def discard(self) -> None:
        """Delete what a count that will never be published has stored."""
        if self.snapshot and self.is_news:
            self.snapshot.arrays.delete()
        for snapshot in filter(None, self.tags.values()):
            snapshot.arrays.delete()

    def redo(self) -> None:
        self.discard()
        self.__dict__ |= recount(self.synset, Rules.of(self.synset, self.rules.assumed)).__dict__

    @transaction.atomic
    def publish(self) -> bool:
        """Make it visible. Says whether anything changed."""
        for overtaken in _lock([self]):
            overtaken.redo()
        return bool(_publish([self]))


def count_now(synset: Synset) -> None:
    """Count and publish in the caller's transaction, which suits only a small synset."""
    recount(synset, Rules.of(synset)).publish()


def catch_up(context: JobContext, synset: Synset) -> Count | None:
    """Have the snapshot hold every change that was acknowledged before now. Gives the count, if it took one."""
    if not changes.uncounted(synset):
        return None
    rules = Rules.of(synset)
    made = extended(synset, rules) or recount(synset, rules)
    with publishing(context, [made]):
        return made


@contextmanager
def publishing(
    context: JobContext, counts: Sequence[Count], first: Callable[[], None] | None = None
) -> Iterator[list[Synset]]:
    """A transaction in which these counts have become visible, after `first` ran. Gives the synsets that changed."""
    for tries_left in reversed(range(_TRIES)):
        with context.atomic():
            overtaken = _lock(counts)
            if not (overtaken and tries_left):
                for made in overtaken:
                    made.redo()
                if first:
                    first()
                    _lock(counts)  # For the revisions that it may have raised.
                yield _publish(counts)
                return
        for made in overtaken:
            made.redo()


def _lock(counts: Sequence[Count]) -> list[Count]:
    """Hold the synsets and their backlogs until the transaction ends. Gives the counts that are overtaken."""
    now = {backlog.pk: backlog.generation for backlog in changes.lock_synsets(made.synset for made in counts)}
    return [made for made in counts if made.rules.generation != now[made.synset.pk]]


def _publish(counts: Sequence[Count]) -> list[Synset]:
    """With no query for each synset, since an import of thousands holds SQLite's write lock meanwhile."""
    news = {made.synset.pk: made for made in counts if made.is_news}
    backlogs = Backlog.objects.filter(pk__in=bulk.among(made.synset.pk for made in counts))
    backlogs.update(generation=F("generation") + 1)
    bulk.update(Backlog, "counted", {made.synset.pk: made.rules.changes for made in counts})
    bulk.update(Backlog, "seconds", {made.synset.pk: made.seconds for made in counts})
    if new_votes := [pk for made in counts for pk in made.rules.new_votes.tolist()]:
        Vote.objects.filter(pk__in=bulk.among(new_votes)).update(uncounted=None)
    before = dict(backlogs.values_list("pk", "left_out"))
    for made in counts:
        if made.left_out != before[made.synset.pk]:
            Backlog.objects.filter(pk=made.synset.pk).update(left_out=made.left_out)
    if not news:
        return []

    Backlog.objects.filter(pk__in=bulk.among(news)).update(redraw=True)
    moved = {made.synset: made.snapshot for made in news.values()}
    moved |= {tag: snapshot for made in news.values() for tag, snapshot in made.tags.items()}
    bulk.update(Synset, "snapshot_id", {synset.pk: new and new.pk for synset, new in moved.items()})
    revisions.advance(moved)
    labels = ExpertLabel.objects.filter(synset__in=bulk.among(news))
    labelled = set(labels.values_list("synset", flat=True).distinct())
    for pk, made in news.items():
        synset, new = made.synset, made.snapshot
        old = synset.snapshot if pk in labelled else None
        synset.snapshot = new
        is_alike = old and new and (old.choice_index, old.tag_ids) == (new.choice_index, new.tag_ids)
        if pk in labelled and not is_alike:
            verdicts.refresh(synset, synset.expert_labels.values_list("image", flat=True))
    return [made.synset for made in news.values()]


def recount(synset: Synset, rules: Rules) -> Count:
    return count(synset, rules, *load(synset, rules))


def extended(synset: Synset, rules: Rules) -> Count | None:
    """The snapshot with the new votes, reading no others. None unless that gives just what `recount` would."""
    if rules.left_out is None or synset.snapshot is None or synset.has_tags or synset.question_id:
        return None
    snapshot = synset.snapshot
    new, _ = ledger.load(Vote.objects.filter(pk__in=bulk.among(rules.new_votes.tolist())))
    image, choice = snapshot.image_rows(new["image"]), places(snapshot.choices, new["choice"])
    if (image < 0).any() or (choice < 0).any() or not rules.excluded.isdisjoint(new["worker"].tolist()):
        return None
    old = snapshot.arrays.read("votes")
    old = old[np.argsort(old["position"])]
    voters = np.append(snapshot.arrays.read("workers")["id"][old["worker"]], new["worker"])
    image, choice = np.append(old["image"], image), np.append(old["choice"], choice)
    details = {name: np.append(old[name], new[name]) for name in _DETAILS}
    keys = snapshot.arrays.read("image_keys").tolist()
    counted, worker_ids = _built(keys, snapshot.choices, image, voters, choice, details)
    if len(counted) < len(voters):  # A repeat, or a vote that the last count had read already.
        return None
    choices = [{name: one[name] for name in ("id", "name", "merged")} for one in snapshot.choices]
    made = snapshots.store(synset, counted, snapshot.arrays.read("images")["id"], worker_ids, choices)
    return Count(synset, rules, made, rules.left_out)


def load(synset: Synset, rules: Rules) -> tuple[Table, Ints]:
    return ledger.load(Vote.objects.filter(synset=synset), rules.assumed.joining, rules.assumed.leaving)


def count(synset: Synset, rules: Rules, rows: Table, identity: Ints) -> Count:
    if synset.question_id:  # It is counted with its question.
        return Count(synset, rules, synset.snapshot, {})
    choice: Ints = np.zeros(len(rows), np.int16)
    if synset.has_tags:
        choices = [{"name": ANSWERED}]
    else:
        choices = offered(synset, rules, set(np.unique(rows["choice"]).tolist()))
        choice = places(choices, rows["choice"])
    reason = ledger.reasons(rows, identity, choice < 0, rules.excluded)
    counts, numbers = reason < 0, np.bincount(reason[reason > 0]).tolist()  # A revised vote is not one more.
    left_out = {name: number for name, number in zip(ledger.REASONS, numbers, strict=False) if number}
    # An image stays when a rule leaves out its votes, since the rule can be taken back.
    stays = counts | (reason >= ledger.REASONS.index("ignored answer"))
    members = np.union1d(rows["image"][stays], images.added_ids(synset.pk))
    if not (len(members) or synset.declared):
        tags = synset.tags.all() if synset.has_tags else ()
        return Count(synset, rules, None, left_out, dict.fromkeys(tags))

    if not choices and synset.snapshot:  # Images that outlive all votes can still be labelled as before.
        choices = offered(synset, rules, set(synset.snapshot.choice_index))
    labelled = synset.verdicts.exclude(choice=None).filter(image__image_set=synset.image_set_id)
    members = np.union1d(members, np.array(labelled.values_list("image", flat=True), dtype=np.int64))
    image_ids, image_keys, image = _coded(Image, members, rows["image"][counts])
    details = {name: rows[name][counts] for name in _DETAILS}
    counted, worker_ids = _built(image_keys, choices, image, rows["worker"][counts], choice[counts], details)
    if repeats := len(image) - len(counted):
        left_out["repeat"] = repeats
    note = partial(_note, rules)
    if synset.has_tags:
        said = rows["choice"][counts][counted.position]
        made, changed = tag_counts.store(synset, counted, said, image_ids, worker_ids, note)
        return Count(synset, rules, made, left_out, changed)
    made = snapshots.store(synset, counted, image_ids, worker_ids, choices, lambda s: note(Snapshot, [s.pk]))
    return Count(synset, rules, made, left_out)


def _built(
    keys: list[str], choices: list[dict[str, Any]], image: Ints, voters: Ints, choice: Ints, details: dict
) -> tuple[votes.Votes, Ints]:
    """The votes on the images with these keys, and their workers' ids. `voters` is a column of such ids."""
    worker_ids, workers, worker = _coded(Worker, np.unique(voters), voters)
    names = [one["name"] for one in choices]
    return votes.build(keys, workers, names, image, worker, choice, **details, keep_images=True), worker_ids


def _note(rules: Rules, model: type[models.Model], ids: list[int]) -> None:
    """A source that is about to go live owns what its count makes, so that it goes too should the source fail."""
    if rules.assumed.joining:
        leftovers.note(VoteSource(pk=rules.assumed.joining), model, ids)


def offered(synset: Synset, rules: Rules, voted: set[int]) -> list[dict[str, Any]]:
    """The choices that a snapshot has, in order, each with those merged into it."""
    used = voted | set(synset.expert_labels.filter(undone=None).values_list("choice", flat=True).distinct())
    merged: dict[int, list[int]] = {choice.pk: [] for choice in rules.choices}
    for choice in rules.choices:
        if choice.merged_into_id and not choice.ignored:
            merged[choice.merged_into_id].append(choice.pk)
    kept = [
        choice
        for choice in rules.choices
        if not (choice.ignored or choice.merged_into_id)
        and (choice.declared or not used.isdisjoint([choice.pk, *merged[choice.pk]]))
    ]
    limit = Limits.from_environment().choices
    if len(kept) > limit:
        sizes = f"{len(kept):,} choices, and the limit is {limit:,} (CROWDWEB_MAX_CHOICES)"
        raise InputError(f"{synset.name} would have {sizes}.")
    default = {name: place for place, name in enumerate(ordered(choice.name for choice in kept))}
    kept.sort(key=lambda choice: (choice.position is None, choice.position, default[choice.name]))
    return [{"id": choice.pk, "name": choice.name, "merged": merged[choice.pk]} for choice in kept]


def check_choices(synsets: Sequence[Synset], joining: VoteSource) -> None:
    """Refuse a source that would give a synset too many choices, without counting it."""
    sizes = Choice.objects.filter(synset__in=bulk.among(synset.pk for synset in synsets)).values("synset")
    large = sizes.annotate(size=models.Count("pk")).filter(size__gt=Limits.from_environment().choices)
    for synset in Synset.objects.filter(pk__in=large.values("synset"), has_tags=False):
        votes_so_far = ledger.visible(synset) | Vote.objects.filter(synset=synset, source=joining)
        offered(synset, Rules.of(synset), set(votes_so_far.values_list("choice", flat=True).distinct()))


def places(choices: list[dict[str, Any]], column: Ints) -> Ints:
    """A column of `Choice` ids as places among the offered choices; -1 for one that is not offered."""
    place = {pk: index for index, choice in enumerate(choices) for pk in (choice["id"], *choice["merged"])}
    ids = np.unique(column)
    return np.array([place.get(pk, -1) for pk in ids.tolist()], dtype=np.int16)[np.searchsorted(ids, column)]


def _coded(model: type[Image] | type[Worker], ids: Ints, column: Ints) -> tuple[Ints, list[str], Ints]:
    """Ascending `ids` and their keys, both put in key order, and a column of those ids as codes into them."""
    names: list[str] = []
    for some in bulk.pieces(ids, ledger.CHUNK):
        names += model.objects.filter(pk__in=bulk.among(some)).order_by("pk").values_list("key", flat=True)
    order = np.array(sorted(range(len(names)), key=names.__getitem__), dtype=np.int64)
    return ids[order], [names[i] for i in order.tolist()], np.argsort(order)[np.searchsorted(ids, column)]
