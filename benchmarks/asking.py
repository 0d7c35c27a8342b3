"""Accuracy against votes bought, replayed on real votes.

    python -m benchmarks.asking CROWDS PHOTO_CROWDS [--chart FILE.png]

Each image's real votes come in one random order, and can run out. With features the replay starts from a random
15% of the images; without, from one vote on each. The model is fitted again after every batch.
"""

import argparse
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import redirect_stdout
from pathlib import Path
from typing import NamedTuple

import numpy as np
from cleanlab.multiannotator import (
    get_active_learning_scores,
    get_label_quality_multiannotator,
)
from sklearn.linear_model import LogisticRegression

from aggregation import priorities
from aggregation.votes import Floats, Ints
from benchmarks.crowds import Crowd
from benchmarks.pictures import classify, scaled, wide
from benchmarks.tables import head, row

WITH_FEATURES = ("cifar-10n", "cifar-cats")
WITHOUT = ("bluebirds", "possent", "sp-amt", "rte", "dog", "weather-amt")
#: Votes an image after each batch.
FEATURE_STEPS = np.concatenate([np.linspace(0.15, 0.5, 13), [0.625, 0.75, 0.875, 1, 1.25, 1.5, 1.75, 2]])
PLAIN_STEPS = np.linspace(1, 5, 25)
CONFIDENCE = 0.95
DRAWS = 3


class Opinion(NamedTuple):
    label: Ints
    probability: Floats
    priority: Floats


def ours(crowd: Crowd, expert: Ints | None = None) -> Opinion:
    result = crowd.run(crowd.nobody if expert is None else expert, crowd.features)
    return Opinion(
        result.label, result.probability, priorities.vote_priority(result.probability, crowd.votes.sizes)
    )


def activelab(crowd: Crowd) -> Opinion:
    """cleanlab's ActiveLab, with CROWDLAB's labels where there are votes and the classifier's elsewhere."""
    assert crowd.features is not None
    voted, features, choices = crowd.votes.voted, scaled(crowd.features), len(crowd.votes.choices)
    frame = wide(crowd.votes.only(voted))
    labels = crowd.votes.majority[voted]
    seen, unseen = classify(features[voted], labels, choices), None
    label, scores = np.zeros(len(voted), dtype=int), np.zeros(len(voted))
    if not voted.all():
        unseen = (
            LogisticRegression(max_iter=1000).fit(features[voted], labels).predict_proba(features[~voted])
        )
        label[~voted] = unseen.argmax(axis=1)
    scores[voted], scores[~voted] = get_active_learning_scores(frame, seen, unseen)
    if crowd.votes.sizes.max() > 1:
        quality = get_label_quality_multiannotator(
            frame, seen, return_detailed_quality=False, return_annotator_stats=False, verbose=False
        )
        labels = quality["label_quality"]["consensus_label"].to_numpy()
    label[voted] = labels
    return Opinion(label, np.zeros(len(voted)), -scores)


def replay(crowd: Crowd, judge: Callable[[Crowd], Opinion], steps: Floats, seed: int) -> Iterator[Opinion]:
    images = len(crowd.truth)
    bought = np.zeros(images, dtype=int)
    order: Ints = np.random.default_rng([seed, 1]).permutation(images)
    for step in steps:
        bought[order[bought[order] < crowd.votes.sizes[order]][: round(step * images) - bought.sum()]] += 1
        yield (opinion := judge(crowd.with_votes(bought, seed)))
        order = priorities.by_priority(opinion.priority)


def curves(crowd: Crowd, judge: Callable[[Crowd], Opinion], steps: Floats, draws: int) -> Floats:
    """For each step: the accuracy, the share of images that are settled, and the share that are also right."""
    found = []
    for seed in range(draws):
        for opinion in replay(crowd, judge, steps, seed):
            right, settled = opinion.label == crowd.truth, opinion.probability >= CONFIDENCE
            found.append((right.mean(), settled.mean(), (right & settled).mean()))
    return np.reshape(found, (draws, len(steps), 3)).mean(axis=0)


