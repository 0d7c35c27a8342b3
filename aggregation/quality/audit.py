"""How good a method's labels are, from an expert's marks on random samples (Chen, Hsu and Wager, 2010).

Images fall into cells by which methods call them positive. Each cell's sample gives an exact hypergeometric
interval, which has width even when the sample shows no error and none once the whole cell is judged. Cells
are combined by adding the squares of their margins, each side on its own (the MOVER method).

Images whose expert label the run saw are in no figure: a method that copies a label has not found it.

>>> cells = [Cell(159, Marks(55, 38, 7), {"supervised"}), Cell(297, Marks(8, 13, 79), {"majority"})]
>>> compare(cells, "supervised").verdict
'better'
"""

import math
from bisect import bisect_left
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal, NamedTuple

import numpy as np
from scipy.special import gammaln

from aggregation.errors import InputError
from aggregation.votes import Ints

#: The chance left on each side of a 95% interval.
TAIL = 0.025
#: Whether (majority vote, the method) accept the images of each cell.
CELLS = ((False, False), (False, True), (True, False), (True, True))
DISAGREEING = {1, 2}
#: The cell of labels that say nothing of either, such as those of images with no vote.
APART = len(CELLS)


def cells_of(majority: Ints, label: Ints, positive: int | None) -> Ints:
    """Each image's cell. With no choice that counts as `positive`, each image's own label does."""
    accepted = label if positive is None else positive
    return np.where(majority < 0, APART, 2 * (majority == accepted) + (label == accepted)).astype(np.int8)


class Marks(NamedTuple):
    """How many images the expert found definitely positive, ambiguous and definitely negative."""

    positive: int = 0
    ambiguous: int = 0
    negative: int = 0


NO_MARKS = Marks()


@dataclass(frozen=True)
class Cell:
    """The images on which each method gives the same answer."""

    #: All its images, the `known` ones included.
    size: int
    #: The marks so far on a random sample of those that are not known.
    marks: Marks = NO_MARKS
    #: The names of the methods that call these images positive.
    positive_for: Collection[str] = ()
    #: Images left out of the sampling because the run saw their expert label. They count for no method.
    known: Marks = NO_MARKS
    #: The sample's size, fixed beforehand. There is no verdict until it is reached.
    planned: int = 0

    def __post_init__(self) -> None:
        if min(*self.marks, *self.known) < 0 or sum(self.marks) + sum(self.known) > self.size:
            raise InputError(
                f"A cell of {self.size:,} images cannot hold {self.marks} and, known, {self.known}."
            )

    @property
    def pool(self) -> int:
        """How many images the sample is drawn from."""
        return self.size - sum(self.known)


@dataclass(frozen=True)
class Estimate:
    """A figure and its 95% interval. `value` is None while a cell that it needs has no marks."""

    value: float | None
    low: float
    high: float


@dataclass(frozen=True)
class Rates:
    #: The images that the method calls positive, known ones apart. They are counted, so the interval has no width.
    recognised: Estimate
    #: The shares of those that are definitely positive and definitely negative; None if there are none.
    typical: Estimate | None
    false_positives: Estimate | None
    #: The number of definitely positive images that the method calls negative.
    missed: Estimate


@dataclass(frozen=True)
class Comparison:
    #: How many more images the method labels rightly than the baseline. Ambiguous ones count for neither.
    gain: Estimate
    #: Whether every cell's planned sample is judged.
    complete: bool
    #: "can't tell" until complete: stopping at the first good-looking moment would find false winners.
    verdict: Literal["better", "worse", "can't tell"]


def rates(cells: Sequence[Cell], method: str) -> Rates:
    """One method's line of the report."""
    accepted = [cell for cell in cells if method in cell.positive_for]
    rejected = [cell for cell in cells if method not in cell.positive_for]
    size = sum(cell.pool for cell in accepted)
    return Rates(
        recognised=Estimate(size, size, size),
        typical=_total([_count(cell, "positive") for cell in accepted], size) if size else None,
        false_positives=_total([_count(cell, "negative") for cell in accepted], size) if size else None,
        missed=_total([_count(cell, "positive") for cell in rejected]),
    )


