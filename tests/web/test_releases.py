import hashlib
import io
import json
import zipfile

import PIL.Image
import pytest
from django.core.files.base import ContentFile
from django.db import OperationalError, connection
from django.test.utils import CaptureQueriesContext
from django.urls import reverse
from django.utils.html import escape

from crowdweb.core.jobs import queueing
from crowdweb.core.jobs.models import Job
from crowdweb.imports import undo_job, uploads
from crowdweb.releases import cards, comparisons, lifecycle
from crowdweb.releases.models import Part, Release, ReleasedPicture
from crowdweb.runs import scheduler
from crowdweb.runs.models import Run
from crowdweb.synsets.models import Arrays, Snapshot
from tests import factories
from tests.factories import images_of
from tests.releasing import agreed, freeze, give_picture, overrule, queries, rows_of, unzip, walk

HOSTILE = "<script>alert(1)</script>'$(x)\""


def fetch(client, project, extension, name="v1"):
    return client.get(
        reverse("api:project-labels", args=[project.pk]), {"release": name, "format": extension}
    )


def compared(new, old):
    comparison = comparisons.start(new, old.pk, user=None)
    factories.drain()
    comparison.refresh_from_db()
    return comparison


def test_a_release_shows_once_whole_and_its_checksums_are_its_downloads(project, synset, api, expert):
    client, address = api(expert), reverse("api:releases", args=[project.pk])
    agreed(project, {"a": "pug"}, "dog")
    accepted = client.post(address, {"name": "v1"})
    assert accepted.status_code == 202
    assert walk(client, address) == []
    assert fetch(client, project, "csv").status_code == 404
    assert client.get(reverse("api:release", args=[accepted.json()["release"]])).status_code == 404
    assert client.post(address, {"name": "v1"}).status_code == 400

    factories.drain()
    (release,) = walk(client, address)
    assert (release["synsets"], release["labels"]) == (2, synset.current.image_count + 1)
    for extension, field in (("csv", "checksum"), ("jsonl", "jsonl_checksum")):
        content = fetch(client, project, extension).getvalue()
        assert hashlib.sha256(content).hexdigest() == release[field]
        today = client.get(reverse("api:project-labels", args=[project.pk]), {"format": extension})
        assert content == today.getvalue()
    assert (
        hashlib.sha256(unzip(fetch(client, project, "zip"))["labels.csv"]).hexdigest() == release["checksum"]
    )
    assert "already a release" in client.post(address, {"name": "v1"}).json()["detail"]


def test_the_bytes_behind_a_checksum_are_fixed_for_good(project, api, expert):
    synset = factories.import_rows(
        project, [("é", "a", "yes"), ("é", "b", "yes"), ("é", "c", "no"), ("b", "a", "no")]
    )
    scheduler.choose(synset, factories.run(synset, "majority"))
    overrule(synset, expert, {"b": "yes"})
    freeze(project, allow_stale=True)
    assert fetch(api(expert), project, "csv").getvalue().decode() == (
        "synset,image,label,probability,source,majority,votes,tie,ambiguous,disputed,stale,synset_key,unvoted,vote_tied\r\n"
        "cat,b,yes,,expert,no,1,false,false,false,false,cat,false,false\r\n"
        "cat,é,yes,0.666667,run,yes,3,false,false,false,true,cat,false,false\r\n"
    )
    assert fetch(api(expert), project, "jsonl").getvalue().decode() == (
        '{"synset":"cat","image":"b","label":"yes","probability":null,"source":"expert","majority":"no","votes":1,'
        '"tie":false,"ambiguous":false,"disputed":false,"stale":false,"probabilities":null,"synset_key":"cat","unvoted":false,"vote_tied":false}\n'
        '{"synset":"cat","image":"\\u00e9","label":"yes","probability":0.666667,"source":"run","majority":"yes",'
        '"votes":3,"tie":false,"ambiguous":false,"disputed":false,"stale":true,'
        '"probabilities":{"no":0.333333,"yes":0.666667},"synset_key":"cat","unvoted":false,"vote_tied":false}\n'
    )


def test_many_choices_are_frozen_exactly_and_briefly(project, api, viewer):
    rows = [(f"{i}", f"w{w}", f"c{(i + (w == i % 7)) % 300}") for i in range(300) for w in range(3)]
    factories.import_rows(project, rows)
    release, client = freeze(project), api(viewer)
    content = fetch(client, project, "jsonl").getvalue()
    assert hashlib.sha256(content).hexdigest() == release.jsonl_sha256
    today = walk(client, reverse("api:project-labels", args=[project.pk]))
    assert [json.loads(line) for line in content.splitlines()] == today
    assert release.parts.get().arrays.size("cells") <= 10 * 300


