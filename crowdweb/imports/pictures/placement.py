"""Which image sets an upload's pictures are for. Where several may be meant, or an image would change, it asks."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import PurePosixPath

from django.conf import settings

from aggregation import InputError
from aggregation.choices import fold
from aggregation.matches import File, Name
from aggregation.pixels import Entry
from aggregation.readers import NeedsChoice, quoted
from crowdweb.core.templatetags.pages import counted
from crowdweb.imports.models import ADDS_TO, Kind, Upload
from crowdweb.imports.pictures.claims import Stock
from crowdweb.imports.pictures.store import PathsBySet
from crowdweb.imports.pictures.targets import Candidate, Target, assign, by_group, numbered
from crowdweb.imports.questions import Option, ask_with, listed, option, same_images, tile_of, tile_of_file
from crowdweb.synsets import bulk, images
from crowdweb.synsets.models import Picture

_WAIT = "They wait for votes that name them."
_NAME_IT = 'Or name the synset that they are for with --synset ("synset")'


@dataclass
class _Fit:
    """What one target's images would get."""

    target: Target
    pairs: list[tuple[Candidate, Entry]] = field(default_factory=list)
    #: The paths among which there is no telling for some image.
    doubtful: set[str] = field(default_factory=set)
    #: Those pairs in which the image has other bytes now.
    changes: list[tuple[Candidate, Entry]] = field(default_factory=list)

    @cached_property
    def paths(self) -> set[str]:
        return {entry.path for _, entry in self.pairs} | self.doubtful

    @property
    def news(self) -> list[tuple[Candidate, Entry]]:
        """The pairs in which the image does not have these very bytes already."""
        return [(image, entry) for image, entry in self.pairs if not image.picture] + self.changes

    def as_option(self) -> Option:
        showing = [image for image, _ in self.pairs if image.picture or image.address]
        detail = f"They fit {len(self.pairs):,} of its {counted(len(self.target), 'image')}"
        detail += ", which now show:" if showing else "."
        names = self.target.names
        return option(f"For {listed(names)}", detail, map(tile_of, showing), synset=names[0])


class Placer:
    """For one import, whose uploads come to it in turn. The `arriving` sets are those of its own votes."""

    def __init__(self, targets: dict[int, Target], arriving: Sequence[Target], stock: Stock) -> None:
        self.targets, self.arriving, self.stock = targets, arriving, stock
        self.paths: dict[Upload, PathsBySet] = {}
        #: Image id → the picture that it is given.
        self.given: dict[int, Entry] = {}
        #: Image id → the upload and path of the picture that takes the place of the one that it has.
        self.replaces: dict[int, tuple[Upload, str]] = {}
        #: The ids of waiting pictures in whose place these come.
        self.superseded: set[int] = set()

    def place(self, upload: Upload, entries: Sequence[Entry], named: Target | None) -> None:
        """`named` is the set of the synset that the upload names, if any."""
        on_clash, adds = upload.mapping.get("on_clash"), ADDS_TO in upload.source.changes
        fits = self._fits(entries, self.arriving if named is None else [named], adds)
        is_told = named is not None or bool(fits)
        if not is_told and on_clash != "apart":
            others = [target for target in self.targets.values() if target not in self.arriving]
            fits = self._fits(entries, others, adds)
        if named is None and on_clash != "share":
            fits = _without_chance(upload, entries, fits, is_told)
        if on_clash != "share" and (changing := next((fit for fit in fits if fit.changes), None)):
            raise self._ask_if_replaced(upload, changing, can_wait=not is_told)
        if named is None and not fits and on_clash != "apart":
            self.superseded |= self._namesakes(upload, entries)

        self.paths[upload] = {fit.target.image_set: fit.paths for fit in fits}
        self.paths[upload][None if named is None else named.image_set] = {entry.path for entry in entries}
        self.replaces |= {image.id: (upload, entry.path) for fit in fits for image, entry in fit.changes}
        self.given |= {image.id: entry for fit in fits for image, entry in fit.pairs}

    def _fits(self, entries: Sequence[Entry], targets: Sequence[Target], adds: bool) -> list[_Fit]:
        """All sets' images are matched at once, so that cats/1.jpg goes to that key and not to dogs/1.jpg too."""
        files = by_group(numbered(entries))
        near = {target: [image for image in target.images() if image.is_near(files)] for target in targets}
        matches = assign(files, (image for own in near.values() for image in own))
        fits, beside = [], _at_home(entries, targets) if len(targets) > 1 else {}
        for target, own in near.items():
            fits.append(fit := _Fit(target))
            matched = [image for image in own if image.id in matches]
            if target in beside and (doubts := [image for image in matched if matches[image.id].doubt]):
                matches |= assign(by_group(beside[target]), doubts)
            for image in matched:
                if number := matches[image.id].picture:
                    fit.pairs.append((image, entries[number - 1]))
                elif not image.picture:
                    fit.doubtful.update(*(files.get(name.group, ()) for name in image.names))
            self._compare(fit, adds)
        return [fit for fit in fits if fit.paths]

    def _compare(self, fit: _Fit, adds: bool) -> None:
        """Find the images that would change, and drop those whose present picture has the better name.

        Where the upload `adds` images, a picture that is not plainly an image's is to become a new one.
        """
        shown = Picture.objects.filter(pk__in=bulk.among(image.picture or 0 for image, _ in fit.pairs))
        present = {row[0]: File(*row) for row in shown.values_list("pk", "path", "sha256")}
        pairs = []
        for image, entry in fit.pairs:
            old = present.get(image.picture or 0)
            if earlier := self.given.get(image.id):
                old = File(-2, earlier.path, _sha256(earlier))
            if old and (new := _sha256(entry)) not in ("", old.sha256):
                winner = assign(by_group([old, File(-1, entry.path, new)]), [image]).get(image.id)
                if winner and (winner.picture == old.picture or (adds and winner.doubt)):
                    continue
                fit.changes.append((image, entry))
            pairs.append((image, entry))
        fit.pairs = pairs

    def _ask_if_replaced(self, upload: Upload, fit: _Fit, can_wait: bool) -> NeedsChoice:
        keys = f"{counted(len(fit.changes), 'image')} of {listed(fit.target.names)}"
        problem = f"It has other pictures for {keys}, such as {quoted(fit.changes[0][0].key)}."
        before = (
            tile_of_file(self.given[image.id]) if image.id in self.given else tile_of(image)
            for image, _ in fit.changes
        )
        options = [same_images("Replace their pictures, which now are:", before)]
        if can_wait:
            options.append(option("Different images", _WAIT, on_clash="apart"))
        else:
            problem += " Different images need a synset of their own, with its votes in a file of their own."
        tiles = (tile_of_file(entry) for _, entry in fit.changes)
        return ask_with(upload.name, problem, options, f"{_NAME_IT}." * can_wait, tiles)

    def _namesakes(self, upload: Upload, entries: Sequence[Entry]) -> set[int]:
        """The waiting pictures that votes could not tell from these, if a person says that these replace them."""
        waiting = self.stock.waiting_at([entry.path for entry in entries])
        if not images.fits(len(waiting), len(entries), len(entries)):
            return set()
        namesakes = (entry for entry in entries if entry.path in waiting)
        other = [entry for entry in namesakes if _sha256(entry) not in ("", waiting[entry.path].sha256)]
        if other and upload.mapping.get("on_clash") != "share":
            names = f"{counted(len(other), 'name')} of these, such as {quoted(other[0].path)}"
            problem = f"Other pictures with {names}, are waiting for votes already."
            before = (tile_of(Candidate(0, entry.path, "", waiting[entry.path].picture)) for entry in other)
            options = [
                same_images("Replace the waiting pictures, which are:", before),
                option(
                    "Different images",
                    "Both wait, and votes that fit both are asked about.",
                    on_clash="apart",
                ),
            ]
            advice = f"{_NAME_IT}, even before it has votes."
            raise ask_with(upload.name, problem, options, advice, map(tile_of_file, other))
        return {waiting[entry.path].picture for entry in other}


