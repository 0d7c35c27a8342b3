"""Running all of a project's stale synsets as one job."""

from django.db import transaction

from crowdweb.accounts.models import User
from crowdweb.accounts.projects.models import Project
from crowdweb.core.jobs import queueing
from crowdweb.core.jobs.models import GROUP, Job, Status

KIND = "run-stale"


@transaction.atomic
def start(project: Project, user: User) -> Job:
    """Thousands of runs take too long to queue in a request, so the group's first part queues the rest."""
    Project.objects.select_for_update(no_key=True).get(pk=project.pk)
    if running := in_progress(project):
        return running
    first = queueing.enqueue(KIND, project, "Find the stale synsets", {}, user=user)
    return queueing.group(
        project, "Run all stale synsets", [first], user=user, next_url=project.get_absolute_url()
    )


def in_progress(project: Project) -> Job | None:
    return project.jobs.filter(kind=GROUP, status=Status.RUNNING, parts__kind=KIND).first()
