"""The vote table, read as arrays and why some of its rows do not count."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from itertools import chain, count

import numpy as np
from django.db import connection, transaction
from django.db.models import BooleanField, QuerySet
from django.db.models.expressions import RawSQL

from aggregation.votes import Bools, Ints, Status, current_versions, identify_votes
from crowdweb.synsets import bulk
from crowdweb.synsets.models import Synset
from crowdweb.synsets.models.arrays import Table
from crowdweb.votes.models import Vote, VoteSource

CHUNK = 20_000
#: Why a vote does not count, in the order in which that is decided.
REASONS = ("revised", "rejected", "ignored answer", "excluded worker", "repeat")
_FETCH = 2000
_ROW = np.dtype(
    [
        *(("id", "i8"), ("image", "i8"), ("worker", "i8"), ("source", "i4"), ("choice", "i4")),
        *(("slot", "i4"), ("status", "i1"), ("time", "f8"), ("seconds", "f4")),
    ]
)


def visible(synset: Synset) -> QuerySet[Vote]:
    return Vote.objects.filter(synset=synset, source__state=VoteSource.State.LIVE)


def load(votes: QuerySet[Vote], joining: int | None = None, leaving: int | None = None) -> tuple[Table, Ints]:
    """Those of one synset's `votes` whose source is live, oldest first, and each row's identity.

    `joining` and `leaving` are the ids of sources to take as live already, and as withdrawn already.
    """
    rows = columns(votes, _ROW)
    live = _live_sources(rows).exclude(pk=leaving or 0).values_list("pk", flat=True)
    wanted = np.flatnonzero(np.isin(rows["source"], [joining or 0, *live]))
    rows = rows[wanted[np.argsort(rows["id"][wanted])]]
    del wanted
    return rows, _identify(rows, rows["image"])


def beside(source: VoteSource) -> tuple[Table, Ints]:
    """Like `load`: a pending source's rows in any synset, and the rows on the same images that are there to stay."""
    own = f"SELECT synset_id, image_id FROM {Vote._meta.db_table} WHERE source_id = %s"
    near = Vote.objects.filter(RawSQL(f"(synset_id, image_id) IN ({own})", [source.pk], BooleanField()))
    rows = columns(near, np.dtype([*_ROW.descr, ("synset", "i8")]))
    staying = _live_sources(rows).filter(leaving=False).values_list("pk", flat=True)
    rows = np.sort(rows[np.isin(rows["source"], [source.pk, *staying])], order="id")
    _, image = np.unique(rows["synset"] * (rows["image"].max() + 1) + rows["image"], return_inverse=True)
    return rows, _identify(rows, image)


def _live_sources(rows: Table) -> QuerySet[VoteSource]:
    ids = bulk.among(np.unique(rows["source"]))
    return VoteSource.objects.filter(pk__in=ids, state=VoteSource.State.LIVE)


def _identify(rows: Table, image: Ints) -> Ints:
    return identify_votes(image, rows["worker"], _assignments(rows, image), rows["slot"], rows["time"])


def columns(votes: QuerySet[Vote], dtype: np.dtype) -> Table:
    """The fields that `dtype` names, as of one moment, without ever holding all the rows as objects."""
    query = votes.values_list(*(dtype.names or ())).query.sql_with_params()
    # Behind a pooler, a server-side cursor lives only within a transaction. SQLite's would take the write lock.
    one_transaction = transaction.atomic() if connection.vendor == "postgresql" else nullcontext()
    with one_transaction, connection.chunked_cursor() as cursor:
        cursor.execute(*query)
        return np.fromiter(chain.from_iterable(iter(lambda: cursor.fetchmany(_FETCH), [])), dtype)


def ids(votes: QuerySet[Vote]) -> Ints:
    return columns(votes, np.dtype([("id", "i8")]))["id"]


def _assignments(rows: Table, image: Ints) -> Ints:
    """A code for each row's assignment. Text is slow to fetch, and matters only among a worker's repeats."""
    pair = image * (rows["worker"].max(initial=0) + 1) + rows["worker"]
    _, group, size = np.unique(pair, return_inverse=True, return_counts=True)
    repeated = rows["id"][size[group] > 1]
    del pair, group
    codes: dict[str, int] = defaultdict(count(1).__next__)
    result = np.zeros(len(rows), dtype=np.int32)
    for chunk in chunks(repeated):
        found = dict(chunk.exclude(assignment="").values_list("pk", "assignment"))
        result[np.searchsorted(rows["id"], list(found))] = [codes[text] for text in found.values()]
    return result


def chunks(vote_ids: Ints) -> Iterator[QuerySet[Vote]]:
    """So many at a time as suit one transaction."""
    return (Vote.objects.filter(pk__in=bulk.among(some.tolist())) for some in bulk.pieces(vote_ids, CHUNK))


def reasons(rows: Table, identity: Ints, is_ignored: Bools, excluded: Iterable[int]) -> Ints:
    """For each row, its place in `REASONS`, or else -1. Repeats are not looked for."""
    is_revised, is_rejected = (
        ~current_versions(identity, rows["status"]),
        rows["status"] == Status.REJECTED,
    )
    tests = [is_revised, is_rejected, is_ignored, np.isin(rows["worker"], list(excluded))]
    return np.select(tests, list(np.arange(len(tests), dtype=np.int8)), np.int8(-1))


def delete_votes(synset: Synset, image_ids: Iterable[int] | None = None) -> None:
    """Inside a transaction: a synset's votes on these images, or on all. The caller has the synset counted again."""
    votes = Vote.objects.filter(synset=synset)
    (votes if image_ids is None else votes.filter(image__in=bulk.among(image_ids))).delete()
