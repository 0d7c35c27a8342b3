"""Mechanical Turk's Answer columns as the form's fields, and those as questions with their slots."""

import re
from collections import defaultdict
from dataclasses import replace
from functools import partial
from itertools import compress

from aggregation.readers.cells import BLANKS, FALSE, TICKED, TRUE
from aggregation.readers.chunks import Chunk, column, translated
from aggregation.readers.formats.mturk_lists import Families, as_grid
from aggregation.readers.items import Inputs, picture_rank
from aggregation.readers.names import key, numbered, slot_number
from aggregation.readers.plan import NO_YES
from aggregation.readers.questions import BETWEEN, Question, first_filled, of_boxes
from aggregation.readers.table import Table

_BOX_VALUES = TICKED | {"yes", "y", "x", "checked", "selected"}
_CONTROL = re.compile("control|ctrl|gold|check|qc|trap|catch|sentinel|attention|known|^(pos|neg)(?!t)")


def input_families(inputs: Inputs) -> Families:
    families: Families = defaultdict(dict)
    spellings: dict[str, str] = {}
    for index, name in sorted(inputs.items(), key=lambda item: item[1]):
        if found := numbered(name):
            families[spellings.setdefault(key(found[0]), found[0])][found[1]] = index
    return {name: dict(sorted(members.items())) for name, members in families.items() if len(members) > 1}


def fields(table: Table, answers: dict[int, str]) -> list[Question]:
    """One question for each field, with its columns gathered: q.label, q.on, or q.Yes and q.No."""
    texts: dict[str, list[int]] = defaultdict(list)
    boxes: dict[str, dict[str, int]] = defaultdict(dict)
    spellings: dict[str, str] = {}
    for index, name in sorted(answers.items(), key=lambda item: item[1]):
        base, option = _split(name)
        values = {value.casefold() for value in table.values(index)}
        if option.casefold() in ("label", "labels"):
            texts[spellings.setdefault(base.casefold(), base)].append(index)
        elif option and (values <= TRUE | FALSE or values <= {"0", "1"}):
            boxes[spellings.setdefault(base.casefold(), base)][option] = index
        else:
            texts[spellings.setdefault(name.casefold(), name)].append(index)
    found = []
    for base, columns in texts.items():
        name = table.columns[columns[0]] if len(columns) == 1 else f"Answer.{base}"
        aliases = [base, *table.names(columns)]
        question = Question(name, {0: first_filled(columns)}, aliases, separator="|")
        if {value.casefold() for value in question.sample(table)} == {"on"}:
            question = replace(question, kind="bare checkbox")
        found.append(question)
    for base, options in boxes.items():
        if len(options) == 1:
            (index,) = options.values()
            answer = translated(column(index), _box)
            found.append(Question(table.columns[index], {0: answer}, [base], NO_YES, kind="checkbox"))
        else:
            found.append(replace(of_boxes(f"Answer.{base}", base, options), kind="radio"))
    return sorted(found, key=lambda question: question.name.casefold())


def with_buttons(table: Table, questions: list[Question]) -> list[Question]:
    """Radio buttons that each have a name of their own look like checkboxes, of which one is ticked."""
    boxes = {question.aliases[0]: question.parts[0] for question in questions if question.kind == "checkbox"}

    def ticked(chunk: Chunk) -> list[str]:
        rows = zip(*(get(chunk) for get in boxes.values()), strict=True)
        return [BETWEEN.join(compress(boxes, map("yes".__eq__, row))) for row in rows]

    sample = ticked(table.sample) if len(boxes) > 1 else []
    single = sum(bool(cell) and BETWEEN not in cell for cell in sample)
    if single <= 0.9 * len(sample) or len(set(sample)) < 2:
        return questions
    group = Question("Answer." + "/".join(boxes)[:200], {0: ticked}, [], tuple(boxes), BETWEEN, kind="radio")
    return [group, *(replace(q, offered=q.kind != "checkbox") for q in questions)]


def as_yes_or_no(question: Question) -> Question:
    """A browser sends nothing for a box that is not ticked."""
    return question.translated(lambda cell: _box(cell) or "no", choices=NO_YES)


def _split(name: str) -> tuple[str, str]:
    """A field's name and its option, which may hold dots itself: "0.5", "Yes, it is."."""
    if match := re.fullmatch(r"(.+)\.(labels?|on)", name, re.IGNORECASE | re.DOTALL):
        return match[1], match[2]
    base, _, option = name.partition(".")
    while match := re.fullmatch(r"([A-Za-z_][\w-]+)\.(\w.*)", option):
        base, option = f"{base}.{match[1]}", match[2]
    return base, option


