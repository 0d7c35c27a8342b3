"""The pictures' part of an import's job: place and store those that it brings, and link them and the waiting ones."""

from collections.abc import Sequence

import numpy as np
from django.db.models import Q

from aggregation import InputError
from aggregation.matches import Match, Name
from aggregation.readers import Skip
from aggregation.readers.contract import quoted
from crowdweb.core.jobs.runner import JobContext
from crowdweb.core.templatetags.pages import counted
from crowdweb.imports.models import Import, Kind, Upload
from crowdweb.imports.opening import Opened
from crowdweb.imports.pictures import links as linking
from crowdweb.imports.pictures import store as pictures
from crowdweb.imports.pictures import targets as assigning
from crowdweb.imports.pictures.links import NONE, Links
from crowdweb.imports.pictures.placement import Placement, Placer
from crowdweb.imports.pictures.store import ADDS_TO, Stored
from crowdweb.imports.pictures.targets import Target, targets_of
from crowdweb.imports.questions import about, ask_with, option, tile_of
from crowdweb.imports.report import Report
from crowdweb.imports.votes.homes import Homes
from crowdweb.imports.votes.stage import Staged
from crowdweb.synsets import bulk
from crowdweb.synsets.models import Image, ImageSet, Synset
from crowdweb.votes import leftovers


def prepare(
    context: JobContext,
    source: Import,
    found: Sequence[Opened],
    staged: Staged,
    homes: Homes,
    report: Report,
    start: float,
) -> Links:
    """`start` is the job's progress so far."""
    links, bringing = (
        Links(source.project, joining=source),
        [file for file in found if file.contents.pictures],
    )
    if not (bringing or (staged.counts and source.project.pictures.exists())):
        return links
    before = targets_of(source.project)
    arriving = linking.targets_after(source.project, staged.counts)
    for pk, target in arriving.items():
        target.locations = staged.locations
        target.files = [file for home in homes.chosen if home.image_set == pk for file in home.files]
    targets = before | arriving

    placer = Placer(targets, list(arriving.values()), homes.stock)
    placements: dict[Upload, Placement] = {}
    named: Synset | None = None
    for file in bringing:
        with about(file.upload):
            if synset := _named_synset(context, file.upload):
                named, pk = synset, synset.image_set_id
                targets.setdefault(pk, Target(pk, [synset.name], NONE))
            own = targets[synset.image_set_id] if synset else None
            placements[file.upload] = placer.place(
                file.upload, file.contents.pictures, own, ADDS_TO in source.changes
            )
    claimed, addressed = {}, np.fromiter(staged.locations, np.int64)
    for pk, target in arriving.items():
        old = before[pk].ids if pk in before else NONE
        new = np.union1d(np.setdiff1d(target.ids, old), old[np.isin(old, addressed)])
        # An address names a file, and so goes before a picture that only the key has matched.
        lacking = (
            image._replace(picture=None) if image.id in staged.locations else image
            for image in Target(pk, [], new, locations=staged.locations).images()
            if not placer.gives(image)
        )
        claim = homes.stock.claim(pk, lacking, assigning.candidates(np.setdiff1d(old, new)), len(target))
        home = next((home for home in homes.chosen if home.image_set == pk), homes.chosen[0])
        on_clash = home.upload.mapping.get("on_clash")
        if not len(old) and on_clash not in ("share", "apart"):
            with about(home.upload):
                claim.check(home.files[0])  # Its first votes may not have shown it.
        claimed[pk] = claim.offers(shares=on_clash == "share")

    stored, total = Stored(), sum(len(file.contents.pictures) for file in bringing)
    for file in bringing:
        step = (0.95 - start) / total
        span = start + step * stored.read, start + step * (stored.read + len(file.contents.pictures))
        pictures.store(
            context, file.upload, file.contents.pictures, placements[file.upload], stored, report, span
        )
        if file.upload.kind == Kind.PICTURES and file.contents.others:
            report.notes.append(f"Files that are not pictures were passed over: {file.contents.others:,}.")
    if source.kind == Kind.PICTURES and not len(stored):
        raise InputError(f"{source.name}: No picture can be used. {stored.fault}.")

    context.progress(0.95, "Matching pictures to images")
    replaced = {
        image: stored.ids[upload][path]
        for upload, placement in placements.items()
        for image, path in placement.replaces.items()
        if path in stored.ids[upload]
    }
    superseded = {pk for placement in placements.values() for pk in placement.supersedes}
    links.released = Q(picture__in=bulk.among(superseded), image_set=None) & ~Q(upload__source=source)
    loose = dict.fromkeys(staged.locations)
    fed = {pk for placement in placements.values() for pk in placement.paths if pk}
    told = loose | replaced
    files = {pk: links.relink(targets[pk], claimed.get(pk), told) for pk in sorted(fed | arriving.keys())}
    _check_addressed(links, loose.keys() - replaced.keys(), homes)
    is_adding = named is not None and ADDS_TO in source.changes
    added = (
        _add_images(context, source, named, links, files[named.image_set_id], stored)
        if named and is_adding
        else 0
    )
    if bringing:
        _describe(links, [targets[pk] for pk in sorted(fed)], stored, len(replaced), report)
        report.parts["pictures"] |= {"added": added, "synset": named.pk} if named else {}
    return links


