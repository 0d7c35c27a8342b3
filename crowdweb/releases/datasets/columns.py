"""The metadata of a training set's pictures, and the groups and splits that it gives.

It is read when the training set is built, and kept with it. So a table that was lacking needs no new release.
"""

from collections.abc import Sequence

import numpy as np

from aggregation import InputError
from aggregation.choices import fold
from aggregation.readers import quoted, whole_number
from aggregation.votes import Ints
from crowdweb.imports.models import WHOLE_PICTURE, Original
from crowdweb.releases.datasets.models import Dataset
from crowdweb.releases.datasets.pictures import Selected
from crowdweb.releases.datasets.recipes import SPLIT_NAMES
from crowdweb.releases.datasets.splits import linked
from crowdweb.releases.frozen import FrozenLabels
from crowdweb.releases.label_sets import parts_in_turn
from crowdweb.releases.models import Part, Release
from crowdweb.synsets import bulk, metadata
from crowdweb.synsets.metadata import SPLITS, Columns
from crowdweb.synsets.models import Image
from crowdweb.synsets.models.arrays import Table

_CHUNK, _SAMPLED_PARTS, _SAMPLED_ROWS = 8192, 5, 200
_SPLIT_COLUMNS = ("split", "subset", "partition")


def offered(release: Release) -> tuple[list[str], str]:
    """For a form: the columns that the release's images have, and the one that seems to hold given splits."""
    parts = release.parts.select_related("arrays", "synset").defer("card").order_by("pk")
    stored, given = _stored(release), ""
    names = list(stored.names)
    for part in parts[:_SAMPLED_PARTS]:
        rows = np.unique(np.linspace(0, part.size - 1, _SAMPLED_ROWS).astype(int))
        found = stored.with_folders(_images(part, rows, stored))
        names, given = names + list(found), given or _holding_splits(found)
    return list(dict.fromkeys(names)), given