def fixed(crowd: Crowd, counts: Sequence[int]) -> Floats:
    """Majority vote's accuracy and Dawid-Skene's, with each fixed number of votes an image."""
    few = [crowd.with_votes(count, seed) for count in counts for seed in range(DRAWS)]
    found = [
        (c.majority_accuracy(), np.mean(c.run(c.nobody, method="sens-spec").label == c.truth)) for c in few
    ]
    return np.reshape(found, (len(counts), DRAWS, 2)).mean(axis=1)


def compare(
    title: str, sets: list[Crowd], steps: Floats, at: float, counts: Sequence[int], draws: int
) -> dict[str, tuple[Floats, Floats]]:
    """Print each set at `at` votes an image, and give the mean curves."""
    step = int(np.abs(steps - at).argmin())
    asked = np.array([curves(crowd, ours, steps, draws) for crowd in sets])
    plain = np.array([fixed(crowd, counts) for crowd in sets])
    head(
        f"{title}, {at:g} votes an image, mean of {draws} draws",
        *(
            "Set",
            "Crowdweb",
            f"Majority of {counts[-1]}",
            f"DS of {counts[-1]}",
            "Settled",
            "Of those, right",
        ),
    )
    rows = np.column_stack(
        [asked[:, step, 0], plain[:, -1], asked[:, step, 1], asked[:, step, 2] / asked[:, step, 1]]
    )
    for crowd, figures in zip(sets, rows.tolist(), strict=True):
        row(crowd.name, *figures)
    row("**Mean**", *rows.mean(axis=0)[:-1].tolist(), "")
    print(f"\nOf all settled images, {asked[:, step, 2].sum() / asked[:, step, 1].sum():.3f} are right.")
    lines = {
        "Crowdweb": (steps, asked[:, :, 0].mean(axis=0)),
        "Fixed number, majority vote": (np.array(counts), plain[:, :, 0].mean(axis=0)),
        "Fixed number, Dawid-Skene": (np.array(counts), plain[:, :, 1].mean(axis=0)),
    }
    if sets[0].features is not None:
        # cleanlab prints every worker who has no overlap.
        with redirect_stdout(None):
            peer = np.mean([curves(crowd, activelab, steps, 1)[:, 0] for crowd in sets], axis=0)
        lines["ActiveLab"] = steps, peer
        print(f"ActiveLab, one draw: {peer[step]:.3f}.")
    return lines


def chart(panels: dict[str, dict[str, tuple[Floats, Floats]]], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(9, 3.6), layout="constrained")
    styles = ("#1f5fbf", "-", ""), ("#666666", "--", "o"), ("#b8860b", ":", "s"), ("#b03060", "-.", "")
    for axes, (title, lines) in zip(figure.subplots(1, len(panels)), panels.items(), strict=True):
        for (name, points), (colour, dashes, marker) in zip(lines.items(), styles, strict=False):
            axes.plot(*points, label=name, color=colour, linestyle=dashes, marker=marker, markersize=4)
        axes.set(title=title, xlabel="Votes bought for each image", ylabel="Accuracy", xlim=(0, None))
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.25)
        axes.legend(frameon=False, fontsize=8, loc="lower right")
    figure.savefig(path, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(
        description="Replay real votes in the order that next_votes asks for them."
    )
    parser.add_argument("crowds", type=Path)
    parser.add_argument("photo_crowds", type=Path)
    parser.add_argument("--chart", type=Path, help="draw the curves to this file")
    parser.add_argument("--draws", type=int, default=DRAWS)
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    pictured = [Crowd.read(args.photo_crowds / name) for name in WITH_FEATURES]
    plain = [Crowd.read(args.crowds / name) for name in WITHOUT]
    panels = {
        "With features (2 sets)": compare(
            "With features", pictured, FEATURE_STEPS, 0.5, (1, 2, 3), args.draws
        ),
        "Without features (6 sets)": compare(
            "Without features", plain, PLAIN_STEPS, 5, (1, 2, 3, 5, 7, 10), args.draws
        ),
    }
    if args.chart:
        chart(panels, args.chart)


if __name__ == "__main__":
    main()
