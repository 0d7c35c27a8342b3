"""Pictures as workers get them: only the pixels, at the size of a screen."""

import io
from functools import lru_cache

from django.conf import settings
from django.core.files.storage import default_storage
from django.http import Http404

from aggregation.pixels import decoding
from crowdweb.synsets.models import Picture

SIDE = 1024
#: Only a JPEG decodes quickly at a fraction of its size. Any other picture above this is shown by its thumbnail.
_MOST_PIXELS = 25_000_000


def for_worker(picture: Picture) -> tuple[bytes, str]:
    """The bytes, and their content type."""
    name = str(picture.file.name)
    if not name.endswith(".jpg") and picture.width * picture.height > _MOST_PIXELS:
        name = str(picture.thumbnail.name)
    try:
        return _encoded_anew(name)
    except FileNotFoundError:
        raise Http404("The picture's file is missing.") from None


@lru_cache(maxsize=200)
def _encoded_anew(name: str) -> tuple[bytes, str]:
    """A stored file never changes. Workers often want the same one at about the same time."""
    with (
        default_storage.open(name) as file,
        decoding.opened(file.read(), settings.MAX_IMAGE_PIXELS) as stored,
    ):
        (width, height), scale = stored.size, min(1, SIDE / max(stored.size))
        shown = stored.upright((max(1, round(width * scale)), max(1, round(height * scale))))
        # Small drawings and icons would smear as JPEG.
        kind = "png" if stored.format in ("PNG", "GIF") and width * height <= 256 * 256 else "jpeg"
        buffer = io.BytesIO()
        shown.save(buffer, kind, quality=88)
    return buffer.getvalue(), f"image/{kind}"
