"""The plain model for many choices, at a cost that follows the votes and not the choices.

An image's *candidates* are the few choices that anything speaks for, and only those are weighed one by one.
With many choices most counts are of a single vote, so each vote is judged by counts with its own image taken
out. A worker's answers to a choice are shrunk toward their accuracy and the choice's ease, and their mistakes
toward the crowd's mistakes on that choice and toward their own favourite answers, half and half.
"""

import numpy as np

from aggregation.methods.auto import priors
from aggregation.methods.auto.mixture import TOLERANCE
from aggregation.methods.auto.priors import Labels
from aggregation.methods.cells import Cells
from aggregation.numerics import blocks, numbered, rank_in_group, sums
from aggregation.votes import Floats, Ints, Votes

#: The most candidates that an image gets from its votes, and from other evidence.
VOTED, SUGGESTED = 16, 3
MOST_ROUNDS = 36


class ManyChoices:
    """Used as the plain `Mixture` is."""

    def __init__(self, cells: Cells) -> None:
        self.cells, self.rounds, self.converged = cells, 0, False
        #: Images × choices.
        self.truth: Floats = cells.votes.counts / cells.votes.sizes[:, None]

    def fit(
        self, rounds: int, checked: Floats, shift: Floats | None = None, labels: Labels | None = None
    ) -> None:
        votes = self.cells.votes
        images, choices = votes.counts.shape
        self.image, self.choice = image, choice = _candidates(votes, shift, labels)
        pairs = _Pairs(self.cells, checked, image, choice)
        odds, told = _odds(votes, shift), np.zeros(len(image))
        if labels is not None:
            said = np.full(images, -1)
            said[labels.images] = labels.choices
            told[said[image] == choice] = np.log1p((1 / priors.EXPERT_SLIP - 1) * choices)
        belief = self.truth[image, choice]
        del self.truth
        for _ in range(min(rounds, MOST_ROUNDS)):
            sizes = sums(choice, belief * checked[image], choices)
            sizes += self.cells.guesses * (1 + priors.PREVALENCE * images)
            self.prevalence = sizes / sizes.sum()
            #: How much likelier each candidate makes its image's votes than any other choice does.
            self.log_ratio, self.accuracy = pairs.weigh(belief)
            prior = self.prevalence[choice] * odds[image, choice]
            whole = 1.0 if shift is None else odds @ self.prevalence
            weight, rest = _scaled(image, self.log_ratio + told, images)
            weight *= prior
            rest *= np.maximum(whole - sums(image, prior, images), 0)
            # Images that vouch for each other can swap sides for ever, unless each goes only part of the way.
            step = 0.7 * (weight / (sums(image, weight, images) + rest)[image] - belief)
            belief += step
            self.rounds += 1
            self.converged = bool(np.abs(step).sum() < TOLERANCE * images)
            if self.converged:
                break
        self.truth = self._posterior(odds, self.log_ratio + told)

    def usual(self) -> Floats:
        return self.accuracy

    def held_out(self, shift: Floats | None, images: Ints | slice = slice(None)) -> Floats:
        return self._posterior(_odds(self.cells.votes, shift), self.log_ratio)[images, None]

    def _posterior(self, odds: Floats, log_ratio: Floats) -> Floats:
        weight, rest = _scaled(self.image, log_ratio, len(odds))
        truth = odds * self.prevalence
        weight *= truth[self.image, self.choice]
        truth *= rest[:, None]
        truth[self.image, self.choice] = weight
        truth /= truth.sum(axis=1, keepdims=True)
        return truth


