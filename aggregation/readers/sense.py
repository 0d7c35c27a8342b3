"""A table that no platform has signed is read by its columns' names and shapes. This checks that reading for sense."""

from collections.abc import Callable, Iterable

from aggregation.readers.contract import ask
from aggregation.readers.items import distinct
from aggregation.readers.mapping import LAYOUTS, Mapping
from aggregation.readers.names import is_address, is_email, is_question, is_time, names_image
from aggregation.readers.plan import SKIP, Plan, constant, optional


def mostly(test: Callable[[str], object], values: Iterable[str]) -> bool:
    different = [value for value in set(values) if value and not value.startswith(SKIP)]
    return sum(bool(test(value)) for value in different) > len(different) / 2


def check(plan: Plan, given: Mapping) -> None:
    """Ask where the reading makes no sense. What the user has stated is not questioned."""
    table, mapping, slots = plan.table, plan.mapping, plan.slots[:50]
    worker = optional(table, mapping.worker) or constant("")
    images, workers, answers = (
        [cell for get in getters for cell in get(table.sample)[:200]]
        for getters in zip(*((slot.image, slot.worker or worker, slot.answer) for slot in slots), strict=True)
    )
    doubts = {
        "image": "The images would be named like times or e-mail addresses."
        * (mostly(is_email, images) or (mostly(is_time, images) and str(mapping.image).lower() != "image")),
        "worker": "The workers would be named like pictures or questions."
        * (mostly(names_image, workers) or mostly(is_question, workers)),
        "label": "The answers would be addresses or files."
        * (mostly(is_address, answers) and not given.question),
    }
    if slots[0].worker:
        if (doubt := max(doubts.values())) and not (
            given.layout or given.format or given.image or given.worker
        ):
            raise ask(table.name, doubt, "layout", LAYOUTS[::-1])
        return
    named = [
        table.lookup(name) for name in (*mapping.image_columns, mapping.worker, mapping.synset_column) if name
    ]
    keys = [index for index in named if index is not None]
    others = (mapping.label, mapping.time, mapping.status, mapping.assignment, mapping.seconds, mapping.truth)
    spare = [i for i, name in enumerate(table.columns) if i not in keys and name not in others]
    pairs = distinct(table, keys)
    # With no column that tells the repeats apart, they are what they seem.
    if len(table.sample) > 2 * pairs and (
        finer := [i for i in spare if distinct(table, [*keys, i]) > 1.5 * pairs]
    ):
        field = "worker" if len(set(workers)) == 1 < len(set(images)) and mapping.worker else "image"
        if not (given.image or getattr(given, field)):
            finer.sort(key=lambda index: not mostly(is_address, table.values(index)))
            candidates = [*(table.columns[index] for index in finer), getattr(mapping, field)]
            one = (
                f"There would be one {field} in all, and most"
                if len(set(images)) == 1 or field == "worker"
                else "Most"
            )
            raise ask(table.name, f"{one} votes would be dropped as repeats.", field, candidates)
    for field, doubt in doubts.items():
        if doubt and not getattr(given, field):
            raise ask(table.name, doubt, field, table.columns)
