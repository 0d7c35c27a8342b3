from itertools import permutations

import numpy as np
import pytest

from aggregation.agreement import agreement


def slow_alpha(units):
    units = [unit for unit in units if len(unit) > 1]
    values = [value for unit in units for value in unit]
    observed = sum(a != b and 1 / (len(unit) - 1) for unit in units for a, b in permutations(unit, 2)) / len(
        values
    )
    expected = sum(a != b for a, b in permutations(values, 2)) / (len(values) * (len(values) - 1))
    return 1 - observed / expected


def test_alpha_agrees_with_its_definition():
    counts = np.random.default_rng(0).integers(0, 3, (40, 3))
    units = [np.repeat(np.arange(3), row).tolist() for row in counts]
    assert agreement(counts).alpha == pytest.approx(slow_alpha(units))


def test_raw_agreement_leaves_out_images_with_one_vote():
    assert agreement(np.array([[3, 1], [0, 1]])).raw == 0.75


@pytest.mark.parametrize(
    ("counts", "reason"), [([[3, 0], [2, 0]], "same"), ([[1, 0], [0, 1]], "more than one")]
)
def test_undefined_alpha_says_why(counts, reason):
    found = agreement(np.array(counts))
    assert (found.raw, found.alpha) == (1, None)
    assert reason in found.reason
