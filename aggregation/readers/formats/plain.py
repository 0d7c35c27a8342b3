"""The plain table: one vote a row."""

from dataclasses import replace

from aggregation.choices import fold
from aggregation.errors import InputError
from aggregation.readers.batches import status_of
from aggregation.readers.contract import NotVotes, ask
from aggregation.readers.formats.nested import unnested
from aggregation.readers.items import distinct, one_vote_a_row, picture_rank
from aggregation.readers.mapping import Mapping
from aggregation.readers.names import CONCEPT, ROLES
from aggregation.readers.plan import Format, Plan, column, first, resolve
from aggregation.readers.questions import FREE_TEXT, Question, choose, fault
from aggregation.readers.synsets import recurs_later
from aggregation.readers.table import Table
from aggregation.readers.times import Clock


def plan(table: Table, mapping: Mapping) -> Plan:
    table = unnested(table)
    worker = _worker(table, mapping)
    question, questions = _question(table, mapping, worker)
    image = _image(table, mapping, {worker, question.inputs[0]})
    used = {*image, worker, question.inputs[0]}
    if not (mapping.question or mapping.label):
        _check_not_the_truth(table, image, question, used)

    def spare(role: str) -> int | None:
        return first([i for i in table.playing(role) if i not in used])

    resolved = resolve(
        table,
        mapping,
        worker=worker,
        time=_time(table, spare("time"), mapping),
        assignment=spare("assignment"),
        status=_status(table, spare("status")),
        seconds=spare("seconds"),
        synset_column=spare("synset_column"),
        truth=_truth(table, spare("truth"), question),
        picture=spare("picture") if spare("picture") is not None else _picture(table, used),
    )
    if question.name in table.columns:
        resolved = replace(resolved, label=question.name)
    else:
        resolved = replace(resolved, question=question.name)
    if not mapping.image and resolved.synset_column is None and not mapping.synset:
        _check_one_question(table, image[0], worker, used)
    slots = spare("slot")
    if slots is not None and not all(value.removesuffix(".0").isdecimal() for value in table.values(slots)):
        slots = None
    result = one_vote_a_row(table, "A table with one vote a row", image, question, questions, resolved)
    return replace(result, slot_column=slots)


def _missing(table: Table, role: str, usual: str, used: set[int]) -> Exception:
    """Ask for a column that has no known name, if the table has any to spare."""
    problem = f"It has no {role} column (such as {usual})."
    named = {i for r in ("image", "worker", "label") for i in table.playing(r)[:1]}
    if len(table.columns) < 3 or not set(range(len(table.columns))) - used - named:
        return NotVotes(f"{table.name}: {problem} Its columns are: {', '.join(table.columns[:30])}.")
    return ask(table.name, problem, role, [name for i, name in enumerate(table.columns) if i not in used])


def _worker(table: Table, mapping: Mapping) -> int:
    if mapping.worker:
        return table.named(mapping.worker, "worker")
    if not (found := table.playing("worker")):
        raise _missing(table, "worker", "worker, worker_id or annotator", set())
    found = [i for i in found if table.values(i)] or found
    # A name and an id for the same people are no ambiguity, also where guests have only the name.
    found.sort(key=lambda i: -len(table.values(i)))
    pairs = [{p for p in zip(table.sample[found[0]], table.sample[i], strict=True) if all(p)} for i in found]
    if any(not len(own) == len(dict(own)) == len({other for _, other in own}) > 0 for own in pairs[1:]):
        raise ask(
            table.name, "Several columns could be the worker.", "worker", [table.columns[i] for i in found]
        )
    return found[0]


def _question(table: Table, mapping: Mapping, worker: int) -> tuple[Question, list[str]]:
    def question(index: int) -> Question:
        # A bar separates ticks only if what it separates are answers in their own right.
        parts = [value.split("|") for value in set(table.values(index))]
        alone = {ticks[0] for ticks in parts if len(ticks) == 1}
        leading = {ticks[0] for ticks in parts if len(ticks) > 1}
        later = {tick for ticks in parts for tick in ticks[1:]}
        ticked = bool(alone & (leading | later) or leading & later)
        return Question(table.columns[index], {0: column(index)}, separator="|" * ticked, inputs={0: index})

    found = table.playing("label")
    found = [i for i in found if table.values(i)] or found
    found = [i for n, i in enumerate(found) if all(table.sample[i] != table.sample[j] for j in found[:n])]
    names = [table.columns[i] for i in found]
    if wanted := mapping.question or mapping.label:
        index = table.lookup(wanted)
        if index is not None:
            return question(index), names
        if mapping.question and "=" in wanted:
            return choose(table, [question(i) for i in range(len(table.columns))], mapping)[0], names
        field = "question" if mapping.question else "label"
        raise ask(table.name, f"There is no column {wanted!r}.", field, table.columns)
    if not found:
        raise _missing(table, "label", "label, vote or answer", {worker})
    if len(found) > 1:
        raise ask(table.name, "Several columns could be the answer.", "question", names)
    only = question(found[0])
    # A column named as the answer is one, however long its choices' names are.
    return (only, names) if fault(table, only) == FREE_TEXT else choose(table, [only], mapping)


