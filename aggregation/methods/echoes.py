"""Workers who are one source: a person under several names, a shared script, or models trained alike.

Good workers agree too, so agreement alone proves nothing. But where votes are independent given the image, how
well a group agrees inside follows from how well it agrees with the others, and they with each other:

    inside · outside = between²    (covariances of their votes)

A group that agrees far more than that is a group of echoes. It takes two other votes on an image to tell.
"""

from dataclasses import replace
from typing import Literal

import numpy as np
from scipy import sparse
from scipy.special import ndtri

from aggregation import likeness
from aggregation.numerics import normalised, numbered
from aggregation.votes import UNLABELLED, Floats, Ints, Votes

#: Groups are linked by pairs with a kappa of at least this. One that shows no excess is split at the next.
LINKS = (0.7, 0.75, 0.8, 0.85, 0.9)
#: Workers who only share a definition reach the looser links too. Such a group counts where it outvotes the rest.
CLOSE = 0.8
#: Echoes close this share of the gap from the expected agreement to a perfect one, and gain this much kappa.
EXCESS_SHARE, EXCESS_KAPPA = 0.4, 0.15
#: For each flag, the most chance that luck alone raises it for anybody in a crowd.
FALSE_ALARM = 0.05
#: The fewest shared images on which workers are compared, and the most others that one vote is compared with.
FEWEST_SHARED, MOST_COMPARED = 20, 100
#: A group votes where more than this share of it agrees.
QUORUM = 0.75


def find(votes: Votes, expert: Ints) -> Ints:
    """Each worker's source: the first worker of their group, who for most is themselves."""
    source, (one, other, kappa) = np.arange(len(votes.workers)), _kappas(votes)
    explained = np.zeros(len(source), dtype=bool)
    for link in (link for link in LINKS if (kappa > link).any()):
        group = likeness.groups(len(source), one[kappa > link], other[kappa > link])
        rows = np.flatnonzero(((np.bincount(group) > 1)[group] & ~explained)[votes.worker])
        rows = rows[np.argsort(group[votes.worker[rows]], kind="stable")]
        for own in np.split(rows, np.flatnonzero(np.diff(group[votes.worker[rows]])) + 1):
            if len(own) and (reason := _reason(votes, own, expert, link >= CLOSE)):
                explained[votes.worker[own]] = True
                if reason == "echo":
                    source[votes.worker[own]] = votes.worker[own].min()
    return source


def merge(votes: Votes, source: Ints) -> Votes:
    """The votes with each group as one worker, its source. A divided group has no vote, unless nobody else has."""
    if np.array_equal(source, np.arange(len(source))):
        return votes
    pair = numbered(votes.image.astype(np.int64) * len(source) + source[votes.worker])
    answer = numbered(pair * len(votes.choices) + votes.choice)
    voices, backing = np.bincount(pair), np.bincount(answer)
    rows = np.lexsort((-backing[answer], pair))[np.cumsum(voices) - voices]
    united, image = backing[answer[rows]] > QUORUM * voices, votes.image[rows]
    rows = rows[united | (np.bincount(image, united)[image] == 0)]
    return replace(votes.take(rows), worker=source[votes.worker[rows]].astype(np.int32))


def voices(votes: Votes, source: Ints) -> Ints:
    """For each vote, how many votes its worker's group cast on that image."""
    counts = np.ones(len(votes), dtype=np.intp)
    rows = np.flatnonzero((np.bincount(source)[source] > 1)[votes.worker])
    pair = numbered(votes.image[rows].astype(np.int64) * len(source) + source[votes.worker[rows]])
    counts[rows] = np.bincount(pair)[pair]
    return counts


