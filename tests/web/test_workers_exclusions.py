import pytest
from django.urls import reverse

from crowdweb.core.jobs.models import Job
from crowdweb.experts.answers import resolve_answers
from crowdweb.experts.labelling import keys
from crowdweb.experts.models import LabelPurpose
from crowdweb.review.workers import previews
from crowdweb.runs import scheduler
from crowdweb.runs.labels import final_run
from crowdweb.synsets.models import Arrays, Snapshot, Synset, Worker
from crowdweb.votes.models import Vote
from tests import factories
from tests.web.test_workers import HOSTILE, csv_of, final_labels


def fresh(synset):
    return Synset.objects.visible().get(pk=synset.pk)


def call(client, method, name, synset, key, **data):
    """Call a worker's route, and run its job."""
    url = reverse(f"api:worker-{name}", args=[synset.pk, Worker.objects.get(key=key).pk])
    response = getattr(client, method)(url, data)
    assert response.status_code == 202, response.json()
    factories.drain()
    job = Job.objects.get(pk=response.json()["job"])
    assert job.status == "done", job.error
    return job.result


@pytest.fixture
def swing(project):
    """By majority vote, "swing" breaks the tie on 60 images, and alone voted on another."""
    said = {"swing": "yes", "a": "yes", "b": "no"}
    rows = [(f"i{i:02}", worker, label) for i in range(60) for worker, label in said.items()]
    synset = factories.import_rows(project, [*rows, ("lone", "swing", "no"), ("plain", "a", "yes")])
    scheduler.choose(synset, factories.run(synset, "majority"))
    return synset


def test_a_preview_counts_everything_lists_a_few_and_stores_nothing(api, expert, swing):
    keys.label(swing, expert, resolve_answers(swing, [("i00", "yes")]), LabelPurpose.AUDIT)
    stored = Arrays.objects.count(), Snapshot.objects.count(), swing.runs.count(), fresh(swing).revision
    result = call(api(expert), "post", "preview", swing, "swing")
    assert (result["changed"], result["lost"], result["gained"], result["method"]) == (59, 1, 0, "majority")
    assert result["moves"] == [{"before": "yes", "after": "no", "images": 59}]
    assert len(result["examples"]) == previews.EXAMPLES
    assert (
        Arrays.objects.count(),
        Snapshot.objects.count(),
        swing.runs.count(),
        fresh(swing).revision,
    ) == stored
    assert not swing.exclusions.exists()


def test_exclude_and_restore(api, web, expert, swing):
    client, before, votes = api(expert), final_labels(swing), Vote.objects.count()
    result = call(client, "post", "exclusion", swing, "swing", reason=HOSTILE)
    synset = fresh(swing)
    run = final_run(synset)
    assert (run.pk, run.method, run.stale) == (result["run"], "majority", False)
    assert final_labels(synset) == {f"i{i:02}": "no" for i in range(60)} | {"plain": "yes"}
    assert Vote.objects.count() == votes

    (row,) = client.get(reverse("api:exclusions", args=[synset.pk])).json()["results"]
    assert (row["worker"], row["reason"], row["created_by"]) == ("swing", HOSTILE, "expert")
    table, own = reverse("workers", args=[synset.pk]), reverse("worker", args=[synset.pk, row["id"]])
    for url in (table, own):
        text = web(expert).get(url).text
        assert "&lt;img src=x" in text and "<img src=x" not in text
    assert web(expert).get(own).context["record"]["votes"] == 61
    last = csv_of(web(expert).get(table, {"format": "csv"}))[-1]
    assert (last["worker"], last["excluded"], last["reason"]) == ("swing", "true", f"'{HOSTILE}")

    result = call(client, "post", "preview", swing, "swing")
    assert (result["exclude"], result["changed"], result["lost"], result["gained"]) == (False, 60, 0, 1)
    call(client, "delete", "exclusion", swing, "swing")
    assert final_labels(fresh(swing)) == before
    assert not swing.exclusions.exists()


def test_the_preview_is_what_then_happens(api, expert, project):
    synset = factories.import_crowd(project, factories.confused_crowd(workers=4))
    before = final_labels(synset)
    result = call(api(expert), "post", "preview", synset, "W001")
    call(api(expert), "post", "exclusion", synset, "W001")
    after = final_labels(fresh(synset))
    changed = {(image, before[image], label) for image, label in after.items() if label != before[image]}
    assert result["changed"] == len(changed) > 0
    assert {(row["image"], row["before"], row["after"]) for row in result["examples"]} <= changed


def test_doing_it_twice_changes_nothing(api, expert, swing):
    call(api(expert), "post", "exclusion", swing, "b")
    revision = fresh(swing).revision
    assert call(api(expert), "post", "exclusion", swing, "b") == {"run": None}
    assert call(api(expert), "delete", "exclusion", swing, "a") == {"run": None}
    assert (fresh(swing).revision, swing.exclusions.count()) == (revision, 1)


def test_images_left_with_no_vote_stay_and_everybody_can_be_restored(api, web, expert, project):
    synset = factories.import_rows(project, [("i", "a", "yes"), ("j", "a", "no"), ("k", "a", "no")])
    keys.label(synset, expert, resolve_answers(synset, [("i", "no")]))
    before, worker, client = final_labels(fresh(synset)), Worker.objects.get(), web(expert)
    result = call(api(expert), "post", "preview", synset, "a")
    assert [result[name] for name in ("changed", "lost", "unlabelled", "votes")] == [0, 3, 2, 0]

    job = client.post(reverse("worker-exclude", args=[synset.pk, worker.pk]))
    factories.drain()
    page = client.get(job.url, follow=True).text
    assert "is excluded" in page and "3 images with no vote" in page and "Undo" in page
    assert final_labels(fresh(synset)) == {"i": "no"}
    assert "Preview restoring" in client.get(reverse("worker", args=[synset.pk, worker.pk])).text

    assert call(api(expert), "post", "preview", synset, "a")["gained"] == 3
    client.post(reverse("worker-restore", args=[synset.pk, worker.pk]))
    factories.drain()
    assert final_labels(fresh(synset)) == before


def test_a_binary_method_hands_over_once_there_is_a_third_choice(api, expert, project):
    rows = [(f"i{i}", worker, "yes" if i % 2 else "no") for i in range(6) for worker in "ab"]
    synset = factories.import_rows(project, rows)
    scheduler.choose(synset, factories.run(synset, "skill"))
    factories.import_rows(project, [("odd", "c", "maybe")])
    assert call(api(expert), "post", "preview", synset, "b")["method"] == "auto"
    call(api(expert), "post", "exclusion", synset, "b")
    run = final_run(fresh(synset))
    assert (run.method, run.stale, len(run.seen.choices)) == ("auto", False, 3)


def test_an_exclusion_outlasts_later_imports(api, expert, project, swing):
    call(api(expert), "post", "exclusion", swing, "swing")
    synset = factories.import_text(
        project, factories.to_csv([("new", "swing", "yes")]), synset="cat"
    ).synsets.get()
    assert "new" not in final_labels(synset)
