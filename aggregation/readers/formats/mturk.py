"""Mechanical Turk batch results, from the requester's site or the command-line tools."""

import re
from collections import defaultdict
from dataclasses import replace

from aggregation.errors import InputError
from aggregation.readers import items, tags
from aggregation.readers.cells import BLANKS, status_of
from aggregation.readers.contract import ask, quoted
from aggregation.readers.formats.mturk_fields import (
    as_yes_or_no,
    fields,
    input_families,
    merged,
    with_buttons,
    with_slots,
)
from aggregation.readers.formats.mturk_tables import (
    shown_pictures,
    with_form_unpacked,
    with_lists_as_slots,
    without_echoes,
)
from aggregation.readers.mapping import Mapping
from aggregation.readers.names import NAMED_SLOTS, key, numbered
from aggregation.readers.plan import (
    UNASKED,
    Getter,
    Plan,
    Slot,
    column,
    constant,
    joined,
    optional,
    resolve,
    translated,
)
from aggregation.readers.questions import Question, choose, fault
from aggregation.readers.synsets import synset_column
from aggregation.readers.table import Table

_TIMES = ("SubmitTime", "AssignmentSubmitTime", "AcceptTime", "AssignmentAcceptTime")


def _marks(table: Table) -> str:
    """Databases and R replace the dot in Answer.x."""
    renamed = table.find("HITId", "AssignmentId", "WorkerId") is not None and items.prefixed(
        table, "input", "_ "
    )
    return "_ " if renamed and not items.prefixed(table, "answer", ".") else "."


def claims(table: Table) -> bool:
    if items.prefixed(table, "answer", _marks(table)):
        return True
    return bool(items.prefixed(table, "input", ".")) and not table.playing("label")


def plan(table: Table, mapping: Mapping) -> Plan:
    _check_not_shifted(table)
    marks = _marks(table)
    table = with_lists_as_slots(with_form_unpacked(table, marks[0]), marks)
    inputs, answers = (items.prefixed(table, prefix, marks) for prefix in ("input", "answer"))
    if not inputs and (shown := shown_pictures(table, answers)):
        others = {index: name for index, name in answers.items() if index not in shown}
        if not all(fault(table, field) for field in fields(table, others)):
            inputs, answers = shown, others
            name = table.columns[min(shown)]
            table.notes.append(f"There are no Input columns, so {name} was taken for what the page showed.")
    hit = table.find("HITId")
    resolved = resolve(
        table,
        mapping,
        worker=table.spare("worker"),
        time=table.find(*_TIMES),
        assignment=table.find("AssignmentId"),
        status=table.find("AssignmentStatus", "Status"),
        seconds=table.find("WorkTimeInSeconds"),
    )
    if not (resolved.worker or mapping.worker_per_file):
        raise InputError(f"{table.name}: It has no worker column (WorkerId), so no vote has a worker.")

    questions = without_echoes(table, fields(table, answers), inputs)
    family = _family(table, inputs, mapping.image) if isinstance(mapping.image, str) else None
    by_hit = hit is not None and [table.lookup(name) for name in mapping.image_columns] == [hit]
    if not inputs:
        questions = _without_inputs(table, questions, hit)
    elif family or by_hit or not mapping.image:
        questions = with_slots(table, questions, inputs, family)
    question, names = choose(table, questions if mapping.tags else with_buttons(table, questions), mapping)
    if question.rivals and not mapping.image:
        raise ask(table.name, "Several numbered inputs could be the images.", "image", question.rivals)
    if question.kind == "bare checkbox":
        question = as_yes_or_no(question)
    resolved, options = replace(resolved, question=question.name), question.options(table)
    if mapping.tags:
        question = tags.as_tags(table, question, mapping)

    if question.inputs and not by_hit:
        slots, layout, resolved = _slots(table, question, inputs, resolved)
    elif question.kind == "items" and not mapping.image:
        slots, layout = _named_items(question, mapping), f"the item is in each column's name, {question.name}"
    else:
        slots, layout, resolved = _one_item(table, question, inputs, hit, mapping, resolved)
    if resolved.synset_column:
        layout += f", with a synset for each {resolved.synset_column}"
    title = table.find("Title")
    if title is not None and not mapping.synset and resolved.synset_column is None:
        table.ask_if_varied(title, "The rows have several titles, which may be several jobs.")
    titles = [] if title is None else table.values(title)
    layout = f"Mechanical Turk batch results: {layout}."
    result = Plan(table, layout, slots, resolved, names, question.choices, min(titles, default=""))
    return replace(result, options=options)


def _check_not_shifted(table: Table) -> None:
    if (time := table.find(*_TIMES)) is None:
        return
    for number, cell in zip(table.sample.numbers, table.sample[time], strict=True):
        if cell and status_of(cell) is not None:
            raise table.error(
                number,
                f"{table.columns[time]} holds the status {quoted(cell)}, so the columns have shifted. A spreadsheet "
                "does that when it splits a cell: use the original download, or move the cells back.",
            )


def _family(table: Table, inputs: dict[int, str], wanted: str | None) -> str | None:
    """The numbered inputs that a user means by Input.imageN."""
    if not wanted or table.lookup(wanted) is not None:
        return None
    return next(
        (name for name in input_families(inputs) if key(wanted) in (key(name), key(f"input{name}"))), None
    )


