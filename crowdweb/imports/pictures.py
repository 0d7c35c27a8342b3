"""Storing an upload's pictures. Nobody sees one until an image links to it."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field

from django.conf import settings
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage

from aggregation import InputError
from aggregation.pixels.archives import Entry
from aggregation.readers import Skip
from crowdweb.imports import clashes, decoding
from crowdweb.imports.models import Import, State
from crowdweb.imports.report import Report
from crowdweb.jobs.runner import JobContext
from crowdweb.synsets import bulk
from crowdweb.synsets.models import Picture, Synset
from crowdweb.votes import leftovers
from crowdweb.web.files import new_name

#: In `Import.changes`: the id of the synset to which the import adds images.
ADDS_TO = "adds_to"
_BATCH, _BATCH_BYTES = 200, 32 * 1024**2


@dataclass
class Stored:
    #: Picture id → path, for all that the upload holds.
    paths: dict[int, str] = field(default_factory=dict)
    #: Set if they are for one synset, and not for the whole project.
    synset: Synset | None = None
    new: int = 0
    replaced: int = 0
    #: The first broken one, and why.
    fault: str = ""


def store(
    context: JobContext, source: Import, entries: Sequence[Entry], report: Report, start: float
) -> Stored:
    """`start` is the job's progress so far."""
    wanted = {entry.path for entry in entries}
    stored = Stored(synset=_named_synset(context, source))
    live = source.project.pictures.filter(synset=stored.synset, imports__state=State.DONE)
    known: dict[tuple[str, str], int] = {}
    #: Content → the first path that had it.
    first_with: dict[str, str] = {}
    for path, sha, pk in live.values_list("path", "sha256", "pk"):
        if path in wanted:
            known[path, sha] = pk
        else:
            first_with[sha] = path
    taken = {path for path, _ in known}
    seen: dict[str, str] = {}
    batch: list[tuple[Picture, decoding.Decoded]] = []
    for number, entry in enumerate(entries):
        context.progress(
            start + (0.95 - start) * number / len(entries), f"Picture {number + 1:,} of {len(entries):,}"
        )
        try:
            data = entry.read(settings.MAX_IMAGE_PIXELS)
            sha = hashlib.sha256(data).hexdigest()
            if seen.get(entry.path, sha) != sha:
                raise InputError("another picture in the upload has the same path")
            if entry.path in seen:
                continue
            if (entry.path, sha) in known:
                stored.paths[known[entry.path, sha]] = entry.path
            else:
                batch.append(
                    (
                        Picture(project=source.project, synset=stored.synset, path=entry.path, sha256=sha),
                        decoding.decode(data),
                    )
                )
                stored.replaced += entry.path in taken
        except InputError as error:
            report.skip(Skip(entry.path, 0, "broken picture"), str(error))
            stored.fault = stored.fault or f"{entry.path} is {error}"
            continue
        seen[entry.path] = sha
        if first_with.setdefault(sha, entry.path) != entry.path:
            report.skip(Skip(entry.path, 0, "duplicate picture"), f"the same as {first_with[sha]}")
        if len(batch) >= _BATCH or sum(decoded.bytes_held for _, decoded in batch) > _BATCH_BYTES:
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


def _named_synset(context: JobContext, source: Import) -> Synset | None:
    """The synset that the pictures were uploaded for. If its votes are still to come, it stays hidden until then."""
    synsets = source.project.synsets.order_by("pk")
    with context.atomic():
        if ADDS_TO in source.changes:
            if not (synset := synsets.filter(pk=source.changes[ADDS_TO]).first()):
                raise InputError(f"{source.name}: Its synset has been deleted.")
        elif name := source.mapping.get("synset"):
            if not (synset := synsets.filter(key=name).first() or synsets.filter(name=name).first()):
                ids, created = Synset.ensure(source.project_id, [name])
                leftovers.note(source.vote_source, Synset, created)
                synset = synsets.get(pk=ids[name])
        elif source.mapping.get("on_clash") == clashes.APART and (voted := list(source.synsets.all()[:2])):
            if len(voted) > 1:
                raise InputError(
                    f"{source.name}: It has several synsets. To keep their pictures apart, upload each one's alone."
                )
            synset = voted[0]
        else:
            return None
        source.synsets.add(synset)
    return synset


def _save(
    context: JobContext, source: Import, batch: list[tuple[Picture, decoding.Decoded]], stored: Stored
) -> None:
    contents = {}
    for picture, decoded in batch:
        picture.width, picture.height = decoded.width, decoded.height
        picture.file = picture.thumbnail = name = new_name("pictures", source.project_id, decoded.extension)
        contents[name] = decoded.data
        if decoded.thumbnail:
            picture.thumbnail = name = new_name("thumbnails", source.project_id, ".jpg")
            contents[name] = decoded.thumbnail
        if decoded.original:
            picture.original = name = new_name("originals", source.project_id)
            contents[name] = decoded.original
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
