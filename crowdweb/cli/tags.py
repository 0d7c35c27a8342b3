"""What `aggregate`, `keys` and `next` do with `--tags`. A question goes by the name of its synset."""

import argparse
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np

from aggregation import InputError, Result, aggregate_tags, methods
from aggregation.choices import fold
from aggregation.evidence import Inputs, code_expert
from aggregation.methods import TagResults
from aggregation.readers import Contents, Limits, Mapping, read_labels
from aggregation.tags import Answers
from crowdweb.cli import results
from crowdweb.cli.output import warn


class Questions:
    """The questions that `--only` leaves: each one's answers, and its expert labels by image."""

    def __init__(self, args: argparse.Namespace, contents: Contents) -> None:
        every = {name: synset.answers for name, synset in contents.synsets.items() if synset.answers}
        self.args, self.tags = args, _wanted(every, args.only)
        self.answers = {name: every[name] for _, name, _ in self.tags}
        self.expert = _expert_labels(args.expert, contents)

    def fit(self, **parameters: Any) -> Iterator[tuple[str, TagResults]]:
        """By the default method, which takes a question's tags together. The notes are printed."""
        features = results.features_of(self.args, methods.DEFAULT)
        for name, answers in self.answers.items():
            found = aggregate_tags(answers, self.expert[name], features=features, **parameters)
            for note in found.notes:
                warn(f"{name}: {note}" if len(self.answers) > 1 else note)
            yield name, found

    def by_tag(self, method: str, parameters: dict[str, Any]) -> Iterator[tuple[str, Result]]:
        """Each tag's title and result. All that can be refused is refused before the first is made."""
        if method == methods.DEFAULT:
            fitted = dict(self.fit(**parameters))
            return ((title, fitted[name][self.answers[name].tags[tag]]) for title, name, tag in self.tags)
        if results.has_evidence(self.args):
            warn(f"{method} ignores features. Only auto uses them.")
        expert = {name: code_expert(answers, self.expert[name], []) for name, answers in self.answers.items()}

        def run(name: str, tag: int) -> Result:
            inputs = Inputs(self.answers[name].votes_on(tag), expert[name][:, tag].astype(np.int16))
            return methods.run_method(inputs, method, parameters)

        return ((title, run(name, tag)) for title, name, tag in self.tags)


def _wanted(questions: dict[str, Answers], only: str | None) -> list[tuple[str, str, int]]:
    """Each tag's title, question and place. `only` names a tag or a question."""
    tags = [
        (f"{name}/{tag}" if len(questions) > 1 else tag, name, place)
        for name, answers in questions.items()
        for place, tag in enumerate(answers.tags)
    ]
    wanted = [tag for tag in tags if not only or fold(only) in (fold(tag[0]), fold(tag[1]))]
    if only and not wanted:
        titles = ", ".join(title for title, *_ in tags[:100])
        raise InputError(f"There is no tag {only!r}. Choose from: {titles}.")
    return wanted


def _expert_labels(file: str | None, contents: Contents) -> dict[str, dict[str, Any]]:
    """From a truth column that trains, and from rows such as `a.jpg,cat|dog` or, with a synset, `cat,a.jpg,yes`."""
    rows = read_labels(file, limits=Limits.from_environment(), mapping=Mapping(tags=True)) if file else []
    names = list(contents.synsets)
    for row in rows if len(names) > 1 else []:
        if row.synset and not any(f"{row.synset}/".startswith(f"{name}/") for name in names):
            raise InputError(
                f"{file}, row {row.row}: There is no question {row.synset!r}. "
                f"Write QUESTION or QUESTION/TAG, with one of: {', '.join(names[:100])}."
            )
    labels = {}
    for name, whole in results.training_truth(contents).items():
        single: dict[str, dict[str, str]] = defaultdict(dict)
        for row in rows:
            if row.synset in ("", name):
                whole[row.image] = row.label
            elif row.synset.startswith(f"{name}/") or len(contents.synsets) == 1:
                single[row.image][row.synset.removeprefix(f"{name}/")] = row.label
        labels[name] = whole | single
    return labels
