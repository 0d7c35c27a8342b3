"""What the names, the features and the expert's labels say without any vote.

    score(image)      = trust · first guess + kernel ridge regression on (label − trust · first guess)
    P(choice | image) ∝ (score + FLOOR) ^ sharpness

`trust` and `sharpness` are learned from how well each label is foretold by a model that has not seen it. So names
that mean nothing drop out, and the probabilities say how many labels are wrong.
"""

from typing import Any, NamedTuple

import numpy as np

from aggregation.inputs import Inputs
from aggregation.methods.auto import guesses
from aggregation.methods.auto.ridge import blocks
from aggregation.methods.cells import softmax
from aggregation.teaching import COUNT
from aggregation.votes import UNLABELLED, Floats, Ints

#: First guesses are too sure, since look-alikes confirm each other. Their logits are multiplied by this.
TEMPERED = 0.5
#: The kernel is exp(WIDTH · (cosine − 1)), and the regression's penalty follows.
WIDTH, PENALTY = 2.0, 0.2
#: The most labels that teach, and the most of those that the kernel is centred on.
TEACHERS, CENTRES = 10_000, 1000
#: How far the first guesses may be trusted, and the prior chance of each.
TRUST, TRUST_PRIOR = np.linspace(0, 1, 5), np.array([0.15, 0.03, 0.04, 0.08, 0.7])
FLOOR = 0.12
SHARPNESS = np.geomspace(0.1, 30, 48)
#: The normal prior on log sharpness. Its mean is a constant, a part for each log choice, and a part without names,
#: where scores are fainter.
USUAL_SHARPNESS, SHARPNESS_SPREAD = np.array([0.39, 0.19, 1.43]), 0.2
#: The chance that a label is beyond any model.
NOISE = 0.01
#: The running estimate looks so many labels ahead. Each doubling of the labels puts right about this share of the
#: wrong labels that the expert never sees.
AHEAD, GAIN_OF_DOUBLING = 50, 0.07
#: It says to stop once those labels would put right fewer than so many, or than this share of the images.
WORTH_LABELS, WORTH_SHARE = 5, 0.001


class Taught(NamedTuple):
    #: Images × choices. An image that the expert labelled has what is made of it without that label.
    truth: Floats
    #: Each image's look, as a unit vector.
    points: Floats
    #: How far the names are trusted, from 0 to 1.
    trust: float
    #: The log-likelihood that the held-out labels gain over the choices' prevalence.
    gain: float
    outlook: dict[str, Any] | None = None


def learn(inputs: Inputs) -> Taught:
    size, choices = inputs.votes.counts.shape
    points, described = guesses.looks(inputs.features, size), inputs.described
    first = np.zeros((size, choices), dtype=np.float32)
    if inputs.names:
        first = softmax(TEMPERED * guesses.logits(points, inputs.names)) - np.float32(1 / choices)
    points /= np.sqrt(np.einsum("ij,ij->i", points, points)).clip(min=1e-9)[:, None]
    labelled = np.flatnonzero((inputs.expert != UNLABELLED) & described)
    if not labelled.size:
        return Taught((1 - NOISE) * first.astype(float) + 1 / choices, points, float(bool(inputs.names)), 0)

    labelled = np.random.default_rng(0).permutation(labelled)[:TEACHERS]
    said, fair = inputs.expert[labelled], ~inputs.is_reviewed[labelled]
    targets = np.eye(choices)[said] - 1 / choices
    kernel, trust = _Kernel(points[labelled]), 0.0
    if inputs.names:
        tests = labelled[fair]
        trust = _trust(kernel if fair.all() else _Kernel(points[tests]), targets[fair], first[tests])
    residuals = targets - trust * first[labelled]
    scores = trust * first + kernel.predict(residuals, points)
    scores[labelled] = targets - kernel.errors(residuals) / (1 - kernel.leverage)[:, None]
    scores = _logs(scores + np.float32(1 / choices))

    likelihood = _likelihood(scores[labelled[fair]], said[fair])
    usual = USUAL_SHARPNESS @ [1, np.log(choices), 1 - trust]
    prior = softmax(-(((np.log(SHARPNESS) - usual) / SHARPNESS_SPREAD)[None] ** 2) / 2)[0]
    joint = likelihood + np.log(prior + 1e-300)
    posterior = softmax(joint[None] - joint.max())[0]
    truth = _probabilities(scores.astype(float), np.exp(posterior @ np.log(SHARPNESS)))
    truth[~described] = 1 / choices

    # Chance foretells each label by the others' shares.
    alike = np.bincount(said, minlength=choices)[said[fair]]
    gain = np.logaddexp.reduce(joint) - np.log(alike / (len(said) - 1 + choices)).sum()
    rest, outlook = np.flatnonzero(described & (inputs.expert == UNLABELLED)), None
    if np.count_nonzero(fair) >= COUNT:
        outlook = _outlook(1 - truth[rest].max(axis=1), np.count_nonzero(fair), len(labelled))
    return Taught(truth, points, trust, float(gain), outlook)


