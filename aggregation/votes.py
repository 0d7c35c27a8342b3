"""One synset's votes as arrays, which every method takes, and which of a file's rows become votes."""

import operator
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cached_property
from itertools import compress, islice
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from aggregation.errors import InputError

Ints: TypeAlias = NDArray[np.integer[Any]]
Floats: TypeAlias = NDArray[np.floating[Any]]
Bools: TypeAlias = NDArray[np.bool_]

#: In an array of expert labels, an image that has none.
UNLABELLED = -1


class Origin(NamedTuple):
    """Where votes came from, so that results can go back in the same form."""

    synset: str = ""
    #: "pandas" or "polars", for votes from a data frame.
    library: str = ""
    #: Those of "image", "worker" and "label" whose column held integers.
    integers: frozenset[str] = frozenset()

    def typed(self, role: str, texts: Sequence[str]) -> list[Any]:
        """Keys or labels as the frame had them. They stay text if one that came from elsewhere is no integer."""
        if role in self.integers:
            try:
                numbers = [int(text) if text else None for text in texts]
            except ValueError:
                return list(texts)
            if all(not text or text == str(number) for text, number in zip(texts, numbers, strict=True)):
                return numbers
        return list(texts)


@dataclass(frozen=True, eq=False, repr=False)
class Votes:
    """The votes that count in one synset: at most one per worker and image.

    `images`, `workers` and `choices` name things; the arrays hold one entry per vote and index into them.
    Images and workers are sorted by key and votes by (image, worker), so the same votes make the same
    arrays in any row order. Get one from `read_votes`. An image may have no vote, but every worker has one.
    """

    images: Sequence[str]
    workers: Sequence[str]
    choices: tuple[str, ...]
    image: Ints
    worker: Ints
    choice: Ints
    #: Seconds since 1970 UTC, NaN where unknown. None when no vote has a time.
    time: Floats | None = None
    #: The vote's place in its assignment, which orders votes that share a time.
    slot: Ints | None = None
    #: The vote's place in the input, for callers who say that file order is time order.
    position: Ints | None = None
    #: Work time per vote, NaN where unknown.
    seconds: Floats | None = None
    origin: Origin = Origin()  # noqa: RUF009

    def __len__(self) -> int:
        return len(self.image)

    def __repr__(self) -> str:
        return (
            f"<Votes: {len(self):,} on {len(self.images):,} images by {len(self.workers):,} workers, "
            f"choices {list(self.choices)}>"
        )

    @cached_property
    def counts(self) -> Ints:
        """Votes for each choice, as images × choices."""
        shape = len(self.images), len(self.choices)
        return np.bincount(self.places, minlength=shape[0] * shape[1]).reshape(shape)

    @property
    def places(self) -> Ints:
        """Each vote's place in a flattened images × choices."""
        return self.image.astype(np.int64) * len(self.choices) + self.choice

    @cached_property
    def majority(self) -> Ints:
        """Each image's commonest choice; a tie, and an image with no vote, goes to the first."""
        return self.counts.argmax(axis=1)

    @cached_property
    def sizes(self) -> Ints:
        """Each image's number of votes."""
        return np.bincount(self.image, minlength=len(self.images))

    @cached_property
    def voted(self) -> Bools:
        """Whether each image has a vote."""
        return self.sizes > 0

    def by_image(self, values: NDArray[Any]) -> sparse.csr_array:
        """Images × workers, with a value for each vote."""
        starts = np.append(0, np.cumsum(self.sizes))
        return sparse.csr_array((values, self.worker, starts), shape=(len(self.images), len(self.workers)))

    def only(self, images: Bools) -> "Votes":
        """Only these images, and their votes. All workers stay."""
        if images.all():
            return self
        kept = self.take(np.flatnonzero(images[self.image])) if self.voted[~images].any() else self
        place = np.cumsum(images, dtype=np.int32) - 1
        return replace(kept, images=list(compress(self.images, images.tolist())), image=place[kept.image])

    def take(self, rows: Ints) -> "Votes":
        """Only these votes, with all the images and workers, though some are then left without any."""
        names = "image", "worker", "choice", "time", "slot", "position", "seconds"
        return replace(
            self, **{name: part[rows] for name in names if (part := getattr(self, name)) is not None}
        )

    def with_images(self, keys: Iterable[str]) -> "Votes":
        """The same votes, and these images too."""
        if not (new := set(keys)) or not (new := new.difference(self.images)):
            return self
        images = sorted([*self.images, *new])
        place = np.flatnonzero([key not in new for key in images]).astype(np.int32)
        return replace(self, images=images, image=place[self.image])


