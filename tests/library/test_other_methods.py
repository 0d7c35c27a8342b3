"""`naive-em`, `skill`, `contested-em`, `svd` and `glad`, each against a slow, obvious version."""

import math

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import expit, logsumexp

from aggregation import aggregate
from aggregation.simulation import confusing, dynamic
from tests.library.crowds import Row, accuracy, make, named, random_crowd, repeat_until_still

CROWDS = [(0, 2, 0), (1, 2, 5), (2, 3, 0), (3, 4, 5)]


def check_loop(method, rows, choices, expert, weight):
    def weigh(labels):
        own = [[(labels[r.image], r.choice) for r in rows if r.worker == worker] for worker in range(9)]
        return {row: weight(own[row.worker]) for row in rows}

    labels, weights, rounds = repeat_until_still(rows, weigh, choices, expert)
    result = aggregate(make(rows, choices), method, named(expert))
    assert (result.label.tolist(), result.iterations) == (labels, rounds)
    assert result.weights == pytest.approx(weights, abs=1e-9)


@pytest.mark.parametrize(("seed", "choices", "experts"), CROWDS)
def test_naive_em(seed, choices, experts):
    def weight(pairs):
        c = (sum(label == vote for label, vote in pairs) + 0.5) / (len(pairs) + 1)
        return math.log((choices - 1) * c / (1 - c))

    rows, expert = random_crowd(seed, choices, experts=experts)
    check_loop("naive-em", rows, choices, expert, weight)


@pytest.mark.parametrize("seed", range(4))
def test_skill(seed):
    def weight(pairs):
        n, yes = len(pairs), np.mean([vote for _, vote in pairs])
        sensitivity = np.mean([yes, *(vote for label, vote in pairs if label)])
        specificity = 1 - np.mean([yes, *(vote for label, vote in pairs if not label)])
        c = (n * (sensitivity + specificity) / 2 + 0.5) / (n + 1)
        return math.log(c / (1 - c))

    rows, expert = random_crowd(seed, experts=seed)
    check_loop("skill", rows, 2, expert, weight)


def test_skill_gives_always_yes_and_always_no_nothing():
    rows = random_crowd(0)[0] + [Row(image, 9 + vote, vote) for image in range(40) for vote in (0, 1)]
    assert aggregate(make(rows), "skill").workers["weight"][9:].tolist() == [0, 0]


@pytest.mark.parametrize(("seed", "choices", "experts"), CROWDS)
def test_contested_em(seed, choices, experts):
    rows, expert = random_crowd(seed, choices, experts=experts)
    votes = make(rows, choices)
    contested = [image for image in range(40) if len({r.choice for r in rows if r.image == image}) > 1]
    hard = [row for row in rows if row.image in contested]
    truth = {image: votes.counts[image] / votes.counts[image].sum() for image in contested}
    certain = {image: np.eye(choices)[label] for image, label in expert.items() if image in contested}
    truth |= certain
    for _ in range(5):
        confusion = np.full((9, choices, choices), 0.25)
        for row in hard:
            confusion[row.worker, :, row.choice] += truth[row.image]
        confusion /= confusion.sum(axis=2, keepdims=True)
        odds = dict.fromkeys(contested, sum(truth.values()) + 0.25)
        for row in hard:
            odds[row.image] = odds[row.image] * confusion[row.worker, :, row.choice]
        truth = {image: value / value.sum() for image, value in odds.items()} | certain
    result = aggregate(votes, "contested-em", named(expert), max_iter=5, tol=0)
    assert result.probabilities[contested] == pytest.approx(np.array(list(truth.values())))
    for image in set(range(40)) - {*contested, *expert}:
        assert result.label[image] == votes.majority[image]


def test_contested_em_is_not_swamped_by_easy_images():
    crowd = confusing()
    wrong = [1 - accuracy(aggregate(crowd.votes, name), crowd) for name in ("contested-em", "sens-spec")]
    assert wrong[0] < wrong[1] / 2


@pytest.mark.parametrize("seed", range(5))
def test_svd(seed):
    rows, _ = random_crowd(seed)
    signs = np.zeros((40, 9))
    for row in rows:
        signs[row.image, row.worker] = 2 * row.choice - 1
    left, _, right = np.linalg.svd(signs)
    flip = np.sign(np.sign(left[:, 0]) @ np.sign(signs.sum(axis=1)))
    result = aggregate(make(rows), "svd")
    assert result.label.tolist() == (flip * left[:, 0] > 0).tolist()
    weight = result.workers["weight"]
    assert weight / np.linalg.norm(weight) == pytest.approx(flip * right[0], abs=1e-5)


def test_svd_treats_unlinked_crowds_apart():
    first, second = random_crowd(0)[0], random_crowd(1)[0]
    both = first + [row._replace(image=row.image + 40, worker=row.worker + 9) for row in second]
    apart = np.concatenate([aggregate(make(rows), "svd").probabilities for rows in (first, second)])
    assert aggregate(make(both), "svd").probabilities == pytest.approx(apart, abs=1e-5)


@pytest.mark.parametrize(("seed", "choices", "experts"), CROWDS)
def test_glad_finds_what_a_general_optimiser_finds(seed, choices, experts):
    rows, expert = random_crowd(seed, choices, images=12, workers=5, experts=experts)

    def joint(x):
        """The log-probability of each image's votes under each true choice."""
        logs = np.zeros((12, choices))
        for row in rows:
            right = expit(x[row.worker] * math.exp(x[5 + row.image]))
            wrong = max(1 - right, 1e-300) / (choices - 1)
            logs[row.image] += np.log(np.where(np.arange(choices) == row.choice, right, wrong))
        for image, label in expert.items():
            logs[image, np.arange(choices) != label] = -np.inf
        return logs

    result = aggregate(make(rows, choices), "glad", named(expert), max_iter=5000, tol=1e-10)
    start = np.append(result.workers["ability"], np.ones(12))
    best = minimize(lambda x: ((x - 1) ** 2).sum() / 2 - logsumexp(joint(x), axis=1).sum(), start).x
    assert result.converged
    assert result.workers["ability"] == pytest.approx(best[:5], abs=1e-3)
    posterior = np.exp(joint(best) - logsumexp(joint(best), axis=1, keepdims=True))
    assert result.probabilities == pytest.approx(posterior, abs=1e-3)


@pytest.mark.parametrize("method", ["naive-em", "skill", "static-em", "svd", "glad"])
def test_an_adversary_is_counted_against(method):
    crowd = dynamic(images=300, growth="none", workload=3000)
    votes = crowd.votes
    choice = np.where(votes.worker == 0, 1 - votes.choice, votes.choice)
    result = aggregate(make(list(zip(votes.image, votes.worker, choice, strict=True))), method)
    assert result.workers["weight"][0] < 0 < result.workers["weight"][1:].min()
    assert accuracy(result, crowd) > 0.97
