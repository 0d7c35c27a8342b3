"""Get at the files inside gzip and ZIP, and refuse archives that unpack past the limits."""

import gzip
import io
import os
import re
import struct
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, Any

from aggregation.errors import InputError
from aggregation.matches import EXTENSION
from aggregation.readers.contract import Limits

FilePath = str | os.PathLike[str]

#: What the standard library raises on damaged archives.
DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    struct.error,
    EOFError,
    OSError,
    ValueError,
    NotImplementedError,
    OverflowError,
)
#: Small files pack unusually well and cannot hurt, so each counts as at least this large.
_SMALL = 10 * 1024
#: Past this size, each part of an archive must keep to the growth limit, so padding cannot hide a bomb.
_LARGE = 32 * 1024**2
#: An archive inside another is held in memory.
_NESTED = 128 * 1024**2
DEPTH = 3
ZIP_STARTS = (b"PK\3\4", b"PK\5\6")
ZIP_DAMAGE = "The ZIP file is damaged or cut short ({})."

_LITTER = re.compile(r"(^|/)(__MACOSX/|\.[^/.]|~\$|thumbs\.db$|desktop\.ini$)", re.IGNORECASE)
DOCUMENT = re.compile(
    r"(^|/)(read_?me|licen[cs]e|copying)(\.\w+)?$|\.(md|rst|pdf|html?|docx?|pptx?|py|ipynb|r|js|css)$",
    re.IGNORECASE,
)


@contextmanager
def refusing(errors: tuple[type[BaseException], ...], name: str, problem: str) -> Iterator[None]:
    """Turn a library's errors about a file into a refusal. `problem` may have {} for the library's words."""
    try:
        yield
    except InputError:
        raise
    except errors as error:
        raise InputError(f"{name}: {problem.format(error)}") from error


@dataclass(frozen=True)
class Source:
    """One unpacked file. It can be opened any number of times."""

    name: str
    size: int
    opener: Callable[[], AbstractContextManager[Any]]
    path: Path | None = None
    #: Whether it is one of a ZIP's files, and the part of the upload's progress that it stands for.
    in_zip: bool = False
    span: tuple[float, float] = (0.0, 1.0)
    is_workbook: bool = False
    #: How many times its size a file that packs its own contents may unpack to.
    growth: int = 100
    #: Whether another of the files has the same name, so that its folder must tell whose it is.
    has_twin: bool = False

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        with refusing(DAMAGE, self.name, "The file is damaged or cut short ({})."), self.opener() as stream:
            yield stream

    def error(self, problem: str) -> InputError:
        return InputError(f"{self.name}: {problem}")

    def head(self, size: int) -> bytes:
        with self.open() as stream:
            return stream.read(size)

    def seekable(self) -> Path | IO[bytes]:
        if self.path:
            return self.path
        if self.size > _NESTED:
            raise self.error(f"An archive inside another may have {_NESTED:,} bytes. Unpack it.")
        return io.BytesIO(self.head(self.size))

    @property
    def stem(self) -> str:
        return re.sub(r"(\.[A-Za-z]\w{0,7})?(\.gz)?$", "", PurePosixPath(self.name).name) or self.name


class Allowance:
    """What one upload of `size` bytes may still unpack, over all its levels."""

    def __init__(self, limits: Limits, size: int) -> None:
        self.limits = limits
        self._bytes = limits.growth * max(size, _SMALL)
        self._files = 0

    def spend(self, name: str, size: int, whole: int, packed: int) -> None:
        """For `size` more bytes of a part that has so far grown from `packed` to `whole`."""
        self._bytes -= size
        if self._bytes < 0 or whole > max(_LARGE, self.limits.growth * packed):
            raise swollen(name, self.limits.growth)

    def open_zip(self, file: Path | IO[bytes], name: str) -> zipfile.ZipFile:
        # zipfile takes seconds and gigabytes over millions of entries, whatever count the archive states.
        # So their signatures are counted first, from the end, where the list of them is.
        with file.open("rb") if isinstance(file, Path) else nullcontext(file) as stream:
            count, block = self._files, 1024**2
            for end in range(stream.seek(0, os.SEEK_END), 0, -block):
                start = stream.seek(max(0, end - block))
                if not (found := stream.read(end - start + 3).count(b"PK\1\2")):
                    break
                if (count := count + found) > self.limits.zip_files:
                    raise InputError(
                        f"{name}: It holds more than {self.limits.zip_files:,} files, which is the limit. "
                        "Split it, or raise CROWDWEB_MAX_ZIP_FILES."
                    )
        archive = zipfile.ZipFile(file)
        self._files += len(archive.infolist())
        return archive

    def admit(self, name: str, entry: zipfile.ZipInfo) -> None:
        if entry.flag_bits & 1:
            raise InputError(f"{name}: The ZIP file has a password. Unpack it first.")
        # zipfile stops these two at the stated size. Its other methods unpack a block whole, however large.
        if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise InputError(f"{name}: The ZIP file uses another compression than deflate. Unpack it first.")
        self.spend(name, entry.file_size, entry.file_size, entry.compress_size)


