"""Which stored vector belongs to which image.

Keys are matched when a synset is read, so a file also serves the images that arrive after it.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from django.db.models import Q
from numpy.typing import NDArray

from aggregation.matching import match_keys
from aggregation.votes import Ints
from crowdweb.synsets import bulk
from crowdweb.synsets.features.models import Embedding, VectorSet
from crowdweb.synsets.images import group_of, with_keys
from crowdweb.synsets.models import Image, Picture, Snapshot, Synset

_CHUNK = 10_000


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
    def groups(self) -> NDArray[np.int64]:
        return np.unique(np.array([*map(group_of, (*self.keys, *self.locations.values()))], dtype=np.int64))

    def row_ids(self, vector_set: VectorSet) -> Ints:
        if vector_set.pk not in self._row_ids:
            self._row_ids[vector_set.pk] = self._match(vector_set)
        return self._row_ids[vector_set.pk]

    def _match(self, vector_set: VectorSet) -> Ints:
        rows: dict[str, int] = {}
        for start in range(0, len(self.groups), _CHUNK):
            groups = bulk.among(self.groups[start : start + _CHUNK].tolist())
            rows.update(vector_set.rows.filter(group__in=groups).values_list("key", "pk"))
        return np.array([*rows.values(), 0], dtype=np.int64)[self._places_in(list(rows), vector_set)]

    def _places_in(self, keys: Sequence[str], vector_set: VectorSet) -> Ints:
        """Each image's place among a file's keys, or -1."""
        others = set(keys).difference(self.keys) if vector_set.synset_id is None else set()
        # Another synset's cats/1.jpg keeps its row from this one's birds/1.jpg.
        rivals = {image.key for image in with_keys(self.synset.project_id, others)} if others else ()
        matches = match_keys([*self.keys, *rivals], keys, self.locations) if keys else {}
        places = [matches[key].picture if key in matches else None for key in self.keys]
        return np.array([-1 if place is None else place for place in places], dtype=np.int64)

    def embedding_ids(self, model: str) -> Ints:
        pictures = self._column("picture", Q(picture__isnull=False))
        found = embedding_ids(self.synset.project_id, model, list(set(pictures.values())))
        return np.array([found.get(pictures.get(pk, 0), 0) for pk in self.ids.tolist()], dtype=np.int64)

    def _column(self, column: str, is_set: Q) -> dict[int, Any]:
        """Image id → its picture or location, for those that have one."""
        found: dict[int, Any] = {}
        for start in range(0, len(self.ids), _CHUNK):
            ids = bulk.among(self.ids[start : start + _CHUNK].tolist())
            found.update(Image.objects.filter(is_set, pk__in=ids).values_list("pk", column))
        return found


def embedding_ids(project_id: int, model: str, picture_ids: Sequence[int]) -> dict[int, int]:
    """Picture id → the id of its `Embedding`, for those that have one."""
    found: dict[int, int] = {}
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
