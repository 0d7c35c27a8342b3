"""Which choice each kind of image is: the crowd proposes, and the expert's labels decide."""

from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

from aggregation.methods.auto.beliefs import Labels
from aggregation.methods.auto.kinds import Kinds
from aggregation.methods.cells import normalised, softmax
from aggregation.votes import Floats

#: The crowd's view of a kind counts as this many independent votes, cast in the kind's shares.
CROWD_VOTES = 4
#: Log-odds for the choice that a kind started under, which its workers' abilities were fitted to.
HEAD_START = 1.0
#: A worker's say in that view grows with their expected agreement with the expert, to this power.
SAY = 4
#: In that agreement each choice has this many pseudo-labels, on the kinds that the crowd gives to it.
PSEUDO_LABELS = 4
#: A kind's labelled images follow a Dirichlet with 1 for each choice and this much more for its own. They
#: are its hardest, so many may differ.
PURITY = 8.0
#: The chance that a kind's labelled images are no fair sample of it. It bounds what labels can prove, so that
#: disputed images never rename a kind on which the crowd is clear.
UNFAIR = 0.002
#: The chance that a key image's label is beyond any model.
NOISE = 0.3


class Naming(NamedTuple):
    #: Kinds × choices; each row sums to 1.
    names: Floats
    #: The log-likelihood of the expert's labels, each predicted without itself.
    evidence: float


def by_crowd(kinds: Kinds, trust: Floats | float = 1.0) -> Floats:
    """Kinds × choices, from each kind's share of the votes. Able and trusted workers have more say."""
    cells = kinds.cells
    own = np.eye(len(cells.votes.choices))[kinds.choice]
    if len(own) == own.shape[1]:
        return own
    seen = kinds.seen * (trust * np.exp(kinds.ability))[cells.worker, None]
    shares = normalised((cells.by_choice @ seen).T + 1e-12)
    return normalised(shares**CROWD_VOTES * np.exp(HEAD_START * own))


def by_expert(kinds: Kinds, labels: Labels, member: Floats) -> Naming:
    """The crowd's names, updated by the labels. `member` holds the labelled images' held-out memberships."""
    choices = len(kinds.cells.votes.choices)
    said = np.eye(choices)[labels.choices]
    prior = np.log(by_crowd(kinds, _agreement(kinds, said, member) ** SAY) + 1e-300)
    belongs = member
    for _ in range(5):
        counts = belongs.T @ said
        support = _support(counts)
        floor = support.max(axis=1) + np.log(UNFAIR)
        names = softmax(prior + np.logaddexp(support, floor[:, None]))
        # Labels × kinds: how many labels like it the kind has, and its chance of that name, without it.
        alike = counts[:, labels.choices].T
        others = np.maximum(alike - belongs, 0)
        named = names[:, labels.choices].T
        odds = named * np.exp(np.logaddexp(_support(others), floor) - np.logaddexp(_support(alike), floor))
        named = odds / (odds + (1 - named))
        # A label also says which kind its image is of.
        belongs = normalised(
            member * (others + 1 + PURITY * named) / (counts.sum(axis=1) - belongs + 2 + PURITY)
        )
    predicted = (member * named).sum(axis=1)
    return Naming(names, float(np.log(NOISE / choices + (1 - NOISE) * predicted).sum()))


def _support(count: Floats) -> Floats:
    """The log-likelihood that so many labels of a choice give to that name, up to a constant."""
    return gammaln(count + 1 + PURITY) - gammaln(count + 1)


def _agreement(kinds: Kinds, said: Floats, member: Floats) -> Floats:
    """How often each worker would give the expert's label to images of the labelled kinds.

    The expert's choices count about equally, or a worker who always says no would agree best.
    """
    usual = normalised(by_crowd(kinds).T * kinds.seen.sum(axis=0) + 1e-12)
    asked = (said.T @ member + PSEUDO_LABELS * usual) / (said.sum(axis=0) + PSEUDO_LABELS)[:, None]
    agreement = kinds.cells.by_worker @ np.einsum("ck,ck->c", kinds.answers(), asked[kinds.cells.choice])
    return agreement / asked.sum() + 0.01
