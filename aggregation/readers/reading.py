"""Open a vote file: unpack it, find its table, and let its format say how to read it."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from itertools import chain
from pathlib import PurePath

from aggregation.choices import fold
from aggregation.errors import InputError
from aggregation.readers import formats, keys
from aggregation.readers.batches import Extractor
from aggregation.readers.cells import meaning
from aggregation.readers.chunks import constant
from aggregation.readers.containers import FilePath, unpack
from aggregation.readers.contract import Batch, Limits, NeedsChoice, NotVotes, OnSkip, listed
from aggregation.readers.files import open_table
from aggregation.readers.mapping import AUTOMATIC, Mapping
from aggregation.readers.names import role_of
from aggregation.readers.plan import SKIP, Slot
from aggregation.readers.siblings import FirstRows, Siblings
from aggregation.readers.table import Table

#: The first rows of so many files are searched for pictures of one name in each worker's own folder.
_FOLDERS_COMPARED = 20


class Reading:
    """How one file is read. Opening it looks at the first rows; `batches` reads them all."""

    def __init__(
        self, table: Table, given: Mapping, limits: Limits, on_skip: OnSkip | None, stem: str, owner: str = ""
    ) -> None:
        """`owner` names the worker if the file is one worker's and its stem will not do."""
        self.name, self.encoding, self.given = table.name, table.encoding, given
        #: The header, and a hash of it that ignores order and letter case.
        self.columns, self.signature = table.columns, table.signature
        #: The part of the whole upload's progress that this file stands for.
        self.span = (0.0, 1.0)
        with self._naming_the_file():
            self.format, plan = formats.planned(table, given)
            self.extractor = Extractor(plan, given, limits, on_skip, owner or stem)
        self.plan, self.table = plan, plan.table
        self.layout, self.columns, self.questions = plan.layout, plan.table.columns, plan.questions
        #: The given mapping with all that was detected filled in. Given back, it makes the same reading.
        self.mapping = plan.mapping
        self.default_synset = stem if given.synset_per_file else plan.title or stem
        self.numbers_work = plan.numbers_work
        labels = (self.extractor.label(choice) for choice in plan.choices)
        #: Choices that the layout has even if nobody chose them.
        self.choices = tuple({fold(name): name for name in labels if not name.startswith(SKIP)}.values())
        #: What the user stated, and this kind of file has no use for.
        self.unused = {name for name in table.unused if getattr(given, name)}
        #: Sentences for the user. Reading the batches can add more.
        self.notes = table.notes
        if given.synset and plan.mapping.synset_column:
            self.notes.append(f"All votes go to one synset, whatever {plan.mapping.synset_column} says.")

    def batches(self, exact: bool = False) -> Iterator[Batch]:
        """`exact` is for votes that a program sent: each key and answer is meant as it stands, so nothing is asked."""
        if exact:
            self.extractor.doubts = None
        with self._naming_the_file():
            yield from self.extractor.batches(self.span)

    @property
    def called(self) -> list[str]:
        """What the file itself calls its first votes' synsets, whatever name the user gave them."""
        own = self.mapping.synset_column
        return sorted(set(self._sample(own)))[:50] if own else [self.default_synset]

    def lone_worker(self) -> tuple[str, dict[str, tuple[str, str]]] | None:
        """If the first rows are all one worker's, that worker, and each image's answer and assignment or time."""
        slots, workers = self.plan.slots, set(self.extractor.worker(self.table.sample)) - {""}
        is_stated = self.given.worker or self.given.worker_per_file is not None
        if len(workers) != 1 or len(slots) > 1 or is_stated or self.mapping.synset_column:
            return None
        when = self._sample(self.mapping.time or self.mapping.assignment)
        votes = zip(slots[0].answer(self.table.sample), when, strict=True)
        return workers.pop(), dict(zip(self._images(slots[0]), votes, strict=True))

    @cached_property
    def first_rows(self) -> FirstRows:
        slots, sample = self.plan.slots, self.table.sample
        votes = []
        for slot in slots[:20]:
            workers = (slot.worker or self.extractor.worker)(sample)
            found = zip(self._images(slot), workers, slot.answer(sample), strict=True)
            votes += [vote for vote in found if all(vote) and not vote[2].startswith(SKIP)]
        numbers, times = self._sample(self.mapping.assignment), self._sample(self.mapping.time)
        work = zip(self._images(slots[0]), numbers, times, strict=True)
        folded = {answer: meaning(answer) for answer in {vote[2] for vote in votes}}
        return FirstRows(
            {(image, worker): folded[answer] for image, worker, answer in votes},
            os.path.splitext(self.name)[0],  # noqa: PTH122
            {(image, number, time[:19]) for image, number, time in work if self.numbers_work and number},
        )

    def _sample(self, name: str | None) -> list[str]:
        return (self.table.getter(name) or constant(""))(self.table.sample)

    def _images(self, slot: Slot) -> list[str]:
        return keys.cleaned(slot.image(self.table.sample), self.mapping.match_by)

    @property
    def is_named_after_file(self) -> bool:
        """Whether nothing but the file's name says which synset its votes are for."""
        is_titled = self.plan.title and self.given.synset_per_file is None
        return not (self.mapping.synset or self.mapping.synset_column or is_titled)

    @contextmanager
    def _naming_the_file(self) -> Iterator[None]:
        try:
            yield
        except NeedsChoice as question:
            question.name, question.columns, question.signature = self.name, self.columns, self.signature
            raise


