"""The three ways in: the pages, the API and the commands."""

import csv
import errno
import io
import json
import os
import subprocess
import sys

import pytest
from django.core.files.storage import default_storage
from django.core.management import call_command
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext
from django.urls import reverse

from aggregation import InputError
from crowdweb.accounts.projects.models import Project
from crowdweb.imports import preview, uploads
from crowdweb.imports.models import Import, Upload
from crowdweb.votes.models import Vote
from tests.factories import drain, images_of, to_csv
from tests.support import ROOT
from tests.web.importing import (
    counted,
    done,
    file,
    finished,
    holdings,
    picture,
    refused,
    submit,
    upload,
    zipped,
)

CATS = to_csv(
    [("1", "w1", "yes"), ("1", "w2", "Y"), ("2", "w1", "no"), ("2", "w2", "unsure"), ("3", "w1", "")]
)
QUESTIONS = ("HITId", "AssignmentId", "WorkerId", "Input.image_url", "Answer.furry", "Answer.colour")


def two_questions(worker="w1"):
    rows = [
        ("H1", f"A{worker}", worker, "1.jpg", "yes", "red"),
        ("H2", f"B{worker}", worker, "2.jpg", "no", "blue"),
    ]
    return to_csv(rows, QUESTIONS)


@pytest.fixture
def send(project, admin, web):
    """`send(files)` uploads on the page, and gives the page that follows."""
    client = web(admin)
    return lambda *files, **data: client.post(
        reverse("upload", args=[project.pk]), {"file": files, **data}, follow=True
    )


def test_the_page_stops_at_a_preview_and_stores_no_vote(project, send):
    page = send(file(CATS, "cat.csv"))
    assert (page.context["found"]["votes"], page.context["found"]["skipped"]) == (4, {"no answer": 1})
    drain()
    assert not Vote.objects.exists() and not project.synsets.exists()
    submit(page, "import")
    submit(page, "import")
    assert len(counted(project)) == 4 and project.jobs.filter(kind="import").count() == 1


def test_answers_can_be_merged_and_ignored_for_one_file(project, send):
    page = send(file(CATS, "cat.csv"))
    fields = {
        answer: (name.name, ignore.name) for answer, _, name, ignore in page.context["form"].answer_rows()
    }
    page = submit(page, **{fields["Y"][0]: "yes", fields["unsure"][1]: "on", "synset": "tabby"})
    assert page.context["found"]["labels"] == [["no", 1], ["yes", 2]]
    submit(page, "import")
    assert sorted(counted(project, "tabby").values()) == ["no", "yes", "yes"]

    page = send(file(to_csv([("1", "w1", "Y")]), "dog.csv"))
    assert "of cat.csv" not in page.text
    submit(page, "import")
    assert counted(project, "dog") == {("1", "w1"): "Y"}


def test_the_page_asks_once_for_files_with_the_same_header(project, send):
    page = send(file(two_questions("w1"), "a.csv"), file(two_questions("w2"), "b.csv"), file(CATS, "c.csv"))
    assert "Which question" in submit(page, "import").text and not project.jobs.exists()
    page = submit(page, question=json.dumps("Answer.colour"))
    page = submit(page, "import", synset="cat", together="on")
    assert len(counted(project)) == 4 and set(counted(project).values()) == {"red", "blue"}
    assert len(counted(project, "c")) == 4 and project.imports.get().report["votes"]["read"] == 8


def test_columns_can_be_corrected(project, send):
    table = to_csv(
        [("1", "a", "w1", "yes", "x\ny"), ("1", "b", "w1", "no", "z")],
        ("image", "side", "worker", "label", "who"),
    )
    page = submit(send(file(table, "cat.csv")), image_too='"side"', worker='"who"')
    assert submit(page, "import", timezone="Mars/Olympus").status_code == 400
    submit(page, "import")
    assert counted(project) == {("1|a", "x\ny"): "yes", ("1|b", "z"): "no"}


def test_the_preview_shows_pictures_that_were_uploaded_beside_the_votes(send):
    page = send(file(CATS, "cat.csv"), file(zipped({"photos/2.png": picture(1)}), "photos.zip"))
    assert {vote["image"]: vote["src"][:11] for vote in page.context["votes"]} == {
        "1": "",
        "2": "data:image/",
    }


def test_a_file_that_joins_a_synset_by_its_name_alone_is_asked_about(project, send):
    assert not done(upload(project, CATS)).report["notes"]
    assert not done(upload(project, CATS)).report["notes"]
    dogs = to_csv([("1", "w1", "pug")])
    page = send(file(dogs))
    assert "which has votes already" in page.text
    assert "which has votes already" not in submit(page, synset="dogs").text
    assert "which has votes already" in refused(upload(project, dogs))


