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
from crowdweb.releases.datasets import grouping, refusals, selecting, splitting
from crowdweb.releases.datasets.models import Dataset, RareClasses, SplitHistory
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
        f"Split {dataset.release} into a training set",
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
    selected = selecting.select(dataset, lambda share, step: progress(share / 4, step))
    pictures, kept = selected.pictures, np.flatnonzero(selected.pictures["reason"] == IN)
    if not len(kept):
        raise refusals.nothing_left(
            np.append(pictures["reason"].repeat(pictures["images"]), selected.unanswered)
        )
    groups = np.full(len(pictures), NONE)
    groups[kept] = grouping.groups(
        dataset, selected, kept, lambda share: progress(0.25 + 0.65 * share, "Finding near-duplicates")
    )
    recipe = hashlib.sha256(
        json.dumps([dataset.seed, sorted(map(list, dataset.splits))]).encode()
    ).hexdigest()
    while True:
        progress(0.9, "Splitting")
        history, _ = SplitHistory.objects.select_related("arrays").get_or_create(
            project=dataset.project, recipe=recipe
        )
        placed = history.arrays.read("placed") if history.arrays else _NOTHING_PLACED
        split, reasons, placed = _place(dataset, pictures, groups, placed)
        rows = table(**{name: pictures[name] for name in _STORED}, split=split)
        order = np.lexsort((rows["row"], rows["part"]))
        arrays = {
            "pictures": rows[order[split[order] != NONE]],
            "conflicts": rows[order[pictures["conflict"][order]]],
            "answers": table(**{name: selected.answers[name] for name in selecting.STORED_ANSWER}),
        }
        with atomic():
            # Otherwise another training set has placed pictures meanwhile, and this one must follow it.
            unchanged = SplitHistory.objects.select_for_update().filter(
                pk=history.pk, arrays=history.arrays_id
            )
            if unchanged.exists():
                # The arrays that it replaces are left for pruning, as another job may be reading them.
                unchanged.update(arrays=Arrays.store(history.project_id, {"placed": placed}))
                dataset.arrays = Arrays.store(history.project_id, arrays)
                dataset.counts = count(dataset, selected, split, reasons, groups)
                dataset.save()
                return


def count(
    dataset: Dataset, selected: selecting.Selected, split: Ints, reasons: Ints, groups: Ints
) -> dict[str, Any]:
    """`stored` is classes × splits. `listed` are those that are in, but have no stored picture.

    Each of the `images` counts once: in `pictures`, in `listed` or in `left_out`.
    """
    pictures, placed = selected.pictures, split != NONE
    stored, listed = _sizes(dataset, pictures, split)
    left = np.where(placed, reason("duplicate"), reasons).repeat(pictures["images"] - placed)
    left_out = np.bincount(np.append(left, selected.unanswered), minlength=len(REASONS))
    return {
        "images": int(pictures["images"].sum()) + len(selected.unanswered),
        "pictures": int(stored.sum()),
        "listed": int(listed.sum()),
        "splits": stored.sum(axis=0).tolist(),
        "stored": stored.tolist(),
        "unvoted": int(pictures["by_model"][placed].sum()),
        "duplicates": int((np.bincount(groups[placed])[groups[placed]] > 1).sum()),
        "conflicts": int(pictures["conflict"].sum()),
        "left_out": dict(zip(REASONS, left_out.tolist(), strict=True)),
    }


def _sizes(dataset: Dataset, pictures: Table, split: Ints) -> tuple[Ints, Ints]:
    """Classes × splits: the stored pictures, and those that are only listed."""
    sizes, placed = np.zeros((2, len(dataset.classes), len(dataset.splits)), dtype=int), split != NONE
    is_listed = (pictures["picture"][placed] == 0).astype(np.int8)
    np.add.at(sizes, (is_listed, pictures["class"][placed], split[placed]), 1)
    return sizes[0], sizes[1]


def _place(dataset: Dataset, pictures: Table, groups: Ints, before: Table) -> tuple[Ints, Ints, Table]:
    """Each picture's split, the reason for each that has none, and the history with them added."""
    reasons = pictures["reason"].copy()
    while True:
        kept, split = reasons == IN, np.full(len(pictures), NONE, dtype=np.int8)
        split[kept], placed = _split(dataset, pictures[kept], groups[kept], before)
        stored, listed = _sizes(dataset, pictures, split)
        # A class with no stored picture has no folder in any split.
        rare = (stored.sum(axis=1) > 0) & ((stored + listed).min(axis=1) == 0)
        if not rare.any():
            break
        reasons[kept & rare[pictures["class"]]] = reason("rare_class")
        if dataset.rare_classes == RareClasses.REFUSE or IN not in reasons:
            raise refusals.rare_classes(dataset, stored + listed, rare)
    reasons[kept & (split == NONE)] = reason("split_clash")
    if IN not in reasons:
        raise refusals.nothing_left(reasons)
    refusals.check_shares(dataset, split[(split != NONE) & ~pictures["by_model"]])
    return split, reasons, placed


def _split(dataset: Dataset, pictures: Table, groups: Ints, placed: Table) -> tuple[Ints, Table]:
    """Each picture's split, and the history with them added."""
    names = dataset.split_names
    # In alphabetical order, so that the order in which splits were named changes nothing.
    alphabetical = np.argsort(names)
    # A picture is known by its content, or by its synset and key if its file came or changed later.
    by_content, by_name = (_look_up(placed, pictures[column]) for column in ("content", "name"))
    split = splitting.split(
        pictures["class"] + len(dataset.classes) * (pictures["picture"] == 0),
        groups,
        splitting.lots(pictures["content"], dataset.seed),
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
