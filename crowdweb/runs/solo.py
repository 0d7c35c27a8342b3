"""What a run of the default method adds when there is no crowd. `experts/labelling/solo.py` reads these arrays:

- `sorted`: for each choice, where its images `start` in `by_outcome`, and how many are `sure` and then `doubtful`.
  Those that an expert labelled follow them, and are in neither count.
- `misfits`: the rows that fit no choice, as an expert said or as the model expects
- `next`: the rows of the round that it would ask for
- `pool`: the `row`s among which later rounds are picked until the next run, whether each was `scored`, and the
  `names`' scores, so that a web process needs no model for that
"""

from dataclasses import replace
from typing import Any

import numpy as np

from aggregation import Result, methods, priorities
from aggregation.evidence import Inputs, Rows
from aggregation.votes import UNLABELLED, Bools, Ints
from crowdweb.experts.models import Mark
from crowdweb.synsets.models import Snapshot, Synset
from crowdweb.synsets.models.arrays import Table, table

#: A label that is less probable than this is shown apart.
DOUBTFUL = 0.7
_ONE_COLUMN = ((0, 0), (0, 1))


def marked_misfits(synset: Synset, snapshot: Snapshot) -> Bools:
    """Whether an expert has said of each image that it fits no choice."""
    return snapshot.image_mask(synset.verdicts.filter(mark=Mark.NO_CHOICE).values_list("image", flat=True))


def fit(inputs: Inputs, misfit: Bools) -> Result:
    """The default method, for which the images that fit no choice are one more choice, with no name."""
    if misfit.any():
        size, names = len(inputs.votes.choices), inputs.names
        inputs = replace(
            inputs,
            votes=replace(inputs.votes, choices=(*inputs.votes.choices, Mark.NO_CHOICE.label)),
            expert=np.where(misfit, size, inputs.expert),
            # It scores as the least fitting name does, so that only labels make it win.
            names=names and Rows(names.images, np.pad(names.values, _ONE_COLUMN, "minimum")),
            predictions=[
                Rows(images, np.pad(values, _ONE_COLUMN, "mean") * size / (size + 1))
                for images, values in inputs.predictions
            ],
        )
    return methods.run_method(inputs, methods.DEFAULT, {})


def next_round(result: Result, exclude: Bools) -> Ints:
    return priorities.next_round(
        result.votes.counts, result.probabilities, exclude, lesson=result.expected_gain
    )


def compute(inputs: Inputs, misfit: Bools) -> tuple[Result, dict[str, Table]]:
    """The result over the synset's own choices, where an image that seems to fit none has no label; and the arrays."""
    result, size = fit(inputs, misfit), len(inputs.votes.choices)
    judged = misfit | (inputs.expert != UNLABELLED)
    lesson = np.zeros(len(judged)) if result.expected_gain is None else result.expected_gain
    arrays = {
        "misfits": np.flatnonzero(result.label == size).astype(np.int32),
        "next": next_round(result, judged).astype(np.int32),
        "pool": _pool(inputs, priorities.round_pool(lesson, judged)),
    }
    own, rest = np.split(result.probabilities, [size], axis=1)
    result = replace(
        result,
        votes=inputs.votes,
        label=np.where(result.label == size, UNLABELLED, result.label),
        probabilities=own + rest.sum(axis=1, keepdims=True) / size,
    )

    def count(these: Bools) -> Ints:
        return np.bincount(result.label[result.labelled & these], minlength=size)

    sizes, sure = count(result.labelled), result.probability >= DOUBTFUL
    arrays["sorted"] = table(
        start=sizes.cumsum() - sizes, sure=count(~judged & sure), doubtful=count(~judged & ~sure)
    )
    return result, arrays


def _pool(inputs: Inputs, rows: Ints) -> Table:
    columns: dict[str, Any] = {"row": rows.astype(np.int32), "scored": np.zeros(len(rows), dtype=bool)}
    if inputs.names:
        places = np.searchsorted(inputs.names.images, rows).clip(max=len(inputs.names.images) - 1)
        columns |= {"scored": inputs.names.images[places] == rows, "names": inputs.names.values[places]}
    return table(**columns)
