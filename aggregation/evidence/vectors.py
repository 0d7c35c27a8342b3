"""A row of numbers for each key, and the checks that features and predictions share."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from aggregation.errors import InputError
from aggregation.matches import group_of
from aggregation.numerics import blocks
from aggregation.readers import quoted
from aggregation.votes import Floats

_FIRST_KEYS = 1000


@dataclass(frozen=True)
class Vectors:
    """Distinct keys, each with a row of finite floats."""

    #: What messages call it: the file's name, or the argument's.
    name: str
    keys: list[str]
    values: Floats
    #: What made the features, where their file says so.
    model: str = ""

    def __post_init__(self) -> None:
        if not self.keys:
            raise InputError(f"{self.name}: It holds no images.")
        distinct = set(self.keys)
        if "" in distinct:
            raise InputError(f"{self.name}: The key of image number {self.keys.index('') + 1:,} is empty.")
        if len(distinct) < len(self.keys):
            key = next(key for key, times in Counter(self.keys).items() if times > 1)
            raise InputError(f"{self.name}: The image {quoted(key)} is repeated. Give each image one row.")
        for block in blocks(*self.values.shape):
            finite = np.isfinite(self.values[block]).all(axis=1)
            if not finite.all():
                raise InputError(
                    f"{self.name}: The image {quoted(self.keys[block][finite.argmin()])} has a value "
                    "that is NaN or infinite. Fill it in, or leave the image out."
                )

    def __len__(self) -> int:
        return len(self.keys)

    def may_match(self, images: Sequence[str]) -> bool:
        """Whether any key resembles one of these images' keys or addresses. Far quicker than matching them."""
        if not set(images).isdisjoint(self.keys[:_FIRST_KEYS]):
            return True
        return not self._groups.isdisjoint(map(group_of, images))

    @cached_property
    def _groups(self) -> set[str]:
        return set(map(group_of, self.keys))

    def no_match(self, images: Sequence[str]) -> InputError:
        """The error for when not one of the keys names any of these images."""
        ours, theirs = (", ".join(map(quoted, keys[:3])) for keys in (self.keys, images))
        return InputError(
            f"{self.name}: No key matches an image. Its keys are like {ours}, and the images' are like {theirs}."
        )


def as_keys(name: str, keys: Iterable[object]) -> list[str]:
    """Keys as a vote file would spell them: 7, 7.0, b"7" and " 7" are all "7"."""
    try:
        texts = [key.strip() if isinstance(key, str) else _spelled(key) for key in keys]
        if b"\0" in "".join(texts).encode():
            raise UnicodeError
    except UnicodeError:
        raise InputError(f"{name}: A key is not valid text.") from None
    return texts


def _spelled(key: object) -> str:
    if isinstance(key, bytes):
        return key.decode().strip()
    if isinstance(key, float | np.floating):
        return "" if np.isnan(key) else str(int(key) if float(key).is_integer() else key)
    return "" if key is None else str(key)


def stacked(name: str, keys: Sequence[str], rows: Sequence[Any]) -> Floats:
    """Each key's list or array of numbers, as a row of one matrix."""
    arrays: list[NDArray[Any]] = []
    for key, row in zip(keys, rows, strict=True):
        try:
            array = np.asarray(row)
        except (ValueError, TypeError, RuntimeError):
            array = np.array(None)
        if array.dtype.kind not in "fiub" or array.size not in (*array.shape, 1) or not array.size:
            raise InputError(f"{name}: The image {quoted(key)} needs one row of numbers.")
        if arrays and array.size != arrays[0].size:
            raise InputError(
                f"{name}: The rows differ in length: the image {quoted(key)} has {array.size:,} numbers, "
                f"and {quoted(keys[0])} has {arrays[0].size:,}."
            )
        arrays.append(array.ravel())
    return as_floats(np.array(arrays)) if arrays else np.empty((0, 1))


def as_floats(values: NDArray[Any]) -> Floats:
    """Floats keep their precision, as a million rows in doubles would take gigabytes more."""
    if values.dtype.kind == "f" and values.dtype.itemsize <= 8:
        return values.astype(values.dtype.newbyteorder("="), copy=False)
    return values.astype(np.float32 if values.dtype.itemsize <= 2 else np.float64)
