from crowdweb.releases.datasets import plans, recipes
from tests import factories
from tests.routes.releases import of_release, release
from tests.routes.table import Route, of_synset


def of_dataset(world):
    """Made anew for each attempt, which is rolled back."""
    dataset = plans.start(recipes.describe(release(world)), user=None)
    factories.drain()
    return [dataset.pk]


FORM = {"validation": 10, "test": 10, "seed": 0, "min_probability": 0}
ROUTES = [
    Route("training-set", "viewer", of_synset),
    Route("training-set", "expert", of_synset, "post"),
    Route("datasets", "viewer", of_release),
    Route("datasets", "expert", of_release, "post", lambda w: FORM),
    Route("dataset", "viewer", of_dataset),
    Route("dataset-delete", "admin", of_dataset, "post"),
    Route("api:datasets", "viewer", of_release),
    Route("api:datasets", "expert", of_release, "post"),
    Route("api:dataset", "viewer", of_dataset),
    Route("api:dataset", "admin", of_dataset, "delete"),
    Route("api:dataset-conflicts", "viewer", of_dataset),
    Route("api:dataset-download", "viewer", of_dataset),
]
