"""What a cell's text means (a gap, a whole number, a tick or a status), and a typed value as such text."""

import json
import math
import re
import sys
import unicodedata
from collections.abc import Callable, Collection, Iterable
from datetime import timedelta
from typing import Any

import numpy as np

from aggregation.choices import fold
from aggregation.readers.mapping import Mapping
from aggregation.readers.names import key
from aggregation.votes import Status

_WORDS = {
    Status.SUBMITTED: "submitted pending completed complete done finished ok valid awaitingreview",
    Status.APPROVED: "approved accepted autoapproved paid",
    Status.REJECTED: "rejected expired skipped tainted cancelled canceled returned timedout discarded draft",
}
_STATUSES = {"": Status.SUBMITTED} | {word: s for s, words in _WORDS.items() for word in words.split()}
TAINTS = {"": Status.SUBMITTED} | dict.fromkeys(("false", "f", "no", "0"), Status.SUBMITTED)
TAINTS |= dict.fromkeys(("true", "t", "yes", "1"), Status.REJECTED)
#: What platforms, pandas and spreadsheets write where there is no answer.
BLANKS = frozenset(("", "{}", "[]", "NaN", "#N/A"))
#: What R, pandas and databases write in a gap. In a column of answers, a worker may have meant it.
GAP_WORDS = frozenset(("NA", "nan", "NULL", "null", "<NA>", "-"))
#: What a spreadsheet has in place of a key, in the row that sums the others.
TOTALS = ("Total", "TOTAL")
#: As spreadsheets in several languages save them again.
TRUE = {"true", "wahr", "vrai", "verdadero", "vero", "waar", "verdadeiro"}
FALSE = {"false", "falsch", "faux", "falso", "onwaar"}
TICKED = TRUE | {"on", "1", "1.0"}
#: What people put in a column of boxes.
TICKS = TICKED | {"yes", "y", "x", "✓", "checked"}
NO_TICKS = FALSE | {"0", "0.0", "no", "n", "off", "unchecked"}
_WHOLE = re.compile(r"([-−(]?)([0-9]+)(?:\.0+|,00?)?([-)]?)")
_MINUS = {"": "", "-": "-", "−": "-", "()": "-"}
_SCIENTIFIC = re.compile(r"-?[0-9](\.[0-9]+)?[Ee][+-]0[0-9]")


def status_of(text: str) -> Status | None:
    return _STATUSES.get(key(text))


def whole_number(text: str) -> str | None:
    """The digits of 1, of 1.0 as pandas writes it in a column with a gap, or of 1.00e+00 as NumPy does."""
    if _SCIENTIFIC.fullmatch(text) and float(text).is_integer():
        return str(int(float(text)))
    match = _WHOLE.fullmatch(unicodedata.normalize("NFKC", text[:100]))
    return _MINUS[sign] + match[2] if match and (sign := match[1] + match[3]) in _MINUS else None


def meaning(cell: str) -> str:
    """The spelling under which cells are compared: Cat is cat, and 1.0 is 1."""
    return fold(whole_number(cell) or cell)


def respeller(choices: Collection[str]) -> Callable[[str], str]:
    """Gives a label that is a choice's number as that choice is spelled. pandas writes 1.0 in a column with gaps."""
    known, numbered = set(map(fold, choices)), {whole_number(choice) or choice: choice for choice in choices}
    return lambda label: label if fold(label) in known else numbered.get(whole_number(label) or label, label)


def tick_of(cell: str) -> bool | None:
    """Whether a cell ticks its box. None for one that is empty, or says something else."""
    word = meaning(cell)
    return word in TICKS if word in TICKS or word in NO_TICKS else None


def are_ticks(cells: Iterable[str]) -> bool:
    return all(tick_of(cell) is not None for cell in cells)


def gap_test(mapping: Mapping, usual: frozenset[str]) -> Callable[[str], bool]:
    """Whether a cell is no vote: one of the user's values, or one of the `usual` unless all values are choices."""
    stated = {meaning(value) for value in mapping.no_vote or ()}
    return lambda cell: (cell in usual and "" not in stated) or meaning(cell) in stated


def as_texts(values: list[Any]) -> list[str]:
    """`as_text` of each, quickly where they are all text already."""
    try:
        return list(map(as_text if "\0" in "".join(values) else str.strip, values))
    except TypeError:
        return list(map(as_text, values))


def as_text(value: object) -> str:
    """A value as a cell. A gap turns a column of whole numbers into floats, so 1.0 is "1"."""
    if isinstance(value, str):
        return value.replace("\0", "").strip()
    if isinstance(value, int):
        return str(value)
    if isinstance(value, float | np.floating):
        return "" if math.isnan(value) else str(int(value) if value.is_integer() else value)
    pandas = sys.modules.get("pandas")
    if value is None or (pandas and (value is pandas.NA or value is pandas.NaT)):
        return ""
    if isinstance(value, bytes):
        return as_text(value.decode(errors="backslashreplace"))
    if isinstance(value, timedelta):
        return as_text(value.total_seconds())
    if isinstance(value, list | tuple | dict | np.ndarray):
        return json.dumps(value, default=_plain, skipkeys=True)
    return as_text(str(value))


def _plain(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else as_text(value)


def is_a(obj: object, module: str, name: str) -> bool:
    # A library that nobody has imported has made no frame.
    return isinstance(obj, getattr(sys.modules.get(module), name, ()))
