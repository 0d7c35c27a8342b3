"""After each run: which images to offer next, in the order of `aggregation.next_votes`."""

from collections import Counter
from typing import Any

import numpy as np
from django.db import transaction
from django.db.models import Count, Sum, Value
from django.utils import timezone

from aggregation import asking
from aggregation.votes import Ints
from crowdweb.collecting import claims, ending
from crowdweb.collecting.leasing import ROUND
from crowdweb.collecting.models import (
    SKIPS,
    Candidate,
    Collection,
    CollectionSynset,
    Purpose,
    State,
    Stop,
)
from crowdweb.collecting.standing import ImageStates, with_picture
from crowdweb.core.jobs.runner import JobContext
from crowdweb.experts.models import Mark
from crowdweb.runs.models import BY_DEFAULT, Run
from crowdweb.runs.refreshing import plans
from crowdweb.synsets import bulk
from crowdweb.synsets.models import Synset

#: A plan offers about this many tasks. The next one follows within seconds of their answers.
OFFERED = 3000
MOST_CHECKS = 200
#: An image is set aside once this many workers have passed on it.
MOST_SKIPS = 3
_COLUMNS = ("part_id", "image_id", "purpose", "expected_id", "place", "room", "voted")


def plan(part: CollectionSynset) -> None:
    collection = Collection.objects.get(pk=part.collection_id)
    synset = Synset.objects.visible().filter(pk=part.synset_id).first()
    runs = Run.objects.done().filter(BY_DEFAULT, synset=part.synset_id)
    latest_run = runs.order_by("-pk").values_list("pk", flat=True).first() or 0
    if synset is None:
        hidden = Synset.objects.values("revision", run_number=Value(latest_run)).get(pk=part.synset_id)
        figures: dict[str, Any] = dict.fromkeys(
            ("images", "settled", "wanted", "at_max_votes", "set_aside", "no_picture"), 0
        )
        _store(part, collection, [], {**figures, **hidden, "expected_errors": 0, "caught_up": True})
        return

    standing = ImageStates.of(synset)
    settled = standing.settled(collection.confidence)
    skipped = part.tasks.filter(state__in=SKIPS).exclude(participant__stopped__in=Stop.values)
    given_up = skipped.values("image").annotate(times=Count("pk")).filter(times__gte=MOST_SKIPS)
    unasked = [*given_up.values_list("image", flat=True), *part.examples.values_list("image", flat=True)]
    aside = ~settled & (standing.undecidable | np.isin(standing.ids, unasked))
    full = ~settled & ~aside & (standing.votes >= collection.max_votes)
    wanted = ~(settled | aside | full)
    doubtful = int(wanted.sum())
    wanted[wanted] = with_picture(standing.ids[wanted])

    ranked = asking.order(asking.priority(standing.probability, standing.weighed, standing.labelled))
    rows, also_full = _offer(part, collection, standing, ranked[wanted[ranked]])
    figures = {
        "revision": synset.revision,
        "run_number": latest_run,
        "caught_up": standing.caught_up,
        "images": len(standing.ids),
        "settled": int(settled.sum()),
        "wanted": int(wanted.sum()) - also_full,
        "at_max_votes": int(full.sum()) + also_full,
        "set_aside": int(aside.sum()),
        "no_picture": doubtful - int(wanted.sum()),
        "expected_errors": float((1 - standing.probability).sum()),
    }
    rows += _checks(part, collection, synset, {row[1] for row in rows})
    _store(part, collection, rows, figures)


def _limits(collection: Collection) -> tuple[Any, ...]:
    return collection.confidence, collection.max_votes, collection.practice


