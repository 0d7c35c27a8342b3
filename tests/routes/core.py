from tests.routes.table import Route, of_run, of_synset

ROUTES = [
    Route("api:schema", "anonymous"),
    Route("api:docs", "anonymous"),
    Route("picture", "viewer", lambda w: [w.picture.pk]),
    Route("thumbnail", "viewer", lambda w: [w.picture.pk]),
    Route("api:picture", "viewer", lambda w: [w.picture.pk]),
    Route("api:synsets", "outsider"),
    Route("api:synsets", "viewer", query=lambda w: {"project": w.project.pk}),
    Route("api:synset", "viewer", of_synset),
    Route("api:synset", "expert", of_synset, "patch", lambda w: {"definition": "a small feline"}),
    Route("api:methods", "outsider"),
    Route("api:runs", "viewer", of_synset),
    Route("api:runs", "expert", of_synset, "post", lambda w: {"method": "tag"}),
    Route("api:run", "viewer", of_run),
    Route("api:run-repeat", "expert", of_run, "post"),
    Route("api:disagreements", "viewer", of_run),
    Route("api:run-workers", "viewer", of_run),
]
