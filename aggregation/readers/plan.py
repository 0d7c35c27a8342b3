"""What a format makes of a table: where each part of a vote is. `batches` does the reading for all."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from operator import itemgetter
from typing import Any

from aggregation.readers.chunks import Chunk
from aggregation.readers.mapping import Mapping
from aggregation.readers.table import Table

#: Gives one text for each row of a chunk.
Getter = Callable[[Chunk], list[str]]

#: An answer that starts with this is none, and the rest says why. No file's text holds a NUL.
SKIP = "\0"
SEVERAL = SKIP + "several answers"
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


def column(index: int) -> Getter:
    return itemgetter(index)


def constant(text: str) -> Getter:
    return lambda chunk: [text] * len(chunk)


def joined(getters: Sequence[Getter]) -> Getter:
    """One key from several parts. Different parts never make the same key."""
    if len(getters) == 1:
        return getters[0]

    def read(chunk: Chunk) -> list[str]:
        return [
            "|".join(part.replace("\\", "\\\\").replace("|", "\\|") for part in parts) if any(parts) else ""
            for parts in zip(*(get(chunk) for get in getters), strict=True)
        ]

    return read


def translated(getter: Getter, change: Callable[[str], str]) -> Getter:
    """`change` runs once for each different value of a chunk."""

    def read(chunk: Chunk) -> list[str]:
        values = getter(chunk)
        changed = {value: new for value in set(values) if (new := change(value)) != value}
        return list(map(changed.get, values, values)) if changed else values

    return read


def skipping(answer: Getter, by: Getter | int, reason: Callable[[str], str | None]) -> Getter:
    """The answers, but none in rows whose cell in another column gives a reason."""
    reasons = translated(column(by) if isinstance(by, int) else by, lambda cell: reason(cell) or "")
    return lambda chunk: [
        SKIP + why if why else said for why, said in zip(reasons(chunk), answer(chunk), strict=True)
    ]


def resolve(table: Table, mapping: Mapping, **detected: int | None) -> Mapping:
    """The mapping with each of these fields set to its column's name: the user's, else the detected one."""
    names: dict[str, Any] = {}
    for name, index in detected.items():
        given = getattr(mapping, name)
        if given:
            index = table.named(given, name)
        names[name] = given if given == "" or index is None else table.columns[index]
    return replace(mapping, **names)


def optional(table: Table, name: str | None) -> Getter | None:
    return column(table.columns.index(name)) if name else None
