"""The pages that make, rename and delete a synset, and show, add and remove its images."""

import io
from collections.abc import Sequence
from pathlib import PurePosixPath
from typing import Any

from django.contrib import messages
from django.http import FileResponse, Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.cache import cache_control
from django.views.decorators.http import require_safe

from aggregation import InputError, pixels
from aggregation.readers import Limits
from crowdweb.accounts.projects.access import fetch, user_of
from crowdweb.accounts.projects.models import Project, Role
from crowdweb.core import once
from crowdweb.core.files import read_picture
from crowdweb.core.forms import page_with_form, posted, refusal_as_message, refusal_in, render_forms
from crowdweb.core.jobs.models import Job, Status
from crowdweb.core.paging import Pager, as_ids, whole_number
from crowdweb.imports import additions
from crowdweb.imports.models import Import
from crowdweb.review import tiles
from crowdweb.runs.labels import FinalLabels
from crowdweb.synsets import metadata
from crowdweb.synsets.access import synset_action, synset_page
from crowdweb.synsets.editing import creation, deletion
from crowdweb.synsets.features import embeddings, words
from crowdweb.synsets.forms import AddressesForm, NewSynsetForm, SettingsForm, one_upload
from crowdweb.synsets.models import Picture, Synset


@page_with_form
@once.upload_view(Project.objects.all())
def new(request: HttpRequest, project: Project) -> HttpResponse:
    """The page's script sends its `files` in a second request, so that no long upload ends in a refused name."""
    form = NewSynsetForm(posted(request), initial={"embed": pixels.is_installed()})
    addresses, user, synset = AddressesForm(posted(request)), user_of(request), None
    if all([form.is_valid(), addresses.is_valid()]):
        name, definition, offered = (form.cleaned_data[field] for field in ("name", "definition", "choices"))
        with refusal_in(form):
            has_tags = form.cleaned_data["question"] == "tags"
            synset = creation.create(project, name, definition, offered, user=user, has_tags=has_tags)
    if synset is None:
        context = _upload_context(addresses) | {"form": form, "project": project}
        return render_forms(request, "synsets/new.html", context)
    if form.cleaned_data["embed"]:
        embeddings.expect_pictures(project, user=user)
    files_follow = request.POST.get("files", "0") != "0"
    job = None if files_follow else _add_sent(request, synset, addresses, is_new=True)
    return redirect(job) if job else redirect("add-images", synset.pk)


@synset_page(Role.EXPERT, post=Role.EXPERT)
def settings(request: HttpRequest, synset: Synset) -> HttpResponse:
    form = SettingsForm(synset, posted(request))
    if not form.is_valid():
        return render_forms(request, "synsets/settings.html", {"form": form, "synset": synset})
    changed = {name: form.cleaned_data[name] for name in form.changed_data}
    Synset.objects.filter(pk=synset.pk).update(**changed)
    words.reworded(synset, user=user_of(request))
    messages.success(request, "The synset is saved.")
    return redirect(synset)


@synset_action(Role.ADMIN)
def delete(request: HttpRequest, synset: Synset) -> HttpResponse:
    with refusal_as_message(request):
        return redirect(deletion.start_synset(synset, request.POST.get("confirm", ""), user=user_of(request)))
    return redirect("synset-settings", synset.pk)


@synset_page()
def images(request: HttpRequest, synset: Synset) -> HttpResponse:
    context = _found(request, synset) or _gallery(request, synset)
    context["searchable"] = "model" in words.last_read(synset)
    return render(request, "synsets/images.html", context | tiles.controls(synset))


def _found(request: HttpRequest, synset: Synset) -> dict[str, Any] | None:
    """The pictures that a search by a phrase found, the best first."""
    searches = synset.project.jobs.filter(kind=words.SEARCH, status=Status.DONE, arguments__synset=synset.pk)
    if not ((pk := whole_number(request, "found")) and (job := searches.filter(pk=pk).first())):
        return None
    rows = [row for row in synset.current.image_rows(job.result["ids"]) if row >= 0]
    return _page(synset, rows, Pager.of(request, len(rows))) | {"phrase": job.arguments["phrase"]}


def _gallery(request: HttpRequest, synset: Synset) -> dict[str, Any]:
    snapshot, unvoted = synset.current, request.GET.get("show") == "unvoted"
    search, column, value = (request.GET.get(name, "").strip() for name in ("search", "column", "value"))
    rows = metadata.rows_with(synset, snapshot.rows(unvoted, search), column, value)

    def row_of(cursor: int) -> int:
        try:
            return snapshot.row_of(cursor)
        except InputError:  # The image was deleted.
            return 0

    pager = Pager.by_position(request, rows, position_of=row_of, cursor_of=snapshot.cursor_of)
    return _page(synset, rows, pager) | {
        "unvoted": unvoted,
        "search": search,
        "columns": list(dict.fromkeys(filter(None, [*metadata.names_in(synset), column]))),
        "column": column,
        "value": value,
        "matching": len(rows),
    }


def _page(synset: Synset, rows: Sequence[int], pager: Pager) -> dict[str, Any]:
    labels = FinalLabels(synset).take(rows[pager.start : pager.stop])
    return {"tiles": tiles.tiles(synset, synset.current, labels), "pager": pager, "synset": synset}


@synset_page(Role.ADMIN, post=Role.ADMIN)
def remove(request: HttpRequest, synset: Synset) -> HttpResponse:
    if request.method != "POST":
        return render(request, "synsets/remove_images.html", _gallery(request, synset))
    start = deletion.start_pictures_of if "pictures" in request.POST else deletion.start_images
    ids, back = as_ids(request.POST.getlist("image")), reverse("images", args=[synset.pk], query=request.GET)
    with refusal_as_message(request):
        return redirect(start(synset, ids, user=user_of(request), next_url=back))
    return redirect(request.get_full_path())


@page_with_form
@once.upload_view(Synset.objects.visible())
def add(request: HttpRequest, synset: Synset) -> HttpResponse:
    addresses = AddressesForm(posted(request))
    if addresses.is_valid():
        with refusal_in(addresses):
            if started := _add_sent(request, synset, addresses, is_new="is_new" in request.POST):
                return redirect(started)
            raise InputError("Choose pictures, or paste their addresses.")
    return render_forms(request, "synsets/add_images.html", _upload_context(addresses) | {"synset": synset})


def _add_sent(
    request: HttpRequest, synset: Synset, addresses: AddressesForm, is_new: bool
) -> Job | Import | None:
    """Add a valid form's addresses and files. Gives the job that ends last, or an import that has a question."""
    job: Job | Import | None = None
    if given := addresses.cleaned_data["addresses"]:
        job = additions.add_addresses(synset, given, user=user_of(request))
    if "file" in request.FILES:
        with one_upload(request.FILES) as file:
            job = additions.add_from_page(synset, file, user=user_of(request), is_new=is_new)
    return job


def _upload_context(addresses: AddressesForm) -> dict[str, Any]:
    """For `synsets/_photos.html`."""
    return {"addresses": addresses, "limit": Limits.from_environment().file_bytes}


@require_safe
@cache_control(private=True, max_age=3600)
def picture(request: HttpRequest, pk: int, field: str) -> FileResponse:
    name = getattr(fetch(request, Picture.objects.select_related("project"), pk, Role.VIEWER), field).name
    if not (found := read_picture(name)):
        raise Http404("The picture's file is missing.")
    data, extension = found
    return FileResponse(io.BytesIO(data), filename=PurePosixPath(name).stem + extension)
