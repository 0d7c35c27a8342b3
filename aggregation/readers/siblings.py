"""Whether the files of one import are a synset each, or the parts of one, such as a file for each rater."""

import re
from dataclasses import dataclass
from itertools import chain, count, islice

from aggregation.choices import PAIRS
from aggregation.readers.contract import NeedsChoice, ask, ask_for_workers, quoted
from aggregation.readers.mapping import Mapping
from aggregation.readers.questions import is_yes_or_no

#: A file is compared with the first files of so many synsets.
_COMPARED = 50
_SIDES = set(chain(*PAIRS))


@dataclass
class FirstRows:
    """What a file's first rows hold."""

    #: (Image, worker) → the answer.
    votes: dict[tuple[str, str], str]
    #: With its folders in a ZIP, and without its extension.
    name: str
    #: Each row's image, assignment and time, where those are the same in every export.
    work: set[tuple[str, str, str]]

    def __post_init__(self) -> None:
        self.images = {image for image, _ in self.votes}
        self.workers = {worker for _, worker in self.votes}
        self.answers, self.is_lone = set(self.votes.values()), len(self.workers) == 1

    def continues(self, other: "FirstRows") -> bool:
        """Whether one is a later export of the other's job."""
        common = self.votes.keys() & other.votes.keys()
        is_same = all(self.votes[vote] == other.votes[vote] for vote in common)
        return bool(self.work & other.work) or (
            is_same and len(common) >= min(len(self.votes), len(other.votes)) / 2
        )

    def is_by_a_colleague(self, other: "FirstRows") -> bool:
        """Whether two files with like names are two people's answers to one question."""
        if not (self.is_lone and other.is_lone) or self.workers == other.workers:
            return False
        own, theirs = (rows.subject(rows.name) for rows in (self, other))
        is_signed = own != self.name and theirs != other.name and _words(own) == _words(theirs)
        is_alike = self.images & other.images and self.answers & other.answers
        return is_signed or bool(is_alike and not _is_yes_no(self.answers | other.answers))

    def subject(self, stem: str) -> str:
        """A file's name without that of the one worker whose file it is: "labels" for labels_ann."""
        if self.is_lone and re.search(r"[^\W\d_].|.[^\W\d_]", worker := min(self.workers)):
            own = "|".join(map(re.escape, (worker, worker.partition("@")[0] or worker)))
            return re.sub(rf"(?i)[\W_]*(?<![^\W_])({own})(?![^\W_])", "", stem).strip(" _-.") or "votes"
        return stem


class Siblings:
    def __init__(self) -> None:
        #: Synset → the name and the first rows of its first file.
        self._files: dict[str, tuple[str, FirstRows | None]] = {}
        #: Worker → the first file that is theirs alone, and its votes.
        self._alone: dict[str, tuple[str, dict[str, tuple[str, str]]]] = {}

    def check_one_person(self, file: str, worker: str, votes: dict[str, tuple[str, str]]) -> None:
        """A later export of one person's work repeats the earlier one. Else two people had the same id."""
        name, earlier = self._alone.setdefault(worker, (file, votes))
        if any(earlier.get(image, vote) != vote for image, vote in votes.items()):
            problem = f"All its votes are by {quoted(worker)}, as are those of {name} on the same images."
            raise ask_for_workers(file, problem, False)

    def synset_of(self, file: str, stem: str, own: FirstRows, given: Mapping) -> str:
        """For a file whose votes name no synset. `stem` is the name that it would have alone."""
        is_apart = given.synset_per_file or given.on_merge == "apart"
        if is_apart:
            names = chain([stem], (f"{stem} ({n})" for n in count(2)))
            stem = next(name for name in names if name not in self._files)
        elif stem in self._files:
            name, other = self._files[stem]
            is_stated = given.on_merge == "merge" or given.synset_per_file is False
            if not (is_stated or other is None or own.continues(other) or own.is_by_a_colleague(other)):
                problem = f"Only its name says that it is about the same as {name}, and belongs in one synset with it."
                raise ask(file, problem, "on_merge", ["merge", "apart"])
        elif synset := self._alike(file, stem, own, given):
            return synset
        elif given.synset_per_file is False and self._files:
            return next(iter(self._files))
        self._files.setdefault(stem, (file, own if len(self._files) < _COMPARED else None))
        return stem

    def _alike(self, file: str, stem: str, own: FirstRows, given: Mapping) -> str | None:
        """Other workers with the same answers on the same images are on one question, or else on a like one."""
        for synset, (name, other) in islice(self._files.items(), _COMPARED):
            if (
                not (other and own.images & other.images)
                or own.workers & other.workers
                or own.work & other.work
            ):
                continue
            subjects = own.subject(stem), other.subject(synset)
            if _words(subjects[0]) == _words(subjects[1]) and own.is_by_a_colleague(other):
                return synset
            if own.answers & other.answers and (own.is_lone or not _is_yes_no(own.answers | other.answers)):
                if given.synset_per_file is False:
                    return synset
                raise NeedsChoice(
                    f"{file}: It has the images and the answers of {name}, by other workers, so both may be one "
                    'synset. Choose with --synset NAME ("synset" in a mapping) if they are, or else with '
                    '--synset-per-file ("synset_per_file": true).',
                    "synset_per_file",
                    [False, True],
                )
        return None


def _is_yes_no(answers: set[str]) -> bool:
    """With a file for each synset, every file says yes and no, so such answers show nothing."""
    return is_yes_or_no(answers) or (len(answers) < 2 and answers <= _SIDES)


def _words(stem: str) -> list[str]:
    """Without the numbers, dates and hashes by which a tool's exports differ."""
    words = (re.sub(r"^[0-9a-f]{6,}$|\d+", "", word) for word in re.split(r"[\W_]+", stem.casefold()))
    return list(filter(None, words))
