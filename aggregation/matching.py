"""Which picture belongs to which image: by key, then by path, then by file name without its extension.

The answer depends only on the names that there are, not on which came first. Features are matched in the same way.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple, TypeAlias
from urllib.parse import unquote

EXTENSION = re.compile(r"\.(jpe?g|jfif|png|gif|bmp|tiff?|webp|avif|hei[cf]|hif|svg|ppm|pgm)$", re.IGNORECASE)
_URL = re.compile(r"[a-z][a-z0-9+.-]*://([^?#]*)(?:\?([^#]*))?", re.IGNORECASE)
#: Label Studio serves some files by a query: /data/local-files/?d=cats/1.jpg
_PATH_IN_QUERY = re.compile(r"/(?:data/local-files/?\?d|storage-data/uploaded/?\?filepath)=([^&#]+)")
#: It stores an uploaded "my cat.jpg" as upload/7/1a2b3c4d-my_cat.jpg
_RANDOM_PREFIXES = re.compile(r"(?:[0-9a-f]{8}-)*")
_PREFIX_LENGTH = 9
_UNSAFE = re.compile(r"[^-\w.]")

Rank: TypeAlias = tuple[int, ...]


class Name(NamedTuple):
    """A key, an address or a path, taken apart."""

    #: The innermost first.
    folders: tuple[str, ...]
    stem: str
    extension: str
    query: str = ""

    @classmethod
    def of(cls, text: str) -> "Name":
        query = ""
        if "?" in text and (served := _PATH_IN_QUERY.search(text)):
            text = unquote(served[1])
        elif "://" in text and (url := _URL.match(text)):
            text, query = unquote(url[1]), url[2] or ""
        elif text.startswith("/data/upload/"):
            text = unquote(text)
        *folders, file = text.replace("\\", "/").split("/")
        cut = found.start() if (found := EXTENSION.search(file)) else len(file)
        return cls(tuple(f for f in reversed(folders) if f not in ("", ".")), file[:cut], file[cut:], query)

    @property
    def group(self) -> str:
        """Only names of one group can match."""
        return _RANDOM_PREFIXES.sub("", _as_uploaded(self.stem), count=1)

    def forms(self) -> Iterator[tuple[Rank, object]]:
        """Ever shorter ways to say it, the most telling first. Two names match by the first that they share."""
        yield (0,), self
        for depth in range(min(len(self.folders), 20), -1, -1):
            folders = self.folders[:depth]
            yield (1, -depth, 0), (folders, self.stem, self.extension)
            yield (1, -depth, 1), (folders, self.stem)
            yield (1, -depth, 2), (folders, self.stem.casefold(), None)
        if "upload" in self.folders[:2] and _RANDOM_PREFIXES.sub("", self.stem, count=1) != self.stem:
            original = _as_uploaded(self.stem[_PREFIX_LENGTH:])
            yield (2, 0), ("uploaded", original, self.extension)
            yield (2, 1), ("uploaded", original)

    def forms_of_file(self) -> Iterator[object]:
        """A file also answers to the name that Label Studio would have given it."""
        yield from (form for rank, form in self.forms() if rank[0] < 2)
        yield "uploaded", _as_uploaded(self.stem), self.extension
        yield "uploaded", _as_uploaded(self.stem)

    def could_be(self, other: "Name") -> bool:
        """Whether one may just be shorter for the other, as 7 is for images/7.jpg."""
        return (
            (self.stem, self.query) == (other.stem, other.query)
            and all(mine == theirs for mine, theirs in zip(self.folders, other.folders, strict=False))
            and len({self.extension.lower(), other.extension.lower()} - {""}) < 2
        )


def _as_uploaded(stem: str) -> str:
    """Django's `get_valid_filename`, which Label Studio applies, without letter case."""
    return _UNSAFE.sub("", stem.replace(" ", "_")).casefold()


class File(NamedTuple):
    #: Whatever number the caller knows it by.
    picture: int
    path: str
    #: Files with the same one are copies, so either will do.
    sha256: str


class Match(NamedTuple):
    """At most one of the two is set."""

    picture: int | None = None
    #: Why there is no telling.
    doubt: str = ""


def match(names: Sequence[Name], files: Sequence[File], idle: set[Name]) -> dict[Name, Match]:
    """Match the distinct image names and the files of one group. `idle` names take no picture from another."""
    if len(names) == len(files) == 1 and names[0].stem == Name.of(files[0].path).stem:
        return {names[0]: Match(files[0].picture)}
    by_form = defaultdict(list)
    for file in files:
        for form in Name.of(file.path).forms_of_file():
            by_form[form].append(file)
    matches = {}
    claims: dict[File, list[tuple[Rank, Name]]] = defaultdict(list)
    for name in names:
        rank, found = next(
            ((rank, by_form[form]) for rank, form in name.forms() if form in by_form), ((), [])
        )
        if not found:
            matches[name] = Match()
        elif any(file.sha256 != found[0].sha256 for file in found):
            matches[name] = Match(doubt="it could be " + " or ".join(file.path for file in found[:3]))
        else:
            claims[found[0]].append((rank, name))
    for file, claimants in claims.items():
        rivals = sorted(claim for claim in claimants if claim[1] not in idle)
        for rank, name in claimants:
            rival = next((theirs for theirs, other in rivals if not name.could_be(other)), None)
            if rival is None or rank < rival:
                matches[name] = Match(file.picture)
            else:
                matches[name] = Match(doubt=f"{file.path} fits other images too" if rank == rival else "")
    return matches


def match_keys(
    keys: Iterable[str], paths: Sequence[str], locations: Mapping[str, str] | None = None
) -> dict[str, Match]:
    """Each key's match, whose `picture` is a place in `paths`. Keys that resemble no path are left out.

    `locations` gives the address that an export has beside a key. It goes first, because it names a file, where
    the key may be a row number that only looks like one.

    >>> match_keys(["7", "8"], ["photos/6.jpg", "photos/7.jpg"])
    {'7': Match(picture=1, doubt='')}
    """
    keys, locations = list(keys), locations or {}
    places = {path: place for place, path in enumerate(paths)}
    if not locations and all(key in places for key in keys):
        return {key: Match(places[key]) for key in keys}
    files: dict[str, list[File]] = defaultdict(list)
    for path, place in places.items():
        files[Name.of(path).group].append(File(place, path, path))
    names = {key: [Name.of(text) for text in (locations.get(key), key) if text] for key in keys}
    groups: dict[str, set[Name]] = defaultdict(set)
    for name in (name for spellings in names.values() for name in spellings):
        if (group := name.group) in files:
            groups[group].add(name)
    found: dict[Name, Match] = {}
    for group, members in groups.items():
        found |= match(list(members), files[group], set())
    matches = {}
    for key, spellings in names.items():
        if options := [found[name] for name in spellings if found.get(name, Match()) != Match()]:
            matches[key] = options[0]
    return matches
