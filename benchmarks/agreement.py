"""How often the 95% intervals of the agreement figures hold the true value, on simulated raters."""

import argparse
from typing import NamedTuple

import numpy as np

from aggregation.quality.agreement import Figure, Tallies
from benchmarks import tables


class Study(NamedTuple):
    images: int
    #: Each image gets one of these numbers of votes.
    raters: tuple[int, ...]
    prevalence: tuple[float, ...]
    #: The chance of a right vote on an average image. A wrong one is the next choice up or down.
    accuracy: float


STUDIES = [
    Study(300, (3,), (0.25,) * 4, 0.8),
    Study(30, (3,), (0.25,) * 4, 0.8),
    Study(50, (2,), (0.5, 0.5), 0.97),
    Study(100, (2,), (0.93, 0.07), 0.95),
    Study(100, (1, 2, 3, 8), (0.4, 0.3, 0.15, 0.1, 0.05), 0.65),
    Study(40, (10,), (0.8, 0.15, 0.05), 0.9),
    Study(60, (3,), (0.5, 0.5), 0.5),
]


def figures(study: Study, images: int, rng: np.random.Generator) -> dict[str, Figure]:
    choices = len(study.prevalence)
    image = np.repeat(np.arange(images), rng.choice(study.raters, images))
    truth = rng.choice(choices, images, p=study.prevalence)[image]
    is_wrong = rng.random(len(image)) < (1 - study.accuracy) * rng.uniform(0, 2, images)[image]
    step = np.select([truth == 0, truth == choices - 1], [1, -1], rng.choice([-1, 1], len(image)))
    tallies = Tallies(image, truth + step * is_wrong, choices)
    found = tallies.figures()
    ordinal = tallies.figures(ordered=True).alpha
    return {"pairwise": found.pairwise, "alpha": found.alpha, "fleiss": found.fleiss, "ordinal": ordinal}


def coverage(study: Study, repeats: int) -> dict[str, float]:
    """The true values are those of 200,000 images."""
    rng = np.random.default_rng(0)
    true = figures(study, 200_000, rng)
    samples = [figures(study, study.images, rng) for _ in range(repeats)]
    shares = {}
    for name, figure in true.items():
        low, high = np.array([(one[name].low, one[name].high) for one in samples], dtype=float).T
        shares[name] = float(np.mean(((low <= figure.value) & (high >= figure.value))[~np.isnan(low)]))
    return shares


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=1000)
    repeats = parser.parse_args().repeats
    tables.head("Coverage", *Study._fields, "pairwise", "alpha", "Fleiss", "ordinal alpha")
    for study in STUDIES:
        tables.row(*study, *coverage(study, repeats).values())


if __name__ == "__main__":
    main()
