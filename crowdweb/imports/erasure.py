"""Taking deleted pictures out of the data sets' ZIPs that the server keeps."""

import io
import posixpath
import zipfile
from collections.abc import Sequence
from itertools import chain

from django.core.files.storage import default_storage
from django.db.models import Exists, OuterRef

from aggregation import pixels
from aggregation.datasets import as_key
from crowdweb.core.files import local
from crowdweb.core.jobs.runner import JobContext
from crowdweb.imports import originals, uploads
from crowdweb.imports.models import ERASED, HeldPicture, Original, State
from crowdweb.synsets import bulk
from crowdweb.synsets.editing.project_deletion import delete_rows
from crowdweb.synsets.models import Arrays, Image, Picture


def erase(context: JobContext, picture_ids: Sequence[int]) -> None:
    """For pictures that uploads have ceased to hold, before their rows go. A picture of boxes goes with its last."""
    project = context.job.project
    deleted = dict(project.pictures.filter(pk__in=bulk.among(picture_ids)).values_list("pk", "path"))
    stored = Original.objects.filter(upload__source__project=project)
    for original in stored.filter(upload__source__state=State.DONE):
        if not (deleted and original.synset and default_storage.exists(original.file.name or "")):
            continue
        held = dict(original.upload.held.values_list("picture__path", "picture"))
        gone = Image.ids_in(original.synset.image_set_id, deleted.values()).keys() - held.keys()
        if "boxes" in original.arrays.layout:
            wholes = deleted.keys() & original.arrays.read("boxes")["picture"].tolist()
            gone = {key.rpartition("#")[0] for key in gone} - {key.rpartition("#")[0] for key in held}
            _delete_whole(context, original, [held[path] for path in gone & held.keys()])
            gone |= {deleted[pk] for pk in wholes} - held.keys()
        if gone:
            _replace(context, original, gone)
    originals.forget_unused(stored)


def _delete_whole(context: JobContext, original: Original, ids: list[int]) -> None:
    others = HeldPicture.objects.filter(picture=OuterRef("pk")).exclude(upload=original.upload)
    delete_rows(context, Picture.objects.filter(~Exists(others), pk__in=bulk.among(ids), kept=None))
    context.delete_all(original.upload.held.filter(picture__in=bulk.among(ids)))


def _replace(context: JobContext, original: Original, gone: set[str]) -> None:
    """By one without these pictures. The old one loses its synset, and so stays only for its training sets."""
    upload, project = original.upload, context.job.project
    # Another attempt at the job uses the same name, so a kill leaves no file that nothing knows of.
    name = f"uploads/{project.pk}/{context.job.pk}-{original.pk}"
    with local(original.file.name, upload.name) as path:
        if not zipfile.is_zipfile(path):
            return
        with pixels.in_zip(path, upload.name) as entries:
            erased = {entry.path for entry in entries if as_key(posixpath.normpath(entry.path)) in gone}
            if not erased:
                return
            kept = uploads.members((entry for entry in entries if entry.path not in erased), upload.name)
            markers = ((path, io.BytesIO(ERASED)) for path in erased)
            with uploads.bundle(upload.name, chain(kept, markers)) as bundle:
                default_storage.delete(name)
                default_storage.save(name, bundle)
    with context.atomic(cleaning_up=True):
        Original.objects.filter(pk=original.pk).update(synset=None, arrays=Arrays.store(project.pk, {}))
        Original.objects.create(upload=upload, synset=original.synset, file=name, arrays=original.arrays)
