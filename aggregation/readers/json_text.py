"""The records of JSON and JSON Lines, one at a time, and JSON inside a table's cells."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import ijson

from aggregation.errors import InputError
from aggregation.readers.contract import ROW_SIZE
from aggregation.readers.encodings import Text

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


def records(text: Text) -> Iterator[tuple[int, Any]]:
    """The members of a top-level list, or of the list in a wrapping object, or a value per line."""
    name, head = text.source.name, _strict(text.head()[:100_000], is_loose=True).lstrip()
    if re.match(r"[\[\s]{1000}", head[:1000].replace(" ", "")):
        raise InputError(f"{name}: The JSON is nested too deeply.")
    found = ijson.sendable_list()
    parser = ijson.items_coro(found, _place_of_records(head), multiple_values=True, allow_comments=True)
    number = size = 0
    held = ""
    try:
        for block in text.blocks():
            size += len(block)
            if size > ROW_SIZE:
                raise InputError(
                    f"{name}: A JSON record is longer than the limit of {ROW_SIZE:,} characters."
                )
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
        raise InputError(f"{name}, row {number + len(found) + 1}: The JSON is not valid: {cause}.") from None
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


def _strict(text: str, is_loose: bool = False) -> str:
    def mend(match: re.Match[str]) -> str:
        if match[2]:
            return '"' + match[1].replace("\\'", "'").replace('"', '\\"') + '"'
        if match[3]:
            return {"True": "true", "False": "false"}.get(match[3], "null")
        return "" if match[4] else match[0]

    is_loose = is_loose or any(word in text for word in ("NaN", "Infinity", "# ", "```"))
    return _LOOSE.sub(mend, text) if is_loose or _SPARE_COMMA.search(text) else text
