"""`sens-spec` on the contested images alone (Chen, Hsu and Wager's further work).

Unanimous images keep their vote. Workers look much worse on contested images than they are, so a model
learned there must not judge the others: it can overturn thousands of unanimous votes at once.
"""

import numpy as np

from aggregation.evidence import Inputs
from aggregation.methods import sens_spec
from aggregation.methods.base import Fit, Method
from aggregation.methods.cells import Cells
from aggregation.methods.confusions import pseudo_count
from aggregation.numerics import normalised


def fit(inputs: Inputs, max_iter: int, tol: float) -> Fit:
    votes, expert = inputs.votes, inputs.expert
    contested = np.count_nonzero(votes.counts, axis=1) > 1
    if not contested.any():
        result = sens_spec.fit(inputs, max_iter, tol)
        result.notes.append("No image is contested, so contested-em ran as sens-spec.")
        return result
    cells = Cells.of(votes.only(contested))
    truth, learned_from, rounds, converged = sens_spec.estimate(cells, expert[contested], max_iter, tol)
    probabilities = normalised(votes.counts + pseudo_count(2) / (len(votes.choices) - 1))
    probabilities[contested] = truth
    # The other images' votes get their weights from the same workers, and teach nothing.
    teachers = np.zeros(probabilities.shape)
    teachers[contested] = learned_from
    return sens_spec.describe(Cells.of(votes), probabilities, teachers, rounds, converged)


METHOD = Method(
    "contested-em",
    "As sens-spec, but judges workers only on images whose votes differ. Try it when easy images swamp the "
    "hard ones, and the hard ones have many votes.",
    fit,
    sens_spec.METHOD.parameters,
)
