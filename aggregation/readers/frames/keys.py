"""Number a long column of text keys.

A hash table of millions of keys outgrows the processor's cache, and then each look-up waits for memory. Sorting
the keys' hashes reads memory in order, so its cost for a key hardly grows with their number.
"""

import os.path
from typing import Any

import numpy as np

from aggregation.votes import Ints


def numbered_keys(column: Any) -> tuple[list[str], Ints]:
    """The distinct texts of a Polars column without nulls, sorted or nearly so, and each row's place in them."""
    rows, starts = _grouped(column.hash(0).to_numpy())
    first = rows[starts]
    order = np.argsort(_leading_bytes(column.gather(first)))
    places = np.empty(len(order), np.int32)
    places[order] = np.arange(len(order))
    first = first[order]
    codes = np.empty(len(column), np.int32)
    codes[rows] = np.repeat(places, np.diff(starts, append=len(rows)))
    # Two keys may share a hash, if very rarely. They will not share a second one too.
    check = column.hash(1).to_numpy()
    if not np.array_equal(check[first][codes], check):
        return column.unique().sort().to_list(), column.rank("dense").to_numpy().astype(np.int32) - 1
    return column.gather(first).to_list(), codes


def _grouped(hashes: Ints) -> tuple[Ints, Ints]:
    """The rows in the order of their hashes, and where in that order each hash starts."""
    # Sorting numbers that carry their row in their last bits is several times faster than argsort.
    row_bits = np.uint64((1 << len(hashes).bit_length()) - 1)
    packed = hashes & ~row_bits
    packed |= np.arange(len(hashes), dtype=np.uint32)
    packed.sort()
    packed &= row_bits
    rows = packed.view(np.int64)
    in_order = hashes[rows]
    # Hashes that differ only in those last bits are still mixed.
    if (mixed := np.flatnonzero(in_order[1:] < in_order[:-1])).size:
        for lowest in np.unique(in_order[mixed] & ~row_bits):
            start = np.searchsorted(in_order, lowest)
            stop = np.searchsorted(in_order, lowest | row_bits, "right")
            order = start + np.argsort(in_order[start:stop])
            rows[start:stop], in_order[start:stop] = rows[order], in_order[order]
    return rows, np.flatnonzero(np.append(True, in_order[1:] != in_order[:-1]))


def _leading_bytes(keys: Any) -> Ints:
    """As a number, each key's first eight bytes after the start that keys share."""
    import polars as pl

    shared = os.path.commonprefix(keys.head(1000).to_list())  # noqa: RUF071
    rest = (keys.str.slice(len(shared), 8) + "\0" * 8).cast(pl.Binary).bin.head(8)
    return rest.bin.reinterpret(dtype=pl.UInt64, endianness="big").to_numpy()
