"""What `auto` believes before it has seen anything: the priors of its model of the votes."""

from typing import NamedTuple

import numpy as np

from aggregation.votes import Floats, Ints, Votes

#: Until votes show otherwise, a worker knows the answer this often, and else guesses as the crowd votes. So a
#: lone vote stands however rare its choice is, with a probability of this or somewhat more.
KNOWS = 0.6
#: Pseudo-votes that hold the crowd's answers to a kind near what `KNOWS` predicts.
CROWD = 5.0
#: Pseudo-votes that hold a worker's answers to a kind near what their ability and bias predict.
ANSWERS = 16.0
#: The precision of the normal prior on a worker's ability, in log-odds.
ABILITY = 2.0
#: Pseudo-votes that hold a worker's bias near none. They are few, or the habits of workers who always say yes
#: are taken for a kind of image.
BIAS = 0.4
#: Each choice's share of the votes counts toward its prevalence as if for this share of the images. Without
#: it, sparse votes let one choice swallow another.
PREVALENCE = 0.5
#: Pseudo-images that hold each kind's numbers of votes near those of all images.
VOTES_DRAWN = 300.0
#: The chance that an expert's label says nothing of the choice that the crowd sees in its image.
EXPERT_SLIP = 0.05
#: Once this share of the images have several votes, lone votes teach as much as any.
AMPLE_OVERLAP = 1 / 3
#: In a synset with so many votes, what was learned of the workers is half trusted.
FEW_VOTES = 1000


class Labels(NamedTuple):
    """The images that the expert labelled, and their choices."""

    images: Ints
    choices: Ints

    def likelihood(self, choices: int) -> Floats:
        """Labels × choices: the chance of each label, if the crowd sees that choice in its image."""
        return (1 - EXPERT_SLIP) * (self.choices[:, None] == np.arange(choices)) + EXPERT_SLIP / choices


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
