"""The demo's drawn pictures as the files that a user would upload."""

import io
import zipfile
from collections.abc import Mapping

import numpy as np
from django.core.files.base import ContentFile
from PIL import Image

from aggregation.votes import Floats

_SIDE, _CELLS, _DIRECTIONS = 48, 3, 8


def zip_of(pictures: Mapping[str, bytes], name: str = "drawn-pictures.zip") -> ContentFile:
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for path, picture in pictures.items():
            archive.writestr(zipfile.ZipInfo(path), picture)
    return ContentFile(file.getvalue(), name)


def features_of(pictures: Mapping[str, bytes]) -> ContentFile:
    """Features that need no model: which way the outlines run, and where."""
    file = io.BytesIO()
    np.savez(file, image=list(pictures), features=list(map(_outlines, pictures.values())))
    return ContentFile(file.getvalue(), "outlines.npz")


def _outlines(picture: bytes) -> Floats:
    """A histogram of oriented gradients. It is far cruder than a real model's features."""
    small = Image.open(io.BytesIO(picture)).convert("L").resize((_SIDE, _SIDE))
    down, across = np.gradient(np.asarray(small, dtype=np.float64))
    direction = np.rint(np.arctan2(down, across) / np.pi * _DIRECTIONS).astype(int) % _DIRECTIONS
    band = np.arange(_SIDE) * _CELLS // _SIDE
    place = (band[:, None] * _CELLS + band) * _DIRECTIONS + direction
    strength = np.bincount(place.ravel(), np.hypot(down, across).ravel(), _CELLS**2 * _DIRECTIONS)
    return np.sqrt(strength / strength.sum())
