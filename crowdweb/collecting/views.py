"""The admin's pages."""

from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST, require_safe

from aggregation import InputError
from crowdweb.accounts import links
from crowdweb.accounts.projects.access import fetch, user_of
from crowdweb.accounts.projects.models import Role
from crowdweb.collecting import controls, forms, participants, progress, screen
from crowdweb.collecting.doubt import estimate
from crowdweb.collecting.models import Collection, CollectionSynset, Ending, Purpose, State
from crowdweb.collecting.workers.api import PROLIFIC
from crowdweb.collecting.workers.models import Participant
from crowdweb.core.consistency import consistent_read
from crowdweb.core.forms import page_with_form, posted, refusal_as_message, refusal_in, render_forms
from crowdweb.core.jobs.models import PENDING
from crowdweb.core.paging import Pager
from crowdweb.experts.labelling import keys
from crowdweb.runs.refreshing import plans
from crowdweb.synsets.access import fetch_synset
from crowdweb.synsets.models import Synset

_PROLIFIC_QUERY = "&".join(f"{name}={{{{%{name}%}}}}" for name in PROLIFIC.values())


def _collection(request: HttpRequest, pk: int) -> Collection:
    return fetch(request, Collection.objects.select_related("project"), pk, Role.ADMIN)


def _frame(collection: Collection) -> dict[str, Any]:
    """A collection shows under its first synset's tabs, for as long as it has one."""
    own = Synset.objects.visible().filter(collection_parts__collection=collection)
    synset = own.order_by("collection_parts").first()
    frame = "synsets/base.html" if synset else "projects/base.html"
    return {"collection": collection, "project": collection.project, "synset": synset, "frame": frame}


@require_safe
def collections(request: HttpRequest, pk: int) -> HttpResponse:
    """The synset's tab: its latest collection, or else the form."""
    synset = fetch_synset(request, pk, Role.ADMIN)
    latest = Collection.objects.filter(parts__synset=synset).exclude(ending=Ending.WITHDRAWN).last()
    return redirect(latest) if latest else redirect("collection-new", pk)


@page_with_form
def new(request: HttpRequest, pk: int) -> HttpResponse:
    synset = fetch_synset(request, pk, Role.ADMIN)
    earlier = Collection.objects.filter(parts__synset=synset).order_by("-pk")[:10]
    context: dict[str, Any] = {"synset": synset, "earlier": earlier}
    if reason := controls.why_not(synset):
        return render(request, "collecting/not_ready.html", context | {"reason": reason})
    data, draft = posted(request), Collection(max_votes=controls.default_max_votes([synset]))
    needed = estimate([synset], draft.confidence, draft.max_votes)
    settings = forms.SettingsForm(data, instance=draft, initial={"budget": needed.budget})
    instructions, more = forms.InstructionsForm(data, synset, {}), forms.MoreSynsetsForm(data, synset)
    if all([settings.is_valid(), instructions.is_valid(), more.is_valid()]):
        text, examples = instructions.cleaned_data["instructions"], instructions.examples()
        if "preview" in request.POST:
            return screen.preview(request, draft, synset, text, examples)
        given = settings.cleaned_data
        if given["votes_per_image"] and "budget" not in settings.changed_data:
            given["budget"] = None  # The suggestion was for stopping by confidence.
        with refusal_in(settings):
            told = {"instructions": text, "examples": examples}
            return redirect(controls.start(more.chosen(), user=user_of(request), **told, **given))
    context |= {"settings": settings, "instructions": instructions, "more": more}
    context |= {"estimate": needed, "budget": needed.budget} if data is None else _estimate(settings, more)
    return render_forms(request, "collecting/new.html", context)


@require_POST
def estimate_votes(request: HttpRequest, pk: int) -> HttpResponse:
    """It changes nothing, but a thousand synsets would not fit in an address."""
    synset = fetch_synset(request, pk, Role.ADMIN)
    context = _estimate(forms.SettingsForm(request.POST), forms.MoreSynsetsForm(request.POST, synset))
    return render(request, "collecting/_estimate.html", context)


def _estimate(settings: forms.SettingsForm, more: forms.MoreSynsetsForm) -> dict[str, Any]:
    settings.is_valid()
    given, synsets = settings.cleaned_data, more.chosen()
    if fixed := given.get("votes_per_image"):
        images = sum(synset.current.image_count for synset in synsets)
        return {"fixed": fixed, "images": images, "votes": fixed * images}
    if "confidence" not in given or "max_votes" not in given:
        return {}
    needed = estimate(synsets, given["confidence"], given["max_votes"])
    return {"estimate": needed, "budget": given.get("budget")}