class _Kernel:
    """Kernel ridge regression on some points. It is exact up to `CENTRES` of them, and Nyström's beyond."""

    def __init__(self, points: Floats) -> None:
        self.centres = points[:CENTRES]
        self.alike = self._likeness(points.astype(float))
        penalty = PENALTY * self.alike[:CENTRES] + 1e-6 * np.eye(len(self.centres))
        self.solved = np.linalg.solve(self.alike.T @ self.alike + penalty, self.alike.T)
        self.leverage = np.einsum("ic,ci->i", self.alike, self.solved)

    def _likeness(self, points: Floats) -> Floats:
        found = points @ (WIDTH * self.centres.T)
        found -= WIDTH
        return np.exp(found, out=found)

    def errors(self, targets: Floats) -> Floats:
        return targets - self.alike @ (self.solved @ targets)

    def predict(self, targets: Floats, points: Floats) -> Floats:
        weights = (self.solved @ targets).astype(np.float32)
        return np.concatenate([self._likeness(points[block]) @ weights for block in blocks(points)])


def _trust(kernel: _Kernel, targets: Floats, first: Floats) -> float:
    """The posterior mean, by the regression's marginal likelihood of what each trust leaves unexplained."""
    left = [np.einsum("ik,ik->", rest, kernel.errors(rest)) for rest in (targets - t * first for t in TRUST)]
    # One label is far from being as many independent numbers as there are choices.
    numbers = len(targets) * min(2 * (targets.shape[1] - 1), 6)
    evidence = np.log(TRUST_PRIOR) - numbers / 2 * np.log(np.maximum(left, 1e-9))
    return float(softmax(evidence[None] - evidence.max())[0] @ TRUST)


def _logs(scores: Floats) -> Floats:
    return np.log(scores.clip(min=0) + FLOOR)


def _probabilities(logs: Floats, sharpness: float) -> Floats:
    found = softmax(logs * sharpness)
    found *= 1 - NOISE
    found += NOISE / logs.shape[1]
    return found


def _likelihood(logs: Floats, said: Ints) -> Floats:
    """For each sharpness, the log-likelihood of these labels."""
    chances = np.empty((len(SHARPNESS), len(said)))
    for block in blocks(logs):
        rows = np.arange(len(said[block])), said[block]
        chances[:, block] = [_probabilities(logs[block].astype(float), one)[rows] for one in SHARPNESS]
    return np.log(chances).sum(axis=1)


def _outlook(doubt: Floats, tested: int, labelled: int) -> dict[str, Any]:
    """How many of the other labels are wrong, from each one's chance of that, and what more labels would gain."""
    wrong, asked = float(doubt.sum()), float(np.sort(doubt)[-AHEAD:].sum())
    gain = asked + (wrong - asked) * min(0.5, GAIN_OF_DOUBLING * np.log2(1 + AHEAD / labelled))
    share = wrong / max(1, len(doubt))
    # Labels on doubtful images say less of the rest than as many random ones would, but the model says much more.
    reach = 2 * np.sqrt(share * (1 - share) * (1 / (2 * tested + 50) + 1 / max(1, len(doubt))))
    return {
        "images": len(doubt),
        "wrong": share,
        "low": float(max(0, share - reach)),
        "high": float(min(1, share + reach)),
        "gain": round(gain),
        "tested": int(tested),
        "stop": bool(gain < max(WORTH_LABELS, WORTH_SHARE * len(doubt))),
    }
