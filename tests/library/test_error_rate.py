import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from aggregation.quality.audit import Estimate, fewest_in_pool
from aggregation.quality.error_rate import Stratum, class_share, draw_sample, estimate_share


@given(
    st.lists(
        st.tuples(st.sampled_from([0, 1e-6, 0.01, 0.5, 1]), st.sampled_from([0] * 9 + [1, 2, 3, 4])),
        min_size=1,
    ),
    st.integers(1, 12),
    st.integers(1, 160),
)
def test_every_label_is_in_one_stratum_that_can_give_its_part(labels, copies, size):
    doubt, cell = np.array(labels * copies).T
    strata = draw_sample(doubt, cell.astype(int), size, np.random.default_rng(0))
    assert sorted(np.concatenate([s.order for s in strata])) == list(range(len(doubt)))
    assert all(0 < s.planned <= len(s.order) for s in strata)
    assert all(s.cell is None or (cell[s.order] == s.cell).all() for s in strata)
    assert sum(s.planned for s in strata) == min(size, len(doubt))


def test_rare_disagreements_get_enough_of_the_sample_to_compare():
    rng, cell = np.random.default_rng(0), np.repeat([0, 1, 2, 3], [9000, 50, 12, 900])
    strata = draw_sample(rng.beta(0.15, 2, len(cell)), cell, 200, rng)
    assert [s.planned for s in strata if s.cell in (1, 2)] == [20, 12]
    assert sum(s.cell == 0 for s in strata) == 4


def test_strata_count_by_their_size_and_a_census_is_exact():
    assert estimate_share([Stratum(9000, 100, 1), Stratum(1000, 100, 32)]).value == pytest.approx(0.041)
    assert estimate_share([Stratum(30, 30, 3), Stratum(10, 10, 2)]) == Estimate(0.125, 0.125, 0.125)
    assert (
        estimate_share([Stratum(30, 5, 1), Stratum(10, 0, 0)]) == estimate_share([]) == Estimate(None, 0, 1)
    )
    clean = estimate_share([Stratum(10_000, 200, 0)])
    assert clean.value == clean.low == 0 and 0.01 < clean.high < 0.019


@pytest.mark.parametrize(
    ("risk", "narrower"),
    [
        (lambda doubt: doubt, 0.8),
        (lambda doubt: 0.05 + doubt, 0.95),
        (lambda doubt: 0.01, 1.1),
        (lambda doubt: 0.1 * (doubt < np.median(doubt)), 1.1),
    ],
    ids=["honest doubts", "overconfident", "doubts that say nothing", "wrong only where sure"],
)
@pytest.mark.parametrize(("comparing", "price"), [(False, 1), (True, 1.05)], ids=["one cell", "four cells"])
def test_intervals_cover_the_truth_whatever_the_doubts_are_worth(risk, narrower, comparing, price):
    rng, labels, size = np.random.default_rng(0), 5000, 200
    doubt = rng.beta(0.15, 2, labels)
    wrong = rng.random(labels) < risk(doubt)
    cell = rng.choice([0, 3], labels) ^ (rng.random(labels) < doubt)
    strata = draw_sample(doubt, cell * comparing, size, rng)
    found = [
        estimate_share(
            [
                Stratum(len(order), n, wrong[rng.choice(order, n, replace=False)].sum())
                for order, n, _ in strata
            ]
        )
        for _ in range(500)
    ]
    assert np.mean([e.low <= wrong.mean() <= e.high for e in found]) >= 0.93
    assert np.mean([e.value for e in found]) == pytest.approx(wrong.mean(), abs=0.003)
    simple = rng.hypergeometric(wrong.sum(), labels - wrong.sum(), size, 500).tolist()
    exact = [
        labels - fewest_in_pool(labels, size, size - k) - fewest_in_pool(labels, size, k) for k in simple
    ]
    assert np.mean([e.high - e.low for e in found]) < price * narrower * np.mean(exact) / labels


def test_a_class_is_weighted_and_needs_enough_judgements():
    weights, right = np.array([90.0] * 10 + [10.0] * 10), np.arange(20) < 15
    found = class_share(weights, right)
    assert found.value == 0.95 and 0.6 < found.low < 0.7 and found.high < 1
    assert class_share(np.ones(20), right) == Estimate(0.75, 0.75, 0.75)
    assert class_share(weights[:9], right[:9]) is None
