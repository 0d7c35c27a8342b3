"""Running a method on a snapshot, with whatever features and predictions its synset has."""

from collections.abc import Sequence

import numpy as np

from aggregation import engine
from aggregation.inputs import Inputs
from aggregation.votes import UNLABELLED, Bools, Ints
from crowdweb.experts.models import Source
from crowdweb.runs import storing
from crowdweb.runs.models import Run
from crowdweb.synsets.features import evidence
from crowdweb.synsets.features.models import VectorSet
from crowdweb.synsets.models.arrays import Table


def compute(run: Run, expert: Ints, sets: Sequence[VectorSet] | None = None) -> dict[str, Table]:
    """The arrays for `storing.save`. It is slow, so call it outside any transaction.

    A job of many runs passes the project's `evidence.active_sets`, read after the synsets' revisions.
    """
    features, predictions, record = evidence.load(run.synset, run.seen, sets)
    inputs = Inputs(
        run.seen.load(), expert, [features] if features else [], predictions, _reviewed(run, expert)
    )
    result = engine.run_method(inputs, run.method, run.parameters)
    run.evidence = record
    return storing.summarise(run, result, expert)


def _reviewed(run: Run, expert: Ints) -> Bools:
    """The images that an expert labelled in a gallery or on their page, where the run's label shows."""
    reviewed = np.zeros(len(expert), dtype=bool)
    if (expert != UNLABELLED).any():
        labels = run.synset.expert_labels.filter(source=Source.REVIEW, undone=None)
        rows = run.seen.image_rows(list(labels.values_list("image", flat=True)))
        reviewed[rows[rows >= 0]] = True
    return reviewed
