"""From scores to each image's prior, as sharp as the votes bear out."""

from typing import NamedTuple

import numpy as np

from aggregation.methods.cells import softmax
from aggregation.votes import Floats

#: The chance that an image's scores say nothing of its label. Votes can so overrule them, however sure they are.
MISLED = 0.07


class Source(NamedTuple):
    """One kind of description of the images."""

    #: Images × choices, and 0 for an image that lacks it.
    scores: Floats
    #: The mean and spread of its tilt's normal prior.
    usual: float
    spread: float

    def of(self, images: np.ndarray) -> "Source":
        return self._replace(scores=self.scores[images])


def prior(sources: list[Source], tilts: Floats, prevalence: Floats) -> Floats:
    """Images × choices: the prevalence, tilted by each source's scores."""
    tilted = _tilted(sources, tilts, prevalence)
    tilted *= 1 - MISLED
    tilted += MISLED * prevalence
    return tilted


def fit(sources: list[Source], prevalence: Floats, evidence: Floats) -> tuple[Floats, float]:
    """The likeliest tilts, and the log-likelihood that they gain over none.

    `evidence` is the likelihood of each image's votes under each choice, up to a factor.
    """
    # Slow to import, and most commands never need it.
    from scipy.optimize import minimize

    usual, spread = np.array([(source.usual, source.spread) for source in sources]).T
    evidence = evidence * ((1 - MISLED) / (evidence @ prevalence))[:, None]

    def gains(tilted: Floats) -> Floats:
        return np.einsum("ik,ik->i", tilted, evidence) + MISLED

    def cost(tilts: Floats) -> tuple[float, Floats]:
        tilted = _tilted(sources, tilts, prevalence)
        gain, away = gains(tilted), (tilts - usual) / spread
        tilted *= (evidence + MISLED) / gain[:, None] - 1
        slope = np.array([np.einsum("ik,ik->", tilted, source.scores) for source in sources])
        return away @ away / 2 - np.log(gain).sum(), away / spread - slope

    bounds = [(0, None)] * len(sources)
    tilts = minimize(cost, usual, jac=True, bounds=bounds, options={"maxiter": 20, "ftol": 1e-5}).x
    return tilts, float(np.log(gains(_tilted(sources, tilts, prevalence))).sum())


def _tilted(sources: list[Source], tilts: Floats, prevalence: Floats) -> Floats:
    logits = np.log(prevalence) + float(tilts[0]) * sources[0].scores
    for tilt, source in zip(tilts[1:], sources[1:], strict=True):
        logits += float(tilt) * source.scores
    return softmax(logits)
