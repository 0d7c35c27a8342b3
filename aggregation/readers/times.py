"""Times as people and platforms write them, to seconds since 1970 UTC, and work times.

Polars parses the times; this says with what format.
"""

import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta, tzinfo
from itertools import chain
from typing import Any

import numpy as np

from aggregation.readers.contract import NeedsChoice, quoted
from aggregation.readers.mapping import Mapping
from aggregation.readers.table import Table
from aggregation.readers.zones import OFFSETS, find_zone, fixed_zone, zone_named
from aggregation.votes import Floats

_UNKNOWN = ["", "-", "na", "n/a", "#n/a", "nan", "nat", "null", "none", "{}"]
_NUMBER = re.compile(r"[0-9]{1,20}([.,][0-9]*)?(e\+?[0-9]{1,2})?", re.IGNORECASE)
_COMPACT = re.compile(r"(19|20)[0-9]{2}(0[1-9]|1[0-2])[0-3][0-9]([0-9]{6})?")
_DAY_AND_MONTH = re.compile(r"(?:[A-Za-z]+,? )?(\d\d?)([/.-]) ?(\d\d?)\2 ?(\d{4}|\d\d)(?!\d)", re.ASCII)
_ONLY_CLOCK = re.compile(r"[0-9]{1,2}(:[0-9]{2}){1,2}(\.[0-9]+)?( ?[AP]M)?", re.IGNORECASE)
#: What strptime has no directive for, or would check needlessly.
_RESPELLINGS = (
    (r"(?i)^(mon|tue|wed|thu|fri|sat|sun)[a-z]*[.,]*\s*", ""),
    (r"\s\s+|[^\S ]", " "),
    (r"(:\d\d),(\d)", "$1.$2"),
    (r"(?i)([ap])\.m\.?", "${1}m"),
    (r"(?i)sept\b", "Sep"),
)
_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
#: The parts of a time and their strptime directives, in the order in which they are looked for.
_DIRECTIVES = (
    (r"^\d{8}(T?)\d{6}", r"%Y%m%d\1%H%M%S"),
    (r"^\d{8}\b", "%Y%m%d"),
    (r"^\d{4}(\D ?)\d\d?(\D ?)\d\d?", r"%Y\1%m\2%d"),
    (r"^\d\d?([/.-] ?)\d\d?([/.-] ?)(?=\d\d)", r"%1\1%2\2"),
    (r"(?<![\d+-])\d\d?([:.])\d\d(?![\d/-])", r"%H\1%M"),
    (r"%M([:.])\d\d", r"%M\1%S"),
    (r"%S\.\d+", "%S%.f"),
    (r"%H(.*?)[ap]m\b", r"%I\1%p"),
    (rf"{_MONTH}[a-z]+", "%B"),
    (_MONTH, "%b"),
    (r"^(?!.*%Y)(.*?)(?<![\d+])(?<!%[SMf]-)(?<! -)\d{4}(?!\d)", r"\1%Y"),
    (r"^(?!.*%[d1])(\D*)\d\d?", r"\1%d"),
    (r"^(?!.*%Y)((?:%\d|\D)*)\d\d", r"\1%y"),
)
#: What is left of a time without its directives.
_ZONE = re.compile(
    r"\W*?((?:UTC|GMT)? ?[+-]\d[\d:]*|\w+/[\w/]+|[A-Z]+|)(?:\W*|(?<=\d) ?[(\[A-Z].*)", re.IGNORECASE
)
#: A spreadsheet's number for 1 January 1970, and those for 1990 and 2079.
_SERIAL_EPOCH, _SERIAL_FIRST, _SERIAL_LAST = 25569, 32874, 65380
_DECIMAL_COMMA = re.compile(r"[\d. ]+,(\d{1,2}|\d{4,})|(0|\d{4,}),\d+")


def has_dates(values: Sequence[str]) -> bool:
    """False for times of day alone, which put no votes in order."""
    return not values or not all(map(_ONLY_CLOCK.fullmatch, values))