def test_a_question_that_gave_no_votes_can_be_changed(project, send):
    picked = {"colours": ["red", "blue"], "pet": ["cat"]}
    result = [{"from_name": q, "type": "choices", "value": {"choices": said}} for q, said in picked.items()]
    tasks = [{"data": {"image": "1.jpg"}, "annotations": [{"completed_by": 1, "result": result}]}]
    page = submit(send(file(json.dumps(tasks), "cat.json")), question='"colours"')
    assert "no votes" in page.text
    submit(submit(page, question='"pet"'), "import")
    assert list(counted(project).values()) == ["cat"]


def test_an_item_of_several_columns_is_offered_and_kept(project, send):
    header = ("WorkerId", "Input.book_id", "Input.page_id", "Input.line_id", "Answer.clear")
    rows = [("w1", *f"{n:03b}", "yes" if n % 3 else "no") for n in range(8)]
    page = send(file(to_csv(rows, header), "cat.csv"))
    assert "Input.book_id + Input.line_id + Input.page_id" in page.text
    page = submit(page, image=json.dumps(page.context["found"]["question"]["candidates"][0]))
    submit(page, "import")
    assert len(counted(project)) == 8 and ("1|0|1", "w1") in counted(project)


def test_a_refused_file_can_be_read_as_something_else_or_discarded(project, send):
    done(upload(project, CATS, "cat.csv"))
    before = holdings(project)
    page = send(file("image,label\n1,no\n", "labels.csv"))
    assert "no worker column" in page.text
    assert submit(page, kind="labels").context["found"]["true_labels"] == 1
    page.client.post(reverse("import-discard", args=[page.context["source"].pk]))
    assert holdings(project) == before and project.imports.count() == 1


def test_a_question_that_only_the_job_meets_leads_back_to_the_preview(project, admin, web):
    table = to_csv([("1", "w1", "yes", "02/03/2024 10:00")], ("image", "worker", "label", "time"))
    source = uploads.receive(project, [file(table, "cat.csv")], {}, user=admin, kind="votes")
    uploads.queue(source, user=admin, asks=True)
    drain()
    page = web(admin).get(source.get_absolute_url(), follow=True)
    assert "How are the dates written?" in page.text
    submit(submit(page, day_first="true"), "import")
    assert Vote.objects.get().time == 1709373600


def test_a_preview_reads_only_the_start_of_a_large_file(send, monkeypatch):
    monkeypatch.setattr(preview, "SAMPLE_VOTES", 10)
    page = send(file(to_csv((n, "w1", "yes") for n in range(60_000))))
    assert page.context["found"]["votes"] < 60_000 and "start of a large file" in page.text


def test_loose_pictures_are_one_import_and_show_in_the_next_preview(project, send):
    source = finished(send(file(picture(1), "1.png"), file(picture(2), "9.png")).context["source"])
    assert (source.name, source.report["pictures"]["new"]) == ("2 pictures", 2)
    page = send(file(zipped({"cat.csv": CATS, "2.png": picture(3)}), "all.zip"))
    addresses = {vote["image"]: vote["src"][:15] for vote in page.context["votes"]}
    assert addresses["1"].startswith("/pictures/") and addresses["2"] == "data:image/png;"


def test_users_text_stays_text(project, send):
    mark = "<script>alert(1)</script>"
    table = to_csv([(mark, mark, mark), ("=1+1", "-1", "")], ("image", "worker", "label"))
    page = send(file(table, "<script>.csv"))
    report = submit(page, "import", synset=mark)
    choices = reverse("choices", args=[project.synsets.get().pk])
    for address in (report.request["PATH_INFO"], reverse("imports", args=[project.pk]), choices):
        text = page.client.get(address).text
        assert "&lt;script&gt;" in text and "<script>" not in text + page.text
    skipped = page.client.get(reverse("import-skipped", args=[page.context["source"].pk])).getvalue().decode()
    assert list(csv.reader(io.StringIO(skipped)))[1][1:5] == ["3", "no answer", "'=1+1", "-1"]


def test_the_history_takes_as_many_queries_for_many_imports_as_for_one(project, admin, web):
    client, numbers = web(admin), []
    for name in "abc":
        upload(project, CATS if name != "b" else "nonsense", f"{name}.csv", user=admin)
        with CaptureQueriesContext(connection) as queries:
            assert f"{name}.csv" in client.get(reverse("imports", args=[project.pk])).text
        numbers.append(len(queries))
    assert len(set(numbers)) == 1


