"""`crowdweb next`: the images most worth another vote."""

import argparse
from typing import Any

import numpy as np

from aggregation import InputError, Result
from aggregation.methods import TagResults
from aggregation.priorities import by_priority, vote_priority
from aggregation.tags import spell_tags
from crowdweb.cli import output, results, tags

HEADER = ("synset", "image", "label", "probability", "votes", "priority")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    results.add_arguments(parser)
    parser.add_argument(
        "--count", metavar="N", type=int, help="how many, over all synsets (default: every image)"
    )


def run(args: argparse.Namespace) -> None:
    if args.count is not None and args.count < 1:
        raise InputError(f"--count must be 1 or more, not {args.count}.")
    contents = results.read(args)
    fitted = tags.Questions(args, contents).fit() if contents.has_tags else results.fit(args, contents)
    rows = [row for name, found in fitted for row in _rows(name, found)]
    first = by_priority(np.array([row[-1] for row in rows]))[: args.count]
    output.write_csv(args.out, HEADER, (rows[index] for index in first.tolist()))


def _rows(name: str, found: Result | TagResults) -> list[tuple[Any, ...]]:
    """With tags, the probability is that of an image's least sure one."""
    if isinstance(found, TagResults):
        votes, labelled = found.answers.votes, found.labelled.any(axis=1)
        labels = [spell_tags(found.labels[key]) if key in found.labels else "" for key in votes.images]
    else:
        votes, labelled = found.votes, found.labelled
        labels = [votes.choices[label] if label >= 0 else "" for label in found.label.tolist()]
    priority = vote_priority(found.probability, votes.sizes, labelled)
    columns = votes.images, labels, found.probability.tolist(), votes.sizes.tolist(), priority.tolist()
    return [(name, *row) for row in zip(*columns, strict=True)]
