"""Running what is stale because someone asks: a whole project's synsets, or those that a job needs."""

from collections.abc import Iterator

from django.db import transaction
from django.db.models import QuerySet

from aggregation import InputError, methods
from crowdweb.accounts.models import User
from crowdweb.accounts.projects.models import Project
from crowdweb.core.jobs import queueing
from crowdweb.core.jobs.models import GROUP, Job, Status
from crowdweb.core.jobs.runner import JobContext
from crowdweb.runs import scheduler, tasks
from crowdweb.runs.labels import FinalLabels, final_labels
from crowdweb.runs.refreshing import changes
from crowdweb.synsets.models import Synset
from crowdweb.votes import counting

KIND = "run-stale"


@transaction.atomic
def start(project: Project, user: User) -> Job:
    """Thousands of runs take too long to queue in a request, so the group's first part queues the rest."""
    project.lock()
    if running := in_progress(project):
        return running
    first = queueing.enqueue(KIND, project, "Find the stale synsets", {}, user=user)
    page = project.get_absolute_url()
    return queueing.group(project, "Run all stale synsets", [first], user=user, next_url=page)


def in_progress(project: Project) -> Job | None:
    return project.jobs.filter(kind=GROUP, status=Status.RUNNING, parts__kind=KIND).first()


def fresh_labels(context: JobContext, synsets: QuerySet[Synset]) -> Iterator[FinalLabels]:
    """`final_labels`, of which none is stale. Each holds all that its synset had been given when this began."""
    with context.atomic():
        context.job.runs.filter(arrays=None).delete()  # Of an earlier attempt.
    for synset in context.job.project.synsets.filter(pk__in=changes.UNCOUNTED).order_by("pk"):
        counting.catch_up(context, synset)
    # One run of a question brings all its tags up to date.
    questions = Synset.objects.visible().filter(pk__in=synsets.values("question"))
    for question in filter(_is_behind, final_labels(questions)):
        _run_again(context, question.synset)
    for final in final_labels(synsets):
        yield _run_again(context, final.synset) if _is_behind(final) else final


def _is_behind(final: FinalLabels) -> bool:
    return final.run.revision != final.synset.revision if final.run else final.snapshot.vote_count > 0


def _run_again(context: JobContext, synset: Synset) -> FinalLabels:
    """With the method and parameters of the run that gives the final labels, whose place it takes."""
    choices = len(synset.current.choices)
    old = scheduler.repeatable(synset, choices)
    method = old.method if old else methods.DEFAULT
    carried = scheduler.carried_over(old, synset.current) if old else {}
    parameters = methods.get(method).clean(carried, choices)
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
            scheduler.choose(synset, run if old else None)
    # As the run saw it. Under a steady feed of votes, it is stale again by now.
    assert run.revision is not None
    synset.snapshot, synset.revision = run.seen, run.revision
    final = FinalLabels(synset)
    final.run = run
    return final
