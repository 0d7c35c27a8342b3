"""The registry. A format is one module with `claims(table)` and `plan(table, mapping)`, named in `FORMATS`."""

from dataclasses import replace
from importlib import import_module

from aggregation.readers.containers import DOCUMENT
from aggregation.readers.doubts import check_boxes, check_sense
from aggregation.readers.formats import plain, wide_shapes
from aggregation.readers.mapping import FORMATS, Mapping
from aggregation.readers.plan import Plan
from aggregation.readers.table import Table

_MODULES = {name: import_module(f"{__name__}.{name.replace('-', '_')}") for name in FORMATS[:-1]}
_LAYOUTS = {"wide": ("row-per-image", "row-per-worker"), "survey": ("row-per-worker",)}


def planned(table: Table, given: Mapping) -> tuple[str, Plan]:
    """The table's format and its plan. Raises `NeedsChoice` or `InputError` where there is no single reading."""
    if not len(table.sample):
        raise table.not_votes("There are no rows below the header.")
    name = _format(table, given)
    plan = _MODULES.get(name, plain).plan(table, given)
    # Almost any table has the shape of a wide one, also one in a README.
    if name == "wide" and not (given.format or given.layout) and DOCUMENT.search(table.name):
        raise table.not_votes("This is a document. If its table holds votes, state its layout.")
    # A user may name any of these columns, also where the format looks for none.
    shared = dict.fromkeys(("worker", "time", "assignment", "status", "seconds", "synset_column"))
    plan.mapping = plan.table.resolve(plan.mapping, **shared)
    _check_obeyed(plan, given)
    check_boxes(plan, given)
    if name in ("table", "wide") and not plan.is_exact:
        check_sense(plan, given)
    if plan.mapping.worker_per_file:
        plan.mapping, plan.numbers_work = replace(plan.mapping, worker=None), False
        plan.title = plan.title or "votes"
    return name, plan


def _format(table: Table, given: Mapping) -> str:
    name = given.format or next((name for name, module in _MODULES.items() if module.claims(table)), "table")
    if not given.format and name in ("wide", "table"):
        name = "wide" if wide_shapes.is_meant(table, given, name == "wide") else "table"
    if given.layout and given.layout not in _LAYOUTS.get(name, ("long",)):
        if given.format or name not in ("survey", "trials"):
            raise table.refusal(f'The layout {given.layout} does not fit the format "{name}".')
        name = "table" if given.layout == "long" else "wide"
    if given.raters and name != "wide":
        raise table.refusal(f'Raters have columns only in a wide table, not in the format "{name}".')
    return name


def _check_obeyed(plan: Plan, given: Mapping) -> None:
    for field, is_obeyed in {
        "truth": any(slot.truth for slot in plan.slots),
        "truth_use": given.truth_use == "evaluate" or plan.mapping.truth,
        "picture": any(slot.picture for slot in plan.slots),
        "rejected": plan.mapping.status,
        "synset_per_file": not (given.synset or plan.mapping.synset_column),
        "worker": not given.worker_per_file,
        "worker_per_file": not plan.slots[0].worker,
    }.items():
        if getattr(given, field) and not is_obeyed:
            raise plan.table.refusal(f"The {field} that was stated does not fit this reading. {plan.layout}")
