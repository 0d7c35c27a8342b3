"""The readers' questions can be answered on the upload page, and what Crowdweb writes comes back as it was."""

import csv
import io

import pytest
from django.urls import reverse

from tests.factories import drain, to_csv
from tests.web.importing import counted, done, file, submit, upload, zipped

HEADER = "image,worker,label\n"
#: A file, and the votes that its question's first answer imports.
ASKED = {
    "no_vote": (HEADER + "a,1,cat\na,2,NA\na,3,null\n", {("a", "1"): "cat"}),
    "answers": (HEADER + "a,1,cat\na,2,cat.\n", {("a", "1"): "cat", ("a", "2"): "cat"}),
    "rejected": ("image,worker,label,status\na,1,cat,approved\na,2,dog,spam\n", {("a", "1"): "cat"}),
    "match_by": (
        HEADER + "aaaa0000-a.jpg,1,cat\nbbbb0000-a.jpg,2,dog\n",
        {("a.jpg", "1"): "cat", ("a.jpg", "2"): "dog"},
    ),
    "image": (
        "image,worker,label,x,y\na,1,cat,0,0\na,1,dog,5,5\n",
        {("a|0|0", "1"): "cat", ("a|5|5", "1"): "dog"},
    ),
    "raters": ("image,ann,bob,sky,sea\na,cat,cat,dull,dull\n", {("a", "ann"): "cat", ("a", "bob"): "cat"}),
    "synset_per_file": (
        zipped({"north.csv": HEADER + "a,1,cat\n", "south.csv": HEADER + "a,2,cat\n"}),
        {("a", "1"): "cat", ("a", "2"): "cat"},
    ),
}


@pytest.mark.parametrize("field", ASKED)
def test_a_question_is_answered_on_the_page(project, admin, web, field):
    content, votes = ASKED[field]
    page = web(admin).post(reverse("upload", args=[project.pk]), {"file": [file(content)]}, follow=True)
    asked = page.context["form"].asked
    assert asked.name == field
    submit(submit(page, **{field: asked.field.choices[0][0]}), "import")
    (synset,) = project.synsets.visible()
    assert counted(project, synset.name) == votes


def test_a_file_for_each_rater_is_one_synset(project):
    files = {f"pets_{who}.csv": f"{HEADER}a,{who},cat\n" for who in ("ann", "bob")}
    done(upload(project, zipped(files), "all.zip"))
    assert counted(project, "pets") == {("a", "ann"): "cat", ("a", "bob"): "cat"}


def test_a_batch_of_images_that_need_votes_comes_back_to_the_same_images(project, admin, api):
    keys, client = ["-Xy3.jpg", "'-Xy3.jpg", "=1+1", "@home"], api(admin)
    votes = [{"image": key, "worker": "+1 555", "label": "NA", "synset": "-pets"} for key in keys]
    assert client.post(reverse("api:new-votes", args=[project.pk]), votes).status_code == 202
    drain()
    address = reverse("api:needs-votes", args=[project.synsets.get().pk])
    batch = list(csv.DictReader(io.StringIO(client.get(address).getvalue().decode())))
    assert all(row["image"].startswith("'") for row in batch)
    header = [*(f"Input.{name}" for name in batch[0]), "WorkerId", "Answer.pet"]
    done(upload(project, to_csv([(*row.values(), "w", "cat") for row in batch], header), "results.csv"))
    said = {"+1 555": "NA", "w": "cat"}
    assert counted(project, "-pets") == {(key, who): label for key in keys for who, label in said.items()}
