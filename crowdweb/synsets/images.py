"""Images that belong to a synset with or without votes, and how later votes find them."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from django.db import connection, transaction
from django.db.models import Exists, OuterRef

from aggregation.matching import Name, match_keys
from aggregation.votes import Ints
from crowdweb.projects.models import Project
from crowdweb.synsets import bulk
from crowdweb.synsets.models import Arrays, Image, Synset, SynsetImage, key_digest


def group_of(key: str) -> int:
    return key_digest(Name.of(key).group)


def added_ids(synset_id: int) -> Ints:
    """The images that a snapshot of this synset holds even if they have no vote."""
    rows = SynsetImage.objects.filter(synset=synset_id, added=True).values_list("image", flat=True)
    return np.array(list(rows), dtype=np.int64)


def by_synset(project: Project) -> dict[int, Ints]:
    """The ids of each visible synset's images, ascending."""
    synsets = project.synsets.filter(snapshot__isnull=False).select_related("snapshot__arrays")
    arrays = {synset.pk: synset.current.arrays for synset in synsets.only("project", "snapshot__arrays")}
    Arrays.prefetch(list(arrays.values()), ["image_index"])
    return {pk: stored.read("image_index")["id"] for pk, stored in arrays.items()}


def save(synset_id: int, values: Mapping[int, Mapping[str, Any]]) -> None:
    """Inside a transaction, set columns of the synset's `SynsetImage` rows, by image id. Missing rows are made."""
    if not values:
        return
    Synset(pk=synset_id).lock()
    rows = SynsetImage.objects.filter(synset=synset_id, image__in=bulk.among(values))
    stored = dict(rows.values_list("image", "pk"))
    blank = {"added": False, "picture_id": None, "location": ""}
    for column in blank:
        changed = {pk: values[image][column] for image, pk in stored.items() if column in values[image]}
        bulk.update(SynsetImage, column, changed)
    keys = Image.objects.filter(pk__in=bulk.among(values.keys() - stored)).values_list("pk", "key")
    new = [(synset_id, pk, group_of(key), "[]", *{**blank, **values[pk]}.values()) for pk, key in keys]
    bulk.insert(SynsetImage, ("synset_id", "image_id", "group", "aliases", *blank), new)


def own_addresses(synset: Synset, locations: Mapping[int, str]) -> dict[int, dict[str, str]]:
    """What to `save` when votes give these images, by id, another address than the one that they have.

    For an image that is new to the synset, that means a different picture under the same key.
    """
    ids = list(locations)
    rows = synset.snapshot.image_rows(ids) if synset.snapshot and ids else [-1] * len(ids)
    new = Image.objects.filter(pk__in=bulk.among(pk for pk, row in zip(ids, rows, strict=True) if row < 0))
    return {
        pk: {"location": locations[pk]}
        for pk, stored, picture in new.values_list("pk", "location", "picture")
        # An address that is only signed anew must not hide the file that was uploaded for it.
        if not (picture and Name.of(stored)[:3] == Name.of(locations[pk])[:3])
    }


def with_added(synset_ids: Iterable[int]) -> set[int]:
    """Those of these synsets that have added images. Votes for the others need no `join`."""
    added = SynsetImage.objects.filter(synset=OuterRef("pk"), added=True)
    return set(
        Synset.objects.filter(Exists(added), pk__in=bulk.among(synset_ids)).values_list("pk", flat=True)
    )


def ids_by_key(synset: Synset, keys: Iterable[str]) -> dict[str, int]:
    """The images that these keys name in the synset, as a vote's would. Some may be other synsets' alone."""
    keys = set(keys)
    ids = Image.ids_by_key(synset.project_id, keys)
    return ids | join(synset.pk, keys, remember=False) if with_added([synset.pk]) else ids


def join(
    synset_id: int, keys: Iterable[str], locations: Mapping[str, str] | None = None, *, remember: bool = True
) -> dict[str, int]:
    """Key → image id, for the keys that name one of the synset's added images by the matching rule.

    `locations` are the addresses that came beside the keys. Votes `remember` their key, so that it finds the same
    image next time, and so that a key of another image cannot join the same one later.
    """
    keys, locations = set(keys), locations or {}
    groups = {group_of(text) for key in keys for text in (key, locations.get(key)) if text}
    near = SynsetImage.objects.filter(synset=synset_id, group__in=bulk.among(groups), added=True)
    rows = list(near.order_by("pk").values_list("pk", "image", "image__key", "aliases"))
    known = {alias: image for _, image, _, aliases in rows for alias in aliases}
    if not rows or keys <= known.keys():
        return {key: known[key] for key in keys & known.keys()}

    paths = [path for _, _, path, _ in rows]
    own = {path: place for place, path in enumerate(paths)}
    matches = match_keys(keys | known.keys(), paths, locations)
    gained = defaultdict(list)
    separate = _images_already(synset_id, matches.keys() - known.keys() - own.keys())
    for key in sorted(keys - known.keys() - separate):
        place = own.get(key, matches[key].picture if key in matches else None)
        if place is not None:
            known[key] = rows[place][1]
            gained[rows[place][0]].append(key)
    if remember and gained:
        _remember(gained)
    return {key: known[key] for key in keys & known.keys()}


def _images_already(synset_id: int, keys: set[str]) -> set[str]:
    """Those keys that are images of the synset in their own right. Their votes must stay together."""
    synset = Synset.objects.visible().filter(pk=synset_id).first() if keys else None
    if synset is None:
        return set()
    ids = Image.ids_by_key(synset.project_id, keys)
    rows = synset.current.image_rows(list(ids.values()))
    return {key for key, row in zip(ids, rows, strict=True) if row >= 0}


@transaction.atomic
def _remember(gained: Mapping[int, list[str]]) -> None:
    rows = SynsetImage.objects.select_for_update().filter(pk__in=bulk.among(gained)).order_by("pk")
    field = SynsetImage._meta.get_field("aliases")
    values = {
        pk: field.get_db_prep_save(sorted({*aliases, *gained[pk]}), connection)
        for pk, aliases in rows.values_list("pk", "aliases")
    }
    bulk.update(SynsetImage, "aliases", values)
