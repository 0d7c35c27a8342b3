import io
import random
import struct
import zlib
from functools import partial

import numpy as np
import pillow_heif
import pytest
from PIL import Image, ImageCms, ImageOps, PngImagePlugin

from aggregation.pixels import colours, decoder
from crowdweb.imports.pictures.store import decode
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
@pytest.mark.parametrize("kind", ["JPEG", "WEBP", "PNG", "TIFF", "AVIF"])
def test_every_orientation_is_shown_and_embedded_upright(kind, orientation):
    photo = PHOTO.resize((480, 240))
    data = saved(photo, kind, exif=turned(orientation))
    upright = ImageOps.exif_transpose(Image.open(io.BytesIO(saved(photo, "PNG", exif=turned(orientation)))))
    decoded = decode(data)
    shown = Image.open(io.BytesIO(decoded.data))
    assert shown.getexif().get(0x0112, 1) == 1
    assert (decoded.width, decoded.height) == shown.size == upright.size
    assert decoded.original == (None if orientation == 1 and kind in ("JPEG", "WEBP", "PNG") else data)
    for picture in (shown, Image.open(io.BytesIO(decoded.thumbnail)), decoder.square_picture(data, 32)):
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
        assert pixels(decoded.data).shape == (decoded.height, decoded.width, 3)


@pytest.mark.parametrize("add", ["add_text", "add_itxt"])
def test_a_png_may_hold_megabytes_of_text(add, monkeypatch):
    text = PngImagePlugin.PngInfo()
    getattr(text, add)("XML:com.adobe.xmp", "history " * 1_000_000, zip=True)
    stored = decode(saved(PHOTO, "PNG", pnginfo=text)).data
    monkeypatch.setattr(PngImagePlugin, "MAX_TEXT_CHUNK", 2**20)  # As in a trainer's process.
    assert np.array_equal(pixels(stored), PHOTO)


@pytest.mark.parametrize(
    ("kind", "values", "expected"),
    [
        *((kind, np.uint16([0, 257 * 20, 257 * 100]), [0, 20, 100]) for kind in ("PNG", "TIFF", "PPM")),
        ("TIFF", np.array([0, 257 * 20, 65535], dtype=">u2"), [0, 20, 255]),
        ("TIFF", np.float32([0, 0.2, np.nan, 0.4]), [0, 51, 0, 102]),
        ("TIFF", np.int32([-1000, 0, 4000]), [0, 51, 255]),
        # Cameras of 10, 12 and 14 bits, and a byte in each of 16.
        *((kind, np.uint16([819, 3276]), [51, 204]) for kind in ("PNG", "TIFF", "PPM")),
        ("PNG", np.uint16([0, 1023]), [0, 255]),
        ("PNG", np.uint16([0, 16383]), [0, 255]),
        ("PNG", np.uint16([20, 200]), [20, 200]),
        # Thermal cameras, in hundredths of a kelvin and in kelvins.
        ("TIFF", np.uint16([29300, 29400, 29800]), [0, 51, 255]),
        ("TIFF", np.float32([293, 294, 298]), [0, 51, 255]),
        ("TIFF", np.float32([0.001, 0.002, np.inf, 0.006]), [0, 51, 255, 255]),
        # A hot and a dead pixel.
        ("PNG", np.uint16([7000, 7000, 65535, 7100, 0, 7500, 7500]), [0, 0, 255, 51, 0, 255, 255]),
        ("PNG", np.uint16([257 * 80, 257 * 80]), [80, 80]),
        ("TIFF", np.float32([np.nan, np.nan]), [0, 0]),
    ],
)
def test_deep_greys_keep_their_contrast(kind, values, expected):
    data, extension = decoder.plain_file(saved(Image.fromarray(values[None]), kind))
    assert (pixels(data)[0, :, 0].tolist(), extension) == (expected, ".png")


def deep_colour_png(values):
    def chunk(content):
        return struct.pack(">I", len(content) - 4) + content + struct.pack(">I", zlib.crc32(content))

    header = struct.pack(">IIBBBBB", values.shape[1], len(values), 16, 2, 0, 0, 0)
    rows = b"".join(b"\0" + row.astype(">u2").tobytes() for row in values)
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        map(chunk, (b"IHDR" + header, b"IDAT" + zlib.compress(rows), b"IEND"))
    )


def deep_colour_tiff(values, compression):
    body = values.astype("<u2").tobytes()
    body = zlib.compress(body) if compression == 8 else body
    tags = {
        256: values.shape[1],
        257: len(values),
        258: 16,
        259: compression,
        262: 2,
        273: 8,
        277: 3,
        279: len(body),
    }
    entries = b"".join(struct.pack("<HHII", tag, 4, 1, value) for tag, value in tags.items())
    return (
        b"II*\0" + struct.pack("<I", 8 + len(body)) + body + struct.pack("<H", len(tags)) + entries + bytes(4)
    )


