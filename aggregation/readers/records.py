"""The records of JSON and JSON Lines, one at a time, and JSON inside a table's cells."""

import json
import re
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any, NoReturn

from aggregation.errors import InputError
from aggregation.readers.contract import ROW_SIZE, NotVotes
from aggregation.readers.encodings import Text, clean_cell
from aggregation.readers.names import ROLE_OF, is_known, is_picture, key, names_image

#: Space, comments, and the fence around text that was copied from a README.
_GAP = re.compile(r"(?:\s+|(?://|#|```)[^\n]*\n|```\s*\Z)*+")
_WRAPPER = re.compile(r'"(?:[^"\\]|\\.)*+"\s*:\s*')
#: An open string matches too. Otherwise the search would start again at each escaped quote in it.
_PYTHON = re.compile(
    r""""(?:[^"\\]|\\.)*+"?|'((?:[^'\\]|\\.)*+)('?)|\b(?:True|False|None)\b|,(?=\s*[\]}])""", re.DOTALL
)
#: Keys under which APIs wrap their list of records.
_LISTS = (
    "votes",
    "results",
    "data",
    "items",
    "rows",
    "records",
    "tasks",
    "annotations",
    "labels",
    "judgments",
    "responses",
    "answers",
)


#: Numbers stay as they were written: 1.10 and a 20-digit id must not pass through a float.
_DECODER = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=lambda _: None, strict=False)


def looks_like_json(head: str) -> bool:
    gap = _GAP.match(head)
    return bool(gap and re.compile(r'\{\s*["}]|\[\s*([{\[\]"]|\Z)').match(head, gap.end()))


def records(text: Text) -> Iterator[tuple[int, Any]]:
    """The members of a top-level list, or of the list in a wrapping object, or a value per line."""
    return enumerate(_Stream(text).values(), 1)


class _Stream:
    def __init__(self, text: Text) -> None:
        self.name = text.source.name
        self.blocks = text.blocks()
        self.buffer = ""
        self.at = 0
        self.lines = 0

    def values(self) -> Iterator[Any]:
        while start := self._peek():
            if start == "[" and self._holds_records():
                yield from self._list()
            elif start == "{" and self._enter_wrapper():
                yield from self._list()
                self._leave_wrapper()
            else:
                yield self._value()
            if self._peek() == ",":
                self.at += 1

    def _fill(self, size: int) -> bool:
        """Try to have so many characters ahead. False when nothing could be added."""
        parts = []
        missing = size - (len(self.buffer) - self.at)
        while missing > 0 and (block := next(self.blocks, None)) is not None:
            parts.append(block)
            missing -= len(block)
        if parts:
            self.lines += self.buffer.count("\n", 0, self.at)
            self.buffer, self.at = self.buffer[self.at :] + "".join(parts), 0
        return bool(parts)

    def _peek(self) -> str:
        while True:
            if len(self.buffer) - self.at < 4096:
                self._fill(4096)
            gap = _GAP.match(self.buffer, self.at)
            if not gap or gap.end() == self.at:
                return self.buffer[self.at : self.at + 1]
            self.at = gap.end()

    def _holds_records(self) -> bool:
        return bool(re.compile(r"\[\s*([{\[\]]|\Z)").match(self.buffer, self.at))

    def _list(self) -> Iterator[Any]:
        self.at += 1
        while self._peek() != "]":
            yield self._value()
            if (after := self._peek()) == ",":
                self.at += 1
            elif after != "]":
                self._fail("a comma or ] is missing" if after else "it is cut short", self.at)
        self.at += 1

    def _enter_wrapper(self) -> bool:
        """Move to the list in {"count": 2, "votes": [{…. A record has no such list, or has its own `data`."""
        if self.lines or self.buffer.count("}", 0, self.at):
            return False
        if re.compile(r"[^\n]*+(?<=\})\s*\{").match(self.buffer, self.at):
            return False  # JSON Lines.
        at = self.at + 1
        names = []
        while (gap := _GAP.match(self.buffer, at)) and (name := _WRAPPER.match(self.buffer, gap.end())):
            names.append(name[0].split('"')[1].lower())
            if names[-1] in _LISTS and re.compile(r"\[\s*\{").match(self.buffer, name.end()):
                if names[-1] == "annotations" and re.search('"(completed_by|result)"', self.buffer):
                    return False
                self.at = name.end()
                return True
            try:
                at = _DECODER.raw_decode(self.buffer, name.end())[1]
            except (ValueError, RecursionError):
                return False
            if not (comma := re.compile(r"\s*,").match(self.buffer, at)):
                return False
            at = comma.end()
        return False

    def _leave_wrapper(self) -> None:
        while (after := self._peek()) in (",", ":"):
            self.at += 1
            if self._peek() != "}":
                self._value()
        if after != "}":
            self._fail("it is cut short", self.at)
        self.at += 1

    def _value(self) -> Any:
        while True:
            try:
                value, self.at = _DECODER.raw_decode(self.buffer, self.at)
                return value
            except RecursionError:
                raise InputError(f"{self.name}: The JSON is nested too deeply.") from None
            except json.JSONDecodeError as error:
                ahead = len(self.buffer) - self.at
                cut = error.pos > len(self.buffer) - 10 or error.msg.startswith("Unterminated")
                if cut and ahead > ROW_SIZE:
                    raise InputError(
                        f"{self.name}: A JSON record is longer than the limit of {ROW_SIZE:,} characters."
                    ) from None
                if not (cut and self._fill(min(2 * ahead, ROW_SIZE) + 1)):
                    self._fail(error.msg.removesuffix(" at").lower(), error.pos)

    def _fail(self, cause: str, at: int) -> NoReturn:
        line = self.lines + self.buffer.count("\n", 0, at) + 1
        raise InputError(f"{self.name}, line {line}: The JSON is not valid: {cause}.") from None


