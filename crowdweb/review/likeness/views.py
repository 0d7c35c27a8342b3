from typing import Any

import numpy as np
from django.contrib import messages
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils.cache import get_conditional_response
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST, require_safe

from aggregation import InputError
from crowdweb.accounts.projects.access import fetch, user_of
from crowdweb.accounts.projects.models import Role
from crowdweb.core.consistency import consistent_read
from crowdweb.core.jobs.models import PENDING
from crowdweb.core.paging import Pager, whole_number
from crowdweb.experts import experts
from crowdweb.review import doubts, forms, judging, tiles
from crowdweb.review.likeness.atlas import COLOURS, PICTURES, SURE, Atlas, Box, Entry
from crowdweb.review.likeness.finding import Finder
from crowdweb.review.views.images import restart_if_pruned
from crowdweb.synsets.features import coverage
from crowdweb.synsets.features.models import Coverage
from crowdweb.synsets.models import Synset

_TILES, _GROUPS, _OF_A_GROUP = 24, 12, 6
#: A view of no more images than this opens with their pictures, and a larger one with dots.
_FEW = 300
#: So many labels are saved in one request.
_MOST_AT_ONCE = 20_000


def _synset(request: HttpRequest, pk: int) -> Synset:
    return fetch(request, Synset.objects.visible(), pk, Role.VIEWER)


def _tiles(finder: Finder, rows: Any) -> list[tiles.Tile]:
    return tiles.tiles(finder.synset, finder.synset.current, finder.final.take(rows))


def _queue_context(finder: Finder) -> dict[str, Any]:
    uncompared = finder.uncompared()
    counts = {"uncompared": uncompared, "compared": finder.synset.current.image_count - uncompared}
    return tiles.controls(finder.synset) | counts | {"synset": finder.synset}


def _unmapped(request: HttpRequest, synset: Synset) -> HttpResponse:
    kinds = (coverage.MAP, coverage.EMBED, coverage.PUBLISH)
    job = synset.project.jobs.filter(kind__in=kinds, status__in=PENDING).order_by("pk").first()
    known = Coverage.objects.filter(synset=synset, record__has_key="features").exists()
    context = {"synset": synset, "job": job and (job.groups.first() or job), "has_features": known}
    return render(request, "likeness/unmapped.html", context)


@never_cache
@require_safe
def similar(request: HttpRequest, pk: int, image_id: int) -> HttpResponse:
    """A part of an image's page, which is empty where the image has no features."""
    synset = _synset(request, pk)
    if (finder := Finder.of(synset)) is None:
        return HttpResponse()
    rows, is_copy = finder.similar(image_id)
    labels = finder.final.take(rows)
    copies = set(labels.ids[is_copy].tolist())
    shown = [(tile, tile.image.pk in copies) for tile in tiles.tiles(synset, synset.current, labels)]
    own = synset.current.image_rows([image_id])
    label = next(iter(finder.final.take(own[own >= 0]).columns()["label"]), "")
    context = {"synset": synset, "shown": shown, "label": label}
    return render(
        request, "likeness/_similar.html", context | {"same": sum(t.label == label for t, _ in shown)}
    )


@never_cache
@require_safe
@consistent_read
def duplicates(request: HttpRequest, pk: int) -> HttpResponse:
    synset = _synset(request, pk)
    if (finder := Finder.of_duplicates(synset)) is None:
        return _unmapped(request, synset)
    groups = finder.groups()
    waiting, leaks = [group for group in groups if group.open], finder.leaks(groups)
    context = _queue_context(finder) | {"group_count": len(groups), "open_count": len(waiting)}
    context |= {"leaks": leaks, "leaked": sum(leaks.values()), "by_features": finder.by_features}
    if one := next((group for group in groups if group.number == whole_number(request, "group")), None):
        rows, positions = one.in_order()
        pager = Pager.by_position(request, positions)
        shown = [(one, list(_tiles_by_row(finder, rows[pager.start : pager.stop]).values()))]
        return render(
            request, "likeness/duplicates.html", context | {"groups": shown, "pager": pager, "one": True}
        )
    views = {"all": groups, "leaks": [group for group in groups if group.number in leaks]}
    show = request.GET["show"] if request.GET.get("show") in views else ""
    listed = views.get(show, waiting)
    pager = Pager.by_position(request, [group.number for group in listed], _GROUPS)
    parts = [(group, group.rows[:_OF_A_GROUP]) for group in listed[pager.start : pager.stop]]
    rows = np.concatenate([np.empty(0, dtype=np.int64), *(part for _, part in parts)])
    by_row = _tiles_by_row(finder, rows)
    context |= {
        "groups": [(group, [by_row[row] for row in part.tolist() if row in by_row]) for group, part in parts],
        "show": show,
        "pager": pager,
    }
    return render(request, "likeness/duplicates.html", context)


def _tiles_by_row(finder: Finder, rows: Any) -> dict[int, tiles.Tile]:
    labels = finder.final.take(rows)
    row_of = dict(zip(labels.ids.tolist(), rows.tolist(), strict=True))
    found = {
        row_of[tile.image.pk]: tile for tile in tiles.tiles(finder.synset, finder.synset.current, labels)
    }
    for row, split in finder.splits(np.array(list(found))).items():
        found[row].split = split
    return found


