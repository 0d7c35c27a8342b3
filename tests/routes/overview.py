from tests.routes.table import Route, of_project, of_synset


def confirmation(world):
    return {"confirm": world.project.name}


ROUTES = [
    Route("project-delete", "admin", of_project, "post", confirmation),
    Route("api:project", "viewer", of_project),
    Route("api:project", "admin", of_project, "patch", lambda w: {"name": "Beasts"}),
    Route("api:project", "admin", of_project, "delete", query=confirmation),
    Route("home", "outsider"),
    Route("home", "outsider", method="post", data=lambda w: {"name": "Birds"}),
    Route("project", "viewer", of_project),
    Route("next-synset", "expert", of_project),
    Route("run-stale", "expert", of_project, "post"),
    Route("synset", "viewer", of_synset),
    Route("refresh", "expert", of_synset, "post"),
    Route("api:overview", "viewer", of_project),
    Route("api:run-stale", "expert", of_project, "post"),
]
