"""The jobs that bring synsets up to date: count what is uncounted, draw key images, queue the runs."""

from collections.abc import Iterable

from django.db.models import F
from django.db.models.functions import Lower

from crowdweb.core.jobs import queueing
from crowdweb.core.jobs.models import Queue
from crowdweb.core.jobs.runner import JobContext
from crowdweb.experts.labelling import keys
from crowdweb.runs import scheduler
from crowdweb.runs.models import BY_DEFAULT, Run
from crowdweb.runs.refreshing import changes, interim, rests, revisions
from crowdweb.runs.refreshing.models import Backlog, Cause
from crowdweb.synsets import bulk
from crowdweb.synsets.features import evidence
from crowdweb.synsets.models import Synset
from crowdweb.votes import counting


def refresh(context: JobContext) -> None:
    found = Synset.objects.filter(pk__in=bulk.among(context.job.arguments["synsets"])).order_by("pk")
    causes, uncounted = _take_causes(context, found.values_list("pk", flat=True))
    synsets, runs, seconds = list(found.select_related("project", "snapshot__arrays")), [], 0.0
    for number, group in enumerate(bulk.pieces(synsets, scheduler.SHARED_RUNS)):
        context.progress(number * scheduler.SHARED_RUNS / len(synsets), f"Counting {group[0].name}")
        for synset in group:
            if synset.pk in uncounted:
                seconds += _count(context, synset, causes[synset.pk])
        runs += _follow_up(context, group, causes)
    with context.atomic():
        context.finish(**{"run": runs[0].pk if runs else None} if len(synsets) == 1 else {})
        rests.put_off_next(context.job, seconds)


def _take_causes(context: JobContext, synset_ids: Iterable[int]) -> tuple[dict[int, int], set[int]]:
    """Move each synset's cause from its backlog to the job, where another attempt finds it again.

    Gives the causes, and the synsets that need a count.
    """
    earlier = dict(context.job.arguments.get("causes", []))
    with context.atomic():
        # Whoever found this job still queued, and so relies on it, has committed once these locks are free.
        backlogs = changes.lock(synset_ids)
        causes = {backlog.pk: max(backlog.cause, earlier.get(backlog.pk, Cause.NONE)) for backlog in backlogs}
        context.row.update(arguments=context.job.arguments | {"causes": list(causes.items())})
        # The least cause stays until the work is done, so that the sweep resumes it should this job fail.
        Backlog.objects.filter(pk__in=list(causes)).update(cause=Cause.LIVE_VOTES)
    return causes, set(changes.UNCOUNTED.filter(pk__in=list(causes)).values_list("pk", flat=True))


def _count(context: JobContext, synset: Synset, cause: int) -> float:
    """Gives the seconds that it took."""
    before = synset.snapshot_id
    count = counting.catch_up(context, synset)
    if count and cause == Cause.LIVE_VOTES:
        with context.atomic():
            interim.prune(synset, synset.snapshot_id if synset.snapshot_id != before else None)
    return count.seconds if count else 0


def _follow_up(context: JobContext, synsets: list[Synset], causes: dict[int, int]) -> list[Run]:
    proposed = {
        synset.snapshot_id: keys.propose(synset, synset.snapshot) for synset in synsets if synset.snapshot
    }
    with context.turn():
        to_run = []
        for synset, backlog in zip(synsets, changes.lock_synsets(synsets), strict=True):
            backlog.cause = max(causes[synset.pk], backlog.cause)
            if synset.snapshot is None:
                continue
            if backlog.redraw and not synset.question_id:
                keys.draw(synset, proposed.get(synset.snapshot_id) or keys.propose(synset, synset.snapshot))
            if backlog.cause >= Cause.LABELS:
                keys.keep_whole(synset)
            if backlog.redraw or backlog.cause == Cause.LABELS:
                to_run.append((synset.owner, backlog))
        backlogs = Backlog.objects.filter(synset__in=synsets)
        backlogs.update(redraw=False)
        backlogs.filter(counted=F("changes")).update(cause=Cause.NONE)
        return _start_runs(context, to_run)


def _start_runs(context: JobContext, changed: list[tuple[Synset, Backlog]]) -> list[Run]:
    user, runs, in_bulk = context.job.created_by, [], []
    done = Run.objects.done().filter(synset__in=[synset for synset, _ in changed])
    current = set(done.filter(BY_DEFAULT, revision=F("synset__revision")).values_list("synset", flat=True))
    for synset, backlog in dict(changed).items():
        if not (synset.current.vote_count or _has_more_to_go_by(synset)):
            continue
        if backlog.cause == Cause.EXCLUSION:
            runs.append(scheduler.refresh(synset, user=user))
        elif synset.pk in current:
            continue
        elif backlog.cause == Cause.LIVE_VOTES:
            runs.append(scheduler.start(synset, user=user, queue=Queue.BULK, interim=True))
        elif backlog.cause == Cause.EDIT and context.job.queue == Queue.INTERACTIVE:
            runs.append(scheduler.start(synset, user=user))
        else:
            in_bulk.append(synset)
    return runs + scheduler.start_many(in_bulk, user=user)


def _has_more_to_go_by(synset: Synset) -> bool:
    """With no vote, a run can still label images by their features, or has an outdated run to replace."""
    return synset.runs.done().exists() or any(evidence.find(evidence.SynsetImages(synset, synset.current)))


def run_stale(context: JobContext) -> None:
    group, user = context.job.groups.get(), context.job.created_by
    synsets = context.job.project.synsets.filter(snapshot__isnull=False).select_related("snapshot")
    stale = revisions.with_stale(synsets).filter(stale=True).order_by(Lower("name"), "pk")
    for some in bulk.pieces(list(stale), scheduler.SHARED_RUNS):
        with context.turn():
            changes.lock_synsets(some)
            chosen = set(Run.objects.filter(synset__in=some, chosen=True).values_list("synset", flat=True))
            runs = [scheduler.refresh(one, user=user, queue=Queue.BULK) for one in some if one.pk in chosen]
            runs += scheduler.start_many([one for one in some if one.pk not in chosen], user=user)
            queueing.add_parts(group, [run.job for run in runs])
