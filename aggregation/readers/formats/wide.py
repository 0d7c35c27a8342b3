"""The wide table: a row per image and a column per worker, or the other way round."""

import re
from collections import defaultdict
from dataclasses import replace

from aggregation.choices import fold
from aggregation.readers import items
from aggregation.readers.cells import TOTALS, gap_test, whole_number
from aggregation.readers.chunks import column, constant, joined, translated
from aggregation.readers.contract import quoted
from aggregation.readers.formats import wide_columns, wide_shapes, wide_tags
from aggregation.readers.formats.wide_columns import GAPS, Questions, likely_questions
from aggregation.readers.mapping import Mapping
from aggregation.readers.names import is_picture, is_question, is_time, key, names_image
from aggregation.readers.plan import UNASKED, Plan, Slot, mostly
from aggregation.readers.questions import BETWEEN, Boxes, Question, list_mark
from aggregation.readers.table import ROW_NUMBER, Table

#: The marks and remarks that a quiz has beside each question.
_FORM_OWN = re.compile(r"(?i)\[(score|feedback)\]$|^(points|feedback) - |^(total )?(score|points)$")
#: What a user calls a table's question where its columns name none.
_UNNAMED = "answer"

claims = wide_shapes.is_wide


def plan(table: Table, mapping: Mapping) -> Plan:
    pairs = [] if mapping.raters else wide_shapes.pairs(table)
    turned = wide_shapes.is_turned(table, mapping, bool(pairs))
    if stray := mapping.label or (mapping.image or mapping.raters if turned else mapping.worker):
        rows = "worker" if turned else "image"
        raise table.refusal(f"With a row per {rows}, no column such as {quoted(stray)} can be stated.")
    table, keys = _keyed(table, mapping, turned)
    resolved = table.resolve(
        mapping,
        worker=keys[0] if turned else None,
        time=table.spare("time", keys),
        status=None,
        assignment=None,
        seconds=None,
        synset_column=table.spare("synset_column", keys),
        truth=None if turned else table.spare("truth", keys),
        picture=None if turned else table.spare("picture", keys),
    )
    taken = [*keys, *map(table.columns.index, resolved.detail_columns)]
    asked = _questions(table, taken, mapping, turned) if keys else {}
    if not any(asked.values()):
        raise table.not_votes("No columns hold workers' answers.")
    wanted, option = mapping.question or "", ""
    if key(wanted) not in map(key, asked):
        wanted, _, option = wanted.partition("=")
    names, boxes = wide_tags.boxes(table, asked, turned) if mapping.tags else ({}, {})
    if boxes:
        questions, taken = [], [*taken, *(index for own in asked.values() for index in own)]
    else:
        question = _choose(table, asked, wanted)
        names, resolved = asked[question], replace(resolved, question=mapping.question or question or None)
        questions = [name or _UNNAMED for name in asked] if len(asked) > 1 else []
    voting = list(names)
    if not (mapping.format or mapping.layout or mapping.raters or boxes):
        wide_shapes.check_not_counts(table, voting)
    _check_gaps(table, voting, mapping)
    if not (mapping.image or turned or table.playing("image")):
        table.notes.append(f"No column is named as the image's, so {table.columns[keys[0]]} was taken.")
    used = {*taken, *voting, *(worker for worker, _ in pairs)}
    if unread := [name for i, name in enumerate(table.columns) if i not in used and table.values(i)]:
        table.notes.append(f"These columns were not read as votes: {', '.join(unread[:20])}.")
    cells, options = _cells(table, voting, boxes, mapping)
    if option:
        if table.is_small and fold(option) not in map(fold, options):
            raise table.ask(f"No answer is {quoted(option)}.", "question", [f"{wanted}={o}" for o in options])
        cells = cells.about(option)
    answers = [cells.answers(index, mapping) for index in voting]

    row_key = translated(joined(keys), lambda text: "" if text in TOTALS else text)
    headings = [constant(name) for name in names.values()]
    if turned:
        slots = [Slot(image, said, worker=row_key) for image, said in zip(headings, answers, strict=True)]
        rows, columns = "worker", "columns of images"
    else:
        workers = [column(worker) for worker, _ in pairs] or headings
        known = table.getter(resolved.picture), table.getter(resolved.truth)
        slots = [Slot(row_key, said, 0, who, *known) for who, said in zip(workers, answers, strict=True)]
        rows, columns = "image", "pairs of a worker and an answer" if pairs else "columns of workers"
        resolved = replace(resolved, image=items.image_field(table, keys))
    layout = (
        f"A wide table: a row per {rows} in {items.names_of(table, keys)}, and {len(voting):,} {columns}."
    )
    return Plan(table, layout, slots, resolved, questions, options=options, is_homemade=not turned)


def _cells(table: Table, voting: list[int], boxes: Boxes, mapping: Mapping) -> tuple[Question, list[str]]:
    """The voting columns as the parts of one question, with their gaps marked, and the labels in them."""
    cells = Question("", {index: column(index) for index in voting}, boxes=boxes)
    cells.separator = list_mark(cells.sample(table), mapping) or BETWEEN
    options = [label for label in cells.options(table) if label == "-" or label not in GAPS]
    is_gap = gap_test(mapping, GAPS - {"-"} if "+" in options else GAPS)
    if mapping.tags:
        return wide_tags.answers(table, cells, mapping, is_gap), options
    return cells.translated(lambda cell: UNASKED if is_gap(cell) else cell), options


