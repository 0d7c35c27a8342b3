"""Whole files in memory, as each synset's `Votes`."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import count
from typing import Any

import numpy as np

from aggregation.choices import fold, ordered
from aggregation.errors import InputError
from aggregation.readers.aliases import Work, rename_workers
from aggregation.readers.batches import too_many_choices
from aggregation.readers.containers import FilePath
from aggregation.readers.contract import Batch, Limits, NeedsChoice, OnSkip, Skip, listed, quoted
from aggregation.readers.mapping import AUTOMATIC, Mapping
from aggregation.readers.reading import Reading, open_votes
from aggregation.tags import ANSWERED, SHOWN, Answers
from aggregation.votes import Ints, Origin, Status, Votes, build, current_versions, identify_votes

_EXAMPLES = 12


@dataclass
class Synset:
    votes: Votes
    #: Image key → its label in the file's truth column.
    truth: dict[str, str]
    #: For a question of tags. Its `votes` then say only who answered on which image.
    answers: Answers | None = None


@dataclass
class Contents:
    """All that some files hold."""

    #: By name, in the order of their names.
    synsets: dict[str, Synset] = field(default_factory=dict)
    readings: list[Reading] = field(default_factory=list)
    #: Reason → count, with "rejected" and "repeat" for votes that were read and do not count.
    skipped: Counter[str] = field(default_factory=Counter)
    notes: list[str] = field(default_factory=list)
    #: Whether reading stopped at `max_votes`.
    partial: bool = False
    #: For a preview: the first votes, a few skipped rows of each reason, and each answer's count.
    first_votes: list[dict[str, Any]] = field(default_factory=list)
    first_skips: list[Skip] = field(default_factory=list)
    answers: Counter[str] = field(default_factory=Counter)

    @property
    def has_tags(self) -> bool:
        return any(reading.mapping.tags for reading in self.readings)

    @property
    def formats(self) -> list[str]:
        return list(dict.fromkeys(reading.format for reading in self.readings))


def read_synsets(
    paths: FilePath | Iterable[FilePath],
    mapping: Mapping = AUTOMATIC,
    *,
    name: str | None = None,
    limits: Limits | None = None,
    max_votes: int | None = None,
) -> Contents:
    """Read files as one import would: a later file's version of a vote replaces an earlier one's."""
    limits = limits or Limits.from_environment()
    opened = partial(open_votes, paths, mapping, name=name, limits=limits)
    return collect(lambda on_skip: opened(on_skip=on_skip), limits, max_votes)


def collect(
    readings: Callable[[OnSkip], Iterable[Reading]], limits: Limits, max_votes: int | None = None
) -> Contents:
    contents = Contents()
    store = _Store()

    def on_skip(skip: Skip) -> None:
        contents.skipped[skip.reason] += 1
        if contents.skipped[skip.reason] <= 5:
            contents.first_skips.append(skip)

    def batches() -> Iterator[tuple[Reading, Batch]]:
        known: dict[Work, str] = {}
        for reading in readings(on_skip):
            earlier = [other for other in contents.readings[-1:] if other.format == reading.format]
            contents.readings.append(reading)
            names: dict[str, str] = {}
            own: dict[Work, str] = {}
            for batch in reading.batches():
                if reading.numbers_work:
                    own |= zip(rename_workers(batch, known, names), batch.worker, strict=True)
                if names and earlier and len(own) <= len(batch):
                    reading.default_synset = earlier[0].default_synset  # Another export of the same project.
                yield reading, batch
            known |= own

    for reading, batch in batches():
        if max_votes is not None and store.size >= max(1, max_votes):
            contents.partial = True
            break
        store.add(reading, batch)
        for index in range(min(len(batch), _EXAMPLES - len(contents.first_votes))):
            contents.first_votes.append(_example(reading, batch, index))
    several = len(contents.readings) > 1
    for reading in contents.readings:
        contents.notes += [f"{reading.name}: {note}" if several else note for note in reading.notes]
    if not store.size:
        reasons = ", ".join(f"{reason} ({n:,})" for reason, n in contents.skipped.most_common())
        names = ", ".join(reading.name for reading in contents.readings[:5]) or "No file was given"
        raise InputError(f"{names}: There are no votes." + (f" Skipped: {reasons}." if reasons else ""))
    given = np.bincount(np.concatenate(store.parts.pop("answer"))).tolist()
    contents.answers = +Counter(dict(zip(store.codes["answer"], given, strict=False)))
    contents.synsets = store.synsets(contents.skipped, limits, contents.has_tags)
    if contents.has_tags:
        contents.answers = Counter()
        for answers in filter(None, (synset.answers for synset in contents.synsets.values())):
            contents.answers.update(dict(zip(answers.tags, answers.tick_counts.tolist(), strict=True)))
    return contents


def pick_synset(contents: Contents, name: str | None) -> Synset:
    synsets = contents.synsets
    if not synsets:
        raise InputError("No vote counts: all are rejected.")
    if name is None and len(synsets) == 1:
        return next(iter(synsets.values()))
    if name is not None and str(name) in synsets:
        return synsets[str(name)]
    names = list(synsets)
    problem = f"There are {len(names):,} synsets." if name is None else f"There is no synset {quoted(name)}."
    raise NeedsChoice(f"{problem} Choose the synset from: {listed(names, 100)}.", "synset", names)


def _example(reading: Reading, batch: Batch, index: int) -> dict[str, Any]:
    image, time = batch.image[index], float(batch.time[index])
    return {
        "synset": batch.synset[index] or reading.default_synset,
        "image": image,
        "picture": batch.pictures.get(image, image),
        "worker": batch.worker[index],
        "answer": batch.answer[index].partition(SHOWN)[0],
        "label": batch.label[index].partition(SHOWN)[0],
        "time": None if np.isnan(time) else f"{np.datetime64(int(time), 's')}Z",
        "status": Status(batch.status[index]).name.lower(),
    }


class _Store:
    """Votes as numbers, so that each key's text is held once."""

    def __init__(self) -> None:
        texts = ("synset", "image", "worker", "label", "answer", "assignment")
        self.codes: dict[str, dict[str, int]] = {name: defaultdict(count().__next__) for name in texts}
        self.codes["assignment"][""]
        self.codes["answer"] = self.codes["label"]
        self.parts: dict[str, list[Any]] = defaultdict(list)
        self.declared: dict[int, list[str]] = defaultdict(list)
        self.truth: dict[str, dict[str, str]] = defaultdict(dict)
        self.size = 0

    def add(self, reading: Reading, batch: Batch) -> None:
        self.size += len(batch)
        for name, codes in self.codes.items():
            texts = getattr(batch, name)
            if name == "synset" and not all(texts):
                default = reading.default_synset
                texts = [text or default for text in texts] if any(texts) else [default] * len(texts)
            if name == "answer" and texts is batch.label:
                self.parts[name].append(self.parts["label"][-1])
            elif texts[0] == texts[-1] and texts.count(texts[0]) == len(texts):
                self.parts[name].append(np.full(len(texts), codes[texts[0]], np.int32))
            else:
                self.parts[name].append(np.fromiter(map(codes.__getitem__, texts), np.int32, len(texts)))
        for name in ("slot", "status", "time", "seconds"):
            self.parts[name].append(getattr(batch, name))
        if reading.choices:
            for code in np.unique(self.parts["synset"][-1]).tolist():
                self.declared[code] += [c for c in reading.choices if c not in self.declared[code]]
        for (synset, image), label in batch.truth.items():
            self.truth[synset or reading.default_synset][image] = label

    def synsets(self, skipped: Counter[str], limits: Limits, has_tags: bool) -> dict[str, Synset]:
        columns = {name: np.concatenate(self.parts.pop(name)) for name in list(self.parts)}
        images, workers, labels = (list(self.codes[name]) for name in ("image", "worker", "label"))
        order = np.argsort(columns["synset"], kind="stable")
        groups = np.split(order, np.cumsum(np.bincount(columns["synset"]))[:-1])

        def synset(name: str, rows: Ints, declared: list[str]) -> Synset:
            said = columns["label"][rows]
            choices, choice = ((ANSWERED,), 0 * said) if has_tags else coded_choices(labels, said, declared)
            if len(choices) > limits.choices:
                raise InputError(too_many_choices(name, choices[-1], limits))
            image_keys, image = _own(images, columns["image"][rows])
            worker_keys, worker = _own(workers, columns["worker"][rows])
            extras: dict[str, Any] = {c: columns[c][rows] for c in ("time", "slot", "seconds")}
            votes = build(image_keys, worker_keys, choices, image, worker, choice, **extras)
            votes = replace(votes, origin=Origin(name))
            answers = Answers.parse(votes, labels, said[votes.position]) if has_tags else None
            if answers and not answers.tags:
                raise InputError(f"{name}: No answer ticks any tag.")
            spelled = {fold(c): c for c in choices}
            truth = {key: spelled.get(fold(label), label) for key, label in self.truth[name].items()}
            return Synset(votes, truth, answers)

        synsets, rejected = {}, 0
        for name, code in sorted(self.codes["synset"].items()):
            rows = groups[code]
            parts = (columns[c][rows] for c in ("image", "worker", "assignment", "slot", "time"))
            rows = rows[current_versions(identify_votes(*parts), columns["status"][rows])]
            counting = rows[columns["status"][rows] != Status.REJECTED]
            rejected += len(rows) - len(counting)
            if counting.size:
                synsets[name] = synset(name, counting, self.declared[code])
        kept = sum(len(own.votes) for own in synsets.values())
        skipped += Counter(rejected=rejected, repeat=self.size - rejected - kept)
        return synsets


def _own(keys: list[str], codes: Ints) -> tuple[list[str], Ints]:
    """Only a small synset's own keys, or thousands of synsets would each pay for all."""
    if len(codes) >= len(keys):
        return keys, codes
    used, inverse = np.unique(codes, return_inverse=True)
    return [keys[code] for code in used.tolist()], inverse


def coded_choices(labels: list[str], codes: Ints, declared: list[str]) -> tuple[tuple[str, ...], Ints]:
    """The choices in order, and each vote's. Of a choice's spellings the commonest holds, in any row order."""
    counts = np.bincount(codes)
    used = np.flatnonzero(counts)
    names = [labels[code] for code in used.tolist()]
    spelling: dict[str, str] = {}
    for name in [name for _, name in sorted(zip((-counts[used]).tolist(), names, strict=True))] + declared:
        spelling.setdefault(fold(name), name)
    choices = ordered(spelling.values())
    place = {fold(choice): index for index, choice in enumerate(choices)}
    recode = np.zeros(len(counts), np.int32)
    recode[used] = [place[fold(name)] for name in names]
    return choices, recode[codes]
