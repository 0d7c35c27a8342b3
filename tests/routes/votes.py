from tests.routes.table import Route, of_project, of_synset

ROUTES = [
    Route("api:synset-votes", "viewer", of_synset),
    Route("api:new-votes", "viewer", of_project),
]
