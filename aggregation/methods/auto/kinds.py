"""A mixture over kinds of image, fitted by EM.

Each image is of one kind, and each kind starts under one choice. Each worker answers each kind in a way of
their own, shrunk toward what the crowd's answers to the kind and the worker's ability and bias predict:

    expected(vote | worker, kind) ∝ crowd[vote, kind] · bias[worker, vote] · exp(ability[worker])^(vote = choice)

With one kind per choice this is Dawid-Skene with a learned prior, which we call the plain model.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from aggregation.methods.auto.cells import Cells, normalised, softmax
from aggregation.votes import Floats, Ints

#: Pseudo-votes that hold a worker's bias near none.
BIAS_PRIOR = 2.0
#: Each choice's share of the votes counts toward its prevalence as if for this share of the images. Without
#: it, sparse votes let one choice swallow another.
ANCHOR = 0.3
#: Pseudo-images that hold each kind's numbers of votes near those of all images.
LEVEL_PRIOR = 300.0
#: The chance that an expert's label says nothing of the choice that its image's kind started under.
EXPERT_SLIP = 0.05
#: EM has converged once a round moves an image's memberships by less than this, on average.
TOLERANCE = 1e-4


class Labels(NamedTuple):
    """The images that the expert labelled, and their choices."""

    images: Ints
    choices: Ints


@dataclass(frozen=True)
class Kinds:
    #: The choice that each kind started under.
    choice: Ints
    #: How many pseudo-votes the expected answers count for, per worker and kind.
    shrinkage: float
    #: Images × kinds.
    member: Floats
    #: Over workers, and workers × choices.
    ability: Floats
    bias: Floats
    #: Cells × kinds: the votes seen, and the same with the pseudo-votes.
    seen: Floats
    smoothed: Floats
    #: Levels × kinds: the log of each kind's prior.
    prior: Floats
    rounds: int
    converged: bool

    def answers(self, cells: Cells) -> Floats:
        """Cells × kinds: the chance that the cell's worker gives its choice to an image of the kind."""
        return self.smoothed / ((cells.by_worker @ self.seen) + self.shrinkage)[cells.worker]


def start(cells: Cells, truth: Floats, per_choice: int, seed: int, by_ease: bool) -> Floats:
    """Memberships that deal each image's `truth` out over `per_choice` kinds for every choice.

    Each kind gets a random taste for cells, so that images with the same votes start together. With
    `by_ease` the kinds also run from a choice's most disputed images to its clearest.
    """
    images, choices = truth.shape
    taste = np.random.default_rng(seed).normal(size=(len(cells.worker), choices * per_choice))
    scores = cells.cast @ taste
    scores /= np.sqrt(np.diff(cells.cast.indptr))[:, None]
    scores = scores.reshape(-1, per_choice)
    if by_ease:
        weight = truth / (truth.sum(axis=0) + 1e-9)
        ease = cells.shares - (weight * cells.shares).sum(axis=0)
        ease /= np.sqrt((weight * ease**2).sum(axis=0)) + 0.05
        scores += ease.reshape(-1, 1) * np.linspace(-1, 1, per_choice)
    return (softmax(scores) * truth.reshape(-1, 1)).reshape(images, -1)


