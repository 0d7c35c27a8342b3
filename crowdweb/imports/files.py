"""An import's own files in the storage, which may be a disk or S3."""

import io
import re
import shutil
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from django.core.files.storage import default_storage

from aggregation import InputError
from crowdweb.imports.models import Import


def new_name(folder: str, project_id: int, extension: str = "") -> str:
    """A row records the name before the file is written, so that a kill leaves no file that nothing knows of."""
    return f"{folder}/{project_id}/{uuid.uuid4().hex}{extension}"


def printable(name: str) -> str:
    return re.sub("[\0-\x1f\ud800-\udfff]", "\ufffd", name)


@contextmanager
def local(source: Import) -> Iterator[Path]:
    """The upload as a file on this machine."""
    name = source.upload.name
    if not name or not default_storage.exists(name):
        raise InputError(f"{source.name}: The uploaded file is no longer here. Upload it again.")
    with default_storage.open(name) as stored:
        if isinstance(stored.file, io.BufferedReader):
            yield Path(stored.file.name)
            return
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / "upload"
            with path.open("wb") as copy:
                shutil.copyfileobj(stored, copy, 2**20)
            yield path


def forget(source: Import, field: str) -> None:
    """Delete the file in `upload` or `skipped`."""
    if name := getattr(source, field).name:
        default_storage.delete(name)
        setattr(source, field, "")
        Import.objects.filter(pk=source.pk).update(**{field: ""})
