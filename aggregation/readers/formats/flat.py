"""What the formats share that reshape a tool's export into a record for each worker and image."""

from dataclasses import replace

from aggregation.readers import items
from aggregation.readers.contract import NotVotes, ask_for_workers
from aggregation.readers.mapping import Mapping
from aggregation.readers.plan import Plan, column, resolve, skipping
from aggregation.readers.questions import Question, choose
from aggregation.readers.table import Table

#: A record has this before the name of each question that it answers.
ANSWER = "answer."


def plan(table: Table, tool: str, mapping: Mapping, image: str = "image") -> Plan:
    """Beside its answers, a record may have `worker`, `time`, `assignment`, `seconds`, `picture` and `skipped`."""

    def filled(name: str) -> int | None:
        return index if (index := table.find(name)) is not None and table.values(index) else None

    details = {name: filled(name) for name in ("worker", "time", "assignment", "seconds", "picture")}
    resolved = resolve(table, mapping, truth=None, **details)
    questions = [
        Question(name, {0: column(index)})
        for index, name in items.prefixed(table, "answer", ".").items()
        if table.columns[index] not in (resolved.worker, *resolved.detail_columns)
    ]
    if not questions:
        raise NotVotes(f"{table.name}: It has no class answers about whole images, and regions are no votes.")
    if not (resolved.worker or mapping.worker_per_file):
        whose = ask_for_workers(table.name, "It does not say who answered.")
        whose.may_be_a_list = False
        raise whose
    question, names = choose(table, questions, mapping)
    item = [table.named(name, "image") for name in mapping.image_columns or [image]]
    result = items.one_vote_a_row(
        table, tool, item, question, names, replace(resolved, question=question.name)
    )
    if (reason := table.find("skipped")) is not None:
        result.slots[0].answer = skipping(result.slots[0].answer, reason, str)
    return replace(result, numbers_work=details["assignment"] is not None)
