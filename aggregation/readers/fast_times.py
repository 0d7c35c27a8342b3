"""The two commonest spellings of time, a whole column at once. Anything irregular is left to `times`."""

import re
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from aggregation.votes import Floats

_ISO = re.compile(r"([0-9]{4}-[0-9]{2}-[0-9]{2}[T ][0-9]{2}:[0-9]{2}:[0-9]{2}(?:\.[0-9]{1,6})?)(\D.*)?")
_MTURK = re.compile(r"[A-Za-z]{3} [A-Za-z]{3} [0-9]{2} [0-9]{2}:[0-9]{2}:[0-9]{2} [A-Z]{3,4} [0-9]{4}")
_MONTHS = {name: n for n, name in enumerate("Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec".split(), 1)}  # noqa: SIM905
_ZERO = ord("0")

Letters = NDArray[np.uint8]
Lookup = Callable[[str], float | None]


def read(values: list[str], offset: Lookup) -> Floats | None:
    """Seconds since 1970 UTC, or None unless all values are spelled like the first."""
    first = values[0]
    iso = _ISO.fullmatch(first)
    if not iso and not _MTURK.fullmatch(first):
        return None
    data = ("\n".join(values) + "\n").encode()
    if len(data) != len(values) * (len(first) + 1):
        return None
    # A row per position, so that each step below runs over contiguous memory.
    text = np.ascontiguousarray(np.frombuffer(data, np.uint8).reshape(len(values), -1).T)
    end = len(first)
    if iso:
        stop = iso.end(1)
        if not _alike(text, [*range(stop), end]):
            return None
        year, month, day = _number(text[:4]), _number(text[5:7]), _number(text[8:10])
        zone = _looked_up(text[stop:end], offset)
        fraction = _number(text[20:stop]) / 10 ** (stop - 20) if stop > 20 else 0.0
    else:
        if not _alike(text, [3, *range(7, 20), *range(end - 5, end + 1)]):
            return None
        year, day = _number(text[end - 4 : end]), _number(text[8:10])
        months, zone = _looked_up(text[4:7], _MONTHS.get), _looked_up(text[20 : end - 5], offset)
        if months is None:
            return None
        month, fraction = months.astype(np.int64), 0.0
    hour, minute, second = _number(text[11:13]), _number(text[14:16]), _number(text[17:19])
    valid = (year > 1000) & (year < 9000) & (month > 0) & (month < 13) & (day > 0)
    if zone is None or not (valid & (hour < 24) & (minute < 60) & (second < 60)).all():
        return None
    index = (year - 1970) * 12 + month - 1
    low = index.min()
    starts = np.arange(low, index.max() + 2).astype("datetime64[M]").astype("datetime64[D]").astype(np.int64)
    days = starts[index - low] + day - 1
    if (days >= starts[index - low + 1]).any():
        return None
    return days * 86400 + (hour * 3600 + minute * 60 + second) - zone + fraction


def _alike(text: Letters, places: list[int]) -> bool:
    """Whether each value has digits where the first has, and its other characters elsewhere."""
    part = text[places]
    digits = part[:, 0] - np.uint8(_ZERO) < 10
    return bool((part[digits] - np.uint8(_ZERO) < 10).all() and (part[~digits] == part[~digits, :1]).all())


def _number(digits: Letters) -> NDArray[np.int64]:
    number = np.zeros(digits.shape[1], np.int64)
    for digit in digits:
        number *= 10
        number += digit - _ZERO
    return number


def _looked_up(text: Letters, lookup: Lookup) -> Floats | None:
    if (text == text[:, :1]).all():
        words, inverse = [text[:, 0].tobytes()], np.zeros(text.shape[1], np.intp)
    else:
        unique, inverse = np.unique(
            np.ascontiguousarray(text.T).view(f"S{len(text)}").ravel(), return_inverse=True
        )
        words = unique.tolist()
    found = [lookup(word.decode("latin-1").strip()) for word in words]
    return None if None in found else np.array(found, np.float64)[inverse]


def to_the_hour(values: list[str]) -> tuple[list[str], Floats] | None:
    """Each time with zeros for its minutes and seconds, and the seconds taken off.

    Whatever the spelling, that leaves few different texts to parse one by one.
    """
    width = max(map(len, values)) + 14
    whole = "".join(values)
    if width > 80 or not whole.isascii() or "\n" in whole:
        return None
    texts = np.array(values, f"S{width}")
    flat = texts.view(np.uint8)
    colon = (flat.reshape(-1, width) == ord(":")).argmax(axis=1)
    at = np.arange(len(values)) * width + colon
    # After a sign, the first colon is an offset's.
    going = (
        (colon > 3)
        & ~np.isin(flat[at - 3], (ord("+"), ord("-")))
        & ~np.isin(flat[at - 2], (ord("+"), ord("-")))
    )
    seconds = np.zeros(len(values))
    for offset, unit in ((0, 60), (3, 1)):
        tens, ones = flat[at + offset + 1] - np.uint8(_ZERO), flat[at + offset + 2] - np.uint8(_ZERO)
        going &= (flat[at + offset] == ord(":")) & (tens < 6) & (ones < 10)
        seconds += np.where(going, tens * 10.0 + ones, 0) * unit
        flat[at[going] + offset + 1] = flat[at[going] + offset + 2] = _ZERO
    going &= flat[at + 6] == ord(".")
    for place in range(1, 7):
        digit = flat[at + 6 + place] - np.uint8(_ZERO)
        going &= digit < 10
        seconds += np.where(going, digit, 0) / 10**place
        flat[at[going] + 6 + place] = _ZERO
    return b"\n".join(texts.tolist()).decode().split("\n"), seconds
