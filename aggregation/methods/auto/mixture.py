"""A mixture over kinds of image, fitted by EM.

Each image is of one kind, and each kind starts under one choice. Each worker answers each kind in a way of
their own, shrunk toward what the crowd's answers to the kind and the worker's ability and bias predict:

    expected(vote | worker, kind) ∝ crowd[vote, kind] · bias[worker, vote] · exp(ability[worker])^(vote = choice)

With one kind per choice this is Dawid-Skene with a learned prior, which we call the plain model.

Restarts run side by side, since on a small synset NumPy's calls cost more than their arithmetic. So arrays here
end in restarts × kinds.
"""

from typing import Any

import numpy as np

from aggregation.methods.auto import priors
from aggregation.methods.auto.priors import Labels
from aggregation.methods.cells import Cells
from aggregation.numerics import normalised, softmax
from aggregation.votes import Floats, Ints

#: EM has converged once a round moves an image's memberships by less than this, on average.
TOLERANCE = 1e-4


class Mixture:
    def __init__(self, cells: Cells, member: Floats, shrinkage: Any) -> None:
        """EM starts from `member`, images × restarts × kinds. `shrinkage` has a number for each restart."""
        _, restarts, kinds = member.shape
        workers, choices = len(cells.votes.workers), len(cells.votes.choices)
        self.cells, self.member = cells, member
        self.shrinkage = np.asarray(shrinkage, member.dtype).reshape(-1, 1)
        self.cast = cells.cast.astype(member.dtype, copy=False)
        #: The choice that each kind started under.
        self.choice = np.repeat(np.arange(choices), kinds // choices)
        self.ability = np.zeros((restarts, workers), member.dtype)
        self.bias = np.ones((restarts, workers, choices), member.dtype)
        #: Whether an image's number of votes is evidence of its kind.
        self.heeds_sizes = True
        self.rounds, self.converged = 0, False

    @property
    def truth(self) -> Floats:
        """Of the plain model: images × choices."""
        return self.member[:, 0]

    def fit(
        self, rounds: int, checked: Floats, shift: Floats | None = None, labels: Labels | None = None
    ) -> None:
        """Go on for up to so many rounds. `checked` is how much each image teaches (in each restart), and
        `shift` is further evidence, as log-odds over images × choices."""
        member, cells = self.member, self.cells
        self.checked = checked = checked.reshape(len(member), -1, 1).astype(member.dtype)
        weight = None if (checked == 1).all() else np.broadcast_to(checked, member.shape).copy()
        if labels is not None:
            said = labels.likelihood(len(cells.votes.choices))[:, None, self.choice]
            member[labels.images] = normalised((member[labels.images] + 1e-3) * said)
        for done in range(1, rounds + 1):
            self._learn(member if weight is None else member * weight)
            scores = self._scores(shift)
            if labels is not None:
                scores[labels.images] += np.log(said)
            before, member = member, softmax(scores)
            self.rounds += 1
            if done % 3 == 0:
                self.converged = bool(np.abs(member - before).sum() < TOLERANCE * member[:, :, 0].size)
                if self.converged:
                    break
        self.member = member
        # `held_out` takes an image's memberships back out of the counts, so they must be the last ones.
        self._learn(member if weight is None else member * weight)

    def _learn(self, member: Floats) -> None:
        """The M-step."""
        cells = self.cells
        #: By cell: the votes seen, and the same with the pseudo-votes. By worker: their sum.
        self.seen = _times(self.cast.T, member)
        totals = _times(cells.by_worker, self.seen)
        self.smoothed = self.seen + self.shrinkage * self._expected(totals)
        self.totals = totals + self.shrinkage

        # Where disputed images were sent out for more votes, the number of votes tells of the kind.
        levels = _times(cells.by_level, member) + 1e-9
        if not self.heeds_sizes:
            levels = levels.sum(axis=0, keepdims=True)
        sizes = levels.sum(axis=0)
        images = sizes.sum(axis=1, keepdims=True)
        per_choice = len(self.choice) // self.bias.shape[2]
        anchor = (1 + priors.PREVALENCE * cells.share_sums[self.choice]) / per_choice
        drawn = (normalised(levels) * images + priors.VOTES_DRAWN) / (sizes + priors.VOTES_DRAWN)
        #: By level: the log of each kind's prior.
        self.prior = np.log(normalised((sizes + anchor) * drawn)).astype(member.dtype)

    def _expected(self, totals: Floats) -> Floats:
        """Take one step toward the likeliest abilities and biases, and give the answers that they predict."""
        cells, ones = self.cells, np.ones(len(self.choice), totals.dtype)
        totals = np.ascontiguousarray(totals.transpose(1, 0, 2))
        is_own = np.eye(self.bias.shape[2], dtype=totals.dtype)[:, self.choice]
        crowd = _times(cells.by_choice, self.seen).transpose(1, 0, 2)
        crowd += priors.CROWD * (priors.KNOWS * is_own + (1 - priors.KNOWS) * cells.guesses[:, None])
        crowd /= crowd.sum(axis=1, keepdims=True)
        own, other = crowd * is_own, crowd * (1 - is_own)

        # A bounded Newton step on ability, under its normal prior.
        to_own, to_other = self.bias @ own, self.bias @ other
        right = to_own * np.exp(self.ability)[:, :, None]
        right /= right + to_other
        hits = cells.by_worker @ np.einsum("cfk,ck->cf", self.seen, is_own[cells.choice])
        slope = hits.T - (totals * right) @ ones - self.ability * priors.ABILITY
        self.ability += (slope / ((totals * right * (1 - right)) @ ones + priors.ABILITY)).clip(-0.5, 0.5)
        skill = np.exp(self.ability)[:, :, None]

        # Proportional fitting of bias, so that each worker is expected to use each choice as often as they do.
        exposure = totals / (to_own * skill + to_other)
        self.bias.fill(priors.BIAS)
        self.bias[:, cells.worker, cells.choice] += (self.seen @ ones).T
        self.bias /= exposure @ other.swapaxes(1, 2) + skill * (exposure @ own.swapaxes(1, 2)) + priors.BIAS

        expected = own.take(cells.choice, axis=1) * skill.take(cells.worker, axis=1)
        expected += other.take(cells.choice, axis=1)
        expected *= self.bias[:, cells.worker, cells.choice, None]
        expected /= ((self.bias @ own) * skill + self.bias @ other).take(cells.worker, axis=1)
        return expected.transpose(1, 0, 2)

    def answers(self) -> Floats:
        """By cell: the chance that the cell's worker gives its choice to an image of the kind."""
        return self.smoothed / self.totals.take(self.cells.worker, axis=0)

    def _scores(self, shift: Floats | None) -> Floats:
        """By image: the log of the chance of the kind and the votes."""
        scores = _times(self.cast, np.log(self.answers()))
        scores += self.prior.take(self.cells.level, axis=0) if len(self.prior) > 1 else self.prior
        if shift is not None:
            scores += shift[:, None, self.choice]
        return scores

    def likelihood(self, images: Ints) -> Floats:
        """Images × restarts: the log-likelihood of their votes."""
        scores = self._scores(None)[images]
        top = scores.max(axis=2)
        return top + np.log(np.einsum("ifk->if", np.exp(scores - top[:, :, None])))

    def held_out(self, shift: Floats | None, images: Ints | slice = slice(None)) -> Floats:
        """The images' memberships without their labels, by workers' counts with each image taken out."""
        cast = self.cast[images]
        own = np.repeat(self.member[images] * self.checked[images], np.diff(cast.indptr), axis=0)
        answers = np.maximum(self.smoothed[cast.indices] - own, 1e-12)
        answers /= self.totals[self.cells.worker[cast.indices]] - own
        scores = np.add.reduceat(np.log(answers, out=answers), cast.indptr[:-1])
        scores += self.prior[self.cells.level[images] * self.heeds_sizes]
        if shift is not None:
            scores += shift[images][:, None, self.choice]
        return softmax(scores)

    def usual(self) -> Floats:
        """Of the plain model: for each vote, the chance that its worker gets an image like that one right."""
        cells, votes = self.cells, self.cells.votes
        recall = np.zeros(self.bias.shape[1:])
        recall[cells.worker, cells.choice] = self.answers()[np.arange(len(cells.choice)), 0, cells.choice]
        return np.einsum("vk,vk->v", self.truth[votes.image], recall[votes.worker])


def deal(cells: Cells, truth: Floats, restarts: int, per_choice: int) -> Floats:
    """Memberships that deal each image's `truth` out over so many kinds for every choice.

    Each kind gets a random taste for cells, so that images with the same votes start together. In every other
    restart the kinds also run from a choice's most disputed images to its clearest.
    """
    images, choices = truth.shape
    taste = np.random.default_rng(0).normal(size=(len(cells.worker), restarts * choices * per_choice))
    scores = cells.cast.astype(np.float32) @ taste.astype(np.float32)
    scores /= np.sqrt(cells.votes.sizes)[:, None]
    scores = scores.reshape(images, restarts, choices, per_choice)
    weight = truth / (truth.sum(axis=0) + 1e-9)
    ease = cells.shares - (weight * cells.shares).sum(axis=0)
    ease /= np.sqrt((weight * ease**2).sum(axis=0)) + 0.05
    scores[:, ::2] += ease[:, None, :, None] * np.linspace(-1, 1, per_choice)
    member = softmax(scores)
    member *= truth[:, None, :, None]
    return member.reshape(images, restarts, -1)


def _times(matrix: Any, array: Floats) -> Floats:
    """A sparse matrix times an array of rows × restarts × kinds."""
    columns = array.reshape(len(array), -1)
    # SciPy is faster with two vectors than with one matrix of two columns.
    product = (
        matrix @ columns if columns.shape[1] > 2 else np.column_stack([matrix @ one for one in columns.T])
    )
    return product.reshape(-1, *array.shape[1:])
