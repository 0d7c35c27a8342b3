"""A labelled data set's part of an import. Its labels come in as votes, and it is kept to be given back as it came."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
from django.conf import settings
from django.core.files.storage import default_storage
from django.db.models import Q, QuerySet

from aggregation import InputError, datasets, pixels
from aggregation.datasets import Dataset, Item, as_key
from crowdweb.imports.models import WHOLE_PICTURE, Kind, Original, State, Upload
from crowdweb.imports.pictures.links import Links
from crowdweb.imports.pictures.store import Store
from crowdweb.imports.work import Work
from crowdweb.synsets import bulk, images, metadata
from crowdweb.synsets.features import embeddings
from crowdweb.synsets.models import Arrays, Picture, Synset
from crowdweb.synsets.models.arrays import Table, index_of, table
from crowdweb.votes.leftovers import unreferenced

_BOX = np.dtype([("picture", "<i8"), ("edges", "<f4", (4,))])


def describe(dataset: Dataset) -> dict[str, Any]:
    """For the preview and the report."""
    items = dataset.items.values()
    splits = Counter(item.split for item in items if item.split)
    return {
        "format": dataset.format,
        "images": len(items),
        "classes": len(dataset.classes),
        "boxes": any(item.box for item in items),
        "splits": list(map(list, splits.items()))[:10],
        "left_out": dataset.reasons(),
    }


class StagedOriginal:
    """All that is worked out of a data set before its import shows."""

    def __init__(self, work: Work, upload: Upload, dataset: Dataset, links: Links) -> None:
        self.work, self.upload = work, upload
        self.synset = synset = work.source.synsets.get(key=upload.found["files"][0]["synset"])
        work.report.parts["dataset"] = describe(dataset) | {"synset": synset.pk}
        for skip in dataset.skipped:
            work.report.skip(skip)
        items = {pk: dataset.items[key] for key, pk in images.ids_by_key(synset, dataset.items).items()}
        self.has_pictures = any(item.picture for item in dataset.items.values())
        columns = _columns(dataset, list(items.values()))
        with work.context.atomic():
            metadata.store(work.source.vote_source, synset.image_set_id, list(items), columns)
        shown = {pk: match.picture for pk in items if (match := links.matches.get(pk)) and match.picture}
        self.arrays = {"index": index_of(list(items)), "duplicates": _copies(shown)}
        if boxes := {pk: item for pk, item in items.items() if item.box and pk in shown}:
            self.arrays |= self._boxes(dataset, boxes)

    def _boxes(self, dataset: Dataset, boxes: dict[int, Item]) -> dict[str, Table]:
        """Store the whole pictures too, so that a page can show a box in its own."""
        by_picture = defaultdict(list)
        for pk, item in boxes.items():
            by_picture[item.picture].append((pk, item.box))
        entries = {path: replace(dataset.files.entry(path), path=as_key(path)) for path in by_picture}
        # Nothing is reported, since its boxes have told what is wrong with a picture.
        store = Store(self.work.context, len(entries), 0.95, lambda skip, detail: None)
        store.add(self.upload, list(entries.values()), {self.synset.image_set_id: set(map(as_key, entries))})
        rows: dict[int, tuple[int, Sequence[float]]] = {}
        limit = settings.MAX_IMAGE_PIXELS
        for path, entry in entries.items():
            with suppress(InputError), pixels.open_picture(entry.read(limit), limit) as picture:
                whole, size, turn = store.ids[self.upload].get(entry.path, 0), picture.size, picture.turn
                rows |= {
                    pk: (whole, datasets.crops.edges(box, size, turn)) for pk, box in by_picture[path] if box
                }
        return {"box_index": index_of(list(rows)), "boxes": np.array(list(rows.values()), dtype=_BOX)}

    def save(self) -> None:
        """Inside the import's last transaction. The stored file is no longer the upload's."""
        upload, source = self.upload, self.work.source
        arrays = Arrays.store(source.project_id, self.arrays)
        Original.objects.create(upload=upload, synset=self.synset, file=upload.file.name, arrays=arrays)
        upload.file = ""
        if self.has_pictures and not self.work.files.holding(Kind.FEATURES) and pixels.is_installed():
            embeddings.expect_pictures(source.project, user=source.created_by)


def of(synset: Synset | int) -> Original | None:
    """The latest data set that gave the synset its labels."""
    live = Original.objects.filter(synset=synset, upload__source__state=State.DONE)
    return live.select_related("arrays", "upload__source").order_by("upload").last()


def box_of(original: Original, image_id: int) -> dict[str, Any] | None:
    """The whole picture that an image was cut from, and its box there in pixels."""
    arrays = original.arrays
    if "boxes" not in arrays.layout or (row := arrays.find("box_index", [image_id])[0]) < 0:
        return None
    (box,) = arrays.take("boxes", [row])
    if not (whole := Picture.objects.filter(pk=box["picture"]).first()):
        return None
    left, top, right, bottom = (box["edges"] * ([whole.width, whole.height] * 2)).round().astype(int).tolist()
    return {"picture": whole, "x": left, "y": top, "width": right - left, "height": bottom - top}


def forget_unused(originals: QuerySet[Original]) -> None:
    """Those that were undone, replaced or deleted with their synset. A training set keeps its own."""
    for original in unreferenced(originals.filter(Q(synset=None) | ~Q(upload__source__state=State.DONE))):
        default_storage.delete(original.file.name or "")
        Arrays.objects.filter(pk=original.arrays_id).delete()


def _columns(dataset: Dataset, items: list[Item]) -> dict[str, list[str]]:
    names = dict.fromkeys(name for values in dataset.columns.values() for name in values)
    columns = {name: [dataset.columns.get(item.key, {}).get(name, "") for item in items] for name in names}
    if any(item.box for item in items):
        columns[WHOLE_PICTURE] = [as_key(item.picture) for item in items]
    return columns | {"split": [item.split for item in items]}


def _copies(shown: dict[int, int]) -> Table:
    """The images whose pictures have the same bytes, as `Likeness` has its duplicates."""
    contents = dict(Picture.objects.filter(pk__in=bulk.among(shown.values())).values_list("pk", "sha256"))
    alike = defaultdict(list)
    for image, picture in shown.items():
        alike[contents[picture]].append(image)
    groups = sorted((ids for ids in alike.values() if len(ids) > 1), key=len, reverse=True)
    numbers = np.arange(1, len(groups) + 1, dtype=np.int32).repeat(list(map(len, groups)))
    return table(group=numbers, id=np.array([pk for ids in groups for pk in ids], dtype=np.int64))
