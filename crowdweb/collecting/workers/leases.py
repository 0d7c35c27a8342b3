"""Handing a worker their next tasks from the tickets of the last plan. Nothing here waits for a run."""

import math
import random
import secrets
from dataclasses import dataclass, field
from datetime import timedelta

from django.db import transaction
from django.db.models import Exists, F, Q, Sum
from django.utils import timezone

from crowdweb.collecting import briefings, limits
from crowdweb.collecting.briefings import GRID, Question
from crowdweb.collecting.models import CollectionSynset, Purpose, State
from crowdweb.collecting.workers import guessers, tickets
from crowdweb.collecting.workers.models import LEASE, Participant, Task, TaskState
from crowdweb.core import sql
from crowdweb.runs.refreshing import changes

#: How many tasks a worker holds, so that the next pictures are loaded in time. A grid holds two screens.
BATCH = 8
#: How many tasks of one synset a worker gets before another synset's turn.
BLOCK = 54
#: Until a worker has this many votes, some of each batch are images that somebody else voted on. Workers can be
#: judged only where their votes meet.
NEWCOMER = 100
#: A stranger may give `UNWEIGHED` answers within `_RECENT` before a run must look at them, until they have `_PROVEN`.
UNWEIGHED, _RECENT, _PROVEN = 48, timedelta(seconds=20), 400
#: When tickets run out, a name that has not answered once in this time loses its tasks to somebody who wants them.
FIRST_ANSWER = timedelta(seconds=20)
#: How long a worker with nothing left waits for a run that might find more for them.
_LAST_LOOK = timedelta(seconds=8)

_random = random.SystemRandom()
#: An image, its purpose, the expert's label, and whether its answer will be a vote.
_NewTask = tuple[int, Purpose, int | None, bool]


@dataclass
class Offer:
    """With no tasks and not `done`, the worker should ask again soon."""

    tasks: list[Task] = field(default_factory=list)
    question: Question | None = None
    done: bool = False


def next_tasks(participant: Participant) -> Offer:
    """The tasks that a worker holds, topped up once half are answered. Asking again gives the same ones."""
    collection = participant.collection
    is_out = participant.stopped or participant.superseded or participant.at_quota
    if is_out or collection.state == State.DONE:
        return _finish(participant)
    if collection.state == State.PAUSED:
        return Offer()
    with transaction.atomic():
        participant.lock()
        offer = Offer(participant.held() if participant.lease_ends else [])
        offer.question = briefings.question(collection, participant.part_id) if participant.part_id else None
        if offer.question is None and offer.tasks:  # Its synset has gone.
            collection.lock()
            limits.release(participant)
            offer.tasks = []
        if offer.question and offer.tasks:
            practice = offer.tasks[0].purpose == Purpose.PRACTICE
            enough = participant.answers + len(offer.tasks) == collection.votes_per_worker
            if practice or enough or len(offer.tasks) > _batch(offer.question) // 2:
                return offer
        if _top_up(participant, offer):
            return offer
    changes.bring_forward(collection.synset_ids())
    return _finish(participant) if not offer.tasks and _nothing_left(participant) else offer


def _batch(question: Question) -> int:
    return 2 * GRID if question.briefing.content["grid"] else BATCH


@transaction.atomic
def _finish(participant: Participant) -> Offer:
    participant.lock()
    # Once the collection has ended, nobody else needs their tasks, and answers on their way are still taken.
    if participant.lease_ends and participant.collection.state != State.DONE:
        participant.collection.lock()
        limits.release(participant)
    if participant.finished is None:
        participant.finished = timezone.now()
        participant.save(update_fields=["finished"])
    return Offer(done=True)


