"""Giving images the pictures that their set holds. Worked out first, and saved in a job's last transaction."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from django.db.models import Exists, OuterRef, Q

from aggregation.matches import File, Match, Name
from crowdweb.accounts.models import User
from crowdweb.accounts.projects.models import Project
from crowdweb.core.jobs.models import Job
from crowdweb.imports.models import HeldPicture, Import, State
from crowdweb.imports.pictures import targets
from crowdweb.imports.pictures.claims import Offers, Stock
from crowdweb.imports.pictures.store import hold
from crowdweb.imports.pictures.targets import Groups, Target, assign, by_group, candidates
from crowdweb.runs.refreshing import changes
from crowdweb.synsets import bulk, images
from crowdweb.synsets.features import embeddings
from crowdweb.synsets.models import AddedImage, Image
from crowdweb.votes.counting import Count


@dataclass
class Links:
    project: Project
    #: Imports that are about to show, and to be undone.
    joining: Import | None = None
    leaving: Import | None = None
    #: Image id → its match, for the images that some picture's name resembles.
    matches: dict[int, Match] = field(default_factory=dict)
    #: Image id → picture id, where that differs from what is stored.
    changes: dict[int, int | None] = field(default_factory=dict)
    #: The (upload, picture, image set) that images have claimed.
    held: set[tuple[int, int, int]] = field(default_factory=set)
    #: Synset id → the images that it gains as pictures.
    added: dict[int, list[int]] = field(default_factory=dict)
    #: The rows of `HeldPicture` that go.
    released: Q = field(default_factory=lambda: Q(pk__in=[]))

    def relink(
        self, target: Target, claimed: Offers | None = None, replaced: Mapping[int, int | None] | None = None
    ) -> Groups:
        """Match a set's pictures to its images, and give those pictures.

        An image keeps the picture that it has, unless that is gone, plainly another image's, or `replaced`:
        by the picture with that id or, with None, by its best match.
        """
        live = Q(upload__source__state=State.DONE) | Q(upload__source=self.joining.pk if self.joining else 0)
        held = HeldPicture.objects.filter(live, image_set=target.image_set)
        held = held.exclude(upload__source=self.leaving.pk if self.leaving else 0)
        rows = held.values_list("upload", "picture", "picture__path", "picture__sha256")
        stored = {(row[0], File(*row[1:])) for row in rows}
        new = {offer for offers in (claimed or {}).values() for offer in offers} - stored
        self.held |= {(upload, file.picture, target.image_set) for upload, file in new}
        files = by_group(file for _, file in sorted(stored | new))
        by_id = {file.picture: file for group in files.values() for file in group.values()}

        near = [image for image in target.images() if image.picture or image.is_near(files)]
        matches = assign(files, near)
        rivals = defaultdict(list)
        for image in near:
            for name in image.names:
                rivals[name.group].append(image)
        for image in near:
            match = matches.get(image.id, Match())
            present = by_id.get((replaced or {}).get(image.id, image.picture) or 0)
            if present and present.picture != match.picture:
                alone = assign(by_group([present]), rivals[Name.of(present.path).group])
                match = alone[image.id] if alone.get(image.id, Match()).picture else match
            self.matches[image.id] = match
            if match.picture != image.picture:
                self.changes[image.id] = match.picture
        return files

    def save(self, user: User | None) -> list[Job]:
        """Inside a transaction. Gives the counts of the synsets that gain or lose images by it."""
        HeldPicture.objects.filter(self.released).delete()
        hold(sorted(self.held))
        bulk.update(Image, "picture_id", self.changes)
        for pk, ids in sorted(self.added.items()):
            images.add(pk, ids, as_pictures=True)
        bare = bulk.among(pk for pk, picture in self.changes.items() if not picture)
        gone = AddedImage.objects.filter(image__in=bare, as_picture=True)
        changed = {*self.added, *gone.values_list("synset", flat=True)}
        gone.delete()
        if self.changes:
            embeddings.follow(self.project, user)
        return changes.recount_many(self.project, sorted(changed), user=user) if changed else []


def after_undo(source: Import, counts: Sequence[Count]) -> Links:
    """The links once an import is gone, and its synsets have these counts."""
    links, project = Links(source.project, leaving=source), source.project
    if not project.pictures.exists():
        return links
    fed = HeldPicture.objects.filter(upload__source=source).values_list("image_set", flat=True).distinct()
    before, after = targets.targets_of(project), targets.targets_after(project, counts)
    for pk in sorted({*fed, *after} & before.keys()):
        target = after.get(pk, before[pk])
        if len(target):
            links.relink(target)
        else:
            # Nothing is left of the set, so what it took waits again. The next votes may be about other images.
            same = HeldPicture.objects.filter(picture=OuterRef("picture"), upload=OuterRef("upload"))
            links.released |= Q(Exists(same.filter(image_set=None)), image_set=pk)
            links.changes |= {image.id: None for image in before[pk].images() if image.picture}
    return links


def for_images(project: Project, ids: list[int], shares: bool = False, also: Collection[int] = ()) -> Links:
    """The links once these images, which may not be counted yet, have joined their synsets. `also` are more sets."""
    links = Links(project)
    gained: dict[int, list[int]] = defaultdict(list, {pk: [] for pk in also})
    if not project.pictures.exists():
        return links
    for image_set, pk in Image.objects.filter(pk__in=bulk.among(ids)).values_list("image_set", "pk"):
        gained[image_set].append(pk)
    sets, stock = targets.targets_of(project), Stock(project)
    for pk, own in gained.items():
        new, target = np.array(own, dtype=np.int64), sets.get(pk, Target(pk))
        added = AddedImage.objects.filter(synset__image_set=pk).values_list("image", flat=True)
        old = np.setdiff1d(target.ids, new)
        target.ids = np.unique(np.concatenate([old, new, np.array(added, dtype=np.int64)]))
        claim = stock.claim(pk, candidates(new), candidates(old), len(target))
        links.relink(target, claim.offers(shares))
    return links


def after_deleting(project: Project, image_sets: Iterable[int]) -> Links:
    """The links of sets that hold fewer pictures than they did."""
    links, sets = Links(project), targets.targets_of(project)
    for pk in sets.keys() & set(image_sets):
        links.relink(sets[pk])
    return links
