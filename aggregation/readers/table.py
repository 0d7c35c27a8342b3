"""A table with a header, whatever kind of file held it."""

import csv
import hashlib
from collections import Counter
from collections.abc import Callable, Container, Iterable, Iterator
from itertools import chain, islice, takewhile, zip_longest
from typing import Any

from aggregation.errors import InputError
from aggregation.readers.chunks import Chunk, Row, Spool, gather, is_blank
from aggregation.readers.contract import COLUMNS, NeedsChoice, NotVotes, ask, quoted
from aggregation.readers.encodings import clean_cell
from aggregation.readers.json_text import parse_cell
from aggregation.readers.names import CONCEPT, ROLE_OF, ROLES, is_known, key

#: Layouts are detected on so many rows, or fewer if they are long.
_SAMPLE_ROWS = 2000
_SAMPLE_SIZE = 4 * 1024**2
#: The header is among the first so many rows that hold anything.
_TOP = 50
ROW_NUMBER = "row number"


class Table:
    """`chunks()` streams the rows below the header, any number of times. `sample` holds the first ones."""

    def __init__(
        self,
        name: str,
        header: Row,
        raw: Callable[[], Iterator[Chunk]],
        progress: Callable[[], float],
        notes: list[str],
        header_row: int = 0,
    ) -> None:
        if len(header) > COLUMNS:
            raise InputError(f"{name}: The table is past the limit of {COLUMNS:,} columns.")
        self.name = name
        self.progress = progress
        self.notes = notes
        self.header_row = header_row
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
        self._raw = raw
        self._header = [cell.strip() for cell in header]
        self._first = list(self._header)
        self._sampled = False
        words = {*filter(None, self._first), *ROLE_OF, "worker_id", "image_url", "HITId", "WorkerId"}
        self._words = {form for word in words for form in (word, word.lower(), word.upper(), word.title())}
        roles = [ROLE_OF.get(key(name)) for name in self._first]
        #: In a table with a worker a row, a column that has few different values.
        self._probe = next(
            (roles.index(role) for role in ("label", "status") if role in roles and "worker" in roles), None
        )
        rows: list[tuple[int, Row]] = []
        size = 0
        #: Whether the sample is the whole table.
        self.is_small = True
        for number, row in chain.from_iterable(chunk.rows() for chunk in self.chunks()):
            if not is_blank(row):
                rows.append((number, row))
                size += max(len(row), len(header)) + sum(map(len, row))
            if len(rows) == _SAMPLE_ROWS or size > _SAMPLE_SIZE:
                self.is_small = False
                break
        self._sampled = True
        self.sample = Chunk.of([row for _, row in rows], [number for number, _ in rows])
        self.keys = [key(cell) for cell in self._header]
        #: Unique and never empty, so that a mapping can name any of them.
        self.columns = _unique(self._header)

    @classmethod
    def from_rows(
        cls,
        name: str,
        raw: Callable[[], Iterator[Chunk]],
        progress: Callable[[], float],
        notes: list[str],
        no_header: bool | None,
    ) -> "Table":
        rows = chain.from_iterable(chunk.rows() for chunk in raw())
        top = list(islice(((n, row[: COLUMNS + 1]) for n, row in rows if not is_blank(row)), _TOP))
        if not top:
            raise NotVotes(f"{name}: The file is empty.")
        place = _find_header([row for _, row in top])
        number, header = top[place]
        below = [row for _, row in top[place + 1 :]]
        if no_header or (
            no_header is None and _is_data(header, [row for _, row in top if row is not header])
        ):
            # A row with gaps is narrower than the others, and yet no title: its cells recur below.
            cells = {key(cell) for row in (header, *below) for cell in row[:100]} - {""}
            titles = takewhile(lambda title: cells.isdisjoint(map(key, title[1])), top[:place])
            header, number = [""] * max(map(len, [header, *below])), max((n for n, _ in titles), default=0)
        elif below and all(
            len(row) == len(header) + 1 and row[0] == str(i) for i, row in enumerate(below, 1)
        ):
            header = ["", *header]  # R numbers the rows, and gives that column no name.
        try:
            return cls(name, header, raw, progress, notes, number)
        except InputError as error:
            if any(is_known(cell.strip()) for cell in header):
                raise
            raise NotVotes(str(error)) from error  # Prose, most likely.

    @classmethod
    def from_records(
        cls, name: str, records: Iterable[tuple[int, dict[str, str]]], notes: list[str]
    ) -> "Table":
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
        return cls(name, header, spool.chunks, lambda: spool.progress, notes)

    def reshaped(self, change: Callable[[int, dict[str, str]], Iterable[dict[str, str]]]) -> "Table":
        """A table of the records that `change` makes of each row. For platforms that put JSON in a cell."""
        records = (
            (number, record)
            for chunk in self.chunks()
            for number, row in chunk.rows()
            if not is_blank(row)
            for record in change(
                number, dict(zip_longest(self.columns, row[: len(self.columns)], fillvalue=""))
            )
        )
        return Table.from_records(self.name, records, self.notes)

    def numbered(self) -> "Table":
        """With a last column that numbers the rows from 0. A row of empty cells counts, and an empty line does not."""

        def chunks() -> Iterator[Chunk]:
            rows = ((number, row) for chunk in self.chunks() for number, row in chunk.rows() if len(row) > 1)
            width = len(self.columns)
            return gather((n, [*(row + [""] * width)[:width], str(i)]) for i, (n, row) in enumerate(rows))

        return Table(self.name, [*self.columns, ROW_NUMBER], chunks, self.progress, self.notes)

    @property
    def signature(self) -> str:
        return hashlib.sha256("\n".join(sorted(filter(None, self.keys))).encode()).hexdigest()

    @property
    def has_header(self) -> bool:
        return any(self._header)

    def chunks(self) -> Iterator[Chunk]:
        seen: set[str] = set()
        order: list[int] | None = None
        separator = ""
        for chunk in self._raw():
            headers = self._later_headers(chunk, seen) if self.header_row else {}
            is_plain = not (headers or order or separator)
            if is_plain and chunk.numbers[0] > self.header_row and chunk.width <= len(self._first):
                yield chunk
                continue
            rows, numbers = [], []
            for number, row in chunk.rows():
                if number <= self.header_row or (number == self.header_row + 1 and _is_rule(row)):
                    continue
                if number in headers:
                    separator = headers[number]
                if separator:
                    row = self._split(number, row, separator)
                if number in headers:
                    order = self._order(number, row)
                    continue
                width = len(self._first if order is None else order)
                if len(row) > width and not is_blank(row[width:]):
                    raise self.error(
                        number,
                        f"The row has {len(row)} cells and the header has {width}. "
                        "A cell that holds the separator needs quotes around it.",
                    )
                rows.append(row if order is None else _rearranged(row, order))
                numbers.append(number)
            if rows:
                yield Chunk.of(rows, numbers)

    def _later_headers(self, chunk: Chunk, seen: set[str]) -> dict[int, str]:
        """Where files were pasted together: row → its separator, or "" for the first table's.

        Looking at every row would be slow. A header starts with a known name, or else puts a new word in a
        column that has few, whose words so far are in `seen`.
        """
        found = {}
        for i in [i for i, name in enumerate(self._first) if name][:1]:
            if not self._words.isdisjoint(chunk[i]):
                starts = (place for place, cell in enumerate(chunk[i]) if cell in self._words)
                found = {chunk.numbers[p]: "" for p in starts if self._is_header(chunk.row(p))}
        # Under another separator, a whole row is in the first cell.
        firsts = "".join(chunk[0]) if len(self._first) > 1 and not all(chunk[1]) else ""
        for separator in (separator for separator in ",;\t" if separator in firsts):
            for place in (place for place, cell in enumerate(chunk[0]) if cell.count(separator) > 1):
                if is_blank(chunk.row(place)[1:]):
                    names = chunk[0][place].replace('"', "").split(separator)
                    if (names[0] in self._words and self._is_header(names)) or self._is_like_header(names):
                        found[chunk.numbers[place]] = separator
        if self._probe is None:
            return found
        cells = chunk[self._probe]
        if len(seen) > 100_000:
            seen.clear()
        new = set(cells) - seen - {""}
        for place in (place for place, cell in enumerate(cells if new else ()) if cell in new):
            if self._is_like_header(chunk.row(place)):
                found[chunk.numbers[place]] = ""
            else:
                seen.add(cells[place])
                new.discard(cells[place])
        return found

    def _is_like_header(self, row: Row) -> bool:
        theirs, own = ({ROLE_OF.get(k, k) for k in map(key, names) if k} for names in (row, self._first))
        shared = theirs & own
        return "worker" in shared and len(shared) >= max(3, min(len(theirs), len(own)) / 2)

    def _split(self, number: int, row: Row, separator: str) -> Row:
        if not is_blank(row[1:]):
            raise self.error(number, "This table has another separator than the first. Save it on its own.")
        try:
            return next(csv.reader(row[:1], delimiter=separator), [])
        except csv.Error:
            return row

    def _is_header(self, row: Row) -> bool:
        cells = [key(cell) for cell in row if cell.strip()]
        own = [key(name) for name in self._first if name]
        if sorted(cells) == sorted(own):
            return True
        known = {key(cell) for cell in row if is_known(cell.strip())}
        if len(known) >= 3 or sum(is_known(name) for name in self._first) > 1:
            return len(known) >= 3
        # A wide table with other workers.
        return len(set(cells)) == len(cells) > 2 and cells[0] == own[0] and cells[0] in known

    def _order(self, number: int, row: Row) -> list[int] | None:
        """Where the columns under a later header belong, or None if they are where they were."""
        keys = [key(name) for name in self._header]
        theirs = [key(cell) for cell in row]
        if theirs == keys[: len(self._first)]:
            return None
        order: list[int] = []
        for cell, name in zip(row, theirs, strict=True):
            free = [i for i, own in enumerate(keys) if i not in order and own == name]
            if not free and name in ROLE_OF:
                free = [
                    i
                    for i, own in enumerate(keys)
                    if i not in order and own not in theirs and ROLE_OF.get(own) == ROLE_OF[name]
                ]
            if not free:
                is_late = self._sampled and bool(name)
                if (is_late and not self._can_ignore(cell)) or len(keys) > 2000:
                    raise self.error(
                        number,
                        f"Another table starts here, with the new column {quoted(cell)}. "
                        "Save it as a file of its own.",
                    )
                note = f"The column {quoted(cell)}, which starts far down the file, was not read."
                if is_late and note not in self.notes and len(self.notes) < 20:
                    self.notes.append(note)
                free = [len(keys)]
                keys.append(name)
                if not self._sampled:
                    self._header.append(cell.strip())
            order.append(free[0])
        return order

    def _can_ignore(self, name: str) -> bool:
        """Whether a column that detection did not see leaves the votes as they are."""
        harmless = not is_known(name.strip()) or ROLE_OF.get(key(name)) in ("time", "seconds", "picture")
        return harmless and not CONCEPT.fullmatch(key(name)) and self._probe is not None

    def error(self, row: int, problem: str) -> InputError:
        return InputError(f"{self.name}, row {row}: {problem}")

    def ask_if_varied(self, column: int, problem: str) -> None:
        """For a column that would tell synsets apart, if any row had another value in it than the first."""
        question = ask(self.name, problem, "synset_column", [self.columns[column], ""])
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
            raise ask(self.name, f"There is no column {quoted(name)}.", field, self.columns)
        return found

    def values(self, column: int) -> list[str]:
        """The sample's cells that hold something."""
        return [cell for cell in self.sample[column] if cell and cell != "{}"]


