"""Which synset each file's votes go to. Where only a name says so, or they would change many stored votes, it asks."""

from collections import defaultdict
from dataclasses import dataclass, field
from itertools import count
from typing import NamedTuple

from aggregation import InputError
from aggregation.readers import Batch, Reading, Work, quoted, work_of
from crowdweb.imports import saved_mappings
from crowdweb.imports.files import Files
from crowdweb.imports.models import Kind, State, Upload
from crowdweb.imports.questions import ask_with, option
from crowdweb.imports.votes import overlaps
from crowdweb.imports.votes.homes import Home, Homes
from crowdweb.synsets.models import Synset
from crowdweb.votes import ledger
from crowdweb.votes.staging import gathered, has_choice_rules

#: A file's first votes are compared with those of so many synsets, and of so many files before it.
_COMPARED = 20


@dataclass
class Destination:
    #: For the votes that name no synset.
    name: str
    #: The synsets that the first votes join, by the name that leads to each.
    joined: dict[str, Synset] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    #: Why it may not be the right one.
    doubts: list[str] = field(default_factory=list)
    #: The stored workers' names by their work, for platforms whose exports differ in those names.
    known: dict[Work, str] = field(default_factory=dict)


class _EarlierFile(NamedTuple):
    name: str
    synset: str
    #: Its format and question.
    job: tuple[str, str]
    size: int
    votes: list[overlaps.EarlierVote]


