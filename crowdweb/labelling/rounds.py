"""Further rounds of key images, and whether they still change anything."""

from dataclasses import dataclass

import numpy as np
from django.core.cache import cache
from django.db import transaction

from aggregation import InputError, methods, teaching
from aggregation.votes import UNLABELLED
from crowdweb.labelling import keys
from crowdweb.labelling.models import KeyImage
from crowdweb.runs.labels import RunLabels
from crowdweb.runs.models import BY_DEFAULT, Run
from crowdweb.synsets.models import Synset


@dataclass(frozen=True)
class Standing:
    """Where a synset's labelling stands."""

    round: int
    #: Key images that wait for a label.
    open: int
    #: The default method's run on today's input, once the round is finished and there is one.
    run: Run | None = None
    #: How many other images' labels the last round changed.
    changed: int | None = None
    #: Whether a further round changed so few that more labelling is not worth it.
    settled: bool = False


def standing(synset: Synset) -> Standing:
    last = (
        synset.rounds.select_related("baseline__arrays", "baseline__snapshot__arrays")
        .order_by("number")
        .last()
    )
    number, waiting = last.number if last else 1, keys.open_count(synset)
    fresh = Run.objects.whole().done().filter(BY_DEFAULT, synset=synset, revision=synset.revision)
    run = None if waiting else fresh.order_by("pk").last()
    if run is None:
        return Standing(number, waiting)
    if last is None:
        return Standing(number, waiting, run, run.findings.get("changed_by_expert"))
    if last.baseline.snapshot_id != run.snapshot_id:
        return Standing(number, waiting, run)  # What changed is not the round's doing alone.
    changed = _changed(last.baseline, run)
    return Standing(number, waiting, run, changed, teaching.settled(changed, run.seen.image_count))


def add(synset: Synset) -> None:
    """Draw the next round, for what it would teach the model."""
    now = standing(synset)
    if now.open:
        raise InputError(f"Finish this round first: {now.open} key images still wait for a label.")
    if now.run is None:
        raise InputError(
            f"The next round is drawn from a fresh run of {methods.DEFAULT}. Let one finish first."
        )
    results = now.run.results
    labels = RunLabels(now.run).take(np.arange(now.run.seen.image_count))
    lesson = results.read("lesson") if "lesson" in results.layout else None
    rows = teaching.next_round(
        labels.counts, labels.probabilities, keys.taken(synset, labels.ids), lesson=lesson
    )
    if not len(rows):
        raise InputError("Every image has an expert's label already.")
    with transaction.atomic():
        synset.lock()
        if synset.revision != now.run.revision:
            raise InputError("The synset changed just now. Try again.")
        # A double click draws the same round, which is then there already.
        _, new = synset.rounds.get_or_create(number=now.round + 1, defaults={"baseline": now.run})
        if new:
            KeyImage.objects.bulk_create(
                KeyImage(synset=synset, image_id=image, round=now.round + 1)
                for image in keys.shuffled(labels.ids[rows])
            )


def _changed(before: Run, after: Run) -> int:
    # Runs never change, so neither does this.
    key = f"changed:{before.pk}:{after.pk}:{after.created.timestamp()}"
    if (changed := cache.get(key)) is None:
        old, new = before.results.read("images"), after.results.read("images")
        changed = int(np.count_nonzero((old["label"] != new["label"]) & (new["expert"] == UNLABELLED)))
        cache.set(key, changed, timeout=None)
    return changed