def _check_addressed(links: Links, ids: set[int], homes: Homes) -> None:
    """Ask before the first address that an image is given takes its picture away."""
    changed = np.array([pk for pk in ids if pk in links.changes], dtype=np.int64)
    pictured = [image for image in assigning.candidates(changed) if image.picture]
    if pictured and (upload := homes.chosen[0].upload).mapping.get("on_clash") != "share":
        after = (tile_of(image._replace(picture=links.changes[image.id])) for image in pictured)
        with about(upload):
            raise ask_with(
                upload.name,
                f"Its addresses name other pictures for {counted(len(pictured), 'image')} than they have, such as "
                f"{quoted(pictured[0].key)}. If these are different images, their votes need a synset of their own.",
                "on_clash",
                [option("The same images", "They get these pictures:", after, on_clash="share")],
                heading="Are they the same images?",
            )


def _named_synset(context: JobContext, upload: Upload) -> Synset | None:
    """The synset that the pictures were uploaded for. If its votes are still to come, it stays hidden until then."""
    source, synsets = upload.source, upload.project.synsets.asked().order_by("pk")
    with context.atomic():
        if ADDS_TO in source.changes:
            if not (synset := synsets.filter(pk=source.changes[ADDS_TO]).first()):
                raise InputError(f"{upload.name}: Its synset has been deleted.")
        elif not (name := upload.mapping.get("synset")):
            return None
        elif not (synset := synsets.filter(key=name).first() or synsets.filter(name=name).first()):
            image_set = source.project.image_sets.create()
            ids, created = Synset.ensure(source.project_id, [name], image_set_id=lambda _: image_set.pk)
            leftovers.note(source.vote_source, ImageSet, [image_set.pk])
            leftovers.note(source.vote_source, Synset, created)
            synset = synsets.get(pk=ids[name])
        source.synsets.add(synset)
    return synset


def _add_images(
    context: JobContext, source: Import, synset: Synset, links: Links, files: assigning.Files, stored: Stored
) -> int:
    """Have each picture show an image that belongs to the synset even with no vote. Gives how many it gains."""
    paths = {pk: path for own in stored.ids.values() for path, pk in own.items()}
    taken = {match.picture for match in links.matches.values() if match.picture}
    new = {path: pk for pk, path in paths.items() if pk not in taken and not _is_copy(files, path, taken)}
    keys = list(new)
    for start in range(0, len(keys), assigning.CHUNK):
        with context.turn():
            ids, created = Image.ensure_in(synset.image_set_id, keys[start : start + assigning.CHUNK])
            leftovers.note(source.vote_source, Image, created)
        links.matches |= {pk: Match(new[key]) for key, pk in ids.items()}
        links.changes |= {pk: new[key] for key, pk in ids.items()}
    links.added[synset.pk] = shown = [pk for pk, match in links.matches.items() if match.picture in paths]
    return len(np.setdiff1d(shown, linking.image_ids(synset.snapshot)))


def _is_copy(files: assigning.Files, path: str, taken: set[int]) -> bool:
    """Whether an image shows the same file already, as when a folder comes again without its own name."""
    name = Name.of(path)
    group = files[name.group]
    return any(
        other.sha256 == group[path].sha256 and other.picture in taken and name.could_be(Name.of(other.path))
        for other in group.values()
    )


def _describe(links: Links, targets: Sequence[Target], stored: Stored, replaced: int, report: Report) -> None:
    """Report the pictures that no image has, and the images that still lack one in the sets that gained some."""
    paths = {pk: path for own in stored.ids.values() for path, pk in own.items()}
    shown = [match.picture for match in links.matches.values() if match.picture in paths]
    for target in targets if shown or any(match.doubt for match in links.matches.values()) else ():
        for image in target.images():
            match = links.matches.get(image.id, Match())
            if not match.picture:
                report.skip(
                    Skip("", 0, "ambiguous picture" if match.doubt else "missing picture", image.key),
                    match.doubt,
                )
    for pk in sorted(paths.keys() - set(shown)):
        report.skip(Skip(paths[pk], 0, "unmatched picture"))
    replaced = min(replaced, stored.new)
    counts = {"new": stored.new - replaced, "replaced": replaced, "known": len(stored) - stored.new}
    report.parts["pictures"] = {"read": stored.read, **counts, "images": len(shown)}
