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
_DEPTH = 3

_LITTER = re.compile(r"(^|/)(__MACOSX/|\.[^/.]|~\$|thumbs\.db$|desktop\.ini$)", re.IGNORECASE)
DOCUMENT = re.compile(
    r"(^|/)(read_?me|licen[cs]e|copying)(\.\w+)?$|\.(md|rst|pdf|html?|docx?|pptx?|py|ipynb|r|js|css)$",
    re.IGNORECASE,
)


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
        try:
            with self.opener() as stream:
                yield stream
        except InputError:
            raise
        except DAMAGE as error:
            raise InputError(f"{self.name}: The file is damaged or cut short ({error}).") from error

    def head(self, size: int) -> bytes:
        with self.open() as stream:
            return stream.read(size)

    def seekable(self) -> Path | IO[bytes]:
        if self.path:
            return self.path
        if self.size > _NESTED:
            raise InputError(f"{self.name}: An archive inside another may have {_NESTED:,} bytes. Unpack it.")
        return io.BytesIO(self.head(self.size))

    @property
    def stem(self) -> str:
        return re.sub(r"(\.[A-Za-z]\w{0,7})?(\.gz)?$", "", PurePosixPath(self.name).name) or self.name


def unpack(
    path: str | os.PathLike[str], name: str | None, limits: Limits, passed: list[str]
) -> Iterator[Source]:
    """The files in `path` that may hold tables. The names of the others are added to `passed`."""
    path = Path(path)
    name = _printable(name or path.name)
    try:
        if path.is_dir():
            raise InputError(f"{name}: This is a folder. Name the files in it.")
        with path.open("rb") as stream:
            # A pipe can be read only once, and detection needs to look twice.
            piped = None if path.is_file() else stream.read(min(limits.file_bytes, _NESTED) + 1)
        size = path.stat().st_size if piped is None else len(piped)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}.") from error
    if size > limits.file_bytes:
        raise InputError(
            f"{name}: The file is larger than the limit of {limits.file_bytes:,} bytes. "
            "Split it, or raise CROWDWEB_MAX_UPLOAD_BYTES."
        )
    if piped is None:
        source = Source(name, size, partial(path.open, "rb"), path)
    elif size > _NESTED:
        raise InputError(f"{name}: A pipe may carry up to {_NESTED:,} bytes. Save the data to a file.")
    else:
        source = Source(name, size, partial(io.BytesIO, piped))
    budget = limits.growth * max(size, _SMALL)
    yield from _Unpacker(limits.growth, budget, passed, ZipOpener(limits.zip_files)).files(source, 0)


def swollen(name: str, growth: int) -> InputError:
    return InputError(
        f"{name}: It unpacks to more than {growth:,} times its size, which is the limit. "
        "Unpack it first, or raise CROWDWEB_MAX_GROWTH."
    )


def _printable(name: str) -> str:
    return re.sub("[\0-\x1f\ud800-\udfff]", "\ufffd", name)


@dataclass
class ZipOpener:
    """Opens one upload's ZIPs, unless they hold more than `limit` files in all."""

    limit: int
    seen: int = 0

    def open(self, file: Path | IO[bytes], name: str) -> zipfile.ZipFile:
        # zipfile takes seconds and gigabytes over millions of entries, whatever count the archive states.
        # So their signatures are counted first, from the end, where the list of them is.
        with file.open("rb") if isinstance(file, Path) else nullcontext(file) as stream:
            count, block = self.seen, 1024**2
            for end in range(stream.seek(0, os.SEEK_END), 0, -block):
                start = stream.seek(max(0, end - block))
                if not (found := stream.read(end - start + 3).count(b"PK\1\2")):
                    break
                if (count := count + found) > self.limit:
                    raise InputError(
                        f"{name}: It holds more than {self.limit:,} files, which is the limit. "
                        "Split it, or raise CROWDWEB_MAX_ZIP_FILES."
                    )
        archive = zipfile.ZipFile(file)
        self.seen += len(archive.infolist())
        return archive


