"""A release is brought up to date before it is frozen, and can be deleted."""

import numpy as np
import pytest
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.urls import reverse

from aggregation import InputError
from aggregation.quality.agreement import agreement_report
from crowdweb.core.jobs import runner
from crowdweb.imports import undo_job, uploads
from crowdweb.releases import comparisons, lifecycle
from crowdweb.releases.datasets.models import Dataset
from crowdweb.releases.models import Release, ReleasedPicture
from crowdweb.runs import computation, scheduler
from crowdweb.runs.labels import final_run
from crowdweb.synsets.models import Arrays
from tests import factories
from tests.pixels import tiny
from tests.pixels.storing import upload_features
from tests.releasing import agreed, freeze, overrule, unzip, walk
from tests.web import test_release_audits as auditing
from tests.web.test_datasets import make

LABELS = {f"{i}.png": ("no", "yes")[i % 2] for i in range(6)}


def released(client, project, **fields):
    accepted = client.post(reverse("api:releases", args=[project.pk]), fields).json()
    factories.drain()
    return client.get(reverse("api:release", args=[accepted["release"]])).json()


@pytest.mark.parametrize("chosen", [{}, {"method": "auto", "threshold": 0.8}, {"method": "sens-spec"}])
def test_a_stale_run_is_repeated_first_unless_the_user_says_otherwise(project, api, web, expert, chosen):
    synset, client = agreed(project, LABELS), api(expert)
    if chosen:
        scheduler.choose(synset, factories.run(synset, **chosen))
    before = final_run(synset)
    overrule(synset, expert, {"0.png": "yes"})
    assert "will be run first" in web(expert).get(reverse("releases", args=[project.pk])).text
    assert released(client, project, name="as it is", allow_stale=True)["stale"] == 1
    assert final_run(synset) == before

    release = released(client, project, name="fresh")
    after = final_run(synset)
    assert (after.method, after.parameters, after.chosen) == (before.method, before.parameters, bool(chosen))
    assert (release["stale"], after.stale, after.expert_count) == (0, False, 1)
    address = reverse("api:labels", args=[synset.pk])
    assert walk(client, f"{address}?release=fresh") == walk(client, address)
    assert web(expert).get(after.get_absolute_url()).status_code == 200
    assert "allow_stale" not in web(expert).get(reverse("releases", args=[project.pk])).text
    released(client, project, name="again")
    assert final_run(synset) == after


def test_votes_that_are_not_yet_counted_or_run_are_in_the_release(project, api, admin):
    agreed(project, LABELS)
    vote = {"synset": "cat", "image": "late", "worker": "a", "label": "yes"}
    assert api(admin).post(f"/api/v1/projects/{project.pk}/votes/", [vote]).status_code < 300
    release = lifecycle.start(project, "v1", user=None)
    for job in project.jobs.filter(status="queued").exclude(kind="refresh").order_by("pk"):
        runner.execute(job.pk)
    release.refresh_from_db()
    assert (release.label_count, release.stale_count, release.card["counts"]["by_run"]) == (7, 0, 7)


def test_a_label_given_during_the_run_leaves_no_stale_release_and_a_failed_run_none(
    project, expert, monkeypatch
):
    synset, compute = agreed(project, LABELS), computation.compute
    overrule(synset, expert, {"0.png": "yes"})
    monkeypatch.setattr(
        computation, "compute", lambda *a: overrule(synset, expert, {"1.png": "no"}) or compute(*a)
    )
    assert freeze(project).stale_count == 0

    def refuse(*_):
        raise InputError("No room.")

    monkeypatch.setattr(computation, "compute", refuse)
    with pytest.raises(AssertionError, match=r"cat could not be brought up to date\. No room"):
        freeze(project, "v2")


@pytest.mark.parametrize(("method", "said"), [("auto", True), ("majority", False)])
def test_the_paragraph_credits_features_only_to_a_method_that_reads_them(project, api, expert, method, said):
    synset = agreed(project, LABELS)
    upload_features(project, {key: [n] for n, key in enumerate(LABELS)})
    scheduler.choose(synset, factories.run(synset, method))
    paragraph = released(api(expert), project, name="v1")["paragraph"]
    assert f"the method “{method}”" in paragraph and ("also given features" in paragraph) == said


