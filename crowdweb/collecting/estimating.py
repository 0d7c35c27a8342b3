"""How many votes a collection will take, before it has any."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import logit

from aggregation.votes import Floats, Ints
from crowdweb.collecting.progress import FIXED
from crowdweb.collecting.standing import ImageStates, with_picture
from crowdweb.synsets.features.models import Coverage
from crowdweb.synsets.models import Synset

#: How often a good crowd is right, and a middling one.
GOOD, MIDDLING = 0.9, 0.8
#: Of more synsets than this, the rest are taken to be like these.
_SAMPLE = 5
_LEAST_BUDGET = 100


@dataclass(frozen=True)
class Estimate:
    #: Those that workers would be asked about.
    images: int
    #: Votes from a good crowd, and from a middling one.
    low: int
    high: int
    has_features: bool

    @property
    def fixed(self) -> int:
        return FIXED * self.images

    @property
    def budget(self) -> int:
        """The default. With nothing in doubt as yet, it leaves room for a little."""
        return self.high or _LEAST_BUDGET


def estimate(synsets: Sequence[Synset], confidence: float, max_votes: int) -> Estimate:
    sample, totals = synsets[:_SAMPLE], np.zeros(3)
    for synset in sample:
        standing = ImageStates.of(synset)
        wanted = ~standing.settled(confidence) & ~standing.undecidable & (standing.votes < max_votes)
        wanted[wanted] = with_picture(standing.ids[wanted])
        start, room = standing.probability[wanted], max_votes - standing.votes[wanted]
        choices = len(synset.current.choices)
        totals += [len(start), *(votes_needed(start, room, confidence, choices, a) for a in (GOOD, MIDDLING))]
    sizes = [synset.current.image_count for synset in synsets]
    images, low, high = np.rint(totals * sum(sizes) / max(sum(sizes[:_SAMPLE]), 1)).astype(int).tolist()
    return Estimate(images, low, high, Coverage.objects.filter(synset=synsets[0]).exclude(record={}).exists())


def votes_needed(probability: Floats, room: Ints, confidence: float, choices: int, accuracy: float) -> float:
    """By Wald's identity: the lead that each label still needs, over the lead that a vote gives on average."""
    others = max(choices - 1, 1)
    weight = math.log(others * accuracy / (1 - accuracy))
    lead = np.ceil((logit(confidence) - logit(probability)) / weight).clip(min=1)
    return float(np.minimum(lead / (accuracy - (1 - accuracy) / others), room).sum())
