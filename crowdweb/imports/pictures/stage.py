"""The pictures' part of an import's job: place and store those that it brings, and link them and the waiting ones."""

from collections.abc import Sequence

import numpy as np
from django.db.models import Q

from aggregation import InputError
from aggregation.matches import Match, Name
from aggregation.readers import Skip, quoted
from aggregation.votes import Ints
from crowdweb.core.templatetags.pages import counted
from crowdweb.imports.models import ADDS_TO, Kind, Upload
from crowdweb.imports.pictures import targets
from crowdweb.imports.pictures.claims import Offers
from crowdweb.imports.pictures.links import Links
from crowdweb.imports.pictures.placement import Placer
from crowdweb.imports.pictures.store import Store
from crowdweb.imports.pictures.targets import CHUNK, NONE, Groups, Target
from crowdweb.imports.questions import ask_with, same_images, tile_of
from crowdweb.imports.report import Report
from crowdweb.imports.votes.homes import Homes
from crowdweb.imports.votes.stage import StagedVotes
from crowdweb.imports.work import Work
from crowdweb.synsets import bulk
from crowdweb.synsets.models import Image, Synset
from crowdweb.votes import leftovers
from crowdweb.votes.staging import Staging


def stage_pictures(work: Work, votes: StagedVotes, start: float) -> Links:
    """`start` is the job's progress so far."""
    source, homes, locations = work.source, votes.destinations.homes, votes.staging.locations
    links, bringing = Links(source.project, joining=source), work.files.holding(Kind.PICTURES)
    if not (bringing or (work.counts and source.project.pictures.exists())):
        return links
    before = targets.targets_of(source.project)
    arriving = targets.targets_after(source.project, work.counts)
    for pk, target in arriving.items():
        target.locations = locations
        target.files = [file for home in homes.chosen if home.image_set == pk for file in home.files]
    sets = before | arriving

    placer, named = Placer(sets, list(arriving.values()), homes.stock), None
    for file in work.files.each(Kind.PICTURES):
        own = None
        if synset := _named_synset(work, file.upload):
            named, pk = synset, synset.image_set_id
            own = sets.setdefault(pk, Target(pk, [synset.name]))
        placer.place(file.upload, file.contents.pictures, own)
    claimed = {
        pk: _claim(work, homes, placer, target, before[pk].ids if pk in before else NONE)
        for pk, target in arriving.items()
    }

    total = sum(len(file.contents.pictures) for file in bringing)
    store = Store(work.context, total, start, work.report.skip)
    for file in bringing:
        store.add(file.upload, file.contents.pictures, placer.paths[file.upload])
        if file.upload.kind == Kind.PICTURES and (others := file.contents.others):
            work.report.notes.append(f"Files that are not pictures were passed over: {others:,}.")
    if source.kind == Kind.PICTURES and not store.paths:
        raise InputError(f"{source.name}: No picture can be used. {store.fault}.")

    work.context.progress(0.95, "Matching pictures to images")
    stored = {image: store.ids[upload].get(path) for image, (upload, path) in placer.replaces.items()}
    replaced = {image: picture for image, picture in stored.items() if picture}
    links.released = Q(picture__in=bulk.among(placer.superseded), image_set=None) & ~Q(upload__source=source)
    fed = {pk for paths in placer.paths.values() for pk in paths if pk}
    told = dict.fromkeys(locations) | replaced
    groups = {pk: links.relink(sets[pk], claimed.get(pk), told) for pk in sorted(fed | arriving.keys())}
    _check_addressed(work, homes, links, locations.keys() - replaced.keys())
    added = 0
    if named and ADDS_TO in source.changes:
        added = _add_images(work, named, links, groups[named.image_set_id], store.paths)
    if bringing:
        _describe(links, [sets[pk] for pk in sorted(fed)], store, len(replaced), work.report)
        work.report.parts["pictures"] |= {"added": added, "synset": named.pk} if named else {}
    return links


