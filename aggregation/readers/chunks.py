"""Some thousands of a table's rows, read by column: that keeps the work per row out of Python."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from operator import itemgetter

Row = list[str]

_ROWS = 2000
_CHARACTERS = 1024**2


class Chunk:
    def __init__(self, rows: list[Row], numbers: Sequence[int]) -> None:
        self._rows = rows
        #: Each row's number, as a spreadsheet would show it.
        self.numbers = numbers
        self._columns: dict[int, list[str]] = {}

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, index: int) -> list[str]:
        """A column without outer spaces, and "" where a row is too short. Don't change it."""
        if index not in self._columns:
            self._columns[index] = self._column(index)
        return self._columns[index]

    def _column(self, index: int) -> list[str]:
        try:
            return list(map(str.strip, map(itemgetter(index), self._rows)))
        except IndexError:
            return [row[index].strip() if len(row) > index else "" for row in self._rows]

    def row(self, index: int) -> Row:
        return self._rows[index]

    def rows(self) -> Iterator[tuple[int, Row]]:
        return zip(self.numbers, map(self.row, range(len(self))), strict=True)

    def split(self, size: int) -> Iterator["Chunk"]:
        """In parts of at most so many rows."""
        if len(self) <= size:
            yield self
            return
        for start in range(0, len(self), size):
            part = range(start, min(start + size, len(self)))
            yield Chunk([self.row(index) for index in part], self.numbers[start : start + size])

    @cached_property
    def width(self) -> int:
        """Of the widest row."""
        return max(map(len, self._rows), default=0)


class EvenChunk(Chunk):
    """Rows of one width in one flat list, with a spare cell after each. Nothing is allocated per row."""

    def __init__(self, cells: list[str], width: int, numbers: Sequence[int], spaces: bool) -> None:
        super().__init__([], numbers)
        self._cells = cells
        self._spaces = spaces
        self.width = width

    def _column(self, index: int) -> list[str]:
        if index >= self.width:
            return [""] * len(self)
        column = self._cells[index :: self.width + 1]
        return list(map(str.strip, column)) if self._spaces else column

    def row(self, index: int) -> Row:
        start = index * (self.width + 1)
        return self._cells[start : start + self.width]


def gather(numbered_rows: Iterable[tuple[int, Row]]) -> Iterator[Chunk]:
    rows: list[Row] = []
    numbers: list[int] = []
    size = 0
    for number, row in numbered_rows:
        rows.append(row)
        numbers.append(number)
        size += len(row) + sum(map(len, row))
        if len(rows) == _ROWS or size > _CHARACTERS:
            yield Chunk(rows, numbers)
            rows, numbers, size = [], [], 0
    if rows:
        yield Chunk(rows, numbers)


def is_blank(row: Row) -> bool:
    return not "".join(row).strip()
