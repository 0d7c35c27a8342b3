"""After each run: which images to offer next, in the order of `aggregation.next_votes`, and with how many tickets."""

from collections import Counter
from datetime import timedelta
from operator import attrgetter
from typing import Any

import numpy as np
from django.db import transaction
from django.db.models import Count
from django.db.models.functions import Coalesce
from django.utils import timezone

from aggregation.priorities import by_priority, vote_priority
from aggregation.votes import Ints
from crowdweb.collecting import limits
from crowdweb.collecting.doubt import ImageStates, with_picture
from crowdweb.collecting.models import FIGURES, Candidate, Collection, CollectionSynset, Purpose, State
from crowdweb.collecting.progress import Progress
from crowdweb.collecting.workers import guessers
from crowdweb.collecting.workers.models import Participant
from crowdweb.collecting.workers.tickets import ROUND
from crowdweb.core.jobs.runner import JobContext
from crowdweb.experts.models import Mark
from crowdweb.runs.models import BY_DEFAULT, Run
from crowdweb.runs.refreshing import plans
from crowdweb.synsets import bulk
from crowdweb.synsets.models import Synset

#: A plan looks at this many images at a time, until half as many have tickets.
OFFERED = 3000
#: The most checks in a plan, and the most votes that each may get before the next.
MOST_CHECKS, _CHECK_TICKETS = 200, 10
#: An image is set aside once this many workers have passed on it who answer more than they skip.
MOST_SKIPS = 3
#: With a fixed overlap, a plan has something for each of so many workers.
_RATERS = 20
_LULL = timedelta(seconds=2)
_COLUMNS = ("part_id", "image_id", "purpose", "expected_id", "place", "room", "voted", "guarded")
#: Those that a plan rests on.
_SETTINGS = attrgetter("confidence", "max_votes", "votes_per_image", "practice")


def plan(part: CollectionSynset) -> None:
    part.collection = collection = Collection.objects.get(pk=part.collection_id)
    synset = Synset.objects.visible().filter(pk=part.synset_id).first()
    runs = Run.objects.done().filter(BY_DEFAULT, synset=part.synset_id)
    latest_run = runs.order_by("-pk").values_list("pk", flat=True).first() or 0
    if synset is None:
        revision = Synset.objects.get(pk=part.synset_id).revision
        with transaction.atomic():
            if _clear(part, revision):
                empty = dict.fromkeys(FIGURES, 0)
                _store(part, [], revision=revision, run_number=latest_run, caught_up=True, **empty)
        return

    states, fixed = ImageStates(synset), collection.votes_per_image
    guessers.stop_flagged(collection, states.run)
    examples = list(part.example_labels())
    if fixed:  # Every rater has their say, and "can't tell" is one.
        settled, aside = np.zeros(len(states.ids), bool), np.isin(states.ids, examples)
        full = ~aside & (states.votes >= fixed + synset.current.model_count)
    else:
        settled = states.settled(collection.confidence)
        skipped = limits.skips(part).values_list("image").annotate(times=Count("pk"))
        unasked = [*examples, *(image for image, times in skipped if times >= MOST_SKIPS)]
        aside = ~settled & (states.undecidable | np.isin(states.ids, unasked))
        full = ~settled & ~aside & (states.votes >= collection.max_votes)
    wanted = ~(settled | aside | full)
    doubtful = int(wanted.sum())
    wanted[wanted] = with_picture(states.ids[wanted])
    probability = np.zeros(len(wanted)) if fixed else states.probability
    ranked = by_priority(vote_priority(probability, states.weighed, states.labelled))
    ranked = ranked[wanted[ranked]]
    if fixed and len(ranked) > OFFERED:
        ranked = _some_for_each_rater(collection, synset, ranked)
    checks = _checks(part, synset)

    with transaction.atomic():
        if not _clear(part, synset.revision):
            return
        rows, also_full = _offer(part, states, ranked, checks)
        at_max_votes = int(full.sum()) + also_full
        _store(
            part,
            rows,
            revision=synset.revision,
            run_number=latest_run,
            caught_up=states.caught_up,
            images=len(states.ids),
            settled=at_max_votes if fixed else settled.sum(),
            wanted=len(ranked) - also_full,
            at_max_votes=0 if fixed else at_max_votes,
            set_aside=aside.sum(),
            no_picture=doubtful - len(ranked),
            expected_errors=(1 - states.probability).sum(),
        )
    limits.end_if_finished(collection)


