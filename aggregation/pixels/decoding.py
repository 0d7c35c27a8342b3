"""From a file's bytes to upright RGB pixels, for storing and for embedding alike."""

import io
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from PIL import ExifTags, Image, PngImagePlugin

from aggregation.errors import InputError

#: How many bytes `looks_like_picture` needs.
HEAD = 32
MAX_PIXELS = 100_000_000

_MAGIC = re.compile(
    rb"\xff\xd8\xff|\x89PNG\r\n|GIF8[79]a|RIFF.{4}WEBP|BM.{4}\0{4}|II[*+]\0|MM\0[*+]|.{4}ftypavi[fs]"
    rb"|P[56]\n(#|[0-9]+\s+[0-9]+\s)",
    re.DOTALL,
)
_JPEG_EXIF = re.compile(rb"\xff\xe1(..)(Exif\0\0)", re.DOTALL)
#: Only these decoders ever see a file. Pillow has others that start programs.
_FORMATS = ("JPEG", "PNG", "GIF", "WEBP", "BMP", "TIFF", "PPM", "AVIF")
#: EXIF orientation → what sets the picture upright.
_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_SIDEWAYS = [_TURNS[orientation] for orientation in (5, 6, 7, 8)]
#: Colours are converted so many pixels at a time, because each step of that copies what it is given.
_STRIP = 2**21
#: Editors write megabytes of history into a PNG's text, where Pillow stops at one.
_TEXT_BYTES = 64 * 1024**2

# The size is checked below, against our own limit. What Pillow says of a user's odd metadata is no news for the log.
warnings.filterwarnings("ignore", module=r"PIL\.")


def looks_like_picture(head: bytes) -> bool:
    return bool(_MAGIC.match(head))


def most_bytes(max_pixels: int) -> int:
    """No file of a picture within the limit needs more."""
    return 4 * max_pixels + 2**24


def too_large(max_pixels: int) -> InputError:
    return InputError(f"past the limit of {max_pixels:,} pixels, CROWDWEB_MAX_IMAGE_PIXELS")


