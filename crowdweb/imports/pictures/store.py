"""Storing an upload's pictures, with their thumbnails. Nobody sees one until an image links to it."""

import hashlib
import io
from collections.abc import Callable, Iterable
from typing import NamedTuple

from django.conf import settings
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage

from aggregation import InputError, pixels
from aggregation.pixels import Entry
from aggregation.readers import Skip
from crowdweb.core.files import new_name
from crowdweb.core.jobs.runner import JobContext
from crowdweb.imports.models import HeldPicture, State, Upload
from crowdweb.synsets import bulk
from crowdweb.synsets.models import Picture

THUMBNAIL_PIXELS = 384
_BATCH, _BATCH_BYTES = 200, 32 * 1024**2
#: Image set → the paths of the pictures that are for it. Under None are those that later votes may take.
PathsBySet = dict[int | None, set[str]]
OnSkip = Callable[[Skip, str], None]


class Decoded(NamedTuple):
    data: bytes
    extension: str
    #: A JPEG, or None where the picture is small enough to be its own.
    thumbnail: bytes | None
    width: int
    height: int
    #: The uploaded bytes, where `data` differs from them.
    original: bytes | None


def decode(data: bytes) -> Decoded:
    """Raises `InputError` with the cause, as a phrase."""
    with pixels.open_picture(data, settings.MAX_IMAGE_PIXELS) as picture:
        width, height = picture.size
        scale = min(1, THUMBNAIL_PIXELS / max(width, height))
        small = (max(1, round(width * scale)), max(1, round(height * scale)))
        if extension := picture.plain_extension():
            original, upright = None, picture.upright(small)
        else:
            original, upright = data, picture.upright()
            data, extension = picture.encoded(upright)
    if scale == 1 and len(data) < 100_000:
        return Decoded(data, extension, None, width, height, original)
    thumbnail = io.BytesIO()
    upright.thumbnail((THUMBNAIL_PIXELS, THUMBNAIL_PIXELS))
    upright.save(thumbnail, "JPEG", quality=82)
    return Decoded(data, extension, thumbnail.getvalue(), width, height, original)


class Store:
    """For `total` pictures, which take the job's progress from `start` to 0.95."""

    def __init__(self, context: JobContext, total: int, start: float, skip: OnSkip) -> None:
        self.context, self.skip, self.total, self.start = context, skip, total, start
        self.read = self.new = 0
        #: For each upload, path → the id of its picture.
        self.ids: dict[Upload, dict[str, int]] = {}
        #: The first broken one, and why.
        self.fault = ""

    @property
    def paths(self) -> dict[int, str]:
        return {pk: path for own in self.ids.values() for path, pk in own.items()}

    def add(self, upload: Upload, entries: list[Entry], sets: PathsBySet) -> None:
        wanted, self.ids[upload] = {entry.path for entry in entries}, {}
        held = HeldPicture.objects.filter(picture__project=upload.project, upload__source__state=State.DONE)
        known: dict[tuple[str, str], int] = {}
        #: Content → the first path that had it.
        first_with: dict[str, str] = {}
        rows = held.values_list("picture__path", "picture__sha256", "picture", "image_set")
        for path, sha, pk, image_set in rows:
            if path in wanted:
                known[path, sha] = pk
            elif image_set in sets:
                first_with[sha] = path
        seen: dict[str, str] = {}
        batch: list[tuple[Picture, Decoded]] = []
        for entry in entries:
            share, self.read = self.start + (0.95 - self.start) * self.read / self.total, self.read + 1
            self.context.progress(share, f"Picture {self.read:,} of {self.total:,}")
            try:
                data = entry.read(settings.MAX_IMAGE_PIXELS)
                sha = hashlib.sha256(data).hexdigest()
                if seen.get(entry.path, sha) != sha:
                    raise InputError("another picture in the upload has the same path")
                if entry.path in seen:
                    continue
                if (entry.path, sha) not in known:
                    batch.append((Picture(project=upload.project, path=entry.path, sha256=sha), decode(data)))
            except InputError as error:
                self.skip(Skip(entry.path, 0, "broken picture"), str(error))
                self.fault = self.fault or f"{entry.path} is {error}"
                continue
            seen[entry.path] = sha
            if first_with.setdefault(sha, entry.path) != entry.path:
                self.skip(Skip(entry.path, 0, "duplicate picture"), f"the same as {first_with[sha]}")
            size = sum(len(decoded.data) + len(decoded.original or b"") for _, decoded in batch)
            if len(batch) >= _BATCH or size > _BATCH_BYTES:
                self._save(upload, batch, sets)
        self._save(upload, batch, sets)
        with self.context.atomic():
            self._hold(upload, {path: known[path, sha] for path, sha in seen.items() & known.keys()}, sets)

    def _save(self, upload: Upload, batch: list[tuple[Picture, Decoded]], sets: PathsBySet) -> None:
        contents, project = {}, upload.source.project_id
        for picture, decoded in batch:
            picture.width, picture.height = decoded.width, decoded.height
            picture.file = picture.thumbnail = name = new_name("pictures", project, decoded.extension)
            contents[name] = decoded.data
            if decoded.thumbnail:
                picture.thumbnail = name = new_name("thumbnails", project, ".jpg")
                contents[name] = decoded.thumbnail
            if decoded.original:
                picture.original = name = new_name("originals", project)
                contents[name] = decoded.original
        with self.context.atomic():
            created = Picture.objects.bulk_create(picture for picture, _ in batch)
            self._hold(upload, {picture.path: picture.pk for picture in created}, sets)
        for name, data in contents.items():
            default_storage.save(name, ContentFile(data))
        self.new += len(batch)
        batch.clear()

    def _hold(self, upload: Upload, ids: dict[str, int], sets: PathsBySet) -> None:
        self.ids[upload] |= ids
        hold((upload.pk, ids[path], pk) for pk, paths in sets.items() for path in paths & ids.keys())


def hold(rows: Iterable[tuple[int, int, int | None]]) -> None:
    bulk.insert(HeldPicture, ("upload_id", "picture_id", "image_set_id"), rows)
