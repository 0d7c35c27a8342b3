"""The choices' names as evidence: how well each one describes each picture, to a model of pictures and text."""

import re
import sqlite3
from collections import Counter
from collections.abc import Sequence
from contextvars import ContextVar
from itertools import zip_longest
from pathlib import Path

import numpy as np

from aggregation.choices import PAIRS, fold, is_pair
from aggregation.errors import InputError
from aggregation.numerics import blocks
from aggregation.pixels import text
from aggregation.votes import Floats

#: A name is put into each of these, and their vectors are averaged. More of them gain nothing.
TEMPLATES = ("{}", "a photo of a {}.")
#: What a choice such as "no" or "other" is taken to say. It wins where the other names fit no better than this.
ANYTHING = ("something", "a photo of something.")
#: A file that keeps phrases' vectors between processes. The commands set it.
phrase_cache: ContextVar[Path | None] = ContextVar("phrase_cache", default=None)

_OTHER = {no for no, _ in PAIRS if no.isalpha() and len(no) > 1} | {"other", "others", "none", "neither"}
#: Words that say nothing of what a picture shows.
_EMPTY = {word for pair in PAIRS for word in pair} | _OTHER
_EMPTY |= {"class", "category", "choice", "grade", "group", "label", "level", "option", "type"}
#: Two letters, or one of a script in which that is a word.
_WORD = re.compile(r"[^\W\d_]{2,}|[⺀-퟿]")


def have_meaning(names: Sequence[str], definitions: Sequence[str] = ()) -> bool:
    """Whether any choice says something of a picture, so that scoring them is worth a model."""
    return any(map(_has_meaning, (*names, *definitions)))


def phrases_for(names: Sequence[str], definitions: Sequence[str] = ()) -> list[tuple[str, ...]]:
    """What the model reads for each choice; nothing for one that it cannot know.

    A definition stands in for a name that has no meaning, and tells equal names apart. Beside a good name it only
    blurs the picture.
    """
    times = Counter(map(fold, names))
    found: list[tuple[str, ...]] = []
    for name, definition in zip_longest(names, definitions, fillvalue=""):
        words = " ".join(name.replace("_", " ").split())
        if fold(name) in _OTHER or (len(names) == 2 and any(is_pair(name, other) for other in names)):
            found.append((definition,) if _has_meaning(definition) else ANYTHING)
        elif not _has_meaning(name):
            found.append((definition,) * _has_meaning(definition))
        elif times[fold(name)] > 1 and definition:
            found.append((f"{words}: {definition}",))
        else:
            found.append(tuple(template.format(words) for template in TEMPLATES))
    # One name alone needs something to be compared with.
    if sum(map(bool, found)) == 1 and () in found:
        found[found.index(())] = ANYTHING
    return found


def name_scores(values: Floats, model: str, names: Sequence[str], definitions: Sequence[str] = ()) -> Floats:
    """Images × choices, as logits. `values` are the pictures' features from `model`.

    A choice with no meaning, such as "" or "0", scores as the least fitting name does, so only labels make it win.
    """
    found = np.zeros((len(values), len(names)), dtype=np.float32)
    if not have_meaning(names, definitions):
        return found
    read = phrases_for(names, definitions)
    known, sizes = np.flatnonzero(list(map(len, read))), [len(some) for some in read if some]
    vectors = _vectors(model, [phrase for some in read for phrase in some])
    means = np.add.reduceat(vectors, np.cumsum(sizes) - sizes)
    means *= np.linalg.norm(vectors[0]) / np.linalg.norm(means, axis=1, keepdims=True)
    logits = _logits(values, model, means)
    found[:] = logits.min(axis=1, keepdims=True)
    found[:, known] = logits
    return found


def phrase_scores(values: Floats, model: str, phrase: str) -> Floats:
    """How well the phrase describes each picture. Only the order means anything."""
    if not phrase.strip():
        raise InputError("Give a phrase to search for, such as 'a dog on a beach'.")
    return _logits(values, model, _vectors(model, [" ".join(phrase.split())]))[:, 0]


def _vectors(model: str, read: list[str]) -> Floats:
    try:
        return text.vectors(model, read, phrase_cache.get())
    except sqlite3.Error:  # A cache that is damaged or cannot be written only costs time.
        return text.vectors(model, read)


def _has_meaning(name: str) -> bool:
    return any(word not in _EMPTY for word in _WORD.findall(fold(name)))


def _logits(values: Floats, model: str, vectors: Floats) -> Floats:
    width, projection = vectors.shape[1], None
    if values.shape[1] != width and not text.compares_directly(model):
        projection = text.load(model).projection
        width = width if projection is None else len(projection)
    # The columns of a second model may follow.
    if values.shape[1] < width or (values.shape[1] > width and "+" not in model):
        raise InputError(
            f"The features have {values.shape[1]:,} columns and {model} makes {width:,}, so they are not its own."
        )
    found = np.empty((len(values), len(vectors)), dtype=np.float32)
    for block in blocks(len(values), width):
        rows = values[block, :width].astype(np.float32, copy=False)
        rows = rows if projection is None else rows @ projection
        lengths = np.sqrt(np.einsum("ij,ij->i", rows, rows)).clip(min=1e-30)
        found[block] = rows @ vectors.T / lengths[:, None]
    return found
