from typing import Any

from django.contrib import messages
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils.cache import get_conditional_response
from django.views.decorators.http import require_safe

from aggregation import InputError
from crowdweb.accounts.projects.access import user_of
from crowdweb.core.consistency import consistent_read
from crowdweb.core.forms import cleaned
from crowdweb.core.jobs.models import PENDING
from crowdweb.core.paging import Pager, one_of, whole_number
from crowdweb.experts.answers import answer_by_value
from crowdweb.experts.experts import MAX_LABELS
from crowdweb.review import doubts, forms, history, overrules, tiles
from crowdweb.review.likeness.atlas import COLOURS, PICTURES, SURE, Atlas, Box
from crowdweb.review.likeness.finder import Finder
from crowdweb.review.views.images import restart_if_pruned
from crowdweb.synsets.access import fetch_synset, synset_action, synset_page
from crowdweb.synsets.features import coverage
from crowdweb.synsets.features.models import Coverage
from crowdweb.synsets.models import Synset

_TILES, _GROUPS, _OF_A_GROUP = 24, 12, 6
#: A view of no more images than this opens with their pictures, and a larger one with dots.
_FEW = 300


def _gallery_context(finder: Finder) -> dict[str, Any]:
    uncompared = finder.uncompared()
    counts = {"uncompared": uncompared, "compared": finder.synset.current.image_count - uncompared}
    return tiles.controls(finder.synset) | counts


def _unmapped(request: HttpRequest, synset: Synset) -> HttpResponse:
    kinds = (coverage.MAP, coverage.EMBED, coverage.PUBLISH)
    job = synset.project.jobs.filter(kind__in=kinds, status__in=PENDING).order_by("pk").first()
    known = Coverage.objects.filter(synset=synset, record__has_key="features").exists()
    context = {"synset": synset, "job": job and (job.groups.first() or job), "has_features": known}
    return render(request, "likeness/unmapped.html", context)


@synset_page()
def similar(request: HttpRequest, synset: Synset, image_id: int) -> HttpResponse:
    """A part of an image's page, which is empty where the image has no features."""
    if (finder := Finder.of(synset)) is None:
        return HttpResponse()
    rows, is_copy = finder.similar(image_id)
    labels = finder.final.take(rows)
    copies = set(labels.ids[is_copy].tolist())
    shown = [(tile, tile.image.pk in copies) for tile in tiles.tiles(synset, synset.current, labels)]
    label = next(iter(finder.final.of_images([image_id]).columns()["label"]), "")
    same = sum(tile.label == label for tile, _ in shown)
    return render(
        request, "likeness/_similar.html", {"synset": synset, "shown": shown, "label": label, "same": same}
    )


@synset_page()
def duplicates(request: HttpRequest, synset: Synset) -> HttpResponse:
    if (finder := Finder.of_duplicates(synset)) is None:
        return _unmapped(request, synset)
    groups = finder.groups()
    waiting, leaks = [group for group in groups if group.open], finder.leaks(groups)
    context = _gallery_context(finder) | {"group_count": len(groups), "open_count": len(waiting)}
    context |= {"leaks": leaks, "leaked": sum(leaks.values()), "by_features": finder.by_features}
    if one := next((group for group in groups if group.number == whole_number(request, "group")), None):
        rows, positions = one.in_order()
        pager = Pager.by_position(request, positions)
        parts = [(one, rows[pager.start : pager.stop].tolist())]
    else:
        lists = {"all": groups, "leaks": [group for group in groups if group.number in leaks]}
        context["show"] = show = one_of(request, "show", lists)
        listed = lists.get(show, waiting)
        pager = Pager.by_position(request, [group.number for group in listed], _GROUPS)
        parts = [(group, group.rows[:_OF_A_GROUP].tolist()) for group in listed[pager.start : pager.stop]]
    by_row = _tiles_by_row(finder, [row for _, part in parts for row in part])
    context["groups"] = [(group, [by_row[row] for row in part if row in by_row]) for group, part in parts]
    return render(request, "likeness/duplicates.html", context | {"pager": pager, "one": one})


def _tiles_by_row(finder: Finder, rows: list[int]) -> dict[int, tiles.Tile]:
    synset, labels = finder.synset, finder.final.take(rows)
    row_of = dict(zip(labels.ids.tolist(), rows, strict=True))
    found = {row_of[tile.image.pk]: tile for tile in tiles.tiles(synset, synset.current, labels)}
    for row, split in finder.splits(list(found)).items():
        found[row].split = split
    return found


