"""Which split each of a training set's pictures goes to, and why they can't be split as was asked."""

import numpy as np

from aggregation import InputError
from aggregation.readers import quoted
from aggregation.votes import Bools, Ints
from crowdweb.releases.datasets import splits
from crowdweb.releases.datasets.models import Dataset, RareClasses
from crowdweb.releases.datasets.recipes import SPLIT_NAMES
from crowdweb.releases.datasets.splits import NONE
from crowdweb.releases.selection import IN, REASONS, reason
from crowdweb.synsets.models.arrays import Table, table

_CLASSES_NAMED = 10
#: A held-out split may miss its size by a part of that size, at most a part of the whole, and a few pictures more.
_OF_ITSELF, _OF_ALL, _PICTURES = 0.25, 0.05, 2


def as_given(dataset: Dataset, pictures: Table, kept: Ints, given: Ints) -> tuple[Ints, Ints]:
    """Each picture's split, and the reason for each that has none. Sets the training set's `splits`."""
    split, reasons = np.full(len(pictures), NONE, dtype=np.int8), pictures["reason"].copy()
    guessed = pictures["by_model"][kept] & (given != SPLIT_NAMES.index("train"))
    reasons[kept[guessed]] = reason("held_out")
    if guessed.all():
        raise nothing_left(reasons)
    used, split[kept[~guessed]], sizes = np.unique(given[~guessed], return_inverse=True, return_counts=True)
    shares = (sizes / sizes.sum()).tolist()
    dataset.splits = [[SPLIT_NAMES[i], round(share, 6)] for i, share in zip(used, shares, strict=True)]
    return split, reasons


def anew(dataset: Dataset, pictures: Table, groups: Ints, before: Table) -> tuple[Ints, Ints, Table]:
    """Each picture's split, the reason for each that has none, and the history with them added."""
    reasons = pictures["reason"].copy()
    # One guessed label must not pull a whole group into training. It waits to see where its group goes.
    labelled = groups[(reasons == IN) & ~pictures["by_model"]]
    waiting = (reasons == IN) & pictures["by_model"] & np.isin(groups, labelled) & bool(dataset.group_by)
    while True:
        kept, split = (reasons == IN) & ~waiting, np.full(len(pictures), NONE, dtype=np.int8)
        split[kept], placed = _split(dataset, pictures[kept], groups[kept], before)
        stored, listed = class_sizes(dataset, pictures, split)
        # A class with no stored picture has no folder in any split.
        rare = (stored.sum(axis=1) > 0) & ((stored + listed).min(axis=1) == 0)
        if dataset.has_tags or not rare.any():
            break
        reasons[kept & rare[pictures["class"]]] = reason("rare_class")
        if dataset.rare_classes == RareClasses.REFUSE or IN not in reasons:
            raise _too_rare(dataset, stored + listed, rare)
    reasons[kept & (split == NONE)] = reason("split_clash")
    reasons[waiting] = reason("held_out")
    trained = waiting & np.isin(groups, groups[split == dataset.training_split])
    trained &= np.isin(pictures["class"], pictures["class"][split != NONE])
    split[trained], reasons[trained] = dataset.training_split, IN
    if IN not in reasons:
        raise nothing_left(reasons)
    by_people = (split != NONE) & ~pictures["by_model"]
    _check_shares(dataset, split[by_people], groups[by_people])
    return split, reasons, placed


def class_sizes(dataset: Dataset, pictures: Table, split: Ints) -> tuple[Ints, Ints]:
    """Classes × splits: the stored pictures, and those that are only listed."""
    sizes, placed = np.zeros((2, len(dataset.classes), len(dataset.splits)), dtype=int), split != NONE
    rows, classes = np.flatnonzero(placed), pictures["class"][placed]
    if dataset.has_tags:
        rows, classes = np.nonzero(pictures["tags"] & placed[:, None])
    np.add.at(sizes, ((pictures["picture"][rows] == 0).astype(np.int8), classes, split[rows]), 1)
    return sizes[0], sizes[1]


