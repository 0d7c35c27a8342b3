"""Labelled data sets: read as they lie, and written again with other labels.

`files` lists a folder or a ZIP. Each of `coco`, `yolo`, `tables` and `folders` finds its `Item`s there, and knows
the `Edits` that give some of them another label. `crops` makes a box a picture, and `rewrite` the new data set.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from aggregation.datasets import coco, crops, files, folders, tables, yolo
from aggregation.datasets.contract import Change, Dataset, Item
from aggregation.datasets.files import as_key
from aggregation.datasets.rewrite import CHANGES, Rewrite, blocks
from aggregation.errors import InputError
from aggregation.readers import Limits, Mapping
from aggregation.readers.mapping import AUTOMATIC

#: The mapping's fields that say how to read a data set's table.
FIELDS = ("image", "label", "sheet", "encoding")


@contextmanager
def opened(
    path: str | os.PathLike[str], name: str | None = None, mapping: Mapping = AUTOMATIC
) -> Iterator[Dataset]:
    """`path` is a folder, a ZIP, or the file of labels beside the pictures. `name` is what the user calls it.

    A file with a `name` is an upload, which has nothing beside it.
    """
    with files.opened(Path(path), name) as found:
        stated = [field for field in FIELDS if getattr(mapping, field)]
        boxes = None if stated else coco.read(found) or yolo.read(found)
        dataset = boxes or tables.read(found, mapping) or folders.read(found)
        if not dataset.items:
            raise InputError(f"{found.name}: No image has a label. {dataset.reasons()}")
        if len(dataset.classes) > (limit := Limits.from_environment().choices):
            raise InputError(
                f"{found.name}: Its {len(dataset.classes):,} classes are past the limit of {limit:,}, "
                "CROWDWEB_MAX_CHOICES."
            )
        yield dataset


def format_of_boxes(path: Path, name: str) -> str:
    """Of a ZIP that was sent as something else: "COCO", "YOLO" or ""."""
    with suppress(InputError), files.opened(path, name) as found:
        return dataset.format if (dataset := coco.read(found) or yolo.read(found)) else ""
    return ""
