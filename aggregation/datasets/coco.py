"""COCO: JSON files of `images`, `annotations` and `categories`. Each annotation is an image."""

import json
import math
import posixpath
from collections.abc import Sequence
from typing import Any

from aggregation.choices import fold
from aggregation.datasets import splices
from aggregation.datasets.contract import Box, Change, Dataset, Edits, Item
from aggregation.datasets.files import Files, as_key
from aggregation.errors import InputError
from aggregation.readers.contract import quoted

_PARTS = ("images", "annotations", "categories")


class Coco(Dataset):
    format, unit = "COCO", "annotation"

    def __init__(self, files: Files) -> None:
        super().__init__(files)
        #: For each file, a folded class → its id there. Files may number them differently.
        self.ids: dict[str, dict[str, Any]] = {}

    def edits(self, changes: Sequence[Change]) -> Edits:
        return Edits({file: self._edited(file, own) for file, own in self.by_file(changes).items()})

    def _edited(self, file: str, changes: Sequence[Change]) -> bytes:
        if lacking := [label for _, label in changes if fold(label) not in self.ids[file]]:
            raise InputError(f"{as_key(file)}: It has no category {quoted(lacking[0])}. Add that first.")
        wanted = {item.number: self.ids[file][fold(label)] for item, label in changes}
        text, encoding = self.files.text(file)
        starts = splices.json_values(text, splices.json_member(text, text.index("{"), "annotations") + 1)
        found = (
            (
                splices.json_value(text, splices.json_member(text, start, "category_id"))[1],
                json.dumps(wanted[n]),
            )
            for n, start in enumerate(starts, 1)
            if n in wanted
        )
        return splices.replaced(text, found).encode(encoding)

    def add_file(self, file: str, content: dict[str, Any]) -> None:
        categories = {_id(one["id"]): one for one in content["categories"]}
        names = {pk: as_key(str(one.get("name") or pk)) for pk, one in categories.items()}
        used = {_id(one.get("category_id")) for one in content["annotations"]}
        # Roboflow adds a parent of all classes, which may have the name of one.
        parents = {one.get("supercategory") for one in categories.values()}
        self.ids[file] = {}
        for pk in sorted(categories, key=lambda pk: pk not in used):
            if pk in used or not (categories[pk].get("supercategory") == "none" and names[pk] in parents):
                self.ids[file].setdefault(fold(self.declare(names[pk])), categories[pk]["id"])
        images = {_id(one["id"]): one for one in content["images"]}
        if len(images) < len(content["images"]):
            raise InputError(f"{as_key(file)}: Two of its images have the same id.")
        paths = self.files.locate([str(one["file_name"]) for one in images.values()], file)
        for number, annotation in enumerate(content["annotations"], 1):
            image = images.get(_id(annotation.get("image_id")))
            label = names.get(_id(annotation.get("category_id")))
            if image is None or label is None:
                self.skip(file, number, "unknown image_id" if image is None else "unknown category_id")
                continue
            picture = paths.get(name := str(image["file_name"]), "")
            key = f"{as_key(picture or name)}#{as_key(_id(annotation.get('id', number)))}"
            split = self.files.split_of(file) or self.files.split_above(picture)
            place = f"{as_key(file)}, annotation {number}"
            box = _box(annotation["bbox"], image, place) if annotation.get("bbox") else None
            self.add(Item(key, label, picture, split, file, number, box))


def read(files: Files) -> Coco | None:
    found = files.documents(".json")
    if files.named:
        found = [files.named] if files.named in found else []
    # COCO's own files of keypoints repeat the boxes of its instances.
    found = [path for path in found if posixpath.basename(path).startswith("instances")] or found
    dataset = Coco(files)
    for file in found:
        text = files.text(file)[0].lstrip("\ufeff \t\r\n")
        if text.startswith("[") or not all(f'"{part}"' in text for part in _PARTS[:2]):
            continue
        try:
            content = json.loads(text, strict=False, object_hook=_without_outline)
            if all(isinstance(content.get(part), list) for part in _PARTS):
                dataset.add_file(file, content)
        except InputError:
            raise
        except (ValueError, RecursionError, KeyError, TypeError, AttributeError) as error:
            cause = f"an entry lacks {error}" if isinstance(error, KeyError) else error
            raise InputError(f"{as_key(file)}: It is not valid COCO: {cause}.") from None
    return dataset if dataset.ids else None


def _without_outline(record: dict[str, Any]) -> dict[str, Any]:
    """Outlines are most of a file, and are only needed where there is no box."""
    outline = record.pop("segmentation", None)
    if outline and isinstance(outline, list) and not record.get("bbox"):
        points = [float(n) for part in outline for n in (part if isinstance(part, list) else [part])]
        if len(points) > 3:
            left, top = min(points[::2]), min(points[1::2])
            record["bbox"] = [left, top, max(points[::2]) - left, max(points[1::2]) - top]
    return record


def _id(value: Any) -> str:
    """7, 7.0 and "7" are one id."""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def _box(numbers: Any, image: dict[str, Any], place: str) -> Box:
    try:
        left, top, width, height = map(float, numbers[:4])
        if not math.isfinite(left + top + width + height):
            raise ValueError
    except (ValueError, TypeError):
        raise InputError(
            f"{place}: It is not valid COCO: the box {quoted(numbers)} is not four numbers."
        ) from None
    frame = float(image.get("width") or 0), float(image.get("height") or 0)
    (left, right), (top, bottom) = sorted((left, left + width)), sorted((top, top + height))
    return Box(left, top, right, bottom, frame if all(0 < side < math.inf for side in frame) else None)
