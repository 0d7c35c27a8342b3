"""Markdown tables, printed row by row."""


def head(title: str, *columns: str) -> None:
    print(f"\n### {title}\n")
    row(*columns)
    print("|" + "---|" * len(columns))


def row(*cells: object) -> None:
    """Floats are shares, shown to three places."""
    print("| " + " | ".join(f"{c:.3f}" if isinstance(c, float) else str(c) for c in cells) + " |", flush=True)


def points(difference: float) -> str:
    return f"{round(100 * difference, 1) + 0.0:+.1f}"
