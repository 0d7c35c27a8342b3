"""Label TAG's crowds, whose accuracy changes as they work."""

from collections.abc import Callable

import numpy as np
from scipy.special import expit

from aggregation.errors import InputError
from aggregation.simulation.crowd import Simulation, assemble, deal, generator
from aggregation.votes import Floats, Ints

#: g(t, m): how much of their skill a worker has after t votes, before mastery at m.
GROWTH: dict[str, Callable[[Ints, int], Floats]] = {
    "none": lambda t, m: np.ones(len(t)),
    "linear": lambda t, m: t / m,
    "logarithmic": lambda t, m: np.log1p(t) / np.log1p(m),
    "asymptotic": lambda t, m: np.expm1(-5 * t / m) / np.expm1(-5),
    "sigmoid": lambda t, m: expit(t - m / 2),
}
DISCOUNTS = (0.7, 0.9)


def learning_curve(growth: str, steps: Ints, mastery: int, discount: float | Floats = 1.0) -> Floats:
    """A worker's accuracy at each step: ½ + discount · g(step) / 2, with g = 1 from `mastery` on."""
    if growth not in GROWTH:
        raise InputError(f"There is no growth curve {growth!r}. Choose from: {', '.join(GROWTH)}.")
    steps = np.asarray(steps)
    return 0.5 + discount * np.where(steps >= mastery, 1.0, GROWTH[growth](steps, mastery)) / 2


def simple(*, images: int = 250, workers: int = 5, growth: str = "sigmoid", seed: int = 0) -> Simulation:
    """Every worker votes on every image, in an order of their own, and is perfect by the last."""
    rng = generator(seed, images=images, workers=workers)
    image = np.concatenate([rng.permutation(images) for _ in range(workers)])
    worker = np.repeat(np.arange(workers), images)
    accuracy = np.tile(learning_curve(growth, np.arange(images), images), workers)
    return _cast(rng, images, _roles(growth, workers), image, worker, accuracy)


def dynamic(
    *,
    images: int = 2000,
    votes_per_image: int = 5,
    workload: int = 475,
    growth: str = "linear",
    mastery: int = 400,
    seed: int = 0,
) -> Simulation:
    """Workers come and go, casting `workload` votes on average, and learn until their `mastery`-th vote."""
    rng = generator(seed, images=images, votes_per_image=votes_per_image, workload=workload, mastery=mastery)
    image, worker, step, sizes = _share_out(rng, images, votes_per_image, workload)
    accuracy = learning_curve(growth, step, mastery, rng.uniform(*DISCOUNTS, len(sizes))[worker])
    return _cast(rng, images, _roles(growth, len(sizes)), image, worker, accuracy)


def turncoat(
    *,
    images: int = 2000,
    votes_per_image: int = 5,
    workload: int = 475,
    turncoats: float = 0.4,
    seed: int = 0,
) -> Simulation:
    """As `dynamic` with no learning, but a share of workers start to vote against what they see midway."""
    rng = generator(seed, images=images, votes_per_image=votes_per_image, workload=workload)
    image, worker, step, sizes = _share_out(rng, images, votes_per_image, workload)
    role = deal(rng, len(sizes), {"turncoat": turncoats}, "steady")
    turn = np.where(role == "turncoat", sizes * rng.uniform(0.3, 0.7, len(sizes)), np.inf)
    skill = 0.5 + rng.uniform(*DISCOUNTS, len(sizes))[worker] / 2
    return _cast(rng, images, role, image, worker, np.where(step < turn[worker], skill, 1 - skill))


def _roles(growth: str, workers: int) -> np.ndarray:
    return np.full(workers, "steady" if growth == "none" else "learner", dtype=object)


def _cast(
    rng: np.random.Generator, images: int, role: np.ndarray, image: Ints, worker: Ints, accuracy: Floats
) -> Simulation:
    return assemble(rng, deal(rng, images, {"true": 0.5}, "easy negative"), role, image, worker, accuracy)


def _share_out(
    rng: np.random.Generator, images: int, votes_per_image: int, workload: int
) -> tuple[Ints, Ints, Ints, Ints]:
    """Each vote's image, worker and step, and each worker's number of votes.

    The images are shuffled once per vote that they need, and each shuffle is cut into workers' shares,
    so that nobody meets an image twice.
    """
    least = max(1, workload // 10)
    shares = []
    for _ in range(votes_per_image):
        ends = np.cumsum(rng.integers(least, 2 * workload - least + 1, images // least + 1))
        shares.append(np.diff([0, *ends[ends < images], images]))
    sizes = np.concatenate(shares)
    image = np.concatenate([rng.permutation(images) for _ in range(votes_per_image)])
    worker = np.repeat(np.arange(len(sizes)), sizes)
    return image, worker, np.arange(len(worker)) - (np.cumsum(sizes) - sizes)[worker], sizes