def _nothing_left(participant: Participant) -> bool:
    # In this order: a plan that is stored in between has new candidates.
    parts = participant.collection.parts
    if parts.filter(planned=None).exists() or tickets.could_vote(participant):
        return False
    totals = parts.aggregate(images=Sum("images", default=0), wanted=Sum("wanted", default=0))
    has_met_all = participant.answers + participant.skips >= totals["images"]
    if has_met_all or not tickets.parts_for(participant).exists():
        return True
    if not totals["wanted"]:  # The collection is about to end, unless its last votes raise new doubt.
        return False
    last = participant.last_answer
    if last is None or timezone.now() - last > _LAST_LOOK:
        return True
    return not parts.filter(Q(planned__lt=last) | Q(caught_up=False), pk=participant.part_id or 0).exists()


def _top_up(participant: Participant, offer: Offer) -> bool:
    """Says whether the plan had tickets for them. Only where it has none unguarded is a shared lock taken."""
    collection = participant.collection
    if _outruns_the_model(participant):
        return False
    block = offer.question and participant.block_left
    if (_lease if block else _next_block)(participant, offer, guarded=False):
        return True

    def lease() -> bool:
        if participant.block_left and _lease(participant, offer, guarded=True):
            return True
        return _next_block(participant, offer, guarded=True)

    collection.lock()
    return collection.state == State.OPEN and (
        lease() or (not offer.tasks and _take_over(participant) and lease())
    )


def _outruns_the_model(participant: Participant) -> bool:
    """Such a stranger waits for the next run, or a script could spend the budget between two."""
    if participant.collection.members_only or not UNWEIGHED <= participant.answers < _PROVEN:
        return False
    since = Q(answered__gt=timezone.now() - _RECENT) & Q(answered__gt=F("part__planned"))
    return participant.tasks.filter(since, state=TaskState.ANSWERED).count() >= UNWEIGHED


def _take_over(participant: Participant) -> bool:
    """Free the tasks of a few idle names, for somebody who has answered or has yet to get a task."""
    now, others = timezone.now(), participant.collection.participants.exclude(pk=participant.pk)
    idle = Q(lease_ends__lt=now)
    if participant.answers or not participant.receipt:
        idle |= Q(last_answer__lt=now - LEASE) | Q(last_answer=None, joined__lt=now - FIRST_ANSWER)
    holders = others.filter(idle, leased_votes__gt=0).order_by("pk")
    if found := holders.exists() and tickets.could_vote(participant):
        limits.release_all(holders, most=3)
    return found


def _next_block(participant: Participant, offer: Offer, guarded: bool) -> bool:
    """Go on with the synset that has waited longest, once all that they hold of another is answered."""
    own = f"SELECT id FROM {CollectionSynset._meta.db_table} WHERE collection_id = %s LIMIT 2"
    part, *others = [pk for (pk,) in sql.rows(own, [participant.collection_id])] or [None]
    if others:
        parts = tickets.parts_for(participant).filter(Exists(tickets.new_to(participant).filter(room__gt=0)))
        following = parts.alias(just_had=Q(pk=participant.part_id or 0)).order_by("just_had", "served")
        part = following.values_list("pk", flat=True).first()
    if part is None or (offer.tasks and part != participant.part_id):
        return False
    if others:
        served = CollectionSynset.objects.filter(pk=part)
        transaction.on_commit(lambda: served.update(served=timezone.now()))
    participant.part_id, participant.block_left = part, BLOCK
    offer.question = question = briefings.question(participant.collection, part)
    if question and participant.collection.practice and not offer.tasks:
        images = tickets.unseen(participant, question, Purpose.PRACTICE, participant.collection.practice)
        if _hand_out(participant, offer, [(pk, Purpose.PRACTICE, label, False) for pk, label in images]):
            return True
    return _lease(participant, offer, guarded)


