"""First guesses: what the choices' names and the look of the pictures say, before anyone has labelled one.

    logit(choice | image) = NAMES · (name's score − its bias) + LOOK_ALIKES · (share of the choice among look-alikes)

A word may score high on every picture, or the choice may really be common. So the bias is the name's mean score
less the part that its prevalence explains, and the two are learned in turn.
"""

from collections.abc import Sequence

import numpy as np

from aggregation.evidence import Rows
from aggregation.methods.regression import SAMPLE, Scaling
from aggregation.numerics import blocks, principal_axes, softmax
from aggregation.votes import Floats, Ints

ROUNDS = 4
#: The weights of the two kinds of evidence.
NAMES, LOOK_ALIKES = 0.75, 8.0
#: How much of a choice's prevalence counts for it. With all of it, a common choice swallows a similar one.
PREVALENCE = 0.9
#: The features' principal axes that are kept, and the look-alikes' ridge penalty for each image.
AXES, PENALTY = 128, 0.0005
#: An image's neighbours, and in a large set the images that they are sought among.
NEIGHBOURS, STRETCH = 10, 400


def looks(features: Sequence[Rows], size: int) -> Floats:
    """Images × axes: all models' features on their principal axes. What an image lacks counts as average."""
    if not features:
        return np.zeros((size, 0), dtype=np.float32)
    scalings = [Scaling(rows.values) for rows in features]
    described = np.unique(np.concatenate([rows.images for rows in features]))
    sample = described[:: 1 + len(described) // SAMPLE]
    parts = []
    for rows, scaling in zip(features, scalings, strict=True):
        places, values = rows.among(sample)
        parts.append(Rows(places, scaling.apply(values)).filled(len(sample)))
    axes = principal_axes(np.hstack(parts), AXES) / np.float32(len(features) ** 0.5)
    found = np.zeros((size, axes.shape[1]), dtype=np.float32)
    ends = np.cumsum([scaling.width for scaling in scalings])
    for rows, scaling, own_axes in zip(features, scalings, np.split(axes, ends[:-1]), strict=True):
        for block in blocks(*rows.values.shape):
            found[rows.images[block]] += scaling.apply(rows.values[block]) @ own_axes
    return found


def neighbours(points: Floats, images: Ints) -> Ints:
    """For each of these images, the likest others. `points` are unit vectors. Any other image gets itself.

    A large set is first sorted by the nearest of some random images, and neighbours are sought in short stretches.
    """
    count = max(1, min(NEIGHBOURS, len(images) // 16))
    found = np.repeat(np.arange(len(points))[:, None], count, axis=1)
    if len(images) < 16 or not points.size:
        return found
    stretches = 1
    if len(images) > SAMPLE:
        stretches = len(images) // STRETCH
        centres = points[np.random.default_rng(0).choice(images, min(stretches, 500), replace=False)]
        cell = np.concatenate([(points[block] @ centres.T).argmax(axis=1) for block in blocks(*points.shape)])
        images = images[np.argsort(cell[images], kind="stable")]
    for stretch in np.array_split(images, stretches):
        own = points[stretch]
        apart = -own @ own.T
        np.fill_diagonal(apart, 2)
        found[stretch] = stretch[np.argpartition(apart, count, axis=1)[:, :count]]
    return found


def logits(points: Floats, names: Rows) -> Floats:
    """Images × choices, and 0 for an image without `names`. `points` come from `looks`."""
    size, choices = names.values.shape
    scores = names.values.astype(np.float32)
    scores -= scores.mean(axis=1, keepdims=True)
    guess = softmax(scores.copy())
    scores -= scores.mean(axis=0)

    # Ridge regression, in which no image vouches for itself.
    own = points if size == len(points) else points[names.images]
    own = own - own.mean(axis=0)
    sample = own[:: 1 + size // (4 * SAMPLE)]
    gram = sample.T @ sample / len(sample) + PENALTY * np.eye(own.shape[1], dtype=np.float32)
    shrunk = own @ (np.linalg.inv(gram) / size)
    leverage = (np.einsum("ij,ij->i", shrunk, own)[:, None] + 1 / size).clip(max=0.99)

    for _ in range(ROUNDS):
        prevalence = (guess.sum(axis=0) + 1) / (size + choices)
        #: How much higher a name scores on the pictures that it belongs to.
        lift = np.einsum("ik,ik->", scores, guess) / size / (1 - prevalence @ prevalence)
        guess -= guess.mean(axis=0)
        found = (shrunk @ (own.T @ guess) - leverage * guess) * (LOOK_ALIKES / (1 - leverage))
        found += NAMES * scores + (NAMES * lift + LOOK_ALIKES * PREVALENCE) * prevalence
        guess = softmax(found.copy())
    return Rows(names.images, found).filled(len(points))
