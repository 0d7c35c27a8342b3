"""Which picture belongs to which image: by key, then by path, then by file name without its extension.

The answer depends only on the names that there are, not on which came first. Features are matched in the same way.
"""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple, TypeAlias
from urllib.parse import unquote

_EXTENSIONS = "jpe?g|jfif|png|gif|bmp|tiff?|webp|avif|hei[cf]|hif|svg|ppm|pgm"
EXTENSION = re.compile(rf"\.({_EXTENSIONS})$", re.IGNORECASE)
_URL = re.compile(r"[a-z][a-z0-9+.-]*://([^?#]*)(?:\?([^#]*))?", re.IGNORECASE)
#: Label Studio serves some files by a query: /data/local-files/?d=cats/1.jpg
_PATH_IN_QUERY = re.compile(r"/(?:data/local-files/?\?d|storage-data/uploaded/?\?filepath)=([^&#]+)")
#: It stores an uploaded "my cat.jpg" as upload/7/1a2b3c4d-my_cat.jpg, or as upload/my_cat_d1f0QaY.jpg
_RANDOM_PREFIXES = re.compile(r"^(?:[0-9a-f]{8}-)+")
_PREFIX_LENGTH = 9
_RANDOM_SUFFIX = re.compile(r"(.+)_(?![0-9]{7})([a-zA-Z0-9]{7})")
_RANDOM_SUFFIXES = re.compile(r"(?<=.)(?:[-_](?![0-9]{7})[a-z0-9]{7}){1,4}$")
#: What a person would have written there: in one letter case, or as words.
_WORDS = re.compile(r"[a-z0-9]+|[A-Z0-9]+|[0-9]*(?:[a-z]{2,})?(?:[A-Z][a-z]{2,})*[0-9]*")
_UNSAFE = re.compile(r"[^-\w.]")
#: Roboflow exports "my cat.jpg" as my-cat_jpg.rf.HASH.jpg
_ROBOFLOW = re.compile(rf"(?<=.)(?:(?:_(?:{_EXTENSIONS}))?\.rf\.[0-9a-z]{{16,}})+$", re.IGNORECASE)
_PUNCTUATION = re.compile(r"[\W_]+")
#: Any host and folders, a stem with no random prefix or suffix, and an extension.
_PLAIN_NAME = re.compile(
    r"(?:https?://)?(?:[-\w./]*/)?"
    rf"(?![0-9a-f]{{8}}-)([-\w]*+)(?:(?<![-_]\w{{7}})|(?<=\d{{7}}))(?:\.(?:{_EXTENSIONS}))?",
    re.IGNORECASE | re.ASCII,
)
#: Windows writes a ZIP's names in one of these, by the computer's language, and does not say which.
CODE_PAGES = (
    *("cp437", "cp720", "cp737", "cp775", "cp850", "cp852", "cp857", "cp862", "cp866", "cp874"),
    *("cp932", "cp949", "cp1250", "cp1251", "cp1252", "cp1258", "big5hkscs", "gb18030"),
)
_HALF_LETTER = "\N{BOX DRAWINGS LIGHT DIAGONAL UPPER LEFT TO LOWER RIGHT}"
#: A letter that is not ASCII, or a sign that code page 437 makes of a part of one.
_FOREIGN = re.compile(r"[^\W\0-\x7f]|[¡-£¥«¬±·»¿÷\u20a7-\u25ff]")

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
        *folders, file = unicodedata.normalize("NFC", text).replace("\\", "/").split("/")
        cut = found.start() if (found := EXTENSION.search(file)) else len(file)
        return cls(tuple(f for f in reversed(folders) if f not in ("", ".")), file[:cut], file[cut:], query)

    @property
    def group(self) -> str:
        """Only names of one group can match. It is what no tool and no code page changes in a name."""
        stem = _FOREIGN.sub("é", _ROBOFLOW.sub("", self.stem)).replace("+", " ")
        stem = _RANDOM_SUFFIXES.sub("", _RANDOM_PREFIXES.sub("", _as_uploaded(stem)))
        start, _, rest = stem.partition("é")
        return _PUNCTUATION.sub("", start) + "".join(filter(str.isdigit, rest))

    def forms(self, is_file: bool = False) -> Iterator[tuple[Rank, object]]:
        """Ever shorter ways to say it, the most telling first. Two names match by the first that they share."""
        yield (0,), self
        # An address may have + for a space.
        loose = tuple(part.replace("+", " ") for part in (self.stem.casefold(), *self.folders[:20]))
        for depth in range(len(loose) - 1, -1, -1):
            folders = self.folders[:depth]
            yield (1, -depth, 0), (folders, self.stem, self.extension)
            yield (1, -depth, 1), (folders, self.stem)
            yield (1, -depth, 2), loose[: depth + 1]
        # A name that a tool gave matches one that it could have come from, but no other that the tool gave.
        renamed = [(is_file, tool, tool(stem)) for tool, stem in self._before_renaming()]
        own = [(not is_file, tool, tool(self.stem)) for tool in (_as_uploaded, _as_exported)]
        for place, form in enumerate(renamed + own):
            # What Roboflow exports is always a JPEG.
            if form[1] is _as_uploaded:
                yield (2, place, 0), (form, self.extension)
            yield (2, place, 1), form

    def _before_renaming(self) -> Iterator[tuple[Callable[[str], str], str]]:
        """The stem without what a tool added, and how that tool cleans a name."""
        is_upload = "upload" in self.folders[:2]
        if exported := _ROBOFLOW.search(self.stem):
            yield _as_exported, self.stem[: exported.start()]
        elif is_upload and _RANDOM_PREFIXES.match(self.stem):
            yield _as_uploaded, self.stem[_PREFIX_LENGTH:]
        else:
            if is_upload:
                yield _as_uploaded, self.stem
            if (cut := _RANDOM_SUFFIX.fullmatch(self.stem)) and (is_upload or not _WORDS.fullmatch(cut[2])):
                yield _as_uploaded, cut[1]

    def could_be(self, other: "Name") -> bool:
        """Whether one may just be shorter for the other, as 7 is for images/7.jpg."""
        return (
            (self.stem, self.query) == (other.stem, other.query)
            and all(mine == theirs for mine, theirs in zip(self.folders, other.folders, strict=False))
            and len({self.extension.lower(), other.extension.lower()} - {""}) < 2
        )


