"""What the formats share that reshape a tool's export into a record for each worker and image."""

from dataclasses import replace

from aggregation.readers import items
from aggregation.readers.chunks import column
from aggregation.readers.contract import ask_for_workers
from aggregation.readers.mapping import Mapping
from aggregation.readers.plan import Plan
from aggregation.readers.questions import Question, choose
from aggregation.readers.table import Table

#: A record has this before the name of each question that it answers.
ANSWER = "answer."
_DETAILS = ("worker", "time", "assignment", "seconds", "picture")


def plan(table: Table, tool: str, mapping: Mapping, image: str = "image") -> Plan:
    """Beside its answers, a record may have any of `_DETAILS`, and in `skipped` why it is no vote."""
    details = {name: i for name in _DETAILS if (i := table.find(name)) is not None and table.values(i)}
    resolved = table.resolve(mapping, **dict.fromkeys((*_DETAILS, "truth")) | details)
    questions = [
        Question(name, {0: column(index)})
        for index, name in table.prefixed("answer", ".").items()
        if table.columns[index] not in (resolved.worker, *resolved.detail_columns)
    ]
    if not questions:
        raise table.not_votes("It has no class answers about whole images, and regions are no votes.")
    if not resolved.has_worker:
        whose = ask_for_workers(table.name, "It does not say who answered.")
        whose.may_be_a_list = False
        raise whose
    question, names = choose(table, questions, mapping)
    item = table.stated_image(mapping) or [table.named(image, "image")]
    resolved = replace(resolved, question=question.name)
    result = items.one_vote_a_row(table, tool, item, question, names, resolved)
    if (reason := table.find("skipped")) is not None:
        result.skip(reason)
    return replace(result, numbers_work="assignment" in details)
