"""Importing images' metadata, from tables of its own and from the votes' files."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache

from django.db.models import Q

from aggregation import InputError, readers
from aggregation.matches import match_keys
from aggregation.readers.contract import ask, quoted
from aggregation.readers.metadata import ImageTable, beside_votes, read_metadata
from crowdweb.core.jobs.runner import JobContext
from crowdweb.imports.models import Import, Kind, Upload
from crowdweb.imports.opening import Opened, of_kind
from crowdweb.imports.questions import about
from crowdweb.imports.report import Report
from crowdweb.synsets import images, metadata
from crowdweb.synsets.models import Image, Synset
from crowdweb.votes.staging import Staging

_ROWS, _COLUMNS = 8, 12


def look(file: Opened) -> dict[str, object]:
    """For the preview: the table's first rows."""
    with about(file.upload):
        table = _read(file, sample=True)
    names = list(table.columns)[:_COLUMNS]
    rows = zip(list(table.places)[:_ROWS], *(table.columns[name] for name in names), strict=False)
    return {"metadata": len(table.columns), "headings": ["Image", *names], "rows": list(rows)}


def stage_tables(
    context: JobContext, source: Import, found: Sequence[Opened], arriving: Sequence[Synset], report: Report
) -> None:
    """`arriving` are the synsets of the votes that came with the tables."""
    for file in of_kind(found, Kind.METADATA):
        with about(file.upload):
            table = _read(file)
            image_set, places = _matched(file.upload, table, arriving)
        used = set(places.values())
        for key, place in table.places.items():
            if place not in used:
                report.skip(readers.Skip(file.upload.name, table.rows[place], "no such image", key))
        _store(context, source, image_set, places, table, report)


def stage_beside_votes(
    context: JobContext,
    source: Import,
    reading: readers.Reading,
    staging: Staging,
    default: str,
    report: Report,
) -> None:
    """`default` names the synset of the votes that name none."""
    firsts: dict[int, Synset] = {}

    @cache
    def home(name: str) -> Synset | None:
        """One synset stands for its image set, unless keys find its added images by other names."""
        synset = staging.synsets.get(name or default)
        if synset is None or images.with_added([synset.pk]):
            return synset
        return firsts.setdefault(synset.image_set_id, synset)

    for synset, table in beside_votes(reading, home):
        if synset and table.columns:
            ids = images.ids_by_key(synset, table.places)
            places = {pk: table.places[key] for key, pk in ids.items()}
            _store(context, source, synset.image_set_id, places, table, report)


def _read(file: Opened, sample: bool = False) -> ImageTable:
    mapping, limits = readers.Mapping.from_dict(file.upload.mapping), readers.Limits.from_environment()
    return read_metadata(file.path, file.upload.name, limits=limits, mapping=mapping, sample=sample)


def _store(
    context: JobContext,
    source: Import,
    image_set: int,
    places: dict[int, int],
    table: ImageTable,
    report: Report,
) -> None:
    """`places` gives each image's place in the table, by its id."""
    columns = {name: [texts[place] for place in places.values()] for name, texts in table.columns.items()}
    if filled := [name for name, texts in columns.items() if any(texts)]:
        with context.atomic():
            metadata.store(source.vote_source, image_set, list(places), columns)
        so_far = report.parts.get("metadata", {"images": 0, "columns": []})
        names = list(dict.fromkeys([*so_far["columns"], *filled]))
        report.parts["metadata"] = {"images": so_far["images"] + len(places), "columns": names}


def _matched(upload: Upload, table: ImageTable, arriving: Sequence[Synset]) -> tuple[int, dict[int, int]]:
    """The one image set that the table is about, and the place of each of its images there."""
    shown = upload.project.synsets.filter(Q(snapshot__isnull=False) | Q(pk__in=[one.pk for one in arriving]))
    synsets = list(arriving or shown.order_by("pk"))
    if name := upload.mapping.get("synset"):
        synsets = list(shown.filter(Q(key=name) | Q(name=name))[:1])
        if not synsets:
            names = list(shown.order_by("pk").values_list("name", flat=True))
            raise ask(upload.name, f"There is no synset {quoted(name)}.", "synset", names)
    by_set = defaultdict(list)
    for synset in synsets:
        by_set[synset.image_set_id].append(synset.name)
    keys, matched, fitting = list(table.places), {}, []
    for image_set in by_set:
        rows = list(Image.objects.filter(image_set=image_set).values_list("pk", "key", "location"))
        matches = match_keys([key for _, key, _ in rows], keys, {key: at for _, key, at in rows if at})
        found = (
            (pk, table.places.get(key, getattr(matches.get(key), "picture", None))) for pk, key, _ in rows
        )
        if places := {pk: place for pk, place in found if place is not None}:
            matched[image_set] = places
            fitting += [image_set] * images.fits(len(places), len(keys), len(rows))
    if not matched:
        raise InputError(
            f"{upload.name}: None of its images is here. The first is {quoted(keys[0])}. "
            "Import the votes or the pictures first."
        )
    if len(likely := fitting or list(matched)) > 1:
        problem = "Its keys name different images in several synsets."
        raise ask(upload.name, problem, "synset", [by_set[image_set][0] for image_set in likely])
    return likely[0], matched[likely[0]]
