"""From a file's bytes to a picture that a browser can show, and its thumbnail."""

import io
from dataclasses import dataclass

from django.conf import settings
from PIL import Image

from aggregation.pixels import decoding

THUMBNAIL_PIXELS = 384

#: Kept byte for byte, where every browser would show them alike. The rest is converted.
_SHOWN = {"JPEG": ".jpg", "MPO": ".jpg", "PNG": ".png", "GIF": ".gif", "WEBP": ".webp"}
_PHOTOS = ("JPEG", "MPO", "WEBP")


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
    original = None
    with decoding.opened(data, settings.MAX_IMAGE_PIXELS) as picture:
        width, height = picture.size
        scale = min(1, THUMBNAIL_PIXELS / max(width, height))
        small = (max(1, round(width * scale)), max(1, round(height * scale)))
        extension = _SHOWN.get(picture.format)
        # Browsers agree on following a JPEG's orientation, but not a WebP's or a PNG's.
        if extension and picture.mode != "CMYK" and (picture.turn is None or extension == ".jpg"):
            upright = picture.upright(small)
        else:
            upright = picture.upright()
            extension, kind = (".jpg", "JPEG") if picture.format in _PHOTOS else (".png", "PNG")
            original, data = data, _encoded(upright, kind, 92)
        if scale == 1 and len(data) < 100_000:
            return Decoded(data, extension, None, width, height, original)
        upright.thumbnail((THUMBNAIL_PIXELS, THUMBNAIL_PIXELS))
        return Decoded(data, extension, _encoded(upright, "JPEG", 82), width, height, original)


def _encoded(picture: Image.Image, kind: str, quality: int) -> bytes:
    buffer = io.BytesIO()
    picture.save(buffer, kind, quality=quality)
    return buffer.getvalue()
