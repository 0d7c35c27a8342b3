"""Which picture belongs to which image: by key, then by path, then by file name without its extension.

The answer depends only on the names that there are, not on which came first.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple, TypeAlias
from urllib.parse import unquote

EXTENSION = re.compile(r"\.(jpe?g|jfif|png|gif|bmp|tiff?|webp|avif|heic|svg|ppm|pgm)$", re.IGNORECASE)
_URL = re.compile(r"[a-z][a-z0-9+.-]*://([^?#]*)(?:\?([^#]*))?", re.IGNORECASE)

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
        if "://" in text and (url := _URL.match(text)):
            text, query = unquote(url[1]), url[2] or ""
        *folders, file = text.replace("\\", "/").split("/")
        cut = found.start() if (found := EXTENSION.search(file)) else len(file)
        return cls(tuple(f for f in reversed(folders) if f not in ("", ".")), file[:cut], file[cut:], query)

    @property
    def group(self) -> str:
        """Only names of one group can match."""
        return self.stem.casefold()

    def forms(self) -> Iterator[tuple[Rank, object]]:
        """Ever shorter ways to say it, the most telling first. Two names match by the first that they share."""
        yield (0,), self
        for depth in range(min(len(self.folders), 20), -1, -1):
            folders = self.folders[:depth]
            yield (1, -depth, 0), (folders, self.stem, self.extension)
            yield (1, -depth, 1), (folders, self.stem)
            yield (1, -depth, 2), (folders, self.group, None)

    def could_be(self, other: "Name") -> bool:
        """Whether one may just be shorter for the other, as 7 is for images/7.jpg."""
        return (
            (self.stem, self.query) == (other.stem, other.query)
            and all(mine == theirs for mine, theirs in zip(self.folders, other.folders, strict=False))
            and len({self.extension.lower(), other.extension.lower()} - {""}) < 2
        )


class File(NamedTuple):
    picture: int
    path: str
    sha256: str


class Match(NamedTuple):
    """At most one of the two is set."""

    picture: int | None = None
    #: Why there is no telling.
    doubt: str = ""


def match(names: Sequence[Name], files: Sequence[File], idle: set[Name]) -> dict[Name, Match]:
    """Match the distinct image names and the files of one group. `idle` names take no picture from another."""
    if len(names) == len(files) == 1:
        return {names[0]: Match(files[0].picture)}
    by_form = defaultdict(list)
    for file in files:
        for _, form in Name.of(file.path).forms():
            by_form[form].append(file)
    matches = {}
    claims: dict[File, list[tuple[Rank, Name]]] = defaultdict(list)
    for name in names:
        rank, found = next((rank, by_form[form]) for rank, form in name.forms() if form in by_form)
        if any(file.sha256 != found[0].sha256 for file in found):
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
