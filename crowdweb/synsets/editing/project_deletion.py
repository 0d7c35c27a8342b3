"""Deleting a project: hide it at once, then remove its rows and files in short transactions.

The tables are found from the models, so a new model needs no line here.
"""

from collections.abc import Iterator
from graphlib import TopologicalSorter
from typing import Any

from django.apps import apps
from django.core.files.storage import default_storage
from django.db import models, transaction
from django.utils import timezone

from aggregation import InputError
from crowdweb.accounts.models import User
from crowdweb.accounts.projects.models import Project
from crowdweb.core.jobs import queueing
from crowdweb.core.jobs.models import PENDING, Job, Status
from crowdweb.core.jobs.runner import JobContext, fail
from crowdweb.votes.models import Vote

KIND = "delete-project"
_ROWS, _VOTES, _FILES = 2000, 20_000, 200


@transaction.atomic
def start(project: Project, confirmation: str, *, user: User | None) -> None:
    if confirmation.split() != project.name.split():
        raise InputError("That is not the project's name, so nothing was deleted.")
    Project.objects.filter(pk=project.pk).update(deleted=timezone.now())
    # All at once, as thousands of runs may be waiting.
    others = project.jobs.filter(status__in=PENDING, waiting=False).exclude(kind=KIND)
    others.update(cancelled=True)
    fail(others.filter(status=Status.QUEUED), queueing.CANCELLED)
    # Nobody can see a deleted project to try again, so this also picks up any whose job gave up.
    busy = Job.objects.filter(kind=KIND, status__in=PENDING).values("project")
    for doomed in Project.everything.exclude(deleted=None).exclude(pk__in=busy):
        queueing.enqueue(KIND, doomed, f"Delete {doomed}", {}, user=user, exclusive=True)


def remove(context: JobContext) -> None:
    project = context.job.project
    tables = list(tables_of(Project))
    for number, (model, path) in enumerate(tables):
        context.progress(number / len(tables), f"Deleting {model._meta.verbose_name_plural}")
        rows = model._base_manager.filter(**{path: project})
        delete_rows(context, rows.exclude(pk=context.job.pk) if model is Job else rows)
    with context.atomic():
        context.finish()
        project.delete()


def delete_rows(context: JobContext, rows: models.QuerySet[Any]) -> None:
    """With their files. Once begun, a deletion is not cancelled."""
    files = [field.name for field in rows.model._meta.fields if isinstance(field, models.FileField)]
    if not files:
        context.delete_all(rows, _VOTES if rows.model is Vote else _ROWS)
    while files and (found := list(rows.values_list("pk", *files)[:_FILES])):
        # Files first: after a crash, their rows still say what is left.
        for name in {name for _, *names in found for name in names if name}:
            default_storage.delete(name)
        context.delete_all(rows.model._base_manager.filter(pk__in=[pk for pk, *_ in found]))


def tables_of(owner: type[models.Model]) -> Iterator[tuple[type[models.Model], str]]:
    """Each model that belongs to a row of `owner`, with its lookup for it, and before those that it depends on."""
    every = apps.get_models(include_auto_created=True)
    paths = {model: path for model in every if (path := _path(model, owner))}
    order: TopologicalSorter[type[models.Model]] = TopologicalSorter(dict.fromkeys(paths, ()))
    for model in paths:
        for field in _references(model):
            if field.related_model in paths and field.remote_field.on_delete is not models.SET_NULL:
                order.add(field.related_model, model)
    return ((model, paths[model]) for model in order.static_order())


def _path(model: type[models.Model], owner: type[models.Model]) -> str | None:
    for field in _references(model):
        if field.related_model is owner and field.remote_field.on_delete is not models.SET_NULL:
            return field.name
        if not field.null and (rest := _path(field.related_model, owner)):
            return f"{field.name}__{rest}"
    return None


def _references(model: type[models.Model]) -> list[Any]:
    return [field for field in model._meta.fields if field.is_relation and field.related_model is not model]
