"""Plain tables whose rows are not single votes: those that list votes in a row, and tags that take several rows."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from aggregation.readers import tags
from aggregation.readers.cells import BLANKS, are_ticks, tick_of
from aggregation.readers.contract import quoted
from aggregation.readers.mapping import Mapping
from aggregation.readers.names import CONCEPT, ROLE_OF, key, role_of
from aggregation.readers.questions import Question
from aggregation.readers.records import as_cell, flatten, json_in
from aggregation.readers.table import Record, Table
from aggregation.tags import spell_tags


def unnested(table: Table, mapping: Mapping) -> tuple[Table, bool]:
    """A row for each vote, if the table lacks images or workers and its lists have them.

    Also whether the mapping's question picked those lists.
    """
    lacking = {role for role in ("image", "worker") if not table.playing(role)}
    lists = {table.columns[i]: first for i in table.indices if lacking and (first := _first_list(table, i))}
    #: A list of votes or of answers → the lists beside it, by their roles.
    found: dict[str, dict[str, str]] = {
        name: {}
        for name, members in lists.items()
        if isinstance(members[0], dict) and lacking & {role_of(field) for field in members[0]}
    }
    # Argilla's flat records.
    found |= {
        name: {"label": name, "worker": f"{name}.users"}
        | ({"status": f"{name}.status"} if f"{name}.status" in lists else {})
        for name in lists
        if f"{name}.users" in lists
    }
    roles = [(ROLE_OF.get(key(name).removesuffix("s")), name) for name in lists]
    if not found and sorted(role for role, _ in roles if role in ("worker", "label")) == ["label", "worker"]:
        found[dict(roles)["label"]] = {role: dict(roles)[role] for role in ("label", "worker")}
    names = list(found)
    asked = key(mapping.question or "\0")
    wanted = [name for name in names if asked in (key(name), key(name.replace("responses", "")))]
    if len(wanted or names) > 1:
        raise table.ask("It has several questions.", "question", names)
    for name in wanted or names:
        return _from_lists(table, found[name]) if found[name] else _from_objects(table, name), bool(wanted)
    return table, False


def _first_list(table: Table, index: int) -> list[Any]:
    cell = next((cell for cell in table.sample[index] if cell not in ("", "[]")), "")
    return members if isinstance(members := json_in(cell), list) else []


def _list(table: Table, number: int, name: str, row: Record) -> list[Any]:
    members = table.json(number, name, row.pop(name, "")) or []
    if not isinstance(members, list):
        raise table.error(number, f"{name} must be a list.")
    return members


def _from_objects(table: Table, name: str) -> Table:
    def votes(number: int, row: Record) -> Iterator[Record]:
        members = _list(table, number, name, row)
        # The row's own label is the truth or a consensus, and must not stand in for a worker's.
        shared = {f"row.{n}" if role_of(n) == "label" else n: cell for n, cell in row.items()}
        for vote in members:
            if not isinstance(vote, dict):
                raise table.error(number, f"Each member of {name} must be a JSON object.")
            # Appen's JSON report has this shape.
            yield shared | flatten(vote) | ({"status": "tainted"} if vote.get("tainted") is True else {})

    return table.reshaped(votes)


def _from_lists(table: Table, names: dict[str, str]) -> Table:
    def votes(number: int, row: Record) -> Iterator[Record]:
        lists = [_list(table, number, name, row) for name in names.values()]
        if len(set(map(len, lists))) > 1:
            problem = f"{names['label']} has {len(lists[0])} answers for {len(lists[1])} workers."
            raise table.error(number, problem)
        shared = {name: cell for name, cell in row.items() if role_of(name) != "label"}
        for vote in zip(*lists, strict=True):
            yield shared | dict(zip(names, map(as_cell, vote), strict=True))

    return table.reshaped(votes)


def gathered_tags(
    table: Table, question: Question, keys: list[int], mapping: Mapping
) -> tuple[Table, Mapping] | None:
    """Where each tick, or each tag's yes or no, has a row: a table with one answer a row, and its mapping.

    `keys` are the image and the worker.
    """
    answer, said = question.inputs[0], set(question.sample(table))
    about = None
    if said and are_ticks(said):
        named = (i for i in table.indices if CONCEPT.fullmatch(table.keys[i]) and i not in (*keys, answer))
        about = table.lookup(mapping.synset_column) if mapping.synset_column else table.spare("synset_column")
        about = next(named, None) if about is None else about
    keys = keys + [i for role in ("assignment", "synset_column") for i in table.playing(role) if i != about]
    if about is None:
        listed = replace(question, separator=tags.separator(table, question))
        has_lists = any(cell[0] in "[{" or len(listed.ticks(cell) or ()) > 1 for cell in said)
        if has_lists or table.distinct(*keys, answer) == table.distinct(*keys):
            return None

    first: dict[tuple[str, ...], tuple[int, list[str]]] = {}
    ticks: dict[tuple[str, ...], dict[str, bool]] = defaultdict(dict)
    for chunk in table.chunks():
        for place, owner in enumerate(zip(*(chunk[index] for index in keys), strict=True)):
            cell, number = chunk[answer][place], chunk.numbers[place]
            if about is not None and cell in BLANKS:
                continue
            tag, tick = (cell, True) if about is None else (chunk[about][place], tick_of(cell))
            if tick is None:
                raise table.error(number, f"{quoted(cell)} is neither a yes nor a no.")
            first.setdefault(owner, (number, chunk.row(place)))
            ticks[owner] |= {} if tag in BLANKS else {tag: tick}

    def record(owner: tuple[str, ...]) -> dict[str, str]:
        cells = dict(zip(table.columns, first[owner][1], strict=False))
        cells[table.columns[answer]] = spell_tags(tag for tag, tick in ticks[owner].items() if tick)
        if about is not None:
            cells.pop(table.columns[about], None)
            cells["shown"] = spell_tags(ticks[owner])
        return cells

    answers = table.with_records((first[owner][0], record(owner)) for owner in first)
    return answers, mapping if about is None else replace(mapping, synset_column=None)
