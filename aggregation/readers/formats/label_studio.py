"""Label Studio's exports: full JSON, one annotation a file, and the flat JSON-MIN and CSV."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

from aggregation.readers import items
from aggregation.readers.chunks import column, translated
from aggregation.readers.mapping import Mapping
from aggregation.readers.plan import Plan
from aggregation.readers.questions import Question, choose, fault, first_filled
from aggregation.readers.records import as_cell, parse_cell
from aggregation.readers.table import Record, Table

_OWN = {"id", "annotator", "annotationid", "createdat", "updatedat", "leadtime", "agreement", "state"}
#: The flat exports have these columns.
_FLAT = ("annotator", "annotation_id", "lead_time")


def claims(table: Table) -> bool:
    tasks = table.find("annotations", "completions") is not None and table.prefixed("data")
    single = table.has("result") and table.prefixed(r"task\.data")
    return bool(tasks or single) or table.has(*_FLAT)


def plan(table: Table, mapping: Mapping) -> Plan:
    if table.has(*_FLAT):
        inputs, questions = _flat_columns(table, mapping)
    else:
        table = _annotations(table)
        inputs = list(table.prefixed("data"))
        questions = [
            Question(name, {0: column(index)}, [table.columns[index]])
            for index, name in sorted(table.prefixed("result").items(), key=lambda item: item[1])
        ]
    if not questions:
        raise table.not_votes("It has no class answers: no annotation has a choice or a rating.")
    question, names = choose(table, questions, mapping)
    data = {index: table.columns[index].removeprefix("data.") for index in inputs}
    item, resolved = items.of_job(table, mapping, question, data, table.find("id"))
    resolved = table.resolve(
        resolved,
        worker=table.find("completed_by", "annotator"),
        time=table.find("created_at"),
        assignment=table.find("annotation_id"),
        seconds=table.find("lead_time"),
    )
    result = items.one_vote_a_row(table, "Label Studio annotations", item, question, names, resolved)
    if stored := re.fullmatch(r"(?:.*/)?([^/]+?)(?:\.zip)?/[0-9]+(?:\.json)?", table.name):
        # Cloud storage has a file for each task, named by its number. Together they are one synset.
        result.title = stored[1]
    if (state := table.find("skipped")) is not None:
        result.skip(state)
    return replace(result, numbers_work=True)


def _annotations(table: Table) -> Table:
    """A row for each annotation. Drafts and predictions are under other keys, and so are left out."""
    listed = table.find("annotations", "completions")

    def flatten(number: int, row: Record) -> Iterator[Record]:
        task = {name.removeprefix("task."): row[name] for name in row if listed is not None or "." in name}
        data = {name: cell for name, cell in task.items() if name.startswith("data.") or name == "id"}
        annotations: Any
        if listed is None:
            worker = row.get("completed_by.id") or row.get("completed_by.email") or row.get("completed_by")
            result = table.json(number, "result", row.get("result", ""))
            annotations = [row | {"completed_by": worker, "result": result}]
        else:
            annotations = table.json(number, "annotations", row.get(table.columns[listed], ""))
        if not annotations or not isinstance(annotations, list):
            yield data | {"completed_by": "", "skipped": "not annotated"}
            return
        for annotation in annotations:
            if isinstance(annotation, dict):
                yield data | _annotation(annotation)

    return table.reshaped(flatten)


def _annotation(annotation: dict[str, Any]) -> dict[str, str]:
    worker = annotation.get("completed_by")
    if isinstance(worker, dict):
        worker = worker.get("id") or worker.get("email")
    record = {
        "completed_by": as_cell(annotation.get("created_username") if worker is None else worker),
        "annotation_id": as_cell(annotation.get("id")),
        "created_at": as_cell(annotation.get("created_at")),
        "lead_time": as_cell(annotation.get("lead_time")),
    }
    if "true" in (as_cell(annotation.get(name)) for name in ("was_cancelled", "skipped")):
        return record | {"skipped": "cancelled"}
    results = annotation.get("result")
    for result in results if isinstance(results, list) else ():
        value = result.get("value") if isinstance(result, dict) else None
        if not isinstance(value, dict) or isinstance(value.get("text"), list):
            continue
        name = as_cell(result.get("from_name")).strip() or "choices"
        record[f"result.{name}"] = as_cell(_answer(value))
    return record


def _answer(value: dict[str, Any]) -> Any:
    """A value with more in it, such as x and y, is about a region and not about the image."""
    if list(value) == ["taxonomy"] and isinstance(paths := value["taxonomy"], list):
        return [" / ".join(map(as_cell, path)) for path in paths if isinstance(path, list)]
    return next(iter(value.values())) if list(value) in (["choices"], ["rating"], ["number"]) else [value]


def _flat_answer(cell: str) -> str:
    """The flat exports write a single choice as text, and any other result as a list of its one value."""
    with suppress(ValueError):
        if re.match(r"""\[\s*\{\s*["'](rating|taxonomy|number|choices)""", cell):
            (value,) = parse_cell(cell)
            return as_cell(_answer(value))
    return cell


def _flat_columns(table: Table, mapping: Mapping) -> tuple[list[int], list[Question]]:
    """The flat exports don't say which columns are data and which are answers."""
    others = [index for index, name in enumerate(table.keys) if name and name not in _OWN]
    others = [index for index in others if not table.columns[index].startswith("annotator.")]
    questions = {}
    for index in others:
        if not table.columns[index].endswith(".choices") or table.lookup(table.columns[index][:-8]) is None:
            # JSON-MIN writes one tick as text, and several as {"choices": […]}.
            several = table.lookup(table.columns[index] + ".choices")
            cells = translated(first_filled([index] if several is None else [index, several]), _flat_answer)
            questions[index] = Question(table.columns[index].removesuffix(".choices"), {0: cells})
    fit = [i for i in questions if not fault(table, questions[i]) and items.picture_rank(table, i) < 2]
    task = table.find("id")
    # A task's data is the same for all its annotators.
    differing = [i for i in questions if task is not None and items.recurring(table, [task], i)]
    disputed = [i for i in fit if i in differing]
    if mapping.asked:
        chosen = choose(table, list(questions.values()), mapping)[0].name.partition("=")[0]
        answers = [*disputed, *(i for i, question in questions.items() if question.name == chosen)]
    else:
        # Tasks are often uploaded with a `label` or `category` of their own, so such a name shows nothing.
        wrapped = {i for i in fit if any(_flat_answer(cell) != cell for cell in table.values(i))}
        marked = [i for i in fit if table.keys[i] == "choice" or i in wrapped]
        recurring = [i for i in fit if table.distinct(i) < max(5, table.distinct(task or 0))]
        answers = disputed or marked or recurring or fit
        if len(answers) > 1:
            raise table.ask("It has several questions.", "question", [questions[i].name for i in answers])
        if unread := [questions[i].name for i in fit if i not in answers]:
            table.notes.append(f"Taken for the tasks' data, not for answers: {', '.join(unread[:10])}.")
    answers = sorted(set(answers))
    inputs = [i for i in questions if i not in answers and i not in differing]
    return inputs, [questions[i] for i in answers or questions]
