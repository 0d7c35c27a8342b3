"""Two runs of a synset, image by image."""

from dataclasses import dataclass

import numpy as np
from django.core.cache import cache

from aggregation import InputError
from aggregation.votes import UNLABELLED, Ints
from crowdweb.review.crosstab import Cell, Crosstab, Selection
from crowdweb.runs.labels import Labels, RunLabels
from crowdweb.runs.models import Run
from crowdweb.synsets.models import Snapshot

_KEEP_SECONDS = 3600


@dataclass(frozen=True)
class _Differences:
    choices: list[str]
    #: The images that both runs labelled: the first run's label, the second's, and how many.
    cells: tuple[Ints, Ints, Ints]
    #: The images that differ, sorted by cell: their rows in the first run, and in the second.
    rows: Ints
    #: How many of those had an expert's label in the second run.
    by_expert: int
    #: How many images each run labelled.
    labelled: tuple[int, int]


class Comparison:
    def __init__(self, first: Run, second: Run, selection: Selection | None = None) -> None:
        if first.synset_id != second.synset_id:
            raise InputError("Only runs of the same synset can be compared.")
        self.first, self.second = first, second
        # Runs never change. The times keep a shared cache right when a database is restored and reuses ids.
        key = "compared:" + ":".join(f"{run.pk}:{run.created.timestamp()}" for run in (first, second))
        found = cache.get(key)
        if found is None:
            cache.set(key, found := _differences(first, second), _KEEP_SECONDS)
        self._rows = found.rows
        rows, columns, sizes = found.cells
        self.table = Crosstab(found.choices, rows, columns, sizes, selection, diagonal=False)
        self.shared, self.by_expert = self.table.compared_count, found.by_expert
        self.by_method = self.table.differing_count - self.by_expert
        self.only_first, self.only_second = (count - self.shared for count in found.labelled)

    def take(self, start: int, stop: int) -> tuple[Labels, Labels, list[Cell]]:
        """Some of the images that the table shows: the first run's labels, the second's, and their cells."""
        positions, cells = self.table.find(start, stop)
        in_first, in_second = self._rows[:, positions]
        return RunLabels(self.first).take(in_first), RunLabels(self.second).take(in_second), cells


def _differences(first: Run, second: Run) -> _Differences:
    rows = _shared_rows(first.seen, second.seen)
    choices, places = _shared_choices(first.seen, second.seen)
    one, other = first.results.read("labels"), second.results.read("labels")
    rows = rows[:, (one[rows[0]] >= 0) & (other[rows[1]] >= 0)]
    before, after = places[first.seen.pk][one[rows[0]]], places[second.seen.pk][other[rows[1]]]
    cell = before * len(choices) + after
    differing = np.flatnonzero(before != after)
    order = differing[np.lexsort((rows[1, differing], cell[differing]))]
    cells, sizes = np.unique(cell, return_counts=True)
    expert = second.results.take("images", rows[1, differing])["expert"]
    return _Differences(
        choices,
        (cells // len(choices), cells % len(choices), sizes),
        rows[:, order].astype(np.int32),
        int(np.count_nonzero(expert != UNLABELLED)),
        (int(np.count_nonzero(one >= 0)), int(np.count_nonzero(other >= 0))),
    )


def _shared_rows(first: Snapshot, second: Snapshot) -> Ints:
    if first == second:
        return np.tile(np.arange(first.image_count), (2, 1))
    one, other = first.arrays.read("image_index"), second.arrays.read("image_index")
    _, in_one, in_other = np.intersect1d(one["id"], other["id"], assume_unique=True, return_indices=True)
    return np.stack([one["row"][in_one], other["row"][in_other]])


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
