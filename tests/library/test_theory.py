import math
from itertools import product

import numpy as np
import pytest

from aggregation import InputError
from aggregation.theory import best_window, expected_error, static_bound

LINEAR = [0.5 + 0.5 * t / 100 for t in range(100)]


@pytest.mark.parametrize(
    ("truncated", "table"),
    [
        (True, [0.3358, 0.2337, 0.1864, 0.1438, 0.1212, 0.1025, 0.0937, 0.0837, 0.0532]),
        (False, [0.3358, 0.2312, 0.1896, 0.1492, 0.1293, 0.1125, 0.1065, 0.1020, 0.1193]),
    ],
)
def test_the_table_to_four_decimals(truncated, table):
    windows = 1, 2, 3, 5, 7, 10, 12, 15, 50
    assert [round(expected_error(LINEAR, k, truncated=truncated), 4) for k in windows] == table


@pytest.mark.parametrize("truncated", [True, False])
@pytest.mark.parametrize("k", [1, 2, 3, 6, 7, 12, 13, 40])
def test_agrees_with_listing_every_outcome(k, truncated):
    curve = np.random.default_rng(k).random(7)
    total = 0
    for t in range(7):
        window = curve[max(0, math.ceil(t - k / 2)) : math.ceil(t + k / 2)]
        for outcome in product((False, True), repeat=len(window)):
            estimate = sum(outcome) / (len(window) if truncated else k)
            total += abs(estimate - curve[t]) * np.where(outcome, window, 1 - window).prod()
    assert expected_error(curve, k, truncated=truncated) == pytest.approx(total / 7)


def test_the_static_bound_is_the_medians():
    assert static_bound(LINEAR) == pytest.approx(0.125)
    assert static_bound([0.5, 0.5, 0.5, 0.9]) == pytest.approx(0.1)
    assert expected_error(LINEAR, 7) < 0.125 < expected_error(LINEAR, 6)


def test_the_best_window():
    assert best_window(LINEAR) == 55
    assert best_window(LINEAR, [200, 8, 64]) == 64
    assert best_window([0.8] * 7) > 7
    assert best_window([0.8]) == 1


@pytest.mark.parametrize("curve", [[], [1.2], [math.nan], [[0.5]], "steep", lambda t: 0.5])
def test_a_bad_curve_is_refused(curve):
    with pytest.raises(InputError, match="learning curve"):
        expected_error(curve, 3)


@pytest.mark.parametrize("window", [0, -1, 2.5])
def test_a_bad_window_is_refused(window):
    with pytest.raises(InputError, match="whole number"):
        expected_error(LINEAR, window)
