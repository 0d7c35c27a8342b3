"""`auto` with features, beside cleanlab's CROWDLAB on five-fold logistic regression over the same features.

    python -m benchmarks.pictures FOLDER [accuracy] [harm] [speed] [scale]

FOLDER holds one folder per set, each with votes.csv (item, worker, label), truth.csv and features.npz.
"""

import argparse
import multiprocessing
import resource
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from cleanlab.multiannotator import get_label_quality_multiannotator, get_majority_vote_label
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold, cross_val_predict

from aggregation import Votes, priorities
from aggregation.evidence.inputs import Inputs, Rows
from aggregation.methods import engine
from aggregation.votes import Floats, Ints
from benchmarks import crowds
from benchmarks.crowds import Crowd
from benchmarks.many_choices import mixed_crowd
from benchmarks.speed import seconds
from benchmarks.tables import head, points, row, table

CHOICES, WIDTH, WORKERS = 10, 384, 200


def wide(votes: Votes) -> pd.DataFrame:
    """Images × workers, as cleanlab takes votes."""
    cells = np.full((len(votes.images), len(votes.workers)), np.nan)
    cells[votes.image, votes.worker] = votes.choice
    return pd.DataFrame(cells)


def classify(features: Floats, labels: Ints, choices: int) -> Floats:
    """Out-of-sample probabilities from the classifier that cleanlab's tutorials use."""
    found = np.zeros((len(labels), choices))
    found[:, np.unique(labels)] = cross_val_predict(
        LogisticRegression(max_iter=1000),
        features,
        labels,
        cv=KFold(5, shuffle=True, random_state=0),
        method="predict_proba",
    )
    return found


def scaled(features: Floats) -> Floats:
    """Centred rows of length 1, on which the classifier does best."""
    features = features.astype(np.float32) - features.mean(axis=0, dtype=np.float32)
    return features / np.linalg.norm(features, axis=1, keepdims=True)


def crowdlab(votes: Votes, features: Floats, reports: bool = False) -> Ints:
    """`reports` adds its figures for each vote and worker, which are its default, and which `auto` gives too."""
    frame = wide(votes)
    predicted = classify(scaled(features), get_majority_vote_label(frame), len(votes.choices))
    found = get_label_quality_multiannotator(
        frame, predicted, return_detailed_quality=reports, return_annotator_stats=reports, verbose=False
    )
    return found["label_quality"]["consensus_label"].to_numpy()


def accuracy(sets: list[Crowd]) -> None:
    def measure(crowd: Crowd) -> list[float]:
        assert crowd.features is not None
        every, found = crowd.scored(crowd.nobody), crowd.auto(crowd.nobody, crowd.features)
        # CROWDLAB refuses one vote an image, so there the vote stands.
        peer = crowdlab(crowd.votes, crowd.features) if crowd.votes.sizes.max() > 1 else crowd.votes.majority
        expert = crowd.labelled(priorities.most_contentious(crowd.votes.counts))
        return [
            crowd.majority_accuracy(),
            crowd.accuracy(crowd.auto(crowd.nobody), every),
            float(np.mean((peer == crowd.truth)[every])),
            crowd.accuracy(found, every),
            crowd.calibration_error(found, every),
            crowd.accuracy(found, crowd.scored(expert)),
            crowd.accuracy(crowd.auto(expert, crowd.features), crowd.scored(expert)),
        ]

    columns = "Majority", "`auto`", "CROWDLAB", "`auto` + features", "Its calibration error"
    table("Accuracy", (*columns, "The same, key images left out", "With their 32 labels"), sets, measure)


def harm(sets: list[Crowd]) -> None:
    head(
        "Points gained with other features",
        "Set",
        "Noise",
        "Constant",
        "Shuffled",
        "Batch",
        "Worker",
        "Rescaled",
    )
    for crowd in sets:
        assert crowd.features is not None
        rng, votes, (images, width) = np.random.default_rng(0), crowd.votes, crowd.features.shape
        voters = np.zeros((images, len(votes.workers)))
        voters[votes.image, votes.worker] = 1
        others = (
            rng.normal(size=(images, width)),
            np.ones((images, width)),
            rng.permutation(crowd.features),
            np.eye(20)[np.arange(images) * 20 // images],
            voters,
            crowd.features * 10 ** rng.uniform(-9, 9, width),
        )
        every = crowd.scored(crowd.nobody)
        without = crowd.accuracy(crowd.auto(crowd.nobody), every)
        row(
            crowd.name,
            *(points(crowd.accuracy(crowd.auto(crowd.nobody, x), every) - without) for x in others),
        )


def simulated(images: int) -> tuple[Inputs, Ints]:
    """Three votes an image, and features from which a linear model gets about nine in ten right."""
    votes, truth = mixed_crowd(CHOICES, images, WORKERS)
    rng = np.random.default_rng(0)
    features = rng.standard_normal((images, WIDTH), dtype=np.float32)
    for choice, centre in enumerate(rng.normal(0, 0.16, (CHOICES, WIDTH)).astype(np.float32)):
        features[truth == choice] += centre
    return Inputs(votes, Inputs.of(votes).expert, [Rows(np.arange(images), features)]), truth


def speed(images: int = 20_000) -> None:
    inputs, truth = simulated(images)
    assert inputs.features
    features, spent = inputs.features[0].values, []
    head(f"{images:,} simulated images", "", "Accuracy", "Seconds, median of three", "Times as long")
    for name, labels in {
        "`auto`": lambda: engine.run_method(inputs, "auto", {}).label,
        "CROWDLAB, at its defaults": lambda: crowdlab(inputs.votes, features, reports=True),
        "CROWDLAB, labels only": lambda: crowdlab(inputs.votes, features),
    }.items():
        spent.append(seconds(labels, repeats=3))
        row(name, float(np.mean(labels() == truth)), f"{spent[-1]:.2f}", f"{spent[-1] / spent[0]:.1f}")


def _time_and_memory(images: int) -> tuple[float, str, str]:
    inputs, truth = simulated(images)
    start = time.process_time()
    label = engine.run_method(inputs, "auto", {}).label
    spent, peak = time.process_time() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return float(np.mean(label == truth)), f"{spent:.1f}", f"{peak / 2**20:.2f}"


def scale() -> None:
    head("`auto` with features, which count in the memory", "Images", "Accuracy", "Seconds", "Peak GB")
    for images in (100_000, 1_000_000):
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            row(f"{images:,}", *pool.apply(_time_and_memory, (images,)))


def main() -> None:
    parser = argparse.ArgumentParser(description="Score auto with features beside CROWDLAB.")
    parser.add_argument("folder", type=Path)
    parser.add_argument("parts", nargs="*", default=["accuracy", "harm", "speed", "scale"])
    args = parser.parse_args()
    if not (sets := crowds.find(args.folder, "features.npz")):
        parser.error(f"{args.folder} holds no folder with votes.csv, truth.csv and features.npz")
    warnings.simplefilter("ignore")
    parts = {"accuracy": lambda: accuracy(sets), "harm": lambda: harm(sets), "speed": speed, "scale": scale}
    for part in args.parts:
        parts[part]()


if __name__ == "__main__":
    main()
