"""Zooniverse's classification export: one classification a row, with its tasks as JSON."""

import hashlib
import re
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime
from functools import lru_cache
from typing import Any

from aggregation.readers import items
from aggregation.readers.chunks import column, translated
from aggregation.readers.contract import ANSWER_SIZE
from aggregation.readers.mapping import Mapping
from aggregation.readers.plan import NO_ANSWER, SKIP, Plan
from aggregation.readers.questions import Question, choose
from aggregation.readers.records import as_cell
from aggregation.readers.table import Record, Table

_KEPT = ("classification_id", "user_name", "workflow_name", "workflow_version", "created_at", "subject_ids")
_TASK = "annotations."
#: Answers are written in Markdown, and a workflow's later version may add an icon or bold type to the same one.
_MARKUP = (
    (re.compile(r"!\[[^]]*\]\((?:[^()]|\([^()]*\))*\)|<(?:img|br)\b[^>]*>|&nbsp;|^\s*#{1,6}\s"), " "),
    (re.compile(r"\[(?:\+tab\+)?([^]]+)\]\((?:[^()]|\([^()]*\))*\)"), r"\1"),
    (re.compile(r"</?(?:b|i|u|em|strong|span|p|font|small|big)\b[^>]*>"), ""),
    (re.compile(r"(?<!\w)(\*{1,3}|_{1,3}|`)(?![\s*_])(.+?)(?<![\s*_])\1(?!\w)"), r"\2"),
    (re.compile(r"\s+"), " "),
)


def claims(table: Table) -> bool:
    return table.has("annotations") and table.find("subject_ids", "subject_data") is not None


def plan(table: Table, mapping: Mapping) -> Plan:
    #: Column → its workflow, its task's id and the task's wording.
    tasks: dict[str, tuple[str, str, str]] = {}
    flat = _flattened(table, tasks)
    # T0 is the first task of every workflow, and a different question in each.
    several = len({workflow for workflow, _, _ in tasks.values()}) > 1
    questions = [
        Question(
            f"{workflow}: {task}" if several else task,
            {0: translated(column(flat.columns.index(name)), lambda cell: cell or NO_ANSWER)},
            [task, wording, workflow],
        )
        for name, (workflow, task, wording) in sorted(tasks.items())
        if name in flat.columns
    ]
    question, names = choose(flat, questions, mapping)
    item = flat.stated_image(mapping) or [flat.named("subject_ids", "image")]
    resolved = flat.resolve(
        replace(mapping, question=question.name),
        worker=flat.named(mapping.worker or "user_name", "worker"),
        time=flat.find("created_at"),
        assignment=flat.find("classification_id"),
        seconds=flat.find("seconds"),
        picture=items.picture_column(flat, item, list(flat.prefixed("subject"))),
        truth=None,
    )
    result = items.one_vote_a_row(flat, "Zooniverse classifications", item, question, names, resolved)
    # Several yes/no tasks that are read as tags make a question of their own, which has no aliases.
    return replace(result, title=(question.aliases or questions[0].aliases)[2], numbers_work=True)


def _flattened(table: Table, tasks: dict[str, tuple[str, str, str]]) -> Table:
    """Only what votes need: the addresses and browsers of volunteers stay behind."""
    wanted = (*_KEPT, "workflow_id", "annotations", "subject_data", "metadata")
    columns = {name: table.columns[index] for name in wanted if (index := table.find(name)) is not None}

    #: A workflow can be renamed, and a copy can have the name of its original: id → its name here.
    workflows: dict[str, str] = {}

    def workflow_of(cells: dict[str, str]) -> str:
        name = cells.get("workflow_name") or cells.get("workflow_id", "")
        own = cells.get("workflow_id", "").removesuffix(".0")
        if not own:
            return name
        if own not in workflows:
            is_taken = name.casefold() in map(str.casefold, workflows.values())
            workflows[own] = f"{name} ({own})" if is_taken else name
        return workflows[own]

    def flatten(number: int, row: Record) -> Iterator[Record]:
        cells = {name: row.get(own, "").strip() for name, own in columns.items()}
        record = {name: cells[name] for name in _KEPT if name in cells}
        if "user_name" in record:
            record["user_name"] = without_address(record["user_name"])
        record["seconds"] = _seconds(cells.get("metadata", ""))
        workflow = workflow_of(cells)
        for task in _tasks(table.json(number, "annotations", cells.get("annotations", ""))):
            name = f"{_TASK}{workflow}.{as_cell(task['task'])}".strip()
            tasks.setdefault(name, (workflow, as_cell(task["task"]), as_cell(task.get("task_label"))))
            answer = _answer(task.get("value"))
            if record.setdefault(name, answer) != answer:
                record[name] = SKIP + "answered twice"
        subjects = table.json(number, "subject_data", cells.get("subject_data", ""))
        if "subject_ids" not in record:  # Early exports have them only as the keys of subject_data.
            record["subject_ids"] = ";".join(subjects) if isinstance(subjects, dict) else ""
        for subject in subjects.values() if isinstance(subjects, dict) else ():
            if isinstance(subject, dict):
                record |= {f"subject.{k}": as_cell(v) for k, v in subject.items() if isinstance(v, str)}
        yield record

    return table.reshaped(flatten)


def without_address(user: str) -> str:
    """The name of a volunteer who did not sign in ends with the hash of their address."""
    is_guest = user.startswith("not-logged-in-")
    return "anonymous-" + hashlib.sha256(user.encode()).hexdigest()[:12] if is_guest else user


def _tasks(annotations: Any, depth: int = 2) -> Iterator[dict[str, Any]]:
    for task in annotations if isinstance(annotations, list) else ():
        if isinstance(task, dict) and "task" in task:
            # A combo task holds others.
            yield from (depth and list(_tasks(task.get("value"), depth - 1))) or [task]


def _is_wrapped(value: Any) -> bool:
    return isinstance(value, dict) and ("choice" in value or "select_label" in value)


def _answer(value: Any) -> str:
    """Survey and drop-down tasks wrap their choices in objects. A drawing's marks are left as they are."""
    value = [value] if _is_wrapped(value) else value
    if isinstance(value, list) and all(map(_is_wrapped, value)):
        value = [v.get("choice") or v.get("label") or v.get("value") for v in value]
    if isinstance(value, list):
        return as_cell([_plain(one) if isinstance(one, str) else one for one in value])
    return as_cell(_plain(value) if isinstance(value, str) else value)


@lru_cache(maxsize=4096)
def _plain(answer: str) -> str:
    """An answer that is only a picture stays as it is, since nothing else tells it from the others."""
    plain = answer
    for pattern, kept in _MARKUP if len(answer) <= ANSWER_SIZE else ():
        plain = pattern.sub(kept, plain)
    return plain.strip() or answer


def _seconds(metadata: str) -> str:
    stamps = dict(re.findall(r'"(started|finished)_at": ?"([^"]{10,40})"', metadata))
    try:
        started, finished = (datetime.fromisoformat(stamps[name]) for name in ("started", "finished"))
        return str((finished - started).total_seconds())
    except (KeyError, ValueError, TypeError):
        return ""
