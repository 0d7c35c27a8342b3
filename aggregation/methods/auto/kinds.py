"""A mixture over kinds of image, fitted by EM.

Each image is of one kind, and each kind starts under one choice. Each worker answers each kind in a way of
their own, shrunk toward what the crowd's answers to the kind and the worker's ability and bias predict:

    expected(vote | worker, kind) ∝ crowd[vote, kind] · bias[worker, vote] · exp(ability[worker])^(vote = choice)

With one kind per choice this is Dawid-Skene with a learned prior, which we call the plain model.

On a small synset NumPy's calls cost more than their arithmetic, so several fits run side by side: arrays here
have an axis of fits before that of kinds.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from aggregation.methods.auto.beliefs import EXPERT_SLIP, KNOWS, Labels, guesses
from aggregation.methods.cells import Cells, softmax
from aggregation.votes import Floats, Ints

#: Pseudo-votes that hold a worker's bias near none.
BIAS_PRIOR = 2.0
#: Pseudo-votes that hold the crowd's answers to a kind near what `KNOWS` predicts.
CROWD_PRIOR = 2.5
#: Each choice's share of the votes counts toward its prevalence as if for this share of the images. Without
#: it, sparse votes let one choice swallow another.
ANCHOR = 0.3
#: Pseudo-images that hold each kind's numbers of votes near those of all images.
LEVEL_PRIOR = 300.0
#: EM has converged once a round moves an image's memberships by less than this, on average.
TOLERANCE = 1e-4
#: Fits run side by side while their arrays hold about this many numbers, which stay in the processor's cache.
SIDE_BY_SIDE = 60_000


@dataclass(frozen=True, eq=False)
class Kinds:
    cells: Cells
    #: The choice that each kind started under.
    choice: Ints
    #: How many pseudo-votes the expected answers count for, per worker and kind.
    shrinkage: float
    #: How much each image counted in learning the workers.
    checked: Floats
    labels: Labels | None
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

    def answers(self) -> Floats:
        """Cells × kinds: the chance that the cell's worker gives its choice to an image of the kind."""
        return self.smoothed / ((self.cells.by_worker @ self.seen) + self.shrinkage)[self.cells.worker]

    def usual(self) -> Floats:
        """For each vote, the chance that its worker gets an image like that one right."""
        cells, votes = self.cells, self.cells.votes
        recall = np.zeros(self.bias.shape)
        recall[cells.worker, cells.choice] = self.answers()[np.arange(len(cells.choice)), cells.choice]
        usual = np.zeros(len(votes))
        for truth, of_workers in zip(self.member.T, recall.T, strict=True):
            usual += truth[votes.image] * of_workers[votes.worker]
        return usual

    def resumed(self, shrinkage: float | None = None) -> "Start":
        return Start(self.member, shrinkage or self.shrinkage, self.checked, self)

    def refit(self, rounds: int, shift: Floats | None, checked: Floats | None = None) -> "Kinds":
        start = Start(self.member, self.shrinkage, self.checked if checked is None else checked, self)
        return fit(self.cells, [start], rounds, shift=shift, labels=self.labels)[0]

    def held_out(self, shift: Floats | None, images: Ints | slice = slice(None)) -> Floats:
        """The memberships of images, by workers' counts with each image taken out."""
        cells = self.cells
        cast = cells.cast[images]
        own = np.repeat(self.member[images] * self.checked[images, None], np.diff(cast.indptr), axis=0)
        answers = np.maximum(self.smoothed[cast.indices] - own, 1e-12)
        own -= (cells.by_worker @ self.seen + self.shrinkage)[cells.worker[cast.indices]]
        answers /= np.negative(own, out=own)
        scores = np.add.reduceat(np.log(answers, out=answers), cast.indptr[:-1])
        scores += self.prior[cells.level[images]]
        if shift is not None:
            scores += shift[images][:, self.choice]
        return softmax(scores)

    def likelihood(self, images: Ints) -> Floats:
        """The log-likelihood of each of these images' votes, given how many there are."""
        prior = self.prior - np.logaddexp.reduce(self.prior, axis=1, keepdims=True)
        scores = (self.cells.cast @ np.log(self.answers()))[images] + prior[self.cells.level[images]]
        top = scores.max(axis=1)
        return top + np.log(np.exp(scores - top[:, None]).sum(axis=1))


