"""`auto` on simulated crowds, and on real ones where they are at hand."""

import csv
from functools import cache

import numpy as np
import pytest

from aggregation import aggregate, read_votes, simulation
from aggregation.methods.auto import mixture
from aggregation.methods.cells import Cells
from tests.library.crowds import accuracy, key_labels, make, random_crowd
from tests.support import SHARED, needs_shared


@cache
def two_meanings(confused):
    crowd = simulation.confusing(images=1500, workers=40, true=0.15, look_alikes=0.15, confused=confused)
    return crowd, aggregate(crowd.votes, expert=key_labels(crowd.votes, crowd.truth))


def wrong(result, crowd):
    return np.count_nonzero(result.label != crowd.truth)


@pytest.mark.parametrize("choices", [2, 3])
def test_a_fit_matches_the_obvious_version(choices):
    rows, _ = random_crowd(0, choices)
    votes = make(rows, choices)
    cells = Cells.of(votes)
    start = mixture.deal(cells, cells.shares, restarts=1, per_choice=2).astype(float)
    # Nothing is expected of a worker, so their answers are plain shares of their votes.
    fit, first = (mixture.Mixture(cells, start.copy(), 1e-12) for _ in range(2))
    first.fit(0, np.ones(len(start)))
    fit.fit(1, np.ones(len(start)))

    seen = np.zeros((len(votes.workers), choices, 2 * choices))
    for row in rows:
        seen[row.worker, row.choice] += start[row.image, 0]
    member = np.exp(first.prior[cells.level, 0])
    for row in rows:
        member[row.image] *= seen[row.worker, row.choice] / seen[row.worker].sum(axis=0)
    np.testing.assert_allclose(fit.member[:, 0], member / member.sum(axis=1, keepdims=True), atol=1e-6)


@pytest.mark.parametrize("confused", [0.25, 0.4])
def test_it_makes_far_fewer_errors_than_supervised_on_a_confusing_word(confused):
    errors = np.zeros(2)
    for seed in range(3):
        crowd = simulation.confusing(confused=confused, seed=seed)
        errors += [
            wrong(aggregate(crowd.votes, m, key_labels(crowd.votes, crowd.truth)), crowd)
            for m in ("auto", "supervised")
        ]
    assert errors[0] <= 0.7 * errors[1]


def test_the_expert_renames_a_kind_that_most_workers_get_wrong():
    crowd, result = two_meanings(0.65)
    alone = aggregate(crowd.votes)
    assert accuracy(alone, crowd) < 0.9 < 0.95 < accuracy(result, crowd)
    others = ~np.isin(crowd.votes.images, list(key_labels(crowd.votes, crowd.truth)))
    changed = np.count_nonzero((alone.label != result.label) & others)
    assert result.findings["changed_by_expert"] == changed
    assert f"The expert's 32 labels changed {changed} other labels." in result.findings["sentences"]


def test_three_wrong_labels_do_no_harm():
    crowd, result = two_meanings(0.4)
    assert (
        wrong(aggregate(crowd.votes, expert=key_labels(crowd.votes, crowd.truth, wrong=3)), crowd)
        <= wrong(result, crowd) + 10
    )


def test_it_shows_the_kind_and_the_workers_who_hold_another_definition():
    crowd, result = two_meanings(0.4)
    largest = max((kind for kind in result.findings["kinds"] if kind["split"]), key=lambda k: k["images"])
    assert set(crowd.kind[largest["examples"]]) == {"look-alike"}
    named = result.workers["other_definition"] > 0
    assert set(crowd.role[named]) == {"confused"}
    assert named.sum() >= 0.8 * np.count_nonzero(crowd.role == "confused")


def test_it_finds_nothing_in_a_steady_crowd():
    findings = aggregate(simulation.dynamic(growth="none").votes).findings
    assert not any(kind["split"] for kind in findings["kinds"])
    assert (findings["other_definition"]["count"], findings["drift"]["used"]) == (0, False)


@pytest.mark.parametrize(
    "crowd", [simulation.simple, simulation.dynamic, simulation.turncoat], ids=lambda make: make.__name__
)
def test_it_follows_workers_who_change_with_no_window_given(crowd):
    crowds = [crowd(seed=seed) for seed in range(5)]

    def mean(method, **parameters):
        return np.mean([accuracy(aggregate(c.votes, method, **parameters), c) for c in crowds])

    best = max(mean("sens-spec"), *(mean("tag", window=window) for window in (10, 25, 50, 100, 200)))
    assert mean("auto") >= best - 0.01
    assert aggregate(crowds[0].votes).findings["drift"]["used"]


def test_its_probabilities_can_be_believed():
    crowd = simulation.dynamic(images=6000, votes_per_image=3, growth="linear")
    result = aggregate(crowd.votes)
    for part in np.array_split(np.argsort(result.probability), 4):
        right = (result.label == crowd.truth)[part].mean()
        assert result.probability[part].mean() == pytest.approx(right, abs=0.06)


@needs_shared
def test_the_expert_repairs_the_real_ducks():
    def labels(name):
        with (SHARED / "crowds/ducks" / name).open() as file:
            return {row["item"]: row["label"] for row in csv.DictReader(file)}

    expert, truth = labels("expert.csv"), labels("truth.csv")
    found = aggregate(read_votes(SHARED / "crowds/ducks/votes.csv"), expert=expert).labels
    assert np.mean([found[key] == label for key, label in truth.items() if key not in expert]) >= 0.95
