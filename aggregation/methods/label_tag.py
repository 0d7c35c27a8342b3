"""Label TAG (Douglas, Isley and Krishnamachar): weights that follow each worker through time.

From majority vote, a vote's weight is 2φ − 1, where φ is its worker's agreement with the labels over a
window of votes around it; with K choices, (Kφ − 1) / (K − 1). A weighted vote gives new labels, and that
repeats until nothing changes.
"""

import numpy as np

from aggregation.evidence import Inputs
from aggregation.methods.base import Fit, Method, Parameter, most_rounds
from aggregation.methods.timeline import Timeline
from aggregation.methods.weighted import first_labels, keep_ties, settle
from aggregation.numerics import softmax
from aggregation.votes import Bools, Floats, Ints, Votes

SMALLEST_WINDOW = 16
CHOSEN = {
    "all": "No window fits the votes better than each worker's whole record, so each has one weight.",
    "half": "A window of half of each worker's votes fits the votes best.",
}


def fit(inputs: Inputs, window: int | str, file_order: bool, max_iter: int) -> Fit:
    votes, expert = inputs.votes, inputs.expert
    clock = votes.position if file_order and votes.position is not None else votes.time
    notes = []
    if clock is None and window != "all":
        window = "all"
        notes.append(
            "The votes have no times, so tag ran as static-em. If the file is in time order, set file_order."
        )
    timeline = Timeline.of(votes, None if window == "all" else clock)
    if timeline.untimed is not None:
        count = np.count_nonzero(timeline.untimed)
        notes.append(f"Votes with no time were weighed by their worker's whole record: {count:,}.")
    if window == "auto":
        window = _choose_window(votes, expert, timeline)
        notes.append(CHOSEN.get(str(window)) or f"A window of {window} votes fits the votes best.")
    result = keep_ties(votes, expert, _fit_window(votes, expert, timeline, window, max_iter))
    result.notes[:0] = notes
    return result


def _fit_window(votes: Votes, expert: Ints, timeline: Timeline, window: int | str, max_iter: int) -> Fit:
    choices = len(votes.choices)
    weights = np.zeros(len(votes))
    scores = np.zeros(votes.counts.shape)
    agrees = np.zeros(len(votes), dtype=bool)
    place: Ints = np.empty(len(votes), dtype=np.int32 if len(votes) < 2**31 else np.int64)
    place[timeline.rows] = np.arange(len(votes), dtype=place.dtype)
    weighed_by = np.full(len(votes.images), -1, dtype=np.int16)

    def score(labels: Ints) -> Floats:
        # Late rounds change few labels, and only the workers who voted on those need new weights.
        rows = np.flatnonzero((labels != weighed_by)[votes.image])
        weighed_by[:] = labels
        agrees[place[rows]] = labels[votes.image[rows]] == votes.choice[rows]
        moved = np.flatnonzero(np.bincount(votes.worker[rows]))
        for places, hits, size in timeline.windows(agrees, window, moved):
            new = (choices * hits / size - 1) / (choices - 1)
            np.add.at(scores.reshape(-1), timeline.cell[places], new - weights[places])
            weights[places] = new
        return scores

    _, rounds, converged, notes = settle(votes, expert, score, max_iter)
    weight, accuracy = (
        np.add.reduceat(values, timeline.starts[:-1], dtype=np.float64) / np.diff(timeline.starts)
        for values in (weights, agrees)
    )
    return Fit(
        probabilities=softmax(_odds_per_weight(timeline, agrees, window, choices) * scores),
        weights=weights[place],
        workers={"weight": weight, "accuracy": accuracy},
        iterations=rounds,
        converged=converged,
        notes=notes,
        findings={"window": window},
    )


def _odds_per_weight(timeline: Timeline, agrees: Bools, window: int | str, choices: int) -> float:
    """The paper gives no probabilities. One factor, fitted by least squares, turns weights into log-odds,
    so the likeliest choice is always the weighted vote's.
    """
    product = square = 0.0
    for _, hits, size in timeline.windows(agrees, window):
        weight = (choices * hits / size - 1) / (choices - 1)
        product += float(weight @ np.log((choices - 1) * (hits + 1) / (size - hits + choices - 1)))
        square += float(weight @ weight)
    return product / square if square else 1.0


def _choose_window(votes: Votes, expert: Ints, timeline: Timeline) -> int | str:
    """The window under which the votes are likeliest, each judged by its neighbours and not by itself."""
    longest = int(np.diff(timeline.starts).max())
    doublings = ((longest - 1) // SMALLEST_WINDOW).bit_length()
    windows: list[int | str] = ["all", *(SMALLEST_WINDOW << n for n in reversed(range(doublings)))]
    if doublings:
        windows.append("half")
    agrees = (first_labels(votes, expert)[votes.image] == votes.choice)[timeline.rows]
    return max(windows, key=lambda k: _likelihood(timeline, agrees, k))


def _likelihood(timeline: Timeline, agrees: Bools, window: int | str) -> float:
    """A vote is as likely as its like among the others in its window, with one added on each side."""
    total = 0.0
    for places, hits, size in timeline.windows(agrees, window):
        total += np.log(np.where(agrees[places], hits, size - hits) / (size + 1)).sum()
    return total


METHOD = Method(
    "tag",
    "Follows each worker's accuracy through time (Label TAG). Use it when workers learn, tire or turn bad.",
    fit,
    (
        Parameter(
            "window",
            int,
            "auto",
            'How many of a worker\'s votes to judge each vote by: a number, "half" or "all" of them, or '
            '"auto" to let the votes decide.',
            minimum=1,
            words=("auto", "half", "all"),
        ),
        Parameter("file_order", bool, False, "Take the order of the file's rows as the order in time."),
        most_rounds(),
    ),
)
