"""The plain table: one vote a row."""

import re
from collections import Counter
from dataclasses import replace
from functools import partial

from aggregation.choices import fold
from aggregation.errors import InputError
from aggregation.readers import tags
from aggregation.readers.cells import GAP_WORDS, NO_TICKS, TICKS, meaning
from aggregation.readers.chunks import column
from aggregation.readers.contract import NeedsChoice, ask_for_workers
from aggregation.readers.formats.plain_rows import gathered_tags, unnested
from aggregation.readers.items import one_vote_a_row, pictures_in, recurs_later
from aggregation.readers.mapping import Mapping
from aggregation.readers.names import CONCEPT, ROLE_OF, ROLES, is_picture, key
from aggregation.readers.plan import Plan, mostly
from aggregation.readers.questions import FREE_TEXT, REMARKS, Question, choose, fault, list_mark, of_boxes
from aggregation.readers.table import Table
from aggregation.readers.times import Clock

#: The header of the server's own download of votes.
_OWN = ["synset", "image", "worker", "label", "status", "time", "seconds", "assignment", "picture"]
_STEM = re.compile(r"[^\W_]+[_.:=]+ ?(?=.)|.* \[(?=.*\]$)")
_POOLED = "doccano pools the labels of a project that shares annotations, so they count as one worker's."
#: What a log of trials shows between the pictures.
_NO_TRIAL = re.compile(
    r"(?is)\+|<\w+[ >](?!.*src).*|(fixation|instructions?|welcome|blank|feedback|break|end)[^.]*"
)


def plan(table: Table, mapping: Mapping) -> Plan:
    if table.columns[:9] == _OWN and not (mapping.question or mapping.image or mapping.label or mapping.tags):
        return _downloaded(table, mapping)
    table, is_picked = unnested(table, mapping)
    if is_picked:
        result = plan(table, replace(mapping, question=None))
        return replace(result, mapping=replace(result.mapping, question=mapping.question))
    is_doccano = table.has("id", "label", "comments") and "Comments" in table.columns
    if is_doccano and not (mapping.worker or table.playing("worker")) and mapping.worker_per_file is None:
        mapping = replace(mapping, worker_per_file=True)
        if re.search(r"(^|/)all\.\w+$", table.name):
            table.notes.append(_POOLED)
    worker = _worker(table, mapping)
    question, questions = _question(table, mapping, worker, "#" * is_doccano)
    image = _image(table, mapping, {*worker, *question.inputs.values()})
    keys = [*image, *worker]
    if mapping.tags and not question.boxes and (whole := gathered_tags(table, question, keys, mapping)):
        return plan(*whole)
    used = {*keys, *question.inputs.values()}
    if not (mapping.asked or question.choices):
        _check_not_the_truth(table, image, question, used)
    spare = partial(table.spare, used=used)
    if (picture := spare("picture")) is None:
        # Of a key of several parts, any but the last may be the picture.
        files = pictures_in(table, (i for i in table.indices if i not in used or i in image[:-1]))
        picture = files[0] if len(files) == 1 else None
    resolved = table.resolve(
        mapping,
        worker=worker[0] if worker else None,
        time=_time(table, spare("time"), mapping, keys),
        assignment=spare("assignment"),
        status=spare("status"),
        seconds=spare("seconds"),
        synset_column=spare("synset_column"),
        truth=_truth(table, spare("truth"), question),
        picture=picture,
    )
    if question.name in table.columns:
        resolved = replace(resolved, label=question.name)
    else:
        resolved = replace(resolved, question=question.name)
    if not mapping.image and resolved.synset_column is None and not mapping.synset:
        _check_one_question(table, [image[0], *worker], used)
    slots = spare("slot")
    if slots is not None and not all(value.removesuffix(".0").isdecimal() for value in table.values(slots)):
        slots = None
    result = one_vote_a_row(table, "A table with one vote a row", image, question, questions, resolved)
    (slot,) = result.slots
    if mapping.tags and (shown := table.find("shown", "offered")) is not None and not question.boxes:
        slot.answer = tags.limited(table, slot.answer, column(shown), mapping)
    if mostly(is_picture, slot.image(table.sample)):
        result.skip(slot.image, lambda cell: _NO_TRIAL.fullmatch(cell) and "no picture")
    return replace(result, slot_column=slots, is_homemade=True)


def _downloaded(table: Table, mapping: Mapping) -> Plan:
    """Every label is a choice as it stands."""
    own = dict(zip(["synset_column", *_OWN[1:]], range(len(_OWN)), strict=True))
    resolved = table.resolve(replace(mapping, no_vote=mapping.no_vote or ("",)), truth=None, **own)
    label = Question("label", {0: column(3)})
    result = one_vote_a_row(table, "Crowdweb's own table", [1], label, [], resolved)
    result.slots[0].answer = column(3)
    return replace(result, is_exact=True)


