"""Votes that arrive a few at a time from a source that is live already.

Storing one touches no shared row: it is marked `uncounted`, and the next count finds it by that. Once the
transaction has ended, the caller calls `changes.count_soon`. Should it die first, the sweep queues the count.
"""

from collections.abc import Sequence
from typing import NamedTuple

from django.db.models import F

from aggregation.votes import Status
from crowdweb.core import sql
from crowdweb.runs.refreshing import changes
from crowdweb.runs.refreshing.models import Backlog
from crowdweb.votes.models import Vote


class NewVote(NamedTuple):
    """Named as the columns are."""

    synset_id: int
    image_id: int
    worker_id: int
    choice_id: int
    #: Seconds since 1970 UTC.
    time: float | None = None
    seconds: float | None = None
    instructions: int | None = None


def record(source_id: int, votes: Sequence[NewVote], *beside: sql.Statement) -> None:
    """The caller's own statements go to the database in the same trip."""
    row = f"({sql.marks(NewVote._fields)}, %s, {Status.SUBMITTED.value}, 0, '', '', TRUE)"
    insert = (
        f"INSERT INTO {Vote._meta.db_table} ({', '.join(NewVote._fields)}, source_id, status, slot, answer, "
        f"assignment, uncounted) VALUES {', '.join([row] * len(votes))}",
        [value for vote in votes for value in (*vote, source_id)],
    )
    sql.batch(*beside, *([insert] if votes else []))


def take_back(source_id: int, votes: Sequence[NewVote]) -> None:
    """In a transaction: delete a source's votes that have these synsets, images, workers and choices."""
    for vote in votes:
        Vote.objects.filter(source=source_id, **dict(zip(NewVote._fields[:4], vote, strict=False))).delete()
    if synsets := {vote.synset_id for vote in votes}:
        changes.lock(synsets)
        Backlog.objects.filter(synset__in=synsets).update(changes=F("changes") + 1)
