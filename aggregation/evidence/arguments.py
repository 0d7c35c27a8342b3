"""From what a user gives, by key, to `Inputs`: arrays over the images."""

from bisect import bisect_left
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from aggregation import pixels
from aggregation.choices import fold, is_pair, ordered
from aggregation.errors import InputError
from aggregation.evidence import names
from aggregation.evidence.choice_names import ChoiceName, read_choices
from aggregation.evidence.features import by_model, read_features
from aggregation.evidence.inputs import Inputs, Rows
from aggregation.evidence.predictions import read_predictions
from aggregation.evidence.vectors import Vectors
from aggregation.matches import match_keys
from aggregation.readers import as_text, read_votes, respeller
from aggregation.tags import NO_YES, Answers, means_none, split_tags
from aggregation.votes import UNLABELLED, Ints, Votes, build

#: What an expert may say that is no label, unless the synset has a choice of that name.
NOT_LABELS = ("", "ambiguous", "unseen")


def gather(
    votes: Any,
    expert: Any = None,
    features: Any = None,
    predictions: Any = None,
    images: Any = None,
    choices: Any = None,
    reads_names: bool = True,
) -> tuple[Inputs, list[str]]:
    """The arguments of `aggregate` as one object, and notes on what was left out."""
    labels = {key: as_text(label) for key, label in _by_key(expert).items()}
    named = [] if choices is None else read_choices(choices)
    votes = _with_opposite(_votes(votes, labels, named), labels).with_images(_keys(images))
    notes: list[str] = []

    def join(kind: str, vectors: Vectors) -> tuple[Vectors, dict[str, int]]:
        nonlocal votes
        rows = _matched(kind, vectors, votes.images, labels, notes)
        votes = votes.with_images(rows)
        return vectors, rows

    described = [join("features", read_features(model)) for model in _listed(features)]
    predicted = [join("predictions", read_predictions(one, votes.choices)) for one in _listed(predictions)]
    if not votes.images:
        raise InputError("There are no images to label. Give votes, or the images' features.")
    coded, strangers = code_labels(votes, labels)
    notes += _on_strangers(strangers)
    models = [(one, part) for one, rows in described for part in by_model(_rows(votes, one, rows), one.model)]
    inputs = Inputs(votes, coded, [rows for _, rows in models], [_rows(votes, *found) for found in predicted])
    if ambiguous := {key for key, label in labels.items() if fold(label) == "ambiguous"}:
        inputs = replace(inputs, ambiguous=np.array([key in ambiguous for key in votes.images]))
    if reads_names and models:
        inputs = replace(inputs, names=_names(inputs, models, named, notes))
    return inputs, notes


def _listed(models: Any) -> list[Any]:
    return list(models) if isinstance(models, list | tuple) else [models] * (models is not None)


def _names(
    inputs: Inputs, models: list[tuple[Vectors, Rows]], named: list[ChoiceName], notes: list[str]
) -> Rows | None:
    """The names' scores, from the first model of pictures and text. Votes and labels can do without them."""
    respell = respeller(inputs.votes.choices)
    by_label = {fold(respell(choice.label)): choice for choice in named}
    choices = [by_label.get(fold(label), ChoiceName(label, label)) for label in inputs.votes.choices]
    _, words, definitions = zip(*choices, strict=True)
    if not names.have_meaning(words, definitions):
        if named:
            notes.append(
                "The choices' names say nothing of a picture, so only votes and labels teach the model."
            )
        return None
    for vectors, rows in models:
        try:
            if vectors.model and pixels.reads_text(vectors.model):
                return Rows(rows.images, names.name_scores(rows.values, vectors.model, words, definitions))
        except InputError as error:
            if not len(inputs.votes) and not inputs.known.any():
                raise InputError(f"{vectors.name}: {error}") from None
            notes.append(f"{vectors.name}: The choices' names were not used. {error}")
            return None
    if named:
        notes.append(
            "The choices' names were not used, as no features name a known model of pictures and text. "
            "Those of `crowdweb embed` do."
        )
    return None


def code_labels(votes: Votes, labels: Mapping[str, str]) -> tuple[Ints, list[str]]:
    """Labels as an array over the images, and the keys that are not among the images."""
    choices = {fold(choice): index for index, choice in enumerate(votes.choices)}
    coded = np.full(len(votes.images), UNLABELLED, dtype=np.int16)
    strangers = []
    for key, label in zip(labels, map(respeller(votes.choices), labels.values()), strict=True):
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