def _offer(
    part: CollectionSynset, collection: Collection, standing: ImageStates, ranked: Ints
) -> tuple[list[Any], int]:
    """Candidates' rows, and how many of `ranked` turned out to have their most votes.

    Workers go on meanwhile, so an image may get a vote more or less than its room. Leasing guards the limits.
    """
    rows: list[Any] = []
    offered = full = 0
    for start in range(0, len(ranked), OFFERED):
        chunk = ranked[start : start + OFFERED]
        claimed = claims.on_images(standing.synset, standing.ids[chunk].tolist())
        for image, weighed in zip(
            standing.ids[chunk].tolist(), standing.weighed[chunk].tolist(), strict=True
        ):
            if claimed.votes[image] >= collection.max_votes:
                full += 1
                continue
            unweighed = 0 if standing.caught_up else max(claimed.votes[image] - weighed, 0)
            pending = unweighed + claimed.leases[image]
            # One vote at a time, since it may settle the image. Without features the first hardly ever does.
            step = 1 if weighed or standing.has_features else 2
            room = min(step - pending, collection.max_votes - claimed.total(image))
            # Those with no room go last, where leasing need not step over them.
            place = len(rows) + ROUND * (pending if room > 0 else 2)
            rows.append((part.pk, image, Purpose.VOTE.value, None, place, room, claimed.total(image) > 0))
            offered += room > 0
        if offered >= OFFERED / 2:
            break
    return rows, full


def _checks(part: CollectionSynset, collection: Collection, synset: Synset, taken: set[int]) -> list[Any]:
    """Expert-labelled images, the labels taking turns. The first are kept for practice, which gives them away."""
    # An audit's marks train nothing, and votes on those images would leak them into the next run.
    known = synset.verdicts.filter(mark=Mark.LABELLED, trains=True).exclude(
        image__in=part.examples.values("image")
    )
    labels = dict(known.order_by("pk").values_list("image", "choice")[: 50 * MOST_CHECKS])
    ids = np.array([image for image in labels if image not in taken], dtype=np.int64)
    ids = ids[(synset.current.image_rows(ids) >= 0) & with_picture(ids)]
    turns: dict[int, int] = {}
    count: Counter[int | None] = Counter()
    for image in ids.tolist():
        turns[image] = count[labels[image]] = count[labels[image]] + 1
    chosen = sorted(turns, key=turns.__getitem__)[:MOST_CHECKS]
    practice = min(collection.practice, (len(chosen) + 1) // 2)
    return [
        (
            part.pk,
            image,
            (Purpose.PRACTICE if place < practice else Purpose.CHECK).value,
            labels[image],
            place,
            0,
            True,
        )
        for place, image in enumerate(chosen)
    ]


def _store(part: CollectionSynset, collection: Collection, rows: list[Any], figures: dict[str, Any]) -> None:
    limits = _limits(collection)
    with transaction.atomic():
        collection.lock()
        # Whoever changed the limits, or planned from newer labels, has the last word.
        current = CollectionSynset.objects.filter(pk=part.pk, revision__lte=figures["revision"])
        if _limits(collection) != limits or not current.update(planned=timezone.now(), **figures):
            return
        part.candidates.all().delete()
        bulk.insert(Candidate, _COLUMNS, [] if collection.withdrawn else rows)
        if not collection.withdrawn:
            _take_reading(collection)
    ending.end_if_finished(collection)


def _take_reading(collection: Collection) -> None:
    """Readings lie at least 2% apart, so that a million votes leave a few hundred."""
    if collection.parts.filter(planned=None).exists():
        return
    totals = collection.parts.aggregate(images=Sum("images"), errors=Sum("expected_errors"))
    votes, newest = collection.bought(), list(collection.readings.order_by("-pk")[:2])
    if newest and (
        newest[0].votes == votes or (len(newest) == 2 and newest[0].votes < 1.02 * newest[1].votes)
    ):
        newest[0].delete()
    if totals["images"]:
        collection.readings.create(votes=votes, error=totals["errors"] / totals["images"])


def plan_due(context: JobContext) -> None:
    own = CollectionSynset.objects.filter(collection=context.job.arguments["collection"])
    parts = list(own.filter(plans.due(rested=context.job.not_before is not None)).order_by("pk"))
    for number, part in enumerate(parts):
        context.progress(number / len(parts), f"{number:,} of {len(parts):,} synsets")
        plan(part)


def tend() -> None:
    """A chore, for what nothing else sets off: leases run out, and a collection may end or need a plan."""
    collections = Collection.objects.filter(state=State.OPEN, project__deleted=None)
    for collection in collections.filter(participants__lease_ends__lt=timezone.now()).distinct():
        with transaction.atomic():
            collection.lock()
            claims.release_abandoned(collection)
    for collection in collections.exclude(parts__wanted__gt=0):
        ending.end_if_finished(collection)
    plans.resume()
