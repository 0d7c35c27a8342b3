"""Predictions: a table with `image`, and a column of probabilities for each choice."""

import os
import re
import unicodedata
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from aggregation.choices import fold
from aggregation.errors import InputError
from aggregation.evidence.vectors import Vectors, as_keys, stacked
from aggregation.readers import AUTOMATIC, Limits, open_table, quoted, respeller
from aggregation.readers.chunks import Chunk, take
from aggregation.readers.contract import listed
from aggregation.readers.files import sources_in
from aggregation.readers.side_tables import is_total, rows_with_images
from aggregation.readers.table import Table
from aggregation.votes import Floats

_NUMBER = re.compile(r"[-+]?[.,]?[0-9][-+0-9.,eE %]*")
#: As in p_cat, prob(cat) and "probability cat".
_PREFIXED = re.compile(r"(?:p|prob|proba|probability|score)(?:[ _:.](.+)|\((.+)\))")


def read_predictions(
    source: Any, choices: Sequence[str], name: str | None = None, *, limits: Limits | None = None
) -> Vectors:
    """Rows of probabilities in the order of `choices`, each summing to 1.

    `source` is a table's path, a data frame, or a mapping from each key to its probabilities, by choice or
    in the choices' order. Of two choices, one may be left out.
    """
    if isinstance(source, Vectors):
        return source
    if isinstance(source, str | os.PathLike):
        name = name or os.fspath(source)
        tables = sources_in(source, name, limits)
        keys, places, values = _from_table(open_table(next(tables), AUTOMATIC), choices)
        if next(tables, None):
            raise InputError(f"{name}: The ZIP file holds several tables. Predictions are one table.")
    else:
        name = name or "predictions"
        keys, places, values = _from_memory(name, source, choices)
    return _probabilities(Vectors(name, keys, values), places, len(choices))


def _from_table(table: Table, choices: Sequence[str]) -> tuple[list[str], list[int], Floats]:
    if not table.has_header:
        raise table.refusal("The table needs a header: image, and a column for each choice.")
    known = set(map(fold, choices))
    named = [i for i, key in enumerate(table.keys) if key or fold(table.columns[i]) in known]
    candidates = [i for i in table.playing("image") if fold(table.columns[i]) not in known]
    # Pandas and R give the index no name. It is the key, unless a column is.
    image = next(iter(candidates), 0)
    if not candidates and fold(table.columns[0]) in known:
        raise table.refusal(f"The table has no column image. It has: {_listed(table.columns)}.")
    # A column of words, such as the likeliest label or a remark, is no choice's probabilities.
    columns = [i for i in named if i != image and (fold(table.columns[i]) in known or _has_numbers(table, i))]
    places = _places(table.name, table.names(columns), choices)
    keys: list[str] = []
    blocks = [np.empty((0, len(columns)))]
    for chunk in table.chunks():
        rows = rows_with_images(table, chunk, chunk[image], columns)
        keys += take(chunk[image], rows)
        blocks.append(np.column_stack([_numbers(table, chunk, rows, index) for index in columns]))
    if keys and is_total(table, keys[-1], columns):
        keys.pop()
    return keys, places, np.concatenate(blocks)[: len(keys)]


def _has_numbers(table: Table, column: int) -> bool:
    return not len(table.sample) or any(map(_NUMBER.fullmatch, table.values(column)))


def _numbers(table: Table, chunk: Chunk, rows: list[int], column: int) -> Floats:
    cells = take(chunk[column], rows)
    with suppress(ValueError):
        return np.fromiter(map(float, cells), np.float64)
    return np.array([_number(table, chunk.numbers[row], column, chunk[column][row]) for row in rows])


def _number(table: Table, row: int, column: int, cell: str) -> float:
    text = unicodedata.normalize("NFKC", cell).replace(",", ".")
    try:
        return float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    except ValueError:
        choice = quoted(table.columns[column])
        problem = f"{quoted(cell)} under {choice} is not a number"
        problem = problem if cell else f"The row has nothing under {choice}"
        raise table.error(row, f"{problem}. Every row needs a probability for each choice.") from None