def group_of(text: str) -> str:
    """`Name.of(text).group`, several times quicker for a name that no tool has changed."""
    plain = _PLAIN_NAME.fullmatch(text)
    return plain[1].replace("_", "").replace("-", "").lower() if plain else Name.of(text).group


def _as_uploaded(stem: str) -> str:
    """Django's `get_valid_filename`, which Label Studio applies, without letter case."""
    return _UNSAFE.sub("", stem.replace(" ", "_")).casefold()


def _as_exported(stem: str) -> str:
    """Roboflow turns spaces and punctuation into hyphens."""
    return _PUNCTUATION.sub("-", stem).strip("-").casefold()


def undecided(name: bytes) -> str:
    """A name in an unknown code page, as a path that still matches: in 437, as the ZIP format has it."""
    # Such a backslash is the second half of a Japanese or Chinese letter, and ends no folder's name.
    return re.sub(r"(?<=[^\0-\x7f])\\", _HALF_LETTER, name.decode("cp437"))


def _readings(path: str, letters: set[str]) -> set[Name]:
    """A path and, in case its code page was misjudged, those of its other readings that use some of `letters`."""
    texts = {path}
    if letters and not path.isascii():
        # A few Chinese and Korean names happen to be valid UTF-8, of two bytes a letter.
        for read_as in ("cp437", "utf-8") if max(path) < "\u0800" else ("cp437",):
            for encoding in ("utf-8", *CODE_PAGES):
                with suppress(UnicodeError):
                    text = path.replace(_HALF_LETTER, "\\").encode(read_as).decode(encoding)
                    if letters & (set(text) - set(path)):
                        texts.add(text)
    return set(map(Name.of, texts))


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
    letters = {c for name in names for part in (name.stem, *name.folders) if not part.isascii() for c in part}
    for file in files:
        for form in {form for name in _readings(file.path, letters) for _, form in name.forms(is_file=True)}:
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
    names = {key: [Name.of(text) for text in (locations.get(key), key) if text] for key in keys}
    groups: dict[str, set[Name]] = defaultdict(set)
    for name in (name for spellings in names.values() for name in spellings):
        groups[name.group].add(name)
    files: dict[str, list[File]] = defaultdict(list)
    for path, place in places.items():
        if (group := group_of(path)) in groups:
            files[group].append(File(place, path, path))
    found: dict[Name, Match] = {}
    for group, own in files.items():
        found |= match(list(groups[group]), own, set())
    matches = {}
    for key, spellings in names.items():
        if options := [found[name] for name in spellings if found.get(name, Match()) != Match()]:
            matches[key] = options[0]
    return matches
