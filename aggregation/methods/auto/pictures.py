"""What features and predictions add to the votes.

Each gives every image a score for each choice, and the scores tilt the choices' prevalence into that image's
prior. How far is chosen by the likelihood of the votes, so useless ones change nothing. The features' scores
come from a regression on the labels so far, so the two are improved in turn.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from aggregation.inputs import Inputs
from aggregation.methods.auto.ridge import Ridge
from aggregation.methods.cells import normalised, softmax
from aggregation.votes import UNLABELLED, Bools, Floats

ROUNDS = 3
#: The scores must raise the votes' log-likelihood by this much, which noise does about once in a hundred.
LEAST_GAIN = 3.0
#: In the regression an expert's label counts as this many images.
EXPERT_WEIGHT = 3.0
#: The chance that an image's votes are all misled together, and the same for its features and predictions.
#: Either side can so be overruled, however sure it is.
VOTES_MISLED, PRIOR_MISLED = 0.02, 0.07
#: The model of the votes is too sure on disputed images, because workers share mistakes. Beside telling
#: features, its probabilities are moved this far toward the plain vote shares.
TOWARD_SHARES = 0.4
#: The tilts are fitted to about this many pairs of an image and a choice, but to no fewer images than this.
SAMPLE, FEWEST_IMAGES = 200_000, 2000
#: Each tilt has a normal prior: its mean, and its spread. A tilt of 1 takes predictions at their word.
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
    guess: np.ndarray


def combine(inputs: Inputs, by_votes: Floats, relearn: Relearn) -> Combined:
    """`by_votes` holds each image's probabilities from its votes or the expert, and is read where it has those."""
    known, described = inputs.expert != UNLABELLED, inputs.described
    informed = inputs.votes.voted | known
    teachers = np.flatnonzero(informed & described)
    most = max(FEWEST_IMAGES, SAMPLE // by_votes.shape[1])
    sample = np.union1d(teachers[:: 1 + len(teachers) // most], np.flatnonzero(known & described)[:most])
    scorer = _Scorer(inputs, np.where(known, EXPERT_WEIGHT, informed))

    truth, telling = by_votes, 0.0
    for turn in range(ROUNDS):
        prevalence = _prevalence(truth, informed)
        scores = scorer.scores(truth, prevalence)
        evidence = _evidence(inputs, by_votes, telling)
        tilts, gain = _fit_tilts([s[sample] for s in scores], scorer.priors, prevalence, evidence[sample])
        if turn == 0 and gain < LEAST_GAIN:
            # Even so, they are all there is to go on for an image with no vote.
            prior = _prior(scores, np.maximum(tilts, scorer.least), prevalence)
            return Combined(np.where(informed[:, None], by_votes, prior), False, prior.argmax(axis=1))
        prior = _prior(scores, tilts, prevalence)
        truth = normalised(np.multiply(evidence, prior, out=evidence))
        truth[~described] = by_votes[~described]
        chance = prevalence @ prevalence
        purity = np.einsum("ik,ik->", prior[sample], prior[sample]) / len(sample)
        telling = float(np.clip((purity - chance) / (1 - chance), 0, 1))
        if turn == 0:
            by_votes = relearn(np.log(prior / prevalence), telling)
    return Combined(truth, True, prior.argmax(axis=1))


class _Scorer:
    """Scores over images × choices from each kind of description, 0 for an image that lacks it."""

    def __init__(self, inputs: Inputs, weight: Floats) -> None:
        self.features, self.predictions = inputs.features, inputs.predictions
        self.priors = [FEATURES_TILT] * bool(self.features) + [PREDICTIONS_TILT] * bool(self.predictions)
        self.least = np.array([1.0] * bool(self.features) + [0.01] * bool(self.predictions))
        if self.features:
            self.ridge = Ridge(self.features.values, weight[self.features.images])

    def scores(self, truth: Floats, prevalence: Floats) -> list[Floats]:
        scores = [np.zeros(truth.shape, dtype=np.float32) for _ in self.priors]
        if self.features:
            scores[0][self.features.images] = self.ridge.predict(truth[self.features.images])
        if self.predictions:
            # No prediction is so sure that votes could not overrule it.
            floored = 0.99 * self.predictions.values + 0.01 / len(prevalence)
            scores[-1][self.predictions.images] = np.log(floored / prevalence)
        return scores


def _prevalence(truth: Floats, informed: Bools) -> Floats:
    sizes = informed @ truth + 1 / truth.shape[1]
    return sizes / sizes.sum()


def _evidence(inputs: Inputs, by_votes: Floats, telling: float) -> Floats:
    """Images × choices: the likelihood of each image's votes or expert's label, up to a factor."""
    votes, known = inputs.votes, inputs.expert != UNLABELLED
    informed = votes.voted | known
    prevalence = _prevalence(by_votes, informed)
    toward = np.where(known, 0, TOWARD_SHARES * telling)[:, None]
    evidence = votes.counts + prevalence
    evidence *= toward / (votes.sizes[:, None] + 1)
    evidence += (1 - toward) * by_votes
    evidence /= prevalence
    evidence += np.where(known, 1e-6, VOTES_MISLED)[:, None]
    evidence[~informed] = 1
    return evidence


def _tilted(scores: list[Floats], tilts: Floats, prevalence: Floats) -> Floats:
    logits = np.log(prevalence) + float(tilts[0]) * scores[0]
    for tilt, score in zip(tilts[1:], scores[1:], strict=True):
        logits += tilt * score
    return softmax(logits)


def _prior(scores: list[Floats], tilts: Floats, prevalence: Floats) -> Floats:
    prior = _tilted(scores, tilts, prevalence)
    prior *= 1 - PRIOR_MISLED
    prior += PRIOR_MISLED * prevalence
    return prior


def _fit_tilts(
    scores: list[Floats], priors: list[tuple[float, float]], prevalence: Floats, evidence: Floats
) -> tuple[Floats, float]:
    """The likeliest tilts, and the log-likelihood that they gain over none."""
    # Slow to import, and most commands never need it.
    from scipy.optimize import minimize

    mean, spread = np.array(priors).T
    untilted = evidence @ prevalence

    def gains(tilted: Floats) -> Floats:
        return (1 - PRIOR_MISLED) * np.einsum("ik,ik->i", tilted, evidence) / untilted + PRIOR_MISLED

    def cost(tilts: Floats) -> tuple[float, Floats]:
        tilted = _tilted(scores, tilts, prevalence)
        gain, away = gains(tilted), (tilts - mean) / spread
        tilted *= (1 - PRIOR_MISLED) * evidence / (untilted * gain)[:, None] - (1 - PRIOR_MISLED / gain)[
            :, None
        ]
        slope = np.array([np.einsum("ik,ik->", tilted, score) for score in scores])
        return away @ away / 2 - np.log(gain).sum(), away / spread - slope

    bounds = [(0, None)] * len(mean)
    tilts = minimize(cost, mean, jac=True, bounds=bounds, options={"maxiter": 20, "ftol": 1e-5}).x
    return tilts, float(np.log(gains(_tilted(scores, tilts, prevalence))).sum())
