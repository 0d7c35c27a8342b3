"""Images that are too alike, and images that are like no other.

Features come in any unit, so both are judged against the distances that are usual among these images.
"""

import numpy as np
from scipy.sparse import coo_array

from aggregation.likeness.neighbours import Neighbours
from aggregation.numerics import descending
from aggregation.votes import Bools, Ints

#: A copy is nearer than this share of the way to an image's fifth neighbour. With DINOv2, resized, mirrored and
#: slightly cropped photos lie at 0.1 to 0.45, and another photo of the same subject beyond 0.5.
_COPY = 0.45
_USUAL = 5
#: In few dimensions, strangers come close by chance. The share is lowered until so few do.
_BY_CHANCE = 0.001
#: An outlier is further from its neighbours than the median image is by so many robust standard deviations, and by
#: this share. They are no more than one image in twenty.
_DEVIATIONS, _FURTHER, _MOST = 3, 0.2, 0.05


def copies(neighbours: Neighbours) -> Bools:
    """Which of each image's neighbours are near-duplicates of it."""
    distances = neighbours.distances
    usual = distances[:, :_USUAL][:, -1]
    typical = np.median(usual)
    # The floor keeps an image with many copies from taking them for its usual neighbours.
    reach = usual.clip(typical / 2, typical)
    share = min(_COPY, (_BY_CHANCE / _USUAL) ** (1 / _dimension(neighbours)))
    return distances < share * np.minimum(reach[:, None], reach[neighbours.rows])


def groups(size: int, first: Ints, second: Ints) -> Ints:
    """A number for each of `size` things, which is the same for those that these pairs link."""
    # Slow to import, and most commands never need it.
    from scipy.sparse.csgraph import connected_components

    links = coo_array((np.ones(len(first), dtype=bool), (first, second)), shape=(size, size))
    return connected_components(links, directed=False)[1]


def duplicates(neighbours: Neighbours) -> Ints:
    """A number for each image, which near-duplicates share."""
    first, place = np.nonzero(copies(neighbours))
    return groups(len(neighbours.rows), first, neighbours.rows[first, place])


def outliers(neighbours: Neighbours) -> Ints:
    """The images that are far from all others, the furthest first."""
    apart = neighbours.distances[:, :_USUAL].mean(axis=1)
    median = np.median(apart)
    deviation = 1.4826 * np.median(np.abs(apart - median))
    far = np.flatnonzero(apart > median + max(_DEVIATIONS * deviation, _FURTHER * median))
    return far[descending(apart[far])][: max(1, int(_MOST * len(apart)))]


def _dimension(neighbours: Neighbours) -> float:
    """In how many directions the images really vary, after Levina and Bickel (2004), leaving out copies."""
    distances = neighbours.distances[:, 2:]
    distances = distances[(distances > 0).all(axis=1)]
    if distances.shape[1] < 3 or not len(distances):
        return np.inf
    return 1 / max(float(np.median(np.log(distances[:, -1:] / distances[:, :-1]).mean(axis=1))), 1e-6)