def test_the_upload_page_checks_the_csrf_token(project, admin):
    client = Client(enforce_csrf_checks=True)
    client.force_login(admin)
    assert client.post(reverse("upload", args=[project.pk]), {"file": file(CATS)}).status_code == 403


@pytest.fixture
def post(project, admin, api):
    client = api(admin)

    def post_file(data, route="api:imports", **fields):
        response = client.post(
            reverse(route, args=[project.pk]), {"file": file(data), **fields}, format="multipart"
        )
        drain()
        if response.status_code != 202:
            return response.json()
        return client.get(reverse("api:job", args=[response.json()["job"]])).json()

    return post_file


def test_the_api_imports_at_once_or_lists_the_candidates(project, post):
    job = post(two_questions())
    assert job["status"] == "failed" and "Answer.furry" in job["error"] and "Answer.colour" in job["error"]
    job = post(two_questions(), synset="cat", mapping='{"question": "furry"}')
    assert job["result"]["votes"] == {"read": 2, "new": 2, "updated": 0, "known": 0}
    assert "on_remembered" in post(two_questions("w2"), synset="cat")["error"]
    job = post(two_questions("w2"), synset="cat", mapping='{"on_remembered": "use"}')
    assert "mapping (question)" in job["result"]["notes"][0] and len(counted(project)) == 4
    assert post(two_questions("w3"), mapping="{}")["status"] == "failed"


def test_the_api_previews_and_keeps_nothing(project, post):
    before = holdings(project)
    assert post(CATS, "api:import-preview")["votes"] == 4
    assert post(two_questions(), "api:import-preview")["question"]["field"] == "question"
    assert holdings(project) == before and not project.imports.exists()


@pytest.mark.parametrize(
    "fields",
    [
        *(
            {"mapping": text}
            for text in ("{", "[]", '{"colour": 1}', '{"image": "\\ud800"}', "[" * 100_000, "9" * 5000)
        ),
        {"synset": "a\0"},
        {"kind": "films"},
        {"file": "no file"},
    ],
    ids=lambda fields: repr(fields)[:30],
)
def test_a_bad_request_is_refused_before_anything_is_stored(project, post, fields):
    assert post(CATS, **fields).keys() == {"detail"} and not project.imports.exists()


def test_an_upload_past_the_limit_is_refused_by_its_stated_length(
    project, admin, api, web, post, monkeypatch
):
    monkeypatch.setenv("CROWDWEB_MAX_UPLOAD_BYTES", "20")
    assert "limit of 20 bytes" in post(CATS)["detail"]
    for client, name in ((api(admin), "api:imports"), (web(admin), "upload")):
        # The body is shorter than stated, so reading it would fail the test.
        kind = "multipart/form-data; boundary=x"
        response = client.generic(
            "POST", reverse(name, args=[project.pk]), "--x", kind, CONTENT_LENGTH=str(2**40)
        )
        assert response.status_code == 400 and "CROWDWEB_MAX_UPLOAD_BYTES" in response.text
    assert not project.imports.exists()


def test_a_full_disk_refuses_the_upload_and_keeps_none_of_its_files(project, admin, web, monkeypatch):
    def save(name, content, save=default_storage.save):
        if Upload.objects.count() > 1:
            raise OSError(errno.ENOSPC, "No space left on device")
        return save(name, content)

    before, client = holdings(project), web(admin)
    client.raise_request_exception = False
    monkeypatch.setattr(default_storage, "save", save)
    response = client.post(reverse("upload", args=[project.pk]), {"file": [file(CATS), file(CATS)]})
    assert response.status_code == 507 and "no room left" in response.text
    assert holdings(project) == before and not project.imports.exists()


def test_votes_as_json_feed_a_project_and_can_be_sent_again(project, admin, api):
    client, address = api(admin), reverse("api:new-votes", args=[project.pk])
    first = {
        "image": "007",
        "worker": "w;1",
        "label": 'say "yes"',
        "assignment": "A1",
        "time": "2024-03-02T11:00:00+01:00",
    }
    second = {
        "image": "a\nb",
        "worker": "w2",
        "label": "0",
        "picture": "http://localhost/2.jpg",
        "seconds": 2.5,
    }
    for votes in ([first], [first, second], [first, second]):
        assert client.post(f"{address}?synset=cat", votes).status_code == 202
        drain()
    assert counted(project) == {("007", "w;1"): 'say "yes"', ("a\nb", "w2"): "0"}
    assert list(Vote.objects.order_by("pk").values_list("time", "seconds")) == [
        (1709373600, None),
        (None, 2.5),
    ]
    assert images_of(project).get(key="a\nb").src == "http://localhost/2.jpg"
    client.post(address, [first | {"status": "rejected", "synset": "cat"}])
    drain()
    assert len(counted(project)) == 1
    for bad in ([], {}, [first], [first | {"synset": "cat", "label": None}], [first | {"synset": "\0"}]):
        assert client.post(address, bad).status_code == 400


