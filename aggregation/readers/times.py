"""Times as people and platforms write them, to seconds since 1970 UTC."""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, datetime, timedelta, tzinfo
from itertools import chain

import numpy as np

from aggregation.readers import fast_times
from aggregation.readers.contract import NeedsChoice, quoted
from aggregation.readers.mapping import Mapping
from aggregation.readers.table import Table
from aggregation.readers.zones import OFFSETS, fixed_zone, zone_named
from aggregation.votes import Floats

_UNKNOWN = {"", "-", "na", "n/a", "#n/a", "nan", "nat", "null", "none", "{}"}
_NUMBER = re.compile(r"[0-9]{1,20}([.,][0-9]*)?(e\+?[0-9]{1,2})?", re.IGNORECASE)
_COMPACT = re.compile(r"(19|20)[0-9]{2}(0[1-9]|1[0-2])[0-3][0-9]([0-9]{6})?")
_DAY_AND_MONTH = re.compile(
    r"(?:[A-Za-z]+,? )?([0-9]{1,2})([/.-]) ?([0-9]{1,2})\2 ?([0-9]{4}|[0-9]{2})(?![0-9])"
)
_YEAR_FIRST = re.compile(r"([0-9]{4})[/.年-] ?([0-9]{1,2})[/.月-] ?([0-9]{1,2})日?(?![0-9])")
_CLOCK = re.compile(
    r"[ ,T_]*(?:([0-9]{1,2})[:.]([0-9]{2})(?:[:.]([0-9]{2})([.,][0-9]+)?)? ?(?:([AP])\.?M\b\.?)?)? ?(.*)",
    re.IGNORECASE,
)
_ONLY_CLOCK = re.compile(r"[0-9]{1,2}(:[0-9]{2}){1,2}(\.[0-9]+)?( ?[AP]M)?", re.IGNORECASE)
_EPOCH = datetime(1970, 1, 1)
#: A spreadsheet's number for 1 January 1970, and those for 1990 and 2079.
_SERIAL_EPOCH, _SERIAL_FIRST, _SERIAL_LAST = 25569, 32874, 65380
_LATEST = datetime(9000, 1, 1, tzinfo=UTC).timestamp()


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
        self._known: dict[str, float] = {}
        if self.day_first is None and any(map(_DAY_AND_MONTH.match, sample)):
            self.day_first = self._settle_order()

    def read(self, values: list[str], row_of: Callable[[int], int]) -> Floats:
        if (times := fast_times.read(values, self._offset)) is not None:
            return times
        if self.counts_seconds and "".join(values).isdecimal() and all(values):
            times = np.fromiter(map(float, values), np.float64, len(values))
            for per_second in (1, 1e3):
                if (times < 1e11 * per_second).all() and (per_second == 1 or (times >= 1e11).all()):
                    return times / per_second
        hours, seconds = fast_times.to_the_hour(values) or (values, 0.0)
        if len(self._known) > 50_000:
            self._known.clear()
        known = self._known
        for hour in dict.fromkeys(hours):
            try:
                if hour not in known:
                    known[hour] = self._seconds(hour)
            except NeedsChoice:
                raise
            except (ValueError, OverflowError):
                index = hours.index(hour)
                value = values[index]
                order = {True: " with the day first", False: " with the month first", None: ""}
                raise self.table.error(
                    row_of(index),
                    f"{self.table.columns[self.column]} holds {quoted(value)}, which is not a time"
                    f"{order[self.day_first] if _DAY_AND_MONTH.match(value) else ''}. If the columns have not "
                    'shifted, correct it, or read the file without times (--time "").',
                ) from None
        return np.fromiter(map(known.__getitem__, hours), np.float64, len(values)) + seconds

    def _offset(self, text: str) -> float | None:
        """Seconds east of UTC, where a zone's text means the same on every date."""
        if self.zone is not UTC and (not text or text.isalpha()):
            return None
        offset = zone.utcoffset(None) if (zone := fixed_zone(text or "UTC")) else None
        return None if offset is None else offset.total_seconds()

    def _seconds(self, value: str) -> float:
        if value.casefold() in _UNKNOWN:
            return math.nan
        if len(value) > 100:
            raise ValueError(value)
        if _NUMBER.fullmatch(value):
            if self.compact:
                value = f"{value[:8]}T{value[8:] or '00'}"
            elif self.serials:
                days = float(value.replace(",", ".")) - _SERIAL_EPOCH
                return self._placed(_EPOCH + timedelta(seconds=round(days * 86400)), "")
            else:
                return _since_1970(float(value.replace(",", ".")))
        return self._placed(*self._parse(" ".join(value.split())))

    def _parse(self, value: str) -> tuple[datetime, str]:
        """The moment, and the text of its zone if it does not carry one."""
        if match := _YEAR_FIRST.match(value):
            year, month, day = map(int, match.groups())
        elif match := _DAY_AND_MONTH.match(value):
            if self.day_first is None:
                self.day_first = self._settle_order()
            month, day, year = int(match[1]), int(match[3]), int(match[4])
            if self.day_first:
                month, day = day, month
            if year < 100:
                year += 2000 if year < 70 else 1900
        else:
            return _parse_words(value)
        clock = _CLOCK.fullmatch(value, match.end())
        if not clock:
            raise ValueError(value)
        hour, minute, second = (int(part or 0) for part in clock.groups()[:3])
        if clock[5]:
            hour = hour % 12 + (12 if clock[5] in "Pp" else 0)
        fraction = timedelta(seconds=float("0." + clock[4][1:] if clock[4] else 0))
        return datetime(year, month, day, hour, minute, second) + fraction, clock[6]

    def _placed(self, moment: datetime, zone_text: str) -> float:
        zone: tzinfo | None = moment.tzinfo or self.zone
        # The user's zone says what an abbreviation means there: CST is Chicago's, and Shanghai's too.
        if zone_text and zone_text != moment.replace(tzinfo=self.zone).tzname():
            zone = fixed_zone(re.sub(r"(?<=[0-9]) \(?[A-Za-z ]+\)?$", "", zone_text))
            if not zone and "/" in zone_text:
                zone = zone_named(zone_text.strip("[]"))
            if not zone and self.zone is not UTC and zone_text.isalpha():
                zone = self.zone
        elif zone_text in OFFSETS and not moment.tzinfo:
            zone = self.zone
        if not zone or not 1000 < moment.year < 9000:
            raise ValueError(zone_text)
        return moment.replace(tzinfo=zone).timestamp()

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
            day_first = unclear[2] == "."
            table.notes.append(
                f"Dates such as {unclear[0]} were read {'day' if day_first else 'month'} first."
            )
            return day_first
        raise NeedsChoice(
            f"{table.name}: The dates in {table.columns[self.column]}, such as {quoted(unclear.string)}, could "
            'have the day or the month first. Choose with --day-first or --month-first ("day_first" in a '
            "mapping: true or false).",
            "day_first",
            [True, False],
        )