def _keyed(table: Table, mapping: Mapping, turned: bool) -> tuple[Table, list[int]]:
    """The columns that say whose or what each row is. Where none does, the table gets one of row numbers."""
    stated = [mapping.worker] if turned and mapping.worker else mapping.image_columns
    if ROW_NUMBER in stated or (not stated and wide_shapes.is_matrix(table)):
        keys = []
    elif stated:
        keys = [table.named(name, "worker" if turned else "image") for name in stated]
    else:
        keys = wide_shapes.row_workers(table) if turned else []
        keys = keys or ([0] if table.is_map else wide_shapes.key_column(table))
        if keys and mapping.raters and table.columns[keys[0]] in ",".join(mapping.raters).split(","):
            keys = []
    if not keys and (mapping.layout or mapping.raters or ROW_NUMBER in stated):
        return table.numbered(), [len(table.columns)]
    # A first column that was taken for want of a named one may be an age or a date.
    is_guess = turned and keys == [0] and not (stated or mapping.layout or table.playing("worker"))
    if is_guess and table.distinct(0) < 0.9 * len(table.sample):
        others = [name for name in table.columns if not (names_image(name) or is_question(name))]
        problem = "The columns are images, and it is not clear which one names the worker."
        raise table.ask(problem, "worker", others)
    return table, keys


def _questions(table: Table, taken: list[int], mapping: Mapping, turned: bool) -> Questions:
    """Question → column → its worker, or its image in a table that is turned."""
    every = {"": wide_columns.named(table, [index for index in table.indices if index not in taken])}
    if not mapping.raters and (pairs := wide_shapes.pairs(table)):
        return {"": wide_columns.named(table, [answer for _, answer in pairs])}
    if table.is_map and not (mapping.raters or turned):
        return every
    if turned:
        voting = list(every[""]) if table.is_map else wide_columns.voting(table, taken)
        found = (
            wide_columns.tag_columns(table, voting, mapping)
            or wide_columns.paired_names(table, voting)
            or _form_questions(table, voting)
        )
        found = found if len(found) > 1 or mapping.question else {"": found.popitem()[1]}
    else:
        found = wide_columns.raters(table, taken, mapping)
    return every if not any(found.values()) and (mapping.format or mapping.layout) else found


def _check_gaps(table: Table, voting: list[int], mapping: Mapping) -> None:
    """Snorkel writes -1 for no vote, and surveys -99. On a scale from -1 to 1 it is a choice."""
    said = {whole_number(cell) or cell for index in voting for cell in set(table.sample[index])}
    negative = [cell for cell in said if cell.startswith("-") and cell not in GAPS]
    if mapping.no_vote or len(negative) != 1 or negative[0] in (mapping.answers or ()):
        return
    is_numbers = len(others := said - GAPS - {*negative}) > 1 and all(map(str.isdecimal, others))
    if re.fullmatch("-9+", negative[0]) or (negative == ["-1"] and is_numbers and said.isdisjoint(GAPS)):
        raise table.ask(f"{negative[0]} may be a choice, or mean no vote.", "no_vote", [*negative, ""])


def _form_questions(table: Table, voting: list[int]) -> dict[str, dict[int, str]]:
    """Question → column → image, where the same words are asked of several images: "Which animal? [a.jpg]"."""
    found: dict[str, dict[int, str]] = defaultdict(dict)
    for index in voting:
        name = table.columns[index]
        grid = re.fullmatch(r"(?s)(.*?) ?\[([^[]+)\]", name)
        words = re.sub(r" \(\d+\)$|\d+", "", grid[1] if grid else name)
        if not _FORM_OWN.search(name) and not mostly(is_time, table.values(index)):
            found[" ".join(w for w in words.split() if not is_picture(w))][index] = grid[2] if grid else name
    repeated = {words: images for words, images in found.items() if len(images) > 1}
    if sum(map(len, repeated.values())) <= len(voting) / 2 or not any(" " in words for words in found):
        return {"": {index: table.columns[index] for images in found.values() for index in images}}
    # Then what is asked once is about the person, such as an age or a consent.
    for words, images in repeated.items():
        if len(set(images.values())) < len(images):
            repeated[words] = {index: table.columns[index] for index in images}
    return repeated


def _choose(table: Table, questions: Questions, wanted: str) -> str:
    likely = likely_questions(table, questions)
    if wanted:
        likely = [name for name in questions if key(name or _UNNAMED) == key(wanted)]
        if not likely and list(questions) == [""]:
            raise table.refusal(f"This wide table has one question, and none called {quoted(wanted)}.")
    if len(likely) != 1:
        names = [name or _UNNAMED for name in questions]
        problem = "Each worker has columns for several questions." + wide_columns.or_tags(table, questions)
        raise table.ask(problem, "question", names)
    return likely[0]