def _image(table: Table, mapping: Mapping, used: set[int]) -> list[int]:
    if mapping.image:
        return [table.named(name, "image") for name in mapping.image_columns]
    found = [i for i in table.playing("image") if i not in used]
    found = [i for i in found if table.values(i)] or found
    if not found:
        found = [i for i in range(len(table.columns)) if i not in used and picture_rank(table, i) == 3]
        if len(found) != 1:
            raise _missing(table, "image", "image, item, task or url", used)
    # A `task` that names the job, beside the `url` that names the image.
    finest = max(found, key=lambda i: distinct(table, [i]))
    if distinct(table, [found[0]]) < distinct(table, [finest]) and table.keys[found[0]] != "image":
        names = [table.columns[i] for i in found]
        raise ask(table.name, "Several columns could be the image.", "image", names)
    return found[:1]


def _picture(table: Table, used: set[int]) -> int | None:
    found = [i for i in range(len(table.columns)) if i not in used and picture_rank(table, i) == 3]
    return found[0] if len(found) == 1 else None


def _time(table: Table, index: int | None, mapping: Mapping) -> int | None:
    """`time` and `timestamp` must be times. A column that only sounds like one is used if it can be."""
    if index is None or mapping.time is not None or table.keys[index] in ROLES["time"][0]:
        return index
    try:
        Clock(table, index, mapping).read(table.sample[index], lambda row: row)
    except InputError:
        table.notes.append(f"{table.columns[index]} holds no clear times, so the votes have none.")
        return None
    return index


def _truth(table: Table, index: int | None, question: Question) -> int | None:
    """A `gold` column may only say whether the image is a test."""
    if index is None:
        return None
    truths, answers = set(map(fold, table.values(index))), set(map(fold, question.options(table)))
    return None if truths and truths <= {"true", "false", "0", "1"} and truths.isdisjoint(answers) else index


def _status(table: Table, index: int | None) -> int | None:
    """A column of that name may be about something else."""
    if index is None or not table.values(index) or any(status_of(v) is not None for v in table.values(index)):
        return index
    table.notes.append(f"{table.columns[index]} does not say approved or rejected, so every vote counts.")
    return None


def _check_not_the_truth(table: Table, image: list[int], question: Question, used: set[int]) -> None:
    """A `label` may be the image's known class, beside a column with what each worker said."""
    label, images = question.inputs[0], distinct(table, image)
    if len(table.sample) < images + 5 or distinct(table, [*image, label]) > images:
        return
    said = set(map(fold, table.values(label)))
    rivals = [
        table.columns[index]
        for index in range(len(table.columns))
        if index not in used
        and len(values := set(map(fold, table.values(index)))) > 1
        and len(values & said) > max(1, len(values) / 2)
        and distinct(table, [*image, index]) > images
    ]
    if rivals:
        problem = f"Workers never differ in {question.name}, so it may hold the truth and not their answers."
        raise ask(table.name, problem, "question", [*rivals, question.name])


def _check_one_question(table: Table, image: int, worker: int, used: set[int]) -> None:
    """Answers to several questions, a row each, would pass for one worker's repeats."""
    for index, name in enumerate(table.keys):
        if index in used or not (
            name in ("question", "questionid", "task", "group") or CONCEPT.fullmatch(name)
        ):
            continue
        several = distinct(table, [image, worker, index]) > 1.5 * distinct(table, [image, worker])
        if several or recurs_later(table, [image, worker], index):
            problem = f"Workers answer on one image under several values of {table.columns[index]}."
            raise ask(table.name, problem, "synset_column", [table.columns[index], ""])


FORMAT = Format("table", lambda table: True, plan)
