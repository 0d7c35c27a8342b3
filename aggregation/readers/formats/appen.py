"""Appen's full report (once CrowdFlower's and Figure Eight's): one judgment a row."""

from dataclasses import replace

from aggregation.errors import InputError
from aggregation.readers import items
from aggregation.readers.contract import ask
from aggregation.readers.mapping import Mapping
from aggregation.readers.plan import Plan, column, resolve, translated
from aggregation.readers.questions import Question, choose, fault
from aggregation.readers.table import Table

#: The platform's own columns, in case their underscores were lost. The last four must never be stored.
_OWN = {
    "unitid",
    "createdat",
    "golden",
    "id",
    "missed",
    "startedat",
    "tainted",
    "channel",
    "trust",
    "workerid",
}
_OWN |= {"country", "region", "city", "ip"}


def claims(table: Table) -> bool:
    unit = table.find("_unit_id")
    if unit is None:
        return False
    return table.columns[unit].startswith(("_", "X_")) or table.find("_tainted", "_trust") is not None


def plan(table: Table, mapping: Mapping) -> Plan:
    def own(name: str) -> int | None:
        """A job's own column may be called `id` too."""
        return table.lookup(name) if name in table.columns else table.find(name, f"X{name}")

    unit = own("_unit_id")
    resolved = resolve(
        table,
        mapping,
        worker=own("_worker_id"),
        time=own("_created_at"),
        assignment=own("_id"),
        status=own("_tainted"),
    )
    if unit is None or not resolved.worker:
        raise InputError(
            f"{table.name}: It has no {'_unit_id' if resolved.worker else 'worker'} column, as in Appen's "
            "aggregated report. Download the full report, which has each judgment."
        )
    underscored = table.columns[unit].startswith("_")
    others = [
        index
        for index, name in enumerate(table.columns)
        if not (name.startswith(("_", "X_")) or (not underscored and table.keys[index] in _OWN))
        and not table.keys[index].endswith(("gold", "goldreason"))
    ]
    question, names = _question(table, mapping, unit, others)
    item = [table.named(name, "image") for name in mapping.image_columns] or [unit]
    resolved = resolve(
        table,
        replace(resolved, question=question.name),
        picture=items.picture_column(table, item, others),
        truth=table.find(f"{question.name}_gold") if question.name in table.columns else None,
        synset_column=table.find("synset", "wnid"),
    )
    result = items.one_vote_a_row(table, "Appen judgments", item, question, names, resolved)
    (slot,) = result.slots
    if slot.truth:
        # A test question may accept several answers, a line each. That is no single truth.
        slot.truth = translated(slot.truth, lambda cell: "" if "\n" in cell else cell)
    return replace(
        result,
        month_first=True,
        status_is_taint=not mapping.status or own("_tainted") == table.lookup(mapping.status),
    )


def _question(table: Table, mapping: Mapping, unit: int, others: list[int]) -> tuple[Question, list[str]]:
    """Nothing marks an answer's column, but it has a _gold twin, or workers differ in it on one unit."""
    questions = {
        index: Question(table.columns[index], {0: column(index)}, separator="\n") for index in others
    }
    fit = [index for index, question in questions.items() if not fault(table, question)]
    units = items.distinct(table, [unit])
    disputed = [index for index in fit if items.distinct(table, [unit, index]) > units]
    twinned = [index for index in fit if table.find(f"{table.columns[index]}_gold") is not None]
    likely = sorted({*disputed, *twinned}) or [i for i in fit if items.picture_rank(table, i) < 2]
    names = [table.columns[index] for index in likely]
    if mapping.question or mapping.label or not likely:
        return choose(table, list(questions.values()), mapping, names)[0], names
    if len(disputed) == 1 and len(likely) > 1 and len(table.sample) >= units + 20:
        agreed = ", ".join(table.columns[index] for index in likely if index not in disputed)
        table.notes.append(f"Not read, because workers never differ in them: {agreed}.")
        likely = disputed
    if len(likely) > 1:
        raise ask(table.name, "Several columns could be the answer.", "question", names)
    return choose(table, [questions[likely[0]]], mapping)[0], names