def _without_chance(upload: Upload, entries: Sequence[Entry], fits: list[_Fit], is_told: bool) -> list[_Fit]:
    """Those that the pictures were plainly made for. A few keys in common beside those mean nothing."""
    clear = [fit for fit in fits if images.fits(len(fit.paths), len(entries), len(fit.target))]
    clear = clear or (fits if is_told else [])
    taken = set().union(*(fit.paths for fit in clear))
    slight = [fit for fit in fits if fit not in clear and not fit.paths <= taken]
    # An address names one picture, whichever set has it.
    claimed = {(entry.path, image.address or fit.target) for fit in clear for image, entry in fit.pairs}
    takers = Counter(path for path, _ in claimed)
    contested = any(takers[entry.path] > 1 for fit in clear for _, entry in fit.news)
    if (slight and not is_told) or (contested and len(clear) > 1):
        raise _ask_for_synset(upload, len(entries), clear + slight, is_told)
    return clear + slight


def _ask_for_synset(upload: Upload, pictures: int, fits: list[_Fit], is_told: bool) -> NeedsChoice:
    names = listed([fit.target.names[0] for fit in fits])
    # A synset that is named for a ZIP takes its votes too.
    can_name = upload.kind == Kind.PICTURES
    options = [fit.as_option() for fit in fits[:20] if can_name]
    if fits[1:] or not options:
        options.append(option("For all of these", "They are about the same images.", on_clash="share"))
    if fits[1:]:
        problem = f"These pictures fit keys of {names}, which may be different images."
    else:
        problem = f"Only {len(fits[0].paths):,} of {counted(pictures, 'picture')} fit keys of {names}."
    advice = 'With --on-clash ("on_clash"), share gives them to all of these'
    if not is_told:
        options.append(option("For other images", _WAIT, on_clash="apart"))
        advice += ", and apart has them wait for other votes"
    elif upload.kind == Kind.VOTES:
        problem += " If so, give each file of votes a folder of its own, with its pictures."
    tiles = map(tile_of_file, dict.fromkeys(entry for fit in fits for _, entry in fit.pairs))
    asked, heading = "synset" if can_name else "on_clash", "Which synset are these pictures for?"
    return ask_with(upload.name, problem, options, f"{advice}.", tiles, field=asked, heading=heading)


def _at_home(entries: Sequence[Entry], targets: Sequence[Target]) -> dict[Target, list[File]]:
    """The files in a folder that is named after one target alone: its synset, its votes' file or their folder."""
    named: dict[str, set[Target]] = defaultdict(set)
    for target in targets:
        paths = list(map(PurePosixPath, target.files))
        for word in (*target.names, *(path.stem for path in paths), *(path.parent.name for path in paths)):
            named[fold(word)].add(target)
    found = defaultdict(list)
    for file in numbered(entries):
        for owners in (named[fold(folder)] for folder in Name.of(file.path).folders):
            for target in owners if len(owners) == 1 else ():
                found[target].append(file)
    return found


def _sha256(entry: Entry) -> str:
    """Or "" for a broken one, which replaces nothing."""
    try:
        return hashlib.sha256(entry.read(settings.MAX_IMAGE_PIXELS)).hexdigest()
    except InputError:
        return ""
