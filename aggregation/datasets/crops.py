"""A data set's images as pictures. A box is cut out with a margin, which shows what is around it."""

import io
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial
from operator import mul

from PIL import Image

from aggregation import pixels
from aggregation.datasets.contract import Box, Dataset
from aggregation.errors import InputError
from aggregation.pixels.archives import Entry

#: On each side, as a share of the box's longer side.
MARGIN = 0.15
_LONGEST = 768


@dataclass(frozen=True)
class Crop(Entry):
    box: Box
    #: Gives the whole picture upright, and the turn that made it so.
    whole: Callable[[int], tuple[Image.Image, Image.Transpose | None]]

    def read(self, max_pixels: int) -> bytes:
        picture, turn = self.whole(max_pixels)
        shares = edges(self.box, picture.size, turn)
        left, top, right, bottom = map(mul, shares, picture.size * 2)
        margin = max(2, MARGIN * max(right - left, bottom - top))
        near = max(0, left - margin), max(0, top - margin)
        crop = picture.crop((*near, min(picture.width, right + margin), min(picture.height, bottom + margin)))
        crop.thumbnail((_LONGEST, _LONGEST))
        buffer = io.BytesIO()
        crop.save(buffer, "JPEG", quality=92, subsampling=0)
        return buffer.getvalue()


def edges(box: Box, size: tuple[int, int], turn: Image.Transpose | None) -> tuple[float, float, float, float]:
    """The box's left, top, right and bottom, as shares of the picture, which has this `size` when upright."""
    width, height = box.frame or size
    left, right, top, bottom = box.left / width, box.right / width, box.top / height, box.bottom / height
    # A tool that ignores EXIF states the sides the other way round, and draws on the picture as it is stored.
    if turn is not None and (width, height) == size[::-1] != size:
        left, right, top, bottom = top, bottom, left, right
        if turn in (Image.Transpose.ROTATE_270, Image.Transpose.TRANSVERSE):
            left, right = 1 - right, 1 - left
        if turn in (Image.Transpose.ROTATE_90, Image.Transpose.TRANSVERSE):
            top, bottom = 1 - bottom, 1 - top
    if left >= 1 or top >= 1 or right <= 0 or bottom <= 0:
        raise InputError("a box outside its picture")
    return max(left, 0), max(top, 0), min(right, 1), min(bottom, 1)


def entries(dataset: Dataset) -> list[Entry]:
    """Under the keys of the images that have a picture. One picture's boxes come together, and decode it once."""

    @lru_cache(maxsize=2)
    def whole(path: str, max_pixels: int) -> tuple[Image.Image, Image.Transpose | None]:
        with pixels.open_picture(dataset.files.entry(path).read(max_pixels), max_pixels) as picture:
            return picture.upright(), picture.turn

    found: list[Entry] = []
    for item in sorted(dataset.pictured(), key=lambda item: item.picture):
        entry = dataset.files.entry(item.picture)
        own = item.key, entry.size, entry.open
        found.append(Crop(*own, item.box, partial(whole, item.picture)) if item.box else Entry(*own))
    return found
