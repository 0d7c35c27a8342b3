"""The pages that show, add and remove a synset's images."""

from functools import partial
from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.cache import never_cache
from django.views.decorators.csrf import csrf_exempt, csrf_protect
from django.views.decorators.http import require_http_methods, require_safe

from aggregation import InputError
from aggregation.readers import Limits
from crowdweb.accounts.projects.access import fetch, user_of
from crowdweb.accounts.projects.models import Role
from crowdweb.core import once
from crowdweb.core.files import check_request
from crowdweb.core.jobs.models import Job, Status
from crowdweb.core.paging import Pager, whole_number
from crowdweb.imports import additions
from crowdweb.imports.models import Import
from crowdweb.review import tiles
from crowdweb.runs.labels import FinalLabels
from crowdweb.synsets import metadata
from crowdweb.synsets.editing import browsing, deletion
from crowdweb.synsets.editing.forms import AddressesForm, one_upload
from crowdweb.synsets.features import words
from crowdweb.synsets.models import Synset

require_form = require_http_methods(["GET", "HEAD", "POST"])


@never_cache  # Or Back would show labels as they were.
@require_safe
def images(request: HttpRequest, pk: int) -> HttpResponse:
    synset = fetch(request, Synset.objects.visible(), pk, Role.VIEWER)
    context = _found(request, synset) or _gallery(request, synset)
    context["searchable"] = "model" in words.last_read(synset)
    return render(request, "synsets/images.html", context | tiles.controls(synset))


def _found(request: HttpRequest, synset: Synset) -> dict[str, Any] | None:
    """The pictures that a search by a phrase found, the best first."""
    searches = synset.project.jobs.filter(kind=words.SEARCH, status=Status.DONE, arguments__synset=synset.pk)
    if not ((pk := whole_number(request, "found")) and (job := searches.filter(pk=pk).first())):
        return None
    rows = synset.current.image_rows(job.result["ids"])
    pager = Pager.of(request, int((rows >= 0).sum()))
    labels = FinalLabels(synset).take(rows[rows >= 0][pager.start : pager.stop])
    shown = tiles.tiles(synset, synset.current, labels)
    return {"tiles": shown, "pager": pager, "phrase": job.arguments["phrase"], "synset": synset}


def _gallery(request: HttpRequest, synset: Synset) -> dict[str, Any]:
    unvoted, search = request.GET.get("show") == "unvoted", request.GET.get("search", "").strip()
    rows = browsing.rows(synset.current, unvoted, search)
    column, value = (request.GET.get(name, "").strip() for name in ("column", "value"))
    if column:
        rows = metadata.rows_with(synset, rows, column, value)

    def row_of(cursor: int) -> int:
        try:
            return browsing.row_of(synset, synset.current, cursor)
        except InputError:  # The image was deleted.
            return 0

    cursor_of = partial(browsing.cursor_of, synset.current)
    pager = Pager.by_position(request, rows, position_of=row_of, cursor_of=cursor_of)
    final = FinalLabels(synset)
    return {
        "tiles": tiles.tiles(synset, synset.current, final.take(rows[pager.start : pager.stop])),
        "pager": pager,
        "unvoted": unvoted,
        "search": search,
        "columns": list(dict.fromkeys(filter(None, [*metadata.names_in(synset), column]))),
        "column": column,
        "value": value,
        "matching": len(rows),
        "synset": synset,
    }


@never_cache
@require_form
def remove(request: HttpRequest, pk: int) -> HttpResponse:
    synset = fetch(request, Synset.objects.visible(), pk, Role.ADMIN)
    if request.method != "POST":
        return render(request, "synsets/remove_images.html", _gallery(request, synset))
    ids = [int(text) for text in request.POST.getlist("image") if text.isdecimal() and len(text) < 16]
    start = deletion.start_pictures_of if "pictures" in request.POST else deletion.start_images
    try:
        next_url = f"{reverse('images', args=[pk])}?{request.GET.urlencode()}".removesuffix("?")
        return redirect(start(synset, ids, user=user_of(request), next_url=next_url))
    except InputError as error:
        messages.error(request, str(error))
        return redirect(request.get_full_path())


@require_form
@csrf_exempt  # Checked in `_add`. The check reads the body, and an oversized one is refused before that.
def add(request: HttpRequest, pk: int) -> HttpResponse:
    synset = fetch(request, Synset.objects.visible(), pk, Role.ADMIN)
    check_request(request)
    return _add(request, synset)


@csrf_protect
@once.protect
def _add(request: HttpRequest, synset: Synset) -> HttpResponse:
    addresses = AddressesForm(request.POST if request.method == "POST" else None)
    if addresses.is_valid():
        try:
            if started := add_sent(request, synset, addresses, is_new="is_new" in request.POST):
                return redirect(started)
            raise InputError("Choose pictures, or paste their addresses.")
        except InputError as error:
            addresses.add_error(None, str(error))
    context = upload_context(addresses) | {"synset": synset}
    return render(request, "synsets/add_images.html", context, status=400 if addresses.errors else 200)


def add_sent(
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


def upload_context(addresses: AddressesForm) -> dict[str, Any]:
    """For `synsets/_photos.html`."""
    return {"addresses": addresses, "limit": Limits.from_environment().file_bytes}
