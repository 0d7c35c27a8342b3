"""What the names, the features and the expert's labels say, with no vote or with few.

    own(image)        = trust · first guess + kernel ridge regression on (label − trust · first guess)
    score(image)      = (own(image) + the mean of its neighbours' own) / 2
    P(choice | image) = noise · even odds + (1 − noise) · normalised((score + FLOOR) ^ sharpness)

`trust`, `sharpness` and `noise` are learned from how well each label is foretold by a model that has not seen it.
So names that mean nothing drop out, and the probabilities say how many labels are wrong.
"""

from typing import Any, NamedTuple

import numpy as np

from aggregation.evidence import Inputs
from aggregation.methods.auto import guesses
from aggregation.methods.regression import Kernel
from aggregation.numerics import softmax
from aggregation.priorities import ROUND_COUNT, doubt
from aggregation.votes import Floats, Ints

#: First guesses are too sure, since look-alikes confirm each other. But among hundreds of choices they are too
#: faint, and a few labels would drown them. So their logits get the first factor that makes them so sure on average.
TEMPERINGS, SURE = (0.5, 0.7, 1.0, 1.4, 2.0), 0.6
#: How much an image with votes teaches, beside one that the expert labelled. It falls to 0 as all get votes,
#: since `pictures` then learns from them better.
VOTED = 0.04
#: The most images that teach.
TEACHERS = 10_000
#: Together, corrections count as this many labels, and one more for each confirmation beside them.
FREE_CORRECTIONS = 0.25
#: How far the first guesses may be trusted, and the prior chance of each.
TRUST, TRUST_PRIOR = np.linspace(0, 1, 5), np.array([0.15, 0.03, 0.04, 0.08, 0.7])
FLOOR, SHARPNESS = 0.12, np.geomspace(0.1, 30, 48)
#: The normal prior on log sharpness. Its mean is a constant, a part for each log choice, and a part without names,
#: where scores are fainter.
USUAL_SHARPNESS, SHARPNESS_SPREAD = np.array([0.51, 0.22, 0.72]), 0.16
#: The shares of labels that may be beyond any model, and the prior chance of each.
NOISE, NOISE_PRIOR = np.array([0.01, 0.1, 0.2, 0.35, 0.5, 0.7]), np.array([0.997] + [0.0006] * 5)
#: A choice's first label looks like noise. So noise is learned once the labelled choices average so many.
EXAMPLES = 4
#: Labels on doubtful images say only so much of the sure ones: no number of them counts as more than this.
MOST_TESTS = 256
#: Scores are proven once they gain so much log-likelihood over chance, and it takes so many labels to refute them.
LEAST_GAIN, REFUTING = 3.0, 24
#: Labelled images that are so much more doubtful than the rest are no fair test of the features.
HARDER = 0.1
#: The running estimate looks so many labels ahead. Each doubling of the labels puts right about this share of the
#: wrong labels that the expert never sees.
AHEAD, GAIN_OF_DOUBLING = 50, 0.07
#: It says to stop once those labels would put right fewer than so many, or than this share of the images.
WORTH_LABELS, WORTH_SHARE = 5, 0.001


class Estimates(NamedTuple):
    #: Images × choices. An image that the expert labelled has what is made of it without that label.
    truth: Floats
    #: Each image's look, as a unit vector.
    points: Floats
    #: How far the names are trusted, from 0 to 1.
    trust: float
    #: Whether the held-out labels show that the scores foretell them, or show that they don't. Few show neither.
    proven: bool
    refuted: bool
    outlook: dict[str, Any] | None


