"""What features, predictions and the choices' names add to the votes.

Each gives every image a score for each choice, and the scores tilt the choices' prevalence into that image's prior:

    prior(choice | image) = misled · prevalence + (1 − misled) · softmax(log prevalence + Σ tilt · score)

The tilts and `misled` are those that make the votes and labels likeliest, so useless scores change nothing. The
features' scores come from a regression on the labels so far, so the two are improved in turn.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import sparse

from aggregation.evidence import Inputs
from aggregation.methods.auto.lone_expert import Taught
from aggregation.methods.regression import Ridge
from aggregation.numerics import normalised, softmax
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
#: The mean and spread of the tilts' priors. A tilt of 1 takes predictions at their word.
FEATURES_TILT, PREDICTIONS_TILT, NAMES_TILT = (2.0, 10.0), (1.0, 1.0), (1.0, 1.0)
#: Workers confuse the choices that the names find second best too. So those must not vouch for a vote.
NAMES_FLOOR = 0.1


class Scores(NamedTuple):
    """One description of the images. Any evidence that scores each choice enters the model as one of these."""

    #: Images × choices, and 0 for an image that lacks it.
    values: Floats
    #: The mean and spread of its tilt's normal prior.
    tilt: tuple[float, float]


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
    named: Taught | None,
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
        sampled = [one._replace(values=one.values[sample]) for one in scores]
        evidence = images.evidence(by_votes, strength, trust, sample)
        known = np.flatnonzero(images.known[sample])
        evidence[known] = np.eye(len(prevalence))[inputs.expert[sample[known]]] / prevalence + 1e-6
        tilts, misled, gain = _fit(sampled, prevalence, evidence, known)
        if not (turn or trusted or images.proven(gain, sampled, inputs.with_expert(truth), evidence)):
            # Even so, they are all there is to go on for an image with no vote.
            prior = _prior(scores, np.maximum(tilts, 0.1), MISLED, prevalence)
            return Combined(
                np.where(inputs.votes.voted[:, None], by_votes, prior), False, prior.argmax(axis=1)
            )
        prior = _prior(scores, tilts, misled, prevalence)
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


def _prior(scores: list[Scores], tilts: Floats, misled: float, prevalence: Floats) -> Floats:
    logits = np.log(prevalence) + float(tilts[0]) * scores[0].values
    for tilt, one in zip(tilts[1:], scores[1:], strict=True):
        logits += float(tilt) * one.values
    prior = softmax(logits)
    prior *= 1 - misled
    prior += misled * prevalence
    return prior


def _fit(
    scores: list[Scores], prevalence: Floats, evidence: Floats, known: Ints
) -> tuple[Floats, float, float]:
    """The likeliest tilts and `misled`, and the log-likelihood that they gain over none.

    `evidence` is the likelihood of each image's votes or label under each choice, up to a factor. Only the `known`
    labels can show that scores are seldom misled, since votes may be misled with them.
    """
    # Slow to import, and most commands never need it.
    from scipy.optimize import minimize

    usual, spread = np.array([one.tilt for one in scores]).T
    evidence = evidence / (evidence @ prevalence)[:, None]

    def gains(tilted: Floats) -> Floats:
        return (1 - misled) * np.einsum("ik,ik->i", tilted, evidence) + misled

    def cost(tilts: Floats) -> tuple[float, Floats]:
        tilted = _prior(scores, tilts, 0, prevalence)
        gain, away = gains(tilted), (tilts - usual) / spread
        tilted *= ((1 - misled) * evidence + misled) / gain[:, None] - 1
        slope = np.array([np.einsum("ik,ik->", tilted, one.values) for one in scores])
        return away @ away / 2 - np.log(gain).sum(), away / spread - slope

    misled, bounds = MISLED, [(0, None)] * len(scores)
    tilts = minimize(cost, usual, jac=True, bounds=bounds, options={"maxiter": 20, "ftol": 1e-5}).x
    tilted = _prior(scores, tilts, 0, prevalence)
    gain = float(np.log(gains(tilted)).sum())
    for _ in range(10 * bool(len(known))):
        misled = ((misled / gains(tilted)[known]).sum() + MISLED * MISLED_LABELS) / (
            len(known) + MISLED_LABELS
        )
    return tilts, misled, gain


class _Images:
    """What is known of each image."""

    def __init__(self, inputs: Inputs, named: Taught | None, toward_shares: float) -> None:
        self.named = named
        self.inputs, self.toward_shares, self.known = inputs, toward_shares, inputs.known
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
        scores = []

        def add(images: Ints, values: Floats, tilt: tuple[float, float]) -> None:
            scores.append(Scores(np.zeros(truth.shape, dtype=np.float32), tilt))
            scores[-1].values[images] = values

        for features, ridge in zip(self.inputs.features, self.ridges, strict=True):
            add(features.images, ridge.predict(truth[features.images]), FEATURES_TILT)
        if self.named:
            add(np.arange(len(truth)), np.log(self.named.truth + NAMES_FLOOR), NAMES_TILT)
        # Models are seldom independent, so until labels show more they share one tilt.
        tilt = PREDICTIONS_TILT[0] / max(1, len(self.inputs.predictions)), PREDICTIONS_TILT[1]
        for model in self.inputs.predictions:
            # A probability of 0 must not have an infinite score.
            add(model.images, np.log((model.values + 0.01 / len(prevalence)) / prevalence), tilt)
        return scores

    def proven(self, gain: float, sampled: list[Scores], truth: Floats, evidence: Floats) -> bool:
        """Whether the scores foretell the votes, and not just by telling whose batch an image was in."""
        if gain < LEAST_GAIN:
            return False
        # Who voted gives scores too: the mean label of those workers' other images.
        votes, prevalence = self.inputs.votes, self.prevalence(truth)
        shape = len(votes.images), len(votes.workers)
        voters = sparse.csr_array(
            (np.ones(len(votes)), votes.worker, np.append(0, np.cumsum(votes.sizes))), shape
        )
        cast = voters.sum(axis=0)
        share = voters[self.sample] @ sparse.diags_array(1 / (cast + 4))
        values = share @ (voters.T @ truth - np.outer(cast, prevalence))
        values -= share.sum(axis=1)[:, None] * (truth[self.sample] - prevalence)
        habits = Scores(values, FEATURES_TILT)
        both, alone = (
            _fit(one, prevalence, evidence, self.sample[:0])[2] for one in ([habits, *sampled], [habits])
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
