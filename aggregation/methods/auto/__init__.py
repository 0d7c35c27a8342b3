"""Our own model, and the default: find the kinds of image, and let the expert say which kinds count.

`kinds` fits one mixture, `naming` gives its kinds their choices, `drift` follows workers through time,
`ensemble` averages several fits, and `groups` and `findings` say what they show. See docs/methods.md.
"""

import numpy as np

from aggregation.inputs import Inputs
from aggregation.methods import sens_spec
from aggregation.methods.auto import ensemble, findings
from aggregation.methods.auto.kinds import Labels
from aggregation.methods.base import Fit, Method
from aggregation.result import decide
from aggregation.votes import UNLABELLED


def fit(inputs: Inputs) -> Fit:
    votes, expert = inputs.votes, inputs.expert
    found = ensemble.study(votes)
    verdict = ensemble.conclude(found)
    label, _ = decide(verdict.truth, votes.counts)
    known = np.flatnonzero(expert != UNLABELLED)
    changed = 0
    if known.size:
        verdict = ensemble.conclude(ensemble.with_kinds(found), Labels(known, expert[known]))
        verdict.truth[known] = np.eye(len(votes.choices))[expert[known]]
        before, (label, _) = label, decide(verdict.truth, votes.counts)
        changed = int(np.count_nonzero((label != before) & (expert == UNLABELLED)))

    report, other_definition = findings.report(votes, expert, found, verdict, label, changed)
    prevalence, confusion = sens_spec.m_step(sens_spec.ballots(votes), verdict.truth)
    weights = sens_spec.vote_weights(votes, confusion)
    return Fit(
        probabilities=ensemble.believable(found.cells, verdict.truth),
        weights=weights if found.drift is None else weights + found.drift.of_votes,
        workers=sens_spec.describe(prevalence, confusion) | {"other_definition": other_definition},
        iterations=verdict.fits[0].rounds,
        converged=verdict.fits[0].converged,
        findings=report,
        confusions=sens_spec.sparse_counts(sens_spec.ballots(votes), verdict.truth),
        expected_gain=ensemble.lesson(verdict),
    )


METHOD = Method(
    "auto",
    "The best choice for most synsets: finds the kinds of image that workers treat differently, and uses "
    "expert labels and vote times where they help.",
    fit,
)
