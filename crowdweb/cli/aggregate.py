"""`crowdweb aggregate`: a label for every image."""

import argparse
from collections.abc import Iterable, Iterator
from itertools import chain, repeat
from typing import Any

import numpy as np

from aggregation import InputError, Result, methods
from crowdweb.cli import output, results, tags

HEADER = ("synset", "image", "label", "probability", "majority", "votes", "tie")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    results.add_arguments(parser)
    parser.add_argument(
        "--method",
        metavar="M",
        default=methods.DEFAULT,
        help=f"{', '.join(methods.offered())} (default: %(default)s)",
    )
    parser.add_argument("--window", metavar="K", help="how many of a worker's votes tag looks at around each")
    parser.add_argument("--threshold", metavar="G", help="with two choices, say yes above this probability")
    parser.add_argument(
        "--file-order", action="store_const", const=True, help="for tag: the rows are in the order of time"
    )
    parser.add_argument(
        "--param", metavar="NAME=VALUE", action="append", default=[], help="any other parameter of the method"
    )


def run(args: argparse.Namespace) -> None:
    parameters = _parameters(args)
    # Before the files are read, which can take a while.
    methods.get(args.method).clean(parameters, choices=2)
    contents, header = results.read(args), HEADER + ("unvoted",) * results.has_evidence(args)
    found: Iterable[tuple[str, Result]]
    if contents.has_tags:
        found = tags.Questions(args, contents).by_tag(args.method, parameters)
    else:
        found = list(results.fit(args, contents, args.method, **parameters))
        header += ("first_guess",) * any(result.first_guess.any() for _, result in found)
    output.write_csv(args.out, header, chain.from_iterable(_rows(*item, header) for item in found))


def _parameters(args: argparse.Namespace) -> dict[str, Any]:
    parameters = {}
    for pair in args.param:
        name, equals, value = pair.partition("=")
        if not equals:
            raise InputError(f"--param takes NAME=VALUE, not {pair!r}.")
        parameters[name.strip().replace("-", "_")] = value
    flags = {"window": args.window, "threshold": args.threshold, "file_order": args.file_order}
    return parameters | {name: value for name, value in flags.items() if value is not None}


def _rows(name: str, result: Result, header: tuple[str, ...]) -> Iterator[tuple[object, ...]]:
    columns = methods.label_columns(result)
    columns |= {"synset": repeat(name), "unvoted": columns["votes"] == 0}
    columns.setdefault("first_guess", np.zeros(len(columns["votes"]), dtype=bool))
    for flag in ("tie", "unvoted", "first_guess"):
        columns[flag] = np.where(columns[flag], "true", "false")
    wanted = (columns[column] for column in header)
    return zip(*(c.tolist() if isinstance(c, np.ndarray) else c for c in wanted), strict=False)