def _missing(table: Table, role: str, usual: str, used: set[int]) -> Exception:
    """Ask for a column that has no known name, if the table has any to spare."""
    problem = f"It has no {role} column (such as {usual})."
    named = {i for r in ("image", "worker", "label") for i in table.playing(r)[:1]}
    others = [index for index in table.indices if index not in used]
    has_spare = len(table.columns) > 2 - (role != "worker" and not used) and not named.issuperset(others)
    # Beside these, a table of images and labels has no column that could name workers.
    is_aside = all(name in ROLE_OF or REMARKS.search(name) for name in table.keys) or table.has("probability")
    if role == "worker" and len(table.columns) > 1 and (not has_spare or (is_aside and len(named) == 2)):
        return ask_for_workers(table.name, problem, has_spare=has_spare)
    if not has_spare:
        return table.not_votes(f"{problem} Its columns are: {', '.join(table.columns[:30])}.")
    hint = "If no column names them, use --worker-per-file or --layout." if role == "worker" else ""
    question = table.ask(problem, role, table.names(others), hint)
    question.may_be_a_list = role == "worker" and not _has_unnamed_workers(table)
    return question


def _has_unnamed_workers(table: Table) -> bool:
    """Whether it has images and labels, and another column that tells several people's votes on an image apart."""
    if not (table.playing("image") and table.playing("label")):
        return False
    keys = [table.playing("image")[0], *table.playing("synset_column")]
    return any(
        table.distinct(index) < len(table.sample) and table.distinct(*keys, index) > table.distinct(*keys)
        for index in table.indices
        if index not in table.playing("label") and not any(re.search(r"\.\d", v) for v in table.values(index))
    )


def _worker(table: Table, mapping: Mapping) -> list[int]:
    """The workers' column, or none in one worker's file."""
    if mapping.has_worker:
        return [table.named(mapping.worker, "worker")] if mapping.worker else []
    if not (found := table.playing("worker")):
        raise _missing(table, "worker", "worker, worker_id or annotator", set())
    found = table.filled(found) or found
    # A name and an id for the same people are no ambiguity, also where guests have only the name.
    found.sort(key=lambda i: -len(table.values(i)))
    pairs = [{p for p in zip(table.sample[found[0]], table.sample[i], strict=True) if all(p)} for i in found]
    if any(not len(own) == len(dict(own)) == len({other for _, other in own}) > 0 for own in pairs[1:]):
        raise table.ask("Several columns could be the worker.", "worker", table.names(found))
    return found[:1]


def _question(
    table: Table, mapping: Mapping, worker: list[int], separator: str
) -> tuple[Question, list[str]]:
    def question(index: int) -> Question:
        mark = separator or list_mark(table.values(index), mapping) or "|" * (index in plural)
        return Question(table.columns[index], {0: column(index)}, separator=mark, inputs={0: index})

    plurals = ("labels", "tags", "tag") if mapping.tags else ("labels", "tags")
    plural = [i for i, name in enumerate(table.keys) if name in plurals]
    found = table.playing("label") or plural
    found = table.filled(found) or found
    found = [i for n, i in enumerate(found) if all(table.sample[i] != table.sample[j] for j in found[:n])]
    names = table.names(found)
    boxes = [] if found or mapping.label else _boxes(table, worker, bool(mapping.tags))
    if wanted := mapping.asked:
        index = table.lookup(wanted)
        if mapping.label and "=" not in wanted and index != table.named(mapping.label, "label"):
            raise table.refusal("The question and the label that were stated are two columns.")
        if index is not None:
            return question(index), names
        if mapping.question and (boxes or "=" in wanted):
            return choose(table, boxes or [question(i) for i in table.indices], mapping)[0], names
        field = "question" if mapping.question else "label"
        raise table.ask(f"There is no column {wanted!r}.", field, table.columns)
    if boxes:
        return choose(table, boxes, mapping)
    if not found:
        raise _missing(table, "label", "label, vote or answer", set(worker))
    if len(found) > 1:
        raise table.ask("Several columns could be the answer.", "question", names)
    only = question(found[0])
    # A column named as the answer is one, however long its choices' names are.
    is_taken = mapping.tags or fault(table, only) == FREE_TEXT
    return (only, names) if is_taken else choose(table, [only], mapping)


