"""The records of JSON and JSON Lines as the rows of a table, one at a time, and JSON inside cells."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import Any

import ijson

from aggregation.errors import InputError
from aggregation.readers.contract import ROW_SIZE, NotVotes
from aggregation.readers.encodings import Text, clean_cell
from aggregation.readers.mapping import Mapping
from aggregation.readers.names import OUTER_KEY, is_known, is_picture, names_image, role_of

_STRING = r'"[^"\\\n]*+(?:\\.[^"\\\n]*+)*+"'
#: What Python and people write in JSON. Strings match too, even open ones, so that nothing in them changes.
_LOOSE = re.compile(
    rf"""{_STRING}?|'((?:[^'\\\n]|\\.)*+)('?)|-?\b(True|False|None|NaN|Infinity)\b|(,(?=\s*[\]}}])|(?:\#|//|```).*)"""
)
_SPARE_COMMA = re.compile(r",\s*+[\]}]")
#: Up to the end of the last whole string, list or object.
_WHOLE_VALUES = re.compile(rf'(?:[^"]*+{_STRING})*+(?:[^"]*[\]}}])?')
#: Keys under which APIs wrap their list of records.
_LISTS = re.compile(
    "(?i)votes|results|data|items|rows|records|tasks|annotations|labels|judgments|responses|answers"
)
#: Numbers stay as they were written: 1.10 and a 20-digit id must not pass through a float.
_CELLS = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=lambda _: None, strict=False)


def looks_like_json(head: str) -> bool:
    return bool(re.match(r'(?:\s+|(?://|#|```).*\n)*+(\{\s*["}]|\[\s*([{\[\]"]|\Z))', head))


def _records(text: Text) -> Iterator[tuple[int, Any]]:
    """The members of a top-level list, or of the list in a wrapping object, or a value per line."""
    source, head = text.source, _strict(text.head()[:100_000], is_loose=True).lstrip()
    if re.match(r"[\[\s]{1000}", head[:1000].replace(" ", "")):
        raise source.error("The JSON is nested too deeply.")
    found = ijson.sendable_list()
    parser = ijson.items_coro(found, _place_of_records(head), multiple_values=True, allow_comments=True)
    number = size = 0
    held = ""
    try:
        for block in text.blocks():
            size += len(block)
            if size > ROW_SIZE:
                raise source.error(f"A JSON record is longer than the limit of {ROW_SIZE:,} characters.")
            # `_strict` must see strings whole, and a comma together with what follows it.
            held += block
            cut = len(held.rstrip(", \t\n")) if held.endswith("\n") else _WHOLE_VALUES.match(held).end()  # type: ignore[union-attr]
            if cut:
                parser.send(_strict(held[:cut]).encode() + b" ")
            held = held[cut:]
            yield from enumerate(found, number + 1)
            number, size = number + len(found), 0 if found else size
            found.clear()
        parser.send(_strict(held.rstrip(", \t\n")).encode() + b" ")
        parser.close()
    except (ijson.JSONError, UnicodeError, ArithmeticError, SystemError) as error:
        cause = " near ".join(line.strip() for line in str(error).splitlines()[:2])
        cause = "it is cut short" if "premature EOF" in cause else cause.partition("error: ")[2] or cause
        raise InputError(
            f"{source.name}, row {number + len(found) + 1}: The JSON is not valid: {cause}."
        ) from None
    yield from enumerate(found, number + 1)


def _place_of_records(head: str) -> str:
    """In ijson's words: "item" for a list, "votes.item" for a list under that key, and "" for whole values."""
    if re.match(r"\[\s*([{\[\]]|\Z)", head):
        return "item"
    if re.match(r"[^\n]*+(?<=\})\s*\{", head):
        return ""
    with suppress(ijson.JSONError, UnicodeError, ArithmeticError, SystemError):
        for place, event, _ in ijson.parse(head.encode(), allow_comments=True):
            if event == "start_map" and place.endswith(".item") and _LISTS.fullmatch(place[:-5]):
                # One of Label Studio's tasks has such a list too.
                is_task = place == "annotations.item" and re.search('"(completed_by|result)"', head)
                return "" if is_task else place
    return ""


def parse_cell(cell: str) -> Any:
    """The JSON in a cell, also as Python prints it. Raises ValueError."""
    try:
        with suppress(ValueError):
            return _CELLS.decode(cell)
        return _CELLS.decode(_strict(cell, is_loose=True))
    except RecursionError:
        raise ValueError("nested too deeply") from None


def json_in(cell: str) -> Any:
    """The list or the object in a cell, or else None."""
    with suppress(ValueError):
        if cell[:1] + cell[-1:] in ("[]", "{}"):
            return parse_cell(cell)
    return None


def _strict(text: str, is_loose: bool = False) -> str:
    def mend(match: re.Match[str]) -> str:
        if match[2]:
            return '"' + match[1].replace("\\'", "'").replace('"', '\\"') + '"'
        if match[3]:
            return {"True": "true", "False": "false"}.get(match[3], "null")
        return "" if match[4] else match[0]

    is_loose = is_loose or any(word in text for word in ("NaN", "Infinity", "# ", "```"))
    return _LOOSE.sub(mend, text) if is_loose or _SPARE_COMMA.search(text) else text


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
    found = _records(text)
    top = list(islice(found, 2))
    for number, record in chain(top, found):
        if isinstance(record, list) and mapping.no_header:
            yield number, {f"column {place}": as_cell(cell) for place, cell in enumerate(record, 1)}
        elif mapping.no_header:
            raise text.source.error("JSON objects name their columns, so no_header does not fit.")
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
    pictures: Any = record.get("_via_img_metadata", record)
    entries: Any = pictures.values() if isinstance(pictures, dict) else [None]
    if all(isinstance(entry, dict) and "file_attributes" in entry for entry in entries):
        return [{name: as_cell(v.get(name)) for name in ("filename", "file_attributes")} for v in entries]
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
            fields.setdefault("image" if is_picture(as_cell(value)) else role_of(field), field)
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
