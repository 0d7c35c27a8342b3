"""When two answers are the same choice, and the order that choices come in."""

import re
import unicodedata
from collections.abc import Iterable, Sequence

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

#: Words that order themselves, the lowest first. A scale may use any of one line's.
_SCALES = (
    "none,absent,normal,minimal,trace,slight,mild,moderate,marked,severe,very severe,critical",
    "none,very low,low,medium,mid,moderate,intermediate,high,very high",
    "terrible,very bad,very poor,bad,poor,fair,ok,okay,neutral,average,good,very good,great,excellent,perfect",
    "very negative,negative,neutral,positive,very positive",
    "strongly disagree,disagree,somewhat disagree,neutral,somewhat agree,agree,strongly agree",
    "never,rarely,sometimes,often,always",
    "no,unsure,maybe,yes",
    "tiny,small,medium,large,huge",
    "0,i,ii,iii,iv,v,vi,vii,viii,ix,x",
)
_NUMBER = re.compile(r"[+-]?[0-9]{1,18}(\.[0-9]+)?")
_DIGITS = re.compile(r"([0-9]+)")


def fold(answer: str) -> str:
    """The spelling under which answers are compared: letter case, outer spaces and no-break ones don't matter."""
    return unicodedata.normalize("NFC", answer.strip().replace("\xa0", " ")).casefold()


def is_pair(negative: str, positive: str) -> bool:
    """Whether two choices are a no and a yes, in that order: no/yes, 0/1, "not cat"/"cat" and the like."""
    no, yes = fold(negative), fold(positive)
    negations = (f"{prefix}{gap}{yes}" for prefix in ("no", "not", "non") for gap in " _-")
    return (no, yes) in PAIRS or no in negations


def place_of_yes(choices: Sequence[str]) -> int | None:
    """None unless the choices are a yes and a no, in either order."""
    if len(choices) == 2 and (is_pair(*choices) or is_pair(*choices[::-1])):
        return int(is_pair(*choices))
    return None


def ordered(choices: Iterable[str]) -> tuple[str, ...]:
    """Choices in their default order: the negative of a pair first, otherwise naturally (-1, 2, 10, a)."""
    result = sorted(choices, key=_natural)
    if len(result) == 2 and is_pair(result[1], result[0]):
        result.reverse()
    return tuple(result)


def scale(choices: Iterable[str]) -> tuple[str, ...] | None:
    """Choices from the lowest to the highest, if their names tell: by numbers, letters, stars or well-known words."""
    result = ordered(choices)
    names = [fold(choice).replace("_", " ") for choice in result]
    for words in (line.split(",") for line in _SCALES):
        if set(names) <= set(words):
            return tuple(choice for _, choice in sorted(zip(map(words.index, names), result, strict=True)))
    stems = {_DIGITS.split(name)[0].rstrip("+-") for name in names}
    is_numbered = len(stems) == 1 and all(map(_DIGITS.search, names))
    is_lettered = len({name[:-1] for name in names}) == 1 or len(set("".join(names))) == 1
    return result if len(names) < 3 or is_numbered or is_lettered else None


def _natural(choice: str) -> tuple[int, float, list[tuple[int, str]]]:
    folded = fold(choice)
    if _NUMBER.fullmatch(folded):
        return 0, float(folded), [(0, folded)]
    # Every second part is a run of digits; by length and then by text is by value.
    parts = _DIGITS.split(folded)
    return 1, 0.0, [(len(p.lstrip("0")), p.lstrip("0")) if i % 2 else (0, p) for i, p in enumerate(parts)]
