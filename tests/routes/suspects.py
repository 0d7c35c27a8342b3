from crowdweb.runs.labels import final_run
from tests.routes.table import Route, of_synset
from tests.web.test_checking import imported


def of_dataset(world):
    world.checked = imported(world.project)
    return [world.checked.pk]


def accepting(world):
    return {"probability": 0.9, "run": final_run(world.checked).pk}


ROUTES = [
    Route("suspects", "viewer", of_dataset),
    Route("suspects-accept", "expert", of_dataset, "post", accepting),
    Route("api:suspects", "viewer", of_synset),
]
