"""What the votes and the expert's labels say: the plain model and the restarts with kinds, averaged."""

import numpy as np

from aggregation.evidence import Inputs
from aggregation.methods import echoes
from aggregation.methods.auto import drift, kind_names, mixture, priors
from aggregation.methods.auto.many_choices import ManyChoices
from aggregation.methods.auto.mixture import Mixture
from aggregation.methods.cells import Cells
from aggregation.methods.result import TIE, decide
from aggregation.numerics import normalised, softmax
from aggregation.votes import UNLABELLED, Bools, Floats, Ints

#: Kinds for each choice, and in all. Where that leaves fewer than two, there is only the plain model.
KINDS, MOST_KINDS = 3, 64
#: Each restart's multiple of `priors.ANSWERS`. No one suits every crowd, and their errors differ.
RESTARTS = np.tile([0.5, 1, 0.25, 4], 3)
#: Votes × choices × restarts. More votes pin a fit down better, so they get fewer restarts.
EFFORT = 2_500_000
#: Rounds of EM: for the plain model, and for each of the kinds' stages.
PLAIN_ROUNDS, ROUNDS = 150, 9
#: Kinds are tested on so many folds, of at least so many images and about at most so many votes.
FOLDS, FEWEST_IMAGES, TESTED_VOTES = 5, 20, 200_000
#: Kinds must predict unseen images better by so many standard errors. The test ends early once the gain in
#: log-likelihood a vote is below the second by twice as many.
SIGNIFICANCE, SLIGHT_GAIN = 2.0, 0.0005
#: Kinds that fail that test are still offered to the expert's labels, at these log-odds against the plain model.
UNPROVEN = -2.0
#: The chance that a key image's label is beyond any model.
NOISE = 0.3
#: So many labels can overrule at their full weight, for each that confirms and once more.
FREE_LABELS = 3


