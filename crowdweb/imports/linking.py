"""Giving a project's images their pictures. Worked out first, and saved in a job's last transaction.

A picture for the whole project is an `Image`'s. One that was uploaded for a synset is a `SynsetImage`'s.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from django.db.models import Exists, OuterRef

from aggregation.matching import Name
from aggregation.readers import Skip
from aggregation.votes import Ints
from crowdweb.accounts.models import User
from crowdweb.features import embedding
from crowdweb.imports import assigning, clashes, own_pictures
from crowdweb.imports.assigning import Assigned, Candidate
from crowdweb.imports.models import Import, State
from crowdweb.imports.own_pictures import OwnLinks
from crowdweb.imports.pictures import ADDS_TO, Stored
from crowdweb.imports.report import Report
from crowdweb.jobs.models import Job
from crowdweb.jobs.runner import JobContext
from crowdweb.projects.models import Project
from crowdweb.synsets import bulk, images
from crowdweb.synsets.models import Image, Picture, Snapshot, SynsetImage
from crowdweb.votes import changes
from crowdweb.votes.counting import Count

_NONE = np.empty(0, dtype=np.int64)


@dataclass
class Links:
    project: Project
    shared: Assigned = field(default_factory=Assigned)
    own: dict[int, OwnLinks] = field(default_factory=dict)
    #: Synset id → the images that leave it.
    gone: dict[int, Ints] = field(default_factory=dict)

    def save(self, user: User | None) -> list[Job]:
        """Inside a transaction. Gives the counts of the synsets that gain or lose images by it."""
        bulk.update(Image, "picture_id", self.shared.changes)
        for pk, own in sorted(self.own.items()):
            images.save(pk, own.values)
        for pk, ids in self.gone.items():
            SynsetImage.objects.filter(synset=pk, image__in=bulk.among(ids.tolist()), added=False).delete()
        if self.shared.changes or any(own.values for own in self.own.values()):
            embedding.follow(self.project, user)
        changed = [pk for pk, own in self.own.items() if own.changes_members]
        return changes.recount_many(self.project, changed, user=user) if changed else []


def after_import(
    context: JobContext,
    source: Import,
    counts: Sequence[Count],
    locations: Mapping[int, str],
    stored: Stored,
    report: Report,
) -> Links:
    """The links once an import's `counts`, `locations` and pictures are published. Its report gets what is missing."""
    project, links = source.project, Links(source.project)
    keeps_apart = source.mapping.get("on_clash") == clashes.APART
    if not (project.pictures.exists() or keeps_apart):
        return links
    context.progress(0.95, "Matching pictures to images")
    gained = {c.synset.pk: np.setdiff1d(_ids(c.snapshot), _ids(c.synset.snapshot)) for c in counts}
    gained = {pk: ids for pk, ids in gained.items() if len(ids)}
    if not (gained or stored.paths or locations):
        return links
    after, live = _images_by_synset(project, counts), [*_done(project), source.pk]

    concerned = _with_own_rows(project, gained if not locations else [count.synset.pk for count in counts])
    concerned |= set(gained) if keeps_apart else set()
    for pk in concerned | ({stored.synset.pk} if stored.synset else set()):
        links.own[pk] = own_pictures.work_out(pk, after.get(pk, _NONE), live, locations)
    if stored.synset and ADDS_TO in source.changes:
        own_pictures.add_images(context, source, links.own[stored.synset.pk], stored.paths)
    if project.pictures.filter(synset=None).exists():
        texts = [*locations.values(), *(() if stored.synset else stored.paths.values())]
        groups = _groups_of(gained) | {Name.of(text).group for text in texts}
        links.shared = _shared(project, live, after, groups, locations)

    asks = bool(context.job.arguments.get("asks"))
    coming = clashes.coming_synsets(source) if asks and not (counts or source.mapping.get("on_clash")) else []
    if keeps_apart and counts:
        _keep_apart(links, gained, after)
    elif clash := _clash(links, stored, gained, after, coming):
        report.notes.append(clashes.settle(source, clash, asks, bool(counts)))
    _describe(links, stored, after, report)
    return links


def after_undo(source: Import, counts: Sequence[Count]) -> Links:
    """The links once an import is gone, and its synsets have these counts."""
    links = relink(source.project, [count.synset.pk for count in counts], counts, without=source)
    for count in (count for count in counts if count.synset.pk in links.own):
        rows = np.array(count.synset.own_images.values_list("image", flat=True), dtype=np.int64)
        links.gone[count.synset.pk] = np.setdiff1d(rows, _ids(count.snapshot))
    return links


def for_images(project: Project, gained: Mapping[int, Ints]) -> Links:
    """The links once these synsets, by id, have gained these images, which may not be counted yet."""
    links, after, live = Links(project), images.by_synset(project), _done(project)
    after |= {pk: np.union1d(after.get(pk, _NONE), ids) for pk, ids in gained.items()}
    for pk in _with_own_rows(project, gained):
        links.own[pk] = own_pictures.work_out(pk, after[pk], live, {})
    links.shared = _shared(project, live, after, _groups_of(gained), {})
    return links


def relink(
    project: Project,
    synset_ids: Iterable[int],
    counts: Sequence[Count] = (),
    without: Import | None = None,
) -> Links:
    """Work out afresh the project's links, and these synsets' own."""
    links, concerned = Links(project), _with_own_rows(project, synset_ids)
    shares = project.pictures.filter(synset=None).exists()
    if concerned or shares:
        after = _images_by_synset(project, counts)
        live = [pk for pk in _done(project) if without is None or pk != without.pk]
        links.own = {pk: own_pictures.work_out(pk, after.get(pk, _NONE), live, {}) for pk in concerned}
        if shares:
            links.shared = _shared(project, live, after, None, {})
    return links


