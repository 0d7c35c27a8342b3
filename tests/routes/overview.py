from crowdweb.votes import choices
from crowdweb.votes.forms import ChoicesForm
from tests.routes.table import Route, of_project, of_synset
from tests.web.importing import file, picture


def confirmation(world):
    return {"confirm": world.project.name}


def synset_confirmation(world):
    return {"confirm": world.synset.name}


def a_picture(world):
    return {"file": file(picture(1), "1.png")}


def one_more_choice(world):
    return {"seen": ChoicesForm(choices.listed(world.synset), [], {})["seen"].value(), "added": "maybe"}


ROUTES = [
    Route("project-delete", "admin", of_project, "post", confirmation),
    Route("api:project", "viewer", of_project),
    Route("api:project", "admin", of_project, "patch", lambda w: {"name": "Beasts"}),
    Route("api:project", "admin", of_project, "delete", query=confirmation),
    Route("home", "outsider"),
    Route("home", "outsider", method="post", data=lambda w: {"name": "Birds"}, annotators=False),
    Route("project", "viewer", of_project),
    Route("next-synset", "expert", of_project),
    Route("run-stale", "expert", of_project, "post"),
    Route("synset", "viewer", of_synset),
    Route("agreement", "viewer", of_synset),
    Route("refresh", "expert", of_synset, "post"),
    Route("api:overview", "viewer", of_project),
    Route("api:run-stale", "expert", of_project, "post"),
    Route("new-synset", "admin", of_project),
    Route("new-synset", "admin", of_project, "post", lambda w: {"name": "dog", "question": "yes-no"}),
    Route("synset-settings", "expert", of_synset),
    Route("synset-settings", "expert", of_synset, "post", lambda w: {"name": "kitten"}),
    Route("synset-delete", "admin", of_synset, "post", synset_confirmation),
    Route("images", "viewer", of_synset),
    Route("add-images", "admin", of_synset),
    Route("add-images", "admin", of_synset, "post", a_picture),
    Route("remove-images", "admin", of_synset),
    Route("remove-images", "admin", of_synset, "post", lambda w: {"image": w.image.pk}),
    Route("choices", "admin", of_synset),
    Route("choices", "admin", of_synset, "post", one_more_choice),
    Route(
        "reword",
        "admin",
        of_synset,
        "post",
        lambda w: {"choice": w.synset.choices.first().pk, "name": "tabby"},
    ),
    Route("add-choice", "admin", of_synset, "post", lambda w: {"name": "maybe"}),
    Route("api:choices", "viewer", of_synset),
    Route("api:choices", "admin", of_synset, "put", lambda w: [{"name": "maybe"}]),
    Route("api:new-synset", "admin", of_project, "post", lambda w: {"name": "dog", "choices": ["no", "yes"]}),
    Route("api:synset", "admin", of_synset, "delete", query=synset_confirmation),
    Route("api:images", "viewer", of_synset),
    Route("api:metadata", "viewer", of_synset),
    Route("api:images", "admin", of_synset, "post", a_picture, multipart=True),
    Route("api:images", "admin", of_synset, "post", lambda w: [{"image": "1", "url": "https://localhost/1"}]),
    Route("api:images", "admin", of_synset, "delete", query=lambda w: {"image": w.image.key}),
    Route("api:picture", "admin", lambda w: [w.picture.pk], "delete"),
]
