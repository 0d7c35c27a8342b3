"""Wrong labels in a labelled data set: how likely each given label is, by all but itself.

    looks(choice | image) = softmax(log prevalence + bias + Σ tilt · score)
    P(choice | image, given) ∝ looks(choice | image) · ((1 − slip) · [choice = given] + slip · prevalence(given))

The scores are the choices' names, any predictions, and a regression on the other images' labels, which each round
takes as corrected so far. The given labels are the votes of one worker, and a run never changes one by itself.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from aggregation import methods
from aggregation.evidence import Inputs, Rows
from aggregation.methods import Result, decide
from aggregation.methods.base import THRESHOLD
from aggregation.methods.regression import Ridge
from aggregation.numerics import normalised, softmax
from aggregation.votes import UNLABELLED, Bools, Floats, Ints, Votes

#: The worker whose votes are a data set's own labels.
GIVEN = "given labels"
#: In `Result.findings`, where given labels were set against the pictures.
CHECKED = "checked"

ROUNDS = 3
#: People slip where pictures are hard, so a free fit explains their errors by the pictures and finds next to none.
#: The tilts are fitted as if this share of the labels were slips, which makes them follow the bulk.
ASSUMED_SLIP = 0.5
#: The share that is then estimated starts from the first of these, which counts as so many images.
USUAL_SLIP, USUAL_SLIP_IMAGES = 0.1, 20
#: The mean and spread of each kind of tilt's prior, and the spread of a choice's bias.
FEATURES_TILT, NAMES_TILT, PREDICTIONS_TILT, BIAS = (6.0, 2.0), (0.6, 0.2), (1.0, 1.0), 0.2
#: Scores count if they gain a log-likelihood that noise seldom reaches.
LEAST_GAIN = 5.0
#: Tilts are fitted to about this many pairs of an image and a choice, but to no fewer images than this.
SAMPLE, FEWEST_IMAGES = 400_000, 4000
#: A larger data set is checked in parts, which bounds the memory. A class goes to them in runs of so many images.
PART, RUN = 100_000, 50

UNTOLD = (
    "The pictures hardly foretell the labels. Either the features do not tell the classes apart, "
    "or very many labels are wrong."
)


def given_labels(votes: Votes) -> Ints | None:
    """Each image's given label, or `UNLABELLED`. None unless the votes include a data set's."""
    if GIVEN not in votes.workers:
        return None
    own, given = votes.worker == list(votes.workers).index(GIVEN), np.full(len(votes.images), UNLABELLED)
    given[votes.image[own]] = votes.choice[own]
    return given


def run_with_given_labels(inputs: Inputs, method: str, parameters: dict[str, Any]) -> Result:
    """As `methods.run_method`. But a given label only gives way to an expert's, or to other workers' votes.

    No threshold moves it.
    """
    votes, given = inputs.votes, given_labels(inputs.votes)
    if given is None:
        return methods.run_method(inputs, method, parameters)
    alone = (given != UNLABELLED) & (votes.sizes == 1)
    looks = methods.get(method).uses_features and len(votes.choices) > 1 and inputs.described.any()
    if looks and alone.all():  # There are no workers to weigh.
        plain = methods.run_method(Inputs(votes, inputs.expert), "majority", {})
        cleaned = methods.get(method).clean(parameters, len(votes.choices))
        result = replace(plain, method=method, parameters=cleaned, notes=[])
        result.label[inputs.known] = inputs.expert[inputs.known]
    else:
        result = methods.run_method(inputs, method, parameters)
    free = (given != UNLABELLED) & (~inputs.known | (not methods.get(method).uses_expert))
    if result.parameters[THRESHOLD.name] != THRESHOLD.default:
        result.label[free], result.tie[free] = decide(result.probabilities[free], votes.counts[free])
    held = free & (votes.counts[np.arange(len(given)), result.label] == 0)
    result.label[held], result.tie[held | (free & alone)] = given[held], False
    if looks:
        found, is_told = check_labels(inputs, np.where(votes.voted, result.label, inputs.expert))
        rows = alone | inputs.known
        np.copyto(result.probabilities, found, where=rows[:, None])
        result.findings[CHECKED] = True
        result.notes.extend([] if is_told else [UNTOLD])
    return result


def check_labels(inputs: Inputs, labels: Ints) -> tuple[Floats, bool]:
    """Images × choices, given these labels; and whether the features or predictions foretell them at all."""
    found, gain = np.empty((len(labels), len(inputs.votes.choices)), dtype=np.float32), 0.0
    for images in _parts(labels):
        found[images], own = _check(inputs, images, labels[images])
        gain += own
    return found, gain >= LEAST_GAIN


def _parts(labels: Ints) -> Iterator[Ints]:
    order = np.lexsort((np.random.default_rng(0).random(len(labels)), labels))
    count = -(-len(labels) // PART)
    part = np.arange(len(labels)) // RUN % count
    return (np.sort(order[part == number]) for number in range(count))


def _check(inputs: Inputs, images: Ints, labels: Ints) -> tuple[Floats, float]:
    choices, labelled = len(inputs.votes.choices), np.flatnonzero(labels != UNLABELLED)
    known = inputs.expert[images] != UNLABELLED
    prevalence = (np.bincount(labels[labelled], minlength=choices) + 1) / (len(labelled) + choices)
    features = [rows for model in inputs.features if len((rows := model.among(images)).images)]
    ridges = [(rows.images, Ridge(rows.values, labels[rows.images] != UNLABELLED)) for rows in features]
    priors = [(FEATURES_TILT[0] / len(ridges), FEATURES_TILT[1]) for _ in ridges]
    del features
    fixed = []
    if inputs.names and len((names := inputs.names.among(images)).images):
        values = names.values - names.values.mean(axis=1, keepdims=True)
        fixed.append(Rows(names.images, values - values.mean(axis=0)))
        priors.append(NAMES_TILT)
    for model in (model.among(images) for model in inputs.predictions):
        fixed.append(Rows(model.images, np.log((model.values + 0.01 / choices) / prevalence)))
        priors.append(PREDICTIONS_TILT)
    scores = np.zeros((len(priors), len(labels), choices), dtype=np.float32)
    for own, rows in zip(scores[len(ridges) :], fixed, strict=True):
        own[rows.images] = rows.values
    sample = np.random.default_rng(0).permutation(labelled)[: max(FEWEST_IMAGES, SAMPLE // choices)]

    found = np.zeros(scores.shape[1:], dtype=np.float32)
    found[labelled, labels[labelled]] = 1
    for turn in range(ROUNDS):
        for own, (rows_of, ridge) in zip(scores, ridges, strict=False):
            own[rows_of] = ridge.predict(found[rows_of])
        tilts, logits = _fit(scores[:, sample], labels[sample], prevalence, np.reshape(priors, (-1, 2)))
        looks = softmax(np.tensordot(tilts, scores, 1) + logits)
        #: How much likelier than by chance each label is.
        ratio = looks[labelled, labels[labelled]] / prevalence[labels[labelled]]
        if turn == 0:  # Later on, a label has had its say in its neighbours'.
            gain = float(np.log((1 - ASSUMED_SLIP) * ratio + ASSUMED_SLIP).sum()) - choices / 2
        found = _with_labels(looks, labels, prevalence, _slip(ratio), known)
    return found, gain


def _with_labels(looks: Floats, labels: Ints, prevalence: Floats, slip: float, known: Bools) -> Floats:
    """Each image's probabilities once its own label is heard. The `known` ones are certain."""
    rows = np.flatnonzero(labels != UNLABELLED)
    looks[known] = 0
    looks[known, labels[known]] = 1
    looks[rows, labels[rows]] *= 1 + (1 - slip) / (slip * prevalence[labels[rows]])
    return normalised(looks)


