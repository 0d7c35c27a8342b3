"""Accuracy, time and peak memory with many choices, on a simulated crowd of mixed skill.

    python -m benchmarks.many_choices

Each row runs in a process of its own, and includes the workers' profiles that the server stores with a run.
"""

import multiprocessing
import resource
import time

import numpy as np

from aggregation import Votes, aggregate
from aggregation.evidence.inputs import Inputs
from aggregation.quality import workers
from aggregation.votes import Ints, build
from benchmarks.tables import head, row

#: Choices, images and workers.
SIZES = ((100, 2_500, 2_400), (100, 25_000, 24_000), (1_000, 20_000, 3_000))
VOTES = 3


def mixed_crowd(choices: int, images: int, size: int, seed: int = 0) -> tuple[Votes, Ints]:
    """Workers who are right 20 to 95% of the time. Half of their mistakes are one of two neighbouring choices."""
    rng = np.random.default_rng(seed)
    truth, skill = rng.integers(choices, size=images), rng.uniform(0.2, 0.95, size)
    image, worker = np.repeat(np.arange(images), VOTES), rng.integers(size, size=images * VOTES)
    near = (truth[image] + rng.choice([-1, 1], len(image))) % choices
    mistake = np.where(rng.random(len(image)) < 0.5, near, rng.integers(choices, size=len(image)))
    choice = np.where(rng.random(len(image)) < skill[worker], truth[image], mistake)
    keys = ([f"{number:07}" for number in range(count)] for count in (images, size, choices))
    return build(next(keys), next(keys), next(keys), image, worker, choice), truth


def measure(method: str, size: tuple[int, int, int]) -> tuple[float, str, str]:
    votes, truth = mixed_crowd(*size)
    start = time.process_time()
    result = aggregate(votes, method)
    workers.profile_workers(result, Inputs.of(votes).expert)
    seconds, peak = time.process_time() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return float(np.mean(result.label == truth)), f"{seconds:.1f}", f"{peak / 1024:,.0f}"


def main() -> None:
    head(
        f"Many choices, {VOTES} votes an image",
        "Choices",
        "Images",
        "Workers",
        "Method",
        "Accuracy",
        "Seconds",
        "MB",
    )
    for size in SIZES:
        for method in ("majority", "sens-spec", "auto"):
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                row(*(f"{number:,}" for number in size), f"`{method}`", *pool.apply(measure, (method, size)))


if __name__ == "__main__":
    main()