def _kappas(votes: Votes) -> tuple[Ints, Ints, Floats]:
    """The pairs of workers that could be linked, and a low estimate of their kappa."""
    workers, cast = len(votes.workers), np.bincount(votes.worker, minlength=len(votes.workers))
    # Crowded images are cut into panels, or the pairs would grow with the square of the votes.
    panels = -(-votes.sizes // MOST_COMPARED)
    panel = (np.cumsum(panels) - panels)[votes.image] + votes.worker % panels[votes.image]

    def shared(rows: Ints, others: Ints | slice, column: Ints) -> sparse.csr_array:
        one, other = (
            sparse.csr_array(
                (np.ones(len(column[part]), dtype=np.int32), (column[part], votes.worker[part])),
                shape=(column.max(initial=0) + 1, workers),
            )
            for part in (rows, others)
        )
        return sparse.triu(one.T @ other, 1, "csr") if rows is others else one.T @ other

    # A sample of each worker's votes shows whether anybody shares a good part of their images.
    sampled = np.where(cast < FEWEST_SHARED, 0, FEWEST_SHARED / cast.clip(min=1))
    sample = np.flatnonzero(np.random.default_rng(0).random(len(votes)) < sampled[votes.worker])
    met = shared(sample, slice(None), panel).tocoo()
    often = (met.data >= FEWEST_SHARED / 4) & (met.row != met.col)
    suspect = np.bincount(np.append(met.row[often], met.col[often]), minlength=workers) > 0
    if not (rows := np.flatnonzero(suspect[votes.worker])).size:
        return rows, rows, np.empty(0)

    together = shared(rows, rows, panel)
    agreeing = shared(rows, rows, numbered(panel * len(votes.choices) + votes.choice)).tocoo()
    enough = agreeing.data >= FEWEST_SHARED
    one, other = agreeing.row[enough], agreeing.col[enough]
    if not enough.any():
        return one, other, np.empty(0)
    images = together[one, other]
    differing = images - agreeing.data[enough] + 1
    # Chance is how often a worker would agree with a random vote of the crowd.
    chance = np.bincount(votes.worker, np.bincount(votes.choice)[votes.choice]) / len(votes)
    chance = (chance[one] / cast[one] + chance[other] / cast[other]) / 2
    return one, other, 1 - (differing + np.sqrt(differing)) / images / (1 - chance + 1e-9)


def _reason(votes: Votes, rows: Ints, expert: Ints, close: bool) -> Literal["echo", "definition"] | None:
    """Why the workers who cast these votes agree far more than the other votes explain, if they do.

    They share a definition if the others agree about as well among themselves, or if the expert sides with them.
    """
    images, place = np.unique(votes.image[rows], return_inverse=True)
    ours = np.zeros((len(images), len(votes.choices)))
    np.add.at(ours, (place, votes.choice[rows]), 1)
    theirs = votes.counts[images] - ours
    compared = (ours.sum(axis=1) > 1) & (theirs.sum(axis=1) > 1)
    ours, theirs, said = ours[compared], theirs[compared], expert[images[compared]]
    if len(ours) < FEWEST_SHARED:
        return None
    insides, our_shares, variance = _covariances(ours)
    outsides, their_shares, their_variance = _covariances(theirs)
    betweens = np.einsum("ik,ik->i", our_shares, their_shares)
    inside, outside, between = insides.mean(), outsides.mean(), betweens.mean()
    error = np.std(insides * outside + outsides * inside - 2 * between * betweens) / np.sqrt(len(ours))
    if outside <= 0 or inside * outside - between**2 <= max(
        error * -ndtri(FALSE_ALARM / len(votes.workers)),
        EXCESS_SHARE * (variance * outside - between**2),
        EXCESS_KAPPA * variance * outside,
    ):
        return None
    known = np.flatnonzero(said != UNLABELLED)
    lead = (normalised(ours) - normalised(theirs))[known, said[known]]
    if inside / variance - outside / their_variance < EXCESS_KAPPA or lead.sum() > 3 * np.sqrt(lead @ lead):
        return "definition"
    return "echo" if close or ours.sum() > theirs.sum() else None


def _covariances(counts: Floats) -> tuple[Floats, Floats, float]:
    """By image, the covariance of two of these votes and their shares less the mean; and one vote's variance."""
    sizes = counts.sum(axis=1)
    shares = counts / sizes[:, None]
    usual = shares.mean(axis=0)
    agreeing = ((counts**2).sum(axis=1) - sizes) / (sizes * (sizes - 1))
    return agreeing - 2 * shares @ usual + usual @ usual, shares - usual, 1 - usual @ usual
