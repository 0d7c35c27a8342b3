import errno
import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from boto3.exceptions import Boto3Error
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError
from django.core.files import File
from storages.backends import s3

_FULL = ("QuotaExceeded", "XMinioStorageFull", "InsufficientCapacity", "EntityTooLarge")
#: To a key that may not list the bucket, Amazon answers 403 and not 404 for a file that is not there.
_ADVICE = ". Check the access key, and that its policy allows s3:ListBucket on the bucket itself"


@contextmanager
def _as_os_error() -> Iterator[None]:
    try:
        yield
    except (Boto3Error, BotoCoreError, ClientError) as error:
        code = error.response.get("Error", {}).get("Code") if isinstance(error, ClientError) else None
        number = errno.ENOSPC if code in _FULL else errno.EIO
        advice = _ADVICE if code in ("403", "AccessDenied") else ""
        raise OSError(number, f"The file store failed ({code or type(error).__name__}){advice}") from error


class S3Storage(s3.S3Storage):
    file_overwrite = False
    #: The default keeps a whole download in memory.
    max_memory_size = 8 * 2**20
    client_config = Config(
        connect_timeout=5,
        retries={"mode": "standard", "total_max_attempts": 3},
        # Several stores other than Amazon's refuse the checksums that boto3 adds by default.
        request_checksum_calculation="when_required",
        response_checksum_validation="when_required",
    )

    @_as_os_error()
    def _open(self, name: str, mode: str = "rb") -> File:
        opened = super()._open(name, mode)
        opened.seek(0, io.SEEK_SET)  # Downloads it now, where a failure is caught.
        return opened

    @_as_os_error()
    def _save(self, name: str, content: Any) -> str:
        return super()._save(name, content)

    @_as_os_error()
    def exists(self, name: str) -> bool:
        return super().exists(name)

    @_as_os_error()
    def delete(self, name: str) -> None:
        super().delete(name)
