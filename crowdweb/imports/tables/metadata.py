"""Importing images' metadata, from tables of its own and from the votes' files."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache

from django.db.models import Q

from aggregation import InputError, readers
from aggregation.matches import match_keys
from aggregation.readers import ImageTable, ask, beside_votes, quoted, read_metadata
from crowdweb.imports.files import Opened
from crowdweb.imports.models import Kind, Upload
from crowdweb.imports.report import ROWS
from crowdweb.imports.work import Work
from crowdweb.synsets import images, metadata
from crowdweb.synsets.models import Image, Synset
from crowdweb.votes.staging import Staging

_COLUMNS = 12


def look(file: Opened) -> dict[str, object]:
    """For the preview: the table's first rows."""
    table = read_metadata(file.path, file.upload.name, mapping=file.mapping, sample=True)
    names = list(table.columns)[:_COLUMNS]
    rows = zip(list(table.places)[:ROWS], *(table.columns[name] for name in names), strict=False)
    return {"metadata": len(table.columns), "headings": ["Image", *names], "rows": list(rows)}


def stage_tables(work: Work) -> None:
    for file in work.files.each(Kind.METADATA):
        table = read_metadata(file.path, file.upload.name, mapping=file.mapping)
        image_set, places = _matched(file.upload, table, [count.synset for count in work.counts])
        used = set(places.values())
        for key, place in table.places.items():
            if place not in used:
                work.report.skip(readers.Skip(file.upload.name, table.rows[place], "no such image", key))
        _store(work, image_set, places, table)


def stage_beside_votes(work: Work, reading: readers.Reading, staging: Staging, default: str) -> None:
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
            _store(work, synset.image_set_id, {pk: table.places[key] for key, pk in ids.items()}, table)


def _store(work: Work, image_set: int, places: dict[int, int], table: ImageTable) -> None:
    """`places` gives each image's place in the table, by its id."""
    columns = {name: [texts[place] for place in places.values()] for name, texts in table.columns.items()}
    if filled := [name for name, texts in columns.items() if any(texts)]:
        with work.context.atomic():
            metadata.store(work.source.vote_source, image_set, list(places), columns)
        so_far = work.report.parts.get("metadata", {"images": 0, "columns": []})
        names = list(dict.fromkeys([*so_far["columns"], *filled]))
        work.report.parts["metadata"] = {"images": so_far["images"] + len(places), "columns": names}


def _matched(upload: Upload, table: ImageTable, arriving: Sequence[Synset]) -> tuple[int, dict[int, int]]:
    """The one image set that the table is about, and the place of each of its images there."""
    shown = upload.project.synsets.filter(Q(snapshot__isnull=False) | Q(pk__in=[one.pk for one in arriving]))
    synsets = list(arriving or shown.order_by("pk"))
    if name := upload.mapping.get("synset"):
        synsets = list(shown.named(name)[:1])
        if not synsets:
            names = list(shown.order_by("pk").values_list("name", flat=True))
            raise ask(upload.name, f"There is no synset {quoted(name)}.", "synset", names)
    by_set = defaultdict(list)
    for synset in synsets:
        by_set[synset.image_set_id].append(synset.name)
    keys, matched, fitting = list(table.places), {}, []
    for image_set in by_set:
        rows = list(Image.objects.filter(image_set=image_set).values_list("pk", "key", "location"))
        matches = match_keys([key for _, key, _ in rows], keys, {key: url for _, key, url in rows if url})
        at = {key: match.picture for key, match in matches.items() if match.picture is not None}
        at |= table.places
        if places := {pk: at[key] for pk, key, _ in rows if key in at}:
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
