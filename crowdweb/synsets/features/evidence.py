"""Which features and predictions a synset's images have."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from aggregation.evidence.features import by_model
from aggregation.inputs import Rows
from aggregation.votes import Ints
from crowdweb.synsets import bulk
from crowdweb.synsets.features.matching import SynsetImages
from crowdweb.synsets.features.models import Embedding, Kind, Row, VectorSet
from crowdweb.synsets.models import Snapshot, Synset

_CHUNK = 10_000
#: A run sets the features of at most this many models side by side.
MOST_MODELS = 4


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
    return read(SynsetImages(synset, snapshot), active_sets(synset.project_id) if sets is None else sets)


def read(images: SynsetImages, sets: Sequence[VectorSet]) -> Evidence:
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


def find(images: SynsetImages, sets: Sequence[VectorSet]) -> tuple[list[Found], list[Found]]:
    """Each model's features and each model's predictions, without reading their numbers.

    A file that named a synset goes before the others, and newer before older. Older files of the same model fill in
    the images that the first one lacks. Of the files that name no model, only the first counts.
    """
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
    return Rows(
        rows.images, np.divide(values, totals, out=np.full_like(values, 1 / choices), where=totals > 0)
    )
