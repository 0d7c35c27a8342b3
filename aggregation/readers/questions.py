"""A file's questions: which of them have classes for answers, and which one is meant."""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress, product
from typing import Any

from aggregation.choices import fold, is_pair, ordered
from aggregation.readers.cells import BLANKS, TICKED, are_ticks, meaning
from aggregation.readers.chunks import Chunk, Getter, column, joined, translated
from aggregation.readers.contract import quoted
from aggregation.readers.mapping import Mapping
from aggregation.readers.names import key
from aggregation.readers.plan import NO_YES, SEVERAL, SKIP
from aggregation.readers.records import as_cell, json_in
from aggregation.readers.table import Table
from aggregation.tags import split_tags

NOT_A_CLASS = SKIP + "not a class answer"
FREE_TEXT = "holds free text"
REMARKS = re.compile(
    r"comment|feedback|remark|^notes?$|suggestion|explanation|explain|justification|^reasons?$|^submit"
    r"|imageproperties|^(hit|worker|assignment)id$|useragent|browser|elapsed|timespent|^(start|end)?time$|duration"
)
#: No option's name holds it, so it can stand between the ticked ones.
BETWEEN = "\x1f"
_FEEDBACK = re.compile("(comment|feedback|suggestion)s?$")
_PREFIX = re.compile(r"^(answer|output)\s*[.:_]\s*", re.IGNORECASE)


#: For an answer with a column for each option: slot number → option → its cells.
Boxes = dict[int, dict[str, Getter]]


@dataclass
class Question:
    name: str
    #: Slot number → its answers as the file has them. A question with no slots has only 0.
    parts: dict[int, Getter]
    #: Further names that a user may call it by.
    aliases: list[str] = field(default_factory=list)
    choices: tuple[str, ...] = ()
    #: What the platform puts between several ticked answers, besides making a JSON list of them.
    separator: str = ""
    #: Slot number → its image's column, or its image's key where the column's name holds that.
    inputs: dict[int, int] = field(default_factory=dict)
    items: list[str] = field(default_factory=list)
    #: The format's own word for the kind of form field.
    kind: str = ""
    #: False for a part of another question, which is read only when a user names it.
    offered: bool = True
    #: Families of inputs that could be its images as well as `inputs`, with that of `inputs` first.
    rivals: list[str] = field(default_factory=list)
    boxes: Boxes = field(default_factory=dict)

    def ticks(self, cell: str) -> list[str] | None:
        """The answers in a cell, or None for a drawing or another structure."""
        if cell in BLANKS:
            return []
        if cell[0] + cell[-1] in ("[]", "{}"):
            if (value := json_in(cell)) is None:
                return [cell]
            if isinstance(value, dict) and list(value) == ["choices"]:
                value = value["choices"]
            if isinstance(value, dict) and all(isinstance(tick, bool) for tick in value.values()):
                value = [name for name, tick in value.items() if tick]
            if not isinstance(value, list) or any(isinstance(tick, list | dict) for tick in value):
                return None
            ticks = map(as_cell, value)
        elif self.separator == "|":
            ticks = map(str, split_tags(cell))
        else:
            ticks = map(str, cell.split(self.separator) if self.separator else [cell])
        return list(dict.fromkeys(filter(None, map(str.strip, ticks))))

    def answers(self, number: int, mapping: Mapping) -> Getter:
        if mapping.tags:  # `tags.as_tags` has made them whole.
            return self.parts[number]
        mapped = mapping.renames

        def one(cell: str) -> str:
            if cell in ("{}", "[]"):
                return ""
            if cell.startswith(SKIP) or cell in BLANKS or (mapped and fold(cell) in mapped):
                return cell
            ticks = self.ticks(cell)
            return NOT_A_CLASS if ticks is None else SEVERAL if len(ticks) > 1 else "".join(ticks)

        return translated(self.parts[number], one)

    def sample(self, table: Table) -> list[str]:
        cells = (cell for get in self.parts.values() for cell in get(table.sample))
        return [cell for cell in cells if cell not in BLANKS and not cell.startswith(SKIP)]

    def options(self, table: Table) -> list[str]:
        return sorted({tick for cell in set(self.sample(table)) for tick in self.ticks(cell) or ()})

    def translated(self, change: Callable[[str], str], **fields: Any) -> "Question":
        """With each cell changed, and with these other fields."""
        return replace(self, parts={n: translated(get, change) for n, get in self.parts.items()}, **fields)

    def about(self, option: str) -> "Question":
        """Whether one option was ticked, as a question of its own."""

        def ticked(cell: str) -> str:
            if cell.startswith(SKIP):
                return cell
            return NO_YES[fold(option) in map(fold, self.ticks(cell) or ())]

        return self.translated(ticked, name=f"{self.name}={option}", choices=NO_YES, separator="", boxes={})