def _claim(work: Work, homes: Homes, placer: Placer, target: Target, old: Ints) -> Offers:
    """What the set's new images get of the pictures that were here before. `old` are the ids of those that it had."""
    pk, locations = target.image_set, target.locations
    new = np.union1d(np.setdiff1d(target.ids, old), np.intersect1d(old, np.fromiter(locations, np.int64)))
    # An address names a file, and so goes before a picture that only the key has matched.
    lacking = (
        image._replace(picture=None) if image.id in locations else image
        for image in Target(pk, ids=new, locations=locations).images()
        if image.id not in placer.given
    )
    claim = homes.stock.claim(pk, lacking, targets.candidates(np.setdiff1d(old, new)), len(target))
    home = next((home for home in homes.chosen if home.image_set == pk), homes.chosen[0])
    work.files.current, on_clash = home.upload, home.upload.mapping.get("on_clash")
    if not len(old) and on_clash not in ("share", "apart"):
        claim.check(home.files[0])  # Its first votes may not have shown it.
    return claim.offers(shares=on_clash == "share")


def _check_addressed(work: Work, homes: Homes, links: Links, ids: set[int]) -> None:
    """Ask before the first address that an image is given takes its picture away."""
    pictured = [image for image in targets.candidates(list(ids & links.changes.keys())) if image.picture]
    if pictured and (upload := homes.chosen[0].upload).mapping.get("on_clash") != "share":
        work.files.current = upload
        problem = (
            f"Its addresses name other pictures for {counted(len(pictured), 'image')} than they have, such as "
            f"{quoted(pictured[0].key)}. If these are different images, their votes need a synset of their own."
        )
        after = (tile_of(image._replace(picture=links.changes[image.id])) for image in pictured)
        raise ask_with(upload.name, problem, [same_images("They get these pictures:", after)])


def _named_synset(work: Work, upload: Upload) -> Synset | None:
    """The synset that the pictures were uploaded for. If its votes are still to come, it stays hidden until then."""
    source, name = work.source, upload.mapping.get("synset")
    if not (name or ADDS_TO in source.changes):
        return None
    synset: Synset | None
    with work.context.atomic():
        if ADDS_TO not in source.changes:
            synset = Staging(source.vote_source, work.context.atomic).synset(name)
            synset.check_no_tag()
        elif not (synset := source.project.synsets.filter(pk=source.changes[ADDS_TO]).first()):
            raise InputError(f"{upload.name}: Its synset has been deleted.")
        source.synsets.add(synset)
    return synset


def _add_images(work: Work, synset: Synset, links: Links, groups: Groups, paths: dict[int, str]) -> int:
    """Have each picture show an image that belongs to the synset even with no vote. Gives how many it gains."""
    taken = {match.picture for match in links.matches.values() if match.picture}
    new = {path: pk for pk, path in paths.items() if pk not in taken and not _is_copy(groups, path, taken)}
    for keys in bulk.pieces(list(new), CHUNK):
        with work.context.turn():
            ids, created = Image.ensure_in(synset.image_set_id, keys)
            leftovers.note(work.source.vote_source, Image, created)
        links.matches |= {pk: Match(new[key]) for key, pk in ids.items()}
        links.changes |= {pk: new[key] for key, pk in ids.items()}
    links.added[synset.pk] = shown = [pk for pk, match in links.matches.items() if match.picture in paths]
    return len(np.setdiff1d(shown, targets.image_ids(synset.snapshot)))


def _is_copy(groups: Groups, path: str, taken: set[int]) -> bool:
    """Whether an image shows the same file already, as when a folder comes again without its own name."""
    name = Name.of(path)
    group = groups[name.group]
    return any(
        other.sha256 == group[path].sha256 and other.picture in taken and name.could_be(Name.of(other.path))
        for other in group.values()
    )


def _describe(links: Links, fed: Sequence[Target], store: Store, replaced: int, report: Report) -> None:
    """Report the pictures that no image has, and the images that still lack one in the sets that gained some."""
    paths = store.paths
    shown = [match.picture for match in links.matches.values() if match.picture in paths]
    for target in fed if shown or any(match.doubt for match in links.matches.values()) else ():
        for image in target.images():
            picture, doubt = links.matches.get(image.id, Match())
            if not picture:
                reason = "ambiguous picture" if doubt else "missing picture"
                report.skip(Skip("", 0, reason, image.key), doubt)
    for pk in sorted(paths.keys() - set(shown)):
        report.skip(Skip(paths[pk], 0, "unmatched picture"))
    replaced, known = min(replaced, store.new), sum(map(len, store.ids.values())) - store.new
    counts = {"new": store.new - replaced, "replaced": replaced, "known": known}
    report.parts["pictures"] = {"read": store.read, **counts, "images": len(shown)}
