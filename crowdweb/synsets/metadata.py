"""Images' metadata: columns of text that imports stored, and those that the pictures' folders give.

An empty text is no value. Where imports differ, the latest that has a value wins.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from aggregation.choices import fold
from aggregation.matches import Name
from crowdweb.synsets import bulk
from crowdweb.synsets.models import Arrays, Image, Metadata, Picture, Synset
from crowdweb.synsets.models.arrays import Table, index_of
from crowdweb.votes.models import VoteSource

Columns = dict[str, Table]
#: What data sets call their splits → what training sets do.
SPLITS = {"train": "train", "training": "train", "test": "test", "testing": "test"} | dict.fromkeys(
    ("val", "valid", "validation", "dev"), "validation"
)
FROM_FOLDERS = re.compile(r"split|folder(_[1-9][0-9]?)?")
_CHUNK, _SAMPLE = 8192, 20


def store(
    source: VoteSource, image_set_id: int, image_ids: Sequence[int], columns: Mapping[str, Sequence[str]]
) -> None:
    """Inside a transaction. Each column has a text for each of the distinct `image_ids`."""
    if columns := {name: texts for name, texts in columns.items() if any(texts)}:
        arrays = {str(place): list(texts) for place, texts in enumerate(columns.values())}
        stored = Arrays.store(source.project_id, {"index": index_of(image_ids), **arrays})
        source.metadata.create(image_set_id=image_set_id, columns=list(columns), arrays=stored)


class Stored:
    """The imported columns of these image sets."""

    def __init__(self, *image_set_ids: int) -> None:
        live = Metadata.objects.filter(source__state=VoteSource.State.LIVE)
        own = live.filter(image_set__in=bulk.among(image_set_ids))
        self.tables = list(own.select_related("arrays").order_by("pk"))
        self.names: list[str] = list(dict.fromkeys(name for table in self.tables for name in table.columns))

    def read(self, image_ids: ArrayLike, names: Collection[str] | None = None) -> Columns:
        ids = np.asarray(image_ids, dtype=np.int64)
        found = {name: _no_values(len(ids)) for name in self.names if names is None or name in names}
        for table in self.tables:
            if found.keys().isdisjoint(table.columns):
                continue
            rows = table.arrays.find("index", ids)
            known = np.flatnonzero(rows >= 0)
            for place, name in enumerate(table.columns if len(known) else ()):
                if name in found:
                    texts = table.arrays.take(str(place), rows[known])
                    found[name][known[texts != ""]] = texts[texts != ""]
        return found

    def with_folders(self, images: Sequence[Image], names: Collection[str] | None = None) -> Columns:
        """The folders fill in where nothing is stored. With no `names`, a column that is all empty is left out."""
        found = self.read([image.pk or 0 for image in images], names)
        if names is None or any(map(FROM_FOLDERS.fullmatch, names)):
            for name, texts in _from_folders(images).items():
                if names is None or name in names:
                    found[name] = np.where(found.get(name, texts) == "", texts, found.get(name, texts))
        if names is None:
            return {name: texts for name, texts in found.items() if any(texts)}
        return {name: found.get(name, _no_values(len(images))) for name in names}


def of_image(image: Image) -> dict[str, str]:
    found = {name: texts[0] for name, texts in Stored(image.image_set_id).with_folders([image]).items()}
    return {name: text for name, text in found.items() if name != "folder_1" or "folder_2" in found}


def names_in(synset: Synset) -> list[str]:
    """The stored columns, and those that the folders of some images from all over the synset give."""
    stored, size = Stored(synset.image_set_id), synset.current.image_count
    images = _images_at(synset, range(0, size, 1 + size // _SAMPLE))
    return list(dict.fromkeys([*stored.names, *_from_folders(images)]))


def in_chunks(
    synset: Synset, rows: Sequence[int], names: Collection[str]
) -> Iterator[tuple[Sequence[int], Columns]]:
    """These columns, for some of these rows of the synset's snapshot at a time."""
    stored = Stored(synset.image_set_id)
    for some in bulk.pieces(rows, _CHUNK):
        if any(map(FROM_FOLDERS.fullmatch, names)) or not set(names) <= set(stored.names):
            yield some, stored.with_folders(_images_at(synset, some), names)
        else:
            yield some, stored.read(synset.current.image_ids(some), names)


def rows_with(synset: Synset, rows: Sequence[int], name: str | None, value: str) -> Sequence[int]:
    """Those whose image has this value, in any letter case, or has none if it is empty. With no `name`, all."""
    if not name:
        return rows
    kept: list[int] = []
    for some, found in in_chunks(synset, rows, [name]):
        alike = {text for text in set(found[name]) if fold(text) == fold(value)}
        kept += [row for row, text in zip(some, found[name], strict=True) if text in alike]
    return kept


def _images_at(synset: Synset, rows: Sequence[int]) -> list[Image]:
    return synset.images_in_order(synset.current.image_ids(rows).tolist())


def _from_folders(images: Sequence[Image]) -> Columns:
    """`a/val/7.jpg` has the `folder` a/val, `folder_1` a, `folder_2` val and the `split` val."""
    ids = [image.picture_id for image in images if image.picture_id]
    paths = dict(Picture.objects.filter(pk__in=bulk.among(ids)).values_list("pk", "path")) if ids else {}
    columns: Columns = defaultdict(lambda: _no_values(len(images)))
    for row, image in enumerate(images):
        path = paths.get(image.picture_id or 0, "")
        if "/" not in path and image.remote_url != image.key:  # The key may be a path instead.
            path = image.key
        if ("/" in path or "\\" in path) and (name := Name.of(path)).extension and name.folders:
            folders = name.folders[::-1]
            columns["folder"][row] = "/".join(folders)
            for depth, folder in enumerate(folders[:99], 1):
                columns[f"folder_{depth}"][row] = folder
            if split := next((folder for folder in folders if folder.casefold() in SPLITS), ""):
                columns["split"][row] = split
    return dict(columns)


def _no_values(size: int) -> Table:
    return np.full(size, "", dtype=object)
