"""Storing an upload's pictures, and telling what became of them. Nobody sees one until an image links to it."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage

from aggregation import InputError
from aggregation.readers import Skip
from aggregation.readers.containers import DAMAGE
from aggregation.votes import Ints
from crowdweb.imports import decoding, files, linking
from crowdweb.imports.archives import Entry
from crowdweb.imports.models import Import, State
from crowdweb.imports.report import Report
from crowdweb.jobs.runner import JobContext
from crowdweb.synsets import bulk
from crowdweb.synsets.models import Picture

_BATCH, _BATCH_BYTES = 200, 32 * 1024**2


@dataclass
class Stored:
    #: Picture id → path, for all that the upload holds.
    paths: dict[int, str] = field(default_factory=dict)
    new: int = 0
    replaced: int = 0
    #: The first broken one, and why.
    fault: str = ""


def store(
    context: JobContext, source: Import, entries: Sequence[Entry], report: Report, start: float
) -> Stored:
    """`start` is the job's progress so far."""
    wanted = {entry.path for entry in entries}
    live = Picture.objects.filter(project=source.project, imports__state=State.DONE)
    known: dict[tuple[str, str], int] = {}
    #: Content → the first path that had it.
    first_with: dict[str, str] = {}
    for path, sha, pk in live.values_list("path", "sha256", "pk").iterator():
        if path in wanted:
            known[path, sha] = pk
        else:
            first_with[sha] = path
    taken = {path for path, _ in known}
    stored = Stored()
    seen: dict[str, str] = {}
    batch: list[tuple[Picture, decoding.Decoded]] = []
    for number, entry in enumerate(entries):
        context.progress(
            start + (0.95 - start) * number / len(entries), f"Picture {number + 1:,} of {len(entries):,}"
        )
        try:
            data = read(entry)
            sha = hashlib.sha256(data).hexdigest()
            if seen.get(entry.path, sha) != sha:
                raise InputError("another picture in the upload has the same path")
            if entry.path in seen:
                continue
            if (entry.path, sha) in known:
                stored.paths[known[entry.path, sha]] = entry.path
            else:
                batch.append(
                    (Picture(project=source.project, path=entry.path, sha256=sha), decoding.decode(data))
                )
                stored.replaced += entry.path in taken
        except InputError as error:
            report.skip(Skip(entry.path, 0, "broken picture"), str(error))
            stored.fault = stored.fault or f"{entry.path} is {error}"
            continue
        seen[entry.path] = sha
        if first_with.setdefault(sha, entry.path) != entry.path:
            report.skip(Skip(entry.path, 0, "duplicate picture"), f"the same as {first_with[sha]}")
        if len(batch) >= _BATCH or sum(len(decoded.data) for _, decoded in batch) > _BATCH_BYTES:
            _save(context, source, batch, stored)
    _save(context, source, batch, stored)
    with context.atomic():
        _hold(source, [pk for pk in known.values() if pk in stored.paths])
    report.parts["pictures"] = {
        "read": len(entries),
        "new": stored.new - stored.replaced,
        "replaced": stored.replaced,
        "known": len(stored.paths) - stored.new,
    }
    return stored


def read(entry: Entry) -> bytes:
    if entry.size > decoding.most_bytes():
        raise decoding.too_large()
    try:
        with entry.open() as stream:
            return stream.read(entry.size + 1)
    except DAMAGE as error:
        raise InputError(f"damaged inside the ZIP file: {error}") from None


def _save(
    context: JobContext, source: Import, batch: list[tuple[Picture, decoding.Decoded]], stored: Stored
) -> None:
    contents = {}
    for picture, decoded in batch:
        picture.width, picture.height = decoded.width, decoded.height
        picture.file = picture.thumbnail = name = files.new_name(
            "pictures", source.project_id, decoded.extension
        )
        contents[name] = decoded.data
        if decoded.thumbnail:
            picture.thumbnail = name = files.new_name("thumbnails", source.project_id, ".jpg")
            contents[name] = decoded.thumbnail
    with context.atomic():
        created = Picture.objects.bulk_create(picture for picture, _ in batch)
        _hold(source, [picture.pk for picture in created])
    for name, data in contents.items():
        default_storage.save(name, ContentFile(data))
    stored.paths |= {picture.pk: picture.path for picture in created}
    stored.new += len(created)
    batch.clear()


def _hold(source: Import, ids: list[int]) -> None:
    bulk.insert(Import.pictures.through, ("import_id", "picture_id"), ((source.pk, pk) for pk in ids))


def describe(links: linking.Links, stored: Stored, synsets: Sequence[Ints], report: Report) -> None:
    """Report the pictures that no image has, and the images that still lack one in the synsets that gained some."""
    ours = {image: match.picture for image, match in links.matches.items() if match.picture in stored.paths}
    doubts = {image: match.doubt for image, match in links.matches.items() if match.doubt}
    concerned = np.array([*ours, *doubts], dtype=np.int64)
    touched = [ids for ids in synsets if np.isin(ids, concerned).any()]
    matched = 0
    for pk, key, picture in linking.rows(np.unique(np.concatenate([*touched, [0]])), "pk", "key", "picture"):
        matched += pk in ours
        if pk in doubts:
            report.skip(Skip("", 0, "ambiguous picture", key), doubts[pk])
        elif not links.changes.get(pk, picture):
            report.skip(Skip("", 0, "missing picture", key))
    for pk in sorted(stored.paths.keys() - set(ours.values())):
        report.skip(Skip(stored.paths[pk], 0, "unmatched picture"))
    if "pictures" in report.parts:
        report.parts["pictures"]["images"] = matched
