"""Give every synset an image set, in which it shows exactly the pictures and features that it showed.

Synsets that came in one import share a set. One that had pictures, addresses or features of its own gets a set to
itself. Where sets had an image in common, the first keeps its row and the others get copies, whose ids take its place
in all that their synsets stored.
"""

import zlib
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
from django.db import migrations
from django.db.models import Q
from numpy.lib.format import descr_to_dtype

from crowdweb.synsets import bulk
from crowdweb.synsets.images import group_of

#: The models that refer to an image, each with its way to the synset.
_ROWS = {
    "votes.Vote": "synset",
    "synsets.ExpertLabel": "synset",
    "synsets.Verdict": "synset",
    "synsets.SynsetImage": "synset",
    "experts.KeyImage": "synset",
    "experts.Sample": "audit__synset",
    "collecting.Example": "part__synset",
    "collecting.Candidate": "part__synset",
    "collecting.Task": "part__synset",
}
#: The models whose arrays hold images' ids: array → its column, and whether it is sorted by that.
_ARRAYS: dict[str, dict[str, tuple[str | None, bool]]] = {
    "synsets.Snapshot": {"images": ("id", False), "image_index": ("id", True)},
    "imports.Truth": {"labels": ("image", True)},
    "review.Likeness": {
        "places": ("id", False),
        "index": ("id", True),
        "neighbours": ("ids", False),
        "duplicates": ("id", False),
        "outliers": (None, False),
    },
}
_CHUNK = 5000
Rows = Callable[[str], Any]


def _fill(apps: Any, schema_editor: Any) -> None:
    def rows(name: str) -> Any:
        return apps.get_model(name)._base_manager

    uploads = _uploads(rows)
    for project in rows("accounts.Project").order_by("pk").values_list("pk", flat=True):
        sets = _image_sets(rows, project)
        _part_images(rows, project, sets)
        _hold_pictures(rows, project, sets, uploads)
        _attach_features(rows, project, sets)
    rows("synsets.SynsetImage").filter(added=False).delete()
    rows("synsets.SynsetImage").filter(location="").exclude(picture=None).update(as_picture=True)
    # The rule by which names fall into groups has changed.
    for model, key in (("synsets.SynsetImage", "image__key"), ("synsets.Row", "key")):
        for chunk in _chunks(rows(model).values_list("pk", flat=True)):
            found = rows(model).filter(pk__in=bulk.among(chunk)).values_list("pk", key, "group")
            changed = {pk: new for pk, text, old in found if (new := group_of(text)) != old}
            bulk.update(rows(model).model, "group", changed)


def _chunks(ids: Iterable[int]) -> Iterator[list[int]]:
    ordered = sorted(map(int, ids))
    return (ordered[start : start + _CHUNK] for start in range(0, len(ordered), _CHUNK))


def _uploads(rows: Rows) -> dict[int, int]:
    """Each import had one file. Gives import id → its upload's."""
    made = {}
    for chunk in _chunks(rows("imports.Import").values_list("pk", flat=True)):
        for source in rows("imports.Import").filter(pk__in=bulk.among(chunk)).order_by("pk").defer("changes"):
            same = {
                name: getattr(source, name) for name in ("kind", "name", "sha256", "signature", "mapping")
            }
            found = {"files": source.report.get("files", [])}
            if source.state == "draft":
                found = {
                    name: value
                    for name, value in source.report.items()
                    if name not in ("question", "refusal")
                }
            made[source.pk] = (
                rows("imports.Upload").create(source=source, file=source.upload.name, found=found, **same).pk
            )
            if source.state == "draft" and source.report:
                rows("imports.Import").filter(pk=source.pk).update(
                    report=source.report | {"upload": made[source.pk]}
                )
    return made


def _image_sets(rows: Rows, project: int) -> dict[int, list[int]]:
    """Image set id → its synsets'."""
    own = rows("synsets.SynsetImage").filter(Q(picture__isnull=False) | ~Q(location=""))
    alone = {
        pk
        for these in (own, rows("synsets.Picture"), rows("synsets.VectorSet").filter(kind="features"))
        for pk in these.filter(synset__project=project).values_list("synset", flat=True).distinct()
    }
    groups = {
        pk: {pk}
        for pk in rows("synsets.Synset").filter(project=project).order_by("pk").values_list("pk", flat=True)
    }
    together: dict[int, list[int]] = defaultdict(list)
    held = rows("imports.Import").model.synsets.through.objects.filter(synset__project=project)
    for source, synset in held.values_list("import_id", "synset_id"):
        together[source] += [synset] * (synset not in alone)
    for first, *others in filter(None, together.values()):
        for other in (pk for pk in others if pk not in groups[first]):
            groups[first] |= (joining := groups[other])
            groups |= dict.fromkeys(joining, groups[first])
    sets = {}
    for synsets in {id(group): group for group in groups.values()}.values():
        pk = rows("synsets.ImageSet").create(project_id=project).pk
        rows("synsets.Synset").filter(pk__in=bulk.among(synsets)).update(image_set=pk)
        sets[pk] = sorted(synsets)
    return sets


