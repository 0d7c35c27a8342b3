"""Votes that arrive a few at a time from a source that is live already. Counting them is put off and shared."""

from collections.abc import Iterable
from typing import NamedTuple

from django.db import transaction

from aggregation.versions import Status
from crowdweb.runs.refreshing import changes
from crowdweb.runs.refreshing.models import Cause
from crowdweb.synsets.models import Synset
from crowdweb.votes import sources
from crowdweb.votes.models import Vote, VoteSource


class NewVote(NamedTuple):
    """The first three are ids."""

    image: int
    worker: int
    choice: int
    #: Seconds since 1970 UTC.
    time: float | None = None
    seconds: float | None = None


@transaction.atomic(savepoint=False)
def record(source: VoteSource, synset: Synset, votes: Iterable[NewVote]) -> list[int]:
    """Store votes in the caller's transaction, and give their ids."""
    if not (votes := list(votes)):
        return []
    sources.hold(source)
    changes.recount(synset, user=None, cause=Cause.LIVE_VOTES)
    rows = Vote.objects.bulk_create(
        Vote(
            source_id=source.pk,
            synset_id=synset.pk,
            image_id=vote.image,
            worker_id=vote.worker,
            choice_id=vote.choice,
            slot=0,
            status=Status.SUBMITTED,
            time=vote.time,
            seconds=vote.seconds,
        )
        for vote in votes
    )
    return [row.pk for row in rows]


@transaction.atomic(savepoint=False)
def take_back(source: VoteSource, synset: Synset, vote_ids: Iterable[int]) -> None:
    """Delete some of a source's votes, as when a worker undoes an answer."""
    if Vote.objects.filter(pk__in=list(vote_ids), source=source, synset=synset).delete()[0]:
        changes.recount(synset, user=None, cause=Cause.LIVE_VOTES)
