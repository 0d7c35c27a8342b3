"""The rows of an xlsx workbook, and of a Parquet file."""

import warnings
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from aggregation.errors import InputError
from aggregation.readers.cells import as_text, as_texts
from aggregation.readers.chunks import Row, gather
from aggregation.readers.containers import Source, refusing, swollen
from aggregation.readers.encodings import clean_cell
from aggregation.readers.records import as_cell
from aggregation.readers.table import Table

_LAST_ROW = 1024**2
#: Only the sheets are streamed. Shared text is held in memory, and the other parts as trees many times their size.
_SHARED_TEXT = 128 * 1024**2
_OTHER_PART = 16 * 1024**2
_PARQUET_ROWS = 50_000


class Workbook:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.progress = 0.0
        with zipfile.ZipFile(source.seekable()) as archive:
            for part in archive.infolist():
                limit = _SHARED_TEXT if "sharedStrings" in part.filename else _OTHER_PART
                if part.file_size > limit and not part.filename.startswith(("xl/worksheets/", "xl/media/")):
                    raise source.error(
                        f"A part of the workbook is past the limit of {limit:,} bytes. Save it as CSV."
                    )
        with self._open() as book:
            self.sheets: list[str] = [sheet.title for sheet in book.worksheets]

    @contextmanager
    def _open(self) -> Iterator[Any]:
        from openpyxl import load_workbook

        file = self.source.seekable()
        # openpyxl has no error of its own: damage surfaces as any built-in one.
        damage = refusing((Exception,), self.source.name, "The workbook is damaged, or is no xlsx file.")
        # As a stream, because openpyxl judges a path by its extension.
        with damage, file if hasattr(file, "read") else file.open("rb") as stream:
            with warnings.catch_warnings(action="ignore"):
                book = load_workbook(stream, read_only=True, data_only=True, keep_links=False)
            yield book

    def rows(self, name: str) -> Iterator[tuple[int, Row]]:
        with self._open() as book:
            sheet = book[name]
            height = sheet.max_row or _LAST_ROW
            # Some programs state a wrong size, and openpyxl would stop there.
            sheet.reset_dimensions()
            # Gaps cost nothing in the file but are filled in here.
            allowed = 10 * self.source.size + _LAST_ROW
            for number, values in enumerate(sheet.iter_rows(values_only=True), 1):
                allowed -= len(values)
                if allowed < 0 or number > _LAST_ROW:
                    raise InputError(f"{self.source.name}, row {number}: The sheet is nearly all gaps.")
                self.progress = min(1.0, number / height)
                if values:
                    yield number, [_text(value) for value in values]


def _text(value: object) -> str:
    return as_cell(value if isinstance(value, bool) else as_text(value))


def parquet_table(source: Source) -> Table:
    import polars as pl

    errors = pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError
    reading = partial(refusing, errors, source.name, "The Parquet file is damaged or cut short.")
    with reading():
        file = pl.scan_parquet(source.seekable(), glob=False, hive_partitioning=False)
        # Hugging Face keeps a picture as its path and its bytes.
        file = file.unnest(pl.selectors.struct(), separator=".").drop(pl.selectors.binary())
        header, size = file.collect_schema().names(), file.select(pl.len()).collect().item()
    if size * len(header) > source.growth * max(source.size, 10_000):
        raise swollen(source.name, source.growth)
    done = 0

    def rows() -> Iterator[Row]:
        nonlocal done
        with reading():
            for done in range(0, size, _PARQUET_ROWS):
                part = file.slice(done, _PARQUET_ROWS).collect()
                columns = (map(clean_cell, as_texts(column.to_list())) for column in part)
                yield from map(list, zip(*columns, strict=True))

    return Table(source.name, header, lambda: gather(enumerate(rows(), 1)), lambda: done / size)
