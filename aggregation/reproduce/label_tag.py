"""The experiments of Label TAG (Douglas, Isley and Krishnamachar)."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.special import stdtrit

from aggregation import aggregate
from aggregation.simulation import Simulation, dynamic, simple
from aggregation.votes import Floats

#: The worker of the paper's table of expected errors, and the table as printed.
CURVE = 0.5 + 0.5 * np.arange(100) / 100
PRINTED_ERRORS = {1: 0.42, 2: 0.30, 3: 0.21, 5: 0.17, 7: None, 10: 0.11, 12: 0.11, 15: 0.10, 50: None}
PRINTED_BOUND = 0.25
TRACE_WINDOW = 5


@dataclass(frozen=True)
class Experiment:
    figure: int
    title: str
    generate: Callable[..., Simulation]
    windows: tuple[int, ...]
    #: The window that the report's table shows.
    shown: int
    #: What the paper says of the figure, and the range of TAG's lead, in points, that we take it to mean.
    claim: str
    claimed_lead: tuple[float, float]


EXPERIMENTS = (
    Experiment(
        3,
        "Sigmoid learning: 5 workers, 50 images each",
        partial(simple, images=50),
        (2, 5, 10, 15, 25, 35, 50, 100),
        25,
        "TAG is slightly ahead at middling windows",
        (0, 5),
    ),
    Experiment(
        4,
        "Sigmoid learning: 5 workers, 250 images each",
        partial(simple, images=250),
        (2, 5, 10, 25, 50, 125, 250, 500),
        50,
        "TAG is over 10 points ahead",
        (10, 100),
    ),
    Experiment(
        5,
        "No learning: 2,000 images, 5 votes each",
        partial(dynamic, growth="none"),
        (5, 10, 25, 50, 100, 200, 400, 1000),
        100,
        "TAG is nearly level at windows of 100 and 200",
        (-0.5, 0.5),
    ),
    Experiment(
        6,
        "Linear learning to vote 400: 2,000 images, 5 votes each",
        partial(dynamic, growth="linear", mastery=400),
        (5, 10, 25, 50, 100, 200, 400, 1000),
        100,
        "TAG is clearly ahead at windows of 50 to 200",
        (1, 100),
    ),
)


@dataclass(frozen=True)
class Sweep:
    """An experiment's accuracy on each crowd."""

    experiment: Experiment
    static: Floats
    auto: Floats
    #: Crowds × windows.
    tag: Floats


@dataclass(frozen=True)
class Trace:
    """One learning worker's weights, vote by vote."""

    true: Floats
    #: Crowds × votes.
    tag: Floats
    #: One for each crowd.
    static: Floats


def sweep(experiment: Experiment, seeds: range, advance: Callable[[], object]) -> Sweep:
    rows = []
    for seed in seeds:
        crowd = experiment.generate(seed=seed)
        results = (aggregate(crowd.votes, "tag", window=k) for k in ("all", "auto", *experiment.windows))
        rows.append([np.mean(result.label == crowd.truth) for result in results])
        advance()
    accuracy = np.array(rows)
    return Sweep(experiment, accuracy[:, 0], accuracy[:, 1], accuracy[:, 2:])


def trace(seeds: range, advance: Callable[[], object]) -> Trace:
    tag, static = [], []
    for seed in seeds:
        crowd = simple(images=50, growth="linear", seed=seed)
        assert crowd.votes.time is not None
        rows = np.flatnonzero(crowd.votes.worker == 0)
        rows = rows[np.argsort(crowd.votes.time[rows])]
        tag.append(aggregate(crowd.votes, "tag", window=TRACE_WINDOW).weights[rows])
        static.append(aggregate(crowd.votes, "static-em").workers["weight"][0])
        advance()
    return Trace(2 * crowd.accuracy[rows] - 1, np.array(tag), np.array(static))


def interval(samples: Floats) -> tuple[Floats, Floats]:
    """The mean over crowds, and half the width of its 90% confidence interval."""
    count = len(samples)
    return samples.mean(axis=0), stdtrit(count - 1, 0.95) * samples.std(axis=0, ddof=1) / np.sqrt(count)