def list_mark(cells: Sequence[str], mapping: Mapping) -> str:
    """What separates ticks in a table of anyone's making. A mark does only if it parts answers in their own right."""
    different = set(cells)
    parts = [[part.strip() for part in cell.split("|")] for cell in different]
    leading = {ticks[0] for ticks in parts if len(ticks) > 1}
    later = {tick for ticks in parts for tick in ticks[1:]}
    if different & (leading | later) or leading & later:
        return "|"
    # A comma may be part of one choice's name, so all that it does is raise the question.
    for mark in ";," if mapping.tags is None and not mapping.question else "":
        lists = (set(map(str.strip, cell.split(mark))) for cell in different if mark in cell)
        if any(len(own) > 1 and own <= different and not all(map(str.isdecimal, own)) for own in lists):
            return mark
    return ""


def is_yes_or_no(options: Collection[str]) -> bool:
    return len(options) == 2 and is_pair(*ordered(options))


def bare(name: str) -> str:
    return _PREFIX.sub("", name)


def choose(
    table: Table, questions: Sequence[Question], mapping: Mapping, offered: Sequence[str] = ()
) -> tuple[Question, list[str]]:
    """The question to read, and the names of all that could be, unless the format has `offered` its own."""
    checkboxes = _checkboxes(table, questions)
    if mapping.tags and checkboxes:
        group = _grouped(checkboxes)
        rest = (replace(q, offered=q.offered and q not in checkboxes) for q in questions)
        questions, offered = [group, *(q for q in rest if q.name != group.name)], ()
    faults = {question.name: fault(table, question) for question in questions}
    fit = [question for question in questions if question.offered and not faults[question.name]]
    # Hidden fields and consent boxes: one value, where another question shows that there was room for more.
    varied = [q for q in fit if not (_is_constant(q.sample(table)) or _is_feedback(table, q))]
    if not fit and (len(questions) == 1 or not table.is_small):
        fit = [q for q in questions if faults[q.name] in ("is empty", "holds remarks")]
    names = list(offered) or [question.name for question in fit]
    if wanted := mapping.asked:
        return _named(table, questions, wanted, names), names
    if not fit:
        causes = "; ".join(f"{name} {cause}" for name, cause in list(faults.items())[:10])
        raise table.refusal(f"It has no class answers: {causes or 'no column holds answers'}.")
    likely = varied or [q for q in fit if not _is_feedback(table, q)] or fit
    if len(likely) > 1:
        problem = "It has several questions."
        if checkboxes and mapping.tags is None:
            problem += " Its checkboxes can be read together, as tags (--tags)."
        raise table.ask(problem, "question", names)
    (question,) = likely
    if others := [name for name in names if name != question.name]:
        unread = ", ".join(others[:10])
        table.notes.append(f"Not read, because they hold comments or always one answer: {unread}.")
    return question, names


def _checkboxes(table: Table, questions: Sequence[Question]) -> list[Question]:
    """The questions that are each one box about the same images, if there are several."""
    found = [
        question
        for question in questions
        if not (question.boxes or question.kind == "grid")
        and ((said := set(question.sample(table))) or question.choices == NO_YES)
        and are_ticks(said)
    ]
    found = [question for question in found if question.parts.keys() == found[0].parts.keys()]
    return found if len(found) > 1 else []


