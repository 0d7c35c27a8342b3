import numpy as np
import pytest

from aggregation import InputError, aggregate
from aggregation.quality.metrics import Scores, calibration_error, score
from aggregation.votes import build
from tests.library.crowds import make, named


def truth(*labels):
    return named(dict(enumerate(labels)))


def labelled(labels, choices=2):
    return aggregate(make([(image, 0, label) for image, label in enumerate(labels)], choices), "majority")


def test_two_choices_score_the_second():
    scores = score(labelled([1, 1, 1, 0, 0, 1]), truth(1, 0, 0, 1, 0))
    assert vars(scores) == pytest.approx(vars(Scores(5, 2 / 5, 1 / 3, 1 / 2, 2 / 5, 3 / 5)))


def test_more_choices_average_over_those_in_use():
    scores = score(labelled([0, 0, 1, 2], 4), truth(0, 1, 1, 1))
    assert (scores.precision, scores.recall, scores.f1) == pytest.approx(
        (1.5 / 3, 4 / 9, (2 / 3 + 1 / 2) / 3)
    )


def test_no_positives_is_zero_and_no_truth_is_refused():
    assert score(labelled([0, 0]), truth(0, 0)) == Scores(2, 1, 0, 0, 0, 0)
    with pytest.raises(InputError, match="true label"):
        score(labelled([0]), {"elsewhere": "no"})


def test_calibration_weighs_each_bins_gap_by_its_size():
    error = calibration_error(np.array([0.55, 0.55, 0.92, 1.0]), np.array([True, False, True, True]))
    assert error == pytest.approx(0.05 / 2 + 0.04 / 2)


def test_a_true_label_that_no_vote_used_is_missed():
    result = aggregate(build(["a", "b"], ["w"], ["yes"], [0, 1], [0, 0], [0, 0]), "majority")
    scores = score(result, {"a": "YES", "b": "no"})
    assert (scores.accuracy, scores.precision, scores.recall) == (0.5, 0.5, 1)