@never_cache
@require_safe
@consistent_read
def outliers(request: HttpRequest, pk: int) -> HttpResponse:
    synset = _synset(request, pk)
    if (finder := Finder.of(synset)) is None:
        return _unmapped(request, synset)
    rows, positions = finder.outliers()
    pager = Pager.by_position(request, positions, _TILES)
    context = {"pager": pager, "tiles": _tiles(finder, rows[pager.start : pager.stop])}
    return render(request, "likeness/outliers.html", _queue_context(finder) | context)


@never_cache
@require_safe
@consistent_read
def map_page(request: HttpRequest, pk: int) -> HttpResponse:
    synset = _synset(request, pk)
    if (finder := Finder.of(synset)) is None:
        return _unmapped(request, synset)
    if restart := restart_if_pruned(request, synset):
        return restart
    atlas, region = Atlas(finder), Box.parse(request.GET.get("region", ""))
    view = (Box.parse(request.GET.get("view", "")) or Box()).square()
    legend = atlas.legend()
    only = _only(request, legend)
    colour = only.colour if only else None
    in_view = atlas.inside(view, colour)
    chosen = atlas.inside(region, colour) if region else in_view
    # The run 0 stands for pages that were begun before there was one.
    pinned = whole_number(request, "run")
    run = None if pinned == 0 else doubts.order(finder.final, pinned)
    rows, positions = atlas.most_doubtful(chosen, run)
    pager = Pager.by_position(request, positions, _TILES, run=run.pk if run else 0)
    pins = atlas.pins(view, colour)
    show = request.GET.get("show") or ("pictures" if np.count_nonzero(in_view) <= _FEW else "dots")
    context = {
        "synset": synset,
        "mapped": len(atlas.rows),
        "unmapped": synset.current.image_count - len(atlas.rows),
        "view": view,
        "zoomed": view != Box(),
        "region": region,
        "legend": legend,
        "only": only,
        "by_doubt": request.GET.get("colour") == "doubt",
        "has_pictures": bool(pins),
        "pins": pins if show == "pictures" else [],
        "grid": PICTURES,
        "names": {entry.colour: entry.name for entry in legend if entry.colour < COLOURS},
        "regions": atlas.regions(view, colour),
        "summary": atlas.summary("", region or view, chosen),
        "sure": SURE,
        "pager": pager,
        "tiles": _tiles(finder, rows[pager.start : pager.stop]),
        "ordered_by": run,
        "layout": _layout(finder, only),
        "most_at_once": _MOST_AT_ONCE,
        "labelled": _labelled(request, synset),
    }
    return render(request, "likeness/map.html", tiles.controls(synset) | context)


def _only(request: HttpRequest, legend: list[Entry]) -> Entry | None:
    wanted = whole_number(request, "label")
    return next((entry for entry in legend if entry.choice and entry.choice == wanted), None)


def _layout(finder: Finder, only: Entry | None) -> str:
    """What decides which images a region holds: their places, and the run's labels if only one is shown."""
    run = finder.final.run
    return f"{finder.arrays.pk}-{only.choice}-{run and run.pk}" if only else str(finder.arrays.pk)


def _labelled(request: HttpRequest, synset: Synset) -> dict[str, Any] | None:
    """What `label_region` has just saved, while the user can undo it."""
    if not (form := forms.UndoForm({"action": request.GET.get("labelled")})).is_valid():
        return None
    labels = judging.history(synset).filter(user=user_of(request), undone=None, **form.cleaned_data)
    return {"label": label, "count": labels.count()} if (label := labels.first()) else None


@require_POST
def label_region(request: HttpRequest, pk: int) -> HttpResponse:
    """One label, as one action, for each image of the region in the query that no expert has judged."""
    synset = fetch(request, Synset.objects.visible(), pk, Role.EXPERT)
    sent, query = forms.cleaned(forms.RegionForm(request.POST)), request.GET.copy()
    answer, ids = experts.answer_by_value(synset, sent["answer"]), None
    if (finder := Finder.of(synset)) and (region := Box.parse(request.GET.get("region", ""))):
        atlas = Atlas(finder)
        only = _only(request, atlas.legend())
        if sent["layout"] == _layout(finder, only):
            ids = atlas.places["id"][atlas.inside(region, only.colour if only else None)].tolist()
    if ids is None or len(ids) > sent["count"]:
        messages.warning(
            request, "Nothing was labelled, as the region's images have changed. Look at it again."
        )
    elif len(ids) > _MOST_AT_ONCE:
        raise InputError(f"At most {_MOST_AT_ONCE:,} images are labelled at once. Select a smaller region.")
    elif action := judging.judge(synset, user_of(request), [(i, answer) for i in ids], "", False, keeps=True):
        query["labelled"] = str(action)
    else:
        messages.info(request, "An expert has judged every image of this region already.")
    return redirect(reverse("map", args=[pk], query=query, fragment="images"))


@require_safe
@consistent_read
def dots(request: HttpRequest, pk: int) -> HttpResponse:
    if (finder := Finder.of(_synset(request, pk))) is None:
        raise Http404("This synset has no map.")
    etag = f'"{finder.version}"'
    response = get_conditional_response(request, etag=etag) or HttpResponse(
        Atlas(finder).dots(), content_type="application/octet-stream"
    )
    response["ETag"], response["Cache-Control"] = etag, "private, no-cache"
    return response
