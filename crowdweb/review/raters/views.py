from dataclasses import replace
from typing import Any

import numpy as np
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from aggregation.votes import Bools, Ints
from crowdweb.accounts.projects.access import user_of
from crowdweb.accounts.projects.models import Role
from crowdweb.collecting.models import State
from crowdweb.collecting.templatetags.collecting import bought_by_doubt
from crowdweb.core.forms import refusal_as_message
from crowdweb.core.paging import Pager, as_ids, whole_number
from crowdweb.review import forms, history, tiles
from crowdweb.review.raters import figures, meeting
from crowdweb.runs.labels import FinalLabels
from crowdweb.synsets.access import synset_page
from crowdweb.synsets.models import Synset, Worker

_TILES, _CHOICES = 48, 50


@synset_page()
def agreement(request: HttpRequest, synset: Synset) -> HttpResponse:
    if synset.has_tags:
        return redirect(f"{synset.get_absolute_url()}#tags")
    snapshot, found = synset.current, figures.for_page(synset)
    choices = [own | {"id": one["id"]} for own, one in zip(found["choices"], snapshot.choices, strict=True)]
    confusions = found["confusions"]
    if is_square := len(choices) <= figures.SIDE:
        for row, choice in enumerate(choices):
            choice["cells"] = [(other, confusions.get((row, i), 0)) for i, other in enumerate(choices)]
    listed = choices if is_square else [choice for choice in choices if choice["votes"]]
    pager = Pager.of(request, len(listed), _CHOICES)
    context = {
        "synset": synset,
        "snapshot": snapshot,
        "found": found,
        "sentence": figures.sentence(found) + f" {figures.BIASED}" * bought_by_doubt(synset),
        "open": meeting.open_count(synset),
        "matrix": _matrix(synset, found["pairs"]),
        "choices": listed[pager.start : pager.stop],
        "pager": pager,
        "is_square": is_square,
        "confused": [] if is_square else [(choices[a], choices[b]) for a, b in confusions],
    }
    return render(request, "raters/agreement.html", context)


def _matrix(synset: Synset, pairs: list[dict[str, Any]]) -> list[tuple[Worker, list[Any]]]:
    """Each worker, with every worker and what the two have in common."""
    rows = sorted({row for pair in pairs for row in pair["workers"]})
    ids = synset.current.arrays.take("workers", rows)["id"].tolist()
    found = Worker.objects.in_bulk(ids)
    workers = {row: found[pk] for row, pk in zip(rows, ids, strict=True)}
    by_rows = {frozenset(pair["workers"]): pair for pair in pairs}
    return [(workers[a], [(workers[b], by_rows.get(frozenset((a, b)))) for b in rows]) for a in rows]


@synset_page(post=Role.EXPERT)
def meet(request: HttpRequest, synset: Synset) -> HttpResponse:
    if synset.has_tags:
        return redirect("queue", synset.pk)
    workers, choices = (sorted(as_ids(request.GET.getlist(name)[:2])) for name in ("worker", "choice"))
    ids = meeting.split_images(synset, workers, choices)
    if request.method == "POST":
        return _settle(request, synset, ids)
    is_open = meeting.are_open(synset, ids)
    asked = np.flatnonzero(ids == (whole_number(request, "image") or 0))
    place = next(iter([*asked, *np.flatnonzero(is_open)[:1]]), None)
    pager = Pager.of(request, len(ids), _TILES, holding=place or 0)
    labels = FinalLabels(synset).of_images(ids[pager.start : pager.stop])
    names, place_of = synset.current.choice_names, synset.current.choice_index
    own = history.of(synset).filter(user=user_of(request), undone=None)
    context: dict[str, Any] = tiles.controls(synset) | {
        "total": len(ids),
        "settled": int((~is_open).sum()),
        "workers": Worker.objects.filter(project=synset.project, pk__in=workers).order_by("key"),
        "between": [names[place_of[choice]] for choice in choices if choice in place_of],
        "is_narrowed": bool(workers or choices),
        "tiles": tiles.tiles(synset, synset.current, labels),
        "pager": pager,
        "collecting": synset.owner.collection_parts.filter(collection__state=State.OPEN).exists(),
        # The label that this user has just given, to undo.
        "last": (last := whole_number(request, "last")) and own.filter(image=last).first(),
    }
    if place is not None:
        image, options = int(ids[place]), {one.label: one for one in reversed(context["options"])}
        sides = meeting.who_said(synset, image)
        context |= {
            "image": synset.images_by_id([image])[image],
            "number": place + 1,
            "previous": ids[place - 1],
            "next": ids[(place + 1) % len(ids)],
            "sides": sides,
            "standing": history.standings(synset, [image])[image],
            "typed": any(len(option.key) != 1 for option in options.values()),
            "voted_for": [replace(options[name], key=str(i)) for i, (name, _) in enumerate(sides[:9], 1)],
        }
    return render(request, "raters/meeting.html", context)


def _settle(request: HttpRequest, synset: Synset, ids: Ints) -> HttpResponse:
    """Leads on to the next open image, or back to this one if it was refused."""
    answers, _ = forms.answers_in(request.POST, synset)
    (image, answer), query = answers[0], request.GET.copy()
    for name in ("image", "page", "last"):
        query.pop(name, None)
    following: int | None = image
    with refusal_as_message(request):
        if meeting.settle(synset, user_of(request), image, answer, request.POST.get("seen", "")):
            query["last"] = str(image)
        following = _following(ids, meeting.are_open(synset, ids), image)
    if following:
        query["image"] = str(following)
    return redirect(f"{request.path}?{query.urlencode()}".removesuffix("?"))


def _following(ids: Ints, is_open: Bools, image: int) -> int | None:
    turn = -int(np.argmax(ids == image)) if len(ids) else 0
    return next(map(int, np.roll(ids, turn)[np.roll(is_open, turn)]), None)
