"""What a run would say under another threshold γ, from the cuts that were stored with it."""

import math
from dataclasses import dataclass

import numpy as np

from aggregation import InputError
from aggregation.methods.base import THRESHOLD
from crowdweb.accounts.models import User
from crowdweb.runs import starting
from crowdweb.runs.labels import Labels, RunLabels
from crowdweb.runs.models import Run
from crowdweb.runs.storing import THRESHOLD_STEPS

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


class Preview:
    """The threshold is taken to the nearest stored step."""

    def __init__(self, run: Run, threshold: float) -> None:
        if len(run.seen.choices) != 2:
            raise InputError(f"A threshold needs two choices, and this run has {len(run.seen.choices)}.")
        step = round(threshold * THRESHOLD_STEPS)
        self.run, self.threshold = run, step / THRESHOLD_STEPS
        self.negative, self.positive = run.seen.choice_names
        self._steps = run.results.read("thresholds")
        self._cut, self.accepted = self._steps[step].tolist()
        self.rejected = run.seen.image_count - self.accepted
        #: How many more images are accepted than the run itself did; negative for fewer.
        self.gained = self.accepted - run.label_counts[1]
        self.changed = abs(self.gained)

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
    parameters = starting.carried_over(run, run.synset.current, threshold=THRESHOLD.clean(threshold))
    return starting.start(run.synset, run.method, parameters, user=user, choose=True)
