"""An audit's interval beside a simple random sample's exact one: `python -m benchmarks.audit FOLDER`

Each crowd's labels are audited many times over, with its truth as the judge.
"""

import argparse
from pathlib import Path

import numpy as np

from aggregation.quality import error_rate
from aggregation.quality.audit import (
    APART,
    CELLS,
    Cell,
    Estimate,
    Marks,
    cells_of,
    compare,
    fewest_in_pool,
    rates,
)
from aggregation.votes import UNLABELLED, Bools, Floats, Ints
from benchmarks import crowds, tables


def audit(
    label: Ints, majority: Ints, truth: Ints, doubt: Floats, told: Bools, size: int, rng: np.random.Generator
) -> tuple[Estimate, list[bool], list[bool]]:
    """The error rate, and whether each interval covers the truth: of precision and recall, and of the paper's table."""
    positive, wrong = 1 if max(truth.max(), label.max(), majority.max()) == 1 else None, label != truth
    cell = np.where(told, APART, cells_of(majority, label, positive))
    strata = error_rate.draw_sample(doubt, cell, size, rng)
    rate = error_rate.estimate_share(
        [error_rate.Stratum(len(order), n, wrong[order[:n]].sum()) for order, n, _ in strata]
    )
    rows = np.concatenate([order[:n] for order, n, _ in strata])
    weights = np.concatenate([np.full(n, len(order) / n) for order, n, _ in strata])
    classes: list[Bools] = [side == choice for side in (label, truth) for choice in np.unique(truth)]
    shares = ((error_rate.class_share(weights[of[rows]], ~wrong[rows][of[rows]]), of) for of in classes)
    yes = truth == (label if positive is None else positive)
    no = ~yes if positive else wrong & (truth == majority)
    sampled = table(strata, yes, no, bool(positive))
    whole = table([s._replace(planned=len(s.order)) for s in strata], yes, no, bool(positive))
    return (
        rate,
        [covers(share, (~wrong[of]).mean()) for share, of in shares if share],
        [covers(found, exact.low) for found, exact in zip(sampled, whole, strict=True)],
    )


def table(strata: list[error_rate.Draw], yes: Bools, no: Bools, of_one_choice: bool) -> list[Estimate]:
    """The gain over majority vote and, for a yes and a no, both sides' false positives and missed images."""
    sides, cells = ("majority", "method"), []
    for order, n, number in strata:
        if number is not None and number != APART:
            positive, negative = int(yes[order[:n]].sum()), int(no[order[:n]].sum())
            accepting = [side for side, accepts in zip(sides, CELLS[number], strict=True) if accepts]
            cells.append(Cell(len(order), Marks(positive, n - positive - negative, negative), accepting))
    lines = [rates(cells, side) for side in sides if of_one_choice]
    figures = [figure for line in lines for figure in (line.false_positives, line.missed) if figure]
    return [compare(cells, "method").gain, *figures]


def covers(estimate: Estimate, truth: float) -> bool:
    return estimate.low - 1e-9 <= truth <= estimate.high + 1e-9


def exact_width(wrong: Bools, size: int, repeats: int, rng: np.random.Generator) -> float:
    labels = len(wrong)
    found = rng.hypergeometric(wrong.sum(), labels - wrong.sum(), size, repeats).tolist()
    widths = [
        labels - fewest_in_pool(labels, size, size - k) - fewest_in_pool(labels, size, k) for k in found
    ]
    return float(np.mean(widths) / labels)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="of crowds, each with votes.csv, truth.csv and expert.csv")
    parser.add_argument(
        "--sample", type=int, default=200, help="judgements; at most half of a crowd's images"
    )
    parser.add_argument("--repeats", type=int, default=1000)
    args, rng, rows = parser.parse_args(), np.random.default_rng(0), []
    tables.head(
        "Audits of `auto` with the expert's labels",
        *("Set", "Error rate", "Covered", "Width", "Exact width", "Ratio", "Precision and recall covered"),
        "Table covered",
    )
    for crowd in crowds.find(args.folder):
        known = crowd.truth != UNLABELLED
        probabilities, truth = crowd.auto(crowd.expert)[known], crowd.truth[known]
        label, size = probabilities.argmax(axis=1), min(args.sample, len(truth) // 2)
        counts, told = crowd.votes.counts[known], (crowd.expert != UNLABELLED)[known]
        majority, doubt = (
            np.where(counts.any(axis=1), counts.argmax(axis=1), -1),
            1 - probabilities.max(axis=1),
        )
        found = [audit(label, majority, truth, doubt, told, size, rng) for _ in range(args.repeats)]
        error, exact = float((label != truth).mean()), exact_width(label != truth, size, args.repeats, rng)
        width = float(np.mean([rate.high - rate.low for rate, _, _ in found]))
        covered = float(np.mean([covers(rate, error) for rate, _, _ in found]))
        classes = float(np.mean([hit for _, hits, _ in found for hit in hits]))
        compared = float(np.mean([hit for _, _, hits in found for hit in hits]))
        rows.append((error, covered, width, exact, width / exact, classes, compared))
        tables.row(crowd.name, *rows[-1])
    tables.row("**Mean**", *np.mean(rows, axis=0).tolist())


if __name__ == "__main__":
    main()