@pytest.mark.parametrize(
    ("method", "parameters", "named"),
    [("auto", {}, ""), ("majority", {}, ""), ("sens-spec", {"threshold": 0.8}, " (threshold 0.8)")],
)
@pytest.mark.parametrize("stale", [False, True])
def test_each_sentence_of_the_paragraph_is_true_of_its_run(
    project, synset, crowd, api, admin, expert, method, parameters, named, stale
):
    api(admin).post(f"/api/v1/synsets/{synset.pk}/images/", [{"image": "no vote"}], format="json")
    factories.drain()
    overrule(synset, expert, {"img001": "yes", "no vote": "no"})
    run = factories.run(synset, method, **parameters)
    scheduler.choose(synset, run)
    if stale:
        overrule(synset, expert, {"img002": "yes"})
    votes = crowd.votes
    counts = np.zeros((len(votes.images), 2), dtype=int)
    np.add.at(counts, (votes.image, votes.choice), 1)
    split = counts.min(axis=1) > 0
    settled = sum(split[votes.images.index(key)] for key in ["img001", "img002"][: 1 + stale])

    def shown(name, form):
        value, low, high = (format(number, form) for number in agreement_report(votes)[name].values())
        return f"{value} (95% CI {low} to {high})"

    assert released(api(expert), project, name="v1", allow_stale=True)["paragraph"].split(". ") == [
        f"{project} (release v1) has 121 labels in 1 synset, from {counts.sum():,} votes by 12 workers",
        f"On the 120 images with two or more votes, by 12 raters, pairwise agreement was {shown('pairwise', '.1%')}, "
        f"Krippendorff's alpha {shown('alpha', '.2f')} and Fleiss' kappa {shown('fleiss', '.2f')}",
        *[
            f"The votes differed on {split.sum()} images, of which an expert label settled {settled}; "
            "the figures are those of the votes alone"
        ]
        * bool(settled),
        f"Votes were aggregated with the method “{method}”{named} of Crowdweb {run.library_version}, "
        f"and an expert gave {2 + stale} labels",
        *["In 1 synset, the votes, features or expert labels changed after the method had run"] * stale,
        "1 label rests on no vote",
        "The error rate has not been measured.",
    ]


def test_deleting_a_release_takes_what_only_it_kept(project, api, web, admin):
    def upload(*keys):
        files = {key: tiny.picture(int(key[0])) for key in keys}
        source = uploads.start(project, ContentFile(tiny.zipped(files), name="p.zip"), {}, user=None)
        factories.drain()
        source.refresh_from_db()
        return source

    def undo(source):
        undo_job.start(source, user=None)
        factories.drain()

    def stored():
        assert [name for name in files if default_storage.exists(name)] == [
            name for picture in project.pictures.order_by("path") for name in names_of(picture)
        ]
        return sorted(project.pictures.values_list("path", flat=True))

    def names_of(picture):
        return [picture.file.name, picture.thumbnail.name]

    agreed(project, LABELS)
    only_first, both, _ = upload("0.png"), upload("1.png"), upload("2.png")
    files = [name for picture in project.pictures.order_by("path") for name in names_of(picture)]
    client, first = api(admin), freeze(project)
    undo(only_first)
    second = freeze(project, "v2")
    undo(both)
    address = f"{reverse('api:project-labels', args=[project.pk])}?format=zip&release=v2"
    before = unzip(client.get(address))
    dataset, _ = make(client, first, splits={"train": 1})
    auditing.start(client, first, 6)
    comparisons.start(second, first.pk, user=None)
    factories.drain()
    arrays = [first.parts.get().arrays_id, first.audits.get().arrays_id, first.datasets.get().arrays_id]
    assert stored() == ["0.png", "1.png", "2.png"]

    once, twice = (client.delete(reverse("api:release", args=[first.pk])) for _ in range(2))
    assert (once.status_code, once.json()) == (202, twice.json())
    client.post(reverse("api:datasets", args=[first.pk]), {"splits": {"train": 1}})
    factories.drain()
    assert client.get(reverse("api:job", args=[once.json()["job"]])).json()["status"] == "done"
    assert client.get(reverse("api:dataset", args=[dataset["id"]])).status_code == 404
    assert not Dataset.objects.exists() and not Arrays.objects.filter(pk__in=arrays).exists()
    assert stored() == ["1.png", "2.png"] and unzip(client.get(address)) == before

    web(admin).post(reverse("release-delete", args=[second.pk]))
    factories.drain()
    assert stored() == ["2.png"] and not Release.objects.exists() and not ReleasedPicture.objects.exists()
    assert freeze(project).label_count == 6
