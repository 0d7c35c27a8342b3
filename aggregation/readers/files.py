"""Tell by its content what kind of file holds a table, and open it."""

from contextlib import suppress
from functools import partial

from aggregation.readers.containers import Source
from aggregation.readers.contract import NotVotes, ask, quoted
from aggregation.readers.delimited import Delimited
from aggregation.readers.encodings import Text
from aggregation.readers.mapping import Mapping
from aggregation.readers.names import is_known
from aggregation.readers.records import flat_records, looks_like_json
from aggregation.readers.table import Table
from aggregation.readers.workbooks import Workbook


def open_table(source: Source, mapping: Mapping) -> Table:
    notes: list[str] = []
    if source.is_workbook:
        return _sheet(source, mapping.sheet, notes)
    text = Text(source, mapping.encoding, notes)
    if looks_like_json(text.head()):
        return Table.from_records(source.name, partial(flat_records, text), lambda: text.progress, notes)
    return Table.from_rows(source.name, Delimited(text).chunks, lambda: text.progress, notes)


def _sheet(source: Source, wanted: str | None, notes: list[str]) -> Table:
    book = Workbook(source)

    def table(sheet: str) -> Table:
        return Table.from_rows(source.name, partial(book.chunks, sheet), lambda: book.progress, notes)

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
        notes.append(f"Of {len(tables)} sheets, {quoted(best[0])} was read.")
    return tables[best[0]]


def _promise(table: Table) -> tuple[bool, bool, int]:
    """How much a sheet looks like votes, as against notes or a summary."""
    return len(table.sample) > 0, sum(map(is_known, table.columns)) > 2, min(len(table.columns), 3)
