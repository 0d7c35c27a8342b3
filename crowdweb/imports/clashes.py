"""Keys that several synsets have. They may be one image, or two that happen to be numbered alike."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from django.db.models import Q

from aggregation import InputError
from aggregation.readers.contract import ask, quoted
from aggregation.votes import Ints
from crowdweb.imports import assigning
from crowdweb.imports.models import Import
from crowdweb.synsets import bulk
from crowdweb.synsets.models import Synset, SynsetImage
from crowdweb.synsets.models.images import WEB_ADDRESS
from crowdweb.web.templatetags.pages import counted

SHARE, APART, REFUSE = "share", "apart", "refuse"


@dataclass
class Clash:
    #: Synset id → image id → key, for the images that would show one picture in several synsets.
    keys: dict[int, dict[int, str]]
    names: list[str]

    def __str__(self) -> str:
        keys = {key for found in self.keys.values() for key in found.values()}
        names = [quoted(name) for name in self.names[:2]]
        places = (
            " and ".join(names)
            if len(self.names) == 2
            else f"{', '.join(names)} and {len(self.names) - 2:,} more"
        )
        return f"The synsets {places} have {counted(len(keys), 'key')} in common, such as {quoted(min(keys))}"


def find(images: Mapping[int, Ints], shown: Ints, own: Mapping[int, set[int]]) -> Clash | None:
    """Those of the `shown` images that several synsets have with no picture of their own.

    `images` are each synset's. `own` are those whose own pictures are not saved yet.
    """
    held = {pk: some for pk, ids in images.items() if len(some := ids[np.isin(ids, shown)])}
    if len(held) < 2:
        return None
    rows = SynsetImage.objects.filter(Q(picture__isnull=False) | ~Q(location=""), synset__in=bulk.among(held))
    apart = {*rows.values_list("synset", "image"), *((pk, image) for pk in own for image in own[pk])}
    held = {pk: ids[[(pk, image) not in apart for image in ids.tolist()]] for pk, ids in held.items()}
    ids, holders = np.unique(np.concatenate(list(held.values())), return_counts=True)
    # An address names one picture, whichever synset gives it.
    keys = {
        pk: key
        for pk, key in assigning.image_rows(ids[holders > 1], "pk", "key")
        if not WEB_ADDRESS.match(key)
    }
    found = {pk: {image: keys[image] for image in ids.tolist() if image in keys} for pk, ids in held.items()}
    found = {pk: shared for pk, shared in found.items() if shared}
    names = Synset.objects.filter(pk__in=bulk.among(found)).order_by("pk").values_list("name", flat=True)
    return Clash(found, list(names)) if found else None


def settle(source: Import, clash: Clash, asks: bool, has_votes: bool) -> str:
    """Ask, refuse, or give the warning for the import's notes."""
    answer = source.mapping.get("on_clash", "")
    remedy = (
        "import these votes again and keep them apart" if has_votes else "upload the pictures for one synset"
    )
    if answer == REFUSE or (answer == APART and not has_votes):
        raise InputError(
            f"{source.name}: {clash}, and would show the same pictures for them. "
            f"If those are different images, {remedy}."
        )
    if asks and not answer and has_votes:
        raise ask(source.name, f"{clash}. Are those the same images?", "on_clash", [SHARE, APART])
    if asks and not answer:
        raise ask(source.name, f"{clash}. Which synset are these pictures for?", "synset", clash.names)
    return f"{clash}, and now show the same pictures for them. If those are different images, undo this and {remedy}."
