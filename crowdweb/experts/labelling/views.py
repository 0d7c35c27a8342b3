from dataclasses import replace

from django import forms
from django.contrib import messages
from django.db.models import Max, Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods, require_POST

from aggregation import InputError, methods
from crowdweb.accounts.projects.access import fetch, user_of
from crowdweb.accounts.projects.models import Role
from crowdweb.core.consistency import consistent_read
from crowdweb.experts import experts, verdicts
from crowdweb.experts.labelling import keys, rounds, screen, solo
from crowdweb.experts.models import Mark
from crowdweb.runs import scheduler
from crowdweb.runs.labels import final_run
from crowdweb.synsets.features import words
from crowdweb.synsets.models import Synset
from crowdweb.synsets.tags.answers import Tags, texts_of
from crowdweb.synsets.tags.likely import likely_tags


class DefinitionForm(forms.Form):
    definition = forms.CharField(required=False, max_length=10_000)
    #: The definition that the form showed.
    was = forms.CharField(required=False)


@never_cache  # Or Back would show labels as they were.
@require_http_methods(["GET", "HEAD", "POST"])
def label(request: HttpRequest, pk: int) -> HttpResponse:
    synset = fetch(request, Synset.objects.visible(), pk, Role.EXPERT)
    user = user_of(request)
    if synset.question_id and request.method != "POST":
        return redirect("label", synset.question_id)
    if request.method == "POST":
        (image, answer), given = screen.answer_from(request, synset), screen.given_at(request)
        keys.label(synset, user, [(image, answer)], given=given)
        notice = screen.notice(synset, user, image, answer, given)
        if not synset.current.solo:
            return screen.reply(_items(synset, user.pk), notice=notice)
        if not (outlook := solo.Outlook.of(synset)).stop:
            solo.add_round(synset, unless_open=solo.AHEAD)
        return screen.reply(_items(synset, user.pk), [screen.question_of(synset)], notice, outlook.sentence)
    context = screen.context(synset, _items(synset, user.pk), reverse("label", args=[pk]))
    context |= {"standing": rounds.standing(synset), "final": final_run(synset)}
    if synset.current.solo:
        return render(request, "labelling/solo.html", context)
    begun = synset.current.vote_count or synset.key_images.exists()
    return render(request, "labelling/keys.html" if begun else "labelling/none.html", context)


@require_POST
def next_round(request: HttpRequest, pk: int) -> HttpResponse:
    synset = fetch(request, Synset.objects.visible(), pk, Role.EXPERT)
    if not keys.open_count(synset):
        try:
            rounds.add(synset, user_of(request))
        except InputError as error:  # The page with the button was out of date.
            messages.warning(request, str(error))
    return redirect("label", pk)


@never_cache
@require_http_methods(["GET", "HEAD", "POST"])
@consistent_read
def outcome(request: HttpRequest, pk: int) -> HttpResponse:
    """Leads to what the last round changed, once a run has seen it. Posting starts that run."""
    posted = request.method == "POST"
    synset = fetch(request, Synset.objects.visible(), pk, Role.EXPERT if posted else Role.VIEWER)
    if posted:
        scheduler.start(synset, user=user_of(request))
        return redirect("round-outcome", pk)
    now = rounds.standing(synset)
    context = {"synset": synset, "standing": now, "default": methods.DEFAULT}
    if now.outlook:
        return (
            render(request, "labelling/_solo_finished.html", context)
            if "HX-Request" in request.headers
            else redirect(synset)
        )
    if request.headers.get("HX-Request"):
        return render(request, "labelling/_finished.html", context | {"final": final_run(synset)})
    if now.run and now.before and not synset.has_tags:
        return redirect(reverse("compare", args=[pk], query={"first": now.before.pk, "second": now.run.pk}))
    if now.run:
        return redirect(now.run)
    return render(request, "labelling/outcome.html", context)


@require_POST
def definition(request: HttpRequest, pk: int) -> HttpResponse:
    synset = fetch(request, Synset.objects.visible(), pk, Role.EXPERT)
    form = DefinitionForm(request.POST)
    if not form.is_valid():
        raise InputError(f"Definition: {form.errors['definition'][0]}")
    wanted, was = form.cleaned_data["definition"], form.cleaned_data["was"]
    if "was" in request.POST and synset.definition.split() not in (was.split(), wanted.split()):
        return render(request, "labelling/_definition.html", {"synset": synset, "unsaved": form})
    synset.definition = wanted
    synset.save(update_fields=["definition"])
    words.reworded(synset, user=user_of(request))
    return render(request, "labelling/_definition.html", {"synset": synset})


def _items(synset: Synset, user_id: int) -> list[screen.Item]:
    """The latest round, and any earlier key image that is open again. With no crowd, also the round before it."""
    latest = synset.key_images.aggregate(latest=Max("round", default=0))["latest"]
    overlap = synset.current.solo
    shown = list(
        keys.listed(synset).filter(Q(round__gte=latest - overlap) | Q(mark=None)).select_related("image")
    )
    histories = verdicts.histories(synset, (key.image_id for key in shown))
    items = []
    for key in shown:
        own = verdicts.standing(histories.get(key.image_id, [])).get(user_id)
        if own and key.mark != Mark.DISPUTED and own.mark == key.mark:
            answer, others = experts.Answer(key.mark, key.choice_id).value, ""
        else:
            others = key.choice_name or (Mark(key.mark).label if key.mark else "")
            answer = experts.Answer(own.mark, own.choice_id).value if own and key.mark else ""
        items.append(screen.Item(key.image, answer, others, round=key.round if overlap else 0))
    return _with_tags(synset, items) if synset.has_tags else items


def _with_tags(question: Synset, items: list[screen.Item]) -> list[screen.Item]:
    tags, likely = Tags(question), likely_tags(question, [item.image.pk for item in items])
    texts = texts_of(question.pk, [int(item.answer) for item in items if item.answer.isdigit()])
    values = {str(pk): tags.to_screen(text) for pk, text in texts.items()}
    return [
        replace(item, answer=values.get(item.answer, item.answer), likely=likely[item.image.pk])
        for item in items
    ]
