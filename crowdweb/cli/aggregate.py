"""`crowdweb aggregate`: a label for every image."""

import argparse
from collections.abc import Iterator
from itertools import chain, repeat
from typing import Any

import numpy as np

from aggregation import InputError, Result, aggregate, methods
from crowdweb.cli import options
from crowdweb.cli.expert_file import expert_labels

HEADER = ("synset", "image", "label", "probability", "majority", "votes", "tie")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_file_arguments(parser)
    parser.add_argument(
        "--method",
        metavar="M",
        default=methods.DEFAULT,
        help=f"{', '.join(methods.METHODS)} (default: %(default)s)",
    )
    parser.add_argument("--expert", metavar="CSV", help="expert labels: image, label and optionally synset")
    parser.add_argument("--window", metavar="K", help="how many of a worker's votes tag looks at around each")
    parser.add_argument("--threshold", metavar="G", help="with two choices, say yes above this probability")
    parser.add_argument(
        "--file-order", action="store_const", const=True, help="for tag: the rows are in the order of time"
    )
    parser.add_argument(
        "--param", metavar="NAME=VALUE", action="append", default=[], help="any other parameter of the method"
    )
    options.add_output_arguments(parser)


def run(args: argparse.Namespace) -> None:
    parameters = _parameters(args)
    # Before the files are read, which can take a while.
    methods.get(args.method).clean(parameters, choices=2)
    contents = options.read_for_labels(args)
    expert = expert_labels(args, contents)
    results = {}
    for name, synset in contents.synsets.items():
        place = f"{name}: " if len(contents.synsets) > 1 else ""
        try:
            results[name] = aggregate(synset.votes, args.method, expert[name], **parameters)
        except InputError as error:
            raise InputError(f"{place}{error}") from error
        for note in results[name].notes:
            options.warn(place + note)
    options.write_csv(args.out, HEADER, chain.from_iterable(map(_rows, results, results.values())))


def _parameters(args: argparse.Namespace) -> dict[str, Any]:
    parameters = {}
    for pair in args.param:
        name, equals, value = pair.partition("=")
        if not equals:
            raise InputError(f"--param takes NAME=VALUE, not {pair!r}.")
        parameters[name.strip().replace("-", "_")] = value
    flags = {"window": args.window, "threshold": args.threshold, "file_order": args.file_order}
    return parameters | {name: value for name, value in flags.items() if value is not None}


def _rows(name: str, result: Result) -> Iterator[tuple[object, ...]]:
    votes = result.votes
    choices = np.array(votes.choices, dtype=object)
    return zip(
        repeat(name),
        votes.images,
        choices[result.label].tolist(),
        result.probability.tolist(),
        choices[votes.majority].tolist(),
        votes.counts.sum(axis=1).tolist(),
        np.where(result.tie, "true", "false").tolist(),
    )
