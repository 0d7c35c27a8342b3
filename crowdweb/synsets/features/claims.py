"""Which image sets a file of features is for, when it names no synset."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from aggregation.matches import group_of, match_keys
from aggregation.readers import quoted
from aggregation.votes import Ints
from crowdweb.accounts.projects.models import Project
from crowdweb.core.templatetags.pages import counted
from crowdweb.synsets import bulk
from crowdweb.synsets.features.evidence import SynsetImages
from crowdweb.synsets.features.models import Kind, Row, VectorSet
from crowdweb.synsets.images import fits
from crowdweb.synsets.models import Image, Snapshot, Synset
from crowdweb.synsets.models.images import WEB_ADDRESS

_SHOWN = 4


class Matches:
    """What a file's rows match, set by set."""

    def __init__(self, file: VectorSet) -> None:
        self.file = file
        #: Image set → the id of a row → the id of the image that it matches.
        self.rows: dict[int, dict[int, int]] = {}
        #: Synset id → the synset, and the ids of the rows that its images match.
        self.synsets: dict[int, tuple[Synset, Ints]] = {}
        #: Keys of images, to show when none matches.
        self.examples: list[str] = []
        self._sizes: dict[int, int] = defaultdict(int)

    def add(self, images: SynsetImages) -> None:
        synset, rows = images.synset, images.row_ids(self.file)
        self.examples = self.examples or images.keys[:3]
        self._sizes[synset.image_set_id] = max(self._sizes[synset.image_set_id], len(rows))
        if rows.any():
            self.synsets[synset.pk] = synset, rows[rows > 0]
            pairs = zip(rows[rows > 0].tolist(), images.ids[rows > 0].tolist(), strict=True)
            self.rows.setdefault(synset.image_set_id, {}).update(pairs)

    @property
    def clear(self) -> set[int]:
        """The sets that it was plainly made for."""
        return {pk for pk, rows in self.rows.items() if fits(len(rows), self.file.row_count, self._sizes[pk])}

    def used(self, image_sets: set[int], only: Synset | None = None) -> int:
        """How many of its rows match an image."""
        served = (pair for pair in self.synsets.values() if pair[0].image_set_id in image_sets)
        parts = [rows for synset, rows in served if only in (None, synset)]
        return len(np.unique(np.concatenate(parts))) if parts else 0

    def doubt(self) -> dict[str, Any] | None:
        """As `VectorSet.clash`, unless it is for the `clear` sets and no others."""
        clear, images = self.clear, defaultdict(list)
        for pk in clear:
            for row, image in self.rows[pk].items():
                images[row].append(image)
        same = _identities(pk for own in images.values() if own[1:] for pk in own)
        contested = [row for row, own in images.items() if own[1:] and len({same[pk] for pk in own}) > 1]
        # Sets that it fits too little to be clear, by rows that no clear one takes.
        slight = {pk for pk, own in self.rows.items() if pk not in clear and not own.keys() <= images.keys()}
        if not (contested or slight):
            return None
        synsets = {one.image_set_id: one for one, _ in reversed(self.synsets.values())}
        sets = sorted(clear | slight, key=lambda pk: synsets[pk].pk)
        names = ", ".join(synsets[pk].name for pk in sets[:3])
        names += f" and {len(sets) - 3:,} more" if sets[3:] else ""
        rows = contested or [row for pk in slight for row in self.rows[pk]]
        keys = f"{counted(len(rows), 'key')}, such as {quoted(Row.objects.get(pk=rows[0]).key)}"
        return {
            "sentence": f"For {keys}, there are images in several synsets: {names}. They may be different ones."
            if sets[1:]
            else f"Of its {self.file.row_count:,} keys, the images of {names} have only {keys}.",
            "synsets": [synsets[pk].pk for pk in sets[:20]],
            "images": [list(self.rows[pk].values())[:_SHOWN] for pk in sets[:20]],
        }


def _identities(image_ids: Iterable[int]) -> dict[int, object]:
    """By id, what two images have in common only if they are one: their bytes, or else their address."""
    images = Image.objects.filter(pk__in=bulk.among(image_ids))
    rows = images.values_list("pk", "picture__sha256", "location", "key")
    return {pk: sha256 or next(filter(WEB_ADDRESS.match, texts), pk) for pk, sha256, *texts in rows}


def waiting_for(
    project: Project, counted: Sequence[tuple[Synset, Snapshot | None]]
) -> list[tuple[VectorSet, int]]:
    """The files that the sets of these new synsets take: they fit, and no other set uses those rows."""
    new = [(one, made) for one, made in counted if made and not (one.snapshot and one.snapshot.image_count)]
    files = project.vector_sets.filter(active=True, kind=Kind.FEATURES, synset=None) if new else ()
    taken = []
    for file in files:
        matches = Matches(file)
        for synset, snapshot in new:
            if not file.is_for(synset):
                matches.add(SynsetImages(synset, snapshot))
        taken += [(file, pk) for pk in sorted(matches.clear) if not _is_used(file, matches.rows[pk])]
    return taken


def _is_used(file: VectorSet, rows: dict[int, int]) -> bool:
    keys = list(file.rows.filter(pk__in=bulk.among(rows)).values_list("key", flat=True))
    groups = set(map(group_of, keys))
    theirs = Image.objects.filter(image_set__in=bulk.among(file.image_set_ids)).values_list("key", "location")
    near = [text for texts in theirs.iterator() for text in texts if text and group_of(text) in groups]
    # With our own keys as rivals, so that their dogs/1.jpg makes no claim on cats/1.jpg.
    ours = Image.objects.filter(pk__in=bulk.among(rows.values())).values_list("key", flat=True)
    matches = match_keys([*near, *ours], keys)
    return any(key in matches for key in near)


def save(taken: Iterable[tuple[VectorSet, int]]) -> None:
    """Inside the transaction that shows the synsets, before their first runs."""
    for file, image_set in taken:
        if VectorSet.objects.filter(pk=file.pk).exists():
            file.image_sets.add(image_set)
