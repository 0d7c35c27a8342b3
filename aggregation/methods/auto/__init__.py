"""Our own model, and the default: find the kinds of image, and let the expert say which kinds count.

`mixture` is the model of the votes, with its `priors`, and `many_choices` its plain form on candidate choices.
`naming` gives kinds their choices, `drift` follows workers through time, and `crowd` averages the restarts.
`pictures` makes features and predictions a prior, and `confidence` allows for evidence that is misled together.
`groups` and `findings` say what was found. docs/methods.md has the equations.
"""

import numpy as np

from aggregation import echoes
from aggregation.inputs import Inputs
from aggregation.methods import sens_spec
from aggregation.methods.auto import confidence, findings, pictures
from aggregation.methods.auto.crowd import Crowd
from aggregation.methods.base import Fit, Method
from aggregation.methods.cells import Cells
from aggregation.result import decide
from aggregation.votes import UNLABELLED, Floats


def fit(inputs: Inputs) -> Fit:
    votes, described, voted = inputs.votes, inputs.described, inputs.voted_only()
    crowd = Crowd(voted) if len(votes) else None
    truth = _over_all_images(inputs, crowd.truth if crowd else np.empty((0, len(votes.choices))))
    result = Fit(truth, np.empty(0), {"weight": np.empty(0)}, labelled=votes.voted | described)

    def relearn(shift: Floats, strength: float) -> Floats:
        if crowd is None:
            return truth
        checked = strength * described[votes.voted]
        return _over_all_images(inputs, crowd.relearned(shift[votes.voted], checked))

    combined = None
    if described.any():
        label = decide(inputs.with_expert(truth), votes.counts)[0]
        result.votes_label = np.where(votes.voted, label, UNLABELLED)
        combined = pictures.combine(inputs, truth, relearn, bool(crowd and crowd.has_kinds and crowd.changed))
        truth = combined.truth
    result.probabilities = inputs.with_expert(truth)
    cells = None
    if crowd:
        cells = crowd.cells if crowd.cells.votes is voted.votes else Cells.of(voted.votes)
        _describe(result, inputs, cells, crowd)
    findings.add(result, inputs, cells, crowd, combined)
    second_opinion = described * (combined.strength if combined else 0.0)
    result.probabilities = confidence.calibrate(inputs, truth, result, crowd, second_opinion)
    return result


def _over_all_images(inputs: Inputs, of_voted: Floats) -> Floats:
    """Probabilities for every image: those of the voted images, else even odds."""
    if inputs.votes.voted.all():
        return of_voted
    truth = np.full(inputs.votes.counts.shape, 1 / of_voted.shape[1])
    truth[inputs.votes.voted] = of_voted
    return truth


def _describe(result: Fit, inputs: Inputs, cells: Cells, crowd: Crowd) -> None:
    """Add what the labels say of the workers and the votes, and what more labels would teach."""
    voted = inputs.votes.voted
    truth = result.probabilities if voted.all() else result.probabilities[voted]
    weights, result.workers, result.confusions = sens_spec.record(cells, truth)
    result.weights = weights[cells.cast.indices] / echoes.voices(cells.votes, crowd.source)
    result.workers["weight"] /= np.bincount(crowd.source)[crowd.source]
    if crowd.drift and cells is crowd.cells:
        result.weights += crowd.drift.of_votes
    result.iterations, result.converged = crowd.plain.rounds, crowd.plain.converged
    result.expected_gain = np.zeros(len(voted))
    result.expected_gain[voted] = crowd.expected_gain(truth)


METHOD = Method(
    "auto",
    "The best choice for most synsets: finds the kinds of image that workers treat differently, and uses "
    "expert labels, vote times and features where they help.",
    fit,
    uses_features=True,
    without_overlap="Workers can hardly be checked, so a lone vote is taken on trust, and its probability is "
    "largely assumed.",
)