def test_a_release_and_the_downloads_take_no_query_for_each_synset(project, api, viewer):
    client, counts = api(viewer), []
    for synsets in (3, 9):
        rows = [(f"s{n}", key, w, "yes") for n in range(synsets) for key in "ab" for w in "xy"]
        factories.import_text(project, factories.to_csv(rows, ("synset", "image", "worker", "label")))
        with CaptureQueriesContext(connection) as captured:
            name = freeze(project, f"v{synsets}").name
            for query in ({"format": "csv"}, {"format": "zip"}, {}):
                for which in ({}, {"release": name}):
                    client.get(reverse("api:project-labels", args=[project.pk]), query | which).getvalue()
            client.get(reverse("api:project-needs-votes", args=[project.pk]), {"min_votes": 9}).getvalue()
        counts.append(sum('core_job" SET' not in query["sql"] for query in captured))
    assert counts[0] == counts[1]


def test_the_card_names_collections_among_the_sources(project, api, admin):
    synset = factories.import_rows(project, [("a", "x", "yes"), ("a", "y", "no")])
    give_picture(project, "a")
    opened = api(admin).post(f"/api/v1/synsets/{synset.pk}/collections/", {})
    assert opened.status_code == 201, opened.json()
    assert [source["kind"] for source in freeze(project).card["sources"]] == ["votes", "collection"]


def test_a_release_never_changes(project, api, web, expert):
    synset, client = agreed(project, {"a": "yes", "b": "no", "c": "no"}), api(expert)
    give_picture(project, "a")
    release = freeze(project)
    of_synset = f"{reverse('api:labels', args=[synset.pk])}?release=v1&limit=2"

    def everything():
        card = client.get(reverse("api:release-card", args=[release.pk]))
        return [fetch(client, project, kind).getvalue() for kind in ("csv", "jsonl", "zip")], card.getvalue()

    before, pages = everything(), walk(client, of_synset)
    assert [row["label"] for row in pages] == ["yes", "no", "no"]
    assert "cat/train/yes/1-a.png" in unzip(fetch(client, project, "zip"))

    overrule(synset, expert, {"a": "no"})
    agreed(project, {"d": "maybe"})
    give_picture(project, "a", "red")
    give_picture(project, "b")
    project.synsets.update(name="renamed", snapshot=None)
    type(project).objects.update(name="renamed", description="new")
    Run.objects.all().delete()
    Snapshot.objects.all().delete()
    images_of(project).delete()
    Job.objects.exclude(kind="import").delete()
    Arrays.objects.exclude(pk__in=Part.objects.values("arrays")).delete()
    assert walk(client, of_synset) == pages
    project.synsets.all().delete()
    assert everything() == before
    assert web(expert).get(release.get_absolute_url()).status_code == 200


def test_a_release_keeps_its_pictures_when_their_import_is_undone(project, api, web, viewer):
    agreed(project, {"a.png": "yes"})
    upload = io.BytesIO()
    with zipfile.ZipFile(upload, "w") as archive:
        for name, colour in (("a.png", "teal"), ("unused.png", "red")):
            with archive.open(name, "w") as file:
                PIL.Image.new("RGB", (8, 8), colour).save(file, "png")
    source = uploads.start(project, ContentFile(upload.getvalue(), name="pictures.zip"), {}, user=None)
    factories.drain()
    freeze(project)
    before = unzip(fetch(api(viewer), project, "zip"))
    assert "cat/train/yes/1-a.png" in before

    source.refresh_from_db()
    undo_job.start(source, user=None)
    factories.drain()
    assert images_of(project).get().picture is None
    assert unzip(fetch(api(viewer), project, "zip")) == before
    assert web(viewer).get(reverse("thumbnail", args=[project.pictures.get().pk])).getvalue()


def test_the_card_tells_where_the_labels_came_from(project, synset, api, web, expert):
    project.description = "The votes are simulated."
    project.save()
    client = api(expert)
    run = factories.run(synset, "sens-spec", max_iter=7)
    scheduler.choose(synset, run)
    audit = client.post(reverse("api:audits", args=[synset.pk]), {"run": run.pk})
    assert audit.status_code == 201
    overrule(synset, expert, {images_of(project).earliest("pk").key: "yes"})
    release = freeze(project, allow_stale=True)

    card = json.loads(client.get(reverse("api:release-card", args=[release.pk])).getvalue())
    assert card == json.loads(unzip(fetch(client, project, "zip"))["card.json"])
    assert card["description"] == "The votes are simulated."
    assert [source["sha256"] for source in card["sources"]] == [project.imports.get().uploads.get().sha256]
    assert [(used["method"], used["parameters"]["max_iter"]) for used in card["methods"]] == [
        ("sens-spec", 7)
    ]
    counts = card["counts"]
    assert (counts["stale"], counts["by_expert"], counts["audited"]) == (1, 1, 0)
    assert counts["votes"] == synset.current.vote_count
    (report,) = card["synsets"][0]["audits"]
    assert (report["id"], report["of_released_run"], report["complete"]) == (audit.json()["id"], True, False)
    page = web(expert).get(release.get_absolute_url()).text
    assert "The votes are simulated." in page and "Unfinished: 0 of" in page and "max_iter 7" in page