def _candidates(votes: Votes, shift: Floats | None, labels: Labels | None) -> tuple[Ints, Ints]:
    """Images and choices, sorted by both."""
    choices = len(votes.choices)
    places, counts = np.unique(votes.places, return_counts=True)
    places = places[np.lexsort((-counts, places // choices))]
    found = [places[rank_in_group(places // choices) < VOTED]]
    if shift is not None:
        for rows in blocks(*shift.shape):
            likeliest = np.argpartition(shift[rows], -SUGGESTED, axis=1)[:, -SUGGESTED:]
            spoken_for = np.take_along_axis(shift[rows], likeliest, axis=1) > 0
            found.append((np.arange(len(shift))[rows, None] * choices + likeliest)[spoken_for])
    if labels is not None:
        found.append(labels.images.astype(np.int64) * choices + labels.choices)
    return np.divmod(np.unique(np.concatenate(found)), choices)


def _odds(votes: Votes, shift: Floats | None) -> Floats:
    if shift is None:
        return np.broadcast_to(1.0, votes.counts.shape)
    odds = np.subtract(shift, shift.max(axis=1, keepdims=True), dtype=np.float64)
    return np.exp(odds.clip(min=-200, out=odds), out=odds)


def _scaled(image: Ints, log_ratio: Floats, images: int) -> tuple[Floats, Floats]:
    """The candidates' likelihoods and each image's other choices', scaled so that none is above 1."""
    top = np.zeros(images)
    np.maximum.at(top, image, log_ratio)
    return np.exp(log_ratio - top[image]), np.exp(-top)


class _Pairs:
    """Every vote beside each candidate of its image."""

    def __init__(self, cells: Cells, checked: Floats, image: Ints, choice: Ints) -> None:
        votes, choices = cells.votes, len(cells.votes.choices)
        starts = np.searchsorted(image, np.arange(len(votes.images) + 1))
        sizes = np.diff(starts)[votes.image]
        self.votes, self.checked = votes, checked[votes.image]
        self.vote = np.repeat(np.arange(len(votes)), sizes)
        first = starts[votes.image] - (np.cumsum(sizes) - sizes)
        self.candidate = np.arange(len(self.vote)) + first[self.vote]
        self.truth, said = choice[self.candidate], votes.choice[self.vote]
        self.right = self.truth == said
        self.guesses = cells.guesses

        worker = votes.worker.astype(np.int64)
        self.worker_truth = numbered(worker[self.vote] * choices + self.truth)
        self.worker_truth_vote = numbered(self.worker_truth * choices + said)
        self.worker_vote = numbered(worker * choices + votes.choice)
        self.truth_vote = numbered(self.truth * choices + said)
        self.candidate_vote = numbered(self.candidate * choices + said)

    def weigh(self, belief: Floats) -> tuple[Floats, Floats]:
        """Each candidate's log-likelihood ratio against the other choices, and each vote's worker's accuracy."""
        votes, vote = self.votes, self.vote
        seen = belief[self.candidate] * self.checked[vote]
        hit, miss = seen * self.right, seen * ~self.right
        hits = sums(vote, hit, len(votes))
        misses = self.checked - hits

        def of_other_images(group: Ints, own: Ints, values: Floats) -> Floats:
            return np.maximum(sums(group, values)[group] - sums(own, values)[own], 0)

        usual = priors.KNOWS + (1 - priors.KNOWS) * self.guesses @ self.guesses
        crowd = _shrunk(hits.sum(), self.checked.sum(), usual, priors.CROWD)
        accuracy = _shrunk(
            _others(votes.worker, hits), _others(votes.worker, self.checked), crowd, priors.CROWD
        )
        choice_hits, choice_misses = (
            of_other_images(self.truth, self.candidate, part) for part in (hit, miss)
        )
        ease = _shrunk(choice_hits, choice_hits + choice_misses, crowd, priors.ANSWERS)
        odds = (accuracy / (1 - accuracy))[vote] * ease / (1 - ease) * (1 - crowd) / crowd

        common = self.guesses[votes.choice]
        favourite = _shrunk(
            _others(self.worker_vote, misses), _others(votes.worker, misses), common, priors.ANSWERS
        )
        alike = of_other_images(self.truth_vote, self.candidate_vote, miss)
        mistake = (_shrunk(alike, choice_misses, common[vote], priors.ANSWERS) + favourite[vote]) / 2
        expected = (odds * self.right + mistake) / (odds + 1)
        answer = _shrunk(
            _others(self.worker_truth_vote, seen),
            _others(self.worker_truth, seen),
            expected,
            2 * priors.ANSWERS,
        )
        otherwise = (1 - accuracy) * (common + favourite) / 2
        return sums(self.candidate, np.log(answer / otherwise[vote])), accuracy


def _others(group: Ints, values: Floats) -> Floats:
    """For each value, the sum of the others in its group."""
    return np.maximum(sums(group, values)[group] - values, 0)


def _shrunk(part: Floats, whole: Floats, toward: Floats, pseudo_votes: float) -> Floats:
    return (part + pseudo_votes * toward) / (whole + pseudo_votes)
