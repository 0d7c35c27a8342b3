"""Images counted by two sets of labels, and where each cell's images are in a list sorted by cell."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from django.http import HttpRequest
from numpy.typing import ArrayLike

from aggregation.votes import Ints
from crowdweb.web.paging import whole_number

#: With more choices than this a full table can't be read, and pages list its largest cells.
FULL_TABLE = 5
_LISTED = 10

Place: TypeAlias = tuple[int, int]


@dataclass(frozen=True)
class Cell:
    row: int
    column: int
    before: str
    after: str
    size: int
    current: bool

    @property
    def differs(self) -> bool:
        return self.row != self.column


class Crosstab:
    """A page shows the images of the cell `opened`, or else of every cell off the diagonal, the largest first."""

    def __init__(
        self, choices: Sequence[str], sizes: ArrayLike, opened: Place | None = None, *, diagonal: bool = True
    ) -> None:
        """`diagonal` says whether the list holds the images on which both agree."""
        self.choices, self.sizes, self.diagonal = choices, np.asarray(sizes, dtype=np.int64), diagonal
        known = opened and max(opened) < len(choices) and (diagonal or opened[0] != opened[1])
        self._opened = opened if known else None
        apart = self.sizes * ~np.eye(len(choices), dtype=bool)
        listed = self.sizes if diagonal else apart
        self._starts = listed.cumsum() - listed.ravel()
        self._largest = np.argsort(-apart.ravel(), kind="stable")[: np.count_nonzero(apart)]
        self._shown = self._largest
        if self._opened:
            self._shown = np.array([self._opened[0] * len(choices) + self._opened[1]])

    @property
    def opened(self) -> Cell | None:
        return self.cell(*self._opened) if self._opened else None

    @property
    def shown_count(self) -> int:
        return int(self.sizes.ravel()[self._shown].sum())

    @property
    def agreed_count(self) -> int:
        return int(self.sizes.trace())

    @property
    def differing_count(self) -> int:
        return int(self.sizes.sum()) - self.agreed_count

    @property
    def full(self) -> bool:
        return len(self.choices) <= FULL_TABLE

    def cell(self, row: int, column: int) -> Cell:
        size, current = int(self.sizes[row, column]), (row, column) == self._opened
        return Cell(row, column, self.choices[row], self.choices[column], size, current)

    def rows(self) -> list[list[Cell]]:
        places = range(len(self.choices))
        return [[self.cell(row, column) for column in places] for row in places]

    def largest(self) -> list[Cell]:
        return [self.cell(*divmod(index, len(self.choices))) for index in self._largest[:_LISTED].tolist()]

    def find(self, start: int, stop: int) -> tuple[Ints, list[Cell]]:
        """For the shown images from `start` to `stop`: each one's position in the list, and its cell."""
        sizes = self.sizes.ravel()[self._shown]
        ends, wanted = sizes.cumsum(), np.arange(start, stop)
        which = np.searchsorted(ends, wanted, side="right")
        cells = self._shown[which]
        positions = self._starts[cells] + wanted - (ends - sizes)[which]
        return positions, [self.cell(*divmod(index, len(self.choices))) for index in cells.tolist()]


def opened_in(request: HttpRequest) -> Place | None:
    row, column = whole_number(request, "from"), whole_number(request, "to")
    return None if row is None or column is None else (row, column)
