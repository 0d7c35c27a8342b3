"""Prodigy's stream and its likes: each task's label is accepted, rejected or ignored, or some options are accepted."""

from dataclasses import replace

from aggregation.readers.chunks import translated
from aggregation.readers.formats import plain
from aggregation.readers.mapping import Mapping
from aggregation.readers.plan import NO_YES, Plan
from aggregation.readers.table import Table

_ANSWERS = {"accept": "yes", "reject": "no"}


def claims(table: Table) -> bool:
    answer = table.find("answer")
    said = set() if answer is None else {value.casefold() for value in table.values(answer)}
    is_marked = table.find("_task_hash", "_input_hash", "label", "accept") is not None
    return is_marked and set() < said <= {"accept", "reject", "ignore"}


def plan(table: Table, mapping: Mapping) -> Plan:
    def filled(*names: str) -> str | None:
        found = (index for name in names if (index := table.find(name)) is not None)
        cells = ((table.columns[index], table.values(index)) for index in found)
        return next((name for name, values in cells if values and not values[0].startswith("data:")), None)

    options, answer = filled("accept"), table.named("answer", "label")
    if not (options or filled("label")) and filled("spans"):
        raise table.not_votes("It has no class answers: the tasks mark spans or regions.")
    if not mapping.has_worker:
        mapping = replace(mapping, worker=filled("_annotator_id", "_session_id"))
    # A picture is saved as its bytes, and then its file's name is the key.
    image = mapping.image or filled("image", "path", "meta.file", "text", "_input_hash")
    mapping = replace(mapping, image=image)
    if mapping.asked and mapping.asked.partition("=")[0].casefold() not in ("answer", "accept"):
        return plain.plan(table, mapping)
    if not options and mapping.synset_column is None:
        mapping = replace(mapping, synset_column=filled("label"))
    if not mapping.asked:
        mapping = replace(mapping, label=options or table.columns[answer])
    result = plain.plan(table, mapping)
    (slot,) = result.slots
    if result.mapping.label == table.columns[answer]:
        slot.answer = translated(slot.answer, lambda cell: _ANSWERS.get(cell.lower(), cell))
        result.choices = NO_YES
    else:
        result.skip(answer, lambda cell: "task rejected" * (cell.lower() == "reject"))
    result.skip(answer, lambda cell: "task ignored" * (cell.lower() == "ignore"))
    return result
