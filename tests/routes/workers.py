from crowdweb.review.workers import previews
from tests.routes.table import Route, of_synset


def of_worker(world):
    return [world.synset.pk, world.worker.pk]


def of_preview(world):
    return [*of_worker(world), previews.start(world.synset, world.worker, True, user=None).pk]


ROUTES = [
    Route("workers", "viewer", of_synset),
    Route("workers", "viewer", of_synset, query=lambda w: {"format": "csv"}),
    Route("worker", "viewer", of_worker),
    Route("worker-previews", "expert", of_worker, "post"),
    Route("worker-preview", "viewer", of_preview),
    Route("worker-exclude", "expert", of_worker, "post"),
    Route("worker-mark", "expert", of_worker, "post"),
    Route("api:worker", "expert", of_worker, "patch", lambda w: {"model": True}),
    Route("worker-restore", "expert", of_worker, "post"),
    Route("api:workers", "viewer", of_synset),
    Route("api:exclusions", "viewer", of_synset),
    Route("api:worker", "viewer", of_worker),
    Route("api:worker-differences", "viewer", of_worker),
    Route("api:worker-synsets", "viewer", of_worker),
    Route("api:worker-preview", "expert", of_worker, "post"),
    Route("api:worker-exclusion", "expert", of_worker, "post"),
    Route("api:worker-exclusion", "expert", of_worker, "delete"),
]