def _box(cell: str) -> str:
    return "" if cell in BLANKS else NO_YES[cell.casefold() in TICKED]


def with_slots(table: Table, found: list[Question], inputs: Inputs, family: str | None) -> list[Question]:
    """Gather the fields that ask one question about several images. `family` is the user's choice of those."""
    families = input_families(inputs)
    if family:
        families = {family: families[family]}
    by_key = {key(name): index for index, name in inputs.items()}
    #: A name with N for its number → number → field.
    groups: dict[str, dict[int, Question]] = defaultdict(dict)
    spellings: dict[str, str] = {}
    for field in found:
        if slot := _slot_in(field.aliases[0], families):
            groups[spellings.setdefault(key(slot[0]), slot[0])][slot[1]] = field
    questions = []
    taken = set()
    for name, members in groups.items():
        images, rivals = _images(table, name, sorted(members), families, inputs, chosen=bool(family))
        if images:
            members = {n: field for n, field in members.items() if n in images}
            questions.append(_plainly(table, replace(merged(name, members, images), rivals=rivals)))
            taken |= {field.name for field in members.values()}
    questions = _with_controls(table, questions, inputs)
    # Slots with names, not numbers: Input.left → Answer.left. Controls join the numbered slots beside them.
    said = {option for question in questions for option in question.options(table)}
    named = {
        slot_number(field.aliases[0]): (field, index)
        for field in found
        if field.name not in taken
        and (index := by_key.get(key(field.aliases[0]), -1)) >= 0
        and (
            picture_rank(table, index) > 1
            or (_is_control(table, index, inputs, said) and said.intersection(field.options(table)))
        )
    }
    if named and (len(named) > 1 or questions):
        extra = merged("*", {n: f for n, (f, _) in named.items()}, {n: i for n, (_, i) in named.items()})
        said = set(extra.options(table))
        if host := next((q for q in questions if said & set(q.options(table)) or len(questions) == 1), None):
            _adopt(host, extra, {number: number for number in extra.parts})
        else:
            questions.append(extra)
        taken |= {field.name for field, _ in named.values()}
    rest = [as_grid(table, field, inputs, families) or field for field in found if field.name not in taken]
    return questions + rest


def _adopt(host: Question, other: Question, slots: dict[int, int]) -> None:
    """Make another question's slots the host's, under new numbers."""
    for old, new in slots.items():
        host.parts[new], host.inputs[new] = other.parts[old], other.inputs[old]
        host.boxes = host.boxes | {new: other.boxes[old]} if host.boxes and other.boxes else {}


def _is_control(table: Table, index: int, inputs: Inputs, answers: set[str]) -> bool:
    """Whether an input is named like a test item. One that holds answers is the truth about another."""
    return bool(_CONTROL.search(key(inputs[index]))) and answers.isdisjoint(table.values(index))


def _with_controls(table: Table, questions: list[Question], inputs: Inputs) -> list[Question]:
    """Test images with the same answers, such as Input.controlN, are more slots of the largest question."""
    hosts: list[Question] = []

    def rank(question: Question) -> tuple[bool, int]:
        return bool(_CONTROL.search(key(inputs[min(question.inputs.values())]))), -len(question.inputs)

    for question in sorted(questions, key=rank):
        own, said = set(question.inputs.values()), set(question.options(table))
        for host in hosts:
            if (
                _is_control(table, min(own), inputs, said)
                and own.isdisjoint(host.inputs.values())
                and host.separator == question.separator
                and len(said.intersection(host.options(table))) > len(said) / 2
            ):
                _adopt(host, question, {n: slot_number(table.columns[i]) for n, i in question.inputs.items()})
                break
        else:
            hosts.append(question)
    return sorted(hosts, key=lambda question: question.name.casefold())


