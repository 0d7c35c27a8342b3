"""`auto` with features and predictions."""

import numpy as np
import pytest

from aggregation import InputError, aggregate, next_votes, priorities, simulation
from aggregation.methods import regression
from tests.library.crowds import skilled

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def features_of(truth, strength=1.0, width=16):
    rng = np.random.default_rng(1)
    return rng.normal(size=(truth.max() + 1, width))[truth] * strength + rng.normal(size=(len(truth), width))


def by_key(votes, rows):
    return dict(zip(votes.images, rows, strict=True))


def test_leave_one_out_matches_fitting_without_each_image():
    rng = np.random.default_rng(0)
    features, targets, weight = rng.normal(size=(30, 5)), rng.random((30, 3)), rng.choice([0.0, 1, 2], 30)
    model = regression.Ridge(features, weight)
    found = model.predict(targets) + np.average(targets, axis=0, weights=weight)
    rows = np.column_stack([np.ones(30), regression._standardised(features)])
    penalty = np.diag([0, *[regression.PENALTIES[model.penalty]] * 5])
    for image in range(30):
        others = rows.T * np.where(np.arange(30) == image, 0, weight)
        slow = rows[image] @ np.linalg.solve(others @ rows + penalty, others @ targets)
        np.testing.assert_allclose(found[image], slow, atol=1e-4)


@pytest.mark.parametrize(("choices", "sizes"), [(2, 1), (2, 3), (5, 2), (40, 1)])
def test_features_halve_the_errors_and_say_where_they_decided(choices, sizes):
    votes, truth = skilled(choices, 1200, sizes)
    plain, result = aggregate(votes), aggregate(votes, features=by_key(votes, features_of(truth, width=32)))
    assert np.sum(result.label != truth) < np.sum(plain.label != truth) / 2
    assert np.array_equal(result.votes_label, plain.label)
    changed = np.count_nonzero(result.label != plain.label)
    assert result.findings["pictures"]["changed"] == changed
    assert f"They changed {changed} labels." in result.findings["sentences"][-1]


@pytest.mark.parametrize("sizes", [1, 3])
@pytest.mark.parametrize("kind", ["noise", "constant", "shuffled", "worker", "weak"])
def test_useless_features_do_no_harm(kind, sizes):
    votes, truth = skilled(2, 800, sizes, skill=np.full(12, 0.93), bias=0.4)
    rng, voters = np.random.default_rng(0), np.zeros((800, 12))
    voters[votes.image, votes.worker] = 1
    rows = {
        "noise": rng.normal(size=(800, 60)),
        "constant": np.full((800, 3), 7),
        "shuffled": rng.permutation(features_of(truth)),
        "worker": voters,
        "weak": features_of(truth, 0.1),
    }[kind]
    result = aggregate(votes, features=by_key(votes, rows))
    assert np.mean(result.label == truth) >= np.mean(result.votes_label == truth) - 0.005
    if kind in ("noise", "constant", "shuffled"):
        assert np.array_equal(result.probabilities, aggregate(votes).probabilities)
        assert any("overrule no vote" in note for note in result.notes)


def test_scales_and_the_order_of_rows_change_nothing():
    votes, truth = skilled(3, 300, 2)
    rows = features_of(truth)
    scaled = by_key(votes, (rows + 1000) * np.logspace(-150, 150, rows.shape[1]))
    one, other = (aggregate(votes, features=f) for f in (by_key(votes, rows), dict(reversed(scaled.items()))))
    np.testing.assert_allclose(one.probabilities, other.probabilities, atol=1e-3)


def test_images_with_only_features_only_votes_or_neither():
    votes, truth = skilled(3, 400, np.arange(400) // 200 * 3)
    features = {
        f"photos/{key}.jpg": row for key, row in by_key(votes, features_of(truth)).items() if key < "i00390"
    }
    result = aggregate(votes.only(votes.voted), features=features, images=["new"])
    assert (
        np.mean(
            [result.labels[f"photos/{votes.images[i]}.jpg"] == votes.choices[truth[i]] for i in range(200)]
        )
        > 0.9
    )
    assert "i00399" in result.labels
    assert "new" not in result.labels
    assert (result.findings["pictures"]["unvoted"], result.to_frame().unvoted.sum()) == (200, 200)
    assert next_votes(result, 1) == ["new"]
    assert sorted(next_votes(result)) == result.votes.images


@pytest.mark.parametrize("labelled", [3, 30])
def test_expert_labels_and_features_need_no_votes(labelled):
    truth = np.arange(200) % 3
    expert = {image: "abc"[truth[image]] for image in range(labelled)}
    labels = aggregate(None, expert=expert, features=dict(enumerate(features_of(truth, 1.5)))).labels
    assert np.mean([labels[str(image)] == "abc"[label] for image, label in enumerate(truth)]) > 0.9


def test_the_expert_still_renames_a_kind_and_the_features_follow():
    crowd = simulation.confusing(images=1500, workers=40, true=0.15, look_alikes=0.15, confused=0.65)
    votes, keys = crowd.votes, priorities.most_contentious(crowd.votes.counts)
    features = by_key(votes, features_of(np.unique(crowd.kind, return_inverse=True)[1], 0.6))
    expert = {votes.images[image]: votes.choices[crowd.truth[image]] for image in keys}
    result = aggregate(votes, expert=expert, features=features)
    assert np.sum(result.label != crowd.truth) < np.sum(result.votes_label != crowd.truth) < 75


def test_predictions_count_as_far_as_they_are_right():
    votes, truth = skilled(3, 600, 2)
    rng = np.random.default_rng(0)
    guess = np.where(rng.random(600) < 0.9, truth, rng.integers(3, size=600))
    good = aggregate(votes, predictions=by_key(votes, np.eye(3)[guess]) | {"new": [0.1, 0.8, 0.1]})
    assert np.mean(good.label[:600] == truth) > np.mean(good.votes_label[:600] == truth) + 0.05
    assert good.labels["new"] == "c0001"
    wrong = aggregate(votes, predictions=by_key(votes, np.eye(3)[(truth + 1) % 3]))
    assert np.array_equal(wrong.label, wrong.votes_label)


def test_several_models_add_up_and_a_useless_one_costs_nothing():
    votes, truth = skilled(3, 900, 2)
    rng = np.random.default_rng(0)
    first, second, noise = (
        by_key(
            votes, np.eye(3)[np.where(rng.random(900) < right, truth, rng.integers(3, size=900))] * 0.7 + 0.1
        )
        for right in (0.75, 0.75, 0)
    )
    one, two, three = (
        np.mean(aggregate(votes, predictions=models).label == truth)
        for models in (first, [first, second], [first, second, noise])
    )
    assert two > one + 0.02
    assert three >= two - 0.005


def test_the_papers_methods_say_that_they_ignore_features():
    votes, truth = skilled(2, 50, 3)
    result = aggregate(votes, "sens-spec", features=by_key(votes, features_of(truth)) | {"new": np.ones(16)})
    assert result.labels == aggregate(votes, "sens-spec").labels
    assert result.notes == ["sens-spec ignores features and predictions. Only auto uses them."]


def test_features_of_other_images_are_refused():
    with pytest.raises(InputError, match="No key matches"):
        aggregate(skilled(2, 5, 3)[0], features={"x": [1.0]})
