"""Near-duplicates among any of a project's pictures, whether or not they are embedded."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np
from django.conf import settings
from django.core.files.storage import default_storage

from aggregation import InputError, likeness, pixels
from aggregation.likeness import Points, Stored
from aggregation.votes import Floats, Ints
from crowdweb.accounts.projects.models import Project
from crowdweb.synsets import bulk
from crowdweb.synsets.features import evidence
from crowdweb.synsets.features.models import Kind, VectorSet
from crowdweb.synsets.models import Picture, Synset

_SIDE = 10
#: However few the pictures, miniatures further apart than this are no copies. It is a correlation of about 0.97.
_FURTHEST = 0.25
_CHUNK = 1000
#: Embeddings are cut off at so many standard deviations, so that their sums fit float16.
_WIDEST = 100


def groups(project: Project, picture_ids: Ints, progress: Callable[[float], None] | None = None) -> Ints:
    """A number for each picture, which near-duplicates share. `progress` gets a share from 0 to 1.

    Miniatures show copies that were resized, saved again or brightened. Embeddings also show crops and mirrors.
    """
    ids, places = np.unique(picture_ids, return_inverse=True)
    known, miniatures = _miniatures(ids, progress or (lambda share: None))
    pairs = [_pairs(known, miniatures, _FURTHEST)]
    del miniatures
    # The width is unknown until a picture has been embedded.
    for pictures in project.vector_sets.filter(kind=Kind.PICTURES, active=True, width__gt=0):
        pairs.append(_pairs(*_embeddings(pictures, ids), np.inf))
    return likeness.groups(len(ids), *np.hstack(pairs))[places]


def by_uploaded_features(project: Project, synsets: Iterable[Synset]) -> Iterator[tuple[int, str, int]]:
    """The synset's id, the key and a group's number, for each image that uploaded features show to have copies.

    Each synset's images are compared as on its page of near-duplicates, and then those of all the synsets together.
    """
    sets = evidence.active_sets(project.pk)
    members: list[tuple[int, Ints, list[str]]] = []
    pairs: list[Ints] = [np.empty((2, 0), dtype=np.int64)]
    compared: set[str] = set()
    #: By width: images' ids, and their features. Each image is there once.
    pools: dict[int, list[tuple[Ints, Floats]]] = {}
    for synset in synsets if any(one.kind == Kind.FEATURES for one in sets) else ():
        known = evidence.load(synset, synset.current, sets)
        if not known.features or known.sources[0].kind == Kind.PICTURES:
            continue
        features, record = known.features[0], known.record
        ids = synset.current.image_ids(features.images)
        members.append((synset.pk, ids, synset.current.arrays.take("image_keys", features.images).tolist()))
        if record["features"]["digest"] not in compared:
            compared.add(record["features"]["digest"])
            pairs.append(_pairs(ids, likeness.standardised(features.values), np.inf))
            pool = pools.setdefault(features.values.shape[1], [])
            new = ~np.isin(ids, np.concatenate([ids[:0], *(known for known, _ in pool)]))
            if new.any():
                pool.append((ids[new], features.values[new]))
    for pool in pools.values():
        if len(pool) > 1:
            ids, values = map(np.concatenate, zip(*pool, strict=True))
            pairs.append(_pairs(ids, likeness.standardised(values), np.inf))
    copies, places = np.unique(np.hstack(pairs), return_inverse=True)
    found = likeness.groups(len(copies), *places.reshape(2, -1))
    numbers = dict(zip(copies.tolist(), found.tolist(), strict=True))
    for pk, ids, keys in members:
        yield from ((pk, key, numbers[i]) for i, key in zip(ids.tolist(), keys, strict=True) if i in numbers)


def _pairs(places: Ints, points: Stored, furthest: float) -> Ints:
    if len(points) < 2:
        return np.empty((2, 0), dtype=np.int64)
    nearest = likeness.nearest(points)
    first, rank = np.nonzero(likeness.copies(nearest) & (nearest.distances < furthest))
    return places[np.array([first, nearest.rows[first, rank]])]


def _embeddings(pictures: VectorSet, ids: Ints) -> tuple[Ints, Stored]:
    """The places among `ids` of the pictures that are embedded, and the standardised embedding of each."""
    known = np.empty(len(ids), dtype=np.int64)
    points, size = np.empty((len(ids), pictures.width), dtype=np.float16), 0
    for start in range(0, len(ids), _CHUNK):
        chunk = ids[start : start + _CHUNK].tolist()
        found = evidence.embedding_ids(pictures.project_id, pictures.name, chunk)
        stored = np.array([found.get(pk, 0) for pk in chunk], dtype=np.int64)
        if rows := evidence.Found([pictures], start + np.flatnonzero(stored), stored[stored > 0], "").read():
            filled = slice(size, size + len(rows.images))
            known[filled], points[filled], size = rows.images, rows.values, filled.stop
    points = points[:size]
    sample = points[:: size // _CHUNK + 1].copy()
    for block in bulk.pieces(points, _CHUNK):
        block[:] = likeness.standardised(block, like=sample).clip(-_WIDEST, _WIDEST)
    return known[:size], points


def _miniatures(ids: Ints, progress: Callable[[float], None]) -> tuple[Ints, Stored]:
    """The places among `ids` of the pictures that can be read, and the miniature of each."""
    known: list[int] = []
    points = np.empty((len(ids), _SIDE**2 + 3), dtype=np.float16)
    for start in range(0, len(ids), _CHUNK):
        chunk = ids[start : start + _CHUNK].tolist()
        names = dict(Picture.objects.filter(pk__in=bulk.among(chunk)).values_list("pk", "thumbnail"))
        for place, pk in enumerate(chunk, start):
            progress(0.9 * place / len(ids))
            try:
                with default_storage.open(names[pk]) as file:
                    points[len(known)] = _miniature(file.read())
            except (KeyError, FileNotFoundError, InputError):
                continue
            known.append(place)
    return np.array(known, dtype=np.int64), points[: len(known)]


def _miniature(data: bytes) -> Points:
    """Its pattern of light and dark, at a length of 1 unless it is nearly flat, and then its mean colour."""
    # Four times the size first, or how the decoder shrank it would show.
    small = pixels.square_picture(data, 4 * _SIDE, settings.MAX_IMAGE_PIXELS).reduce(4)
    colours = np.asarray(small, dtype=np.float32).reshape(-1, 3) / 255
    pattern = colours.mean(axis=1) - colours.mean()
    return np.concatenate([pattern / max(np.linalg.norm(pattern), 0.2), colours.mean(axis=0) / 2])
