"""Mechanical Turk batch results, from the requester's site or the command-line tools."""

import re
from collections import defaultdict
from dataclasses import replace

from aggregation.readers import items, tags
from aggregation.readers.cells import BLANKS, status_of
from aggregation.readers.chunks import Getter, column, constant, joined, translated
from aggregation.readers.contract import quoted
from aggregation.readers.formats import mturk_fields, mturk_lists
from aggregation.readers.items import Inputs
from aggregation.readers.mapping import Mapping
from aggregation.readers.names import NAMED_SLOTS, key, numbered
from aggregation.readers.plan import UNASKED, Plan, Slot
from aggregation.readers.questions import Question, choose, fault
from aggregation.readers.table import Table

_TIMES = ("SubmitTime", "AssignmentSubmitTime", "AcceptTime", "AssignmentAcceptTime")


def _marks(table: Table) -> str:
    """Databases and R replace the dot in Answer.x."""
    has_ids = table.find("HITId", "AssignmentId", "WorkerId") is not None
    return "_ " if has_ids and table.prefixed("input", "_ ") and not table.prefixed("answer", ".") else "."


def claims(table: Table) -> bool:
    if table.prefixed("answer", _marks(table)):
        return True
    return bool(table.prefixed("input", ".")) and not table.playing("label")


def plan(table: Table, mapping: Mapping) -> Plan:
    _check_not_shifted(table)
    marks = _marks(table)
    table = mturk_lists.with_lists_as_slots(mturk_lists.with_form_unpacked(table, marks[0]), marks)
    inputs, answers = (table.prefixed(prefix, marks) for prefix in ("input", "answer"))
    if not inputs and (shown := mturk_lists.shown_pictures(table, answers)):
        others = {index: name for index, name in answers.items() if index not in shown}
        if not all(fault(table, field) for field in mturk_fields.fields(table, others)):
            inputs, answers = shown, others
            name = table.columns[min(shown)]
            table.notes.append(f"There are no Input columns, so {name} was taken for what the page showed.")
    hit = table.find("HITId")
    resolved = table.resolve(
        mapping,
        worker=table.spare("worker"),
        time=table.find(*_TIMES),
        assignment=table.find("AssignmentId"),
        status=table.find("AssignmentStatus", "Status"),
        seconds=table.find("WorkTimeInSeconds"),
    )
    if not resolved.has_worker:
        raise table.refusal("It has no worker column (WorkerId), so no vote has a worker.")

    questions = mturk_lists.without_echoes(table, mturk_fields.fields(table, answers), inputs)
    family = _family(table, inputs, mapping.image) if isinstance(mapping.image, str) else None
    by_hit = hit is not None and [table.lookup(name) for name in mapping.image_columns] == [hit]
    if not inputs:
        questions = _without_inputs(table, questions, hit)
    elif family or by_hit or not mapping.image:
        questions = mturk_fields.with_slots(table, questions, inputs, family)
    if not mapping.tags:
        questions = mturk_fields.with_buttons(table, questions)
    question, names = choose(table, questions, mapping)
    if question.rivals and not mapping.image:
        raise table.ask("Several numbered inputs could be the images.", "image", question.rivals)
    if question.kind == "bare checkbox":
        question = mturk_fields.as_yes_or_no(question)
    resolved, options = replace(resolved, question=question.name), question.options(table)
    if mapping.tags:
        question = tags.as_tags(table, question, mapping)

    if question.inputs and not by_hit:
        result = _slots(table, question, inputs, resolved)
    elif question.kind == "items" and not mapping.image:
        result = _named_items(table, question, resolved)
    else:
        item = items.item_columns(table, mapping, list(inputs), hit)
        result = _one_item(table, question, inputs, item, resolved)
    synsets, title = result.mapping.synset_column, table.find("Title")
    if title is not None and not mapping.synset and synsets is None:
        table.ask_if_varied(title, "The rows have several titles, which may be several jobs.")
    each = f", with a synset for each {synsets}" if synsets else ""
    result.layout = f"Mechanical Turk batch results: {result.layout}{each}."
    result.title = "" if title is None else min(table.values(title), default="")
    return replace(result, questions=names, choices=question.choices, options=options)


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


