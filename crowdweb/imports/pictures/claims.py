"""Which stored pictures new images get.

They take those that were uploaded for no synset and that no other shows, and those of an image with the same
address. Whether they are the same as other synsets' images is for a person to say.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from django.db.models import Exists, OuterRef

from aggregation.matches import File, Match, Name
from aggregation.readers import NeedsChoice, quoted
from crowdweb.accounts.projects.models import Project
from crowdweb.core.templatetags.pages import counted
from crowdweb.imports.models import HeldPicture, State, Upload
from crowdweb.imports.pictures.targets import CHUNK, Candidate, assign, by_group
from crowdweb.imports.questions import ask_with, listed, option, tile_of
from crowdweb.synsets import bulk
from crowdweb.synsets.images import fits
from crowdweb.synsets.models import Image, Synset
from crowdweb.votes.staging import name_one_file

#: Image id → the files that it gets, each with its upload's id. Of several, the matching rule picks one or none.
Offers = dict[int, list[tuple[int, File]]]
#: Upload → images, each with its picture there, or with all that it could be.
_Matches = dict[int, list[tuple[Candidate, list[File]]]]
_ABOUT = "These votes are about:"
#: How far an upload's waiting pictures are trusted: they fit few keys, or many, or the set has some of them already.
_DOUBTED, _FITTING, _KNOWN = range(3)


@dataclass
class Claim:
    taken: Offers = field(default_factory=dict)
    #: What they get too, if a person says that they are the same images.
    if_shared: Offers = field(default_factory=dict)
    #: Image set → the images that would show its pictures, each with the one that it would show.
    used: dict[int, list[Candidate]] = field(default_factory=lambda: defaultdict(list))
    #: Upload → likewise, for waiting pictures that match only a few keys, or whose place another upload's claim too.
    unsure: dict[int, list[Candidate]] = field(default_factory=lambda: defaultdict(list))

    def offers(self, shares: bool) -> Offers:
        return self.if_shared | self.taken if shares else self.taken

    def check(self, file: str) -> None:
        """Raise the question, if there is one."""
        if self.used:
            raise self._ask_if_same(file)
        if self.unsure:
            raise self._ask_if_theirs(file)

    def shared_set(self, file: str) -> int:
        """The set of which they are said to be the same images."""
        if self._sets_differ():
            raise self._ask_if_same(file)
        return max(self.used, key=lambda pk: len(self.used[pk]))

    def _sets_differ(self) -> bool:
        pairs = {(image.id, image.picture) for images in self.used.values() for image in images}
        return len(pairs) > len({image for image, _ in pairs})

    def _ask_if_same(self, file: str) -> NeedsChoice:
        sets, differ = sorted(self.used, key=lambda pk: -len(self.used[pk]))[:6], self._sets_differ()
        shown = Synset.objects.filter(image_set__in=sets).exclude(snapshot=None).order_by("-pk")
        names = dict(shown.values_list("image_set", "name"))
        keys = {image.key for pk in sets for image in self.used[pk]}
        synsets = listed([names[pk] for pk in sets])
        problem = f"The synsets {synsets} have" if sets[1:] else f"The synset {synsets} has"
        problem += f" pictures for {counted(len(keys), 'key')} of these votes, such as {quoted(min(keys))}."
        options = []
        for pk in sets if differ else sets[:1]:
            answer = {"images_of": names[pk]} if differ else {"on_clash": "share"}
            tiles = map(tile_of, self.used[pk])
            options.append(option(f"The same images as {quoted(names[pk])}", _ABOUT, tiles, **answer))
        apart = option(
            "Different images", "Keep them apart. They get pictures of their own.", on_clash="apart"
        )
        advice = 'Or name the synset whose images they are with --images-of ("images_of").' * differ
        return ask_with(file, problem, [*options, apart], advice)

    def _ask_if_theirs(self, file: str) -> NeedsChoice:
        names = list(Upload.objects.filter(pk__in=bulk.among(self.unsure)).values_list("name", flat=True))
        images = self.unsure[max(self.unsure)]
        keys = f"{counted(len(images), 'key')} of these votes, such as {quoted(images[0].key)}"
        options = [
            option(f"Those of {quoted(names[-1])}", _ABOUT, map(tile_of, images), on_clash="share"),
            option("Other pictures", "Upload those for this synset afterwards.", on_clash="apart"),
        ]
        fit = "each fits" if names[1:] else "fit only"
        problem = f"The pictures of {listed(names)} are waiting for votes, and {fit} {keys}."
        return ask_with(file, problem, options, heading="Which pictures are these votes about?")


class Stock:
    """The pictures that a project's imports hold."""

    def __init__(self, project: Project) -> None:
        #: By `Name.group`, upload and path.
        self.files: dict[str, dict[int, dict[str, File]]] = defaultdict(lambda: defaultdict(dict))
        self.sizes: Counter[int] = Counter()
        #: The (upload, picture) pairs that any votes may take, and the (upload, image set) pairs that have met.
        self.offered: set[tuple[int, int]] = set()
        self.feeds: set[tuple[int, int | None]] = set()
        held = HeldPicture.objects.filter(upload__source__project=project, upload__source__state=State.DONE)
        columns = "upload", "image_set", "picture", "picture__path", "picture__sha256"
        for upload, image_set, *row in held.values_list(*columns).iterator(CHUNK):
            file = File(*row)
            own = self.files[Name.of(file.path).group][upload]
            self.sizes[upload] += file.path not in own
            own[file.path] = file
            if image_set:
                self.feeds.add((upload, image_set))
            else:
                self.offered.add((upload, file.picture))

    def claim(self, own: int | None, new: Iterable[Candidate], old: Iterable[Candidate], size: int) -> Claim:
        """For the `new` images of the set `own`, which has `size` with them. With no set, it is a new one."""
        claim, new = Claim(), list(new)
        found = self._matches(image for image in new if not image.picture) if self.sizes else {}
        if not found:
            return claim
        # An upload that fits the set's older images, and gave them nothing, was kept apart from them.
        old = list(old)
        apart = {pk for pk in self._matches(old) if (pk, own) not in self.feeds}
        pictures = {file.picture for matched in found.values() for _, files in matched for file in files}
        showing = _showing(pictures, own)
        free: _Matches = defaultdict(list)
        used: dict[int, list[tuple[Candidate, File, int]]] = defaultdict(list)
        for upload in sorted(found.keys() - apart):
            for image, files in found[upload]:
                others = [(file, *other) for file in files for other in showing.get(file.picture, ())]
                same = [file for file, _, other in others if other.address == image.address]
                if same and image.address:
                    claim.taken[image.id] = [(upload, same[0])]
                elif others:
                    used[upload] += [(image, f, pk) for f, pk, other in others if _may_be(image, other, f)]
                elif (upload, own) in self.feeds or (upload, files[0].picture) in self.offered:
                    free[upload].append((image, files))

        trust = {}
        for upload, matched in free.items():
            is_fitting = not used.get(upload) and fits(len(matched), self.sizes[upload], size)
            trust[upload] = _KNOWN if (upload, own) in self.feeds else _FITTING if is_fitting else _DOUBTED
        _claim_free(claim, free, trust)
        for upload, shared in used.items():
            for image, file, pk in shared:
                if (upload, own) in self.feeds:  # Its keys are known to be this upload's.
                    if (upload, file.picture) in self.offered:
                        claim.taken.setdefault(image.id, [(upload, file)])
                elif image.id not in claim.taken:
                    claim.if_shared[image.id] = [(upload, file)]
                    claim.used[pk].append(image._replace(picture=file.picture))
        # A new set most of whose images have their pictures is no other's, though a few are missing.
        return Claim(claim.taken) if not old and 2 * (len(new) - len(claim.taken)) < size else claim

    def waiting_at(self, paths: Sequence[str]) -> dict[str, File]:
        """By path, the pictures that still wait for votes and could be taken for the file at that path."""
        found = {}
        for path in paths:
            name = Name.of(path)
            for upload, files in self.files.get(name.group, {}).items():
                for file in files.values():
                    if (upload, file.picture) in self.offered and name.could_be(Name.of(file.path)):
                        found[path] = file
        shown = _showing({file.picture for file in found.values()}, None)
        return {path: file for path, file in found.items() if file.picture not in shown}

    def _matches(self, images: Iterable[Candidate]) -> _Matches:
        near: dict[int, dict[Candidate, list[str]]] = defaultdict(lambda: defaultdict(list))
        for image in images:
            for group in (name.group for name in image.names):
                for upload in self.files.get(group, ()):
                    near[upload][image].append(group)
        found = defaultdict(list)
        for upload, groups in near.items():
            files = {group: self.files[group][upload] for own in groups.values() for group in own}
            matches = assign(files, groups)
            for image, own in groups.items():
                if match := matches.get(image.id):
                    could_be = [file for group in own for file in files[group].values()]
                    found[upload].append((image, [f for f in could_be if match.picture in (None, f.picture)]))
        return found


