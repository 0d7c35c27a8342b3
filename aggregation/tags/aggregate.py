"""From what a user gives, by key, to the tags' results."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from aggregation.choices import fold
from aggregation.errors import InputError
from aggregation.gathering import NOT_LABELS, gather
from aggregation.readers import read_answers
from aggregation.readers.frames import as_text
from aggregation.tags import notation
from aggregation.tags.answers import NO_YES, Answers
from aggregation.tags.results import TagResults
from aggregation.votes import UNLABELLED, Ints


def aggregate_tags(
    answers: Answers | Any,
    expert: Mapping[Any, Any] | None = None,
    *,
    features: Any = None,
    mapping: dict[str, Any] | None = None,
    **parameters: Any,
) -> TagResults:
    """Label every image with each tag, from answers such as `cat|dog`: a path, a list of paths or a data frame.

    `expert` maps an image's key to a list of all its tags, or to "yes" or "no" for some tags by name. `features` are as
    for `aggregate`, and `mapping` as for `read_votes`. Raises `InputError` for a tag that no answer has.
    """
    answers = answers if isinstance(answers, Answers) else read_answers(answers, mapping=mapping)
    # With the tags for choices, their names are scored too.
    inputs, notes = gather(replace(answers.votes, choices=answers.tags), features=features)
    answers = replace(answers, votes=replace(inputs.votes, choices=answers.votes.choices))
    coded = code_expert(answers, expert or {}, notes)
    results = TagResults(answers, coded, inputs.features, inputs.names, parameters)
    if inputs.features and not results.fit.described.any():
        notes.append("The features do not foretell the tags, so they were not used.")
    results.notes += notes
    return results


def code_expert(answers: Answers, expert: Mapping[Any, Any], notes: list[str]) -> Ints:
    """Images × tags: 1, 0 or `UNLABELLED`."""
    rows = {key: row for row, key in enumerate(answers.votes.images)} if expert else {}
    columns = {fold(tag): column for column, tag in enumerate(answers.tags)}
    coded = np.full((len(answers.votes.images), len(columns)), UNLABELLED, np.int8)
    strangers = []
    for key, said in expert.items():
        if (row := rows.get(as_text(key))) is None:
            strangers.append(key)
            continue
        for tag, label in _by_tag(said, answers.tags).items():
            if fold(tag) not in columns:
                raise InputError(f"The expert gives {key!r} the tag {tag!r}, which no answer has.")
            if fold(label) not in (*NO_YES, *NOT_LABELS):
                raise InputError(
                    f"The label of {key!r} for the tag {tag!r} must be yes or no, not {label!r}."
                )
            if fold(label) in NO_YES:
                coded[row, columns[fold(tag)]] = NO_YES.index(fold(label))
    if strangers:
        notes.append(
            f"Expert labels for images with no votes were not used: {len(strangers)}, such as {strangers[0]!r}."
        )
    return coded


def _by_tag(said: Any, tags: Iterable[str]) -> dict[str, str]:
    if isinstance(said, Mapping):
        return {tag: NO_YES[label] if isinstance(label, bool) else str(label) for tag, label in said.items()}
    if isinstance(said, str) and said and fold(said) in NOT_LABELS:
        return {}
    ticked = notation.split(said) if isinstance(said, str) else map(as_text, said)
    yes = (tag for tag in ticked if tag.strip() and not notation.means_none(tag))
    return dict.fromkeys(tags, "no") | dict.fromkeys(yes, "yes")
