"""Where a table's header is, and the rows below it, also where several files were pasted together."""

import csv
from collections.abc import Callable, Iterator
from itertools import chain, islice, takewhile

from aggregation.errors import InputError
from aggregation.readers.chunks import Chunk, Row, is_blank
from aggregation.readers.contract import COLUMNS, NotVotes, quoted
from aggregation.readers.names import CONCEPT, ROLE_OF, is_known, key, role_of
from aggregation.readers.table import Chunks, Table

#: The header is among the first so many rows that hold anything.
_TOP = 50


def headed_table(name: str, raw: Chunks, progress: Callable[[], float], no_header: bool | None) -> Table:
    """The table in the rows of a text file or a sheet."""
    rows = chain.from_iterable(chunk.rows() for chunk in raw())
    top = list(islice(((n, row[: COLUMNS + 1]) for n, row in rows if not is_blank(row)), _TOP))
    if not top:
        raise NotVotes(f"{name}: The file is empty.")
    place = _find_header([row for _, row in top])
    number, header = top[place]
    below = [row for _, row in top[place + 1 :]]
    if no_header or (no_header is None and _is_data(header, [row for _, row in top if row is not header])):
        # A row with gaps is narrower than the others, and yet no title: its cells recur below.
        cells = {key(cell) for row in (header, *below) for cell in row[:100]} - {""}
        titles = takewhile(lambda title: cells.isdisjoint(map(key, title[1])), top[:place])
        header, number = [""] * max(map(len, [header, *below])), max((n for n, _ in titles), default=0)
    elif below and all(len(row) == len(header) + 1 and row[0] == str(i) for i, row in enumerate(below, 1)):
        header = ["", *header]  # R numbers the rows, and gives that column no name.
    body = _Body(name, header, number, raw)
    try:
        table = Table(name, body.header, body.chunks, progress)
    except InputError as error:
        if any(map(is_known, header)):
            raise
        raise NotVotes(str(error)) from error  # Prose, most likely.
    body.is_sampled, table.notes = True, body.notes
    return table


class _Body:
    """The rows below the header. Those under a later header are put in the first one's order."""

    def __init__(self, name: str, header: Row, header_row: int, raw: Chunks) -> None:
        self.name, self.header_row, self._raw = name, header_row, raw
        self.notes: list[str] = []
        self._first = [cell.strip() for cell in header]
        #: With the new columns of later headers, until the table `is_sampled`.
        self.header, self.is_sampled = list(self._first), False
        words = {*filter(None, self._first), *ROLE_OF, "worker_id", "image_url", "HITId", "WorkerId"}
        self._words = {form for word in words for form in (word, word.lower(), word.upper(), word.title())}
        roles = [role_of(name) for name in self._first]
        few = [roles.index(role) for role in ("label", "status") if role in roles]
        #: In a table with a worker a row, a column that has few different values.
        self._probe = few[0] if few and "worker" in roles else None

    def error(self, row: int, problem: str) -> InputError:
        return InputError(f"{self.name}, row {row}: {problem}")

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
                    problem = f"The row has {len(row)} cells and the header has {width}."
                    raise self.error(
                        number, f"{problem} A cell that holds the separator needs quotes around it."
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
        known = {key(cell) for cell in row if is_known(cell)}
        if len(known) >= 3 or sum(is_known(name) for name in self._first) > 1:
            return len(known) >= 3
        # A wide table with other workers.
        return len(set(cells)) == len(cells) > 2 and cells[0] == own[0] and cells[0] in known

    def _order(self, number: int, row: Row) -> list[int] | None:
        """Where the columns under a later header belong, or None if they are where they were."""
        keys = [key(name) for name in self.header]
        theirs = [key(cell) for cell in row]
        if theirs == keys[: len(self._first)]:
            return None
        order: list[int] = []
        for cell, name in zip(row, theirs, strict=True):
            free = [i for i, own in enumerate(keys) if i not in order and own == name]
            if not free and name in ROLE_OF:
                unmatched = (i for i, own in enumerate(keys) if i not in order and own not in theirs)
                free = [i for i in unmatched if ROLE_OF.get(keys[i]) == ROLE_OF[name]]
            if not free:
                is_late = self.is_sampled and bool(name)
                if (is_late and not self._can_ignore(cell)) or len(keys) > 2000:
                    problem = f"Another table starts here, with the new column {quoted(cell)}."
                    raise self.error(number, f"{problem} Save it as a file of its own.")
                note = f"The column {quoted(cell)}, which starts far down the file, was not read."
                if is_late and note not in self.notes and len(self.notes) < 20:
                    self.notes.append(note)
                free = [len(keys)]
                keys.append(name)
                if not self.is_sampled:
                    self.header.append(cell.strip())
            order.append(free[0])
        return order

    def _can_ignore(self, name: str) -> bool:
        """Whether a column that detection did not see leaves the votes as they are."""
        harmless = not is_known(name) or role_of(name) in ("time", "seconds", "picture")
        return harmless and not CONCEPT.fullmatch(key(name)) and self._probe is not None


def _find_header(rows: list[Row]) -> int:
    filled = [sum(1 for cell in row if cell.strip()) for row in rows]
    known = [len({key(cell) for cell in row[:2000] if is_known(cell)}) for row in rows]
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
    if is_numbered or any(is_known(cell) for cell in first):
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
