"""The rows of an xlsx workbook."""

import warnings
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from aggregation.errors import InputError
from aggregation.readers.chunks import Row
from aggregation.readers.containers import Source
from aggregation.readers.records import as_cell
from aggregation.readers.typed_cells import as_text

_LAST_ROW = 1024**2
#: Only the sheets are streamed. Shared text is held in memory, and the other parts as trees many times their size.
_SHARED_TEXT = 128 * 1024**2
_OTHER_PART = 16 * 1024**2


class Workbook:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.progress = 0.0
        with zipfile.ZipFile(source.seekable()) as archive:
            for part in archive.infolist():
                limit = _SHARED_TEXT if "sharedStrings" in part.filename else _OTHER_PART
                if part.file_size > limit and not part.filename.startswith(("xl/worksheets/", "xl/media/")):
                    raise InputError(
                        f"{source.name}: A part of the workbook is past the limit of {limit:,} bytes. "
                        "Save it as CSV."
                    )
        with self._open() as book:
            self.sheets: list[str] = [sheet.title for sheet in book.worksheets]

    @contextmanager
    def _open(self) -> Iterator[Any]:
        from openpyxl import load_workbook

        file = self.source.seekable()
        try:
            # As a stream, because openpyxl judges a path by its extension.
            with file if hasattr(file, "read") else file.open("rb") as stream:
                with warnings.catch_warnings(action="ignore"):
                    book = load_workbook(stream, read_only=True, data_only=True, keep_links=False)
                yield book
        except InputError:
            raise
        except Exception as error:  # openpyxl has no error of its own: damage surfaces as any built-in one.
            raise InputError(f"{self.source.name}: The workbook is damaged, or is no xlsx file.") from error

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