def together(readings: Iterable[Reading]) -> Iterator[Reading]:
    """The readings of one import, checked against each other."""
    unused: set[str] | None = None
    namesakes, siblings = keys.Namesakes(), Siblings()
    for number, reading in enumerate(readings):
        unused = reading.unused if unused is None else unused & reading.unused
        with reading._naming_the_file():
            if lone := reading.lone_worker():
                siblings.check_one_person(reading.name, *lone)
            if (doubts := reading.extractor.doubts) and not reading.given.match_by:
                doubts.namesakes = namesakes
                if number < _FOLDERS_COMPARED:
                    doubts.twins(namesakes.by_folder(sorted(reading.first_rows.votes)[:2000]))
            if reading.is_named_after_file:
                stem, rows = reading.default_synset, reading.first_rows
                reading.default_synset = siblings.synset_of(reading.name, stem, rows, reading.given)
        yield reading
    if unused:
        raise InputError(f"{reading.name}: The {min(unused)} that was stated does not fit this kind of file.")


def open_votes(
    paths: FilePath | Iterable[FilePath],
    mapping: Mapping = AUTOMATIC,
    *,
    name: str | None = None,
    limits: Limits | None = None,
    on_skip: OnSkip | None = None,
) -> Iterator[Reading]:
    """A reading for each vote file: one for a path, or many for a ZIP. `name` is what the user calls it."""
    files = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
    limits = limits or Limits.from_environment()
    return together(chain.from_iterable(_opened(p, mapping, name, limits, on_skip, files) for p in files))


def owner_of(path: FilePath, among: Iterable[FilePath]) -> str:
    """The name of the worker whose file this is, with its folder's if another file has the same name."""
    own = PurePath(os.path.abspath(path))  # noqa: PTH100
    has_twin = any(PurePath(other).name == own.name and other != path for other in among)
    return f"{own.parent.name}/{own.stem}" if has_twin else ""


def _opened(
    path: FilePath,
    mapping: Mapping,
    name: str | None,
    limits: Limits,
    on_skip: OnSkip | None,
    among: list[FilePath],
) -> Iterator[Reading]:
    passed: list[str] = []
    refusals: list[str] = []
    # One behind, so that the last reading can tell of all that was passed over.
    held = unclear = None
    for source in unpack(path, name, limits, passed):
        folder = source.name.rpartition("/")[0].rpartition("/")[2]
        # Every export of CVAT is a ZIP with an annotations.xml.
        if source.has_twin or (folder and (not source.in_zip or source.name.endswith("/annotations.xml"))):
            owner = f"{folder}/{source.stem}"
        else:
            owner = "" if source.in_zip else owner_of(path, among)
        try:
            reading = Reading(open_table(source, mapping), mapping, limits, on_skip, source.stem, owner)
        except NotVotes as error:
            if not source.in_zip:
                raise
            refusals.append(str(error))
            continue
        except NeedsChoice as question:
            # Beside files of votes, a table with no workers is a list of something else.
            has_workers = mapping.worker or "worker" in map(role_of, question.columns)
            if has_workers or not (source.in_zip and question.may_be_a_list):
                raise
            unclear = unclear or question
            refusals.append(f"{source.name}: It has no worker column.")
            continue
        reading.span = source.span
        if (source.in_zip or len(among) > 1) and reading.is_named_after_file and not mapping.synset_per_file:
            reading.default_synset = reading.first_rows.subject(reading.default_synset)
        if held:
            yield held
        held = reading
    if passed:
        refusals.append(f"Pictures and other files: {listed(passed, 3)}.")
    if not held:
        problem = f"{name or os.fspath(path)}: The ZIP file holds no votes."
        raise unclear or InputError(" ".join([problem, *refusals[:3]]))
    held.notes += [f"Passed over. {refusal}" for refusal in refusals[-50:]]
    yield held
