"""The job that works out each synset's `Likeness` when its features have changed."""

import time
from collections.abc import Callable

import numpy as np

from aggregation import likeness
from aggregation.votes import Floats, Ints
from crowdweb.core.jobs import queueing
from crowdweb.core.jobs.runner import JobContext
from crowdweb.review.likeness.models import SCALE, Likeness
from crowdweb.synsets.features import coverage, evidence
from crowdweb.synsets.features.evidence import SynsetImages
from crowdweb.synsets.features.models import Coverage
from crowdweb.synsets.models import Arrays, Synset
from crowdweb.synsets.models.arrays import Table, index_of, table

#: After so long the job leaves the remaining synsets to another, so that other work gets a turn.
_SECONDS = 10


def update(context: JobContext) -> None:
    job, began = context.job, time.monotonic()
    rows = Coverage.objects.filter(synset__project=job.project, synset__gt=job.arguments.get("after", 0))
    stored = rows.order_by("synset").values_list("synset", "record", "synset__likeness__digest")
    digests = [(pk, record.get("features", {}).get("digest"), made) for pk, record, made in stored]
    due = [(pk, wanted) for pk, wanted, made in digests if wanted != made]
    for number, (pk, digest) in enumerate(due, 1):
        if synset := Synset.objects.visible().filter(pk=pk).first():
            _map(context, synset, digest, (number - 1) / len(due), 1 / len(due))
        if number < len(due) and time.monotonic() - began > _SECONDS:
            with context.atomic():
                queueing.enqueue(
                    coverage.MAP, job.project, job.title, {"after": pk}, user=None, lock=job.lock
                )
                context.finish()
            return


def _map(context: JobContext, synset: Synset, digest: str | None, start: float, share: float) -> None:
    def progress(done: float, step: str) -> None:
        context.progress(start + share * done, f"{step} in {synset.name}")

    progress(0, "Reading the features")
    images = SynsetImages(synset, synset.current)
    found, _ = evidence.find(images)
    features = found[0].read() if found and digest else None
    arrays = arrays_of(images.ids[features.images], features.values, progress) if features else None
    with context.turn():
        # Pruning deletes the old arrays once no page can still be reading them.
        Likeness.objects.filter(synset=synset).delete()
        if arrays and digest and Synset.objects.select_for_update(no_key=True).filter(pk=synset.pk):
            Likeness.objects.create(
                synset=synset, arrays=Arrays.store(synset.project_id, arrays), digest=digest
            )


def arrays_of(ids: Ints, features: Floats, progress: Callable[[float, str], None]) -> dict[str, Table] | None:
    """None if the features tell no two images apart."""
    points = likeness.standardised(features)
    if not points.any():
        return None
    progress(0.1, "Finding similar images")
    nearest = likeness.nearest(points)
    progress(0.6, "Placing the images")
    x, y = (likeness.places(points, nearest) * (SCALE - 1)).astype(np.uint16).T
    group = likeness.duplicates(nearest)
    sizes = np.bincount(group)
    number = 1 + np.argsort(np.argsort(-sizes, kind="stable"))[group]
    members = np.flatnonzero(sizes[group] > 1)
    members = members[np.argsort(number[members], kind="stable")]
    return {
        "places": table(id=ids, x=x, y=y),
        "index": index_of(ids),
        "neighbours": table(ids=ids[nearest.rows], copy=likeness.copies(nearest)),
        "duplicates": table(group=number[members].astype(np.int32), id=ids[members]),
        "outliers": ids[likeness.outliers(nearest)],
    }
