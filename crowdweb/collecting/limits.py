"""The budget and an image's most votes: what votes and leased tasks claim of them, and ending when they are reached.

A plan whose tickets the limits cover leaves them unguarded, and those are leased with no shared lock. Everything
here that changes a candidate needs the collection's.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from datetime import timedelta
from typing import NamedTuple

from django.db import transaction
from django.db.models import F, Q, QuerySet, Sum, Value
from django.utils import timezone

from aggregation.votes import Status
from crowdweb.collecting.models import Candidate, Collection, CollectionSynset, Ending, State
from crowdweb.collecting.workers.models import LEASE, SKIPS, Participant, Task, TaskState
from crowdweb.runs.refreshing import changes, plans
from crowdweb.synsets import bulk
from crowdweb.synsets.models import Choice, Synset
from crowdweb.votes import ledger
from crowdweb.votes.models import Exclusion, Vote

#: A worker who holds tasks and was heard from this recently may still raise doubt about a settled image.
_AT_WORK = timedelta(seconds=15)


class Claims(NamedTuple):
    """By image id."""

    votes: Counter[int]
    leases: Counter[int]

    def total(self, image: int) -> int:
        return self.votes[image] + self.leases[image]


def counting_votes(synset_id: int) -> QuerySet[Vote]:
    """From every source, whether or not they are counted yet."""
    return (
        ledger.visible(Synset(pk=synset_id))
        .exclude(status=Status.REJECTED)
        .exclude(worker__in=Exclusion.objects.filter(synset=synset_id).values("worker"))
        .exclude(choice__in=Choice.objects.filter(synset=synset_id, ignored=True).values("pk"))
    )


def skips(part: CollectionSynset) -> QuerySet[Task]:
    """Those that say something about the image: a stranger's only if they answer more than they skip."""
    tasks = part.tasks.filter(state__in=SKIPS, participant__stopped="").exclude(
        participant__worker__in=Exclusion.objects.filter(synset=part.synset_id).values("worker")
    )
    if part.collection.members_only:
        return tasks
    return tasks.filter(participant__answers__gte=F("participant__skips"), participant__suspicion__lte=0)


def claims_on(collection: Collection, part: CollectionSynset, image_ids: Sequence[int]) -> Claims:
    """With every collection's leases. A fixed overlap counts people, and also those who could not tell."""
    found = Claims(Counter(), Counter())
    if not image_ids:
        return found
    ids = bulk.among(image_ids)
    votes = counting_votes(part.synset_id).filter(image__in=ids)
    parts = CollectionSynset.objects.filter(synset=part.synset_id).values("pk")
    leases = Task.objects.filter(part__in=parts, state=TaskState.LEASED, buys_vote=True)
    others = [leases.values_list("image", "pk", Value(1))]
    if collection.votes_per_image:
        votes = votes.filter(worker__is_model=False)
        others.append(skips(part).values_list("image", "participant__worker", Value(0)))
    # One statement, or a lease that turns into a vote meanwhile could be missed.
    for image, _, leased in votes.values_list("image", "worker", Value(0)).union(*others):
        found[leased][image] += 1
    return found


def lock_synset(synset_id: int) -> None:
    """Keep other collections from claiming its images until the transaction ends."""
    parts = CollectionSynset.objects.filter(synset=synset_id)
    list(parts.select_for_update(no_key=True).order_by("pk").values("pk"))


def guard(collection: Collection) -> None:
    """Have every lease count from now on, until the next plan. This waits for leases that are under way."""
    Candidate.objects.filter(part__in=collection.parts.values("pk"), guarded=False).update(guarded=True)


def covers(collection: Collection, part: CollectionSynset, tickets: int) -> bool:
    """Whether a part's new tickets can go unguarded. If they can't, neither can those that they compete with."""
    rivals = CollectionSynset.objects.filter(synset=part.synset_id).exclude(pk=part.pk)
    if rival_ids := list(rivals.exclude(collection__state=State.DONE).values_list("pk", flat=True)):
        Candidate.objects.filter(part__in=rival_ids, guarded=False).update(guarded=True)
    fits = collection.state == State.OPEN and not rival_ids
    if fits and collection.budget is not None:
        # In this order, a lease in between is counted twice rather than never.
        others = Candidate.objects.filter(part__in=collection.parts.values("pk"), room__gt=0)
        tickets += others.aggregate(total=Sum("room", default=0))["total"]
        fits = tickets + collection.claimed() <= collection.budget
    if not fits:
        guard(collection)
    return fits


def claim_late(collection: Collection, task: Task) -> bool:
    """For an answer to a task that was given back: whether the limits still have room for its vote."""
    part, worker = task.part, task.participant.worker_id
    lock_synset(part.synset_id)
    if not part.candidates.filter(image=task.image_id, room__gt=0).update(room=F("room") - 1):
        guard(collection)
    return (
        (collection.budget is None or collection.claimed() < collection.budget)
        and claims_on(collection, part, [task.image_id]).total(task.image_id) < collection.max_votes
        and not counting_votes(part.synset_id).filter(image=task.image_id, worker=worker).exists()
    )


def give_back(tasks: Iterable[Task]) -> None:
    """Let others have these tasks' tickets."""
    by_part = defaultdict(list)
    for task in tasks:
        if task.buys_vote:
            by_part[task.part_id].append(task.image_id)
    for part, images in by_part.items():
        Candidate.objects.filter(part=part, image__in=images).update(room=F("room") + 1)


def release(participant: Participant) -> None:
    """Return all that a worker holds to the pool. The caller holds both locks."""
    held = participant.tasks.filter(state=TaskState.LEASED)
    give_back(held)
    held.update(state=TaskState.RETURNED)
    participant.leased_votes, participant.lease_ends = 0, None
    participant.save(update_fields=["leased_votes", "lease_ends"])


def release_all(participants: QuerySet[Participant], most: int | None = None) -> None:
    """The caller holds the collection's lock, so it must not wait for a participant's."""
    for participant in participants.select_for_update(no_key=True, skip_locked=True)[:most]:
        release(participant)


def release_abandoned(collection: Collection) -> None:
    release_all(collection.participants.filter(lease_ends__lt=timezone.now()))


def end_if_spent(collection: Collection) -> None:
    _end_if(_spent, collection)


def end_if_finished(collection: Collection) -> None:
    """End it at its budget, or once a run that has weighed every vote leaves no image wanted."""
    _end_if(_spent, collection)
    _end_if(_nothing_wanted, collection)


def _end_if(reason: Callable[[Collection], Ending | None], collection: Collection) -> None:
    if reason(collection):  # Looking first spares nearly every answer the lock.
        with transaction.atomic():
            collection.lock()
            if ending := reason(collection):
                collection.end(ending)
                changes.bring_forward(collection.synset_ids())


def _spent(collection: Collection) -> Ending | None:
    budget = collection.state != State.DONE and collection.budget
    return Ending.BUDGET if budget and collection.bought() >= budget else None


def _nothing_wanted(collection: Collection) -> Ending | None:
    at_work = collection.participants.filter(lease_ends__gt=timezone.now() + LEASE - _AT_WORK)
    wanting = collection.parts.filter(plans.OUTDATED | Q(wanted__gt=0))
    # In this order: a worker who has let go of their tasks has stored their answers.
    if collection.state != State.OPEN or at_work.exists() or wanting.exists():
        return None
    unsettled = collection.votes_per_image or collection.parts.filter(settled__lt=F("images")).exists()
    return Ending.MAX_VOTES if unsettled else Ending.SETTLED
