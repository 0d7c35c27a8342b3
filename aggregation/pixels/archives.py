"""Finding pictures: a file itself, those in a folder, or those in a ZIP and in the ZIPs inside it."""

import os
import re
import shutil
import tempfile
import zipfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import IO

from aggregation.errors import InputError
from aggregation.matches import CODE_PAGES, EXTENSION, undecided
from aggregation.pixels import decoder
from aggregation.readers import Limits
from aggregation.readers.containers import (
    DAMAGE,
    DEPTH,
    ZIP_DAMAGE,
    ZIP_STARTS,
    Allowance,
    is_litter,
    printable,
    refusing,
)

_UTF_8_FLAG = 0x800
#: Below this, chardet is often wrong about a few short names.
_SURE = 0.15
#: A disk that is full, or cannot be read, is no fault of the file.
_ZIP_ERRORS = tuple(error for error in DAMAGE if error is not OSError)


@dataclass(frozen=True)
class Entry:
    path: str
    size: int
    open: Callable[[], IO[bytes]]

    @classmethod
    def of(cls, file: Path, path: str) -> "Entry":
        return cls(path, file.stat().st_size, lambda: file.open("rb"))

    def read(self, max_pixels: int) -> bytes:
        """Raises `InputError` with the cause, as a phrase."""
        if self.size > decoder.most_bytes(max_pixels):
            raise decoder.too_large(max_pixels)
        try:
            with self.open() as stream:
                return stream.read(self.size + 1)
        except DAMAGE as error:
            if isinstance(error, OSError) and error.strerror:
                raise InputError(f"not readable: {error.strerror}") from None
            raise InputError(f"damaged inside the ZIP file: {error}") from None


@dataclass
class Contents:
    pictures: list[Entry] = field(default_factory=list)
    #: How many files are something else, and so may hold votes.
    others: int = 0


def is_picture(name: str, stream: IO[bytes]) -> bool:
    """By content; or by name, so that a broken picture is reported as one."""
    head = stream.read(decoder.HEAD)
    stream.seek(0)
    is_named_so = bool(EXTENSION.search(name)) and not head.startswith(ZIP_STARTS)
    return is_named_so or decoder.looks_like_picture(head)


def in_folder(folder: Path) -> list[Entry]:
    """Each under its path within the folder."""
    entries, files = [], sorted(folder.rglob("*"))
    names = [file.relative_to(folder).as_posix() for file in files]
    paths = _decoded([name if name == printable(name) else os.fsencode(name) for name in names])
    for file, path in zip(files, paths, strict=True):
        if file.is_file() and not is_litter(path) and (EXTENSION.search(path) or _starts_as_picture(file)):
            entries.append(Entry.of(file, path))
    return entries


def _spelled(entry: zipfile.ZipInfo) -> bytes | str:
    """Its name; as bytes unless the ZIP says that it is UTF-8, which macOS and Windows don't."""
    with suppress(UnicodeError):
        if not entry.flag_bits & _UTF_8_FLAG:
            return entry.filename.encode("cp437")
    return entry.filename


def _decoded(names: Sequence[bytes | str]) -> list[str]:
    """If there is no telling their encoding, the images' keys will tell it when they are matched."""
    unknown = b"/".join(name for name in names if isinstance(name, bytes) and not name.isascii())
    for encoding in _encodings(unknown):
        with suppress(UnicodeError):
            return [printable(name if isinstance(name, str) else name.decode(encoding)) for name in names]
    return [printable(name if isinstance(name, str) else undecided(name)) for name in names]


def _encodings(names: bytes) -> Iterator[str]:
    yield "utf-8"
    import chardet

    words = dict.fromkeys(word for word in re.split(rb"[/.0-9]", names) if not word.isascii())
    found = chardet.detect(b" ".join(words), include_encodings=CODE_PAGES, no_match_encoding="cp437")
    if found["encoding"] and found["confidence"] >= _SURE:
        yield found["encoding"]


def _starts_as_picture(file: Path) -> bool:
    with suppress(PermissionError), file.open("rb") as stream:
        return decoder.looks_like_picture(stream.read(decoder.HEAD))
    return False


@contextmanager
def find_pictures(path: Path, name: str) -> Iterator[Contents]:
    with ExitStack() as stack:
        stream = stack.enter_context(path.open("rb"))
        if is_picture(name, stream):
            yield Contents([Entry.of(path, name)])
        elif stream.read(4) in ZIP_STARTS:
            walk = _Walk(name, stack, Allowance(Limits.from_environment(), path.stat().st_size))
            with refusing(_ZIP_ERRORS, name, ZIP_DAMAGE):
                walk.add(stream, "", 1)
            yield walk.found
        else:
            yield Contents(others=1)


@contextmanager
def in_zip(path: Path, name: str) -> Iterator[list[Entry]]:
    """All that a ZIP holds, pictures or not. A folder's path ends with a slash."""
    allowance = Allowance(Limits.from_environment(), path.stat().st_size)
    with ExitStack() as stack:
        with refusing(_ZIP_ERRORS, name, ZIP_DAMAGE):
            archive = stack.enter_context(allowance.open_zip(path, name))
            entries = _admitted(archive, archive.infolist(), allowance, name)
        yield entries


def _admitted(
    archive: zipfile.ZipFile, infos: list[zipfile.ZipInfo], allowance: Allowance, name: str, folder: str = ""
) -> list[Entry]:
    for info in infos:
        if info.header_offset < 0:
            raise zipfile.BadZipFile("an entry starts before the file")
        allowance.admit(name, info)
    return [
        Entry(folder + path.replace("\\", "/"), info.file_size, partial(archive.open, info))
        for info, path in zip(infos, _decoded([_spelled(info) for info in infos]), strict=True)
    ]


@dataclass
class _Walk:
    name: str
    stack: ExitStack
    allowance: Allowance
    found: Contents = field(default_factory=Contents)

    def add(self, stream: IO[bytes], folder: str, depth: int) -> None:
        archive = self.stack.enter_context(self.allowance.open_zip(stream, self.name))
        if not {"[Content_Types].xml", "mimetype"}.isdisjoint(archive.namelist()):
            self.found.others += 1  # A workbook, whose logos are nobody's images.
            return
        entries = [
            e for e in archive.infolist() if e.filename[-1:] not in "/\\" and not is_litter(e.filename)
        ]
        for entry in _admitted(archive, entries, self.allowance, self.name, folder):
            path, head = entry.path, b""
            if not EXTENSION.search(path):
                with entry.open() as content:
                    head = content.read(decoder.HEAD)
            if EXTENSION.search(path) or decoder.looks_like_picture(head):
                self.found.pictures.append(entry)
            elif head.startswith(ZIP_STARTS) and depth < DEPTH:
                inner = self.stack.enter_context(tempfile.SpooledTemporaryFile(2**16))  # noqa: SIM115
                with entry.open() as content:
                    shutil.copyfileobj(content, inner)
                self.add(inner, f"{path.removesuffix('.zip')}/", depth + 1)
            else:
                self.found.others += 1
