"""`crowdweb next`: the images most worth another vote."""

import argparse

import numpy as np

from aggregation import InputError, methods
from aggregation.priorities import by_priority, vote_priority
from crowdweb.cli import labelling, options, tags

HEADER = ("synset", "image", "label", "probability", "votes", "priority")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_file_arguments(parser, optional=True)
    parser.add_argument(
        "--count", metavar="N", type=int, help="how many, over all synsets (default: every image)"
    )
    labelling.add_arguments(parser)
    options.add_output_arguments(parser)


def run(args: argparse.Namespace) -> None:
    if args.count is not None and args.count < 1:
        raise InputError(f"--count must be 1 or more, not {args.count}.")
    if options.mapping_from(args).tags:
        options.write_csv(args.out, HEADER, tags.next_rows(args))
        return
    rows, priorities = [], []
    for name, result in labelling.results(args, methods.DEFAULT, {}).items():
        votes, probability = result.votes, result.probability
        priorities.append(vote_priority(probability, votes.sizes, result.labelled))
        rows += [
            (name, key, votes.choices[label] if label >= 0 else "", chance, size, worth)
            for key, label, chance, size, worth in zip(
                votes.images,
                result.label.tolist(),
                probability.tolist(),
                votes.sizes.tolist(),
                priorities[-1].tolist(),
                strict=True,
            )
        ]
    first = by_priority(np.concatenate(priorities))[: args.count]
    options.write_csv(args.out, HEADER, (rows[index] for index in first.tolist()))
