"""What Chen, Hsu and Wager found on ImageNet, on simulated synsets."""

import numpy as np
import pytest

from aggregation import aggregate
from aggregation.evidence.inputs import Inputs
from aggregation.methods.engine import run_method
from aggregation.reproduce.imagenet import answer_key_images
from aggregation.simulation import confusing


@pytest.fixture(scope="module", params=[(0.25, 0), (0.25, 1), (0.4, 2), (0.4, 3)], ids=str)
def crowd(request):
    return confusing(confused=request.param[0], seed=request.param[1])


def false_positives(result, crowd):
    return np.count_nonzero(result.label > crowd.truth)


def test_always_no_gets_a_high_weight_from_naive_em_and_none_from_skill(crowd):
    lazy = crowd.role == "lazy"
    assert aggregate(crowd.votes, "naive-em").workers["weight"][lazy].min() > np.log(0.8 / 0.2)
    skill = aggregate(crowd.votes, "skill").workers["weight"]
    assert not skill[lazy].any()
    assert skill[~lazy].min() > 0


def test_sens_spec_trades_false_positives_for_recall(crowd):
    majority, em = (aggregate(crowd.votes, name) for name in ("majority", "sens-spec"))
    assert em.label[crowd.truth == 1].mean() > majority.label[crowd.truth == 1].mean() + 0.05
    assert false_positives(em, crowd) > 2 * false_positives(majority, crowd)


def test_supervised_ignores_confused_workers_and_cuts_false_positives(crowd):
    result = run_method(Inputs(crowd.votes, answer_key_images(crowd)), "supervised", {})
    ignored = result.workers["weight"] == 0
    assert ignored[crowd.role == "confused"].mean() >= 0.9
    assert not ignored[crowd.role == "careful"].any()
    assert false_positives(result, crowd) < 0.7 * false_positives(aggregate(crowd.votes, "majority"), crowd)