def _part_images(rows: Rows, project: int, sets: dict[int, list[int]]) -> None:
    images = rows("synsets.Image")
    for image_set, synsets in sets.items():
        copies: dict[int, int] = {}
        for chunk in _chunks(_images_of(rows, synsets)):
            these = images.filter(pk__in=bulk.among(chunk))
            taken = list(these.exclude(image_set=None).order_by("pk"))
            these.filter(image_set=None).update(image_set=image_set)
            old = [image.pk for image in taken]
            for image in taken:
                image.pk, image.image_set_id = None, image_set
            copies |= dict(zip(old, (image.pk for image in images.bulk_create(taken)), strict=True))
        if copies:
            _replace_ids(rows, synsets, copies)
    for chunk in _chunks(images.filter(project=project, image_set=None).values_list("pk", flat=True)):
        images.filter(pk__in=bulk.among(chunk))._raw_delete(images.db)  # Nothing refers to them.

    # Only now, since the copies were made of what the project showed.
    own = rows("synsets.SynsetImage").filter(
        Q(picture__isnull=False) | ~Q(location=""), synset__project=project
    )
    found = list(own.values_list("image", "picture", "location"))
    bulk.update(images.model, "picture_id", {pk: picture for pk, picture, _ in found})
    bulk.update(images.model, "location", {pk: location for pk, _, location in found if location})


def _images_of(rows: Rows, synsets: list[int]) -> set[int]:
    ids: set[int] = set()
    for model, path in _ROWS.items():
        ids.update(
            rows(model)
            .filter(**{f"{path}__in": bulk.among(synsets)})
            .values_list("image", flat=True)
            .distinct()
        )
    for model, name, column in (
        ("synsets.Snapshot", "image_index", "id"),
        ("imports.Truth", "labels", "image"),
    ):
        for owner in rows(model).filter(synset__in=bulk.among(synsets)).select_related("arrays"):
            ids.update(_read(rows, owner.arrays, name)[column].tolist())
    return ids


def _replace_ids(rows: Rows, synsets: list[int], copies: dict[int, int]) -> None:
    for model, path in _ROWS.items():
        for synset in synsets:
            found = (
                rows(model).filter(**{path: synset}, image__in=bulk.among(copies)).values_list("pk", "image")
            )
            bulk.update(rows(model).model, "image_id", {pk: copies[image] for pk, image in found})
    old, new = np.array(sorted(copies.items())).T
    for model, columns in _ARRAYS.items():
        for owner in rows(model).filter(synset__in=bulk.among(synsets)).select_related("arrays"):
            for name, (column, is_sorted) in columns.items():
                table = _read(rows, owner.arrays, name)
                ids = table[column] if column else table
                places = np.searchsorted(old, ids).clip(max=len(old) - 1)
                ids[...] = np.where(old[places] == ids, new[places], ids)
                _write(
                    rows, owner.arrays, name, table[np.argsort(ids, kind="stable")] if is_sorted else table
                )
    for job in rows("core.Job").filter(kind="remove-images", status__in=("queued", "running")):
        if job.arguments["synset"] in synsets:
            job.arguments["images"] = [copies.get(pk, pk) for pk in job.arguments["images"]]
            job.save(update_fields=["arguments"])


def _read(rows: Rows, arrays: Any, name: str) -> Any:
    layout, blocks = (
        arrays.layout[name],
        rows("synsets.Block").filter(arrays=arrays, name=name).order_by("number"),
    )
    unpack = zlib.decompress if "packed" in layout else bytes
    data = bytearray().join(unpack(block) for block in blocks.values_list("data", flat=True))
    return np.frombuffer(data, dtype=descr_to_dtype(layout["dtype"]))


def _write(rows: Rows, arrays: Any, name: str, table: Any) -> None:
    layout = arrays.layout[name]
    for number, start in enumerate(range(0, len(table), layout["block"])):
        data = table[start : start + layout["block"]].tobytes()
        block = rows("synsets.Block").filter(arrays=arrays, name=name, number=number)
        block.update(data=zlib.compress(data, 4) if "packed" in layout else data)
    if "fences" in layout:
        layout["fences"] = table["id"][:: layout["block"]].tolist()
        arrays.save(update_fields=["layout"])


def _hold_pictures(rows: Rows, project: int, sets: dict[int, list[int]], uploads: dict[int, int]) -> None:
    """A project's picture is for the sets that show it, or a later version of it, and is offered to later votes."""
    set_of = {synset: pk for pk, synsets in sets.items() for synset in synsets}
    showing = defaultdict(set)
    shown = rows("synsets.Image").filter(project=project, picture__isnull=False, picture__synset=None)
    for path, image_set in shown.values_list("picture__path", "image_set").distinct():
        showing[path].add(image_set)
    held = (
        rows("imports.Import").model.pictures.through.objects.filter(picture__project=project).order_by("pk")
    )
    found = list(held.values_list("import_id", "picture", "picture__path", "picture__synset"))
    new = [
        (uploads[source], picture, image_set)
        for source, picture, path, synset in found
        for image_set in ([set_of[synset]] if synset else [None, *sorted(showing[path])])
    ]
    bulk.insert(rows("imports.HeldPicture").model, ("upload_id", "picture_id", "image_set_id"), new)


def _attach_features(rows: Rows, project: int, sets: dict[int, list[int]]) -> None:
    files = list(rows("synsets.VectorSet").filter(project=project, kind="features", active=True))
    widths = Counter(file.width for file in files)
    for file in files:
        file.image_sets.set([pk for pk, synsets in sets.items() if file.synset_id in (None, *synsets)])
        if widths[file.width] > 1:  # These filled in for each other, as only files of one model now do.
            file.model = f"unnamed, {file.width} wide"
            file.save(update_fields=["model"])


class Migration(migrations.Migration):
    dependencies = [
        ("imports", "0007_uploads"),
        ("experts", "audits_0002_judgement_time"),
        ("collecting", "0001_initial"),
        ("synsets", "features_0002_image_sets"),
        ("core", "jobs_0002_waiting"),
        ("experts", "labelling_0001_initial"),
        ("review", "likeness_0001_initial"),
        ("votes", "0002_spacing"),
    ]

    operations = [migrations.RunPython(_fill)]