def _fit(scores: Floats, labels: Ints, prevalence: Floats, priors: Floats) -> tuple[Floats, Floats]:
    """The likeliest tilts, and each choice's logit where all scores are 0. They are sought in their priors' spreads."""
    from scipy.optimize import minimize

    (usual, spread), rows, count = priors.T, np.arange(len(labels)), len(priors)

    def unpacked(away: Floats) -> tuple[Floats, Floats]:
        tilts, logits = usual + spread * away[:count], np.log(prevalence) + BIAS * away[count:]
        return tilts.astype(np.float32), logits.astype(np.float32)

    def cost(away: Floats) -> tuple[float, Floats]:
        tilts, logits = unpacked(away)
        looks = softmax(np.tensordot(tilts, scores, 1) + logits)
        right = (1 - ASSUMED_SLIP) * looks[rows, labels].astype(np.float64)
        likelihood = right + ASSUMED_SLIP * prevalence[labels]
        looks[rows, labels] -= 1
        looks *= (right / likelihood)[:, None]
        slope = np.concatenate([spread * np.tensordot(scores, looks, 2), BIAS * looks.sum(axis=0)])
        return away @ away / 2 - np.log(likelihood).sum(), away + slope

    bounds = [(-mean / width, None) for mean, width in priors] + [(None, None)] * len(prevalence)
    options = {"maxiter": 40, "ftol": 1e-6}
    return unpacked(minimize(cost, np.zeros(len(bounds)), jac=True, bounds=bounds, options=options).x)


def _slip(ratio: Floats) -> float:
    """The share of the labels that were given without regard to the picture."""
    slip = USUAL_SLIP
    for _ in range(50):
        slips = (slip / (slip + (1 - slip) * ratio)).sum()
        slip = float(slips + USUAL_SLIP * USUAL_SLIP_IMAGES) / (len(ratio) + USUAL_SLIP_IMAGES)
    return slip
