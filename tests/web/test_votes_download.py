import pytest
from django.urls import reverse

from crowdweb.accounts.projects.models import Project
from crowdweb.runs.labels import FinalLabels
from crowdweb.runs.refreshing import changes
from crowdweb.synsets.models import Worker
from crowdweb.votes import exclusions
from tests.factories import drain, import_rows, to_csv
from tests.web.importing import counted, done, upload

HEADER = ("image", "worker", "label", "status", "assignment", "time")
ROWS = [
    ("1", "a", "yes", "approved", "A1", "2024-03-02T10:00:00.25Z"),
    ("1", "a", "no", "approved", "A2", "2024-03-01T10:00:00Z"),
    ("1", "b", "yep", "submitted", "A3", ""),
    ("2", "b", "no", "submitted", "A4", ""),
    ("2", "c", "skip", "submitted", "A5", ""),
    ("2", "banned", "yes", "submitted", "A6", ""),
    ('3, "x"\ny', "c", "no", "submitted", "A7", ""),
]


@pytest.fixture
def cat(project):
    """With a vote left out for each reason."""
    done(upload(project, to_csv(ROWS, HEADER), synset="cat"))
    done(upload(project, to_csv([("2", "b", "no", "rejected", "A4", "")], HEADER), synset="cat"))
    synset = project.synsets.get()
    synset.choices.filter(name="yep").update(merged_into=synset.choices.get(name="yes"))
    synset.choices.filter(name="skip").update(ignored=True)
    exclusions.start(synset, Worker.objects.get(key="banned"), True, user=None)
    changes.recount(synset, user=None)
    drain()
    return synset


def pages(client, address):
    while address:
        reply = client.get(address).json()
        yield reply["results"]
        address = reply["next"]


def imported_again(client, project):
    reply = client.get(reverse("api:new-votes", args=[project.pk]), {"format": "csv"})
    again = Project.objects.create(name="Again")
    done(upload(again, b"".join(reply.streaming_content)))
    return again


@pytest.mark.parametrize("limit", [1, 2, 200])
def test_pages_are_full_and_hold_the_votes_that_count(project, cat, viewer, api, limit):
    import_rows(project, [("1", "a", "no"), ("2", "a", "no")], "dog")
    found = list(pages(api(viewer), reverse("api:new-votes", args=[project.pk]) + f"?limit={limit}"))
    assert all(len(page) == limit for page in found[:-1])
    assert [(v["synset"], v["image"], v["worker"], v["label"]) for page in found for v in page] == [
        (name, *pair, label) for name in ("cat", "dog") for pair, label in counted(project, name).items()
    ]
    assert found[0][0]["time"] == "2024-03-02T10:00:00.250000+00:00"


def test_all_says_why_a_vote_is_left_out(cat, viewer, api):
    found = pages(api(viewer), reverse("api:synset-votes", args=[cat.pk]) + "?all=true&limit=3")
    reasons = [vote["left_out"] for page in found for vote in page]
    assert reasons == ["", "repeat", "", "revised", "ignored answer", "excluded worker", "", "rejected"]


def test_the_table_imports_again_to_the_same_votes(project, cat, viewer, api):
    import_rows(project, [("-abc", "@bob", "+"), ("=1+1", "'quoted", "-1")], "=odd")
    again = imported_again(api(viewer), project)
    for name in ("cat", "=odd"):
        assert counted(again, name) == counted(project, name)


def test_the_table_imports_again_to_the_same_labels(project, synset, viewer, api):
    again = imported_again(api(viewer), project).synsets.visible().get()
    before, after = (
        [row for chunk in FinalLabels(s).chunks() for row in chunk.records()] for s in (synset, again)
    )
    assert [row | {"run": None} for row in after] == [row | {"run": None} for row in before]


def test_each_synset_gives_its_own_address_for_a_shared_key(project, viewer, api):
    for name in ("cat", "dog"):
        rows = [("1", "a", "yes", f"https://example.org/{name}.jpg")]
        done(upload(project, to_csv(rows, ("image", "worker", "label", "picture")), synset=name))
    (found,) = pages(api(viewer), reverse("api:new-votes", args=[project.pk]))
    assert [vote["picture"] for vote in found] == [
        f"https://example.org/{name}.jpg" for name in ("cat", "dog")
    ]


def test_synsets_of_one_name_stay_apart(project, cat, viewer, api):
    import_rows(project, [("1", "a", "no")], "dog")
    project.synsets.update(name="pet")
    assert {synset.key for synset in imported_again(api(viewer), project).synsets.all()} == {"cat", "dog"}
