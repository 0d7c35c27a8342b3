"""Work times. They are only a hint about workers, so one that cannot be read is unknown and not an error."""

import math
import re

import numpy as np

from aggregation.votes import Floats

_PLAIN = re.compile(r"(\d+(?:[.,]\d+)?) ?s?")
_DECIMAL_COMMA = re.compile(r"\d+,(\d{1,2}|\d{4,})|(0|\d{4,}),\d+")
_THOUSANDS = re.compile(r"\d{1,3}([,\s']\d{3})+(\.\d+)?")
_CLOCK = re.compile(r"(\d{1,3}):(\d\d):(\d\d(?:\.\d+)?)")


def durations(texts: list[str]) -> Floats:
    try:
        seconds = np.fromiter(map(float, texts), np.float64, len(texts))
    except ValueError:
        different = set(texts)
        decimal_comma = any(map(_DECIMAL_COMMA.fullmatch, different))
        known = {text: _duration(text, decimal_comma) for text in different}
        seconds = np.fromiter(map(known.__getitem__, texts), np.float64, len(texts))
    seconds[~((seconds >= 0) & (seconds < 1e9))] = np.nan
    return seconds


def _duration(text: str, decimal_comma: bool) -> float:
    if not decimal_comma and _THOUSANDS.fullmatch(text):
        return float(re.sub(r"[,\s']", "", text))
    if match := _CLOCK.fullmatch(text):
        return int(match[1]) * 3600 + int(match[2]) * 60 + float(match[3])
    match = _PLAIN.fullmatch(text)
    return float(match[1].replace(",", ".")) if match else math.nan
