"""All of a question's tags in one model. A worker ticks a tag on an image with the probability

    σ(base + the tag's ease + the worker's habit + the worker's quirk on that tag)

with one set of terms for images that have the tag, and one for those that don't. All but the base have normal priors
about 0. So a worker with few answers is known by their habit over all tags, and one with many by each tag's own record.
An image has a tag with the prior probability

    σ(the tag's prevalence + Σ (tilt + the tag's own tilt) · score)

over the scores that features and the tags' names give. It is fitted by EM, with a Newton step for each term a round.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.special import expit, logit

from aggregation.evidence import Rows
from aggregation.methods.regression import Ridge
from aggregation.numerics import summing
from aggregation.tags import Answers
from aggregation.votes import UNLABELLED, Bools, Floats, Ints

#: With few answers an image the likelihood is nearly flat, and more rounds only drift from the votes.
ROUNDS = 20
#: The priors' spreads, in log-odds.
EASE, HABIT, QUIRK = 0.5, 1.5, 0.5
#: The means of the priors of the bases: for an image without a tag, and with it.
BASES, BASE_SPREAD = (-3.0, 1.0), 1.5
#: At the start, an image has so much of an answer more, which ticks each tag at its usual rate. Otherwise workers
#: whom nothing checks would start as perfect, and stay so.
DOUBT = 0.15
#: Workers share mistakes, so the model is too sure. In the end their answers count this much, but change no label.
CAUTION = 0.6
#: For each expert label that confirms a tag's tick, or its absence, so many that overrule it teach at full weight.
VOUCHED = 3
#: The rounds before which the features' scores are learned.
RESCORE = (4, 12)
#: Features count if they foretell the tags by so many standard errors better than noise does.
PROOF = 3.0
#: The tilts' priors, for scores of spread 1: the means for features and names, the spread, and that of a tag's own.
FEATURES_TILT, NAMES_TILT, TILT_SPREAD, OWN_TILT = 0.0, 1.0, 0.5, 0.5


@dataclass(frozen=True)
class TagFit:
    #: Images × tags: the probability of yes. Where the expert gave a label, it is 0 or 1.
    truth: Floats
    #: The same from the features and names alone.
    prior: Floats
    #: Truth (no, yes) × workers × tags: the probability of a tick, how many images they saw, and how many they ticked.
    rates: Floats
    seen: Floats
    ticked: Floats
    #: Images × tags: how many answers vote on it.
    votes: Ints
    #: Whether each image has features that count.
    described: Bools


def fit(answers: Answers, expert: Ints, features: Sequence[Rows] = (), names: Rows | None = None) -> TagFit:
    """`expert` is images × tags: 0, 1 or `UNLABELLED`. `names` has a score for each tag."""
    crowd, known = _Crowd(answers), expert != UNLABELLED
    informed = (crowd.votes > 0) | known
    usual = (answers.tick_counts + 0.5) / (crowd.votes.sum(axis=0) + 1)
    truth = ((crowd.ticks + DOUBT * usual) / (crowd.votes + DOUBT)).astype(np.float32)
    labels, trust = expert[known], _trust(expert, truth > 0.5, crowd.votes > 0)[known]
    truth[known] += trust * (labels - truth[known])
    pictures = _Pictures(truth, informed, features, names)
    for turn in range(ROUNDS):
        if turn in RESCORE:
            pictures.rescore(truth)
        for _ in range(1 if turn else 3):
            crowd.learn(truth)
        prior = pictures.learn(truth)
        odds = crowd.evidence() + prior
        truth = expit(odds)
        truth[known] += trust * (labels - truth[known])
    seen, ticked = crowd.tally(truth)
    least = CAUTION * odds
    truth = expit(np.clip(least + (1 - CAUTION) * prior, np.minimum(least, odds), np.maximum(least, odds)))
    np.copyto(truth, expert, where=known)
    prior = np.broadcast_to(expit(prior), truth.shape)
    return TagFit(truth, prior, crowd.rates(), seen, ticked, crowd.votes, pictures.described)


def _trust(expert: Ints, majority: Bools, voted: Bools) -> Floats:
    """Images × tags: how far a label teaches. Labels that nearly all overrule were picked for being wrong."""
    trust = np.ones(expert.shape, np.float32)
    for said in (False, True):
        checked = voted & (majority == said) & (expert != UNLABELLED)
        overrules = checked & (expert != said)
        most = VOUCHED * (checked & ~overrules).sum(axis=0)
        np.copyto(trust, np.minimum(1, most / np.maximum(overrules.sum(axis=0), 1)), where=overrules)
    return trust


def _step(term: Floats, slope: Floats, curve: Floats, spread: float, mean: float | Floats = 0) -> None:
    """Move a term toward its likeliest value, given the slope and the curvature of the log-likelihood."""
    term += np.clip((slope - (term - mean) / spread**2) / (curve + 1 / spread**2), -1, 1)


class _Crowd:
    """How the workers tick. The work is linear in the ticks and in images × tags."""

    def __init__(self, answers: Answers) -> None:
        votes, tags = answers.votes, len(answers.tags)
        images, workers = len(votes.images), len(votes.workers)
        # A desk is a worker with one form.
        desks, desk = np.unique(answers.form.astype(np.int64) * workers + votes.worker, return_inverse=True)
        form, self.worker = np.divmod(desks, max(workers, 1))
        self.shown = answers.forms[form]
        self.by_worker = summing(self.worker, workers)
        self.sat = sparse.csr_array(
            (np.ones(len(votes), np.float32), (votes.image, desk)), (images, len(desks))
        )
        answer, tag = answers.ticks.nonzero()
        #: Each tick's place in images × tags, and in workers × tags.
        self.on, self.by = (of[answer].astype(np.int64) * tags + tag for of in (votes.image, votes.worker))
        self.votes = (self.sat @ self.shown.astype(np.float32)).astype(np.int32)
        self.ticks = np.bincount(self.on, minlength=images * tags).reshape(images, tags).astype(np.int32)
        self.all_seen, self.all_ticked = self._sums(np.ones((images, tags), np.float32))
        shapes = (1, 1), (1, tags), (workers, 1), (workers, tags)
        self.terms = [np.zeros((2, *shape), np.float32) for shape in shapes]
        self.bases = np.reshape(BASES, (2, 1, 1))
        self.terms[0] += self.bases

    def _sums(self, truth: Floats) -> tuple[Floats, Floats]:
        seen = self.by_worker @ (self.sat.T @ truth * self.shown)
        ticked = np.bincount(self.by, truth.ravel()[self.on], seen.size)
        return seen, ticked.reshape(seen.shape).astype(np.float32)

    def tally(self, truth: Floats) -> tuple[Floats, Floats]:
        seen, ticked = self._sums(truth)
        seen, ticked = np.stack([self.all_seen - seen, seen]), np.stack([self.all_ticked - ticked, ticked])
        return seen.clip(0), ticked.clip(0)

    def rates(self) -> Floats:
        return expit(sum(self.terms)).clip(1e-6, 1 - 1e-6)

    def learn(self, truth: Floats) -> None:
        seen, ticked = self.tally(truth)
        axes: list[tuple[int, ...]] = [(1, 2), (1,), (2,), ()]
        for term, over, spread in zip(self.terms, axes, (BASE_SPREAD, EASE, HABIT, QUIRK), strict=True):
            rates = self.rates()
            expected = seen * rates
            slope, curve = (
                a.sum(axis=over, keepdims=True) for a in (ticked - expected, expected * (1 - rates))
            )
            _step(term, slope, curve, spread, self.bases if term is self.terms[0] else 0)

    def evidence(self) -> Floats:
        """Images × tags: the log-likelihood ratio of the answers."""
        without, having = self.rates()
        blank = np.log1p(-having) - np.log1p(-without)
        evidence = self.sat @ (blank[self.worker] * self.shown)
        np.add.at(evidence.ravel(), self.on, (np.log(having / without) - blank).ravel()[self.by])
        return evidence


class _Pictures:
    """The prior. Only the `informed` pairs of an image and a tag, which have a vote or a label, teach it."""

    def __init__(self, truth: Floats, informed: Bools, features: Sequence[Rows], names: Rows | None) -> None:
        self.informed, self.size = informed, informed.sum(axis=0)
        self.described = np.zeros(len(truth), bool)
        if names:
            self.described[names.images] = True
        teaches = np.asarray(informed.any(axis=1), np.float32)
        self.ridges = [
            (rows.images, Ridge(rows.values, teaches[rows.images])) for rows in features if teaches.any()
        ]
        self.scores = [np.zeros_like(truth) for _ in self.ridges]
        self.means = [FEATURES_TILT] * len(self.ridges)
        if names:
            # A picture may score high on every word, and a word on every picture.
            values = names.values - names.values.mean(axis=1, keepdims=True) * (truth.shape[1] > 2)
            self.scores.append(self._standard(names.images, values))
            self.means.append(NAMES_TILT)
        self.tilts = np.array(self.means, np.float32)[:, None]
        self.own_tilts = np.zeros((len(self.means), truth.shape[1]), np.float32)
        self.level = logit(self._prevalence(truth))

    def _prevalence(self, truth: Floats) -> Floats:
        found = truth.sum(axis=0, where=self.informed, dtype=np.float64)
        usual = (found.sum() + 1) / (self.size.sum() + 5)
        return ((found + usual) / (self.size + 1)).astype(np.float32)

    def _standard(self, images: Ints, values: Floats) -> Floats:
        scores = (values - values.mean(axis=0)) / (values.std(axis=0) + 1e-9)
        return Rows(images, scores.clip(-4, 4)).filled(len(self.informed))

    def rescore(self, truth: Floats) -> None:
        """Each image's tags as the other images' features foretell them."""
        targets = np.where(self.informed, truth, self._prevalence(truth))
        for place, (images, ridge) in enumerate(self.ridges):
            scores = self._standard(images, ridge.predict(targets[images]))
            agreement = scores * (targets - targets.mean(axis=0))
            if agreement.sum() > PROOF * np.sqrt(2 * np.square(agreement).sum()):
                self.scores[place], self.described[images] = scores, True

    def learn(self, truth: Floats) -> Floats:
        """Gives the prior's log-odds."""
        prevalence = logit(self._prevalence(truth))
        if not self.scores:
            return prevalence
        odds = self.level + sum(
            tilt * scores for tilt, scores in zip(self.tilts + self.own_tilts, self.scores, strict=True)
        )

        def slopes(scores: Floats) -> tuple[Floats, Floats]:
            prior, weight = expit(odds), self.informed * scores
            return ((truth - prior) * weight).sum(axis=0), (prior * (1 - prior) * weight**2).sum(axis=0)

        before = self.level.copy()
        _step(self.level, *slopes(np.ones(1, np.float32)), BASE_SPREAD, prevalence)
        odds += self.level - before
        for scores, tilt, own, mean in zip(self.scores, self.tilts, self.own_tilts, self.means, strict=True):
            before = tilt + own
            _step(own, *slopes(scores), OWN_TILT)
            # The shared tilt takes over what the tags' own have in common.
            whole = (tilt + own).clip(0)
            tilt[:] = (whole.sum() / OWN_TILT**2 + mean / TILT_SPREAD**2) / (
                len(own) / OWN_TILT**2 + 1 / TILT_SPREAD**2
            )
            own[:] = whole - tilt
            odds += (whole - before) * scores
        return odds
