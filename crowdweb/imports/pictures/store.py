"""Storing an upload's pictures. Nobody sees one until an image links to it."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from django.conf import settings
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage

from aggregation import InputError
from aggregation.pixels import Entry
from aggregation.readers import Skip
from crowdweb.core.files import new_name
from crowdweb.core.jobs.runner import JobContext
from crowdweb.imports.models import HeldPicture, State, Upload
from crowdweb.imports.pictures import decoding
from crowdweb.imports.pictures.placement import Placement
from crowdweb.imports.report import Report
from crowdweb.synsets import bulk
from crowdweb.synsets.models import Picture

#: In `Import.changes`: the id of the synset to which the import adds images, and whether it was made for them.
ADDS_TO, MADE_FOR = "adds_to", "made_for"
_BATCH, _BATCH_BYTES = 200, 32 * 1024**2


@dataclass
class Stored:
    """What an import's uploads hold."""

    read: int = 0
    new: int = 0
    #: For each upload, path → the id of its picture.
    ids: dict[Upload, dict[str, int]] = field(default_factory=dict)
    #: The first broken one, and why.
    fault: str = ""

    def __len__(self) -> int:
        return sum(map(len, self.ids.values()))


def store(
    context: JobContext,
    upload: Upload,
    entries: Sequence[Entry],
    placement: Placement,
    stored: Stored,
    report: Report,
    span: tuple[float, float],
) -> None:
    """Adds to `stored`. `span` is the part of the job's progress that this stands for."""
    wanted, ids = {entry.path for entry in entries}, stored.ids.setdefault(upload, {})
    held = HeldPicture.objects.filter(picture__project=upload.project, upload__source__state=State.DONE)
    known: dict[tuple[str, str], int] = {}
    #: Content → the first path that had it.
    first_with: dict[str, str] = {}
    for path, sha, pk, image_set in held.values_list(
        "picture__path", "picture__sha256", "picture", "image_set"
    ):
        if path in wanted:
            known[path, sha] = pk
        elif image_set in placement.paths:
            first_with[sha] = path
    seen: dict[str, str] = {}
    batch: list[tuple[Picture, decoding.Decoded]] = []
    for number, entry in enumerate(entries):
        context.progress(
            span[0] + (span[1] - span[0]) * number / len(entries),
            f"Picture {number + 1:,} of {len(entries):,}",
        )
        try:
            data = entry.read(settings.MAX_IMAGE_PIXELS)
            sha = hashlib.sha256(data).hexdigest()
            if seen.get(entry.path, sha) != sha:
                raise InputError("another picture in the upload has the same path")
            if entry.path in seen:
                continue
            if (entry.path, sha) in known:
                ids[entry.path] = known[entry.path, sha]
            else:
                picture = Picture(project=upload.project, path=entry.path, sha256=sha)
                batch.append((picture, decoding.decode(data)))
        except InputError as error:
            report.skip(Skip(entry.path, 0, "broken picture"), str(error))
            stored.fault = stored.fault or f"{entry.path} is {error}"
            continue
        seen[entry.path] = sha
        if first_with.setdefault(sha, entry.path) != entry.path:
            report.skip(Skip(entry.path, 0, "duplicate picture"), f"the same as {first_with[sha]}")
        if len(batch) >= _BATCH or sum(decoded.bytes_held for _, decoded in batch) > _BATCH_BYTES:
            _save(context, upload, batch, placement, stored)
    _save(context, upload, batch, placement, stored)
    with context.atomic():
        _hold(upload, {path: pk for path, pk in ids.items() if (path, seen[path]) in known}, placement)
    stored.read += len(entries)


def _save(
    context: JobContext,
    upload: Upload,
    batch: list[tuple[Picture, decoding.Decoded]],
    placement: Placement,
    stored: Stored,
) -> None:
    contents = {}
    for picture, decoded in batch:
        picture.width, picture.height = decoded.width, decoded.height
        picture.file = picture.thumbnail = name = new_name("pictures", picture.project_id, decoded.extension)
        contents[name] = decoded.data
        if decoded.thumbnail:
            picture.thumbnail = name = new_name("thumbnails", picture.project_id, ".jpg")
            contents[name] = decoded.thumbnail
        if decoded.original:
            picture.original = name = new_name("originals", picture.project_id)
            contents[name] = decoded.original
    with context.atomic():
        created = {new.path: new.pk for new in Picture.objects.bulk_create(picture for picture, _ in batch)}
        _hold(upload, created, placement)
    for name, data in contents.items():
        default_storage.save(name, ContentFile(data))
    stored.ids[upload] |= created
    stored.new += len(created)
    batch.clear()


def _hold(upload: Upload, ids: dict[str, int], placement: Placement) -> None:
    hold(
        (upload.pk, ids[path], image_set)
        for image_set, paths in placement.paths.items()
        for path in paths & ids.keys()
    )


def hold(rows: Iterable[tuple[int, int, int | None]]) -> None:
    bulk.insert(HeldPicture, ("upload_id", "picture_id", "image_set_id"), rows)
