"""Pictures out: safe names for files and folders, and a ZIP that is sent as it is written.

Hugging Face takes words such as "test" in any folder or file name for the name of a split, and then drops
or doubles pictures. A split's folder settles that for file names, and `folder_name` for labels.
"""

import io
import itertools
import pickle
import re
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import PurePosixPath
from tempfile import TemporaryFile
from typing import IO, Any, TypeAlias

from crowdweb.core.downloads import plain_name
from crowdweb.core.files import read_picture
from crowdweb.synsets import bulk
from crowdweb.synsets.models import Image, Picture

#: A path, with a picture's bytes or a text's chunks.
File: TypeAlias = tuple[str, bytes | Iterable[bytes]]
_SPLIT = re.compile(r"(?<![^-._0-9])(train(ing)?|val(id(ation)?)?|dev|test(ing)?|eval(uation)?)(?![^-._0-9])")
_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(?=\.|$)", re.IGNORECASE)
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


def pictures(placed: Sequence[tuple[int, str, Image]], count: int) -> Iterator[tuple[str, bytes] | None]:
    """For each (number of `count`, folder, image): its picture's path and bytes, or None if none is stored."""
    ids = [image.picture_id for *_, image in placed if image.picture_id]
    stored = dict(Picture.objects.filter(pk__in=bulk.among(ids)).values_list("pk", "file")) if ids else {}
    for number, folder, image in placed:
        found = read_picture(stored.get(image.picture_id or 0))
        yield found and (f"{folder}/{file_name(number, count, image.key)}{found[1]}", found[0])


def file_name(number: int, count: int, key: str) -> str:
    """Without an extension. The number alone makes names distinct, with no need to remember them."""
    stem = plain_name(PurePosixPath(key.partition("?")[0]).stem.replace(".", "-"), 60)
    return f"{number:0{len(str(count))}}-{stem}".rstrip("-")


def folder_name(text: str, fallback: str, taken: set[str]) -> str:
    """A name that is safe everywhere, and distinct from those `taken` even where case is ignored."""
    name = _SPLIT.sub(lambda word: word[0].capitalize(), plain_name(text, 80) or fallback)
    if device := _DEVICE.match(name):  # Windows keeps these names for itself.
        name = f"{device[0]}_{name[device.end() :]}"
    options = itertools.chain([name], (f"{name}-{number}" for number in itertools.count(2)))
    name = next(option for option in options if option.casefold() not in taken)
    taken.add(name.casefold())
    return name


def _entry(path: str) -> zipfile.ZipInfo:
    """With the format's earliest date, so that the same labels give the same archive."""
    entry = zipfile.ZipInfo(path)
    entry.compress_type, entry.external_attr = (
        zipfile.ZIP_DEFLATED,
        (0o40755 if entry.is_dir() else 0o100644) << 16,
    )
    return entry


def rewound(file: IO[bytes]) -> Iterator[bytes]:
    file.seek(0)
    while chunk := file.read(_SEND_BYTES):
        yield chunk
