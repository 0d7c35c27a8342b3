"""From a file's bytes to a picture that a browser can show, and its thumbnail."""

import io
import re
import warnings
from dataclasses import dataclass

import numpy as np
from django.conf import settings
from PIL import Image, ImageOps

from aggregation import InputError

#: How many bytes `looks_like_picture` needs.
HEAD = 32
THUMBNAIL_PIXELS = 384

_MAGIC = re.compile(
    rb"\xff\xd8\xff|\x89PNG\r\n|GIF8[79]a|RIFF.{4}WEBP|BM.{4}\0{4}|II[*+]\0|MM\0[*+]|.{4}ftypavi[fs]"
    rb"|P[56]\n(#|[0-9]+\s+[0-9]+\s)",
    re.DOTALL,
)
#: Only these decoders ever see an upload. Pillow has others that start programs.
_FORMATS = ("JPEG", "PNG", "GIF", "WEBP", "BMP", "TIFF", "PPM", "AVIF")
#: Kept byte for byte. The rest is converted.
_SHOWN = {"JPEG": ".jpg", "MPO": ".jpg", "PNG": ".png", "GIF": ".gif", "WEBP": ".webp"}

# The size is checked below, against our own limit. What Pillow says of a user's odd metadata is no news for the log.
warnings.filterwarnings("ignore", module=r"PIL\.")


@dataclass(frozen=True)
class Decoded:
    data: bytes
    extension: str
    #: A JPEG, or None where the picture is small enough to be its own.
    thumbnail: bytes | None
    width: int
    height: int


def looks_like_picture(head: bytes) -> bool:
    return bool(_MAGIC.match(head))


def most_bytes() -> int:
    """No file of a picture within the limit needs more."""
    return 4 * settings.MAX_IMAGE_PIXELS + 2**24


def too_large() -> InputError:
    return InputError(f"past the limit of {settings.MAX_IMAGE_PIXELS:,} pixels, CROWDWEB_MAX_IMAGE_PIXELS")


def decode(data: bytes) -> Decoded:
    """Raises `InputError` with the cause, as a phrase."""
    Image.init()
    Image.MAX_IMAGE_PIXELS = settings.MAX_IMAGE_PIXELS
    try:
        with Image.open(
            io.BytesIO(data), formats=[name for name in _FORMATS if name in Image.OPEN]
        ) as picture:
            return _decode(picture, data)
    except Image.DecompressionBombError:
        raise too_large() from None
    except Image.UnidentifiedImageError:
        raise InputError("not a JPEG, PNG, GIF, WebP, BMP, TIFF, PPM or AVIF picture") from None
    except Exception as error:  # Decoders raise nearly anything on damaged bytes.
        raise InputError(f"damaged or cut short: {error}") from None


def _decode(picture: Image.Image, data: bytes) -> Decoded:
    width, height = picture.size
    if width * height > settings.MAX_IMAGE_PIXELS:
        raise Image.DecompressionBombError
    extension = _SHOWN.get(picture.format or "") if picture.mode != "CMYK" else None
    is_photo = picture.format in ("JPEG", "MPO")
    if extension:
        picture.draft(None, (THUMBNAIL_PIXELS, THUMBNAIL_PIXELS))
    # `verify` would pass a file that is cut short.
    picture.load()
    if picture.getexif().get(0x0112) in (5, 6, 7, 8) and picture.format != "TIFF":
        width, height = height, width
    upright = _as_rgb(ImageOps.exif_transpose(picture) if 0x0112 in picture.getexif() else picture)
    if not extension:
        extension, data = (
            (".jpg", _encoded(upright, "JPEG", 92)) if is_photo else (".png", _encoded(upright, "PNG"))
        )
    if max(width, height) <= THUMBNAIL_PIXELS and len(data) < 100_000:
        return Decoded(data, extension, None, width, height)
    upright.thumbnail((THUMBNAIL_PIXELS, THUMBNAIL_PIXELS))
    return Decoded(data, extension, _encoded(upright, "JPEG"), width, height)


def _as_rgb(picture: Image.Image) -> Image.Image:
    if picture.mode.startswith(("I", "F")):
        # Converting deep greys would clip nearly all of them to white.
        levels = np.nan_to_num(np.asarray(picture, dtype=np.float32), posinf=0).clip(min=0)
        picture = Image.fromarray((levels * (255 / (levels.max() or 1))).astype(np.uint8))
    if picture.has_transparency_data:
        picture = Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture.convert("RGBA"))
    if picture.mode == "RGB":
        return picture
    converted = picture.convert("RGB")
    converted.info.pop("icc_profile", None)  # It describes the colours before.
    return converted


def _encoded(picture: Image.Image, kind: str, quality: int = 82) -> bytes:
    buffer = io.BytesIO()
    picture.save(buffer, kind, quality=quality)
    return buffer.getvalue()
