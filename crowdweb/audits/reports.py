"""An audit's report as plain data. It holds counts only, and names no image."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from django.db.models import Count

from aggregation import audit as statistics
from crowdweb.audits.models import CELLS, Audit, Finding, Sample

Tally = Counter[tuple[int, str]]


def summary(audit: Audit) -> dict[str, Any]:
    """The report, as the API gives it."""
    return summaries([audit])[0]


def summaries(audits: Sequence[Audit]) -> list[dict[str, Any]]:
    """Many reports for one query, if the audits come from `Audit.objects.whole()`."""
    tallies: dict[int, Tally] = defaultdict(Counter)
    samples = Sample.objects.filter(audit__in=audits, spare=False)
    for audit, cell, finding, count in samples.values_list("audit", "cell", "finding").annotate(Count("pk")):
        tallies[audit][cell, finding] = count
    return [_report(audit, tallies[audit.pk]) for audit in audits]


def _report(audit: Audit, tally: Tally) -> dict[str, Any]:
    cells = []
    rows: list[dict[str, Any]] = []
    for number, (says, stored) in enumerate(zip(CELLS, audit.cells, strict=True)):
        marks = statistics.Marks(*(tally[number, name] for name in statistics.Marks._fields))
        planned = sum(marks) + tally[number, ""]
        positive_for = [name for name, yes in zip(("majority", "method"), says, strict=True) if yes]
        known = statistics.Marks(*stored["known"])
        cells.append(statistics.Cell(stored["images"], marks, positive_for, known, planned))
        rows.append(
            {"majority": says[0], "method": says[1], "images": stored["images"], "known": sum(known)}
            | {"planned": planned, "judged": sum(marks), "unseen": tally[number, Finding.UNSEEN]}
            | marks._asdict()
        )
    comparison = statistics.compare(cells, "method")
    name = str(audit.run)
    return {
        "id": audit.pk,
        "synset": audit.synset_id,
        "run": audit.run_id,
        "choice": audit.choice_name,
        "sample_size": audit.sample_size,
        "created": audit.created.isoformat(),
        "stale": audit.run.revision != audit.synset.revision,
        "planned": sum(row["planned"] for row in rows),
        "judged": sum(row["judged"] for row in rows),
        "complete": comparison.complete,
        "method": _line(name, statistics.rates(cells, "method")),
        "majority": _line("majority vote", statistics.rates(cells, "majority")),
        "cells": _blind(rows),
        "gain": asdict(comparison.gain),
        "verdict": comparison.verdict if comparison.complete else None,
        "sentence": _sentence(name, comparison, differ=bool(cells[1].size or cells[2].size)),
    }


def _blind(rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Without the counts that would give away the cell of an image not yet judged."""
    unfinished = sum(row["judged"] < row["planned"] for row in rows)
    # Stand-ins come last on the screen, and the images left must be in a cell that is not finished.
    hidden = {0: (), 1: ("unseen", "judged", *statistics.Marks._fields)}.get(unfinished, ("unseen",))
    return [row | dict.fromkeys(hidden) for row in rows]


def _line(name: str, rates: statistics.Rates) -> dict[str, Any]:
    return {"name": name} | asdict(rates) | {"recognised": rates.recognised.value}


def _sentence(name: str, comparison: statistics.Comparison, differ: bool) -> str:
    gain = comparison.gain
    if not comparison.complete:
        return (
            "There is no verdict until the whole sample is judged: stopping early would find false winners."
        )
    if not differ:
        return f"{name} and majority vote recognise the very same images, so neither beats the other."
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
