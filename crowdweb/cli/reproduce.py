"""`crowdweb reproduce`: redraw both papers' figures and tables from simulated votes."""

import argparse
from pathlib import Path

from tqdm import tqdm

from aggregation.reproduce import TRIALS, Settings, reproduce


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--out", type=Path, required=True, metavar="DIR", help="the folder for report.md and the figures"
    )
    parser.add_argument("--format", choices=("png", "svg"), default="png", help="of figures (default: png)")
    parser.add_argument(
        "--trials",
        type=int,
        default=TRIALS,
        metavar="N",
        help="simulated crowds behind each figure and table (default: %(default)s)",
    )
    parser.add_argument("--seed", type=int, default=0, metavar="N", help="the first crowd's (default: 0)")


def run(args: argparse.Namespace) -> None:
    settings = Settings(args.out, args.format, args.trials, args.seed)
    settings.prepare()
    with tqdm(total=settings.crowds, desc="Simulating", unit="crowd", mininterval=0.5) as bar:
        report = reproduce(settings, bar.update)
    print(report)
