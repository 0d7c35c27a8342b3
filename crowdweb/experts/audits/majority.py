"""The paper's table: the audited labels against majority vote, as plain data. It names no image."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any, NamedTuple

from aggregation import quality
from aggregation.quality import CELLS, Cell, Marks
from crowdweb.core.templatetags.pages import counted
from crowdweb.experts.audits import judges
from crowdweb.experts.audits.models import Audit

_SIDES = ("majority", "method")
_SEEN = "the run saw the expert's label"


class Row(NamedTuple):
    """A label of the sample: fields of `SampledImage`, and each judge's mark."""

    stratum: int
    part: int | None
    label: str
    majority: str
    positive: str
    finding: str
    answers: Sequence[str]

    @property
    def wrong(self) -> bool:
        return self.finding.isdigit() and self.finding != self.label

    def mark(self, side: str = "method") -> str:
        """`positive`, `ambiguous`, `negative`, `unseen` or "", for a side or for the `gain` of one over the other."""
        mark = judges.agreed(judges.on_choice(self.answers, self.positive or self.label))
        if self.positive or side == "method":
            return mark
        # With no choice that counts as yes, each side accepts its own label, and both may be wrong.
        theirs = judges.agreed(judges.on_choice(self.answers, self.majority))
        if side == "majority":
            return theirs
        return "ambiguous" if mark == "negative" and theirs != "positive" else mark


def table(audit: Audit, name: str, sample: Sequence[Row], complete: bool) -> dict[str, Any]:
    by_stratum = defaultdict(list)
    for row in sample:
        by_stratum[row.stratum].append(row)
    strata = [(s, by_stratum[n]) for n, s in enumerate(audit.strata) if s["cell"] != quality.APART]

    def cells(side: str) -> list[Cell]:
        both = audit.choice is None and side != "gain"
        return [
            _cell(s["size"], _SIDES if both else _accepting(s["cell"]), Counter(r.mark(side) for r in rows))
            for s, rows in strata
        ]

    rows: list[dict[str, Any]] = []
    overturned = 0
    for number, (says, stored) in enumerate(zip(CELLS, audit.cells, strict=True)):
        tally = Counter(row.mark() for s, some in strata if s["cell"] == number for row in some)
        marks, known = {mark: tally[mark] for mark in Marks._fields}, Marks(*stored["known"])
        overturned += known.negative if says[0] else known.positive
        rows.append(
            {"majority": says[0], "method": says[1], "images": stored["images"], "known": sum(known)}
            | {"planned": sum(marks.values()) + tally[""], "judged": sum(marks.values())}
            | {"unseen": tally["unseen"], **marks}
        )
    told = _SEEN if audit.run_id else "the label is an expert's"
    figures = _figures(name, rows, {side: cells(side) for side in (*_SIDES, "gain")}, complete, told)
    for side in _SIDES if audit.choice is None else ():
        figures[side] |= {"missed": None, "known": sum(row["known"] for row in rows)}
    known_images = {"images": sum(row["known"] for row in rows), "majority_wrong": overturned}
    return {"cells": _blind(rows), "known": known_images, **figures}


def superseded(frozen: dict[str, Any]) -> dict[str, Any] | None:
    """The right figures for a finished report that 1.0.0 froze, if they differ.

    It credited the method with the expert's labels that the run had seen, and had no field `known`.
    """
    if "known" in frozen or not frozen["complete"] or not any(row["known"] for row in frozen["cells"]):
        return None
    cells = [
        _cell(row["images"] - row["known"], _accepting(number), Counter({m: row[m] for m in Marks._fields}))
        for number, row in enumerate(frozen["cells"])
    ]
    return _figures(frozen["method"]["name"], frozen["cells"], dict.fromkeys((*_SIDES, "gain"), cells), True)


def _accepting(cell: int) -> list[str]:
    return [side for side, accepts in zip(_SIDES, CELLS[cell], strict=True) if accepts]


def _cell(size: int, accepting: Sequence[str], tally: Counter[str]) -> Cell:
    marks = Marks(*(tally[mark] for mark in Marks._fields))
    return Cell(size, marks, accepting, planned=sum(marks) + tally[""])


def _figures(
    name: str, rows: list[dict[str, Any]], cells: dict[str, list[Cell]], complete: bool, told: str = _SEEN
) -> dict[str, Any]:
    """All that judges the method."""
    comparison = replace(quality.compare(cells["gain"], "method"), complete=complete)
    differing = [row for row in rows if row["majority"] != row["method"]]
    known = sum(row["known"] for row in differing)

    def line(title: str, side: str) -> dict[str, Any]:
        rates = quality.rates(cells[side], side)
        known = sum(row["known"] for row in rows if row[side])
        return {"name": title, **asdict(rates), "recognised": rates.recognised.value, "known": known}

    return {
        "complete": complete,
        "method": line(name, "method"),
        "majority": line("majority vote", "majority"),
        "gain": asdict(comparison.gain),
        "verdict": comparison.verdict if complete else None,
        "sentence": _sentence(name, comparison, sum(row["images"] for row in differing) - known, known, told),
    }


def _blind(rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Without the counts that would give away the cell of an image not yet judged."""
    unfinished = sum(row["judged"] < row["planned"] for row in rows)
    # Stand-ins come last on the screen, and the images left must be in a cell that is not finished.
    hidden = {0: (), 1: ("unseen", "judged", *Marks._fields)}.get(unfinished, ("unseen",))
    return [row | dict.fromkeys(hidden) for row in rows]


def _sentence(name: str, comparison: quality.Comparison, differing: int, known: int, told: str) -> str:
    """The method and the majority differ on `differing` images that count, and on `known` ones that don't."""
    if not comparison.complete:
        return (
            "There is no verdict until the whole sample is judged: stopping early would find false winners."
        )
    if differing:
        apart = f" That leaves out {counted(known, 'image')} where they differ and {told}."
        return _verdict(name, comparison) + (apart if known else "")
    if known:
        return f"{name} and majority vote differ only where {told}, so neither beats the other."
    return f"{name} and majority vote recognise the very same images, so neither beats the other."


def _verdict(name: str, comparison: quality.Comparison) -> str:
    gain = comparison.gain
    if gain.value is None:
        return f"The audit can't tell whether {name} beats majority vote: too many images could not be seen."
    exact = gain.low == gain.high
    if exact and not gain.low:
        return f"{name} and majority vote label equally many images rightly, so neither beats the other."
    if comparison.verdict == "can't tell":
        return (
            f"The audit can't tell whether {name} beats majority vote: it labels between "
            f"{abs(gain.low):,.0f} fewer and {gain.high:,.0f} more images rightly (95% interval)."
        )
    verb, side = ("beats", "more") if comparison.verdict == "better" else ("is worse than", "fewer")
    size, (low, high) = round(abs(gain.value)), sorted((abs(gain.low), abs(gain.high)))
    amount = f"{'' if exact else 'about '}{size:,} {side} image{'' if size == 1 else 's'}"
    interval = "" if exact else f" (95% interval: {low:,.0f} to {high:,.0f})"
    return f"{name} {verb} majority vote: it labels {amount} rightly{interval}."
