"""Workers' plots, laid out for `workers/_plot.html`. Places are percentages, so a plot fits any width."""

from html import escape
from typing import Any

import numpy as np
from django.urls import reverse
from django.utils.safestring import mark_safe

from aggregation.votes import Bools, Floats, Ints
from crowdweb.review.workers.detail import WorkerDetail
from crowdweb.review.workers.roster import Roster

#: More than this could not be told apart or clicked.
MAX_POINTS = 120


def rate_plots(roster: Roster, query: str) -> list[dict[str, Any]]:
    """Sensitivity and specificity, each with the workers in rising order. `query` ends each point's link."""
    flagged = roster.flagged()
    shown = {name: _points(roster.rates[name], flagged) for name in ("sensitivity", "specificity")}
    rows = np.concatenate([ranked[places] for ranked, places in shown.values()])
    who = dict(zip(rows.tolist(), roster.identify(rows), strict=True))
    base = reverse("workers", args=[roster.run.synset_id])
    plots = []
    for name, (ranked, places) in shown.items():
        if not len(ranked):
            continue
        values = roster.rates[name][ranked]
        floor = _floor(values)
        dots = []
        # Joined here: through the template engine, a large crowd's points would double the page's time.
        for place in places.tolist():
            row, value = ranked[place], values[place]
            pk, key = who[row]
            kind, size, note = ("flagged", 5, ", flagged") if flagged[row] else ("mark", 4, "")
            dots.append(
                f'<a href="{base}{pk}/{escape(query)}" tabindex="-1">'
                f"<title>{escape(key[:80])}: {name} {value:.3f}{note}</title>"
                f'<circle class="{kind}" r="{size}" cx="{_across(place + 1, len(ranked)):.2f}%" '
                f'cy="{_down(value, floor):.2f}%"/></a>'
            )
        plots.append(
            _axes(len(ranked), floor, f"Workers, from lowest {name} to highest", name.capitalize())
            | {"name": name, "dots": mark_safe("".join(dots)), "shown": len(places), "total": len(ranked)}
            | {"median": float(values[len(values) // 2])}
        )
    return plots


def time_plot(worker_detail: WorkerDetail) -> dict[str, Any] | None:
    """Accuracy in a sliding window beside the one static estimate, as in Label TAG's Figure 1."""
    if not worker_detail.curve:
        return None
    last, static = worker_detail.curve[-1]["vote"], worker_detail.record["agreement"]
    floor = _floor(np.array([static, *(point["accuracy"] for point in worker_detail.curve)]))
    line = (f"{_across(p['vote'], last):.2f},{_down(p['accuracy'], floor):.2f}" for p in worker_detail.curve)
    turn = worker_detail.profile["turn"]
    return _axes(last, floor, "Their votes, in order of time", "Agreement with the labels") | {
        "line": " ".join(line),
        "static": f"{_down(static, floor):.2f}%",
        "turn": f"{_across(turn, last):.2f}%" if turn else None,
    }


def _points(values: Floats, flagged: Bools) -> tuple[Ints, Ints]:
    """The rows that have a value, in rising order, and the places among them to draw: the flagged on top."""
    ranked = np.argsort(values, kind="stable")[: np.count_nonzero(~np.isnan(values))]
    ordinary = np.flatnonzero(~flagged[ranked])
    special = _thin(np.flatnonzero(flagged[ranked]), max(MAX_POINTS // 3, MAX_POINTS - len(ordinary)))
    return ranked, np.concatenate([_thin(ordinary, MAX_POINTS - len(special)), special])


def _thin(places: Ints, most: int) -> Ints:
    return places[np.linspace(0, len(places) - 1, min(most, len(places))).round().astype(int)]


def _floor(values: Floats) -> float:
    """Where the axis starts. Specificities crowd near 1, and would be one flat line on an axis from 0."""
    return next(floor for floor in (0.8, 0.6, 0.2, 0.0) if floor <= max(values.min(), 0))


def _across(number: int, last: int) -> float:
    return 2 + 96 * (number - 1) / (last - 1) if last > 1 else 50


def _down(value: float, floor: float) -> float:
    return 100 * (1 - value) / (1 - floor)


def _axes(last: int, floor: float, across: str, up: str) -> dict[str, Any]:
    step = next(m * 10**e for e in range(12) for m in (1, 2, 5) if 5 * m * 10**e >= last)
    x_ticks = [(f"{_across(n, last):.2f}%", f"{n:,}") for n in sorted({1, *range(step, last + 1, step)})]
    y_ticks = [(f"{25 * i}%", f"{1 - (1 - floor) * i / 4:.0%}") for i in range(5)]
    return {"across": across, "up": up, "x_ticks": x_ticks, "y_ticks": y_ticks}
