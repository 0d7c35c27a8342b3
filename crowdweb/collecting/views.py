"""The admin's pages."""

from typing import Any

from django.contrib import messages
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods, require_POST, require_safe

from aggregation import InputError
from crowdweb.accounts import links
from crowdweb.accounts.projects.access import fetch, user_of
from crowdweb.accounts.projects.models import Role
from crowdweb.collecting import controls, participants, progress, screen
from crowdweb.collecting.chart import error_chart
from crowdweb.collecting.doubt import estimate
from crowdweb.collecting.forms import (
    ChangeForm,
    EditSettingsForm,
    InstructionsForm,
    MoreSynsetsForm,
    SettingsForm,
)
from crowdweb.collecting.models import Collection, CollectionSynset, Ending, Purpose
from crowdweb.collecting.workers.api import PROLIFIC
from crowdweb.collecting.workers.models import Participant
from crowdweb.core.consistency import consistent_read
from crowdweb.core.jobs.models import PENDING
from crowdweb.core.paging import Pager
from crowdweb.runs.refreshing import plans
from crowdweb.synsets.models import Synset

page_with_form = require_http_methods(["GET", "HEAD", "POST"])
_PROLIFIC_QUERY = "&".join(f"{name}={{{{%{name}%}}}}" for name in PROLIFIC.values())


def _collection(request: HttpRequest, pk: int) -> Collection:
    return fetch(request, Collection.objects.select_related("project"), pk, Role.ADMIN)


def _frame(collection: Collection) -> dict[str, Any]:
    """A collection shows under its first synset's tabs, for as long as it has one."""
    synset = (
        Synset.objects.visible()
        .filter(collection_parts__collection=collection)
        .order_by("collection_parts")
        .first()
    )
    return {
        "collection": collection,
        "project": collection.project,
        "synset": synset,
        "frame": "synsets/base.html" if synset else "projects/base.html",
    }


@require_safe
def collections(request: HttpRequest, pk: int) -> HttpResponse:
    """The synset's tab: its latest collection, or else the form."""
    synset = fetch(request, Synset.objects.visible(), pk, Role.ADMIN)
    latest = Collection.objects.filter(parts__synset=synset).exclude(ending=Ending.WITHDRAWN).last()
    return redirect(latest) if latest else redirect("collection-new", pk)


@page_with_form
def new(request: HttpRequest, pk: int) -> HttpResponse:
    synset = fetch(request, Synset.objects.visible(), pk, Role.ADMIN)
    earlier = Collection.objects.filter(parts__synset=synset).order_by("-pk")[:10]
    context: dict[str, Any] = {"synset": synset, "earlier": earlier}
    if reason := controls.why_not(synset):
        return render(request, "collecting/not_ready.html", context | {"reason": reason})
    data = request.POST if request.method == "POST" else None
    draft = Collection(max_votes=controls.default_max_votes([synset]))
    needed = estimate([synset], draft.confidence, draft.max_votes)
    settings = SettingsForm(data, instance=draft, initial={"budget": needed.budget})
    instructions, more = InstructionsForm(data, synset, {}), MoreSynsetsForm(data, synset)
    if all([settings.is_valid(), instructions.is_valid(), more.is_valid()]):
        text, examples = instructions.cleaned_data["instructions"], instructions.examples()
        if "preview" in request.POST:
            return screen.preview(request, draft, synset, text, examples)
        if settings.cleaned_data["votes_per_image"] and "budget" not in settings.changed_data:
            settings.cleaned_data["budget"] = None  # The suggestion was for stopping by confidence.
        try:
            opened = controls.start(
                more.chosen(),
                user=user_of(request),
                instructions=text,
                examples=examples,
                **settings.cleaned_data,
            )
            return redirect(opened)
        except InputError as error:
            settings.add_error(None, str(error))
    context |= {"settings": settings, "instructions": instructions, "more": more}
    if data is None:
        context |= {"estimate": needed, "budget": needed.budget}
    else:
        context |= _estimate(settings, more.chosen())
    return render(request, "collecting/new.html", context, status=200 if data is None else 400)


@require_POST
def estimate_votes(request: HttpRequest, pk: int) -> HttpResponse:
    """It changes nothing, but a thousand synsets would not fit in an address."""
    synset = fetch(request, Synset.objects.visible(), pk, Role.ADMIN)
    context = _estimate(SettingsForm(request.POST), MoreSynsetsForm(request.POST, synset).chosen())
    return render(request, "collecting/_estimate.html", context)


def _estimate(settings: SettingsForm, synsets: list[Synset]) -> dict[str, Any]:
    settings.is_valid()
    given = settings.cleaned_data
    if fixed := given.get("votes_per_image"):
        images = sum(synset.current.image_count for synset in synsets)
        return {"fixed": fixed, "images": images, "votes": fixed * images, "budget": given.get("budget")}
    if "confidence" not in given or "max_votes" not in given:
        return {}
    return {
        "estimate": estimate(synsets, given["confidence"], given["max_votes"]),
        "budget": given.get("budget"),
    }


