"""`glad` beside crowd-kit's GLAD, both at their defaults, from a data frame with string keys to labels.

    python -m benchmarks.glad FOLDER

FOLDER holds one folder per set, each with votes.csv (item, worker, label) and truth.csv (item, label).
Neither side gets expert labels. Images in a set's expert.csv are left out of the score, so that the
accuracies compare with those of the other benchmarks. Times are processor seconds.
"""

import argparse
import sys
import time
import warnings
from collections.abc import Callable, Mapping
from pathlib import Path
from statistics import mean

import pandas as pd
from crowdkit.aggregation import GLAD

from aggregation import aggregate

#: Targets: the most points of mean accuracy to be behind, and the least speed-up.
BEHIND, FASTER = 0.5, 20
SIDES: tuple[Callable[[pd.DataFrame], Mapping[str, str]], ...] = (
    lambda frame: aggregate(frame, "glad").labels,
    lambda frame: GLAD().fit_predict(frame).to_dict(),
)


def read(path: Path) -> pd.DataFrame:
    return pd.read_csv(path, dtype=str, keep_default_na=False).rename(columns={"item": "task"})


def measure(folder: Path, votes: pd.DataFrame) -> list[float]:
    """Our accuracy and seconds, then crowd-kit's."""
    truth = read(folder / "truth.csv")
    if (folder / "expert.csv").exists():
        truth = truth[~truth.task.isin(read(folder / "expert.csv").task)]
    truth = truth[truth.task.isin(votes.task)]
    figures = []
    for label in SIDES:
        start = time.process_time()
        labels = label(votes)
        seconds = time.process_time() - start
        figures += [float((truth.task.map(labels) == truth.label).mean()), seconds]
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description="Compare glad with crowd-kit's GLAD.")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--most-votes", type=int, default=25_000, help="skip larger sets (default: 25000)")
    args = parser.parse_args()
    warnings.filterwarnings("ignore", module="crowdkit")
    print("| Set | Votes | `glad` | crowd-kit | `glad`, s | crowd-kit, s | Times as fast |")
    print("|---|---|---|---|---|---|---|")
    rows = []
    for path in sorted(args.folder.glob("*/votes.csv")):
        votes = read(path)[["task", "worker", "label"]]
        if len(votes) <= args.most_votes and path.with_name("truth.csv").exists():
            rows.append(measure(path.parent, votes))
            show(path.parent.name, f"{len(votes):,}", *rows[-1])
    if not rows:
        sys.exit(f"{args.folder} holds no set of up to {args.most_votes:,} votes with a truth.csv.")
    ours, our_seconds, theirs, their_seconds = map(mean, zip(*rows, strict=True))
    show("**Mean**", "", ours, our_seconds, theirs, their_seconds)
    if 100 * (theirs - ours) > BEHIND or their_seconds < FASTER * our_seconds:
        sys.exit(f"Missed: at most {BEHIND} points behind, and at least {FASTER} times as fast.")


def show(name: str, votes: str, ours: float, our_seconds: float, theirs: float, their_seconds: float) -> None:
    times = f"{our_seconds:.3f} | {their_seconds:.1f} | {their_seconds / our_seconds:,.0f}"
    print(f"| {name} | {votes} | {ours:.4f} | {theirs:.4f} | {times} |", flush=True)


if __name__ == "__main__":
    main()