def _since_1970(number: float) -> float:
    """From seconds, or from the milli-, micro- or nanoseconds that a larger number must be."""
    for per_second in (1, 1e3, 1e6, 1e9):
        if number / per_second < min(1e11, _LATEST):
            return number / per_second
    raise ValueError(number)


def _parse_words(value: str) -> tuple[datetime, str]:
    from dateutil import parser

    value = re.sub(r" \(.*\)$", "", value).upper()
    # dateutil reads GMT+1 as POSIX does, west of Greenwich, and drops abbreviations that it does not know.
    found = re.search(r"(?<=[0-9M]) ?((?:GMT|UTC)[+-][0-9:]+|(?![AP]M)[A-Z]{3,5}|Z)(?=$| [0-9]{4}$)", value)
    zone = found[1] if found and not parser.parserinfo().month(found[1]) else ""
    if found and zone:
        value = value[: found.start()] + value[found.end() :]
    # What the text leaves out comes from the default, so two defaults show whether it is a whole date.
    moment, other = (
        parser.parse(value, default=default, tzinfos=_numeric_zone)
        for default in (datetime(2000, 1, 1), datetime(2004, 3, 3))
    )
    if moment != other:
        raise ValueError(value)
    return moment, zone


def _numeric_zone(name: str | None, offset: int | None) -> int | None:
    if name and offset is None:
        if name not in OFFSETS:
            raise ValueError(name)
        return OFFSETS[name]
    return offset
