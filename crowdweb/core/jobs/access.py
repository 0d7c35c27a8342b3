"""Who may cancel a job."""

from django.core.exceptions import PermissionDenied
from django.http import HttpRequest

from crowdweb.accounts.projects.access import fetch
from crowdweb.accounts.projects.models import Role
from crowdweb.core.jobs.models import Job


def may_cancel(request: HttpRequest, job: Job) -> bool:
    """Of a job that `fetch` has found: an admin may, and so may whoever started it."""
    return request.access.admin or job.created_by_id == request.user.pk  # type: ignore[attr-defined]


def fetch_to_cancel(request: HttpRequest, pk: int) -> Job:
    job = fetch(request, Job.objects.all(), pk, Role.VIEWER)
    if not may_cancel(request, job):
        raise PermissionDenied("Only an admin, or whoever started a job, may cancel it.")
    return job
