"""Building a training set: deciding where each picture goes, and remembering that for later ones."""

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
from crowdweb.core.jobs.runner import JobContext
from crowdweb.releases.datasets import original, placement, splits
from crowdweb.releases.datasets.columns import PictureColumns
from crowdweb.releases.datasets.models import Dataset, SplitHistory
from crowdweb.releases.datasets.pictures import STORED_ANSWER, Progress, Selected, near_duplicates, select
from crowdweb.releases.datasets.splits import NONE
from crowdweb.releases.selection import REASONS, reason
from crowdweb.synsets.models import Arrays
from crowdweb.synsets.models.arrays import table

Atomic = Callable[[], AbstractContextManager[Any]]
_STORED = ("part", "row", "class", "first_answer", "answer_count")
_NOTHING_PLACED = table(digest=np.empty(0, np.int64), split=np.empty(0, np.int8))


@transaction.atomic
def start(dataset: Dataset, *, user: User | None) -> Dataset:
    """Save what `recipes.describe` gave, and queue its building."""
    dataset.created_by = user
    dataset.save()
    title = f"Split {dataset.release} into a training set"
    if dataset.original:
        title = f"Relabel {dataset.original}"
    arguments, page = {"dataset": dataset.pk}, dataset.get_absolute_url()
    dataset.job = queueing.enqueue("dataset", dataset.project, title, arguments, user=user, next_url=page)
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


def run(context: JobContext) -> None:
    dataset = Dataset.objects.whole().filter(pk=context.job.arguments["dataset"]).first()
    if dataset is None:
        raise InputError("Its release has been deleted.")
    if not dataset.done:  # An earlier attempt may have died just short of saying so.
        build(dataset, context.progress, context.atomic)
    context.finish(dataset=dataset.pk)


def build(dataset: Dataset, progress: Progress, atomic: Atomic = transaction.atomic) -> None:
    if dataset.original:
        progress(0.1, f"Reading {dataset.original}")
        changes = original.changes(dataset, dataset.original)
        with atomic():
            return _save(dataset, changes)
    selected = select(dataset, lambda share, step: progress(share / 4, step))
    pictures, kept = selected.pictures, selected.kept
    if not len(kept):
        left_out = np.append(pictures["reason"].repeat(pictures["images"]), selected.unanswered)
        raise placement.nothing_left(left_out)
    is_stated = bool(dataset.split_by)
    columns = PictureColumns(dataset, selected)
    given, named = columns.given_splits() if dataset.split_by else None, columns.groups()
    notes = {}
    if given is not None and dataset.group_by:
        parted = placement.parted_group(dataset, given, named, columns.of_pictures(dataset.group_by))
        if parted and is_stated:
            raise InputError(
                f"In the given splits, {parted}. Make new splits (leave split_by out), or correct that."
            )
        if parted:
            given, dataset.split_by, notes = None, "", {"parted_group": parted}
    twins, groups = np.full((2, len(pictures)), NONE)
    step = "Finding near-duplicates"
    twins[kept] = near_duplicates(dataset, selected, lambda share: progress(0.25 + 0.65 * share, step))
    groups[kept] = splits.join(twins[kept], named) if dataset.group_by else twins[kept]

    def save(split: Ints, reasons: Ints) -> None:
        dataset.counts = _count(dataset, selected, split, reasons, twins) | notes
        dataset.counts["groups"] = len(np.unique(named[split[kept] != NONE])) if dataset.group_by else 0
        _save(dataset, _arrays(dataset, selected, split, columns))

    if given is not None:
        split, reasons = placement.as_given(dataset, pictures, kept, given)
        with atomic():
            return save(split, reasons)
    asked = [dataset.seed, sorted(map(list, dataset.splits)), *filter(None, [dataset.group_by])]
    recipe = hashlib.sha256(json.dumps(asked).encode()).hexdigest()
    while True:
        progress(0.9, "Splitting")
        history, _ = SplitHistory.objects.get_or_create(project=dataset.project, recipe=recipe)
        before = history.arrays.read("placed") if history.arrays else _NOTHING_PLACED
        split, reasons, after = placement.anew(dataset, pictures, groups, before)
        unchanged = SplitHistory.objects.filter(pk=history.pk, arrays=history.arrays_id)
        with atomic():
            # Otherwise another training set has placed pictures meanwhile, and this one must follow it.
            if unchanged.select_for_update().exists():
                # The arrays that it replaces are left for pruning, as another job may be reading them.
                unchanged.update(arrays=Arrays.store(history.project_id, {"placed": after}))
                return save(split, reasons)


def _save(dataset: Dataset, arrays: dict[str, Any]) -> None:
    dataset.arrays = Arrays.store(dataset.project.pk, arrays)
    dataset.save()


def _arrays(dataset: Dataset, selected: Selected, split: Ints, columns: PictureColumns) -> dict[str, Any]:
    """As `Dataset` describes them. Notes its `columns`."""
    pictures, kept = selected.pictures, selected.kept
    rows = table(**{name: pictures[name] for name in _STORED}, split=split)
    order = np.lexsort((rows["row"], rows["part"]))
    placed = order[split[order] != NONE]
    values = {name: columns.of_pictures(name)[np.searchsorted(kept, placed)] for name in columns.exported}
    dataset.columns = [name for name, texts in values.items() if any(texts) and name != dataset.split_by]
    return {
        "pictures": rows[placed],
        "conflicts": rows[order[pictures["conflict"][order]]],
        "answers": table(**{name: selected.answers[name] for name in STORED_ANSWER}),
        **{f"column_{i}": values[name].tolist() for i, name in enumerate(dataset.columns)},
    }


def _count(dataset: Dataset, selected: Selected, split: Ints, reasons: Ints, twins: Ints) -> dict[str, Any]:
    """`stored` is classes × splits. `listed` are those that are in, but have no stored picture.

    Each of the `images` counts once: in `pictures`, in `listed` or in `left_out`.
    """
    pictures, placed = selected.pictures, split != NONE
    stored, has_file = placement.class_sizes(dataset, pictures, split)[0], pictures["picture"] > 0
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
