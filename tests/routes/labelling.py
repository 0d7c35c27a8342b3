from crowdweb.experts.answers import answers_by_name
from crowdweb.experts.labelling import keys
from tests import factories
from tests.routes.table import Route, of_synset


def after_first_round(world):
    yes = answers_by_name(world.synset)["yes"]
    keys.label(world.synset, world.expert, [(key.image_id, yes) for key in world.synset.key_images.all()])
    factories.drain()
    return of_synset(world)


def one_confirmed(world):
    return {"choice": world.synset.current.choices[0]["id"], "image": world.image.pk}


ROUTES = [
    Route("label", "expert", of_synset),
    Route("label", "expert", of_synset, "post", lambda w: {"image": w.image.pk, "answer": "ambiguous"}),
    Route("next-round", "expert", of_synset, "post"),
    Route("round-outcome", "viewer", of_synset),
    Route("round-outcome", "expert", of_synset, "post"),
    Route("confirm", "expert", of_synset),
    Route("confirm", "expert", of_synset, "post", one_confirmed),
    Route("label-again", "expert", of_synset),
    Route("label-again", "expert", of_synset, "post", lambda w: {"image": w.image.pk, "answer": "no-choice"}),
    Route("definition", "expert", of_synset, "post", lambda w: {"definition": "a small feline"}),
    Route("api:key-images", "viewer", of_synset),
    Route("api:expert-labels", "viewer", of_synset),
    Route(
        "api:expert-labels", "expert", of_synset, "post", lambda w: [{"image": w.image.key, "label": "no"}]
    ),
    Route("api:rounds", "viewer", of_synset),
    Route("api:rounds", "expert", after_first_round, "post"),
]
