"""Picking some of a synset's images to list."""

from bisect import bisect_left
from collections.abc import Sequence

from aggregation import InputError
from aggregation.choices import fold
from crowdweb.synsets.models import Image, Snapshot, Synset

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


def cursor_of(snapshot: Snapshot, row: int) -> int:
    """A page in key order starts at an image's id. A row would slip when images come or go between pages."""
    return int(snapshot.arrays.take("images", [row])["id"][0])


def row_of(synset: Synset, snapshot: Snapshot, cursor: int) -> int:
    """The row of that image or, if it has left the synset, of the one that follows it."""
    if (row := int(snapshot.image_rows([cursor])[0])) >= 0:
        return row
    image = Image.objects.filter(image_set=synset.image_set_id, pk=cursor).first()
    if image is None:
        raise InputError("cursor: It names no image of this synset. Start again from the first page.")
    every = range(snapshot.image_count)
    return bisect_left(every, image.key, key=lambda row: snapshot.arrays.take("image_keys", [row])[0])