def _family(table: Table, inputs: Inputs, wanted: str | None) -> str | None:
    """The numbered inputs that a user means by Input.imageN."""
    if not wanted or table.lookup(wanted) is not None:
        return None
    families = mturk_fields.input_families(inputs)
    return next((name for name in families if key(wanted) in (key(name), key(f"input{name}"))), None)


def _slots(table: Table, question: Question, inputs: Inputs, mapping: Mapping) -> Plan:
    def per_slot(field: str) -> dict[int, Getter | None]:
        wanted = getattr(mapping, field)
        if not (name := _family(table, inputs, wanted)):
            return dict.fromkeys(question.inputs, column(table.named(wanted, field)) if wanted else None)
        family = mturk_fields.input_families(inputs)[name]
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
    varied = [i for i in items.pictures_in(table, single) if table.distinct(i) > 1]
    if len(varied) == 1 and not any(items.picture_rank(table, index) for index in images):
        # The slots are words about one picture.
        picture = column(varied[0])
        for slot in slots:
            slot.image, slot.picture = _about(picture, slot.image), slot.picture or picture
        item = items.names_of(table, [varied[0], images[0]])
        layout = f"{len(images)} items a HIT, such as {item}, each with its answer in {question.name}"
        return Plan(table, layout, slots, mapping)
    synset = items.synset_column(table, question, single, images, mapping)
    span = f"{len(images)} images a HIT, from {table.columns[images[0]]} on"
    layout = f"{span}, each with its answer in {question.name}"
    if question.kind == "grid":
        layout = f"a grid of {span}; those listed in {question.name} are yes and the others no"
    return Plan(table, layout, slots, table.resolve(mapping, synset_column=synset))


def _about(picture: Getter, word: Getter) -> Getter:
    """The key of both, and none for an empty slot."""
    both = joined([picture, word])
    return lambda chunk: [said and item for said, item in zip(word(chunk), both(chunk), strict=True)]


def _one_item(table: Table, question: Question, inputs: Inputs, item: list[int], mapping: Mapping) -> Plan:
    spare = {index: name for index, name in inputs.items() if index not in item}
    mapping = table.resolve(
        replace(mapping, image=items.image_field(table, item)),
        picture=items.picture_column(table, item, list(inputs)) if len(question.parts) == 1 else None,
        truth=items.truth_column(table, spare, question.options(table)),
        synset_column=items.synset_column(table, question, _single(inputs, question), item, mapping),
    )
    name = items.names_of(table, item)
    if len(question.parts) > 1:
        keys = {n: joined([*item, constant(str(n))]) for n in question.parts}
        slots = [Slot(keys[n], question.answers(n, mapping), n) for n in keys]
        layout = f"{name} and the slot's number make the item, and {question.name} is the answer"
        return Plan(table, layout, slots, mapping)
    (number,) = question.parts
    picture, truth = table.getter(mapping.picture), table.getter(mapping.truth)
    slot = Slot(joined(item), question.answers(number, mapping), picture=picture, truth=truth)
    return Plan(table, f"one image a HIT in {name}, with its answer in {question.name}", [slot], mapping)


def _single(inputs: Inputs, question: Question) -> dict[int, str]:
    """The inputs that belong to no slot."""
    slotted = {index for family in mturk_fields.input_families(inputs).values() for index in family.values()}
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
        are_slots = all(number.isdecimal() and len(number) < 4 for number in members)
        if not are_slots or shown <= len(members) * len(set(hits)) / 2:
            question = mturk_fields.merged(f"{before}<id>{after}", dict(enumerate(members.values())), {})
            questions.append(replace(question, kind="items", items=list(members)))
        else:
            slots = {int(number): field for number, field in members.items()}
            questions.append(mturk_fields.merged(f"{before}N{after}", slots, {}))
    return questions


def _named_items(table: Table, question: Question, mapping: Mapping) -> Plan:
    slots = [
        Slot(constant(item), translated(question.answers(n, mapping), lambda cell: cell or UNASKED))
        for n, item in enumerate(question.items)
    ]
    return Plan(table, f"the item is in each column's name, {question.name}", slots, mapping)
