"""The job that runs a method, on one synset or on several small ones."""

from functools import partial

from django.db import InterfaceError, OperationalError

from aggregation import InputError, methods
from crowdweb.core.jobs.runner import JobContext, explain
from crowdweb.experts import verdicts
from crowdweb.experts.labelling import solo
from crowdweb.runs import computation, scheduler, summaries, tag_runs
from crowdweb.runs.models import Run
from crowdweb.runs.refreshing import plans, rests, revisions
from crowdweb.votes import counting


def aggregate(context: JobContext) -> None:
    runs = list(context.job.runs.select_related("synset__snapshot__arrays").order_by("pk"))
    if runs and not context.job.arguments.get("shared"):  # A deleted synset takes its runs with it.
        carry_out(context, runs[0], alone=True)
        return
    for number, run in enumerate(runs):
        if run.arrays_id or run.error:  # By an earlier attempt.
            continue
        context.progress(number / len(runs), f"Weighing the votes of {run.synset.name}")
        try:
            carry_out(context, run, alone=False)
        except (OperationalError, InterfaceError):
            raise
        except Exception as error:
            with context.atomic():
                context.job.runs.filter(pk=run.pk).update(error=explain(error))
    if failed := list(context.job.runs.exclude(error="").select_related("synset").order_by("pk")):
        raise InputError(f"{len(failed)} of {len(runs)} runs failed. {failed[0].synset}: {failed[0].error}")


def carry_out(context: JobContext, run: Run, alone: bool) -> None:
    synset = run.synset
    if not run.interim:  # Live votes have their own, spaced count.
        counting.catch_up(context, synset.owner)
    with context.atomic():
        synset.lock()
        if synset.snapshot is None:
            raise InputError("The synset no longer has any votes.")
        run.snapshot, digest = synset.snapshot, revisions.expert_digests([synset.pk])[synset.pk]
        own = context.job.runs.filter(pk=run.pk)
        if not own.update(snapshot=run.snapshot, revision=synset.revision, expert_digest=digest):
            return  # Someone waits for it, so it has moved to a job of its own.
        if synset.has_tags or (synset.question_id and run.method == methods.DEFAULT):
            compute = tag_runs.prepare(context, run)
        else:
            compute = partial(computation.compute, run, verdicts.training_labels(synset))

    if alone:
        context.progress(0.1, f"Weighing {run.seen.vote_count:,} votes")
    arrays = compute()
    with context.atomic():
        summaries.save(run, arrays)
        if context.job.arguments.get("choose"):
            scheduler.choose(synset, run)
        plans.after_run(synset.owner)
        solo.after_run(run)
        if alone:
            context.finish(run=run.pk)
            rests.put_off_next(context.job)
