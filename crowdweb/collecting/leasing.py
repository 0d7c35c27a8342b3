"""Handing a worker their next tasks from the candidates of the last plan. Nothing here waits for a run."""

import random
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any

from django.db import transaction
from django.db.models import Exists, F, OuterRef, Q, QuerySet, Sum
from django.utils import timezone

from aggregation.choices import is_pair
from crowdweb.collecting import claims, guessing
from crowdweb.collecting.models import (
    LEASE,
    Candidate,
    CollectionSynset,
    Participant,
    Purpose,
    State,
    Task,
    TaskState,
)
from crowdweb.synsets import bulk
from crowdweb.synsets.models import Synset
from crowdweb.votes.models import Exclusion, Vote, VoteSource

#: How many tasks a worker holds, so that the next pictures are loaded in time. A grid holds two screens.
BATCH, GRID = 8, 9
#: How many tasks of one synset a worker gets before another synset's turn.
BLOCK = 54
#: Until a worker has this many votes, each batch has an image that somebody else voted on. Workers can be
#: learned only where their votes meet.
NEWCOMER = 40
#: Added to a candidate's place with each lease, so that every image gets one before any gets two.
ROUND = 1_000_000
#: Enough candidates that some are left after all who ask at the same moment have had theirs.
_SHORTLIST = 160
#: How long a worker with nothing left waits for a run that might find more for them.
_LAST_LOOK = timedelta(seconds=8)

_random = random.SystemRandom()


@dataclass
class Offer:
    """With no tasks and not `done`, the worker should ask again soon."""

    tasks: list[Task] = field(default_factory=list)
    part: CollectionSynset | None = None
    done: bool = False


def yes_and_no(synset: Synset) -> tuple[str, str] | None:
    """The names of a yes/no synset's choices."""
    names = synset.current.choice_names
    orders = (names, names[::-1]) if len(names) == 2 else ()
    return next(((yes, no) for no, yes in orders if is_pair(no, yes)), None)


def next_tasks(participant: Participant) -> Offer:
    """The tasks that a worker holds, topped up. Asking again gives the same ones."""
    with transaction.atomic():
        participant.lock()
        collection, quota = participant.collection, participant.collection.votes_per_worker
        if participant.stopped or collection.state == State.DONE or (quota and participant.answers >= quota):
            return _finish(participant)
        if collection.state == State.PAUSED:
            return Offer()
        part = _parts(participant).filter(pk=participant.part_id).first() if participant.part_id else None
        if participant.lease_ends and part is None:  # Its synset has gone, or now excludes this worker.
            collection.lock()
            claims.release(participant)
        if collection.participants.filter(lease_ends__lt=timezone.now()).exists():
            collection.lock()
            claims.release_abandoned(collection)
            participant.lock()
        held = _held(participant) if participant.lease_ends else []
        if not any(task.purpose == Purpose.PRACTICE for task in held):
            part = _top_up(participant, part, len(held))
        if not participant.lease_ends:
            return _finish(participant) if _nothing_left(participant) else Offer(part=part)
    return Offer(_held(participant), part)


def _held(participant: Participant) -> list[Task]:
    return list(participant.tasks.filter(state=TaskState.LEASED).order_by("pk"))


def could_vote(participant: Participant) -> bool:
    """Whether an image that is still wanted is new to this worker."""
    return _parts(participant).filter(Exists(_unseen_in_outer_part(participant))).exists()


def _finish(participant: Participant) -> Offer:
    # Once the collection has ended, nobody else needs their tasks, and answers on their way are still taken.
    if participant.lease_ends and participant.collection.state != State.DONE:
        participant.collection.lock()
        claims.release(participant)
    if participant.finished is None:
        participant.finished = timezone.now()
        participant.save(update_fields=["finished"])
    return Offer(done=True)


def _nothing_left(participant: Participant) -> bool:
    if could_vote(participant):
        return False
    parts = participant.collection.parts
    totals = parts.aggregate(images=Sum("images", default=0), wanted=Sum("wanted", default=0))
    if parts.filter(planned=None).exists():
        return False
    if participant.answers + participant.skips >= totals["images"]:
        return True
    if not totals["wanted"]:  # The collection is about to end, unless its last votes raise new doubt.
        return False
    last = participant.last_answer
    if last is None or timezone.now() - last > _LAST_LOOK:
        return True
    return not parts.filter(Q(planned__lt=last) | Q(caught_up=False), pk=participant.part_id or 0).exists()


def _top_up(participant: Participant, part: CollectionSynset | None, held: int) -> CollectionSynset | None:
    """Gives the part that the worker is in afterwards."""
    if part and participant.block_left and (_lease(participant, part, held) or held):
        return part
    offering = Exists(_unseen_in_outer_part(participant).filter(room__gt=0))
    parts = _parts(participant).filter(offering).alias(just_had=Q(pk=participant.part_id or 0))
    following = parts.order_by("just_had", "served").first()
    if following is None or (held and following != part):
        return part
    participant.part, participant.block_left = following, BLOCK
    if (not held and _practise(participant, following)) or _lease(participant, following, held):
        CollectionSynset.objects.filter(pk=following.pk).update(served=timezone.now())
    return following


def _practise(participant: Participant, part: CollectionSynset) -> bool:
    if not participant.collection.practice:
        return False
    candidates = _unseen(participant, part, Purpose.PRACTICE).order_by("place")
    return _hand_out(participant, part, [(candidate, False) for candidate in candidates])


