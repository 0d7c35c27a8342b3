# mypy: ignore-errors
"""Files to upload, whose counts are known."""

import io
import random
import zipfile

from PIL import Image

WORKERS, VOTES_PER_IMAGE = 30, 5


def vote_file(images, synsets=("cat",), seed=0):
    """Simulated votes as CSV. Images are named SYNSET/N.jpg, and workers are right 4 times in 5."""
    chance = random.Random(seed)
    lines = ["synset,image,worker,label"]
    for synset in synsets:
        for image in range(images):
            for worker in chance.sample(range(WORKERS), VOTES_PER_IMAGE):
                says_yes = (image % 3 == 0) == (chance.random() < 0.8)
                lines.append(f"{synset},{synset}/{image}.jpg,w{worker},{'yes' if says_yes else 'no'}")
    return "\n".join([*lines, ""])


def picture_archive(names):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as files:
        for number, name in enumerate(names):
            with files.open(name, "w") as file:
                Image.new("RGB", (40 + number, 30), "red").save(file, "JPEG")
    return archive.getvalue()
