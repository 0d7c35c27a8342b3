"""Deciding where each picture of a training set goes, and remembering it for later ones."""

import hashlib
import json
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

import numpy as np
from django.db import transaction

from aggregation import InputError
from aggregation.votes import Ints
from crowdweb.accounts.models import User
from crowdweb.core.jobs import queueing
from crowdweb.releases.datasets import grouping, original, refusals, selecting, splitting
from crowdweb.releases.datasets.columns import PictureColumns
from crowdweb.releases.datasets.models import Dataset, RareClasses, SplitHistory
from crowdweb.releases.datasets.recipes import SPLIT_NAMES
from crowdweb.releases.datasets.splitting import NONE
from crowdweb.releases.selection import IN, REASONS, reason
from crowdweb.synsets.models import Arrays
from crowdweb.synsets.models.arrays import Table, table

_STORED = ("part", "row", "class", "first_answer", "answer_count")
_NOTHING_PLACED = table(digest=np.empty(0, np.int64), split=np.empty(0, np.int8))


@transaction.atomic
def start(dataset: Dataset, *, user: User | None) -> Dataset:
    """Save what `recipes.describe` gave, and queue its building."""
    dataset.created_by = user
    dataset.save()
    dataset.job = queueing.enqueue(
        "dataset",
        dataset.project,
        f"Relabel {dataset.original}" if dataset.original else f"Split {dataset.release} into a training set",
        {"dataset": dataset.pk},
        user=user,
        next_url=dataset.get_absolute_url(),
    )
    dataset.save(update_fields=["job"])
    return dataset


@transaction.atomic
def delete(dataset: Dataset) -> None:
    """Its pictures keep their splits in later ones."""
    if dataset.job and dataset.job.pending:
        raise InputError("The training set is still being built. Wait for its job, or cancel that.")
    dataset.delete()
    if dataset.arrays:
        dataset.arrays.delete()


def build(
    dataset: Dataset,
    progress: selecting.Progress,
    atomic: Callable[[], AbstractContextManager[Any]] = transaction.atomic,
) -> None:
    if dataset.original:
        progress(0.1, f"Reading {dataset.original}")
        return original.build(dataset, dataset.original, atomic)
    selected = selecting.select(dataset, lambda share, step: progress(share / 4, step))
    pictures, kept = selected.pictures, np.flatnonzero(selected.pictures["reason"] == IN)
    if not len(kept):
        raise refusals.nothing_left(
            np.append(pictures["reason"].repeat(pictures["images"]), selected.unanswered)
        )
    is_stated, parted = bool(dataset.split_by), ""
    columns = PictureColumns(dataset, selected, kept)
    given = columns.given_splits() if dataset.split_by else None
    named = grouping.linked(len(kept), *columns.groups()) if dataset.group_by else np.arange(len(kept))
    if given is not None and dataset.group_by:
        parted = refusals.parted_group(dataset, given, named, columns.of_pictures(dataset.group_by))
    if parted and is_stated:
        raise InputError(
            f"In the given splits, {parted}. Make new splits (leave split_by out), or correct that."
        )
    if parted:
        given, dataset.split_by = None, ""
    twins, groups = np.full((2, len(pictures)), NONE)
    twins[kept] = grouping.groups(
        dataset, selected, kept, lambda share: progress(0.25 + 0.65 * share, "Finding near-duplicates")
    )
    groups[kept] = splitting.join(twins[kept], named) if dataset.group_by else twins[kept]

    def save(split: Ints, reasons: Ints) -> None:
        dataset.arrays = Arrays.store(dataset.project.pk, _arrays(dataset, selected, split, kept, columns))
        dataset.counts = count(dataset, selected, split, reasons, twins)
        dataset.counts["groups"] = len(np.unique(named[split[kept] != NONE])) if dataset.group_by else 0
        dataset.counts |= {"parted_group": parted} if parted else {}
        dataset.save()

    if given is not None:
        split, reasons = _keep_given(dataset, pictures, kept, given)
        with atomic():
            return save(split, reasons)
    asked = [dataset.seed, sorted(map(list, dataset.splits)), *filter(None, [dataset.group_by])]
    recipe = hashlib.sha256(json.dumps(asked).encode()).hexdigest()
    while True:
        progress(0.9, "Splitting")
        history, _ = SplitHistory.objects.select_related("arrays").get_or_create(
            project=dataset.project, recipe=recipe
        )
        before = history.arrays.read("placed") if history.arrays else _NOTHING_PLACED
        split, reasons, after = _place(dataset, pictures, groups, before)
        with atomic():
            # Otherwise another training set has placed pictures meanwhile, and this one must follow it.
            unchanged = SplitHistory.objects.select_for_update().filter(
                pk=history.pk, arrays=history.arrays_id
            )
            if unchanged.exists():
                # The arrays that it replaces are left for pruning, as another job may be reading them.
                unchanged.update(arrays=Arrays.store(history.project_id, {"placed": after}))
                return save(split, reasons)


