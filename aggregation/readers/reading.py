"""Open a vote file: unpack it, find its table, and let its format say how to read it."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import PurePath

from aggregation.choices import fold
from aggregation.errors import InputError
from aggregation.readers import formats, keys, sense
from aggregation.readers.batches import Extractor
from aggregation.readers.cells import whole_number
from aggregation.readers.containers import DOCUMENT, unpack
from aggregation.readers.contract import (
    DEFAULT_LIMITS,
    Batch,
    Limits,
    NeedsChoice,
    NotVotes,
    OnSkip,
    ask_for_workers,
    quoted,
)
from aggregation.readers.files import open_table
from aggregation.readers.mapping import AUTOMATIC, Mapping
from aggregation.readers.names import ROLE_OF, key
from aggregation.readers.plan import SKIP, Plan, Slot, constant, optional, resolve
from aggregation.readers.siblings import FirstRows, Siblings
from aggregation.readers.table import Table

Path = str | os.PathLike[str]

#: The first rows of so many files are searched for pictures of one name in each worker's own folder.
_FOLDERS_COMPARED = 20


class Reading:
    """How one file is read. Opening it looks at the first rows; `batches` reads them all."""

    def __init__(
        self,
        table: Table,
        mapping: Mapping,
        limits: Limits,
        on_skip: OnSkip | None,
        stem: str,
        owner: str = "",
    ) -> None:
        """`owner` names the worker if the file is one worker's and its stem will not do."""
        self.name, self.encoding, self.given = table.name, table.encoding, mapping
        #: The header, and a hash of it that ignores order and letter case.
        self.columns, self.signature = table.columns, table.signature
        #: The part of the whole upload's progress that this file stands for.
        self.span = (0.0, 1.0)
        with self._naming_the_file():
            if not len(table.sample):
                raise NotVotes(f"{self.name}: There are no rows below the header.")
            self.format, plan = formats.planned(table, mapping)
            # Almost any table has the shape of a wide one, also one in a README.
            if (
                self.format == "wide"
                and not (mapping.format or mapping.layout)
                and DOCUMENT.search(self.name)
            ):
                raise NotVotes(
                    f"{self.name}: This is a document. If its table holds votes, state its layout."
                )
            # A user may name any of these columns, also where the format looks for none.
            shared = dict.fromkeys(("worker", "time", "assignment", "status", "seconds", "synset_column"))
            plan.mapping = resolve(plan.table, plan.mapping, **shared)
            _check_obeyed(plan, mapping)
            sense.check_boxes(plan, mapping)
            if self.format in ("table", "wide") and not plan.is_exact:
                sense.check(plan, mapping)
            if plan.mapping.worker_per_file:
                plan.mapping, plan.numbers_work = replace(plan.mapping, worker=None), False
                plan.title = plan.title or "votes"
            self.extractor = Extractor(plan, mapping, limits, on_skip, owner or stem)
        self.layout, self.columns, self.questions = plan.layout, plan.table.columns, plan.questions
        #: The given mapping with all that was detected filled in. Given back, it makes the same reading.
        self.mapping = plan.mapping
        self.default_synset = stem if mapping.synset_per_file else plan.title or stem
        self.numbers_work = plan.numbers_work
        labels = (self.extractor.label(choice) for choice in plan.choices)
        #: Choices that the layout has even if nobody chose them.
        self.choices = tuple({fold(name): name for name in labels if not name.startswith(SKIP)}.values())
        #: What the user stated, and this kind of file has no use for.
        self.unused = {name for name in table.unused if getattr(mapping, name)}
        #: Sentences for the user. Reading the batches can add more.
        self.notes = table.notes
        if mapping.synset and plan.mapping.synset_column:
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
        table = self.extractor.table
        own = optional(table, self.mapping.synset_column)
        return sorted(set(own(table.sample)))[:50] if own else [self.default_synset]

    def lone_worker(self) -> tuple[str, dict[str, tuple[str, str]]] | None:
        """If the first rows are all one worker's, that worker, and each image's answer and assignment or time."""
        plan, sample = self.extractor.plan, self.extractor.table.sample
        workers = set(self.extractor.worker(sample)) - {""}
        is_stated = self.given.worker or self.given.worker_per_file is not None
        if len(workers) != 1 or len(plan.slots) > 1 or is_stated or self.mapping.synset_column:
            return None
        when = optional(plan.table, self.mapping.time) or self.extractor.assignment
        votes = zip(plan.slots[0].answer(sample), when(sample), strict=True)
        return workers.pop(), dict(zip(self._images(plan.slots[0]), votes, strict=True))

    @cached_property
    def first_rows(self) -> FirstRows:
        plan, sample = self.extractor.plan, self.extractor.table.sample
        found = (
            vote
            for slot in plan.slots[:20]
            for vote in zip(
                self._images(slot),
                (slot.worker or self.extractor.worker)(sample),
                slot.answer(sample),
                strict=True,
            )
        )
        votes = [vote for vote in found if all(vote) and not vote[2].startswith(SKIP)]
        times = optional(plan.table, self.mapping.time) or constant("")
        work = zip(self._images(plan.slots[0]), self.extractor.assignment(sample), times(sample), strict=True)
        folded = {answer: fold(whole_number(answer) or answer) for answer in {vote[2] for vote in votes}}
        return FirstRows(
            {(image, worker): folded[answer] for image, worker, answer in votes},
            os.path.splitext(self.name)[0],  # noqa: PTH122
            {(image, number, time[:19]) for image, number, time in work if self.numbers_work and number},
        )

    @property
    def is_named_after_file(self) -> bool:
        """Whether nothing but the file's name says which synset its votes are for."""
        is_titled = self.extractor.plan.title and self.given.synset_per_file is None
        return not (self.mapping.synset or self.mapping.synset_column or is_titled)

    def _images(self, slot: Slot) -> list[str]:
        images = slot.image(self.extractor.table.sample)
        return list(map(keys.cleaned(images, self.mapping.match_by).get, images, images))

    @contextmanager
    def _naming_the_file(self) -> Iterator[None]:
        try:
            yield
        except NeedsChoice as question:
            question.name, question.columns, question.signature = self.name, self.columns, self.signature
            raise


