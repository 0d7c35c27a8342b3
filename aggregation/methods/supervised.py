"""Weigh workers by the expert's key images (Chen, Hsu and Wager, 2010).

A worker who did not see a key image is given the vote of those who did, each counting as much as the two
agree on the images that they share. Accuracy on the key images, real and imputed, gives a log-odds weight,
floored at 0, and the weighted vote gives the labels.
"""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from scipy import sparse

from aggregation.evidence import Inputs
from aggregation.methods import majority, sens_spec
from aggregation.methods.base import Fit, Method
from aggregation.methods.result import TIE
from aggregation.methods.weighted import log_odds, tally
from aggregation.numerics import softmax, sums
from aggregation.votes import UNLABELLED, Bools, Floats, Ints, Votes

#: Workers are compared in blocks of about this many pairs of votes, which bounds the memory.
BLOCK = 1_000_000


def fit(inputs: Inputs) -> Fit:
    votes, expert = inputs.votes, inputs.expert
    if (expert == UNLABELLED).all():
        defaults = {parameter.name: parameter.default for parameter in sens_spec.METHOD.parameters}
        result = sens_spec.fit(inputs, **defaults)
        result.notes.append("There are no expert labels to learn from, so supervised ran as sens-spec.")
        return result
    right, total = _record(votes, expert)
    weight = log_odds(right, total, len(votes.choices))
    weight[weight < TIE] = 0
    workers = {"weight": weight, "accuracy": (right + 0.5) / (total + 1)}
    if not weight.any():
        result = majority.fit(inputs)
        result.workers = workers
        result.notes.append("No worker beat guessing on the expert's images, so this is the majority vote.")
        return result
    weights = weight[votes.worker]
    return Fit(softmax(tally(votes, weights)), weights, workers)


def _record(votes: Votes, expert: Ints) -> tuple[Floats, Floats]:
    """How much of each worker's vote on the key images is right, and how much there is in all."""
    workers, choices = len(votes.workers), len(votes.choices)
    keys = np.flatnonzero(expert != UNLABELLED)
    on_key = np.flatnonzero((expert != UNLABELLED)[votes.image])
    voter, choice = votes.worker[on_key].astype(np.int64), votes.choice[on_key]
    key = np.searchsorted(keys, votes.image[on_key])
    label = expert[keys]
    right = sums(voter, choice == label[key], workers)
    total = np.bincount(voter, minlength=workers).astype(np.float64)

    cast = _ones(voter, key * choices + choice, (workers, len(keys) * choices))
    seen = np.sort(voter * len(keys) + key)
    for start, similarity in _similarities(votes, total):
        # A vote against a choice is spread over the others. As only differences between choices count,
        # that is the same as taking a share from the one.
        similarity.data[similarity.data < 0] /= choices - 1
        pair, for_label, size = _net(similarity @ cast, label, choices)
        own = seen[slice(*np.searchsorted(seen, np.array([start, start + similarity.shape[0]]) * len(keys)))]
        imputed = ~np.isin(pair, own - start * len(keys), assume_unique=True)
        worker = start + pair[imputed] // len(keys)
        np.add.at(right, worker, for_label[imputed])
        np.add.at(total, worker, size[imputed])
    return right, total


def _similarities(votes: Votes, key_votes: Floats) -> Iterator[tuple[int, sparse.csr_array]]:
    """Blocks of rows of u, each with its first worker: agreements less disagreements, per shared image.

    Only the columns of workers who voted on a key image are filled.
    """
    workers, images, choices = len(votes.workers), len(votes.images), len(votes.choices)
    witness: Bools = (key_votes > 0)[votes.worker]
    # Each vote meets the witnesses' votes on its image, and through each of them their key images.
    reach = np.bincount(votes.image[witness], key_votes[votes.worker[witness]], images)
    rows = (reach > 0)[votes.image]
    worker, image, witness = votes.worker[rows], votes.image[rows], witness[rows]
    cell = image.astype(np.int64) * choices + votes.choice[rows]
    cost = np.cumsum(np.bincount(worker, reach[image], workers)) // BLOCK
    saw = _ones(worker, image, (workers, images))
    said = _ones(worker, cell, (workers, images * choices))
    witness_saw = _ones(image[witness], worker[witness], (images, workers))
    witness_said = _ones(cell[witness], worker[witness], (images * choices, workers))
    del worker, image, cell, rows
    for start, stop in pairwise([0, *(np.flatnonzero(np.diff(cost)) + 1), workers]):
        shared = (saw[start:stop] @ witness_saw).astype(np.float64)
        agreed = said[start:stop] @ witness_said
        yield start, (2 * agreed - shared).multiply(shared.power(-1)).tocsr()


def _net(imputed: sparse.csr_array, label: Ints, choices: int) -> tuple[Ints, Floats, Floats]:
    """Imputed votes (workers × key images · choices), less what all of an image's choices have in common.

    Gives each (worker · key images + key image), its vote for the expert's label, and its whole size. With
    two choices these are the paper's max(L·Ã, 0) and |L·Ã|.
    """
    imputed.sort_indices()
    key, choice = np.divmod(imputed.indices, choices)
    pair = np.repeat(np.arange(imputed.shape[0]) * len(label), np.diff(imputed.indptr)) + key
    starts = np.flatnonzero(np.diff(pair, prepend=-1))
    least = np.minimum.reduceat(imputed.data, starts)
    least = np.where(np.diff(starts, append=len(pair)) < choices, np.minimum(least, 0), least)
    for_label = np.add.reduceat(imputed.data * (choice == label[key]), starts)
    return pair[starts], for_label - least, np.add.reduceat(imputed.data, starts) - choices * least


def _ones(row: Ints, column: Ints, shape: tuple[int, int]) -> sparse.csr_array:
    index = np.int32 if max(len(row), *shape) < 2**31 else np.int64
    places = row.astype(index, copy=False), column.astype(index, copy=False)
    return sparse.csr_array((np.ones(len(row), dtype=np.int32), places), shape=shape)


METHOD = Method(
    "supervised",
    "Trusts the workers who agree with the expert on the key images, and ignores the rest. Good when a word "
    "has two meanings.",
    fit,
)
