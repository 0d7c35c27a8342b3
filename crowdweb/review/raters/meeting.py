"""The images on which people's votes differ, and settling them. A settlement is an expert label, never a vote."""

import uuid
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from django.db import transaction
from django.db.models import QuerySet

from aggregation import InputError
from aggregation.votes import Bools, Ints
from crowdweb.accounts.models import User
from crowdweb.collecting.models import CollectionSynset, Ending, State
from crowdweb.experts import experts
from crowdweb.experts.answers import Answer
from crowdweb.experts.models import LabelPurpose, Mark
from crowdweb.review import ballots, history, overrules
from crowdweb.review.raters import figures
from crowdweb.synsets import bulk
from crowdweb.synsets.models import Synset, Worker


def split_images(synset: Synset, workers: Sequence[int] = (), choices: Sequence[int] = ()) -> Ints:
    """Their ids, in key order. Only those on which these `workers` differ, and that have votes for all `choices`."""
    snapshot = synset.current

    def compute() -> Ints:
        votes = figures.of_people(synset, snapshot)
        own = np.isin(votes.worker, snapshot.worker_rows(workers)) if workers else slice(None)
        image, choice = votes.image[own], votes.choice[own]
        rows = figures.split_rows(image, choice)
        for pk in choices:
            rows = np.intersect1d(rows, image[choice == snapshot.choice_index.get(pk, -1)])
        index = snapshot.arrays.read("image_index")
        return index["id"][np.argsort(index["row"])][rows]

    name = "-".join(map(str, ["split", *workers, "and", *choices]))
    return figures.remembered(synset, name, compute) if snapshot.contested_count else np.empty(0, np.int64)


def are_open(synset: Synset, image_ids: Ints) -> Bools:
    settled = synset.verdicts.exclude(mark=Mark.DISPUTED).values_list("image", flat=True)
    return ~np.isin(image_ids, list(settled))


def open_count(synset: Synset) -> int:
    return int(are_open(synset, split_images(synset)).sum())


def rated(synset: Any) -> QuerySet[CollectionSynset]:
    """A synset's parts in collections that give raters a fixed overlap. It may be an `OuterRef`."""
    parts = CollectionSynset.objects.filter(synset=synset, collection__votes_per_image__gt=1)
    return parts.exclude(collection__ending=Ending.WITHDRAWN)


def study(synset: Synset) -> dict[str, Any]:
    """For a first page, if raters get a fixed overlap: their `collection` while it is open, and then what is `open`."""
    collections = [part.collection for part in rated(synset).select_related("collection")]
    if under_way := next((one for one in collections if one.state == State.OPEN), None):
        return {"collection": under_way}
    return {"open": open_count(synset)} if collections else {}


def who_said(synset: Synset, image_id: int) -> list[tuple[str, list[Worker]]]:
    """Each choice that people gave the image, with them. The commonest is first, unless the choices are ordered."""
    snapshot = synset.current
    votes = snapshot.arrays.read("votes", *ballots.vote_span(snapshot, snapshot.image_rows([image_id])[0]))
    ids = snapshot.arrays.take("workers", votes["worker"])["id"].tolist()
    people = {one.pk: one for one in Worker.objects.filter(pk__in=bulk.among(ids), is_model=False)}
    sides = defaultdict(list)
    for pk, choice in zip(ids, votes["choice"].tolist(), strict=True):
        if pk in people:
            sides[choice].append(people[pk])
    order = sorted(sides, key=lambda choice: (0 if synset.ordered else -len(sides[choice]), choice))
    return [(snapshot.choices[choice]["name"], sides[choice]) for choice in order]


@transaction.atomic
def settle(synset: Synset, user: User, image_id: int, answer: Answer, seen: str) -> uuid.UUID | None:
    """It overrules what experts had said, but only if that is what the screen showed: the value `seen`."""
    synset.lock()
    before = history.standings(synset, [image_id])[image_id]
    if before.value not in (seen, answer.value):
        raise InputError(f"Somebody has changed this image meanwhile, so nothing was saved. {before.text}")
    settling = [(image_id, replace(answer, settles=True))]
    action = overrules.judge(synset, user, settling)
    if action and history.disputes(synset).filter(image=image_id).exists():
        experts.record(synset, user, settling, LabelPurpose.REVIEW, action=action)
    return action
