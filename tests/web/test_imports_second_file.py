"""What happens when a file meets what earlier files brought."""

import pytest
from django.urls import reverse

from crowdweb.synsets.models import Choice
from tests.factories import drain, to_csv
from tests.readers import layouts
from tests.web.importing import counted, done, file, pick, refused, submit, undo, upload, zipped

CATS = [(f"{n}.jpg", worker, "YN"[n % 2]) for n in range(6) for worker in ("ann", "bob")]
DOGS = [(image, worker, "NY"[label == "N"]) for image, worker, label in CATS]


@pytest.fixture
def send(client, admin, project):
    """Upload files on the page, and give the first preview."""
    client.force_login(admin)

    def post(files, **fields):
        sent = [file(data, name) for name, data in files.items()]
        return client.post(reverse("upload", args=[project.pk]), {"file": sent, **fields}, follow=True)

    return post


def sizes(project):
    return {synset.name: synset.current.vote_count for synset in project.synsets.visible()}


def test_a_typed_name_is_not_copied_to_the_next_file(send, project):
    submit(send({"a.csv": to_csv(CATS), "b.csv": to_csv(DOGS)}), "import", synset="cat")
    assert sizes(project) == {"cat": 12, "b": 12}


@pytest.mark.parametrize(
    ("answer", "outcome"), [("Make a new", {"votes": 12, "votes (2)": 12}), ("Add", {"votes": 12})]
)
def test_the_page_asks_before_two_files_of_one_name_merge(send, project, answer, outcome):
    done(upload(project, to_csv(CATS)))
    page = send({"votes.csv": to_csv(DOGS)})
    assert "changes 12 stored votes" in page.text
    assert "--on" not in page.text
    submit(pick(page, answer), "import")
    assert sizes(project) == outcome


def test_a_file_that_meets_its_namesake_only_in_the_job_returns_to_its_preview(send, client, project):
    page = send({"votes.csv": to_csv(DOGS)})
    done(upload(project, to_csv(CATS)))
    submit(page, "import")
    assert counted(project, "votes")["0.jpg", "ann"] == "Y"
    assert "Needs an answer" in client.get(reverse("imports", args=[project.pk])).text
    page = client.get(project.imports.earliest("pk").get_absolute_url(), follow=True)
    submit(pick(page, "Make a new"), "import")
    assert sizes(project) == {"votes": 12, "votes (2)": 12}


def test_a_second_file_of_one_name_overwrites_no_votes_unless_told_to(project):
    done(upload(project, to_csv(CATS)))
    before = counted(project, "votes")
    assert (
        "changes 12 stored votes" in (error := refused(upload(project, to_csv(DOGS)))) and "on_merge" in error
    )
    assert counted(project, "votes") == before
    assert done(upload(project, to_csv(DOGS), on_merge="merge")).report["votes"]["updated"] == 12


def test_two_files_of_one_name_in_one_upload_are_asked_about(project):
    both = zipped({"cats/votes.csv": to_csv(CATS), "dogs/votes.csv": to_csv(DOGS)})
    assert "on_merge" in refused(upload(project, both, "all.zip"))
    done(upload(project, both, "all.zip", on_merge="apart"))
    assert sizes(project) == {"votes": 12, "votes (2)": 12}


def test_a_longer_export_in_the_same_upload_joins_its_start(send, project):
    submit(send({"monday.csv": to_csv(CATS[:8]), "friday.csv": to_csv(CATS)}), "import")
    assert sizes(project) == {"monday": 12}


def test_a_longer_export_finds_the_synset_that_was_given_a_name(project):
    done(upload(project, to_csv(CATS[:8]), "monday.csv", synset="cat"))
    assert done(upload(project, to_csv(CATS), "friday.csv")).report["votes"]["new"] == 4
    done(upload(project, to_csv(DOGS), "other.csv"))
    assert sizes(project) == {"cat": 12, "other": 12}


def test_visitors_are_not_doubled_by_a_later_zooniverse_export(project):
    for name, images in (("x", "a"), ("y", "ab")):
        rows = layouts.zooniverse([(image, f"not-logged-in-{name}", "yes") for image in images])
        done(upload(project, layouts.as_csv(rows), f"{name}.csv"))
    assert (sizes(project), project.workers.count()) == ({"Pets": 2}, 1)


def test_a_truth_file_may_use_the_names_from_before_the_preview(project):
    done(upload(project, to_csv(DOGS), "dog.csv"))
    done(upload(project, to_csv(CATS), "n01.csv", synset="cat", answers={"Y": "yes", "N": "no"}))
    truth = to_csv([("n01", "0.jpg", "Y"), ("n01", "1.jpg", "no")], ("synset", "image", "label"))
    report = done(upload(project, truth, "truth.csv", "truth")).report
    assert (report["labels"]["read"], report["synsets"][0]["name"]) == (2, "cat")


def test_renamed_answers_are_not_carried_to_another_file_on_the_page(send, project):
    done(upload(project, to_csv(CATS), "cat.csv", answers={"Y": "cat"}))
    assert dict(send({"dog.csv": to_csv(DOGS)}).context["found"]["labels"]) == {"N": 6, "Y": 6}


