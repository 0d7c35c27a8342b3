"""A release audit's interval beside a simple random sample's exact one: `python -m benchmarks.audit FOLDER`

Each crowd's labels are audited many times over, with its truth as the judge.
"""

import argparse
from pathlib import Path

import numpy as np

from aggregation import error_rate
from aggregation.audit import Estimate, fewest_in_pool
from aggregation.votes import UNLABELLED, Bools, Floats, Ints
from benchmarks import crowds, tables


def audit(
    label: Ints, truth: Ints, doubt: Floats, size: int, rng: np.random.Generator
) -> tuple[Estimate, list[bool]]:
    """The error rate, and whether each precision and recall that is given covers the true one."""
    strata, wrong = error_rate.draw(doubt, size, rng), label != truth
    rate = error_rate.share(
        [error_rate.Stratum(len(order), n, wrong[order[:n]].sum()) for order, n in strata]
    )
    rows = np.concatenate([order[:n] for order, n in strata])
    weights = np.concatenate([np.full(n, len(order) / n) for order, n in strata])
    classes: list[Bools] = [side == choice for side in (label, truth) for choice in np.unique(truth)]
    shares = ((error_rate.class_share(weights[of[rows]], ~wrong[rows][of[rows]]), of) for of in classes)
    return rate, [covers(share, (~wrong[of]).mean()) for share, of in shares if share]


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
        "Release audits of `auto` with the expert's labels",
        *("Set", "Error rate", "Covered", "Width", "Exact width", "Ratio", "Precision and recall covered"),
    )
    for crowd in crowds.find(args.folder):
        known = crowd.truth != UNLABELLED
        probabilities, truth = crowd.auto(crowd.expert)[known], crowd.truth[known]
        label, size = probabilities.argmax(axis=1), min(args.sample, len(truth) // 2)
        found = [audit(label, truth, 1 - probabilities.max(axis=1), size, rng) for _ in range(args.repeats)]
        error, exact = float((label != truth).mean()), exact_width(label != truth, size, args.repeats, rng)
        width = float(np.mean([rate.high - rate.low for rate, _ in found]))
        covered = float(np.mean([covers(rate, error) for rate, _ in found]))
        classes = float(np.mean([hit for _, hits in found for hit in hits]))
        rows.append((error, covered, width, exact, width / exact, classes))
        tables.row(crowd.name, *rows[-1])
    tables.row("**Mean**", *np.mean(rows, axis=0).tolist())


if __name__ == "__main__":
    main()
