"""What features, predictions and the choices' names add to the votes.

Each scores every choice, and `tilts` makes those scores an image's prior. The tilts are those that make the votes and
labels likeliest, so useless scores change nothing. The features' scores come from a regression on the labels so far,
so the two are improved in turn.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import sparse

from aggregation.evidence import Inputs, Rows
from aggregation.methods import tilts
from aggregation.methods.auto.lone_expert import Estimates
from aggregation.methods.regression import Ridge
from aggregation.methods.tilts import Scores
from aggregation.numerics import normalised
from aggregation.votes import Floats, Ints

ROUNDS = 3
#: Scores count if they gain a log-likelihood that noise reaches about once in a hundred, and if this share of the
#: gain remains once it is known who voted on each image.
LEAST_GAIN, OWN_GAIN = 3.0, 0.25
#: The chance that an image's scores say nothing of its label, so that votes can overrule them however sure they
#: are. It counts as so many of the expert's labels.
MISLED, MISLED_LABELS = 0.07, 30
#: The chance that an image's votes are all misled together.
VOTES_MISLED = 0.02
#: The model of the votes is too sure on disputed images, because workers share mistakes. Beside perfect
#: features, its probabilities are moved this far toward the plain vote shares.
TOWARD_SHARES = 0.4
#: Tilts are fitted to about this many pairs of an image and a choice, but to no fewer images than this.
SAMPLE, FEWEST_IMAGES = 40_000, 2000
#: The mean and spread of the tilts' priors.
FEATURES_TILT, NAMES_TILT = (2.0, 10.0), (1.0, 1.0)
#: Workers confuse the choices that the names find second best too. So those must not vouch for a vote.
NAMES_FLOOR = 0.1


class Combined(NamedTuple):
    #: Images × choices. An image that the expert labelled has what is made of it without that label.
    truth: Floats
    #: Whether the features or predictions foretell the votes clearly better than chance.
    used: bool
    #: Each image's likeliest choice by them alone.
    guess: Ints
    #: How much of the doubt about an image they remove by themselves, from 0 to 1.
    strength: float = 0


def combine(
    inputs: Inputs,
    by_votes: Floats,
    named: Estimates | None,
    relearn: Callable[[Floats, float], Floats],
    redefined: bool,
) -> Combined:
    """`by_votes` holds each voted image's probabilities, and `named` what the names make of each image.
    `relearn` takes the prior's log-odds and strength, and gives `by_votes` again, once the workers have been
    learned with that help.

    `redefined` says that the expert overruled the crowd on a kind of image, so that vote shares are no guide.
    """
    images = _Images(inputs, named, 0 if redefined else TOWARD_SHARES)
    truth, sample, described = by_votes, images.sample, inputs.described
    # A few votes, on the most doubtful images at that, can neither prove the names nor set their tilt.
    unasked = inputs.unasked
    trusted = bool(named and named.trust > 0.5 and unasked > 0.1)
    # Until it is known how strong the scores are, the votes are taken as their own model has them.
    strength = trust = 0.0
    for turn in range(ROUNDS):
        prevalence = images.prevalence(truth)
        scores = images.scores(inputs.with_expert(truth), prevalence)
        sampled = [one.take(sample) for one in scores]
        evidence = images.evidence(by_votes, strength, trust, sample)
        known = np.flatnonzero(images.known[sample])
        evidence[known] = np.eye(len(prevalence))[inputs.expert[sample[known]]] / prevalence + 1e-6
        tilt, ratios = _fit(sampled, prevalence, evidence)
        if not (turn or trusted or images.proven(ratios, sampled, inputs.with_expert(truth), evidence)):
            # Even so, they are all there is to go on for an image with no vote.
            prior = tilts.prior(scores, np.maximum(tilt, 0.1), MISLED, prevalence)
            truth = np.where(inputs.votes.voted[:, None], by_votes, prior)
            return Combined(truth, False, prior.argmax(axis=1))
        # Only the expert's labels can show that scores are seldom misled, since votes may be misled with them.
        misled = tilts.misled_share(ratios[known], MISLED, MISLED_LABELS, rounds=10)
        prior = tilts.prior(scores, tilt, misled, prevalence)
        del scores
        if named and trusted:
            prior += unasked * (named.truth - prior)
        chance, purity = prevalence @ prevalence, np.einsum("ik,ik->i", prior, prior)[described].mean()
        strength = float(np.clip((purity - chance) / (1 - chance), 0, 1))
        # Good lone votes beside weak features look just like poor votes beside sharp ones. Only the second
        # would overturn them, so the weaker the features, the more a lone vote is trusted.
        trust = (1 - strength) ** 2
        truth = normalised(prior * images.evidence(by_votes, strength, trust))
        truth[~described] = by_votes[~described]
        if turn == 0:
            by_votes = relearn(np.log(prior / prevalence), strength)

    # Trust is the benefit of the doubt. It decides labels, but must not make them look sure.
    lone = np.flatnonzero((inputs.votes.sizes == 1) & described)
    untrusted = normalised(prior[lone] * images.evidence(by_votes, strength, 0, lone))
    spared = untrusted.argmax(axis=1) != truth[lone].argmax(axis=1)
    untrusted[spared] = (truth[lone[spared]] + 1 / truth.shape[1]) / 2
    truth[lone] = untrusted
    return Combined(truth, True, prior.argmax(axis=1), strength)


def _fit(scores: list[Scores], prevalence: Floats, evidence: Floats) -> tuple[Floats, Floats]:
    """The likeliest tilts, and how much likelier than by chance they make each image's evidence."""
    evidence = evidence / (evidence @ prevalence)[:, None]
    tilt, _ = tilts.fit(scores, MISLED, prevalence, evidence)
    return tilt, np.einsum("ik,ik->i", tilts.prior(scores, tilt, 0, prevalence), evidence)


