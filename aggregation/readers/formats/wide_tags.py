"""Tags in a wide table: a list in each worker's cell, or a column for each worker and tag."""

from collections import defaultdict
from collections.abc import Callable

from aggregation.readers import tags
from aggregation.readers.cells import BLANKS, are_ticks
from aggregation.readers.chunks import column
from aggregation.readers.contract import ask_for_workers
from aggregation.readers.formats import wide_columns
from aggregation.readers.formats.wide_columns import Questions
from aggregation.readers.mapping import Mapping
from aggregation.readers.plan import NO_ANSWER, UNASKED
from aggregation.readers.questions import Boxes, Question
from aggregation.readers.table import Table
from aggregation.tags import means_none

#: So many raters, or images, can all have seen all.
_FEW = 10


def boxes(table: Table, asked: Questions, turned: bool) -> tuple[dict[int, str], Boxes]:
    """Where the questions are tags: by each worker's first column, their name and their boxes. Or each image's."""
    if not wide_columns.are_boxes(table, asked):
        said = {cell for own in asked.values() for index in own for cell in table.values(index)}
        if not turned and are_ticks(said - wide_columns.GAPS):
            raise ask_for_workers(table.name, "It has a column for each tag, and none that names the worker.")
        return {}, {}
    first: dict[str, int] = {}
    found: Boxes = defaultdict(dict)
    for tag, own in asked.items():
        for index, name in own.items():
            found[first.setdefault(name, index)][tag] = column(index)
    return {index: name for name, index in first.items()}, dict(found)


def answers(table: Table, cells: Question, mapping: Mapping, is_gap: Callable[[str], bool]) -> Question:
    """An empty cell ticks none, unless the table has a word for that or is mostly gaps: then nobody was asked."""
    said = [cell for get in cells.parts.values() for cell in get(table.sample)]
    filled = sum(cell not in BLANKS for cell in said) / len(said)
    is_sparse = filled < (1 / 2 if len(cells.parts) > _FEW else 1 / 4) and "" not in (mapping.no_vote or ())
    has_none = any(cell == "[]" or means_none(cell) for cell in set(said))
    blank = UNASKED if is_sparse or has_none else ""
    if filled < 1 and not cells.boxes:
        taken = "no answer" if blank else "an answer that ticks no tag"
        table.notes.append(f"An empty cell was read as {taken}.")

    def marked(cell: str) -> str:
        return cell if cell == "[]" else blank if cell in BLANKS else UNASKED if is_gap(cell) else cell

    found = tags.as_tags(table, cells.translated(marked), mapping)
    return found.translated(lambda answer: UNASKED if answer == NO_ANSWER else answer)
