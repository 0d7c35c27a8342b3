"""Images that belong to a synset with or without votes, and how later votes find them."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

import numpy as np
from django.db import connection, transaction
from django.db.models import Exists, OuterRef, QuerySet

from aggregation import matches
from aggregation.votes import Ints
from crowdweb.synsets import bulk
from crowdweb.synsets.models import AddedImage, Arrays, Image, Synset, key_digest


def group_of(key: str) -> int:
    """A number that all the keys and paths which could match this one share."""
    return key_digest(matches.group_of(key))


def fits(matched: int, files: int, images: int) -> bool:
    """Whether so many matches show that some files were made for some images. Numbered keys also meet by chance."""
    return matched > 0 and 5 * matched >= min(files, images)


def added_ids(synset_id: int) -> Ints:
    """The images that a snapshot of this synset holds even if they have no vote."""
    rows = AddedImage.objects.filter(synset=synset_id).values_list("image", flat=True)
    return np.array(list(rows), dtype=np.int64)


def by_synset(synsets: QuerySet[Synset]) -> dict[Synset, Ints]:
    """The ids of the images of those that are visible, ascending. A question stands for its tags."""
    shown = synsets.filter(snapshot__isnull=False, question=None).select_related("snapshot__arrays")
    found = list(shown.only("project", "name", "image_set", "snapshot__arrays").order_by("pk"))
    Arrays.prefetch([synset.current.arrays for synset in found], ["image_index"])
    return {synset: synset.current.arrays.read("image_index")["id"] for synset in found}


def with_keys(project_id: int, keys: Iterable[str]) -> list[Image]:
    """The images, in any of the project's sets that a visible synset is about, that have one of these keys."""
    keys = set(keys)
    shown = Synset.objects.filter(image_set=OuterRef("image_set"), project=project_id).exclude(snapshot=None)
    found = Image.objects.filter(Exists(shown), digest__in=bulk.among(map(key_digest, keys)))
    return [image for image in found if image.key in keys]


def add(synset_id: int, image_ids: Iterable[int], as_pictures: bool = False) -> None:
    """Inside a transaction, have these images belong to the synset. The caller has it counted again."""
    Synset(pk=synset_id).lock()
    ids = set(image_ids)
    stored = AddedImage.objects.filter(synset=synset_id, image__in=bulk.among(ids))
    if not as_pictures:
        stored.update(as_picture=False)
    ids -= set(stored.values_list("image", flat=True))
    keys = Image.objects.filter(pk__in=bulk.among(ids)).values_list("pk", "key")
    new = [(synset_id, pk, as_pictures, group_of(key), "[]") for pk, key in keys]
    bulk.insert(AddedImage, ("synset_id", "image_id", "as_picture", "group", "aliases"), new)


def with_added(synset_ids: Iterable[int]) -> set[int]:
    """Those of these synsets that have added images. Votes for the others need no `join`."""
    added = Exists(AddedImage.objects.filter(synset=OuterRef("pk")))
    return set(Synset.objects.filter(added, pk__in=bulk.among(synset_ids)).values_list("pk", flat=True))


def ids_by_key(synset: Synset, keys: Iterable[str]) -> dict[str, int]:
    """The images that these keys name in the synset, as a vote's would. Some may be other synsets' alone."""
    keys = set(keys)
    ids = Image.ids_in(synset.image_set_id, keys)
    owner = synset.question_id or synset.pk
    return ids | join(owner, keys, remember=False) if with_added([owner]) else ids


def join(
    synset_id: int, keys: Iterable[str], locations: Mapping[str, str] | None = None, *, remember: bool = True
) -> dict[str, int]:
    """Key → image id, for the keys that name one of the synset's added images by the matching rule.

    `locations` are the addresses that came beside the keys. Votes `remember` their key, so that it finds the same
    image next time, and so that a key of another image cannot join the same one later.
    """
    keys, locations = set(keys), locations or {}
    groups = {group_of(text) for key in keys for text in (key, locations.get(key)) if text}
    near = AddedImage.objects.filter(synset=synset_id, group__in=bulk.among(groups))
    rows = list(near.order_by("pk").values_list("pk", "image", "image__key", "aliases"))
    known = {alias: image for _, image, _, aliases in rows for alias in aliases}
    if not rows or keys <= known.keys():
        return {key: known[key] for key in keys & known.keys()}

    paths = [path for _, _, path, _ in rows]
    own = {path: place for place, path in enumerate(paths)}
    matched = matches.match_keys(keys | known.keys(), paths, locations)
    gained = defaultdict(list)
    separate = _images_already(synset_id, matched.keys() - known.keys() - own.keys())
    for key in sorted(keys - known.keys() - separate):
        place = own.get(key, matched[key].picture if key in matched else None)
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
    ids = Image.ids_in(synset.image_set_id, keys)
    rows = synset.current.image_rows(list(ids.values()))
    return {key for key, row in zip(ids, rows, strict=True) if row >= 0}


@transaction.atomic
def _remember(gained: Mapping[int, list[str]]) -> None:
    rows = AddedImage.objects.select_for_update().filter(pk__in=bulk.among(gained)).order_by("pk")
    field = AddedImage._meta.get_field("aliases")
    values = {
        pk: field.get_db_prep_save(sorted({*aliases, *gained[pk]}), connection)
        for pk, aliases in rows.values_list("pk", "aliases")
    }
    bulk.update(AddedImage, "aliases", values)