class PictureColumns:
    """Of the pictures that are kept. Making it settles the training set's `split_by` and `group_by`."""

    def __init__(self, dataset: Dataset, selected: Selected) -> None:
        owner, kept = selected.owners, selected.kept
        wanted = np.isin(owner, kept)
        self.dataset, self.answers, self.size = dataset, selected.answers[wanted], len(kept)
        #: For each answer, the place of its picture among those kept. A picture's best answer comes first.
        self.owner = np.searchsorted(kept, owner[wanted])
        stored = _stored(dataset.release)
        dataset.group_by = _spelled(dataset.group_by, stored.names)
        dataset.split_by = dataset.split_by and _spelled(dataset.split_by, stored.names)
        stated = [dataset.group_by, "split" if dataset.split_by is None else dataset.split_by]
        self.columns = self._read(stored, list(dict.fromkeys(filter(None, [*stored.names, *stated]))))
        if dataset.split_by is None:
            dataset.split_by = _holding_splits(self.columns)
        if not dataset.group_by and _has_boxes(dataset, stored) and all(self.of_pictures(WHOLE_PICTURE)):
            dataset.group_by = WHOLE_PICTURE  # Or a test box would show what a training box shows.
        self.exported = list(dict.fromkeys(filter(None, [*stored.names, dataset.group_by])))

    def of_pictures(self, name: str) -> Table:
        """Each picture's first value."""
        has = np.flatnonzero(self.columns[name] != "")
        pictures, first = np.unique(self.owner[has], return_index=True)
        values = np.full(self.size, "", dtype=object)
        values[pictures] = self.columns[name][has[first]]
        return values

    def groups(self) -> Ints:
        """A number for each picture, by its value of `group_by`. Copies of a picture may link several values."""
        if not self.dataset.group_by:
            return np.arange(self.size)
        texts = self._complete(self.dataset.group_by, "group_by")
        has = np.flatnonzero(texts != "")
        # Spellings that may be one patient's are one group: that is the safe side.
        spellings = {text: fold(whole_number(text) or text) for text in set(texts)}
        numbers = {folded: number for number, folded in enumerate(spellings.values())}
        return linked(self.size, self.owner[has], np.array([numbers[spellings[text]] for text in texts[has]]))

    def given_splits(self) -> Ints:
        """Each picture's place in `SPLIT_NAMES`. One that was given in several is held out."""
        name = self.dataset.split_by or ""
        texts, codes = self._complete(name, "split_by"), {"": -1}
        for text in sorted(set(texts) - {""}):
            if fold(text) not in SPLITS:
                key = self._key(int(np.argmax(texts == text)))
                raise InputError(
                    f"The image {quoted(key)} has the {name} {quoted(text)}, which names no split. "
                    f"Use {', '.join(SPLIT_NAMES)}: Hugging Face would mix up splits of other names."
                )
            codes[text] = SPLIT_NAMES.index(SPLITS[fold(text)])
        split = np.zeros(self.size, dtype=np.int8)
        np.maximum.at(split, self.owner, [codes[text] for text in texts])
        return split

    def _complete(self, name: str, option: str) -> Table:
        lacking = np.flatnonzero(self.of_pictures(name) == "")
        if not len(lacking):
            return self.columns[name]
        keys = ", ".join(quoted(self._key(i)) for i in np.searchsorted(self.owner, lacking[:5]))
        more = f" and {len(lacking) - 5:,} more" * (len(lacking) > 5)
        way_on = "Import a table of metadata that gives one"
        if len(lacking) == self.size:
            others = ", ".join(other for other, texts in self.columns.items() if any(texts))
            way_on += f", or name another column: {others[:500]}" * bool(others)
        elif option == "split_by":
            way_on += ", or make new splits (give splits, or --splits)"
        raise InputError(
            f"There is no value of {quoted(name)} for the image{'s' * (len(lacking) > 1)} {keys}{more}. {way_on}."
        )

    def _key(self, answer: int) -> str:
        place, row = self.answers[["part", "row"]][answer].tolist()
        return Part.objects.get(pk=self.dataset.parts[place]).arrays.take("image_keys", [row])[0]

    def _read(self, stored: metadata.Stored, names: list[str]) -> Columns:
        columns = {name: np.full(len(self.answers), "", dtype=object) for name in names}
        order = np.lexsort((self.answers["row"], self.answers["part"]))
        bounds = np.searchsorted(self.answers["part"][order], np.arange(len(self.dataset.parts) + 1))
        own = {pk: order[bounds[i] : bounds[i + 1]] for i, pk in enumerate(self.dataset.parts)}
        parts = self.dataset.own_parts.select_related("synset")
        for part in parts_in_turn(parts, ("labels", "image_keys", "locations")) if names else ():
            for some in bulk.pieces(own[part.pk], _CHUNK):
                found = stored.with_folders(_images(part, self.answers["row"][some], stored), names)
                for name, texts in found.items():
                    columns[name][some] = texts
        return columns


def _has_boxes(dataset: Dataset, stored: metadata.Stored) -> bool:
    synsets = dataset.release.parts.values("synset")
    layouts = Original.objects.filter(synset__in=synsets).values_list("arrays__layout", flat=True)
    return WHOLE_PICTURE in stored.names and any("boxes" in layout for layout in layouts)


def _stored(release: Release) -> metadata.Stored:
    return metadata.Stored(*release.parts.exclude(synset=None).values_list("synset__image_set", flat=True))


def _images(part: Part, rows: Ints, stored: metadata.Stored) -> list[Image]:
    """As the release has them, with the ids that they have today."""
    images = FrozenLabels(part).images_at(rows)
    if stored.names and part.synset:
        ids = Image.ids_in(part.synset.image_set_id, [image.key for image in images])
        for image in images:
            image.pk = ids.get(image.key)
    return images


def _spelled(name: str, names: Sequence[str]) -> str:
    return name if name in names else next((other for other in names if fold(other) == fold(name)), name)


def _holding_splits(columns: Columns) -> str:
    """The column with the splits that the images came in, if any. A lone folder called `test` is none."""
    for name, texts in columns.items():
        if fold(name) in _SPLIT_COLUMNS and len({SPLITS.get(fold(text)) for text in set(texts)} - {None}) > 1:
            return name
    return ""
