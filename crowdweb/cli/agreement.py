"""`crowdweb agreement`: how far the workers agree, in the figures that papers quote."""

import argparse
from dataclasses import replace

import numpy as np

from aggregation import InputError, quality
from aggregation.choices import fold, scale
from aggregation.readers import pick_synset, quoted
from aggregation.votes import Votes
from crowdweb.cli import options, output


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_file_arguments(parser)
    parser.add_argument(
        "--ordered",
        action="store_true",
        help="the choices are a scale: give ordinal alpha and weighted kappa",
    )
    parser.add_argument(
        "--choices", metavar="LOW,…,HIGH", help="the choices in order, if their names don't tell it"
    )
    parser.add_argument(
        "--only", metavar="SYNSET", help="the synset to measure, where the files have several"
    )


def run(args: argparse.Namespace) -> None:
    votes = pick_synset(options.read_without_tags(args, "agreement"), args.only).votes
    if args.choices:
        votes = _in_order(votes, [name.strip() for name in args.choices.split(",")])
    elif args.ordered:
        if (order := scale(votes.choices)) is None:
            listed = ",".join(votes.choices[:20])
            raise InputError(
                f"The names don't tell the order of {listed}. Give it with --choices, the lowest first."
            )
        votes = _in_order(votes, list(order))
    output.print_json(quality.agreement_report(votes, args.ordered))


def _in_order(votes: Votes, names: list[str]) -> Votes:
    places = {fold(name): place for place, name in enumerate(names)}
    if len(places) < len(names) or "" in places:
        raise InputError("--choices must name each choice once, between commas.")
    if absent := [name for name in votes.choices if fold(name) not in places]:
        raise InputError(
            f"--choices lacks {quoted(absent[0])}. If it is no point of the scale, add --no-vote for it."
        )
    place = np.array([places[fold(name)] for name in votes.choices], dtype=np.int16)
    return replace(votes, choices=tuple(names), choice=place[votes.choice])
