"""Mechanical Turk's cells that hold several values: the crowd form's JSON, lists of pictures, and a grid's ticks."""

import re
from collections.abc import Iterator
from functools import lru_cache

from aggregation.readers.cells import BLANKS
from aggregation.readers.chunks import Chunk, Getter
from aggregation.readers.contract import quoted
from aggregation.readers.items import Inputs, picture_rank
from aggregation.readers.names import is_picture, key, numbered, slot_number, stem
from aggregation.readers.plan import NO_YES
from aggregation.readers.questions import Question, bare
from aggregation.readers.records import as_cell, flatten, json_in
from aggregation.readers.table import Record, Table

#: Input columns that differ only by a number: their name with N for it → number → column.
Families = dict[str, dict[int, int]]

_SHOWN = re.compile("image|img|photo|pic|url|file|src|shown|stimul", re.IGNORECASE)
_PICKED = re.compile(
    "select|cho[ois]|pick|click|best|better|worst|prefer|favou?rite|winner|upload", re.IGNORECASE
)
_SELECTION = re.compile("select|checked|ticked|clicked|chosen")
_NO_SLOT = {"none", "na", "nothing", "noneoftheabove", "null", ""}


def with_form_unpacked(table: Table, mark: str) -> Table:
    """The crowd form's JSON as Answer columns."""
    if (index := table.find("Answer.taskAnswers")) is None:
        return table
    name = table.columns[index]

    def unpack(number: int, row: Record) -> Iterator[Record]:
        forms = table.json(number, name, row.pop(name, ""))
        for form in forms if isinstance(forms, list) else [forms]:
            if isinstance(form, dict):
                row |= flatten(form, f"Answer{mark}")
        yield row

    return table.reshaped(unpack)


def with_lists_as_slots(table: Table, marks: str) -> Table:
    """A list of pictures in one input as numbered inputs, with the answers that are lists of the same length."""
    inputs = {index: table.values(index)[:100] for index in table.prefixed("input", marks)}
    listing = [index for index, cells in inputs.items() if sum(map(_lists_pictures, cells)) > len(cells) / 2]
    if len(listing) != 1:
        return table
    shown = [_members(cell) for cell in table.sample[listing[0]]]
    pictures = {picture for row in shown for picture in row}
    parallel, selections = [], []
    for index in table.prefixed("answer", marks):
        both = zip(table.sample[index], shown, strict=True)
        rows = [(_members(cell), own) for cell, own in both if cell not in BLANKS]
        matching = sum(len(said) == len(own) for said, own in rows)
        if rows and all(pictures.issuperset(filter(None, members)) for members, _ in rows):
            selections.append(index)
        elif matching > 0.9 * len(rows) and _are_lists(table.values(index)):
            parallel.append(index)
    # Otherwise the question is about the pictures together.
    if not parallel and not selections:
        return table
    source, answers = table.columns[listing[0]], table.names(parallel)

    def split(number: int, row: Record) -> Iterator[Record]:
        lists = {name: _members(row.pop(name, "").strip()) for name in (source, *answers)}
        for name, members in lists.items():
            if any(members) and len(members) != len(lists[source]):
                problem = f"{name} has {len(members)} answers for {len(lists[source])} images."
                raise table.error(number, problem)
            row |= {f"{name}_{slot}": member for slot, member in enumerate(members, 1)}
        for name in (table.columns[index] for index in selections):
            row[name] = "|".join(_members(row.get(name, "").strip()))
        yield row

    return table.reshaped(split)


def _members(cell: str) -> list[str]:
    if cell[:1] + cell[-1:] in ("[]", "{}"):
        if (value := json_in(cell)) is not None:
            return [as_cell(member).strip() for member in value] if isinstance(value, list) else [""]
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


def without_echoes(table: Table, fields: list[Question], inputs: Inputs) -> list[Question]:
    """Hidden fields hand a picture's address back. They are no questions."""
    shown = {tuple(table.sample[index]) for index in inputs if picture_rank(table, index) > 1}
    # A checkbox may send the address too, and some slot's box may be ticked in every row.
    asking = {stem(field.name) for field in fields if tuple(field.parts[0](table.sample)) not in shown}
    return [field for field in fields if stem(field.name) in asking] or fields


