"""What `auto` believes before it has checked anything, and which votes it can check."""

from typing import NamedTuple

import numpy as np

from aggregation.votes import Floats, Ints, Votes

#: Until votes show otherwise, a worker knows the answer this often, and else guesses as the crowd votes. So a
#: lone vote stands however rare its choice is, with a probability of this or somewhat more.
KNOWS = 0.6
#: The chance that an expert's label says nothing of the choice that the crowd sees in its image.
EXPERT_SLIP = 0.05
#: How much of a lone vote's probabilities comes from what other images taught. The rest is from `KNOWS`.
TRANSFER = 0.5
#: Some mistakes are the whole crowd's, and no vote shows them. We allow this many per visible one.
UNSEEN_ERRORS = 0.15


class Labels(NamedTuple):
    """The images that the expert labelled, and their choices."""

    images: Ints
    choices: Ints


def checked(votes: Votes, labels: Labels | None = None) -> Floats:
    """How much each image may teach about its workers: 1 where votes meet each other or the expert, else 0.

    A lone vote can't be found right or wrong. A model that learns from it all the same is free to rename
    its worker's answers, and does.
    """
    met = votes.sizes > 1
    if labels is not None:
        met[labels.images] = True
    return met.astype(np.float64)


def guesses(votes: Votes) -> Floats:
    """Each choice's share of the votes, and never quite 0."""
    choices = len(votes.choices)
    return (np.bincount(votes.choice, minlength=choices) + 1 / choices) / (len(votes) + 1)


def hedged(votes: Votes, truth: Floats) -> Floats:
    """`truth`, with images of one vote moved partway back to that vote.

    Workers are learned on other images, which may be few, and unlike these. So it takes a clear record to
    overturn a vote that nothing on its own image contradicts.
    """
    lone = np.flatnonzero(votes.sizes[votes.image] == 1)
    if not lone.size:
        return truth
    share = np.where(votes.sizes == 1, TRANSFER, 1)[:, None]
    truth = truth * share
    np.add(truth, (1 - TRANSFER) * (1 - KNOWS) * guesses(votes), out=truth, where=share < 1)
    truth[votes.image[lone], votes.choice[lone]] += (1 - TRANSFER) * KNOWS
    return truth


def calibrate(votes: Votes, truth: Floats) -> Floats:
    """`truth`, with room for the errors that no vote shows. It keeps the order of each image's choices."""
    agreement = KNOWS
    if len(votes):
        agreed = np.bincount(votes.image, truth[votes.image, votes.choice], len(truth))
        agreement = float(np.mean(agreed[votes.voted] / votes.sizes[votes.voted]))
    doubt = UNSEEN_ERRORS * (1 - agreement)
    truth = truth * (1 - doubt)
    truth += doubt / truth.shape[1]
    return truth
