"""Which choice each kind of image is: the crowd proposes, and the expert's labels decide.

Names are restarts × kinds × choices, and each row sums to 1.
"""

import numpy as np
from scipy.special import gammaln

from aggregation.methods.auto.mixture import Mixture
from aggregation.numerics import normalised, softmax
from aggregation.votes import Floats, Ints

#: The crowd's view of a kind counts as this many independent votes, cast in the kind's shares.
CROWD_VOTES = 4
#: A kind's labelled images follow a Dirichlet with 1 for each choice and this much more for its own. They
#: are its hardest, so many may differ.
PURITY = 16.0
#: The chance that a kind's labelled images are no fair sample of it. It bounds what labels can prove, so that
#: disputed images never rename a kind on which the crowd is clear.
SKEWED_SAMPLE = 0.0005


def by_crowd(kinds: Mixture, trust: Floats | float = 1.0) -> Floats:
    """From each kind's share of the votes. Workers who tell the kinds apart have more say, as have
    trusted ones.

    The choice that a kind started under has a head start, since its workers' abilities were fitted to that.
    """
    cells = kinds.cells
    own = np.eye(len(cells.votes.choices))[kinds.choice]
    if len(own) == own.shape[1]:
        return own[None]
    answers, sizes = kinds.answers(), normalised(kinds.seen.sum(axis=0))
    answers -= np.einsum("cfk,fk->cf", answers, sizes)[:, :, None]
    discernment = cells.by_worker @ np.einsum("cfk,fk->cf", np.abs(answers), sizes)
    seen = kinds.seen * (trust * discernment)[cells.worker, :, None]
    shares = (cells.by_choice @ seen.reshape(len(seen), -1)).T.reshape(-1, *own.shape)
    return normalised(normalised(shares + 1e-12) ** CROWD_VOTES * np.exp(own))


def by_expert(kinds: Mixture, said: Ints, weight: Floats, member: Floats) -> tuple[Floats, Floats]:
    """The crowd's names, updated by the labels; and as restarts × labels × choices, what each restart makes of
    each labelled image without its label. `weight` is how much each label counts, and `member` holds
    those images' held-out memberships."""
    member, labels = member.swapaxes(0, 1), np.eye(len(kinds.cells.votes.choices))[said]
    prior = np.log(
        by_crowd(kinds, _agreement(kinds, labels * weight[:, None], member) ** CROWD_VOTES) + 1e-300
    )
    belongs = member
    for _ in range(5):
        belongs = belongs * weight[:, None]
        counts = belongs.swapaxes(1, 2) @ labels
        support = _support(counts)
        floor = support.max(axis=2, keepdims=True) + np.log(SKEWED_SAMPLE)
        scores = prior + np.logaddexp(support, floor)
        names = softmax(scores)
        # Restarts × labels × kinds: how many labels like it the kind has, and its chance of that name, without it.
        alike, named, floor = (
            array.swapaxes(1, 2) for array in (counts[:, :, said], names[:, :, said], floor)
        )
        others = np.maximum(alike - belongs, 0)
        odds = named * np.exp(np.logaddexp(_support(others), floor) - np.logaddexp(_support(alike), floor))
        whole = odds + (1 - named) + 1e-300
        # A label also says which kind its image is of.
        belongs = normalised(
            member
            * (others + 1 + PURITY * odds / whole)
            / (counts.sum(axis=2)[:, None] - belongs + 2 + PURITY)
        )
    right = (member * odds / whole).sum(axis=2, keepdims=True)
    return names, right * labels + (1 - right) * normalised((member @ names + 1e-12) * (1 - labels))


def _support(count: Floats) -> Floats:
    """The log-likelihood that so many labels of a choice give to that name, up to a constant."""
    return gammaln(count + 1 + PURITY) - gammaln(count + 1)


def _agreement(kinds: Mixture, labels: Floats, member: Floats) -> Floats:
    """Workers × restarts: how often each would give the expert's label to images of the labelled kinds.

    The expert's choices count about equally, or a worker who always says no would agree best.
    """
    usual = normalised(by_crowd(kinds).swapaxes(1, 2) * kinds.seen.sum(axis=0)[:, None] + 1e-12)
    asked = normalised(labels.T @ member + CROWD_VOTES * usual)
    agreement = np.einsum("cfk,fck->cf", kinds.answers(), asked[:, kinds.cells.choice])
    return kinds.cells.by_worker @ agreement / labels.shape[1] + 0.01
