"""Some thousands of a table's rows, read by column: that keeps the work per row out of Python."""

import pickle
import re
import tempfile
import weakref
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import accumulate, chain, pairwise
from operator import itemgetter
from typing import Any

import numpy as np

from aggregation.votes import Ints

Row = list[str]
#: Gives one text for each row of a chunk.
Getter = Callable[["Chunk"], list[str]]

_ROWS = 2000
_CHARACTERS = 1024**2
#: The quote that Crowdweb's CSV puts before text that a spreadsheet would run. Platforms copy it into results.
_ESCAPE = re.compile(r"^'(?='*(\s*[=+\-@＝＋－＠]|[\t\n]))")
FORMULA = re.compile(r"[\t\r]|\s*[=+\-@＝＋－＠]")
_NUMBER = re.compile(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?")


def escape(text: str) -> str:
    """Text that a spreadsheet would run gets a leading quote. A number such as -1 stays as it is.

    The readers take that quote off again, so text that looks escaped already gets one more.
    """
    return f"'{text}" if FORMULA.match(text.lstrip("'")) and not _NUMBER.fullmatch(text) else text


class Chunk:
    """All cells are in one list, since a list for each row would keep the garbage collector busy."""

    def __init__(
        self, cells: list[str], bounds: list[int], numbers: Sequence[int], is_bare: bool = False
    ) -> None:
        self._cells = cells
        #: Whether it is known that no cell has outer spaces or an escape.
        self._is_bare = is_bare
        #: Where each row starts, and where the last one ends.
        self._bounds = bounds
        #: Each row's number, as a spreadsheet would show it.
        self.numbers = numbers
        step = len(cells) // max(1, len(numbers))
        self._is_even = step > 0 and bounds == list(range(0, len(cells) + 1, step))
        #: Of the widest row.
        self.width = step if self._is_even else max((b - a for a, b in pairwise(bounds)), default=0)
        self._columns: dict[int, list[str]] = {}

    @classmethod
    def of(cls, rows: Sequence[Row], numbers: Sequence[int]) -> "Chunk":
        return cls(list(chain.from_iterable(rows)), [0, *accumulate(map(len, rows))], numbers)

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, index: int) -> list[str]:
        """A column without outer spaces or escapes, and "" where a row is too short. Don't change it."""
        if index not in self._columns:
            if self._is_even and index < self.width:
                cells = self._cells[index :: self.width]
            else:
                cells = [self._cells[a + index] if a + index < b else "" for a, b in pairwise(self._bounds)]
            if not self._is_bare:
                cells = list(map(str.strip, cells))
                if "'" in "".join(cells):
                    cells = [_ESCAPE.sub("", cell).lstrip() for cell in cells]
            self._columns[index] = cells
        return self._columns[index]

    @property
    def columns_read(self) -> set[int]:
        return set(self._columns)

    def row(self, index: int) -> Row:
        return self._cells[self._bounds[index] : self._bounds[index + 1]]

    def rows(self) -> Iterator[tuple[int, Row]]:
        return zip(self.numbers, map(self.row, range(len(self))), strict=True)

    def split(self, size: int) -> Iterator["Chunk"]:
        """In parts of at most so many rows."""
        return iter([self]) if len(self) <= size else gather(self.rows(), size)


def gather(numbered_rows: Iterable[tuple[int, Row]], most: int = _ROWS) -> Iterator[Chunk]:
    rows: list[Row] = []
    numbers: list[int] = []
    size = 0
    for number, row in numbered_rows:
        rows.append(row)
        numbers.append(number)
        size += len(row) + sum(map(len, row))
        if len(rows) == most or size > _CHARACTERS:
            yield Chunk.of(rows, numbers)
            rows, numbers, size = [], [], 0
    if rows:
        yield Chunk.of(rows, numbers)


class Spool:
    """Chunks that were costly to make, kept in a temporary file to be read any number of times."""

    def __init__(self, chunks: Iterable[Chunk]) -> None:
        self._file = tempfile.SpooledTemporaryFile(4 * _CHARACTERS)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        sizes = (self._file.write(zlib.compress(pickle.dumps(chunk), 1)) for chunk in chunks)
        self._bounds = [0, *accumulate(sizes)]
        self.progress = 0.0

    def chunks(self) -> Iterator[Chunk]:
        for start, stop in pairwise(self._bounds):
            self._file.seek(start)
            self.progress = stop / self._bounds[-1]
            yield pickle.loads(zlib.decompress(self._file.read(stop - start)))


def is_blank(row: Row) -> bool:
    return not "".join(row).strip()


def column(index: int) -> Getter:
    return itemgetter(index)


def constant(text: str) -> Getter:
    return lambda chunk: [text] * len(chunk)


def joined(parts: Iterable[Getter | int]) -> Getter:
    """One key from several columns. Different parts never make the same key."""
    getters = [column(part) if isinstance(part, int) else part for part in parts]
    if len(getters) == 1:
        return getters[0]

    def read(chunk: Chunk) -> list[str]:
        return [
            "|".join(part.replace("\\", "\\\\").replace("|", "\\|") for part in row) if any(row) else ""
            for row in zip(*(get(chunk) for get in getters), strict=True)
        ]

    return read


def translated(getter: Getter, change: Callable[[str], str]) -> Getter:
    """`change` runs once for each different value of a chunk."""

    def read(chunk: Chunk) -> list[str]:
        values = getter(chunk)
        changed = {value: new for value in set(values) if (new := change(value)) != value}
        return list(map(changed.get, values, values)) if changed else values

    return read


def take(cells: Sequence[Any], places: Sequence[int] | Ints) -> Any:
    """The cells in these places. They rise, so as many as there are cells are all of them."""
    return cells if len(places) == len(cells) else np.array(cells, dtype=object)[places].tolist()
