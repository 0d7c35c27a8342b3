"""Which image set a file's votes are about, where that is still open: their synsets have no images yet."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import count

from django.db.models import Q
from django.utils import timezone

from aggregation import InputError
from aggregation.pixels import Entry
from aggregation.readers import Batch, quoted
from crowdweb.accounts.projects.models import Project
from crowdweb.imports.models import Import, Upload
from crowdweb.imports.pictures.claims import Claim, Stock
from crowdweb.imports.pictures.targets import Candidate, Groups, assign, by_group, numbered
from crowdweb.synsets import bulk, images
from crowdweb.synsets.models import Synset
from crowdweb.synsets.models.images import WEB_ADDRESS
from crowdweb.votes import ledger
from crowdweb.votes.staging import Staging, name_one_file

#: A file's home is chosen by so many of its first images and synsets.
_IMAGES, _SYNSETS = 5000, 200
#: In `Import.changes`: synset id → the image set that it had.
_MOVED = "moved"


@dataclass(eq=False)
class Home:
    """The image set of some files' synsets."""

    upload: Upload
    #: None for a new one, until votes are staged.
    image_set: int | None
    #: Of the synsets.
    names: list[str]
    #: Of the files of votes, as their uploads call them.
    files: list[str]
    #: The images that the first votes name.
    first: list[Candidate]
    #: Synsets with no images, which give up the set that they have for it.
    moving: list[Synset] = field(default_factory=list)
    #: If its synsets have no images yet, what the first ones get of the stored pictures.
    claim: Claim | None = None

    def begin(self, staging: Staging, source: Import) -> None:
        """Inside a transaction, before a file's votes are staged."""
        staging.next_file(self.image_set)
        if self.moving:
            self.image_set = staging.image_set()
            _move(self.moving, self.image_set)
            source.changes.setdefault(_MOVED, {}).update({str(s.pk): s.image_set_id for s in self.moving})
            Import.objects.filter(pk=source.pk).update(changes=source.changes)

    def end(self) -> None:
        """Inside the transaction that shows the votes. What experts said of the other set's images no longer holds."""
        for synset in self.moving:
            stray = synset.expert_labels.filter(undone=None).exclude(image__image_set=self.image_set or 0)
            ids = list(stray.values_list("image", flat=True))
            stray.update(undone=timezone.now())
            synset.verdicts.filter(image__in=bulk.among(ids)).delete()
            synset.key_images.exclude(image__image_set=self.image_set or 0).delete()


