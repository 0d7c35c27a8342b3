"""The pictures that were uploaded for one synset. Only its images get them, and only there."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from aggregation.matching import Match, Name
from aggregation.votes import Ints
from crowdweb.imports import assigning
from crowdweb.imports.assigning import Candidate
from crowdweb.imports.models import Import
from crowdweb.jobs.runner import JobContext
from crowdweb.synsets.models import Image, SynsetImage
from crowdweb.votes import leftovers


@dataclass
class OwnLinks:
    """What is to change in one synset's `SynsetImage` rows."""

    synset_id: int
    files: assigning.Files
    matches: dict[int, Match] = field(default_factory=dict)
    #: Image id → picture id, for all that will have one.
    pictures: dict[int, int] = field(default_factory=dict)
    #: Image id → column → new value.
    values: dict[int, dict[str, Any]] = field(default_factory=lambda: defaultdict(dict))
    #: How many images it gains.
    added: int = 0

    @property
    def changes_members(self) -> bool:
        return any("added" in values for values in self.values.values())


def work_out(
    synset_id: int, image_ids: Ints, imports: Iterable[int], locations: Mapping[int, str]
) -> OwnLinks:
    """Match these imports' pictures for the synset to its images. `locations` are not saved yet."""
    rows = SynsetImage.objects.filter(synset=synset_id).values_list("image", "added", "picture", "location")
    stored = {image: (added, picture, location) for image, added, picture, location in rows}
    members = np.union1d(image_ids, np.array([pk for pk in stored if stored[pk][0]], dtype=np.int64))
    links = OwnLinks(synset_id, assigning.files_of(imports, synset_id))
    links.pictures = {pk: picture for pk, (_, picture, _) in stored.items() if picture}
    if not (links.files or links.pictures):
        return links

    candidates = []
    for pk, key, shared in assigning.image_rows(members, "pk", "key", "location"):
        _, picture, own = stored.get(pk, (False, None, ""))
        candidates.append(Candidate(pk, key, own or locations.get(pk, shared), picture))
    assigned = assigning.assign(links.files, candidates)
    links.matches = assigned.matches
    offered = {file.picture for group in links.files.values() for file in group.values()}
    for pk, picture in assigned.changes.items():
        if picture:
            links.pictures[pk] = links.values[pk]["picture_id"] = picture
        elif links.matches[pk].doubt and links.pictures[pk] in offered:
            links.matches[pk] = Match(links.pictures[pk])  # A namesake that came later takes nothing away.
        else:
            del links.pictures[pk]
            links.values[pk]["picture_id"] = None
            if stored[pk][0] and not stored[pk][2]:
                links.values[pk]["added"] = False  # It was added as a picture, and goes with it.
    return links


def add_images(context: JobContext, source: Import, links: OwnLinks, paths: Mapping[int, str]) -> None:
    """Have every one of these pictures, by id, show an image that belongs to the synset even with no vote."""
    taken = set(links.pictures.values())
    new = {}
    for picture, path in paths.items():
        if picture not in taken and not _is_copy(links, path, taken):
            new[path] = picture
    keys = list(new)
    for start in range(0, len(keys), assigning.CHUNK):
        with context.turn():
            ids, created = Image.ensure(source.project_id, keys[start : start + assigning.CHUNK])
            leftovers.note(source.vote_source, Image, created)
        for key, pk in ids.items():
            links.matches[pk] = Match(new[key])
            links.pictures[pk] = links.values[pk]["picture_id"] = new[key]
    links.added = len(new)
    for pk, picture in links.pictures.items():
        if picture in paths:
            links.values[pk]["added"] = True


def _is_copy(links: OwnLinks, path: str, taken: set[int]) -> bool:
    """Whether an image shows the same file already, as when a folder comes again without its own name."""
    name = Name.of(path)
    group = links.files[name.group]
    return any(
        other.sha256 == group[path].sha256 and other.picture in taken and name.could_be(Name.of(other.path))
        for other in group.values()
    )
