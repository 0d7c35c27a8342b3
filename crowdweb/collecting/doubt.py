"""Which of a synset's images are in doubt and can be shown, and how many votes it would take to settle them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from django.db.models import Q
from scipy.special import logit

from aggregation.votes import Bools, Floats, Ints
from crowdweb.experts.models import UNDECIDED
from crowdweb.runs.label_sets import SOURCES
from crowdweb.runs.labels import FinalLabels
from crowdweb.runs.models import BY_DEFAULT
from crowdweb.runs.refreshing import changes
from crowdweb.synsets import bulk
from crowdweb.synsets.features.models import Coverage
from crowdweb.synsets.models import Image, Synset
from crowdweb.synsets.models.images import WEB_ADDRESS

_CHUNK = 20_000
#: How often a good crowd is right, and a middling one.
GOOD, MIDDLING = 0.9, 0.8
#: Of more synsets than this, the rest are taken to be like these.
_SAMPLE = 5
_LEAST_BUDGET = 100


class ImageStates:
    """Arrays over the current snapshot's images."""

    def __init__(self, synset: Synset) -> None:
        final, snapshot = FinalLabels(synset), synset.current
        # Only the default method runs after live votes, and only its probabilities are calibrated.
        runs = synset.runs.done().filter(BY_DEFAULT).with_arrays()
        self.run = run = final.run = runs.order_by("-revision", "-pk").first()
        size, choices = snapshot.image_count, max(len(snapshot.choices), 1)
        self.ids, self.votes = np.zeros((2, size), np.int64)
        #: `judged`: by a run or an expert. A bare majority or a first guess settles nothing.
        self.labelled, self.judged = np.zeros((2, size), bool)
        #: Of the label. 1 for an expert's, and a blind guess for an image with none.
        self.probability = np.zeros(size)
        start = 0
        for labels in final.chunks(unlabelled=True):
            rows = slice(start, start := start + len(labels.ids))
            self.ids[rows], self.votes[rows], self.labelled[rows] = labels.ids, labels.votes, labels.labelled
            modelled = labels.labelled & (labels.source != SOURCES.index("majority"))
            self.judged[rows] = modelled & (labels.source != SOURCES.index("guess"))
            by_majority = (labels.counts.max(axis=1, initial=0) + 1) / (labels.votes + choices)
            if synset.has_tags:  # Until a run has weighed them, any tag is a coin flip.
                by_majority[:] = 0.5
            self.probability[rows] = np.where(modelled, np.nan_to_num(labels.probability, nan=1), by_majority)

        #: How many of an image's votes its `probability` rests on.
        self.weighed = self.votes
        if run and run.snapshot_id != snapshot.pk:
            then = np.diff(run.seen.arrays.read("images")["first_vote"], append=run.seen.vote_count)
            self.weighed = np.append(then, 0)[run.seen.image_rows(self.ids)]
        unclear = synset.verdicts.filter(mark__in=UNDECIDED).values_list("image", flat=True)
        #: An expert found it ambiguous, or could not see it.
        self.undecidable = np.isin(self.ids, list(unclear))
        #: Whether the run has weighed every acknowledged vote.
        self.caught_up = (
            (run.seen.digest == snapshot.digest if run else not snapshot.vote_count)
            # In this order: a count that ends in between leaves nothing uncounted, but moves the snapshot.
            and not changes.uncounted(synset)
            and Synset.objects.filter(pk=synset.pk, snapshot=snapshot).exists()
        )

    def settled(self, confidence: float) -> Bools:
        return self.judged & (self.probability >= confidence) & ~self.undecidable


def with_picture(image_ids: Ints) -> Bools:
    """Which of these images have a stored picture or a web address."""
    web = f"^{WEB_ADDRESS.pattern}"
    lacking = Image.objects.filter(picture=None).exclude(Q(key__iregex=web) | Q(location__iregex=web))
    missing: list[int] = []
    for some in bulk.pieces(image_ids, _CHUNK):
        missing += lacking.filter(pk__in=bulk.among(some.tolist())).values_list("pk", flat=True)
    return ~np.isin(image_ids, missing)


@dataclass(frozen=True)
class Estimate:
    #: Those that workers would be asked about.
    images: int
    #: Votes from a good crowd, and from a middling one.
    low: int
    high: int
    has_features: bool

    @property
    def budget(self) -> int:
        """The default. With nothing in doubt as yet, it leaves room for a little."""
        return self.high or _LEAST_BUDGET


def estimate(synsets: Sequence[Synset], confidence: float, max_votes: int) -> Estimate:
    sample, totals = synsets[:_SAMPLE], np.zeros(3)
    for synset in sample:
        states = ImageStates(synset)
        wanted = ~states.settled(confidence) & ~states.undecidable & (states.votes < max_votes)
        wanted[wanted] = with_picture(states.ids[wanted])
        start, room = states.probability[wanted], max_votes - states.votes[wanted]
        choices = len(synset.current.choices)
        totals += [
            len(start),
            *(_votes_needed(start, room, confidence, choices, a) for a in (GOOD, MIDDLING)),
        ]
    sizes = [synset.current.image_count for synset in synsets]
    images, low, high = np.rint(totals * sum(sizes) / max(sum(sizes[:_SAMPLE]), 1)).astype(int).tolist()
    return Estimate(images, low, high, Coverage.objects.filter(synset=synsets[0]).exclude(record={}).exists())


def _votes_needed(probability: Floats, room: Ints, confidence: float, choices: int, accuracy: float) -> float:
    """By Wald's identity: the lead that each label still needs, over the lead that a vote gives on average."""
    others = max(choices - 1, 1)
    weight = math.log(others * accuracy / (1 - accuracy))
    lead = np.ceil((logit(confidence) - logit(probability)) / weight).clip(min=1)
    return float(np.minimum(lead / (accuracy - (1 - accuracy) / others), room).sum())
