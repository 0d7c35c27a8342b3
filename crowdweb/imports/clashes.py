"""Keys that several synsets have. They may be one image, or two that happen to be numbered alike."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from django.db.models import Q

from aggregation import InputError
from aggregation.readers.contract import ask, quoted
from aggregation.votes import Ints
from crowdweb.imports import assigning
from crowdweb.imports.models import Import, Kind, State
from crowdweb.synsets import bulk
from crowdweb.synsets.models import Synset, SynsetImage
from crowdweb.synsets.models.images import WEB_ADDRESS
from crowdweb.web.templatetags.pages import counted

SHARE, APART, REFUSE = "share", "apart", "refuse"


@dataclass
class Clash:
    keys: set[str]
    #: Of the synsets that have them.
    names: list[str]
    #: Of the synsets whose votes still wait at their preview.
    coming: list[str]

    def __str__(self) -> str:
        keys, example = counted(len(self.keys), "key"), quoted(min(self.keys))
        first, *others = map(quoted, self.names)
        if not others:
            return f"It changes the pictures that {first} shows for {keys}, such as {example}"
        places = f"{first} and {others[0]}" + (f" and {len(others) - 1:,} more" if others[1:] else "")
        return f"The synsets {places} have {keys} in common, such as {example}"


def find(
    images: Mapping[int, Ints], shown: Ints, replaced: Ints, own: Mapping[int, set[int]], coming: list[str]
) -> Clash | None:
    """Keys for which the project's picture may show in a synset that it was not meant for.

    `images` are each synset's. The `shown` ones clash if several synsets have no picture of their own for them.
    The `replaced` ones clash if several synsets have them at all, or if another synset is `coming`.
    `own` are the images whose own pictures are not saved yet.
    """
    concerned = np.union1d(shown, replaced)
    held = {pk: some.tolist() for pk, ids in images.items() if len(some := ids[np.isin(ids, concerned)])}
    rows = SynsetImage.objects.filter(Q(picture__isnull=False) | ~Q(location=""), synset__in=bulk.among(held))
    apart = {*rows.values_list("synset", "image"), *((pk, image) for pk in own for image in own[pk])}
    anywhere = set(replaced.tolist())
    held = {pk: [i for i in ids if i in anywhere or (pk, i) not in apart] for pk, ids in held.items()}
    holders = Counter(image for ids in held.values() for image in ids)
    shared = [image for image, count in holders.items() if count > 1 or (coming and image in anywhere)]
    # An address names one picture, whichever synset gives it.
    found = assigning.image_rows(np.array(shared, dtype=np.int64), "pk", "key")
    keys = {pk: key for pk, key in found if not WEB_ADDRESS.match(key)}
    synsets = Synset.objects.filter(
        pk__in=bulk.among(pk for pk in held if not keys.keys().isdisjoint(held[pk]))
    )
    names = list(synsets.order_by("pk").values_list("name", flat=True))
    return Clash(set(keys.values()), names, [name for name in coming if name not in names]) if keys else None


def coming_synsets(source: Import) -> list[str]:
    """On the page, pictures start at once, while the votes that came with them wait at their preview."""
    drafts = source.project.imports.filter(state=State.DRAFT, kind=Kind.VOTES, created_by=source.created_by)
    return [
        name
        for report in drafts.order_by("pk").values_list("report", flat=True)
        if (name := report.get("synset"))
    ]


def settle(source: Import, clash: Clash, asks: bool, has_votes: bool) -> str:
    """Ask, refuse, or give the warning for the import's notes."""
    answer = source.mapping.get("on_clash", "")
    remedy = (
        "import these votes again and keep them apart" if has_votes else "upload the pictures for one synset"
    )
    if answer == REFUSE or (answer == APART and not has_votes):
        raise InputError(
            f"{source.name}: {clash}, and would share the project's pictures for them. "
            f"If those are different images, {remedy}."
        )
    if asks and not answer and has_votes:
        raise ask(source.name, f"{clash}.", "on_clash", [SHARE, APART])
    if asks and not answer:
        raise ask(source.name, f"{clash}.", "synset", [*clash.names, *clash.coming])
    return f"{clash}, and share the project's pictures for them. If those are different images, undo this and {remedy}."