def _by_key(expert: Any) -> dict[str, Any]:
    if expert is not None and not hasattr(expert, "items"):
        raise InputError(
            f"expert must map image keys to labels, such as {{'a.jpg': 'yes'}}, not be a {type(expert).__name__}."
        )
    return {} if expert is None else {as_text(key): said for key, said in expert.items()}


def _on_strangers(keys: list[str]) -> list[str]:
    if not keys:
        return []
    return [f"Expert labels for images with no votes were not used: {len(keys)}, such as {keys[0]!r}."]


def _votes(votes: Any, labels: Mapping[str, str], named: list[ChoiceName]) -> Votes:
    given = [choice.label for choice in named]
    if votes is None:
        said = {fold(label): label for label in labels.values() if fold(label) not in NOT_LABELS}
        if not given and not labels:
            raise InputError("With no votes, name the choices, or give some expert labels.")
        return build(list(labels), [], given or ordered(said.values()), [], [], [], keep_images=True)
    votes = votes if isinstance(votes, Votes) else read_votes(votes)
    voted = set(map(fold, votes.choices))
    new = [label for label in map(respeller(votes.choices), given) if fold(label) not in voted]
    if new and len(new) == len(given):
        raise InputError(
            f"No vote is for one of the choices {', '.join(given[:10])}. The votes say "
            f"{', '.join(votes.choices[:10])}: give each of those labels its name."
        )
    return replace(votes, choices=(*votes.choices, *new)) if new else votes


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


def _matched(
    kind: str, vectors: Vectors, images: Sequence[str], labels: Iterable[str], notes: list[str]
) -> dict[str, int]:
    """Each image's row. A row of no known image becomes an image with no vote, under its own key."""
    matches = match_keys(dict.fromkeys([*images, *labels]), vectors.keys)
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
    if not rows and images:
        raise vectors.no_match(images)
    if missing := sum(key not in rows for key in images):
        notes.append(f"{vectors.name}: {missing:,} of {len(images):,} images have no {kind}.")
    taken = set(rows.values())
    return rows | {key: row for row, key in enumerate(vectors.keys) if row not in taken}


def _rows(votes: Votes, vectors: Vectors, rows: dict[str, int]) -> Rows:
    """In the images' order, so that a file's order changes nothing."""
    places = np.array([rows.get(key, -1) for key in votes.images])
    images = np.flatnonzero(places >= 0)
    in_order = np.array_equal(places[images], np.arange(len(vectors)))
    return Rows(images, vectors.values if in_order else vectors.values[places[images]])


def code_expert(answers: Answers, expert: Any, notes: list[str]) -> Ints:
    """Images × tags: 1, 0 or `UNLABELLED`."""
    expert = _by_key(expert)
    rows = {key: row for row, key in enumerate(answers.votes.images)} if expert else {}
    columns = {fold(tag): column for column, tag in enumerate(answers.tags)}
    coded = np.full((len(answers.votes.images), len(columns)), UNLABELLED, np.int8)
    for key in filter(rows.__contains__, expert):
        for tag, label in _by_tag(expert[key], answers.tags).items():
            if fold(tag) not in columns:
                raise InputError(f"The expert gives {key!r} the tag {tag!r}, which no answer has.")
            if fold(label) in NO_YES:
                coded[rows[key], columns[fold(tag)]] = NO_YES.index(fold(label))
            elif fold(label) not in NOT_LABELS:
                raise InputError(
                    f"The label of {key!r} for the tag {tag!r} must be yes or no, not {label!r}."
                )
    notes += _on_strangers([key for key in expert if key not in rows])
    return coded


def _by_tag(said: Any, tags: Iterable[str]) -> dict[str, str]:
    if isinstance(said, Mapping):
        return {as_text(tag): _yes_or_no(label) for tag, label in said.items()}
    if not isinstance(said, Iterable):  # A number, or a frame's empty cell.
        said = as_text(said) or "unseen"
    if isinstance(said, str) and said and fold(said) in NOT_LABELS:
        return {}
    ticked = split_tags(said) if isinstance(said, str) else map(as_text, said)
    yes = (tag for tag in ticked if tag.strip() and not means_none(tag))
    return dict.fromkeys(tags, "no") | dict.fromkeys(yes, "yes")


def _yes_or_no(label: Any) -> str:
    return NO_YES[int(label)] if isinstance(label, bool | np.bool_) else as_text(label)