def test_the_card_has_a_complete_audit_and_says_whether_it_is_of_the_released_run(
    project, synset, crowd, api, web, expert
):
    client, truth = api(expert), factories.truth_of(crowd)
    scheduler.choose(synset, synset.runs.get())
    audit = client.post(reverse("api:audits", args=[synset.pk]), {}).json()["id"]
    sample = walk(client, reverse("api:audit-sample", args=[audit]))
    client.post(
        reverse("api:audit-marks", args=[audit]),
        [{"image": row["image"], "label": truth[row["image"]]} for row in sample],
    )
    report = client.get(reverse("api:audit", args=[audit])).json()
    assert report["complete"]
    same = freeze(project)
    scheduler.choose(synset, factories.run(synset, "majority"))
    other = freeze(project, "v2")
    for release, audited in ((same, 1), (other, 0)):
        assert release.card["counts"]["audited"] == audited
        page = web(expert).get(release.get_absolute_url()).text
        assert (escape(report["sentence"]) in page) == ("are false positives" in page) == bool(audited)
        assert "superseded" not in page

    # As 1.0.0 froze it, had the run seen five more images on which it overturns the majority.
    part = same.parts.get()
    (frozen,) = part.card["audits"]
    del frozen["known"]
    frozen["cells"][1]["images"] += 5
    frozen["cells"][1]["known"] += 5
    frozen |= {"verdict": "better", "sentence": "It was told."}
    part.save()
    (right,) = client.get(reverse("api:release", args=[same.pk])).json()["superseded_audits"]
    assert (right["frozen_verdict"], right["verdict"]) == ("better", report["verdict"])
    assert right["gain"] == report["gain"]
    page = web(expert).get(same.get_absolute_url()).text
    assert "is superseded" in page and escape(right["sentence"]) in page and "It was told" not in page
    assert b"It was told" in client.get(reverse("api:release-card", args=[same.pk])).getvalue()


@pytest.mark.parametrize("fault", [ValueError, OperationalError, "cancel"])
def test_an_interrupted_release_leaves_nothing_and_frees_its_name(project, web, viewer, monkeypatch, fault):
    for name in ("cat", "dog", "owl"):
        agreed(project, {"a": "yes"}, name)
    give_picture(project, "a")
    arrays, of_synset = Arrays.objects.count(), cards.of_synset

    def break_at_dog(final, rows):
        if final.synset.name == "dog":
            if fault != "cancel":
                raise fault
            queueing.cancel(release.job)
        return of_synset(final, rows)

    with monkeypatch.context() as patch:
        patch.setattr(cards, "of_synset", break_at_dog)
        patch.setattr("django.db.connection.close_if_unusable_or_obsolete", lambda: None)
        release = lifecycle.start(project, "v1", user=None)
        factories.drain()
    assert (Release.objects.visible().count(), Part.objects.count(), Arrays.objects.count()) == (0, 0, arrays)
    assert not ReleasedPicture.objects.exists()
    reason = {ValueError: "(ValueError)", OperationalError: "Gave up after 3", "cancel": "Cancelled."}[fault]
    assert reason in Job.objects.get(pk=release.job_id).error
    page = reverse("releases", args=[project.pk])
    assert ("was not frozen" in web(viewer).get(page).text) == (fault != "cancel")
    assert freeze(project).parts.count() == 3
    assert "was not frozen" not in web(viewer).get(page).text


def test_a_release_that_was_killed_starts_afresh(project):
    agreed(project, {"a": "yes"})
    release = freeze(project)
    Release.objects.update(frozen=None)
    Job.objects.filter(pk=release.job_id).update(status="queued")
    factories.drain()
    assert (Release.objects.visible().get().csv_sha256, Part.objects.count()) == (release.csv_sha256, 1)


def test_bad_releases_are_refused(project, api, expert):
    client, address = api(expert), reverse("api:releases", args=[project.pk])
    assert "no labels" in client.post(address, {"name": "v1"}).json()["detail"]
    synset = agreed(project, {"a": "yes"})
    for name in ("", " ", "a\nb", "a\0", "x" * 101, ["v1"], None):
        assert client.post(address, {"name": name}).status_code == 400
    freeze(project)
    later = agreed(project, {"a": "yes"}, "dog")
    assert client.get(reverse("api:labels", args=[later.pk]), {"release": "v1"}).status_code == 404
    assert client.get(reverse("api:labels", args=[synset.pk]), {"release": "v1", "run": 1}).status_code == 400


