"""What features and predictions add to the votes.

Each gives every image a score for each choice, and the scores tilt the choices' prevalence into that image's
prior. How far is chosen by the likelihood of the votes, so useless ones change nothing. The features' scores
come from a regression on the labels so far, so the two are improved in turn.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import sparse

from aggregation.inputs import Inputs
from aggregation.methods.auto import tilting
from aggregation.methods.auto.ridge import Ridge
from aggregation.methods.auto.tilting import Source
from aggregation.methods.cells import normalised
from aggregation.votes import UNLABELLED, Floats, Ints

ROUNDS = 3
#: A log-likelihood gain that noise reaches about once in a hundred. Smaller ones prove nothing.
LEAST_GAIN = 3.0
#: In the regression an expert's label counts as this many images.
EXPERT_WEIGHT = 2.0
#: The chance that an image's votes are all misled together, and say nothing of its label.
VOTES_MISLED = 0.02
#: The model of the votes is too sure on disputed images, because workers share mistakes. Beside perfectly
#: telling features, its probabilities are moved this far toward the plain vote shares.
TOWARD_SHARES = 0.4
#: At least this share of that gain must remain once it is known who voted on each image.
OWN_GAIN = 0.25
#: Pseudo-images that hold the mean label of a worker's images near that of all.
HABIT_PRIOR = 5.0
#: Tilts are fitted to about this many pairs of an image and a choice, but to no fewer images than this.
SAMPLE, FEWEST_IMAGES = 40_000, 2000
#: The mean and spread of the tilts' priors. A tilt of 1 takes predictions at their word.
FEATURES_TILT, PREDICTIONS_TILT = (2.0, 10.0), (1.0, 1.0)

#: Takes log-odds over images × choices and how telling they are, from 0 to 1. Gives what the votes alone say
#: once the workers have been learned again with that help.
Relearn = Callable[[Floats, float], Floats]


class Combined(NamedTuple):
    #: Images × choices.
    truth: Floats
    #: Whether the features or predictions foretell the votes clearly better than chance.
    used: bool
    #: Each image's likeliest choice by them alone.
    guess: Ints
    #: How much of the doubt about an image they remove by themselves, from 0 to 1.
    telling: float = 0


def combine(inputs: Inputs, by_votes: Floats, relearn: Relearn, redefined: bool) -> Combined:
    """`by_votes` holds each image's probabilities from its votes or the expert, and is read where it has those.

    `redefined` says that the expert overruled the crowd on a kind of image, so that vote shares are no guide.
    """
    images = _Images(inputs, 0 if redefined else TOWARD_SHARES)
    truth, sample = by_votes, images.sample
    # Until it is known how telling they are, the votes are taken as their own model has them.
    telling = trust = 0.0
    for turn in range(ROUNDS):
        prevalence = images.prevalence(truth)
        sources = images.sources(truth, prevalence)
        sampled = [source.of(sample) for source in sources]
        evidence = images.evidence(by_votes, telling, trust, sample)
        tilts, gain = tilting.fit(sampled, prevalence, evidence)
        if turn == 0 and not _proven(gain, sampled, images.habits(truth, prevalence), prevalence, evidence):
            # Even so, they are all there is to go on for an image with no vote.
            prior = tilting.prior(sources, np.maximum(tilts, 0.1), prevalence)
            return Combined(np.where(images.informed[:, None], by_votes, prior), False, prior.argmax(axis=1))
        prior = tilting.prior(sources, tilts, prevalence)
        del sources
        chance, purity = prevalence @ prevalence, np.einsum("ik,ik->i", prior, prior)[images.described].mean()
        telling = float(np.clip((purity - chance) / (1 - chance), 0, 1))
        # Good lone votes beside weak features look just like poor votes beside sharp ones. Only the second
        # would overturn them, so the less telling the features, the more a lone vote is trusted.
        trust = (1 - telling) ** 2
        truth = normalised(prior * images.evidence(by_votes, telling, trust))
        truth[~images.described] = by_votes[~images.described]
        if turn == 0:
            by_votes = relearn(np.log(prior / prevalence), telling)

    # Trust is the benefit of the doubt. It decides labels, but must not make them look sure.
    lone = np.flatnonzero(images.lone & images.described)
    untrusted = normalised(prior[lone] * images.evidence(by_votes, telling, 0, lone))
    spared = untrusted.argmax(axis=1) != truth[lone].argmax(axis=1)
    untrusted[spared] = (truth[lone[spared]] + 1 / truth.shape[1]) / 2
    truth[lone] = untrusted
    return Combined(truth, True, prior.argmax(axis=1), telling)


def _proven(gain: float, sources: list[Source], habits: Source, prevalence: Floats, evidence: Floats) -> bool:
    """Whether the sources foretell the votes, and not just by telling whose batch an image was in."""
    if gain < LEAST_GAIN:
        return False
    own = (
        tilting.fit([habits, *sources], prevalence, evidence)[1]
        - tilting.fit([habits], prevalence, evidence)[1]
    )
    return own >= OWN_GAIN * gain


class _Images:
    """What is known of each image."""

    def __init__(self, inputs: Inputs, toward_shares: float) -> None:
        self.inputs, self.described, self.toward_shares = inputs, inputs.described, toward_shares
        self.known = inputs.expert != UNLABELLED
        self.informed = inputs.votes.voted | self.known
        self.lone = (inputs.votes.sizes == 1) & ~self.known
        #: The images that tilts are fitted to.
        self.sample = np.flatnonzero(self.informed & self.described)
        if len(self.sample) > (most := max(FEWEST_IMAGES, SAMPLE // len(inputs.votes.choices))):
            self.sample = np.sort(np.random.default_rng(0).choice(self.sample, most, replace=False))
        if features := inputs.features:
            weight = np.where(self.known, EXPERT_WEIGHT, self.informed)
            self.ridge = Ridge(features.values, weight[features.images])

    def prevalence(self, truth: Floats) -> Floats:
        sizes = self.informed @ truth + 1 / truth.shape[1]
        return sizes / sizes.sum()

    def sources(self, truth: Floats, prevalence: Floats) -> list[Source]:
        sources = []
        if features := self.inputs.features:
            scores = np.zeros(truth.shape, dtype=np.float32)
            scores[features.images] = self.ridge.predict(truth[features.images])
            sources.append(Source(scores, *FEATURES_TILT))
        if predictions := self.inputs.predictions:
            scores = np.zeros(truth.shape, dtype=np.float32)
            # A probability of 0 must not have an infinite score.
            scores[predictions.images] = np.log((predictions.values + 0.01 / len(prevalence)) / prevalence)
            sources.append(Source(scores, *PREDICTIONS_TILT))
        return sources

    def habits(self, truth: Floats, prevalence: Floats) -> Source:
        """Scores for the sample from who voted: the mean label of those workers' other images."""
        votes = self.inputs.votes
        shape = len(votes.images), len(votes.workers)
        voters = sparse.csr_array(
            (np.ones(len(votes)), votes.worker, np.append(0, np.cumsum(votes.sizes))), shape
        )
        cast = voters.sum(axis=0)
        share = voters[self.sample] @ sparse.diags_array(1 / (cast - 1 + HABIT_PRIOR))
        scores = share @ (voters.T @ truth - np.outer(cast, prevalence))
        scores -= share.sum(axis=1)[:, None] * (truth[self.sample] - prevalence)
        return Source(scores, *FEATURES_TILT)

    def evidence(
        self, by_votes: Floats, telling: float, trust: float, rows: Ints | slice = slice(None)
    ) -> Floats:
        """The likelihood of these images' votes or expert's label under each choice, up to a factor."""
        votes, prevalence, known = self.inputs.votes, self.prevalence(by_votes), self.known[rows, None]
        toward_shares = np.where(known, 0, self.toward_shares * telling)
        toward_vote = trust * self.lone[rows, None]
        per_vote = (1 - toward_vote) * toward_shares / (votes.sizes[rows, None] + 1)
        evidence = votes.counts[rows] * (per_vote + toward_vote)
        evidence += (1 - toward_vote) * (1 - toward_shares) * by_votes[rows]
        evidence /= prevalence
        evidence += np.where(known, 1e-6, per_vote + VOTES_MISLED)
        evidence[~self.informed[rows]] = 1
        return evidence
