"""Images that belong to a synset with or without votes, and how later votes find them."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

import numpy as np
from django.db import connection, transaction
from django.db.models import Exists, OuterRef

from aggregation.matching import Name, match_keys
from aggregation.votes import Ints
from crowdweb.synsets import bulk
from crowdweb.synsets.models import Synset, SynsetImage, key_digest


def group_of(key: str) -> int:
    return key_digest(Name.of(key).group)


def added_ids(synset_id: int) -> Ints:
    """The images that a snapshot of this synset holds even if they have no vote."""
    rows = SynsetImage.objects.filter(synset=synset_id, added=True).values_list("image", flat=True)
    return np.fromiter(rows.iterator(20_000), np.int64)


def with_added(synset_ids: Iterable[int]) -> set[int]:
    """Those of these synsets that have added images. Votes for the others need no `join`."""
    added = SynsetImage.objects.filter(synset=OuterRef("pk"), added=True)
    return set(
        Synset.objects.filter(Exists(added), pk__in=bulk.among(synset_ids)).values_list("pk", flat=True)
    )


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
    for key in sorted(keys - known.keys()):
        place = own.get(key, matches[key].picture if key in matches else None)
        if place is not None:
            known[key] = rows[place][1]
            gained[rows[place][0]].append(key)
    if remember and gained:
        _remember(gained)
    return {key: known[key] for key in keys & known.keys()}


@transaction.atomic
def _remember(gained: Mapping[int, list[str]]) -> None:
    rows = SynsetImage.objects.select_for_update().filter(pk__in=bulk.among(gained)).order_by("pk")
    field = SynsetImage._meta.get_field("aliases")
    values = {
        pk: field.get_db_prep_save(sorted({*aliases, *gained[pk]}), connection)
        for pk, aliases in rows.values_list("pk", "aliases")
    }
    bulk.update(SynsetImage, "aliases", values)
