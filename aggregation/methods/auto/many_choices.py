"""The plain model for many choices, at a cost that follows the votes and not the choices.

An image's *candidates* are the few choices that anything speaks for, and only those are weighed one by one.
With many choices most counts are of a single vote, so each vote is judged by counts with its own image taken
out. A worker's answers to a choice are shrunk toward their accuracy and the choice's ease, and their mistakes
toward the crowd's mistakes on that choice and toward their own favourite answers, half and half.
"""

from dataclasses import dataclass

import numpy as np

from aggregation.methods.auto.beliefs import EXPERT_SLIP, KNOWS, Labels, guesses
from aggregation.methods.weighted import sums
from aggregation.votes import Floats, Ints, Votes

#: The most candidates that an image gets from its votes, and from other evidence.
VOTED, SUGGESTED = 16, 3
#: Pseudo-votes toward the level above: for a worker's answers to one choice, for any one accuracy, and for
#: any one pattern of mistakes.
ANSWERS_PRIOR, ACCURACY_PRIOR, MISTAKES_PRIOR = 32.0, 4.0, 16.0
TOLERANCE = 1e-4


@dataclass(frozen=True, eq=False)
class ManyChoices:
    """Used as `kinds.Kinds` is."""

    votes: Votes
    checked: Floats
    labels: Labels | None
    #: Images × choices.
    member: Floats
    prevalence: Floats
    #: The candidates' images and choices, and how much likelier each makes the votes than any other choice does.
    image: Ints
    choice: Ints
    log_ratio: Floats
    #: Each vote's worker's accuracy.
    accuracy: Floats
    rounds: int
    converged: bool

    def usual(self) -> Floats:
        return self.accuracy

    def refit(self, rounds: int, shift: Floats | None, checked: Floats | None = None) -> "ManyChoices":
        checked = self.checked if checked is None else checked
        return fit(self.votes, checked, rounds, shift=shift, labels=self.labels, start=self.member)

    def held_out(self, shift: Floats | None) -> Floats:
        return _posterior(_odds(self.votes, shift), self.prevalence, self.image, self.choice, self.log_ratio)


def fit(
    votes: Votes,
    checked: Floats,
    rounds: int,
    *,
    shift: Floats | None = None,
    labels: Labels | None = None,
    start: Floats | None = None,
) -> ManyChoices:
    """Up to `rounds` of EM. `shift` is further evidence, as log-odds over images × choices."""
    images, choices = votes.counts.shape
    image, choice = _candidates(votes, shift, labels)
    pairs = _Pairs(votes, checked, image, choice)
    odds, told = _odds(votes, shift), np.zeros(len(image))
    if labels is not None:
        said = np.full(images, -1)
        said[labels.images] = labels.choices
        told[said[image] == choice] = np.log1p((1 / EXPERT_SLIP - 1) * choices)
    belief = votes.counts[image, choice] / votes.sizes[image] if start is None else start[image, choice]
    own_odds = 1.0 if shift is None else odds[image, choice]

    done, converged = 0, False
    while done < rounds and not converged:
        sizes = sums(choice, belief * checked[image], choices) + pairs.guesses * (1 + 0.3 * images)
        prevalence = sizes / sizes.sum()
        log_ratio, accuracy = pairs.weigh(belief)
        prior = prevalence[choice] * own_odds
        whole = 1.0 if shift is None else odds @ prevalence
        weight, rest = _scaled(image, log_ratio + told, images)
        weight *= prior
        rest *= np.maximum(whole - sums(image, prior, images), 0)
        before, belief = belief, weight / (sums(image, weight, images) + rest)[image]
        # Images that vouch for each other can swap sides for ever, unless each goes only part of the way.
        belief = 0.7 * belief + 0.3 * before
        done += 1
        converged = bool(np.abs(belief - before).sum() < TOLERANCE * images)
    member = _posterior(odds, prevalence, image, choice, log_ratio + told)
    return ManyChoices(
        votes, checked, labels, member, prevalence, image, choice, log_ratio, accuracy, done, converged
    )


