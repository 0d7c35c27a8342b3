"""JSON records as the rows of a table."""

import json
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

from aggregation.errors import InputError
from aggregation.readers.contract import NotVotes
from aggregation.readers.encodings import Text, clean_cell
from aggregation.readers.json_text import records
from aggregation.readers.mapping import Mapping
from aggregation.readers.names import OUTER_KEY, ROLE_OF, is_known, is_picture, key, names_image


def as_cell(value: Any) -> str:
    """A JSON value as a table would hold it."""
    if isinstance(value, str):
        return clean_cell(value)
    if isinstance(value, bool):
        return "true" if value else "false"
    if value is None:
        return ""
    try:
        return json.dumps(value, default=str) if isinstance(value, list | dict) else str(value)
    except RecursionError:
        return "[[…]]"


def flatten(record: dict[str, Any], prefix: str = "", depth: int = 3) -> dict[str, str]:
    """Nested objects as columns with dotted names. Lists stay JSON."""
    flat = {}
    for name, value in record.items():
        if isinstance(value, str) and value.isascii() and value.isprintable():
            flat[prefix + name] = value
        elif isinstance(value, dict) and depth:
            flat.update(flatten(value, f"{prefix}{name}.", depth - 1))
        else:
            flat[prefix + name] = as_cell(value)
    return flat


def flat_records(text: Text, mapping: Mapping) -> Iterator[tuple[int, dict[str, str]]]:
    header = None
    found = records(text)
    top = list(islice(found, 2))
    for number, record in chain(top, found):
        if isinstance(record, list) and mapping.no_header:
            yield number, {f"column {place}": as_cell(cell) for place, cell in enumerate(record, 1)}
        elif mapping.no_header:
            raise InputError(
                f"{text.source.name}: JSON objects name their columns, so no_header does not fit."
            )
        elif isinstance(record, list) and number == 1:
            header = [as_cell(name) for name in record]
        elif isinstance(record, list) and header:
            yield number, dict(zip(header, map(as_cell, record), strict=False))
        elif isinstance(record, dict):
            if len(top) == 1 and (columns := _columns(record, mapping)):
                yield from enumerate(map(flatten, columns), 1)
            else:
                yield number, flatten(record)
        elif record is not None:
            error = NotVotes if number == 1 else InputError
            raise error(f"{text.source.name}, row {number}: Each record must be a JSON object.")


def _columns(record: dict[str, Any], mapping: Mapping) -> list[dict[str, Any]]:
    """The rows of {"image": [...], "worker": [...]}, of what pandas writes, or of an object with a key for each."""
    values = list(record.values())
    # VGG Image Annotator has a key for each picture, and a saved project has those under one more.
    pictures = record.get("_via_img_metadata", record)
    if isinstance(pictures, dict) and all(
        isinstance(v, dict) and "file_attributes" in v for v in pictures.values()
    ):
        return [
            {name: as_cell(v.get(name)) for name in ("filename", "file_attributes")}
            for v in pictures.values()
        ]
    if isinstance(record.get("columns"), list) and isinstance(record.get("data"), list):
        names = [as_cell(name) for name in record["columns"]]
        return [dict(zip(names, row, strict=False)) for row in record["data"] if isinstance(row, list)]
    if len(values) < 2:
        return _columns(values[0], mapping) if values and isinstance(values[0], dict) else []
    is_keyed = not any(map(is_known, record))
    if is_keyed and all(isinstance(v, list) and all(isinstance(m, dict) for m in v) for v in values):
        votes = [(name, vote) for name, own in record.items() for vote in own]
        role = _role_of_keys(votes)
        return [{role: name} | vote for name, vote in votes]
    if all(isinstance(v, list) and len(v) == len(values[0]) for v in values):
        return [dict(zip(record, row, strict=True)) for row in zip(*values, strict=True)]
    if not all(isinstance(v, dict) for v in values):
        return []
    is_frame = all(v.keys() == values[0].keys() for v in values) and all(map(str.isdigit, values[0]))
    is_map = is_keyed and (mapping.layout or all(name.isdigit() or names_image(name) for name in record))
    if is_frame and not is_map:
        return [{name: column[i] for name, column in record.items()} for i in values[0]]
    return [{OUTER_KEY: name} | cells for name, cells in record.items()] if is_keyed else []


def _role_of_keys(votes: list[tuple[str, dict[str, Any]]]) -> str:
    """What the keys above lists of votes are: images, workers, or else groups such as "train" and "test"."""
    fields: dict[str | None, str] = {}
    for _, vote in votes[:100]:
        for field, value in vote.items():
            fields.setdefault("image" if is_picture(as_cell(value)) else ROLE_OF.get(key(field)), field)
    if ("image" in fields) == ("worker" in fields):
        return "group" if "image" in fields or not all(names_image(name) for name, _ in votes) else "image"
    field = fields["image" if "image" in fields else "worker"]
    pairs = {(name, as_cell(vote.get(field))) for name, vote in votes}
    if len(pairs) < 0.75 * len(votes):
        return "group"
    if "worker" in fields:
        return "image"
    # Workers share images, and the parts of a data set do not.
    return "worker" if len({image for _, image in pairs}) < len(pairs) else "group"
