"""The one type of a synset's labels, read any rows at a time: live (`labels.py`) or frozen (`releases/frozen.py`)."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from aggregation.tags import spell_tags
from aggregation.votes import UNLABELLED, Bools, Floats, Ints
from crowdweb.runs import outcomes
from crowdweb.synsets import bulk
from crowdweb.synsets.models import Image

#: A guess is a run's label from the choices' names, before anybody has voted or labelled.
SOURCES = ("majority", "run", "expert", "guess")
#: Labels are read so many images at a time, or fewer where that would be more probabilities than this.
_CHUNK, CHUNK_CELLS = 8192, 2**20


def chunk_size(choices: int) -> int:
    return min(_CHUNK, CHUNK_CELLS // max(choices, 1))


@dataclass
class Labels:
    """Some images' labels, as columns."""

    choices: Sequence[str]
    ids: Ints
    keys: Sequence[str]
    counts: Ints
    #: -1 where the image has no vote.
    majority: Ints
    #: -1 where the image has no label.
    label: Ints
    #: Images × choices. NaN where the label is an expert's, or there is none.
    probabilities: Floats
    #: Indices into `SOURCES`.
    source: Ints
    tie: Bools
    #: An expert found it ambiguous, or that no choice fits.
    ambiguous: Bools
    disputed: Bools
    #: An expert could not see the image.
    unseen: Bools
    stale: Bools
    #: Of a question of tags, whose one choice says nothing: reads each image's tags, and the majority's.
    tags: Callable[[], tuple[list[list[str]], list[list[str]]]] | None = None

    COLUMNS = (
        *("image", "label", "probability", "source", "majority", "votes"),
        *("tie", "ambiguous", "disputed", "stale"),
    )

    @cached_property
    def votes(self) -> Ints:
        return self.counts.sum(axis=1)

    @property
    def unvoted(self) -> Bools:
        return self.votes == 0

    @property
    def labelled(self) -> Bools:
        return self.label != UNLABELLED

    @property
    def probability(self) -> Floats:
        """Of each image's label. NaN where that is an expert's, or there is none."""
        if not self.choices:
            return np.full(len(self.ids), np.nan)
        return self.probabilities[np.arange(len(self.ids)), self.label]

    def columns(self) -> dict[str, list[Any]]:
        """The public columns, as plain values."""
        names = np.array([*self.choices, ""], dtype=object)
        exact = self.probability
        probability = exact.round(6).astype(object)
        probability[np.isnan(exact)] = None
        label, majority = names[self.label].tolist(), names[self.majority].tolist()
        if self.tags:
            label, majority = (
                [name and spell_tags(own) for name, own in zip(side, tags, strict=True)]
                for side, tags in zip((label, majority), self.tags(), strict=True)
            )
        return {
            "image": list(self.keys),
            "label": label,
            "probability": probability.tolist(),
            "source": np.array(SOURCES, dtype=object)[self.source].tolist(),
            "majority": majority,
            "votes": self.votes.tolist(),
            **{flag: getattr(self, flag).tolist() for flag in ("tie", "ambiguous", "disputed", "stale")},
        }

    def records(self) -> list[dict[str, Any]]:
        """One dictionary per image, with every choice's probability."""
        columns = self.columns()
        columns["probabilities"] = [
            None if probability is None or self.tags else dict(zip(self.choices, row, strict=True))
            for probability, row in zip(
                columns["probability"], self.probabilities.round(6).tolist(), strict=True
            )
        ]
        columns["unvoted"] = self.unvoted.tolist()
        columns["vote_tied"] = (outcomes.majority_of(self.counts) == outcomes.TIED).tolist()
        return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


class LabelSet(ABC):
    """One synset's labels, live or frozen, with a row for each image in key order. Pages and downloads read it."""

    def __init__(self, name: str, key: str, choices: Sequence[str], row_count: int) -> None:
        #: The synset's name, and the key that its exports gave it. Only the key is unique.
        self.name, self.key = name, key
        self.choices, self.row_count = choices, row_count

    @property
    @abstractmethod
    def version(self) -> str:
        """Changes whenever a label or flag does."""

    @abstractmethod
    def take(self, rows: ArrayLike) -> Labels:
        """Any rows, with or without a label."""

    @abstractmethod
    def images(self, labels: Labels) -> list[Image]:
        """The images of some of these labels, for their pictures."""

    def image_ids(self, labels: Labels) -> Ints:
        """Numbers that are equal where two synsets have the same image."""
        return labels.ids

    @cached_property
    def unlabelled(self) -> Ints:
        """The rows that have no label, ascending."""
        return np.empty(0, dtype=np.int64)

    @property
    def size(self) -> int:
        """How many rows have a label."""
        return self.row_count - len(self.unlabelled)

    def chunks(self, *, unlabelled: bool = False) -> Iterator[Labels]:
        """The rows that have a label, or with `unlabelled` all, a few at a time."""
        rows = np.arange(self.row_count)
        return map(self.take, self._pieces(rows if unlabelled else np.delete(rows, self.unlabelled)))

    def page(self, cursor: int | None, limit: int) -> tuple[Labels, int | None]:
        """Some rows that have a label, and the cursor of those that follow."""
        start = self._row_of(cursor) if cursor else 0
        rows: Ints = np.arange(start, min(start + limit + 1 + len(self.unlabelled), self.row_count))
        rows = np.setdiff1d(rows, self.unlabelled, assume_unique=True)[: limit + 1]
        return self.take(rows[:limit]), self._cursor_of(int(rows[-1])) if len(rows) > limit else None

    def _row_of(self, cursor: int) -> int:
        return cursor

    def _cursor_of(self, row: int) -> int:
        return row

    def _pieces(self, rows: Ints) -> Iterator[Ints]:
        return bulk.pieces(rows, chunk_size(len(self.choices)))
