"""When a collection ends by itself."""

from datetime import timedelta

from django.db import transaction
from django.db.models import F, Q
from django.utils import timezone

from crowdweb.collecting.models import LEASE, Collection, Ending, State
from crowdweb.runs.refreshing import changes, plans

#: A worker who holds tasks and was heard from this recently may still raise doubt about a settled image.
_AT_WORK = timedelta(seconds=15)


def end_if_spent(collection: Collection) -> None:
    # Looking first spares nearly every answer the lock.
    if collection.state != State.DONE and _spent(collection):
        with transaction.atomic():
            collection.lock()
            if collection.state != State.DONE and _spent(collection):
                _end(collection, Ending.BUDGET)


def end_if_finished(collection: Collection) -> None:
    """End it at its budget, or once a run that has weighed every vote leaves no image wanted."""
    end_if_spent(collection)
    if collection.state == State.OPEN and _nothing_wanted(collection):
        with transaction.atomic():
            collection.lock()
            if collection.state == State.OPEN and _nothing_wanted(collection):
                unsettled = (
                    collection.votes_per_image or collection.parts.filter(settled__lt=F("images")).exists()
                )
                _end(collection, Ending.MAX_VOTES if unsettled else Ending.SETTLED)


def _spent(collection: Collection) -> bool:
    return collection.budget is not None and collection.bought() >= collection.budget


def _nothing_wanted(collection: Collection) -> bool:
    # In this order: a worker who has let go of their tasks has stored their answers.
    return not (
        collection.participants.filter(lease_ends__gt=timezone.now() + LEASE - _AT_WORK).exists()
        or collection.parts.filter(plans.OUTDATED | Q(wanted__gt=0)).exists()
    )


def _end(collection: Collection, ending: Ending) -> None:
    collection.state, collection.ending = State.DONE, ending
    collection.save(update_fields=["state", "ending"])
    changes.bring_forward(collection.parts.values_list("synset", flat=True))
