from tests.routes.table import Route, of_project, of_synset


def of_choice(world):
    return [world.synset.pk, world.synset.choices.get(name="yes").pk]


ROUTES = [
    Route("split-choice", "admin", of_choice),
    Route("split-choice", "admin", of_choice, "post", lambda w: {"parts": "tabby\nsiamese"}),
    Route("api:split-choice", "admin", of_choice, "post", lambda w: [{"name": "tabby"}, {"name": "siamese"}]),
    Route("api:synset-votes", "viewer", of_synset),
    Route("api:new-votes", "viewer", of_project),
]
