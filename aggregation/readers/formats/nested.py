"""Votes that are listed inside a row: an image with its votes, or a worker with theirs."""

from collections.abc import Iterator
from typing import Any

from aggregation.readers.json_text import parse_cell
from aggregation.readers.names import ROLE_OF, key
from aggregation.readers.records import as_cell, flatten
from aggregation.readers.table import Table


def unnested(table: Table) -> Table:
    """A row for each vote, if the table lacks images or workers and its lists have them."""
    lacking = {role for role in ("image", "worker") if not table.playing(role)}
    lists = {
        name: members
        for i, name in enumerate(table.columns)
        if lacking and (members := _first_list(table, i))
    }
    for name, members in lists.items():
        if isinstance(members[0], dict) and lacking & {ROLE_OF.get(key(field)) for field in members[0]}:
            return _from_objects(table, name)
    roles = {name: ROLE_OF.get(key(name).removesuffix("s")) for name in lists}
    workers, labels = ([name for name in roles if roles[name] == role] for role in ("worker", "label"))
    if len(workers) == len(labels) == 1:
        return _from_two_lists(table, workers[0], labels[0])
    return table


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


def _from_two_lists(table: Table, workers: str, labels: str) -> Table:
    def votes(number: int, row: dict[str, str]) -> Iterator[dict[str, str]]:
        who, said = (_list(table, number, name, row) for name in (workers, labels))
        if len(who) != len(said):
            raise table.error(number, f"{labels} has {len(said)} answers for {len(who)} workers.")
        for worker, label in zip(who, said, strict=True):
            yield row | {"worker": as_cell(worker), "label": as_cell(label)}

    return table.reshaped(votes)
