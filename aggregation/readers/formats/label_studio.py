"""Label Studio's exports: full JSON, one annotation a file, and the flat JSON-MIN and CSV."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

from aggregation.readers import items
from aggregation.readers.contract import NotVotes, ask
from aggregation.readers.json_text import parse_cell
from aggregation.readers.mapping import Mapping
from aggregation.readers.plan import Plan, column, resolve, skipping, translated
from aggregation.readers.questions import Question, choose, fault, first_filled
from aggregation.readers.records import as_cell
from aggregation.readers.synsets import synset_column
from aggregation.readers.table import Table

_OWN = {"id", "annotator", "annotationid", "createdat", "updatedat", "leadtime", "agreement", "state"}


def _is_flat(table: Table) -> bool:
    return all(table.find(name) is not None for name in ("annotator", "annotation_id", "lead_time"))


def claims(table: Table) -> bool:
    tasks = table.find("annotations", "completions") is not None and items.prefixed(table, "data")
    single = table.find("result") is not None and items.prefixed(table, r"task\.data")
    return bool(tasks or single) or _is_flat(table)


def plan(table: Table, mapping: Mapping) -> Plan:
    if _is_flat(table):
        inputs, questions = _flat_columns(table, mapping)
    else:
        table = _annotations(table)
        inputs = list(items.prefixed(table, "data"))
        questions = [
            Question(name, {0: column(index)}, [table.columns[index]])
            for index, name in sorted(items.prefixed(table, "result").items(), key=lambda item: item[1])
        ]
    if not questions:
        raise NotVotes(f"{table.name}: It has no class answers: no annotation has a choice or a rating.")
    question, names = choose(table, questions, mapping)
    item = items.item_columns(table, mapping, inputs, table.find("id"))
    data = {index: table.columns[index].removeprefix("data.") for index in inputs}
    resolved = resolve(
        table,
        replace(mapping, question=question.name),
        worker=table.find("completed_by", "annotator"),
        time=table.find("created_at"),
        assignment=table.find("annotation_id"),
        seconds=table.find("lead_time"),
        picture=items.picture_column(table, item, inputs),
        truth=None,
        synset_column=synset_column(table, question, data, item, mapping),
    )
    result = items.one_vote_a_row(table, "Label Studio annotations", item, question, names, resolved)
    if stored := re.fullmatch(r"(?:.*/)?([^/]+?)(?:\.zip)?/[0-9]+(?:\.json)?", table.name):
        # Cloud storage has a file for each task, named by its number. Together they are one synset.
        result.title = stored[1]
    if (state := table.find("skipped")) is not None:
        result.slots[0].answer = skipping(result.slots[0].answer, state, str)
    return replace(result, numbers_work=True)


def _annotations(table: Table) -> Table:
    """A row for each annotation. Drafts and predictions are under other keys, and so are left out."""
    listed = table.find("annotations", "completions")

    def flatten(number: int, row: dict[str, str]) -> Iterator[dict[str, str]]:
        task = {
            name.removeprefix("task."): cell
            for name, cell in row.items()
            if listed is not None or "." in name
        }
        data = {name: cell for name, cell in task.items() if name.startswith("data.") or name == "id"}
        annotations: Any
        if listed is None:
            worker = row.get("completed_by.id") or row.get("completed_by.email") or row.get("completed_by")
            annotations = [
                row | {"completed_by": worker, "result": table.json(number, "result", row.get("result", ""))}
            ]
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
        record[f"result.{as_cell(result.get('from_name', 'choices'))}"] = as_cell(_answer(value))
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
    fit = [
        i
        for i, question in questions.items()
        if not fault(table, question) and items.picture_rank(table, i) < 2
    ]
    task = table.find("id")
    # A task's data is the same for all its annotators.
    differing = [i for i in questions if task is not None and items.recurring(table, [task], i)]
    disputed = [i for i in fit if i in differing]
    if mapping.question or mapping.label:
        chosen = choose(table, list(questions.values()), mapping)[0].name.partition("=")[0]
        answers = [*disputed, *(i for i, question in questions.items() if question.name == chosen)]
    else:
        # Tasks are often uploaded with a `label` or `category` of their own, so such a name shows nothing.
        marked = [
            i for i in fit if table.keys[i] == "choice" or any(_flat_answer(v) != v for v in table.values(i))
        ]
        recurring = [
            i for i in fit if items.distinct(table, [i]) < max(5, items.distinct(table, [task or 0]))
        ]
        answers = disputed or marked or recurring or fit
        if len(answers) > 1:
            raise ask(
                table.name, "It has several questions.", "question", [questions[i].name for i in answers]
            )
        if unread := [questions[i].name for i in fit if i not in answers]:
            table.notes.append(f"Taken for the tasks' data, not for answers: {', '.join(unread[:10])}.")
    answers = sorted(set(answers))
    inputs = [i for i in questions if i not in answers and i not in differing]
    return inputs, [questions[i] for i in answers or questions]
