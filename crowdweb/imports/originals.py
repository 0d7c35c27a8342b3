"""A labelled data set's part of an import. Its labels come in as votes, and it is kept to be given back as it came."""

import tempfile
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
from django.conf import settings
from django.core.files.storage import default_storage
from django.db.models import Q, QuerySet

from aggregation import InputError, pixels
from aggregation.datasets import Dataset, Item, crops
from aggregation.datasets.contract import as_key
from crowdweb.core.jobs.runner import JobContext
from crowdweb.imports.models import WHOLE_PICTURE, Import, Kind, Original, State, Upload
from crowdweb.imports.opening import Opened, of_kind
from crowdweb.imports.pictures import store as pictures
from crowdweb.imports.pictures.links import Links
from crowdweb.imports.pictures.placement import Placement
from crowdweb.imports.report import Report
from crowdweb.synsets import bulk, images, metadata
from crowdweb.synsets.features import embeddings
from crowdweb.synsets.models import Arrays, Picture, Synset
from crowdweb.synsets.models.arrays import Table, index_of, table
from crowdweb.votes.leftovers import unreferenced

_BOX = np.dtype([("picture", "<i8"), ("edges", "<f4", (4,))])


def describe(dataset: Dataset) -> dict[str, Any]:
    """For the preview and the report."""
    items = dataset.items.values()
    splits = [item.split for item in items if item.split]
    return {
        "format": dataset.format,
        "images": len(items),
        "classes": len(dataset.classes),
        "boxes": any(item.box for item in items),
        "splits": [[name, splits.count(name)] for name in list(dict.fromkeys(splits))[:10]],
        "left_out": dataset.reasons(),
    }


class Staged:
    """All that is worked out before the import shows. An import has at most one data set."""

    def __init__(
        self, context: JobContext, source: Import, found: Sequence[Opened], links: Links, report: Report
    ) -> None:
        self.source, self.has_features = source, bool(of_kind(found, Kind.FEATURES))
        self.file = next((file for file in found if file.dataset), None)
        if not (self.file and (dataset := self.file.dataset)):
            return
        self.synset = source.synsets.get(key=self.file.upload.found["files"][0]["synset"])
        report.parts["dataset"] = describe(dataset) | {"synset": self.synset.pk}
        for skip in dataset.skipped:
            report.skip(skip)
        items = {pk: dataset.items[key] for key, pk in images.ids_by_key(self.synset, dataset.items).items()}
        with context.atomic():
            metadata.store(
                source.vote_source, self.synset.image_set_id, list(items), _columns(dataset, items)
            )
        shown = {pk: match.picture for pk in items if (match := links.matches.get(pk)) and match.picture}
        self.arrays = {"index": index_of(list(items)), "duplicates": _copies(shown)}
        if boxes := {pk: item for pk, item in items.items() if item.box and pk in shown}:
            self.arrays |= _boxes(context, self.file.upload, self.synset, dataset, boxes)

    def save(self) -> None:
        """Inside the import's last transaction. The stored file is no longer the upload's."""
        if self.file is None:
            return
        upload, project = self.file.upload, self.source.project
        arrays = Arrays.store(project.pk, self.arrays)
        Original.objects.create(upload=upload, synset=self.synset, file=upload.file.name, arrays=arrays)
        upload.file = ""
        if self.file.contents.pictures and not self.has_features and pixels.is_installed():
            embeddings.expect_pictures(project, user=self.source.created_by)


def of(synset: Synset | int) -> Original | None:
    """The latest data set that gave the synset its labels."""
    live = Original.objects.filter(synset=synset, upload__source__state=State.DONE)
    return live.select_related("arrays", "upload__source").order_by("pk").last()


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
    """Those whose import was undone or whose synset is gone. A training set keeps the one that it is made from."""
    for original in unreferenced(originals.filter(Q(synset=None) | ~Q(upload__source__state=State.DONE))):
        default_storage.delete(original.file.name or "")
        Arrays.objects.filter(pk=original.arrays_id).delete()


def _columns(dataset: Dataset, items: dict[int, Item]) -> dict[str, list[str]]:
    names = dict.fromkeys(name for values in dataset.columns.values() for name in values)
    columns = {
        name: [dataset.columns.get(item.key, {}).get(name, "") for item in items.values()] for name in names
    }
    if any(item.box for item in items.values()):
        columns[WHOLE_PICTURE] = [as_key(item.picture) for item in items.values()]
    return columns | {"split": [item.split for item in items.values()]}


def _copies(shown: dict[int, int]) -> Table:
    """The images whose pictures have the same bytes, as `Likeness` has its duplicates."""
    contents = dict(Picture.objects.filter(pk__in=bulk.among(shown.values())).values_list("pk", "sha256"))
    alike = defaultdict(list)
    for image, picture in shown.items():
        alike[contents[picture]].append(image)
    groups = sorted((ids for ids in alike.values() if len(ids) > 1), key=len, reverse=True)
    numbers = np.arange(1, len(groups) + 1, dtype=np.int32).repeat(list(map(len, groups)))
    return table(group=numbers, id=np.array([pk for ids in groups for pk in ids], dtype=np.int64))


def _boxes(
    context: JobContext, upload: Upload, synset: Synset, dataset: Dataset, boxes: dict[int, Item]
) -> dict[str, Table]:
    """Store the whole pictures too, so that a page can show a box in its own."""
    by_picture = defaultdict(list)
    for pk, item in boxes.items():
        by_picture[item.picture].append((pk, item.box))
    entries = {path: replace(dataset.files.entry(path), path=as_key(path)) for path in by_picture}
    stored, placement = pictures.Stored(), Placement({synset.image_set_id: set(map(as_key, entries))})
    with tempfile.TemporaryFile() as scratch:  # Its boxes have told what is wrong with a picture.
        pictures.store(
            context, upload, list(entries.values()), placement, stored, Report(scratch), (0.95, 0.99)
        )
    rows: dict[int, tuple[int, Sequence[float]]] = {}
    limit = settings.MAX_IMAGE_PIXELS
    for path, entry in entries.items():
        with suppress(InputError), pixels.open_picture(entry.read(limit), limit) as picture:
            whole = stored.ids[upload].get(entry.path, 0)
            rows |= {
                pk: (whole, crops.edges(box, picture.size, picture.turn))
                for pk, box in by_picture[path]
                if box
            }
    return {"box_index": index_of(list(rows)), "boxes": np.array(list(rows.values()), dtype=_BOX)}