def swollen(name: str, growth: int) -> InputError:
    return InputError(
        f"{name}: It unpacks to more than {growth:,} times its size, which is the limit. "
        "Unpack it first, or raise CROWDWEB_MAX_GROWTH."
    )


def printable(name: str) -> str:
    return re.sub("[\0-\x1f\ud800-\udfff]", "\ufffd", name)


def is_litter(path: str) -> bool:
    """What file managers leave beside a user's files."""
    return bool(_LITTER.search(path))


def unpack(file: FilePath, name: str | None, limits: Limits | None, passed: list[str]) -> Iterator[Source]:
    """The files in `file` that may hold tables. The names of the others are added to `passed`."""
    path, limits = Path(file), limits or Limits.from_environment()
    name = printable(name or path.name)
    try:
        if path.is_dir():
            raise InputError(f"{name}: This is a folder. Name the files in it.")
        with path.open("rb") as stream:
            # A pipe can be read only once, and detection needs to look twice.
            piped = None if path.is_file() else stream.read(min(limits.file_bytes, _NESTED) + 1)
        if piped is None:
            source = Source(name, path.stat().st_size, partial(path.open, "rb"), path)
        else:
            source = Source(name, len(piped), partial(io.BytesIO, piped))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}.") from error
    if source.size > limits.file_bytes:
        raise source.error(
            f"The file is larger than the limit of {limits.file_bytes:,} bytes. "
            "Split it, or raise CROWDWEB_MAX_UPLOAD_BYTES."
        )
    if piped and source.size > _NESTED:
        raise source.error(f"A pipe may carry up to {_NESTED:,} bytes. Save the data to a file.")
    yield from _unpacked(source, Allowance(limits, source.size), passed, 0)


def _unpacked(source: Source, allowance: Allowance, passed: list[str], depth: int) -> Iterator[Source]:
    magic = source.head(4)
    if source.is_workbook or not magic.startswith((b"\x1f\x8b", *ZIP_STARTS)):
        yield replace(source, growth=allowance.limits.growth)
        return
    if depth == DEPTH:
        raise source.error(f"Archives are nested more than {DEPTH} deep. Unpack them.")
    for inner in _in_zip(source, allowance, passed) if magic in ZIP_STARTS else [_in_gzip(source, allowance)]:
        yield from _unpacked(inner, allowance, passed, depth + 1)


def _in_gzip(source: Source, allowance: Allowance) -> Source:
    @contextmanager
    def opener() -> Iterator[Any]:
        with source.open() as packed, gzip.GzipFile(fileobj=packed, mode="rb") as stream:
            yield stream

    # gzip states no size that can be trusted. Counting is far quicker than parsing, so count first.
    size = 0
    with opener() as stream:
        while block := stream.read(1024**2):
            size += len(block)
            allowance.spend(source.name, len(block), size, stream.fileobj.tell())
    return replace(source, size=size, opener=opener, path=None)


def _in_zip(source: Source, allowance: Allowance, passed: list[str]) -> Iterator[Source]:
    with refusing(DAMAGE, source.name, ZIP_DAMAGE):
        # It closes itself with the last of its sources, which may be read after this loop has ended.
        archive = allowance.open_zip(source.seekable(), source.name)
    names = set(archive.namelist())
    is_workbook = "[Content_Types].xml" in names
    if "mimetype" in names and "content.xml" in names:
        raise source.error("This is an OpenDocument file. Save it as xlsx or CSV.")
    wanted = []
    for entry in sorted(archive.infolist(), key=lambda entry: _natural(entry.filename)):
        if entry.filename.endswith("/"):
            continue
        if not is_workbook and any(p.search(entry.filename) for p in (EXTENSION, _LITTER, DOCUMENT)):
            passed.append(printable(entry.filename))
        else:
            allowance.admit(source.name, entry)
            wanted.append(entry)
    size = sum(entry.file_size for entry in wanted)
    if is_workbook:
        yield replace(source, size=size, is_workbook=True)
        return
    start, end = source.span
    stems = Counter(PurePosixPath(entry.filename).name for entry in wanted)
    per_byte = (end - start) / max(1, size)
    for entry in wanted:
        span = start, min(end, start + per_byte * entry.file_size)
        name = f"{source.name}/{printable(entry.filename)}"
        inner = Source(name, entry.file_size, partial(archive.open, entry), in_zip=True, span=span)
        yield replace(inner, has_twin=stems[PurePosixPath(name).name] > 1)
        start = span[1]


def _natural(name: str) -> str:
    """So that export_10 comes after export_9: of two versions of a vote, the later one holds."""
    return re.sub("[0-9]+", lambda digits: digits[0].zfill(20), name)
