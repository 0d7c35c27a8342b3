"""The images on which people's votes differ, and settling them. A settlement is an expert label, never a vote."""

import uuid
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np
from django.db import transaction

from aggregation import InputError
from aggregation.votes import Bools, Ints
from crowdweb.accounts.models import User
from crowdweb.collecting.models import State
from crowdweb.experts import experts
from crowdweb.experts.models import LabelPurpose, Mark
from crowdweb.review import judging
from crowdweb.review.raters import figures
from crowdweb.synsets import bulk
from crowdweb.synsets.models import Synset, Worker


@dataclass(frozen=True)
class Only:
    """Narrows the images to those on which two workers differ, or that have votes for all of some choices. By id."""

    workers: tuple[int, ...] = ()
    choices: tuple[int, ...] = ()


EVERY = Only()


def split_images(synset: Synset, only: Only = EVERY) -> Ints:
    """Their ids, in key order."""
    snapshot = synset.current

    def compute() -> Ints:
        votes = figures.of_people(synset, snapshot)
        own = np.isin(votes.worker, snapshot.worker_rows(only.workers)) if only.workers else slice(None)
        image, choice = votes.image[own], votes.choice[own]
        rows = figures.split_rows(image, choice)
        for pk in only.choices:
            rows = np.intersect1d(rows, image[choice == snapshot.choice_index.get(pk, -1)])
        index = snapshot.arrays.read("image_index")
        return index["id"][np.argsort(index["row"])][rows]

    name = "-".join(map(str, ["split", *only.workers, "and", *only.choices]))
    return figures.remembered(synset, name, compute) if snapshot.contested_count else np.empty(0, np.int64)


def are_open(synset: Synset, image_ids: Ints) -> Bools:
    settled = synset.verdicts.exclude(mark=Mark.DISPUTED).values_list("image", flat=True)
    return ~np.isin(image_ids, list(settled))


def open_count(synset: Synset) -> int:
    return int(are_open(synset, split_images(synset)).sum())


def study(synset: Synset) -> dict[str, Any]:
    """For a first page, if raters get a fixed overlap: their `collection` while it is open, and then what is `open`."""
    parts = synset.collection_parts.filter(collection__votes_per_image__gt=1).select_related("collection")
    collections = [part.collection for part in parts if not part.collection.withdrawn]
    if under_way := next((one for one in collections if one.state == State.OPEN), None):
        return {"collection": under_way}
    return {"open": open_count(synset)} if collections else {}


def who_said(synset: Synset, image_id: int) -> list[tuple[str, list[Worker]]]:
    """Each choice that people gave the image, with them. The commonest is first, unless the choices are ordered."""
    snapshot = synset.current
    (image,) = snapshot.arrays.take("images", snapshot.image_rows([image_id]))
    votes = snapshot.arrays.read("votes", image["first_vote"], image["first_vote"] + image["counts"].sum())
    ids = snapshot.arrays.take("workers", votes["worker"])["id"].tolist()
    people = {one.pk: one for one in Worker.objects.filter(pk__in=bulk.among(ids), is_model=False)}
    sides = defaultdict(list)
    for pk, choice in zip(ids, votes["choice"].tolist(), strict=True):
        if pk in people:
            sides[choice].append(people[pk])
    order = sorted(sides, key=lambda choice: (0 if synset.ordered else -len(sides[choice]), choice))
    return [(snapshot.choices[choice]["name"], sides[choice]) for choice in order]


@transaction.atomic
def settle(
    synset: Synset, user: User, image_id: int, answer: experts.Answer, note: str, seen: str
) -> uuid.UUID | None:
    """It overrules what experts had said, but only if that is what the screen showed: the value `seen`."""
    synset.lock()
    before = judging.standings(synset, [image_id])[image_id]
    if before.value not in (seen, answer.value):
        raise InputError(f"Somebody has changed this image meanwhile, so nothing was saved. {before.text}")
    action = judging.judge(synset, user, [(image_id, answer)], note, settles=True)
    if action and judging.disputes(synset).filter(image=image_id).exists():
        experts.record(
            synset, user, [(image_id, answer)], LabelPurpose.REVIEW, note=note, settles=True, action=action
        )
    return action
