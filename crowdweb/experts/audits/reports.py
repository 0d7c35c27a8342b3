"""An audit's report as plain data. It holds counts only, and names no image."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from django.db.models import Count, Q

from aggregation import audit as statistics
from crowdweb.core.templatetags.pages import counted
from crowdweb.experts.audits.models import CELLS, Audit, Finding, Sample

Tally = Counter[tuple[int, str]]


def summary(audit: Audit) -> dict[str, Any]:
    """The report, as the API gives it."""
    return summaries([audit])[0]


def summaries(audits: Sequence[Audit]) -> list[dict[str, Any]]:
    """Many reports for two queries, if the audits come from `Audit.objects.whole()`."""
    tallies: dict[int, Tally] = defaultdict(Counter)
    samples = Sample.objects.filter(audit__in=audits, spare=False)
    for audit, cell, finding, count in samples.values_list("audit", "cell", "finding").annotate(Count("pk")):
        tallies[audit][cell, finding] = count
    definite = Q(judgements__finding__in=[Finding.POSITIVE, Finding.NEGATIVE])
    differing = samples.filter(definite, finding=Finding.AMBIGUOUS).values_list("audit")
    disputed = dict(differing.annotate(Count("pk", distinct=True)))
    return [_report(audit, tallies[audit.pk]) | {"disputed": disputed.get(audit.pk, 0)} for audit in audits]


def superseded(frozen: dict[str, Any]) -> dict[str, Any] | None:
    """The right figures for a finished report that 1.0.0 froze, if they differ.

    It credited the method with the expert's labels that the run had seen, and had no field `known`.
    """
    if "known" in frozen or not frozen["complete"] or not any(row["known"] for row in frozen["cells"]):
        return None
    return _figures(frozen["method"]["name"], frozen["cells"])


def _report(audit: Audit, tally: Tally) -> dict[str, Any]:
    rows: list[dict[str, Any]] = []
    overturned = 0
    for number, (says, stored) in enumerate(zip(CELLS, audit.cells, strict=True)):
        marks = {name: tally[number, name] for name in statistics.Marks._fields}
        judged, known = sum(marks.values()), statistics.Marks(*stored["known"])
        overturned += known.negative if says[0] else known.positive
        rows.append(
            {"majority": says[0], "method": says[1], "images": stored["images"], "known": sum(known)}
            | {"planned": judged + tally[number, ""], "judged": judged}
            | {"unseen": tally[number, Finding.UNSEEN], **marks}
        )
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
        "cells": _blind(rows),
        "known": {"images": sum(row["known"] for row in rows), "majority_wrong": overturned},
        **_figures(str(audit.run), rows),
    }


def _figures(name: str, rows: list[dict[str, Any]]) -> dict[str, Any]:
    """All that judges the method, from a report's cells."""
    cells = [
        statistics.Cell(
            row["images"] - row["known"],
            statistics.Marks(*(row[mark] for mark in statistics.Marks._fields)),
            [side for side in ("majority", "method") if row[side]],
            planned=row["planned"],
        )
        for row in rows
    ]
    comparison = statistics.compare(cells, "method")
    differing = [row for row in rows if row["majority"] != row["method"]]
    known = sum(row["known"] for row in differing)

    def line(title: str, side: str) -> dict[str, Any]:
        rates = statistics.rates(cells, side)
        counts = {
            "recognised": rates.recognised.value,
            "known": sum(row["known"] for row in rows if row[side]),
        }
        return {"name": title} | asdict(rates) | counts

    return {
        "complete": comparison.complete,
        "method": line(name, "method"),
        "majority": line("majority vote", "majority"),
        "gain": asdict(comparison.gain),
        "verdict": comparison.verdict if comparison.complete else None,
        "sentence": _sentence(name, comparison, sum(row["images"] for row in differing) - known, known),
    }


def _blind(rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Without the counts that would give away the cell of an image not yet judged."""
    unfinished = sum(row["judged"] < row["planned"] for row in rows)
    # Stand-ins come last on the screen, and the images left must be in a cell that is not finished.
    hidden = {0: (), 1: ("unseen", "judged", *statistics.Marks._fields)}.get(unfinished, ("unseen",))
    return [row | dict.fromkeys(hidden) for row in rows]


def _sentence(name: str, comparison: statistics.Comparison, differing: int, known: int) -> str:
    """The method and the majority differ on `differing` images that count, and on `known` ones that don't."""
    if not comparison.complete:
        return (
            "There is no verdict until the whole sample is judged: stopping early would find false winners."
        )
    if differing:
        apart = f" That leaves out {counted(known, 'image')} where they differ and the run saw the expert's label."
        return _verdict(name, comparison) + (apart if known else "")
    if known:
        return f"{name} and majority vote differ only where the run saw the expert's label, so neither beats the other."
    return f"{name} and majority vote recognise the very same images, so neither beats the other."


def _verdict(name: str, comparison: statistics.Comparison) -> str:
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
