"""The job that brings synsets up to date: count what is uncounted, draw key images, queue the runs."""

from collections.abc import Iterable
from datetime import timedelta

from django.utils import timezone

from crowdweb.jobs.models import Queue
from crowdweb.jobs.runner import JobContext
from crowdweb.labelling import keys
from crowdweb.refreshing import interim
from crowdweb.runs import starting
from crowdweb.runs.models import BY_DEFAULT, Run
from crowdweb.synsets import bulk
from crowdweb.synsets.models import Synset
from crowdweb.votes import changes, counting
from crowdweb.votes.models import Cause, Tally


def refresh(context: JobContext) -> None:
    found = Synset.objects.filter(pk__in=bulk.among(context.job.arguments["synsets"])).order_by("pk")
    causes = _take_causes(context, found.values_list("pk", flat=True))
    synsets = list(found.select_related("project", "snapshot__arrays"))
    run = None
    for number, synset in enumerate(synsets):
        context.progress(number / len(synsets), f"Counting {synset.name}")
        run = _refresh(context, synset, causes.get(str(synset.pk), Cause.NONE))
    with context.atomic():
        context.finish(**{"run": run and run.pk} if len(synsets) == 1 else {})


def _take_causes(context: JobContext, synset_ids: Iterable[int]) -> dict[str, int]:
    """Move each synset's cause from its tally to the job, where another attempt finds it again."""
    causes = context.job.arguments.setdefault("causes", {})
    with context.atomic():
        # Whoever found this job still queued, and so relies on it, has committed once these locks are free.
        tallies = changes.lock(synset_ids)
        causes |= {str(tally.pk): max(tally.cause, causes.get(str(tally.pk), 0)) for tally in tallies}
        context.row.update(arguments=context.job.arguments)
        # The least cause stays until the work is done, so that the sweep resumes it should this job fail.
        Tally.objects.filter(pk__in=[tally.pk for tally in tallies]).update(cause=Cause.LIVE_VOTES)
    return causes


def _refresh(context: JobContext, synset: Synset, cause: int) -> Run | None:
    before = synset.snapshot
    count = counting.catch_up(context, synset)
    snapshot = synset.snapshot
    proposed = keys.propose(synset, snapshot) if snapshot else []
    with context.turn():
        synset.lock()
        (tally,) = changes.lock([synset.pk])
        run, cause = None, max(cause, tally.cause)
        if synset.snapshot:
            if tally.redraw:
                keys.draw(
                    synset, proposed if synset.snapshot == snapshot else keys.propose(synset, synset.current)
                )
            if cause >= Cause.LABELS:
                keys.keep_whole(synset)
            if tally.redraw or cause == Cause.LABELS:
                run = _run(context, synset, cause, tally)
        if cause == Cause.LIVE_VOTES and count:
            tally.rested = timezone.now() + timedelta(seconds=changes.REST * tally.seconds)
        if tally.counted == tally.changes:
            tally.cause = Cause.NONE
        tally.redraw = False
        tally.save(update_fields=["cause", "redraw", "rested"])
    if cause == Cause.LIVE_VOTES and count:
        interim.prune(context, synset, snapshot.pk if snapshot and snapshot != before else None)
    return run


def _run(context: JobContext, synset: Synset, cause: int, tally: Tally) -> Run | None:
    user = context.job.created_by
    if not (synset.current.vote_count or synset.runs.done().exists()):
        return None
    if cause == Cause.EXCLUSION:
        return starting.refresh(synset, user=user)
    current = synset.runs.done().filter(BY_DEFAULT, revision=synset.revision).first()
    queue = Queue.INTERACTIVE if cause == Cause.EDIT else Queue.BULK
    interim_from = (tally.run_rested or timezone.now()) if cause == Cause.LIVE_VOTES else None
    return current or starting.start(synset, user=user, queue=queue, interim_from=interim_from)
