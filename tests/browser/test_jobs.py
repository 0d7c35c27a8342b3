from django.urls import reverse
from django.utils import timezone
from playwright.sync_api import expect

from crowdweb.core.jobs import runner
from crowdweb.core.jobs.models import Job, Status
from tests import factories
from tests.browser.checks import check_page


def running(project, user, title):
    return Job.objects.create(
        project=project,
        title=title,
        created_by=user,
        status=Status.RUNNING,
        progress=0.4,
        step="Read 412,000 votes",
        started=timezone.now(),
    )


def test_an_admin_watches_and_cancels_jobs(visit, admin, project, crowd):
    factories.import_crowd(project, crowd)
    factories.import_text(project, "image,worker,label\n", name="empty.csv", user=admin)
    job = running(project, admin, "Import Batch_4417210_batch_results.csv")
    page = visit(admin, reverse("jobs", args=[project.pk]))
    check_page(page, "jobs")

    page.on("dialog", lambda question: question.accept())
    page.get_by_role("link", name="Under way").click()
    page.get_by_role("button", name=f"Cancel {job}").press("Enter")
    expect(page.get_by_text("Stopping")).to_be_visible()
    runner.fail(Job.objects.filter(pk=job.pk), "Cancelled.")
    expect(page.get_by_role("heading", name="Nothing is under way")).to_be_visible()
    check_page(page, "jobs-empty")


def test_a_jobs_page_goes_on_when_it_ends(visit, expert, project):
    job = running(project, expert, "Run tag on cat")
    page = visit(expert, job.get_absolute_url())
    expect(page.get_by_role("button", name="Cancel")).to_be_visible()
    check_page(page, "job")
    Job.objects.filter(pk=job.pk).update(status=Status.DONE, next_url=project.get_absolute_url())
    page.wait_for_url(f"**{project.get_absolute_url()}")
