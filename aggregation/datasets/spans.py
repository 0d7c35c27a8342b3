"""Where a value stands in a file's text, so that it can be replaced and every other byte stay."""

import json
import re
from collections.abc import Container, Iterable, Iterator
from typing import Any, NamedTuple

_DECODER = json.JSONDecoder(strict=False)
_GAP = re.compile(r"[\s,:\ufeff]*")


class Span(NamedTuple):
    start: int
    stop: int


def replaced(text: str, changes: Iterable[tuple[Span, str]]) -> str:
    parts, done = [], 0
    for span, new in sorted(changes):
        parts += [text[done : span.start], new]
        done = span.stop
    return "".join([*parts, text[done:]])


def json_value(text: str, start: int) -> tuple[Any, Span]:
    value, stop = _DECODER.raw_decode(text, start)
    return value, Span(start, stop)


def json_values(text: str, start: int) -> Iterator[int]:
    """Where each value starts, from `start` to the end of the list or object around them, or of the text."""
    while (start := _GAP.match(text, start).end()) < len(text) and text[start] not in "]}":  # type: ignore[union-attr]
        yield start
        start = json_value(text, start)[1].stop


def json_member(text: str, start: int, name: str) -> int:
    """Where the value of `name` starts, in the object at `start`. Raises ValueError if it has none."""
    values = json_values(text, start + 1)
    for key, value in zip(values, values, strict=False):
        if str(json_value(text, key)[0]).strip().casefold() == name.casefold():
            return value
    raise ValueError(f"there is no {name}")


def csv_rows(text: str, separator: str, numbers: Container[int]) -> Iterator[tuple[int, list[Span]]]:
    """The cells of these rows, which count from 1 as the `csv` module finds them."""
    cell = re.compile(
        rf'\ufeff? *((?:"(?:[^"]|"")*+"?)?[^{separator}\r\n]*)({re.escape(separator)}|\r\n?|\n|\Z)'
    )
    number, cells = 1, []
    for found in cell.finditer(text):
        if number in numbers:
            cells.append(Span(found.start(1), found.start(1) + len(found[1].rstrip())))
        if found[2] != separator:
            if cells:
                yield number, cells
            number, cells = number + 1, []
