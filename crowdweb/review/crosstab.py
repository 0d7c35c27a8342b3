"""Images counted by two sets of labels, and where each cell's images are in a list sorted by cell.

Only the cells that hold images are kept, so that 2,000 choices cost no more than two.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from django.http import HttpRequest

from aggregation.votes import Bools, Ints
from crowdweb.core.paging import whole_number
from crowdweb.runs import outcomes
from crowdweb.runs.models import Run
from crowdweb.runs.outcomes import TIED, UNVOTED

#: With more choices than this a full table can't be read, and pages rank the pairs.
FULL_TABLE = 5
_LISTED, _MOST_LISTED = 12, 1000
#: The rows that are no choice, by their name in an address.
_APART = {"tied": TIED, "unvoted": UNVOTED}
_TITLES = {TIED: "Tied vote", UNVOTED: "No vote"}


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
        return self.row >= 0 and self.row != self.column

    @property
    def row_name(self) -> str:
        """As an address has it."""
        return next((name for name, row in _APART.items() if row == self.row), str(self.row))


class Selection(NamedTuple):
    """Which cells a page shows: one, a row that is no choice, or those that differ and involve a choice."""

    row: int | None = None
    column: int | None = None
    choice: int | None = None
    #: How many pairs the ranked list has.
    pairs: int = _LISTED

    @classmethod
    def of(cls, request: HttpRequest) -> "Selection":
        row = _APART.get(request.GET.get("from", ""), whole_number(request, "from"))
        pairs = min(whole_number(request, "pairs") or _LISTED, _MOST_LISTED)
        return cls(row, whole_number(request, "to"), whole_number(request, "choice"), pairs)


class Crosstab:
    """By default a page shows the images of every cell where two choices differ, the largest cell first."""

    def __init__(
        self,
        choices: Sequence[str],
        cells: tuple[Ints, Ints, Ints],
        selection: Selection,
        diagonal: bool = True,
    ) -> None:
        """`cells` are rows, columns and sizes, sorted. `diagonal` says whether the list has the images that agree."""
        rows, columns, sizes = cells
        self._rows, self._columns, self._sizes = rows, columns, sizes.astype(np.int64)
        self.choices, self.diagonal, self.full = choices, diagonal, len(choices) <= FULL_TABLE
        self.selection = self._valid(selection)
        listed = self._sizes if diagonal else self._sizes * (rows != columns)
        self._starts = listed.cumsum() - listed
        differing = (rows >= 0) & (rows != columns)
        row, column, choice, pairs = self.selection
        ranked = differing if choice is None else differing & ((rows == choice) | (columns == choice))
        shown = ranked if row is None else (rows == row) & (True if column is None else columns == column)
        by_size = np.argsort(-self._sizes, kind="stable")
        self._ranked, self._shown = by_size[ranked[by_size]], by_size[shown[by_size]]
        self.opened, self.shown_count = row is not None, self._count(shown)
        #: The images with a choice on both sides, and those of them where it is not the same.
        self.compared_count, self.differing_count = self._count(rows >= 0), self._count(differing)
        self.tied_count, self.unvoted_count = self._count(rows == TIED), self._count(rows == UNVOTED)
        #: The pairs that the ranked list leaves out, and the length of a list that has more of them.
        self.unlisted_count = max(len(self._ranked) - pairs, 0)
        self.longer_list = 4 * pairs if self.unlisted_count and pairs < _MOST_LISTED else None

    @classmethod
    def of_run(cls, run: Run, selection: Selection) -> "Crosstab":
        """The votes' majority by the run's label, over `outcomes.rows`."""
        cells = outcomes.cells(run)
        return cls(run.seen.choice_names, (cells["majority"], cells["label"], cells["images"]), selection)

    def _valid(self, asked: Selection) -> Selection:
        """A mangled address just gives the default view."""
        row, column, choice = (
            place if place is not None and place < len(self.choices) else None
            for place in (asked.row, asked.column, asked.choice)
        )
        if row is None or (row >= 0 and (column is None or (row == column and not self.diagonal))):
            row = column = None
        return Selection(row, column, choice, asked.pairs)

    def _count(self, cells: Bools) -> int:
        return int(self._sizes[cells].sum())

    def cell(self, row: int, column: int) -> Cell:
        return self._cell(row, column, self._count((self._rows == row) & (self._columns == column)))

    def rows(self) -> list[list[Cell]]:
        places = range(len(self.choices))
        apart = [row for row in _TITLES if row in self._rows]
        return [[self.cell(row, column) for column in places] for row in (*places, *apart)]

    def pairs(self) -> list[list[int]]:
        """Row, column and size of each cell that has images."""
        return np.column_stack([self._rows, self._columns, self._sizes])[self._rows >= 0].tolist()

    def largest(self) -> list[Cell]:
        return self._cells(self._ranked[: self.selection.pairs])

    @property
    def agreeing(self) -> Cell | None:
        """The selected choice's cell on the diagonal, if it can be opened."""
        choice = self.selection.choice
        return self.cell(choice, choice) if choice is not None and self.diagonal else None

    def find(self, start: int, stop: int) -> tuple[Ints, list[Cell]]:
        """For the shown images from `start` to `stop`: each one's position in the list, and its cell."""
        sizes = self._sizes[self._shown]
        ends, wanted = sizes.cumsum(), np.arange(start, stop)
        which = np.searchsorted(ends, wanted, side="right")
        cells = self._shown[which]
        return self._starts[cells] + wanted - (ends - sizes)[which], self._cells(cells)

    def _cells(self, places: Ints) -> list[Cell]:
        columns = (self._rows[places], self._columns[places], self._sizes[places])
        return [self._cell(*cell) for cell in zip(*(column.tolist() for column in columns), strict=True)]

    def _cell(self, row: int, column: int, size: int) -> Cell:
        current = row == self.selection.row and self.selection.column in (None, column)
        return Cell(row, column, _TITLES.get(row) or self.choices[row], self.choices[column], size, current)