def _grouped(checkboxes: list[Question]) -> Question:
    """One question, whose tags are named by what differs between the boxes' names."""
    names = [re.sub(r"\.(on|labels?)$", "", bare(question.name)) for question in checkboxes]
    stems = (names[0][: mark.end()] for mark in re.finditer("[_.:=]", names[0]))
    stem = max((stem for stem in stems if all(name.startswith(stem) for name in names)), default="")
    tags = [name.removeprefix(stem).strip() or name for name in names]
    first = checkboxes[0]
    boxes = {n: {tag: q.parts[n] for tag, q in zip(tags, checkboxes, strict=True)} for n in first.parts}
    # Only detection reads the parts, and looks there for what was said and how it varies.
    parts = {number: joined(own.values()) for number, own in boxes.items()}
    own = replace(first, name="/".join(tags)[:200], aliases=[], kind="", offered=True)
    return replace(own, parts=parts, choices=tuple(tags), boxes=boxes)


def _is_feedback(table: Table, question: Question) -> bool:
    """A box for comments, which most workers leave empty. The question "toxic_comment" is none."""
    is_rare = len(question.sample(table)) <= len(table.sample) * len(question.parts) / 2
    return bool(_FEEDBACK.search(key(question.name))) and is_rare


def _is_constant(sample: list[str]) -> bool:
    said = set(map(fold, sample))
    return said == {"on"} or (len(said) == 1 and len(sample) >= 20)


def fault(table: Table, question: Question) -> str:
    sample = question.sample(table)
    different = set(sample)
    if not sample:
        return "is empty"
    if sum(question.ticks(cell) is None for cell in different) > len(different) / 2:
        return "holds bounding boxes, drawings or other structures"
    if question.choices:
        return ""
    options = question.options(table)
    length = sum(map(len, options)) / max(1, len(options))
    if REMARKS.search(key(bare(question.name))) and (len(options) > 0.3 * len(sample) or len(options) < 2):
        return "holds remarks"
    if "imageproperties" in key(question.name):
        return "holds the picture's size"
    if len(sample) >= 10 and len(options) > 0.8 * len(sample) and length > 25:
        return FREE_TEXT
    return ""


def _named(table: Table, questions: Sequence[Question], wanted: str, names: list[str]) -> Question:
    if found := _match(questions, wanted):
        return found
    for cut in re.finditer(r"[=.]", wanted):
        question, option = _match(questions, wanted[: cut.start()]), wanted[cut.end() :].strip()
        if question and (
            fold(option) in map(fold, question.options(table)) or (cut[0] == "=" and not table.is_small)
        ):
            return question.about(option)
    raise table.ask(f"There is no question {quoted(wanted)}.", "question", names or table.columns)


def _match(questions: Sequence[Question], wanted: str) -> Question | None:
    def loose(name: str) -> str:
        return key(re.sub(r"\.(labels?|on|\*)$|<id>", "", bare(name), flags=re.IGNORECASE))

    spellings: tuple[Callable[[str], str], ...] = (str, lambda name: bare(name).casefold(), loose)
    for spell, with_aliases in product(spellings, (False, True)):
        found = [q for q in questions if spell(wanted) in map(spell, [q.name, *q.aliases * with_aliases])]
        if len(found) == 1 and spell(wanted):
            return found[0]
    return None


def first_filled(columns: Sequence[int]) -> Getter:
    """For an answer that moved to another column when the form changed."""

    def read(chunk: Chunk) -> list[str]:
        cells = chunk[columns[0]]
        for index in columns[1:]:
            cells = [new if old in BLANKS else old for old, new in zip(cells, chunk[index], strict=True)]
        return cells

    return read


def of_boxes(name: str, alias: str, options: dict[str, int], ticks: set[str] = TICKED) -> Question:
    """The question that has a column for each option. Its cells list the options that are ticked."""

    def read(chunk: Chunk) -> list[str]:
        rows = list(zip(*(chunk[index] for index in options.values()), strict=True))
        ticked = {row: BETWEEN.join(compress(options, (meaning(c) in ticks for c in row))) for row in {*rows}}
        return list(map(ticked.__getitem__, rows))

    boxes = {option: column(index) for option, index in options.items()}
    return Question(name, {0: read}, [alias], tuple(options), BETWEEN, boxes={0: boxes})
