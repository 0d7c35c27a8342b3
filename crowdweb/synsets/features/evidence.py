"""Which features and predictions a synset's images have.

Keys are matched when a synset is read, so a file also serves the images that arrive after it.
"""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property, reduce
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from django.db.models import Q

from aggregation.evidence import Rows, by_model
from aggregation.matches import match_keys
from aggregation.votes import Ints
from crowdweb.synsets import bulk
from crowdweb.synsets.features.models import Embedding, Kind, Row, VectorSet
from crowdweb.synsets.images import group_of, with_keys
from crowdweb.synsets.models import Image, Picture, Snapshot, Synset

_CHUNK = 10_000
#: A run sets the features of at most this many models side by side.
MOST_MODELS = 4


@dataclass
class SynsetImages:
    """A snapshot's images, with what vectors are matched by. Each `*_ids` has 0 for an image that has none."""

    synset: Synset
    snapshot: Snapshot
    #: Only these rows of the snapshot, ascending. By default, all.
    rows: Ints | None = None
    _row_ids: dict[int, Ints] = field(default_factory=dict)

    @cached_property
    def ids(self) -> Ints:
        index = self.snapshot.arrays.read("image_index")
        ids = np.empty(len(index), dtype=np.int64)
        ids[index["row"]] = index["id"]
        return ids if self.rows is None else ids[self.rows]

    @cached_property
    def keys(self) -> list[str]:
        keys = self.snapshot.arrays.read("image_keys")
        return (keys if self.rows is None else keys[self.rows]).tolist()

    @cached_property
    def locations(self) -> dict[str, str]:
        """Key → the address that an export gave beside it."""
        found = self._column("location", ~Q(location=""))
        return {key: found[pk] for key, pk in zip(self.keys, self.ids.tolist(), strict=True) if pk in found}

    @cached_property
    def groups(self) -> Ints:
        return np.unique(np.array([*map(group_of, (*self.keys, *self.locations.values()))], dtype=np.int64))

    def row_ids(self, file: VectorSet) -> Ints:
        if file.pk not in self._row_ids:
            self._row_ids[file.pk] = self._match(file)
        return self._row_ids[file.pk]

    def _match(self, file: VectorSet) -> Ints:
        rows: dict[str, int] = {}
        for groups in bulk.pieces(self.groups, _CHUNK):
            rows.update(file.rows.filter(group__in=bulk.among(groups.tolist())).values_list("key", "pk"))
        others = rows.keys() - self.keys if file.synset_id is None else set()
        # Another synset's cats/1.jpg keeps its row from this one's birds/1.jpg.
        rivals = {image.key for image in with_keys(self.synset.project_id, others)} if others else ()
        matches = match_keys([*self.keys, *rivals], list(rows), self.locations) if rows else {}
        places, ids = (
            (matches[key].picture if key in matches else None for key in self.keys),
            [*rows.values()],
        )
        return np.array([0 if place is None else ids[place] for place in places], dtype=np.int64)

    def embedding_ids(self, model: str) -> Ints:
        pictures = self._column("picture", Q(picture__isnull=False))
        found = embedding_ids(self.synset.project_id, model, list(set(pictures.values())))
        return np.array([found.get(pictures.get(pk, 0), 0) for pk in self.ids.tolist()], dtype=np.int64)

    def _column(self, column: str, is_set: Q) -> dict[int, Any]:
        """Image id → its picture or location, for those that have one."""
        found: dict[int, Any] = {}
        for ids in bulk.pieces(self.ids, _CHUNK):
            found.update(
                Image.objects.filter(is_set, pk__in=bulk.among(ids.tolist())).values_list("pk", column)
            )
        return found


def embedding_ids(project_id: int, model: str, picture_ids: Sequence[int]) -> dict[int, int]:
    """Picture id → the id of its `Embedding`, for those that have one."""
    found: dict[int, int] = {}
    for some in bulk.pieces(picture_ids, _CHUNK):
        chunk = Picture.objects.filter(pk__in=bulk.among(some))
        contents = dict(chunk.values_list("pk", "sha256"))
        made = Embedding.objects.filter(sha256__in=chunk.values("sha256"), model=model, fault="")
        # Filtering by project in SQL would let the planner read all of its embeddings, for every synset.
        rows = made.values_list("sha256", "project", "pk")
        ids = {sha: pk for sha, project, pk in rows if project == project_id}
        found |= {picture: ids[sha] for picture, sha in contents.items() if sha in ids}
    return found


class Evidence(NamedTuple):
    #: Each model's, and the set that they come from.
    features: list[Rows]
    sources: list[VectorSet]
    predictions: list[Rows]
    #: For "features" and "predictions", where there are any: the "names" of their files or model, whether they
    #: were "embedded" here, how many "images" have them, and a "digest" that changes when they do.
    record: dict[str, Any]


def load(synset: Synset, snapshot: Snapshot, sets: Sequence[VectorSet] | None = None) -> Evidence:
    """Over the snapshot's rows. With none to load, it costs one query, or none if `active_sets` are passed."""
    return read(SynsetImages(synset, snapshot), sets)