def _arrays(
    dataset: Dataset, selected: selecting.Selected, split: Ints, kept: Ints, columns: PictureColumns
) -> dict[str, Any]:
    """As `Dataset` describes them. Notes its `columns`."""
    pictures = selected.pictures
    rows = table(**{name: pictures[name] for name in _STORED}, split=split)
    order = np.lexsort((rows["row"], rows["part"]))
    placed = order[split[order] != NONE]
    values = {name: columns.of_pictures(name)[np.searchsorted(kept, placed)] for name in columns.exported}
    dataset.columns = [name for name, texts in values.items() if any(texts) and name != dataset.split_by]
    return {
        "pictures": rows[placed],
        "conflicts": rows[order[pictures["conflict"][order]]],
        "answers": table(**{name: selected.answers[name] for name in selecting.STORED_ANSWER}),
        **{f"column_{i}": values[name].tolist() for i, name in enumerate(dataset.columns)},
    }


def _keep_given(dataset: Dataset, pictures: Table, kept: Ints, given: Ints) -> tuple[Ints, Ints]:
    """Each picture's split, and the reason for each that has none. Sets the training set's `splits`."""
    split, reasons = np.full(len(pictures), NONE, dtype=np.int8), pictures["reason"].copy()
    guessed = pictures["by_model"][kept] & (given != SPLIT_NAMES.index("train"))
    reasons[kept[guessed]] = reason("held_out")
    if guessed.all():
        raise refusals.nothing_left(reasons)
    used, split[kept[~guessed]], sizes = np.unique(given[~guessed], return_inverse=True, return_counts=True)
    dataset.splits = [
        [SPLIT_NAMES[i], round(float(n / sizes.sum()), 6)] for i, n in zip(used, sizes, strict=True)
    ]
    return split, reasons


def count(
    dataset: Dataset, selected: selecting.Selected, split: Ints, reasons: Ints, twins: Ints
) -> dict[str, Any]:
    """`stored` is classes × splits. `listed` are those that are in, but have no stored picture.

    Each of the `images` counts once: in `pictures`, in `listed` or in `left_out`.
    """
    pictures, placed = selected.pictures, split != NONE
    stored, has_file = _sizes(dataset, pictures, split)[0], pictures["picture"] > 0
    left = np.where(placed, reason("duplicate"), reasons).repeat(pictures["images"] - placed)
    left_out = np.bincount(np.append(left, selected.unanswered), minlength=len(REASONS))
    spread = np.unique(twins[placed] * len(dataset.splits) + split[placed]) // len(dataset.splits)
    return {
        "images": int(pictures["images"].sum()) + len(selected.unanswered),
        "pictures": int((placed & has_file).sum()),
        "listed": int((placed & ~has_file).sum()),
        "splits": np.bincount(split[placed & has_file], minlength=len(dataset.splits)).tolist(),
        "stored": stored.tolist(),
        "unvoted": int(pictures["by_model"][placed].sum()),
        "duplicates": int((np.bincount(twins[placed])[twins[placed]] > 1).sum()),
        "parted_duplicates": int(np.isin(twins[placed], np.flatnonzero(np.bincount(spread) > 1)).sum()),
        "conflicts": int(pictures["conflict"].sum()),
        "left_out": dict(zip(REASONS, left_out.tolist(), strict=True)),
    }


