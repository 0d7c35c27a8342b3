"""The vote table, read as arrays and deleted from in short transactions."""

import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import count
from typing import Any

import numpy as np
from django.db import connection
from django.db.models import QuerySet

from aggregation import versions
from aggregation.votes import Ints
from crowdweb.imports.models import State, Vote
from crowdweb.jobs.runner import JobContext
from crowdweb.synsets import bulk
from crowdweb.synsets.models import Synset
from crowdweb.synsets.models.arrays import Table

CHUNK = 20_000
_FETCH = 2000
_ROW = np.dtype(
    [
        *(("id", "i8"), ("image", "i8"), ("worker", "i8"), ("source", "i4"), ("choice", "i4")),
        *(("slot", "i4"), ("status", "i1"), ("time", "f8"), ("seconds", "f4")),
    ]
)


def visible(synset: Synset) -> QuerySet[Vote]:
    return Vote.objects.filter(synset=synset, source__state=State.DONE)


def live_imports(synset: Synset) -> set[int]:
    return set(synset.imports.filter(state=State.DONE).values_list("pk", flat=True))


def load(synset: Synset, imports: Iterable[int]) -> tuple[Table, Ints]:
    """The synset's rows from these imports, oldest first, and each row's identity."""
    votes = Vote.objects.filter(synset=synset).values_list(*(_ROW.names or ()))
    # Filled in place, since joining chunks would hold them twice. Only the caller's job adds or deletes any.
    rows, filled = np.empty(votes.count(), dtype=_ROW), 0
    with connection.chunked_cursor() as cursor:
        cursor.execute(*votes.query.sql_with_params())
        while chunk := cursor.fetchmany(_FETCH):
            rows[filled : filled + len(chunk)] = chunk
            filled += len(chunk)
    wanted = np.flatnonzero(np.isin(rows["source"], list(imports)))
    rows = rows[wanted[np.argsort(rows["id"][wanted])]]
    del wanted
    return rows, versions.identify(
        rows["image"], rows["worker"], _assignments(rows), rows["slot"], rows["time"]
    )


def _assignments(rows: Table) -> Ints:
    """A code for each row's assignment. Text is slow to fetch, and matters only among a worker's repeats."""
    pair = rows["image"] * (rows["worker"].max(initial=0) + 1) + rows["worker"]
    _, group, size = np.unique(pair, return_inverse=True, return_counts=True)
    ids = rows["id"][size[group] > 1]
    del pair, group
    codes: dict[str, int] = defaultdict(count(1).__next__)
    result = np.zeros(len(rows), dtype=np.int32)
    for start in range(0, len(ids), CHUNK):
        chunk = Vote.objects.filter(pk__in=bulk.among(ids[start : start + CHUNK].tolist())).exclude(
            assignment=""
        )
        found = dict(chunk.values_list("pk", "assignment"))
        result[np.searchsorted(rows["id"], list(found))] = [codes[text] for text in found.values()]
    return result


def delete(context: JobContext, ids: Ints) -> None:
    for start in range(0, len(ids), CHUNK):
        with turn(context):
            Vote.objects.filter(pk__in=bulk.among(ids[start : start + CHUNK].tolist())).delete()


def delete_all(context: JobContext, rows: QuerySet[Any], chunk: int = CHUNK) -> None:
    """Also for a job that was cancelled."""
    while ids := list(rows.values_list("pk", flat=True)[:chunk]):
        with turn(context, cleaning_up=True):
            rows.model._default_manager.filter(pk__in=bulk.among(ids)).delete()


@contextmanager
def turn(context: JobContext, cleaning_up: bool = False) -> Iterator[None]:
    """One of many transactions in a row. SQLite has no queue for its write lock, so others need a gap."""
    with context.atomic(cleaning_up):
        start = time.monotonic()
        yield
    if connection.vendor == "sqlite":
        time.sleep(min(0.11, (time.monotonic() - start) / 3))