def _plainly(table: Table, question: Question) -> Question:
    """Undo what forms put in a slot's value: any word for a ticked box, or the slot's number after the answer."""
    cells = [
        (number, image, "" if cell in BLANKS else cell)
        for number, index in question.inputs.items()
        for image, cell in zip(table.sample[index], question.parts[number](table.sample), strict=True)
        if image
    ]
    filled = [(number, image, cell) for number, image, cell in cells if cell]
    if question.choices or not filled:
        return question
    words = {cell.casefold() for *_, cell in filled}
    blanks = len(cells) - len(filled)
    own_names = all(cell == image or key(cell) in _names_of(table, question, n) for n, image, cell in filled)
    # A few gaps among "yes" or "1" may be answers that were left out.
    enough = 1 if own_names and not all(map(str.isdecimal, words)) else max(5, len(cells) / 10)
    if blanks >= enough and (own_names or (len(words) == 1 and words <= _BOX_VALUES)):
        table.notes.append(f"{question.name} was read as checkboxes: an empty cell is no.")
        ticked = partial(_ticked_unless_blank, None if own_names else words)
        return question.translated(ticked, choices=NO_YES)
    stems = {
        match[1] if (match := re.fullmatch(rf"(.*[^\W\d_])[ _-]?{number}", cell)) else None
        for number, _, cell in filled
    }
    if len({number for number, *_ in filled}) > 1 and len(stems) > 1 and None not in stems:
        parts = {n: translated(get, partial(re.sub, f"[ _-]?{n}$", "")) for n, get in question.parts.items()}
        return replace(question, parts=parts)
    return question


def _names_of(table: Table, question: Question, number: int) -> tuple[str, str]:
    return str(number), key(table.columns[question.inputs[number]]).removeprefix("input")


def _ticked_unless_blank(words: set[str] | None, cell: str) -> str:
    """Where a tick is one of `words`, any other answer further down the file stays as it is."""
    if cell in BLANKS:
        return "no"
    return "yes" if words is None or cell.casefold() in words else cell


def _slot_in(name: str, families: Families) -> tuple[str, int] | None:
    """The name with N for its slot's number. In image2_q1 that is the number that follows an input's stem."""
    stems = {key(title.rpartition("N")[0]) for title in families} - {""}
    for match in re.finditer(r"(?<![0-9])[0-9]{1,9}(?![0-9])", name[:300]):
        before = key(name[: match.start()])
        if any(before.endswith(stem) or (len(before) > 2 and stem.startswith(before)) for stem in stems):
            return f"{name[: match.start()]}N{name[match.end() :]}", int(match[0])
    return numbered(name)


def merged(name: str, members: dict[int, Question], images: dict[int, int]) -> Question:
    numbers = sorted(members)
    fields = [members[number] for number in numbers]
    parts = {number: members[number].parts[0] for number in numbers}
    choices = tuple(dict.fromkeys(choice for field in fields for choice in field.choices))
    kinds = {field.kind for field in fields}
    own_names = (alias for field in fields for alias in (field.name, *field.aliases))
    aliases = [name, re.sub("N(?=[^N]*$)", "", name), *own_names]
    separator = BETWEEN if "radio" in kinds else "|"
    inputs = {number: images[number] for number in numbers if number in images}
    boxes = {n: members[n].boxes[0] for n in numbers} if all(field.boxes for field in fields) else {}
    question = Question(f"Answer.{name}", parts, aliases, choices, separator, inputs, boxes=boxes)
    return as_yes_or_no(question) if "bare checkbox" in kinds and images else question


def _images(
    table: Table, name: str, numbers: list[int], families: Families, inputs: Inputs, chosen: bool
) -> tuple[dict[int, int], list[str]]:
    """The input column for each numbered answer, or nothing if these are separate questions. Also its rivals."""
    has_picture = any(picture_rank(table, index) > 1 for index in inputs)
    ranked = []
    for title, family in families.items():
        own = list(family)
        # Images may count from 0 and their answers from 1, or the reverse.
        shift = own[0] - numbers[0] if len(own) == len(numbers) and {own[0], numbers[0]} == {0, 1} else 0
        images = {n: family[n + shift] for n in numbers if n + shift in family}
        same, rank = key(title) == key(name), picture_rank(table, family[own[0]])
        complete = len(images) == len(numbers) == len(own)
        covers_most = len(images) > max(1, len(numbers) / 2)
        if chosen or same or (rank and covers_most) or (complete and not has_picture):
            variety = len({value for index in family.values() for value in table.values(index)})
            ranked.append(((rank, same, complete), variety, title, images))
    if not ranked:
        return {}, []
    fit, _, title, images = max(ranked, key=lambda entry: entry[:2])

    def is_another(own: dict[int, int]) -> bool:
        """A thumbnail's address beside the picture's names the same images."""
        columns = ((table.sample[images[n]], table.sample[own[n]]) for n in images.keys() & own.keys())
        pairs = {pair for one, other in columns for pair in zip(one, other, strict=True) if all(pair)}
        return len(pairs) > len(dict(pairs))

    others = [entry[2] for entry in ranked if entry[0] == fit and is_another(entry[3])]
    return images, [f"Input.{name}" for name in (title, *others)] if others else []
