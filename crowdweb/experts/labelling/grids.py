"""The second way to label with no crowd: confirm a grid of one choice's pictures, and relabel the few wrong ones.

The model's label shows meanwhile, so these labels count as reviews, which are no fair test of the model.
"""

import numpy as np
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods

from crowdweb.accounts.projects.access import fetch, user_of
from crowdweb.accounts.projects.models import Role
from crowdweb.core.paging import whole_number
from crowdweb.experts import experts
from crowdweb.experts.labelling import keys, screen, solo
from crowdweb.experts.models import LabelPurpose, Mark
from crowdweb.review import judging
from crowdweb.runs.models import Run
from crowdweb.synsets import bulk
from crowdweb.synsets.features.evidence import SynsetImages
from crowdweb.synsets.models import Image, Synset

GRID = 24
#: The most images that are asked about again at once.
_AGAIN = 200

require_form = require_http_methods(["GET", "HEAD", "POST"])


@never_cache  # Or Back would offer a grid that is confirmed already.
@require_form
def confirm(request: HttpRequest, pk: int) -> HttpResponse:
    synset = fetch(request, Synset.objects.visible(), pk, Role.EXPERT)
    if request.method == "POST":
        return _save(request, synset)
    if not synset.current.solo:
        return redirect("label", pk)
    outlook = solo.Outlook.of(synset)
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
    cells = run.results.read("sorted")
    return {
        one["id"]: int(size)
        for one, size in zip(run.seen.choices, cells["sure"] + cells["doubtful"], strict=True)
    }


def _grid(synset: Synset, run: Run, choice_id: int) -> list[Image]:
    """First the least sure of the sure ones, which are mostly right and yet worth a look. The doubtful come last."""
    start, sure, doubtful = run.results.read("sorted")[run.seen.choice_index[choice_id]].tolist()
    rows = run.results.read("by_outcome", start, start + sure + doubtful)
    ids = SynsetImages(synset, run.seen).ids[np.concatenate([rows[:sure][::-1], rows[sure:]])]
    ids = ids[~keys.taken(synset, ids) & (synset.current.image_rows(ids) >= 0)][:GRID].tolist()
    images = synset.images_by_id(ids)
    return [images[pk] for pk in ids if pk in images]


def _save(request: HttpRequest, synset: Synset) -> HttpResponse:
    answer = experts.answer_by_value(synset, request.POST.get("choice", ""))
    shown, wrong = _ids(request.POST.getlist("image")), _ids(request.POST.getlist("wrong"))
    answers = [(image, answer) for image in shown if image not in wrong]
    action = judging.judge(synset, user_of(request), answers, note="", settles=False, keeps=True)
    query = {"choice": answer.value} | ({"saved": str(action)} if action else {})
    if wrong:
        return redirect(reverse("label-again", args=[synset.pk], query=query | {"image": wrong}))
    return redirect(reverse("confirm", args=[synset.pk], query=query))


def _ids(texts: list[str]) -> list[int]:
    ids = (int(text) for text in texts if text.isascii() and text.isdigit() and len(text) < 16)
    return list(dict.fromkeys(ids))[:_AGAIN]


@never_cache
@require_form
def again(request: HttpRequest, pk: int) -> HttpResponse:
    """The labelling screen for a grid's wrong pictures or, if it names none, for those that fit no choice."""
    synset, user = fetch(request, Synset.objects.visible(), pk, Role.EXPERT), user_of(request)
    if request.method == "POST":
        (image, answer), given = screen.answer_from(request, synset), screen.given_at(request)
        keys.label(synset, user, [(image, answer)], LabelPurpose.REVIEW, given=given)
        return JsonResponse({"notice": screen.notice(synset, user, image, answer, given)})
    wrong = _ids(request.GET.getlist("image"))
    ids = np.array(wrong or solo.misfit_ids(synset)[:_AGAIN], dtype=np.int64)
    images = synset.images_by_id(ids[synset.current.image_rows(ids) >= 0].tolist())
    done = synset.verdicts.filter(image__in=bulk.among(images)).exclude(mark=Mark.NO_CHOICE)
    answers = {one.image_id: experts.Answer(one.mark, one.choice_id).value for one in done}
    items = [screen.Item(images[pk], answers.get(pk, "")) for pk in ids.tolist() if pk in images]
    query = {name: request.GET[name] for name in ("choice", "saved") if name in request.GET}
    context = screen.context(synset, items, reverse("label-again", args=[pk])) | {
        "wrong": wrong,
        "onward": reverse("confirm", args=[pk], query=query) if wrong else reverse("label", args=[pk]),
    }
    return render(request, "labelling/again.html", context)
