"""Making and withdrawing sources. What other sources held too passes to them."""

import numpy as np
from django.db import transaction

from aggregation.votes import Ints
from crowdweb.accounts.models import User
from crowdweb.accounts.projects.models import Project
from crowdweb.core.jobs import queueing
from crowdweb.core.jobs.models import PENDING, Job
from crowdweb.core.jobs.runner import JobContext
from crowdweb.runs.refreshing import changes
from crowdweb.runs.refreshing.models import Cause
from crowdweb.synsets.models import Arrays
from crowdweb.votes import ledger
from crowdweb.votes.models import Vote, VoteSource

WITHDRAW = "withdraw"


def create(project: Project) -> VoteSource:
    """A source that is live at once, for `live.record`."""
    return project.sources.create(state=VoteSource.State.LIVE)


def go_live(source: VoteSource, confirmed: list[Ints]) -> None:
    """Inside a transaction. `confirmed` are the ids of others' votes that it held too."""
    if confirmed:
        source.confirmed = Arrays.store(source.project_id, {"votes": np.concatenate(confirmed)})
    source.state = VoteSource.State.LIVE
    source.save(update_fields=["state", "confirmed"])
    source.made.all().delete()


@transaction.atomic
def withdraw(source: VoteSource, title: str, *, user: User | None, next_url: str = "") -> Job:
    """The job is done once the source's synsets are counted without it."""
    source.project.lock()
    jobs = source.project.jobs.filter(kind=WITHDRAW, status__in=PENDING, cancelled=False)
    return jobs.filter(arguments__source=source.pk).first() or queueing.enqueue(
        WITHDRAW, source.project, title, {"source": source.pk}, user=user, exclusive=True, next_url=next_url
    )


def run_withdrawal(context: JobContext) -> None:
    source = VoteSource.objects.select_related("project").get(pk=context.job.arguments["source"])
    votes = Vote.objects.filter(source=source)
    if source.state == VoteSource.State.LIVE:
        pass_on(context, source)
    with context.atomic():
        mark_withdrawn(source)
        synsets = votes.values_list("synset", flat=True).distinct()
        jobs = changes.recount_many(source.project, synsets, user=context.job.created_by, cause=Cause.IMPORT)
    context.delete_all(votes)
    context.finish_anyway(jobs)


def mark_withdrawn(source: VoteSource) -> None:
    source.state = VoteSource.State.WITHDRAWN
    source.save(update_fields=["state"])


def pass_on(context: JobContext, source: VoteSource) -> None:
    """Give other sources the votes that they held too. Nobody can tell, as votes count the same whoever owns them."""
    with context.atomic():
        source.project.lock()
        VoteSource.objects.filter(pk=source.pk).update(leaving=True)
    others = source.project.sources.filter(state=VoteSource.State.LIVE).exclude(pk=source.pk)
    heirs = list(others.filter(confirmed__isnull=False).select_related("confirmed").order_by("pk"))
    if not heirs:
        return
    own = ledger.ids(Vote.objects.filter(source=source))
    shares = []
    for heir in heirs:
        held = np.isin(own, _confirmed(heir))
        shares.append((heir, own[held]))
        own = own[~held]
    # Should this job stop half way, the source still holds what it has passed on.
    with context.atomic():
        old, ids = source.confirmed, np.concatenate([_confirmed(source), *(share for _, share in shares)])
        source.confirmed = Arrays.store(source.project_id, {"votes": ids})
        source.save(update_fields=["confirmed"])
        if old:
            old.delete()
    for heir, share in shares:
        for chunk in ledger.chunks(share):
            with context.turn():
                chunk.update(source=heir)


def _confirmed(source: VoteSource) -> Ints:
    return source.confirmed.read("votes") if source.confirmed else np.empty(0, dtype=np.int64)
