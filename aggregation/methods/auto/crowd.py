"""What the votes and the expert's labels say, on the images that have votes."""

from dataclasses import dataclass

import numpy as np

from aggregation.inputs import Inputs
from aggregation.methods.auto import beliefs, ensemble
from aggregation.methods.auto.beliefs import Labels
from aggregation.methods.auto.ensemble import Study, Verdict
from aggregation.result import decide
from aggregation.votes import UNLABELLED, Floats, Ints


@dataclass(frozen=True)
class Crowd:
    study: Study
    verdict: Verdict
    expert: Ints
    #: Images × choices.
    truth: Floats
    #: How many other labels the expert's labels changed.
    changed: int

    @classmethod
    def of(cls, inputs: Inputs) -> "Crowd":
        votes, expert = inputs.votes, inputs.expert
        study = ensemble.study(votes)
        verdict = ensemble.conclude(study)
        truth = _hedged(study, verdict.truth)
        known = np.flatnonzero(expert != UNLABELLED)
        if not known.size:
            return cls(study, verdict, expert, truth, 0)
        before, _ = decide(truth, votes.counts)
        verdict = ensemble.conclude(ensemble.with_kinds(study), Labels(known, expert[known]))
        truth = _hedged(study, verdict.truth)
        changed = (decide(truth, votes.counts)[0] != before) & (expert == UNLABELLED)
        return cls(study, verdict, expert, truth, int(np.count_nonzero(changed)))

    def relearned(self, shift: Floats, checked: Floats) -> Floats:
        """`truth` once the plain model has learned the workers with more evidence, but without that evidence.

        `shift` is log-odds over images × choices, and `checked` says how well it checks each image's votes.
        """
        plain, drift = self.verdict.plain, self.study.shift
        shift = shift if drift is None else shift + drift
        refit = plain.refit(ensemble.REFIT_ROUNDS, shift, np.maximum(plain.checked, checked))
        truth = refit.held_out(drift)
        if self.verdict.fits:
            truth = (self.verdict.truth + self.verdict.weights[0] * (truth - plain.member)).clip(min=0)
        return _hedged(self.study, truth)


def _hedged(study: Study, truth: Floats) -> Floats:
    """Votes that the model leaves exactly even stay a tie."""
    hedged = beliefs.hedged(study.cells.votes, truth)
    ensemble.keep_ties(hedged, truth)
    return hedged
