"""`crowdweb simulate`: write simulated votes and their truth."""

import argparse
import csv
import inspect
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from aggregation import InputError, simulation
from crowdweb.cli.output import opened, warn

GENERATORS: dict[str, tuple[Callable[..., simulation.Simulation], str]] = {
    "simple": (simulation.simple, "Every worker votes on every image, and learns."),
    "dynamic": (simulation.dynamic, "Workers come and go, and learn up to a mastery point."),
    "turncoat": (simulation.turncoat, "Some workers turn adversarial midway."),
    "confusing": (simulation.confusing, "True images are rare, and some workers accept look-alikes."),
}
FORMATS = {"table": simulation.table_rows, "mturk": simulation.mturk_rows}
SETTINGS = {
    "images": "how many images",
    "workers": "how many workers",
    "votes_per_image": "votes on each image",
    "workload": "a worker's average number of votes",
    "growth": "how workers learn",
    "mastery": "the number of votes after which a worker stops learning",
    "turncoats": "the share of workers who turn",
    "true": "the share of true images",
    "look_alikes": "the share of images that show the word's other meaning",
    "limit_cases": "the share of images that split everyone",
    "confused": "the share of workers who accept look-alikes",
    "lazy": "the share of workers who always say no",
    "slips": "the highest chance that a worker accepts an easy negative",
    "easy_votes": "votes on an easy negative",
    "hard_votes": "votes on any other image, give or take one",
    "seed": "the same seed gives the same votes",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    generators = parser.add_subparsers(dest="generator", required=True, title="generators")
    for name, (generate, summary) in GENERATORS.items():
        options = generators.add_parser(name, help=summary, description=summary)
        options.add_argument("--out", type=Path, metavar="CSV", help="the votes (default: standard output)")
        options.add_argument("--truth", type=Path, metavar="CSV", help="also write each image's true label")
        options.add_argument(
            "--format",
            choices=FORMATS,
            default="table",
            help="a plain table (the default) or Mechanical Turk batch results",
        )
        for setting, parameter in inspect.signature(generate).parameters.items():
            options.add_argument(
                f"--{setting.replace('_', '-')}",
                type=type(parameter.default),
                default=parameter.default,
                choices=simulation.GROWTH if setting == "growth" else None,
                metavar={int: "N", float: "SHARE"}.get(type(parameter.default)),
                help=f"{SETTINGS[setting]} (default: %(default)s)",
            )


def run(args: argparse.Namespace) -> None:
    if args.out and args.truth and args.out.resolve() == args.truth.resolve():
        raise InputError(f"--out and --truth are the same file: {args.out}.")
    generate, _ = GENERATORS[args.generator]
    try:
        crowd = generate(**{name: value for name, value in vars(args).items() if name in SETTINGS})
    except MemoryError:
        raise InputError("So many votes do not fit in memory. Ask for fewer.") from None
    tables = [(args.truth, simulation.truth_rows(crowd))] if args.truth else []
    tables.append((args.out, FORMATS[args.format](crowd, f"simulated-{args.generator}")))
    # Neither file appears until both are written.
    with ExitStack() as files:
        for path, rows in tables:
            csv.writer(files.enter_context(opened(path)), lineterminator="\n").writerows(rows)
    votes = crowd.votes
    warn(f"Simulated {len(votes):,} votes on {len(votes.images):,} images by {len(votes.workers):,} workers.")
