"""Other people's real exports, through each way in, where this machine has them."""

import io
import json

import pytest
from django.core.management import call_command
from django.urls import reverse

from aggregation import InputError
from tests.factories import drain
from tests.support import SHARED, needs_shared
from tests.web.importing import file, holdings, submit

pytestmark = needs_shared

#: The question to pick if it is asked, and the votes, images, workers and choices that then count.
EXPORTS = {
    "mturk-single.csv": (None, 51, 17, 11, 3),
    "mturk-categories.csv": (None, 300, 100, 78, 7),
    # 42 of its slots are empty. Taken for one more image, they would make 1,690 votes on 563.
    "mturk-grid.csv": (None, 1686, 562, 9, 2),
    "mturk-slots-resaved.csv": (None, 2418, 723, 36, 3),
    "mturk-slots-mixed.csv": (None, 490, 100, 17, 2),
    "mturk-checkboxes.csv": (None, 1152, 384, 33, 2),
    "mturk-radio.csv": ("isGoodPoem", 414, 138, 56, 2),
    "mturk-rejected.csv": ("isRhyming", 454, 286, 117, 2),
    "mturk-task-answers.csv": ("answer_confidence", 120, 40, 3, 5),
    "mturk-command-line.tsv": ("stance_group", 1800, 100, 84, 4),
    "appen.csv": ("selected_answer", 60, 3, 24, 1),
    "toloka.tsv": (None, 187, 46, 64, 4),
    "zooniverse.csv": (None, 90, 30, 4, 2),
    "label-studio.json": ("gender", 1, 1, 1, 1),
}
REFUSALS = {
    "mturk-boxes.csv": "bounding box",
    "mturk-shifted.csv": "SubmitTime",
    "toloka-no-workers.csv": "no worker column",
    "sagemaker-output.manifest": "consolidated labels",
}


@pytest.fixture(params=["page", "api", "command"])
def load(request, project, admin, web, api):
    """`load(path, question)` imports a file, and gives the refusal's text if there is one."""

    def page(path, question):
        sent = {"file": file(path.read_bytes(), path.name)}
        shown = web(admin).post(reverse("upload", args=[project.pk]), sent, follow=True)
        if question and (asked := shown.context["found"].get("question")):
            named = (name for name in asked["candidates"] if question in name)
            picked = min(named, key=len) if asked["field"] == "question" else asked["candidates"][0]
            shown = submit(shown, **{asked["field"]: json.dumps(picked)})
        if not shown.context["clear"]:
            shown.client.post(reverse("import-discard", args=[shown.context["source"].pk]))
            return shown.text
        submit(shown, "import")
        return project.imports.latest("pk").job.error

    def route(path, question):
        sent = {"file": file(path.read_bytes(), path.name), "mapping": json.dumps({"question": question})}
        job = (
            api(admin).post(reverse("api:imports", args=[project.pk]), sent, format="multipart").json()["job"]
        )
        drain()
        return project.jobs.get(pk=job).error

    def command(path, question):
        try:
            call_command("import_votes", path, project="Animals", question=question, stdout=io.StringIO())
        except InputError as error:
            return str(error)
        return ""

    return {"page": page, "api": route, "command": command}[request.param]


@pytest.mark.parametrize("name", EXPORTS)
def test_an_export_gives_its_counts(project, load, name):
    question, *expected = EXPORTS[name]
    assert not load(SHARED / "exports" / name, question)
    snapshots = [synset.current for synset in project.synsets.visible()]
    assert expected == [
        sum(snapshot.vote_count for snapshot in snapshots),
        sum(snapshot.image_count for snapshot in snapshots),
        len({key for snapshot in snapshots for key in snapshot.arrays.read("worker_keys")}),
        len({choice for snapshot in snapshots for choice in snapshot.choice_names}),
    ]


@pytest.mark.parametrize("name", REFUSALS)
def test_what_holds_no_votes_is_refused_with_the_cause(project, load, name):
    before = holdings(project)
    assert REFUSALS[name] in load(SHARED / "exports" / name, None)
    assert holdings(project) == before
