"""The files of a data set, in a folder or a ZIP, and which picture a name in one of them means."""

import codecs
import os
import posixpath
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from pathlib import Path

from aggregation.errors import InputError
from aggregation.matches import EXTENSION, match_keys
from aggregation.pixels import archives
from aggregation.pixels.archives import Entry
from aggregation.readers import Limits
from aggregation.readers.containers import Source, is_litter, printable, refusing
from aggregation.readers.contract import quoted
from aggregation.readers.encodings import Text

_SPLITS = {
    name: re.compile(rf"(?<![a-z])({words})(set|data)?(?![a-z])")
    for name, words in (
        ("train", "train(ing|val)?"),
        ("validation", "val(id(ation)?)?|dev"),
        ("test", "test(ing)?|eval(uation)?"),
    )
}
_OUTSIDE = re.compile(r"^/|^[A-Za-z]:|(^|/)\.\.(/|$)")


def as_key(path: str) -> str:
    """macOS writes an accent apart from its letter, and a folder's names may be in no encoding at all."""
    is_plain = path.isascii() and path.isprintable()
    return (path if is_plain else unicodedata.normalize("NFC", printable(path))).strip()


@lru_cache(maxsize=4096)
def split_named(name: str) -> str:
    """The split that a name such as "valid", "seg_train" or "instances_val2017.json" stands for, or ""."""
    found = [split for split, words in _SPLITS.items() if words.search(name.lower())]
    return found[0] if len(found) == 1 else ""


def split_in(names: Iterable[str]) -> str:
    """Of the first of these names that stands for one."""
    return next(filter(None, map(split_named, names)), "")


@dataclass
class Files:
    #: What messages call the data set.
    name: str
    #: Of every file, sorted, and of the folders that hold nothing.
    paths: list[str]
    empty_folders: list[str]
    entry: Callable[[str], Entry]
    #: The file of labels, if the user named that and not its folder.
    named: str = ""
    #: The folder that the paths start from, unless they are in a ZIP.
    root: Path | None = None
    #: The pictures that files of labels have named.
    located: set[str] = field(default_factory=set)

    @cached_property
    def pictures(self) -> list[str]:
        return [path for path in self.paths if EXTENSION.search(path) and not is_litter(path)]

    @cached_property
    def others(self) -> list[str]:
        return [path for path in self.paths if not (EXTENSION.search(path) or is_litter(path))]

    def with_ending(self, *endings: str) -> list[str]:
        return [path for path in self.others if path.lower().endswith(endings)]

    def source(self, path: str) -> Source:
        entry = self.entry(path)
        return Source(as_key(path), entry.size, entry.open, is_workbook=path.lower().endswith(".xlsx"))

    def read(self, path: str) -> bytes:
        source = self.source(path)
        if source.size > (limit := Limits.from_environment().file_bytes):
            raise source.error(f"It is larger than the limit of {limit:,} bytes, CROWDWEB_MAX_UPLOAD_BYTES.")
        return source.head(source.size)

    def text(self, path: str, encoding: str | None = None) -> tuple[str, str]:
        """A file's exact text, with its line ends and byte-order mark, and the encoding that restores its bytes."""
        data = self.read(path)
        if not encoding and data.isascii() and b"\0" not in data:
            return data.decode(), "utf-8"
        encoding = Text(self.source(path), encoding).encoding.removesuffix("-sig")
        if encoding in ("utf-16", "utf-32"):
            encoding += "-le" if data.startswith(codecs.BOM_UTF16_LE) else "-be"
        with refusing((UnicodeError,), as_key(path), f"The text is not valid {encoding} ({{}})."):
            return data.decode(encoding), encoding

    def lines(self, path: str) -> list[str]:
        return [line.strip() for line in self.text(path)[0].lstrip("\ufeff").rstrip().splitlines()]

    def documents(self, *endings: str) -> list[str]:
        """Without those that have a picture's name: each describes that picture alone, and there may be a million."""
        stems = {posixpath.splitext(path)[0] for path in self.pictures}
        return [path for path in self.with_ending(*endings) if posixpath.splitext(path)[0] not in stems]

    def locate(self, names: Sequence[str], file: str) -> dict[str, str]:
        """The path of the picture that `file` means by each name, for those that are here."""
        folder, stem = posixpath.split(posixpath.splitext(file)[0])
        above, subset = posixpath.dirname(folder), stem.rpartition("_")[2]
        homes = [
            posixpath.join(*parts)
            for base in (folder, above)
            for parts in ((base, stem), (base, subset), (base, "images", subset), (base, "images"), (base,))
        ]
        # Beside the file first, as Hugging Face and Roboflow have it.
        homes = [home for home in dict.fromkeys([folder, *homes, ""]) if as_key(home) in self._folders]
        found = {}
        for name in names:
            own = name.replace("\\", "/")
            options = (as_key(posixpath.normpath(posixpath.join(home, own))) for home in homes)
            if path := next(filter(None, map(self._by_key.get, options)), None):
                found[name] = path
        if (rest := [name for name in dict.fromkeys(names) if name not in found]) and self.pictures:
            split, taken = self.split_of(file), set(found.values())
            near = [path for path in self.pictures if split and self.split_above(path) == split]
            near = [path for path in near or self.pictures if path not in taken]
            for name, match in match_keys(rest, near).items():
                if match.picture is None:
                    problem = f"There is no telling the picture of {quoted(name)}: {match.doubt}."
                    raise InputError(f"{as_key(file)}: {problem} Give its whole path.")
                found[name] = near[match.picture]
        self.located.update(found.values())
        return found

    def split_of(self, path: str) -> str:
        """By its folders and its name. A folder around the whole data set says nothing."""
        return split_in(path.removeprefix(self._wrapper).split("/"))

    def split_above(self, picture: str) -> str:
        """By its folders alone: a picture may be called test.jpg."""
        return self.split_of(posixpath.dirname(picture))

    @cached_property
    def _wrapper(self) -> str:
        common = os.path.commonprefix([*self.pictures, *self.others])  # noqa: RUF071
        return common[: common.rfind("/") + 1]

    @cached_property
    def _by_key(self) -> dict[str, str]:
        return {as_key(path): path for path in self.pictures}

    @cached_property
    def _folders(self) -> set[str]:
        """Those that have pictures in or below them."""
        own = {posixpath.dirname(key) for key in self._by_key}
        return {"/".join(path.split("/")[:depth]) for path in own for depth in range(path.count("/") + 2)}


