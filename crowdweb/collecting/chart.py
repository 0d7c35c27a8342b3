"""The estimated error against the votes bought, laid out for `collecting/_chart.html` in percentages."""

from typing import Any

from crowdweb.collecting.models import Collection


def error_chart(collection: Collection) -> dict[str, Any] | None:
    readings = list(collection.readings.order_by("pk").values_list("votes", "error"))
    if len(readings) < 2:
        return None
    most_votes = max(votes for votes, _ in readings) or 1
    step = next(m * 10**e for e in range(12) for m in (1, 2, 5) if 5 * m * 10**e >= most_votes)
    highest = max(error for _, error in readings)
    top = next((top for top in (0.04, 0.08, 0.2, 0.4, 0.6, 0.8) if top >= highest), 1)
    return {
        "line": " ".join(
            f"{98 * votes / most_votes:.2f},{100 - 100 * error / top:.2f}" for votes, error in readings
        ),
        "x_ticks": [
            (f"{98 * votes / most_votes:.2f}%", f"{votes:,}") for votes in range(0, most_votes + 1, step)
        ],
        "y_ticks": [(f"{25 * i}%", f"{top * (4 - i) / 4:.0%}") for i in range(5)],
    }