def parse_cell(cell: str) -> Any:
    """The JSON in a cell, also as Python prints it. Raises ValueError."""
    try:
        try:
            return _DECODER.decode(cell)
        except ValueError:
            return _DECODER.decode(_PYTHON.sub(_as_json, cell))
    except RecursionError:
        raise ValueError("nested too deeply") from None


def _as_json(match: re.Match[str]) -> str:
    if match[2]:
        return '"' + match[1].replace("\\'", "'").replace('"', '\\"') + '"'
    return {"True": "true", "False": "false", "None": "null", ",": ""}.get(match[0], match[0])


def as_cell(value: Any) -> str:
    """A JSON value as a table would hold it."""
    if isinstance(value, str):
        return clean_cell(value)
    if isinstance(value, bool):
        return "true" if value else "false"
    if value is None:
        return ""
    try:
        return json.dumps(value)
    except RecursionError:
        return "[[…]]"


def flatten(record: dict[str, Any], prefix: str = "", depth: int = 3) -> dict[str, str]:
    """Nested objects as columns with dotted names. Lists stay JSON."""
    flat = {}
    for name, value in record.items():
        if isinstance(value, dict) and depth:
            flat.update(flatten(value, f"{prefix}{name}.", depth - 1))
        else:
            flat[prefix + name] = as_cell(value)
    return flat


def flat_records(text: Text) -> Iterator[tuple[int, dict[str, str]]]:
    header = None
    found = records(text)
    top = list(islice(found, 2))
    for number, record in chain(top, found):
        if isinstance(record, list) and number == 1:
            header = [as_cell(name) for name in record]
        elif isinstance(record, list) and header:
            yield number, dict(zip(header, map(as_cell, record), strict=False))
        elif isinstance(record, dict):
            if len(top) == 1 and (columns := _columns(text.source.name, record)):
                yield from enumerate(map(flatten, columns), 1)
            else:
                yield number, flatten(record)
        elif record is not None:
            error = NotVotes if number == 1 else InputError
            raise error(f"{text.source.name}, row {number}: Each record must be a JSON object.")


def _columns(file: str, record: dict[str, Any]) -> list[dict[str, Any]]:
    """The rows of {"image": [...], "worker": [...]}, of what pandas writes, or of an object with a key for each."""
    values = list(record.values())
    if isinstance(record.get("columns"), list) and isinstance(record.get("data"), list):
        names = [as_cell(name) for name in record["columns"]]
        return [dict(zip(names, row, strict=False)) for row in record["data"] if isinstance(row, list)]
    if len(values) < 2:
        return []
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
    if is_frame and not all(map(names_image, record)):
        return [{name: column[i] for name, column in record.items()} for i in values[0]]
    if not is_keyed:
        return []
    inner = {name for cells in values for name in cells}
    if not (all(map(names_image, record)) or all(map(names_image, inner)) or any(map(is_known, inner))):
        raise NotVotes(
            f"{file}: Nothing shows whether the JSON's outer keys are images or workers. "
            'Give a list of objects with "image", "worker" and "label".'
        )
    return [{"": name} | cells for name, cells in record.items()]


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
