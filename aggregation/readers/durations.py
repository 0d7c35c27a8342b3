"""Work times. They are only a hint about workers, so one that cannot be read is unknown and not an error."""

import re
import unicodedata
from contextlib import suppress

import numpy as np

from aggregation.votes import Floats

_DECIMAL_COMMA = re.compile(r"[\d. ]+,(\d{1,2}|\d{4,})|(0|\d{4,}),\d+")


def durations(texts: list[str]) -> Floats:
    try:
        seconds = np.fromiter(map(float, texts), np.float64, len(texts))
    except ValueError:
        different = {text: unicodedata.normalize("NFKC", text) for text in set(texts)}
        grouping = "." if any(map(_DECIMAL_COMMA.fullmatch, different.values())) else ","
        known = {text: _duration(plain, grouping) for text, plain in different.items()}
        seconds = np.fromiter(map(known.__getitem__, texts), np.float64, len(texts))
    return np.where((seconds >= 0) & (seconds < 1e9), seconds, np.nan)


def _duration(text: str, grouping: str) -> float:
    number = re.sub(rf"[{grouping} '](?=\d{{3}}(?!\d))| ?s$", "", text).replace(",", ".")
    with suppress(ValueError):
        hours, minutes, seconds = map(float, number.split(":") if ":" in number else ("0", "0", number))
        return 3600 * hours + 60 * minutes + seconds
    return np.nan
