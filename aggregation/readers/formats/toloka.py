"""Toloka's assignment results: INPUT:*, OUTPUT:*, GOLDEN:* and ASSIGNMENT:* columns."""

from aggregation.readers import items
from aggregation.readers.chunks import column
from aggregation.readers.mapping import Mapping
from aggregation.readers.plan import Plan
from aggregation.readers.questions import Question, bare, choose
from aggregation.readers.table import Table


def claims(table: Table) -> bool:
    return bool(table.prefixed("output", ":") or table.prefixed("golden", ":"))


def plan(table: Table, mapping: Mapping) -> Plan:
    worker = table.find("ASSIGNMENT:worker_id", "ASSIGNMENT:user_id")
    resolved = table.resolve(
        mapping,
        worker=table.spare("worker") if worker is None else worker,
        time=table.find("ASSIGNMENT:submitted", "ASSIGNMENT:started"),
        assignment=table.find("ASSIGNMENT:assignment_id"),
        status=table.find("ASSIGNMENT:status"),
    )
    if not resolved.has_worker:
        cure = "Download the results again with the workers' ids."
        raise table.refusal(f"It has no worker column (ASSIGNMENT:worker_id). {cure}")
    outputs = [Question(table.columns[i], {0: column(i)}) for i in table.prefixed("output", ":")]
    question, names = choose(table, outputs, mapping)
    inputs, task = table.prefixed("input", ":"), table.find("ASSIGNMENT:task_id")
    item, resolved = items.of_job(table, resolved, question, inputs, task)
    resolved = table.resolve(resolved, truth=table.find(f"GOLDEN:{bare(question.name)}"))
    return items.one_vote_a_row(table, "Toloka results", item, question, names, resolved)
