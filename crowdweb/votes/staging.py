"""Writing batches of votes in short transactions. Nothing is visible until their source goes live."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from dataclasses import fields
from functools import partial
from itertools import chain, repeat
from typing import Any

import numpy as np

from aggregation import InputError
from aggregation.choices import fold
from aggregation.matches import Name
from aggregation.readers import Batch
from aggregation.tags import SHOWN
from aggregation.votes import Floats
from crowdweb.synsets import bulk, images
from crowdweb.synsets.models import Choice, Image, ImageSet, Synset, Worker, key_digest
from crowdweb.synsets.models.keyed import Ensured
from crowdweb.synsets.tags import answers as tag_answers
from crowdweb.votes import leftovers
from crowdweb.votes.models import Vote, VoteSource

_REMEMBERED_KEYS = 500_000
_VOTES_AT_ONCE, _LETTERS_AT_ONCE, _SYNSETS_AT_ONCE = 20_000, 8_000_000, 200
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
    """`atomic` opens a transaction, as `JobContext.atomic` does."""

    def __init__(self, source: VoteSource, atomic: Callable[[], AbstractContextManager[Any]]) -> None:
        self.source, self.atomic = source, atomic
        #: By the name that the votes gave.
        self.synsets: dict[str, Synset] = {}
        self._choices: dict[tuple[int, str], int] = {}
        #: Choice id → its folded spelling.
        self._answers: dict[int, str] = {}
        self._workers = _Ids(Worker, source)
        #: By image set.
        self._images: dict[int, _Ids] = {}
        #: Of the synsets that have added images, the keys in the last batch that name one.
        self._joined: dict[int, dict[str, int]] = {}
        #: Synset id → its image set's.
        self._sets: dict[int, int] = {}
        #: The image set of the synsets that are new from here on. With none, they get a new one.
        self.image_set_id: int | None = None
        #: Image id → where its picture is, for images that earlier sources gave without.
        self.locations: dict[int, str] = {}
        #: Key → its stored address and the one that came with these votes, where those name different files.
        self.moved: dict[str, tuple[str, str]] = {}

    def image_id(self, synset_id: int, key: str) -> int:
        """Of an image in the batch that was added last."""
        return self._joined.get(synset_id, {}).get(key) or self._images[self._sets[synset_id]].ids[key]

    def add(self, batch: Batch, default_synset: str) -> None:
        with self.atomic():
            names = {name: name or default_synset for name in dict.fromkeys(batch.synset)}
            self._find_synsets(names.values())
            for full in names.values():
                _agree_on_tags(self.synsets[full], batch.has_tags)
            synset_ids = {name: self.synsets[full].pk for name, full in names.items()}
            synsets = list(map(synset_ids.__getitem__, batch.synset))
        pairs = list(zip(synsets, batch.label, strict=True))
        self._add_choices(dict.fromkeys(pairs))
        choices = list(map(self._choices.__getitem__, pairs))
        # A file's own answer is kept only where it is not its choice's spelling.
        answers = [
            "" if batch.has_tags or answer == self._answers[choice] else answer
            for answer, choice in zip(batch.answer, choices, strict=True)
        ]
        numbers = batch.slot.tolist(), batch.status.tolist(), _nullable(batch.time), _nullable(batch.seconds)
        said = choices, answers, batch.assignment, *numbers
        with self.atomic():
            image_ids = self._image_ids(synsets, batch)
            worker_ids = self._workers.of(batch.worker, partial(Worker.ensure, self.source.project_id))
            bulk.insert(Vote, _COLUMNS, zip(repeat(self.source.pk), synsets, image_ids, worker_ids, *said))

    def synset(self, key: str) -> Synset:
        """Inside a transaction: the synset that exports call `key`, or else that has this name now, or a new one."""
        self._find_synsets([key])
        return self.synsets[key]

    def image_set(self) -> int:
        """Inside a transaction: `image_set_id`, which is made if there is none."""
        if self.image_set_id is None:
            self.image_set_id = self.source.project.image_sets.create().pk
            leftovers.note(self.source, ImageSet, [self.image_set_id])
        return self.image_set_id

    def choice_id(self, synset_id: int, label: str) -> int:
        """Inside a transaction."""
        if (synset_id, label) not in self._choices:
            self._find_choices({synset_id: [label]})
        return self._choices[synset_id, label]

    def _find_synsets(self, keys: Iterable[str]) -> None:
        if not (keys := [key for key in keys if key not in self.synsets]):
            return
        project = self.source.project
        ids = Synset.ids_by_key(project.pk, keys)
        if unknown := set(keys) - ids.keys():
            named = project.synsets.asked().order_by("-pk").values_list("name", "pk")
            ids |= {name: pk for name, pk in named if name in unknown}
        if absent := [key for key in keys if key not in ids]:
            new, created = Synset.ensure(project.pk, absent, image_set_id=lambda _: self.image_set())
            leftovers.note(self.source, Synset, created)
            ids |= new
        found = {synset.pk: synset for synset in project.synsets.filter(pk__in=bulk.among(ids.values()))}
        self.synsets |= {key: found[ids[key]] for key in keys}
        self._sets |= {pk: synset.image_set_id for pk, synset in found.items()}
        self._joined |= {pk: {} for pk in images.with_added(found)}

    def _add_choices(self, pairs: Iterable[tuple[int, str]]) -> None:
        labels = defaultdict(list)
        for pair in pairs:
            if pair not in self._choices:
                labels[pair[0]].append(pair[1])
        for ids in bulk.pieces(sorted(labels), _SYNSETS_AT_ONCE):
            with self.atomic():
                self._find_choices({pk: labels[pk] for pk in ids})

    def _find_choices(self, labels: dict[int, list[str]]) -> None:
        """`Choice.ensure` for many synsets, with no query for each."""
        for pk in [one.pk for one in self.synsets.values() if one.has_tags and one.pk in labels]:
            ids, created = tag_answers.choice_ids(pk, labels.pop(pk))
            leftovers.note(self.source, Choice, created)
            self._choices |= {(pk, label): choice for label, choice in ids.items()}
        known = self._known_choices(labels)
        new = {
            (synset, fold(label)): label.strip()
            for synset in labels
            for label in reversed(labels[synset])
            if (synset, fold(label)) not in known
        }
        if new:
            rows = [
                Choice(synset_id=synset, answer=answer, digest=key_digest(answer), name=name)
                for (synset, answer), name in sorted(new.items())
            ]
            Choice.objects.bulk_create(rows, ignore_conflicts=True)
            known = self._known_choices(labels)
            for synset in {synset for synset, _ in new.keys() - known.keys()}:  # Two answers with one digest.
                Choice.ensure(synset, labels[synset])
                known = self._known_choices(labels)
            leftovers.note(self.source, Choice, [known[pair] for pair in new])
        self._choices |= {(pk, label): known[pk, fold(label)] for pk in labels for label in labels[pk]}

    def _known_choices(self, synset_ids: Iterable[int]) -> dict[tuple[int, str], int]:
        """By synset and folded label. A renamed choice answers to both its names."""
        found = Choice.objects.filter(synset__in=bulk.among(synset_ids)).order_by("pk")
        rows = list(found.values_list("pk", "synset", "answer", "name"))
        self._answers |= {pk: answer for pk, _, answer, _ in rows}
        by_name = {(synset, fold(name)): pk for pk, synset, answer, name in rows if SHOWN not in answer}
        return by_name | {(synset, answer): pk for pk, synset, answer, _ in rows}

    def _image_ids(self, synsets: list[int], batch: Batch) -> list[int]:
        image_sets = {self._sets[pk] for pk in set(synsets)}
        if len(image_sets) == 1 and not self._joined:
            return self._in_set(image_sets.pop(), batch.image, batch)
        keys = defaultdict(set)
        for synset_id, key in zip(synsets, batch.image, strict=True):
            keys[synset_id].add(key)
        others: dict[int, set[str]] = defaultdict(set)
        for synset_id, own in keys.items():
            if synset_id in self._joined:
                self._joined[synset_id] = images.join(synset_id, own, batch.pictures)
            others[self._sets[synset_id]] |= own.difference(self._joined.get(synset_id, ()))
        for image_set, own in sorted(others.items()):
            self._in_set(image_set, list(own), batch)
        return list(map(self.image_id, synsets, batch.image))

    def _in_set(self, image_set: int, keys: list[str], batch: Batch) -> list[int]:
        def ensure(new: list[str]) -> Ensured:
            found = Image.ensure_in(image_set, new, batch.pictures)
            old = found.ids.keys() & batch.pictures if len(found.created) < len(new) else ()
            stored = Image.objects.filter(pk__in=bulk.among(found.ids[key] for key in old))
            for pk, key, location in stored.values_list("pk", "key", "location") if old else ():
                if not location:
                    self.locations[pk] = batch.pictures[key]
                elif not name_one_file(location, batch.pictures[key]):
                    self.moved[key] = location, batch.pictures[key]
            return found

        return self._images.setdefault(image_set, _Ids(Image, self.source)).of(keys, ensure)

    def next_file(self, image_set_id: int | None) -> None:
        """Another file may give a key another address, so the images are looked up anew."""
        self.image_set_id, self._images = image_set_id, {}


def _agree_on_tags(synset: Synset, has_tags: bool) -> None:
    """A synset that does not show yet becomes what its votes are."""
    synset.check_no_tag()
    if synset.has_tags == has_tags:
        return
    if synset.snapshot_id or Vote.objects.filter(synset=synset).exists() or has_choice_rules(synset):
        raise InputError(
            f"{synset} asks for one label an image, so tags need another synset."
            if has_tags
            else f'{synset} asks for tags. Read its answers as tags (--tags, or "tags" in a mapping).'
        )
    tag_answers.set_has_tags(synset, has_tags)


def has_choice_rules(synset: Synset) -> bool:
    choices = () if synset.has_tags else synset.choices.exclude(answer__contains=SHOWN)
    return any(one.ignored or one.merged_into_id or fold(one.name) != one.answer for one in choices)


def name_one_file(one: str, other: str) -> bool:
    """Whether two addresses name one file. One that is only signed anew does."""
    return Name.of(one)._replace(query="").could_be(Name.of(other)._replace(query=""))


class _Ids:
    """Key → id for a project's workers or an image set's images."""

    def __init__(self, model: type[Image] | type[Worker], source: VoteSource) -> None:
        self.model, self.source = model, source
        self.ids: dict[str, int] = {}

    def of(self, keys: list[str], ensure: Callable[[list[str]], Ensured]) -> list[int]:
        if len(self.ids) > _REMEMBERED_KEYS:
            self.ids = {}
        if new := [key for key in dict.fromkeys(keys) if key not in self.ids]:
            found, created = ensure(new)
            leftovers.note(self.source, self.model, created)
            self.ids |= found
        return list(map(self.ids.__getitem__, keys))


def _nullable(column: Floats) -> list[float | None]:
    values = column.astype(object)
    values[np.isnan(column)] = None
    return values.tolist()
