"""A demo project of pictures, the choices' names, and one expert who has labelled two rounds."""

from crowdweb.accounts.models import User
from crowdweb.accounts.projects.models import Project
from crowdweb.experts.answers import resolve_answers
from crowdweb.experts.labelling import keys, solo
from crowdweb.server.demo.from_pictures import add_pictures, run_jobs, simulated_judge
from crowdweb.synsets.editing import creation
from crowdweb.synsets.models import Synset
from crowdweb.votes import choices

NAME = "Demo with no crowd (simulated expert)"
DESCRIPTION = (
    "Drawn pictures, four names and no votes. A simulated expert labelled two rounds, and the model sorted the rest by "
    "their outlines. Go on labelling. Reading the names takes a download: under Images, Features, embed the pictures."
)
_CHOICES = "horseshoe\nmagnet\nsailboat\nsteamer"
_PICTURES, _ROUNDS = 200, 2


def fill(project: Project, admin: User) -> None:
    synset = creation.create(
        project, "shapes", "What does the picture show?", choices.parse(_CHOICES), user=admin
    )
    truth = add_pictures(synset, admin, _PICTURES)
    synset = Synset.objects.visible().get(pk=synset.pk)
    for _ in range(_ROUNDS):
        solo.add_round(synset)
        asked = keys.listed(synset).filter(mark=None).values_list("image__key", flat=True)
        keys.label(synset, simulated_judge(), resolve_answers(synset, [(key, truth[key]) for key in asked]))
        run_jobs(project)
