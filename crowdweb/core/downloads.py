"""Streamed downloads. CSV is made safe to open in a spreadsheet; JSON is exact."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any

from django.http import StreamingHttpResponse
from django.utils.http import content_disposition_header

from aggregation.readers import FORMULA, escape

_ANY_FORMULA = re.compile("\0'*(?:" + FORMULA.pattern + ")")
_KINDS = {
    "csv": "text/csv; charset=utf-8",
    "json": "application/json",
    "jsonl": "application/x-ndjson",
    "zip": "application/zip",
}
_AFTER_DELIMITER = re.compile(r"(?<=[;\t])(?=[\s\"]*[=+\-@＝＋－＠])")
_NEEDS_QUOTES = re.compile(r'[",\r\n]')


def defuse(text: str) -> str:
    """For what a stranger typed. Where `;` is the delimiter, a spreadsheet splits `a;=1` and runs its second half.

    Quotes prevent that only in a row's first cell.
    """
    return _AFTER_DELIMITER.sub("'", text)


def escape_all(texts: Sequence[str], quoted_too: bool = True) -> Sequence[str]:
    """`escape` for a column, at the cost of one search when nothing needs it.

    Without `quoted_too`, text that starts with a quote stays as it is: the checksums of older releases need that.
    """
    if not _ANY_FORMULA.search("\0" + "\0".join(texts)):
        return texts
    return [escape(text) if quoted_too or not text.startswith("'") else text for text in texts]


def cells(texts: Sequence[str], quoted_too: bool = True) -> Sequence[str]:
    """A column of text as finished CSV cells, for `csv_lines`."""
    texts = escape_all(texts, quoted_too)
    if not _NEEDS_QUOTES.search("".join(texts)):
        return texts
    return ['"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text for text in texts]


def csv_lines(*columns: Iterable[str]) -> bytes:
    """CSV from columns of finished cells, as `csv.writer` would write it but several times as fast."""
    return "\r\n".join([*map(",".join, zip(*columns, strict=True)), ""]).encode()


def escape_row(row: Iterable[Any]) -> list[Any]:
    return [escape(cell) if isinstance(cell, str) else cell for cell in row]


def csv_chunks(
    header: Sequence[str], chunks: Iterable[Iterable[Sequence[Any]]], quoting: Any = csv.QUOTE_MINIMAL
) -> Iterator[bytes]:
    """CSV from chunks of rows that are already escaped."""
    for number, rows in enumerate(chain([[escape_row(header)]], chunks)):
        buffer = io.StringIO()
        csv.writer(buffer, quoting=quoting if number else csv.QUOTE_MINIMAL).writerows(rows)
        yield buffer.getvalue().encode()


def plain_name(text: str, size: int = 100) -> str:
    """What of `text` any file system, shell or header takes as one visible name, in at most `size` bytes."""
    kept = "".join(
        letter if unicodedata.category(letter)[0] in "LMN" or letter in "_+-." else " "
        for letter in unicodedata.normalize("NFKC", text[:1000])
    )
    name = re.sub(r"\.{2,}", ".", "-".join(kept.split()))
    # A leading dot or underscore hides a name, and a leading dash makes it an option. But -1 is a label.
    name = re.sub(r"^(?!-[0-9])[._-]+", "", name)
    return name.encode()[:size].decode(errors="ignore").rstrip(".")


def download(chunks: Iterable[bytes], name: str, extension: str) -> StreamingHttpResponse:
    response = StreamingHttpResponse(chunks, content_type=_KINDS[extension])
    file_name = f"{plain_name(name, 200).lower().lstrip('-') or 'crowdweb'}.{extension}"
    response["Content-Disposition"] = content_disposition_header(True, file_name) or ""
    return response
