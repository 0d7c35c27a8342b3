from crowdweb.experts import experts
from crowdweb.experts.answers import Answer
from crowdweb.experts.models import Mark
from crowdweb.review import overrules
from tests.routes.table import Route, of_run, of_synset


def two_runs(world):
    return [world.run.pk, world.synset.runs.earliest("pk").pk]


def shared_action(world):
    """Only its author may undo a label, so this action has one by everybody."""
    answers = [(world.image.pk, Answer(Mark.AMBIGUOUS))]
    action = overrules.judge(world.synset, world.expert, answers)
    for user in (world.admin, world.superuser):
        experts.record(world.synset, user, answers, "review", action=action)
    return {"action": str(action)}


ROUTES = [
    Route("runs", "viewer", of_synset),
    Route("runs", "expert", of_synset, "post", lambda w: {"method": "tag", "window": "20"}),
    Route("choose-run", "expert", of_synset, "post", lambda w: {"run": w.run.pk}),
    Route("run-repeat", "expert", of_run, "post"),
    Route("disagreements", "viewer", of_synset),
    Route("compare", "viewer", of_synset),
    Route("run", "viewer", of_run),
    Route("run-methods", "viewer", of_run),
    Route("threshold", "viewer", of_run),
    Route("threshold", "expert", of_run, "post", lambda w: {"threshold": "0.7"}),
    Route("image", "viewer", lambda w: [w.synset.pk, w.image.pk]),
    Route("queue", "viewer", of_synset),
    Route("disputes", "viewer", of_synset),
    Route("meeting", "viewer", of_synset),
    Route("meeting", "expert", of_synset, "post", lambda w: {"image": w.image.pk, "answer": "ambiguous"}),
    Route("api:agreement", "viewer", of_synset),
    Route("history", "viewer", of_synset),
    Route("judge", "expert", of_synset, "post", lambda w: {"image": w.image.pk, "answer": "ambiguous"}),
    Route("undo", "expert", of_synset, "post", shared_action),
    Route("api:final-run", "viewer", of_synset),
    Route("api:final-run", "expert", of_synset, "put", lambda w: {"run": w.run.pk}),
    Route("api:run-cell", "viewer", of_run, query=lambda w: {"majority": "yes", "label": "no"}),
    Route("api:run-ties", "viewer", of_run),
    Route("api:run-accuracy", "viewer", of_run),
    Route("api:run-findings", "viewer", of_run),
    Route("api:compare", "viewer", two_runs),
    Route("api:threshold", "viewer", of_run, query=lambda w: {"threshold": 0.7}),
    Route("api:threshold", "expert", of_run, "post", lambda w: {"threshold": 0.7}),
    Route("api:queue", "viewer", of_synset),
    Route("api:image", "viewer", of_synset, query=lambda w: {"image": w.image.key}),
    Route("api:disputes", "viewer", of_synset),
    Route("api:undo", "expert", of_synset, "post", shared_action),
]