@dataclass
class _Unpacker:
    growth: int
    #: Bytes that may still be unpacked, over all levels.
    budget: int
    passed: list[str]
    zips: ZipOpener

    def files(self, source: Source, depth: int) -> Iterator[Source]:
        magic = source.head(4)
        if magic[:2] != b"\x1f\x8b" and magic not in (b"PK\3\4", b"PK\5\6"):
            yield replace(source, growth=self.growth)
        elif depth == _DEPTH:
            raise InputError(f"{source.name}: Archives are nested more than {_DEPTH} deep. Unpack them.")
        elif magic[:2] == b"PK":
            yield from self._zip(source, depth)
        else:
            yield from self.files(self._gzip(source), depth + 1)

    def _spend(self, name: str, size: int, is_swollen: bool) -> None:
        self.budget -= size
        if self.budget < 0 or is_swollen:
            raise swollen(name, self.growth)

    def _gzip(self, source: Source) -> Source:
        @contextmanager
        def opener() -> Iterator[Any]:
            with source.open() as packed, gzip.GzipFile(fileobj=packed, mode="rb") as stream:
                yield stream

        # gzip states no size that can be trusted. Counting is far quicker than parsing, so count first.
        size = 0
        with opener() as stream:
            while block := stream.read(1024**2):
                size += len(block)
                self._spend(source.name, len(block), size > max(_LARGE, self.growth * stream.fileobj.tell()))
        return replace(source, size=size, opener=opener, path=None)

    def _zip(self, source: Source, depth: int) -> Iterator[Source]:
        file = source.seekable()
        try:
            # It closes itself with the last of its sources, which may be read after this loop has ended.
            archive = self.zips.open(file, source.name)
        except InputError:
            raise
        except DAMAGE as error:
            raise InputError(f"{source.name}: The ZIP file is damaged or cut short ({error}).") from error
        names = set(archive.namelist())
        is_workbook = "[Content_Types].xml" in names
        if "mimetype" in names and "content.xml" in names:
            raise InputError(f"{source.name}: This is an OpenDocument file. Save it as xlsx or CSV.")
        wanted = []
        for entry in sorted(archive.infolist(), key=lambda entry: _natural(entry.filename)):
            if entry.filename.endswith("/"):
                continue
            if not is_workbook and any(p.search(entry.filename) for p in (EXTENSION, _LITTER, DOCUMENT)):
                self.passed.append(_printable(entry.filename))
                continue
            self._check(source.name, entry)
            wanted.append(entry)
        if is_workbook:
            yield replace(source, size=sum(entry.file_size for entry in wanted), is_workbook=True)
            return
        start, end = source.span
        stems = Counter(PurePosixPath(entry.filename).name for entry in wanted)
        per_byte = (end - start) / max(1, sum(entry.file_size for entry in wanted))
        for entry in wanted:
            span = start, min(end, start + per_byte * entry.file_size)
            name = f"{source.name}/{_printable(entry.filename)}"
            inner = Source(name, entry.file_size, partial(archive.open, entry), in_zip=True, span=span)
            yield from self.files(replace(inner, has_twin=stems[PurePosixPath(name).name] > 1), depth + 1)
            start = span[1]

    def _check(self, name: str, entry: zipfile.ZipInfo) -> None:
        if entry.flag_bits & 1:
            raise InputError(f"{name}: The ZIP file has a password. Unpack it first.")
        # zipfile stops these two at the stated size. Its other methods unpack a block whole, however large.
        if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise InputError(f"{name}: The ZIP file uses another compression than deflate. Unpack it first.")
        self._spend(name, entry.file_size, entry.file_size > max(_LARGE, self.growth * entry.compress_size))


def _natural(name: str) -> str:
    """So that export_10 comes after export_9: of two versions of a vote, the later one holds."""
    return re.sub("[0-9]+", lambda digits: digits[0].zfill(20), name)
