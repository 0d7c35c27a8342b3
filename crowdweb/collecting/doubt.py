"""Where each of a synset's images stands: how sure its label is, and whether a worker could be shown it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from django.db.models import Q
from scipy.special import logit

from aggregation.votes import Bools, Floats, Ints
from crowdweb.experts.models import UNDECIDED
from crowdweb.runs.labels import SOURCES, FinalLabels
from crowdweb.runs.models import BY_DEFAULT, Run
from crowdweb.runs.refreshing import changes
from crowdweb.synsets import bulk
from crowdweb.synsets.features.models import Coverage
from crowdweb.synsets.models import Image, Synset

_CHUNK = 20_000


@dataclass(frozen=True)
class ImageStates:
    """Arrays over the current snapshot's images."""

    synset: Synset
    run: Run | None
    ids: Ints
    votes: Ints
    #: How many of those votes `probability` rests on.
    weighed: Ints
    #: Of the label. 1 for an expert's, and a blind guess for an image with none.
    probability: Floats
    labelled: Bools
    #: Whether a run or an expert gave the label. A bare majority or a first guess settles nothing.
    judged: Bools
    #: An expert found it ambiguous, or could not see it.
    undecidable: Bools
    #: Whether the run has weighed every acknowledged vote.
    caught_up: bool

    @classmethod
    def of(cls, synset: Synset) -> "ImageStates":
        final, snapshot = FinalLabels(synset), synset.current
        # Only the default method runs after live votes, and only its probabilities are calibrated.
        runs = synset.runs.done().filter(BY_DEFAULT).select_related("arrays", "snapshot__arrays")
        final.run = runs.order_by("-revision", "-pk").first()
        size, choices = snapshot.image_count, max(len(snapshot.choices), 1)
        ids, votes, probability = np.zeros(size, np.int64), np.zeros(size, np.int64), np.zeros(size)
        labelled, judged = np.zeros(size, bool), np.zeros(size, bool)
        start = 0
        for labels in final.chunks(unlabelled=True):
            rows = slice(start, start := start + len(labels.ids))
            ids[rows], votes[rows], labelled[rows] = labels.ids, labels.counts.sum(axis=1), labels.labelled
            modelled = labels.labelled & (labels.source != SOURCES.index("majority"))
            judged[rows] = modelled & (labels.source != SOURCES.index("guess"))
            by_majority = (labels.counts.max(axis=1, initial=0) + 1) / (votes[rows] + choices)
            if synset.has_tags:  # Until a run has weighed them, any tag is a coin flip.
                by_majority[:] = 0.5
            probability[rows] = np.where(modelled, np.nan_to_num(labels.probability, nan=1), by_majority)

        run, weighed = final.run, votes
        if run and run.snapshot_id != snapshot.pk:
            seen = run.seen.arrays.read("images")
            then = np.diff(seen["first_vote"], append=run.seen.vote_count)
            weighed = np.append(then, 0)[run.seen.image_rows(ids)]
        unclear = synset.verdicts.filter(mark__in=UNDECIDED).values_list("image", flat=True)
        fresh = run.seen.digest == snapshot.digest if run else not snapshot.vote_count
        # In this order: a count that ends in between leaves nothing uncounted, but moves the snapshot.
        fresh = fresh and not changes.uncounted(synset)
        fresh = fresh and Synset.objects.filter(pk=synset.pk, snapshot=snapshot).exists()
        return cls(
            synset,
            run,
            ids,
            votes,
            weighed,
            probability,
            labelled,
            judged,
            np.isin(ids, list(unclear)),
            fresh,
        )

    @property
    def has_features(self) -> bool:
        return bool(self.run and self.run.evidence)

    def settled(self, confidence: float) -> Bools:
        return self.judged & (self.probability >= confidence) & ~self.undecidable


def with_picture(image_ids: Ints) -> Bools:
    """Which of these images have a stored picture or a web address."""
    web = r"^https?://[^\s/]"
    lacking = Image.objects.filter(picture=None).exclude(Q(key__iregex=web) | Q(location__iregex=web))
    missing: list[int] = []
    for start in range(0, len(image_ids), _CHUNK):
        chunk = lacking.filter(pk__in=bulk.among(image_ids[start : start + _CHUNK].tolist()))
        missing += chunk.values_list("pk", flat=True)
    return ~np.isin(image_ids, missing)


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
