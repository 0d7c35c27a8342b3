"""Workers' confusion matrices, kept as the cells that votes touch."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from aggregation.votes import Floats, Ints


def pseudo_count(choices: int) -> float:
    """What is added to each cell, or a worker with three votes would be perfect and have a veto.

    Past ten choices a row's total stays the same, since it would otherwise drown every worker's votes.
    """
    return min(0.25, 2.5 / choices)


@dataclass(frozen=True)
class Confusions:
    """How many images of each true choice drew each vote from each worker. The rows are sorted by worker."""

    worker: Ints
    truth: Ints
    vote: Ints
    count: Floats

    def dense(self, choices: int, start: int, stop: int) -> Floats:
        """The matrices of workers `start` up to `stop`, as workers × true choice × vote. Rows sum to 1."""
        rows = slice(*np.searchsorted(self.worker, [start, stop]))
        matrices = np.full((stop - start, choices, choices), pseudo_count(choices))
        matrices[self.worker[rows] - start, self.truth[rows], self.vote[rows]] += self.count[rows]
        matrices /= matrices.sum(axis=2, keepdims=True)
        return matrices


class Workers(Mapping[str, Floats]):
    """What a method learned of each worker. "confusion" is large, and is built when it is first read."""

    def __init__(self, columns: dict[str, Floats], confusions: Confusions | None, choices: int) -> None:
        #: All but "confusion": one number for each worker.
        self.columns = columns
        self.confusions = confusions
        self._choices = choices

    def __getitem__(self, name: str) -> Floats:
        return self._dense if name == "confusion" and self.confusions else self.columns[name]

    def __setitem__(self, name: str, column: Floats) -> None:
        self.columns[name] = column

    def __contains__(self, name: object) -> bool:
        return name in tuple(self)

    def __iter__(self) -> Iterator[str]:
        yield from self.columns
        if self.confusions:
            yield "confusion"

    def __len__(self) -> int:
        return len(self.columns) + bool(self.confusions)

    def __repr__(self) -> str:
        return f"<Workers: {', '.join(self)}>"

    @cached_property
    def _dense(self) -> Floats:
        assert self.confusions
        return self.confusions.dense(self._choices, 0, len(self.columns["weight"]))