class Destinations:
    """For one import, whose files come to it in turn."""

    def __init__(self, files: Files) -> None:
        self.files, self.project = files, files.source.project
        self.homes = Homes(self.project, (entry for file in files.opened for entry in file.contents.pictures))
        self._earlier: list[_EarlierFile] = []
        #: A name that the readers gave several files → where the first went, and so where the others go.
        self._titles: dict[str, str] = {}

    def settle(self, upload: Upload, number: int, reading: Reading, first: Batch) -> tuple[Destination, Home]:
        """For the upload's `number`th table, by its first votes."""
        found = self._by_name(upload, number, reading, first)
        self._compare(found, reading, first)
        found = self._answered(found, upload, reading)
        if reading.numbers_work and (synset := found.joined.get(found.name)):
            rows = ledger.visible(synset).values_list("image__key", "assignment", "time", "worker__key")
            found.known = {work_of(*row[:3]): row[3] for row in rows}
        if not reading.mapping.synset or reading.plan.title:
            self._titles.setdefault(reading.default_synset, found.name)
        if len(set(first.synset)) == 1:
            file = _EarlierFile(reading.name, found.name, _job(reading), len(first), overlaps.in_batch(first))
            self._earlier = [file, *self._earlier[:_COMPARED]]
        return found, self.homes.choose(upload, reading.name, found.name, first)

    def inherit_renames(self) -> list[str]:
        """A file that joins a synset has its answers renamed as that synset's earlier files had. Gives notes."""
        notes = []
        for file in self.files.each(Kind.VOTES):
            upload = file.upload
            renamed = saved_mappings.earlier(upload).filter(mapping__has_key="answers")
            if "answers" in upload.mapping or not renamed.exists():
                continue
            reading = next(file.readings())
            first = next(gathered(reading.batches()), None)
            if first is None or upload.mapping.get("on_merge") == "apart" or len(set(first.synset)) > 1:
                continue
            synset = self._named(first.synset[0] or self._by_name(upload, 0, reading, first).name)
            if synset and (renames := saved_mappings.renames_of(upload, synset)):
                upload.mapping = upload.mapping | {"answers": renames}
                how = f"as in the earlier files of {quoted(synset)}"
                notes.append(f"The answers of {upload.name} are renamed {how}.")
        return notes

    def _compare(self, found: Destination, reading: Reading, first: Batch) -> None:
        among = f", among its first {overlaps.VOTES:,} alone" if len(first) > overlaps.VOTES else ""
        why = f"{among}: it has other answers by the same workers on the same images."
        for name in list(dict.fromkeys(first.synset))[:_COMPARED]:
            if synset := self._named(name or found.name):
                found.joined[name or found.name] = synset
                overlap = overlaps.overlap(overlaps.in_synset(synset, first), reading, first, name)
                if overlap.changes_many:
                    votes = f"{overlap.changed:,} stored votes of {quoted(synset)}"
                    found.doubts.append(f"It changes {votes}{why}")
        for file in (file for file in self._earlier if file.synset == found.name):
            if (overlap := overlaps.overlap(file.votes, reading, first, first.synset[0])).changes_many:
                found.doubts.append(f"It changes {overlap.changed:,} votes of {file.name}{why}")

    def _answered(self, found: Destination, upload: Upload, reading: Reading) -> Destination:
        on_merge = upload.mapping.get("on_merge")
        can_part = not (reading.mapping.synset_column or reading.mapping.synset)
        if on_merge == "merge" or not (found.doubts or (on_merge == "apart" and found.joined)):
            return found
        taken = {file.synset for file in self._earlier}
        names = (f"{found.name} ({number})" for number in count(2))
        free = next(name for name in names if name not in taken and not self._is_taken(name))
        if on_merge == "apart" and can_part:
            return Destination(free)
        if on_merge == "apart":
            problem = "on_merge is apart, but its synset is named and exists. Name another."
            raise InputError(f"{reading.name}: {problem}")
        options = [option("Add the votes to it", "They answer the same question.", on_merge="merge")]
        if can_part:
            detail = f"It is called {quoted(free)}, until you rename it."
            options.append(option("Make a new synset", detail, on_merge="apart"))
        problem, heading = " ".join(found.doubts), "Where should the votes go?"
        advice = "" if reading.mapping.synset_column else 'Or name another synset with --synset ("synset").'
        raise ask_with(reading.name, problem, options, advice, field="on_merge", heading=heading)

    def _with_name(self, name: str) -> list[Synset]:
        found = self.project.synsets.asked().named(name).select_related("snapshot")
        return sorted(found, key=lambda synset: (synset.key != name, synset.pk))

    def _named(self, name: str) -> Synset | None:
        """The visible synset that votes with this name would join."""
        return next((synset for synset in self._with_name(name) if synset.snapshot_id), None)

    def _is_taken(self, name: str) -> bool:
        return any(synset.snapshot_id or _has_rules(synset) for synset in self._with_name(name))

    def _by_name(self, upload: Upload, number: int, reading: Reading, first: Batch) -> Destination:
        """The same bytes go where they went before, and a longer export where its start went, whatever their names.

        Another question gets a synset of its own, or its answers would replace those to the first.
        """
        name, (_, question) = reading.default_synset, _job(reading)
        if reading.mapping.synset or all(first.synset):
            return Destination(reading.mapping.synset or name)
        siblings = [other for other in self._earlier if other.job == _job(reading)]
        if name in self._titles and siblings:
            return Destination(self._titles[name])
        earlier = saved_mappings.earlier(upload)
        for twin in saved_mappings.earlier(upload, State.UNDONE).filter(sha256=upload.sha256):
            for file in twin.found.get("files", [])[number : number + 1]:
                # After an undo, only to the synset of its own name: the name that it was given may be the mistake.
                # Where its synset was deleted, another may have the name by now.
                is_free = not self._named(file["synset"])
                if twin.source.state == State.DONE:
                    is_back = is_free or twin.source.synsets.filter(key=file["synset"]).exists()
                else:
                    is_back = is_free and file["synset"] == name
                if file["question"] == question and file["synset"] and is_back:
                    return Destination(file["synset"])
        for other in siblings:
            if overlaps.overlap(other.votes, reading, first).continues(other.size, len(first)):
                note = f"{reading.name} repeats votes of {other.name}, so it joins them."
                return Destination(other.synset, notes=[note])
        #: Synset → the questions that files of this format brought to it.
        asked: dict[str, set[str]] = defaultdict(set)
        # Label Studio's exports of one project differ in their headers.
        alike = earlier if reading.numbers_work else earlier.filter(signature=upload.signature)
        for found in alike.values_list("found", flat=True)[:200]:
            for file in found.get("files", []):
                if file["synset"] and file["format"] == reading.format:
                    asked[file["synset"]].add(file["question"])
        if asked.get(name, {question}) != {question}:
            name = f"{name} ({question})"
        for key in [key for key in sorted(asked, key=name.__ne__) if question in asked[key]][:_COMPARED]:
            if synset := self._named(key):
                overlap = overlaps.overlap(overlaps.in_synset(synset, first), reading, first)
                if overlap.continues(synset.current.vote_count, len(first)):
                    note = f"{reading.name} repeats votes of the synset {quoted(synset)}, so it goes there."
                    return Destination(key, notes=[note])
        # A job's title says what its votes are about. A file's name may be as common as votes.csv.
        is_vague = reading.mapping.worker_per_file or reading.is_named_after_file
        return Destination(name, doubts=self._namesake(name) if is_vague else [])

    def _namesake(self, name: str) -> list[str]:
        if synset := self._named(name):
            which = "has votes already" if synset.current.vote_count else "exists already"
        elif any(file.synset == name for file in self._earlier):
            which = "another of these files makes"
        elif synset := next(filter(_has_rules, self._with_name(name)), None):
            which = "was undone, but has kept its expert labels, exclusions and choice rules"
        else:
            return []
        return [f"Only the file's name leads to the synset {quoted(synset or name)}, which {which}."]


def _job(reading: Reading) -> tuple[str, str]:
    return reading.format, saved_mappings.question_of(reading)


def _has_rules(hidden: Synset) -> bool:
    """Whether people's decisions would apply to the next votes that it gets."""
    labels = hidden.expert_labels.filter(undone=None)
    return has_choice_rules(hidden) or hidden.exclusions.exists() or labels.exists()
