"""Mechanical Turk's cells that hold several values, as the columns that other forms give."""

import re
from collections.abc import Iterator

from aggregation.readers import items
from aggregation.readers.cells import BLANKS
from aggregation.readers.json_text import parse_cell
from aggregation.readers.names import is_picture, stem
from aggregation.readers.questions import Question
from aggregation.readers.records import as_cell, flatten
from aggregation.readers.table import Table

_SHOWN = re.compile("image|img|photo|pic|url|file|src|shown|stimul", re.IGNORECASE)
_PICKED = re.compile(
    "select|cho[ois]|pick|click|best|better|worst|prefer|favou?rite|winner|upload", re.IGNORECASE
)


def with_form_unpacked(table: Table, mark: str) -> Table:
    """The crowd form's JSON as Answer columns."""
    if (index := table.find("Answer.taskAnswers")) is None:
        return table
    name = table.columns[index]

    def unpack(number: int, row: dict[str, str]) -> Iterator[dict[str, str]]:
        forms = table.json(number, name, row.pop(name, ""))
        for form in forms if isinstance(forms, list) else [forms]:
            if isinstance(form, dict):
                row |= flatten(form, f"Answer{mark}")
        yield row

    return table.reshaped(unpack)


def with_lists_as_slots(table: Table, marks: str) -> Table:
    """A list of pictures in one input as numbered inputs, with the answers that are lists of the same length."""
    listing = [
        index
        for index in items.prefixed(table, "input", marks)
        if (cells := table.values(index)[:100]) and sum(map(_lists_pictures, cells)) > len(cells) / 2
    ]
    if len(listing) != 1:
        return table
    shown = [_members(cell) for cell in table.sample[listing[0]]]
    pictures = {picture for row in shown for picture in row}
    parallel, selections = [], []
    for index in items.prefixed(table, "answer", marks):
        both = zip(table.sample[index], shown, strict=True)
        rows = [(_members(cell), own) for cell, own in both if cell not in BLANKS]
        if rows and all(pictures.issuperset(filter(None, members)) for members, _ in rows):
            selections.append(index)
        elif sum(len(said) == len(own) for said, own in rows) > 0.9 * len(rows) and _are_lists(
            table.values(index)
        ):
            parallel.append(index)
    # Otherwise the question is about the pictures together.
    if not parallel and not selections:
        return table
    source, answers = table.columns[listing[0]], [table.columns[index] for index in parallel]

    def split(number: int, row: dict[str, str]) -> Iterator[dict[str, str]]:
        lists = {name: _members(row.pop(name, "").strip()) for name in (source, *answers)}
        for name, members in lists.items():
            if any(members) and len(members) != len(lists[source]):
                raise table.error(
                    number, f"{name} has {len(members)} answers for {len(lists[source])} images."
                )
            row |= {f"{name}_{slot}": member for slot, member in enumerate(members, 1)}
        for name in (table.columns[index] for index in selections):
            row[name] = "|".join(_members(row.get(name, "").strip()))
        yield row

    return table.reshaped(split)


def _members(cell: str) -> list[str]:
    if cell[:1] + cell[-1:] in ("[]", "{}"):
        try:
            value = parse_cell(cell)
            return [as_cell(member).strip() for member in value] if isinstance(value, list) else [""]
        except ValueError:
            cell = cell[1:-1]
    return [member.strip() for member in re.split(r"\|" if "|" in cell else "[,;]", cell)]


def _are_lists(cells: list[str]) -> bool:
    """Commas alone make no list: in "Yes, they match", what comes first never comes later."""
    if any(cell[0] == "[" or "|" in cell for cell in cells):
        return True
    lists = [members for members in map(_members, cells) if members]
    return not {members[0] for members in lists}.isdisjoint(m for members in lists for m in members[1:])


def _lists_pictures(cell: str) -> bool:
    members = _members(cell)
    return len(members) > 1 and all(map(is_picture, members))


def shown_pictures(table: Table, answers: dict[int, str]) -> dict[int, str]:
    """The Answer columns in which a page that picks its own pictures reports what it showed."""
    return {
        index: name
        for index, name in answers.items()
        if _SHOWN.search(name)
        and not _PICKED.search(name)
        and (cells := table.values(index)[:100])
        and all(is_picture(cell) and not _lists_pictures(cell) for cell in cells)
        and len(table.values(index)) > len(table.sample) / 2
    }


def without_echoes(table: Table, fields: list[Question], inputs: dict[int, str]) -> list[Question]:
    """Hidden fields hand a picture's address back. They are no questions."""
    shown = {tuple(table.sample[index]) for index in inputs if items.picture_rank(table, index) > 1}
    # A checkbox may send the address too, and some slot's box may be ticked in every row.
    asking = {stem(field.name) for field in fields if tuple(field.parts[0](table.sample)) not in shown}
    return [field for field in fields if stem(field.name) in asking] or fields
