"""`crowdweb keys`: the images that an expert should label next."""

import argparse
from collections.abc import Iterator

from aggregation import InputError, Votes, methods
from aggregation.priorities import KEY_COUNT, contention, key_rows, most_contentious
from aggregation.votes import Ints
from crowdweb.cli import labelling, options, tags

HEADER = ("synset", "image", "majority", "votes", "contention")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_file_arguments(parser, optional=True)
    parser.add_argument(
        "--count", type=int, default=KEY_COUNT, help="key images per synset (default: %(default)s)"
    )
    labelling.add_arguments(parser)
    options.add_output_arguments(parser)


def run(args: argparse.Namespace) -> None:
    if args.count < 1:
        raise InputError(f"--count must be 1 or more, not {args.count}.")
    if options.mapping_from(args).tags:
        options.write_csv(args.out, HEADER, tags.key_rows(args))
        return
    if labelling.has_more_than_votes(args):
        results = labelling.results(args, methods.DEFAULT, {}).items()
        chosen = [(name, result.votes, key_rows(result, args.count)) for name, result in results]
    else:
        chosen = [
            (
                name,
                synset.votes,
                most_contentious(synset.votes.counts, min(args.count, len(synset.votes.images))),
            )
            for name, synset in options.read_for_labels(args).synsets.items()
        ]
    options.write_csv(args.out, HEADER, (row for synset in chosen for row in _rows(*synset)))


def _rows(name: str, votes: Votes, chosen: Ints) -> Iterator[tuple[object, ...]]:
    counts = votes.counts[chosen]
    for image, total, split in zip(chosen, counts.sum(axis=1), contention(counts), strict=True):
        yield (
            name,
            votes.images[image],
            votes.choices[votes.majority[image]] if total else "",
            total,
            split,
        )