def _done(project: Project) -> list[int]:
    """The imports whose pictures count."""
    holds = Import.pictures.through.objects.filter(import_id=OuterRef("pk"))
    return list(project.imports.filter(Exists(holds), state=State.DONE).values_list("pk", flat=True))


def _with_own_rows(project: Project, synset_ids: Iterable[int]) -> set[int]:
    pictures, rows = (model.objects.filter(synset=OuterRef("pk")) for model in (Picture, SynsetImage))
    found = project.synsets.filter(Exists(pictures) | Exists(rows), pk__in=bulk.among(synset_ids))
    return set(found.values_list("pk", flat=True))


def _ids(snapshot: Snapshot | None) -> Ints:
    return snapshot.arrays.read("image_index")["id"] if snapshot else _NONE


def _union(parts: Iterable[Ints]) -> Ints:
    return np.unique(np.concatenate([_NONE, *parts]))


def _groups_of(gained: Mapping[int, Ints]) -> set[str]:
    rows = assigning.image_rows(_union(gained.values()), "key", "location")
    return {Name.of(text).group for texts in rows for text in texts if text}


def _images_by_synset(project: Project, counts: Sequence[Count]) -> dict[int, Ints]:
    """Each synset's images, as they will be once these counts are published."""
    return images.by_synset(project) | {count.synset.pk: _ids(count.snapshot) for count in counts}


def _shared(
    project: Project,
    imports: Collection[int],
    after: Mapping[int, Ints],
    groups: set[str] | None,
    locations: Mapping[int, str],
) -> Assigned:
    def candidates() -> Iterator[Candidate]:
        rows, last = project.images.order_by("pk").values_list("pk", "key", "location", "picture"), 0
        while chunk := list(rows.filter(pk__gt=last)[: assigning.CHUNK]):
            yield from (Candidate(pk, key, locations.get(pk, at), picture) for pk, key, at, picture in chunk)
            last = chunk[-1][0]

    files = assigning.files_of(imports, None, groups)
    if not files and groups is not None:
        return Assigned()
    return assigning.assign(files, candidates(), _union(after.values()), groups)


def _clash(
    links: Links, stored: Stored, gained: Mapping[int, Ints], after: Mapping[int, Ints], coming: list[str]
) -> clashes.Clash | None:
    """Only what this import brings about: by its pictures, or by giving a synset another synset's keys."""
    pictured = {pk: match.picture for pk, match in links.shared.matches.items() if match.picture}
    new = [pk for pk, picture in links.shared.changes.items() if picture in stored.paths]
    shown = _union([np.array(new, dtype=np.int64), np.intersect1d(_union(gained.values()), list(pictured))])
    replaced = np.array(links.shared.replaced if stored.paths and not stored.synset else [], dtype=np.int64)
    if gained:  # Synsets that come in one file mean one image by one key.
        elsewhere = _union(ids for pk, ids in after.items() if pk not in gained)
        shown, replaced = np.intersect1d(shown, elsewhere), np.intersect1d(replaced, elsewhere)
    return clashes.find(
        after, shown, replaced, {pk: set(own.pictures) for pk, own in links.own.items()}, coming
    )


def _keep_apart(links: Links, gained: Mapping[int, Ints], after: Mapping[int, Ints]) -> None:
    """A location of its own, be it only its key, keeps an image from showing another synset's picture."""
    elsewhere = _union(ids for pk, ids in after.items() if pk not in gained)
    for pk, ids in gained.items():
        for image, key in assigning.image_rows(np.intersect1d(ids, elsewhere), "pk", "key"):
            links.own[pk].values[image].setdefault("location", key)


def _describe(links: Links, stored: Stored, after: Mapping[int, Ints], report: Report) -> None:
    """Report the pictures that no image has, and the images that still lack one in the synsets that gained some."""
    matches = list(links.shared.matches.items())
    matches += (pair for own in links.own.values() for pair in own.matches.items())
    ours = {image: match.picture for image, match in matches if match.picture in stored.paths}
    doubts = {image: match.doubt for image, match in matches if match.doubt}
    concerned = np.array([*ours, *doubts], dtype=np.int64)
    touched = {pk: ids for pk, ids in after.items() if np.isin(ids, concerned).any()}
    if stored.synset:
        touched = {stored.synset.pk: touched.get(stored.synset.pk, _NONE)}
    own_rows = SynsetImage.objects.filter(synset__in=bulk.among(touched), picture__isnull=False)
    covered = {
        *own_rows.values_list("image", flat=True),
        *(pk for own in links.own.values() for pk in own.pictures),
    }
    matched = 0
    for pk, key, picture in assigning.image_rows(_union(touched.values()), "pk", "key", "picture"):
        matched += pk in ours
        if pk in doubts and pk not in covered:
            report.skip(Skip("", 0, "ambiguous picture", key), doubts[pk])
        elif pk not in covered and not links.shared.changes.get(pk, picture):
            report.skip(Skip("", 0, "missing picture", key))
    for pk in sorted(stored.paths.keys() - set(ours.values())):
        report.skip(Skip(stored.paths[pk], 0, "unmatched picture"))
    if stored.synset:
        added = links.own[stored.synset.pk].added
        report.parts["pictures"] |= {"images": len(ours), "added": added, "synset": stored.synset.pk}
    elif "pictures" in report.parts:
        report.parts["pictures"]["images"] = matched
