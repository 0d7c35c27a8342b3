import io
import random

import numpy as np
import pytest
from PIL import Image, ImageOps, PngImagePlugin

from aggregation.pixels import decoding
from crowdweb.imports.decoding import decode
from tests.pixels import tiny

PHOTO = Image.open(io.BytesIO(tiny.picture(1, size=(800, 400))))


def saved(picture, kind, **options):
    buffer = io.BytesIO()
    picture.save(buffer, kind, **options)
    return buffer.getvalue()


def pixels(data):
    return np.asarray(Image.open(io.BytesIO(data)).convert("RGB")).astype(int)


def turned(orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    return exif


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("kind", ["JPEG", "WEBP", "PNG", "TIFF"])
def test_every_orientation_is_shown_and_embedded_upright(kind, orientation):
    photo = PHOTO.resize((480, 240))
    data = saved(photo, kind, exif=turned(orientation))
    upright = ImageOps.exif_transpose(Image.open(io.BytesIO(saved(photo, "PNG", exif=turned(orientation)))))
    decoded = decode(data)
    # Browsers turn a JPEG themselves, and only a JPEG.
    shown = Image.open(io.BytesIO(decoded.data))
    shown = ImageOps.exif_transpose(shown) if shown.format == "JPEG" else shown
    assert (decoded.width, decoded.height) == shown.size == upright.size
    assert decoded.data == data or kind != "JPEG"
    for picture in (shown, Image.open(io.BytesIO(decoded.thumbnail)), decoding.square(data, 32)):
        assert np.abs(np.asarray(picture).astype(int) - np.asarray(upright.resize(picture.size))).mean() < 3


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("kind", ["JPEG", "WEBP", "PNG"])
def test_no_damage_to_exif_gets_a_picture_refused(kind):
    exif = turned(6)
    exif.update({0x010F: "Maker", 0x011A: 72.0, 0x0128: 2, 0x8769: {0x829A: 0.01, 0x9003: "2020:01:01"}})
    good, chance = exif.tobytes(), random.Random(1)
    damaged = [b"Exif\0\0", b"Exif\0\0rubbish", *(good[:size] for size in range(7, len(good), 3))]
    for _ in range(200):
        bad = bytearray(good)
        for place in chance.sample(range(6, len(good)), 3):
            bad[place] = chance.choice([0, 1, 2, 5, 7, 255])
        damaged.append(bytes(bad))
    for bad in damaged:
        decoded = decode(saved(PHOTO.crop((0, 0, 8, 4)), kind, exif=bad))
        assert {decoded.width, decoded.height} == {8, 4}


@pytest.mark.parametrize("add", ["add_text", "add_itxt"])
def test_a_png_may_hold_megabytes_of_text(add):
    text = PngImagePlugin.PngInfo()
    getattr(text, add)("XML:com.adobe.xmp", "history " * 1_000_000, zip=True)
    assert decode(saved(PHOTO, "PNG", pnginfo=text)).width == 800


@pytest.mark.parametrize(
    ("kind", "values", "expected"),
    [
        *((kind, np.uint16([0, 257 * 20, 257 * 100]), [0, 20, 100]) for kind in ("PNG", "TIFF", "PPM")),
        ("TIFF", np.array([0, 257 * 20, 65535], dtype=">u2"), [0, 20, 255]),
        ("TIFF", np.float32([0, 0.2, np.nan, 0.4]), [0, 51, 0, 102]),
        ("TIFF", np.int32([-1000, 0, 4000]), [0, 51, 255]),
    ],
)
def test_deep_greys_keep_their_brightness(kind, values, expected):
    with decoding.opened(saved(Image.fromarray(values[None]), kind)) as picture:
        assert np.asarray(picture.upright())[0, :, 0].tolist() == expected


@pytest.mark.parametrize("mode", ["RGBA", "LA", "P", "L", "1", "I;16", "CMYK"])
def test_strips_leave_no_seams(mode, monkeypatch):
    picture = PHOTO.convert("L").convert("I").point(lambda v: v * 257) if mode == "I;16" else PHOTO
    data = saved(picture.convert(mode), "TIFF")
    whole = np.asarray(decoding.square(data, 45))
    monkeypatch.setattr(decoding, "_STRIP", 20_000)
    assert np.array_equal(np.asarray(decoding.square(data, 45)), whole) and whole.std() > 3


def test_what_is_transparent_is_white():
    clear = saved(Image.new("RGBA", (900, 900), (255, 0, 0, 0)), "PNG")
    keyed = saved(Image.new("RGB", (900, 900), (1, 2, 3)), "PNG", transparency=(1, 2, 3))
    deep = saved(Image.new("I;16", (900, 900), 300), "PNG", transparency=300)
    for data in (clear, keyed, deep):
        assert pixels(decode(data).thumbnail).min() > 250


def test_a_thin_picture_keeps_a_pixel():
    assert pixels(decode(saved(Image.new("L", (5000, 1)), "PNG")).thumbnail).shape == (1, 384, 3)
