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
from aggregation.evidence import Inputs, Rows, make_certain
from aggregation.methods import THRESHOLD, Result, decide, tilts
from aggregation.methods.regression import Ridge
from aggregation.methods.tilts import Scores
from aggregation.numerics import normalised
from aggregation.votes import UNLABELLED, Floats, Ints, Votes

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
#: The mean and spread of the tilts' priors, and the spread of a choice's bias, which uneven classes need.
FEATURES_TILT, NAMES_TILT, BIAS = (6.0, 2.0), (0.6, 0.2), 0.2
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
    size, choices, labelled = len(labels), len(inputs.votes.choices), np.flatnonzero(labels != UNLABELLED)
    said, certain = labels[labelled], np.where(inputs.known[images], labels, UNLABELLED)
    prevalence = normalised(np.bincount(said, minlength=choices).astype(np.float32) + 1)
    features = (rows for model in inputs.features if len((rows := model.among(images)).images))
    ridges = [(rows.images, Ridge(rows.values, labels[rows.images] != UNLABELLED)) for rows in features]
    fixed = [tilts.of_predictions(model.among(images), prevalence, size) for model in inputs.predictions]
    if inputs.names and len((names := inputs.names.among(images)).images):
        values = names.values - names.values.mean(axis=1, keepdims=True)
        fixed.append(Scores(Rows(names.images, values - values.mean(axis=0)).filled(size), NAMES_TILT))
    sample = np.random.default_rng(0).permutation(labelled)[: max(FEWEST_IMAGES, SAMPLE // choices)]

    found = make_certain(np.zeros((size, choices), dtype=np.float32), labels)
    if not ridges and not fixed:  # Nothing describes this part's images.
        fixed.append(Scores(np.zeros_like(found), NAMES_TILT))
    evidence, tilt = found[sample] / prevalence, (FEATURES_TILT[0] / max(1, len(ridges)), FEATURES_TILT[1])
    for turn in range(ROUNDS):
        scores = [Scores(Rows(rows, ridge.predict(found[rows])).filled(size), tilt) for rows, ridge in ridges]
        scores += fixed
        fitted, biased = tilts.fit(
            [one.take(sample) for one in scores], ASSUMED_SLIP, prevalence, evidence, BIAS
        )
        found = tilts.prior(scores, fitted, 0, biased)
        del scores
        ratios = found[labelled, said] / prevalence[said]
        if turn == 0:  # Later on, a label has had its say in its neighbours'.
            gain = tilts.gain(ratios, ASSUMED_SLIP) - choices / 2
        slip = tilts.misled_share(ratios, USUAL_SLIP, USUAL_SLIP_IMAGES, rounds=50)
        found[labelled, said] *= 1 + (1 - slip) / (slip * prevalence[said])
        found = normalised(make_certain(found, certain))
    return found, gain
