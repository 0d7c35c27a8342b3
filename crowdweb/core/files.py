"""Uploaded files: their limit, and their place in the storage, which may be a disk or S3."""

import io
import shutil
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from django.conf import settings
from django.core.files.storage import default_storage
from django.http import HttpRequest

from aggregation import InputError, pixels
from aggregation.readers import Limits

#: What a multipart request adds to its file, at most.
_ENVELOPE = 2**20


def check_size(name: str, size: int) -> None:
    limit = Limits.from_environment().file_bytes
    if size > limit:
        raise InputError(
            f"{name} is larger than the limit of {limit:,} bytes. Split it, or raise CROWDWEB_MAX_UPLOAD_BYTES."
        )


def request_size(request: HttpRequest) -> int:
    length = str(request.META.get("CONTENT_LENGTH", ""))
    return int(length[:30]) if length.isascii() and length.isdigit() else 0


def check_request(request: HttpRequest) -> None:
    """Refuse by the stated length, before the body is read."""
    check_size("The upload", request_size(request) - _ENVELOPE)


def new_name(folder: str, project_id: int, extension: str = "") -> str:
    """A row records the name before the file is written, so that a kill leaves no file that nothing knows of."""
    return f"{folder}/{project_id}/{uuid.uuid4().hex}{extension}"


@contextmanager
def local(stored_name: str | None, name: str) -> Iterator[Path]:
    """A stored upload as a file on this machine. `name` is what the user called it."""
    if not stored_name or not default_storage.exists(stored_name):
        raise InputError(f"{name}: The uploaded file is no longer here. Upload it again.")
    with default_storage.open(stored_name) as stored:
        if isinstance(stored.file, io.BufferedReader):
            yield Path(stored.file.name)
            return
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / "upload"
            with path.open("wb") as copy:
                shutil.copyfileobj(stored, copy, 2**20)
            yield path


def read_picture(stored_name: str | None) -> tuple[bytes, str] | None:
    """A stored picture as people see it, and its extension. None if its file is lost or damaged.

    Releases 1.0 and 1.1 stored some pictures unconverted, and the limit may have been higher then.
    """
    if not stored_name:
        return None
    try:
        with default_storage.open(stored_name) as file:
            return pixels.plain_file(file.read(), max(settings.MAX_IMAGE_PIXELS, pixels.MAX_PIXELS))
    except (FileNotFoundError, InputError):
        return None
