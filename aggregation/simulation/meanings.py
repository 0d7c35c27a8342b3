"""A stand-in for Chen, Hsu and Wager's ImageNet votes: rare true images, and a word with two meanings."""

import numpy as np
from scipy.special import expit, logit

from aggregation.errors import InputError
from aggregation.simulation.crowd import Simulation, assemble, deal, generator
from aggregation.votes import Floats, Ints

#: For each kind of image, the range of a careful worker's chance of saying yes.
ACCEPTS = {
    "true": (0.7, 0.95),
    "look-alike": (0.05, 0.2),
    "limit case": (0.35, 0.6),
}
CONFUSED_ACCEPTS = (0.85, 0.97)
#: How much images of one kind differ in their appeal, as a standard deviation of log-odds.
APPEAL = 0.5


def confusing(
    *,
    images: int = 13_000,
    workers: int = 80,
    true: float = 0.03,
    look_alikes: float = 0.03,
    limit_cases: float = 0.0,
    confused: float = 0.25,
    lazy: float = 0.1,
    slips: float = 0.004,
    easy_votes: int = 3,
    hard_votes: int = 10,
    seed: int = 0,
) -> Simulation:
    """Mostly easy negatives, with shares of true images, look-alikes and limit cases.

    A look-alike shows the word's other meaning, and the `confused` share of workers accept it. A limit case,
    such as a horseshoe-shaped necklace, is a no that splits everyone. `lazy` workers always say no, fast.
    The others accept an easy negative with a chance of their own, of up to `slips`.
    Easy negatives get `easy_votes` votes, and the others `hard_votes`, give or take one.
    """
    rng = generator(seed, images=images, workers=workers, easy_votes=easy_votes, hard_votes=hard_votes)
    if not 0 <= slips <= 1:
        raise InputError(f"slips must be between 0 and 1, not {slips}.")
    shares = {"true": true, "look-alike": look_alikes, "limit case": limit_cases}
    kind = deal(rng, images, shares, "easy negative")
    role = deal(rng, workers, {"confused": confused, "lazy": lazy}, "careful")
    wanted = np.where(kind == "easy negative", easy_votes, hard_votes + rng.integers(-1, 2, images))
    image, worker = _assign(rng, np.clip(wanted, 1, workers), rng.lognormal(0, 0.5, workers))

    yes = np.empty(len(image))
    for name, (low, high) in (ACCEPTS | {"easy negative": (slips / 8, slips)}).items():
        rate = rng.uniform(low, high, workers)
        if name == "look-alike":
            rate = np.where(role == "confused", rng.uniform(*CONFUSED_ACCEPTS, workers), rate)
        rows = (kind == name)[image]
        yes[rows] = rate[worker[rows]]
    yes = expit(logit(yes) + rng.normal(0, APPEAL, images)[image])
    yes[(role == "lazy")[worker]] = 0
    return assemble(rng, kind, role, image, worker, np.where((kind == "true")[image], yes, 1 - yes))


def _assign(rng: np.random.Generator, wanted: Ints, activity: Floats) -> tuple[Ints, Ints]:
    """Each vote's image and worker, grouped by worker. Busy workers get more; nobody gets an image twice."""
    image = np.repeat(np.arange(len(wanted)), wanted)
    worker = np.empty(len(image), dtype=np.int64)
    redraw = rows = np.arange(len(image))
    while redraw.size:
        worker[redraw] = rng.choice(len(activity), len(redraw), p=activity / activity.sum())
        _, first = np.unique(image[rows] * len(activity) + worker[rows], return_index=True)
        redraw = np.delete(rows, first)
        rows = rows[np.isin(image[rows], image[redraw])]
    order = np.lexsort((rng.random(len(image)), worker))
    return image[order], worker[order]
