"""Votes that are listed inside a row: an image with its votes, or a worker with theirs."""

from collections.abc import Iterator
from typing import Any

from aggregation.readers.contract import ask
from aggregation.readers.json_text import parse_cell
from aggregation.readers.mapping import Mapping
from aggregation.readers.names import ROLE_OF, key
from aggregation.readers.records import as_cell, flatten
from aggregation.readers.table import Table


def unnested(table: Table, mapping: Mapping) -> tuple[Table, bool]:
    """A row for each vote, if the table lacks images or workers and its lists have them.

    Also whether the mapping's question picked those lists.
    """
    lacking = {role for role in ("image", "worker") if not table.playing(role)}
    lists = {
        name: members
        for i, name in enumerate(table.columns)
        if lacking and (members := _first_list(table, i))
    }
    #: A list of votes or of answers → the lists beside it, by their roles.
    found: dict[str, dict[str, str]] = {
        name: {}
        for name, members in lists.items()
        if isinstance(members[0], dict) and lacking & {ROLE_OF.get(key(field)) for field in members[0]}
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
    wanted = [
        name
        for name in names
        if key(mapping.question or "\0") in (key(name), key(name.replace("responses", "")))
    ]
    if len(wanted or names) > 1:
        raise ask(table.name, "It has several questions.", "question", names)
    for name in wanted or names:
        return _from_lists(table, found[name]) if found[name] else _from_objects(table, name), bool(wanted)
    return table, False


def _first_list(table: Table, index: int) -> list[Any]:
    for cell in table.sample[index]:
        if cell not in ("", "[]"):
            try:
                return list(parse_cell(cell)) if cell[0] == "[" else []
            except ValueError:
                break
    return []


def _list(table: Table, number: int, name: str, row: dict[str, str]) -> list[Any]:
    members = table.json(number, name, row.pop(name, "")) or []
    if not isinstance(members, list):
        raise table.error(number, f"{name} must be a list.")
    return members


def _from_objects(table: Table, name: str) -> Table:
    def votes(number: int, row: dict[str, str]) -> Iterator[dict[str, str]]:
        members = _list(table, number, name, row)
        # The row's own label is the truth or a consensus, and must not stand in for a worker's.
        shared = {f"row.{n}" if ROLE_OF.get(key(n)) == "label" else n: cell for n, cell in row.items()}
        for vote in members:
            if not isinstance(vote, dict):
                raise table.error(number, f"Each member of {name} must be a JSON object.")
            # Appen's JSON report has this shape.
            yield shared | flatten(vote) | ({"status": "tainted"} if vote.get("tainted") is True else {})

    return table.reshaped(votes)


def _from_lists(table: Table, names: dict[str, str]) -> Table:
    def votes(number: int, row: dict[str, str]) -> Iterator[dict[str, str]]:
        lists = [_list(table, number, name, row) for name in names.values()]
        if len(set(map(len, lists))) > 1:
            raise table.error(
                number, f"{names['label']} has {len(lists[0])} answers for {len(lists[1])} workers."
            )
        shared = {name: cell for name, cell in row.items() if ROLE_OF.get(key(name)) != "label"}
        yield from (
            shared | dict(zip(names, map(as_cell, vote), strict=True)) for vote in zip(*lists, strict=True)
        )

    return table.reshaped(votes)
