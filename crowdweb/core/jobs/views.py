from datetime import timedelta

from django.contrib import messages
from django.db.models import Count, Min, Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils import timezone
from django.views.decorators.http import require_POST, require_safe
from django_htmx.http import HttpResponseClientRefresh

from crowdweb.accounts.projects.access import fetch, fetch_project
from crowdweb.accounts.projects.models import Project, Role
from crowdweb.core.consistency import consistent_read
from crowdweb.core.jobs import queueing
from crowdweb.core.jobs.access import fetch_to_cancel, may_cancel
from crowdweb.core.jobs.models import GROUP, STATUS_FILTERS, Job, Status
from crowdweb.core.paging import Pager, one_of

_FILTERS = {"": "All", "pending": "Under way", "failed": "Failed"}


@require_safe
@consistent_read
def jobs(request: HttpRequest, pk: int) -> HttpResponse:
    project = fetch_project(request, pk, Role.ADMIN)
    shown = one_of(request, "status", _FILTERS)
    matches = {name: Q(status__in=STATUS_FILTERS[name]) if name else Q() for name in _FILTERS}
    counts = project.jobs.aggregate(**{f"n{name}": Count("pk", filter=q) for name, q in matches.items()})
    pager = Pager.of(request, counts[f"n{shown}"], 50)
    # What is under way comes in the order in which it runs.
    rows = project.jobs.filter(matches[shown]).order_by(*("-status", "pk") if shown == "pending" else ["-pk"])
    context = {
        "project": project,
        "jobs": rows.select_related("created_by").defer("arguments", "result")[pager.start : pager.stop],
        "pager": pager,
        "shown": shown,
        "filters": [(name, title, counts[f"n{name}"]) for name, title in _FILTERS.items()],
        "busy": counts["npending"] > 0,
        "stalled": _stalled(project),
    }
    return render(request, "jobs/jobs.html", context)


def _stalled(project: Project) -> bool:
    """Jobs have waited a minute, and in all that time none has run in any project."""
    since = timezone.now() - timedelta(minutes=1)
    oldest = project.jobs.filter(status=Status.QUEUED).aggregate(time=Min("created"))["time"]
    active = Job.objects.exclude(kind=GROUP).exclude(status=Status.QUEUED).filter(heartbeat__gt=since)
    return bool(oldest and oldest < since and not active.exists())


@require_safe
def job(request: HttpRequest, pk: int) -> HttpResponse:
    """Waits with the user, and goes on to the outcome."""
    job = fetch(request, Job.objects.all(), pk, Role.VIEWER)
    if job.status == Status.DONE and job.next_url:
        return redirect(job.next_url)
    context = {"job": job, "project": job.project, "may_cancel": may_cancel(request, job)}
    return render(request, "jobs/job.html", context)


@require_safe
def progress(request: HttpRequest, pk: int) -> HttpResponse:
    """Polled by `jobs/_progress.html`. When the job ends, the page around it loads again."""
    job = fetch(request, Job.objects.all(), pk, Role.VIEWER)
    return (
        render(request, "jobs/_progress.html", {"job": job}) if job.pending else HttpResponseClientRefresh()
    )


@require_POST
def cancel(request: HttpRequest, pk: int) -> HttpResponse:
    job = fetch_to_cancel(request, pk)
    if job.pending:
        queueing.cancel(job)
        if job.pending and not job.cancelled:
            messages.info(
                request, f"It is too late to cancel “{job}”: the change is made, and is being counted."
            )
    else:
        messages.info(request, f"“{job}” had already ended.")
    if (shown := request.POST.get("list")) in _FILTERS:
        return redirect(reverse("jobs", args=[job.project_id], query={"status": shown} if shown else None))
    return redirect(job)
