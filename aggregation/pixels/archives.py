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
from aggregation.pixels import decoding
from aggregation.readers import Limits
from aggregation.readers.containers import DAMAGE, ZipOpener, swollen

_LITTER = re.compile(r"(^|/)(__MACOSX/|\.[^/.]|~\$|thumbs\.db$|desktop\.ini$)", re.IGNORECASE)
_ZIP = (b"PK\3\4", b"PK\5\6")
_UTF_8_FLAG = 0x800
#: Below this, chardet is often wrong about a few short names.
_SURE = 0.15
_DEPTH = 3
#: Small archives pack unusually well and cannot hurt, so each counts as at least this large.
_SMALL = 10 * 1024
#: Past this size each entry must keep to the growth limit, so that padding cannot hide a bomb.
_LARGE = 32 * 1024**2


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
        if self.size > decoding.most_bytes(max_pixels):
            raise decoding.too_large(max_pixels)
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


def printable(name: str) -> str:
    return re.sub("[\0-\x1f\ud800-\udfff]", "\ufffd", name)


def is_litter(path: str) -> bool:
    """What file managers leave beside a user's files."""
    return bool(_LITTER.search(path))


def is_picture(name: str, stream: IO[bytes]) -> bool:
    """By content; or by name, so that a broken picture is reported as one."""
    head = stream.read(decoding.HEAD)
    stream.seek(0)
    return decoding.looks_like_picture(head) or bool(EXTENSION.search(name) and not head.startswith(_ZIP))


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
        return decoding.looks_like_picture(stream.read(decoding.HEAD))
    return False


@contextmanager
def find_pictures(path: Path, name: str) -> Iterator[Contents]:
    with ExitStack() as stack:
        stream = stack.enter_context(path.open("rb"))
        if is_picture(name, stream):
            yield Contents([Entry.of(path, name)])
        elif stream.read(4) in _ZIP:
            with _walking(path, name, stack) as walk:
                walk.add(stream, "", 1)
            yield walk.found
        else:
            yield Contents(others=1)


@contextmanager
def in_zip(path: Path, name: str) -> Iterator[list[Entry]]:
    """All that a ZIP holds, pictures or not. A folder's path ends with a slash."""
    with ExitStack() as stack:
        with _walking(path, name, stack) as walk:
            archive = stack.enter_context(walk.zips.open(path, name))
            entries = walk.checked(archive, archive.infolist())
        yield entries


@contextmanager
def _walking(path: Path, name: str, stack: ExitStack) -> Iterator["_Walk"]:
    limits = Limits.from_environment()
    budget = limits.growth * max(path.stat().st_size, _SMALL)
    try:
        yield _Walk(name, stack, limits.growth, budget, ZipOpener(limits.zip_files))
    except (InputError, OSError):
        raise
    except DAMAGE as error:
        raise InputError(f"{name}: The ZIP file is damaged or cut short ({error}).") from error


@dataclass
class _Walk:
    name: str
    stack: ExitStack
    growth: int
    #: Bytes that may still be unpacked, over all levels.
    budget: int
    zips: ZipOpener
    found: Contents = field(default_factory=Contents)

    def add(self, stream: IO[bytes], folder: str, depth: int) -> None:
        archive = self.stack.enter_context(self.zips.open(stream, self.name))
        if not {"[Content_Types].xml", "mimetype"}.isdisjoint(archive.namelist()):
            self.found.others += 1  # A workbook, whose logos are nobody's images.
            return
        entries = [
            e for e in archive.infolist() if e.filename[-1:] not in "/\\" and not is_litter(e.filename)
        ]
        for entry in self.checked(archive, entries, folder):
            path, head = entry.path, b""
            if not EXTENSION.search(path):
                with entry.open() as content:
                    head = content.read(decoding.HEAD)
            if EXTENSION.search(path) or decoding.looks_like_picture(head):
                self.found.pictures.append(entry)
            elif head.startswith(_ZIP) and depth < _DEPTH:
                inner = self.stack.enter_context(tempfile.SpooledTemporaryFile(2**16))  # noqa: SIM115
                with entry.open() as content:
                    shutil.copyfileobj(content, inner)
                self.add(inner, f"{path.removesuffix('.zip')}/", depth + 1)
            else:
                self.found.others += 1

    def checked(
        self, archive: zipfile.ZipFile, entries: list[zipfile.ZipInfo], folder: str = ""
    ) -> list[Entry]:
        for entry in entries:
            self._check(entry)
        return [
            Entry(folder + name.replace("\\", "/"), entry.file_size, partial(archive.open, entry))
            for entry, name in zip(entries, _decoded([_spelled(entry) for entry in entries]), strict=True)
        ]

    def _check(self, entry: zipfile.ZipInfo) -> None:
        if entry.flag_bits & 1:
            raise InputError(f"{self.name}: The ZIP file has a password. Unpack it first.")
        if entry.header_offset < 0:
            raise zipfile.BadZipFile("an entry starts before the file")
        # zipfile stops these two at the stated size. Its other methods unpack a block whole, however large.
        if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise InputError(
                f"{self.name}: The ZIP file uses another compression than deflate. Unpack it first."
            )
        self.budget -= entry.file_size
        if self.budget < 0 or entry.file_size > max(_LARGE, self.growth * entry.compress_size):
            raise swollen(self.name, self.growth)