@require_safe
@never_cache
@consistent_read
def live(request: HttpRequest, pk: int) -> HttpResponse:
    collection = _collection(request, pk)
    figures = progress.Progress(collection)
    pager = Pager.of(request, figures.workers, 50)
    ordered = progress.participants(collection).order_by("pk")
    shown = list(ordered[pager.start : pager.stop])
    agreement = progress.agreement(collection, shown)
    jobs = collection.project.jobs.filter(status__in=PENDING)
    url = links.absolute(request, "collect", collection.link)
    context = _frame(collection) | {
        "progress": figures,
        "url": url,
        "prolific_url": f"{url}?{_PROLIFIC_QUERY}",
        "is_local": url.partition("://")[2].startswith(("127.0.0.1", "localhost", "[::1]")),
        "chart": error_chart(collection),
        "workers": [(one, agreement.get(one.worker_id)) for one in shown],
        "pager": pager,
        "parts": collection.parts.select_related("synset").order_by("pk")[:100],
        "has_checks": collection.parts.filter(candidates__purpose=Purpose.CHECK).exists(),
        "job": jobs.filter(next_url=collection.get_absolute_url()).first(),
        "weighing": not collection.withdrawn and collection.parts.filter(plans.LACKS_VOTES).exists(),
        "finishing": any(one.about_to_finish for one in shown),
        "others": collection.project.collections.exclude(pk=pk).order_by("-pk")[:10],
    }
    return render(request, "collecting/live.html", context)


@page_with_form
def settings(request: HttpRequest, pk: int) -> HttpResponse:
    collection = _collection(request, pk)
    form = EditSettingsForm(
        request.POST if request.method == "POST" else None, instance=Collection.objects.get(pk=pk)
    )
    if form.is_valid():
        try:
            controls.change(collection, **form.cleaned_data)
            messages.success(request, "Saved.")
            return redirect(collection)
        except InputError as error:
            form.add_error(None, str(error))
    context = _frame(collection) | {"settings": form}
    return render(request, "collecting/settings.html", context, status=400 if form.errors else 200)


def _part(request: HttpRequest, pk: int, synset_id: int) -> tuple[CollectionSynset, dict[int, int]]:
    """With its examples."""
    parts = _collection(request, pk).parts.filter(synset=synset_id, synset__snapshot__isnull=False)
    if (part := parts.first()) is None:
        raise Http404("This collection has no such synset.")
    return part, dict(part.examples.order_by("pk").values_list("image", "choice"))


@page_with_form
def instructions(request: HttpRequest, pk: int, synset_id: int) -> HttpResponse:
    part, examples = _part(request, pk, synset_id)
    data = request.POST if request.method == "POST" else None
    form = InstructionsForm(data, part.synset, examples, initial={"instructions": part.instructions})
    if form.is_valid():
        text = form.cleaned_data["instructions"]
        if "preview" in request.POST:
            return screen.preview(request, part.collection, part.synset, text, form.examples())
        controls.instruct(part, text, form.examples(), user=user_of(request))
        messages.success(request, "Saved. Workers see it with their next pictures.")
        return redirect(part.collection)
    context = {
        "collection": part.collection,
        "synset": part.synset,
        "instructions": form,
    }
    return render(request, "collecting/instructions.html", context, status=400 if form.errors else 200)


@require_safe
def preview(request: HttpRequest, pk: int, synset_id: int) -> HttpResponse:
    part, examples = _part(request, pk, synset_id)
    return screen.preview(request, part.collection, part.synset, part.instructions, examples)


@require_POST
def change(request: HttpRequest, pk: int) -> HttpResponse:
    collection, form = _collection(request, pk), ChangeForm(request.POST)
    try:
        if not form.is_valid():
            raise InputError("The budget must be a whole number of votes, 1 or more.")
        controls.change(collection, **{name: value for name, value in form.cleaned_data.items() if value})
    except InputError as error:
        messages.error(request, str(error))
    return redirect(collection)


@require_POST
def replace_link(request: HttpRequest, pk: int) -> HttpResponse:
    collection = _collection(request, pk)
    controls.replace_link(collection)
    messages.success(request, "The old link no longer works. Send the new one to those who should go on.")
    return redirect(collection)


@require_POST
def withdraw(request: HttpRequest, pk: int) -> HttpResponse:
    collection = _collection(request, pk)
    controls.withdraw(collection, user=user_of(request))
    return redirect(collection)


@require_POST
def erase_all(request: HttpRequest, pk: int) -> HttpResponse:
    collection = _collection(request, pk)
    workers = list(collection.participants.values_list("worker", flat=True))
    participants.start(
        collection.project, workers, user=user_of(request), next_url=collection.get_absolute_url()
    )
    return redirect(collection)


@require_POST
def erase(request: HttpRequest, pk: int) -> HttpResponse:
    participant = fetch(request, Participant.objects.all(), pk, Role.ADMIN)
    page = participant.collection.get_absolute_url()
    participants.start(participant.project, [participant.worker_id], user=user_of(request), next_url=page)
    return redirect(page)


@require_POST
def exclude(request: HttpRequest, pk: int, excluded: bool) -> HttpResponse:
    participant = fetch(request, Participant.objects.all(), pk, Role.ADMIN)
    controls.exclude(participant, excluded, user=user_of(request))
    outcome = "no longer count, and they get no more tasks" if excluded else "count again"
    messages.success(request, f"The votes of {participant} {outcome}.")
    return redirect(participant.collection)


@require_POST
def block(request: HttpRequest, pk: int, blocked: bool) -> HttpResponse:
    participant = fetch(request, Participant.objects.all(), pk, Role.ADMIN)
    controls.block(participant, blocked)
    outcome = "gets no more tasks. Their votes stay, and are weighed" if blocked else "can go on"
    messages.success(request, f"{participant} {outcome}.")
    return redirect(participant.collection)
