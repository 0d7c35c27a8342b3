"""Pictures as workers get them: only the pixels, at the size of a screen."""

import io
from functools import lru_cache

from django.conf import settings
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.http import Http404

from aggregation.pixels import open_picture
from crowdweb.core.files import new_name
from crowdweb.synsets.models import Picture

SIDE = 1024
#: Only a JPEG decodes quickly at a fraction of its size. Any other picture above this is shown by its thumbnail.
_MOST_PIXELS = 25_000_000
#: Up to this, encoding a picture costs less than storing it would.
_SMALL = 256 * 256


def for_worker(picture: Picture) -> tuple[bytes, str]:
    """The bytes, and their content type. A large picture is made once, and stored beside the original."""
    name, pixels = str(picture.file.name), picture.width * picture.height
    if not name.endswith(".jpg") and pixels > _MOST_PIXELS:
        name = str(picture.thumbnail.name)
    try:
        if pixels <= _SMALL:
            return _small(name)
        if picture.for_workers:
            with default_storage.open(str(picture.for_workers.name)) as file:
                return file.read(), "image/jpeg"
        content, kind = _encoded_anew(name, drawing=False)
    except FileNotFoundError:
        raise Http404("The picture's file is missing.") from None
    stored = default_storage.save(new_name("thumbnails", picture.project_id, ".jpg"), ContentFile(content))
    if not Picture.objects.filter(pk=picture.pk).exclude(for_workers__gt="").update(for_workers=stored):
        default_storage.delete(stored)  # Another request was first, or the picture is gone.
    return content, kind


@lru_cache(maxsize=500)
def _small(name: str) -> tuple[bytes, str]:
    return _encoded_anew(name, drawing=name.endswith((".png", ".gif")))


def _encoded_anew(name: str, drawing: bool) -> tuple[bytes, str]:
    """Small drawings and icons would smear as JPEG."""
    with (
        default_storage.open(name) as file,
        open_picture(file.read(), settings.MAX_IMAGE_PIXELS) as stored,
    ):
        (width, height), scale = stored.size, min(1, SIDE / max(stored.size))
        shown = stored.upright((max(1, round(width * scale)), max(1, round(height * scale))))
        kind, buffer = "png" if drawing else "jpeg", io.BytesIO()
        shown.save(buffer, kind, quality=88)
    return buffer.getvalue(), f"image/{kind}"
