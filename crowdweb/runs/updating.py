"""Final labels for a job that needs them up to date, and so counts and runs what is behind by itself."""

from collections.abc import Iterator

from django.db.models import F, QuerySet

from aggregation import InputError, methods
from crowdweb.core.jobs.runner import JobContext
from crowdweb.runs import starting, tasks
from crowdweb.runs.labels import FinalLabels, final_labels
from crowdweb.synsets.models import Synset
from crowdweb.votes import counting


def fresh_labels(context: JobContext, synsets: QuerySet[Synset]) -> Iterator[FinalLabels]:
    """`final_labels`, of which none is stale. Each holds all that its synset had been given when this began."""
    with context.atomic():
        context.job.runs.filter(arrays=None).delete()  # Of an earlier attempt.
    for synset in context.job.project.synsets.filter(tally__counted__lt=F("tally__changes")).order_by("pk"):
        counting.catch_up(context, synset)
    for final in final_labels(synsets):
        behind = final.run.revision != final.synset.revision if final.run else final.snapshot.vote_count > 0
        yield _run_again(context, final.synset) if behind else final


def _run_again(context: JobContext, synset: Synset) -> FinalLabels:
    """With the method and parameters of the run that gives the final labels, whose place it takes."""
    choices = len(synset.current.choices)
    old = starting.repeatable(synset, choices)
    method = old.method if old else methods.DEFAULT
    parameters = methods.get(method).clean(starting.carried_over(old, synset.current) if old else {}, choices)
    with context.atomic():
        run = context.job.runs.create(synset=synset, method=method, parameters=parameters)
        chosen = synset.runs.filter(chosen=True).first()
    try:
        tasks.carry_out(context, run, alone=False)
    except InputError as error:
        raise InputError(f"{synset} could not be brought up to date. {error}") from error
    with context.atomic():
        synset.lock()
        if chosen and synset.runs.filter(pk=chosen.pk, chosen=True).exists():
            starting.choose(synset, run if old else None)
    # As the run saw it. Under a steady feed of votes, it is stale again by now.
    assert run.revision is not None
    synset.snapshot, synset.revision = run.seen, run.revision
    final = FinalLabels(synset)
    final.run = run
    return final
