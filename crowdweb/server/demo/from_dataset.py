"""A demo project: a labelled data set whose wrong labels wait to be found."""

import io
import zipfile
from random import Random

import numpy as np
from django.core.files.base import ContentFile

from crowdweb.accounts.models import User
from crowdweb.accounts.projects.models import Project
from crowdweb.imports import uploads
from crowdweb.imports.models import Kind
from crowdweb.server.demo import outlines
from crowdweb.server.demo.canvas import Canvas
from crowdweb.server.demo.from_pictures import CHOICES, run_jobs

NAME = "Demo from a labelled data set (simulated errors)"
DESCRIPTION = (
    "It began as class folders of drawn pictures, with train and test splits. The program put some pictures into the "
    "wrong folder, and a few into both splits. Review them, and get the data set back corrected."
)
_PICTURES, _WRONG, _TWINS = 200, 0.1, 4


def fill(project: Project, admin: User) -> None:
    chance, names = Random(2), list(CHOICES)
    pictures: dict[str, bytes] = {}
    for number in range(_PICTURES):
        place = chance.randrange(len(names))
        CHOICES[names[place]][0](canvas := Canvas(chance))
        # The choices come in pairs that are easy to mix up.
        given, split = place ^ (chance.random() < _WRONG), "test" if number % 5 == 4 else "train"
        pictures[f"{split}/{names[given]}/{number}.jpg"] = picture = canvas.jpeg(tilt=25)
        if number < _TWINS:
            pictures[f"test/{names[place ^ (number == 0)]}/{_PICTURES + number}.jpg"] = picture
    archive, features = io.BytesIO(), io.BytesIO()
    with zipfile.ZipFile(archive, "w") as files:
        for path, picture in pictures.items():
            files.writestr(zipfile.ZipInfo(path), picture)
    np.savez(features, image=list(pictures), features=list(map(outlines.describe, pictures.values())))
    sent = [ContentFile(archive.getvalue(), "drawings.zip"), ContentFile(features.getvalue(), "outlines.npz")]
    uploads.start(project, sent, {}, user=admin, kind=Kind.DATASET)
    run_jobs(project)
