"""What a notebook's user meets: frames, keys in their own type, what to ask next, and crowd-kit's baselines."""

from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pytest

from aggregation import InputError, aggregate, key_images, methods, next_votes, priorities
from aggregation.methods import crowd_kit
from tests.library.crowds import skilled


def integers():
    votes, _ = skilled(2, 40, 3, skill=[0.9, 0.8, 0.7, 0.8])
    return {"task": votes.image + 5, "worker": votes.worker, "label": votes.choice}


def test_a_frame_of_integers_joins_back():
    frame = pd.DataFrame(integers())
    result = aggregate(frame)
    table = result.to_frame()
    assert list(table) == ["synset", "image", "label", "probability", "majority", "votes", "tie"]
    joined = frame.merge(table, left_on="task", right_on="image").merge(result.workers_frame(), on="worker")
    assert len(joined) == len(frame)
    assert (joined.label_x == joined.label_y).mean() == pytest.approx(joined.agreement.mean())
    assert joined.task.map(result.labels).equals(joined.label_y)
    assert (str(result.labels[17]), result.labels.get(4), 17 in result.labels) == (
        result.labels["17"],
        None,
        True,
    )
    assert set(key_images(frame, 8) + next_votes(result)) == set(frame.task)


def test_polars_gets_polars_back():
    frame = pl.DataFrame(integers())
    assert (
        len(
            frame.join(
                aggregate(frame).to_frame().cast({"image": pl.Int32}), left_on="task", right_on="image"
            )
        )
        == 120
    )


def test_the_html_keeps_users_text_as_text():
    html = aggregate(pd.DataFrame({"image": ["<b>a"], "worker": ["w"], "label": ["<i>"]}))._repr_html_()
    assert "&lt;b&gt;a" in html
    assert "<i>" not in html


def test_doubt_counts_for_less_the_more_votes_it_has_survived():
    priority = priorities.vote_priority(
        [0.6, 0.6, 0.99, 1, np.nan], [1, 15, 1, 0, 0], [True, True, True, True, False]
    )
    assert priorities.by_priority(priority).tolist() == [4, 0, 1, 2, 3]


@pytest.mark.parametrize("count", [-1, 1.5, "3"])
def test_a_count_must_be_a_whole_number(count):
    with pytest.raises(InputError, match="whole number"):
        key_images(skilled(2, 5, 3)[0], count)


@pytest.mark.filterwarnings("ignore:The inplace keyword")
@pytest.mark.parametrize("name", crowd_kit.METHODS)
def test_a_baseline_gives_crowd_kits_labels(name, monkeypatch):
    peer = pytest.importorskip("crowdkit.aggregation")
    model_name = crowd_kit.METHODS[name].fit.args[0]
    # At their defaults they take minutes.
    quick = {"wawa": {}, "mace": {"n_restarts": 1, "n_iter": 3}}.get(name, {"n_iter": 3})
    monkeypatch.setattr(peer, model_name, partial(getattr(peer, model_name), **quick))
    votes, _ = skilled(2, 30, 5, skill=[0.9, 0.8, 0.7, 0.8, 0.6])
    frame = pd.DataFrame({"task": votes.image, "worker": votes.worker, "label": votes.choice})
    model = getattr(peer, model_name)().fit(frame)
    if hasattr(model, "skills_"):
        model = peer.MajorityVote().fit(frame, model.skills_)
    result = aggregate(votes, name)
    assert np.array_equal(result.label, model.labels_.sort_index())
    np.testing.assert_allclose(result.probabilities.sum(axis=1), 1)


def test_without_crowd_kit_a_baseline_says_how_to_install_it(monkeypatch):
    monkeypatch.setattr(crowd_kit, "installed", lambda: False)
    assert methods.offered() == methods.METHODS
    with pytest.raises(InputError, match="pip install crowd-kit"):
        aggregate(skilled(2, 5, 3)[0], "mace")
