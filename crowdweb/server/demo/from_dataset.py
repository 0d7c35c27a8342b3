"""A demo project: a labelled data set whose wrong labels wait to be found."""

from random import Random

from crowdweb.accounts.models import User
from crowdweb.accounts.projects.models import Project
from crowdweb.imports import uploads
from crowdweb.imports.models import Kind
from crowdweb.server.demo import files
from crowdweb.server.demo.canvas import draw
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
        picture = draw(CHOICES[names[place]][0], chance)
        # The choices come in pairs that are easy to mix up.
        given, split = place ^ (chance.random() < _WRONG), "test" if number % 5 == 4 else "train"
        pictures[f"{split}/{names[given]}/{number}.jpg"] = picture
        if number < _TWINS:
            pictures[f"test/{names[place ^ (number == 0)]}/{_PICTURES + number}.jpg"] = picture
    sent = [files.zip_of(pictures, "drawings.zip"), files.features_of(pictures)]
    uploads.start(project, sent, {}, user=admin, kind=Kind.DATASET)
    run_jobs(project)
