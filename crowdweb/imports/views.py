from django.conf import settings
from django.contrib import messages
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.csrf import csrf_exempt, csrf_protect
from django.views.decorators.http import require_http_methods, require_POST, require_safe

from aggregation import InputError
from aggregation.readers import Limits
from aggregation.readers.contract import without_advice
from crowdweb.accounts.projects.access import fetch, user_of
from crowdweb.accounts.projects.models import Project, Role
from crowdweb.core import once
from crowdweb.core.consistency import consistent_read
from crowdweb.core.files import check_request
from crowdweb.core.paging import Pager, whole_number
from crowdweb.imports import drafts, preview, questions, report, undo_job, uploads
from crowdweb.imports.forms import MappingForm, UploadForm
from crowdweb.imports.models import Import, Kind, State

require_form = require_http_methods(["GET", "HEAD", "POST"])
_SOURCES = Import.objects.select_related("project", "job", "created_by").defer("changes")


@require_safe
def history(request: HttpRequest, pk: int) -> HttpResponse:
    project = fetch(request, Project.objects.all(), pk, Role.VIEWER)
    sources = _SOURCES.filter(project=project).order_by("-pk")
    if not request.access.admin:  # type: ignore[attr-defined]
        sources = sources.exclude(state=State.DRAFT)
    pager = Pager.of(request, sources.count(), 50)
    shown = list(sources[pager.start : pager.stop])
    jobs = [source.job for source in shown if source.job and source.job.pending]
    context = {
        "sources": [(source, _refusal(source)) for source in shown],
        "pager": pager,
        "job": jobs[-1] if jobs else None,
    }
    return render(request, "imports/history.html", context | {"project": project})


@require_form
@csrf_exempt  # Checked in `_upload`. The check reads the body, and an oversized one is refused before that.
def upload(request: HttpRequest, pk: int) -> HttpResponse:
    project = fetch(request, Project.objects.all(), pk, Role.ADMIN)
    check_request(request)
    return _upload(request, project)


@csrf_protect
@once.protect
def _upload(request: HttpRequest, project: Project) -> HttpResponse:
    form = UploadForm(request.POST if request.method == "POST" else None)
    if form.is_valid():
        try:
            if not (files := request.FILES.getlist("file")):
                raise InputError("Choose at least one file.")
            source = drafts.receive(
                project, files, form.cleaned_data["kind"] or Kind.VOTES, user=user_of(request)
            )
        except InputError as error:
            form.add_error(None, str(error))
        else:
            return redirect("import-preview", source.pk) if source.state == State.DRAFT else redirect(source)
    context = {
        "form": form,
        "limit": Limits.from_environment().file_bytes,
        "most_files": settings.DATA_UPLOAD_MAX_NUMBER_FILES or "",
        "project": project,
    }
    return render(request, "imports/upload.html", context, status=400 if form.errors else 200)


@require_form
def draft(request: HttpRequest, pk: int) -> HttpResponse:
    source = fetch(request, _SOURCES, pk, Role.ADMIN)
    if source.state != State.DRAFT:
        return redirect(source)
    files = list(source.uploads.all())
    wanted = whole_number(request, "file") or source.report.get("upload")
    file = next((one for one in files if one.pk == wanted), None) or min(
        files, key=lambda one: one.kind not in (Kind.VOTES, Kind.DATASET)
    )
    form = MappingForm(file, request.POST if request.method == "POST" else None)
    if form.is_valid():
        asked = not preview.is_clear(source)
        changed = drafts.correct(file, *(form.cleaned_data[name] for name in ("kind", "mapping", "together")))
        # Another import may have ended since, so "Try again" and "Update" look again.
        if changed or "import" not in request.POST or not source.report:
            preview.refresh(source, on_page=True)
        if "import" in request.POST and preview.is_clear(source):
            uploads.queue(source, user=user_of(request), asks=True)
            return redirect(source)
        stays = not asked and preview.is_clear(source) and len(files) > 1
        return redirect(reverse("import-preview", args=[pk]) + f"?file={file.pk}" * stays)
    examples = source.report.get("first_skipped", [])
    context = {
        "source": source,
        "found": source.report,
        "file": file,
        "files": files,
        "several_synsets": len({one.found["synset"] for one in files if "synset" in one.found}) > 1,
        "alike": sum(
            file.is_like(one) and one.found.get("synset") != file.found.get("synset") for one in files
        ),
        "form": form,
        "refusal": _refusal(source),
        "clear": preview.is_clear(source),
        "votes": [
            vote | {"tile": questions.tile(vote["image"], vote["src"])}
            for vote in source.report.get("first_votes", [])
        ],
        "skipped": [
            (reason, number, sorted({skip["row"] for skip in examples if skip["reason"] == reason}))
            for reason, number in source.report.get("skipped", {}).items()
        ],
        "synsets": source.project.synsets.visible().order_by("-pk").values_list("name", flat=True)[:200],
        "project": source.project,
    }
    return render(request, "imports/preview.html", context, status=400 if form.errors else 200)


def _refusal(source: Import) -> str:
    if source.state == State.DRAFT:
        return without_advice(source.report.get("refusal", ""))
    return source.job.error_for_pages if source.job else ""


@require_POST
def discard(request: HttpRequest, pk: int) -> HttpResponse:
    source = fetch(request, _SOURCES, pk, Role.ADMIN)
    if source.state != State.DRAFT:
        return redirect(source)
    uploads.discard(source)
    messages.info(request, f"{source.name} was discarded.")
    return redirect("upload", source.project_id)


@require_safe
@consistent_read
def detail(request: HttpRequest, pk: int) -> HttpResponse:
    source = fetch(request, _SOURCES, pk, Role.VIEWER)
    if source.state == State.DRAFT:
        admin = request.access.admin  # type: ignore[attr-defined]
        return redirect("import-preview", pk) if admin else redirect("imports", source.project_id)
    listed = source.report.get("synsets", [])
    shown = source.project.synsets.visible().in_bulk([synset["id"] for synset in listed])
    skipped = sorted(source.report.get("skipped", {}).items(), key=lambda pair: -pair[1])
    context = {
        "source": source,
        "report": source.report,
        "refusal": _refusal(source),
        "job": source.job if source.job and source.job.pending else undo_job.pending(source),
        "synsets": [synset | {"shown": shown.get(synset["id"])} for synset in listed],
        "first": next(iter(shown.values()), None),
        "pictured": source.project.synsets.visible()
        .filter(pk=source.report.get("pictures", {}).get("synset"))
        .first(),
        "skipped": [(reason, n, source.report["examples"].get(reason, [])) for reason, n in skipped],
        "project": source.project,
    }
    return render(request, "imports/import.html", context)


@require_safe
def skipped(request: HttpRequest, pk: int) -> HttpResponseBase:
    return report.download_skipped(fetch(request, _SOURCES, pk, Role.VIEWER))


@require_POST
def undo(request: HttpRequest, pk: int) -> HttpResponse:
    source = fetch(request, _SOURCES, pk, Role.ADMIN)
    if source.state == State.UNDONE:
        return redirect(source)
    return redirect(undo_job.start(source, user=user_of(request)))
