"""Time zones, by name and by the abbreviations that exports use."""

import re
from datetime import UTC, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo

from aggregation.errors import InputError
from aggregation.readers.contract import quoted

_BY_OFFSET = (
    "-10 HST, -9 AKST, -8 PST AKDT, -7 PDT MST, -6 MDT CST, -5 CDT EST COT PET, -4 EDT AST CLT VET, -3.5 NST, "
    "-3 ADT BRT ART CLST, -2.5 NDT, -2 BRST, 0 Z UT UTC GMT WET, 1 CET MET MEZ BST WEST WAT, "
    "2 CEST MEST MESZ EET SAST CAT, 3 EEST MSK IDT EAT TRT, 4 GST MSD, 5 PKT, 5.5 IST, 5.75 NPT, 6 BDT, 7 ICT WIB, "
    "8 SGT HKT AWST PHT MYT, 9 JST KST, 9.5 ACST, 10 AEST, 10.5 ACDT, 11 AEDT, 12 NZST, 13 NZDT"
)
#: Abbreviation → seconds east of UTC. Where several zones share one, it is the commonest on crowd platforms.
OFFSETS = {
    name: int(float(hours) * 3600)
    for hours, *names in map(str.split, _BY_OFFSET.split(","))
    for name in names
}

_OFFSET = re.compile(r"(?:UTC|GMT)? ?([+-])([01]?[0-9])(?::?([0-5][0-9]))?")


def fixed_zone(text: str) -> tzinfo | None:
    """The zone of an abbreviation or an offset, such as PST, +05:30 or GMT-8."""
    text = text.upper()
    if text in OFFSETS:
        return timezone(timedelta(seconds=OFFSETS[text])) if OFFSETS[text] else UTC
    if match := _OFFSET.fullmatch(text):
        offset = timedelta(hours=int(match[2]), minutes=int(match[3] or 0))
        return timezone(-offset if match[1] == "-" else offset)
    return None


def find_zone(name: str) -> tzinfo | None:
    try:
        # The database comes first: as a place, CET has summer time.
        return UTC if name == "UTC" else ZoneInfo(name)
    except (KeyError, ValueError, OSError, ImportError, TypeError, RecursionError):
        return fixed_zone(name)


def zone_named(name: str) -> tzinfo:
    if zone := find_zone(name):
        return zone
    raise InputError(f"There is no time zone {quoted(name)}. Use a name such as Europe/Paris, or +01:00.")
