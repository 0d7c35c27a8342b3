import math

import numpy as np
import pytest

from aggregation import aggregate, priorities, read_votes
from aggregation.methods import supervised
from tests.library.crowds import make, named, random_crowd, weighted_vote
from tests.support import SHARED, needs_shared


def papers_weights(rows, expert):
    """Two choices, on a dense matrix of ±1."""
    votes = np.zeros((9, 40))
    for row in rows:
        votes[row.worker, row.image] = 2 * row.choice - 1
    similarity = votes @ votes.T / np.maximum(abs(votes) @ abs(votes).T, 1)
    imputed = np.where(votes != 0, votes, similarity @ votes)
    agreement = imputed[:, list(expert)] * (2 * np.array(list(expert.values())) - 1)
    c = (np.maximum(agreement, 0).sum(axis=1) + 0.5) / (abs(agreement).sum(axis=1) + 1)
    return np.maximum(np.log(c / (1 - c)), 0)


def slow_weights(rows, expert, choices):
    said = [{row.image: row.choice for row in rows if row.worker == worker} for worker in range(9)]
    weights = []
    for mine in said:
        right = wrong = 0.5
        for image, label in expert.items():
            vote = np.zeros(choices)
            for theirs in said:
                if image in theirs and (shared := mine.keys() & theirs.keys()):
                    u = np.mean([1 if mine[key] == theirs[key] else -1 for key in shared])
                    one = np.eye(choices)[theirs[image]]
                    vote += u * one if u > 0 else -u * (1 - one) / (choices - 1)
            vote = np.eye(choices)[mine[image]] if image in mine else vote - vote.min()
            right += vote[label]
            wrong += vote.sum() - vote[label]
        weights.append(max(0, math.log((choices - 1) * right / wrong)))
    return weights


@pytest.mark.parametrize("block", [20, 10**6])
@pytest.mark.parametrize("experts", [1, 8, 40])
@pytest.mark.parametrize("choices", [2, 3, 4])
def test_agrees_with_the_slow_version(monkeypatch, choices, experts, block):
    monkeypatch.setattr(supervised, "BLOCK", block)
    for seed in range(3):
        rows, expert = random_crowd(seed, choices, experts=experts)
        weights = papers_weights(rows, expert) if choices == 2 else slow_weights(rows, expert, choices)
        result = aggregate(make(rows, choices), "supervised", named(expert))
        assert result.workers["weight"] == pytest.approx(weights, abs=1e-9)
        by_row = {row: weights[row.worker] for row in rows}
        assert result.label.tolist() == weighted_vote(rows, by_row, choices, expert)


@pytest.mark.parametrize("expert", [None, {"i000": "ambiguous"}, {"elsewhere": "yes"}])
def test_with_no_usable_labels_it_runs_as_sens_spec(expert):
    votes = make(random_crowd(0)[0])
    result = aggregate(votes, "supervised", expert)
    assert np.array_equal(result.probabilities, aggregate(votes, "sens-spec").probabilities)
    assert "ran as sens-spec" in result.notes[0]


def test_when_everyone_is_wrong_it_falls_back_to_majority():
    rows = [(0, w, 1) for w in range(3)] + [(1, w, 0) for w in range(3)] + [(2, w, w > 0) for w in range(3)]
    result = aggregate(make(rows), "supervised", {"i000": "no", "i001": "yes"})
    assert not result.workers["weight"].any()
    assert result.label.tolist() == [0, 1, 1]
    assert result.probability[2] == pytest.approx(2 / 3)
    assert "majority" in result.notes[0]


def test_probabilities_are_the_weights_odds():
    result = aggregate(make([(0, 0, 1), (1, 0, 0), (2, 0, 1)]), "supervised", {"i000": "yes", "i001": "no"})
    assert result.probability[2] == pytest.approx(2.5 / 3)


@needs_shared
def test_32_labels_repair_the_ducks():
    votes = read_votes(SHARED / "crowds/ducks/votes.csv")
    truth = dict(np.loadtxt(SHARED / "crowds/ducks/truth.csv", str, delimiter=",", skiprows=1).tolist())
    expert = {
        votes.images[image]: truth.pop(votes.images[image])
        for image in priorities.most_contentious(votes.counts)
    }
    labels = aggregate(votes, "supervised", expert).labels
    assert np.mean([labels[image] == label for image, label in truth.items()]) >= 0.95
