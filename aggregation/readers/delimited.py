"""The rows of CSV and its relatives."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain, islice

from aggregation.errors import InputError
from aggregation.readers.chunks import Chunk, Row
from aggregation.readers.contract import ROW_SIZE
from aggregation.readers.encodings import Text
from aggregation.readers.names import is_known

_SEPARATORS = ",\t;| "
#: A whole row in one cell. A spreadsheet that expects another separator opens and saves a file so.
_WRAPPED = re.compile(r'^"((?:[^"\n]|"")*+)"[,\t;]*$', re.MULTILINE)
#: What stands around a table that was copied from Markdown.
_FENCE = re.compile(r"^```\w* *$", re.MULTILINE)

# The limit is the process's, so it is only ever raised.
csv.field_size_limit(max(csv.field_size_limit(), ROW_SIZE))


class Delimited:
    def __init__(self, text: Text) -> None:
        self.text = text
        self.name = text.source.name
        head = text.head()
        self.is_fenced = head.lstrip().startswith("```")
        self.wrapped = _is_wrapped(head)
        self.separator = _sniff(_unwrap(head) if self.wrapped else head)

    def chunks(self) -> Iterator[Chunk]:
        """At most a few blocks' rows at a time, so that memory does not depend on the rows' length."""
        #: The blocks that the rows in hand came from.
        held: list[str] = []
        bounds, is_full = [0], False

        def feed() -> Iterator[io.StringIO]:
            nonlocal is_full
            for block in self._unwrapped() if self.wrapped else self._lines():
                is_full = len(bounds) > 2000 or len(held) > 8
                held.append(block)
                if sum(map(len, held)) > ROW_SIZE + 2 * 1024**2:
                    raise self._too_long()
                yield io.StringIO(block)

        rows = csv.reader(chain.from_iterable(feed()), delimiter=self.separator, skipinitialspace=True)
        done = 0
        while True:
            cells: Row = []
            bounds, first_line = [0], rows.line_num
            try:
                for row in rows:
                    cells += row
                    bounds.append(len(cells))
                    if is_full:
                        break
            except csv.Error:
                raise self._too_long() from None
            if len(bounds) == 1:
                return
            text = "".join(held)
            marks = {" ", "\t", '"', "'"} - {self.separator}
            is_bare = text.isascii() and not any(mark in text for mark in marks)
            chunk = Chunk(cells, bounds, range(done + 1, done + len(bounds)), is_bare)
            if rows.line_num - first_line > len(chunk) or "\n" in "".join(cells[-1:]):
                self._check_quotes(chunk, text)
            done, held[:], is_full = done + len(chunk), held[-1:], False
            yield chunk

    def _check_quotes(self, chunk: Chunk, text: str) -> None:
        """A stray quote would swallow the rows below it. A real cell of several lines ends with its own quote."""
        closing = re.compile(f'[ ]*"[ ]*[{self.separator}\n]')
        at = 0
        for number, row in chunk.rows():
            for cell in (cell for cell in row if "\n" in cell):
                written = '"' + cell.rstrip(" ").replace('"', '""')
                while (at := text.find(written, at) + 1) and not closing.match(text, at - 1 + len(written)):
                    pass
                if not at:
                    cause = "The file is cut short, or a cell starts with a stray quote."
                    raise InputError(f"{self.name}, row {number}: A quote is never closed. {cause}")

    def _unwrapped(self) -> Iterator[str]:
        done = 0
        for block in self._lines():
            rest = _WRAPPED.sub("", block)
            if '"' in rest:
                row = done + rest.count("\n", 0, rest.index('"')) + 1
                raise InputError(
                    f"{self.name}, row {row}: A spreadsheet that expected another separator has saved this file, "
                    "and has cut this row in the wrong places. Use the original download."
                )
            done += block.count("\n")
            yield _unwrap(block)

    def _lines(self) -> Iterator[str]:
        """Blocks of whole lines."""
        held: list[str] = []
        size = 0
        for block in self.text.blocks():
            held.append(_FENCE.sub("", block) if self.is_fenced else block)
            size += len(block)
            if size > ROW_SIZE:
                raise self._too_long()
            if block.endswith("\n"):
                yield "".join(held)
                held, size = [], 0
        if size:
            yield "".join(held) + "\n"

    def _too_long(self) -> InputError:
        return InputError(
            f"{self.name}: A row is longer than the limit of {ROW_SIZE:,} characters, or a quote is never closed."
        )


def _is_wrapped(head: str) -> bool:
    """Whether the header is one cell. With another header below it, that cell is a title."""
    lines = head.split("\n", 10)[:10]
    if not _WRAPPED.fullmatch(lines[0]):
        return False
    names = [sum(is_known(cell.strip('" ')) for cell in re.split("[,\t;]", line)[:2000]) for line in lines]
    return names[0] > max([1, *names[1:]])


def _unwrap(lines: str) -> str:
    return _WRAPPED.sub(lambda match: match[1].replace('""', '"'), lines)


def _sniff(head: str) -> str:
    if hint := re.match(r'"?sep=([,\t;|])"?[,\t;]*\n', head, re.IGNORECASE):
        return hint[1]

    def fit(separator: str) -> tuple[int, int, int]:
        reader = csv.reader(io.StringIO(head), delimiter=separator, skipinitialspace=True)
        rows = [row[:2000] for row in islice(reader, 60) if len(row) > 1]
        if not rows:
            return 0, 0, 0
        width, even = Counter(map(len, rows)).most_common(1)[0]
        known = max(sum(is_known(cell) for cell in row) for row in rows)
        return (known if known > 1 else 0), even, width

    # Any sentence has spaces, so they separate only where nothing else does.
    fits = {separator: fit(separator) for separator in _SEPARATORS[:-1]}
    best = max(fits, key=fits.__getitem__)
    return " " if not fits[best][1] and fit(" ")[1] > 1 else best
