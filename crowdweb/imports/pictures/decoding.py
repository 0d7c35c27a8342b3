"""From a file's bytes to the picture that is stored, and its thumbnail."""

import io
from dataclasses import dataclass

from django.conf import settings

from aggregation import pixels

THUMBNAIL_PIXELS = 384


@dataclass(frozen=True)
class Decoded:
    data: bytes
    extension: str
    #: A JPEG, or None where the picture is small enough to be its own.
    thumbnail: bytes | None
    width: int
    height: int
    #: The uploaded bytes, where `data` differs from them.
    original: bytes | None

    @property
    def bytes_held(self) -> int:
        return len(self.data) + len(self.original or b"")


def decode(data: bytes) -> Decoded:
    """Raises `InputError` with the cause, as a phrase."""
    with pixels.open_picture(data, settings.MAX_IMAGE_PIXELS) as picture:
        width, height = picture.size
        scale = min(1, THUMBNAIL_PIXELS / max(width, height))
        small = (max(1, round(width * scale)), max(1, round(height * scale)))
        if extension := picture.plain_extension():
            original, upright = None, picture.upright(small)
        else:
            original, upright = data, picture.upright()
            data, extension = picture.encoded(upright)
    if scale == 1 and len(data) < 100_000:
        return Decoded(data, extension, None, width, height, original)
    thumbnail = io.BytesIO()
    upright.thumbnail((THUMBNAIL_PIXELS, THUMBNAIL_PIXELS))
    upright.save(thumbnail, "JPEG", quality=82)
    return Decoded(data, extension, thumbnail.getvalue(), width, height, original)
