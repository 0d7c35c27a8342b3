"""The demo's second project: from pictures alone, through simulated workers, to a training set."""

import time
from collections.abc import Mapping
from random import Random

from django.db import transaction

from crowdweb.accounts.models import User
from crowdweb.accounts.projects.models import Project
from crowdweb.collecting import controls
from crowdweb.collecting.workers import simulation
from crowdweb.core.jobs import runner
from crowdweb.core.jobs.models import PENDING
from crowdweb.core.jobs.sweep import sweep
from crowdweb.experts.audits import judgements, samples
from crowdweb.imports import additions
from crowdweb.releases import lifecycle
from crowdweb.releases.datasets import plans, recipes
from crowdweb.releases.models import Release
from crowdweb.server.demo import files, subjects
from crowdweb.server.demo.canvas import draw
from crowdweb.synsets.editing import creation
from crowdweb.synsets.features import vector_files
from crowdweb.synsets.features.models import Kind
from crowdweb.synsets.models import Synset
from crowdweb.votes.choices import Edit

NAME = "Demo from pictures (simulated workers)"
DESCRIPTION = (
    "It began with drawn pictures and no votes. Simulated workers voted through the collection's link, which is open "
    "for you too. The release was judged against what the program drew, and made into a training set."
)
CHOICES = {
    "computer mouse": (subjects.computer_mouse, "The device, not the animal."),
    "mouse": (subjects.animal_mouse, "The animal."),
    "horseshoe": (subjects.horseshoe, "Iron, with holes for the nails."),
    "magnet": (subjects.magnet, "Bent like a horseshoe, with bare ends."),
    "sailboat": (subjects.sailboat, "A boat that the wind drives."),
    "steamer": (subjects.steamer, "A boat with a funnel."),
}
_PICTURES, _VOTES, _JUDGED = 300, 240, 100
_ACCURACIES = (0.95, 0.9, 0.9, 0.85, 0.8, 0.6)


def fill(project: Project, admin: User) -> None:
    offered: list[Edit] = [
        {"id": None, "name": name, "definition": text} for name, (_, text) in CHOICES.items()
    ]
    synset = creation.create(project, "things", "What does the picture show?", offered, user=admin)
    truth = add_pictures(synset, admin)
    collection = controls.start(
        [Synset.objects.visible().get(pk=synset.pk)],
        user=admin,
        instructions="Pick the thing that each picture shows.",
        budget=3 * _PICTURES,
    )
    run_jobs(project)
    simulation.run_workers(collection, truth, _ACCURACIES, lambda: run_jobs(project), votes=_VOTES)

    release = lifecycle.start(project, "first", "Simulated votes, and simulated judgements.", user=admin)
    run_jobs(project)
    release.refresh_from_db()
    _judge(release, truth, admin)
    plans.start(recipes.describe(release), user=admin)
    run_jobs(project)


def add_pictures(synset: Synset, admin: User, count: int = _PICTURES) -> dict[str, str]:
    """Of the synset's choices, with their features. Gives what each shows."""
    chance, project = Random(1), synset.project
    truth = {f"{5000 + number}.jpg": chance.choice(synset.current.choice_names) for number in range(count)}
    pictures = {key: draw(CHOICES[name][0], chance) for key, name in truth.items()}
    additions.add_pictures(synset, files.zip_of(pictures), user=admin)
    run_jobs(project)
    vector_files.start(project, files.features_of(pictures), Kind.FEATURES, user=admin)
    run_jobs(project)
    return truth


def simulated_judge() -> User:
    """An account that nobody can sign in to, so that the history does not credit a person."""
    return User.objects.get_or_create(username="simulated-judge", defaults={"is_active": False})[0]


def _judge(release: Release, truth: Mapping[str, str], admin: User) -> None:
    judge = simulated_judge()
    audit, choices = samples.start(release, _JUDGED, user=admin), release.parts.get().choices
    with transaction.atomic():
        judgements.judge(
            audit, judge, {drawn.pk: str(choices.index(truth[drawn.key])) for drawn in audit.sample.all()}
        )


def run_jobs(project: Project) -> None:
    """The server has no Celery worker yet, unless it shares Redis with others."""
    while pending := list(
        project.jobs.filter(status__in=PENDING).order_by("pk").values_list("pk", flat=True)
    ):
        if not any(map(runner.execute, pending)):
            sweep()
            time.sleep(0.1)