def command(*arguments):
    out = io.StringIO()
    call_command(*map(str, arguments), stdout=out, stderr=io.StringIO())
    return out.getvalue()


def test_the_command_waits_its_turn_behind_jobs_that_no_server_runs(project, tmp_path):
    ahead = uploads.start(project, file(CATS, "cat.csv"), {}, user=None)
    (tmp_path / "more.csv").write_text(two_questions())
    output = command("import_votes", tmp_path / "more.csv", "--project", project.pk, "--question", "furry")
    assert output.startswith("more.csv: Read 2 votes: 2 new")
    assert Import.objects.get(pk=ahead.pk).status == "done"


def test_import_images_takes_zips_folders_and_files(project, tmp_path, monkeypatch):
    done(upload(project, to_csv((n, "w1", "yes") for n in range(5))))
    (tmp_path / "photos" / "deep").mkdir(parents=True)
    files = {
        "photos/deep/0.png": picture(0),
        "photos/1": picture(1),
        "photos/2.png": picture(2),
        "3.png": picture(3),
    }
    files |= {
        "photos/list.csv": b"a,b,c",
        "4.zip": zipped({"4.png": picture(4), "list.csv": "image,label,x\n4,a,b"}),
    }
    for name, data in files.items():
        (tmp_path / name).write_bytes(data)
    monkeypatch.setenv("CROWDWEB_MAX_UPLOAD_BYTES", "2500")
    command(
        "import_images", *(tmp_path / name for name in ("photos", "3.png", "4.zip")), "--project", "Animals"
    )
    assert not images_of(project).filter(picture=None).exists() and project.imports.count() > 3
    with pytest.raises(InputError, match="no picture or ZIP"):
        command("import_images", tmp_path / "photos/list.csv", "--project", "Other")
    assert Project.objects.count() == 1


def test_the_command_works_in_a_new_home_and_refuses_with_one_line(tmp_path):
    (tmp_path / "good.csv").write_text(CATS)
    (tmp_path / "bad.csv").write_text(two_questions())
    environment = {name: value for name, value in os.environ.items() if name != "DATABASE_URL"}

    def crowdweb(name):
        arguments = [sys.executable, ROOT / "manage.py", "import_votes", tmp_path / name, "--project", "New"]
        home = {"CROWDWEB_HOME": str(tmp_path / "home")}
        return subprocess.run(arguments, env=environment | home, capture_output=True, text=True)

    bad, good = crowdweb("bad.csv"), crowdweb("good.csv")
    assert (bad.returncode, bad.stdout) == (1, "") and "Traceback" not in bad.stderr
    assert bad.stderr.splitlines()[-1].startswith("crowdweb import_votes: bad.csv: It has several questions.")
    assert good.returncode == 0 and "4 new" in good.stdout and "Created the project New" in good.stderr


def test_a_column_that_gets_the_file_refused_can_be_taken_back(project, send):
    page = submit(send(file(CATS, "cat.csv")), status='"worker"')
    assert "is not a status" in page.text
    submit(submit(page, status=""), "import")
    assert len(counted(project)) == 4


def test_other_tables_have_a_preview_and_a_report_too(project, send):
    for name in ("cat", "dog"):
        done(upload(project, CATS, synset=name))
    page = send(file("image,label\n1,no\n9,no\n", "labels.csv"), kind="labels")
    assert "Which synset is it for?" in page.text
    page = submit(page, synset='"dog"')
    assert "Image without votes" in page.text
    assert "Methods learn from them" in page.client.get(submit(page, "import").request["PATH_INFO"]).text
    page = send(file("name,definition\ndog,a canine\n", "words.csv"), kind="definitions")
    assert "a canine" in page.text
    assert "Synsets described" in page.client.get(submit(page, "import").request["PATH_INFO"]).text
    dog = project.synsets.get(name="dog")
    assert (dog.definition, dog.verdicts.count()) == ("a canine", 1)
