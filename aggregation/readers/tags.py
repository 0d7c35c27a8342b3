"""Answers that tick several labels, in any layout, as `spell_tags` writes them."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache

from aggregation.choices import fold
from aggregation.readers.cells import BLANKS, GAP_WORDS, TOTALS, gap_test, tick_of, whole_number
from aggregation.readers.chunks import Chunk, Getter
from aggregation.readers.contract import quoted
from aggregation.readers.mapping import Mapping
from aggregation.readers.plan import NO_ANSWER, SKIP
from aggregation.readers.questions import NOT_A_CLASS, Question, is_yes_or_no
from aggregation.readers.records import json_in
from aggregation.readers.table import Table
from aggregation.tags import NONE, means_none, spell_tags, ticked_in


def as_tags(table: Table, question: Question, mapping: Mapping) -> Question:
    """The question, with parts that give whole answers. An empty cell ticks none."""
    if question.boxes:
        parts = {number: _in_boxes(table, boxes, mapping) for number, boxes in question.boxes.items()}
        return replace(question, parts=parts, choices=())
    listed = replace(question, separator=separator(table, question))
    options = listed.options(table)
    if is_yes_or_no(options):
        raise table.refusal(
            f"The answers are {options[0]} or {options[1]}, which are no tags. Read it without "
            "--tags, or name the column that says which tag each row is about with --synset-column."
        )
    is_gap, renames = gap_test(mapping, frozenset()), mapping.renames

    def answer(cell: str) -> str:
        if cell.startswith(SKIP) or is_gap(cell):
            return cell if cell.startswith(SKIP) else NO_ANSWER
        if (ticked := listed.ticks(cell)) is None:
            return NOT_A_CLASS
        # {"cat": true, "dog": false} shows its tags. An object of ticks alone says nothing of the others.
        boxes = json_in(cell) if cell.startswith("{") else None
        shown = boxes if boxes and any(tick is False for tick in boxes.values()) else []
        return spell_tags(_named(ticked, renames), _form(shown, renames))

    return question.translated(answer, choices=())


def of_cell(cell: str, mapping: Mapping) -> str:
    """An answer that stands alone, such as an expert's."""
    return spell_tags(_named(Question("", {}, separator="|").ticks(cell) or (), mapping.renames))


def limited(table: Table, answer: Getter, shown: Getter, mapping: Mapping) -> Getter:
    """For a table with a column that lists the tags on offer."""
    offered = as_tags(table, Question("", {0: shown}), mapping).parts[0]

    def both(said: str, form: str) -> str:
        if said.startswith(SKIP) or form.startswith(SKIP) or form == NONE:
            return said
        ticked = ticked_in(said)
        return spell_tags(ticked, _form([*ticked_in(form), *ticked], {}))

    return lambda chunk: list(map(cache(both), answer(chunk), offered(chunk)))


def separator(table: Table, question: Question) -> str:
    """Forms put a semicolon or a comma between ticks. It is one only if what it parts also occurs otherwise."""
    cells = {cell for cell in question.sample(table) if cell[0] not in "[{"}
    for mark in filter(None, (question.separator, "|")):
        if any(mark in cell for cell in cells):
            return mark
    for mark in "\n;,":
        parts = Counter(part for cell in cells for part in {fold(part) for part in cell.split(mark)})
        if any(parts[fold(part)] > 1 for cell in cells if mark in cell for part in cell.split(mark)):
            return mark
    return question.separator or "|"


def _in_boxes(table: Table, boxes: dict[str, Getter], mapping: Mapping) -> Getter:
    """A column for each tag. Where the table writes a no, an empty cell means that the tag was not shown."""
    is_gap, renames = gap_test(mapping, GAP_WORDS - {"-"}), mapping.renames
    writes_no = any(tick_of(cell) is False for get in boxes.values() for cell in set(get(table.sample)))

    @cache
    def state(tag: str, cell: str) -> bool | None:
        if cell.startswith(SKIP) or is_gap(cell) or (writes_no and cell in BLANKS):
            return None
        tick = fold(cell) == fold(tag) or (cell not in BLANKS and cell != "-" and tick_of(cell))
        if tick is None:
            problem = f"{quoted(cell)} under {quoted(tag)} neither ticks that tag nor leaves it unticked."
            raise table.ask(problem, "no_vote", [[*mapping.no_vote, cell] if mapping.no_vote else cell])
        return tick

    @cache
    def form(unshown: frozenset[str]) -> str:
        return _form((tag for tag in boxes if tag not in unshown), renames)

    def read(chunk: Chunk) -> list[str]:
        ticked: list[list[str]] = [[] for _ in range(len(chunk))]
        unshown: list[list[str]] = [[] for _ in range(len(chunk))]
        has_total = _ends_with_counts(chunk, boxes.values())
        for tag, get in boxes.items():
            cells = [*get(chunk)[:-1], SKIP] if has_total else get(chunk)
            states = {cell: state(tag, cell) for cell in set(cells)}
            lists = {cell: ticked if own else unshown for cell, own in states.items() if own is not False}
            for row in [row for row, cell in enumerate(cells) if cell in lists]:
                lists[cells[row]][row].append(tag)
        return [
            spell_tags(_named(yes, renames), shown) if (shown := form(frozenset(absent))) else NO_ANSWER
            for yes, absent in zip(ticked, unshown, strict=True)
        ]

    return read


def _ends_with_counts(chunk: Chunk, boxes: Iterable[Getter]) -> bool:
    """A worker or an image may be called Total too, but their row holds ticks."""
    if "".join(chunk.row(len(chunk) - 1)[:1]) not in TOTALS:
        return False
    return any(whole_number(cell) and tick_of(cell) is None for cell in (get(chunk)[-1] for get in boxes))


def _named(tags: Iterable[str], renames: dict[str, str | None]) -> Sequence[str]:
    """Each tag once, by its new name. "None of these" is no tag."""
    names = (renames.get(fold(tag), tag) for tag in tags)
    return list({fold(name): name for name in names if name and not means_none(name)}.values())


def _form(shown: Iterable[str], renames: dict[str, str | None]) -> str:
    return spell_tags(names) if (names := _named(shown, renames)) else ""
