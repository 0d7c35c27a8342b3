"""Named arrays that never change, stored in blocks so that a page reads only the rows it shows.

Format 1. `layout` gives each array's `rows`, rows per `block` and `dtype`. A block of numbers is the raw
little-endian bytes of its rows; a block of text (dtype "text") is a JSON list. An index made by `index_of`
also has `fences`: the first id of each block.

Format 2 adds `packed` arrays, whose blocks are compressed with zlib. Those are the tables with a column for each
of many choices, where nearly all of a row is the same number, and all of a tag's, which differ little from its
question's. Where `packed` is "by byte", a block has the first bytes of all its rows, then the second, and so on.
A set with no such array is stored as format 1.
"""

import json
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from django.db import models, transaction
from numpy.lib.format import descr_to_dtype, dtype_to_descr
from numpy.typing import ArrayLike, NDArray

from crowdweb.accounts.projects.models import Project
from crowdweb.synsets import bulk

_BLOCK_BYTES = 32 * 1024
#: A table is packed when its rows are longer than this, in blocks of so many bytes before packing.
_PACKED_ROW_BYTES, _PACKED_BLOCK_BYTES = 256, 256 * 1024
_BLOCK_TEXTS = 512
_BY_BYTE = "by byte"
_INDEX = np.dtype([("id", "<i8"), ("row", "<i4")])

Table: TypeAlias = NDArray[Any]


def table(**columns: ArrayLike) -> Table:
    """Columns of equal length as one structured array, so that one block holds whole rows."""
    arrays = {name: np.asarray(column) for name, column in columns.items()}
    dtype = [(name, array.dtype.newbyteorder("<"), array.shape[1:]) for name, array in arrays.items()]
    result = np.empty(len(next(iter(arrays.values()))), dtype=dtype)
    for name, array in arrays.items():
        result[name] = array
    return result


def index_of(ids: ArrayLike) -> Table:
    """An array in which `Arrays.find` can look up the row of an id."""
    order = np.argsort(ids)
    return table(id=np.asarray(ids, dtype=np.int64)[order], row=order.astype(np.int32))


