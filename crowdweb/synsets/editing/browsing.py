"""Picking some of a synset's images to list."""

from collections.abc import Sequence

from aggregation.choices import fold
from crowdweb.synsets.models import Snapshot

_KEYS_AT_ONCE = 65_536


def rows(snapshot: Snapshot, unvoted: bool = False, search: str = "") -> Sequence[int]:
    """The snapshot's rows in key order: all, or those with no vote, or those whose key holds `search`."""
    found: Sequence[int] = range(snapshot.image_count)
    if unvoted:
        found = snapshot.arrays.read("unvoted").tolist() if snapshot.unvoted_count else []
    if search:
        wanted, hits = fold(search), set()
        for start in range(0, snapshot.image_count, _KEYS_AT_ONCE):
            keys = snapshot.arrays.read("image_keys", start, start + _KEYS_AT_ONCE)
            hits |= {row for row, key in enumerate(keys, start) if wanted in fold(key)}
        found = sorted(hits.intersection(found) if unvoted else hits)
    return found