def fit(
    cells: Cells,
    member: Floats,
    shrinkage: float,
    rounds: int,
    *,
    shift: Floats | None = None,
    labels: Labels | None = None,
    after: Kinds | None = None,
) -> Kinds:
    """Up to `rounds` of EM from `member`, and from the workers of `after` if given.

    `shift` is further evidence, as log-odds over images × choices.
    """
    workers, choices = cells.habits.shape
    per_choice = member.shape[1] // choices
    choice = np.repeat(np.arange(choices), per_choice)
    ability, bias = (after.ability, after.bias) if after else (np.zeros(workers), np.ones((workers, choices)))
    anchor = (1 + ANCHOR * np.einsum("ik->k", cells.shares)[choice]) / per_choice
    usual_levels = LEVEL_PRIOR * (cells.by_level.sum(axis=1)[:, None] + 1e-9) / len(member)
    if shift is not None:
        shift = shift[:, choice]
    if labels is not None:
        agrees = (1 - EXPERT_SLIP) * (labels.choices[:, None] == choice) + EXPERT_SLIP / choices
        member = member.copy()
        member[labels.images] = normalised((member[labels.images] + 1e-3) * agrees)

    done, converged = 0, False
    while done < rounds and not converged:
        seen = cells.cast.T @ member
        totals = cells.by_worker @ seen
        ability, bias, smoothed = _expect(cells, seen, totals, choice, ability, bias)
        smoothed *= shrinkage
        smoothed += seen
        # Where disputed images were sent out for more votes, the number of votes tells of the kind.
        levels = cells.by_level @ member
        sizes = levels.sum(axis=0)
        prior = np.log((sizes + anchor) * (levels + usual_levels) / (sizes + LEVEL_PRIOR))

        scores = cells.cast @ np.log(smoothed / (totals + shrinkage)[cells.worker])
        scores += prior.take(cells.level, axis=0) if len(prior) > 1 else prior
        if shift is not None:
            scores += shift
        if labels is not None:
            scores[labels.images] += np.log(agrees)
        before, member = member, softmax(scores)
        done += 1
        converged = done % 3 == 0 and bool(np.abs(member - before).sum() < TOLERANCE * len(member))

    # `held_out` takes an image's memberships back out of these counts, so they must be the last ones.
    smoothed -= seen
    seen = cells.cast.T @ member
    return Kinds(choice, shrinkage, member, ability, bias, seen, smoothed + seen, prior, done, converged)


def _expect(
    cells: Cells, seen: Floats, totals: Floats, choice: Ints, ability: Floats, bias: Floats
) -> tuple[Floats, Floats, Floats]:
    """One step toward the likeliest abilities and biases, and the answers that they predict (cells × kinds)."""
    choices = bias.shape[1]
    own = np.eye(choices)[:, choice]
    # A few pseudo-votes keep an empty kind leaning toward its own choice.
    crowd = cells.by_choice @ seen + (1 + 3 * own) / choices
    crowd /= crowd.sum(axis=0)
    crowd_own = (crowd * own).sum(axis=0)
    is_own = cells.choice[:, None] == choice

    def odds() -> tuple[Floats, Floats]:
        """Workers × kinds: the weight of the kind's own choice, and of all choices."""
        unskilled = bias[:, choice] * crowd_own
        skilled = unskilled * np.exp(ability)[:, None]
        return skilled, bias @ crowd - unskilled + skilled

    # A bounded Newton step on ability, under a standard normal prior.
    right = np.divide(*odds())
    hits = cells.by_worker @ np.einsum("ck,ck->c", seen, is_own)
    slope = hits - np.einsum("wk,wk->w", totals, right) - ability
    ability = ability + (slope / (np.einsum("wk,wk->w", totals * right, 1 - right) + 1)).clip(-0.5, 0.5)

    # Proportional fitting of bias, so that each worker is expected to use each choice as often as they do.
    exposure = totals / odds()[1]
    unbiased = exposure @ crowd.T + np.expm1(ability)[:, None] * (exposure @ (crowd * own).T)
    bias = (cells.habits + BIAS_PRIOR) / (unbiased + BIAS_PRIOR)

    expected = crowd[cells.choice] * bias[cells.worker, cells.choice][:, None]
    np.multiply(expected, np.exp(ability)[cells.worker, None], out=expected, where=is_own)
    expected /= odds()[1][cells.worker]
    return ability, bias, expected


def held_out(cells: Cells, kinds: Kinds, images: Ints, shift: Floats | None = None) -> Floats:
    """The memberships of images that `kinds` was fitted to, by workers' counts with each image taken out."""
    cast = cells.cast[images]
    own = np.repeat(kinds.member[images], np.diff(cast.indptr), axis=0)
    totals = (cells.by_worker @ kinds.seen + kinds.shrinkage)[cells.worker[cast.indices]]
    answers = np.maximum(kinds.smoothed[cast.indices] - own, 1e-12) / (totals - own)
    scores = np.add.reduceat(np.log(answers), cast.indptr[:-1]) + kinds.prior[cells.level[images]]
    if shift is not None:
        scores += shift[images][:, kinds.choice]
    return softmax(scores)


def likelihood(cells: Cells, kinds: Kinds) -> Floats:
    """The log-likelihood of each image's votes, given how many there are."""
    prior = kinds.prior - np.logaddexp.reduce(kinds.prior, axis=1, keepdims=True)
    return np.logaddexp.reduce(cells.cast @ np.log(kinds.answers(cells)) + prior[cells.level], axis=1)