def _from_memory(name: str, source: Any, choices: Sequence[str]) -> tuple[list[str], list[int], Floats]:
    if hasattr(source, "columns"):
        columns = [column for column in source.columns if fold(str(column)) != "image"]
        image = next((source[c] for c in source.columns if c not in columns), getattr(source, "index", None))
        if image is None:
            raise InputError(f"{name}: The frame has no column image.")
        keys = as_keys(name, image)
        places = _places(name, list(map(str, columns)), choices)
        numbers = list(zip(*(source[column] for column in columns), strict=True))
        return keys, places, stacked(name, keys, numbers)
    if not isinstance(source, Mapping):
        raise InputError(
            "Predictions come from a file, a data frame or a mapping of key to probabilities, "
            f"not from {type(source).__name__}."
        )
    keys, rows = as_keys(name, source), list(source.values())
    if rows and all(isinstance(row, Mapping) for row in rows):
        columns = list(dict.fromkeys(choice for row in rows for choice in row))
        places = _places(name, list(map(str, columns)), choices)
        # A row that leaves a choice out gives it no chance, unless that choice is all the rest.
        rest = [max(0, 1 - sum(row.values())) if len(choices) == 2 else 0 for row in rows]
        rows = [[row.get(choice, other) for choice in columns] for row, other in zip(rows, rest, strict=True)]
        return keys, places, stacked(name, keys, rows)
    values = stacked(name, keys, rows)
    if keys and values.shape[1] != len(choices):
        raise InputError(
            f"{name}: Each image has {values.shape[1]:,} numbers, and needs one for each of {_listed(choices)}."
        )
    return keys, list(range(len(choices))), values


def _places(name: str, columns: Sequence[str], choices: Sequence[str]) -> list[int]:
    """Each column's place among the choices."""
    known = {fold(choice): place for place, choice in enumerate(choices)}
    places: dict[int, str] = {}
    respell = respeller(choices)
    for column in columns:
        prefixed = fold(column) not in known and _PREFIXED.fullmatch(fold(column))
        spelled = fold(respell(prefixed[1] or prefixed[2] if prefixed else column))
        if spelled not in known:
            raise InputError(
                f"{name}: The column {quoted(column)} is an unknown choice. The choices are: {_listed(choices)}."
            )
        if known[spelled] in places:
            raise InputError(f"{name}: The choice {quoted(choices[known[spelled]])} has two columns.")
        places[known[spelled]] = column
    missing = [choice for place, choice in enumerate(choices) if place not in places]
    if missing and (len(choices), len(missing)) != (2, 1):
        raise InputError(f"{name}: It needs a column for each choice, and has none for {_listed(missing)}.")
    return list(places)


def _probabilities(given: Vectors, places: list[int], choices: int) -> Vectors:
    values = given.values.astype(np.float64)
    if len(places) > 1 and np.allclose(values.sum(axis=1), 100, atol=2):
        values /= 100
    # Rounding in a softmax can pass 1 by a hair.
    outside = (values < 0) | (values > 1.001)
    if outside.any():
        row, column = np.argwhere(outside)[0]
        raise InputError(
            f"{given.name}: The image {quoted(given.keys[row])} has {values[row, column]:g}, which is not a "
            "probability from 0 to 1. Turn scores or logits into probabilities first."
        )
    result = np.empty((len(values), choices))
    result[:] = 1 - values[:, :1].clip(max=1)
    result[:, places] = values
    totals = result.sum(axis=1, keepdims=True)
    if not totals.all():
        key = given.keys[int(totals.argmin())]
        raise InputError(f"{given.name}: The image {quoted(key)} has 0 for every choice.")
    return Vectors(given.name, given.keys, result / totals)


def _listed(names: Sequence[str]) -> str:
    return listed(names, 20, quoted)
