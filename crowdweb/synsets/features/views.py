from itertools import zip_longest
from typing import Any

from django import forms
from django.conf import settings
from django.db.models import Prefetch
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST, require_safe

from aggregation import InputError, pixels
from aggregation.readers import ANSWER_SIZE
from crowdweb.accounts.projects.access import fetch, fetch_project, user_of
from crowdweb.accounts.projects.models import Project, Role
from crowdweb.core import once
from crowdweb.core.consistency import consistent_read
from crowdweb.core.jobs.models import PENDING, Status
from crowdweb.core.paging import Pager, whole_number
from crowdweb.synsets.access import synset_action, synset_page
from crowdweb.synsets.features import coverage, embeddings, vector_files, words
from crowdweb.synsets.features.models import Coverage, Kind, VectorSet
from crowdweb.synsets.features.vector_files import OnClash
from crowdweb.synsets.models import Image, Synset

_LISTED = 100


@require_safe
@consistent_read
def features(request: HttpRequest, pk: int) -> HttpResponse:
    return _page(request, fetch_project(request, pk))


@synset_page()
def synset_features(request: HttpRequest, synset: Synset) -> HttpResponse:
    """The same page under a synset's tabs, with that synset chosen in its forms."""
    return _page(request, synset.project, synset)


def _page(request: HttpRequest, project: Project, synset: Synset | None = None) -> HttpResponse:
    sets = project.vector_sets.select_related("synset", "job").order_by("-pk")
    stored = sets.filter(active=True).exclude(kind=Kind.PICTURES)
    shown = Prefetch("image_sets__synsets", Synset.objects.exclude(snapshot=None).order_by("pk"))
    stored = stored.prefetch_related(shown)
    pager = Pager.of(request, stored.count(), 50)
    jobs = project.jobs.filter(kind__in=(vector_files.STORE, coverage.PUBLISH), groups=None).order_by("pk")
    last = jobs.filter(kind=vector_files.STORE).last()
    synsets = dict(project.synsets.visible().order_by("name", "pk").values_list("pk", "name"))
    asking = next((one for one in sets.filter(active=False).exclude(upload="") if one.clash), None)
    context = {
        "project": project,
        "files": [(one, _served_by(one)) for one in stored[pager.start : pager.stop]],
        "pager": pager,
        "job": jobs.filter(status__in=PENDING).first(),
        "failed": last if last and last.status == Status.FAILED and not last.cancelled else None,
        "asking": asking,
        "clashing": _clashing(asking.clash, synsets) if asking else [],
        "synsets": synsets.items(),
        "synset": synset,
        "back": f"?from={synset.pk}" if synset else "",
        "covered": Coverage.objects.filter(synset__project=project).exclude(record={}).count(),
    }
    return render(request, "features/features.html", context | _pictures(project, sets))


def _back(request: HttpRequest, project_id: int) -> HttpResponse:
    synset_id = whole_number(request, "from")
    return redirect("synset-features", synset_id) if synset_id else redirect("features", project_id)


def _served_by(file: VectorSet) -> list[Synset]:
    if file.kind == Kind.PREDICTIONS and file.synset:
        return [file.synset]
    return [synset for image_set in file.image_sets.all() for synset in image_set.synsets.all()]


def _clashing(clash: dict[str, Any], names: dict[int, str]) -> list[tuple[int, str, list[Image]]]:
    """Each synset that a file may be for, with some of the images that its keys fit."""
    shown: Any = zip_longest(clash["synsets"], clash.get("images", []), fillvalue=[])
    return [(pk, names[pk], list(Image.objects.filter(pk__in=ids))) for pk, ids in shown if pk in names]


def _pictures(project: Project, sets: Any) -> dict[str, Any]:
    pictures = sets.filter(kind=Kind.PICTURES).first()
    shown = embeddings.shown(project).count()
    # A folder's place on the server is no business of the project's members.
    model = _short(settings.FEATURES_MODEL)
    context = {
        "pictures": pictures,
        "picture_count": shown,
        "model": model,
        "own_model": _short(pictures.name) if pictures and pictures.name else model,
        "installed": pixels.is_installed(),
    }
    if pictures and pictures.job and not pictures.job.cancelled:
        context["error"] = pictures.job.parts.exclude(error="").values_list("error", flat=True).first()
    if pictures and pictures.active:
        unreadable = embeddings.unreadable(project, pictures.name)
        missing, faults = embeddings.missing(project, pictures.name).count(), unreadable.count()
        context |= {"missing": missing, "faults": faults, "embedded": shown - missing - faults}
        context["unreadable"] = unreadable[:_LISTED]
    return context


def _short(model: str) -> str:
    names = (part.rstrip("/").rpartition("/")[2] for part in pixels.model_parts(model))
    return " and ".join(name.partition("@")[0] for name in names)


@require_POST
def embed(request: HttpRequest, pk: int) -> HttpResponse:
    project = fetch_project(request, pk, Role.ADMIN)
    embeddings.turn_on(project, user=user_of(request), keep_model="anew" not in request.POST)
    return _back(request, project.pk)


@require_POST
@once.upload_view(Project.objects.all())
def upload(request: HttpRequest, project: Project) -> HttpResponse:
    kind = Kind.PREDICTIONS if request.POST.get("kind") == Kind.PREDICTIONS else Kind.FEATURES
    synset = _chosen(request, project)
    if not (chosen := request.FILES.getlist("file")):
        raise InputError("Choose a file.")
    if kind == Kind.PREDICTIONS and synset is None:
        raise InputError("Choose the synset that the predictions are for.")
    vector_files.start(
        project,
        chosen[0],
        kind,
        user=user_of(request),
        synset=synset,
        on_clash=OnClash.ASK,
        add_images=kind == Kind.FEATURES and "add_images" in request.POST,
        model=_text(request, "model", "The model's name", required=False, max_length=ANSWER_SIZE),
    )
    return _back(request, project.pk)


def _text(request: HttpRequest, name: str, called: str, **rules: Any) -> str:
    try:
        return forms.CharField(**rules).clean(request.POST.get(name))
    except forms.ValidationError as error:
        raise InputError(f"{called}: {error.messages[0]}") from None


def _chosen(request: HttpRequest, project: Project) -> Synset | None:
    field = forms.ModelChoiceField(project.synsets.visible(), required=False)
    try:
        return field.clean(request.POST.get("synset"))
    except forms.ValidationError:
        raise InputError("That synset is no longer in the project.") from None


@synset_action()
def search(request: HttpRequest, synset: Synset) -> HttpResponse:
    phrase = _text(request, "phrase", "The phrase", max_length=words.PHRASE_SIZE)
    return redirect(words.start_search(synset, phrase, user=user_of(request)))


@require_POST
def answer(request: HttpRequest, pk: int) -> HttpResponse:
    waiting = fetch(request, VectorSet.objects.all(), pk, Role.ADMIN)
    vector_files.answer(waiting, _chosen(request, waiting.project), user=user_of(request))
    return _back(request, waiting.project_id)


@require_POST
def remove(request: HttpRequest, pk: int) -> HttpResponse:
    found = fetch(request, VectorSet.objects.all(), pk, Role.ADMIN)
    vector_files.remove(found, user=user_of(request))
    return _back(request, found.project_id)
