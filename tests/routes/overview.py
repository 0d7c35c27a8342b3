from tests.routes.table import Route, of_project, of_synset

ROUTES = [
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
