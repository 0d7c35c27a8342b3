"""Undoing any import whole. What other imports held too passes to them."""

import numpy as np
from django.db import transaction

from aggregation import InputError
from aggregation.votes import Ints
from crowdweb.accounts.models import User
from crowdweb.imports import cleanup, counting, definitions, ledger, linking, truth
from crowdweb.imports.models import Import, State, Vote
from crowdweb.jobs import queueing
from crowdweb.jobs.models import PENDING, Job
from crowdweb.jobs.runner import JobContext
from crowdweb.synsets import bulk
from crowdweb.synsets.models import Arrays, Choice


def pending(source: Import) -> Job | None:
    jobs = source.project.jobs.filter(kind="undo-import", status__in=PENDING, cancelled=False)
    return jobs.filter(arguments__import=source.pk).first()


@transaction.atomic
def start(source: Import, *, user: User | None) -> Job:
    if source.state != State.DONE:
        raise InputError(f"Only an import that is done can be undone, and this one is {source.status}.")
    return pending(source) or queueing.enqueue(
        "undo-import",
        source.project,
        f"Undo {source.name}",
        {"import": source.pk},
        user=user,
        exclusive=True,
        next_url=source.get_absolute_url(),
    )


def run(context: JobContext) -> None:
    cleanup.clear(context)
    source = Import.objects.select_related("project").get(pk=context.job.arguments["import"])
    if source.state == State.DONE:
        _undo(context, source)
        cleanup.clear(context)
    context.row.update(cancelled=False)  # It is too late to cancel.


def _undo(context: JobContext, source: Import) -> None:
    project = source.project
    others = project.imports.filter(state=State.DONE).exclude(pk=source.pk)
    _pass_on(
        context,
        source,
        list(others.filter(confirmed__isnull=False).select_related("confirmed").order_by("pk")),
    )
    withdrawn = set(source.changes.get("declared", []))
    for changes in others.values_list("changes", flat=True) if withdrawn else []:
        withdrawn -= set(changes.get("declared", []))

    counts = []
    synsets = list(source.synsets.select_related("project", "snapshot__arrays").order_by("pk"))
    for number, synset in enumerate(synsets):
        context.progress(0.8 * number / len(synsets), f"Counting {synset.name}")
        rules = counting.Rules.of(synset)
        for choice in rules.choices:
            choice.declared &= choice.pk not in withdrawn
        counts.append(counting.recount(synset, rules, ledger.live_imports(synset) - {source.pk}))
    links = linking.Links()
    if project.pictures.exists():
        in_use = linking.images_by_synset(project, counts)
        links = linking.work_out(project, others.values_list("pk", flat=True), in_use, None, {})

    with context.atomic():
        source.state, source.marks = State.UNDONE, {}
        source.report["undone_by"] = str(context.job.created_by or "")
        source.save(update_fields=["state", "marks", "report"])
        Choice.objects.filter(pk__in=bulk.among(withdrawn)).update(declared=False)
        # While the synsets still show, or one that is hidden next would keep the labels' verdicts.
        truth.take_back(source)
        for count in counts:
            count.publish_and_run(context.job.created_by)
        links.save()
        definitions.take_back(source)


def _pass_on(context: JobContext, source: Import, heirs: list[Import]) -> None:
    """Nobody can tell, since the votes count the same whoever owns them."""
    if not heirs:
        return
    own = np.fromiter(Vote.objects.filter(source=source).values_list("pk", flat=True).iterator(), np.int64)
    shares = []
    for heir in heirs:
        held = np.isin(own, _confirmed(heir))
        shares.append((heir, own[held]))
        own = own[~held]
    # Should this job stop half way, the import still holds what it has passed on.
    with context.atomic():
        old, ids = source.confirmed, np.concatenate([_confirmed(source), *(share for _, share in shares)])
        source.confirmed = Arrays.store(source.project_id, {"votes": ids})
        source.save(update_fields=["confirmed"])
        if old:
            old.delete()
    for heir, share in shares:
        for start in range(0, len(share), ledger.CHUNK):
            with ledger.turn(context):
                chunk = bulk.among(share[start : start + ledger.CHUNK].tolist())
                Vote.objects.filter(pk__in=chunk).update(source=heir)


def _confirmed(source: Import) -> Ints:
    return source.confirmed.read("votes") if source.confirmed else np.empty(0, dtype=np.int64)
