"""The demo of a lab: three simulated raters grade every picture, and a meeting is still to settle the rest."""

from functools import partial
from random import Random

from crowdweb.accounts.models import User
from crowdweb.accounts.projects.models import Project
from crowdweb.collecting import controls
from crowdweb.collecting.workers import simulation
from crowdweb.imports import additions
from crowdweb.server.demo import files, subjects
from crowdweb.server.demo.canvas import draw
from crowdweb.server.demo.from_pictures import run_jobs
from crowdweb.synsets.editing import creation
from crowdweb.synsets.models import Synset
from crowdweb.votes.choices import Edit

NAME = "Demo of a lab (simulated raters)"
DESCRIPTION = (
    "Three simulated raters graded every drawn glass. Votes → Agreement has the figures for a paper, and "
    "Review → Meeting the pictures on which they differ."
)
_GRADES = ("nearly empty", "low", "high", "nearly full")
_PICTURES = 60
#: How much fuller than it is each rater takes a glass to be, and how unsteady they all are.
_LEANINGS, _NOISE = (0, 0.02, -0.07), 0.05


def fill(project: Project, admin: User) -> None:
    offered = [Edit(id=None, name=name) for name in _GRADES]
    synset = creation.create(project, "glasses", "How full is the glass?", offered, user=admin)
    Synset.objects.filter(pk=synset.pk).update(ordered=True)
    chance = Random(2)
    levels = {f"table-{1 + number % 10}/{7000 + number}.jpg": chance.random() for number in range(_PICTURES)}
    pictures = {key: draw(partial(subjects.glass, level=level), chance, 4) for key, level in levels.items()}
    additions.add_pictures(synset, files.zip_of(pictures, "drawn-glasses.zip"), user=admin)
    run_jobs(project)
    collection = controls.start(
        [Synset.objects.visible().get(pk=synset.pk)],
        user=admin,
        instructions="Each grade is a quarter of the glass's height.",
        votes_per_image=len(_LEANINGS),
    )
    run_jobs(project)
    seen = [
        {key: _grade(level + chance.gauss(leaning, _NOISE)) for key, level in levels.items()}
        for leaning in _LEANINGS
    ]
    simulation.run_workers(collection, seen, [1] * len(seen), lambda: run_jobs(project))


def _grade(level: float) -> str:
    return _GRADES[min(max(int(level * len(_GRADES)), 0), len(_GRADES) - 1)]
