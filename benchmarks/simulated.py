"""`auto` on simulated crowds, beside the method that was made for each."""

from collections.abc import Callable
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from aggregation import priorities, simulation
from aggregation.evidence.inputs import Inputs
from aggregation.methods import engine
from aggregation.simulation import Simulation
from aggregation.votes import UNLABELLED, Ints
from benchmarks.tables import head, points, row

WINDOWS = (10, 25, 50, 100, 200, 400, "all")
CHANGING: dict[str, Callable[..., Simulation]] = {
    "Sigmoid learning, 5 workers, 50 images": partial(simulation.simple, images=50),
    "Sigmoid learning, 5 workers, 250 images": simulation.simple,
    "Linear learning, 2,000 images": simulation.dynamic,
    "Sigmoid learning, 2,000 images": partial(simulation.dynamic, growth="sigmoid"),
    "Turncoats, 2,000 images": simulation.turncoat,
    "Steady, 2,000 images": partial(simulation.dynamic, growth="none"),
}


def wrong(crowd: Simulation, method: str, expert: Ints | None = None, **parameters: Any) -> int:
    expert = np.full_like(crowd.truth, UNLABELLED) if expert is None else expert
    return int(
        np.count_nonzero(
            engine.run_method(Inputs(crowd.votes, expert), method, parameters).label != crowd.truth
        )
    )


def wrong_at_best(crowd: Simulation, expert: Ints) -> int:
    """The wrong labels of one who is told how each worker treats each kind, and how many votes each draws."""
    votes = crowd.votes
    names, kind = np.unique(crowd.kind, return_inverse=True)
    pair, shape = votes.worker * len(names) + kind[votes.image], (len(votes.workers), len(names))
    yes = np.where(crowd.truth[votes.image], crowd.accuracy, 1 - crowd.accuracy)
    rates = np.bincount(pair, yes, np.prod(shape)) / np.bincount(pair, minlength=np.prod(shape)).clip(min=1)
    rate = rates.reshape(shape).clip(1e-9, 1 - 1e-9)[votes.worker]
    sizes = votes.counts.sum(axis=1)
    chance = np.zeros((sizes.max() + 1, len(names)))
    np.add.at(chance, (sizes, kind), 1)
    chance = chance[sizes]
    np.multiply.at(chance, votes.image, np.where(votes.choice[:, None], rate, 1 - rate))
    label = 2 * chance[:, names.tolist().index("true")] > chance.sum(axis=1)
    return int(np.count_nonzero((label != crowd.truth) & (expert == UNLABELLED)))


def confusing(seeds: int = 10) -> None:
    head(
        f"Wrong labels of 13,000 on the confusing crowd, mean of {seeds} seeds",
        *("Slips", "Workers confused", "`majority`", "`supervised`", "`auto`", "`auto` ÷ `supervised`"),
        "Told every worker's true rates",
    )
    for slips, confused in product((0.004, 0.02), (0.25, 0.4)):
        counts = []
        for seed in range(seeds):
            crowd = simulation.confusing(confused=confused, slips=slips, seed=seed)
            expert = np.full_like(crowd.truth, UNLABELLED)
            keys = priorities.most_contentious(crowd.votes.counts)
            expert[keys] = crowd.truth[keys]
            ours = [wrong(crowd, method, expert) for method in ("majority", "supervised", "auto")]
            counts.append([*ours, wrong_at_best(crowd, expert)])
        majority, supervised, auto, best = np.mean(counts, axis=0)
        shown = (f"{count:.0f}" for count in (majority, supervised, auto))
        row(f"{slips:.1%}", f"{confused:.0%}", *shown, f"{auto / supervised:.2f}", f"{best:.0f}")


def changing(seeds: int = 10) -> None:
    head(
        f"Accuracy with workers who change, no expert labels, mean of {seeds} seeds",
        *("Crowd", "`sens-spec`", "Best `tag`", "Its window", "`auto`", "Points over the best"),
    )
    for name, make in CHANGING.items():
        errors = []
        for seed in range(seeds):
            crowd = make(seed=seed)
            tags = [wrong(crowd, "tag", window=window) for window in WINDOWS]
            errors.append(
                np.array([wrong(crowd, "auto"), wrong(crowd, "sens-spec"), *tags]) / len(crowd.truth)
            )
        auto, sens_spec, *tag = 1 - np.mean(errors, axis=0)
        row(
            name, sens_spec, max(tag), WINDOWS[int(np.argmax(tag))], auto, points(auto - max(sens_spec, *tag))
        )
