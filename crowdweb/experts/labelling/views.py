from dataclasses import replace

from django import forms
from django.contrib import messages
from django.db.models import Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse

from aggregation import InputError, methods
from crowdweb.accounts.projects.access import user_of
from crowdweb.accounts.projects.models import Role
from crowdweb.core.forms import cleaned
from crowdweb.experts import verdicts
from crowdweb.experts.answers import Answer
from crowdweb.experts.labelling import keys, rounds, screen, solo
from crowdweb.experts.models import LabelPurpose, Mark
from crowdweb.runs import scheduler
from crowdweb.runs.labels import final_run
from crowdweb.synsets.access import synset_action, synset_page
from crowdweb.synsets.features import words
from crowdweb.synsets.models import Synset
from crowdweb.synsets.tags.answers import Tags, texts_of
from crowdweb.synsets.tags.likely import likely_tags


class DefinitionForm(forms.Form):
    definition = forms.CharField(required=False, max_length=10_000)
    #: The definition that the form showed.
    was = forms.CharField(required=False)


@synset_page(Role.EXPERT, post=Role.EXPERT)
def label(request: HttpRequest, synset: Synset) -> HttpResponse:
    user = user_of(request)
    if request.method == "POST":
        notice = screen.save(request, synset, LabelPurpose.KEY)
        if not synset.current.solo:
            return screen.reply(_items(synset, user.pk), notice=notice)
        if not (outlook := solo.Outlook(synset)).stop:
            solo.add_round(synset, unless_open=solo.AHEAD)
        return screen.reply(_items(synset, user.pk), [screen.question_of(synset)], notice, outlook.sentence)
    if synset.question_id:
        return redirect("label", synset.question_id)
    context = screen.context(synset, _items(synset, user.pk), request.path)
    context |= {"standing": rounds.standing(synset), "final": final_run(synset)}
    if synset.current.solo:
        return render(request, "labelling/solo.html", context)
    begun = synset.current.vote_count or synset.key_images.exists()
    return render(request, "labelling/keys.html" if begun else "labelling/none.html", context)


@synset_action()
def next_round(request: HttpRequest, synset: Synset) -> HttpResponse:
    if not keys.open_count(synset):
        try:
            rounds.add(synset, user_of(request))
        except InputError as error:  # The page with the button was out of date.
            messages.warning(request, str(error))
    return redirect("label", synset.pk)


@synset_page(post=Role.EXPERT)
def outcome(request: HttpRequest, synset: Synset) -> HttpResponse:
    """Leads to what the last round changed, once a run has seen it. Posting starts that run."""
    if request.method == "POST":
        scheduler.start(synset, user=user_of(request))
        return redirect(request.path)
    now = rounds.standing(synset)
    context = {"synset": synset, "standing": now, "default": methods.DEFAULT}
    if "HX-Request" in request.headers:
        part = "labelling/_solo_finished.html" if now.outlook else "labelling/_finished.html"
        return render(request, part, context | {"final": final_run(synset)})
    if now.outlook:
        return redirect(synset)
    if now.run and now.before and not synset.has_tags:
        runs = {"first": now.before.pk, "second": now.run.pk}
        return redirect(reverse("compare", args=[synset.pk], query=runs))
    return redirect(now.run) if now.run else render(request, "labelling/outcome.html", context)


@synset_action()
def definition(request: HttpRequest, synset: Synset) -> HttpResponse:
    form = DefinitionForm(request.POST)
    wanted, was = cleaned(form)["definition"], form.cleaned_data["was"]
    if "was" in request.POST and synset.definition.split() not in (was.split(), wanted.split()):
        return render(request, "labelling/_definition.html", {"synset": synset, "unsaved": form})
    synset.definition = wanted
    synset.save(update_fields=["definition"])
    words.reworded(synset, user=user_of(request))
    return render(request, "labelling/_definition.html", {"synset": synset})


def _items(synset: Synset, user_id: int) -> list[screen.Item]:
    """The latest round, and any earlier key image that is open again. With no crowd, also the round before it."""
    overlap = synset.current.solo
    recent = Q(round__gte=keys.last_round(synset) - overlap)
    shown = list(keys.listed(synset).filter(recent | Q(mark=None)).select_related("image"))
    histories = verdicts.histories(synset, (key.image_id for key in shown))
    items = []
    for key in shown:
        own = verdicts.standing(histories.get(key.image_id, [])).get(user_id)
        if own and key.mark != Mark.DISPUTED and own.mark == key.mark:
            answer, others = Answer.of(key).value, ""
        else:
            others = key.choice_name or (Mark(key.mark).label if key.mark else "")
            answer = Answer.of(own).value if own and key.mark else ""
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