def as_grid(table: Table, field: Question, inputs: Inputs, families: Families) -> Question | None:
    """The field as a yes or no for each slot, if it is a list of slots."""
    if not families or field.kind not in ("", "radio"):
        return None
    shown = {value for own in families.values() for index in own.values() for value in table.values(index)}
    ticks = [_tokens(field, cell) for cell in field.parts[0](table.sample)]
    tokens = ({token for row in ticks for token in row} | set(field.choices)) - shown
    stems = {token: key(found[0]) if (found := numbered(token)) else None for token in tokens}

    def rank(title: str) -> tuple[bool, int, int]:
        family = families[title]
        return key(title) in stems.values(), picture_rank(table, next(iter(family.values()))), len(family)

    title = max(families, key=rank)
    family = families[title]
    controls = _controls(table, inputs, family, tokens)
    listed = {token: kind for token, kind in stems.items() if key(token) not in controls}
    says_so = bool(_SELECTION.search(key(field.name)))
    kinds = set(listed.values())
    if says_so and len(kinds) > 1:
        kinds.discard(None)  # Stray words are reported with their rows when the file is read.
    own = kinds <= {key(title)}
    if None in kinds or len(kinds) > 1 or not (own or rank(title)[1]):
        return None
    # With always one tick, the job may be to pick the better image.
    several = any(len(row) > 1 for row in ticks)
    if not (several or (says_so and (own or len(family) > 2)) or (own and any(ticks) and not all(ticks))):
        return None
    numbers = {found[1] for token in listed if (found := numbered(token))}
    shift = 1 if 0 in numbers and 0 not in family else 0
    if not (own or says_so or {number + shift for number in numbers} <= family.keys()):
        return None
    slots = family | {slot_number(name): index for name, index in sorted(controls.items())}

    @lru_cache(maxsize=1024)
    def slot_named(token: str) -> int | None:
        if key(token) in controls:
            return slot_number(token)
        found = numbered(token) if "." not in token and "/" not in token else None
        return found[1] + shift if found and found[1] + shift in family else None

    # Every slot asks about the same chunk in turn.
    @lru_cache(maxsize=1)
    def selections(chunk: Chunk) -> list[set[int]]:
        rows = []
        for row, cell in enumerate(field.parts[0](chunk)):
            ticked = set()
            for token in _tokens(field, cell):
                if token not in shown and (number := slot_named(token)) is not None:
                    ticked.add(number)
                elif showing := {n for n, index in slots.items() if chunk[index][row] == token}:
                    ticked |= showing
                else:
                    problem = f"{field.name} lists {quoted(token)}, which is none of the row's images."
                    raise table.error(chunk.numbers[row], problem)
            rows.append(ticked)
        return rows

    def answers(number: int) -> Getter:
        return lambda chunk: ["yes" if number in ticked else "no" for ticked in selections(chunk)]

    parts = {number: answers(number) for number in slots}
    return Question(field.name, parts, [bare(field.name), *field.aliases], NO_YES, inputs=slots, kind="grid")


def _controls(table: Table, inputs: Inputs, family: dict[int, int], tokens: set[str]) -> dict[str, int]:
    """Pictures outside the numbered slots that somebody ticked by name, and their numbered siblings."""
    others = (i for i in inputs if i not in family.values() and picture_rank(table, i) > 1)
    ticked = {key(stem(token)) for token in tokens}
    return {key(inputs[index]): index for index in others if key(stem(inputs[index])) in ticked}


def _tokens(field: Question, cell: str) -> list[str]:
    tokens = field.ticks(cell) or []
    if len(tokens) == 1 and len(tokens[0]) < 5000 and "/" not in tokens[0]:
        tokens = re.split(r"\s*[,;]\s*|(?<=[0-9])\s+", tokens[0])
    return [token for token in tokens if token[-1:].isdigit() or key(token) not in _NO_SLOT]
