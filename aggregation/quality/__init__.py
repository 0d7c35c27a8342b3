"""How good the votes and the labels are: agreement, workers' records, audits, and a data set's wrong labels."""

from aggregation.quality.agreement import (
    MOST_WORKERS,
    Agreement,
    Tallies,
    agreement_of_counts,
    agreement_report,
    overall_agreement,
)
from aggregation.quality.audit import (
    APART,
    CELLS,
    Cell,
    Comparison,
    Estimate,
    Marks,
    cells_of,
    compare,
    rates,
)
from aggregation.quality.error_rate import ENOUGH, Stratum, class_share, draw_sample, estimate_share
from aggregation.quality.metrics import score
from aggregation.quality.suspects import (
    CHECKED,
    GIVEN,
    UNTOLD,
    check_labels,
    given_labels,
    run_with_given_labels,
)
from aggregation.quality.workers import Columns, profile_workers, window_of