class Arrays(models.Model):
    project = models.ForeignKey(Project, models.CASCADE, related_name="+")
    format = models.PositiveSmallIntegerField(default=1)
    layout = models.JSONField()

    #: Name → all of the array's blocks by number, once `prefetch` has read them.
    _prefetched: Mapping[str, dict[int, bytes]] = {}

    def __str__(self) -> str:
        return ", ".join(self.layout)

    @classmethod
    def store(
        cls, project_id: int, arrays: Mapping[str, Table | Sequence[str]], packed: bool = False
    ) -> "Arrays":
        return cls.store_many(project_id, [arrays], packed)[0]

    @classmethod
    def store_many(
        cls, project_id: int, sets: Sequence[Mapping[str, Table | Sequence[str]]], packed: bool = False
    ) -> list["Arrays"]:
        layouts = [{name: _describe(array, packed) for name, array in arrays.items()} for arrays in sets]
        with transaction.atomic(savepoint=False):
            stored = Arrays.objects.bulk_create(
                Arrays(project_id=project_id, layout=layout, format=_format_of(layout)) for layout in layouts
            )
            blocks = (
                (row.pk, name, number, data)
                for row, arrays in zip(stored, sets, strict=True)
                for name, array in arrays.items()
                for number, data in enumerate(_encode(array, row.layout[name]))
            )
            bulk.insert(Block, ("arrays_id", "name", "number", "data"), blocks)
        return stored

    @staticmethod
    def prefetch(sets: Iterable["Arrays"], names: Sequence[str]) -> None:
        """Read these arrays of many small sets in one query, so that reading them later needs none."""
        loaded: dict[int, dict[str, dict[int, bytes]]] = {}
        for arrays in sets:
            arrays._prefetched = loaded.setdefault(arrays.pk, {name: {} for name in names})
        blocks = Block.objects.filter(arrays__in=bulk.among(loaded), name__in=names)
        for pk, name, number, data in blocks.values_list("arrays", "name", "number", "data"):
            loaded[pk][name][number] = bytes(data)

    def size(self, name: str) -> int:
        return self.layout[name]["rows"]

    def read(self, name: str, start: int = 0, stop: int | None = None) -> Table:
        """Rows `start` to `stop`; by default the whole array. Text comes as an array of objects."""
        step, size = self.layout[name]["block"], self.size(name)
        stop = size if stop is None else min(stop, size)
        if start >= stop:
            return self.decode(name, [])
        first, last = start // step, (stop - 1) // step
        return self._blocks(name, range(first, last + 1))[start - first * step : stop - first * step]

    def take(self, name: str, rows: ArrayLike) -> Table:
        """The given rows, in the given order."""
        step = self.layout[name]["block"]
        block, offset = np.divmod(np.asarray(rows, dtype=np.int64), step)
        numbers, place = np.unique(block, return_inverse=True)
        return self._blocks(name, numbers.tolist())[place * step + offset]

    def find(self, name: str, ids: ArrayLike) -> NDArray[np.int64]:
        """The row of each id according to an index, or -1."""
        wanted = np.asarray(ids, dtype=np.int64)
        numbers = np.unique(np.searchsorted(self.layout[name]["fences"], wanted, side="right") - 1)
        numbers = numbers[numbers >= 0]
        entries = self._blocks(name, numbers.tolist())
        if not len(entries):
            return np.full(len(wanted), -1)
        found = entries[np.searchsorted(entries["id"], wanted).clip(max=len(entries) - 1)]
        return np.where(found["id"] == wanted, found["row"], -1).astype(np.int64)

    def overwrite_text(self, name: str, texts: Mapping[int, str]) -> None:
        """The one change that stored arrays allow: new text for some rows, so that a name can be erased."""
        step = self.layout[name]["block"]
        for number in {row // step for row in texts}:
            old = self.read(name, number * step, (number + 1) * step).tolist()
            new = [texts.get(row, text) for row, text in enumerate(old, number * step)]
            data = next(_encode(new, self.layout[name]))
            Block.objects.filter(arrays=self, name=name, number=number).update(data=data)

    def _blocks(self, name: str, numbers: Sequence[int]) -> Table:
        found: Any = self._prefetched.get(name, {})
        if numbers and name not in self._prefetched:
            blocks = Block.objects.filter(arrays=self, name=name, number__in=bulk.among(numbers))
            found = dict(blocks.values_list("number", "data"))
        if not all(number in found for number in numbers):
            raise Block.DoesNotExist(f"Array {name!r} of set {self.pk} lacks blocks.")
        return self.decode(name, [found[number] for number in numbers])

    def decode(self, name: str, blocks: list[Any]) -> Table:
        dtype = self.layout[name]["dtype"]
        if "packed" in self.layout[name]:
            blocks = list(map(zlib.decompress, blocks))
        if dtype == "text":
            return np.array([text for block in blocks for text in json.loads(bytes(block))], dtype=object)
        row = descr_to_dtype(dtype)
        if self.layout[name].get("packed") == _BY_BYTE:
            blocks = [_transposed(block, row.itemsize) for block in blocks]
        return np.frombuffer(b"".join(blocks), dtype=row)


class Block(models.Model):
    arrays = models.ForeignKey(Arrays, models.CASCADE, related_name="+", db_index=False)
    name = models.CharField(max_length=40)
    number = models.PositiveIntegerField()
    data = models.BinaryField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["arrays", "name", "number"], name="one_block")]

    def __str__(self) -> str:
        return f"{self.name} {self.number}"


def _format_of(layout: dict[str, Any]) -> int:
    return 2 if any("packed" in described for described in layout.values()) else 1


def _describe(array: Table | Sequence[str], always_packed: bool) -> dict[str, Any]:
    if not isinstance(array, np.ndarray):
        text = {"rows": len(array), "block": _BLOCK_TEXTS, "dtype": "text"}
        return text | {"packed": True} if always_packed else text
    if array.ndim != 1 or array.dtype.hasobject:
        raise TypeError("Store numbers as one column or as a table(), and text as a list.")
    packed = array.dtype.itemsize > _PACKED_ROW_BYTES
    step = max(1, (_PACKED_BLOCK_BYTES if packed else _BLOCK_BYTES) // array.dtype.itemsize)
    descr = json.loads(json.dumps(dtype_to_descr(array.dtype.newbyteorder("<"))))
    layout = {"rows": len(array), "block": step, "dtype": descr}
    if packed or always_packed:
        layout["packed"] = packed or _BY_BYTE
    return layout | {"fences": array["id"][::step].tolist()} if array.dtype == _INDEX else layout


def _encode(array: Table | Sequence[str], layout: dict[str, Any]) -> Iterator[bytes]:
    for rows in bulk.pieces(array, layout["block"]):
        if isinstance(rows, np.ndarray):
            data = rows.astype(rows.dtype.newbyteorder("<"), copy=False).tobytes()
            if layout.get("packed") == _BY_BYTE:
                data = _transposed(data, len(rows))
        else:
            data = json.dumps(rows, separators=(",", ":")).encode()
        yield zlib.compress(data, 1 if layout["packed"] == _BY_BYTE else 4) if "packed" in layout else data


def _transposed(data: bytes, rows: int) -> bytes:
    return np.frombuffer(data, np.uint8).reshape(rows, -1).T.tobytes()