def _sizes(dataset: Dataset, pictures: Table, split: Ints) -> tuple[Ints, Ints]:
    """Classes × splits: the stored pictures, and those that are only listed."""
    sizes, placed = np.zeros((2, len(dataset.classes), len(dataset.splits)), dtype=int), split != NONE
    rows, classes = np.flatnonzero(placed), pictures["class"][placed]
    if dataset.has_tags:
        rows, classes = np.nonzero(pictures["tags"] & placed[:, None])
    np.add.at(sizes, ((pictures["picture"][rows] == 0).astype(np.int8), classes, split[rows]), 1)
    return sizes[0], sizes[1]


def _place(dataset: Dataset, pictures: Table, groups: Ints, before: Table) -> tuple[Ints, Ints, Table]:
    """Each picture's split, the reason for each that has none, and the history with them added."""
    reasons = pictures["reason"].copy()
    # One guessed label must not pull a whole group into training. It waits to see where its group goes.
    labelled = groups[(reasons == IN) & ~pictures["by_model"]]
    waiting = (reasons == IN) & pictures["by_model"] & np.isin(groups, labelled) & bool(dataset.group_by)
    while True:
        kept, split = (reasons == IN) & ~waiting, np.full(len(pictures), NONE, dtype=np.int8)
        split[kept], placed = _split(dataset, pictures[kept], groups[kept], before)
        stored, listed = _sizes(dataset, pictures, split)
        # A class with no stored picture has no folder in any split.
        rare = (stored.sum(axis=1) > 0) & ((stored + listed).min(axis=1) == 0)
        if dataset.has_tags or not rare.any():
            break
        reasons[kept & rare[pictures["class"]]] = reason("rare_class")
        if dataset.rare_classes == RareClasses.REFUSE or IN not in reasons:
            raise refusals.rare_classes(dataset, stored + listed, rare)
    reasons[kept & (split == NONE)] = reason("split_clash")
    reasons[waiting] = reason("held_out")
    trained = waiting & np.isin(groups, groups[split == dataset.training_split])
    trained &= np.isin(pictures["class"], pictures["class"][split != NONE])
    split[trained], reasons[trained] = dataset.training_split, IN
    if IN not in reasons:
        raise refusals.nothing_left(reasons)
    by_people = (split != NONE) & ~pictures["by_model"]
    refusals.check_shares(dataset, split[by_people], groups[by_people])
    return split, reasons, placed


def _split(dataset: Dataset, pictures: Table, groups: Ints, placed: Table) -> tuple[Ints, Table]:
    """Each picture's split, and the history with them added."""
    names = dataset.split_names
    # In alphabetical order, so that the order in which splits were named changes nothing.
    alphabetical = np.argsort(names)
    # A picture is known by its content, or by its synset and key if its file came or changed later.
    by_content, by_name = (_look_up(placed, pictures[column]) for column in ("content", "name"))
    stratum, lots = pictures["class"], splitting.lots(pictures["content"], dataset.seed)
    if dataset.has_tags:
        stratum, lots = splitting.by_tags(pictures["tags"], lots)
    split = splitting.split(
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
    splits = np.concatenate([placed["split"], split[new], split[new]])[first].astype(np.int8)
    return np.where(new, alphabetical[split], NONE), table(digest=digests, split=splits)


def _look_up(placed: Table, digests: Ints) -> Ints:
    if not len(placed):
        return np.full(len(digests), NONE)
    nearest = placed[np.searchsorted(placed["digest"], digests).clip(max=len(placed) - 1)]
    return np.where(nearest["digest"] == digests, nearest["split"], NONE)
