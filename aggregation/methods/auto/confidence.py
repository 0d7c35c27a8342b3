"""Room for the errors that the model cannot see, because an image's evidence is misled together.

The model takes votes to be independent, so enough of them make it sure of any image. Each function here gives a
further chance of error. They are added as independent errors are, by their squares, and never change a label.
"""

import numpy as np
from scipy.special import expit, logit

from aggregation.evidence import Inputs
from aggregation.methods.auto import priors
from aggregation.methods.auto.crowd import Crowd
from aggregation.methods.base import Fit
from aggregation.methods.cells import Cells
from aggregation.numerics import sums
from aggregation.votes import Bools, Floats, Ints, Votes

#: Shared mistakes for each dissenting vote: on the image, and in the whole crowd.
OWN_DISSENT, USUAL_DISSENT = 0.8, 0.6
#: Half of that holds once kinds foretell unseen votes better by so much log-likelihood a vote.
DEPENDENT_GAIN = 0.0015
#: Where they foretell no better, the share that holds is the share of votes that dissent, up to this.
MOST_UNSHOWN = 0.3
#: The odds that a majority is right though the model overrules it.
OVERRULED = 0.2
#: The precision of the normal prior on the shift in log-odds that the expert's labels can ask for.
SHIFT_PRECISION = 2.0


def calibrate(inputs: Inputs, truth: Floats, fit: Fit, crowd: Crowd | None, second_opinion: Floats) -> Floats:
    """`truth` has no image's own expert label in it. `second_opinion` says how far, from 0 to 1, something other
    than the votes vouches for each image."""
    label, even = truth.argmax(axis=1), 1 / truth.shape[1]
    known = inputs.known & (inputs.votes.voted | inputs.described)
    before = np.take_along_axis(truth, label[:, None], axis=1)[:, 0]
    right, error = (label == inputs.expert)[known], 1 - before
    if crowd:
        shared = _shared_mistakes(inputs.votes, truth, fit, crowd) * (1 - second_opinion)
        misread = _other_reading(inputs.votes, label, fit, right)
        misread[np.flatnonzero(inputs.votes.voted)[_unheeded(crowd.cells)]] = 1 / 3
        error = np.sqrt(error**2 + shared**2 + (misread * (1 - second_opinion)) ** 2)
    after = np.clip(1 - error, even, 1)
    fair = known & ~inputs.is_reviewed
    after = _corrected(after, after[fair], (label == inputs.expert)[fair])
    # Never quite even, which would be a tie.
    kept = ((after - even) / (before - even + 1e-12)).clip(0.01, 1)[:, None]
    truth = truth * kept
    truth += (1 - kept) * even
    return truth


def _shared_mistakes(votes: Votes, truth: Floats, fit: Fit, crowd: Crowd) -> Floats:
    """Where good workers dissent the image is hard, and the others may share a mistake.

    Until the expert has spoken, workers who hold another definition may be the good ones.
    """
    weight = fit.weights.clip(min=0)
    if crowd.labels:
        weight *= 1 - fit.workers["other_definition"][votes.worker]
    against, sizes = 1 - truth[votes.image, votes.choice], np.zeros(len(truth))
    sizes[votes.voted] = crowd.cells.votes.sizes
    usual, own = (
        sums(votes.image, say * against, len(truth)) / sums(votes.image, say, len(truth)).clip(min=1e-9)
        for say in (weight + 1e-3, weight**2 + 1e-3)
    )
    own *= OWN_DISSENT * (sizes > 1) * sizes / (sizes + 2)
    usual = USUAL_DISSENT * (usual @ sizes / sizes.sum()) / (1 + sizes / 12)
    # The less a crowd dissents, the more evidence it takes to doubt it. A small one cannot show its independence.
    dissent = min(against.mean(), MOST_UNSHOWN)
    gain = max(0, crowd.gain - 2 * crowd.gain_error * (1 - dissent / MOST_UNSHOWN))
    unshown, shown = min(1, dissent * (1 + priors.FEW_VOTES / 3 / len(votes))), gain / (gain + DEPENDENT_GAIN)
    return (unshown + (1 - unshown) * shown) * np.hypot(own, usual)


def _other_reading(votes: Votes, label: Ints, fit: Fit, right: Bools) -> Floats:
    """The chance that the voters are misread. Each of the expert's labels that was foretold halves its odds."""
    cast, weight = np.bincount(votes.worker), fit.workers["weight"]
    # Workers who steadily vote against the rest may be the ones who are right: on all images, or on one kind.
    say = cast * weight * np.abs(weight)
    odds = (say.clip(max=0).sum() / (say.clip(min=0).sum() + 1e-9)) ** 2
    backing = np.take_along_axis(votes.counts, label[:, None], axis=1)[:, 0]
    if (holds := fit.workers["other_definition"] > 0).any():
        rows = np.flatnonzero(holds[votes.worker] & (votes.choice != label[votes.image]))
        odds += (np.bincount(votes.image[rows], minlength=len(label)) / np.maximum(backing, 1)) ** 2
    # So may a majority that was overruled.
    odds += OVERRULED * (2 * backing < votes.sizes) * (backing < votes.counts.max(axis=1))
    # A crowd that has hardly ever given a second answer may give that one to anything.
    odds += 0.5 ** min(1 + (len(votes) - np.bincount(votes.choice).max()) / 2, 99)
    odds = np.minimum(odds, 1) * 0.5 ** np.clip((2 * right - 1).sum(), 0, 99)
    return odds / (1 + odds)


def _unheeded(cells: Cells) -> Bools:
    """Whether each voted image has only workers who give one answer far more often than the crowd does."""
    cast = (cells.by_worker @ cells.size)[cells.worker]
    varies = 5 * (cast - cells.size + 1) > cast * (1 - cells.guesses[cells.choice])
    return cells.cast @ varies == 0


def _corrected(probability: Floats, claimed: Floats, right: Bools) -> Floats:
    """Lowered, if the expert's images were right less often than was claimed, by over half a standard error.

    It is never raised: those are mostly the hard images, and say little of the rest.
    """
    allowed = right.sum() + np.sqrt(claimed @ (1 - claimed)) / 2
    # Labels that nearly all overrule were picked for being wrong.
    if claimed.sum() <= allowed or right.mean() < 0.25:
        return probability
    shifts = np.linspace(0, 5, 101)
    excess = expit(logit(claimed.clip(max=1 - 1e-4)) - shifts[:, None]).sum(axis=1) - allowed
    shift = np.interp(0, SHIFT_PRECISION * shifts - excess, shifts)
    return expit(logit(probability.clip(max=1 - 1e-4)) - shift)
