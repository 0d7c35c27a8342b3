"""A synset's votes as a plain table, oldest first. Imported again, those that count give the same labels."""

from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, timedelta
from typing import Any

import numpy as np

from aggregation.tags import SHOWN
from aggregation.votes import Ints, Status
from crowdweb.core.downloads import csv_chunks, escape_row
from crowdweb.synsets import bulk
from crowdweb.synsets.models import Synset
from crowdweb.synsets.models.arrays import Table
from crowdweb.synsets.tags import answers as tag_answers
from crowdweb.votes import ledger
from crowdweb.votes.models import Vote

COLUMNS = ("synset", "image", "worker", "label", "status", "time", "seconds", "assignment", "picture")
_STORED = (
    "pk",
    "image__key",
    "worker__key",
    "choice",
    "status",
    "time",
    "seconds",
    "assignment",
    "image__location",
)
_STATUSES = {status.value: status.name.lower() for status in Status}
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_CHUNK = 5000

Row = dict[str, Any]


def page(
    synsets: Iterable[Synset], after: tuple[int, int], size: int, everything: bool
) -> Iterator[tuple[int, Row]]:
    """(Synset id, row) for the votes that follow the one that `after` names by its synset and its own id.

    Reads little more than `size` votes and the others on their images, unless many are left out.
    """
    for synset, name in _named(synsets, after[0]):
        last, window = after[1] if synset.pk == after[0] else 0, size
        votes = Vote.objects.filter(synset=synset)
        while len(ids := ledger.ids(votes.filter(pk__gt=last).order_by("pk")[:window])):
            images = Vote.objects.filter(pk__in=bulk.among(ids)).values_list("image", flat=True)
            rows, identity = ledger.load(votes.filter(image__in=bulk.among(set(images))))
            for chunk in _chunks(synset, name, rows, identity, np.isin(rows["id"], ids), everything):
                yield from ((synset.pk, row) for row in chunk)
            last, window = int(ids[-1]), min(4 * window, 100_000)


def csv_file(synsets: Iterable[Synset], everything: bool) -> Iterator[bytes]:
    synsets = list(synsets)
    columns = COLUMNS + ("left_out",) * everything + ("shown",) * any(synset.has_tags for synset in synsets)

    def chunks() -> Iterator[list[list[Any]]]:
        for synset, name in _named(synsets, 0):
            rows, identity = ledger.load(Vote.objects.filter(synset=synset))
            for chunk in _chunks(synset, name, rows, identity, np.ones(len(rows), bool), everything):
                yield [escape_row(map(row.__getitem__, columns)) for row in chunk]

    return csv_chunks(columns, chunks())


def _named(synsets: Iterable[Synset], first: int) -> list[tuple[Synset, str]]:
    """By id, each with its name; or with its key, where an import could not tell it from another by that."""
    synsets = sorted((one for one in synsets if not one.question_id), key=lambda synset: synset.pk)
    owners: dict[str, set[int]] = {}
    for synset in synsets:
        for text in (synset.name, synset.key):
            owners.setdefault(text, set()).add(synset.pk)
    return [(s, s.name if len(owners[s.name]) == 1 else s.key) for s in synsets if s.pk >= first]


def _chunks(
    synset: Synset, name: str, rows: Table, identity: Ints, wanted: np.ndarray, everything: bool
) -> Iterator[list[Row]]:
    choices = {choice.pk: choice for choice in synset.choices.all()}
    counts_as = {pk: choices[choice.merged_into_id or pk] for pk, choice in choices.items()}
    ignored = [pk for pk, choice in choices.items() if choice.ignored or counts_as[pk].ignored]
    excluded = synset.exclusions.values_list("worker", flat=True)
    reason = ledger.reasons(rows, identity, np.isin(rows["choice"], ignored), excluded)
    reason[_repeats(rows, np.flatnonzero(reason < 0))] = ledger.REASONS.index("repeat")
    texts = tag_answers.texts_of(synset.pk, choices) if synset.has_tags else {}
    shown = np.flatnonzero(wanted & (everything | (reason < 0)))
    for these in bulk.pieces(shown, _CHUNK):
        reasons = dict(zip(rows["id"][these].tolist(), reason[these].tolist(), strict=True))
        found = Vote.objects.filter(pk__in=bulk.among(reasons)).order_by("pk").values_list(*_STORED)
        yield [
            {
                "id": pk,
                "synset": name,
                "image": image,
                "worker": worker,
                "label": counts_as[choice].name,
                "status": _STATUSES[status],
                "time": None if time is None else (_EPOCH + timedelta(seconds=time)).isoformat(),
                "seconds": seconds,
                "assignment": assignment,
                "picture": location,
                "left_out": "" if reasons[pk] < 0 else ledger.REASONS[reasons[pk]],
                "shown": texts.get(choice, "").partition(SHOWN)[2],
            }
            for pk, image, worker, choice, status, time, seconds, assignment, location in found
        ]


def _repeats(rows: Table, among: Ints) -> Ints:
    """Of a worker's votes on an image, all but the latest: by time, then slot, then the order of arrival."""
    image, worker, time, slot = (rows[name][among] for name in ("image", "worker", "time", "slot"))
    order = np.lexsort((slot, np.nan_to_num(time, nan=-np.inf), worker, image))
    is_followed = (np.diff(image[order]) == 0) & (np.diff(worker[order]) == 0)
    return among[order[:-1][is_followed]]
