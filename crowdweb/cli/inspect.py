"""`crowdweb inspect`: what an import would read."""

import argparse

from aggregation.readers import summarise
from crowdweb.cli import options, output

#: Details for the preview page, which would bury the counts.
_PREVIEW = ("first_votes", "first_skipped", "answers", "columns", "signature", "files", "partial")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_file_arguments(parser)
    parser.add_argument(
        "--details",
        action="store_true",
        help="add the first votes, some skipped rows, and each file's columns",
    )


def run(args: argparse.Namespace) -> None:
    summary = summarise(options.read_files(args))
    output.print_json({key: value for key, value in summary.items() if args.details or key not in _PREVIEW})
