"""One image under several keys: what tools add to a picture's name or address, and is no part of the image."""

import re
from collections import defaultdict
from collections.abc import Iterable

from aggregation.matches import Name
from aggregation.readers.names import is_picture

_ADDRESS = re.compile(r"([^?|]*)\?([^#|]*)(.*)", re.DOTALL)
#: The parameters that hold a signature at Amazon, Google, Azure, Alibaba, Tencent, Firebase and Supabase.
_SIGNATURE = re.compile(r"(?i)(x-(amz|goog|oss)-|q-)signature|signature|sig|token")
_SIGNING = re.compile(
    r"(?i)x-(amz|goog)-.*|x-oss-(?!process).*|q-.*|response-.*|x-id|signature|sig|(security-)?token|expires|policy"
    r"|(aws|oss)accesskeyid|googleaccessid|key-pair-id|keyname|s[vetprsi]|spr|srt|sip|sdd|sk(oid|tid|[tesv])|rsc[cdelt]"
)
#: Label Studio's eight random digits, or a UUID.
_PREFIX = re.compile(r"(?:[0-9a-f]{8}(?:(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}[-_]|-))(?=.)")
_DATE_OR_COUNTER = re.compile(r"(19|20)\d\d[01]\d[0-3]\d-|00\d{6}-")


def cleaned(keys: list[str], match_by: str | None) -> list[str]:
    """The images that these keys stand for. The very same list if nothing could change."""
    if match_by == "key" or (not match_by and "?" not in "".join(keys)):
        return keys
    images = {key: file_name(key) if match_by else unsigned(key) for key in set(keys)}
    return list(map(images.__getitem__, keys))


def unsigned(key: str) -> str:
    """An address without its signature, which changes with every export. Its other parameters stay."""
    if not (address := _ADDRESS.match(key)):
        return key
    path, query, rest = address.groups()
    parameters = [(part.partition("=")[0], part) for part in query.replace("&amp;", "&").split("&")]
    kept = "&".join(part for name, part in parameters if not _SIGNING.fullmatch(name))
    # In /picture?token=7, the token is all that tells one picture from another.
    is_signed = is_picture(path) or sum(bool(_SIGNING.fullmatch(name)) for name, _ in parameters) > 2
    is_signed |= is_picture(kept) or "signature=" in query.lower()
    if is_signed and any(_SIGNATURE.fullmatch(name) for name, _ in parameters):
        return f"{path}?{kept}{rest}" if kept else path + rest
    return key


def file_name(key: str) -> str:
    """A key without its folders and a tool's prefix. Of a key of several parts, the first is the picture."""
    picture, bar, rest = unsigned(key).partition("|")
    name = Name.of(picture)
    query = f"?{name.query}" if name.query and not name.extension else ""
    return (name.stem[_prefix_size(name) :] + name.extension + query or picture) + bar + rest


def _prefix_size(name: Name) -> int:
    prefix = _PREFIX.match(name.stem)
    is_own = "upload" not in name.folders[:2] and _DATE_OR_COUNTER.match(name.stem)
    return prefix.end() if prefix and not is_own else 0


class Namesakes:
    """Finds two keys that may be one picture, among all the files of an import."""

    def __init__(self) -> None:
        self._prefixed: dict[str, str] = {}
        #: Folder → the first worker who saw it, and whether any folder has had another.
        self._owners: dict[tuple[str, ...], str] = {}
        self._is_shared = False
        self._named: dict[str, set[tuple[str, str]]] = defaultdict(set)

    def by_prefix(self, keys: list[str]) -> tuple[str, str] | None:
        """A picture gets another random prefix each time that it is uploaded."""
        if not any(_PREFIX.search(key) for key in keys[:: 1 + len(keys) // 20]):
            return None
        for key in dict.fromkeys(keys):
            name = Name.of(key.partition("|")[0])
            has_prefix = name.extension and _prefix_size(name)
            if has_prefix and (other := self._prefixed.setdefault(file_name(key), key)) != key:
                return other, key
        return None

    def by_folder(self, votes: Iterable[tuple[str, str]]) -> tuple[str, str] | None:
        """People who each labelled a copy of their own have the same names, in folders that no one else saw."""
        for key, worker in votes:
            if ("/" in key or "\\" in key) and is_picture(key):
                self._is_shared |= self._owners.setdefault(Name.of(key).folders, worker) != worker
                if self._is_shared:
                    return None
                self._named[file_name(key)].add((worker, key))
        twins = [own for own in self._named.values() if len({key for _, key in own}) > 1]
        # Where one worker saw both, folders tell pictures apart. One name in two folders is chance.
        if not self._is_shared and len(twins) > 1 and all(len(dict(own)) == len(own) for own in twins):
            return min(key for _, key in twins[0]), max(key for _, key in twins[0])
        return None