class Opened:
    """A picture whose header has been read."""

    def __init__(self, picture: Image.Image, exif: bytes) -> None:
        self._picture = picture
        self.format, self.mode = picture.format or "", picture.mode
        self.turn = _turn(exif or picture.info.get("exif", b""))
        #: When upright.
        self.size = picture.size[::-1] if self.turn in _SIDEWAYS else picture.size

    def upright(self, size: tuple[int, int] | None = None) -> Image.Image:
        """In RGB over white, at its own size or else at `size`."""
        picture, size = self._picture, size or self.size
        width, height = size[::-1] if self.turn in _SIDEWAYS else size
        # Shrinking by whole factors is much faster, and leaves no trace if a proper step follows.
        least = (-(-width * 5 // 4), -(-height * 5 // 4))
        picture.draft(None, least)
        # `verify` would pass a file that is cut short.
        picture.load()
        flat = _flattened(picture, max(1, picture.width // least[0]), max(1, picture.height // least[1]))
        if flat.size != (width, height):
            flat = flat.resize((width, height), Image.Resampling.BICUBIC)
        # Saving would copy the metadata, which may be damaged, and whose orientation no longer holds.
        profile = picture.info.get("icc_profile") if picture.mode in ("RGB", "RGBA", "P") else None
        flat.info = {"icc_profile": profile} if profile else {}
        return flat if self.turn is None else flat.transpose(self.turn)


@contextmanager
def opened(data: bytes, max_pixels: int = MAX_PIXELS) -> Iterator[Opened]:
    """Any failure, also within the block, raises `InputError` with the cause as a phrase."""
    Image.init()
    if Image.MAX_IMAGE_PIXELS:
        Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, max_pixels)
    PngImagePlugin.MAX_TEXT_CHUNK = max(PngImagePlugin.MAX_TEXT_CHUNK, _TEXT_BYTES)
    data, exif = _take_exif(data)
    try:
        with Image.open(
            io.BytesIO(data), formats=[name for name in _FORMATS if name in Image.OPEN]
        ) as picture:
            if picture.width * picture.height > max_pixels:
                raise Image.DecompressionBombError
            yield Opened(picture, exif)
    except Image.DecompressionBombError:
        raise too_large(max_pixels) from None
    except Image.UnidentifiedImageError:
        raise InputError("not a JPEG, PNG, GIF, WebP, BMP, TIFF, PPM or AVIF picture") from None
    except MemoryError:
        raise
    except Exception as error:  # Decoders raise nearly anything on damaged bytes.
        raise InputError(f"damaged or cut short: {error}") from None


def square(data: bytes, side: int, max_pixels: int = MAX_PIXELS) -> Image.Image:
    """The whole picture, squeezed to `side` × `side`."""
    with opened(data, max_pixels) as picture:
        return picture.upright((side, side))


def _take_exif(data: bytes) -> tuple[bytes, bytes]:
    """A JPEG whose EXIF is hidden, and that EXIF. Pillow looks into it on opening, and refuses some damage."""
    found = _JPEG_EXIF.search(data, 0, 2**20) if data.startswith(b"\xff\xd8") else None
    if found is None:
        return data, b""
    start, size = found.start(2), int.from_bytes(found[1]) - 2
    return data[:start] + b"-" + data[start + 1 :], data[start : start + size]


def _turn(data: bytes) -> Image.Transpose | None:
    """As a browser would: by EXIF alone, and not at all if that is damaged. Pillow turns a TIFF itself."""
    exif = Image.Exif()
    try:
        exif.load(data)
        return _TURNS.get(exif.get(ExifTags.Base.Orientation, 1))
    except Exception:
        return None


def _flattened(picture: Image.Image, across: int, down: int) -> Image.Image:
    """In RGB, and shrunk by these factors."""
    if picture.mode == "RGB" and not picture.has_transparency_data:
        return picture.reduce((across, down)) if across * down > 1 else picture
    width, height = picture.size
    rows = max(1, _STRIP // width // down) * down
    boxes = [(0, top, width, min(top + rows, height)) for top in range(0, height, rows)]
    levels = _black_and_white(picture, boxes) if picture.mode.startswith(("I", "F")) else None
    flat = Image.new("RGB", (-(-width // across), -(-height // down)))
    for box in boxes:
        strip = _as_bytes(picture.crop(box), *levels) if levels else picture.crop(box)
        if strip.has_transparency_data:
            strip = Image.alpha_composite(Image.new("RGBA", strip.size, "white"), strip.convert("RGBA"))
        flat.paste(strip.convert("RGB").reduce((across, down)), (0, box[1] // down))
    return flat


def _black_and_white(picture: Image.Image, boxes: list[tuple[int, int, int, int]]) -> tuple[float, float]:
    """The values that stand for them, in greys deeper than a byte. Pillow's own conversion clips at 255."""
    tags: Any = getattr(picture, "tag_v2", {})
    if picture.mode.startswith("I;16") or (picture.mode == "I" and picture.format != "TIFF"):
        top = 2 ** tags.get(ExifTags.Base.BitsPerSample, (16,))[0] - 1
        return (top, 0) if tags.get(ExifTags.Base.PhotometricInterpretation) == 0 else (0, top)
    # Floats and signed numbers have no fixed range, but for the custom of 0 to 1.
    low, high = 0.0, 1.0
    for box in boxes:
        values = np.asarray(picture.crop(box))
        finite = values[np.isfinite(values)]
        low, high = min(low, float(finite.min(initial=0))), max(high, float(finite.max(initial=0)))
    return low, high


def _as_bytes(strip: Image.Image, black: float, white: float) -> Image.Image:
    values = np.asarray(strip)
    levels = np.nan_to_num((values.astype(np.float64) - black) / (white - black)).clip(0, 1)
    if "transparency" in strip.info:
        levels[values == strip.info["transparency"]] = 1
    return Image.fromarray(np.rint(levels * 255).astype(np.uint8))
