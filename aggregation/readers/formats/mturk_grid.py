"""Mechanical Turk's grid: one answer lists the ticked slots, by name, number or address."""

import re
from functools import lru_cache

from aggregation.readers.chunks import Chunk
from aggregation.readers.contract import quoted
from aggregation.readers.items import picture_rank
from aggregation.readers.names import key, numbered, slot_number, stem
from aggregation.readers.plan import NO_YES, Getter
from aggregation.readers.questions import Question, bare
from aggregation.readers.table import Table

_SELECTION = re.compile("select|checked|ticked|clicked|chosen")
_NO_SLOT = {"none", "na", "nothing", "noneoftheabove", "null", ""}


def as_grid(
    table: Table, field: Question, inputs: dict[int, str], families: dict[str, dict[int, int]]
) -> Question | None:
    """The field as a yes or no for each slot, if it is a list of slots."""
    if not families or field.kind not in ("", "radio"):
        return None
    shown = {
        value for family in families.values() for index in family.values() for value in table.values(index)
    }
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


def _controls(
    table: Table, inputs: dict[int, str], family: dict[int, int], tokens: set[str]
) -> dict[str, int]:
    """Pictures outside the numbered slots that somebody ticked by name, and their numbered siblings."""
    others = {
        i: name for i, name in inputs.items() if i not in family.values() and picture_rank(table, i) > 1
    }
    ticked = {key(stem(token)) for token in tokens}
    return {key(name): index for index, name in others.items() if key(stem(name)) in ticked}


def _tokens(field: Question, cell: str) -> list[str]:
    tokens = field.ticks(cell) or []
    if len(tokens) == 1 and len(tokens[0]) < 5000 and "/" not in tokens[0]:
        tokens = re.split(r"\s*[,;]\s*|(?<=[0-9])\s+", tokens[0])
    return [token for token in tokens if token[-1:].isdigit() or key(token) not in _NO_SLOT]