def build(
    images: Sequence[str],
    workers: Sequence[str],
    choices: Sequence[str],
    image: ArrayLike,
    worker: ArrayLike,
    choice: ArrayLike,
    *,
    time: ArrayLike | None = None,
    slot: ArrayLike | None = None,
    seconds: ArrayLike | None = None,
    keep_images: bool = False,
) -> Votes:
    """Make `Votes` from coded votes in input order.

    Keys may come in any order, and unused ones are dropped; `choices` keep theirs. Of one worker's repeats
    on an image the latest stays: by time, then slot, then input order. With `keep_images`, images with no
    vote stay, and there need be no vote at all.
    """
    if not np.size(image):
        if not keep_images:
            raise InputError("There are no votes.")
        none = np.empty(0, dtype=np.int32)
        return Votes(sorted(images), [], tuple(choices), none, none, none.astype(np.int16), position=none)
    image_keys, image_codes = _sort_keys(images, np.asarray(image), keep_images)
    worker_keys, worker_codes = _sort_keys(workers, np.asarray(worker))
    times = _known(time)
    slots = None if slot is None else np.asarray(slot, dtype=np.int32)
    durations = _known(seconds)
    bits = len(worker_keys).bit_length()
    pairs = np.left_shift(image_codes, bits, dtype=np.int64)
    pairs |= worker_codes
    # Unpacking the sorted pairs is faster than fetching each vote's image and worker from its old row.
    keep, pairs = _latest(pairs, times, slots)
    return Votes(
        images=image_keys,
        workers=worker_keys,
        choices=tuple(choices),
        image=(pairs >> bits).astype(np.int32),
        worker=(pairs & (1 << bits) - 1).astype(np.int32),
        choice=np.asarray(choice, dtype=np.int16)[keep],
        time=None if times is None else _known(times[keep]),
        slot=None if slots is None else slots[keep],
        position=keep,
        seconds=None if durations is None else durations[keep],
    )


def _known(values: ArrayLike | None) -> Floats | None:
    if values is None:
        return None
    array = np.asarray(values, dtype=np.float64)
    return None if np.isnan(array).all() else array


def _sort_keys(keys: Sequence[str], codes: Ints, keep_unused: bool = False) -> tuple[list[str], Ints]:
    kept = np.full(len(keys), keep_unused)
    kept[codes] = True
    if kept.all() and all(map(operator.lt, keys, islice(keys, 1, None))):
        return list(keys), codes.astype(np.int32, copy=False)
    used = np.flatnonzero(kept).tolist()
    used.sort(key=keys.__getitem__)
    rank = np.empty(len(keys), dtype=np.int32)
    rank[used] = np.arange(len(used))
    return [keys[i] for i in used], rank[codes]


def _latest(pair: Ints, time: Floats | None, slot: Ints | None) -> tuple[Ints, Ints]:
    """The row of each (image, worker) pair's latest vote, and the pairs, in their order."""
    order, in_order = _argsort(pair)
    last = np.append(in_order[1:] != in_order[:-1], True)
    if last.all():
        return order, in_order
    # Only repeats pay for the sort on several keys.
    repeated = ~last | np.append(False, ~last[:-1])
    rows = order[repeated]
    keys: list[NDArray[Any]] = [rows]
    if slot is not None:
        keys.append(slot[rows])
    if time is not None:
        keys.append(np.nan_to_num(time[rows], nan=-np.inf))
    order[repeated] = rows[np.lexsort((*keys, pair[rows]))]
    return order[last], in_order[last]


def _argsort(numbers: Ints) -> tuple[Ints, Ints]:
    """The order of 64-bit numbers that are not negative, and the numbers in that order."""
    bits = len(numbers).bit_length()
    if int(numbers.max()).bit_length() + bits > 63:
        order = np.argsort(numbers)
        return order, numbers[order]
    # Sorting numbers that carry their row is several times faster than argsort.
    packed = numbers << bits
    packed |= np.arange(len(numbers))
    packed.sort()
    order = packed & ((1 << bits) - 1)
    packed >>= bits
    return order, packed


class Status(IntEnum):
    """What the requester made of a vote. The numbers are stored."""

    SUBMITTED = 0
    APPROVED = 1
    REJECTED = 2


def identify_votes(image: Ints, worker: Ints, assignment: Ints, slot: Ints, time: Floats) -> Ints:
    """A number for each row, equal where one vote is seen again, as in cumulative exports.

    A vote is one worker's answer on one image in one slot of an assignment or, where `assignment` is 0, at one time.
    """
    pair = image.astype(np.int64) * (int(worker.max(initial=0)) + 1) + worker
    _, identity, size = np.unique(pair, return_inverse=True, return_counts=True)
    del pair
    rows = np.flatnonzero(size[identity] > 1)
    if rows.size:
        when = np.where(assignment[rows] > 0, slot[rows], np.nan_to_num(time[rows], nan=-np.inf))
        keys = (when, assignment[rows], identity[rows])
        order = np.lexsort(keys)
        starts = np.zeros(len(rows), dtype=bool)
        for key in keys:
            key[:] = key[order]
            starts[1:] |= key[1:] != key[:-1]
        del keys, when, key  # A cumulative export repeats every row, and this is its import's peak of memory.
        identity[rows[order]] = len(size) + np.cumsum(starts)
    return identity


def current_versions(identity: Ints, status: Ints) -> Bools:
    """Whether each row is its vote's current version: the last row, but a decision outlasts "submitted".

    So an older export, loaded late, cannot bring a rejected vote back.
    """
    rank = np.arange(len(identity)) + len(identity) * (status != Status.SUBMITTED)
    best = np.full(int(identity.max(initial=0)) + 1, -1)
    np.maximum.at(best, identity, rank)
    return rank == best[identity]