def _candidates(votes: Votes, shift: Floats | None, labels: Labels | None) -> tuple[Ints, Ints]:
    """Images and choices, sorted by both."""
    images, choices = votes.counts.shape
    places, counts = np.unique(votes.image.astype(np.int64) * choices + votes.choice, return_counts=True)
    places = places[np.lexsort((-counts, places // choices))]
    rank = np.arange(len(places)) - np.searchsorted(places // choices, places // choices)
    found = [places[rank < VOTED]]
    if shift is not None:
        for rows in np.array_split(np.arange(images), 1 + shift.size // 1_000_000):
            likeliest = np.argpartition(shift[rows], -SUGGESTED, axis=1)[:, -SUGGESTED:]
            spoken_for = np.take_along_axis(shift[rows], likeliest, axis=1) > 0
            found.append((rows[:, None] * choices + likeliest)[spoken_for])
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


def _posterior(odds: Floats, prevalence: Floats, image: Ints, choice: Ints, log_ratio: Floats) -> Floats:
    weight, rest = _scaled(image, log_ratio, len(odds))
    member = odds * prevalence
    weight *= member[image, choice]
    member *= rest[:, None]
    member[image, choice] = weight
    member /= member.sum(axis=1, keepdims=True)
    return member


class _Pairs:
    """Every vote beside each candidate of its image."""

    def __init__(self, votes: Votes, checked: Floats, image: Ints, choice: Ints) -> None:
        choices = len(votes.choices)
        starts = np.searchsorted(image, np.arange(len(votes.images) + 1))
        sizes = np.diff(starts)[votes.image]
        self.votes, self.checked = votes, checked[votes.image]
        self.vote = np.repeat(np.arange(len(votes)), sizes)
        first = starts[votes.image] - (np.cumsum(sizes) - sizes)
        self.candidate = np.arange(len(self.vote)) + first[self.vote]
        self.truth, said = choice[self.candidate], votes.choice[self.vote]
        self.right = self.truth == said
        self.guesses = guesses(votes)

        worker = votes.worker.astype(np.int64)
        self.worker_truth = _numbered(worker[self.vote] * choices + self.truth)
        self.worker_truth_vote = _numbered(self.worker_truth * choices + said)
        self.worker_vote = _numbered(worker * choices + votes.choice)
        self.truth_vote = _numbered(self.truth * choices + said)
        self.candidate_vote = _numbered(self.candidate * choices + said)

    def weigh(self, belief: Floats) -> tuple[Floats, Floats]:
        """Each candidate's log-likelihood ratio against the other choices, and each vote's worker's accuracy."""
        votes, vote = self.votes, self.vote
        seen = belief[self.candidate] * self.checked[vote]
        hit, miss = seen * self.right, seen * ~self.right
        hits = sums(vote, hit, len(votes))
        misses = self.checked - hits

        def of_other_images(group: Ints, own: Ints, values: Floats) -> Floats:
            return np.maximum(sums(group, values)[group] - sums(own, values)[own], 0)

        usual = KNOWS + (1 - KNOWS) * self.guesses @ self.guesses
        crowd = _shrunk(hits.sum(), self.checked.sum(), usual, ACCURACY_PRIOR)
        accuracy = _shrunk(
            _others(votes.worker, hits), _others(votes.worker, self.checked), crowd, ACCURACY_PRIOR
        )
        choice_hits, choice_misses = (
            of_other_images(self.truth, self.candidate, part) for part in (hit, miss)
        )
        ease = _shrunk(choice_hits, choice_hits + choice_misses, crowd, 4 * ACCURACY_PRIOR)
        odds = (accuracy / (1 - accuracy))[vote] * ease / (1 - ease) * (1 - crowd) / crowd

        common = self.guesses[votes.choice]
        favourite = _shrunk(
            _others(self.worker_vote, misses), _others(votes.worker, misses), common, MISTAKES_PRIOR
        )
        alike = of_other_images(self.truth_vote, self.candidate_vote, miss)
        mistake = (_shrunk(alike, choice_misses, common[vote], MISTAKES_PRIOR) + favourite[vote]) / 2
        expected = (odds * self.right + mistake) / (odds + 1)
        answer = _shrunk(
            _others(self.worker_truth_vote, seen), _others(self.worker_truth, seen), expected, ANSWERS_PRIOR
        )
        otherwise = (1 - accuracy) * (common + favourite) / 2
        return sums(self.candidate, np.log(answer / otherwise[vote])), accuracy


def _numbered(groups: Ints) -> Ints:
    return np.unique(groups, return_inverse=True)[1]


def _others(group: Ints, values: Floats) -> Floats:
    """For each value, the sum of the others in its group."""
    return np.maximum(sums(group, values)[group] - values, 0)


def _shrunk(part: Floats, whole: Floats, toward: Floats, pseudo_votes: float) -> Floats:
    return (part + pseudo_votes * toward) / (whole + pseudo_votes)
