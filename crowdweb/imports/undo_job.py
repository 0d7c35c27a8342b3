"""Undoing any import whole."""

from django.db import transaction

from aggregation import InputError
from crowdweb.accounts.models import User
from crowdweb.core.jobs import queueing
from crowdweb.core.jobs.models import PENDING, Job
from crowdweb.core.jobs.runner import JobContext
from crowdweb.imports import cleanup
from crowdweb.imports.models import Import, State
from crowdweb.imports.pictures.links import after_undo
from crowdweb.imports.tables import definitions, features, truth
from crowdweb.imports.votes import homes
from crowdweb.runs.refreshing import changes
from crowdweb.runs.refreshing.models import Cause
from crowdweb.synsets import bulk
from crowdweb.synsets.models import Choice, Synset
from crowdweb.votes import counting, sources


def pending(source: Import) -> Job | None:
    jobs = source.project.jobs.filter(kind="undo-import", status__in=PENDING, cancelled=False)
    return jobs.filter(arguments__import=source.pk).first()


@transaction.atomic
def start(source: Import, *, user: User | None) -> Job:
    if source.state != State.DONE:
        raise InputError(f"Only an import that is done can be undone, and this one is {source.status}.")
    title, url = f"Undo {source.name}", source.get_absolute_url()
    return pending(source) or queueing.enqueue(
        "undo-import", source.project, title, {"import": source.pk}, user=user, exclusive=True, next_url=url
    )


def run(context: JobContext) -> None:
    cleanup.clear(context)
    source = Import.objects.select_related("project").get(pk=context.job.arguments["import"])
    jobs = _undo(context, source) if source.state == State.DONE else []
    cleanup.clear(context)
    context.finish_anyway(jobs, "Choosing the key images")


def _undo(context: JobContext, source: Import) -> list[Job]:
    """Gives the refreshes that follow."""
    project, user = source.project, context.job.created_by
    sources.pass_on(context, source.vote_source)
    others = project.imports.filter(state=State.DONE).exclude(pk=source.pk)
    undeclared = set(source.changes.get("declared", []))
    for made in others.values_list("changes", flat=True) if undeclared else []:
        undeclared -= set(made.get("declared", []))

    counts = []
    assumed = counting.Assumed(leaving=source.source_id, undeclared=undeclared)
    synsets = list(source.synsets.select_related("project", "snapshot__arrays").order_by("pk"))
    for number, synset in enumerate(synsets):
        context.progress(0.8 * number / len(synsets), f"Counting {synset.name}")
        counts.append(counting.recount(synset, counting.Rules.of(synset, assumed)))
    links = after_undo(source, counts)

    relabelled: list[Synset] = []

    def withdraw() -> None:
        source.state, source.needs_cleanup = State.UNDONE, True
        source.report["undone_by"] = str(user or "")
        source.save(update_fields=["state", "needs_cleanup", "report"])
        # While the synsets still show, or one that is hidden next would keep the labels' verdicts.
        relabelled.extend(truth.take_back(source))

    with counting.publishing(context, counts, first=withdraw) as changed:
        sources.mark_withdrawn(source.vote_source)
        Choice.objects.filter(pk__in=bulk.among(undeclared)).update(declared=False)
        jobs = links.save(user)
        homes.leave(source)
        definitions.take_back(source)
        features.take_back(source, user)
        # Counted again, since the labels may be all that kept an image or a choice.
        jobs += changes.recount_many(project, [s.pk for s in relabelled], user=user, cause=Cause.LABELS)
        return jobs + changes.announce(project, [s.pk for s in changed], user=user, cause=Cause.IMPORT)