class Crowd:
    """Over the images that have votes. A group of echoes is one worker here."""

    def __init__(self, inputs: Inputs) -> None:
        self.expert, self.source = inputs.expert, echoes.find(inputs.votes, inputs.expert)
        votes = echoes.merge(inputs.votes, self.source)
        self.cells = cells = Cells.of(votes)
        self.checked = priors.checked(votes)
        self.labels: priors.Labels | None = None
        per_choice = min(KINDS, MOST_KINDS // len(votes.choices))
        # Single precision is faster, and only a small synset has exact ties to keep.
        precision = np.float32 if len(votes) > TESTED_VOTES else np.float64
        self.plain: drift.Plain = (
            Mixture(cells, cells.shares[:, None].astype(precision), priors.ANSWERS)
            if per_choice > 1
            else ManyChoices(cells)
        )
        self.plain.fit(PLAIN_ROUNDS, self.checked)
        self.careers = drift.Careers.of(votes)
        self.drift = self.careers and drift.follow(votes, self.careers, self.plain, self.checked)
        self.shift = self.drift.shift if self.drift else None

        known = np.flatnonzero(self.expert != UNLABELLED)
        self.kinds: Mixture | None = None
        #: Whether the votes alone show that there are kinds.
        self.proven = False
        #: How much better kinds foretell unseen votes, in log-likelihood a vote, and its standard error.
        self.gain = self.gain_error = 0.0
        if per_choice > 1 and self.checked.sum() >= FEWEST_IMAGES:
            self._find_kinds(per_choice, needed=bool(known.size))
        #: The weight of the plain model and then of each restart, and the restarts' names for their kinds.
        self.weights: Floats = np.ones(1)
        self.names: Floats = np.empty(0)
        if self.kinds and self.proven:
            self.names = kind_names.by_crowd(self.kinds)
            self.weights = np.full(len(self.names) + 1, 1 / (len(self.names) + 1))
        #: Images × choices. An image that the expert labelled has what is made of it without that label.
        self.truth = self._average(self.plain.truth)
        #: How many other labels the expert's labels changed.
        self.changed = 0
        if known.size:
            before = decide(self.truth, inputs.votes.counts)[0]
            self._teach(priors.Labels(known, self.expert[known]), inputs.is_reviewed[known])
            changed = decide(self.truth, inputs.votes.counts)[0] != before
            self.changed = int(np.count_nonzero(changed & (self.expert == UNLABELLED)))

    @property
    def has_kinds(self) -> bool:
        """Whether the votes, or else the expert's labels, show that there are kinds."""
        return self.proven or bool(self.weights[0] < 0.5)

    def relearned(self, shift: Floats, checked: Floats) -> Floats:
        """`truth` once the plain model has learned the workers with more evidence, but without that evidence.

        `shift` is log-odds over images × choices, and `checked` says how well it checks each image's votes.
        """
        shift = shift if self.shift is None else shift + self.shift
        self.plain.fit(ROUNDS, np.maximum(self.checked, checked), shift, self.labels)
        truth = self._average(self.plain.held_out(self.shift)[:, 0])
        if self.labels:
            truth[self.labels.images] = self.truth[self.labels.images]
        return truth

    def _find_kinds(self, per_choice: int, needed: bool) -> None:
        """Test whether there are kinds, on a sample of a large synset, and fit them if so or if they are `needed`."""
        votes, opening = self.cells.votes, self.plain.truth if self.drift else self.cells.shares
        shrinkage = priors.ANSWERS * RESTARTS[: max(1, EFFORT // (len(votes) * len(votes.choices)))]

        def start(cells: Cells, opening: Floats) -> Mixture:
            return Mixture(cells, mixture.deal(cells, opening, len(shrinkage), per_choice), shrinkage)

        size = max(FEWEST_IMAGES, len(opening) * TESTED_VOTES // len(votes))
        sample = np.random.default_rng(1).permutation(len(opening)) < size
        cells = self.cells if sample.all() else Cells.of(votes.only(sample))
        kinds, shift = start(cells, opening[sample]), None if self.shift is None else self.shift[sample]
        self.gain, self.gain_error = _cross_validate(
            kinds, opening[sample], self.checked[sample], shift, needed
        )
        self.proven = self.gain > SIGNIFICANCE * self.gain_error
        if self.proven or needed:
            self.kinds = kinds if sample.all() else start(self.cells, opening)
            self.kinds.heeds_sizes = True
            self.kinds.fit(ROUNDS if sample.all() else 2 * ROUNDS, self.checked, self.shift)

    def _teach(self, labels: priors.Labels, reviewed: Bools) -> None:
        """Refit with the labels, and weigh each fit by how well it predicts a label that it has not seen."""
        self.labels, self.checked = labels, priors.checked(self.cells.votes, labels)
        # Labels that nearly all overrule were picked for that, so each one that confirms vouches for only a few.
        overrules, weight = self.truth[labels.images].argmax(axis=1) != labels.choices, np.ones(len(reviewed))
        for part in (reviewed, ~reviewed):
            most = FREE_LABELS * (1 + int((part & ~overrules).sum()))
            weight[part & overrules] = min(1, most / max(1, int((part & overrules).sum())))
        if _sides_with_opposition(self.plain, labels) and not reviewed.all():
            # EM stays with its reading of the votes, so it starts again from the labels alone.
            self.plain = Mixture(self.cells, normalised(np.ones_like(self.truth))[:, None], priors.ANSWERS)
            self.plain.fit(1, self.checked * (self.expert != UNLABELLED), self.shift, labels)
            weight[:] = 1
        self.plain.fit(PLAIN_ROUNDS, self.checked, self.shift, labels)
        predicted = self.plain.held_out(self.shift, labels.images).swapaxes(0, 1)
        if self.kinds:
            self.kinds.fit(ROUNDS, self.checked, self.shift, labels)
            member = self.kinds.held_out(self.shift, labels.images)
            self.names, by_kinds = kind_names.by_expert(self.kinds, labels.choices, weight, member)
            predicted = np.concatenate([predicted, by_kinds])
            right = predicted[:, np.arange(len(member)), labels.choices]
            evidence = np.log(NOISE / predicted.shape[2] + (1 - NOISE) * right) @ weight
            evidence[1:] += 0 if self.proven else UNPROVEN - np.log(len(by_kinds))
            self.weights = softmax(evidence - evidence.max())
        self.truth = self._average(self.plain.truth)
        self.truth[labels.images] = self._hedged(np.tensordot(self.weights, predicted, 1), labels.images)

    def _average(self, plain: Floats) -> Floats:
        truth = self.weights[0] * plain
        if self.kinds and self.names.size:
            names = self.weights[1:, None, None] * self.names
            truth += self.kinds.member.reshape(len(truth), -1) @ names.reshape(-1, truth.shape[1])
        truth = self._hedged(normalised(truth), slice(None))
        # Votes that the plain model leaves exactly even stay a tie. Kinds start from noise, which must not settle it.
        even = np.count_nonzero(plain >= plain.max(axis=1, keepdims=True) - TIE, axis=1) > 1
        truth[even] = normalised(plain[even].astype(float))
        return truth

    def _hedged(self, truth: Floats, images: Ints | slice) -> Floats:
        """`truth`, moved partway back to what the votes say if every worker is as `priors.KNOWS` has it.

        Workers are learned on other images, which may be few, and unlike this one. So a lone vote's probabilities
        are half assumed, and each further vote halves that share, or does less in a small synset.
        """
        votes, guesses = self.cells.votes, self.cells.guesses
        assumed: Floats = np.log1p(priors.KNOWS / ((1 - priors.KNOWS) * guesses)) * votes.counts[images]
        assumed += np.log(guesses)
        assumed = softmax(assumed)
        assumed -= truth
        assumed *= 0.5 ** (1 + (votes.sizes[images, None] - 1) * len(votes) / (len(votes) + priors.FEW_VOTES))
        assumed += truth
        return assumed

    def expected_gain(self, truth: Floats) -> Floats:
        """What a label on each image would teach: most where it is typical of a kind that holds much doubt."""
        doubt = (1 - np.einsum("ik,ik->i", truth, truth)).clip(min=0)
        if not self.kinds:
            return doubt
        member = self.kinds.member.reshape(len(doubt), -1)
        weights = np.repeat(self.weights[1:], len(self.kinds.choice))
        return member**2 @ (weights * (doubt @ member)) / len(doubt) * doubt**0.25


def _sides_with_opposition(plain: drift.Plain, labels: priors.Labels) -> bool:
    """Whether several labels all but refute the model, while a quarter of the votes steadily go against it too."""
    chance = 1 / plain.truth.shape[1]
    refuted = len(labels.images) > 2 * FREE_LABELS and plain.truth[labels].mean() < 0.2 * chance
    return bool(isinstance(plain, Mixture) and refuted and np.mean(plain.usual() < 0.8 * chance) > 0.25)


def _cross_validate(
    kinds: Mixture, opening: Floats, checked: Floats, shift: Floats | None, finish: bool
) -> tuple[float, float]:
    """How much better `kinds` foretells unseen votes than a plain model, a vote, and the standard error of that.

    Each restart leaves out a fold as it is fitted. Taking images out afterwards would flatter kinds, even on noise.
    """
    sizes, restarts = kinds.cells.votes.sizes, kinds.member.shape[1]
    fold = np.where(sizes > 1, np.random.default_rng(0).permutation(len(sizes)) % FOLDS, -1)
    unseen, folds = fold[:, None] == np.arange(restarts) % FOLDS, min(FOLDS, restarts)
    tested, seen = np.flatnonzero(unseen.any(axis=1)), checked[:, None] * ~unseen
    # The plain model gets as many pseudo-votes for a choice as its kinds have together.
    shrinkage = kinds.shrinkage[:folds] * (len(kinds.choice) / opening.shape[1])
    plain = Mixture(kinds.cells, np.repeat(opening[:, None].astype(np.float32), folds, axis=1), shrinkage)
    # Buying more votes where they differ would look like kinds.
    kinds.heeds_sizes = plain.heeds_sizes = False
    for _ in range(3):
        kinds.fit(ROUNDS, seen, shift)
        plain.fit(ROUNDS, seen[:, :folds], shift)
        gains = (kinds.likelihood(tested) * unseen[tested]).sum(axis=1) / unseen[tested].sum(axis=1)
        gains -= plain.likelihood(tested)[np.arange(len(tested)), fold[tested]]
        at_best = gains.sum() + 2 * SIGNIFICANCE * np.sqrt(gains @ gains)
        if at_best < SLIGHT_GAIN * sizes[tested].sum() and not finish:
            break
    if len(tested) < FEWEST_IMAGES:
        return 0, 0
    return float(gains.sum() / sizes[tested].sum()), float(np.sqrt(gains @ gains) / sizes[tested].sum())
