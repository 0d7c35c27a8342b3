"""Which image sets an upload's pictures are for. Where several may be meant, or an image would change, it asks."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import PurePosixPath

from django.conf import settings

from aggregation import InputError
from aggregation.choices import fold
from aggregation.matches import File, Name
from aggregation.pixels import Entry
from aggregation.readers import NeedsChoice
from aggregation.readers.contract import quoted
from crowdweb.core.templatetags.pages import counted
from crowdweb.imports import questions
from crowdweb.imports.models import Kind, Upload
from crowdweb.imports.pictures import claims
from crowdweb.imports.pictures import targets as assigning
from crowdweb.imports.pictures.targets import Candidate, Target
from crowdweb.imports.questions import Tile, ask_with, listed, option, tile_of
from crowdweb.synsets import bulk, images
from crowdweb.synsets.models import Picture

_WAIT = "They wait for votes that name them."


@dataclass
class Placement:
    #: Image set → the paths of the pictures that are for it. Under None are those that later votes may take.
    paths: dict[int | None, set[str]] = field(default_factory=dict)
    #: Image id → the path of the picture that takes the place of the one that it has.
    replaces: dict[int, str] = field(default_factory=dict)
    #: The ids of waiting pictures in whose place these come.
    supersedes: set[int] = field(default_factory=set)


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


class Placer:
    """For one import, whose uploads come to it in turn. The `arriving` sets are those of its own votes."""

    def __init__(self, targets: dict[int, Target], arriving: Sequence[Target], stock: claims.Stock) -> None:
        self.targets, self.arriving, self.stock = targets, arriving, stock
        #: Image id → what an earlier upload of the import gives it.
        self._given: dict[int, Entry] = {}

    def place(self, upload: Upload, entries: Sequence[Entry], named: Target | None, adds: bool) -> Placement:
        """With `adds`, a picture that is not plainly one of the `named` set's images is to become a new one."""
        on_clash, everything = upload.mapping.get("on_clash"), {entry.path for entry in entries}
        fits = self._fits(entries, [named] if named is not None else self.arriving, adds)
        is_told = named is not None or bool(fits)
        if not is_told and on_clash != "apart":
            fits = self._fits(
                entries, [one for one in self.targets.values() if one not in self.arriving], adds
            )
        if named is None and on_clash != "share":
            fits = self._without_chance(upload, entries, fits, is_told)
        changes = [fit for fit in fits if fit.changes]
        if changes and on_clash != "share":
            raise self._ask_if_replaced(upload, changes[0], can_wait=not is_told)

        placement = Placement({fit.target.image_set: fit.paths for fit in fits})
        placement.paths |= {None: everything} if named is None else {named.image_set: everything}
        placement.replaces = {image.id: entry.path for fit in changes for image, entry in fit.changes}
        if named is None and not fits and on_clash != "apart":
            placement.supersedes = self._namesakes(upload, entries)
        self._given |= {image.id: entry for fit in fits for image, entry in fit.pairs}
        return placement

    def gives(self, image: Candidate) -> Entry | None:
        return self._given.get(image.id)

    def _fits(self, entries: Sequence[Entry], targets: Sequence[Target], adds: bool) -> list[_Fit]:
        """All sets' images are matched at once, so that cats/1.jpg goes to that key and not to dogs/1.jpg too."""
        files = assigning.by_group(
            File(number, entry.path, entry.path) for number, entry in enumerate(entries, 1)
        )
        near = {target: assigning.near(target.images(), files) for target in targets}
        matches = assigning.assign(files, (image for own in near.values() for image in own))
        fits, beside = [], _at_home(entries, targets) if len(targets) > 1 else {}
        for target, own in near.items():
            fit, doubts = (
                _Fit(target),
                [image for image in own if image.id in matches and matches[image.id].doubt],
            )
            if doubts and target in beside:
                matches |= assigning.assign(assigning.by_group(beside[target]), doubts)
            for image in (image for image in own if image.id in matches):
                if number := matches[image.id].picture:
                    fit.pairs.append((image, entries[number - 1]))
                elif not image.picture:
                    fit.doubtful.update(*(files.get(name.group, ()) for name in image.names))
            self._compare(fit, adds)
            fits += [fit] * bool(fit.paths)
        return fits

    def _compare(self, fit: _Fit, adds: bool) -> None:
        """Find the images that would change, and drop those whose present picture has the better name."""
        shown = Picture.objects.filter(
            pk__in=bulk.among(image.picture for image, _ in fit.pairs if image.picture)
        )
        present = {row[0]: File(*row) for row in shown.values_list("pk", "path", "sha256")}
        pairs = []
        for image, entry in fit.pairs:
            old = present.get(image.picture or 0)
            if earlier := self._given.get(image.id):
                old = File(-2, earlier.path, _sha256(earlier))
            if old and (new := _sha256(entry)) not in ("", old.sha256):
                both = assigning.by_group([old, File(-1, entry.path, new)])
                winner = assigning.assign(both, [image]).get(image.id)
                if winner and (winner.picture == old.picture or (adds and winner.doubt)):
                    continue
                fit.changes.append((image, entry))
            pairs.append((image, entry))
        fit.pairs = pairs

    def _without_chance(
        self, upload: Upload, entries: Sequence[Entry], fits: list[_Fit], is_told: bool
    ) -> list[_Fit]:
        """Those that the pictures were plainly made for. A few keys in common beside those mean nothing."""
        clear = [fit for fit in fits if images.fits(len(fit.paths), len(entries), len(fit.target))]
        clear = clear or (fits if is_told else [])
        taken = set().union(*(fit.paths for fit in clear))
        slight = [fit for fit in fits if fit not in clear and not fit.paths <= taken]
        # An address names one picture, whichever set has it.
        claimed = {(entry.path, image.address or fit.target) for fit in clear for image, entry in fit.pairs}
        takers = Counter(path for path, _ in claimed)
        contested = any(takers[entry.path] > 1 for fit in clear for _, entry in _new(fit))
        if (slight and not is_told) or (contested and len(clear) > 1):
            raise self._ask_for_synset(upload, entries, [*clear, *slight], is_told)
        return [*clear, *slight]

    def _ask_for_synset(
        self, upload: Upload, entries: Sequence[Entry], fits: list[_Fit], is_told: bool
    ) -> NeedsChoice:
        names = [fit.target.names[0] for fit in fits]
        options = [
            option(
                f"For {listed(fit.target.names)}",
                f"They fit {len(fit.pairs):,} of its {counted(len(fit.target), 'image')}"
                + (
                    ", which now show:"
                    if any(image.picture or image.address for image, _ in fit.pairs)
                    else "."
                ),
                (tile_of(image) for image, _ in fit.pairs if image.picture or image.address),
                synset=name,
            )
            for name, fit in zip(names[:20], fits, strict=False)
            # A synset that is named for a ZIP takes its votes too.
            if upload.kind == Kind.PICTURES
        ]
        if fits[1:] or not options:
            options.append(option("For all of these", "They are about the same images.", on_clash="share"))
        if fits[1:]:
            problem = f"These pictures fit keys of {listed(names)}, which may be different images."
        else:
            problem = f"Only {len(fits[0].paths):,} of {counted(len(entries), 'picture')} fit keys of {listed(names)}."
        if is_told and upload.kind == Kind.VOTES:
            problem += " If so, give each file of votes a folder of its own, with its pictures."
        options += [option("For other images", _WAIT, on_clash="apart")] * (not is_told)
        advice = 'With --on-clash ("on_clash"), share gives them to all of these'
        return ask_with(
            upload.name,
            problem,
            "synset" if upload.kind == Kind.PICTURES else "on_clash",
            options,
            heading="Which synset are these pictures for?",
            advice=advice + ("." if is_told else ", and apart has them wait for other votes."),
            tiles=_tiles(dict.fromkeys(entry for fit in fits for _, entry in fit.pairs)),
        )

    def _ask_if_replaced(self, upload: Upload, fit: _Fit, can_wait: bool) -> NeedsChoice:
        keys = f"{counted(len(fit.changes), 'image')} of {listed(fit.target.names)}"
        problem = f"It has other pictures for {keys}, such as {quoted(fit.changes[0][0].key)}."
        if not can_wait:
            problem += " Different images need a synset of their own, with its votes in a file of their own."
        before = (
            next(_tiles([self._given[image.id]])) if image.id in self._given else tile_of(image)
            for image, _ in fit.changes
        )
        options = [
            option("The same images", "Replace their pictures, which now are:", before, on_clash="share")
        ]
        return ask_with(
            upload.name,
            problem,
            "on_clash",
            options + [option("Different images", _WAIT, on_clash="apart")] * can_wait,
            heading="Are they the same images?",
            advice='Or name the synset that they are for with --synset ("synset").' * can_wait,
            tiles=_tiles(entry for _, entry in fit.changes),
        )

    def _namesakes(self, upload: Upload, entries: Sequence[Entry]) -> set[int]:
        """The waiting pictures that votes could not tell from these, if a person says that these replace them."""
        waiting = claims.waiting_for(self.stock, [entry.path for entry in entries])
        if not images.fits(len(waiting), len(entries), len(entries)):
            return set()
        other = [
            entry
            for entry in entries
            if entry.path in waiting and _sha256(entry) not in ("", waiting[entry.path].sha256)
        ]
        if other and upload.mapping.get("on_clash") != "share":
            before = (tile_of(Candidate(0, entry.path, "", waiting[entry.path].picture)) for entry in other)
            raise ask_with(
                upload.name,
                f"Other pictures with {counted(len(other), 'name')} of these, such as {quoted(other[0].path)}, "
                "are waiting for votes already.",
                "on_clash",
                [
                    option(
                        "The same images",
                        "Replace the waiting pictures, which are:",
                        before,
                        on_clash="share",
                    ),
                    option(
                        "Different images",
                        "Both wait, and votes that fit both are asked about.",
                        on_clash="apart",
                    ),
                ],
                heading="Are they the same images?",
                advice='Or name the synset that they are for with --synset ("synset"), even before it has votes.',
                tiles=_tiles(other),
            )
        return {waiting[entry.path].picture for entry in other}


