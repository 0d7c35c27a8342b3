from django.core.files.base import ContentFile

from crowdweb.collecting import planner
from crowdweb.collecting.models import Collection, new_stamp
from crowdweb.collecting.workers import leases
from crowdweb.synsets.models import Image, Picture
from tests.photos import picture
from tests.routes.table import WORKER, Route, of_project

SETTINGS = {"max_votes": 100, "confidence": 99.99, "practice": 0}


def of_synset(world):
    """With a picture for every image."""
    file = ContentFile(picture(1), name="picture.png")
    shown = Picture.objects.create(project=world.project, file=file, thumbnail=file, width=32, height=24)
    Image.objects.update(picture=shown)
    return [world.synset.pk]


def part_of(world):
    return world.collection.parts.create(synset_id=of_synset(world)[0])


def of_collection(world):
    return [part_of(world).collection_id]


def of_part(world):
    return [*of_collection(world), world.synset.pk]


def of_participant(world):
    return [world.collection.participants.get().pk]


def of_link(world):
    Collection.objects.update(confidence=1 - 1e-12, stamp=new_stamp())
    planner.plan(part_of(world))
    return [world.collection.link]


def task_of(world):
    return leases.next_tasks(world.collection.participants.get()).tasks[0].pk


def of_example(world):
    example = part_of(world).examples.create(image=world.image, choice=world.synset.choices.first())
    return [world.collection.link, example.pk]


ROUTES = [
    Route("collections", "admin", of_synset),
    Route("collection-new", "admin", of_synset),
    Route("collection-new", "admin", of_synset, "post", lambda w: SETTINGS),
    Route("collection-estimate", "admin", of_synset, "post", lambda w: SETTINGS),
    Route("collection", "admin", of_collection),
    Route("collection-settings", "admin", of_collection),
    Route("collection-settings", "admin", of_collection, "post", lambda w: SETTINGS),
    Route("collection-change", "admin", of_collection, "post", lambda w: {"state": "paused"}),
    Route("collection-link", "admin", of_collection, "post"),
    Route("collection-withdraw", "admin", of_collection, "post"),
    Route("collection-erase", "admin", of_collection, "post"),
    Route("collection-instructions", "admin", of_part),
    Route("collection-instructions", "admin", of_part, "post", lambda w: {"instructions": "Look closely."}),
    Route("collection-preview", "admin", of_part),
    Route("participant-block", "admin", of_participant, "post"),
    Route("participant-unblock", "admin", of_participant, "post"),
    Route("participant-exclude", "admin", of_participant, "post"),
    Route("participant-restore", "admin", of_participant, "post"),
    Route("participant-erase", "admin", of_participant, "post"),
    Route("api:project-collections", "admin", of_project),
    Route("api:collections", "admin", of_synset),
    Route("api:collections", "admin", of_synset, "post"),
    Route("api:collection", "admin", of_collection),
    Route("api:collection", "admin", of_collection, "patch", lambda w: {"budget": 10}),
    Route("api:collection", "admin", of_collection, "delete"),
    Route("api:collection-link", "admin", of_collection, "post"),
    Route("api:participants", "admin", of_collection),
    Route("api:participants", "admin", of_collection, query=lambda w: {"format": "csv"}),
    Route("api:participant", "admin", of_participant, "patch", lambda w: {"blocked": True}),
    Route("api:participant-erase", "admin", of_participant, "post"),
    Route("collect", "anonymous", lambda w: [w.collection.link]),
    Route("api:collect-join", "anonymous", lambda w: [w.collection.link], "post"),
    Route("api:collect-next", WORKER, of_link, leases=True),
    Route("api:collect-answers", WORKER, of_link, "post", lambda w: [{"task": task_of(w), "label": "yes"}]),
    Route("api:collect-answers", WORKER, of_link),
    Route("api:task-picture", WORKER, lambda w: [*of_link(w), task_of(w)]),
    Route("api:example-picture", WORKER, of_example),
]
