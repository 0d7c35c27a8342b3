"""The rows of CSV and its relatives."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain, islice

from aggregation.errors import InputError
from aggregation.readers.chunks import Chunk, EvenChunk, Row, gather
from aggregation.readers.contract import COLUMNS, ROW_SIZE
from aggregation.readers.encodings import Text
from aggregation.readers.names import is_known

_SEPARATORS = ",\t;| "
#: A whole row in one cell. A spreadsheet that expects another separator opens and saves a file so.
_WRAPPED = re.compile(r'^"((?:[^"\n]|"")*+)"[,\t;]*$', re.MULTILINE)

# The limit is the process's, so it is only ever raised.
csv.field_size_limit(max(csv.field_size_limit(), ROW_SIZE))


class Delimited:
    def __init__(self, text: Text) -> None:
        self.text = text
        self.name = text.source.name
        head = text.head()
        self.wrapped = _is_wrapped(head)
        self.separator = _sniff(_unwrap(head) if self.wrapped else head)

    def chunks(self) -> Iterator[Chunk]:
        """Every row, by the quickest of three parsers that can read it."""
        done = 0
        blocks = self._blocks()
        for block in blocks:
            if block.isspace():
                done += block.count("\n")
                continue
            if (chunk := self._split(block, done)) is None:
                break
            done += len(chunk)
            yield chunk
        else:
            return
        try:
            for rows in self._parse(chain([block], blocks)):
                yield Chunk(rows, range(done + 1, done + 1 + len(rows)))
                done += len(rows)
        except csv.Error:
            yield from gather(islice(self._parse_leniently(), done, None))

    def _blocks(self) -> Iterator[str]:
        return self._unwrapped() if self.wrapped else self._lines()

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
            held.append(block)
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

    def _split(self, block: str, done: int) -> Chunk | None:
        """A block with no quotes, or with quotes around every cell and nowhere else, needs no parser."""
        quote = '"' if '"' in block else ""
        if self.separator == " " or not (block.startswith(quote) and block.endswith(f"{quote}\n")):
            return None
        between = f"{quote}{self.separator}{quote}"
        lines = block[len(quote) : -len(quote) - 1].split(f"{quote}\n{quote}")
        numbers = range(done + 1, done + 1 + len(lines))
        width = lines[0].count(between) + 1
        if width > COLUMNS:
            raise InputError(f"{self.name}, row {done + 1}: It is past the limit of {COLUMNS:,} columns.")
        # NUL marks the rows' ends: the text holds none.
        cells = f"{between}\0{between}".join(lines).split(between)
        if quote and block.count(quote) != 2 * (len(cells) - len(lines) + 1):
            return None
        if (
            len(cells) + 1 == len(lines) * (width + 1)
            and cells[width :: width + 1].count("\0") == len(lines) - 1
        ):
            spaces = bool(quote) or not block.isascii() or " " in block or (between != "\t" and "\t" in block)
            return EvenChunk(cells, width, numbers, spaces)
        return Chunk([line.split(between) for line in lines], numbers)

    def _parse(self, blocks: Iterator[str]) -> Iterator[list[Row]]:
        """About a block's rows at a time, so that memory does not depend on the rows' length."""
        size = 0
        full = False

        def feed() -> Iterator[io.StringIO]:
            nonlocal size, full
            for block in blocks:
                full = size > 0
                size += len(block)
                if size > 2 * ROW_SIZE:
                    raise self._too_long()
                yield io.StringIO(block)

        rows = []
        lines = chain.from_iterable(feed())
        for row in csv.reader(lines, delimiter=self.separator, skipinitialspace=True, strict=True):
            rows.append(row)
            if full:
                yield rows
                rows, size, full = [], 1, False
        if rows:
            yield rows

    def _parse_leniently(self) -> Iterator[tuple[int, Row]]:
        """Allow text after a closing quote, but never let a stray quote swallow the rows below it."""
        record: list[str] = []
        size = 0

        def feed() -> Iterator[str]:
            nonlocal size
            # An open quote on the last line shows by taking the extra one.
            for line in chain(chain.from_iterable(map(io.StringIO, self._blocks())), ["\n"]):
                record.append(line)
                size += len(line)
                if size > ROW_SIZE:
                    raise self._too_long()
                yield line

        padding = re.compile(f'" +(?=[{self.separator}\n])')
        for number, row in enumerate(csv.reader(feed(), delimiter=self.separator, skipinitialspace=True), 1):
            if len(record) > 1:
                lines = [padding.sub('"', line) for line in record]
                try:
                    next(csv.reader(lines, delimiter=self.separator, skipinitialspace=True, strict=True))
                except csv.Error:
                    raise InputError(
                        f"{self.name}, row {number}: A quote is never closed. "
                        "The file is cut short, or a cell starts with a stray quote."
                    ) from None
            record.clear()
            size = 0
            yield number, row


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
        known = max(sum(is_known(cell.strip()) for cell in row) for row in rows)
        return (known if known > 1 else 0), even, width

    # Any sentence has spaces, so they separate only where nothing else does.
    fits = {separator: fit(separator) for separator in _SEPARATORS[:-1]}
    best = max(fits, key=fits.__getitem__)
    return " " if not fits[best][1] and fit(" ")[1] > 1 else best
