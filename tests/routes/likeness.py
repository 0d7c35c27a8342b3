import numpy as np

from crowdweb.review.likeness import tasks
from crowdweb.review.likeness.models import Likeness
from crowdweb.synsets.models import Arrays
from tests.routes.table import Route, of_synset


def of_mapped(world):
    ids = np.array([world.image.pk, 10**9, 10**9 + 1])
    arrays = Arrays.store(world.project.pk, tasks.arrays_of(ids, np.eye(3), lambda *_: None))
    Likeness.objects.update_or_create(synset=world.synset, defaults={"arrays": arrays})
    return [world.synset.pk]


ROUTES = [
    Route("similar", "viewer", lambda w: [*of_mapped(w), w.image.pk]),
    Route("duplicates", "viewer", of_mapped),
    Route("outliers", "viewer", of_mapped),
    Route("map", "viewer", of_synset),
    Route("map", "viewer", of_mapped),
    Route("map-dots", "viewer", of_mapped),
    Route(
        "map-label", "expert", of_mapped, "post", lambda w: {"answer": "ambiguous", "count": 1, "layout": "0"}
    ),
    Route("api:similar", "viewer", of_mapped, query=lambda w: {"image": w.image.key}),
    Route("api:duplicates", "viewer", of_mapped),
    Route("api:outliers", "viewer", of_synset),
]
