"""Tell by its content what kind of file holds a table, and open it."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain

from aggregation.errors import InputError
from aggregation.readers.binary_files import Workbook, parquet_table
from aggregation.readers.chunks import gather
from aggregation.readers.containers import FilePath, Source, unpack
from aggregation.readers.contract import Limits, NotVotes, ask, quoted
from aggregation.readers.delimited import Delimited
from aggregation.readers.encodings import Text
from aggregation.readers.formats import cvat
from aggregation.readers.headers import headed_table
from aggregation.readers.mapping import Mapping
from aggregation.readers.names import OUTER_KEY, is_known
from aggregation.readers.records import flat_records, looks_like_json
from aggregation.readers.table import Table

_OTHER_FILES = {
    rb"\xd0\xcf\x11\xe0": "an old or password-protected Excel file. Save it as xlsx or CSV",
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|RIFF....WEBP": "a picture, not a table",
    rb"%PDF-": "a PDF file, not a table",
    rb"BZh[1-9]1AY|\xfd7zXZ|7z\xbc\xaf|Rar!\x1a|\x28\xb5\x2f\xfd|.{257}ustar": "an archive other than ZIP or gzip",
}
_MARKUP = re.compile(r"\s*<(?i:\?xml|!doctype|html)")
_COCO = re.compile(
    r'\s*\{(?=.*"(images|categories)"\s*:\s*\[)(?=.*"(supercategory|category_id|coco_url)")', re.S
)
#: After any comments and plain keys, a list of objects or a key with more below it.
_YAML = re.compile(
    r"(?:(?:#.*|---|%YAML.*|)\n)*+(?:[\w'\"./ -]+: ?.*\n)*?"
    r"(?:- [\w'\"]+:.*\n[ -] |[\w'\"./-]+:\n(?:- | +\S+:| +- )|- \{)"
)


def sources_in(path: FilePath, name: str | None, limits: Limits | None) -> Iterator[Source]:
    """The files in an upload that is meant to hold tables."""
    sources = unpack(path, name, limits, [])
    if (source := next(sources, None)) is None:
        raise InputError(f"{name or os.fspath(path)}: The ZIP file holds no table.")
    return chain([source], sources)


def open_table(source: Source, mapping: Mapping) -> Table:
    if source.is_workbook:
        return _sheet(source, mapping)
    start = source.head(4096)
    if start.startswith(b"PAR1\x15"):
        return parquet_table(source)
    for pattern, what in _OTHER_FILES.items():
        if re.match(pattern, start, re.DOTALL):
            raise NotVotes(f"{source.name}: This is {what}.")
    text = Text(source, mapping.encoding)
    head = text.head()
    if _COCO.match(head) and not mapping.has_worker:
        raise NotVotes(
            f"{source.name}: This is COCO, a labelled data set. Check it with `crowdweb suspects`, or import it "
            "with the kind dataset."
        )
    if looks_like_json(head):
        table = Table.from_records(source.name, flat_records(text, mapping))
        table.is_map = table.columns[0] == OUTER_KEY and not mapping.no_header
    elif cvat.is_export(head):
        table = Table.from_records(source.name, enumerate(cvat.records(text), 1))
    elif _MARKUP.match(head):
        raise NotVotes(f"{source.name}: This is a web page or XML, not a table.")
    elif _YAML.match(head[:4096]):
        raise NotVotes(f"{source.name}: This is YAML, which is not read. Save it as JSON or CSV.")
    else:
        table = headed_table(source.name, Delimited(text).chunks, lambda: text.progress, mapping.no_header)
    if not (mapping.encoding or text.encoding.startswith("utf")):
        note = (
            f"The text is not UTF-8 and was read as {text.encoding}. If letters look wrong, set the encoding."
        )
        table.notes.append(note)
    table.encoding, table.unused = text.encoding, {"sheet"}
    return table


def _sheet(source: Source, mapping: Mapping) -> Table:
    book, wanted = Workbook(source), mapping.sheet

    def table(sheet: str) -> Table:
        found = headed_table(
            source.name, lambda: gather(book.rows(sheet)), lambda: book.progress, mapping.no_header
        )
        found.unused, found.sheet = {"encoding"}, sheet
        return found

    if wanted:
        for sheet in book.sheets:
            if sheet.strip().casefold() == wanted.casefold():
                return table(sheet)
        raise ask(source.name, f"There is no sheet {quoted(wanted)}.", "sheet", book.sheets)
    tables = {}
    for sheet in book.sheets[:50]:
        with suppress(NotVotes):
            tables[sheet] = table(sheet)
    if not tables:
        raise NotVotes(f"{source.name}: The workbook is empty.")
    ranks = {sheet: _promise(table) for sheet, table in tables.items()}
    best = [sheet for sheet in tables if ranks[sheet] == max(ranks.values())]
    if len(best) > 1:
        raise ask(source.name, "Several sheets hold a table.", "sheet", best)
    if len(tables) > 1:
        tables[best[0]].notes.append(f"Of {len(tables)} sheets, {quoted(best[0])} was read.")
    return tables[best[0]]


def _promise(table: Table) -> tuple[bool, bool, int]:
    """How much a sheet looks like votes, as against notes or a summary."""
    return len(table.sample) > 0, sum(map(is_known, table.columns)) > 2, min(len(table.columns), 3)
