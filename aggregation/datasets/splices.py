"""A file with other values in some places. Text keeps every other byte, and a table's other kinds every other value."""

import io
import json
import re
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from aggregation.choices import fold
from aggregation.datasets.files import Files
from aggregation.readers.cells import whole_number
from aggregation.readers.chunks import Chunk
from aggregation.readers.contract import quoted
from aggregation.readers.delimited import Delimited
from aggregation.readers.encodings import Text, clean_cell
from aggregation.readers.records import as_cell, looks_like_json
from aggregation.readers.table import Table

#: Where a value starts and stops in a text.
Span = tuple[int, int]

_DECODER = json.JSONDecoder(strict=False)
_GAP = re.compile(r"[\s,:\ufeff]*")


class Cell(NamedTuple):
    row: int
    column: int
    old: str
    new: str


def edited_table(files: Files, file: str, table: Table, cells: Sequence[Cell]) -> bytes:
    source = files.source(file)
    try:
        if source.is_workbook:
            return _workbook(files.read(file), table, cells)
        if not table.encoding:
            return _parquet(files.read(file), table, cells)
        text, encoding = files.text(file, table.encoding)
        clean = Text(source, table.encoding)
        if looks_like_json(clean.head()):
            found = list(_in_json(text, table, cells))
        else:
            found = list(_in_csv(text, Delimited(clean).separator, cells))
        if len(found) < len(cells):
            raise ValueError("a row is not where it was read")
        return replaced(text, found).encode(encoding)
    except (ValueError, LookupError) as error:
        raise table.refusal(
            f"Its labels cannot be changed where they stand ({error}). Save it as plain CSV."
        ) from None


def _like(old: Any, cell: Cell) -> Any:
    """The new value, of the old one's type."""
    # The readers take tables in many shapes, so a cell is changed only if it has what they read.
    text = Chunk.of([[clean_cell(as_cell(old))]], [1])[0][0]
    if fold(cell.old) not in (fold(text), whole_number(text)):
        raise ValueError(f"row {cell.row} does not have {quoted(cell.old)} in column {cell.column + 1}")
    if isinstance(old, str):
        return cell.new
    if isinstance(old, bool) and fold(cell.new) in ("true", "false"):
        return fold(cell.new) == "true"
    try:
        return type(old)(whole_number(cell.new) or cell.new)
    except (ValueError, TypeError):
        raise ValueError(f"its labels are numbers, and {quoted(cell.new)} is none") from None


def _by_row(cells: Sequence[Cell]) -> dict[int, list[Cell]]:
    rows = defaultdict(list)
    for cell in cells:
        rows[cell.row].append(cell)
    return rows


def _in_csv(text: str, separator: str, cells: Sequence[Cell]) -> Iterator[tuple[Span, str]]:
    rows = _by_row(cells)
    for number, row in csv_rows(text, separator, rows):
        for cell in rows[number]:
            old = text[slice(*row[cell.column])]
            is_quoted = old.startswith('"')
            new = _like(old[1:-1].replace('""', '"') if is_quoted else old, cell)
            needs_quotes = is_quoted or any(mark in new for mark in (separator, '"', "\n"))
            yield row[cell.column], '"' + new.replace('"', '""') + '"' if needs_quotes else new


def _in_json(text: str, table: Table, cells: Sequence[Cell]) -> Iterator[tuple[Span, str]]:
    """A list of objects, or one on each line."""
    rows, first = _by_row(cells), next(json_values(text, 0))
    for number, start in enumerate(json_values(text, first + (text[first] == "[")), 1):
        for cell in rows.get(number, ()):
            old, span = json_value(text, json_member(text, start, table.columns[cell.column]))
            yield span, json.dumps(_like(old, cell), ensure_ascii=text.isascii())


def _parquet(data: bytes, table: Table, cells: Sequence[Cell]) -> bytes:
    import polars as pl

    frame, buffer = pl.read_parquet(data), io.BytesIO()
    for index in {cell.column for cell in cells}:
        if (name := table.columns[index]) not in frame.columns:
            raise ValueError(f"{name} is part of another column")
        values = frame[name].to_list()
        for cell in (cell for cell in cells if cell.column == index):
            values[cell.row - 1] = _like(values[cell.row - 1], cell)
        frame = frame.with_columns(pl.Series(name, values, frame[name].dtype))
    # Hugging Face keeps the classes' names there.
    kept = {key: value for key, value in pl.read_parquet_metadata(data).items() if key != "ARROW:schema"}
    frame.write_parquet(buffer, metadata=kept)
    return buffer.getvalue()


def _workbook(data: bytes, table: Table, cells: Sequence[Cell]) -> bytes:
    from openpyxl import load_workbook

    book, buffer = load_workbook(io.BytesIO(data)), io.BytesIO()
    sheet = book[table.sheet]
    for cell in cells:
        place = sheet.cell(cell.row, cell.column + 1)
        place.value = new = _like(place.value, cell)
        if isinstance(new, str):
            place.data_type = "s"  # Or a class that starts with = would be a formula.
    book.save(buffer)
    return buffer.getvalue()


def replaced(text: str, changes: Iterable[tuple[Span, str]]) -> str:
    parts, done = [], 0
    for (start, stop), new in sorted(changes):
        parts += [text[done:start], new]
        done = stop
    return "".join([*parts, text[done:]])


def json_value(text: str, start: int) -> tuple[Any, Span]:
    value, stop = _DECODER.raw_decode(text, start)
    return value, (start, stop)


def json_values(text: str, start: int) -> Iterator[int]:
    """Where each value starts, from `start` to the end of the list or object around them, or of the text."""
    while (start := _GAP.match(text, start).end()) < len(text) and text[start] not in "]}":  # type: ignore[union-attr]
        yield start
        _, (_, start) = json_value(text, start)


def json_member(text: str, start: int, name: str) -> int:
    """Where the value of `name` starts, in the object at `start`. Raises ValueError if it has none."""
    values = json_values(text, start + 1)
    for key, value in zip(values, values, strict=False):
        if str(json_value(text, key)[0]).strip().casefold() == name.casefold():
            return value
    raise ValueError(f"there is no {name}")


def csv_rows(text: str, separator: str, numbers: Container[int]) -> Iterator[tuple[int, list[Span]]]:
    """The cells of these rows, which count from 1 as the `csv` module finds them."""
    cell = re.compile(
        rf'\ufeff? *((?:"(?:[^"]|"")*+"?)?[^{separator}\r\n]*)({re.escape(separator)}|\r\n?|\n|\Z)'
    )
    number, cells = 1, []
    for found in cell.finditer(text):
        if number in numbers:
            cells.append((found.start(1), found.start(1) + len(found[1].rstrip())))
        if found[2] != separator:
            if cells:
                yield number, cells
            number, cells = number + 1, []