def _claim_free(claim: Claim, free: _Matches, trust: dict[int, int]) -> None:
    """Of the pictures that no other set shows, each image gets those of the latest upload that is trusted most."""
    options = defaultdict(list)
    for upload, matched in free.items():
        for image, files in matched:
            options[image.id].append((upload, image, files))
    for pk, offers in options.items():
        best = max(trust[upload] for upload, _, _ in offers)
        offers = [offer for offer in offers if trust[offer[0]] == best]
        upload, _, files = offers[-1]
        is_sure = best == _KNOWN or (best == _FITTING and len({own[0].sha256 for _, _, own in offers}) == 1)
        (claim.taken if is_sure else claim.if_shared).setdefault(pk, [(upload, file) for file in files])
        for upload, image, files in () if is_sure else offers:
            claim.unsure[upload].append(image._replace(picture=files[0].picture))


def _showing(pictures: set[int], but: int | None) -> dict[int, list[tuple[int, Candidate]]]:
    """Picture → the images of other sets that show it, each after its set's id."""
    visible = Synset.objects.filter(image_set=OuterRef("image_set")).exclude(snapshot=None)
    rows = Image.objects.filter(Exists(visible), picture__in=bulk.among(pictures)).exclude(image_set=but or 0)
    found = defaultdict(list)
    for image_set, *row in rows.values_list("image_set", "pk", "key", "location", "picture"):
        image = Candidate._make(row)
        found[image.picture or 0].append((image_set, image))
    return found


def _may_be(image: Candidate, other: Candidate, file: File) -> bool:
    """Whether two images that match one file may be one. dogs/1.jpg is not cats/1.jpg, which has that very path."""
    if image.address and other.address:
        return name_one_file(image.address, other.address)
    return assign(by_group([file]), [image, other]).get(image.id, Match()) != Match()
