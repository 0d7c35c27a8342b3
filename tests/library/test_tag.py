import math
from dataclasses import replace
from functools import partial

import numpy as np
import pytest

from aggregation import InputError, aggregate
from aggregation.methods import timeline
from aggregation.methods.weighted import settle
from aggregation.simulation import GROWTH, confusing, dynamic, simple, turncoat
from tests.library.crowds import accuracy, make, named, random_crowd, repeat_until_still


def slow_tag(rows, choices, expert, window, order=lambda row: (row.time, row.slot, row.image)):
    def weigh(labels):
        weights = {}
        for worker in {row.worker for row in rows}:
            own = sorted((row for row in rows if row.worker == worker), key=order)
            n = len(own)
            k = {"all": 2 * n, "half": math.ceil(n / 2)}.get(window, window)
            for t, row in enumerate(own):
                near = own[max(0, math.ceil(t - k / 2)) : min(n, math.ceil(t + k / 2))]
                phi = sum(vote.choice == labels[vote.image] for vote in near) / len(near)
                weights[row] = (choices * phi - 1) / (choices - 1)
        return weights

    return repeat_until_still(rows, weigh, choices, expert)


def same(result, expected):
    labels, weights, rounds = expected
    assert result.label.tolist() == labels
    assert result.weights == pytest.approx(weights)
    assert result.iterations == rounds


@pytest.mark.parametrize("window", [1, 2, 5, 8, 1000, "half", "all"])
@pytest.mark.parametrize(("seed", "choices", "experts"), [(0, 2, 0), (1, 2, 6), (2, 3, 0), (3, 4, 6)])
def test_agrees_with_the_slow_version(monkeypatch, window, seed, choices, experts):
    monkeypatch.setattr(timeline, "BLOCK", 30)
    rows, expert = random_crowd(seed, choices, experts=experts)
    result = aggregate(make(rows, choices), "tag", named(expert), window=window)
    same(result, slow_tag(rows, choices, expert, window))


@pytest.mark.parametrize("choices", [2, 3])
def test_static_em_is_one_window_over_everything(choices):
    rows, expert = random_crowd(4, choices, experts=3)
    same(aggregate(make(rows, choices), "static-em", named(expert)), slow_tag(rows, choices, expert, "all"))


def test_without_times_it_says_so_and_runs_as_static_em():
    rows, _ = random_crowd(5)
    untimed = replace(make(rows), time=None)
    result = aggregate(untimed, "tag", window=4)
    same(result, slow_tag(rows, 2, {}, "all"))
    assert "no times" in result.notes[0]
    assert not aggregate(untimed, "static-em").notes
    same(aggregate(untimed, "tag", window=4, file_order=True), slow_tag(rows, 2, {}, 4, order=rows.index))


def test_a_vote_with_no_time_gets_its_workers_whole_record():
    times = [1, 2, math.nan, 3, 4]
    rows = [(image, 0, int(image < 3), time) for image, time in enumerate(times)]
    result = aggregate(make(rows), "tag", named(dict.fromkeys(range(5), 1)), window=3)
    assert result.weights == pytest.approx([1, 1 / 3, 1 / 5, -1 / 3, -1])
    assert "no time" in result.notes[0]


def test_a_cycle_is_detected_and_rounds_are_capped():
    def contrary(labels):
        return np.eye(2)[1 - labels]

    _, rounds, converged, notes = settle(make([(0, 0, 1)]), np.array([-1]), contrary, max_iter=100)
    assert (rounds, converged) == (2, False)
    assert "cycle" in notes[0]
    capped = aggregate(dynamic().votes, "tag", max_iter=1)
    assert (capped.iterations, capped.converged) == (1, False)


@pytest.mark.parametrize("window", [0, -3, 2.5, "wide"])
def test_a_bad_window_is_refused(window):
    with pytest.raises(InputError, match="window must be"):
        aggregate(simple().votes, "tag", window=window)


def test_the_chosen_window_is_recorded():
    learning = aggregate(simple().votes, "tag")
    assert learning.parameters["window"] == "auto"
    assert f"window of {learning.findings['window']} votes" in learning.notes[0]
    fixed = aggregate(simple().votes, "tag", window=learning.findings["window"])
    assert np.array_equal(learning.probabilities, fixed.probabilities)
    assert aggregate(dynamic(growth="none").votes, "tag").findings == {"window": "all"}


def mean_accuracy(crowds, window):
    return np.mean([accuracy(aggregate(crowd.votes, "tag", window=window), crowd) for crowd in crowds])


@pytest.mark.parametrize(
    ("generate", "seeds", "window", "static", "tag"),
    [
        (partial(simple, images=50), 150, 25, 0.89, 0.96),
        (partial(simple, images=250), 40, 50, 0.89, 0.98),
        (partial(dynamic, growth="linear", mastery=400), 30, 100, 0.885, 0.915),
    ],
)
def test_the_papers_accuracies(generate, seeds, window, static, tag):
    crowds = [generate(seed=seed) for seed in range(seeds)]
    assert mean_accuracy(crowds, "all") == pytest.approx(static, abs=0.015)
    assert mean_accuracy(crowds, window) == pytest.approx(tag, abs=0.015)


def test_windows_cost_nothing_when_nobody_learns():
    crowds = [dynamic(growth="none", seed=seed) for seed in range(10)]
    assert mean_accuracy(crowds, 100) == pytest.approx(mean_accuracy(crowds, "all"), abs=0.005)


GENERATORS = {
    "simple, short": (partial(simple, images=50), 120),
    "turncoat": (turncoat, 6),
    "confusing": (partial(confusing, images=3000), 4),
    **{f"simple, {growth}": (partial(simple, growth=growth), 20) for growth in GROWTH},
    **{f"dynamic, {growth}": (partial(dynamic, growth=growth), 6) for growth in GROWTH},
}


@pytest.mark.parametrize("name", GENERATORS)
def test_auto_is_within_a_point_of_the_best_fixed_window(name):
    generate, seeds = GENERATORS[name]
    crowds = [generate(seed=seed) for seed in range(seeds)]
    best = max(mean_accuracy(crowds, window) for window in (10, 25, 50, 100, 200, 400, "half", "all"))
    assert mean_accuracy(crowds, "auto") >= best - 0.01
