from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from aggregation import simulation
from aggregation.evidence.inputs import Inputs
from aggregation.methods import engine
from aggregation.quality import workers
from aggregation.votes import UNLABELLED, build
from tests.library.crowds import answers, copies, from_table


def run(votes, method="majority", expert=None, **parameters):
    expert = np.full(len(votes.images), UNLABELLED) if expert is None else expert
    return engine.run_method(Inputs(votes, expert), method, parameters), expert


def flagged(crowd, labels=None, method="sens-spec"):
    """Flag → the roles of those who got it."""
    result, expert = run(crowd.votes, method)
    found = workers.profile_workers(
        result if labels is None else replace(result, label=labels), expert
    ).workers
    return {flag: sorted(crowd.role[found[flag]]) for flag in workers.FLAGS if found[flag].any()}


def part(found, name, worker):
    rows = slice(found.workers[f"{name}_start"][worker], found.workers[f"{name}_stop"][worker])
    return list(zip(*(column[rows].tolist() for column in getattr(found, name).values()), strict=True))


def grid(choice, choices=("no", "yes"), **columns):
    """Votes from an array of workers × images."""
    worker, image = np.indices(choice.shape).reshape(2, -1)
    keys = [[f"{i:04}" for i in range(size)] for size in choice.shape[::-1]]
    columns = {name: np.broadcast_to(a, choice.shape).ravel() for name, a in columns.items()}
    return build(*keys, choices, image, worker, choice.ravel(), **columns)


MAYBE = st.one_of(st.just(np.nan), st.integers(0, 50).map(float))
VOTE = st.tuples(st.integers(0, 24), st.integers(0, 3), st.integers(0, 2), MAYBE, MAYBE)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.lists(VOTE, min_size=1, max_size=120))
def test_records_match_a_plain_count(rows):
    image, worker, choice, time, seconds = zip(*rows, strict=True)
    votes = build(
        [f"{i:02}" for i in range(25)], "abcd", "xyz", image, worker, choice, time=time, seconds=seconds
    )
    result, expert = run(votes, expert=np.arange(len(votes.images)) % 4 - 1)
    with np.errstate(all="raise"):
        found = workers.profile_workers(result, expert)
    for w in range(len(votes.workers)):
        own = np.flatnonzero(votes.worker == w)
        said, label, known = votes.choice[own], result.label[votes.image[own]], expert[votes.image[own]]
        record = {name: column[w] for name, column in found.workers.items()}
        assert (record["votes"], record["agreed"]) == (len(own), sum(said == label))
        assert (record["expert_votes"], record["expert_agreed"]) == (sum(known >= 0), sum(known == said))
        wrong = own[said != label]
        assert sorted(part(found, "differences", w)) == list(
            zip(votes.image[wrong], votes.choice[wrong], strict=True)
        )
        pairs = list(zip(label, said, strict=True))
        assert part(found, "answers", w) == [(*pair, pairs.count(pair)) for pair in sorted(set(pairs))]
        for c in range(3):
            for name, hits in (
                ("sensitivity", said[label == c] == c),
                ("specificity", said[label != c] != c),
            ):
                assert found.rates[name][c, w] == pytest.approx(
                    hits.mean() if len(hits) else np.nan, nan_ok=True
                )
        if votes.seconds is not None and not np.isnan(votes.seconds[own]).all():
            assert record["pace"] == np.nanmedian(votes.seconds[own])


def test_a_curve_is_the_mean_of_a_window_in_time_order():
    crowd = simulation.simple(images=200, growth="linear", seed=3)
    result, expert = run(crowd.votes)
    found, votes = workers.profile_workers(result, expert), crowd.votes
    own = np.flatnonzero(votes.worker == 2)
    own = own[np.argsort(votes.time[own])]
    right = votes.choice[own] == result.label[votes.image[own]]
    curve = part(found, "curve", 2)
    assert (len(curve), curve[0][0], curve[-1][0]) == (workers.CURVE_POINTS, 1, 200)
    assert workers.window_of(200) == 40
    for vote, accuracy in curve:
        assert accuracy == pytest.approx(right[max(0, vote - 21) : vote + 19].mean())


def test_without_times_there_is_no_curve_unless_file_order_is_time():
    votes = replace(simulation.turncoat(images=500).votes, time=None, seconds=None)
    found = workers.profile_workers(*run(votes, "tag"))
    assert not len(found.curve["vote"]) and not found.workers["got_worse"].any()
    assert np.isnan(found.workers["pace"]).all()
    assert len(workers.profile_workers(*run(votes, "tag", file_order=True)).curve["vote"])


