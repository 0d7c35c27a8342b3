"""CVAT for images 1.1: XML of a job, a task or a project, in which an image's tags are its assignee's answer."""

import re
from collections.abc import Iterator
from typing import cast
from xml.etree.ElementTree import Element, ParseError, XMLPullParser

from aggregation.readers.containers import refusing
from aggregation.readers.contract import ROW_SIZE
from aggregation.readers.encodings import Text
from aggregation.readers.formats import flat
from aggregation.readers.mapping import Mapping
from aggregation.readers.plan import Plan
from aggregation.readers.records import as_cell
from aggregation.readers.table import Record, Table

#: Nothing may stand before the root, so no entity can be declared.
is_export = re.compile(r"\s*(<\?xml[^<>]*\?>\s*)?<annotations>\s*<(version|meta)>").match
_FRAME = "cvat_frame"


def claims(table: Table) -> bool:
    return _FRAME in table.columns


def plan(table: Table, mapping: Mapping) -> Plan:
    return flat.plan(table, "CVAT tags", mapping)


def records(text: Text) -> Iterator[Record]:
    #: A task's id → its assignee. The images of a single job or task have no such id.
    assignees: dict[str | None, str] = {}
    for element in _parts(text):
        if element.tag == "meta":
            for work in (*element.findall("job"), *element.iter("task")):
                name = (work.findtext("assignee/username") or work.findtext("assignee") or "").strip()
                assignees[work.findtext("id")] = assignees[None] = name
        elif element.tag == "image":
            # A model made the others.
            tags = [tag for tag in element.findall("tag") if tag.get("source") != "auto"]
            worker = assignees.get(element.get("task_id"), assignees.get(None, ""))
            record = {_FRAME: element.get("id"), "image": element.get("name"), "worker": worker}
            if tags:
                record[flat.ANSWER + "tag"] = as_cell([tag.get("label") for tag in tags])
            for tag in tags:
                for attribute in tag.findall("attribute"):
                    record[f"{flat.ANSWER}{attribute.get('name')}"] = attribute.text
            yield {name: as_cell(value) for name, value in record.items()}


def _parts(text: Text) -> Iterator[Element]:
    """The root's children, one in memory at a time."""
    parser: XMLPullParser[Element] = XMLPullParser(["start", "end"])
    parents: list[Element] = []
    size = 0
    with refusing((ParseError,), text.source.name, "The XML is damaged or cut short ({})."):
        for block in text.blocks():
            parser.feed(block if size or parents else block.lstrip())
            if (size := size + len(block)) > ROW_SIZE:
                raise text.source.error(f"An image's XML is past the limit of {ROW_SIZE:,} characters.")
            for event, element in cast(Iterator[tuple[str, Element]], parser.read_events()):
                if event == "start":
                    parents.append(element)
                    continue
                parents.pop()
                if len(parents) == 1:
                    yield element
                    parents[0].remove(element)
                    size = 0
        parser.close()