def _lease(participant: Participant, offer: Offer, guarded: bool) -> bool:
    """With `guarded`, the caller holds the collection's lock, and the limits are counted here."""
    collection, question, held = participant.collection, offer.question, len(offer.tasks)
    if question is None:
        return False
    count = min(_batch(question) - held, participant.block_left)
    if collection.votes_per_worker:
        count = min(count, collection.votes_per_worker - participant.answers - held)
    if guarded:
        limits.lock_synset(question.synset.pk)
        if collection.budget is not None:
            count = min(count, collection.budget - collection.claimed())
    if count <= 0:
        return False
    rate = guessers.check_rate(participant.suspicion)
    checks = _checks(participant, question, sum(_random.random() < rate for _ in range(count - 1)))
    count -= len(checks)
    free = "" if guarded else "AND NOT c.guarded"
    images: list[int] = []
    if participant.votes < NEWCOMER and count > 2:
        # Where the budget is short, most of it must go to the images most in doubt.
        short = guarded or (collection.budget or math.inf) < 2 * question.synset.current.unvoted_count
        meeting = 1 if short else 3 * count // 4
        images = tickets.take(participant, question, Purpose.VOTE, meeting, f"{free} AND c.voted")
    others = f"{free} AND c.image_id NOT IN ({', '.join(map(str, [0, *images]))})"
    images += tickets.take(participant, question, Purpose.VOTE, count - len(images), others)
    checks = dict(list(checks.items())[: len(images)])
    votes = set(images)
    if checks:
        among = f"{free} AND c.image_id IN ({', '.join(map(str, checks))})"
        votes.update(tickets.take(participant, question, Purpose.CHECK, len(checks), among))
    if guarded:
        claimed = limits.claims_on(collection, question.part, list(votes))
        votes = {image for image in votes if claimed.total(image) < collection.max_votes}
    tasks: list[_NewTask] = [(image, Purpose.VOTE, None, True) for image in images if image in votes]
    tasks += [(image, Purpose.CHECK, label, image in votes) for image, label in checks.items()]
    _random.shuffle(tasks)  # Their numbers must not tell which are checks.
    participant.block_left -= len(tasks)
    return _hand_out(participant, offer, tasks)


def _checks(participant: Participant, question: Question, count: int) -> dict[int, int]:
    """Image → label. Every label is as likely as any other, or always giving the common answer would pass."""
    by_label: dict[int, list[int]] = {}
    for image, label in tickets.unseen(participant, question, Purpose.CHECK, 40) if count else ():
        by_label.setdefault(label, []).append(image)
    drawn: dict[int, int] = {}
    while len(drawn) < count and (left := [label for label in by_label if by_label[label]]):
        label = _random.choice(left)
        drawn[by_label[label].pop(0)] = label
    return {} if drawn and participant.worker.is_model else drawn


def _hand_out(participant: Participant, offer: Offer, tasks: list[_NewTask]) -> bool:
    if not (tasks and offer.question):
        return False
    shared = participant.pk, offer.question.part.pk, offer.question.briefing.digest
    row = f"(%s, %s, %s, %s, %s, %s, %s, '{TaskState.LEASED}', 0, 0)"
    made = sql.rows(
        f"INSERT INTO {Task._meta.db_table} (participant_id, part_id, briefing, image_id, purpose, expected_id, "
        f"buys_vote, state, revision, suspicion) VALUES {', '.join([row] * len(tasks))} "
        # A task that was returned unanswered is leased again under its old number.
        "ON CONFLICT (participant_id, part_id, image_id) DO UPDATE SET state = excluded.state, "
        "briefing = excluded.briefing, purpose = excluded.purpose, expected_id = excluded.expected_id, "
        f"buys_vote = excluded.buys_vote RETURNING {sql.columns(Task)}",
        [value for image, purpose, *rest in tasks for value in (*shared, image, purpose.value, *rest)],
    )
    offer.tasks = sorted([*offer.tasks, *(sql.load(Task, row) for row in made)], key=lambda task: task.pk)
    if not participant.lease_ends:
        participant.clocked = timezone.now()
        participant.lease_ends = participant.clocked + LEASE
    participant.leased_votes += sum(buys_vote for *_, buys_vote in tasks)
    participant.finished = None
    participant.receipt = participant.receipt or f"R{secrets.token_hex(5).upper()}"
    changed = "leased_votes", "lease_ends", "clocked", "finished", "receipt", "part", "block_left"
    sql.batch(sql.update_of(participant, changed))
    return True
