"""What leased tasks claim of an image's most votes, and giving that back."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from django.db.models import F, Value
from django.utils import timezone

from aggregation.versions import Status
from crowdweb.collecting.models import Candidate, Collection, CollectionSynset, Participant, Task, TaskState
from crowdweb.synsets import bulk
from crowdweb.synsets.models import Synset
from crowdweb.votes import ledger


class Claims(NamedTuple):
    """By image id."""

    votes: Counter[int]
    leases: Counter[int]

    def total(self, image: int) -> int:
        return self.votes[image] + self.leases[image]


def on_images(synset: Synset, image_ids: Iterable[int]) -> Claims:
    """The votes from every source, whether or not they are counted yet, and every collection's leases."""
    ids = list(image_ids)
    votes = (
        ledger.visible(synset)
        .filter(image__in=bulk.among(ids))
        .exclude(status=Status.REJECTED)
        .exclude(worker__in=synset.exclusions.values("worker"))
    )
    leases = Task.objects.filter(
        part__in=synset.collection_parts.values("pk"),
        state=TaskState.LEASED,
        image__in=bulk.among(ids),
        buys_vote=True,
    )
    # One statement, or a lease that turns into a vote meanwhile could be missed.
    rows = votes.values_list("image", "worker", Value(0)).union(leases.values_list("image", "pk", Value(1)))
    found = Claims(Counter(), Counter())
    for image, _, leased in rows:
        found[leased][image] += 1
    return found


def lock_synset(synset: Synset) -> None:
    """Keep other collections from leasing its images until the transaction ends."""
    list(
        CollectionSynset.objects.filter(synset=synset)
        .select_for_update(no_key=True)
        .order_by("pk")
        .values("pk")
    )


def give_back(tasks: Sequence[Task]) -> None:
    """Let others have these tasks' images. The caller holds the collection's lock."""
    by_part = defaultdict(list)
    for task in tasks:
        by_part[task.part_id].append(task.image_id)
    for part, images in by_part.items():
        Candidate.objects.filter(part=part, image__in=images).update(room=F("room") + 1)


def release(participant: Participant) -> None:
    """Return all that a worker holds to the pool. The caller holds both locks."""
    held = participant.tasks.filter(state=TaskState.LEASED)
    give_back(list(held))
    held.update(state=TaskState.RETURNED)
    participant.leased_votes, participant.lease_ends = 0, None
    participant.save(update_fields=["leased_votes", "lease_ends"])


def release_abandoned(collection: Collection) -> None:
    """The caller holds the collection's lock, so it must not wait for a participant's."""
    overdue = collection.participants.filter(lease_ends__lt=timezone.now())
    for participant in overdue.select_for_update(no_key=True, skip_locked=True):
        release(participant)
