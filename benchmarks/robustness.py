"""How hard `auto` is to fool, and whether its sure labels are right, on real crowds.

    python -m benchmarks.robustness CROWDS HARD_CROWDS

The hard crowds have no expert.csv, and get the truth of their key images. Ids that begin with `ai:` are models.
"""

import argparse
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from aggregation import priorities
from aggregation.votes import UNLABELLED
from benchmarks import asking, crowds
from benchmarks.crowds import Crowd
from benchmarks.tables import head, row

DRAWS, COPYINGS, REPLAYS, CORRECTIONS = 20, 3, 2, 30
#: Votes an image after each batch of a replay, on the sets that have at least twice the last.
STEPS = np.linspace(1, 5, 9)


def accuracy(crowd: Crowd) -> float:
    return crowd.accuracy(crowd.auto(crowd.nobody), crowd.scored(crowd.nobody))


def worst_draw(crowd: Crowd) -> float:
    """Of three votes an image, against majority vote."""
    draws = DRAWS if crowd.votes.sizes.max() > 3 else 1
    return min(
        accuracy(few) - few.majority_accuracy() for few in (crowd.with_votes(3, n) for n in range(draws))
    )


def corrected(crowd: Crowd) -> float:
    """What the other images gain when the expert does nothing but overrule wrong labels."""
    before = crowd.auto(crowd.nobody)
    wrong = np.flatnonzero((before.argmax(axis=1) != crowd.truth) & crowd.scored(crowd.nobody))
    expert = crowd.labelled(np.random.default_rng(0).permutation(wrong)[:CORRECTIONS])
    return crowd.accuracy(crowd.auto(expert), crowd.scored(expert)) - crowd.accuracy(
        before, crowd.scored(expert)
    )


def settled(crowd: Crowd) -> tuple[object, object]:
    """The share of labels that a replayed collection with the key images is sure of, and how many are right."""
    if np.median(crowd.votes.sizes) < 2 * STEPS[-1]:
        return "", ""
    scored, judge = crowd.scored(crowd.expert), partial(asking.ours, expert=crowd.expert)
    ends = [list(asking.replay(crowd, judge, STEPS, seed))[-1] for seed in range(REPLAYS)]
    right = np.concatenate(
        [(end.label == crowd.truth)[scored & (end.probability >= asking.CONFIDENCE)] for end in ends]
    )
    return float(len(right) / REPLAYS / scored.sum()), float(right.mean()) if len(right) else "–"


def main() -> None:
    parser = argparse.ArgumentParser(description="Score auto on draws, copied workers, models and replays.")
    parser.add_argument("crowds", type=Path)
    parser.add_argument("hard_crowds", type=Path)
    args = parser.parse_args()
    sets = crowds.find(args.crowds)
    for crowd in crowds.find(args.hard_crowds, "truth.csv"):
        keys = priorities.most_contentious(crowd.votes.counts, exclude=crowd.truth == UNLABELLED)
        sets.append(replace(crowd, expert=crowd.labelled(keys)))
    head(
        "Changes in accuracy, and sure labels",
        "Set",
        "Worst draw",
        "Copies",
        "Corrections",
        "Sure",
        "Of those, right",
    )
    for crowd in sets:
        copied = min(accuracy(crowd.with_copies(seed)) for seed in range(COPYINGS)) - accuracy(crowd)
        row(
            crowd.name,
            *(f"{change:+.3f}" for change in (worst_draw(crowd), copied, corrected(crowd))),
            *settled(crowd),
        )
    head("Accuracy beside models", "Set", "People alone", "With the models")
    for crowd in sets:
        if (is_model := np.char.startswith(np.array(crowd.votes.workers), "ai:")).any():
            row(
                crowd.name,
                accuracy(crowd.keeping(np.flatnonzero(~is_model[crowd.votes.worker]))),
                accuracy(crowd),
            )


if __name__ == "__main__":
    main()
