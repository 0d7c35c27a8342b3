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
from crowdweb.datasets import selecting, splitting
from crowdweb.datasets.models import REASONS, Dataset, SplitHistory
from crowdweb.datasets.splitting import NONE
from crowdweb.features import duplicates
from crowdweb.jobs import queueing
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
    pictures, answers = selecting.select(dataset, lambda share, step: progress(share / 4, step))
    kept = np.flatnonzero(pictures["reason"] == selecting.IN)
    if not len(kept):
        counts = np.bincount(pictures["reason"], minlength=len(REASONS)).tolist()
        reasons = "; ".join(
            f"{words.lower()} ({n:,})" for words, n in zip(REASONS.values(), counts, strict=True) if n
        )
        raise InputError(f"Every picture would be left out: {reasons}.")
    groups = _groups(
        dataset, pictures[kept], lambda share: progress(0.25 + 0.65 * share, "Finding near-duplicates")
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
        split = np.full(len(pictures), NONE, dtype=np.int8)
        split[kept], placed = _split(dataset, pictures[kept], groups, placed)
        rows = table(**{name: pictures[name] for name in _STORED}, split=split)
        order = np.lexsort((rows["row"], rows["part"]))
        arrays = {
            "pictures": rows[order[split[order] != NONE]],
            "conflicts": rows[order[pictures["conflict"][order]]],
        }
        with atomic():
            # Otherwise another training set has placed pictures meanwhile, and this one must follow it.
            unchanged = SplitHistory.objects.select_for_update().filter(
                pk=history.pk, arrays=history.arrays_id
            )
            if unchanged.exists():
                # The arrays that it replaces are left for pruning, as another job may be reading them.
                unchanged.update(arrays=Arrays.store(history.project_id, {"placed": placed}))
                dataset.arrays = Arrays.store(history.project_id, arrays | {"answers": answers})
                dataset.counts = count(dataset, pictures, split, groups)
                dataset.save()
                return


def count(dataset: Dataset, pictures: Table, split: Ints, groups: Ints) -> dict[str, Any]:
    """`stored` is classes × splits. `listed` are those that are in, but have no stored picture."""
    placed, stored = split != NONE, np.zeros((len(dataset.classes), len(dataset.splits)), dtype=int)
    files = placed & (pictures["picture"] > 0)
    np.add.at(stored, (pictures["class"][files], split[files]), 1)
    reasons = np.minimum(pictures["reason"][~placed], selecting.reason("split_clash"))
    return {
        "pictures": int(files.sum()),
        "listed": int((placed & ~files).sum()),
        "splits": stored.sum(axis=0).tolist(),
        "stored": stored.tolist(),
        "unvoted": int(pictures["unvoted"][placed].sum()),
        "duplicates": int((np.bincount(groups)[groups] > 1).sum()),
        "conflicts": int(pictures["conflict"].sum()),
        "left_out": dict(zip(REASONS, np.bincount(reasons, minlength=len(REASONS)).tolist(), strict=True)),
    }


def _groups(dataset: Dataset, pictures: Table, progress: Callable[[float], None]) -> Ints:
    stored = pictures["picture"] > 0
    alike = -1 - np.arange(len(pictures))
    if stored.any():
        alike[stored] = duplicates.groups(dataset.project, pictures["picture"][stored], progress)
    return splitting.join(pictures["content"], alike)


def _split(dataset: Dataset, pictures: Table, groups: Ints, placed: Table) -> tuple[Ints, Table]:
    """Each picture's split, and the history with them added."""
    names = dataset.split_names
    # In alphabetical order, so that the order in which splits were named changes nothing.
    alphabetical = np.argsort(names)
    # A picture is known by its content, or by its synset and key if its file came or changed later.
    by_content, by_name = (_look_up(placed, pictures[column]) for column in ("content", "name"))
    split = splitting.split(
        2 * pictures["class"] + (pictures["picture"] > 0),
        groups,
        splitting.lots(pictures["content"], dataset.seed),
        np.where(by_content == NONE, by_name, by_content),
        pictures["unvoted"],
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
