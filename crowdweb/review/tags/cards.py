"""An image with all its tags, as review shows it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from aggregation.votes import Ints
from crowdweb.experts.experts import KEYED_CHOICES
from crowdweb.review import judging
from crowdweb.runs.labels import FinalLabels
from crowdweb.synsets.models import Image, Synset

#: Of many tags, one that nobody ticked shows from this probability.
_WORTH_SHOWING = 0.05


class Box(NamedTuple):
    tag: Synset
    ticked: bool
    #: How many answers tick it, and how many were shown it.
    yes: int
    votes: int
    #: That it applies. None for an expert's label, or for no label.
    probability: float | None
    overturned: bool


@dataclass(frozen=True)
class Card:
    image: Image
    standing: judging.ImageStanding
    boxes: list[Box]
    #: The tags that have no box.
    others: list[Synset]


def cards(question: Synset, image_ids: Sequence[int] | Ints) -> list[Card]:
    """Of those that are in the question, with the final labels."""
    rows = question.current.image_rows(image_ids)
    ids = np.asarray(image_ids, np.int64)[rows >= 0].tolist()
    images, standings = question.images_by_id(ids), judging.standings(question, ids)
    found = [Card(images[pk], standings[pk], [], []) for pk in ids]
    tags = list(question.tags.visible().order_by("pk")) if found else []
    for tag in tags:
        own = FinalLabels(tag).take(rows[rows >= 0])
        overturned = (own.label != own.majority) & own.labelled & (own.counts[:, 0] != own.counts[:, 1])
        for card, label, (no, yes), chance, differs in zip(
            found, own.label.tolist(), own.counts.tolist(), own.probabilities[:, 1], overturned, strict=True
        ):
            if len(tags) <= KEYED_CHOICES or yes or label == 1 or chance >= _WORTH_SHOWING:
                probability = None if np.isnan(chance) else float(chance)
                card.boxes.append(Box(tag, label == 1, yes, no + yes, probability, bool(differs)))
            else:
                card.others.append(tag)
    return found
