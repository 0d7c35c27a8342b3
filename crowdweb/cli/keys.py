"""`crowdweb keys`: the images that an expert should label next."""

import argparse
from collections.abc import Iterator

import numpy as np

from aggregation import InputError, Votes
from aggregation.priorities import KEY_COUNT, contention, key_rows, most_contentious
from aggregation.readers import Contents
from aggregation.tags import Answers, spell_tags
from aggregation.votes import Ints
from crowdweb.cli import output, results, tags

HEADER = ("synset", "image", "majority", "votes", "contention")
Rows = Iterator[tuple[object, ...]]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    results.add_arguments(parser)
    parser.add_argument(
        "--count", type=int, default=KEY_COUNT, help="key images per synset (default: %(default)s)"
    )


def run(args: argparse.Namespace) -> None:
    if args.count < 1:
        raise InputError(f"--count must be 1 or more, not {args.count}.")
    contents = results.read(args)
    output.write_csv(args.out, HEADER, list((_of_tags if contents.has_tags else _of_choices)(args, contents)))


def _has_more_than_votes(args: argparse.Namespace, contents: Contents) -> bool:
    """Then a run chooses the images. Votes alone choose by contention."""
    has_labels = args.expert or any(results.training_truth(contents).values())
    return bool(has_labels) or args.choices is not None or results.has_evidence(args)


def _of_choices(args: argparse.Namespace, contents: Contents) -> Rows:
    if _has_more_than_votes(args, contents):
        for name, result in results.fit(args, contents):
            yield from _rows(name, result.votes, key_rows(result, args.count))
        return
    for name, synset in contents.synsets.items():
        yield from _rows(name, synset.votes, most_contentious(synset.votes.counts, args.count))


def _rows(name: str, votes: Votes, chosen: Ints) -> Rows:
    for image, split in zip(chosen, contention(votes.counts[chosen]), strict=True):
        majority = votes.choices[votes.majority[image]] if votes.sizes[image] else ""
        yield name, votes.images[image], majority, votes.sizes[image], split


def _of_tags(args: argparse.Namespace, contents: Contents) -> Rows:
    """The most split images. With more than votes, the most doubtful that no expert has judged whole."""
    questions = tags.Questions(args, contents)
    if not _has_more_than_votes(args, contents):
        for name, answers in questions.answers.items():
            count = min(args.count, len(answers.votes.images))
            yield from _tag_rows(name, answers, answers.most_split(count))
        return
    for name, found in questions.fit():
        judged = [isinstance(questions.expert[name].get(key), str) for key in found.answers.votes.images]
        order, done = np.argsort(-found.doubt, kind="stable"), found.known.all(axis=1) | judged
        yield from _tag_rows(name, found.answers, order[~done[order]][: args.count])


def _tag_rows(name: str, answers: Answers, chosen: Ints) -> Rows:
    """With the tags that most of an image's answers tick, and the contention of its most split one."""
    counts = np.stack([answers.votes_on(tag).counts[chosen] for tag in range(len(answers.tags))], axis=1)
    for image, own in zip(chosen, counts, strict=True):
        majority = spell_tags(np.array(answers.tags)[own[:, 1] > own[:, 0]])
        split = contention(own[own.any(axis=1)]).max(initial=0)
        yield name, answers.votes.images[image], majority, answers.votes.sizes[image], split
