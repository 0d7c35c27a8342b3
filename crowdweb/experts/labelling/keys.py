"""Drawing key images, and keeping a round whole while it is labelled."""

import uuid
from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from typing import Any

import numpy as np
from django.db import transaction
from django.db.models import Max, OuterRef, QuerySet, Subquery

from aggregation import methods
from aggregation.priorities import KEY_COUNT, most_contentious, next_contentious
from aggregation.votes import Bools, Ints
from crowdweb.accounts.models import User
from crowdweb.core.jobs import queueing
from crowdweb.core.jobs.models import Queue
from crowdweb.experts import experts
from crowdweb.experts.answers import Answer
from crowdweb.experts.models import UNDECIDED, LabelPurpose, Mark, SampledImage, Verdict
from crowdweb.runs import scheduler
from crowdweb.runs.models import BY_DEFAULT, Run
from crowdweb.synsets.models import Snapshot, Synset

#: Run when a round is finished, so that the reviewer can set the default beside the papers' methods.
METHODS_AFTER_ROUND = (methods.DEFAULT, "majority", "sens-spec", "supervised", "tag")


def closing() -> QuerySet[Verdict]:
    """The verdicts that deal with a key image. An audit's label does not, since it trains nothing."""
    return Verdict.objects.exclude(mark=Mark.LABELLED, trains=False)


def listed(synset: Synset) -> QuerySet[Any]:
    """The synset's key images, each with its verdict's `mark` (None while open), `choice_id` and `choice_name`."""
    verdict = closing().filter(synset=synset, image=OuterRef("image"))
    return synset.key_images.annotate(
        mark=Subquery(verdict.values("mark")),
        choice_id=Subquery(verdict.values("choice")),
        choice_name=Subquery(verdict.values("choice__name")),
    ).order_by("pk")


def open_count(synset: Synset) -> int:
    return synset.key_images.exclude(image__in=closing().filter(synset=synset).values("image")).count()


def are_done(synset: Synset) -> bool:
    return bool(last_round(synset)) and not open_count(synset)


def last_round(synset: Synset) -> int:
    """0 while there are no key images."""
    return synset.key_images.aggregate(last=Max("round", default=0))["last"]


def store_round(synset: Synset, image_ids: Sequence[int], number: int) -> bool:
    """False if it is there already, as when two people draw it at once. The caller holds the lock."""
    if synset.key_images.filter(round__gte=number).exists():
        return False
    drawn = (SampledImage(synset=synset, image_id=image, round=number) for image in image_ids)
    SampledImage.objects.bulk_create(drawn, ignore_conflicts=True)
    return True


def propose(synset: Synset, snapshot: Snapshot) -> list[int]:
    """The image ids of a first round. Apart from `draw`, so that it can be worked out before a transaction."""
    if snapshot.as_given:
        return []  # A data set's own labels have no workers to tell apart.
    images = snapshot.arrays.read("images")
    judged = np.isin(images["id"], list(synset.verdicts.values_list("image", flat=True)))
    if synset.has_tags:
        split = snapshot.arrays.read("most_split")
        return shuffled(images["id"][split[~judged[split]][:KEY_COUNT]])
    return shuffled(images["id"][most_contentious(images["counts"], exclude=judged)])


def filled(synset: Synset, chosen: list[int], count: int) -> list[int]:
    """A further round: these image ids and, where they are too few, others at random.

    That is how images with no vote and no features get their turn.
    """
    if len(chosen) < count:
        ids = synset.current.arrays.read("image_index")["id"]
        chosen = chosen + shuffled(np.setdiff1d(ids, _used_ids(synset) + chosen))[: count - len(chosen)]
    return shuffled(chosen)


