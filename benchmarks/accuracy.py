"""`auto` beside crowd-kit's Dawid-Skene on real crowds, and then on simulated ones.

    python -m benchmarks.accuracy FOLDER

FOLDER holds one folder per set, each with votes.csv (item, worker, label, and time if known), truth.csv and
expert.csv (item, label). The score is taken over the images that have a truth and no expert label.
"""

import argparse
import warnings
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from aggregation import methods, priorities
from aggregation.evidence.inputs import Inputs
from aggregation.methods import engine
from aggregation.votes import UNLABELLED, Ints
from benchmarks import crowds, simulated
from benchmarks.crowds import Crowd
from benchmarks.tables import head, row, table

DRAWS = 5
ROUNDS = 3
THINNINGS = 3


def thinned(crowd: Crowd, method: str = "auto") -> list[float]:
    """Accuracy less majority vote's, with few votes an image."""
    gains = []
    for seed in range(THINNINGS):
        tenth = np.where(np.random.default_rng([seed, 1]).random(len(crowd.truth)) < 0.1, 3, 1)
        for few in (crowd.with_votes(wanted, seed) for wanted in (1, tenth, 2, 3)):
            right = few.run(few.nobody, method=method).label == few.truth
            gains.append(right[few.scored(few.nobody)].mean() - few.majority_accuracy())
    return np.reshape(gains, (THINNINGS, -1)).mean(axis=0).tolist()


def few_votes(sets: list[Crowd]) -> None:
    columns = "One vote", "Three on a tenth, else one", "Two", "Three"
    table(
        f"`auto` less majority vote, with few votes an image, mean of {THINNINGS} draws",
        columns,
        sets,
        thinned,
    )
    head("The other methods less majority vote: mean, and worst set", "Method", *columns)
    for name, method in methods.METHODS.items():
        if name not in ("auto", "majority"):
            fitting = [crowd for crowd in sets if not method.binary or len(crowd.votes.choices) == 2]
            gains = np.array([thinned(crowd, name) for crowd in fitting])
            row(f"`{name}`", *(f"{column.mean():+.3f}, {column.min():+.3f}" for column in gains.T))


def as_given(crowd: Crowd) -> list[float]:
    scored = crowd.scored(crowd.expert)
    alone = [crowd.votes.counts.astype(float), crowd.dawid_skene(crowd.nobody), crowd.auto(crowd.nobody)]
    taught = [crowd.dawid_skene(crowd.expert), crowd.auto(crowd.expert)]
    return [
        *(crowd.accuracy(found, scored) for found in alone + taught),
        *(crowd.calibration_error(found, scored) for found in taught),
    ]


def under_other_experts(crowd: Crowd) -> list[float]:
    def pair(experts: Iterable[Ints]) -> list[float]:
        sides = crowd.dawid_skene, crowd.auto
        return np.mean(
            [[crowd.accuracy(side(e), crowd.scored(e)) for side in sides] for e in experts], axis=0
        ).tolist()

    return pair(map(crowd.draw, range(DRAWS))) + pair(map(crowd.spoiled, range(DRAWS)))


def further_rounds(crowd: Crowd) -> list[float]:
    """Accuracy over all images with a truth, since a label that settles its own image is worth having too."""

    def go_on(expert: Ints, by_lesson: bool) -> list[float]:
        counts, accuracies = crowd.votes.counts, []
        for _ in range(ROUNDS + 1):
            result = engine.run_method(Inputs(crowd.votes, expert), "auto", {})
            accuracies.append(crowd.accuracy(result.probabilities, crowd.scored(crowd.nobody)))
            exclude = (expert != UNLABELLED) | (crowd.truth == UNLABELLED)
            if by_lesson:
                images = priorities.next_round(
                    counts, result.probabilities, exclude, lesson=result.expected_gain
                )
            else:
                images = priorities.most_contentious(counts, priorities.ROUND_COUNT, exclude)
            expert = np.maximum(expert, crowd.labelled(images))
        return accuracies

    starts = [crowd.expert, *map(crowd.draw, range(DRAWS - 1))]
    contention, lesson = (np.mean([go_on(e, by) for e in starts], axis=0) for by in (False, True))
    return [contention[0], contention[1], lesson[1], contention[-1], lesson[-1]]


def main() -> None:
    parser = argparse.ArgumentParser(description="Score auto beside crowd-kit's Dawid-Skene.")
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    if not (sets := crowds.find(folder)):
        parser.error(f"{folder} holds no folder with votes.csv, truth.csv and expert.csv")
    warnings.filterwarnings("ignore", module="crowdkit")
    table(
        "Accuracy and calibration error",
        ("Majority", "DS", "`auto`", "DS + expert", "`auto` + expert", "DS's error", "`auto`'s error"),
        sets,
        as_given,
    )
    few_votes(sets)
    table(
        f"Accuracy under other experts, mean of {DRAWS} each",
        ("Other key images: DS", "`auto`", "3 labels wrong: DS", "`auto`"),
        sets,
        under_other_experts,
    )
    table(
        f"Accuracy after further rounds of {priorities.ROUND_COUNT}, mean of {DRAWS} starts",
        (
            "Key images alone",
            "1 round: by contention",
            "by lesson",
            f"{ROUNDS} rounds: by contention",
            "by lesson",
        ),
        sets,
        further_rounds,
    )
    simulated.confusing()
    simulated.changing()


if __name__ == "__main__":
    main()
