"""An import's own files in the storage, which may be a disk or S3."""

from contextlib import AbstractContextManager
from pathlib import Path

from django.core.files.storage import default_storage

from crowdweb.imports.models import Import
from crowdweb.web import files


def local(source: Import) -> AbstractContextManager[Path]:
    """The upload as a file on this machine."""
    return files.local(source.upload.name, source.name)


def forget(source: Import, field: str) -> None:
    """Delete the file in `upload` or `skipped`."""
    if name := getattr(source, field).name:
        default_storage.delete(name)
        setattr(source, field, "")
        Import.objects.filter(pk=source.pk).update(**{field: ""})
