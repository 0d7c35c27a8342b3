"""Several fits of the mixture, averaged by how well each predicts the expert."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from aggregation.methods.auto import drift, kinds, naming
from aggregation.methods.auto.cells import Cells, softmax
from aggregation.methods.auto.drift import Careers, Drift
from aggregation.methods.auto.kinds import Kinds, Labels
from aggregation.result import TIE
from aggregation.votes import Floats, Votes


class Recipe(NamedTuple):
    per_choice: int
    shrinkage: float
    by_ease: bool


#: No one setting suits every crowd, and their errors differ. The first also tests whether there are kinds.
RECIPES = (
    Recipe(3, 8, by_ease=True),
    Recipe(2, 16, by_ease=False),
    Recipe(4, 4, by_ease=True),
    Recipe(3, 4, by_ease=False),
    Recipe(4, 16, by_ease=False),
    Recipe(2, 4, by_ease=True),
    Recipe(3, 16, by_ease=True),
    Recipe(4, 8, by_ease=False),
    Recipe(2, 64, by_ease=True),
    Recipe(3, 64, by_ease=False),
    Recipe(3, 8, by_ease=False),
    Recipe(2, 8, by_ease=False),
)
PLAIN_SHRINKAGES = (4, 16, 64)
PLAIN_ROUNDS = 150
ROUNDS = 36
#: Further rounds once the expert's labels are in.
REFIT_ROUNDS = 9
#: With many choices each gets fewer kinds, and past half of this only one.
MOST_KINDS = 64
#: Votes × choices × fits. More votes pin a fit down better, so they get fewer fits.
EFFORT = 4_000_000
FEWEST_FITS = 2
#: Kinds are cross-validated, on no more folds than this many votes need, and must gain so many standard errors.
FOLDS = 5
FEWEST_IMAGES = 20
TEST_VOTES = 30_000
SIGNIFICANCE = 2.0
#: Kinds that fail that test are still offered to the expert's labels, at these log-odds against the plain model.
UNPROVEN = -2.0
#: The expert's labels are few and not independent, so their evidence is discounted by this.
DISCOUNT = 1.5
#: Some mistakes are the whole crowd's, and no vote shows them. We allow this many per visible one.
UNSEEN_ERRORS = 0.15


@dataclass(frozen=True)
class Study:
    """What the votes alone show."""

    cells: Cells
    careers: Careers | None
    drift: Drift | None
    #: The plain model, and then any fits with several kinds per choice.
    fits: list[Kinds]
    #: Whether the votes alone show that there are kinds.
    proven: bool

    @property
    def shift(self) -> Floats | None:
        return None if self.drift is None else self.drift.shift


@dataclass(frozen=True)
class Verdict:
    fits: list[Kinds]
    #: For each fit, kinds × choices.
    names: list[Floats]
    weights: Floats
    #: Images × choices.
    truth: Floats
    #: Whether the votes, or else the expert's labels, show that there are kinds.
    has_kinds: bool


def study(votes: Votes) -> Study:
    cells, careers = Cells.of(votes), Careers.of(votes)
    shrinkage, proven = _cross_validate(cells)
    plain = kinds.fit(cells, cells.shares, shrinkage, PLAIN_ROUNDS)
    drifted = None if careers is None else drift.follow(votes, cells, careers, plain)
    found = Study(cells, careers, drifted, [plain if drifted is None else drifted.plain], proven)
    return with_kinds(found) if proven else found


def with_kinds(found: Study) -> Study:
    """The study with its fits of several kinds per choice, where there is room for them."""
    cells = found.cells
    images, choices = cells.shares.shape
    if len(found.fits) > 1 or images < FEWEST_IMAGES or 2 * choices > MOST_KINDS:
        return found
    count = min(len(RECIPES), max(FEWEST_FITS, EFFORT // (cells.cast.nnz * choices)))
    return replace(
        found, fits=found.fits + [_cook(n, cells, _opening(found), found.shift) for n in range(count)]
    )


def _cook(seed: int, cells: Cells, opening: Floats, shift: Floats | None = None) -> Kinds:
    recipe = RECIPES[seed]
    per_choice = min(recipe.per_choice, MOST_KINDS // opening.shape[1])
    member = kinds.start(cells, opening, per_choice, seed, recipe.by_ease)
    return kinds.fit(cells, member, recipe.shrinkage, ROUNDS, shift=shift)


def _opening(found: Study) -> Floats:
    """Where fits start: the vote shares, unless drift has made those a poor guide."""
    return found.cells.shares if found.drift is None else found.drift.plain.member


def _cross_validate(cells: Cells) -> tuple[float, bool]:
    """The plain model's best shrinkage, and whether kinds predict the votes on unseen images clearly better.

    The images must be truly unseen: taking them out of a finished fit flatters kinds, even on pure noise.
    """
    images, choices = cells.shares.shape
    if images < FEWEST_IMAGES:
        return PLAIN_SHRINKAGES[1], False
    fold = np.random.default_rng(0).permutation(images) % FOLDS
    plain: list[list[Floats]] = []
    kinded: list[Floats] = []
    tested = 0
    for index in range(FOLDS):
        train, test = cells.only(np.flatnonzero(fold != index)), cells.only(np.flatnonzero(fold == index))
        fit = kinds.fit(train, train.shares, PLAIN_SHRINKAGES[1], ROUNDS)
        refits = (kinds.fit(train, fit.member, s, REFIT_ROUNDS, after=fit) for s in PLAIN_SHRINKAGES)
        plain.append([kinds.likelihood(test, refit) for refit in refits])
        if 2 * choices <= MOST_KINDS:
            kinded.append(kinds.likelihood(test, _cook(0, train, train.shares)))
        if (tested := tested + test.cast.nnz) >= TEST_VOTES:
            break
    likelihoods = np.hstack(plain)
    best = int(likelihoods.sum(axis=1).argmax())
    gains = np.hstack(kinded) - likelihoods[best] if kinded else np.zeros(1)
    return PLAIN_SHRINKAGES[best], bool(gains.sum() > SIGNIFICANCE * np.sqrt(gains @ gains))


def conclude(found: Study, labels: Labels | None = None) -> Verdict:
    """Name each fit's kinds and average the fits. Labels first refit them, and then weigh them."""
    cells, fits = found.cells, found.fits
    evidence = np.zeros(len(fits))
    if labels is None:
        names = [naming.by_crowd(cells, fit) for fit in fits]
    else:
        # The plain model starts afresh, since labels may lead it to another optimum.
        fits = [
            kinds.fit(
                cells, _opening(found), fits[0].shrinkage, PLAIN_ROUNDS, shift=found.shift, labels=labels
            )
        ]
        fits += [
            kinds.fit(
                cells, fit.member, fit.shrinkage, REFIT_ROUNDS, shift=found.shift, labels=labels, after=fit
            )
            for fit in found.fits[1:]
        ]
        names = []
        for index, fit in enumerate(fits):
            member = kinds.held_out(cells, fit, labels.images, found.shift)
            named, evidence[index] = naming.by_expert(cells, fit, labels, member)
            names.append(named)
    evidence /= DISCOUNT
    if not found.proven and len(fits) > 1:
        evidence[1:] += UNPROVEN - np.log(len(fits) - 1)
    weights = softmax(evidence[None])[0]
    truth = np.zeros(cells.shares.shape)
    for fit, named, weight in zip(fits, names, weights, strict=True):
        truth += fit.member @ (weight * named)
    if len(fits) > 1:
        _keep_ties(truth, fits[0].member)
    return Verdict(fits, names, weights, truth, found.proven or bool(weights[0] < 0.5))


def _keep_ties(truth: Floats, plain: Floats) -> None:
    """Kinds start from noise, which must not settle what the votes leave exactly even."""
    best = plain >= plain.max(axis=1, keepdims=True) - TIE
    rows = np.flatnonzero(np.count_nonzero(best, axis=1) > 1)
    truth[rows] = plain[rows]


def believable(cells: Cells, truth: Floats) -> Floats:
    """`truth`, with room for the errors that no vote shows. It keeps the order of each image's choices."""
    images, choices = truth.shape
    doubt = UNSEEN_ERRORS * (1 - np.vdot(truth, cells.shares) / images)
    return (1 - doubt) * truth + doubt / choices


def lesson(verdict: Verdict) -> Floats:
    """What a label on each image would teach: most where it is typical of a large kind whose name is in doubt.

    Where no name is, the image's own doubt decides, since a label at least settles that.
    """
    worth = 1e-6 * (1 - np.einsum("ik,ik->i", verdict.truth, verdict.truth))
    for fit, names, weight in zip(verdict.fits, verdict.names, verdict.weights, strict=True):
        at_stake = np.einsum("ik->k", fit.member) / len(worth) * (1 - (names**2).sum(axis=1))
        worth += fit.member**2 @ (weight * at_stake)
    return worth
