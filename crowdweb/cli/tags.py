"""What `aggregate`, `keys` and `next` do with `--tags`."""

import argparse
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np

from aggregation import InputError, Result, aggregate_tags, methods
from aggregation.choices import fold
from aggregation.evidence import Inputs, code_expert
from aggregation.methods import TagResults
from aggregation.priorities import by_priority, contention, vote_priority
from aggregation.readers import Limits, Mapping, Synset, read_labels
from aggregation.tags import Answers, spell_tags
from aggregation.votes import Ints
from crowdweb.cli import labelling, options

Row = tuple[object, ...]


def results(
    args: argparse.Namespace, method: str, parameters: dict[str, Any]
) -> Iterator[tuple[str, Result]]:
    """Each tag's result, under its name. With several questions, the question's name comes before it."""
    questions = _questions(args)
    fitted = {
        name: _fit(args, name, questions, parameters) for name in questions if method == methods.DEFAULT
    }
    wanted = [
        (f"{name}/{tag}" if len(questions) > 1 else tag, name, place)
        for name, question in questions.items()
        for place, tag in enumerate(_answers(question).tags)
    ]
    if args.only:
        names = ", ".join(title for title, *_ in wanted[:100])
        if not (wanted := [one for one in wanted if fold(args.only) in (fold(one[0]), fold(one[1]))]):
            raise InputError(f"There is no tag {args.only!r}. Choose from: {names}.")
    if fitted:
        return ((title, fitted[name][fitted[name].answers.tags[tag]]) for title, name, tag in wanted)
    if args.features or args.photos:
        options.warn(f"{method} ignores features. Only auto uses them.")
    expert = {
        name: code_expert(_answers(q), _expert(args, name, questions), []) for name, q in questions.items()
    }
    return (
        (title, methods.run_method(Inputs(votes, expert[name][:, tag].astype(np.int16)), method, parameters))
        for title, name, tag in wanted
        for votes in [_answers(questions[name]).votes_on(tag)]
    )


def key_rows(args: argparse.Namespace) -> list[Row]:
    """Each key image, with the tags that most of its answers tick, and the contention of its most split one."""
    questions = _questions(args)
    rows: list[Row] = []
    for name, question in questions.items():
        answers = _answers(question)
        if args.expert:
            found = _fit(args, name, questions, {})
            answers, chosen = (
                found.answers,
                _most_doubtful(found, _expert(args, name, questions))[: args.count],
            )
        else:
            chosen = answers.most_split(min(args.count, len(answers.votes.images)))
        counts = np.stack([answers.votes_on(tag).counts[chosen] for tag in range(len(answers.tags))], axis=1)
        for image, own in zip(chosen, counts, strict=True):
            majority = spell_tags(np.array(answers.tags)[own[:, 1] > own[:, 0]])
            split = contention(own[own.any(axis=1)]).max(initial=0)
            rows.append((name, answers.votes.images[image], majority, answers.votes.sizes[image], split))
    return rows


def _most_doubtful(found: TagResults, expert: dict[str, Any]) -> Ints:
    """The images that the expert has not judged whole."""
    order = np.argsort(-found.doubt, kind="stable")
    judged = np.array([isinstance(expert.get(key), str) for key in found.answers.votes.images])
    return order[~(judged | found.known.all(axis=1))[order]]


def next_rows(args: argparse.Namespace) -> list[Row]:
    """A row for each image, with its tags and the probability of the least sure one."""
    questions, rows = _questions(args), []
    for name in questions:
        found = _fit(args, name, questions, {})
        votes = found.answers.votes
        priority = vote_priority(found.probability, votes.sizes, found.labelled.any(axis=1))
        labels = (spell_tags(found.labels[key]) if key in found.labels else "" for key in votes.images)
        columns = found.probability.tolist(), votes.sizes.tolist(), priority.tolist()
        rows += [(name, *row) for row in zip(votes.images, labels, *columns, strict=True)]
    return [rows[index] for index in by_priority(np.array([row[-1] for row in rows]))[: args.count].tolist()]


def _questions(args: argparse.Namespace) -> dict[str, Synset]:
    if not args.files or args.choices:
        raise InputError("--tags takes its tags from a FILE of answers, and not from --choices.")
    if args.predictions:
        raise InputError(
            "--predictions does not go with --tags. Give the model's tags as one more worker's answers."
        )
    return options.read_for_labels(args).synsets


def _answers(question: Synset) -> Answers:
    assert question.answers
    return question.answers


def _fit(
    args: argparse.Namespace, name: str, questions: dict[str, Synset], parameters: dict[str, Any]
) -> TagResults:
    features = labelling.features_of(args, methods.DEFAULT)
    found = aggregate_tags(
        _answers(questions[name]), _expert(args, name, questions), features=features, **parameters
    )
    for note in found.notes:
        options.warn(f"{name}: {note}" if len(questions) > 1 else note)
    return found


def _expert(args: argparse.Namespace, name: str, questions: dict[str, Synset]) -> dict[str, Any]:
    """From a truth column that trains, and from rows such as `a.jpg,cat|dog` or, with a synset, `cat,a.jpg,yes`."""
    whole: dict[str, Any] = (
        dict(questions[name].truth) if options.mapping_from(args).truth_use == "train" else {}
    )
    single: dict[str, dict[str, str]] = defaultdict(dict)
    rows = (
        read_labels(args.expert, limits=Limits.from_environment(), mapping=Mapping(tags=True))
        if args.expert
        else []
    )
    for row in rows:
        if row.synset in ("", name):
            whole[row.image] = row.label
        elif row.synset.startswith(f"{name}/") or len(questions) == 1:
            single[row.image][row.synset.removeprefix(f"{name}/")] = row.label
    return whole | single
