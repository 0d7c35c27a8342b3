"""What a format makes of a table: where each part of a vote is. `batches` does the reading for all."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from aggregation.readers.chunks import Chunk, Getter, joined
from aggregation.readers.mapping import Mapping
from aggregation.readers.table import Table

#: An answer that starts with this is none, and the rest says why. No file's text holds a NUL.
SKIP = "\0"
SEVERAL = SKIP + "several answers"
NO_ANSWER = SKIP + "no answer"
#: Not even a skipped answer: a gap in a wide table, or an answer to another question.
UNASKED = SKIP

NO_YES = ("no", "yes")


@dataclass
class Slot:
    """One vote that each row can give."""

    image: Getter
    answer: Getter
    #: Part of the vote's identity, so it comes from the column's name and never from its place.
    number: int = 0
    #: Where it is not the row's.
    worker: Getter | None = None
    picture: Getter | None = None
    truth: Getter | None = None


@dataclass
class Plan:
    #: The table to read: the file's own, or one reshaped from it.
    table: Table
    #: The reading in a sentence, for people.
    layout: str
    slots: list[Slot]
    #: The user's mapping, completed with what was detected. Worker, time, assignment, status, seconds and
    #: synset are read from the columns that it names.
    mapping: Mapping
    questions: list[str] = field(default_factory=list)
    choices: tuple[str, ...] = ()
    title: str = ""
    slot_column: int | None = None
    #: Whether the status column says "true" for votes that must not count.
    status_is_taint: bool = False
    #: Whether the platform writes dates month first.
    month_first: bool = False
    #: Whether an assignment is one worker's in every export, whatever that worker is called there.
    numbers_work: bool = False
    #: Whether Crowdweb wrote the table, so that its reading needs no check for sense and raises no doubt.
    is_exact: bool = False
    #: Whether people chose its words, for statuses and gaps, and no platform did.
    is_homemade: bool = False
    #: The labels in the first rows, also those that are only ticked beside others.
    options: list[str] = field(default_factory=list)

    def skip(self, by: Getter | int, reason: Callable[[str], str | None] = str) -> None:
        """Take no answer from rows whose cell in another column gives a reason. For a plan with one slot."""
        (slot,) = self.slots
        answer, other = slot.answer, joined([by])

        def read(chunk: Chunk) -> list[str]:
            cells, answers = other(chunk), answer(chunk)
            skips = {cell: SKIP + why for cell in set(cells) if (why := reason(cell))}
            return list(map(skips.get, cells, answers)) if skips else answers

        slot.answer = read


def mostly(test: Callable[[str], object], values: Iterable[str]) -> bool:
    different = [value for value in set(values) if value and not value.startswith(SKIP)]
    return sum(bool(test(value)) for value in different) > len(different) / 2