def read(images: SynsetImages, sets: Sequence[VectorSet] | None = None) -> Evidence:
    features, predictions = find(images, sets)
    present = {model.sets[0]: rows for model in features if (rows := model.read())}
    parts = [(source, part) for source, rows in present.items() for part in by_model(rows, source.model_name)]
    return Evidence(
        [part for _, part in parts],
        [source for source, _ in parts],
        [rows for model in predictions if (rows := _by_choice(model, images.snapshot))],
        record_of(features, predictions),
    )


def active_sets(project_id: int) -> list[VectorSet]:
    return list(VectorSet.objects.filter(project_id=project_id, active=True).prefetch_related("image_sets"))


@dataclass
class Found:
    """Where the vectors of some images are stored."""

    sets: list[VectorSet]
    #: Places among the `SynsetImages`, in order, and the id of each one's `Row` or `Embedding`.
    images: Ints
    ids: Ints
    digest: str

    def read(self) -> Rows | None:
        """Without those that were deleted since they were found."""
        embedded = self.sets[0].kind == Kind.PICTURES
        stored: Any = Embedding.objects if embedded else Row.objects
        width = self.sets[0].width
        values = np.empty((len(self.ids), width), dtype=np.result_type(*(one.dtype for one in self.sets)))
        present = np.zeros(len(self.ids), dtype=bool)
        step = max(1, min(_CHUNK, 2**22 // width))
        for start in range(0, len(self.ids), step):
            ids = self.ids[start : start + step].tolist()
            vectors = dict(stored.filter(pk__in=bulk.among(set(ids))).values_list("pk", "vector"))
            for place, pk in enumerate(ids, start):
                if vector := vectors.get(pk):
                    values[place] = np.frombuffer(vector, dtype=f"<f{len(vector) // width}")
                    present[place] = True
        if present.all():
            return Rows(self.images, values)
        return Rows(self.images[present], values[present]) if present.any() else None


def find(images: SynsetImages, sets: Sequence[VectorSet] | None = None) -> tuple[list[Found], list[Found]]:
    """Each model's features and each model's predictions, without reading their numbers.

    A file that named a synset goes before the others, and newer before older. Older files of the same model fill in
    the images that the first one lacks. Of the files that name no model, only the first counts.
    """
    sets = active_sets(images.synset.project_id) if sets is None else sets
    usable = [one for one in sets if one.is_for(images.synset) and images.snapshot.image_count]
    usable.sort(key=lambda one: (one.synset_id is not None, one.created, one.pk), reverse=True)
    newest = {one.model: one for one in reversed(usable) if one.kind == Kind.PREDICTIONS}
    predictions = [found for model in sorted(newest) if (found := _first(images, [newest[model]]))]
    of_model = defaultdict(list)
    for one in usable:
        if one.kind != Kind.PREDICTIONS:
            of_model[one.model_name].append(one)
    features = (found for own in of_model.values() if (found := _first(images, own)))
    return list(islice(features, MOST_MODELS)), predictions


def record_of(features: list[Found], predictions: list[Found]) -> dict[str, Any]:
    return {
        name: {
            "names": [one.name for part in found for one in part.sets],
            "embedded": found[0].sets[0].kind == Kind.PICTURES,
            "images": len(reduce(np.union1d, (part.images for part in found))),
            "digest": "".join(part.digest for part in found),
        }
        for name, found in (("features", features), ("predictions", predictions))
        if found
    }


def _first(images: SynsetImages, sets: Sequence[VectorSet]) -> Found | None:
    used: list[VectorSet] = []
    ids = np.zeros(len(images.ids), dtype=np.int64)
    for one in sets:
        if used and (ids.all() or not one.model or (one.model, one.width) != (used[0].model, used[0].width)):
            continue
        own = images.embedding_ids(one.name) if one.kind == Kind.PICTURES else images.row_ids(one)
        if own[ids == 0].any():
            ids = np.where(ids == 0, own, ids)
            used.append(one)
    if not used:
        return None
    rows = np.flatnonzero(ids)
    digest = hashlib.sha256(used[0].kind.encode() + images.ids[rows].tobytes() + ids[rows].tobytes())
    return Found(used, rows, ids[rows], digest.hexdigest()[:16])


def _by_choice(found: Found, snapshot: Snapshot) -> Rows | None:
    """Columns for today's choices. Merged ones add up, and one that came after the file gets an even share."""
    if (rows := found.read()) is None:
        return None
    places, choices = snapshot.choice_index, len(snapshot.choices)
    values = np.zeros((len(rows.images), choices))
    known = np.zeros(choices, dtype=bool)
    for column, pk in enumerate(found.sets[0].choices):
        if pk in places:
            values[:, places[pk]] += rows.values[:, column]
            known[places[pk]] = True
    if not known.any():
        return None
    values[:, ~known] = values.sum(axis=1, keepdims=True) / known.sum()
    totals = values.sum(axis=1, keepdims=True)
    even = np.full_like(values, 1 / choices)
    return Rows(rows.images, np.divide(values, totals, out=even, where=totals > 0))
