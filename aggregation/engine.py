"""Run a method under the rules that all methods share."""

from bisect import bisect_left
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from aggregation import methods
from aggregation.choices import fold, is_pair, ordered
from aggregation.errors import InputError
from aggregation.methods import majority
from aggregation.readers import read_votes
from aggregation.readers.frames import as_text
from aggregation.result import Result, decide
from aggregation.votes import UNLABELLED, Ints, Votes

#: What an expert may say that is no label, unless the synset has a choice of that name.
NOT_LABELS = ("", "ambiguous", "unseen")


def aggregate(
    votes: Votes | Any,
    method: str = methods.DEFAULT,
    expert: Mapping[Any, Any] | None = None,
    **parameters: Any,
) -> Result:
    """Label every image that has a vote.

    `votes` comes from `read_votes`, or is anything that `read_votes` takes. `expert` maps image keys to
    labels; "ambiguous" is no label and trains nothing. `parameters` are the method's own.
    Raises `InputError` for an unknown method, parameter or label.
    """
    methods.get(method)
    if not isinstance(votes, Votes):
        votes = read_votes(votes)
    if expert is not None and not hasattr(expert, "items"):
        raise InputError(
            f"expert must map image keys to labels, such as {{'a.jpg': 'yes'}}, not be a {type(expert).__name__}."
        )
    given = {} if expert is None else {as_text(key): as_text(label) for key, label in expert.items()}
    votes = _with_opposite(votes, given)
    labels, strangers = code_labels(votes, given)
    result = run(votes, method, labels, parameters)
    if strangers:
        result.notes.append(
            f"Expert labels for images with no votes were not used: {len(strangers)}, such as {strangers[0]!r}."
        )
    return result


def run(votes: Votes, method: str, expert: Ints, parameters: dict[str, Any]) -> Result:
    """`aggregate` for callers whose expert labels are already an array over the images."""
    chosen = methods.get(method)
    values = chosen.clean(parameters, len(votes.choices))
    if len(votes.choices) == 1:
        fit = majority.fit(votes, expert)
        fit.notes.append("Every vote is the same, so there is nothing to weigh.")
    else:
        fit = chosen.fit(votes, expert, **{p.name: values[p.name] for p in chosen.parameters})
    known = np.flatnonzero(expert != UNLABELLED) if chosen.uses_expert else np.empty(0, dtype=np.intp)
    fit.probabilities[known] = np.eye(len(votes.choices))[expert[known]]
    label, tie = decide(fit.probabilities, votes.counts, values["threshold"])
    label[known], tie[known] = expert[known], False
    return Result(votes=votes, method=method, parameters=values, label=label, tie=tie, **vars(fit))


def code_labels(votes: Votes, labels: Mapping[str, str]) -> tuple[Ints, list[str]]:
    """Labels as an array over the images, and the keys that are not among the images."""
    choices = {fold(choice): index for index, choice in enumerate(votes.choices)}
    coded = np.full(len(votes.images), UNLABELLED, dtype=np.int16)
    strangers = []
    for key, label in labels.items():
        if fold(label) not in choices:
            if fold(label) in NOT_LABELS:
                continue
            raise InputError(
                f"The label {label!r} of image {key!r} is not one of the choices: {', '.join(votes.choices)}."
            )
        place = bisect_left(votes.images, key)
        if place < len(votes.images) and votes.images[place] == key:
            coded[place] = choices[fold(label)]
        else:
            strangers.append(key)
    return coded, strangers


def _with_opposite(votes: Votes, labels: Mapping[str, str]) -> Votes:
    """When every vote says yes, an expert may still say no."""
    if len(votes.choices) > 1:
        return votes
    (only,) = votes.choices
    for label in labels.values():
        if is_pair(only, label) or is_pair(label, only):
            choices = ordered([only, label.strip()])
            return replace(votes, choices=choices, choice=np.full_like(votes.choice, choices.index(only)))
    return votes
