"""A table's file with other values in some cells. Text keeps every other byte, and the rest every other value."""

import io
import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from aggregation.choices import fold
from aggregation.datasets import spans
from aggregation.datasets.files import Files
from aggregation.errors import InputError
from aggregation.readers.cells import whole_number
from aggregation.readers.chunks import Chunk
from aggregation.readers.contract import quoted
from aggregation.readers.delimited import Delimited
from aggregation.readers.encodings import Text, clean_cell
from aggregation.readers.json_text import looks_like_json
from aggregation.readers.records import as_cell
from aggregation.readers.table import Table


class Cell(NamedTuple):
    row: int
    column: int
    old: str
    new: str


def edited(files: Files, file: str, table: Table, cells: Sequence[Cell]) -> bytes:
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
        return spans.replaced(text, found).encode(encoding)
    except (ValueError, LookupError) as error:
        raise InputError(
            f"{table.name}: Its labels cannot be changed where they stand ({error}). Save it as plain CSV."
        ) from None


def _holds(value: Any, cell: Cell) -> bool:
    """The readers take tables in many shapes, so a cell is changed only if it has what they read."""
    text = Chunk.of([[clean_cell(as_cell(value))]], [1])[0][0]
    return fold(cell.old) in (fold(text), whole_number(text))


def _like(old: Any, cell: Cell) -> Any:
    """The new value, of the old one's type."""
    if not _holds(old, cell):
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


def _in_csv(text: str, separator: str, cells: Sequence[Cell]) -> Iterator[tuple[spans.Span, str]]:
    rows = _by_row(cells)
    for number, row in spans.csv_rows(text, separator, rows):
        for cell in rows[number]:
            old = text[slice(*row[cell.column])]
            is_quoted = old.startswith('"')
            new = _like(old[1:-1].replace('""', '"') if is_quoted else old, cell)
            needs_quotes = is_quoted or any(mark in new for mark in (separator, '"', "\n"))
            yield row[cell.column], '"' + new.replace('"', '""') + '"' if needs_quotes else new


def _in_json(text: str, table: Table, cells: Sequence[Cell]) -> Iterator[tuple[spans.Span, str]]:
    """A list of objects, or one on each line."""
    rows, first = _by_row(cells), next(spans.json_values(text, 0))
    for number, start in enumerate(spans.json_values(text, first + (text[first] == "[")), 1):
        for cell in rows.get(number, ()):
            old, span = spans.json_value(text, spans.json_member(text, start, table.columns[cell.column]))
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
