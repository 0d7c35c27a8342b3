"""When two answers are the same choice, and the order that choices come in."""

import re
import unicodedata
from collections.abc import Iterable

#: Folded (negative, positive) pairs. The negative comes first, because ties go to the first choice.
PAIRS = (
    ("no", "yes"),
    ("n", "y"),
    ("false", "true"),
    ("f", "t"),
    ("0", "1"),
    ("-1", "1"),
    ("-1", "+1"),
    ("negative", "positive"),
    ("neg", "pos"),
    ("absent", "present"),
    ("incorrect", "correct"),
    ("off", "on"),
)

_NUMBER = re.compile(r"[+-]?[0-9]{1,18}(\.[0-9]+)?")
_DIGITS = re.compile(r"([0-9]+)")


def fold(answer: str) -> str:
    """The spelling under which answers are compared: letter case and outer spaces don't matter."""
    return unicodedata.normalize("NFC", answer.strip()).casefold()


def is_pair(negative: str, positive: str) -> bool:
    """Whether two choices are a no and a yes, in that order: no/yes, 0/1, "not cat"/"cat" and the like."""
    no, yes = fold(negative), fold(positive)
    negations = (f"{prefix}{gap}{yes}" for prefix in ("no", "not", "non") for gap in " _-")
    return (no, yes) in PAIRS or no in negations


def ordered(choices: Iterable[str]) -> tuple[str, ...]:
    """Choices in their default order: the negative of a pair first, otherwise naturally (-1, 2, 10, a)."""
    result = sorted(choices, key=_natural)
    if len(result) == 2 and is_pair(result[1], result[0]):
        result.reverse()
    return tuple(result)


def _natural(choice: str) -> tuple[int, float, list[tuple[int, str]]]:
    folded = fold(choice)
    if _NUMBER.fullmatch(folded):
        return 0, float(folded), [(0, folded)]
    # Every second part is a run of digits; by length and then by text is by value.
    parts = _DIGITS.split(folded)
    return 1, 0.0, [(len(p.lstrip("0")), p.lstrip("0")) if i % 2 else (0, p) for i, p in enumerate(parts)]
