import io

import numpy as np
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from PIL import Image, ImageEnhance

from crowdweb.imports import uploads
from crowdweb.synsets.features import duplicates
from crowdweb.synsets.features.models import Embedding, VectorSet
from crowdweb.synsets.models import Picture
from tests.factories import drain
from tests.pixels import tiny


def changed(data, change):
    buffer = io.BytesIO()
    change(Image.open(io.BytesIO(data))).save(buffer, "JPEG", quality=70)
    return buffer.getvalue()


def grouped(project, files=None):
    """The sets of paths that share a group."""
    if files:
        uploads.start(project, ContentFile(tiny.zipped(files), name="photos.zip"), {}, user=None)
        drain()
    paths, ids = zip(*Picture.objects.order_by("-pk").values_list("path", "pk"), strict=True)
    numbers = duplicates.groups(project, np.array(ids))
    groups = (sorted(np.array(paths)[numbers == number].tolist()) for number in set(numbers))
    return sorted(group for group in groups if len(group) > 1)


def test_resized_and_brightened_copies_are_grouped_without_any_model(project):
    files = {f"{n}.png": tiny.picture(n, size=(500, 400)) for n in range(20)}
    files["0 small.jpg"] = changed(files["0.png"], lambda picture: picture.resize((100, 80)))
    files["1 bright.jpg"] = changed(
        files["1.png"], lambda picture: ImageEnhance.Brightness(picture).enhance(1.1)
    )
    for colour in ("red", "green", "blue"):
        files[f"{colour}.jpg"] = changed(
            files["0.png"], lambda _, colour=colour: Image.new("RGB", (9, 9), colour)
        )
    assert grouped(project, files) == [["0 small.jpg", "0.png"], ["1 bright.jpg", "1.png"]]
    default_storage.delete(Picture.objects.get(path="0.png").thumbnail.name)
    assert grouped(project) == [["1 bright.jpg", "1.png"]]


def test_embeddings_add_the_copies_that_miniatures_miss(project):
    assert grouped(project, {f"{n:02}.png": tiny.picture(n) for n in range(20)}) == []
    VectorSet.objects.create(project=project, kind="pictures", name="m", width=64, active=True)
    vectors = np.random.default_rng(0).normal(size=(20, 64)).astype("<f2")
    vectors[5] = vectors[4] + 0.1
    for picture, vector in zip(Picture.objects.order_by("path"), vectors, strict=True):
        Embedding.objects.create(project=project, sha256=picture.sha256, model="m", vector=vector.tobytes())
    assert grouped(project) == [["04.png", "05.png"]]


def test_no_pictures_and_repeated_ids(project):
    assert duplicates.groups(project, np.empty(0, dtype=np.int64)).tolist() == []
    assert duplicates.groups(project, np.array([9, 4, 9])).tolist() == [1, 0, 1]
