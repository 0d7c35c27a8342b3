"""Real crowds with known truth, and how they are scored."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
from crowdkit.aggregation import DawidSkene

from aggregation import Result, Votes, priorities, read_votes
from aggregation.evidence import arguments
from aggregation.evidence.inputs import Inputs, Rows
from aggregation.methods import engine
from aggregation.votes import UNLABELLED, Bools, Floats, Ints, build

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
    #: A row for each image.
    features: Floats | None = None

    @classmethod
    def read(cls, folder: Path) -> "Crowd":
        frame = _read(folder / "votes.csv")
        votes = read_votes(frame)

        def labels(name: str) -> Ints:
            if not (folder / name).exists():
                return Inputs.of(votes).expert
            table = _read(folder / name)
            return arguments.code_labels(votes, dict(zip(table.task, table.label, strict=True)))[0]

        rows = None
        if (folder / "features.npz").exists():
            rows = arguments.gather(votes, features=folder / "features.npz")[0].features[0]
        frame = frame[["task", "worker", "label"]]
        return cls(folder.name, frame, votes, labels("truth.csv"), labels("expert.csv"), rows and rows.values)

    def with_votes(self, wanted: Ints | int, seed: int) -> "Crowd":
        """The crowd with at most so many of each image's votes. A seed gives them in one fixed random order."""
        votes = self.votes
        order = np.lexsort((np.random.default_rng(seed).random(len(votes)), votes.image))
        rank = np.arange(len(votes)) - np.searchsorted(votes.image, votes.image)
        return self.keeping(order[rank < np.broadcast_to(wanted, len(votes.images))[votes.image]])

    def keeping(self, rows: Ints) -> "Crowd":
        """The crowd with only these votes."""
        votes = self.votes
        image, worker, choice = votes.image[rows], votes.worker[rows], votes.choice[rows]
        time = None if votes.time is None else votes.time[rows]
        kept = build(
            votes.images, votes.workers, votes.choices, image, worker, choice, time=time, keep_images=True
        )
        keys = (np.array(names, dtype=object) for names in (votes.images, votes.workers, votes.choices))
        frame = pd.DataFrame(
            {"task": next(keys)[image], "worker": next(keys)[worker], "label": next(keys)[choice]}
        )
        return replace(self, votes=kept, frame=frame)

    def with_copies(self, seed: int, count: int = 5, noise: float = 0.1) -> "Crowd":
        """The worst of the ten busiest workers under more names, with a share of those votes made random."""
        votes, rng, size = self.votes, np.random.default_rng(seed), len(self.votes.workers)
        truth = self.truth[votes.image]
        right, judged = (
            np.bincount(votes.worker[rows], minlength=size) for rows in (truth == votes.choice, truth >= 0)
        )
        busiest = np.argsort(-np.bincount(votes.worker), kind="stable")[:10]
        own = np.flatnonzero(
            votes.worker == min(busiest[judged[busiest] > 0], key=lambda w: right[w] / judged[w])
        )
        rows = np.concatenate([np.arange(len(votes)), np.tile(own, count)])
        worker = np.concatenate([votes.worker, np.repeat(size + np.arange(count), len(own))])
        spoiled = (worker >= size) & (rng.random(len(rows)) < noise)
        choice = np.where(spoiled, rng.integers(len(votes.choices), size=len(rows)), votes.choice[rows])
        workers, time = [*votes.workers, *(f"copy {n}" for n in range(count))], votes.take(rows).time
        return replace(
            self,
            votes=build(votes.images, workers, votes.choices, votes.image[rows], worker, choice, time=time),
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
            priorities.most_contentious(self.votes.counts, exclude=hidden | (self.truth == UNLABELLED))
        )

    def spoiled(self, seed: int, wrong: int = 3) -> Ints:
        """The expert's labels, with some changed to another choice."""
        rng, choices, expert = np.random.default_rng(seed), len(self.votes.choices), self.expert.copy()
        images = rng.choice(np.flatnonzero(expert != UNLABELLED), wrong, replace=False)
        expert[images] = (expert[images] + rng.integers(1, choices, wrong)) % choices
        return expert

    def run(self, expert: Ints, features: Floats | None = None, method: str = "auto") -> Result:
        rows = [] if features is None else [Rows(np.arange(len(features)), features)]
        return engine.run_method(Inputs(self.votes, expert, rows), method, {})

    def auto(self, expert: Ints, features: Floats | None = None) -> Floats:
        return self.run(expert, features).probabilities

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

    def majority_accuracy(self) -> float:
        """Over the images with a truth. A tie gets its share of the credit."""
        best = self.votes.counts == self.votes.counts.max(axis=1, keepdims=True)
        credit = best[np.arange(len(best)), self.truth] / best.sum(axis=1)
        return float(credit[self.truth != UNLABELLED].mean())

    def calibration_error(self, probabilities: Floats, scored: Bools) -> float:
        """The mean gap between the label's probability and how often it is right, over equal bins."""
        probability = probabilities.max(axis=1)[scored]
        right = (probabilities.argmax(axis=1) == self.truth)[scored]
        bins = np.minimum((probability * BINS).astype(int), BINS - 1)
        return float(np.abs(np.bincount(bins, probability - right)).sum() / len(right))


def find(folder: Path, needs: str = "expert.csv") -> list[Crowd]:
    """Every set in `folder` that has votes, truth and that file."""
    files = ("votes.csv", "truth.csv", needs)
    return [Crowd.read(path) for path in sorted(folder.glob("*/")) if all((path / f).exists() for f in files)]


def _read(path: Path) -> pd.DataFrame:
    return pd.read_csv(path, dtype=str, keep_default_na=False).rename(
        columns={"item": "task", "image": "task"}
    )