def _split(dataset: Dataset, pictures: Table, groups: Ints, placed: Table) -> tuple[Ints, Table]:
    """Each picture's split, and the history with them added."""
    names = dataset.split_names
    # In alphabetical order, so that the order in which splits were named changes nothing.
    alphabetical = np.argsort(names)
    # A picture is known by its content, or by its synset and key if its file came or changed later.
    by_content, by_name = (_look_up(placed, pictures[column]) for column in ("content", "name"))
    stratum, lots = pictures["class"], splits.lots(pictures["content"], dataset.seed)
    if dataset.has_tags:
        stratum, lots = splits.by_tags(pictures["tags"], lots)
    split = splits.split(
        stratum + (len(dataset.classes) + dataset.has_tags) * (pictures["picture"] == 0),
        groups,
        lots,
        np.where(by_content == NONE, by_name, by_content),
        pictures["by_model"],
        [dataset.splits[i][1] for i in alphabetical],
        sorted(names).index(names[dataset.training_split]),
    )
    new = split != NONE
    digests = np.concatenate([placed["digest"], pictures["content"][new], pictures["name"][new]])
    digests, first = np.unique(digests, return_index=True)
    places = np.concatenate([placed["split"], split[new], split[new]])[first].astype(np.int8)
    return np.where(new, alphabetical[split], NONE), table(digest=digests, split=places)


def _look_up(placed: Table, digests: Ints) -> Ints:
    if not len(placed):
        return np.full(len(digests), NONE)
    nearest = placed[np.searchsorted(placed["digest"], digests).clip(max=len(placed) - 1)]
    return np.where(nearest["digest"] == digests, nearest["split"], NONE)


def nothing_left(reasons: Ints) -> InputError:
    counts = zip(REASONS.values(), np.bincount(reasons, minlength=len(REASONS)).tolist(), strict=True)
    listed = "; ".join(f"{words.lower()} ({count:,})" for words, count in counts if count)
    return InputError(f"Every picture would be left out: {listed}.")


def _limits(dataset: Dataset) -> str:
    together = "near-duplicates" + f" and the pictures of one {dataset.group_by}" * bool(dataset.group_by)
    return f"{together} stay together, and a picture keeps the split that it had with this seed"


def parted_group(dataset: Dataset, given: Ints, groups: Ints, values: Table) -> str:
    """Words for a group that given splits part, if any. `values` has each picture's `group_by`."""
    lowest = np.full(groups.max() + 1, given.max())
    np.minimum.at(lowest, groups, given)
    for first in np.flatnonzero(given != lowest[groups])[:1]:
        names = " and ".join(SPLIT_NAMES[i] for i in (lowest[groups[first]], given[first]))
        return f"the {dataset.group_by} {quoted(values[first])} is in {names}"
    return ""


def _too_rare(dataset: Dataset, sizes: Ints, rare: Bools) -> InputError:
    """`sizes` is classes × splits."""
    names = []
    for i in np.flatnonzero(rare)[:_CLASSES_NAMED]:
        cells = (f"{split} {size:,}" for split, size in zip(dataset.split_names, sizes[i], strict=True))
        names.append(f"{quoted(dataset.classes[i])} ({', '.join(cells)})")
    more = f" and {rare.sum() - len(names):,} more" if rare.sum() > len(names) else ""
    return InputError(
        f"Some splits would have no picture of the class{'es' * (len(names) > 1)} {', '.join(names)}{more}, so "
        "loaders would number the classes differently in each. Only pictures that people labelled can be held "
        f"out, {_limits(dataset)}. Label more pictures, use fewer splits or another seed, or leave out such classes "
        "(rare_classes=omit, or --rare-classes omit)."
    )


def _check_shares(dataset: Dataset, split: Ints, groups: Ints) -> None:
    """`split` and `groups` are those of each picture that people labelled."""
    sizes = np.bincount(split, minlength=len(dataset.splits))
    shares = np.array([share for _, share in dataset.splits])
    slack = np.minimum(_OF_ITSELF * shares, _OF_ALL) * len(split) + _PICTURES
    if dataset.group_by and len(split):
        # Whole groups can only come so near. One that would swamp a split is no excuse.
        slack = np.maximum(slack, np.minimum(np.bincount(groups).max(), shares * len(split)))
    missed = np.abs(sizes - shares * len(split)) > slack
    if np.delete(missed, dataset.training_split).any():
        reached = zip(dataset.split_names, sizes / len(split), strict=True)
        nearest = ", ".join(f"{name} {share:.0%}" for name, share in reached)
        raise InputError(
            f"The pictures can't be split as asked: the nearest is {nearest}. Every class has to be in every "
            f"split, {_limits(dataset)}. Ask for those shares, or use another seed."
        )
