from crowdweb.core.jobs.models import Job
from crowdweb.synsets.features.models import Kind, VectorSet
from tests.pixels.storing import npz
from tests.routes.table import Route, of_project, of_synset


def a_file(world):
    return {"file": npz({"1.jpg": [1.0]})}


def of_stored(world):
    return [VectorSet.objects.create(project=world.project, kind=Kind.FEATURES, name="f.npz", active=True).pk]


def of_waiting(world):
    job = Job.objects.create(project=world.project, status="done", result={"clash": {"synsets": []}})
    return [VectorSet.objects.create(project=world.project, kind=Kind.FEATURES, name="f.npz", job=job).pk]


ROUTES = [
    Route("search", "expert", of_synset, "post", lambda w: {"phrase": "a cat"}),
    Route("api:searches", "expert", of_synset, "post", lambda w: {"phrase": "a cat"}),
    Route("synset-features", "viewer", of_synset),
    Route("features", "viewer", of_project),
    Route("features-embed", "admin", of_project, "post"),
    Route("features-upload", "admin", of_project, "post", a_file),
    Route("features-answer", "admin", of_waiting, "post"),
    Route("features-remove", "admin", of_stored, "post"),
    Route("api:features", "viewer", of_project),
    Route("api:features", "admin", of_project, "post", a_file, multipart=True),
    Route("api:vector-set", "admin", of_stored, "delete"),
    Route("api:predictions", "admin", of_synset, "post", a_file, multipart=True),
]