def compare(cells: Sequence[Cell], method: str, baseline: str = "majority") -> Comparison:
    """The paired difference between two methods. Only the cells where they disagree contribute."""
    gain = _total(
        [
            _lead(cell, "positive", "negative")
            if method in cell.positive_for
            else _lead(cell, "negative", "positive")
            for cell in cells
            if (method in cell.positive_for) != (baseline in cell.positive_for)
        ]
    )
    complete = all(sum(cell.marks) >= min(cell.planned, cell.pool) for cell in cells)
    if complete and (gain.low > 0 or gain.high < 0):
        return Comparison(gain, complete, "better" if gain.low > 0 else "worse")
    return Comparison(gain, complete, "can't tell")


class _Margin(NamedTuple):
    """How far a count may be off on one side."""

    #: By the luck of the sample.
    chance: float = 0
    #: Where the sample rules out nothing on this side. Such margins are no rare event, so they add in full.
    whole: float = 0


class _Part(NamedTuple):
    """What one cell adds to a figure."""

    value: float
    below: _Margin
    above: _Margin
    waiting: bool


def _count(cell: Cell, mark: str) -> _Part:
    """How many of the cell's images would get this mark."""
    found, judged = getattr(cell.marks, mark), sum(cell.marks)
    if not judged:
        return _Part(0, _Margin(), _Margin(whole=cell.pool), waiting=cell.pool > 0)

    def below(found: int) -> _Margin:
        fewest = fewest_in_pool(cell.pool, judged, found)
        gap = max(0, cell.pool * found / judged - fewest)
        return _Margin(whole=gap) if fewest == found else _Margin(chance=gap)

    return _Part(cell.pool * found / judged, below(found), below(judged - found), waiting=False)


def _lead(cell: Cell, right: str, wrong: str) -> _Part:
    """How many more of the cell's images would get one mark than the other."""
    won, lost = _count(cell, right), _count(cell, wrong)
    # The two counts come from one sample, so where one is too high the other tends to be too low.
    judged, wins, losses = sum(cell.marks), getattr(cell.marks, right), getattr(cell.marks, wrong)
    rest = (judged - wins) * (judged - losses)
    opposition = math.sqrt(wins * losses / rest) if rest else 1.0

    def join(a: _Margin, b: _Margin) -> _Margin:
        variance = a.chance**2 + b.chance**2 + 2 * opposition * a.chance * b.chance
        return _Margin(math.sqrt(variance), a.whole + b.whole)

    return _Part(
        won.value - lost.value, join(won.below, lost.above), join(won.above, lost.below), won.waiting
    )


def _total(parts: list[_Part], divisor: int = 1) -> Estimate:
    """The sum over cells, whose samples are independent."""

    def reach(margins: list[_Margin]) -> float:
        return math.hypot(*(margin.chance for margin in margins)) + sum(margin.whole for margin in margins)

    value = sum(part.value for part in parts)
    # Counts are whole, so the bounds round outward.
    low = math.floor(round(value - reach([part.below for part in parts]), 6))
    high = math.ceil(round(value + reach([part.above for part in parts]), 6))
    waiting = any(part.waiting for part in parts)
    return Estimate(None if waiting else value / divisor, low / divisor, high / divisor)


@lru_cache(maxsize=1024)
def fewest_in_pool(pool: int, judged: int, found: int) -> int:
    """The fewest marked images in a pool for which finding so many in the sample is not a surprise."""

    def plausible(marked: int) -> bool:
        hits = np.arange(max(found, judged - (pool - marked)), min(judged, marked) + 1)
        ways = _log_choose(marked, hits) + _log_choose(pool - marked, judged - hits)
        return bool(np.exp(ways - _log_choose(pool, judged)).sum() > TAIL)

    return found + bisect_left(range(found, pool - (judged - found)), True, key=plausible)


def _log_choose(n: int, k: int | np.ndarray) -> np.ndarray:
    return gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1)
