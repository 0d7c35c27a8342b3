"""Which synset a file's votes go to, and what they would do to those that are there."""

from collections import defaultdict
from dataclasses import dataclass, field, replace
from itertools import count

from django.db.models import Q

from aggregation import InputError
from aggregation.choices import fold
from aggregation.readers import Batch, Reading
from aggregation.readers.aliases import Work, rename_workers, work_of
from aggregation.readers.contract import ask, quoted
from crowdweb.imports import saved_mappings
from crowdweb.imports.models import Import
from crowdweb.synsets import bulk
from crowdweb.synsets.images import ids_by_key
from crowdweb.synsets.models import Synset
from crowdweb.votes import ledger

#: So many of a file's first votes are compared with those of so many synsets.
_VOTES, _SYNSETS = 5000, 20


@dataclass
class Destination:
    #: For the votes that name no synset.
    name: str
    #: The synsets that the first votes join, by the name that leads to each.
    joined: dict[str, Synset] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    #: What the page would ask about.
    warnings: list[str] = field(default_factory=list)
    #: The stored workers' names by their work, for platforms whose exports differ in those names.
    known: dict[Work, str] = field(default_factory=dict)


@dataclass
class Overlap:
    """Of a file's first votes, those by a worker who has a vote on that image in a synset."""

    same: int = 0
    #: Those of `same` that have the stored vote's assignment or time too.
    proven: int = 0
    changed: int = 0

    @property
    def changes_many(self) -> bool:
        return self.changed >= 100 or self.changed > max(2, self.same / 9)


def settle(source: Import, number: int, reading: Reading, first: Batch, asks: bool) -> Destination:
    """For the import's `number`th file. With `asks`, a merge that nobody has chosen is a question."""
    found = _by_name(source, number, reading, first)
    on_merge = source.mapping.get("on_merge")
    for name in list(dict.fromkeys(first.synset))[:_SYNSETS]:
        synset = named(source, name or found.name)
        if synset is None:
            continue
        found.joined[name or found.name] = synset
        if (overlap := _overlap(synset, reading, first, name)).changes_many:
            among = f", among its first {_VOTES:,} votes alone" if len(first) > _VOTES else ""
            found.warnings.append(
                f"{reading.name} changes {overlap.changed:,} stored votes of {quoted(synset.name)}{among}: "
                "it has other answers by the same workers on the same images."
            )
    can_part = not (reading.mapping.synset_column or reading.mapping.synset)
    if on_merge == "apart" and found.joined:
        if not can_part:
            raise InputError(
                f"{reading.name}: on_merge is apart, but its synset is named and exists. Name another."
            )
        return Destination(next(name for n in count(2) if not named(source, name := f"{found.name} ({n})")))
    if found.warnings and (on_merge == "refuse" or (asks and not on_merge)):
        problem = " ".join(found.warnings)
        if asks:
            question = ask(source.name, problem, "on_merge", ["merge", "apart"][: 1 + can_part])
            question.name = source.name
            raise question
        raise InputError(f"{problem} Nothing was imported, since on_merge is refuse.")
    if reading.numbers_work and (synset := found.joined.get(found.name)):
        rows = ledger.visible(synset).values_list("image__key", "assignment", "time", "worker__key")
        found.known = {work_of(image, assignment, time): worker for image, assignment, time, worker in rows}
    return found


def named(source: Import, name: str) -> Synset | None:
    """The synset that votes with this name would join."""
    found = source.project.synsets.visible().filter(Q(key=name) | Q(name=name)).select_related("snapshot")
    return min(found, key=lambda synset: (synset.key != name, synset.pk), default=None)


def _by_name(source: Import, number: int, reading: Reading, first: Batch) -> Destination:
    """The same bytes go where they went before, and a longer export where its start went, whatever their names.

    Another question gets a synset of its own, or its answers would replace those to the first.
    """
    name, question = reading.default_synset, saved_mappings.question_of(reading.mapping.to_dict())
    if reading.mapping.synset or all(first.synset):
        return Destination(reading.mapping.synset or name)
    earlier = saved_mappings.earlier(source)
    for twin in earlier.filter(sha256=source.sha256):
        for file in twin.report.get("files", [])[number : number + 1]:
            if file["question"] == question and file["synset"]:
                return Destination(file["synset"])
    #: Synset → the questions that files of this format brought to it.
    asked: dict[str, set[str]] = defaultdict(set)
    # Label Studio's exports of one project differ in their headers.
    alike = earlier if reading.numbers_work else earlier.filter(signature=source.signature)
    for report in alike.values_list("report", flat=True)[:200]:
        for file in report.get("files", []):
            if file["synset"] and file["format"] == reading.format:
                asked[file["synset"]].add(file["question"])
    if asked.get(name, {question}) != {question}:
        name = f"{name} ({question})"
    for key in [key for key in sorted(asked, key=name.__ne__) if question in asked[key]][:_SYNSETS]:
        if (synset := named(source, key)) and _continues(synset, reading, first):
            note = f"{reading.name} repeats votes of the synset {quoted(synset.name)}, so it goes there."
            return Destination(key, notes=[note])
    found = Destination(name)
    # A job's title says what its votes are about. A file's name may be as common as votes.csv.
    is_vague = name not in asked if reading.mapping.worker_per_file else name in reading.name
    if is_vague and (synset := named(source, name)):
        has = "has votes" if synset.current.vote_count else "exists"
        found.warnings.append(
            f"By its name, {reading.name} goes to the synset {quoted(synset.name)}, which {has} already. "
            "If it is about something else, it needs a synset of its own."
        )
    return found


def _continues(synset: Synset, reading: Reading, first: Batch) -> bool:
    """Whether the file is another export of the synset's job. The same people may give the same answers to another."""
    overlap, stored = _overlap(synset, reading, first, ""), synset.current.vote_count
    if overlap.changed > overlap.same / 50:
        return False
    is_longer = len(first) > stored and overlap.same >= min(stored, _VOTES / 10) > 0 and not overlap.changed
    return overlap.proven > min(stored, len(first), _VOTES) / 2 or is_longer


def _overlap(synset: Synset, reading: Reading, first: Batch, name: str) -> Overlap:
    ids = ids_by_key(synset, first.image[:_VOTES])
    votes = ledger.visible(synset).filter(image__in=bulk.among(ids.values()))
    rows = votes.values_list("image", "assignment", "time", "worker__key", "answer", "choice__answer")
    keys = {pk: key for key, pk in ids.items()}
    stored: dict[tuple[str, str], set[str]] = defaultdict(set)
    #: The stored votes that have an assignment or a time, with their workers.
    proofs: set[tuple[Work, str]] = set()
    for pk, assignment, time, worker, answer, choice in rows:
        stored[keys[pk], worker] |= {fold(answer), choice}
        if assignment or time:
            proofs.add((work_of(keys[pk], assignment, time), worker))
    first = replace(first)
    own = rename_workers(first, dict(proofs) if reading.numbers_work else {}, {})
    overlap = Overlap()
    for n, (image, worker) in enumerate(zip(first.image[:_VOTES], first.worker, strict=False)):
        if first.synset[n] == name and (image, worker) in stored:
            is_same = not stored[image, worker].isdisjoint((fold(first.answer[n]), fold(first.label[n])))
            overlap.same += is_same
            overlap.changed += not is_same
            overlap.proven += is_same and (own[n], worker) in proofs
    return overlap
