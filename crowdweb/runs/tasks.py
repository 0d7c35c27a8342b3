"""The job that runs a method."""

from aggregation import InputError, engine
from crowdweb.jobs.runner import Work, handler
from crowdweb.runs import starting, storing
from crowdweb.runs.models import Run
from crowdweb.synsets import verdicts


@handler("run")
def aggregate(work: Work) -> None:
    run = Run.objects.select_related("synset").get(job=work.job)
    synset = run.synset
    with work.atomic():
        synset.lock()
        if synset.snapshot is None:
            raise InputError("The synset no longer has any votes.")
        expert = verdicts.training_labels(synset)
        run.snapshot, run.revision = synset.snapshot, synset.revision
        run.save(update_fields=["snapshot", "revision"])

    work.progress(0.1, f"Weighing {run.seen.vote_count:,} votes")
    result = engine.run(run.seen.load(), run.method, expert, run.parameters)
    work.progress(0.9, "Saving the labels")
    arrays = storing.summarise(run, result, expert)
    with work.atomic():
        storing.save(run, arrays)
        if work.job.arguments.get("choose"):
            starting.choose(synset, run)
        work.finish(run=run.pk)
