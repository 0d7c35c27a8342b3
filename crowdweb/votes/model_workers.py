"""Marking workers as models. Their votes count as any do, but agreement figures, checks and pay leave them out."""

from collections.abc import Iterable

from django.db import transaction
from django.db.models import Q

from aggregation import InputError
from aggregation.readers import quoted
from crowdweb.accounts.models import User
from crowdweb.accounts.projects.models import Project
from crowdweb.core.jobs.models import Job
from crowdweb.runs.refreshing import changes
from crowdweb.synsets import bulk
from crowdweb.synsets.models import Worker
from crowdweb.votes.models import Vote, VoteSource


def mark(project: Project, worker_ids: Iterable[int], is_model: bool, *, user: User | None) -> list[Job]:
    """The mark holds in the whole project. The jobs count the workers' synsets anew."""
    changed = Worker.objects.filter(project=project, pk__in=bulk.among(worker_ids)).exclude(is_model=is_model)
    ids = list(changed.values_list("pk", flat=True))
    voted = Vote.objects.filter(synset__in=project.synsets.visible(), worker__in=bulk.among(ids))
    synsets = list(voted.values_list("synset", flat=True).distinct()) if ids else []
    with transaction.atomic():
        changed.update(is_model=is_model)
        return changes.recount_many(project, synsets, user=user) if synsets else []


def named(source: VoteSource, names: Iterable[str], file: str) -> set[int]:
    """The ids of the source's workers that a mapping names. A name that ends in * stands for all that begin so."""
    workers = Worker.objects.filter(pk__in=Vote.objects.filter(source=source).values("worker"))
    found: set[int] = set()
    for name in names:
        stem = name.removesuffix("*")
        near = workers.filter(Q(key=name) if stem == name else Q(key__startswith=stem))
        # SQLite's prefixes ignore letter case.
        if not (ids := {pk for pk, key in near.values_list("pk", "key") if key.startswith(stem)}):
            problem = f"The mapping's models name {quoted(name)}, and no such worker has a vote."
            raise InputError(f"{file}: {problem}")
        found |= ids
    return found
