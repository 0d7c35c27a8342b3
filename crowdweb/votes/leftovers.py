"""Deleting what a source wrote that never became visible, or is no longer.

Sources write side by side and share keys. So a row goes only if this source made it, and nothing refers to it.
"""

from collections.abc import Iterable
from typing import TypeVar

import numpy as np
from django.db.models import Exists, ManyToOneRel, Max, Model, OuterRef, QuerySet

from aggregation.votes import Ints
from crowdweb.core.jobs.runner import JobContext
from crowdweb.runs.refreshing.models import Backlog
from crowdweb.synsets import bulk
from crowdweb.synsets.models import Arrays, Choice, Image, ImageSet, Snapshot, Synset, Worker
from crowdweb.votes import ledger
from crowdweb.votes.models import Vote, VoteSource

M = TypeVar("M", bound=Model)
#: Django looks for what refers to each row, in queries of a few hundred ids.
_CHUNK = 2000
_USES = np.dtype([(name, "i8") for name in ("choice", "synset", "image", "worker")])


def note(source: VoteSource, model: type[Model], ids: Iterable[int]) -> None:
    """Call this in the transaction that creates the rows."""
    if data := np.fromiter(ids, "<i8").tobytes():
        source.made.create(table=model.__name__.lower(), ids=data)


def remove(context: JobContext, source: VoteSource) -> None:
    """Of a source that is not live. Works for a cancelled job too."""
    context.delete_all(Vote.objects.filter(source=source))
    context.delete_all(Arrays.objects.filter(pk__in=source.metadata.values("arrays")), 10)
    if source.made.exists():
        snapshots = unreferenced(Snapshot.objects.filter(pk__in=bulk.among(_made(source, Snapshot))))
        context.delete_all(Arrays.objects.filter(pk__in=snapshots.values("arrays")), 10)
        _remove_keys(context, source)
    with context.atomic(cleaning_up=True):
        source.made.all().delete()
        Arrays.objects.filter(pk=source.confirmed_id or 0).delete()


def unreferenced(rows: QuerySet[M], *own_parts: type[Model]) -> QuerySet[M]:
    """Those that no row refers to, but for rows of `own_parts`. Found from the models, so a new one needs no line."""
    for relation in rows.model._meta.get_fields(include_hidden=True):
        if isinstance(relation, ManyToOneRel) and relation.related_model not in own_parts:
            referring = relation.field.model._base_manager.filter(**{relation.field.name: OuterRef("pk")})
            rows = rows.filter(~Exists(referring))
    return rows


def _remove_keys(context: JobContext, source: VoteSource) -> None:
    # Votes have no index by worker, image or choice. So the project's are read once, with no lock held, and
    # each transaction below looks again only at those that have come since.
    with context.atomic(cleaning_up=True):
        source.project.lock()
        seen = Vote.objects.aggregate(last=Max("pk", default=0))["last"]
    used = ledger.columns(Vote.objects.filter(synset__in=source.project.synsets.values("pk")), _USES)
    hidden, of_synset = Synset.objects.filter(snapshot=None, declared=False), (Choice, Snapshot, Backlog)
    candidates: list[tuple[QuerySet, tuple[type[Model], ...]]] = [
        (Choice.objects.filter(declared=False), ()),
        (hidden.exclude(question=None), of_synset),  # Tags before their question.
        (hidden, of_synset),
        (Image.objects.all(), ()),
        (Worker.objects.all(), ()),
    ]
    for rows, own_parts in candidates:
        name = rows.model.__name__.lower()
        for ids in bulk.pieces(np.setdiff1d(_made(source, rows.model), used[name]), _CHUNK):
            with context.turn(cleaning_up=True):
                source.project.lock()
                since = Vote.objects.filter(pk__gt=seen).values(name)
                these = rows.filter(pk__in=bulk.among(ids)).exclude(pk__in=since)
                unreferenced(these, Vote, *own_parts).delete()
    with context.atomic(cleaning_up=True):
        source.project.lock()
        unreferenced(ImageSet.objects.filter(pk__in=bulk.among(_made(source, ImageSet)))).delete()


def _made(source: VoteSource, model: type[Model]) -> Ints:
    rows = source.made.filter(table=model.__name__.lower())
    return np.frombuffer(b"".join(rows.values_list("ids", flat=True)), "<i8")
