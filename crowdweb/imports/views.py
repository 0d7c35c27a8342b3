from django.conf import settings
from django.contrib import messages
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.http import require_POST, require_safe

from aggregation import InputError
from aggregation.readers import Limits
from crowdweb.accounts.projects.access import fetch, fetch_project, user_of
from crowdweb.accounts.projects.models import Project, Role
from crowdweb.core import once
from crowdweb.core.consistency import consistent_read
from crowdweb.core.forms import page_with_form, posted, refusal_in, render_forms
from crowdweb.core.paging import Pager, whole_number
from crowdweb.experts.labelling import keys
from crowdweb.imports import drafts, preview, questions, report, undo_job, uploads
from crowdweb.imports.forms import MappingForm, UploadForm
from crowdweb.imports.models import Import, Kind, State

_SOURCES = Import.objects.select_related("project", "job", "created_by").defer("changes")


@require_safe
def history(request: HttpRequest, pk: int) -> HttpResponse:
    project = fetch_project(request, pk)
    sources = _SOURCES.filter(project=project).order_by("-pk")
    if not request.access.admin:  # type: ignore[attr-defined]
        sources = sources.exclude(state=State.DRAFT)
    pager = Pager.of(request, sources.count(), 50)
    shown = list(sources[pager.start : pager.stop])
    jobs = [source.job for source in shown if source.job and source.job.pending]
    context = {"project": project, "sources": shown, "pager": pager, "job": jobs[-1] if jobs else None}
    return render(request, "imports/history.html", context)


@page_with_form
@once.upload_view(Project.objects.all())
def upload(request: HttpRequest, project: Project) -> HttpResponse:
    form = UploadForm(posted(request), initial=request.GET.dict())
    if form.is_valid():
        with refusal_in(form):
            if not (files := request.FILES.getlist("file")):
                raise InputError("Choose at least one file.")
            kind = form.cleaned_data["kind"] or Kind.VOTES
            source = drafts.receive(project, files, kind, user=user_of(request))
            return redirect("import-preview", source.pk) if source.state == State.DRAFT else redirect(source)
    limit, most_files = Limits.from_environment().file_bytes, settings.DATA_UPLOAD_MAX_NUMBER_FILES or ""
    context = {"project": project, "form": form, "limit": limit, "most_files": most_files}
    return render_forms(request, "imports/upload.html", context)


@page_with_form
def draft(request: HttpRequest, pk: int) -> HttpResponse:
    source = fetch(request, _SOURCES, pk, Role.ADMIN)
    if source.state != State.DRAFT:
        return redirect(source)
    files = list(source.uploads.all())
    wanted = whole_number(request, "file") or source.report.get("upload")
    file = min(files, key=lambda one: (one.pk != wanted, one.kind not in (Kind.VOTES, Kind.DATASET)))
    form = MappingForm(file, posted(request))
    if form.is_valid():
        asked = not source.is_clear
        changed = drafts.correct(file, *(form.cleaned_data[name] for name in ("kind", "mapping", "together")))
        # Another import may have ended since, so "Try again" and "Update" look again.
        if changed or "import" not in request.POST or not source.report:
            preview.refresh(source, on_page=True)
        if "import" in request.POST and source.is_clear:
            uploads.queue(source, user=user_of(request), asks=True)
            return redirect(source)
        stays = not asked and source.is_clear and len(files) > 1
        return redirect(reverse("import-preview", args=[pk]) + f"?file={file.pk}" * stays)
    found, examples = source.report, source.report.get("first_skipped", [])
    alike = [one.found.get("synset") for one in files if file.is_like(one)]
    votes = found.get("first_votes", [])
    context = {
        "source": source,
        "found": found,
        "file": file,
        "files": files,
        "several_synsets": len({one.found["synset"] for one in files if "synset" in one.found}) > 1,
        "alike": sum(synset != file.found.get("synset") for synset in alike),
        "form": form,
        "clear": source.is_clear,
        "votes": [vote | {"tile": questions.tile(vote["image"], vote["src"])} for vote in votes],
        "skipped": [
            (reason, number, sorted({skip["row"] for skip in examples if skip["reason"] == reason}))
            for reason, number in found.get("skipped", {}).items()
        ],
        "synsets": source.project.synsets.visible().order_by("-pk").values_list("name", flat=True)[:200],
        "project": source.project,
    }
    return render_forms(request, "imports/preview.html", context)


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
    visible, listed = source.project.synsets.visible(), source.report.get("synsets", [])
    shown = visible.in_bulk([synset["id"] for synset in listed])
    skipped = sorted(source.report.get("skipped", {}).items(), key=lambda pair: -pair[1])
    context = {
        "source": source,
        "report": source.report,
        "job": source.job if source.job and source.job.pending else undo_job.pending(source),
        "synsets": [synset | {"shown": shown.get(synset["id"])} for synset in listed],
        "first": next(iter(shown.values()), None),
        "keys_wait": len(shown) == 1 and not keys.are_done(*shown.values()),
        "pictured": visible.filter(pk=source.report.get("pictures", {}).get("synset")).first(),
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
