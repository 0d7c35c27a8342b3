"""Markdown tables, printed row by row."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np


def head(title: str, *columns: str) -> None:
    print(f"\n### {title}\n")
    row(*columns)
    print("|" + "---|" * len(columns))


def row(*cells: object) -> None:
    """Floats are shares, shown to three places."""
    print("| " + " | ".join(f"{c:.3f}" if isinstance(c, float) else str(c) for c in cells) + " |", flush=True)


def table(
    title: str, columns: Sequence[str], sets: Sequence[Any], measure: Callable[[Any], list[float]]
) -> None:
    """A row for each set, under its name, and their means."""
    head(title, "Set", *columns)
    rows = []
    for crowd in sets:
        rows.append(measure(crowd))
        row(crowd.name, *rows[-1])
    row("**Mean**", *np.mean(rows, axis=0))


def points(difference: float) -> str:
    return f"{round(100 * difference, 1) + 0.0:+.1f}"
