"""The jobs' pages and routes."""

from datetime import timedelta

from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.urls import reverse
from django.utils import timezone

from crowdweb.core.jobs import queueing
from crowdweb.core.jobs.models import Job, Status


def add(project, title="Import votes.csv", user=None, **changes):
    job = queueing.enqueue("test", project, title, {}, user=user)
    Job.objects.filter(pk=job.pk).update(**changes)
    return job


def test_the_list_narrows_by_status_and_pages_newest_first(api, admin, project, outsider):
    jobs = [add(project, status=status) for status in Status]
    add(outsider.memberships.get().project)
    client, url = api(admin), reverse("api:jobs", args=[project.pk])

    def ids(answer):
        return [row["id"] for row in answer.json()["results"]]

    first = client.get(url, {"limit": 3})
    assert ids(first) + ids(client.get(first.json()["next"])) == [job.pk for job in reversed(jobs)]
    assert ids(client.get(url, {"status": "pending"})) == [jobs[1].pk, jobs[0].pk]
    assert client.get(url, {"status": "project__name"}).status_code == 400


def test_cancelling_by_the_api(api, expert, project):
    client = api(expert)
    queued, running, done = (add(project, user=expert, status=s) for s in ("queued", "running", "done"))
    answers = [client.post(reverse("api:job-cancel", args=[j.pk])).json() for j in (queued, running, done)]
    assert [(a["status"], a["cancelled"], a["error"]) for a in answers] == [
        ("failed", True, "Cancelled."),
        ("running", True, None),
        ("done", False, None),
    ]


def test_a_jobs_page_offers_cancel_only_to_those_who_may(web, admin, expert, viewer, project):
    job = add(project, user=expert)
    cancel = reverse("job-cancel", args=[job.pk])
    offered = [cancel in web(user).get(job.get_absolute_url()).text for user in (admin, expert, viewer)]
    assert offered == [True, True, False]
    assert "<h1>Cancelled</h1>" in web(expert).post(cancel, follow=True).text
    assert "had already ended" in web(expert).post(cancel, follow=True).text


def test_the_page_shows_reasons_as_text_in_a_fixed_number_of_queries(web, admin, project):
    client, url = web(admin), reverse("jobs", args=[project.pk])
    add(project, "<b>x</b>", admin, status=Status.FAILED, error="Row 3: <script>")
    with CaptureQueriesContext(connection) as few:
        page = client.get(url, {"status": "failed"}).text
    expected = len(few)
    assert "&lt;b&gt;x" in page and "Row 3: &lt;script&gt;" in page
    for _ in range(60):
        add(project, user=admin)
    with CaptureQueriesContext(connection) as many:
        assert "1 to 50 of 61" in client.get(url, {"status": "nonsense"}).text
    assert len(many) == expected


def test_the_page_says_when_nobody_takes_the_jobs(web, admin, project):
    client, url = web(admin), reverse("jobs", args=[project.pk])
    add(project, created=timezone.now() - timedelta(minutes=5))
    assert "none is being run" in client.get(url).text
    add(project, status=Status.RUNNING)
    assert "none is being run" not in client.get(url).text
