"""The pages that make, rename and delete a synset."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.csrf import csrf_exempt, csrf_protect
from django.views.decorators.http import require_http_methods, require_POST

from aggregation import InputError, pixels
from crowdweb.accounts.projects.access import fetch, user_of
from crowdweb.accounts.projects.models import Project, Role
from crowdweb.core import once
from crowdweb.core.files import check_request
from crowdweb.synsets.editing import creation, deletion, image_views
from crowdweb.synsets.editing.forms import AddressesForm, NewSynsetForm, SettingsForm
from crowdweb.synsets.features import embeddings, words
from crowdweb.synsets.models import Synset

require_form = require_http_methods(["GET", "HEAD", "POST"])


@require_form
@csrf_exempt  # Checked in `_new`. The check reads the body, and an oversized one is refused before that.
def new(request: HttpRequest, pk: int) -> HttpResponse:
    project = fetch(request, Project.objects.all(), pk, Role.ADMIN)
    check_request(request)
    return _new(request, project)


@csrf_protect
@once.protect
def _new(request: HttpRequest, project: Project) -> HttpResponse:
    """The page's script sends its `files` in a second request, so that no long upload ends in a refused name."""
    data = request.POST if request.method == "POST" else None
    form, addresses = NewSynsetForm(data, initial={"embed": pixels.is_installed()}), AddressesForm(data)
    if all([form.is_valid(), addresses.is_valid()]):
        name, definition, offered = (form.cleaned_data[field] for field in ("name", "definition", "choices"))
        try:
            has_tags = form.cleaned_data["question"] == "tags"
            synset = creation.create(
                project, name, definition, offered, user=user_of(request), has_tags=has_tags
            )
        except InputError as error:
            form.add_error(None, str(error))
        else:
            if form.cleaned_data["embed"]:
                embeddings.expect_pictures(project, user=user_of(request))
            files_follow = request.POST.get("files", "0") != "0"
            job = None if files_follow else image_views.add_sent(request, synset, addresses, is_new=True)
            return redirect(job) if job else redirect("add-images", synset.pk)
    context = image_views.upload_context(addresses) | {"form": form, "project": project}
    return render(request, "synsets/new.html", context, status=200 if data is None else 400)


@require_form
def settings(request: HttpRequest, pk: int) -> HttpResponse:
    synset = fetch(request, Synset.objects.visible(), pk, Role.EXPERT)
    form = SettingsForm(synset, request.POST if request.method == "POST" else None)
    if form.is_valid():
        Synset.objects.filter(pk=pk).update(**{name: form.cleaned_data[name] for name in form.changed_data})
        words.reworded(synset, user=user_of(request))
        messages.success(request, "The synset is saved.")
        return redirect(synset)
    context = {"form": form, "synset": synset}
    return render(request, "synsets/settings.html", context, status=400 if form.errors else 200)


@require_POST
def delete(request: HttpRequest, pk: int) -> HttpResponse:
    synset = fetch(request, Synset.objects.visible(), pk, Role.ADMIN)
    try:
        return redirect(deletion.start_synset(synset, request.POST.get("confirm", ""), user=user_of(request)))
    except InputError as error:
        messages.error(request, str(error))
        return redirect("synset-settings", pk)
