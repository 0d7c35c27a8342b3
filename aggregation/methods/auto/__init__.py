"""Our own model, and the default: find the kinds of image, and let the expert say which kinds count.

`kinds` fits one mixture, or `many_choices` its plain form; `naming` gives kinds their choices; `drift` follows
workers through time; `ensemble` averages several fits; and `crowd` is all that the votes say. `pictures` adds
features and predictions to that. `groups` and `findings` say what was found. See docs/methods.md.
"""

import numpy as np

from aggregation.inputs import Inputs
from aggregation.methods import sens_spec
from aggregation.methods.auto import beliefs, ensemble, findings, pictures
from aggregation.methods.auto.crowd import Crowd
from aggregation.methods.base import Fit, Method
from aggregation.result import decide
from aggregation.votes import UNLABELLED, Floats


def fit(inputs: Inputs) -> Fit:
    votes, described = inputs.votes, inputs.described
    crowd = Crowd.of(inputs.voted_only()) if len(votes) else None
    truth = _over_all_images(inputs, crowd.truth if crowd else None)
    result = Fit(truth, np.empty(0), {"weight": np.empty(0)}, labelled=votes.voted | described)

    def relearn(shift: Floats, telling: float) -> Floats:
        if crowd is None:
            return truth
        return _over_all_images(inputs, crowd.relearned(shift[votes.voted], telling * described[votes.voted]))

    combined = None
    if described.any():
        result.votes_label = np.where(votes.voted, decide(truth, votes.counts)[0], UNLABELLED)
        redefined = bool(crowd and crowd.verdict.has_kinds and crowd.changed)
        combined = pictures.combine(inputs, truth, relearn, redefined)
        result.probabilities = combined.truth
    if crowd:
        _describe(result, inputs, crowd)
    findings.add(result, inputs, crowd, combined)
    second_opinion = combined.telling * described if combined else 0
    result.probabilities = beliefs.calibrate(votes, result.probabilities, result.weights, second_opinion)
    return result


def _over_all_images(inputs: Inputs, of_voted: Floats | None) -> Floats:
    """Probabilities for every image: the expert's label, else those of the voted images, else even odds."""
    votes, known = inputs.votes, np.flatnonzero(inputs.expert != UNLABELLED)
    if of_voted is not None and len(of_voted) == len(votes.images):
        truth = of_voted
    else:
        truth = np.full(votes.counts.shape, 1 / len(votes.choices))
        if of_voted is not None:
            truth[votes.voted] = of_voted
    truth[known] = 0
    truth[known, inputs.expert[known]] = 1
    return truth


def _describe(result: Fit, inputs: Inputs, crowd: Crowd) -> None:
    """Add what the labels say of the workers and the votes, and what more labels would teach."""
    voted, cells, drift = inputs.votes.voted, crowd.study.cells, crowd.study.drift
    truth = result.probabilities if voted.all() else result.probabilities[voted]
    weights, result.workers, result.confusions = sens_spec.record(cells, truth)
    result.weights = weights[cells.cast.indices] + (0 if drift is None else drift.of_votes)
    result.iterations, result.converged = crowd.verdict.plain.rounds, crowd.verdict.plain.converged
    result.expected_gain = np.zeros(len(voted))
    result.expected_gain[voted] = ensemble.expected_gain(crowd.verdict, truth)


METHOD = Method(
    "auto",
    "The best choice for most synsets: finds the kinds of image that workers treat differently, and uses "
    "expert labels, vote times and features where they help.",
    fit,
    uses_features=True,
    without_overlap="Workers can hardly be checked, so a lone vote is taken on trust, and its probability is "
    "largely assumed.",
)