def learn(inputs: Inputs) -> Estimates:
    size, choices = inputs.votes.counts.shape
    points, described = guesses.looks(inputs.features, size), inputs.described
    first = np.zeros((size, choices), dtype=np.float32)
    if inputs.names:
        first = _tempered(guesses.logits(points, inputs.names), inputs.names.images) - np.float32(1 / choices)
    points /= np.sqrt(np.einsum("ij,ij->i", points, points)).clip(min=1e-9)[:, None]
    scores, trust = _scores(inputs, points, first)
    logs = np.log((scores + np.float32(1 / choices)).clip(min=0) + np.float32(FLOOR))

    known = inputs.known & described
    tests = np.flatnonzero(known & ~inputs.is_reviewed)
    tests = tests[:: 1 + len(tests) // TEACHERS]
    said = inputs.expert[tests]
    sharpness, noise, gain = _calibration(logs[tests], said, trust)
    truth = (1 - noise) * softmax(sharpness * logs.astype(float)) + noise / choices
    truth[~described] = 1 / choices

    rest, proven, outlook = truth[described & ~known], gain > LEAST_GAIN, None
    if len(tests) >= ROUND_COUNT:
        outlook = _outlook(1 - rest.max(axis=1), len(tests), int(known.sum()))
        # Labels that were asked for because they are doubtful are hard to foretell even with good features.
        proven |= bool(rest.size and doubt(truth[tests]).mean() > doubt(rest).mean() + HARDER)
    proven &= len(np.unique(said)) > 1
    refuted = not proven and len(tests) >= REFUTING and gain < LEAST_GAIN / 2
    return Estimates(truth, points, trust, proven, refuted, outlook)


def _tempered(logits: Floats, named: Ints) -> Floats:
    sample = logits[named[:: 1 + len(named) // 2000]]
    enough = (factor for factor in TEMPERINGS if softmax(factor * sample).max(axis=1).mean() >= SURE)
    return softmax(next(enough, TEMPERINGS[-1]) * logits)


def _scores(inputs: Inputs, points: Floats, first: Floats) -> tuple[Floats, float]:
    """Each image's scores without its own label or votes, and the trust. Scores and `first` are 0 at even odds."""
    known, near = inputs.known, guesses.neighbours(points, np.flatnonzero(inputs.described))
    weights = np.where(known, 1, VOTED * inputs.unasked * inputs.votes.voted) * inputs.described
    seen = known & inputs.is_reviewed

    def fit(weights: Floats, trust: float | None) -> tuple[Floats, float]:
        teachers, targets = _teachers(inputs, weights)
        kernel = Kernel(points[teachers], weights[teachers])
        trust = _trust(kernel, targets, first[teachers]) if trust is None else trust
        residuals = targets - trust * first[teachers]
        own, errors = trust * first + kernel.predict(residuals, points), kernel.held_out_errors(residuals)
        around = np.zeros_like(own)
        for neighbour in near.T:
            around += own[neighbour]
            around[teachers] -= kernel.influence(points[neighbour[teachers]])[:, None] * errors
        own[teachers] = targets - errors
        return (own + around / near.shape[1]) / 2, trust

    scores, trust = fit(weights * ~seen, None if inputs.names else 0.0)
    if not seen.any():
        return scores, trust
    # Corrections made on sight, without the labels that were seen to be right, would make all guesses look wrong.
    if (corrected := seen & scores.any(axis=1) & (scores.argmax(axis=1) != inputs.expert)).any():
        weights[corrected] *= min(1, (FREE_CORRECTIONS + (seen & ~corrected).sum()) / corrected.sum())
    return fit(weights, trust)


def _teachers(inputs: Inputs, weights: Floats) -> tuple[Ints, Floats]:
    """The images to learn from, the expert's first, and their labels or vote shares."""
    known, votes, choices = inputs.known, inputs.votes, len(inputs.votes.choices)
    shuffled = np.random.default_rng(0).permutation(np.flatnonzero(weights))
    images = shuffled[np.argsort(~known[shuffled], kind="stable")[:TEACHERS]]
    shares = votes.counts[images] / np.maximum(votes.sizes[images], 1)[:, None]
    targets = np.where(known[images, None], inputs.expert[images, None] == np.arange(choices), shares)
    return images, targets - 1 / choices


def _trust(kernel: Kernel, targets: Floats, first: Floats) -> float:
    """The posterior mean, by the regression's marginal likelihood of what each trust leaves unexplained."""
    rests = (targets - trust * first for trust in TRUST)
    left = [np.einsum("i,ik,ik->", kernel.weights, rest, kernel.errors(rest)) for rest in rests]
    # One label is far from being as many independent numbers as there are choices.
    numbers = np.sqrt(kernel.weights).sum() * min(2 * (targets.shape[1] - 1), 6)
    evidence = np.log(TRUST_PRIOR) - numbers / 2 * np.log(np.maximum(left, 1e-9))
    return float(softmax(evidence) @ TRUST)


def _calibration(logs: Floats, said: Ints, trust: float) -> tuple[float, float, float]:
    """The sharpness and noise that held-out labels ask for, and the most log-likelihood that they gain over chance."""
    size, choices = logs.shape
    chances = np.array([softmax(logs * np.float32(one))[np.arange(size), said] for one in SHARPNESS])
    likelihood = np.array([np.log((1 - noise) * chances + noise / choices).sum(axis=1) for noise in NOISE])
    usual, alike = USUAL_SHARPNESS @ [1, np.log(choices), 1 - trust], np.bincount(said)
    joint = likelihood / (1 + size / MOST_TESTS) + np.log(NOISE_PRIOR)[:, None]
    joint -= ((np.log(SHARPNESS) - usual) / SHARPNESS_SPREAD) ** 2 / 2
    if size < max(ROUND_COUNT, EXAMPLES * np.count_nonzero(alike)):
        joint[1:] = -np.inf
    posterior = np.exp(joint - np.logaddexp.reduce(joint.ravel()))
    # Chance foretells each label by the others' shares, or by even odds.
    gain = likelihood.max() - max(np.log(alike[said] / (size - 1 + choices)).sum(), -size * np.log(choices))
    sharpness, noise = np.exp(posterior.sum(axis=0) @ np.log(SHARPNESS)), posterior.sum(axis=1) @ NOISE
    return float(sharpness), float(noise), float(gain)


def _outlook(chances: Floats, tested: int, labelled: int) -> dict[str, Any]:
    """How many of the other labels are wrong, from each one's chance of that, and what more labels would gain."""
    wrong, asked = float(chances.sum()), float(np.sort(chances)[-AHEAD:].sum())
    gain = asked + (wrong - asked) * min(0.5, GAIN_OF_DOUBLING * np.log2(1 + AHEAD / labelled))
    share = wrong / max(1, len(chances))
    # Two standard errors of a sample of this size make a rough range. Only an audit gives an exact one.
    reach = 2 * np.sqrt(share * (1 - share) * (1 / (2 * tested + 50) + 1 / max(1, len(chances))))
    return {
        "images": len(chances),
        "wrong": share,
        "low": float(max(0, share - reach)),
        "high": float(min(1, share + reach)),
        "gain": round(gain),
        "tested": tested,
        "stop": bool(gain < max(WORTH_LABELS, WORTH_SHARE * len(chances))),
    }