class Start(NamedTuple):
    """Where a fit begins. See `Kinds`."""

    member: Floats
    shrinkage: float
    checked: Floats
    #: A fit whose workers to go on from.
    after: Kinds | None = None


def deal(cells: Cells, truth: Floats, per_choice: int, seed: int, by_ease: bool) -> Floats:
    """Memberships that deal each image's `truth` out over `per_choice` kinds for every choice.

    Each kind gets a random taste for cells, so that images with the same votes start together. With
    `by_ease` the kinds also run from a choice's most disputed images to its clearest.
    """
    images, choices = truth.shape
    taste = np.random.default_rng(seed).normal(size=(len(cells.worker), choices * per_choice))
    scores = cells.cast @ taste
    scores /= np.sqrt(cells.votes.sizes)[:, None]
    scores = scores.reshape(-1, per_choice)
    if by_ease:
        weight = truth / (truth.sum(axis=0) + 1e-9)
        ease = cells.shares - (weight * cells.shares).sum(axis=0)
        ease /= np.sqrt((weight * ease**2).sum(axis=0)) + 0.05
        scores += ease.reshape(-1, 1) * np.linspace(-1, 1, per_choice)
    return (softmax(scores) * truth.reshape(-1, 1)).reshape(images, -1)


def fit(
    cells: Cells,
    starts: Sequence[Start],
    rounds: int,
    *,
    shift: Floats | None = None,
    labels: Labels | None = None,
) -> list[Kinds]:
    """Up to `rounds` of EM from each start. `shift` is further evidence, as log-odds over images × choices."""
    widths = [start.member.shape[1] for start in starts]
    fits: dict[int, Kinds] = {}
    for width, group in groupby(sorted(range(len(starts)), key=widths.__getitem__), widths.__getitem__):
        alike, most = list(group), max(1, SIDE_BY_SIDE // (width * max(cells.cast.shape)))
        for batch in (alike[first : first + most] for first in range(0, len(alike), most)):
            fitted = _fit_side_by_side(cells, [starts[index] for index in batch], rounds, shift, labels)
            fits.update(zip(batch, fitted, strict=True))
    return [fits[index] for index in range(len(starts))]


def _fit_side_by_side(
    cells: Cells, starts: Sequence[Start], rounds: int, shift: Floats | None, labels: Labels | None
) -> list[Kinds]:
    member: Floats = np.stack([start.member for start in starts], axis=1, dtype=cells.cast.dtype)
    images, count, kinds = member.shape
    choices = len(cells.votes.choices)
    choice = np.repeat(np.arange(choices), kinds // choices)
    shrinkage = np.array([start.shrinkage for start in starts], dtype=float)[:, None]
    checked = np.stack([start.checked for start in starts], axis=1)
    workers = _Workers(cells, starts, choice, cells.gather @ checked)
    counted = (
        None if (checked == 1).all() else np.repeat(checked[:, :, None].astype(member.dtype), kinds, axis=2)
    )
    anchor = (1 + ANCHOR * np.einsum("ik->k", cells.shares)[choice]) * choices / kinds
    usual_levels = LEVEL_PRIOR * (cells.by_level @ checked + 1e-9)[:, :, None]
    usual_levels /= checked.sum(axis=0)[:, None] + 1e-9
    if shift is not None:
        shift = shift[:, None, choice]
    if labels is not None:
        agrees = (1 - EXPERT_SLIP) * (labels.choices[:, None, None] == choice) + EXPERT_SLIP / choices
        nudged = (member[labels.images] + 1e-3) * agrees
        member[labels.images] = nudged / nudged.sum(axis=2, keepdims=True)

    done, converged = 0, np.zeros(count, dtype=bool)
    while done < rounds and not converged.all():
        learned_from = member if counted is None else member * counted
        seen: Floats = _times(cells.gather, learned_from).astype(np.float64, copy=False)
        totals = _times(cells.by_worker, seen)
        expected = workers.update(seen, totals)
        expected *= shrinkage
        # Where disputed images were sent out for more votes, the number of votes tells of the kind.
        levels = _times(cells.by_level, learned_from)
        sizes = levels.sum(axis=0)
        prior = np.log(
            (sizes + anchor)
            * (levels + usual_levels)
            / (
                levels.sum(axis=2, keepdims=True) * sizes / (sizes.sum(axis=1, keepdims=True) + 1e-9)
                + usual_levels
            )
        )

        seen += expected
        seen /= (totals + shrinkage).take(cells.worker, axis=0)
        scores = _times(cells.cast, np.log(seen.astype(member.dtype, copy=False)))
        prior = prior.astype(member.dtype, copy=False)
        scores += prior.take(cells.level, axis=0) if len(prior) > 1 else prior
        if shift is not None:
            scores += shift
        if labels is not None:
            scores[labels.images] += np.log(agrees)
        before, member = member, softmax(scores.reshape(-1, kinds)).reshape(images, count, kinds)
        done += 1
        if done % 3 == 0:
            converged = np.einsum("ifk->f", np.abs(member - before)) < TOLERANCE * images

    # `held_out` takes an image's memberships back out of these counts, so they must be the last ones.
    seen = _times(cells.gather, member if counted is None else member * counted)
    return [
        Kinds(
            cells,
            choice,
            start.shrinkage,
            start.checked,
            labels,
            np.ascontiguousarray(member[:, index]),
            workers.ability[index],
            workers.bias[index],
            np.ascontiguousarray(seen[:, index]),
            seen[:, index] + expected[:, index],
            prior[:, index],
            done,
            bool(converged[index]),
        )
        for index, start in enumerate(starts)
    ]


def _times(matrix: Any, array: Floats) -> Floats:
    """A sparse matrix times an array of rows × fits × kinds."""
    return (matrix @ array.reshape(len(array), -1)).reshape(-1, *array.shape[1:])


class _Workers:
    """Abilities (fits × workers) and biases (fits × workers × choices), as EM moves them."""

    def __init__(self, cells: Cells, starts: Sequence[Start], choice: Ints, habits: Floats) -> None:
        workers, choices = len(cells.votes.workers), len(cells.votes.choices)
        self.cells = cells
        self.ability = np.stack([s.after.ability if s.after else np.zeros(workers) for s in starts])
        self.bias = np.stack([s.after.bias if s.after else np.ones((workers, choices)) for s in starts])
        self.habits = np.full(self.bias.shape, BIAS_PRIOR)
        self.habits[:, cells.worker, cells.choice] += habits.T
        #: Choices × kinds, and cells × kinds: 1 where the choice is the one that the kind started under.
        self.own = np.eye(choices)[:, choice]
        self.is_own = self.own[cells.choice]
        self.prior = CROWD_PRIOR * (KNOWS * self.own + (1 - KNOWS) * guesses(cells.votes)[:, None])

    def update(self, seen: Floats, totals: Floats) -> Floats:
        """One step toward the likeliest abilities and biases. Gives the answers that they predict, like `seen`."""
        cells, ones = self.cells, np.ones(seen.shape[2])
        totals = np.ascontiguousarray(totals.transpose(1, 0, 2))
        crowd = _times(cells.by_choice, seen).transpose(1, 0, 2) + self.prior
        crowd /= crowd.sum(axis=1, keepdims=True)
        crowd_own = crowd * self.own
        crowd_other = crowd - crowd_own

        # A bounded Newton step on ability, under a standard normal prior.
        own, other = self.bias @ crowd_own, self.bias @ crowd_other
        right = own * np.exp(self.ability)[:, :, None]
        right /= right + other
        hits = cells.by_worker @ np.einsum("cfk,ck->cf", seen, self.is_own)
        expected_hits = totals * right
        slope = hits.T - expected_hits @ ones - self.ability
        self.ability = self.ability + (slope / ((expected_hits * (1 - right)) @ ones + 1)).clip(-0.5, 0.5)
        skill = np.exp(self.ability)[:, :, None]

        # Proportional fitting of bias, so that each worker is expected to use each choice as often as they do.
        exposure = totals / (own * skill + other)
        unbiased = exposure @ crowd_other.transpose(0, 2, 1) + skill * (
            exposure @ crowd_own.transpose(0, 2, 1)
        )
        self.bias = self.habits / (unbiased + BIAS_PRIOR)

        whole = (self.bias @ crowd_own) * skill + self.bias @ crowd_other
        expected = crowd_own.take(cells.choice, axis=1) * skill.take(cells.worker, axis=1)
        expected += crowd_other.take(cells.choice, axis=1)
        expected *= self.bias[:, cells.worker, cells.choice, None]
        expected /= whole.take(cells.worker, axis=1)
        return np.ascontiguousarray(expected.transpose(1, 0, 2))
