"""Starting with no crowd: first guesses from the choices' names, and a lone expert's rounds.

    python -m benchmarks.names FOLDER [rounds] [useless] [uneven] [votes] [speed] [--rename SET NAME...]

FOLDER holds one folder per set, each with votes.csv, truth.csv, choices.csv (label, name), features.npz and
siglip2.npz. The truth stands in for the expert, and accuracy is over all images, the expert's included.
"""

import argparse
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from aggregation import Result, priorities
from aggregation.evidence import arguments
from aggregation.evidence.inputs import Inputs, Rows
from aggregation.methods import engine
from aggregation.votes import UNLABELLED, Bools, Ints, build
from benchmarks import crowds
from benchmarks.crowds import Crowd
from benchmarks.speed import seconds
from benchmarks.tables import head, row

#: Rounds of 16 for a set of at least so many images, and for a smaller one.
LARGE, MANY_ROUNDS, FEW_ROUNDS = 900, 12, 2


@dataclass(frozen=True)
class Task:
    crowd: Crowd
    #: All the votes, both files of features, and the names.
    inputs: Inputs

    @classmethod
    def read(cls, folder: Path, crowd: Crowd, names: dict[str, str] | None = None) -> "Task":
        files = [folder / crowd.name / name for name in ("features.npz", "siglip2.npz", "choices.csv")]
        return cls(crowd, arguments.gather(crowd.votes, features=files[:2], choices=names or files[2])[0])

    def alone(self, kept: Bools | None = None) -> tuple[Inputs, Ints]:
        """The inputs with no vote, and the truth: of all images, or of some."""
        rows = np.flatnonzero(np.ones_like(self.crowd.truth) if kept is None else kept)
        keys, places = [self.crowd.votes.images[i] for i in rows.tolist()], np.arange(len(rows))
        votes = build(keys, [], self.crowd.votes.choices, [], [], [], keep_images=True)
        assert self.inputs.names
        *features, names = (
            Rows(places, one.values[rows]) for one in (*self.inputs.features, self.inputs.names)
        )
        return replace(Inputs.of(votes), features=features, names=names), self.crowd.truth[rows]


def run(inputs: Inputs) -> Result:
    return engine.run_method(inputs, "auto", {})


def loop(inputs: Inputs, truth: Ints, rounds: int) -> Iterator[Result]:
    """The result with no label, and after each round."""
    expert = inputs.expert.copy()
    for _ in range(rounds + 1):
        yield (result := run(replace(inputs, expert=expert.copy())))
        asked = priorities.key_rows(result, priorities.ROUND_COUNT)
        expert[asked] = truth[asked]


def accuracy(result: Result, truth: Ints) -> float:
    return float(np.mean(result.label == truth))


def table(title: str, columns: tuple[str, ...], rows: dict[str, list[float]]) -> None:
    head(title, "Set", *columns)
    for name, figures in (rows | {"**Mean**": np.nanmean(list(rows.values()), axis=0).tolist()}).items():
        row(name, *("" if np.isnan(figure) else figure for figure in figures))


def rounds(tasks: list[Task]) -> None:
    scores, estimates = {}, {}
    for task in tasks:
        inputs, truth = task.alone()
        large = len(truth) >= LARGE
        results = list(loop(inputs, truth, MANY_ROUNDS + 3 if large else FEW_ROUNDS))
        scores[task.crowd.name] = [
            task.crowd.majority_accuracy(),
            *(accuracy(results[n], truth) for n in (0, 2)),
        ]
        if not large:
            scores[task.crowd.name] += [np.nan] * 2
            continue
        last = results[MANY_ROUNDS]
        error = task.crowd.calibration_error(last.probabilities, ~np.asarray(last.judged))
        scores[task.crowd.name] += [accuracy(last, truth), error]
        wrong = np.array([np.count_nonzero(result.label != truth) for result in results])
        outlooks = [result.findings["outlook"] for result in results[1:]]
        shares = wrong[1:] / [outlook["images"] for outlook in outlooks]
        off = np.array([outlook["wrong"] for outlook in outlooks]) - shares
        estimates[task.crowd.name] = [
            *off[[1, 5, MANY_ROUNDS - 1]],
            np.abs(off).max(),
            np.mean(
                [one["low"] <= share <= one["high"] for one, share in zip(outlooks, shares, strict=True)]
            ),
            sum(outlook["gain"] for outlook in outlooks[:-3]) / ((wrong[1:-3] - wrong[4:]).sum() * 50 / 48),
        ]
    columns: tuple[str, ...] = ("Majority", "No label", "32 labels", "192 labels", "Calibration error then")
    table("Accuracy with no vote", columns, scores)
    columns = "32 labels", "96", "192", "Worst round", "Within its range", "Gain of 50, said ÷ real"
    table("The estimate of the share that is wrong, less the truth", columns, estimates)


