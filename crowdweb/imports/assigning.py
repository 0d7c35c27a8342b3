"""Matching the pictures that some imports hold to some images, by `aggregation.matching`."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from aggregation.matching import File, Match, Name, match
from aggregation.votes import Ints
from crowdweb.imports.models import Import
from crowdweb.synsets import bulk
from crowdweb.synsets.models import Image

CHUNK = 20_000
#: By `Name.group`, then by path.
Files = dict[str, dict[str, File]]


class Candidate(NamedTuple):
    """An image, and the picture that it has now."""

    id: int
    key: str
    location: str
    picture: int | None


@dataclass
class Assigned:
    #: Image id → its match, for the images that some picture's name resembles.
    matches: dict[int, Match] = field(default_factory=dict)
    #: Image id → picture id, where that differs from what is stored.
    changes: dict[int, int | None] = field(default_factory=dict)
    #: Those of the changed images that had another picture.
    replaced: list[int] = field(default_factory=list)


def image_rows(ids: Ints, *fields: str) -> Iterator[tuple]:
    ids = np.sort(ids)
    for start in range(0, len(ids), CHUNK):
        chunk = Image.objects.filter(pk__in=bulk.among(ids[start : start + CHUNK].tolist()))
        yield from chunk.order_by("pk").values_list(*fields)


def files_of(imports: Iterable[int], synset_id: int | None, groups: set[str] | None = None) -> Files:
    """These imports' pictures for one synset, or for the whole project, within `groups` of names if given."""
    held = Import.pictures.through.objects.filter(
        import_id__in=bulk.among(imports), picture__synset=synset_id
    )
    files: Files = defaultdict(dict)
    for row in held.order_by("import_id", "pk").values_list("picture", "picture__path", "picture__sha256"):
        group = Name.of(row[1]).group
        if groups is None or group in groups:
            files[group][row[1]] = File(*row)  # A later upload of a path replaces the earlier one.
    return files


def assign(
    files: Files, candidates: Iterable[Candidate], in_use: Ints | None = None, groups: set[str] | None = None
) -> Assigned:
    """`groups` are those that `files` was limited to. An image not `in_use` takes no picture from one that is."""
    images = []
    for pk, key, location, picture in candidates:
        names = [Name.of(text) for text in (key, location) if text]
        if (picture and groups is None) or any(name.group in files for name in names):
            images.append((pk, picture, names))
    ids = [pk for pk, _, _ in images]
    used = np.isin(ids, ids if in_use is None else in_use)
    active = {name for (_, _, names), counts in zip(images, used, strict=True) if counts for name in names}
    named: dict[str, set[Name]] = defaultdict(set)
    for name in (name for _, _, names in images for name in names):
        if (group := name.group) in files:
            named[group].add(name)
    found: dict[Name, Match] = {}
    for group, members in named.items():
        found |= match(list(members), list(files[group].values()), members - active)

    assigned = Assigned()
    for pk, picture, names in images:
        options = [found[name] for name in names if name in found]
        # An address names a file, where a key beside it may be a row number that only looks like one.
        best = next((option for option in reversed(options) if option != Match()), Match())
        settled = groups is None or names[-1].group in groups
        if picture and not settled:
            continue
        assigned.matches[pk] = best
        if best.picture != picture:
            assigned.changes[pk] = best.picture
            assigned.replaced += [pk] if picture else []
    return assigned
