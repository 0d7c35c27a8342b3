"""`crowdweb keys`: the images that an expert should label first."""

import argparse
from collections.abc import Iterator

from aggregation import InputError, Votes, contentious
from crowdweb.cli import options, tags

HEADER = ("synset", "image", "majority", "votes", "contention")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_file_arguments(parser)
    parser.add_argument(
        "--count", type=int, default=contentious.COUNT, help="key images per synset (default: %(default)s)"
    )
    options.add_output_arguments(parser)


def run(args: argparse.Namespace) -> None:
    if args.count < 1:
        raise InputError(f"--count must be 1 or more, not {args.count}.")
    if options.mapping_from(args).tags:
        options.write_csv(args.out, HEADER, tags.key_rows(args))
        return
    synsets = options.read_for_labels(args).synsets
    rows = (row for name, synset in synsets.items() for row in _rows(name, synset.votes, args.count))
    options.write_csv(args.out, HEADER, rows)


def _rows(name: str, votes: Votes, count: int) -> Iterator[tuple[object, ...]]:
    chosen = contentious.choose(votes.counts, min(count, len(votes.images)))
    counts = votes.counts[chosen]
    for image, total, contention in zip(
        chosen, counts.sum(axis=1), contentious.contention(counts), strict=True
    ):
        yield name, votes.images[image], votes.choices[votes.majority[image]], total, contention