@pytest.mark.parametrize("mapping", [{}, {"on_remembered": "use"}])
def test_renamed_answers_are_never_carried_to_another_data_set(project, mapping):
    rows = [(image, worker, int(label == "Y")) for image, worker, label in CATS]
    done(upload(project, to_csv(rows), "pets.csv", answers={"0": "cat", "1": "dog"}))
    done(
        upload(project, to_csv([(f"scan-{image}", *rest) for image, *rest in rows]), "tumour.csv", **mapping)
    )
    assert set(counted(project, "tumour").values()) == {"0", "1"}


def test_a_later_file_of_the_same_synset_means_the_same_by_its_answers(project):
    done(upload(project, to_csv(CATS[:8]), "monday.csv", synset="cat", answers={"Y": "yes", "N": "no"}))
    report = done(upload(project, to_csv(CATS), "friday.csv")).report
    assert set(counted(project).values()) == {"yes", "no"} and report["votes"]["updated"] == 0


def test_remembered_columns_are_used_only_when_asked(project):
    header = ("image", "worker", "label", "who")
    done(upload(project, to_csv([(*row, "x" + row[1]) for row in CATS], header), "cat.csv", worker="who"))
    dogs = to_csv([(*row, "x" + row[1]) for row in DOGS], header)
    assert "on_remembered" in refused(upload(project, dogs, "dog.csv"))
    done(upload(project, dogs, "dog.csv", on_remembered="use"))
    assert {worker for _, worker in counted(project, "dog")} == {"xann", "xbob"}


def test_the_preview_counts_by_the_synsets_choices(send, project):
    done(upload(project, to_csv([*CATS, ("9.jpg", "ann", "eh"), ("9.jpg", "bob", "yep")]), synset="cat"))
    Choice.objects.filter(answer="eh").update(ignored=True)
    Choice.objects.filter(answer="yep").update(merged_into=Choice.objects.get(answer="y"))
    page = submit(send({"more.csv": to_csv([("7.jpg", "cy", "eh"), ("8.jpg", "cy", "yep")])}), synset="cat")
    found = page.context["found"]
    assert (found["votes"], found["labels"], found["skipped"]) == (1, [["Y", 1]], {"ignored choice": 1})
    submit(page, "import")
    assert {vote: label for vote, label in counted(project).items() if vote[1] == "cy"} == {
        ("8.jpg", "cy"): "Y"
    }


def test_undoing_erases_no_rule_and_another_file_of_that_name_is_asked_about(project):
    source = done(upload(project, to_csv(CATS)))
    Choice.objects.filter(answer="y").update(name="cat")
    project.synsets.get().exclusions.create(worker=project.workers.get(key="ann"))
    undo(source)
    assert not project.synsets.visible().exists()
    assert "has kept its" in refused(upload(project, to_csv(DOGS)))
    done(upload(project, to_csv(CATS)))
    expected = {
        (image, worker): {"Y": "cat"}.get(label, label) for image, worker, label in CATS if worker == "bob"
    }
    assert counted(project, "votes") == expected


def test_a_table_of_labels_obeys_its_mapping_or_refuses_it(project):
    done(upload(project, to_csv(CATS)))
    truth = to_csv([("0.jpg", "Y")], ("foto", "wahr"))
    assert (
        done(upload(project, truth, kind="truth", image="foto", label="wahr")).report["labels"]["read"] == 1
    )
    assert "worker that was stated" in refused(upload(project, truth, kind="truth", worker="foto"))
    assert "sheet that was stated" in refused(upload(project, truth, kind="definitions", sheet="a"))


def test_a_refused_file_looks_refused_and_names_no_flag(send, client, project):
    page = send({"a.csv": "image,worker,label,time\na,b,c,2024-01-01\nd,e,f,soon\n"})
    listed = client.get(reverse("imports", args=[project.pk])).text
    assert ">Refused<" in listed
    assert "not a time" in page.text and "--time" not in page.text + listed


def test_a_question_shows_each_reading(send, project):
    page = send({"a.csv": "image,ann,bob\na,-1,1\nb,0,-1\nc,1,0\n"})
    assert "4 votes on 3 images by 2 workers" in page.text and "6 votes on 3 images" in page.text
    submit(submit(page, no_vote='"-1"'), "import")
    assert sizes(project) == {"a": 4}


def test_people_with_one_name_in_their_own_files(send, project):
    page = send(
        {
            f"{who}.csv": to_csv([(i, "1", a) for i, w, a in rows if w == "ann"])
            for who, rows in (("cy", CATS), ("dee", DOGS))
        }
    )
    submit(submit(page, worker_per_file="true"), "import", synset="cat")
    drain()
    assert {worker for _, worker in counted(project)} == {"cy", "dee"}


def test_the_jobs_pages_name_no_flag(client, admin, project):
    source = upload(project, "image,worker,label,time\na,ann,cat,soon\n")
    assert "--time" in refused(source)
    client.force_login(admin)
    for url in (reverse("jobs", args=[project.pk]), source.job.get_absolute_url()):
        page = client.get(url).text
        assert "which is not a time" in page and "--time" not in page


def test_choices_that_are_bare_numbers_are_offered_names(send, project):
    assert "What do the numbers mean?" not in send({"a.csv": to_csv(CATS)}).text
    page = send({"cat.csv": to_csv([(image, worker, int(label == "Y")) for image, worker, label in CATS])})
    assert "What do the numbers mean?" in page.text
    names = {
        name.name: ("no", "yes")[int(answer)] for answer, _, name, _ in page.context["form"].answer_rows()
    }
    submit(page, "import", **names)
    assert counted(project) == {
        (image, worker): {"Y": "yes", "N": "no"}[label] for image, worker, label in CATS
    }
