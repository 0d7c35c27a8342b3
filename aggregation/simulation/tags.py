"""A simulated crowd that ticks tags."""

from typing import Any

import numpy as np
from scipy.special import expit

from aggregation.votes import Bools


def simulate_tags(images: int, tags: int, workers: int, answers: int = 3, seed: int = 0) -> tuple[Any, Bools]:
    """A Polars frame of image, worker and labels, and images × tags of the truth, both in the order of their names.

    An image has about two tags. Workers differ in how many they find and how many they imagine, and some images
    mislead all their workers alike.
    """
    import polars as pl

    rng = np.random.default_rng(seed)
    truth = rng.random((images, tags)) < rng.dirichlet(np.full(tags, 2)) * min(2, tags / 3)
    finds = rng.normal(0.8, 0.6, tags) + rng.normal(0, 1.2, (workers, 1))
    imagines = rng.normal(-np.log(3 * tags), 0.6, tags) + rng.normal(0, 1.2, (workers, 1))
    misleading = rng.normal(0, 0.7, truth.shape)
    names = np.array([f"tag-{tag:04}" for tag in range(tags)], dtype=object)
    first, step = rng.integers(workers, size=images), rng.integers(1, max(2, workers // answers), size=images)
    rows = []
    for turn in range(answers):
        worker = (first + turn * step) % workers
        ticks = rng.random(truth.shape) < expit(np.where(truth, finds[worker], imagines[worker]) + misleading)
        rows += [(f"{i:07}.jpg", f"w{worker[i]}", "|".join(names[ticks[i]])) for i in range(images)]
    return pl.DataFrame(rows, schema=["image", "worker", "labels"], orient="row"), truth
