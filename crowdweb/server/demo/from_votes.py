"""The demo's first project: a file of simulated votes, imported as any other is."""

import csv
import io
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from random import Random

from django.core.management import call_command

from aggregation import simulation
from crowdweb.accounts.models import User
from crowdweb.accounts.projects.models import Project
from crowdweb.server.demo import files, subjects
from crowdweb.server.demo.canvas import Canvas, draw

NAME = "Demo (simulated votes)"
DESCRIPTION = (
    "The votes here are simulated and the pictures are drawn by a program. Start with mouse: "
    "many of its simulated workers took the word in its other sense."
)
BYSTANDERS = (subjects.house, subjects.tree, subjects.mug, subjects.flower, subjects.fish)


@dataclass(frozen=True)
class Story:
    name: str
    definition: str
    crowd: simulation.Simulation
    #: What to draw for each kind of image.
    subjects: Mapping[str, Sequence[Callable[[Canvas], None]]]


def stories() -> list[Story]:
    return [
        Story(
            "mouse",
            "A hand-held device that moves a computer's pointer. Not the animal.",
            simulation.confusing(images=300, workers=30, true=0.25, look_alikes=0.3, confused=0.6),
            {
                "true": [subjects.computer_mouse],
                "look-alike": [subjects.animal_mouse],
                "easy negative": BYSTANDERS,
            },
        ),
        Story(
            "horseshoe",
            "A U-shaped iron plate that is nailed to a horse's hoof. Not other things of that shape.",
            simulation.confusing(
                images=180, workers=24, true=0.3, look_alikes=0, limit_cases=0.2, confused=0
            ),
            {
                "true": [subjects.horseshoe],
                "limit case": [subjects.necklace, subjects.magnet],
                "easy negative": BYSTANDERS,
            },
        ),
        Story(
            "sailboat",
            "A boat that is driven by the wind in its sails.",
            simulation.turncoat(images=260, workload=130, turncoats=0.4),
            {"true": [subjects.sailboat], "easy negative": [subjects.steamer, *BYSTANDERS]},
        ),
    ]


def fill(project: Project, admin: User) -> None:
    told = stories()
    with tempfile.TemporaryDirectory() as folder:
        votes, pictures = Path(folder, "simulated-votes.csv"), Path(folder, "drawn-pictures.zip")
        votes.write_bytes(_votes(told))
        pictures.write_bytes(files.zip_of(_pictures(told)).read())
        call_command("import_votes", votes, pictures, project=str(project.pk), stdout=io.StringIO())
    for story in told:
        project.synsets.filter(key=story.name).update(definition=story.definition)


def _votes(told: list[Story]) -> bytes:
    text = io.StringIO()
    table = csv.writer(text)
    table.writerow(["synset", "image", "worker", "label", "time", "seconds"])
    for number, story in enumerate(told):
        votes = story.crowd.votes
        assert votes.time is not None and votes.seconds is not None
        for row in range(len(votes)):
            table.writerow(
                [
                    story.name,
                    image_key(number, votes.image[row]),
                    f"sim-{100 * number + votes.worker[row] + 101}",
                    votes.choices[votes.choice[row]],
                    datetime.fromtimestamp(votes.time[row], UTC).isoformat(),
                    votes.seconds[row],
                ]
            )
    return text.getvalue().encode()


def _pictures(told: list[Story]) -> dict[str, bytes]:
    chance = Random(0)
    return {
        image_key(number, row): draw(chance.choice(story.subjects[kind]), chance, tilt=14)
        for number, story in enumerate(told)
        for row, kind in enumerate(story.crowd.kind)
    }


def image_key(story: int, row: int) -> str:
    return f"{1000 * (story + 1) + row}.jpg"
