"""Prodigy's stream and its likes: each task's label is accepted, rejected or ignored, or some options are accepted."""

from dataclasses import replace

from aggregation.readers.contract import NotVotes
from aggregation.readers.formats import plain
from aggregation.readers.mapping import Mapping
from aggregation.readers.plan import NO_YES, Plan, skipping, translated
from aggregation.readers.table import Table


def claims(table: Table) -> bool:
    answer = table.find("answer")
    said = set() if answer is None else {value.casefold() for value in table.values(answer)}
    return (
        set() < said <= {"accept", "reject", "ignore"}
        and table.find("_task_hash", "_input_hash", "label", "accept") is not None
    )


def plan(table: Table, mapping: Mapping) -> Plan:
    def filled(*names: str) -> str | None:
        found = (index for name in names if (index := table.find(name)) is not None)
        cells = ((table.columns[index], table.values(index)) for index in found)
        return next((name for name, values in cells if values and not values[0].startswith("data:")), None)

    options, answer = filled("accept"), table.named("answer", "label")
    if not (options or filled("label")) and filled("spans"):
        raise NotVotes(f"{table.name}: It has no class answers: the tasks mark spans or regions.")
    if not (mapping.worker or mapping.worker_per_file):
        mapping = replace(mapping, worker=filled("_annotator_id", "_session_id"))
    # A picture is saved as its bytes, and then its file's name is the key.
    mapping = replace(
        mapping, image=mapping.image or filled("image", "path", "meta.file", "text", "_input_hash")
    )
    if (wanted := mapping.question or mapping.label) and wanted.partition("=")[0].casefold() not in (
        "answer",
        "accept",
    ):
        return plain.plan(table, mapping)
    if not options and mapping.synset_column is None:
        mapping = replace(mapping, synset_column=filled("label"))
    result = plain.plan(
        table, mapping if wanted else replace(mapping, label=options or table.columns[answer])
    )
    (slot,) = result.slots
    if result.mapping.label == table.columns[answer]:
        slot.answer = translated(
            slot.answer, lambda cell: {"accept": "yes", "reject": "no"}.get(cell.lower(), cell)
        )
        result.choices = NO_YES
    else:
        slot.answer = skipping(slot.answer, answer, lambda cell: "task rejected" * (cell.lower() == "reject"))
    slot.answer = skipping(slot.answer, answer, lambda cell: "task ignored" * (cell.lower() == "ignore"))
    return result