def test_pace_comes_from_the_gaps_between_assignments_when_none_is_reported():
    submitted = np.array([[60], [20]]) * (np.arange(20) // 5) + 3600 * (np.arange(20) >= 15)
    found = workers.profile_workers(*run(grid(np.zeros((2, 20), int), time=submitted)))
    assert found.workers["pace"].tolist() == [12, 4]


def test_a_method_that_learns_sensitivity_gives_its_own():
    result, expert = run(simulation.simple(images=50).votes, "sens-spec")
    rates = workers.profile_workers(result, expert).rates
    assert np.array_equal(rates["sensitivity"][1], result.workers["sensitivity"])
    assert np.array_equal(rates["specificity"][1], result.workers["specificity"])


def test_lazy_and_confused_workers_are_told_apart():
    crowd = simulation.confusing(seed=2)
    found = flagged(crowd, crowd.truth)
    assert found.pop("one_answer") == found.pop("too_fast") == ["lazy"] * 8
    assert set(found["other_definition"]) == {"confused"} and len(found.pop("other_definition")) >= 10
    assert not found


def test_the_method_decides_who_holds_another_definition_if_it_can():
    result, expert = run(simulation.simple(images=50).votes)
    result.workers["other_definition"] = np.array([0, 1, 0, 0, 1.0])
    assert np.flatnonzero(workers.profile_workers(result, expert).workers["other_definition"]).tolist() == [
        1,
        4,
    ]


def test_turncoats_got_worse():
    crowd = simulation.turncoat(seed=1)
    assert flagged(crowd, crowd.truth) == {"got_worse": sorted(crowd.role[crowd.role == "turncoat"])}


def test_harder_images_later_on_are_nobodys_fault():
    slips = np.random.default_rng(0).random((9, 600)) < np.where(np.arange(600) < 300, 0.02, 0.35)
    found = workers.profile_workers(*run(grid(slips ^ (np.arange(600) % 2), time=np.arange(600.0))))
    assert not found.workers["got_worse"].any()


@pytest.mark.parametrize("seed", range(5))
def test_ordinary_workers_are_not_flagged(seed):
    assert not flagged(simulation.confusing(confused=0, lazy=0, limit_cases=0.02, seed=seed))
    assert not flagged(simulation.dynamic(growth="linear", seed=seed))
    assert not flagged(simulation.dynamic(images=10_000, workload=25, growth="none", seed=seed))


def raised(table, choices=2, method="auto", expert=None):
    """Flag → the workers who got it, from images × workers."""
    found = workers.profile_workers(*run(from_table(table, choices), method, expert)).workers
    return {flag: np.flatnonzero(found[flag]).tolist() for flag in workers.FLAGS if found[flag].any()}


@pytest.mark.parametrize("method", ["auto", "majority"])
@pytest.mark.parametrize(("accuracy", "flag"), [(0.32, "guesses"), (0.05, "worse_than_chance")])
def test_a_poor_worker_beside_two_perfect_ones(method, accuracy, flag):
    rng = np.random.default_rng(0)
    table = answers(rng, rng.integers(3, size=90), 3, np.array([1, 1, accuracy]), 3)
    assert raised(table, 3, method) == {flag: [2]}


def test_the_expert_exposes_workers_who_meet_nobody():
    rng = np.random.default_rng(0)
    truth = rng.integers(2, size=900)
    table = answers(rng, truth, 3, np.array([0.85, 0.5, 0.1]))
    table[np.arange(900)[:, None] % 3 != np.arange(3)] = -1
    assert raised(table) == {}
    assert raised(table, expert=truth) == {"guesses": [1], "worse_than_chance": [2]}


@pytest.mark.parametrize("method", ["auto", "majority"])
def test_echoes_are_named_and_make_nobody_else_a_guesser(method):
    rng = np.random.default_rng(0)
    table = answers(rng, rng.integers(2, size=400), 5, np.array([0.85, 0.85, 0.65, 0.85, 0.85]))
    table = np.c_[table, copies(rng, table[:, 2], 5)]
    flags = raised(table, method=method)
    assert flags["echoes"] == [2, 5, 6, 7, 8, 9]
    assert not {"guesses", "worse_than_chance"} & flags.keys()
    found = workers.profile_workers(*run(from_table(table), method))
    assert (part(found, "echoes", 6), part(found, "echoes", 3)) == ([(2,), (5,), (6,), (7,), (8,), (9,)], [])


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.lists(VOTE, min_size=1, max_size=120))
def test_each_vote_is_compared_with_the_clear_majority_of_the_others(rows):
    image, worker, choice, *_ = zip(*rows, strict=True)
    votes = build([f"{i:02}" for i in range(25)], "abcd", "xyz", image, worker, choice)
    compared, agreed = np.zeros((2, len(votes.workers)), dtype=int)
    for image, worker, choice in zip(votes.image, votes.worker, votes.choice, strict=True):
        others = votes.counts[image] - (np.arange(3) == choice)
        if np.count_nonzero(others == others.max()) == 1:
            compared[worker] += 1
            agreed[worker] += others.argmax() == choice
    found = workers.profile_workers(*run(votes)).workers
    assert (found["compared"].tolist(), found["compared_agreed"].tolist()) == (
        compared.tolist(),
        agreed.tolist(),
    )