def test_a_comparison_finds_what_was_changed_added_and_removed(project, api, web, viewer, expert, outsider):
    cat = agreed(project, {"a": "yes", "b": "no", "c": "no"})
    scheduler.choose(cat, factories.run(cat, "majority"))
    agreed(project, {"a": "yes"}, "same")
    gone = agreed(project, {"g": "yes"}, "gone")
    picture = give_picture(project, "b")
    old = freeze(project)
    overrule(cat, expert, {"b": "yes"})
    agreed(project, {"0": "maybe"})
    agreed(project, {"n": "no"}, "new")
    project.synsets.filter(pk=gone.pk).update(snapshot=None)
    project.synsets.filter(pk=cat.pk).update(name="feline")
    new, client = freeze(project, "v2"), api(viewer)

    address = reverse("api:release-comparisons", args=[new.pk])
    accepted = client.post(address, {"old": old.pk}).json()
    changes = reverse("api:release-changes", args=[accepted["comparison"]])
    assert client.get(changes).status_code == 400
    factories.drain()
    assert client.post(address, {"old": old.pk}).json() == accepted
    found = [
        (c["synset"], c["image"], c["change"], c["old"], c["new"]) for c in walk(client, f"{changes}?limit=1")
    ]
    assert found == [
        ("feline", "b", "changed", "no", "yes"),
        ("feline", "0", "added", None, "maybe"),
        ("new", "n", "added", None, "no"),
        ("gone", "g", "removed", "yes", None),
    ]
    summary = client.get(reverse("api:release-comparison", args=[accepted["comparison"]])).json()
    assert [summary[name] for name in ("synsets", "changed", "added", "removed")] == [3, 1, 2, 1]

    from_older = web(viewer).post(reverse("release-compare", args=[old.pk]), {"old": new.pk})
    assert from_older.url == reverse("release-comparison", args=[accepted["comparison"]])

    back = compared(old, new)
    assert (back.changed, back.added, back.removed) == (1, 1, 2)
    query = {"synset": back.differences.get(key="cat").pk}
    thumbnail = reverse("thumbnail", args=[picture.pk])
    assert thumbnail in web(viewer).get(back.get_absolute_url(), query | {"kind": "changed"}).text
    removed = web(viewer).get(back.get_absolute_url(), query | {"kind": "removed"}).text
    assert "was maybe" in removed and thumbnail not in removed

    elsewhere = outsider.memberships.get().project
    agreed(elsewhere, {"secret": "yes"})
    for other in (new, freeze(elsewhere)):
        assert client.post(address, {"old": other.pk}).status_code == 400


def pages_of(project, synset, comparison):
    return [
        reverse("export", args=[synset.pk]),
        f"{reverse('export', args=[synset.pk])}?release={comparison.new.name}",
        reverse("project-export", args=[project.pk]),
        reverse("releases", args=[project.pk]),
        comparison.new.get_absolute_url(),
        comparison.get_absolute_url(),
        f"{comparison.get_absolute_url()}?synset={comparison.differences.earliest('pk').pk}",
    ]


def test_queries_do_not_grow_with_the_data(project, web, expert):
    client, counts = web(expert), []
    for size in (2, 8):
        synset = agreed(project, {"a": "yes", "b": "no"}, f"first {size}")
        old = freeze(project, f"old{size}")
        agreed(project, {f"{i}": "yes" for i in range(size * 10)}, f"first {size}")
        overrule(synset, expert, {"a": "no"})
        for number in range(size):
            agreed(project, {"a": "yes"}, f"{size} {number}")
        comparison = compared(freeze(project, f"new{size}"), old)
        counts.append([queries(client, page) for page in pages_of(project, synset, comparison)])
    assert counts[0] == counts[1]


def test_hostile_text_stays_text(project, api, web, expert):
    project.name = project.description = HOSTILE
    project.save()
    synset = agreed(project, {HOSTILE: HOSTILE, "b": "no"}, HOSTILE)
    project.imports.update(name=HOSTILE)
    old = freeze(project)
    overrule(synset, expert, {HOSTILE: "no"})
    agreed(project, {"a": "no"}, "dog")
    client = web(expert)
    client.post(reverse("releases", args=[project.pk]), {"name": HOSTILE, "notes": HOSTILE})
    factories.drain()
    for address in pages_of(project, synset, compared(project.releases.get(name=HOSTILE), old)):
        page = client.get(address)
        assert "&lt;script&gt;" in page.text and "<script>alert" not in page.text
        assert not set("'$\"<") & set(page.context.get("api_url") or "")
    download = fetch(api(expert), project, "csv", HOSTILE)
    assert download["Content-Disposition"].count('"') == 2
    assert rows_of(download.getvalue())[0]["synset"] == HOSTILE