@contextmanager
def opened(path: Path, name: str | None) -> Iterator[Files]:
    called = name or os.fspath(path)
    if not path.exists():
        raise InputError(f"{called}: No such file or folder.")
    if path.is_dir():
        yield _in_folder(path, called)
        return
    with path.open("rb") as stream:
        is_zip = stream.read(2) == b"PK" and not called.lower().endswith(".xlsx")
    if is_zip:
        with archives.in_zip(path, called) as entries:
            yield _in_zip(entries, called)
    elif name:
        own = posixpath.basename(name.replace("\\", "/"))
        yield Files(name, [own], [], lambda _: Entry.of(path, own), own)
    else:
        # COCO keeps its files in a folder beside the pictures'.
        folder = Path(os.path.abspath(path)).parent  # noqa: PTH100
        root = folder.parent if folder.name.lower() == "annotations" else folder
        files = _in_folder(root, called, skips_errors=True)
        files.named = (folder / path.name).relative_to(root).as_posix()
        yield files


def _in_zip(entries: list[Entry], name: str) -> Files:
    by_path: dict[str, Entry] = {}
    for entry in entries:
        path = re.sub(r"(?<![^/])\.?/", "", entry.path)
        if _OUTSIDE.search(entry.path):
            raise InputError(f"{name}: The path {quoted(entry.path)} leads out of the data set.")
        if by_path.setdefault(path, entry) is not entry and not path.endswith("/"):
            raise InputError(f"{name}: It holds two files with the path {quoted(path)}.")
    by_path.pop("", None)
    filled = {path[: cut.end()] for path in by_path for cut in re.finditer("/(?=.)", path)}
    empty = sorted(path[:-1] for path in by_path if path.endswith("/") and path not in filled)
    return Files(name, sorted(path for path in by_path if not path.endswith("/")), empty, by_path.__getitem__)


def _in_folder(root: Path, name: str, skips_errors: bool = False) -> Files:
    """Links are followed, as data sets are often put together from them."""
    paths, empty = [], []

    def walk(folder: str, above: frozenset[Path]) -> None:
        if (real := (root / folder).resolve()) in above:
            return
        try:
            with os.scandir(root / folder) as listing:
                entries = list(listing)
        except OSError:
            if skips_errors:
                return
            raise
        empty.extend([folder[:-1]] * bool(folder and not entries))
        for entry in entries:
            if entry.is_file():
                paths.append(folder + entry.name)
            elif entry.is_dir() and not (skips_errors and entry.name.startswith(".")):
                walk(f"{folder}{entry.name}/", above | {real})

    walk("", frozenset())
    return Files(name, sorted(paths), sorted(empty), lambda path: Entry.of(root / path, path), root=root)
