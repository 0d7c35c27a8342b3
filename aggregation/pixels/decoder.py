"""From a file's bytes to the one picture that pages, workers, models and training sets all get."""

import io
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property

from PIL import ExifTags, Image, PngImagePlugin

from aggregation.errors import InputError
from aggregation.pixels import colours

#: How many bytes `looks_like_picture` needs.
HEAD = 32
MAX_PIXELS = 100_000_000

_MAGIC = re.compile(
    rb"\xff\xd8\xff|\x89PNG\r\n|GIF8[79]a|RIFF.{4}WEBP|BM.{4}\0{4}|II[*+]\0|MM\0[*+]"
    rb"|.{4}ftyp(avi[fs]|he[iv][cxms]|m[is]f1)|P[56]\n(#|[0-9]+\s+[0-9]+\s)",
    re.DOTALL,
)
_JPEG_EXIF = re.compile(rb"\xff\xe1(..)(Exif\0\0)", re.DOTALL)
#: Only these decoders ever see a file. Pillow has others that start programs.
_FORMATS = ("JPEG", "PNG", "GIF", "WEBP", "BMP", "TIFF", "PPM", "AVIF", "HEIF")
#: What browsers and trainers' loaders all read.
_EXTENSIONS = {"JPEG": ".jpg", "MPO": ".jpg", "PNG": ".png", "WEBP": ".webp"}
_PHOTOS = ("JPEG", "MPO", "WEBP", "AVIF", "HEIF")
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
#: Editors write megabytes of history into a PNG's text, where Pillow stops at one unless it is told otherwise.
_TEXT_BYTES, _USUAL_TEXT_BYTES = 64 * 1024**2, 1024**2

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
    """A picture whose header has been read. Of an animation or of several pages, it is the first."""

    def __init__(self, picture: Image.Image, data: bytes, exif: bytes) -> None:
        self._picture, self._data, self._has_exif = picture, data, bool(exif)
        self.format = picture.format or ""
        self.turn = _turn(exif or picture.info.get("exif", b""))
        self._is_deep_colour = colours.is_deep(picture)
        #: When upright.
        self.size = picture.size[::-1] if self.turn in _SIDEWAYS else picture.size

    def upright(self, size: tuple[int, int] | None = None) -> Image.Image:
        """In sRGB over white, with no metadata, at its own size or else at `size`."""
        size = size or self.size
        width, height = size[::-1] if self.turn in _SIDEWAYS else size
        # Shrinking by whole factors is much faster, and leaves no trace if a proper step follows.
        least = (-(-width * 5 // 4), -(-height * 5 // 4))
        self._picture.draft(None, least)
        # `verify` would pass a file that is cut short.
        self._picture.load()
        picture = self._brightened or self._picture
        flat = colours.in_srgb(picture, max(1, picture.width // least[0]), max(1, picture.height // least[1]))
        if flat.size != (width, height):
            flat = flat.resize((width, height), Image.Resampling.BICUBIC)
        flat.info = {}
        return flat if self.turn is None else flat.transpose(self.turn)

    def plain_extension(self) -> str | None:
        """The file's extension, if a browser and `Image.open(file).convert("RGB")` both give `upright` of it."""
        picture, info = self._picture, self._picture.info
        is_plain = (
            self.format in _EXTENSIONS
            and picture.mode in ("RGB", "RGBA", "L", "LA", "P", "1")
            and self.turn is None
            and (self.format == "MPO" or not getattr(picture, "is_animated", False))
            and colours.to_srgb(picture) is None
            and ("srgb" in info or abs(info.get("gamma", 1 / 2.2) - 1 / 2.2) < 0.01)
            and self._has_harmless_metadata()
            and not colours.is_see_through(picture)
            and self._brightened is None
        )
        return _EXTENSIONS[self.format] if is_plain else None

    def encoded(self, upright: Image.Image) -> tuple[bytes, str]:
        """A plain file of what `upright` gave, and its extension."""
        buffer = io.BytesIO()
        if self.format in _PHOTOS and not colours.is_see_through(self._picture):
            upright.save(buffer, "JPEG", quality=95, subsampling=0)
            return buffer.getvalue(), ".jpg"
        is_grey = Image.getmodebase(self._picture.mode) == "L"
        (upright.convert("L") if is_grey else upright).save(buffer, "PNG", compress_level=3)
        return buffer.getvalue(), ".png"

    @cached_property
    def _brightened(self) -> Image.Image | None:
        return colours.brightened(self._picture, self._data) if self._is_deep_colour else None

    def _has_harmless_metadata(self) -> bool:
        """Pillow refuses some, and Hugging Face follows an orientation in XMP, which browsers don't."""
        try:
            picture = (
                Image.open(io.BytesIO(self._data), formats=["JPEG"]) if self._has_exif else self._picture
            )
            # A PNG's own `getexif` would decode it.
            orientation = Image.Image.getexif(picture).get(ExifTags.Base.Orientation)
        except Exception:
            return False
        texts = (text for text in picture.info.values() if isinstance(text, str | bytes))
        return orientation not in _TURNS and all(len(text) < _USUAL_TEXT_BYTES for text in texts)


@contextmanager
def open_picture(data: bytes, max_pixels: int = MAX_PIXELS) -> Iterator[Opened]:
    """Any failure, also within the block, raises `InputError` with the cause as a phrase."""
    Image.init()
    if Image.MAX_IMAGE_PIXELS:
        Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, max_pixels)
    PngImagePlugin.MAX_TEXT_CHUNK = max(PngImagePlugin.MAX_TEXT_CHUNK, _TEXT_BYTES)
    if data[4:8] == b"ftyp" and "HEIF" not in Image.OPEN:
        from pillow_heif import register_heif_opener

        register_heif_opener()
    readable, exif = _take_exif(data)
    try:
        with Image.open(
            io.BytesIO(readable), formats=[name for name in _FORMATS if name in Image.OPEN]
        ) as picture:
            if picture.width * picture.height > max_pixels:
                raise Image.DecompressionBombError
            yield Opened(picture, data, exif)
    except Image.DecompressionBombError:
        raise too_large(max_pixels) from None
    except Image.UnidentifiedImageError:
        raise InputError("not a JPEG, PNG, GIF, WebP, BMP, TIFF, PPM, AVIF or HEIC picture") from None
    except MemoryError:
        raise
    except Exception as error:  # Decoders raise nearly anything on damaged bytes.
        raise InputError(f"damaged or cut short: {error}") from None


def plain_file(data: bytes, max_pixels: int = MAX_PIXELS) -> tuple[bytes, str]:
    """A file in which every program sees the same picture, and its extension. Mostly that is `data` itself."""
    with open_picture(data, max_pixels) as picture:
        extension = picture.plain_extension()
        return (data, extension) if extension else picture.encoded(picture.upright())


def square_picture(data: bytes, side: int, max_pixels: int = MAX_PIXELS) -> Image.Image:
    """The whole picture, squeezed to `side` × `side`."""
    with open_picture(data, max_pixels) as picture:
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
