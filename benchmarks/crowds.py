"""Real crowds with known truth, and how they are scored."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from crowdkit.aggregation import DawidSkene

from aggregation import Votes, contentious, engine, gathering, read_votes
from aggregation.inputs import Inputs
from aggregation.votes import UNLABELLED, Bools, Floats, Ints

BINS = 10


@dataclass(frozen=True)
class Crowd:
    name: str
    #: In crowd-kit's columns, with repeats, as the file has them.
    frame: pd.DataFrame
    votes: Votes
    #: Choices over `votes.images`, or `UNLABELLED`.
    truth: Ints
    expert: Ints

    @classmethod
    def read(cls, folder: Path) -> "Crowd":
        frame = _read(folder / "votes.csv")
        votes = read_votes(frame)

        def labels(name: str) -> Ints:
            table = _read(folder / name)
            return gathering.code_labels(votes, dict(zip(table.task, table.label, strict=True)))[0]

        return cls(
            folder.name, frame[["task", "worker", "label"]], votes, labels("truth.csv"), labels("expert.csv")
        )

    @property
    def nobody(self) -> Ints:
        return np.full_like(self.truth, UNLABELLED)

    def labelled(self, images: Ints) -> Ints:
        """An expert who has given these images their truth."""
        expert = self.nobody
        expert[images] = self.truth[images]
        return expert

    def draw(self, seed: int) -> Ints:
        """Expert labels on other key images: those that the product picks from a random half of the images."""
        hidden = np.random.default_rng(seed).random(len(self.truth)) < 0.5
        return self.labelled(
            contentious.choose(self.votes.counts, exclude=hidden | (self.truth == UNLABELLED))
        )

    def spoiled(self, seed: int, wrong: int = 3) -> Ints:
        """The expert's labels, with some changed to another choice."""
        rng, choices, expert = np.random.default_rng(seed), len(self.votes.choices), self.expert.copy()
        images = rng.choice(np.flatnonzero(expert != UNLABELLED), wrong, replace=False)
        expert[images] = (expert[images] + rng.integers(1, choices, wrong)) % choices
        return expert

    def auto(self, expert: Ints) -> Floats:
        return engine.run_method(Inputs(self.votes, expert), "auto", {}).probabilities

    def dawid_skene(self, expert: Ints) -> Floats:
        """crowd-kit's, at its defaults, as images × choices."""
        known = np.flatnonzero(expert != UNLABELLED)
        given = pd.Series(
            {self.votes.images[i]: self.votes.choices[expert[i]] for i in known.tolist()}, dtype="str"
        )
        found = DawidSkene().fit_predict_proba(self.frame, given if known.size else None)
        return found.reindex(index=self.votes.images, columns=self.votes.choices, fill_value=0).to_numpy()

    def scored(self, *experts: Ints) -> Bools:
        """The images that have a truth and that none of these experts labelled."""
        return (self.truth != UNLABELLED) & (np.array(experts) == UNLABELLED).all(axis=0)

    def accuracy(self, probabilities: Floats, scored: Bools) -> float:
        return float((probabilities.argmax(axis=1) == self.truth)[scored].mean())

    def calibration_error(self, probabilities: Floats, scored: Bools) -> float:
        """The mean gap between the label's probability and how often it is right, over equal bins."""
        probability = probabilities.max(axis=1)[scored]
        right = (probabilities.argmax(axis=1) == self.truth)[scored]
        bins = np.minimum((probability * BINS).astype(int), BINS - 1)
        return float(np.abs(np.bincount(bins, probability - right)).sum() / len(right))


def find(folder: Path) -> list[Crowd]:
    """Every set in `folder` that has votes, truth and expert labels."""
    files = ("votes.csv", "truth.csv", "expert.csv")
    return [Crowd.read(path) for path in sorted(folder.glob("*/")) if all((path / f).exists() for f in files)]


def _read(path: Path) -> pd.DataFrame:
    return pd.read_csv(path, dtype=str, keep_default_na=False).rename(columns={"item": "task"})
