"""What a result says about each worker: their record, their accuracy over time, and flags.

Accuracy here is agreement with the result's labels. A flag needs both a large effect and more evidence than
chance would give any worker of the whole crowd, so ordinary workers are left alone however many there are.
"""

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.special import bdtr, xlogy

from aggregation.methods import TIE, Result, echoes
from aggregation.methods.echoes import FALSE_ALARM
from aggregation.methods.timeline import Timeline
from aggregation.methods.weighted import tally
from aggregation.numerics import descending
from aggregation.votes import UNLABELLED, Bools, Floats, Ints, Votes

Columns: TypeAlias = dict[str, NDArray[Any]]

FLAGS = ("one_answer", "other_definition", "got_worse", "too_fast", "guesses", "worse_than_chance", "echoes")
#: The most points on a worker's curve, and the fewest votes that each point averages.
CURVE_POINTS, CURVE_WINDOW = 32, 10
#: An image is contested when at least this share of the *other* votes go against its label.
CONTESTED = 0.2
#: A poor worker who tries has half of the other workers' kappa, and this much against the expert.
POOR_KAPPA = 0.3


@dataclass(frozen=True)
class Profiles:
    """Dictionaries of equally long columns. The last four are grouped by worker, whose rows in them
    `workers` gives as NAME_start and NAME_stop."""

    #: A row per worker: the record, each of `FLAGS`, and the figures behind them.
    workers: Columns
    #: Choices × workers: sensitivity and specificity for that choice against the rest; NaN without images.
    rates: Columns
    #: vote (the how-manieth), accuracy (in a window around it).
    curve: Columns
    #: image, choice: the votes that differ from the label.
    differences: Columns
    #: label, choice, votes: how often each label drew each answer.
    answers: Columns
    #: worker: those who are one source. The members of a group share its rows.
    echoes: Columns


def profile_workers(result: Result, expert: Ints) -> Profiles:
    """`expert` holds a choice for each image, or `UNLABELLED`."""
    votes, size = result.votes, len(result.votes.workers)
    clock = votes.position if result.parameters.get("file_order") and votes.time is None else votes.time
    line = _WorkerVotes.of(result, clock)
    answers, owner = _answers(line, size, len(votes.choices))
    labelled, cast, hits = (
        _tally(owner, answers[side], weights, size, len(votes.choices))
        for side, weights in (
            ("label", answers["votes"]),
            ("choice", answers["votes"]),
            ("label", answers["votes"] * (answers["label"] == answers["choice"])),
        )
    )
    workers: Columns = {"votes": line.sizes, "agreed": hits.sum(axis=1), "weight": result.workers["weight"]}
    workers |= _against_expert(votes, expert)
    workers |= _one_answer(labelled, cast, hits)
    workers |= _other_definition(result, line, labelled, hits, workers["one_answer"])
    curve, points, trend = _over_time(line, workers["one_answer"])
    workers |= trend | _pace(votes, line)
    source = echoes.find(votes, expert)
    explained = workers["one_answer"] | workers["other_definition"] | workers["got_worse"]
    workers |= _against_chance(votes, result.weights / echoes.voices(votes, source), expert, explained)
    group = np.bincount(source, minlength=size)
    group[group == 1] = 0
    stops, members = np.cumsum(group)[source], np.flatnonzero(group[source])
    workers |= {"echoes": group[source] > 0, "echoes_start": stops - group[source], "echoes_stop": stops}

    wrong = np.flatnonzero(~line.agrees)
    for name, sizes in (
        ("curve", points),
        ("differences", line.sizes - workers["agreed"]),
        ("answers", np.bincount(owner, minlength=size)),
    ):
        workers |= {f"{name}_start": np.cumsum(sizes) - sizes, f"{name}_stop": np.cumsum(sizes)}
    differences = {"image": line.image[wrong], "choice": line.choice[wrong]}
    groups = {"worker": members[np.argsort(source[members], kind="stable")]}
    return Profiles(workers, _rates(result, labelled, cast, hits), curve, differences, answers, groups)


