"""What every generator returns, and the keys and clock that they share."""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import numpy as np
from numpy.typing import NDArray

from aggregation.errors import InputError
from aggregation.votes import Floats, Ints, Votes, build

START = datetime(2024, 3, 4, 9, tzinfo=UTC).timestamp()
HOUR = 3600
LARGEST = 100_000_000


@dataclass(frozen=True, eq=False)
class Simulation:
    """Simulated votes on the choices no and yes, with what a real crowd never tells."""

    votes: Votes
    #: Each image's true choice (0 for no, 1 for yes), over `votes.images`.
    truth: Ints
    #: Over `votes.images`: "true", "look-alike", "limit case" or "easy negative". Only "true" is a yes.
    kind: NDArray[Any]
    #: Over `votes.workers`: "steady", "learner", "turncoat", "careful", "confused" or "lazy".
    role: NDArray[Any]
    #: The chance that each vote had of being right, in the order of `votes`.
    accuracy: Floats


def assemble(
    rng: np.random.Generator,
    kind: NDArray[Any],
    role: NDArray[Any],
    image: Ints,
    worker: Ints,
    accuracy: Floats,
) -> Simulation:
    """Cast the votes. They come grouped by worker, each worker's in the order of casting."""
    truth = (kind == "true").astype(np.int16)
    choice = np.where(rng.random(len(image)) < accuracy, truth[image], 1 - truth[image])
    time, seconds = _clock(rng, worker, hasty=role == "lazy")
    # As in a real export, the rows are in time order.
    rows = np.argsort(time, kind="stable")
    votes = build(
        _keys("img", len(kind)),
        _keys("W", len(role)),
        ("no", "yes"),
        image[rows],
        worker[rows],
        choice[rows],
        time=time[rows],
        seconds=seconds[rows],
    )
    voted = np.bincount(worker, minlength=len(role)) > 0
    return Simulation(votes, truth, kind, role[voted], accuracy[rows[votes.position]])


def deal(rng: np.random.Generator, size: int, shares: dict[str, float], rest: str) -> NDArray[Any]:
    """`size` names in random order, each in its share, rounded, and `rest` for the rest."""
    if not (all(share >= 0 for share in shares.values()) and sum(shares.values()) <= 1 + 1e-9):
        given = ", ".join(f"{name} {share:g}" for name, share in shares.items())
        raise InputError(f"Shares must be 0 or more and add up to at most 1, not: {given}.")
    ends = np.round(np.cumsum(list(shares.values())) * size)
    names = np.array([*shares, rest], dtype=object)
    return names[np.searchsorted(ends, rng.permutation(size), side="right")]


def generator(seed: int, **sizes: int) -> np.random.Generator:
    """The source of all chance, once the seed and the sizes are known to make sense."""
    if seed < 0:
        raise InputError(f"seed must be 0 or more, not {seed}.")
    for name, size in sizes.items():
        if not 1 <= size <= LARGEST:
            raise InputError(f"{name} must be from 1 to {LARGEST:,}, not {size}.")
    return np.random.default_rng(seed)


def _keys(prefix: str, count: int) -> list[str]:
    # Equal widths keep the keys in the order of their numbers.
    width = max(3, len(str(count)))
    return [f"{prefix}{number:0{width}}" for number in range(1, count + 1)]


def _clock(rng: np.random.Generator, worker: Ints, hasty: NDArray[np.bool_]) -> tuple[Floats, Floats]:
    """Each vote's time and duration, in whole seconds: workers arrive over two days and take breaks."""
    pace = np.where(hasty, 1.0, rng.lognormal(np.log(6), 0.3, len(hasty)))
    seconds = np.maximum(1, np.round(pace[worker] * rng.lognormal(0, 0.35, len(worker))))
    pause = np.where(rng.random(len(worker)) < 1 / 120, rng.integers(300, 4 * HOUR, len(worker)), 0)
    elapsed = np.cumsum(seconds + pause)
    arrival = START + rng.integers(0, 48 * HOUR, len(hasty))
    return arrival[worker] + elapsed - elapsed[np.searchsorted(worker, worker)], seconds
