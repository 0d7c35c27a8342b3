from dataclasses import replace
from typing import Any

import numpy as np
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods, require_safe

from aggregation import InputError
from aggregation.votes import Bools, Ints
from crowdweb.accounts.projects.access import fetch, user_of
from crowdweb.accounts.projects.models import Role
from crowdweb.collecting.models import State
from crowdweb.collecting.templatetags.collecting import bought_by_doubt
from crowdweb.core.consistency import consistent_read
from crowdweb.core.paging import Pager, whole_number
from crowdweb.review import forms, judging, tiles
from crowdweb.review.raters import figures, meeting
from crowdweb.runs.labels import FinalLabels
from crowdweb.synsets.models import Synset, Worker

_TILES, _CHOICES = 48, 50


@require_safe
@consistent_read
def agreement(request: HttpRequest, pk: int) -> HttpResponse:
    synset = fetch(request, Synset.objects.visible(), pk, Role.VIEWER)
    if synset.has_tags:
        return redirect(f"{synset.get_absolute_url()}#tags")
    snapshot, found = synset.current, figures.for_page(synset)
    choices = [own | {"id": one["id"]} for own, one in zip(found["choices"], snapshot.choices, strict=True)]
    if is_square := len(choices) <= figures.SIDE:
        for row, choice in enumerate(choices):
            choice["cells"] = [
                (other, found["confusions"].get((row, i), 0)) for i, other in enumerate(choices)
            ]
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
        "confused": [] if is_square else [(choices[a], choices[b]) for a, b in found["confusions"]],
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


@never_cache  # Or Back would show an image as open that is settled.
@require_http_methods(["GET", "HEAD", "POST"])
def meet(request: HttpRequest, pk: int) -> HttpResponse:
    posted = request.method == "POST"
    synset = fetch(request, Synset.objects.visible(), pk, Role.EXPERT if posted else Role.VIEWER)
    if synset.has_tags:
        return redirect("queue", pk)
    only = meeting.Only(_ids(request, "worker"), _ids(request, "choice"))
    ids = meeting.split_images(synset, only)
    if posted:
        return _settle(request, synset, ids)
    is_open = meeting.are_open(synset, ids)
    asked = np.flatnonzero(ids == (whole_number(request, "image") or 0))
    place = next(iter([*asked, *np.flatnonzero(is_open)[:1]]), None)
    pager = Pager.of(request, len(ids), _TILES, holding=place or 0)
    rows = synset.current.image_rows(ids[pager.start : pager.stop])
    names, place_of = synset.current.choice_names, synset.current.choice_index
    context: dict[str, Any] = tiles.controls(synset) | {
        "synset": synset,
        "total": len(ids),
        "settled": int((~is_open).sum()),
        "workers": Worker.objects.filter(project=synset.project, pk__in=only.workers).order_by("key"),
        "between": [names[place_of[choice]] for choice in only.choices if choice in place_of],
        "is_narrowed": only != meeting.EVERY,
        "tiles": tiles.tiles(synset, synset.current, FinalLabels(synset).take(rows)),
        "pager": pager,
        "collecting": synset.owner.collection_parts.filter(collection__state=State.OPEN).exists(),
        "last": _last(request, synset),
    }
    if place is not None:
        image = int(ids[place])
        sides, options = (
            meeting.who_said(synset, image),
            {one.label: one for one in reversed(context["options"])},
        )
        context |= {
            "image": synset.images_by_id([image])[image],
            "number": place + 1,
            "previous": ids[place - 1],
            "next": ids[(place + 1) % len(ids)],
            "sides": sides,
            "standing": judging.standings(synset, [image])[image],
            "typed": any(len(option.key) != 1 for option in options.values()),
            "voted_for": [replace(options[name], key=str(i)) for i, (name, _) in enumerate(sides[:9], 1)],
        }
    return render(request, "raters/meeting.html", context)


def _settle(request: HttpRequest, synset: Synset, ids: Ints) -> HttpResponse:
    """Leads on to the next open image, or back to this one if it was refused."""
    (image, answer), *_ = forms.answers_in(request.POST, synset)
    note = forms.cleaned(forms.JudgeForm(request.POST))["note"]
    query = request.GET.copy()
    for name in ("image", "page", "last"):
        query.pop(name, None)
    try:
        if meeting.settle(synset, user_of(request), image, answer, note, request.POST.get("seen", "")):
            query["last"] = str(image)
        following = _following(ids, meeting.are_open(synset, ids), image)
    except InputError as error:
        messages.error(request, str(error))
        following = image
    if following:
        query["image"] = str(following)
    return redirect(f"{request.path}?{query.urlencode()}".removesuffix("?"))


def _following(ids: Ints, is_open: Bools, image: int) -> int | None:
    turn = -int(np.argmax(ids == image)) if len(ids) else 0
    return next(map(int, np.roll(ids, turn)[np.roll(is_open, turn)]), None)


def _last(request: HttpRequest, synset: Synset) -> Any:
    """The label that this user has just given, to undo."""
    own = judging.history(synset).filter(user=user_of(request), undone=None)
    return own.filter(image=image).first() if (image := whole_number(request, "last")) else None


def _ids(request: HttpRequest, name: str) -> tuple[int, ...]:
    """Two at most. A mangled address just gives the default view."""
    texts = request.GET.getlist(name)[:2]
    return tuple(
        sorted({int(text) for text in texts if text.isascii() and text.isdigit() and len(text) < 16})
    )