def useless(tasks: list[Task]) -> None:
    found = {}
    for task in tasks:
        inputs, truth = task.alone()
        assert inputs.names
        images, scores = inputs.names
        # Unrelated names score the pictures along random directions, with the spread of a wrong name.
        pictures = inputs.features[1].values.astype(np.float32)
        noise = pictures @ np.random.default_rng(0).normal(size=(pictures.shape[1], scores.shape[1]))
        unrelated = 1.5 * (noise - noise.mean(axis=0)) / noise.std(axis=0)
        ways = None, Rows(images, unrelated), Rows(images, np.roll(scores, 1, axis=1))
        results = [list(loop(replace(inputs, names=names), truth, 4)) for names in ways]
        found[task.crowd.name] = [accuracy(way[n], truth) for n in (1, 2, 4) for way in results]
    columns = tuple(f"{n}: {way}" for n in (16, 32, 64) for way in ("no names", "unrelated", "swapped"))
    table("Names that fail, by the number of labels", columns, found)


def renamed(task: Task) -> None:
    inputs, truth = task.alone()
    head("Under other names", "Set", "No label", "16 labels", "32", "All votes")
    scores = [accuracy(result, truth) for result in (*loop(inputs, truth, 2), run(task.inputs))]
    row(task.crowd.name, *scores)


def uneven(tasks: list[Task]) -> None:
    found = {}
    for task in tasks:
        present, random = np.unique(task.crowd.truth), np.random.default_rng(0)
        chance = np.zeros(len(task.crowd.votes.choices))
        chance[random.permutation(present)] = np.geomspace(1, 0.1, len(present))
        inputs, truth = task.alone(random.random(len(task.crowd.truth)) < chance[task.crowd.truth])
        assert inputs.names
        plain = float(np.mean(inputs.names.values.argmax(axis=1) == truth))
        found[task.crowd.name] = [plain, *(accuracy(result, truth) for result in loop(inputs, truth, 2))]
    table("One choice ten times as common as another", ("Best name", "No label", "16 labels", "32"), found)


def votes(tasks: list[Task]) -> None:
    found = {}
    for task in tasks:
        crowd, inputs, size = task.crowd, task.inputs, len(task.crowd.truth)
        without = replace(inputs, features=inputs.features[:1], names=None)
        found[crowd.name] = [accuracy(run(one), crowd.truth) for one in (without, inputs)]
        for one in (without, inputs):
            bought, result = np.zeros(size, dtype=int), run(replace(one, votes=task.alone()[0].votes))
            for _ in range(4):
                worth = priorities.vote_priority(result.probability, bought, result.labelled)
                bought[priorities.by_priority(worth * (bought < crowd.votes.sizes))[: round(size / 40)]] += 1
                result = run(replace(one, votes=crowd.with_votes(bought, 0).votes))
            found[crowd.name].append(accuracy(result, crowd.truth))
    columns = (
        "All votes, DINOv2",
        "With SigLIP 2 and names",
        "A tenth of a vote, DINOv2",
        "With SigLIP 2 and names",
    )
    table("Beside votes. A tenth is bought in four batches, as `next_votes` asks", columns, found)


def speed(tasks: list[Task], size: int = 100_000) -> None:
    inputs, truth = max(tasks, key=lambda task: len(task.crowd.truth)).alone()
    assert inputs.names
    random, places = np.random.default_rng(0), np.arange(size)
    copied = random.integers(len(truth), size=size)
    *features, names = (Rows(places, one.values[copied]) for one in (*inputs.features, inputs.names))
    nobody = build([f"{n:06}" for n in places], [], inputs.votes.choices, [], [], [], keep_images=True)
    inputs = Inputs(nobody, np.where(places < 192, truth[copied], UNLABELLED), features, names=names)
    lesson = run(inputs).expected_gain
    assert lesson is not None

    def from_pool() -> Ints:
        rows = priorities.round_pool(lesson, inputs.expert != UNLABELLED)
        *some, scores = (Rows(places[: len(rows)], one.values[rows]) for one in (*features, names))
        pooled = Inputs(nobody.only(np.isin(places, rows)), inputs.expert[rows], some, names=scores)
        return priorities.key_rows(run(pooled), priorities.ROUND_COUNT)

    head(f"The next round at {size:,} images and 192 labels", "From", "Seconds, median of three")
    row(
        "All images",
        f"{seconds(lambda: priorities.key_rows(run(inputs), priorities.ROUND_COUNT), repeats=3):.2f}",
    )
    row("A pool", f"{seconds(from_pool, repeats=3):.2f}")


def main() -> None:
    parts = {part.__name__: part for part in (rounds, useless, uneven, votes, speed)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--rename", nargs="+", metavar=("SET", "NAME"), help="add a set under other names")
    args = parser.parse_args()
    if not (sets := crowds.find(args.folder, "siglip2.npz")):
        parser.error(f"{args.folder} holds no folder with votes.csv, truth.csv and siglip2.npz")
    tasks = [Task.read(args.folder, crowd) for crowd in sets]
    for part in args.parts:
        parts[part](tasks)
    if args.rename:
        name, *others = args.rename
        crowd = next(crowd for crowd in sets if crowd.name == name)
        renamed(Task.read(args.folder, crowd, dict(zip(crowd.votes.choices, others, strict=True))))


if __name__ == "__main__":
    main()
