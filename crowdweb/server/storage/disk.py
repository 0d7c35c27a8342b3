from contextlib import suppress
from pathlib import Path

from django.core.files import File
from django.core.files.storage import FileSystemStorage

_PART = ".part"


class DiskStorage(FileSystemStorage):
    """A file gets its name only once it is whole, as on S3, so that no backup or job reads half of one."""

    def _save(self, name: str, content: File) -> str:
        try:
            part = super()._save(name + _PART, content)  # type: ignore[misc]
            Path(self.path(part)).replace(self.path(name))
        except OSError:
            with suppress(OSError):
                super().delete(name + _PART)
            raise
        return name

    def delete(self, name: str) -> None:
        super().delete(name)
        super().delete(name + _PART)  # Left if the process was killed as it wrote.