def window_of(votes: Any) -> Any:
    """How many of a worker's votes each point of their curve averages."""
    return np.maximum(CURVE_WINDOW, votes // 5)


@dataclass(frozen=True)
class _WorkerVotes:
    """Arrays over the votes, by worker and then by time."""

    timeline: Timeline
    worker: Ints
    image: Ints
    choice: Ints
    label: Ints
    agrees: Bools
    #: The share of the image's other votes that go against its label; 0 where it has no others.
    dissent: Floats
    #: By worker: all their votes, and those with a place in time.
    sizes: Ints
    timed: Ints

    @classmethod
    def of(cls, result: Result, clock: Floats | Ints | None) -> "_WorkerVotes":
        timeline, counts = Timeline.of(result.votes, clock), result.votes.counts
        sizes = np.diff(timeline.starts)
        worker = np.repeat(np.arange(len(sizes)), sizes)
        image, choice = result.votes.image.take(timeline.rows), result.votes.choice.take(timeline.rows)
        label = result.label.astype(np.int16).take(image)
        agrees = label == choice
        totals = result.votes.sizes
        against = totals - counts[np.arange(len(counts)), result.label]
        others = np.maximum(totals - 1, 1)
        dissent = np.column_stack([(against - 1) / others, against / others]).astype(np.float32)
        timed = sizes * (clock is not None)
        if timeline.untimed is not None:
            timed = sizes - np.bincount(worker[timeline.untimed], minlength=len(sizes))
        return cls(
            timeline, worker, image, choice, label, agrees, dissent.take(2 * image + agrees), sizes, timed
        )


def _tally(worker: Ints, choice: Ints, weights: Any, size: int, choices: int) -> Ints:
    """Sums as workers × choices."""
    sums = np.bincount(worker * choices + choice, weights, minlength=size * choices)
    return sums.astype(np.int64).reshape(size, choices)


def _share(part: Any, whole: Any) -> Floats:
    return np.where(whole > 0, part / np.maximum(whole, 1), np.nan)


def _at_most(found: Ints, tries: Ints, chance: float | Floats, tests: int) -> Bools:
    """Whether so few successes would be a surprise even among so many tests."""
    return (tries > 0) & (bdtr(found, np.maximum(tries, 1), chance) * tests < FALSE_ALARM)


def _answers(line: _WorkerVotes, size: int, choices: int) -> tuple[Columns, Ints]:
    """Each worker's confusion counts without the zeros, and the worker of each row."""
    cell = (line.worker * choices + line.label) * choices + line.choice
    if size * choices**2 <= len(cell):
        counts = np.bincount(cell)
        cells, counts = np.flatnonzero(counts), counts[counts > 0]
    else:
        cells, counts = np.unique(cell, return_counts=True)
    columns = {"label": cells // choices % choices, "choice": cells % choices, "votes": counts}
    return columns, cells // choices**2


def _rates(result: Result, labelled: Ints, cast: Ints, hits: Ints) -> Columns:
    """What the method learned, if it learns these; else counts against its labels."""
    if "sensitivity" in result.workers and "specificity" in result.workers:
        recall = np.stack([result.workers["specificity"], result.workers["sensitivity"]])
        return {"sensitivity": recall, "specificity": recall[::-1]}
    rest = labelled.sum(axis=1, keepdims=True) - labelled
    return {"sensitivity": _share(hits, labelled).T, "specificity": _share(rest - (cast - hits), rest).T}


def _against_expert(votes: Votes, expert: Ints) -> Columns:
    rows = np.flatnonzero((expert != UNLABELLED).take(votes.image))
    worker, same = votes.worker[rows], expert[votes.image[rows]] == votes.choice[rows]
    return {
        "expert_votes": np.bincount(worker, minlength=len(votes.workers)),
        "expert_agreed": np.bincount(worker[same], minlength=len(votes.workers)),
    }


def _one_answer(labelled: Ints, cast: Ints, hits: Ints) -> Columns:
    """Nearly always one choice, even on images labelled otherwise. Where nearly all images are a no, only
    those others can tell a lazy worker from a careful one."""
    usual = cast.argmax(axis=1)
    own = np.arange(len(usual)), usual
    totals = cast.sum(axis=1, keepdims=True)
    others, stuck = totals - labelled, cast - hits
    crowd = _share(stuck.sum(axis=0), others.sum(axis=0))[usual]
    moved = others[own] - stuck[own]
    # Judged against a poor worker, who gets half of them, or against the crowd if that is poorer still.
    unlikely = _at_most(moved, others[own], np.fmin(0.5, 1 - crowd), len(usual))
    return {
        "one_answer": unlikely & (cast[own] >= 0.95 * totals[:, 0]) & (moved <= 0.1 * others[own]),
        "usual_choice": usual,
        "usual_votes": cast[own],
        "other_images": others[own],
        "other_images_missed": stuck[own],
    }


def _against_chance(votes: Votes, weights: Floats, expert: Ints, explained: Bools) -> Columns:
    """Agreement with the expert, or else with the image's other votes, beside what the same answers would get in
    any order. Workers whose record is `explained` by another flag get neither of these."""
    size, choices = len(votes.workers), len(votes.choices)
    known = expert[votes.image]
    reference = np.where(known == UNLABELLED, _verdict_of_others(votes, weights.clip(min=0)), known)
    rows = np.flatnonzero(reference != UNLABELLED)
    worker, choice, reference = votes.worker[rows].astype(np.int64), votes.choice[rows], reference[rows]
    compared, agreed, by_expert = (
        np.bincount(worker[part], minlength=size)
        for part in (slice(None), choice == reference, known[rows] >= 0)
    )
    said, met = (_tally(worker, side, None, size, choices) for side in (choice, reference))
    by_chance = np.einsum("wk,wk->w", said, met) / np.maximum(compared, 1)
    beyond, room = agreed - by_chance, compared - by_chance
    usual = (np.maximum(beyond.sum() - beyond, 0) / np.maximum(room.sum() - room, 1)).clip(max=1)
    poor = by_chance + room * (usual / 2 + (POOR_KAPPA - usual / 2) * by_expert / np.maximum(compared, 1))
    chance, poor_share = (np.clip(count / np.maximum(compared, 1), 0, 1) for count in (by_chance, poor))
    worse = ~explained & (agreed <= 0.8 * by_chance) & _at_most(agreed, compared, chance, size)
    guesses = ~explained & (beyond <= 0.1 * room) & _at_most(agreed, compared, poor_share, size)
    return {
        "guesses": guesses & ~worse,
        "worse_than_chance": worse,
        "compared": compared,
        "compared_agreed": agreed,
        "chance": chance,
    }


def _verdict_of_others(votes: Votes, weights: Floats) -> Ints:
    """For each vote, the choice with the most weight among its image's other votes; `UNLABELLED` on a tie."""
    support = tally(votes, weights)
    own, images = support.take(votes.places) - weights, np.arange(len(support))
    ranked = []
    for _ in range(3):
        best = support.argmax(axis=1)
        ranked.append((best[votes.image], support[images, best][votes.image]))
        support[images, best] = -1
    (first, most), (second, next_most), (_, third_most) = ranked
    # Besides the vote's own choice, the best and the next best.
    rival, lead = np.where(votes.choice == first, (second, next_most), (first, most))
    behind = np.where((votes.choice == first) | (votes.choice == second), third_most, next_most)
    rival = np.where(lead > np.maximum(own, behind) + TIE, rival, UNLABELLED)
    return np.where(own > lead + TIE, votes.choice, rival).astype(np.intp)


def _other_definition(result: Result, line: _WorkerVotes, labelled: Ints, hits: Ints, lazy: Bools) -> Columns:
    """Worse than a coin on one label's contested images, yet right on its clear ones: a belief, not noise."""
    size, choices = labelled.shape
    rows = np.flatnonzero(line.dissent >= np.float32(CONTESTED))
    contested, sided = (
        _tally(line.worker[rows], line.label[rows], weights, size, choices)
        for weights in (None, line.agrees[rows])
    )
    own = np.arange(size), ((contested - 2 * sided) / np.sqrt(contested + 1)).argmax(axis=1)
    clear, clear_agreed = (labelled - contested)[own], (hits - sided)[own]
    if "other_definition" in result.workers:
        flagged = result.workers["other_definition"] > 0.5
    else:
        flagged = _at_most(sided[own], contested[own], 0.5, size * choices)
        flagged &= (clear >= 5) & (clear_agreed >= 0.7 * clear)
    return {
        "other_definition": flagged & ~lazy,
        "contested_label": own[1],
        "contested": contested[own],
        "contested_agreed": sided[own],
        "clear": clear,
        "clear_agreed": clear_agreed,
    }


def _over_time(line: _WorkerVotes, lazy: Bools) -> tuple[Columns, Ints, Columns]:
    """The curves, each worker's number of points, and the likeliest moment at which each got worse."""
    size = len(line.sizes)
    points = np.where(line.timed >= CURVE_WINDOW, np.minimum(CURVE_POINTS, line.timed // 3), 0)
    owner: Ints = np.repeat(np.arange(size), points)
    first, n = line.timeline.starts[owner], line.timed[owner]
    place = np.arange(len(owner)) - (np.cumsum(points) - points)[owner]
    step = place * (n - 1) // (points[owner] - 1)
    right = np.append(0, np.cumsum(line.agrees))
    k = window_of(n)
    low, high = np.maximum(0, step - k // 2), np.minimum(n, step + (k + 1) // 2)
    curve = {"vote": step + 1, "accuracy": (right[first + high] - right[first + low]) / (high - low)}

    # Each point is also tried as the moment of change.
    early, late = right[first + step] - right[first], right[first + n] - right[first + step]
    fall = early / np.maximum(step, 1) - late / (n - step)
    tried = np.flatnonzero((fall >= 0.1) & (step >= 5) & (n - step >= 5) & ~lazy[owner])
    owner, first, n, step, early, late, fall = (a[tried] for a in (owner, first, n, step, early, late, fall))
    # What the other workers lost on the same images is the images' doing.
    hard = np.append(0, np.cumsum(line.dissent, dtype=np.float64))
    fall -= (hard[first + n] - hard[first + step]) / (n - step) - (hard[first + step] - hard[first]) / step
    # A likelihood ratio of r comes by chance about once in r tries at most.
    ratio = _likelihood(early, step) + _likelihood(late, n - step) - _likelihood(early + late, n)
    found = np.flatnonzero((fall >= 0.1) & (ratio > np.log(size * points[owner] / FALSE_ALARM)))
    found = found[descending(ratio[found])]
    found = found[np.unique(owner[found], return_index=True)[1]]
    trend: Columns = {"timed": line.timed}
    for name, column in (("turn", step), ("agreed_before", early), ("agreed_after", late)):
        trend[name] = np.zeros(size, dtype=np.int64)
        trend[name][owner[found]] = column[found]
    return curve, points, trend | {"got_worse": trend["turn"] > 0}


def _likelihood(hits: Ints, tries: Ints) -> Floats:
    return xlogy(hits, hits / tries) + xlogy(tries - hits, 1 - hits / tries)


def _pace(votes: Votes, line: _WorkerVotes) -> Columns:
    """Too fast is a quarter of the typical worker's time, or down to a tenth where workers differ a lot."""
    size = len(line.sizes)
    worker, seconds = _durations(votes, line)
    paced = np.bincount(worker, minlength=size)
    # Floats that are not negative sort as their bits do, so one sort of integers finds every median.
    bits = np.abs(seconds).astype(np.float32).view(np.uint32)
    ordered = np.sort(worker.astype(np.int64) << 32 | bits).astype(np.uint32).view(np.float32)
    pace, known = np.full(size, np.nan), paced > 0
    first, n = (np.cumsum(paced) - paced)[known], paced[known]
    pace[known] = ordered[first + (n - 1) // 2] / 2 + ordered[first + n // 2] / 2

    typical, limit = np.nan, 0.0
    if len(logs := np.log(pace[(pace > 0) & (paced >= 3)])) >= 5:
        typical = np.exp(np.median(logs))
        deviation = 1.4826 * np.median(np.abs(logs - np.median(logs)))
        limit = typical / np.clip(np.exp(3 * deviation), 4, 10)
    slow = np.bincount(worker[seconds > limit], minlength=size)
    too_fast = _at_most(slow, paced, 0.5, size) & (limit > 0)
    return {"pace": pace, "paced": paced, "typical_pace": np.full(size, typical), "too_fast": too_fast}


def _durations(votes: Votes, line: _WorkerVotes) -> tuple[Ints, Floats]:
    """Workers and their seconds per vote: as reported, or else from the gaps between their submissions."""
    if votes.seconds is not None:
        known = (votes.seconds >= 0) & (votes.seconds < 1e9)
        return votes.worker[known], votes.seconds[known]
    if votes.time is None:
        return np.empty(0, dtype=np.int64), np.empty(0)
    time = votes.time[line.timeline.rows]
    # The votes of one assignment share a time, and so share the gap before it.
    new_worker = np.diff(line.worker, prepend=-1) > 0
    starts = np.flatnonzero(new_worker | (np.diff(time, prepend=0) != 0))
    gaps = np.diff(time[starts], prepend=0) / np.diff(starts, append=len(time))
    known = ~new_worker[starts] & ~np.isnan(gaps)
    return line.worker[starts[known]], gaps[known]
