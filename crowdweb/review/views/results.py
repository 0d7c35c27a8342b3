"""What a run found: against the majority, against another run, and under another threshold."""

from typing import Any

from django.db.models import Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods, require_safe

from aggregation import InputError, methods
from aggregation.methods.base import THRESHOLD
from crowdweb.accounts.projects.access import fetch, user_of
from crowdweb.accounts.projects.models import Role
from crowdweb.core.consistency import consistent_read
from crowdweb.core.paging import Pager, whole_number
from crowdweb.experts.audits import measured
from crowdweb.experts.labelling import keys
from crowdweb.review import findings, past, reasons, thresholds, tiles
from crowdweb.review.comparing import Comparison
from crowdweb.review.crosstab import Crosstab, Selection
from crowdweb.review.tags import views as tag_views
from crowdweb.review.views.runs import in_method_order
from crowdweb.runs import outcomes
from crowdweb.runs.labels import RunLabels, final_run
from crowdweb.runs.models import BY_DEFAULT, Run
from crowdweb.synsets.models import Synset

#: How many of the newest runs the menus of the comparison offer.
_OFFERED = 50


@never_cache  # Or Back would show labels as they were.
@require_safe
@consistent_read
def disagreements(request: HttpRequest, pk: int) -> HttpResponse:
    """The run that gives the final labels, and the progress of one that is about to take its place."""
    synset = fetch(request, Synset.objects.visible(), pk, Role.VIEWER)
    final, runs = final_run(synset), synset.runs.select_related("job").order_by("-pk")
    if final is None:
        context = {"synset": synset, "default": methods.DEFAULT}
        return render(
            request, "review/unfinished.html", context | {"run": runs.filter(method=methods.DEFAULT).first()}
        )
    if synset.has_tags:
        return tag_views.disagreements(request, final)
    chosen = Q(job__arguments__choose=True)
    coming = runs.pending().filter(chosen if final.chosen else chosen | BY_DEFAULT).first()
    return render(request, "review/run.html", _results(request, final, final) | {"coming": coming})


@never_cache
@require_safe
@consistent_read
def run(request: HttpRequest, pk: int) -> HttpResponse:
    run = fetch(request, Run.objects.whole(), pk, Role.VIEWER)
    if run.arrays_id is None:
        return render(request, "review/unfinished.html", {"synset": run.synset, "run": run})
    if run.synset.has_tags:
        return tag_views.disagreements(request, run)
    return render(request, "review/run.html", _results(request, run, final_run(run.synset)))


@never_cache
@require_safe
def other_methods(request: HttpRequest, pk: int) -> HttpResponse:
    """Polled by `review/_methods.html`, which stays as it is until one of the runs ends."""
    run = fetch(request, Run.objects.whole(), pk, Role.VIEWER)
    context = _methods(run)
    if context["running"] == whole_number(request, "running"):
        return HttpResponse(status=204)
    return render(request, "review/_methods.html", context | {"run": run})


def _methods(run: Run) -> dict[str, Any]:
    """The run among the other methods' latest, those that are on their way included."""
    sound = run.synset.runs.done() | run.synset.runs.pending()
    others = list(sound.latest_of_each().exclude(method__in=[run.method, "majority"]))
    return {
        "switch": [
            (each, outcomes.counts(each)[0] if each.arrays_id else None)
            for each in in_method_order([run, *others])
        ],
        "running": sum(other.arrays_id is None for other in others),
    }


def _results(request: HttpRequest, run: Run, final: Run | None) -> dict[str, Any]:
    synset = run.synset
    table = Crosstab.of_run(run, Selection.of(request))
    pager = Pager.of(request, table.shown_count)
    positions, cells = table.find(pager.start, pager.stop)
    labels = RunLabels(run).take(outcomes.rows(run, positions))
    return {
        **tiles.controls(synset),
        **_methods(run),
        "synset": synset,
        "run": run,
        "final": final,
        "table": table,
        "pager": pager,
        "tiles": tiles.tiles(synset, run.seen, labels, cells),
        "findings": findings.of(run),
        "measured": measured.wrong_labels(run),
        "evidence": reasons.evidence_name(run),
        "open_keys": keys.open_count(synset),
    }


@never_cache
@require_safe
def compare(request: HttpRequest, pk: int) -> HttpResponse:
    synset = fetch(request, Synset.objects.visible(), pk, Role.VIEWER)
    done = synset.runs.done().select_related("arrays", "snapshot__arrays").order_by("-pk")
    newest = list(done[:_OFFERED])
    asked = [whole_number(request, name) for name in ("first", "second")]
    first, second = (fetch(request, done, number, Role.VIEWER) if number else None for number in asked)
    second = second or next((run for run in [final_run(synset), *newest] if run and run != first), None)
    first = first or next((run for run in newest if run != second), None)
    context: dict[str, Any] = {"synset": synset}
    if first and second:
        comparison = Comparison(first, second, Selection.of(request))
        pager = Pager.of(request, comparison.table.shown_count)
        _, labels, cells = comparison.take(pager.start, pager.stop)
        context |= (
            tiles.controls(synset)
            | _methods(second)
            | {
                "comparison": comparison,
                "same_method": first.method == second.method,
                "in_order": first.method == second.method and first.pk < second.pk,
                "run_names": _names(first, second),
                "run": second,
                "table": comparison.table,
                "pager": pager,
                "tiles": tiles.tiles(synset, second.seen, labels, cells),
                "offered": past.with_news(synset, sorted({first, second, *newest}, key=lambda run: -run.pk)),
            }
        )
    return render(request, "review/compare.html", context)


def _names(first: Run, second: Run) -> tuple[str, str]:
    """What the table's rows and columns stand for, each to be followed by a label."""
    if first.method != second.method:
        return f"{first.method} says", f"{second.method} says"
    return ("Before", "after") if first.pk < second.pk else ("After", "before")


@never_cache
@require_http_methods(["GET", "HEAD", "POST"])
def threshold(request: HttpRequest, pk: int) -> HttpResponse:
    posted = request.method == "POST"
    run = fetch(request, Run.objects.whole(), pk, Role.EXPERT if posted else Role.VIEWER)
    if run.arrays_id is None:
        return redirect(run)
    if posted:
        return redirect(thresholds.save(run, request.POST.get("threshold"), user_of(request)))
    try:
        wanted = THRESHOLD.clean(request.GET.get("threshold"))
    except InputError:
        wanted = run.parameters[THRESHOLD.name]
    preview = thresholds.Preview(run, wanted)
    bars, (labels, below) = preview.histogram(), preview.borderline()
    by_image = {tile.image.pk: tile for tile in tiles.tiles(run.synset, run.seen, labels)}
    shown = list(zip(map(by_image.get, labels.ids.tolist()), labels.probabilities[:, 1], strict=True))
    context = {
        "synset": run.synset,
        "run": run,
        "preview": preview,
        "counts": preview.final(),
        "bars": bars,
        "tallest": max(bar.images for bar in bars),
        "sides": [
            ("below", preview.negative, shown[:below][::-1]),
            ("above", preview.positive, shown[below:]),
        ],
    }
    return render(request, "review/threshold.html", context)
