from collections import Counter

import numpy as np
import pytest

from aggregation import InputError
from aggregation.simulation import GROWTH, confusing, dynamic, learning_curve, simple, turncoat

GENERATORS = [simple, dynamic, turncoat, confusing]


def timelines(crowd):
    votes = crowd.votes
    return np.split(np.lexsort((votes.time, votes.worker)), np.cumsum(np.bincount(votes.worker))[:-1])


@pytest.mark.parametrize("generate", GENERATORS)
def test_the_seed_decides_everything(generate):
    first, again, other = (generate(images=300, seed=seed) for seed in (1, 1, 2))
    for name in ("image", "worker", "choice", "time"):
        assert np.array_equal(getattr(first.votes, name), getattr(again.votes, name))
    assert not np.array_equal(first.truth, other.truth)


@pytest.mark.parametrize("images", [1, 3000])
@pytest.mark.parametrize("generate", GENERATORS)
def test_the_parts_line_up(generate, images):
    crowd = generate(images=images)
    votes = crowd.votes
    assert votes.choices == ("no", "yes")
    assert len(votes.images) == len(crowd.truth) == images
    assert len(crowd.role) == len(votes.workers)
    assert np.array_equal(crowd.truth, crowd.kind == "true")
    assert all((np.diff(votes.time[rows]) >= 1).all() for rows in timelines(crowd))
    right = votes.choice == crowd.truth[votes.image]
    for half in np.array_split(np.argsort(crowd.accuracy), 2):
        assert right[half].mean() == pytest.approx(crowd.accuracy[half].mean(), abs=1.5 / len(half) ** 0.5)


@pytest.mark.parametrize("growth", GROWTH)
def test_learning_curves_rise_to_mastery_and_stay(growth):
    curve = learning_curve(growth, np.arange(60), 40, 0.8)
    assert curve[0] == pytest.approx(0.9 if growth == "none" else 0.5, abs=1e-6)
    assert (np.diff(curve) >= 0).all()
    assert curve[40:] == pytest.approx(0.9)


def test_simple_workers_meet_every_image_in_an_order_of_their_own():
    crowd = simple(images=30, workers=4)
    orders = {tuple(crowd.votes.image[rows]) for rows in timelines(crowd)}
    assert len(orders) == 4
    assert all(sorted(order) == list(range(30)) for order in orders)


def test_dynamic_workers_follow_the_curve_in_time_order():
    crowd = dynamic(votes_per_image=3, mastery=50)
    assert (crowd.votes.counts.sum(axis=1) == 3).all()
    for rows in (rows for rows in timelines(crowd) if len(rows) > 50):
        discount = 2 * crowd.accuracy[rows[-1]] - 1
        assert 0.7 <= discount <= 0.9
        assert crowd.accuracy[rows] == pytest.approx(
            learning_curve("linear", np.arange(len(rows)), 50, discount)
        )


def test_turncoats_turn_and_others_do_not():
    crowd = turncoat()
    assert set(crowd.role) == {"steady", "turncoat"}
    for role, rows in zip(crowd.role, timelines(crowd), strict=True):
        assert crowd.accuracy[rows[0]] > 0.8
        assert len(rows) < 4 or (crowd.accuracy[rows[-1]] < 0.2) == (role == "turncoat")


def test_confusing_has_the_shares_asked_for():
    crowd = confusing(images=2000, true=0.2, look_alikes=0.1, limit_cases=0.05)
    votes = crowd.votes
    assert Counter(crowd.kind) == {"true": 400, "look-alike": 200, "limit case": 100, "easy negative": 1300}
    assert Counter(crowd.role) == {"confused": 20, "lazy": 8, "careful": 52}
    cast = votes.counts.sum(axis=1)
    assert set(cast[crowd.kind == "easy negative"]) == {3}
    assert set(cast[crowd.kind != "easy negative"]) == {9, 10, 11}
    kind, role = crowd.kind[votes.image], crowd.role[votes.worker]
    assert votes.choice[(kind == "look-alike") & (role == "confused")].mean() > 0.8
    assert votes.choice[(kind == "look-alike") & (role == "careful")].mean() < 0.2
    assert not votes.choice[role == "lazy"].any()


def test_a_crowd_smaller_than_the_votes_wanted_all_vote():
    assert len(confusing(images=50, workers=2).votes) == 100


@pytest.mark.parametrize(
    ("generate", "settings", "message"),
    [
        (simple, {"images": 0}, "images must be from 1"),
        (simple, {"seed": -1}, "seed must be"),
        (dynamic, {"growth": "cubic"}, "no growth curve 'cubic'"),
        (turncoat, {"turncoats": float("nan")}, "turncoat nan"),
        (confusing, {"true": 0.7, "look_alikes": 0.7}, "at most 1"),
    ],
)
def test_bad_settings_are_refused(generate, settings, message):
    with pytest.raises(InputError, match=message):
        generate(**settings)
