"""VGG Image Annotator 1 and 2: the file attributes in its CSV, its JSON or a saved project."""

from collections.abc import Iterator

from aggregation.readers.cells import meaning
from aggregation.readers.formats import flat
from aggregation.readers.mapping import Mapping
from aggregation.readers.names import key, role_of
from aggregation.readers.plan import Plan
from aggregation.readers.records import as_cell
from aggregation.readers.table import Record, Table


def claims(table: Table) -> bool:
    return table.has("filename", "fileattributes")


def plan(table: Table, mapping: Mapping) -> Plan:
    def records(number: int, row: Record) -> Iterator[Record]:
        cells = {key(name): cell for name, cell in row.items()}
        attributes = table.json(number, "file_attributes", cells.get("fileattributes", ""))
        record = {"image": cells.get("filename", "")}
        for name, value in attributes.items() if isinstance(attributes, dict) else ():
            record["worker" if role_of(name) == "worker" else flat.ANSWER + name] = as_cell(value)
        # The CSV repeats an image's attributes for each of its regions.
        if meaning(cells.get("regionid", "")) in ("", "0"):
            yield record

    return flat.plan(table.reshaped(records), "VGG Image Annotator's file attributes", mapping)