@pytest.mark.parametrize("bits", [8, 10, 12, 14, 16])
@pytest.mark.parametrize(
    "write",
    [deep_colour_png, partial(deep_colour_tiff, compression=1), partial(deep_colour_tiff, compression=8)],
)
def test_deep_colours_are_as_bright_as_their_camera_saw_them(write, bits):
    levels = np.random.default_rng(0).integers(0, 256, (5, 7, 3))
    assert np.array_equal(pixels(decoder.plain_file(write(levels << bits - 8))[0]), levels)


@pytest.mark.parametrize("mode", ["RGBA", "LA", "P", "L", "1", "I;16", "CMYK"])
def test_strips_leave_no_seams(mode, monkeypatch):
    picture = PHOTO.convert("L").convert("I").point(lambda v: v * 257) if mode == "I;16" else PHOTO
    data = saved(picture.convert(mode), "TIFF")
    whole = np.asarray(decoder.square_picture(data, 45))
    monkeypatch.setattr(colours, "_STRIP", 20_000)
    assert np.array_equal(np.asarray(decoder.square_picture(data, 45)), whole) and whole.std() > 3


def test_what_is_transparent_is_white():
    clear = saved(Image.new("RGBA", (900, 900), (255, 0, 0, 0)), "PNG")
    keyed = saved(Image.new("RGB", (900, 900), (1, 2, 3)), "PNG", transparency=(1, 2, 3))
    deep = saved(Image.new("I;16", (900, 900), 300), "PNG", transparency=300)
    palette = Image.new("P", (900, 900))
    others = [saved(palette, kind, transparency=0) for kind in ("PNG", "GIF")]
    others += [saved(Image.new("RGBA", (900, 900)), kind) for kind in ("WEBP", "TIFF", "AVIF")]
    for data in (clear, keyed, deep, saved(Image.new("LA", (900, 900)), "PNG"), *others):
        decoded = decode(data)
        assert pixels(decoded.thumbnail).min() > 250 and pixels(decoded.data).min() == 255


SRGB = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()


@pytest.mark.parametrize(
    ("mode", "kind", "options"),
    [
        *((mode, "PNG", {}) for mode in ("RGB", "RGBA", "L", "LA", "P", "1")),
        *((mode, "JPEG", {}) for mode in ("RGB", "L")),
        ("RGB", "WEBP", {}),
        ("RGB", "JPEG", {"exif": turned(1), "icc_profile": SRGB}),
        ("RGB", "JPEG", {"icc_profile": b"damaged"}),
        ("RGB", "MPO", {"save_all": True, "append_images": [PHOTO]}),
    ],
)
def test_a_picture_that_needs_nothing_stays_byte_for_byte(mode, kind, options):
    data = saved(PHOTO.convert(mode), kind, **options)
    assert decoder.plain_file(data)[0] == decode(data).data == data and decode(data).original is None


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF"])
def test_a_colour_profile_is_applied(kind):
    swapped = SRGB.replace(b"rXYZ", b"----").replace(b"bXYZ", b"rXYZ").replace(b"----", b"bXYZ")
    data = saved(Image.new("RGB", (16, 16), (200, 100, 30)), kind, icc_profile=swapped)
    stored = decoder.plain_file(data)[0]
    assert "icc_profile" not in Image.open(io.BytesIO(stored)).info
    for seen in (pixels(stored), np.asarray(decoder.square_picture(data, 8))):
        assert np.abs(seen - np.array([30, 100, 200])).max() <= 3


def test_what_only_some_programs_follow_is_taken_out():
    linear = PngImagePlugin.PngInfo()
    linear.add(b"gAMA", struct.pack(">I", 100_000))
    for data in (saved(PHOTO, "PNG", pnginfo=linear), saved(PHOTO, "JPEG", xmp=b'<a tiff:Orientation="6"/>')):
        stored = Image.open(io.BytesIO(decoder.plain_file(data)[0]))
        assert stored.size == PHOTO.size and not {"gamma", "xmp"} & stored.info.keys()


@pytest.mark.parametrize("kind", ["GIF", "PNG", "WEBP", "TIFF"])
def test_an_animation_is_its_first_frame(kind):
    red, blue = (Image.new("RGB", (16, 16), colour) for colour in ("red", "blue"))
    stored = decoder.plain_file(saved(red, kind, save_all=True, append_images=[blue]))[0]
    assert getattr(Image.open(io.BytesIO(stored)), "n_frames", 1) == 1
    assert np.abs(pixels(stored) - [255, 0, 0]).max() <= 3


@pytest.mark.parametrize("orientation", [1, 3, 6])
def test_a_phones_heic_is_turned_once(orientation):
    photo, buffer = PHOTO.resize((128, 64)), io.BytesIO()
    pillow_heif.from_pillow(photo).save(buffer, exif=turned(orientation).tobytes(), quality=90)
    upright = ImageOps.exif_transpose(Image.open(io.BytesIO(saved(photo, "PNG", exif=turned(orientation)))))
    assert decoder.looks_like_picture(buffer.getvalue()[: decoder.HEAD])
    stored, extension = decoder.plain_file(buffer.getvalue())
    assert extension == ".jpg" and np.abs(pixels(stored) - upright).mean() < 4


def test_a_thin_picture_keeps_a_pixel():
    assert pixels(decode(saved(Image.new("L", (5000, 1)), "PNG")).thumbnail).shape == (1, 384, 3)
