"""Appen's full report (once CrowdFlower's and Figure Eight's): one judgment a row."""

from dataclasses import replace

from aggregation.readers import items
from aggregation.readers.chunks import column, translated
from aggregation.readers.mapping import Mapping
from aggregation.readers.plan import Plan
from aggregation.readers.questions import Question, choose, fault
from aggregation.readers.table import Table

#: The platform's own columns, in case their underscores were lost.
_OWN = {"unitid", "createdat", "golden", "id", "missed", "startedat", "tainted", "channel", "trust"}
#: Of these, only the id may be stored.
_OF_WORKER = {"workerid", "country", "region", "city", "ip"}


def claims(table: Table) -> bool:
    unit = table.find("_unit_id")
    if unit is None:
        return False
    return table.columns[unit].startswith(("_", "X_")) or table.find("_tainted", "_trust") is not None


def plan(table: Table, mapping: Mapping) -> Plan:
    def own(name: str) -> int | None:
        """A job's own column may be called `id` too."""
        return table.lookup(name) if name in table.columns else table.find(name, f"X{name}")

    unit, taint = own("_unit_id"), own("_tainted")
    resolved = table.resolve(
        mapping, worker=own("_worker_id"), time=own("_created_at"), assignment=own("_id"), status=taint
    )
    if unit is None or not resolved.worker:
        raise table.refusal(
            f"It has no {'_unit_id' if resolved.worker else 'worker'} column, as in Appen's "
            "aggregated report. Download the full report, which has each judgment."
        )
    underscored = table.columns[unit].startswith("_")
    others = [
        index
        for index, name in enumerate(table.columns)
        if not (name.startswith(("_", "X_")) or (not underscored and table.keys[index] in _OWN | _OF_WORKER))
        and not table.keys[index].endswith(("gold", "goldreason"))
    ]
    question, names = _question(table, mapping, unit, others)
    item = table.stated_image(mapping) or [unit]
    resolved = table.resolve(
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
    is_taint = not mapping.status or taint == table.lookup(mapping.status)
    return replace(result, month_first=True, status_is_taint=is_taint)


def _question(table: Table, mapping: Mapping, unit: int, others: list[int]) -> tuple[Question, list[str]]:
    """Nothing marks an answer's column, but it has a _gold twin, or workers differ in it on one unit."""
    questions = {i: Question(table.columns[i], {0: column(i)}, separator="\n") for i in others}
    fit = [index for index, question in questions.items() if not fault(table, question)]
    units = table.distinct(unit)
    disputed = [index for index in fit if table.distinct(unit, index) > units]
    twinned = [index for index in fit if table.has(f"{table.columns[index]}_gold")]
    likely = sorted({*disputed, *twinned}) or [i for i in fit if items.picture_rank(table, i) < 2]
    names = table.names(likely)
    if mapping.asked or not likely:
        return choose(table, list(questions.values()), mapping, names)[0], names
    if len(disputed) == 1 and len(likely) > 1 and len(table.sample) >= units + 20:
        agreed = ", ".join(table.columns[index] for index in likely if index not in disputed)
        table.notes.append(f"Not read, because workers never differ in them: {agreed}.")
        likely = disputed
    if len(likely) > 1:
        raise table.ask("Several columns could be the answer.", "question", names)
    return choose(table, [questions[likely[0]]], mapping)[0], names
