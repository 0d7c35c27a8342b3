"""Images counted by two sets of labels, and where each cell's images are in a list sorted by cell.

Only the cells that hold images are kept, so that 2,000 choices cost no more than two.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from django.http import HttpRequest

from aggregation.votes import Ints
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


@dataclass(frozen=True)
class Selection:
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
        rows: Ints,
        columns: Ints,
        sizes: Ints,
        selection: Selection | None = None,
        *,
        diagonal: bool = True,
    ) -> None:
        """The cells come sorted by row and column. `diagonal` says whether the list holds the images that agree."""
        self.choices, self.diagonal = choices, diagonal
        self._rows, self._columns, self._sizes = rows, columns, sizes.astype(np.int64)
        self.selection = self._valid(selection or Selection())
        listed = self._sizes if diagonal else self._sizes * (rows != columns)
        self._starts = listed.cumsum() - listed
        self._differing = (rows >= 0) & (rows != columns)
        by_size = np.argsort(-self._sizes, kind="stable")
        row, column, choice = self.selection.row, self.selection.column, self.selection.choice
        ranked = (
            self._differing if choice is None else self._differing & ((rows == choice) | (columns == choice))
        )
        shown = ranked if row is None else (rows == row) & (True if column is None else columns == column)
        self._ranked, self._shown = by_size[ranked[by_size]], by_size[shown[by_size]]

    @classmethod
    def of_run(cls, run: Run, selection: Selection) -> "Crosstab":
        """The votes' majority by the run's label, over `outcomes.rows`."""
        cells = outcomes.cells(run)
        return cls(run.seen.choice_names, cells["majority"], cells["label"], cells["images"], selection)

    def _valid(self, asked: Selection) -> Selection:
        """A mangled address just gives the default view."""
        row, column, choice = (
            place if place is not None and place < len(self.choices) else None
            for place in (asked.row, asked.column, asked.choice)
        )
        if row is None or (row >= 0 and (column is None or (row == column and not self.diagonal))):
            row = column = None
        return Selection(row, column, choice, asked.pairs)

    @property
    def opened(self) -> bool:
        return self.selection.row is not None

    @property
    def shown_count(self) -> int:
        return int(self._sizes[self._shown].sum())

    @property
    def agreed_count(self) -> int:
        return int(self._sizes[self._rows == self._columns].sum())

    @property
    def differing_count(self) -> int:
        return int(self._sizes[self._differing].sum())

    @property
    def tied_count(self) -> int:
        return int(self._sizes[self._rows == TIED].sum())

    @property
    def unvoted_count(self) -> int:
        return int(self._sizes[self._rows == UNVOTED].sum())

    @property
    def compared_count(self) -> int:
        """The images with a choice on both sides."""
        return self.agreed_count + self.differing_count

    @property
    def full(self) -> bool:
        return len(self.choices) <= FULL_TABLE

    def cell(self, row: int, column: int) -> Cell:
        size = int(self._sizes[(self._rows == row) & (self._columns == column)].sum())
        return self._cell(row, column, size)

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
    def unlisted_count(self) -> int:
        return max(len(self._ranked) - self.selection.pairs, 0)

    @property
    def longer_list(self) -> int | None:
        return (
            4 * self.selection.pairs if self.unlisted_count and self.selection.pairs < _MOST_LISTED else None
        )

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