def _check_obeyed(plan: Plan, given: Mapping) -> None:
    for field, is_obeyed in {
        "truth": any(slot.truth for slot in plan.slots),
        "truth_use": given.truth_use == "evaluate" or plan.mapping.truth,
        "picture": any(slot.picture for slot in plan.slots),
        "rejected": plan.mapping.status,
        "synset_per_file": not (given.synset or plan.mapping.synset_column),
        "worker": not given.worker_per_file,
        "worker_per_file": not plan.slots[0].worker,
    }.items():
        if getattr(given, field) and not is_obeyed:
            raise InputError(
                f"{plan.table.name}: The {field} that was stated does not fit this reading. {plan.layout}"
            )


def together(readings: Iterable[Reading]) -> Iterator[Reading]:
    """The readings of one import, checked against each other."""
    unused: set[str] | None = None
    #: Worker → the first file that is theirs alone, and its votes.
    alone: dict[str, tuple[str, dict[str, tuple[str, str]]]] = {}
    namesakes, siblings = keys.Namesakes(), Siblings()
    for number, reading in enumerate(readings):
        unused = reading.unused if unused is None else unused & reading.unused
        if lone := reading.lone_worker():
            name, earlier = alone.setdefault(lone[0], (reading.name, lone[1]))
            # A later export of one person's work repeats the earlier one.
            if any(earlier.get(image, vote) != vote for image, vote in lone[1].items()):
                problem = (
                    f"All its votes are by {quoted(lone[0])}, as are those of {name} on the same images."
                )
                with reading._naming_the_file():
                    raise ask_for_workers(reading.name, problem, [False])
        with reading._naming_the_file():
            if (doubts := reading.extractor.doubts) and not reading.given.match_by:
                doubts.namesakes = namesakes
                if number < _FOLDERS_COMPARED:
                    doubts.twins(namesakes.by_folder(sorted(reading.first_rows.votes)[:2000]))
            if reading.is_named_after_file:
                reading.default_synset = siblings.synset_of(
                    reading.name, reading.default_synset, reading.first_rows, reading.given
                )
        yield reading
    if unused:
        raise InputError(f"{reading.name}: The {min(unused)} that was stated does not fit this kind of file.")


def open_votes(
    paths: Path | Iterable[Path],
    mapping: Mapping = AUTOMATIC,
    *,
    name: str | None = None,
    limits: Limits = DEFAULT_LIMITS,
    on_skip: OnSkip | None = None,
) -> Iterator[Reading]:
    """A reading for each vote file: one for a path, or many for a ZIP. `name` is what the user calls it."""
    files = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
    return together(
        reading for path in files for reading in _opened(path, mapping, name, limits, on_skip, files)
    )


def owner_of(path: Path, among: Iterable[Path]) -> str:
    """The name of the worker whose file this is, with its folder's if another file has the same name."""
    own = PurePath(os.path.abspath(path))  # noqa: PTH100
    has_twin = any(PurePath(other).name == own.name and other != path for other in among)
    return f"{own.parent.name}/{own.stem}" if has_twin else ""


def _opened(
    path: Path, mapping: Mapping, name: str | None, limits: Limits, on_skip: OnSkip | None, among: list[Path]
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
            lacks_workers = question.may_be_a_list and not (
                mapping.worker or any(ROLE_OF.get(key(column)) == "worker" for column in question.columns)
            )
            if not (source.in_zip and lacks_workers):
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
        more = f" and {len(passed) - 3:,} more" if len(passed) > 3 else ""
        refusals.append(f"Pictures and other files: {', '.join(passed[:3])}{more}.")
    if not held:
        problem = f"{name or os.fspath(path)}: The ZIP file holds no votes."
        raise unclear or InputError(" ".join([problem, *refusals[:3]]))
    held.notes += [f"Passed over. {refusal}" for refusal in refusals[-50:]]
    yield held