def _slots(
    table: Table, question: Question, inputs: dict[int, str], mapping: Mapping
) -> tuple[list[Slot], str, Mapping]:
    def per_slot(field: str) -> dict[int, Getter | None]:
        wanted = getattr(mapping, field)
        if not (name := _family(table, inputs, wanted)):
            return dict.fromkeys(question.inputs, column(table.named(wanted, field)) if wanted else None)
        family = input_families(inputs)[name]
        own = {number: numbered(inputs[index]) for number, index in question.inputs.items()}
        return {
            n: column(family[found[1]]) if found and found[1] in family and n < NAMED_SLOTS else None
            for n, found in own.items()
        }

    pictures, truths = per_slot("picture"), per_slot("truth")
    slots = [
        Slot(column(index), question.answers(n, mapping), n, picture=pictures[n], truth=truths[n])
        for n, index in question.inputs.items()
    ]
    images = list(question.inputs.values())
    single = _single(inputs, question)
    varied = [i for i in single if items.picture_rank(table, i) == 3 and items.distinct(table, [i]) > 1]
    if len(varied) == 1 and not any(items.picture_rank(table, index) for index in images):
        # The slots are words about one picture.
        picture = column(varied[0])
        slots = [
            replace(slot, image=_about(picture, slot.image), picture=slot.picture or picture)
            for slot in slots
        ]
        item = items.names_of(table, [varied[0], images[0]])
        layout = f"{len(images)} items a HIT, such as {item}, each with its answer in {question.name}"
        return slots, layout, mapping
    synset = synset_column(table, question, single, images, mapping)
    mapping = resolve(table, mapping, synset_column=synset)
    span = f"{len(images)} images a HIT, from {table.columns[images[0]]} on"
    if question.kind == "grid":
        return slots, f"a grid of {span}; those listed in {question.name} are yes and the others no", mapping
    return slots, f"{span}, each with its answer in {question.name}", mapping


def _about(picture: Getter, word: Getter) -> Getter:
    """The key of both, and none for an empty slot."""
    both = joined([picture, word])
    return lambda chunk: [said and item for said, item in zip(word(chunk), both(chunk), strict=True)]


def _one_item(
    table: Table,
    question: Question,
    inputs: dict[int, str],
    hit: int | None,
    given: Mapping,
    mapping: Mapping,
) -> tuple[list[Slot], str, Mapping]:
    item = items.item_columns(table, given, list(inputs), hit)
    spare = {index: name for index, name in inputs.items() if index not in item}
    found = resolve(
        table,
        mapping,
        picture=items.picture_column(table, item, list(inputs)) if len(question.parts) == 1 else None,
        truth=items.truth_column(table, spare, question.options(table)),
        synset_column=synset_column(table, question, _single(inputs, question), item, mapping),
    )
    mapping = replace(found, image=items.image_field(table, item))
    key_parts = [column(index) for index in item]
    name = items.names_of(table, item)
    if len(question.parts) > 1:
        slots = [
            Slot(joined([*key_parts, constant(str(n))]), question.answers(n, mapping), n)
            for n in question.parts
        ]
        return (
            slots,
            f"{name} and the slot's number make the item, and {question.name} is the answer",
            mapping,
        )
    (number,) = question.parts
    slot = Slot(
        joined(key_parts),
        question.answers(number, mapping),
        picture=optional(table, mapping.picture),
        truth=optional(table, mapping.truth),
    )
    return [slot], f"one image a HIT in {name}, with its answer in {question.name}", mapping


def _single(inputs: dict[int, str], question: Question) -> dict[int, str]:
    """The inputs that belong to no slot."""
    slotted = {index for family in input_families(inputs).values() for index in family.values()}
    slotted.update(question.inputs.values())
    return {index: name for index, name in inputs.items() if index not in slotted}


def _without_inputs(table: Table, found: list[Question], hit: int | None) -> list[Question]:
    """With no Input columns, a number in the answers' names is the item's own id, or else a slot."""
    groups: dict[tuple[str, str], dict[str, Question]] = defaultdict(dict)
    questions = []
    for field in found:
        name = field.aliases[0]
        match = re.fullmatch(r"()([^_]*[0-9][^_]*)(_.+)", name) if name[0].isdigit() else None
        if match := match or re.fullmatch(r"(\D*)([0-9]+)(.*)", name, re.DOTALL):
            groups[match[1], match[3]][match[2]] = field
        else:
            questions.append(field)
    hits = table.sample[hit] if hit is not None else [str(n) for n in table.sample.numbers]
    for (before, after), members in groups.items():
        if len(members) == 1:
            questions += members.values()
            continue
        # A slot is filled in most HITs, and an item only in those that showed it.
        shown = sum(
            len({h for h, cell in zip(hits, field.parts[0](table.sample), strict=True) if cell not in BLANKS})
            for field in members.values()
        )
        if shown <= len(members) * len(set(hits)) / 2 or not all(
            n.isdecimal() and len(n) < 4 for n in members
        ):
            question = merged(f"{before}<id>{after}", dict(enumerate(members.values())), {})
            questions.append(replace(question, kind="items", items=list(members)))
        else:
            questions.append(merged(f"{before}N{after}", {int(n): f for n, f in members.items()}, {}))
    return questions


def _named_items(question: Question, mapping: Mapping) -> list[Slot]:
    return [
        Slot(constant(item), translated(question.answers(n, mapping), lambda cell: cell or UNASKED))
        for n, item in enumerate(question.items)
    ]