def _new(fit: _Fit) -> list[tuple[Candidate, Entry]]:
    """The pairs in which the image does not have these very bytes already."""
    return [pair for pair in fit.pairs if not pair[0].picture] + fit.changes


def _at_home(entries: Sequence[Entry], targets: Sequence[Target]) -> dict[Target, list[File]]:
    """The files in a folder that is named after one target alone: its synset, its votes' file or their folder."""
    named: dict[str, set[Target]] = defaultdict(set)
    for target in targets:
        paths = list(map(PurePosixPath, target.files))
        for word in (*target.names, *(path.stem for path in paths), *(path.parent.name for path in paths)):
            named[fold(word)].add(target)
    found = defaultdict(list)
    for number, entry in enumerate(entries, 1):
        for owners in (named[fold(folder)] for folder in Name.of(entry.path).folders):
            for target in owners if len(owners) == 1 else ():
                found[target].append(File(number, entry.path, entry.path))
    return found


def _sha256(entry: Entry) -> str:
    """Or "" for a broken one, which replaces nothing."""
    try:
        return hashlib.sha256(entry.read(settings.MAX_IMAGE_PIXELS)).hexdigest()
    except InputError:
        return ""


def _tiles(entries: Iterable[Entry]) -> Iterator[Tile]:
    return (questions.tile(entry.path, questions.inline(entry)) for entry in entries)
