"""Which images two releases label differently, or only one of them has."""

from typing import NamedTuple

import numpy as np
from django.db import transaction
from django.db.models import Count, Sum

from aggregation import InputError
from aggregation.votes import Ints
from crowdweb.accounts.models import User
from crowdweb.core.jobs import queueing
from crowdweb.core.jobs.runner import JobContext
from crowdweb.releases.frozen import FrozenLabels
from crowdweb.releases.lifecycle import discard
from crowdweb.releases.models import KINDS, Comparison, Difference, Part, Release
from crowdweb.synsets.models import Arrays, Image
from crowdweb.synsets.models.arrays import Table, table


class Change(NamedTuple):
    image: Image
    #: The labels. None where the release lacks the image.
    old: str | None
    new: str | None

    @property
    def kind(self) -> str:
        return "added" if self.old is None else "removed" if self.new is None else "changed"


@transaction.atomic
def start(new: Release, old_id: int, *, user: User | None) -> Comparison:
    """The comparison of `new` with another release, queued unless it is done or on its way."""
    new.project.lock()
    old = new.project.releases.visible().exclude(pk=new.pk).filter(pk=old_id).first()
    if old is None:
        raise InputError("Pick another release of the same project.")
    comparison, _ = Comparison.objects.get_or_create(old=old, new=new)
    if not comparison.done and not (comparison.job and comparison.job.pending):
        title, arguments = f"Compare {old} with {new}", {"comparison": comparison.pk}
        page = comparison.get_absolute_url()
        comparison.job = queueing.enqueue(
            "compare-releases", new.project, title, arguments, user=user, next_url=page
        )
        comparison.save(update_fields=["job"])
    return comparison


def compare(context: JobContext) -> None:
    comparison = Comparison.objects.get(pk=context.job.arguments["comparison"])
    discard(context, comparison.differences.all())
    old, new = (
        {part.key: part for part in release.parts.only("release", "key", "digest").order_by("pk")}
        for release in (comparison.old, comparison.new)
    )
    keys = [
        key for key in new | old if key not in old or key not in new or old[key].digest != new[key].digest
    ]
    parts = Part.objects.select_related("arrays")
    for number, key in enumerate(keys):
        context.progress(number / len(keys), f"Synset {number + 1:,} of {len(keys):,}")
        before, after = (parts.get(pk=side[key].pk) if key in side else None for side in (old, new))
        changes, counts = _differ(before, after)
        # Equal labels have another digest if they were copied in chunks of another size.
        if len(changes):
            with context.atomic():
                arrays = Arrays.store(comparison.new.project_id, {"changes": changes})
                comparison.differences.create(
                    old=before, new=after, key=key, name=str(after or before), arrays=arrays, **counts
                )
    sums = {kind: Sum(kind, default=0) for kind in KINDS}
    totals = comparison.differences.aggregate(synset_count=Count("pk"), **sums)
    with context.atomic():
        Comparison.objects.filter(pk=comparison.pk).update(done=True, **totals)
        context.finish(comparison=comparison.pk)


def changes(difference: Difference, start: int, stop: int) -> list[Change]:
    """Some rows of a synset's changes, each with the later of its pictures."""
    rows = difference.arrays.read("changes", start, stop)
    old_images, old = _side(difference.old, rows["old"])
    new_images, new = _side(difference.new, rows["new"])
    return [Change(new_images.get(i) or old_images[i], old.get(i), new.get(i)) for i in range(len(rows))]


def _side(part: Part | None, rows: Ints) -> tuple[dict[int, Image], dict[int, str]]:
    """The image and the label at each place that has a row in this part."""
    if part is None:
        return {}, {}
    places, rows = np.flatnonzero(rows >= 0).tolist(), rows[rows >= 0]
    images = FrozenLabels(part).images_at(rows)
    labels = [part.choices[label] for label in part.arrays.take("labels", rows)["label"]]
    return dict(zip(places, images, strict=True)), dict(zip(places, labels, strict=True))


def _differ(before: Part | None, after: Part | None) -> tuple[Table, dict[str, int]]:
    (old_keys, old_labels), (new_keys, new_labels) = _read(before), _read(after)
    old_rows = {key: row for row, key in enumerate(old_keys)}
    old = np.array([old_rows.get(key, -1) for key in new_keys], dtype=np.int64)
    shared, added = np.flatnonzero(old >= 0), np.flatnonzero(old < 0)
    changed = shared[old_labels[old[shared]] != new_labels[shared]]
    removed = np.setdiff1d(np.arange(len(old_keys)), old)
    rows = table(
        old=np.concatenate([old[changed], old[added], removed]).astype(np.int32),
        new=np.concatenate([changed, added, np.full(len(removed), -1)]).astype(np.int32),
    )
    return rows, {"changed": len(changed), "added": len(added), "removed": len(removed)}


def _read(part: Part | None) -> tuple[list[str], Table]:
    """Keys and labels. Labels go by name, as that is what a download says."""
    if part is None:
        return [], np.empty(0, dtype=object)
    names = np.array(part.choices, dtype=object)
    return part.arrays.read("image_keys").tolist(), names[part.arrays.read("labels")["label"]]
