"""A table with a header, whatever kind of file held it."""

import hashlib
import re
from collections import Counter
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import zip_longest
from typing import Any

from aggregation.errors import InputError
from aggregation.readers.chunks import Chunk, Getter, Row, Spool, column, gather, is_blank
from aggregation.readers.contract import COLUMNS, NeedsChoice, NotVotes, ask, quoted
from aggregation.readers.encodings import clean_cell
from aggregation.readers.mapping import Mapping
from aggregation.readers.names import ROLES, key
from aggregation.readers.records import parse_cell

#: Layouts are detected on so many rows, or fewer if they are long.
_SAMPLE_ROWS = 2000
_SAMPLE_SIZE = 4 * 1024**2
ROW_NUMBER = "row number"

Chunks = Callable[[], Iterator[Chunk]]
#: A row's cells by their columns' names.
Record = dict[str, str]
Records = Iterable[tuple[int, Record]]


class Table:
    """`chunks()` streams the rows below the header, any number of times. `sample` holds the first ones."""

    def __init__(self, name: str, header: Row, chunks: Chunks, progress: Callable[[], float]) -> None:
        """`header` may grow while the sample is read."""
        self.name, self.chunks, self.progress = name, chunks, progress
        if len(header) > COLUMNS:
            raise self.refusal(f"The table is past the limit of {COLUMNS:,} columns.")
        #: Sentences for the user.
        self.notes: list[str] = []
        #: "" for a file that is not text.
        self.encoding = ""
        #: Of a workbook.
        self.sheet = ""
        #: Whether it is a JSON object of objects, with the outer keys in the first column.
        self.is_map = False
        #: The mapping's fields that say how to open a file, and that this kind of file has no use for.
        self.unused = {"sheet", "encoding", "no_header"}
        #: Column → its values so far, and the question to raise should it come to hold a second.
        self.uniform: dict[int, tuple[set[str], NeedsChoice]] = {}
        #: Whether the sample is the whole table.
        self.is_small = True
        rows: list[tuple[int, Row]] = []
        size = 0
        for number, row in self.rows():
            rows.append((number, row))
            size += max(len(row), len(header)) + sum(map(len, row))
            if len(rows) == _SAMPLE_ROWS or size > _SAMPLE_SIZE:
                self.is_small = False
                break
        self.sample = Chunk.of([row for _, row in rows], [number for number, _ in rows])
        header = [cell.strip() for cell in header]
        self.has_header = any(header)
        self.keys = [key(cell) for cell in header]
        #: Unique and never empty, so that a mapping can name any of them.
        self.columns = _unique(header)
        self.indices = range(len(header))

    @classmethod
    def from_records(cls, name: str, records: Records) -> "Table":
        """Any record may bring a new key, so all are seen before the first is read."""
        places: dict[str, int] = {}
        columns: dict[str, int] = {}
        header: Row = []

        def rows() -> Iterator[tuple[int, Row]]:
            for number, record in records:
                for field in () if record.keys() <= places.keys() else record:
                    text = clean_cell(field).strip()
                    places[field] = columns.setdefault(text.casefold(), len(header))
                    if places[field] == len(header):
                        header.append(text)
                if len(places) > COLUMNS:
                    raise InputError(f"{name}: The records are past the limit of {COLUMNS:,} different keys.")
                row = [""] * len(header)
                for field, value in record.items():
                    if value:
                        row[places[field]] = value
                yield number, row

        spool = Spool(gather(rows()))
        if not header:
            raise NotVotes(f"{name}: The file has no records.")
        return cls(name, header, spool.chunks, lambda: spool.progress)

    def with_records(self, records: Records) -> "Table":
        """Another table of the same file."""
        table = Table.from_records(self.name, records)
        table.notes = self.notes
        return table

    def reshaped(self, change: Callable[[int, Record], Iterable[Record]]) -> "Table":
        """A table of the records that `change` makes of each row. For platforms that put JSON in a cell."""
        return self.with_records((n, record) for n, row in self.records() for record in change(n, row))

    def numbered(self) -> "Table":
        """With a last column that numbers the rows from 0. A row of empty cells counts, and an empty line does not."""

        def chunks() -> Iterator[Chunk]:
            rows = ((number, row) for chunk in self.chunks() for number, row in chunk.rows() if len(row) > 1)
            width = len(self.columns)
            return gather((n, [*(row + [""] * width)[:width], str(i)]) for i, (n, row) in enumerate(rows))

        table = Table(self.name, [*self.columns, ROW_NUMBER], chunks, self.progress)
        table.notes = self.notes
        return table

    def rows(self) -> Iterator[tuple[int, Row]]:
        """Those that hold anything, with their numbers."""
        return ((number, row) for chunk in self.chunks() for number, row in chunk.rows() if not is_blank(row))

    def records(self) -> Iterator[tuple[int, Record]]:
        for number, row in self.rows():
            yield number, dict(zip_longest(self.columns, row[: len(self.columns)], fillvalue=""))

    def cells(self, *columns: int | None) -> Iterator[tuple[int, tuple[str, ...]]]:
        """Each row's number and its cells in these columns, with "" for a column that is None."""
        for chunk in self.chunks():
            cells = ([""] * len(chunk) if index is None else chunk[index] for index in columns)
            yield from zip(chunk.numbers, zip(*cells, strict=True), strict=True)

    @property
    def signature(self) -> str:
        return hashlib.sha256("\n".join(sorted(filter(None, self.keys))).encode()).hexdigest()

    def refusal(self, problem: str) -> InputError:
        return InputError(f"{self.name}: {problem}")

    def not_votes(self, problem: str) -> NotVotes:
        return NotVotes(f"{self.name}: {problem}")

    def lacking(self, problem: str) -> NotVotes:
        """For a table without the columns that it needs."""
        has = f"It has: {', '.join(self.columns[:30])}." if self.has_header else "It has no header."
        return self.not_votes(f"{problem} {has}")

    def ask(self, problem: str, field: str, candidates: Sequence[Any], hint: str = "") -> NeedsChoice:
        return ask(self.name, problem, field, candidates, hint)

    def error(self, row: int, problem: str) -> InputError:
        return InputError(f"{self.name}, row {row}: {problem}")

    def ask_if_varied(self, column: int, problem: str) -> None:
        """For a column that would tell synsets apart, if any row had another value in it than the first."""
        question = self.ask(problem, "synset_column", [self.columns[column], ""])
        if len(values := set(self.values(column))) > 1:
            raise question
        self.uniform[column] = values, question

    def json(self, row: int, column: str, cell: str) -> Any:
        """The JSON in a cell, or None if it is empty."""
        try:
            return parse_cell(cell) if cell.strip() else None
        except ValueError:
            raise self.error(row, f"{column} holds {quoted(cell)}, which is not JSON.") from None

    def find(self, *names: str) -> int | None:
        """The first of these columns that the table has, in any spelling."""
        return next((self.keys.index(key(name)) for name in names if key(name) in self.keys), None)

    def has(self, *names: str) -> bool:
        """Whether it has all of these columns, in any spelling."""
        return all(key(name) in self.keys for name in names)

    def prefixed(self, prefix: str, marks: str = ".:") -> dict[int, str]:
        """Column → its name without the prefix, for columns such as Input.image."""
        pattern = re.compile(rf"{prefix}\s*[{marks}]\s*(.+)", re.IGNORECASE | re.DOTALL)
        return {i: match[1] for i, name in enumerate(self.columns) if (match := pattern.fullmatch(name))}

    def playing(self, role: str) -> list[int]:
        """The columns whose names say that they play this role, likeliest first."""
        for tier in ROLES[role]:
            if found := [i for name in tier for i, own in enumerate(self.keys) if own == name]:
                return found
        return []

    def spare(self, role: str, used: Container[int] = ()) -> int | None:
        """The likeliest column for this role that has no other yet."""
        return next((index for index in self.playing(role) if index not in used), None)

    def lookup(self, name: str) -> int | None:
        """The column that a user means: by its name, in any spelling, with or without a platform's prefix."""
        if name in self.columns:
            return self.columns.index(name)
        for prefix in ("", "input", "answer", "output", "golden", "assignment", "data"):
            if key(name) and (found := self.find(prefix + name)) is not None:
                return found
        return None

    def named(self, name: str, field: str) -> int:
        if (found := self.lookup(name)) is None:
            raise self.ask(f"There is no column {quoted(name)}.", field, self.columns)
        return found

    def stated_image(self, mapping: Mapping) -> list[int]:
        """The columns that the user has named for the image's key, if any."""
        return [self.named(name, "image") for name in mapping.image_columns]

    def resolve(self, mapping: Mapping, **detected: int | None) -> Mapping:
        """The mapping with each of these fields set to its column's name: the user's, else the detected one."""
        names: dict[str, Any] = {}
        for field, index in detected.items():
            if given := getattr(mapping, field):
                index = self.named(given, field)
            names[field] = given if given == "" or index is None else self.columns[index]
        return replace(mapping, **names)

    def getter(self, name: str | None) -> Getter | None:
        """For a column of a resolved mapping."""
        return column(self.columns.index(name)) if name else None

    def filled(self, columns: Iterable[int]) -> list[int]:
        return [index for index in columns if self.values(index)]

    def names(self, columns: Iterable[int]) -> list[str]:
        return [self.columns[index] for index in columns]

    def distinct(self, *columns: int) -> int:
        """How many different rows these columns make in the sample."""
        return len({row for row in zip(*(self.sample[index] for index in columns), strict=True) if any(row)})

    def values(self, column: int) -> list[str]:
        """The sample's cells that hold something."""
        return [cell for cell in self.sample[column] if cell and cell != "{}"]


def _unique(header: Row) -> list[str]:
    seen: Counter[str] = Counter()
    columns = []
    for place, cell in enumerate(header, 1):
        name = cell[:1000] or f"column {place}"
        seen[name] += 1
        columns.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
    return columns
