"""From what describes the images to a prior for each. Every description scores each choice, and tilts its prevalence:

    prior(choice | image) = misled · prevalence + (1 − misled) · softmax(log prevalence + Σ tilt · score)

`misled` is the chance that the scores say nothing of an image's votes or label.
"""

from typing import NamedTuple

import numpy as np

from aggregation.evidence import Rows
from aggregation.numerics import softmax
from aggregation.votes import Floats, Ints


class Scores(NamedTuple):
    """One description of the images, such as a regression on their features."""

    #: Images × choices, and 0 for an image that lacks it.
    values: Floats
    #: The mean and spread of its tilt's normal prior.
    tilt: tuple[float, float]

    def take(self, images: Ints) -> "Scores":
        return Scores(self.values[images], self.tilt)


def of_predictions(model: Rows, prevalence: Floats, size: int, mean: float = 1) -> Scores:
    """A tilt of 1 takes the predictions at their word. A probability of 0 must not have an infinite score."""
    values = np.log((model.values + 0.01 / len(prevalence)) / prevalence)
    return Scores(Rows(model.images, values).filled(size), (mean, 1))


def prior(scores: list[Scores], tilts: Floats, misled: float, prevalence: Floats) -> Floats:
    logits = np.log(prevalence) + float(tilts[0]) * scores[0].values
    for tilt, one in zip(tilts[1:], scores[1:], strict=True):
        logits += float(tilt) * one.values
    found = softmax(logits)
    found *= 1 - misled
    found += misled * prevalence
    return found


def fit(
    scores: list[Scores], misled: float, prevalence: Floats, evidence: Floats, bias: float = 0
) -> tuple[Floats, Floats]:
    """The likeliest tilts, and the prevalence that they tilt. Its logs may be off by a normal `bias` of this spread.

    `evidence` is the likelihood of each image's votes or label under each choice, over its mean under `prevalence`.
    """
    # Slow to import, and most commands never need it.
    from scipy.optimize import minimize

    (usual, spread), count = np.array([one.tilt for one in scores]).T, len(scores)

    def biased(point: Floats) -> Floats:
        return prevalence * np.exp(bias * point[count:], dtype=prevalence.dtype)

    def cost(point: Floats) -> tuple[float, Floats]:
        tilted = prior(scores, point[:count], 0, biased(point))
        likelihood = (1 - misled) * np.einsum("ik,ik->i", tilted, evidence) + misled
        tilted *= ((1 - misled) * evidence + misled) / likelihood[:, None] - 1
        slopes = [np.einsum("ik,ik->", tilted, one.values) for one in scores]
        away, slope = (point - start) / spreads, np.append(slopes, bias * tilted.sum(axis=0))
        return away @ away / 2 - np.log(likelihood).sum(dtype=float), away / spreads - slope

    start, spreads = np.append(usual, np.zeros_like(prevalence)), np.append(spread, np.ones_like(prevalence))
    bounds = [(0, None)] * count + [(None, None)] * len(prevalence)
    best = minimize(cost, start, jac=True, bounds=bounds, options={"maxiter": 40, "ftol": 1e-5}).x
    return best[:count], biased(best)


def gain(ratios: Floats, misled: float) -> float:
    """The log-likelihood that scores gain over none, from how much likelier they make each image's evidence."""
    return float(np.log((1 - misled) * ratios + misled).sum(dtype=float))


def misled_share(ratios: Floats, usual: float, images: float, rounds: int) -> float:
    """The share of these images that are misled, by EM from the `usual` share, which counts as so many images."""
    share = usual
    for _ in range(rounds):
        found = (share / (share + (1 - share) * ratios)).sum()
        share = float(found + usual * images) / (len(ratios) + images)
    return share