def draw(synset: Synset, proposed: Sequence[int]) -> None:
    """After the votes changed: a new first round, unless labelling has begun. The caller holds the lock.

    Once it has, only open key images that have left the synset are replaced.
    """
    if synset.key_images.filter(image__in=synset.verdicts.values("image")).exists():
        stored = list(synset.key_images.values_list("image", flat=True))
        gone = np.array(stored)[synset.current.image_rows(stored) < 0]
        lost = [key.round for key in listed(synset).filter(image__in=gone.tolist(), mark=None)]
        synset.key_images.filter(image__in=gone.tolist()).delete()
        spare = (image for image in proposed if image not in stored)
        SampledImage.objects.bulk_create(
            SampledImage(synset=synset, image_id=image, round=number)
            for number, image in zip(lost, spare, strict=False)
        )
    else:
        synset.key_images.all().delete()
        synset.rounds.all().delete()
    store_round(synset, proposed, 1)


@transaction.atomic
def label(
    synset: Synset,
    user: User | None,
    answers: Sequence[tuple[int, Answer]],
    source: LabelPurpose = LabelPurpose.KEY,
    given: datetime | None = None,
) -> tuple[uuid.UUID, list[Run]]:
    """Record (image id, answer) pairs and keep the key images in step.

    Returns the action's id, and the runs that were started if this finished a round.
    """
    synset.lock()
    action, was_open = uuid.uuid4(), open_count(synset)
    key_ids = set(synset.key_images.values_list("image", flat=True))
    by_purpose = defaultdict(list)
    for image, answer in answers:
        purpose = LabelPurpose.REVIEW if source == LabelPurpose.KEY and image not in key_ids else source
        by_purpose[purpose].append((image, answer))
    for purpose, some in by_purpose.items():
        experts.record(synset, user, some, purpose, action=action, given=given)
    keep_whole(synset)
    finished = was_open > 0 and not open_count(synset)
    if not synset.current.vote_count:
        return action, run_soon(synset, hurry=finished or len(answers) > 1)
    names = METHODS_AFTER_ROUND[: 1 if synset.has_tags else None]
    return action, [scheduler.start(synset, name, user=user) for name in names if finished]


def run_soon(synset: Synset, hurry: bool = False) -> list[Run]:
    """With no crowd, the model follows every label, at the pace of live votes. Gives the run, if one is called for."""
    runs = synset.runs.filter(BY_DEFAULT)
    fresh = runs.done().filter(revision=synset.revision)
    if synset.current.vote_count or not runs.exists() or fresh.exists():
        return []
    run = scheduler.start(synset, user=None, queue=Queue.BULK, interim=True)
    if hurry:
        queueing.hurry(run.job)
    return [run]


def keep_whole(synset: Synset) -> None:
    """Give each ambiguous or unseen key image a stand-in, and take back an open one that is no longer needed."""
    if not synset.current.vote_count:  # Rounds with no crowd have no size to keep.
        return
    keys = list(listed(synset))
    stand_ins = {key.replaces_id: key for key in keys if key.replaces_id}
    for key in keys:
        stand_in = stand_ins.get(key.pk)
        if key.mark in UNDECIDED and stand_in is None:
            images = synset.current.arrays.read("images")
            (row,) = synset.current.image_rows([key.image_id])
            used = np.isin(images["id"], _used_ids(synset))
            if synset.has_tags:
                found = next((one for one in synset.current.arrays.read("most_split") if not used[one]), None)
            else:
                found = next_contentious(images["counts"], row, used)
            for image in filled(synset, [] if found is None else [int(images["id"][found])], 1):
                synset.key_images.create(image_id=image, round=key.round, replaces=key)
        elif key.mark not in UNDECIDED and stand_in and stand_in.mark is None:
            stand_in.delete()


def _used_ids(synset: Synset) -> list[Any]:
    """The images that are key images already, or have a verdict."""
    return list(synset.key_images.values_list("image", flat=True).union(synset.verdicts.values("image")))


def are_spare(synset: Synset, image_ids: Ints) -> Bools:
    """Which of a run's images are still in the synset, and can be asked about."""
    return ~np.isin(image_ids, _used_ids(synset)) & (synset.current.image_rows(image_ids) >= 0)


def spare_count(synset: Synset) -> int:
    used = synset.current.image_rows(_used_ids(synset)) >= 0
    return synset.current.image_count - int(used.sum())


def shuffled(image_ids: Ints | list[int]) -> list[int]:
    """So that an image's place gives no hint of how the crowd voted."""
    return np.random.default_rng(0).permutation(image_ids).tolist()
