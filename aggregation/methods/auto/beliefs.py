"""What `auto` believes before it has checked anything, and which votes it can check."""

from typing import NamedTuple

import numpy as np

from aggregation.methods.cells import softmax
from aggregation.methods.weighted import sums
from aggregation.votes import Floats, Ints, Votes

#: Until votes show otherwise, a worker knows the answer this often, and else guesses as the crowd votes. So a
#: lone vote stands however rare its choice is, with a probability of this or somewhat more.
KNOWS = 0.6
#: The chance that an expert's label says nothing of the choice that the crowd sees in its image.
EXPERT_SLIP = 0.05
#: Once this share of the images have several votes, lone votes teach as much as any.
AMPLE_OVERLAP = 1 / 3
#: The share of a lone vote's probabilities that comes from `KNOWS` alone. Each further vote multiplies it by this.
HEDGE = 0.5
#: Some mistakes are the whole crowd's, and no vote shows them. We allow this many per visible one.
UNSEEN_ERRORS = 0.5
#: Pseudo-votes that hold an image's share of dissenting votes near that of all images.
DISSENT_PRIOR = 4.0


class Labels(NamedTuple):
    """The images that the expert labelled, and their choices."""

    images: Ints
    choices: Ints


def checked(votes: Votes, labels: Labels | None = None) -> Floats:
    """How much each image may teach about its workers: 1 where votes meet each other or the expert.

    A lone vote can't be found right or wrong, and a model that learns from lone votes alone is free to rename
    a worker's answers. Yet images often get a second vote because of their first, and then misrepresent the
    workers unless the lone votes count too. So these count in step with the overlap that holds them in place.
    """
    met = votes.sizes > 1
    weight = np.where(met, 1, min(1.0, met.mean() / AMPLE_OVERLAP))
    if labels is not None:
        weight[labels.images] = 1
    return weight


def guesses(votes: Votes) -> Floats:
    """Each choice's share of the votes, and never quite 0."""
    choices = len(votes.choices)
    return (np.bincount(votes.choice, minlength=choices) + 1 / choices) / (len(votes) + 1)


def hedged(votes: Votes, truth: Floats) -> Floats:
    """`truth`, moved partway back to what the votes say if every worker is as `KNOWS` has it.

    Workers are learned on other images, which may be few, and unlike this one. The fewer votes an image has,
    the more its label rests on that, so it takes a clear record to overturn a lone vote.
    """
    common = guesses(votes)
    assumed: Floats = np.log1p(KNOWS / ((1 - KNOWS) * common)) * votes.counts
    assumed += np.log(common)
    assumed = softmax(assumed)
    assumed -= truth
    assumed *= HEDGE ** votes.sizes[:, None]
    assumed += truth
    return assumed


def calibrate(votes: Votes, truth: Floats, weights: Floats, second_opinion: Floats | float = 0) -> Floats:
    """`truth`, with room for the errors that no vote shows. It keeps the order of each image's choices.

    The model takes votes to be independent, so enough of them make it sure of any image. But where good
    workers dissent the image is hard, and the others may share a mistake. `weights` is what each vote counted
    for. `second_opinion` says how far, from 0 to 1, something other than the votes vouches for each image.
    """
    images, choices = truth.shape
    against, weights = 1 - truth[votes.image, votes.choice], weights.clip(min=0) + 1e-3
    sizes = np.maximum(votes.sizes, 1)
    usual = np.mean((sums(votes.image, against, images) / sizes)[votes.voted]) if len(votes) else 1 - KNOWS
    own = sums(votes.image, weights * against, images) / sums(votes.image, weights, images).clip(min=1e-9)
    shown = np.where(sizes > 1, sizes, 0)
    dissent = (shown * own + DISSENT_PRIOR * usual) / (shown + DISSENT_PRIOR)
    doubt = (UNSEEN_ERRORS * dissent * (1 - second_opinion))[:, None]
    truth = truth * (1 - doubt)
    truth += doubt / choices
    return truth