def _some_for_each_rater(collection: Collection, synset: Synset, ranked: Ints) -> Ints:
    """Bring forward images that are new to each. A plan with only those that one has done would end their work."""
    latest = collection.participants.filter(stopped="").order_by(Coalesce("clocked", "joined").desc())
    raters = synset.current.worker_rows(list(latest.values_list("worker", flat=True)[:_RATERS]))
    votes, later = synset.current.arrays.read("votes"), np.ones(len(ranked), bool)
    for rater in raters:
        new = ~np.isin(ranked, votes["image"][votes["worker"] == rater])
        later[np.flatnonzero(new)[: OFFERED // len(raters)]] = False
    return ranked[np.argsort(later, kind="stable")]


def _clear(part: CollectionSynset, revision: int) -> bool:
    """Take away the last plan's tickets, which waits for leases under way. Says whether this plan may go on."""
    collection, planned_for = part.collection, _SETTINGS(part.collection)
    collection.lock()
    limits.lock_synset(part.synset_id)
    # Whoever changed the settings, or planned from newer labels, has the last word.
    not_overtaken = collection.parts.filter(pk=part.pk, revision__lte=revision)
    if _SETTINGS(collection) != planned_for or not not_overtaken.exists():
        return False
    part.candidates.all().delete()
    return True


def _offer(
    part: CollectionSynset, states: ImageStates, ranked: Ints, checks: list[Any]
) -> tuple[list[Any], int]:
    """Candidates' rows, and how many of `ranked` turned out to have their most votes."""
    collection, has_features = part.collection, bool(states.run and states.run.evidence)
    claimed = limits.claims_on(collection, part, [image for image, *_ in checks])
    rows: dict[int, Any] = {}
    for place, (image, purpose, label) in enumerate(checks):
        most = _CHECK_TICKETS if purpose == Purpose.CHECK else 0
        room = min(collection.max_votes - claimed.total(image), most)
        rows[image] = (part.pk, image, purpose.value, label, place, max(room, 0), True)
    offered = full = 0
    for chunk in bulk.pieces(ranked, OFFERED):
        images = states.ids[chunk].tolist()
        claimed = limits.claims_on(collection, part, images)
        for image, weighed in zip(images, states.weighed[chunk].tolist(), strict=True):
            votes, leases = claimed.votes.get(image, 0), claimed.leases.get(image, 0)
            if votes >= collection.max_votes or image in rows:
                full += 1
                continue
            pending = leases + (0 if states.caught_up else max(votes - weighed, 0))
            room = collection.max_votes - votes - leases
            if not collection.votes_per_image:
                # One vote at a time, since it may settle the image. Without features the first hardly ever does.
                room = min(room, (1 if weighed or has_features else 2) - pending)
            # Those with no room go last, where leasing need not step over them.
            place = len(rows) + ROUND * (min(pending, 100) if room > 0 else 100)
            rows[image] = (part.pk, image, Purpose.VOTE.value, None, place, room, votes + leases > 0)
            offered += room > 0
        if offered >= OFFERED / 2:
            break
    return list(rows.values()), full


def _checks(part: CollectionSynset, synset: Synset) -> list[Any]:
    """Expert-labelled images with their purpose and label, the labels taking turns.

    The first are kept for practice, which gives them away. With a fixed overlap the rest are ordinary tasks.
    """
    # An audit's marks train nothing, and votes on those images would leak them into the next run.
    known = synset.verdicts.filter(mark=Mark.LABELLED, trains=True).exclude(image__in=part.example_labels())
    labels = dict(known.order_by("pk").values_list("image", "choice")[: 50 * MOST_CHECKS])
    ids = np.array(list(labels), dtype=np.int64)
    ids = ids[(synset.current.image_rows(ids) >= 0) & with_picture(ids)]
    turns: dict[int, int] = {}
    count: Counter[int | None] = Counter()
    for image in ids.tolist():
        turns[image] = count[labels[image]] = count[labels[image]] + 1
    chosen = sorted(turns, key=turns.__getitem__)[:MOST_CHECKS]
    practice = min(part.collection.practice, (len(chosen) + 1) // 2)
    return [
        (image, Purpose.PRACTICE if place < practice else Purpose.CHECK, labels[image])
        for place, image in enumerate(chosen[:practice] if part.collection.votes_per_image else chosen)
    ]


def _store(part: CollectionSynset, rows: list[Any], **figures: Any) -> None:
    CollectionSynset.objects.filter(pk=part.pk).update(planned=timezone.now(), **figures)
    if part.collection.withdrawn:
        return
    guarded = not limits.covers(part.collection, part, sum(max(room, 0) for *_, room, _ in rows))
    bulk.insert(Candidate, _COLUMNS, ((*row, guarded) for row in rows))
    if not part.collection.parts.filter(planned=None).exists():
        Progress(part.collection).take_reading()


def plan_due(context: JobContext) -> None:
    own = CollectionSynset.objects.filter(collection=context.job.arguments["collection"])
    parts = list(own.filter(plans.due(rested=context.job.not_before is not None)).order_by("pk"))
    for number, part in enumerate(parts):
        context.progress(number / len(parts), f"{number:,} of {len(parts):,} synsets")
        plan(part)


def tend() -> None:
    """A chore, for what nothing else sets off: leases run out, and a collection may end or need a plan."""
    late = Participant.objects.filter(lease_ends__lt=timezone.now())
    for pk in set(late.values_list("collection", flat=True)):
        with transaction.atomic():
            limits.release_abandoned(Collection.objects.select_for_update(no_key=True).get(pk=pk))
    ids = Collection.objects.filter(state=State.OPEN, project__deleted=None).values_list("pk", flat=True)
    if needy := [pk for pk in ids if not _is_busy(pk)]:
        collections = Collection.objects.filter(pk__in=needy)
        for collection in collections.exclude(parts__wanted__gt=0):
            limits.end_if_finished(collection)
        plans.resume(collections)


def _is_busy(collection_id: int) -> bool:
    """While answers flow and the tickets will last a few seconds more, the next plan can come in its own time."""
    since = timezone.now() - _LULL
    recent = Participant.objects.filter(collection=collection_id, last_answer__gt=since).count()
    tickets = Candidate.objects.filter(part__collection=collection_id, purpose=Purpose.VOTE, room__gt=0)
    return bool(recent) and tickets.values("pk")[4 * recent :].exists()
