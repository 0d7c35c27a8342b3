"""Workers whose accuracy changes as they work.

A vote's odds of being right are shifted by how much better than usual its worker did on the votes around
it. The vote itself is left out, so the likelihood that picks the window, or no window, is held out.
"""

from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np
from scipy.special import logit

from aggregation.methods.auto.many_choices import ManyChoices
from aggregation.methods.auto.mixture import Mixture
from aggregation.methods.timeline import Timeline
from aggregation.numerics import sums
from aggregation.votes import Floats, Ints, Votes

Plain: TypeAlias = Mixture | ManyChoices

#: The fewest votes on each side of a vote that a window holds. Wider ones double from here.
SHORTEST_REACH = 4
#: Pseudo-votes, cast with the worker's usual accuracy, in every window.
STEADINESS = 4.0
#: Drift must gain a standard error of likelihood, and this much per vote. Real crowds show slighter drift
#: that is only hard images coming in runs.
LEAST_GAIN = 0.005
#: Shifts and labels are fitted in turn this often, and the window is picked anew every `REVIEW` turns, on at most
#: `SAMPLE` votes.
TURNS, REVIEW, SAMPLE = 12, 4, 100_000
CURVE_STEPS = 10


@dataclass(frozen=True)
class Careers:
    """Arrays over the votes that have a time, by worker and then by time."""

    rows: Ints
    #: Each vote's place in a flattened images × choices.
    place: Ints
    #: Where the vote's worker's votes start and end.
    first: Ints
    end: Ints

    @classmethod
    def of(cls, votes: Votes) -> "Careers | None":
        """None when no worker's votes differ in time."""
        if votes.time is None:
            return None
        timeline = Timeline.of(votes, votes.time)
        rows = timeline.rows if timeline.untimed is None else timeline.rows[~timeline.untimed]
        sizes = np.bincount(votes.worker[rows])
        ends = np.cumsum(sizes)
        first, end = np.repeat(ends - sizes, sizes), np.repeat(ends, sizes)
        if (votes.time[rows] == votes.time[rows[first]]).all():
            return None
        return cls(rows, votes.places[rows], first, end)

    def curve(self, truth: Floats) -> list[float]:
        """The crowd's accuracy over equal steps of its workers' careers, of those long enough to have them."""
        sizes = self.end - self.first
        long = np.flatnonzero(sizes >= CURVE_STEPS)
        step = (long - self.first[long]) * CURVE_STEPS // sizes[long]
        return (np.bincount(step, truth.take(self.place[long])) / np.bincount(step)).round(4).tolist()


class Drift(NamedTuple):
    #: What each vote counts for beyond its worker's usual, as log-odds in the order of `Votes`.
    of_votes: Floats
    #: The same, summed over images × choices.
    shift: Floats


def follow(votes: Votes, careers: Careers, plain: Plain, checked: Floats) -> Drift | None:
    """The drift, or None where steady workers predict the votes as well. `plain` is refitted with it."""
    longest = int((careers.end - careers.first).max())
    reaches = [SHORTEST_REACH << n for n in range((longest // (2 * SHORTEST_REACH)).bit_length())]
    if not reaches:
        return None
    unchecked = 1 - checked[votes.image[careers.rows]]
    lift: Floats = np.zeros(len(careers.rows))
    sample = np.arange(0, len(lift), 1 + len(lift) // SAMPLE)
    for turn in range(TURNS):
        right = plain.truth.take(careers.place).clip(0, 1)
        # A run of images of a choice that the worker is bad at is no drift.
        usual = plain.usual()[careers.rows].clip(1e-3, 1 - 1e-3)
        # Nor does a vote that nothing checks say how its worker is doing.
        right += unchecked * (usual - right)
        running = np.append(0, np.cumsum(right)), np.append(0, np.cumsum(usual))
        if turn % REVIEW == 0:
            # The chance that each vote is right if its worker is steady.
            steady = right[sample] / (right[sample] + (1 - right[sample]) * np.exp(lift[sample]))
            odds = np.expm1([_lift(careers, running, right, reach, sample) for reach in reaches])
            gains = np.log((1 + steady * odds) / (1 + usual[sample] * odds))
            best = int(gains.sum(axis=1).argmax())
            if turn == 0 and gains[best].sum() <= max(np.linalg.norm(gains[best]), LEAST_GAIN * len(sample)):
                return None
        lift = _lift(careers, running, right, reaches[best], np.arange(len(right)))
        shift = sums(careers.place, lift, plain.truth.size).reshape(plain.truth.shape)
        plain.fit(1, checked, shift)
    of_votes = np.zeros(len(votes))
    of_votes[careers.rows] = lift
    return Drift(of_votes, shift)


def _lift(careers: Careers, running: tuple[Floats, Floats], right: Floats, reach: int, step: Ints) -> Floats:
    """The log-odds ratio of right votes to usual among the `reach` votes on each side of each of these votes."""
    low, high = np.maximum(careers.first[step], step - reach), np.minimum(careers.end[step], step + reach + 1)
    size = high - low
    hits = running[0][high] - running[0][low] - right[step]
    expected = (running[1][high] - running[1][low]) / size
    return logit((hits + STEADINESS * expected) / (size - 1 + STEADINESS)) - logit(expected)
