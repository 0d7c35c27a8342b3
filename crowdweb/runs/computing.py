"""Running a method on a snapshot, with whatever features and predictions its synset has."""

from collections.abc import Sequence

from aggregation import engine
from aggregation.inputs import Inputs
from aggregation.votes import Ints
from crowdweb.features import evidence
from crowdweb.features.models import VectorSet
from crowdweb.runs import storing
from crowdweb.runs.models import Run
from crowdweb.synsets.models.arrays import Table


def compute(run: Run, expert: Ints, sets: Sequence[VectorSet] | None = None) -> dict[str, Table]:
    """The arrays for `storing.save`. It is slow, so call it outside any transaction.

    A job of many runs passes the project's `evidence.active_sets`, read after the synsets' revisions.
    """
    features, predictions, record = evidence.load(run.synset, run.seen, sets)
    result = engine.run_method(
        Inputs(run.seen.load(), expert, features, predictions), run.method, run.parameters
    )
    run.evidence = record
    return storing.summarise(run, result, expert)