def _find_header(rows: list[Row]) -> int:
    filled = [sum(1 for cell in row if cell.strip()) for row in rows]
    known = [len({key(cell) for cell in row[:2000] if is_known(cell.strip())}) for row in rows]
    widest = max(filled)
    if max(known) > 1:
        place = next(i for i, count in enumerate(known) if count >= min(3, max(known)))
        # Answers can be words such as "photo" and "object". Then a row as wide stands above them.
        above = (
            i for i in range(place) if filled[i] >= max(3, filled[place]) and (known[i] or known[place] < 3)
        )
        return next(above, place)
    for place, count in enumerate(filled):
        # A title or a line of details is narrower than the table. The corner above the keys may be empty.
        if count == widest or (count == widest - 1 > 1 and (known[place] or not rows[place][0].strip())):
            return place
    return 0


def _is_rule(row: Row) -> bool:
    """Dashes under the header, as in Markdown."""
    return not "".join(row).strip("-=: ")


def _is_data(first: Row, others: list[Row]) -> bool:
    """Whether a table has no header: its first full row has no known name, and recurs in the other rows."""
    named, cells = [cell for cell in first[:20] if cell], {cell for row in others for cell in row[:20]}
    recurs = [cell in (row[i] for row in others if len(row) > i) for i, cell in enumerate(first[:20]) if cell]
    # pandas numbers the columns that have no names.
    is_numbered = len(first) > 2 and first == [str(n) for n in range(len(first))] and not all(recurs)
    if is_numbered or any(is_known(cell.strip()) for cell in first):
        return False
    is_shared = (
        bool(named) and cells.issuperset(named) and (len(set(named)) < len(named) or not named[0].isdecimal())
    )
    return is_shared or (any(recurs) and (bool(first[0].strip()) or len(set(named)) < len(named)))


def _rearranged(row: Row, order: list[int]) -> Row:
    cells = [""] * (max(order) + 1)
    for place, cell in zip(order, row, strict=False):
        cells[place] = cell
    return cells


def _unique(header: Row) -> list[str]:
    seen: Counter[str] = Counter()
    columns = []
    for place, cell in enumerate(header, 1):
        name = cell[:1000] or f"column {place}"
        seen[name] += 1
        columns.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
    return columns
