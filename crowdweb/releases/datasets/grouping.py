"""Which of a training set's pictures are near-duplicates or of one group, and so have to share a split."""

from collections.abc import Callable

import numpy as np

from aggregation import likeness
from aggregation.votes import Ints
from crowdweb.releases.datasets import splitting
from crowdweb.releases.datasets.models import Dataset
from crowdweb.releases.datasets.selecting import Selected
from crowdweb.releases.reading import in_turn, synsets_of
from crowdweb.releases.selection import name_digest
from crowdweb.synsets import bulk
from crowdweb.synsets.features import duplicates


def groups(dataset: Dataset, selected: Selected, kept: Ints, progress: Callable[[float], None]) -> Ints:
    """A number for each of the `kept` pictures, which near-duplicates share."""
    files = selected.pictures["picture"][kept]
    alike = -1 - np.arange(len(kept))
    if files.any():
        alike[files > 0] = duplicates.groups(dataset.project, files[files > 0], progress)
    return splitting.join(alike, _by_uploaded_features(dataset, selected)[kept])


def _by_uploaded_features(dataset: Dataset, selected: Selected) -> Ints:
    keys = dict(dataset.release.parts.filter(pk__in=bulk.among(dataset.parts)).values_list("synset", "key"))
    synsets = in_turn(synsets_of(dataset.project).filter(pk__in=bulk.among(filter(None, keys))))
    numbers = {
        name_digest(keys[synset], key): number
        for synset, key, number in duplicates.by_uploaded_features(dataset.project, synsets)
    }
    names, size = selected.answers["name"], len(selected.pictures)
    found = np.flatnonzero(np.isin(names, list(numbers)))
    pictures = np.searchsorted(selected.pictures["first_answer"], found, side="right") - 1
    return linked(size, pictures, np.array([numbers[name] for name in names[found].tolist()]))


def linked(size: int, pictures: Ints, numbers: Ints) -> Ints:
    """A group for each of `size` pictures, from pairs of a picture and a number that it shares with others."""
    _, first, place = np.unique(numbers, True, True)
    return likeness.groups(size, pictures, pictures[first[place]])
