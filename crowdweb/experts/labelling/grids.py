"""The second way to label with no crowd: confirm a grid of one choice's pictures, and relabel the few wrong ones.

The model's label shows meanwhile, so these labels count as reviews, which are no fair test of the model.
"""

import numpy as np
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import redirect, render
from django.urls import reverse

from crowdweb.accounts.projects.access import user_of
from crowdweb.accounts.projects.models import Role
from crowdweb.core.paging import as_ids, whole_number
from crowdweb.experts.answers import Answer, answer_by_value
from crowdweb.experts.labelling import keys, screen, solo
from crowdweb.experts.models import LabelPurpose, Mark
from crowdweb.review import overrules
from crowdweb.runs.models import Run
from crowdweb.synsets.access import synset_page
from crowdweb.synsets.features.evidence import SynsetImages
from crowdweb.synsets.models import Image, Synset

GRID = 24
#: The most images that are asked about again at once.
_AGAIN = 200


@synset_page(Role.EXPERT, post=Role.EXPERT)
def confirm(request: HttpRequest, synset: Synset) -> HttpResponse:
    if request.method == "POST":
        return _save(request, synset)
    if not synset.current.solo:
        return redirect("label", synset.pk)
    outlook = solo.Outlook(synset)
    run, choices = outlook.run, synset.current.choices
    sizes = _sizes(run) if run else {}
    largest = max(choices, key=lambda choice: sizes.get(choice["id"], 0))
    choice = next((one for one in choices if one["id"] == whole_number(request, "choice")), largest)
    last = synset.expert_labels.filter(user=user_of(request), undone=None).order_by("pk").last()
    context = {
        "synset": synset,
        "outlook": outlook,
        "choices": choices,
        "choice": choice,
        "definition": synset.choices.get(pk=choice["id"]).definition,
        "images": _grid(synset, run, choice["id"]) if run and choice["id"] in sizes else [],
    }
    if last and str(last.action) == request.GET.get("saved"):
        context |= {"saved": last, "saved_count": synset.expert_labels.filter(action=last.action).count()}
    return render(request, "labelling/confirm.html", context)


def _sizes(run: Run) -> dict[int, int]:
    """Choice id → how many images the model gave it."""
    cells = zip(run.seen.choices, run.results.read("sorted").tolist(), strict=True)
    return {choice["id"]: sure + doubtful for choice, (_, sure, doubtful) in cells}


def _grid(synset: Synset, run: Run, choice_id: int) -> list[Image]:
    """First the least sure of the sure ones, which are mostly right and yet worth a look. The doubtful come last."""
    start, sure, doubtful = run.results.read("sorted")[run.seen.choice_index[choice_id]].tolist()
    rows = run.results.read("by_outcome", start, start + sure + doubtful)
    ids = SynsetImages(synset, run.seen).ids[np.concatenate([rows[:sure][::-1], rows[sure:]])]
    return synset.images_in_order(ids[keys.are_spare(synset, ids)][:GRID].tolist())


def _save(request: HttpRequest, synset: Synset) -> HttpResponse:
    answer = answer_by_value(synset, request.POST.get("choice", ""))
    shown, wrong = (as_ids(request.POST.getlist(name))[:_AGAIN] for name in ("image", "wrong"))
    answers = [(image, answer) for image in shown if image not in wrong]
    action = overrules.judge(synset, user_of(request), answers, keeps=True)
    query = {"choice": answer.value} | ({"saved": str(action)} if action else {})
    if wrong:
        return redirect(reverse("label-again", args=[synset.pk], query=query | {"image": wrong}))
    return redirect(reverse("confirm", args=[synset.pk], query=query))


@synset_page(Role.EXPERT, post=Role.EXPERT)
def again(request: HttpRequest, synset: Synset) -> HttpResponse:
    """The labelling screen for a grid's wrong pictures or, if it names none, for those that fit no choice."""
    if request.method == "POST":
        return JsonResponse({"notice": screen.save(request, synset, LabelPurpose.REVIEW)})
    wrong = as_ids(request.GET.getlist("image"))
    ids = np.array((wrong or solo.misfit_ids(synset))[:_AGAIN], dtype=np.int64)
    images = synset.images_in_order(ids[synset.current.image_rows(ids) >= 0].tolist())
    done = synset.verdicts.filter(image__in=images).exclude(mark=Mark.NO_CHOICE)
    answers = {one.image_id: Answer.of(one).value for one in done}
    items = [screen.Item(image, answers.get(image.pk, "")) for image in images]
    query = {name: request.GET[name] for name in ("choice", "saved") if name in request.GET and wrong}
    onward = reverse("confirm" if wrong else "label", args=[synset.pk], query=query)
    context = screen.context(synset, items, request.path) | {"wrong": wrong, "onward": onward}
    return render(request, "labelling/again.html", context)