def _lease(participant: Participant, part: CollectionSynset, held: int) -> bool:
    """All workers take turns at the collection's lock, so the searching is done before it."""
    collection = participant.collection
    batch = 2 * GRID if collection.grid and yes_and_no(part.synset) else BATCH
    count = min(batch - held, participant.block_left)
    if collection.votes_per_worker:
        count = min(count, collection.votes_per_worker - participant.answers - held)
    unseen = _unseen(participant, part, Purpose.VOTE).filter(room__gt=0).order_by("place")
    shortlist = list(unseen.values_list("image", flat=True)[:_SHORTLIST]) if count > 0 else []
    if not shortlist:
        return False
    newcomer = participant.votes < NEWCOMER
    if newcomer and len(shortlist) == _SHORTLIST:
        shortlist += unseen.filter(voted=True).values_list("image", flat=True)[:BATCH]
    rate = 0 if participant.worker.is_model else guessing.check_rate(participant.suspicion)
    checks = _checks(participant, part, sum(_random.random() < rate for _ in shortlist[:count]))
    offered = part.candidates.filter(image__in=bulk.among(shortlist), purpose=Purpose.VOTE, room__gt=0)
    offered = offered.order_by("place")

    collection.lock()
    if collection.budget is not None:
        count = min(count, collection.budget - collection.claimed())
    if collection.state != State.OPEN or count <= 0:
        return False
    chosen = list(offered[:count])
    if newcomer and len(chosen) > 2 and not any(one.voted for one in chosen):
        chosen[-1] = offered.filter(voted=True).first() or chosen[-1]
    chosen = [*checks[: len(chosen)], *chosen][:count]

    claims.lock_synset(part.synset)
    claimed = claims.on_images(part.synset, (one.image_id for one in chosen))
    full = [one for one in chosen if claimed.total(one.image_id) >= collection.max_votes]
    if full:
        Candidate.objects.filter(pk__in=[one.pk for one in full]).update(room=0)
    leases = [(one, one not in full) for one in chosen if one not in full or one.purpose == Purpose.CHECK]
    _random.shuffle(leases)
    participant.block_left -= len(leases)
    return _hand_out(participant, part, leases)


def _checks(participant: Participant, part: CollectionSynset, count: int) -> list[Candidate]:
    """Every label is as likely as any other, or always giving the common answer would pass."""
    if not count:
        return []
    by_label: dict[int | None, list[Candidate]] = {}
    for check in _unseen(participant, part, Purpose.CHECK).order_by("place")[:40]:
        by_label.setdefault(check.expected_id, []).append(check)
    drawn: list[Candidate] = []
    while len(drawn) < count and (left := [checks for checks in by_label.values() if checks]):
        drawn.append(_random.choice(left).pop(0))
    return drawn


def _hand_out(participant: Participant, part: CollectionSynset, leases: list[tuple[Candidate, bool]]) -> bool:
    """`leases` pairs each candidate with whether its answer will be a vote."""
    if not leases:
        return False
    Task.objects.bulk_create(
        [
            Task(
                participant=participant,
                part=part,
                image_id=candidate.image_id,
                purpose=candidate.purpose,
                expected_id=candidate.expected_id,
                buys_vote=buys_vote,
            )
            for candidate, buys_vote in leases
        ],
        # A task that was returned unanswered is leased again under its old number.
        update_conflicts=True,
        unique_fields=["participant", "part", "image"],
        update_fields=["state", "purpose", "expected", "buys_vote"],
    )
    if moved := [candidate.pk for candidate, _ in leases if candidate.purpose != Purpose.PRACTICE]:
        # A synset's few checks may be leased without end, so their place wraps round before it overflows.
        Candidate.objects.filter(pk__in=moved).update(
            room=F("room") - 1, place=(F("place") + ROUND) % (1000 * ROUND), voted=True
        )
    participant.leased_votes += sum(buys_vote for _, buys_vote in leases)
    participant.lease_ends = participant.lease_ends or timezone.now() + LEASE
    participant.finished = None
    participant.save(update_fields=["leased_votes", "lease_ends", "finished", "part", "block_left"])
    return True


def _parts(participant: Participant) -> QuerySet[CollectionSynset]:
    """Those in which this worker's votes would count."""
    excluded = Exclusion.objects.filter(synset=OuterRef("synset"), worker=participant.worker_id)
    parts = CollectionSynset.objects.filter(
        collection=participant.collection_id, synset__snapshot__isnull=False
    )
    return parts.exclude(Exists(excluded)).select_related("synset__snapshot__arrays")


def _unseen(participant: Participant, part: CollectionSynset, purpose: Purpose) -> QuerySet[Candidate]:
    return _new_to(participant, part.synset_id).filter(part=part, purpose=purpose)


def _unseen_in_outer_part(participant: Participant) -> QuerySet[Candidate]:
    return _new_to(participant, OuterRef(OuterRef("synset"))).filter(
        part=OuterRef("pk"), purpose=Purpose.VOTE
    )


def _new_to(participant: Participant, synset: Any) -> QuerySet[Candidate]:
    """The candidates that a worker has neither met here nor voted on anywhere. `synset` is an id, or refers to one."""
    met = Task.objects.filter(participant=participant, part=OuterRef("part"), image=OuterRef("image"))
    voted = Vote.objects.filter(
        synset=synset,
        image=OuterRef("image"),
        worker=participant.worker_id,
        source__state=VoteSource.State.LIVE,
    )
    return Candidate.objects.filter(~Exists(met.exclude(state=TaskState.RETURNED)), ~Exists(voted))
