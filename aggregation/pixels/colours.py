"""Any picture's colours as eight bits of sRGB: transparency, colour profiles, and more than eight bits."""

import io
import itertools
import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

import numpy as np
from PIL import ExifTags, Image, ImageChops, ImageCms

#: Colours are converted so many pixels at a time, because each step of that copies what it is given.
_STRIP = 2**21
#: The many profiles of sRGB itself differ by this much.
_SAME_COLOUR = 2
#: A picture that uses less of its range than this has no contrast to speak of.
_NARROW = 1 / 4
_TWO_BYTES = re.compile(r"(RGB[AX]?;16)([BLN])")


def in_srgb(picture: Image.Image, across: int, down: int) -> Image.Image:
    """In RGB over white, and shrunk by these factors. It may be `picture` itself."""
    transform = to_srgb(picture)
    flat = _flattened(picture, transform.input_mode if transform else "RGB", across, down)
    return transform.apply(flat) if transform else flat


def is_see_through(picture: Image.Image) -> bool:
    """Screenshots have an alpha channel and don't use it."""
    if "A" in picture.getbands():
        return picture.getchannel("A").getextrema() != (255, 255)
    return picture.has_transparency_data


def to_srgb(picture: Image.Image) -> ImageCms.ImageCmsTransform | None:
    """None if the picture's profile changes nothing, or is one that a browser would ignore."""
    profile = picture.info.get("icc_profile")
    grey_or_rgb = "L" if Image.getmodebase(picture.mode) == "L" else "RGB"
    if not isinstance(profile, bytes) or picture.mode.startswith(("I", "F", "LAB")):
        return None
    return _transform(profile, "CMYK" if picture.mode == "CMYK" else grey_or_rgb)


@lru_cache(maxsize=8)
def _transform(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    try:
        transform = ImageCms.buildTransform(io.BytesIO(profile), ImageCms.createProfile("sRGB"), mode, "RGB")
    except ImageCms.PyCMSError:
        return None
    levels = list(itertools.product(range(0, 256, 51), repeat=Image.getmodebands(mode)))
    probe = Image.frombytes(mode, (len(levels), 1), bytes(itertools.chain(*levels)))
    change = np.asarray(ImageChops.difference(transform.apply(probe), probe.convert("RGB")))
    return transform if change.max() > _SAME_COLOUR else None


def _flattened(picture: Image.Image, mode: str, across: int, down: int) -> Image.Image:
    if picture.mode == mode and not picture.has_transparency_data:
        return picture.reduce((across, down)) if across * down > 1 else picture
    width, height = picture.size
    rows = max(1, _STRIP // width // down) * down
    boxes = [(0, top, width, min(top + rows, height)) for top in range(0, height, rows)]
    is_deep_grey = picture.mode.startswith(("I", "F"))
    levels = _black_and_white(picture, map(picture.crop, boxes)) if is_deep_grey else None
    flat = Image.new(mode, (-(-width // across), -(-height // down)))
    for box in boxes:
        strip = _as_bytes(picture.crop(box), *levels) if levels else picture.crop(box)
        if strip.has_transparency_data:
            strip = Image.alpha_composite(Image.new("RGBA", strip.size, "white"), strip.convert("RGBA"))
        flat.paste(strip.convert(mode).reduce((across, down)), (0, box[1] // down))
    return flat


def _black_and_white(picture: Image.Image, strips: Iterable[Image.Image]) -> tuple[float, float]:
    """The values that stand for them, in greys deeper than a byte. Pillow's own conversion clips at 255."""
    tags: Any = getattr(picture, "tag_v2", {})
    top = 1 if picture.mode == "F" else 2 ** min(16, tags.get(ExifTags.Base.BitsPerSample, (16,))[0]) - 1
    low, high = _extremes(strips)
    # A camera's own range keeps a dim picture dimmer than a bright one.
    cameras_top = max(255, 2 ** int(high).bit_length() - 1)
    if low == high or (low >= 0 and high <= top and high - low >= _NARROW * top):
        low, high = 0, top
    elif low >= 0 and high - low >= cameras_top / 2:
        low, high = 0, cameras_top
    is_inverted = picture.mode != "F" and tags.get(ExifTags.Base.PhotometricInterpretation) == 0
    return (high, low) if is_inverted else (low, high)


def _extremes(strips: Iterable[Image.Image]) -> tuple[float, float]:
    """The least and greatest value; without a sensor's lone dead and hot pixels, if those dwarf the rest."""
    low = paired_low = np.inf
    high = paired_high = -np.inf
    for strip in strips:
        values = np.asarray(strip, dtype=np.float64)
        values = values[np.isfinite(values) & (values != strip.info.get("transparency", np.nan))]
        low, high = values.min(initial=low), values.max(initial=high)
        paired_low = np.maximum(values[1:], values[:-1]).min(initial=paired_low)
        paired_high = np.minimum(values[1:], values[:-1]).max(initial=paired_high)
    if 0 < paired_high - paired_low < _NARROW * (high - low):
        return paired_low, paired_high
    return (low, high) if low <= high else (0, 0)


def _as_bytes(strip: Image.Image, black: float, white: float) -> Image.Image:
    values = np.asarray(strip)
    levels = np.nan_to_num((values.astype(np.float64) - black) / (white - black)).clip(0, 1)
    if "transparency" in strip.info:
        levels[values == strip.info["transparency"]] = 1
    return Image.fromarray(np.rint(levels * 255).astype(np.uint8))


def is_deep(picture: Image.Image) -> bool:
    """Whether it has 16 bits a colour, of which Pillow keeps the upper eight. Ask before it is loaded."""
    tiles = getattr(picture, "tile", ())
    return picture.mode == "RGB" and any(_TWO_BYTES.search(str(tile.args)) for tile in tiles)


def brightened(upper: Image.Image, data: bytes) -> Image.Image | None:
    """A picture that `is_deep`, by the bits that its camera uses. None if those are nearly all."""
    bits = int(np.max(upper.getextrema())).bit_length()
    if 2**bits > _NARROW * 256:
        return None
    # Read in the other byte order, the lower eight bits come out.
    with Image.open(io.BytesIO(data), formats=["PNG", "TIFF"]) as lower:
        lower.tile = [tile._replace(args=_other_order(tile.args)) for tile in lower.tile]
        return ImageChops.add(upper.point(lambda v: v << 8 - bits & 255), lower.point(lambda v: v >> bits))


def _other_order(args: Any) -> Any:
    if isinstance(args, tuple):
        return _other_order(args[0]), *args[1:]
    return _TWO_BYTES.sub(lambda found: found[1] + ("L" if found[2] == "B" else "B"), args)
