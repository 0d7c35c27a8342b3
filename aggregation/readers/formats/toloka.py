"""Toloka's assignment results: INPUT:*, OUTPUT:*, GOLDEN:* and ASSIGNMENT:* columns."""

from dataclasses import replace

from aggregation.errors import InputError
from aggregation.readers import items
from aggregation.readers.mapping import Mapping
from aggregation.readers.plan import Plan, column, resolve
from aggregation.readers.questions import Question, bare, choose
from aggregation.readers.synsets import synset_column
from aggregation.readers.table import Table


def claims(table: Table) -> bool:
    return bool(items.prefixed(table, "output", ":") or items.prefixed(table, "golden", ":"))


def plan(table: Table, mapping: Mapping) -> Plan:
    worker = table.find("ASSIGNMENT:worker_id", "ASSIGNMENT:user_id")
    resolved = resolve(
        table,
        mapping,
        worker=table.spare("worker") if worker is None else worker,
        time=table.find("ASSIGNMENT:submitted", "ASSIGNMENT:started"),
        assignment=table.find("ASSIGNMENT:assignment_id"),
        status=table.find("ASSIGNMENT:status"),
    )
    if not (resolved.worker or mapping.worker_per_file):
        raise InputError(
            f"{table.name}: It has no worker column (ASSIGNMENT:worker_id). "
            "Download the results again with the workers' ids."
        )
    outputs = [Question(table.columns[i], {0: column(i)}) for i in items.prefixed(table, "output", ":")]
    question, names = choose(table, outputs, mapping)
    inputs = items.prefixed(table, "input", ":")
    item = items.item_columns(table, mapping, list(inputs), table.find("ASSIGNMENT:task_id"))
    resolved = resolve(
        table,
        replace(resolved, question=question.name),
        picture=items.picture_column(table, item, list(inputs)),
        truth=table.find(f"GOLDEN:{bare(question.name)}"),
        synset_column=synset_column(table, question, inputs, item, mapping),
    )
    return items.one_vote_a_row(table, "Toloka results", item, question, names, resolved)
