"""A ZIP that is sent as it is written."""

import io
import pickle
import zipfile
from collections.abc import Iterable, Iterator
from tempfile import TemporaryFile
from typing import IO, Any, TypeAlias

#: A path, with a picture's bytes or a text's chunks.
File: TypeAlias = tuple[str, bytes | Iterable[bytes]]
_SEND_BYTES = 256 * 1024


class _Outbox(io.RawIOBase):
    """Holds what the archive wrote until it is sent. It can't seek, so zipfile never tries to go back."""

    def __init__(self) -> None:
        self.held = bytearray()
        #: Takes the archive's directory, which is written all at once.
        self.overflow: IO[bytes] | None = None

    def write(self, data: Any) -> int:
        if self.overflow:
            return self.overflow.write(data)
        self.held += data
        return len(data)

    def send(self, at_least: int = _SEND_BYTES) -> Iterator[bytes]:
        if len(self.held) >= at_least:
            yield bytes(self.held)
            self.held.clear()


class _Directory:
    """Stands in for zipfile's list of entries, which it needs only at the end and would keep in memory."""

    def __init__(self, file: IO[bytes]) -> None:
        self.file, self.count = file, 0

    def append(self, entry: zipfile.ZipInfo) -> None:
        pickle.dump(entry, self.file)
        self.count += 1

    def __len__(self) -> int:
        return self.count

    def __iter__(self) -> Iterator[zipfile.ZipInfo]:
        self.file.seek(0)
        return (pickle.load(self.file) for _ in range(self.count))


def as_zip(files: Iterable[File]) -> Iterator[bytes]:
    """The paths must be distinct."""
    outbox = _Outbox()
    with TemporaryFile() as entries, TemporaryFile() as ending:
        with zipfile.ZipFile(outbox, "w") as archive:
            archive.filelist = _Directory(entries)  # type: ignore[assignment]
            for path, content in files:
                if isinstance(content, bytes):
                    # Level 0 costs nothing. Unlike a stored entry, it can be unzipped from a pipe.
                    archive.writestr(_entry(path), content, compresslevel=0)
                else:
                    with archive.open(_entry(path), "w", force_zip64=True) as entry:
                        for chunk in content:
                            entry.write(chunk)
                            yield from outbox.send()
                archive.NameToInfo.clear()
                yield from outbox.send()
            yield from outbox.send(1)
            outbox.overflow = ending
        yield from rewound(ending)


def _entry(path: str) -> zipfile.ZipInfo:
    """With the format's earliest date, so that the same labels give the same archive."""
    entry = zipfile.ZipInfo(path)
    entry.compress_type = zipfile.ZIP_DEFLATED
    entry.external_attr = (0o40755 if entry.is_dir() else 0o100644) << 16
    return entry


def rewound(file: IO[bytes]) -> Iterator[bytes]:
    file.seek(0)
    while chunk := file.read(_SEND_BYTES):
        yield chunk
