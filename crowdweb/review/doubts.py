"""The review queue: the final labels most likely to be wrong that no expert has judged."""

import numpy as np

from aggregation.votes import Ints
from crowdweb.review.workers.roster import run_of
from crowdweb.runs.label_sets import Labels
from crowdweb.runs.labels import FinalLabels
from crowdweb.runs.models import Run
from crowdweb.synsets import bulk


def order(final: FinalLabels, pk: int | None) -> Run | None:
    """The run whose order is walked. A later page names it, or a run that ends meanwhile would shift the pages."""
    return final.run if pk is None else run_of(final.synset, pk)


def positions(run: Run | None, image_ids: Ints) -> Ints:
    """Each image's place in the run's order, which no label moves. Those that it gave no label follow, by id."""
    if run is None:
        return image_ids
    doubtful, rows = run.results.read("doubtful"), run.seen.image_rows(image_ids)
    places = np.full(run.seen.image_count + 1, -1)  # The last is for the row -1.
    places[doubtful] = np.arange(len(doubtful))
    return np.where(places[rows] >= 0, places[rows], len(doubtful) + image_ids)


def doubtful(final: FinalLabels, run: Run | None, start: int, count: int) -> tuple[Labels, int | None]:
    """Up to `count` labels from place `start` in the run's order, and the place to go on from, if any."""
    verdicts = final.synset.verdicts
    rows: list[int] = []
    places: list[int] = []
    if run is None:
        return final.take(rows), None
    # The run put the verdicts that it knew last, so one stride nearly always gets past all the others.
    stride = count + 1 + max(verdicts.count() - run.expert_count, 0)
    while start < run.results.size("doubtful") and len(rows) <= count:
        seen = run.results.read("doubtful", start, start + stride)
        ids = run.seen.image_ids(seen)
        today = seen if run.seen == final.snapshot else final.snapshot.image_rows(ids)
        judged = list(verdicts.filter(image__in=bulk.among(ids.tolist())).values_list("image", flat=True))
        waiting = np.flatnonzero((today >= 0) & ~np.isin(ids, judged))
        if run.seen != final.snapshot:  # An image may have lost its label since.
            waiting = waiting[final.take(today[waiting]).labelled]
        rows += today[waiting].tolist()
        places += (start + waiting).tolist()
        start, stride = start + stride, 8 * stride
    return final.take(rows[:count]), places[count] if len(rows) > count else None
