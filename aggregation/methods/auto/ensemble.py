"""Several fits of the mixture, averaged by how well each predicts the expert."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from aggregation.methods.auto import beliefs, drift, kinds, many_choices, naming
from aggregation.methods.auto.beliefs import Labels
from aggregation.methods.auto.drift import Careers, Drift, Plain
from aggregation.methods.auto.kinds import Kinds, Start
from aggregation.methods.cells import Cells, softmax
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
#: The first is kept where the votes cannot tell them apart.
PLAIN_SHRINKAGES = (16, 4, 64)
PLAIN_ROUNDS = 150
ROUNDS = 36
#: Further rounds once the expert's labels are in.
REFIT_ROUNDS = 9
#: With many choices each gets fewer kinds. Past half of this there is only the plain model of `many_choices`.
MOST_KINDS = 64
#: Votes × choices × fits. More votes pin a fit down better, so they get fewer fits.
EFFORT = 4_000_000
FEWEST_FITS = 2
#: Kinds are cross-validated, on no more folds than so many votes × choices need, and must gain so many standard errors.
FOLDS = 5
FEWEST_IMAGES = 20
TEST_EFFORT = 60_000
SIGNIFICANCE = 2.0
#: After so many rounds, a gain or loss of so many standard errors ends that test. Later rounds move it little.
EARLY_ROUNDS, DECISIVE = 9, 6.0
#: Kinds that fail that test are still offered to the expert's labels, at these log-odds against the plain model.
UNPROVEN = -2.0
#: The expert's labels are few and not independent, so their evidence is discounted by this.
DISCOUNT = 1.5


@dataclass(frozen=True)
class Study:
    """What the votes alone show."""

    cells: Cells
    careers: Careers | None
    drift: Drift | None
    plain: Plain
    #: Fits with several kinds per choice, if any.
    fits: list[Kinds]
    #: Whether the votes alone show that there are kinds.
    proven: bool

    @property
    def shift(self) -> Floats | None:
        return None if self.drift is None else self.drift.shift


@dataclass(frozen=True)
class Verdict:
    plain: Plain
    fits: list[Kinds]
    #: For each of those fits, kinds × choices.
    names: list[Floats]
    #: The plain model's weight, and then each fit's.
    weights: Floats
    #: Images × choices.
    truth: Floats
    #: Whether the votes, or else the expert's labels, show that there are kinds.
    has_kinds: bool


def study(votes: Votes) -> Study:
    cells, careers, checked = Cells.of(votes), Careers.of(votes), beliefs.checked(votes)
    plain: Plain
    if 2 * len(votes.choices) > MOST_KINDS:
        plain, proven = many_choices.fit(votes, checked, ROUNDS), False
    else:
        shrinkage, proven = _cross_validate(cells, checked)
        (plain,) = kinds.fit(cells, [Start(cells.shares, shrinkage, checked)], PLAIN_ROUNDS)
    drifted = None if careers is None else drift.follow(votes, careers, plain)
    found = Study(cells, careers, drifted, plain if drifted is None else drifted.plain, [], proven)
    return with_kinds(found) if proven else found


def with_kinds(found: Study) -> Study:
    """The study with its fits of several kinds per choice, where there is room for them."""
    cells, checked = found.cells, found.plain.checked
    if found.fits or checked.sum() < FEWEST_IMAGES or not isinstance(found.plain, Kinds):
        return found
    count = min(len(RECIPES), max(FEWEST_FITS, EFFORT // (cells.cast.nnz * len(cells.votes.choices))))
    starts = [_start(cells, _opening(found), checked, number) for number in range(count)]
    return replace(found, fits=kinds.fit(cells, starts, ROUNDS, shift=found.shift))


def _start(cells: Cells, opening: Floats, checked: Floats, number: int) -> Start:
    """The start of a fit with several kinds per choice, by that one of the `RECIPES`."""
    recipe = RECIPES[number]
    per_choice = min(recipe.per_choice, MOST_KINDS // opening.shape[1])
    return Start(kinds.deal(cells, opening, per_choice, number, recipe.by_ease), recipe.shrinkage, checked)


def _opening(found: Study) -> Floats:
    """Where fits start: the vote shares, unless drift has made those a poor guide."""
    return found.cells.shares if found.drift is None else found.drift.plain.member


def _cross_validate(cells: Cells, checked: Floats) -> tuple[float, bool]:
    """The plain model's best shrinkage, and whether kinds predict the votes on unseen images clearly better.

    The images must be truly unseen: taking them out of a finished fit flatters kinds, even on pure noise.
    """
    testable = np.flatnonzero(cells.votes.sizes > 1)
    if len(testable) < FEWEST_IMAGES:
        return PLAIN_SHRINKAGES[0], False
    # Only likelihoods are wanted of these fits, and single precision nearly halves their cost.
    cells = replace(cells, cast=cells.cast.astype(np.float32))
    fold = np.random.default_rng(0).permutation(len(testable)) % FOLDS
    needed = -(-FOLDS * TEST_EFFORT // (int(cells.votes.sizes[testable].sum()) * len(cells.votes.choices)))
    tests = [testable[fold == index] for index in range(min(FOLDS, needed))]
    trains = [checked.copy() for _ in tests]
    for train, test in zip(trains, tests, strict=True):
        train[test] = 0

    def unseen(fits: list[Kinds]) -> Floats:
        return np.concatenate([fit.likelihood(test) for fit, test in zip(fits, tests, strict=True)])

    fits = kinds.fit(cells, [Start(cells.shares, PLAIN_SHRINKAGES[0], train) for train in trains], ROUNDS)
    refits = kinds.fit(cells, [fit.resumed(s) for s in PLAIN_SHRINKAGES for fit in fits], REFIT_ROUNDS)
    likelihoods = np.array([unseen(refits[n : n + len(fits)]) for n in range(0, len(refits), len(fits))])
    best = int(likelihoods.sum(axis=1).argmax())
    start = _start(cells, cells.shares, checked, 0)
    starts = [start._replace(checked=train) for train in trains]
    for rounds in (EARLY_ROUNDS, ROUNDS - EARLY_ROUNDS):
        fits = kinds.fit(cells, starts, rounds)
        gains = unseen(fits) - likelihoods[best]
        gain, error = gains.sum(), np.sqrt(gains @ gains)
        if abs(gain) > DECISIVE * error or all(fit.converged for fit in fits):
            break
        starts = [fit.resumed() for fit in fits]
    return PLAIN_SHRINKAGES[best], bool(gain > SIGNIFICANCE * error)


def conclude(found: Study, labels: Labels | None = None) -> Verdict:
    """Name each fit's kinds and average the fits. Labels first refit them, and then weigh them."""
    cells, plain, fits, shift = found.cells, found.plain, found.fits, found.shift
    evidence = np.zeros(1 + len(fits))
    names = []
    if labels is None:
        names = [naming.by_crowd(fit) for fit in fits]
    elif isinstance(plain, Kinds):
        checked = beliefs.checked(cells.votes, labels)
        # The plain model starts afresh, since labels may lead it to another optimum.
        afresh = Start(_opening(found), plain.shrinkage, checked)
        (plain,) = kinds.fit(cells, [afresh], PLAIN_ROUNDS, shift=shift, labels=labels)
        resumed = [fit.resumed()._replace(checked=checked) for fit in fits]
        fits = kinds.fit(cells, resumed, REFIT_ROUNDS, shift=shift, labels=labels)
        for index, fit in enumerate([plain, *fits]):
            named, evidence[index] = naming.by_expert(fit, labels, fit.held_out(shift, labels.images))
            names.append(named)
        del names[0]
    else:
        plain = many_choices.fit(
            cells.votes, beliefs.checked(cells.votes, labels), ROUNDS, shift=shift, labels=labels
        )
    if not fits:
        return Verdict(plain, [], [], np.ones(1), plain.member, False)
    evidence /= DISCOUNT
    if not found.proven:
        evidence[1:] += UNPROVEN - np.log(len(fits))
    weights = softmax(evidence[None])[0]
    truth = weights[0] * plain.member
    for fit, named, weight in zip(fits, names, weights[1:], strict=True):
        truth += fit.member @ (weight * named)
    keep_ties(truth, plain.member)
    return Verdict(plain, fits, names, weights, truth, found.proven or bool(weights[0] < 0.5))


def keep_ties(truth: Floats, plain: Floats) -> None:
    """Restore the rows that `plain` leaves exactly even. Kinds start from noise, which must not settle those."""
    best = plain >= plain.max(axis=1, keepdims=True) - TIE
    rows = np.flatnonzero(np.count_nonzero(best, axis=1) > 1)
    truth[rows] = plain[rows]


def expected_gain(verdict: Verdict, truth: Floats) -> Floats:
    """What a label on each image would teach: most where it is typical of a large kind whose name is in doubt.

    Where no name is, the image's own doubt in `truth` decides, since a label at least settles that.
    """
    worth = 1e-6 * (1 - np.einsum("ik,ik->i", truth, truth))
    for fit, names, weight in zip(verdict.fits, verdict.names, verdict.weights[1:], strict=True):
        at_stake = np.einsum("ik->k", fit.member) / len(worth) * (1 - (names**2).sum(axis=1))
        worth += fit.member**2 @ (weight * at_stake)
    return worth
