"""Features for the demo's drawn pictures, with no model to download: which way the outlines run, and where."""

import io

import numpy as np
from PIL import Image

from aggregation.votes import Floats

_SIDE, _CELLS, _DIRECTIONS = 48, 3, 8


def describe(picture: bytes) -> Floats:
    """A histogram of oriented gradients. It is far cruder than a real model's features."""
    small = Image.open(io.BytesIO(picture)).convert("L").resize((_SIDE, _SIDE))
    down, across = np.gradient(np.asarray(small, dtype=np.float64))
    direction = np.rint(np.arctan2(down, across) / np.pi * _DIRECTIONS).astype(int) % _DIRECTIONS
    band = np.arange(_SIDE) * _CELLS // _SIDE
    place = (band[:, None] * _CELLS + band) * _DIRECTIONS + direction
    strength = np.bincount(place.ravel(), np.hypot(down, across).ravel(), _CELLS**2 * _DIRECTIONS)
    return np.sqrt(strength / strength.sum())