@require_safe
@never_cache
@consistent_read
def live(request: HttpRequest, pk: int) -> HttpResponse:
    collection = _collection(request, pk)
    figures = progress.Progress(collection)
    pager = Pager.of(request, figures.workers, 50)
    shown = list(participants.of(collection).order_by("pk")[pager.start : pager.stop])
    agreement = participants.agreement(collection, shown)
    jobs = collection.project.jobs.filter(status__in=PENDING)
    url = links.absolute(request, "collect", collection.link)
    context: dict[str, Any] = _frame(collection) | {
        "progress": figures,
        "url": url,
        "prolific_url": f"{url}?{_PROLIFIC_QUERY}",
        "is_local": url.partition("://")[2].startswith(("127.0.0.1", "localhost", "[::1]")),
        "chart": progress.error_chart(collection),
        "workers": [(one, agreement.get(one.worker_id)) for one in shown],
        "pager": pager,
        "parts": collection.parts.select_related("synset").order_by("pk")[:100],
        "has_checks": collection.parts.filter(candidates__purpose=Purpose.CHECK).exists(),
        "job": jobs.filter(next_url=collection.get_absolute_url()).first(),
        "weighing": not collection.withdrawn and collection.parts.filter(plans.LACKS_VOTES).exists(),
        "finishing": any(one.about_to_finish for one in shown),
        "others": collection.project.collections.exclude(pk=pk).order_by("-pk")[:10],
    }
    if collection.state == State.DONE:
        context["keys_wait"] = not (context["synset"] and keys.are_done(context["synset"]))
    return render(request, "collecting/live.html", context)


@page_with_form
def settings(request: HttpRequest, pk: int) -> HttpResponse:
    collection = _collection(request, pk)
    form = forms.EditSettingsForm(posted(request), instance=Collection.objects.get(pk=pk))
    if form.is_valid():
        with refusal_in(form):
            controls.change(collection, **form.cleaned_data)
            messages.success(request, "Saved.")
            return redirect(collection)
    return render_forms(request, "collecting/settings.html", _frame(collection) | {"settings": form})


def _part(request: HttpRequest, pk: int, synset_id: int) -> CollectionSynset:
    parts = _collection(request, pk).parts
    return get_object_or_404(parts, synset=synset_id, synset__snapshot__isnull=False)


@page_with_form
def instructions(request: HttpRequest, pk: int, synset_id: int) -> HttpResponse:
    part = _part(request, pk, synset_id)
    stored = {"instructions": part.instructions}
    form = forms.InstructionsForm(posted(request), part.synset, part.example_labels(), initial=stored)
    if form.is_valid():
        text = form.cleaned_data["instructions"]
        if "preview" in request.POST:
            return screen.preview(request, part.collection, part.synset, text, form.examples())
        controls.instruct(part, text, form.examples(), user=user_of(request))
        messages.success(request, "Saved. Workers see it with their next pictures.")
        return redirect(part.collection)
    context = {"collection": part.collection, "synset": part.synset, "instructions": form}
    return render_forms(request, "collecting/instructions.html", context)


@require_safe
def preview(request: HttpRequest, pk: int, synset_id: int) -> HttpResponse:
    part = _part(request, pk, synset_id)
    return screen.preview(request, part.collection, part.synset, part.instructions, part.example_labels())


@require_POST
def change(request: HttpRequest, pk: int) -> HttpResponse:
    collection, form = _collection(request, pk), forms.ChangeForm(request.POST)
    with refusal_as_message(request):
        if not form.is_valid():
            raise InputError("The budget must be a whole number of votes, 1 or more.")
        controls.change(collection, **{name: value for name, value in form.cleaned_data.items() if value})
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
    page = collection.get_absolute_url()
    participants.erase(collection.project, workers, user=user_of(request), next_url=page)
    return redirect(page)


@require_POST
def erase(request: HttpRequest, pk: int) -> HttpResponse:
    participant = fetch(request, Participant.objects.all(), pk, Role.ADMIN)
    page = participant.collection.get_absolute_url()
    participants.erase(participant.project, [participant.worker_id], user=user_of(request), next_url=page)
    return redirect(page)


@require_POST
def exclude(request: HttpRequest, pk: int, excluded: bool) -> HttpResponse:
    participant = fetch(request, Participant.objects.all(), pk, Role.ADMIN)
    participants.exclude(participant, excluded, user=user_of(request))
    outcome = "no longer count, and they get no more tasks" if excluded else "count again"
    messages.success(request, f"The votes of {participant} {outcome}.")
    return redirect(participant.collection)


@require_POST
def block(request: HttpRequest, pk: int, blocked: bool) -> HttpResponse:
    participant = fetch(request, Participant.objects.all(), pk, Role.ADMIN)
    participants.block(participant, blocked)
    outcome = "gets no more tasks. Their votes stay, and are weighed" if blocked else "can go on"
    messages.success(request, f"{participant} {outcome}.")
    return redirect(participant.collection)
