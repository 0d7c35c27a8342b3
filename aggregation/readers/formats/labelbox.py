"""Labelbox's exports: a data row with its labels as JSON Lines, or in the older CSV and JSON a label a row."""

import re
from collections.abc import Iterator
from typing import Any

from aggregation.readers.contract import quoted
from aggregation.readers.formats import flat
from aggregation.readers.mapping import Mapping
from aggregation.readers.plan import Plan
from aggregation.readers.records import as_cell
from aggregation.readers.table import Record, Table

_LABELS = re.compile(r"projects\.[^.]+\.labels")
_OLDER = {
    "DataRow ID": "data_row",
    "Labeled Data": "picture",
    "Created By": "worker",
    "Created At": "time",
    "ID": "assignment",
    "Seconds to Label": "seconds",
}


def claims(table: Table) -> bool:
    is_older = table.has("Created By") and table.find("Labeled Data", "DataRow ID") is not None
    return is_older or (table.has("data_row.id") and any(map(_LABELS.fullmatch, table.columns)))


def plan(table: Table, mapping: Mapping) -> Plan:
    #: A picture's name → its data rows. Labelbox lets several have one name.
    rows: dict[str, set[str]] = {}

    def records(number: int, row: Record) -> Iterator[Record]:
        for record in (_labels if "data_row.id" in row else _older)(table, number, row):
            record["image"] = record["image"] or record["picture"] or record["data_row"]
            rows.setdefault(record["image"], set()).add(record["data_row"])
            yield record

    labels = table.reshaped(records)
    shared = next((name for name, own in rows.items() if len(own) > 1), None)
    if shared and not (mapping.match_by or mapping.image):
        problem = f"Several data rows are called {quoted(shared)}."
        raise table.ask(f"{problem} They may be one picture, or different ones.", "match_by", ["name", "key"])
    image = "data_row" if shared and mapping.match_by == "key" else "image"
    return flat.plan(labels, "Labelbox labels", mapping, image)


def _labels(table: Table, number: int, row: Record) -> Iterator[Record]:
    shown = {
        "image": row.get("data_row.external_id") or row.get("data_row.global_key", ""),
        "data_row": row["data_row.id"],
        "picture": row.get("data_row.row_data", ""),
    }
    for name in filter(_LABELS.fullmatch, row):
        for label in _objects(table.json(number, name, row[name])):
            details, work = _object(label.get("label_details")), _object(label.get("performance_details"))
            own = {
                "worker": details.get("created_by"),
                "time": details.get("created_at"),
                "assignment": label.get("id"),
                "seconds": work.get("seconds_to_create"),
                "skipped": "skipped" * (work.get("skipped") is True),
            }
            answers = _answers(_object(label.get("annotations")).get("classifications"))
            yield shown | {field: as_cell(value) for field, value in own.items()} | answers


def _older(table: Table, number: int, row: Record) -> Iterator[Record]:
    record = {own: row.get(name, "") for name, own in _OLDER.items()}
    record["image"] = row.get("External ID") or row.get("Global Key", "")
    cell = row.get("Label", "").strip()
    if cell == "Skip" or row.get("Skipped", "").lower() == "true":
        yield record | {"skipped": "skipped"}
        return
    # JSON comes with a column for each of the label's keys, and CSV with the label in one cell.
    label = {name[6:]: text for name, text in row.items() if name.startswith("Label.")}
    label |= _object(table.json(number, "Label", cell)) if cell.startswith("{") else {"label": cell}
    if "classifications" in label:
        found = label["classifications"]
        yield record | _answers(table.json(number, "Label", found) if isinstance(found, str) else found)
    else:  # The first editor wrote each question's name with its answer.
        yield record | {flat.ANSWER + name: as_cell(value) for name, value in label.items() if value}


def _answers(classifications: Any) -> dict[str, str]:
    """Of radio buttons and checklists. Text and the questions that follow from an answer are left out."""
    answers = {}
    for question in _objects(classifications):
        parts = ("radio_answer", "checklist_answers", "answer", "answers")
        if ticks := [_name(option) for part in parts for option in _objects(question.get(part))]:
            answers[flat.ANSWER + _name(question)] = as_cell(ticks)
    return answers


def _name(feature: dict[str, Any]) -> str:
    return as_cell(feature.get("name") or feature.get("title") or feature.get("value"))


def _object(value: Any) -> dict[str, Any]:
    return next(_objects(value), {})


def _objects(value: Any) -> Iterator[dict[str, Any]]:
    return (member for member in (value if isinstance(value, list) else [value]) if isinstance(member, dict))
