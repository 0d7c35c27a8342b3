"""`crowdweb evaluate`: score every method against known labels."""

import argparse
import time
from collections.abc import Iterator
from dataclasses import astuple

from aggregation import InputError, Votes, aggregate, methods, quality
from aggregation.choices import fold, is_pair
from aggregation.evidence import NOT_LABELS
from aggregation.readers import Contents
from crowdweb.cli import options, output
from crowdweb.cli.results import expert_labels

_SCORES = ("images", "accuracy", "precision", "recall", "f1", "calibration_error")
HEADER = ("synset", "method", *_SCORES, "seconds")
Row = tuple[object, ...]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    # Other commands' --truth names a column. Here it is a file, and the column's flag is --truth-column.
    parser.conflict_handler = "resolve"
    options.add_file_arguments(parser)
    labels = parser.add_argument_group("known labels")
    labels.add_argument(
        "--truth", dest="truth_file", metavar="CSV", help="true labels: image, label and optionally synset"
    )
    labels.add_argument(
        "--truth-column", dest="truth", metavar="COLUMN", help="or the column of the vote files that has them"
    )
    labels.add_argument(
        "--expert", metavar="CSV", help="labels for the methods to learn from; their images are not scored"
    )
    parser.add_argument(
        "--method",
        metavar="M",
        action="append",
        help=f"score only this one; may be repeated ({', '.join(methods.offered())}). "
        "crowd-kit's baselines are slow, and are scored only when named",
    )
    options.add_output_arguments(parser)
    parser.epilog = (
        "With two choices, precision, recall and F1 are those of the second (yes); with more, means over the "
        "choices. Calibration error is the mean gap between the labels' probability and how often they are "
        "right: lower is better."
    )


def run(args: argparse.Namespace) -> None:
    chosen = [methods.get(name).name for name in dict.fromkeys(args.method or methods.METHODS)]
    contents = options.read_without_tags(args, "evaluate")
    expert, truth = expert_labels(args.expert, contents, args.only), _truth(args, contents)
    rows: list[Row] = []
    for name, synset in contents.synsets.items():
        place = f"{name}: " if len(contents.synsets) > 1 else ""
        try:
            if scored := _to_score(synset.votes, truth[name], expert[name], place):
                rows += ((name, *row) for row in _rows(synset.votes, chosen, expert[name], scored, place))
            elif place:
                output.warn(f"{place}No image has a true label to score against.")
        except InputError as error:
            raise InputError(f"{place}{error}") from error
    if not rows:
        raise InputError(
            "There is nothing to score: that takes a method that fits the choices, and images with votes and "
            "a true label but no expert label."
        )
    if args.out:
        output.write_csv(args.out, HEADER, rows)
    else:
        _print(rows, first_column=0 if len(contents.synsets) > 1 else 1)


def _truth(args: argparse.Namespace, contents: Contents) -> dict[str, dict[str, str]]:
    if args.truth_file:
        # Rows find their synsets just as an expert's do.
        return expert_labels(args.truth_file, contents, args.only)
    if not any(synset.truth for synset in contents.synsets.values()):
        raise InputError("There are no true labels. Give a file of them with --truth CSV.")
    return {name: synset.truth for name, synset in contents.synsets.items()}


def _to_score(votes: Votes, truth: dict[str, str], expert: dict[str, str], place: str) -> dict[str, str]:
    """The true labels of images that have votes and that the expert did not label."""
    choices = set(map(fold, votes.choices))
    blanks = set(NOT_LABELS) - choices
    scored = {
        image: truth[image]
        for image in votes.images
        if image in truth and fold(truth[image]) not in blanks and fold(expert.get(image, "")) in blanks
    }
    used = set(map(fold, scored.values()))
    if strange := sorted(used - choices):
        problem = f"The true label {strange[0]!r} is not one of the choices: {', '.join(votes.choices)}."
        if not used & choices and not any(is_pair(a, b) or is_pair(b, a) for a in used for b in choices):
            raise InputError(problem)
        output.warn(f"{place}{problem} Every method gets those images wrong.")
    return scored


def _rows(
    votes: Votes, chosen: list[str], expert: dict[str, str], truth: dict[str, str], place: str
) -> Iterator[Row]:
    for name in chosen:
        if methods.get(name).binary and len(votes.choices) > 2:
            output.warn(f"{place}{name} is left out: it takes only two choices.")
            continue
        start = time.perf_counter()
        result = aggregate(votes, name, expert)
        seconds = time.perf_counter() - start
        for note in result.notes:
            output.warn(f"{place}{name}: {note}")
        yield name, *astuple(quality.score(result, truth)), seconds


def _print(rows: list[Row], first_column: int) -> None:
    """Names to the left and figures to the right, in columns."""
    cells = [
        [f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in row] for row in [HEADER, *rows]
    ]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    with output.opened(None) as stream:
        for row in cells:
            padded = [(cell.ljust if i < 2 else cell.rjust)(widths[i]) for i, cell in enumerate(row)]
            print("  ".join(padded[first_column:]), file=stream)
