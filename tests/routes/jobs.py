from crowdweb.runs import scheduler
from tests.routes.table import Route, of_project


def started_by(name):
    return lambda world: [scheduler.start(world.synset, "tag", user=getattr(world, name)).job_id]


ROUTES = [
    Route("jobs", "admin", of_project),
    Route("job", "viewer", started_by("admin")),
    Route("job-progress", "viewer", started_by("admin")),
    Route("job-cancel", "admin", started_by("superuser"), "post"),
    Route("job-cancel", "expert", started_by("expert"), "post"),
    Route("api:jobs", "admin", of_project),
    Route("api:job", "viewer", started_by("admin")),
    Route("api:job-cancel", "admin", started_by("superuser"), "post"),
    Route("api:job-cancel", "expert", started_by("expert"), "post"),
]
