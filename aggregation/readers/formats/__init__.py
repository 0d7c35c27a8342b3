"""The registry. A new format is one file that defines `FORMAT`, and its name in `_MODULES`."""

from importlib import import_module

from aggregation.errors import InputError
from aggregation.readers.contract import quoted
from aggregation.readers.mapping import Mapping
from aggregation.readers.plan import Format
from aggregation.readers.table import Table

#: In the order that they are tried. The last takes any table.
_MODULES = (
    "toloka",
    "zooniverse",
    "label_studio",
    "appen",
    "mturk",
    "sagemaker",
    "wide",
    "plain",
)

FORMATS: dict[str, Format] = {
    found.name: found for found in (import_module(f"{__name__}.{name}").FORMAT for name in _MODULES)
}


def detect(table: Table, mapping: Mapping) -> Format:
    if mapping.format:
        return named(mapping.format)
    found = next(found for found in FORMATS.values() if found.claims(table))
    # Whoever names a column of answers means one vote a row.
    is_long = found.name == "wide" and (
        mapping.label or (mapping.worker and (mapping.image or table.playing("image")))
    )
    return FORMATS["table"] if is_long else found


def named(name: str) -> Format:
    if name not in FORMATS:
        raise InputError(f"There is no format {quoted(name)}. Choose from: {', '.join(FORMATS)}.")
    return FORMATS[name]