class Clock:
    """Reads one column of times. `month_first` is the platform's habit, where it has one."""

    def __init__(self, table: Table, column: int, mapping: Mapping, month_first: bool = False) -> None:
        self.table = table
        self.column = column
        self.zone = zone_named(mapping.timezone) if mapping.timezone else UTC
        self.day_first = mapping.day_first
        self.month_first = month_first
        sample = [value for value in table.values(column) if value.casefold() not in _UNKNOWN]
        numbers = [float(value.replace(",", ".")) for value in sample if _NUMBER.fullmatch(value)]
        self.serials = bool(numbers) and all(_SERIAL_FIRST < number < _SERIAL_LAST for number in numbers)
        self.compact = bool(numbers) and all(map(_COMPACT.fullmatch, sample))
        self.counts_seconds = bool(numbers) and not (self.serials or self.compact)
        if self.day_first is None and any(map(_DAY_AND_MONTH.match, sample)):
            self.day_first = self._settle_order()

    def read(self, values: list[str], row_of: Callable[[int], int]) -> Floats:
        """Each pass reads all values that are spelled like the first unread one."""
        import polars as pl

        texts, times = pl.Series(values, dtype=pl.String), np.full(len(values), np.nan)
        unread = np.arange(len(values))
        while unread.size:
            example = values[unread[0]]
            if example.casefold() in _UNKNOWN:
                done = texts.str.to_lowercase().is_in(_UNKNOWN).to_numpy()
            else:
                times[unread] = found = self._like(example, texts)
                done = ~np.isnan(found)
            if not done[0]:
                order = {True: " with the day first", False: " with the month first", None: ""}
                raise self.table.error(
                    row_of(int(unread[0])),
                    f"{self.table.columns[self.column]} holds {quoted(example)}, which is not a time"
                    f"{order[self.day_first] if _DAY_AND_MONTH.match(example) else ''}. If the columns have not "
                    'shifted, correct it, or read the file without times. Choose with --time "".',
                )
            if done.all():
                break
            unread, texts = unread[~done], texts.filter(~done)
        return times

    def _like(self, example: str, texts: Any) -> Floats:
        """The seconds of the texts that are spelled like the example, and NaN for the others."""
        import polars as pl

        if _NUMBER.fullmatch(example) and not self.compact:
            numbers = texts.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False).to_numpy()
            numbers = np.where((numbers >= 0) & (numbers < 1e20), numbers, np.nan)
            if self.serials:
                return self._placed(np.round((numbers - _SERIAL_EPOCH) * 86400), "")
            # A number too large for seconds counts milli-, micro- or nanoseconds.
            return numbers / 1000.0 ** np.searchsorted([1e11, 1e14, 1e17], numbers, "right")
        for odd, usual in _RESPELLINGS:
            if re.search(odd, example):
                texts = texts.str.replace_all(odd, usual)
        pattern = texts[0][:100].replace("%", "")
        for part, directive in _DIRECTIVES:
            pattern = re.sub(part, directive, pattern, count=1, flags=re.IGNORECASE | re.ASCII)
        if "%1" in pattern:
            self.day_first = self._settle_order() if self.day_first is None else self.day_first
            first, second = ("%d", "%m") if self.day_first else ("%m", "%d")
            pattern = pattern.replace("%1", first).replace("%2", second)
        rest = re.sub(r"(?i)%d(日|st|nd|rd|th)|.*%[dy][T_](?=%H)|%\.?.|年|月|\bat\b", "", pattern)
        zone = _ZONE.fullmatch(rest)
        if not (zone and re.match("(?=.*%[Yy])(?=.*%[mbB])(?=.*%d)", pattern)):
            return np.full(len(texts), np.nan)
        moments = texts.str.to_datetime(pattern, time_unit="us", strict=False, cache=False)
        return self._placed(moments.to_physical().to_numpy() / 1e6, zone[1].strip())

    def _placed(self, wall: Floats, name: str) -> Floats:
        """From the seconds that a wall clock shows in the zone of that name, or else in the user's."""
        # %Y would take "19" for the year 19.
        wall = np.where((wall > -3e10) & (wall < 2e11), wall, np.nan)
        stated = find_zone(name) if "/" in name else fixed_zone(name)
        if name and not stated and (self.zone is UTC or not name.isalpha()):
            return wall * np.nan
        if self.zone is UTC and "/" not in name:
            return wall - _offset(stated or UTC, datetime.min)

        def offset(quarter: float) -> float:
            moment = datetime(1970, 1, 1) + timedelta(minutes=15 * quarter)
            # The user's zone says what an abbreviation means there: CST is Chicago's, and Shanghai's too.
            is_own = name in OFFSETS and name == self.zone.tzname(moment)
            return _offset(self.zone if is_own else stated or self.zone, moment)

        quarters, places = np.unique(np.nan_to_num(wall) // 900, return_inverse=True)
        return wall - np.array(list(map(offset, quarters.tolist())))[places]

    def _settle_order(self) -> bool:
        """Whether the day comes first, from the first date in the whole column that can only be one way."""
        table = self.table
        columns: Iterable[list[str]] = [table.sample[self.column]]
        if not table.is_small:
            columns = chain(columns, (chunk[self.column] for chunk in table.chunks()))
        unclear = None
        for column in columns:
            for match in filter(None, map(_DAY_AND_MONTH.match, dict.fromkeys(column))):
                first, second = int(match[1]), int(match[3])
                if max(first, second) > 12:
                    return first > 12
                if first != second:
                    unclear = unclear or match
        if unclear is None:
            return False
        if unclear[2] == "." or self.month_first:
            first_part = "day" if unclear[2] == "." else "month"
            table.notes.append(f"Dates such as {unclear[0]} were read {first_part} first.")
            return first_part == "day"
        raise NeedsChoice(
            f"{table.name}: The dates in {table.columns[self.column]}, such as {quoted(unclear.string)}, could "
            'have the day or the month first. Choose with --day-first or --month-first ("day_first" in a '
            "mapping: true or false).",
            "day_first",
            [True, False],
        )


def _offset(zone: tzinfo, moment: datetime) -> float:
    return (zone.utcoffset(moment) or timedelta()).total_seconds()


def durations(texts: list[str]) -> Floats:
    """Work times are only a hint about workers, so one that cannot be read is unknown and not an error."""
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
