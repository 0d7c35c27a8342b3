"""The report's measures, laid out for drawing: both methods' intervals on one axis."""

import math
from typing import Any

from crowdweb.core.templatetags.pages import percent

_MEASURES = (
    ("recognised", "Images recognised", "How many it accepts. They are counted, so this is exact."),
    (
        "typical",
        "Definitely typical",
        "Of those it accepts, the share that clearly belong. Higher is better.",
    ),
    (
        "false_positives",
        "False positives",
        "Of those it accepts, the share that clearly don't. Lower is better.",
    ),
    ("missed", "True images missed", "Images that clearly belong, yet it rejects. Lower is better."),
)
#: Where no choice counts as yes.
_OF_ANY_CHOICE = (
    ("typical", "Definitely right", "Of its labels, the share that the judges gave too. Higher is better."),
    ("false_positives", "Definitely wrong", "The share that they gave another choice. Lower is better."),
)


def measures(report: dict[str, Any]) -> list[dict[str, Any]]:
    lines = report["method"], report["majority"]
    return [_measure(lines, *measure) for measure in (_MEASURES if report["choice"] else _OF_ANY_CHOICE)]


def _measure(lines: tuple[dict[str, Any], ...], key: str, title: str, meaning: str) -> dict[str, Any]:
    is_share = key in ("typical", "false_positives")
    estimates = [line[key] for line in lines]
    if key == "recognised":
        estimates = [dict.fromkeys(("value", "low", "high"), count) for count in estimates]
    top = 1 if is_share else _round_up(max(estimate["high"] for estimate in estimates))

    def text(number: float, decimals: int = 1) -> str:
        return percent(number, decimals) if is_share else f"{number:,.0f}"

    rows = []
    for line, estimate in zip(lines, estimates, strict=True):
        row = {"name": line["name"], "value": "–", "interval": "it accepts no images"}
        if estimate:
            value, low, high = estimate["value"], estimate["low"], estimate["high"]
            row["value"] = "–" if value is None else text(value)
            row["interval"] = "exact" if low == high else f"{text(low)} to {text(high)}"
            row["at"] = {name: f"{100 * x / top:.2f}%" for name, x in estimate.items() if x is not None}
        rows.append(row)
    ticks = [(f"{25 * i}%", text(top * i / 4, 0)) for i in range(5)]
    axis = "Share of its images" if is_share else "Images"
    return {"key": key, "title": title, "meaning": meaning, "rows": rows, "ticks": ticks, "axis": axis}


def _round_up(number: float) -> int:
    """A round end for an axis of four whole steps."""
    scale = 10 ** math.floor(math.log10(max(number / 4, 1)))
    return 4 * next(step for m in (1, 1.5, 2, 2.5, 5, 10) if 4 * (step := int(m * scale)) >= number)
