"""Why a training set can't be split as it was asked to be, and how to go on."""

import numpy as np

from aggregation import InputError
from aggregation.readers.contract import quoted
from aggregation.votes import Bools, Ints
from crowdweb.releases.datasets.models import Dataset
from crowdweb.releases.datasets.recipes import SPLIT_NAMES
from crowdweb.releases.selection import REASONS
from crowdweb.synsets.models.arrays import Table

_CLASSES_NAMED = 10
#: A held-out split may miss its size by a part of that size, at most a part of the whole, and a few pictures more.
_OF_ITSELF, _OF_ALL, _PICTURES = 0.25, 0.05, 2


def nothing_left(reasons: Ints) -> InputError:
    counts = zip(REASONS.values(), np.bincount(reasons, minlength=len(REASONS)).tolist(), strict=True)
    listed = "; ".join(f"{words.lower()} ({count:,})" for words, count in counts if count)
    return InputError(f"Every picture would be left out: {listed}.")


def _together(dataset: Dataset) -> str:
    return "near-duplicates" + f" and the pictures of one {dataset.group_by}" * bool(dataset.group_by)


def parted_group(dataset: Dataset, given: Ints, groups: Ints, values: Table) -> str:
    """Words for a group that given splits part, if any. `values` has each picture's `group_by`."""
    lowest = np.full(groups.max() + 1, given.max())
    np.minimum.at(lowest, groups, given)
    for first in np.flatnonzero(given != lowest[groups])[:1]:
        names = " and ".join(SPLIT_NAMES[i] for i in (lowest[groups[first]], given[first]))
        return f"the {dataset.group_by} {quoted(values[first])} is in {names}"
    return ""


def rare_classes(dataset: Dataset, sizes: Ints, rare: Bools) -> InputError:
    """`sizes` is classes × splits."""
    names = []
    for i in np.flatnonzero(rare)[:_CLASSES_NAMED]:
        cells = (f"{split} {size:,}" for split, size in zip(dataset.split_names, sizes[i], strict=True))
        names.append(f"{quoted(dataset.classes[i])} ({', '.join(cells)})")
    more = f" and {rare.sum() - len(names):,} more" if rare.sum() > len(names) else ""
    return InputError(
        f"Some splits would have no picture of the class{'es' * (len(names) > 1)} {', '.join(names)}{more}, so "
        "loaders would number the classes differently in each. Only pictures that people labelled can be held "
        f"out, {_together(dataset)} stay together, and a picture keeps the split that it had with this seed. "
        "Label more pictures, use fewer splits or another seed, or leave out such classes "
        "(rare_classes=omit, or --rare-classes omit)."
    )


def check_shares(dataset: Dataset, split: Ints, groups: Ints) -> None:
    """`split` and `groups` are those of each picture that people labelled."""
    sizes = np.bincount(split, minlength=len(dataset.splits))
    shares = np.array([share for _, share in dataset.splits])
    slack = np.minimum(_OF_ITSELF * shares, _OF_ALL) * len(split) + _PICTURES
    if dataset.group_by and len(split):
        # Whole groups can only come so near. One that would swamp a split is no excuse.
        slack = np.maximum(slack, np.minimum(np.bincount(groups).max(), shares * len(split)))
    missed = np.abs(sizes - shares * len(split)) > slack
    if np.delete(missed, dataset.training_split).any():
        nearest = ", ".join(
            f"{name} {size / len(split):.0%}" for name, size in zip(dataset.split_names, sizes, strict=True)
        )
        raise InputError(
            f"The pictures can't be split as asked: the nearest is {nearest}. Every class has to be in every "
            f"split, {_together(dataset)} stay together, and a picture keeps the split that it had with this seed. "
            "Ask for those shares, or use another seed."
        )
