"""The functions that users call. They take keys and files, which `evidence.gather` turns into arrays."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from aggregation import methods, priorities
from aggregation.errors import InputError
from aggregation.evidence import code_expert, gather
from aggregation.methods import Result, TagResults, run_method
from aggregation.readers import read_answers, read_votes
from aggregation.tags import Answers
from aggregation.votes import Ints, Votes


def aggregate(
    votes: Votes | Any,
    method: str = methods.DEFAULT,
    expert: Mapping[Any, Any] | None = None,
    *,
    features: Any = None,
    choices: Any = None,
    predictions: Any = None,
    images: Iterable[Any] | None = None,
    **parameters: Any,
) -> Result:
    """Label every image that has a vote, and with `auto` those for which features or predictions are evidence.

    `votes` comes from `read_votes`, or is anything that `read_votes` takes; with `choices` or expert labels it may
    be None. `expert` maps image keys to labels; "ambiguous" is no label and trains nothing. `features` is an .npz
    file or maps keys to vectors. `predictions` is a table of probabilities, or maps keys to them. Either may be a
    list, of several models'. `choices` lists the choices' names, or maps each label to its name; features from a
    model of pictures and text are scored against those. `images` names images that have none of these yet, for
    `next_votes`. `parameters` are the method's own.
    Raises `InputError` for an unknown method, parameter or label, and for features that cannot be used.
    """
    reads_names = methods.get(method).uses_features
    inputs, notes = gather(votes, expert, features, predictions, images, choices, reads_names)
    result = run_method(inputs, method, parameters)
    result.notes.extend(notes)
    return result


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
    coded = code_expert(answers, expert, notes)
    results = TagResults(answers, coded, inputs.features, inputs.names, parameters)
    if inputs.features and not results.fit.described.any():
        notes.append("The features do not foretell the tags, so they were not used.")
    results.notes += notes
    return results


def next_votes(result: Result, count: int | None = None) -> list[Any]:
    """The images' keys, the most worth another vote first: all of them, or the first `count`."""
    if count is not None:
        _check(count)
    first = priorities.by_priority(
        priorities.vote_priority(result.probability, result.votes.sizes, result.labelled)
    )[:count]
    return _keys(result.votes, first)


def key_images(votes: Result | Votes | Any, count: int = priorities.KEY_COUNT) -> list[Any]:
    """The keys of the images that an expert should label next.

    Of votes, or anything that `read_votes` takes, they are the most contentious of each majority label. Of a result
    they are those that teach the most, and never one that the expert has judged. A result needs no votes.
    """
    _check(count)
    if isinstance(votes, Result):
        return _keys(votes.votes, priorities.key_rows(votes, count))
    votes = votes if isinstance(votes, Votes) else read_votes(votes)
    return _keys(votes, priorities.most_contentious(votes.counts, min(count, len(votes.images))))


def _check(count: object) -> None:
    if not isinstance(count, int | np.integer) or count < 0:
        raise InputError(f"count must be a whole number, 0 or more, not {count!r}.")


def _keys(votes: Votes, images: Ints) -> list[Any]:
    return votes.origin.typed("image", [votes.images[image] for image in images.tolist()])
