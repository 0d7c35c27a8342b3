"""The images that pictures may be for, and which picture each of them matches by `aggregation.matches`."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

import numpy as np

from aggregation.matches import File, Match, Name, match
from aggregation.pixels import Entry
from aggregation.votes import Ints
from crowdweb.accounts.projects.models import Project
from crowdweb.synsets import bulk
from crowdweb.synsets.images import by_synset
from crowdweb.synsets.models import Image, Snapshot, Synset
from crowdweb.synsets.models.images import WEB_ADDRESS
from crowdweb.votes.counting import Count

CHUNK = 20_000
NONE = np.empty(0, dtype=np.int64)
#: Picture files by `Name.group`, then by path.
Groups: TypeAlias = dict[str, dict[str, File]]


class Candidate(NamedTuple):
    """An image, and the picture that it has now. One that is not stored yet has an id below 0."""

    id: int
    key: str
    location: str = ""
    picture: int | None = None

    @property
    def names(self) -> list[Name]:
        """The address first: it names a file, where a key beside it may be a row number that looks like one."""
        return [Name.of(text) for text in (self.location, self.key) if text]

    @property
    def address(self) -> str:
        return next((text for text in (self.location, self.key) if WEB_ADDRESS.match(text)), "")

    def is_near(self, groups: Collection[str]) -> bool:
        """Whether a file of these groups could match it."""
        return any(name.group in groups for name in self.names)


def candidates(ids: Ints | Sequence[int]) -> Iterator[Candidate]:
    for some in bulk.pieces(np.sort(ids), CHUNK):
        chunk = Image.objects.filter(pk__in=bulk.among(some.tolist()))
        yield from map(Candidate._make, chunk.order_by("pk").values_list("pk", "key", "location", "picture"))


@dataclass(eq=False)
class Target:
    """An image set that pictures may be for."""

    #: In a preview, a new set has an id below 0.
    image_set: int
    #: Of its synsets.
    names: list[str] = field(default_factory=list)
    ids: Ints = field(default_factory=NONE.copy)
    #: In a preview, the images that are not stored yet.
    coming: list[Candidate] = field(default_factory=list)
    #: The files of votes about it that came with the pictures.
    files: list[str] = field(default_factory=list)
    #: Image id → an address that is not saved yet.
    locations: dict[int, str] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.ids) + len(self.coming)

    def images(self) -> Iterable[Candidate]:
        for image in candidates(self.ids):
            yield image._replace(location=self.locations[image.id]) if image.id in self.locations else image
        yield from self.coming


def targets_of(project: Project) -> dict[int, Target]:
    """By id, the sets that a visible synset is about."""
    return _by_set(by_synset(project.synsets.all()))


def targets_after(project: Project, counts: Sequence[Count]) -> dict[int, Target]:
    """The sets of these counts' synsets, as they will be once the counts are published."""
    sets = bulk.among({count.synset.image_set_id for count in counts})
    synsets = by_synset(project.synsets.filter(image_set__in=sets))
    return _by_set(synsets | {count.synset: image_ids(count.snapshot) for count in counts})


def image_ids(snapshot: Snapshot | None) -> Ints:
    return snapshot.arrays.read("image_index")["id"] if snapshot else NONE


def _by_set(synsets: dict[Synset, Ints]) -> dict[int, Target]:
    sets: dict[int, list[Synset]] = defaultdict(list)
    for synset in synsets:
        sets[synset.image_set_id].append(synset)
    return {
        pk: Target(pk, [one.name for one in own], np.unique(np.concatenate([synsets[one] for one in own])))
        for pk, own in sets.items()
    }


def numbered(entries: Iterable[Entry]) -> Iterator[File]:
    """Files that are not stored yet go by their place, from 1. None is known to be a copy of another."""
    return (File(number, entry.path, entry.path) for number, entry in enumerate(entries, 1))


def by_group(files: Iterable[File]) -> Groups:
    """A later file of a path replaces an earlier one."""
    groups: Groups = defaultdict(dict)
    for file in files:
        groups[Name.of(file.path).group][file.path] = file
    return dict(groups)


def assign(files: Groups, images: Iterable[Candidate]) -> dict[int, Match]:
    """By image id, for those that get a picture or could be given several."""
    names = {image.id: image.names for image in images}
    named: dict[str, set[Name]] = defaultdict(set)
    for name in (name for own in names.values() for name in own):
        if (group := name.group) in files:
            named[group].add(name)
    found: dict[Name, Match] = {}
    for group, members in named.items():
        found |= match(list(members), list(files[group].values()), set())
    telling = {name: one for name, one in found.items() if one != Match()}
    options = {pk: [telling[name] for name in own if name in telling] for pk, own in names.items()}
    return {pk: matches[0] for pk, matches in options.items() if matches}
