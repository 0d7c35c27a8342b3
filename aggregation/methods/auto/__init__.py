"""Our own model, and the default: find the kinds of image, and let the expert say which kinds count.

`mixture` is the model of the votes, with its `priors`, and `many_choices` its plain form on candidate choices.
`kind_names` gives kinds their choices, `drift` follows workers through time, and `crowd` averages the restarts.
`guesses` reads the choices' names, and `lone_expert` corrects those guesses by the expert's labels, with no vote.
`pictures` makes all that a prior for the votes, and `confidence` allows for evidence that is misled together.
`groups` and `findings` say what was found. docs/methods.md has the equations.
"""

import numpy as np

from aggregation import priorities
from aggregation.evidence import Inputs
from aggregation.methods import echoes, sens_spec
from aggregation.methods.auto import confidence, findings, lone_expert, pictures
from aggregation.methods.auto.crowd import Crowd
from aggregation.methods.base import Fit, Method
from aggregation.methods.cells import Cells
from aggregation.methods.result import decide
from aggregation.votes import UNLABELLED, Floats


def fit(inputs: Inputs) -> Fit:
    votes, described, voted = inputs.votes, inputs.described, inputs.voted_only()
    if described.any() and not len(votes) and not inputs.predictions:
        return _without_votes(inputs)
    crowd = Crowd(voted) if len(votes) else None
    truth = inputs.over_all_images(crowd.truth if crowd else np.empty((0, len(votes.choices))))

    def relearn(shift: Floats, strength: float) -> Floats:
        if crowd is None:
            return truth
        return inputs.over_all_images(crowd.relearned(shift[votes.voted], strength * described[votes.voted]))

    combined = votes_label = None
    if described.any():
        votes_label = np.where(votes.voted, decide(inputs.with_expert(truth), votes.counts)[0], UNLABELLED)
        named = lone_expert.learn(inputs) if inputs.names else None
        redefined = bool(crowd and crowd.has_kinds and crowd.changed)
        combined = pictures.combine(inputs, truth, named, relearn, redefined)
        truth = combined.truth
    cells, result = None, Fit(inputs.with_expert(truth), np.empty(0), {"weight": np.empty(0)})
    if crowd:
        cells = crowd.cells if crowd.cells.votes is voted.votes else Cells.of(voted.votes)
        result = _of_crowd(inputs, result.probabilities, cells, crowd)
    result.labelled, result.votes_label = votes.voted | described, votes_label
    findings.add(result, inputs, cells, crowd, combined)
    second_opinion = described * (combined.strength if combined else 0.0)
    result.probabilities = confidence.calibrate(inputs, truth, result, crowd, second_opinion)
    if combined and combined.used and (free := described & ~votes.voted).any():
        # The most doubtful image with no vote teaches as much as the best one with votes.
        gain = np.zeros(len(free)) if result.expected_gain is None else result.expected_gain
        gain[free] = priorities.doubt(truth[free]) * (gain.max() or 1)
        result.expected_gain = gain
    return result


def _without_votes(inputs: Inputs) -> Fit:
    estimates, known = lone_expert.learn(inputs), inputs.known
    result = Fit(inputs.with_expert(estimates.truth), np.empty(0), {"weight": np.empty(0)})
    result.labelled, result.votes_label = inputs.described, np.full(len(known), UNLABELLED)
    result.expected_gain = priorities.lessons(estimates.truth, estimates.points, inputs)
    used = estimates.trust > 0.5 or estimates.proven
    combined = pictures.Combined(estimates.truth, used, estimates.truth.argmax(axis=1))
    findings.add(result, inputs, None, None, combined)
    findings.add_lone_expert(result, inputs, estimates, used)
    return result


def _of_crowd(inputs: Inputs, truth: Floats, cells: Cells, crowd: Crowd) -> Fit:
    """With what the labels say of the workers and the votes, and what more labels would teach."""
    voted = inputs.votes.voted
    of_voted = truth if voted.all() else truth[voted]
    result = sens_spec.describe(cells, truth, of_voted, crowd.plain.rounds, crowd.plain.converged)
    result.weights /= echoes.voices(cells.votes, crowd.source)
    result.workers["weight"] /= np.bincount(crowd.source)[crowd.source]
    if crowd.drift and cells is crowd.cells:
        result.weights += crowd.drift.of_votes
    result.expected_gain = np.zeros(len(voted))
    result.expected_gain[voted] = crowd.expected_gain(of_voted)
    return result


METHOD = Method(
    "auto",
    "The best choice for most synsets: finds the kinds of image that workers treat differently, and uses "
    "expert labels, vote times, features and the choices' names where they help.",
    fit,
    uses_features=True,
    without_overlap="Workers can hardly be checked, so a lone vote is taken on trust, and its probability is "
    "largely assumed.",
)
