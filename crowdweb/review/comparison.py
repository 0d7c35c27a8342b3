"""Two runs of a synset, image by image."""

from typing import Any, NamedTuple

import numpy as np
from django.core.cache import cache

from aggregation import InputError
from aggregation.votes import UNLABELLED, Ints
from crowdweb.review.crosstab import Cell, Crosstab, Selection
from crowdweb.runs.label_sets import Labels
from crowdweb.runs.labels import RunLabels
from crowdweb.runs.models import Run
from crowdweb.synsets.models import Snapshot


class _Differences(NamedTuple):
    choices: list[str]
    #: The images that both runs labelled: the first run's label, the second's, and how many.
    cells: tuple[Ints, Ints, Ints]
    #: The images that differ, sorted by cell: their rows in the first run, and in the second.
    rows: Ints
    #: How many of those had an expert's label in the second run.
    by_expert: int


class Comparison:
    def __init__(self, first: Run, second: Run, selection: Selection) -> None:
        if first.synset_id != second.synset_id:
            raise InputError("Only runs of the same synset can be compared.")
        if first.synset.has_tags:
            raise InputError(f"Runs are compared for each tag. Ask for one of the tags of {first.synset}.")
        self.first, self.second = first, second
        # Runs never change. The times keep a shared cache right when a database is restored and reuses ids.
        key = "compared:" + ":".join(f"{run.pk}:{run.created.timestamp()}" for run in (first, second))
        found: Any = cache.get_or_set(key, lambda: _differences(first, second), timeout=3600)
        self.table = Crosstab(found.choices, found.cells, selection, diagonal=False)
        self._rows, self.shared, self.by_expert = found.rows, self.table.compared_count, found.by_expert
        self.by_method = self.table.differing_count - self.by_expert
        self.only_first, self.only_second = (sum(run.label_counts) - self.shared for run in (first, second))

    def take(self, start: int, stop: int) -> tuple[Labels, Labels, list[Cell]]:
        """Some of the images that the table shows: the first run's labels, the second's, and their cells."""
        positions, cells = self.table.find(start, stop)
        in_first, in_second = self._rows[:, positions]
        return RunLabels(self.first).take(in_first), RunLabels(self.second).take(in_second), cells


def _differences(first: Run, second: Run) -> _Differences:
    rows = shared_rows(first.seen, second.seen)
    choices, places = _shared_choices(first.seen, second.seen)
    one, other = first.results.read("labels"), second.results.read("labels")
    rows = rows[:, (one[rows[0]] >= 0) & (other[rows[1]] >= 0)]
    before, after = places[first.seen.pk][one[rows[0]]], places[second.seen.pk][other[rows[1]]]
    cell = before * len(choices) + after
    differing = np.flatnonzero(before != after)
    rows = rows[:, differing[np.lexsort((rows[1, differing], cell[differing]))]].astype(np.int32)
    cells, sizes = np.unique(cell, return_counts=True)
    by_expert = int(np.count_nonzero(second.results.take("images", rows[1])["expert"] != UNLABELLED))
    return _Differences(choices, (*np.divmod(cells, len(choices)), sizes), rows, by_expert)


def shared_rows(first: Snapshot, second: Snapshot) -> Ints:
    """Of the images that both have: their rows in the first, and in the second."""
    if first == second:
        return np.tile(np.arange(first.image_count), (2, 1))
    index = first.arrays.read("image_index")
    rows = np.stack([index["row"], second.image_rows(index["id"])])
    return rows[:, rows[1] >= 0]


def _shared_choices(first: Snapshot, second: Snapshot) -> tuple[list[str], dict[int, Ints]]:
    """The newer snapshot's choices and those it has dropped; and by snapshot id, where its own are among them.

    A choice that was renamed, moved or merged in between is no difference.
    """
    older, newer = sorted((first, second), key=lambda snapshot: snapshot.pk)
    names, index, places = newer.choice_names, newer.choice_index, []
    for choice in older.choices:
        if choice["id"] not in index:
            index[choice["id"]] = len(names)
            names.append(choice["name"])
        places.append(index[choice["id"]])
    return names, {older.pk: np.array(places), newer.pk: np.arange(len(newer.choices))}