def _boxes(table: Table, worker: list[int], as_tags: bool) -> list[Question]:
    """The question that has a column for each choice, if most rows tick one or more, or if it is of tags."""

    def is_box(name: str, cells: list[str]) -> bool:
        marks = TICKS | NO_TICKS | {fold(name)} | (set(map(fold, GAP_WORDS)) if as_tags else set())
        fitting = sum(n for cell, n in Counter(cells).items() if meaning(cell) in marks)
        # A tag may never be ticked, and may be called "object" or "document".
        fits = fitting > 0.8 * len(cells) or (as_tags and not cells)
        is_own = key(name) not in ROLE_OF or (as_tags and fitting and ROLE_OF[key(name)] == "image")
        return bool(fits and is_own and not REMARKS.search(key(name)))

    taken = [*worker, *table.playing("image")[:1]]
    named = {name: i for i, name in enumerate(table.columns) if i not in taken and table.keys[i]}
    columns = {name: i for name, i in named.items() if is_box(name, table.values(i))}
    # Where some are named like label_cat and label_dog, the others are not of this question.
    stems = Counter(found[0] for found in map(_STEM.match, columns) if found)
    stem = next((stem for stem, count in stems.items() if count > max(1, len(columns) / 2)), "")
    options = {name.removeprefix(stem).rstrip("]"): i for name, i in columns.items() if name.startswith(stem)}
    if len(options) < 2:
        return []
    question = of_boxes("/".join(options)[:200], stem, options, TICKS | set(map(fold, columns)))
    question.inputs = dict(enumerate(options.values()))
    is_ticked = sum(map(bool, question.parts[0](table.sample))) > len(table.sample) / 2
    return [question] if as_tags or is_ticked else []


def _image(table: Table, mapping: Mapping, used: set[int]) -> list[int]:
    if mapping.image:
        return table.stated_image(mapping)
    found = [i for i in table.playing("image") if i not in used]
    found = table.filled(found) or found
    if not found:
        found = pictures_in(table, (i for i in table.indices if i not in used))
        if not found and mapping.worker_per_file and (text := table.find("text")) is not None:
            found = [text]
        if len(found) != 1:
            raise _missing(table, "image", "image, item, task or url", used)
    # A `task` that names the job, beside the `url` that names the image.
    finest = max(found, key=lambda i: table.distinct(i))
    if table.distinct(found[0]) < table.distinct(finest) and table.keys[found[0]] != "image":
        raise table.ask("Several columns could be the image.", "image", table.names(found))
    return found[:1]


def _time(table: Table, index: int | None, mapping: Mapping, keys: list[int]) -> int | None:
    """`time` and `timestamp` must be times. A column that only sounds like one is used if it can be."""
    if index is None or mapping.time is not None or table.keys[index] in ROLES["time"][0]:
        return index
    try:
        Clock(table, index, mapping).read(table.sample[index], lambda row: row)
    except InputError as error:
        # Of a worker's repeats on an image, the time says which counts.
        if table.distinct(*keys) < len(table.sample) or recurs_later(table, keys, index):
            if isinstance(error, NeedsChoice):
                raise
            problem = (
                f"{table.columns[index]} holds no clear times, which would say which of a worker's repeats counts. "
                "With no times, the last row does."
            )
            raise table.ask(problem, "time", [""]) from error
        table.notes.append(f"{table.columns[index]} holds no clear times, so the votes have none.")
        return None
    return index


def _truth(table: Table, index: int | None, question: Question) -> int | None:
    """A `gold` column may only say whether the image is a test."""
    if index is None:
        return None
    truths, answers = set(map(fold, table.values(index))), set(map(fold, question.options(table)))
    return None if truths and truths <= {"true", "false", "0", "1"} and truths.isdisjoint(answers) else index


def _check_not_the_truth(table: Table, image: list[int], question: Question, used: set[int]) -> None:
    """A `label` may be the image's known class, beside a column with what each worker said."""
    label, images = question.inputs[0], table.distinct(*image)
    if len(table.sample) < images + 5 or table.distinct(*image, label) > images:
        return
    said = set(map(fold, table.values(label)))
    rivals = [
        table.columns[index]
        for index in table.indices
        if index not in used
        and len(values := set(map(fold, table.values(index)))) > 1
        and len(values & said) > max(1, len(values) / 2)
        and table.distinct(*image, index) > images
    ]
    if rivals:
        problem = f"Workers never differ in {question.name}, so it may hold the truth and not their answers."
        raise table.ask(problem, "question", [*rivals, question.name])


def _check_one_question(table: Table, keys: list[int], used: set[int]) -> None:
    """Answers to several questions, a row each, would pass for one worker's repeats."""
    for index, name in enumerate(table.keys):
        is_topic = name in ("question", "questionid", "task", "group") or CONCEPT.fullmatch(name)
        if index in used or not is_topic:
            continue
        several = table.distinct(*keys, index) > 1.5 * table.distinct(*keys)
        if several or recurs_later(table, keys, index):
            problem = f"Workers answer on one image under several values of {table.columns[index]}."
            raise table.ask(problem, "synset_column", [table.columns[index], ""])
