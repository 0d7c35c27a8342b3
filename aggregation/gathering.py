"""From what a user gives, by key, to `Inputs`: arrays over the images."""

from bisect import bisect_left
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from aggregation.choices import fold, is_pair, ordered
from aggregation.errors import InputError
from aggregation.evidence import Vectors, read_features, read_predictions
from aggregation.inputs import Inputs, Rows
from aggregation.matching import match_keys
from aggregation.readers import read_votes
from aggregation.readers.frames import as_text
from aggregation.votes import UNLABELLED, Ints, Votes, build

#: What an expert may say that is no label, unless the synset has a choice of that name.
NOT_LABELS = ("", "ambiguous", "unseen")


def gather(
    votes: Any, expert: Any = None, features: Any = None, predictions: Any = None, images: Any = None
) -> tuple[Inputs, list[str]]:
    """The arguments of `aggregate` as one object, and notes on what was left out."""
    labels = _expert_labels(expert)
    votes = _with_opposite(_votes(votes, labels), labels).with_images(_keys(images))
    notes: list[str] = []
    given: list[tuple[Vectors, dict[str, int]]] = []
    if features is not None:
        votes = _join("features", read_features(features), votes, labels, given, notes)
    models = (
        predictions if isinstance(predictions, list | tuple) else [predictions] * (predictions is not None)
    )
    for model in models:
        votes = _join("predictions", read_predictions(model, votes.choices), votes, labels, given, notes)
    coded, strangers = code_labels(votes, labels)
    if strangers:
        notes.append(
            f"Expert labels for images with no votes were not used: {len(strangers)}, such as {strangers[0]!r}."
        )
    rows = [_rows(votes, *found) for found in given]
    return Inputs(votes, coded, None if features is None else rows.pop(0), rows), notes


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


def _expert_labels(expert: Any) -> dict[str, str]:
    if expert is not None and not hasattr(expert, "items"):
        raise InputError(
            f"expert must map image keys to labels, such as {{'a.jpg': 'yes'}}, not be a {type(expert).__name__}."
        )
    return {} if expert is None else {as_text(key): as_text(label) for key, label in expert.items()}


def _votes(votes: Any, labels: Mapping[str, str]) -> Votes:
    if votes is None and labels:
        choices = {fold(label): label for label in labels.values() if fold(label) not in NOT_LABELS}
        return build(list(labels), [], ordered(list(choices.values())), [], [], [], keep_images=True)
    return votes if isinstance(votes, Votes) else read_votes(votes)


def _keys(images: Any) -> list[str]:
    if images is None:
        return []
    if isinstance(images, str | bytes) or not isinstance(images, Iterable):
        raise InputError(f"images must be a list of image keys, not a {type(images).__name__}.")
    keys = list(map(as_text, images))
    if "" in keys:
        raise InputError(f"images: Key number {keys.index('') + 1:,} is empty.")
    return keys


def _with_opposite(votes: Votes, labels: Mapping[str, str]) -> Votes:
    """When every vote says yes, an expert may still say no."""
    if len(votes.choices) != 1:
        return votes
    (only,) = votes.choices
    for label in labels.values():
        if is_pair(only, label) or is_pair(label, only):
            choices = ordered([only, label.strip()])
            return replace(votes, choices=choices, choice=np.full_like(votes.choice, choices.index(only)))
    return votes


def _join(
    name: str,
    vectors: Vectors,
    votes: Votes,
    labels: Mapping[str, str],
    given: list[tuple[Vectors, dict[str, int]]],
    notes: list[str],
) -> Votes:
    """Put each image's row into `given`. Rows of no known image become images with no vote."""
    matches = match_keys(dict.fromkeys([*votes.images, *labels]), vectors.keys)
    rows = {key: match.picture for key, match in matches.items() if match.picture is not None}
    doubts = {key: match.doubt for key, match in matches.items() if match.doubt}
    if doubts:
        key, doubt = next(iter(doubts.items()))
        problem = (
            f"{vectors.name}: Images that fit no single key: {len(doubts):,}, such as {key!r} ({doubt})."
        )
        if not rows:
            raise InputError(problem)
        notes.append(problem)
    if not rows:
        raise vectors.no_match(votes.images)
    if missing := sum(key not in rows for key in votes.images):
        notes.append(f"{vectors.name}: {missing:,} of {len(votes.images):,} images have no {name}.")
    taken = set(rows.values())
    rows |= {key: row for row, key in enumerate(vectors.keys) if row not in taken}
    given.append((vectors, rows))
    return votes.with_images(rows)


def _rows(votes: Votes, vectors: Vectors, rows: dict[str, int]) -> Rows:
    """In the images' order, so that a file's order changes nothing."""
    places = np.array([rows.get(key, -1) for key in votes.images])
    images = np.flatnonzero(places >= 0)
    in_order = np.array_equal(places[images], np.arange(len(vectors)))
    return Rows(images, vectors.values if in_order else vectors.values[places[images]])
