"""Workers who are one source."""

import numpy as np
import pytest

from aggregation import aggregate, simulation
from aggregation.evidence.inputs import Inputs
from aggregation.methods import echoes
from tests.library.crowds import answers, copies, from_table, key_labels

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def sources(votes):
    return echoes.find(votes, Inputs.of(votes).expert).tolist()


@pytest.mark.parametrize("choices", [2, 4])
@pytest.mark.parametrize("seen", [1, 0.4])
def test_a_poor_worker_under_five_more_names_costs_nothing(choices, seen):
    rng = np.random.default_rng(0)
    truth = rng.integers(choices, size=600)
    table = np.hstack([answers(rng, truth, 1, 0.55, choices), answers(rng, truth, 4, 0.8, choices)])
    table[rng.random(600) > seen, 0] = -1
    honest, copied = (
        from_table(table, choices),
        from_table(np.c_[table, copies(rng, table[:, 0], 5, choices)], choices),
    )
    assert sources(copied) == [0, 1, 2, 3, 4, 0, 0, 0, 0, 0]
    result = aggregate(copied)
    assert np.mean(result.label == truth) >= np.mean(aggregate(honest).label == truth) - 0.01
    assert any(sentence.startswith("6 workers, in 1 group,") for sentence in result.findings["sentences"])
    together = np.bincount(copied.image, result.weights * np.isin(copied.worker, [0, 5, 6, 7, 8, 9]))
    assert together.max() < result.weights[copied.worker == 1].min()


@pytest.mark.parametrize("accuracies", [[0.97] * 8, [0.99] * 3 + [0.65] * 5, [1, 1, 0.5], [1] * 4])
def test_workers_who_agree_because_they_are_right_are_left_alone(accuracies):
    rng = np.random.default_rng(0)
    table = answers(rng, rng.integers(2, size=1000), len(accuracies), np.array(accuracies))
    assert sources(from_table(table)) == list(range(len(accuracies)))


def test_workers_who_share_a_definition_are_left_alone():
    rng = np.random.default_rng(0)
    truth = rng.integers(2, size=400)
    wider = truth | (rng.random(400) < 0.5)
    camps = from_table(np.hstack([answers(rng, truth, 4, 0.98), answers(rng, wider, 6, 0.98)]))
    assert sources(camps) == list(range(10))
    votes = simulation.confusing(images=1500, workers=40, true=0.15, look_alikes=0.15, confused=0.4).votes
    assert sources(votes) == list(range(40))


def test_a_group_that_the_expert_sides_with_keeps_its_votes():
    rng = np.random.default_rng(0)
    truth = rng.integers(2, size=400)
    votes = from_table(
        np.hstack([answers(rng, truth, 3, 1), answers(rng, truth | (rng.random(400) < 0.5), 6, 0.85)])
    )
    assert sources(votes)[:3] == [0, 0, 0]
    result = aggregate(votes, expert=key_labels(votes, truth))
    assert not any("group" in sentence for sentence in result.findings["sentences"])
    assert np.mean(result.label == truth) > 0.97


def test_a_divided_group_votes_only_where_nobody_else_does():
    table = np.array([[1, 0, 1, 1], [1, 0, 0, 1], [0, -1, 1, 1], [-1, 0, -1, 1]])
    merged = echoes.merge(from_table(table), np.array([0, 1, 0, 0]))
    cast = list(zip(merged.image, merged.worker, merged.choice, strict=True))
    assert cast == [(0, 0, 1), (0, 1, 0), (1, 1, 0), (2, 0, 1), (3, 0, 1), (3, 1, 0)]
