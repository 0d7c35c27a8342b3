"""Finding wrong labels, beside cleanlab on five-fold logistic regression over the same features.

    python -m benchmarks.suspects FOLDER [accuracy] [scale]

FOLDER holds one folder per set, each with votes.csv, truth.csv, choices.csv, features.npz and siglip2.npz. An image's
given label is one of its real votes, drawn at random. Times are of the processor, and leave out reading the names.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
from cleanlab.rank import get_label_quality_scores
from sklearn.metrics import average_precision_score

from aggregation import read_votes
from aggregation.evidence.arguments import code_labels, gather
from aggregation.evidence.inputs import Inputs
from aggregation.quality import suspects
from aggregation.readers import read_labels
from aggregation.votes import Floats, Ints
from benchmarks.pictures import CHOICES, WIDTH, classify, scaled
from benchmarks.tables import head, row, table

DRAWS = 5


def by_cleanlab(features: list[Floats], given: Ints, choices: int) -> Floats:
    return get_label_quality_scores(given, classify(np.hstack(list(map(scaled, features))), given, choices))


def by_crowdweb(inputs: Inputs, given: Ints) -> Floats:
    return suspects.check_labels(inputs, given)[0][np.arange(len(given)), given]


def timed(rank: Callable[..., Floats], *arguments: object) -> tuple[Floats, float]:
    began = time.process_time()
    return rank(*arguments), time.process_time() - began


def measure(folder: Path) -> list[float]:
    files = [folder / "siglip2.npz", folder / "features.npz"]
    inputs, _ = gather(read_votes(folder / "votes.csv"), features=files, choices=folder / "choices.csv")
    votes, known = inputs.votes, {one.image: one.label for one in read_labels(folder / "truth.csv")}
    truth, draws = code_labels(votes, known)[0], []
    for seed in range(DRAWS):
        order, given = np.random.default_rng(seed).permutation(len(votes)), np.zeros(len(truth), dtype=int)
        given[votes.image[order]] = votes.choice[order]
        theirs, their_time = timed(
            by_cleanlab, [rows.values for rows in inputs.features], given, len(votes.choices)
        )
        ours, our_time = timed(by_crowdweb, inputs, given)
        nameless, wrong = by_crowdweb(replace(inputs, names=None), given), given != truth
        precisions = [average_precision_score(wrong, -score) for score in (theirs, ours, nameless)]
        draws.append(
            [wrong.mean(), 1 - ours.mean(), *precisions, precisions[2] - precisions[0], their_time, our_time]
        )
    means = np.mean(draws, axis=0)
    means[5] = np.min(draws, axis=0)[5]
    return means.tolist()


def accuracy(folder: Path) -> None:
    columns = ["Wrong", "Expected wrong", "cleanlab", "Crowdweb", "With no names", "Its least lead in a draw"]
    sets = sorted(path.parent for path in folder.glob("*/siglip2.npz"))
    table(
        f"Average precision, mean of {DRAWS} draws", [*columns, "cleanlab, s", "Crowdweb, s"], sets, measure
    )


def scale(_: Path) -> None:
    head(
        "The whole command, on simulated features with a tenth of the labels wrong",
        "Images",
        "Side",
        "s",
        "GB",
        "AP",
    )
    for size in (100_000, 1_000_000):
        rng, truth = np.random.default_rng(0), np.arange(size) % CHOICES
        given = np.where(rng.random(size) < 0.1, (truth + rng.integers(1, CHOICES, size)) % CHOICES, truth)
        features = rng.standard_normal((size, WIDTH), dtype=np.float32).astype(np.float16)
        features[np.arange(size), truth] += 3
        if size == 100_000:
            score, seconds = timed(by_cleanlab, [features], given, CHOICES)
            row(
                f"{size:,}",
                "cleanlab, on arrays",
                f"{seconds:.0f}",
                "",
                average_precision_score(given != truth, -score),
            )
        with tempfile.TemporaryDirectory() as scratch:
            np.savez(Path(scratch, "f.npz"), image=[f"{n}.jpg" for n in range(size)], features=features)
            Path(scratch, "t.csv").write_text(
                "image,label\n" + "".join(f"{n}.jpg,{c}\n" for n, c in enumerate(given))
            )
            del features
            command = "suspects", "t.csv", "--features", "f.npz", "--out", "out.csv"
            with subprocess.Popen(
                [sys.executable, "-c", "from crowdweb.cli import main; main()", *command],
                cwd=scratch,
                stderr=subprocess.DEVNULL,
            ) as process:
                used = os.wait4(process.pid, 0)[2]
            ranked = [
                int(line.partition(".")[0]) for line in Path(scratch, "out.csv").read_text().splitlines()[1:]
            ]
        precision = average_precision_score((given != truth)[ranked], -np.arange(size))
        row(
            f"{size:,}",
            "Crowdweb",
            f"{used.ru_utime + used.ru_stime:.0f}",
            f"{used.ru_maxrss / 1e6:.1f}",
            precision,
        )


def main() -> None:
    parts = {"accuracy": accuracy, "scale": scale}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("parts", nargs="*", help="by default, all")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    for name in args.parts or parts:
        parts[name](args.folder)


if __name__ == "__main__":
    main()
