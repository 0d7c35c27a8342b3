"""Which features and predictions a synset's images have.

Keys are matched when the synset is read, so a file serves images that arrive after it.
"""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from django.db.models import Q
from numpy.typing import NDArray

from aggregation.inputs import Rows
from aggregation.matching import Name, match_keys
from aggregation.votes import Ints
from crowdweb.features.models import Embedding, Kind, Row, VectorSet
from crowdweb.synsets import bulk
from crowdweb.synsets.models import Image, Picture, Snapshot, Synset, key_digest

_CHUNK = 10_000


class Evidence(NamedTuple):
    features: Rows | None
    predictions: Rows | None
    #: For "features" and "predictions", where there are any: the "names" of their files or model, whether they
    #: were "embedded" here, how many "images" have them, and a "digest" that changes when they do.
    record: dict[str, Any]


def load(synset: Synset, snapshot: Snapshot, sets: Sequence[VectorSet] | None = None) -> Evidence:
    """Over the snapshot's rows. With none to load, it costs one query, or none if `active_sets` are passed."""
    features, predictions = find(synset, snapshot, sets)
    return Evidence(
        features.read() if features else None,
        _by_choice(predictions, snapshot) if predictions else None,
        record_of(features, predictions),
    )


def active_sets(project_id: int) -> list[VectorSet]:
    return list(VectorSet.objects.filter(project_id=project_id, active=True))


def group_of(key: str) -> int:
    return key_digest(Name.of(key).group)


@dataclass
class Found:
    """Where the vectors of some images are stored."""

    sets: list[VectorSet]
    #: Rows of the snapshot, in order, and the id of each one's `Row` or `Embedding`.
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


def find(
    synset: Synset, snapshot: Snapshot, sets: Sequence[VectorSet] | None = None
) -> tuple[Found | None, Found | None]:
    """The features and the predictions, without reading their numbers.

    The synset's own features go before the project's, and newer before older. Older files of the same width
    fill in the images that the first one lacks.
    """
    sets = active_sets(synset.project_id) if sets is None else sets
    usable = [one for one in sets if one.synset_id in (None, synset.pk) and snapshot.image_count]
    usable.sort(key=lambda one: (one.synset_id is not None, one.created, one.pk), reverse=True)
    images = SynsetImages(synset, snapshot)
    predictions = [one for one in usable if one.kind == Kind.PREDICTIONS][:1]
    return _first(images, [one for one in usable if one.kind != Kind.PREDICTIONS]), _first(
        images, predictions
    )


def record_of(features: Found | None, predictions: Found | None) -> dict[str, Any]:
    return {
        name: {
            "names": [one.name for one in found.sets],
            "embedded": found.sets[0].kind == Kind.PICTURES,
            "images": len(found.images),
            "digest": found.digest,
        }
        for name, found in (("features", features), ("predictions", predictions))
        if found
    }


def _first(images: "SynsetImages", sets: Sequence[VectorSet]) -> Found | None:
    used: list[VectorSet] = []
    ids = np.zeros(images.snapshot.image_count if sets else 0, dtype=np.int64)
    for one in sets:
        if used and (ids.all() or Kind.PICTURES in (one.kind, used[0].kind) or one.width != used[0].width):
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
    return Rows(
        rows.images, np.divide(values, totals, out=np.full_like(values, 1 / choices), where=totals > 0)
    )


@dataclass
class SynsetImages:
    """A snapshot's images, with what vectors are matched by. Each `*_ids` has 0 for an image that has none."""

    synset: Synset
    snapshot: Snapshot

    @cached_property
    def ids(self) -> Ints:
        index = self.snapshot.arrays.read("image_index")
        ids = np.empty(len(index), dtype=np.int64)
        ids[index["row"]] = index["id"]
        return ids

    @cached_property
    def keys(self) -> list[str]:
        return self.snapshot.arrays.read("image_keys").tolist()

    @cached_property
    def locations(self) -> dict[str, str]:
        """Key → the address that an export gave beside it."""
        found = self._own_or_shared("location", ~Q(location=""))
        return {key: found[pk] for key, pk in zip(self.keys, self.ids.tolist(), strict=True) if pk in found}

    @cached_property
    def groups(self) -> NDArray[np.int64]:
        return np.unique(np.array([*map(group_of, (*self.keys, *self.locations.values()))], dtype=np.int64))

    def row_ids(self, vector_set: VectorSet) -> Ints:
        rows: dict[str, int] = {}
        for start in range(0, len(self.groups), _CHUNK):
            groups = bulk.among(self.groups[start : start + _CHUNK].tolist())
            rows.update(vector_set.rows.filter(group__in=groups).values_list("key", "pk"))
        return np.array([*rows.values(), 0], dtype=np.int64)[self.places_in(list(rows), vector_set)]

    def places_in(self, keys: Sequence[str], vector_set: VectorSet) -> Ints:
        """Each image's place among a file's keys, or -1."""
        others = set(keys).difference(self.keys) if vector_set.synset_id is None else set()
        # Another synset's cats/1.jpg keeps its row from this one's birds/1.jpg.
        rivals = Image.ids_by_key(self.synset.project_id, others) if others else {}
        matches = match_keys([*self.keys, *rivals], keys, self.locations) if keys else {}
        places = [matches[key].picture if key in matches else None for key in self.keys]
        return np.array([-1 if place is None else place for place in places], dtype=np.int64)

    def embedding_ids(self, model: str) -> Ints:
        pictures = self._own_or_shared("picture", Q(picture__isnull=False))
        found = embedding_ids(self.synset.project_id, model, list(set(pictures.values())))
        return np.array([found.get(pictures.get(pk, 0), 0) for pk in self.ids.tolist()], dtype=np.int64)

    def _own_or_shared(self, field: str, is_set: Q) -> dict[int, Any]:
        """Image id → its picture or location in this synset."""
        found: dict[int, Any] = {}
        for start in range(0, len(self.ids), _CHUNK):
            ids = bulk.among(self.ids[start : start + _CHUNK].tolist())
            found.update(Image.objects.filter(is_set, pk__in=ids).values_list("pk", field))
        own = self.synset.own_images.filter(~Q(location="") | Q(picture__isnull=False))
        for pk, value in own.values_list("image", field):
            if value:
                found[pk] = value
            elif field == "picture":  # The synset shows its own address instead.
                found.pop(pk, None)
        return found


def embedding_ids(project_id: int, model: str, picture_ids: Sequence[int]) -> dict[int, int]:
    """Picture id → the id of its `Embedding`, for those that have one."""
    found = {}
    for start in range(0, len(picture_ids), _CHUNK):
        chunk = Picture.objects.filter(pk__in=bulk.among(picture_ids[start : start + _CHUNK]))
        contents = dict(chunk.values_list("pk", "sha256"))
        made = Embedding.objects.filter(sha256__in=chunk.values("sha256"), model=model, fault="")
        # Filtering by project in SQL would let the planner read all of its embeddings, for every synset.
        ids = {
            sha: pk
            for sha, project, pk in made.values_list("sha256", "project", "pk")
            if project == project_id
        }
        found |= {picture: ids[sha] for picture, sha in contents.items() if sha in ids}
    return found
