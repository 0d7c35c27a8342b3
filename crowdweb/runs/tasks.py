"""The job that runs a method."""

from collections.abc import Callable

from aggregation import InputError, engine
from crowdweb.jobs.runner import JobContext, handler
from crowdweb.runs import starting, storing
from crowdweb.runs.models import Run
from crowdweb.synsets import verdicts
from crowdweb.synsets.models import Synset
from crowdweb.votes import counting

#: Called in the transaction that stores a run.
after_run: list[Callable[[Synset], None]] = []


@handler("run")
def aggregate(context: JobContext) -> None:
    run = Run.objects.select_related("synset").get(job=context.job)
    synset = run.synset
    counting.catch_up(context, synset)
    with context.atomic():
        synset.lock()
        if synset.snapshot is None:
            raise InputError("The synset no longer has any votes.")
        expert = verdicts.training_labels(synset)
        run.snapshot, run.revision = synset.snapshot, synset.revision
        run.save(update_fields=["snapshot", "revision"])

    context.progress(0.1, f"Weighing {run.seen.vote_count:,} votes")
    result = engine.run(run.seen.load(), run.method, expert, run.parameters)
    context.progress(0.9, "Saving the labels")
    arrays = storing.summarise(run, result, expert)
    with context.atomic():
        storing.save(run, arrays)
        if context.job.arguments.get("choose"):
            starting.choose(synset, run)
        for action in after_run:
            action(synset)
        context.finish(run=run.pk)