class Homes:
    """For one import, whose files come to it in turn."""

    def __init__(self, project: Project, pictures: Iterable[Entry] = ()) -> None:
        """`pictures` are those that the import brings."""
        self.project, self._pictures = project, pictures
        self.chosen: list[Home] = []
        self._ids = count(-1, -1)

    @cached_property
    def stock(self) -> Stock:
        return Stock(self.project)

    @cached_property
    def _own_pictures(self) -> Groups:
        return by_group(numbered(self._pictures))

    def choose(self, upload: Upload, file: str, default: str, first: Batch) -> Home:
        """`default` names the synset of the votes that name none."""
        names = list(dict.fromkeys(name or default for name in first.synset))[:_SYNSETS]
        keys = list(dict.fromkeys(first.image))[:_IMAGES]
        sample = [Candidate(next(self._ids), key, first.pictures.get(key, "")) for key in keys]
        if home := next((home for home in self.chosen if not set(home.names).isdisjoint(names)), None):
            seen = {image.key for image in home.first}
            home.names += [name for name in names if name not in home.names]
            home.first += [image for image in sample if image.key not in seen][: max(0, _IMAGES - len(seen))]
            home.files.append(file)
            return home

        found = self.project.synsets.asked().filter(Q(key__in=names) | Q(name__in=names))
        synsets = list(found.select_related("snapshot").order_by("pk"))
        home = Home(upload, None, names, [file], sample)
        stated = self._stated(upload)
        if settled := next(filter(_has_images, synsets), None):
            home.image_set = settled.image_set_id
            if stated not in (None, home.image_set):
                problem = f"The synset {quoted(settled)} has images of its own, so images_of cannot apply."
                raise InputError(f"{file}: {problem}")
        else:
            home.image_set = stated or self._for_new(home, synsets)
            if all(one.image_set_id != home.image_set for one in synsets):
                home.moving = synsets
        self.chosen.append(home)
        return home

    def _stated(self, upload: Upload) -> int | None:
        if not (name := upload.mapping.get("images_of")):
            return None
        if not (synset := self.project.synsets.visible().named(name).first()):
            raise InputError(f"{upload.name}: images_of names {quoted(name)}, and there is no such synset.")
        return synset.image_set_id

    def _for_new(self, home: Home, synsets: list[Synset]) -> int | None:
        """Another synset's set if they are the same images, else the one that these `synsets` had, if any."""
        on_clash = home.upload.mapping.get("on_clash")
        own = synsets[0].image_set_id if synsets else None
        others = self.project.synsets.visible().asked().exclude(pk__in=[one.pk for one in synsets])
        unshared = None if own and others.filter(image_set=own).exists() else own
        are_addresses = not synsets and all(WEB_ADDRESS.match(image.key) for image in home.first)
        brought = assign(self._own_pictures, home.first)
        lacking = [image for image in home.first if image.id not in brought]
        home.claim = self.stock.claim(unshared, lacking, [], len(home.first))
        if on_clash == "apart":
            return unshared
        if on_clash == "share" and home.claim.used:
            return home.claim.shared_set(home.files[0])
        # Where the votes bring pictures, or some wait for them, "share" is said of those.
        means_keys = on_clash == "share" and not (brought or home.claim.unsure)
        if (means_keys or are_addresses) and (same := self._with_most_keys(home.first)):
            return same
        if on_clash != "share":
            home.claim.check(home.files[0])
        return own

    def _with_most_keys(self, first: list[Candidate]) -> int | None:
        """Of the sets that give none of these keys another address."""
        given = {image.key: image.location for image in first}
        common: Counter[int] = Counter()
        differing = set()
        for image in images.with_keys(self.project.pk, given):
            common[image.image_set_id] += 1
            if image.location and given[image.key] and not name_one_file(image.location, given[image.key]):
                differing.add(image.image_set_id)
        return next((pk for pk, _ in common.most_common() if pk not in differing), None)


def move_back(source: Import) -> None:
    """Inside a transaction, for an import that failed: its synsets get the sets that they gave up."""
    before = source.changes.get(_MOVED, {})
    sets = source.project.image_sets.in_bulk(set(before.values()))
    for synset in Synset.objects.filter(pk__in=bulk.among(map(int, before))):
        if (image_set := before[str(synset.pk)]) in sets and not _has_images(synset):
            _move([synset], image_set)


def leave(source: Import) -> None:
    """Inside the transaction that undoes it: synsets that only it had made about other synsets' images part from those.

    Where an expert has labelled such images they stay, so that the labels can return with the votes.
    """
    own: dict[int, list[Synset]] = defaultdict(list)
    shared = source.project.synsets.visible().asked().exclude(imports=source).values("image_set")
    for synset in source.synsets.filter(image_set__in=shared).select_related("snapshot"):
        own[synset.image_set_id].append(synset)
    for synsets in own.values():
        if not any(_has_images(one) or one.expert_labels.filter(undone=None).exists() for one in synsets):
            _move(synsets, source.project.image_sets.create().pk)


def _move(synsets: Sequence[Synset], image_set: int) -> None:
    ids = bulk.among(synset.pk for synset in synsets)
    Synset.objects.filter(Q(pk__in=ids) | Q(question__in=ids)).update(image_set=image_set)


def _has_images(synset: Synset) -> bool:
    """Also one that is hidden, because all its votes are rejected, or that an answer is just now reaching."""
    is_counted = bool(synset.snapshot and synset.snapshot.image_count)
    return is_counted or ledger.visible(synset).exists() or synset.added_images.exists()
