"""Writing a file's votes in short transactions. Nothing is visible until the import is done."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import fields
from itertools import chain, repeat
from typing import Any

import numpy as np
from django.db.models import Max

from aggregation.choices import fold
from aggregation.readers.contract import Batch
from aggregation.votes import Floats
from crowdweb.imports.models import Import, Vote
from crowdweb.jobs.runner import JobContext
from crowdweb.synsets import bulk
from crowdweb.synsets.models import Choice, Image, Synset, Worker, key_digest

_WNID = re.compile(r"[nvasr][0-9]{8}")
_REMEMBERED_KEYS = 500_000
_VOTES_AT_ONCE, _LETTERS_AT_ONCE = 20_000, 8_000_000
_COLUMNS = (
    *("source_id", "synset_id", "image_id", "worker_id", "choice_id"),
    *("answer", "assignment", "slot", "status", "time", "seconds"),
)


def gathered(batches: Iterable[Batch]) -> Iterator[Batch]:
    """The readers' batches, joined to the size of a transaction. Each commit rewrites much of the keys' index."""
    waiting: list[Batch] = []
    votes = letters = 0
    for batch in batches:
        waiting.append(batch)
        votes, letters = votes + len(batch), letters + sum(map(len, batch.image))
        if votes >= _VOTES_AT_ONCE or letters >= _LETTERS_AT_ONCE:
            yield _joined(waiting)
            waiting, votes, letters = [], 0, 0
    if waiting:
        yield _joined(waiting)


def _joined(batches: list[Batch]) -> Batch:
    columns: dict[str, Any] = {}
    for field in fields(Batch):
        parts = [getattr(batch, field.name) for batch in batches]
        match parts[0]:
            case np.ndarray():
                columns[field.name] = np.concatenate(parts)
            case list():
                columns[field.name] = list(chain.from_iterable(parts))
            case dict():
                columns[field.name] = dict(chain.from_iterable(part.items() for part in parts))
            case _:
                columns[field.name] = parts[-1]
    return Batch(**columns)


class Staging:
    def __init__(self, context: JobContext, source: Import) -> None:
        self.context, self.source = context, source
        self.synsets: dict[str, Synset] = {}
        self._choices: dict[tuple[int, str], Choice] = {}
        self._images = _Ids(Image, source.project_id)
        self._workers = _Ids(Worker, source.project_id)

    @property
    def locations(self) -> dict[int, str]:
        """Image id → where its picture is, for images that earlier imports gave without."""
        return self._images.located

    def image_ids(self, keys: list[str]) -> list[int]:
        """Of images in the batch that was added last."""
        return list(map(self._images.ids.__getitem__, keys))

    def add(self, batch: Batch, default_synset: str) -> None:
        with self.context.atomic():
            synset_ids = {
                name: self.synset(name or default_synset).pk for name in dict.fromkeys(batch.synset)
            }
            synsets = list(map(synset_ids.__getitem__, batch.synset))
            pairs = list(zip(synsets, batch.label, strict=True))
            known = {pair: self.choice(*pair) for pair in dict.fromkeys(pairs)}
            images, workers = self._images.of(batch.image, batch.pictures), self._workers.of(batch.worker)
        # Between the transactions, which gives an expert's label its chance at SQLite's write lock.
        choices = list(map(known.__getitem__, pairs))
        rows = zip(
            repeat(self.source.pk),
            synsets,
            images,
            workers,
            [choice.id for choice in choices],
            [
                "" if said == choice.answer else said
                for said, choice in zip(batch.answer, choices, strict=True)
            ],
            batch.assignment,
            batch.slot.tolist(),
            batch.status.tolist(),
            _nullable(batch.time),
            _nullable(batch.seconds),
        )
        with self.context.atomic():
            bulk.insert(Vote, _COLUMNS, rows)

    def synset(self, key: str) -> Synset:
        """The synset that exports call `key`, or else that has this name now, or else a new one."""
        if key not in self.synsets:
            existing = self.source.project.synsets
            self.synsets[key] = (
                existing.filter(digest=key_digest(key), key=key).first()
                or existing.filter(name=key).order_by("pk").first()
                or existing.create(
                    key=key, digest=key_digest(key), name=key, wnid=key if _WNID.fullmatch(key) else ""
                )
            )
            self.source.synsets.add(self.synsets[key])
        return self.synsets[key]

    def choice(self, synset_id: int, label: str) -> Choice:
        if (synset_id, label) not in self._choices:
            existing = list(Choice.objects.filter(synset_id=synset_id))
            # A renamed choice answers to both its names.
            known = {fold(choice.name): choice for choice in existing} | {c.answer: c for c in existing}
            self._choices[synset_id, label] = known.get(fold(label)) or Choice.objects.create(
                synset_id=synset_id, answer=fold(label), name=label.strip()
            )
        return self._choices[synset_id, label]


class _Ids:
    """Key → id for a project's images or workers, creating those that are new."""

    def __init__(self, model: type[Image] | type[Worker], project_id: int) -> None:
        self.model, self.project_id = model, project_id
        self.ids: dict[str, int] = {}
        self.located: dict[int, str] = {}
        #: While this holds, a key that `ids` lacks is new, with no need to ask.
        self.knows_all = not model.objects.filter(project_id=project_id).exists()

    def of(self, keys: list[str], locations: dict[str, str] | None = None) -> list[int]:
        if len(self.ids) > _REMEMBERED_KEYS:
            self.ids, self.knows_all = {}, False
        new = [key for key in dict.fromkeys(keys) if key not in self.ids]
        if new and not self.knows_all:
            found = self.model.ids_by_key(self.project_id, new)
            self.ids |= found
            if locations and (given := {found[key]: locations[key] for key in found.keys() & locations}):
                lacking = Image.objects.filter(pk__in=bulk.among(given), location="")
                self.located |= {pk: given[pk] for pk in lacking.values_list("pk", flat=True)}
            new = [key for key in new if key not in self.ids]
        if new:
            last = self.model.objects.aggregate(last=Max("pk", default=0))["last"]
            columns: dict[str, list] = {"project_id": [self.project_id] * len(new), "key": new}
            columns["digest"] = list(map(key_digest, new))
            if locations is not None:
                columns["location"] = [locations.get(key, "") for key in new]
            bulk.insert(self.model, list(columns), zip(*columns.values(), strict=True))
            # Asking by id alone keeps the planner from walking the project's whole index.
            added = self.model.objects.filter(pk__gt=last).values_list("project", "key", "pk")
            self.ids |= {key: pk for project, key, pk in added if project == self.project_id}
        return list(map(self.ids.__getitem__, keys))


def _nullable(column: Floats) -> list[float | None]:
    values = column.astype(object)
    values[np.isnan(column)] = None
    return values.tolist()
