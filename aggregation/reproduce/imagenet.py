"""The study of Chen, Hsu and Wager (2010), on simulated synsets: their ImageNet votes are not public."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from aggregation import priorities
from aggregation.evidence import Inputs
from aggregation.methods import Result, run_method
from aggregation.quality import Cell, Marks
from aggregation.simulation import Simulation, confusing
from aggregation.votes import UNLABELLED, Bools, Floats, Ints

METHODS = ("majority", "sens-spec", "supervised")
SAMPLE = 100


@dataclass(frozen=True)
class Synset:
    name: str
    #: The arguments of `confusing`.
    crowd: dict[str, Any]
    #: For each of `METHODS`: images recognised, and the percentages definitely typical and false.
    printed: tuple[tuple[int, int, int], ...]
    printed_zero_weights: int


SYNSETS = (
    Synset(
        "Caterpillar, Cat",
        {"images": 12_970, "workers": 80, "true": 0.027, "look_alikes": 0.035, "limit_cases": 0.012}
        | {"confused": 0.45, "lazy": 0.05},
        ((579, 45, 39), (531, 66, 13), (464, 70, 4)),
        20,
    ),
    Synset(
        "Bishop",
        {"images": 2500, "workers": 28, "true": 0.07, "look_alikes": 0.05, "limit_cases": 0.012}
        | {"confused": 0.25, "lazy": 0.1},
        ((167, 91, 3), (280, 52, 43), (190, 89, 0)),
        10,
    ),
    Synset(
        "Horseshoe",
        {"images": 8000, "workers": 156, "true": 0.12, "look_alikes": 0.02, "limit_cases": 0.08}
        | {"confused": 0.03, "lazy": 0.03},
        ((1248, 72, 13), (1422, 75, 16), (1259, 73, 12)),
        4,
    ),
)
#: The paper's audit of Caterpillar, Cat.
PRINTED_CELLS = (
    Cell(12_232, Marks(2, 3, 95), ()),
    Cell(159, Marks(55, 38, 7), ("supervised",)),
    Cell(297, Marks(8, 13, 79), ("majority",)),
    Cell(282, Marks(78, 20, 2), ("majority", "supervised")),
)


@dataclass(frozen=True)
class Study:
    synset: Synset
    #: Means over the crowds, laid out as `synset.printed`.
    results: Floats
    #: For each crowd, how many workers `supervised` gave no weight, and how many of those are confused.
    zero_weights: Ints
    #: The first crowd, its run of `sens-spec`, and an audit of its run of `supervised`.
    crowd: Simulation
    sens_spec: Result
    cells: list[Cell]


def study(synset: Synset, seeds: range, advance: Callable[[], object]) -> Study:
    results, zeros = [], []
    for seed in seeds:
        crowd = confusing(**synset.crowd, seed=seed)
        expert = answer_key_images(crowd)
        nothing = np.full_like(expert, UNLABELLED)
        runs = {
            name: run_method(Inputs(crowd.votes, expert if name == "supervised" else nothing), name, {})
            for name in METHODS
        }
        marks = [_marks(crowd, np.flatnonzero(result.label)) for result in runs.values()]
        results.append([(sum(m), 100 * m.positive / sum(m), 100 * m.negative / sum(m)) for m in marks])
        ignored = crowd.role[runs["supervised"].workers["weight"] == 0]
        zeros.append((len(ignored), np.count_nonzero(ignored == "confused")))
        if seed == seeds[0]:
            first = crowd, runs["sens-spec"], _audit(crowd, runs, expert != UNLABELLED, seed)
        advance()
    return Study(synset, np.mean(results, axis=0), np.array(zeros), *first)


def answer_key_images(crowd: Simulation) -> Ints:
    """A faultless expert's labels. Limit cases are ambiguous, so the next most contentious replace them."""
    keys = priorities.most_contentious(crowd.votes.counts, exclude=crowd.kind == "limit case")
    expert = np.full(len(crowd.truth), UNLABELLED, dtype=np.int16)
    expert[keys] = crowd.truth[keys]
    return expert


def _marks(crowd: Simulation, images: Ints) -> Marks:
    positive, ambiguous = (int((crowd.kind[images] == kind).sum()) for kind in ("true", "limit case"))
    return Marks(positive, ambiguous, len(images) - positive - ambiguous)


def _audit(crowd: Simulation, runs: dict[str, Result], seen: Bools, seed: int) -> list[Cell]:
    rng = np.random.default_rng(seed)
    cells = []
    for printed in PRINTED_CELLS:
        sides = [runs[name].label == (name in printed.positive_for) for name in ("majority", "supervised")]
        inside = sides[0] & sides[1]
        sample = rng.permutation(np.flatnonzero(inside & ~seen))[:SAMPLE]
        known = _marks(crowd, np.flatnonzero(inside & seen))
        cells.append(Cell(int(inside.sum()), _marks(crowd, sample), printed.positive_for, known))
    return cells