@synset_page()
def outliers(request: HttpRequest, synset: Synset) -> HttpResponse:
    if (finder := Finder.of(synset)) is None:
        return _unmapped(request, synset)
    rows, positions = finder.outliers()
    context = tiles.page(finder.final, rows, Pager.by_position(request, positions, _TILES))
    return render(request, "likeness/outliers.html", _gallery_context(finder) | context)


@synset_page()
def map_page(request: HttpRequest, synset: Synset) -> HttpResponse:
    if (finder := Finder.of(synset)) is None:
        return _unmapped(request, synset)
    if restart := restart_if_pruned(request, synset):
        return restart
    atlas, region = Atlas(finder, whole_number(request, "label")), Box.parse(request.GET.get("region", ""))
    view = (Box.parse(request.GET.get("view", "")) or Box()).square()
    # The run 0 stands for pages that were begun before there was one.
    pinned = whole_number(request, "run")
    run = None if pinned == 0 else doubts.order(finder.final, pinned)
    rows, positions = atlas.most_doubtful(region or view, run)
    pager = Pager.by_position(request, positions, _TILES, run=run.pk if run else 0)
    pins = atlas.pins(view)
    show = request.GET.get("show") or ("pictures" if atlas.inside(view).sum() <= _FEW else "dots")
    context = tiles.page(finder.final, rows, pager) | {
        "mapped": len(atlas.rows),
        "unmapped": synset.current.image_count - len(atlas.rows),
        "view": view,
        "zoomed": view != Box(),
        "region": region,
        "legend": atlas.legend,
        "only": atlas.only,
        "by_doubt": request.GET.get("colour") == "doubt",
        "has_pictures": bool(pins),
        "pins": pins if show == "pictures" else [],
        "grid": PICTURES,
        "names": {entry.colour: entry.name for entry in atlas.legend if entry.colour < COLOURS},
        "regions": atlas.regions(view),
        "summary": atlas.summary(region or view),
        "sure": SURE,
        "ordered_by": run,
        "layout": atlas.layout,
        "most_at_once": MAX_LABELS,
        "labelled": _labelled(request, synset),
    }
    return render(request, "likeness/map.html", tiles.controls(synset) | context)


def _labelled(request: HttpRequest, synset: Synset) -> dict[str, Any] | None:
    """What `label_region` has just saved, while the user can undo it."""
    if not (form := forms.UndoForm({"action": request.GET.get("labelled")})).is_valid():
        return None
    labels = history.of(synset).filter(user=user_of(request), undone=None, **form.cleaned_data)
    return {"label": label, "count": labels.count()} if (label := labels.first()) else None


@synset_action()
def label_region(request: HttpRequest, synset: Synset) -> HttpResponse:
    """One label, as one action, for each image of the region in the query that no expert has judged."""
    sent, query = cleaned(forms.RegionForm(request.POST)), request.GET.copy()
    answer, ids = answer_by_value(synset, sent["answer"]), None
    if (finder := Finder.of(synset)) and (region := Box.parse(request.GET.get("region", ""))):
        atlas = Atlas(finder, whole_number(request, "label"))
        if sent["layout"] == atlas.layout:
            ids = atlas.places["id"][atlas.inside(region)].tolist()
    if ids is None or len(ids) > sent["count"]:
        messages.warning(
            request, "Nothing was labelled, as the region's images have changed. Look at it again."
        )
    elif len(ids) > MAX_LABELS:
        raise InputError(f"At most {MAX_LABELS:,} images are labelled at once. Select a smaller region.")
    elif action := overrules.judge(synset, user_of(request), [(pk, answer) for pk in ids], keeps=True):
        query["labelled"] = str(action)
    else:
        messages.info(request, "An expert has judged every image of this region already.")
    return redirect(reverse("map", args=[synset.pk], query=query, fragment="images"))


@require_safe
@consistent_read
def dots(request: HttpRequest, pk: int) -> HttpResponse:
    if (finder := Finder.of(fetch_synset(request, pk))) is None:
        raise Http404("This synset has no map.")
    etag = f'"{finder.version}"'
    response = get_conditional_response(request, etag=etag) or HttpResponse(
        Atlas(finder).dots(), content_type="application/octet-stream"
    )
    response["ETag"], response["Cache-Control"] = etag, "private, no-cache"
    return response
