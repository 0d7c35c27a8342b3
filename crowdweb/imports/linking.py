"""Giving a project's images their pictures. Worked out first, and saved in a job's last transaction."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from aggregation.matching import File, Match, Name, match
from aggregation.votes import Ints
from crowdweb.imports.counting import Count
from crowdweb.imports.models import Import
from crowdweb.projects.models import Project
from crowdweb.synsets import bulk
from crowdweb.synsets.models import Image, Snapshot

_CHUNK = 20_000


@dataclass
class Links:
    #: Image id → its match, for the images that some picture's name resembles.
    matches: dict[int, Match] = field(default_factory=dict)
    #: Those that differ from what is stored.
    changes: dict[int, int | None] = field(default_factory=dict)

    def save(self) -> None:
        bulk.update(Image, "picture_id", self.changes)


def image_ids(snapshot: Snapshot | None) -> Ints:
    return snapshot.arrays.read("image_index")["id"] if snapshot else np.empty(0, dtype=np.int64)


def images_by_synset(project: Project, counts: Sequence[Count]) -> list[Ints]:
    """Each synset's images, as they will be once these counts are published."""
    snapshots = {synset.pk: synset.snapshot for synset in project.synsets.visible()}
    snapshots |= {count.synset.pk: count.snapshot for count in counts}
    return [image_ids(snapshot) for snapshot in snapshots.values()]


def rows(ids: Ints, *fields: str) -> Iterator[tuple]:
    for start in range(0, len(ids), _CHUNK):
        chunk = Image.objects.filter(pk__in=bulk.among(ids[start : start + _CHUNK].tolist()))
        yield from chunk.order_by("pk").values_list(*fields)


def groups_of(ids: Ints) -> set[str]:
    return {Name.of(text).group for texts in rows(ids, "key", "location") for text in texts if text}


def work_out(
    project: Project,
    imports: Iterable[int],
    in_use: Sequence[Ints],
    groups: set[str] | None,
    locations: Mapping[int, str],
) -> Links:
    """Match the pictures of these imports, within `groups` of names if given. `locations` are not saved yet."""
    files: dict[str, dict[str, File]] = defaultdict(dict)
    held = Import.pictures.through.objects.filter(import_id__in=bulk.among(imports)).order_by(
        "import_id", "pk"
    )
    for row in held.values_list("picture", "picture__path", "picture__sha256").iterator(_CHUNK):
        group = Name.of(row[1]).group
        if groups is None or group in groups:
            files[group][row[1]] = File(*row)  # A later upload of a path replaces the earlier one.

    images = []
    for pk, key, location, picture in project.images.values_list("pk", "key", "location", "picture").iterator(
        _CHUNK
    ):
        names = [Name.of(text) for text in (key, locations.get(pk, location)) if text]
        if (picture and groups is None) or any(name.group in files for name in names):
            images.append((pk, picture, names))
    used = np.isin([pk for pk, _, _ in images], np.concatenate([*in_use, [0]]))
    active = {name for (_, _, names), counts in zip(images, used, strict=True) if counts for name in names}
    named: dict[str, set[Name]] = defaultdict(set)
    for name in (name for _, _, names in images for name in names if name.group in files):
        named[name.group].add(name)
    found: dict[Name, Match] = {}
    for group, members in named.items():
        found |= match(list(members), list(files[group].values()), members - active)

    links = Links()
    for pk, picture, names in images:
        options = [found[name] for name in names if name in found]
        # An address names a file, where a key beside it may be a row number that only looks like one.
        best = next((option for option in reversed(options) if option != Match()), Match())
        settled = groups is None or names[-1].group in groups
        if picture and not settled:
            continue
        links.matches[pk] = best
        if best.picture != picture:
            links.changes[pk] = best.picture
    return links
