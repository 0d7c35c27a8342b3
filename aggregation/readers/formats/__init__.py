"""The registry. A format is one module with `claims(table)` and `plan(table, mapping)`, named in `FORMATS`."""

from importlib import import_module

from aggregation.errors import InputError
from aggregation.readers.mapping import FORMATS, Mapping
from aggregation.readers.plan import Plan
from aggregation.readers.table import Table

_MODULES = {name: import_module(f"{__name__}.{module}") for name, module in FORMATS.items()}


def planned(table: Table, mapping: Mapping) -> tuple[str, Plan]:
    """The table's format and its plan. Raises `NeedsChoice` or `InputError` where there is no single reading."""
    name = mapping.format or next(name for name, module in _MODULES.items() if module.claims(table))
    if not mapping.format and name in ("wide", "table"):
        name = "wide" if _MODULES["wide"].is_meant(table, mapping, name == "wide") else "table"
    layouts = {"wide": ("row-per-image", "row-per-worker"), "survey": ("row-per-worker",)}.get(
        name, ("long",)
    )
    if mapping.layout and mapping.layout not in layouts:
        if mapping.format or name not in ("survey", "trials"):
            raise InputError(f'{table.name}: The layout {mapping.layout} does not fit the format "{name}".')
        name = "table" if mapping.layout == "long" else "wide"
    if mapping.raters and name != "wide":
        raise InputError(
            f'{table.name}: Raters have columns only in a wide table, not in the format "{name}".'
        )
    return name, _MODULES[name].plan(table, mapping)
