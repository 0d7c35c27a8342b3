"""The rules that hold for every registered method."""

import json
import math
import tracemalloc
from collections import namedtuple

import numpy as np
import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from aggregation import InputError, aggregate
from aggregation.methods import METHODS
from aggregation.simulation import dynamic
from tests.library.crowds import Row, make, named

pytestmark = [pytest.mark.parametrize("name", METHODS), pytest.mark.filterwarnings("error::RuntimeWarning")]

Case = namedtuple("Case", "rows choices expert ambiguous shuffled")


def case(rows, choices=2, expert=None):
    return Case([Row(*row) for row in rows], choices, expert or {}, set(), rows[::-1])


@st.composite
def cases(draw):
    choices = draw(st.sampled_from([2, 2, 3, 4]))
    choice = st.integers(0, choices - 1)
    time = st.sampled_from(draw(st.sampled_from([[math.nan], [0, 1, 2, 60, 1e9], [math.nan, 0, 1]])))
    row = st.builds(Row, st.integers(0, 11), st.integers(0, 5), choice, time, st.integers(0, 2))
    rows = draw(st.lists(row, min_size=1, max_size=50, unique_by=lambda row: row[:2]))
    image = st.sampled_from(sorted({row.image for row in rows}))
    expert = draw(st.dictionaries(image, choice))
    return Case(rows, choices, expert, draw(st.sets(image)) - expert.keys(), draw(st.permutations(rows)))


def arrays(result):
    return [result.label, result.probabilities, result.tie, result.weights, *result.workers.values()]


@settings(
    max_examples=60, deadline=None, derandomize=True, database=None, suppress_health_check=list(HealthCheck)
)
@given(cases())
@example(case([(0, 0, 1)]))
@example(case([(image, 0, image % 2) for image in range(6)], expert={0: 1}))
@example(case([(image, image, image % 3) for image in range(6)], 3, {1: 1}))
@example(case([(image, worker, 1) for image in range(4) for worker in range(3)]))
@example(case([(image, worker, 0) for image in range(4) for worker in range(3)], expert={2: 1}))
@example(
    case([(image, worker, 2 if worker == 2 else image % 2) for image in range(4) for worker in range(3)], 3)
)
@example(case([(0, worker, worker % 2) for worker in range(900)] + [(1, worker, 1) for worker in range(900)]))
def test_the_rules(name, case):
    method, votes = METHODS[name], make(case.rows, case.choices)
    if method.binary and case.choices > 2:
        with pytest.raises(InputError, match="sens-spec"):
            aggregate(votes, name)
        return
    result = aggregate(votes, name, named(case.expert))

    # A whole and finite result.
    assert set(result.labels) == {f"i{row.image:03}" for row in case.rows}
    assert result.probabilities.shape == votes.counts.shape
    assert result.probabilities.min() >= 0
    assert result.probabilities.sum(axis=1) == pytest.approx(1)
    assert result.weights.shape == (len(votes),)
    assert "weight" in result.workers
    assert {len(values) for values in result.workers.values()} == {len(votes.workers)}
    assert all(np.isfinite(values).all() for values in arrays(result))
    assert result.iterations >= 1
    assert isinstance(result.converged, bool)
    json.dumps([result.findings, result.notes, result.iterations], allow_nan=False)

    # Row order and ambiguous marks change nothing.
    marks = named(case.expert) | {f"i{image:03}": "ambiguous" for image in case.ambiguous}
    again = aggregate(make(case.shuffled, case.choices), name, marks)
    assert all(map(np.array_equal, arrays(result), arrays(again)))

    # The likeliest choice wins. A tie is flagged, and goes to the most votes and then to the first.
    for chances, counts, label, tie in zip(
        result.probabilities, votes.counts, result.label, result.tie, strict=True
    ):
        best = [choice for choice in range(case.choices) if chances[choice] >= chances.max() - 1e-9]
        assert (label, tie) == (max(best, key=counts.__getitem__), len(best) > 1)

    if name == "majority":
        assert np.array_equal(result.label, votes.majority)
    else:
        assert named(case.expert).items() <= result.labels.items()


def test_one_vote_each_way_is_a_tie_that_goes_to_no(name):
    result = aggregate(make([(0, 0, 1), (0, 1, 0)]), name)
    assert (result.labels, result.tie.tolist()) == ({"i000": "no"}, [True])


@pytest.mark.parametrize("choice", [0, 1])
def test_votes_all_alike_are_believed(name, choice):
    votes = make([(image, worker, choice) for image in range(5) for worker in range(3)])
    assert set(aggregate(votes, name).label) == {choice}


def test_memory_is_linear_in_the_votes(name):
    crowd = dynamic(images=6000, votes_per_image=3, workload=2, growth="none")
    votes = crowd.votes
    expert = {key: votes.choices[label] for key, label in zip(votes.images[:3000], crowd.truth, strict=False)}
    tracemalloc.start()
    try:
        aggregate(votes, name, expert)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    # Less than one byte for each pair of worker and image.
    assert peak < len(votes.workers) * len(votes.images)
