"""What a run would say under another threshold γ, from the cuts that were stored with it."""

import math
from dataclasses import dataclass

import numpy as np

from aggregation import InputError
from aggregation.methods import THRESHOLD, decide
from aggregation.votes import UNLABELLED
from crowdweb.accounts.models import User
from crowdweb.experts import verdicts
from crowdweb.runs import scheduler
from crowdweb.runs.label_sets import Labels
from crowdweb.runs.labels import RunLabels
from crowdweb.runs.models import Run
from crowdweb.runs.summaries import THRESHOLD_STEPS

BINS = 50
#: How many images are shown on each side of the threshold.
BORDERLINE = 6


@dataclass(frozen=True)
class Bar:
    """The images whose probability is above `low` (or is 0) and at most `high`."""

    low: float
    high: float
    images: int
    #: From 0 to 1, on a log scale: most images are near 0 or 1, and the few between are what matters.
    height: float


@dataclass(frozen=True)
class Counts:
    rejected: int
    accepted: int
    #: How many more images are accepted than with the run's own threshold; negative for fewer.
    gained: int
    by_expert: int = 0

    @property
    def changed(self) -> int:
        return abs(self.gained)


class Preview:
    """The threshold is taken to the nearest stored step."""

    def __init__(self, run: Run, threshold: float) -> None:
        if len(run.seen.choices) != 2:
            raise InputError(f"A threshold needs two choices, and this run has {len(run.seen.choices)}.")
        step = round(threshold * THRESHOLD_STEPS)
        self.run, self.threshold = run, step / THRESHOLD_STEPS
        self.negative, self.positive = run.seen.choice_names
        self._steps = run.results.read("thresholds")
        self._cut, accepted = self._steps[step].tolist()
        self.own = Counts(sum(run.label_counts) - accepted, accepted, accepted - run.label_counts[1])

    def final(self) -> Counts:
        """The counts with today's expert labels laid over the run's `own`, as the final labels would have them."""
        run, own = self.run, self.own
        rows, expert = verdicts.choices_on(run.seen, run.synset.verdicts.all())
        found, votes = run.results.take("images", rows), run.seen.arrays.take("images", rows)["counts"]
        moved, _ = decide(found["probabilities"], votes, self.threshold)
        fixed = (found["label"] < 0) | ((found["expert"] != UNLABELLED) & run.uses_expert)
        if "given" in run.results.layout:
            fixed |= run.results.take("given", rows) != UNLABELLED
        then, now = found["label"], np.where(fixed, found["label"], moved)
        return Counts(
            rejected=own.rejected + int(np.sum(expert == 0) - np.sum(now == 0)),
            accepted=own.accepted + int(np.sum(expert == 1) - np.sum(now == 1)),
            gained=own.gained - int(np.sum(now == 1) - np.sum(then == 1)),
            by_expert=len(expert),
        )

    def histogram(self) -> list[Bar]:
        counts = np.diff(self._steps["cut"][:: THRESHOLD_STEPS // BINS][1:], prepend=0).tolist()
        top = math.log1p(max(*counts, 1))
        return [Bar(i / BINS, (i + 1) / BINS, n, math.log1p(n) / top) for i, n in enumerate(counts)]

    def borderline(self) -> tuple[Labels, int]:
        """The images nearest the threshold by rising probability, as the run has them; and how many are below."""
        start = max(self._cut - BORDERLINE, 0)
        rows = self.run.results.read("by_chance", start, self._cut + BORDERLINE)
        return RunLabels(self.run).take(rows), self._cut - start


def save(run: Run, threshold: object, user: User) -> Run:
    """Runs never change, so this starts another, which gives the final labels when it is done."""
    parameters = scheduler.carried_over(run, run.synset.current, threshold=THRESHOLD.clean(threshold))
    return scheduler.start(run.synset, run.method, parameters, user=user, choose=True)