class _Images:
    """What is known of each image."""

    def __init__(self, inputs: Inputs, named: Estimates | None, toward_shares: float) -> None:
        self.inputs, self.named, self.toward_shares, self.known = inputs, named, toward_shares, inputs.known
        self.informed = inputs.votes.voted | self.known
        #: The images that tilts are fitted to.
        self.sample = np.flatnonzero(self.informed & inputs.described)
        if len(self.sample) > (most := max(FEWEST_IMAGES, SAMPLE // len(inputs.votes.choices))):
            self.sample = np.sort(np.random.default_rng(0).choice(self.sample, most, replace=False))
        # An expert's label counts double.
        weight = np.where(self.known, 2.0, self.informed)
        self.ridges = [Ridge(features.values, weight[features.images]) for features in inputs.features]

    def prevalence(self, truth: Floats) -> Floats:
        choices = truth.shape[1]
        sizes = (self.informed & ~self.known) @ truth + 1 / choices
        sizes += np.bincount(self.inputs.expert[self.known], minlength=choices)
        return sizes / sizes.sum()

    def scores(self, truth: Floats, prevalence: Floats) -> list[Scores]:
        size, predictions = len(truth), self.inputs.predictions
        scores = [
            Scores(Rows(images, ridge.predict(truth[images])).filled(size), FEATURES_TILT)
            for (images, _), ridge in zip(self.inputs.features, self.ridges, strict=True)
        ]
        if self.named:
            scores.append(Scores(np.log(self.named.truth + NAMES_FLOOR).astype(np.float32), NAMES_TILT))
        # Models are seldom independent, so until labels show more they share one tilt.
        return scores + [
            tilts.of_predictions(one, prevalence, size, 1 / len(predictions)) for one in predictions
        ]

    def proven(self, ratios: Floats, sampled: list[Scores], truth: Floats, evidence: Floats) -> bool:
        """Whether the scores foretell the votes, and not just by telling whose batch an image was in."""
        if (gain := tilts.gain(ratios, MISLED)) < LEAST_GAIN:
            return False
        # Who voted gives scores too: the mean label of those workers' other images.
        votes, prevalence = self.inputs.votes, self.prevalence(truth)
        voters = votes.by_image(np.ones(len(votes)))
        cast = voters.sum(axis=0)
        share = voters[self.sample] @ sparse.diags_array(1 / (cast + 4))
        values = share @ (voters.T @ truth - np.outer(cast, prevalence))
        values -= share.sum(axis=1)[:, None] * (truth[self.sample] - prevalence)
        habits = Scores(values, FEATURES_TILT)
        both, alone = (
            tilts.gain(_fit(one, prevalence, evidence)[1], MISLED) for one in ([habits, *sampled], [habits])
        )
        return both - alone >= OWN_GAIN * gain

    def evidence(
        self, by_votes: Floats, strength: float, trust: float, rows: Ints | slice = slice(None)
    ) -> Floats:
        """The likelihood of these images' votes under each choice, up to a factor."""
        votes = self.inputs.votes
        toward_shares, toward_vote = self.toward_shares * strength, trust * (votes.sizes[rows, None] == 1)
        per_vote = (1 - toward_vote) * toward_shares / (votes.sizes[rows, None] + 1)
        evidence = votes.counts[rows] * (per_vote + toward_vote)
        evidence += (1 - toward_vote) * (1 - toward_shares) * by_votes[rows]
        evidence /= self.prevalence(by_votes)
        evidence += per_vote + VOTES_MISLED
        evidence[~votes.voted[rows]] = 1
        return evidence
