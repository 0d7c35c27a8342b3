"""What a run found: against the majority, against another run, and under another threshold."""

from typing import Any

from django.db.models import Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe

from aggregation import InputError, methods
from aggregation.methods import THRESHOLD
from crowdweb.accounts.projects.access import fetch, user_of
from crowdweb.accounts.projects.models import Role
from crowdweb.core.consistency import consistent_read
from crowdweb.core.forms import page_with_form
from crowdweb.core.paging import Pager, whole_number
from crowdweb.experts.audits import measured
from crowdweb.experts.labelling import keys
from crowdweb.review import explanation, findings, tags, thresholds, tiles
from crowdweb.review.comparison import Comparison
from crowdweb.review.crosstab import Crosstab, Selection
from crowdweb.review.views.runs import in_method_order, with_news
from crowdweb.runs import outcomes
from crowdweb.runs.labels import RunLabels, final_run
from crowdweb.runs.models import BY_DEFAULT, Run
from crowdweb.synsets.access import synset_page
from crowdweb.synsets.models import Synset

#: How many of the newest runs the menus of the comparison offer.
_OFFERED = 50


@synset_page()
def disagreements(request: HttpRequest, synset: Synset) -> HttpResponse:
    """The run that gives the final labels, and the progress of one that is about to take its place."""
    final, runs = final_run(synset), synset.runs.select_related("job").order_by("-pk")
    if final is None:
        return _unfinished(request, synset, runs.filter(method=methods.DEFAULT).first())
    chosen = Q(job__arguments__choose=True)
    coming = runs.pending().filter(chosen if final.chosen else chosen | BY_DEFAULT).first()
    return _results(request, final, final, coming)


@never_cache
@require_safe
@consistent_read
def run(request: HttpRequest, pk: int) -> HttpResponse:
    run = fetch(request, Run.objects.whole(), pk, Role.VIEWER)
    if run.arrays_id is None:
        return _unfinished(request, run.synset, run)
    return _results(request, run, final_run(run.synset))


def _unfinished(request: HttpRequest, synset: Synset, run: Run | None) -> HttpResponse:
    context = {"synset": synset, "run": run, "default": methods.DEFAULT}
    return render(request, "review/unfinished.html", context)


def _results(request: HttpRequest, run: Run, final: Run | None, coming: Run | None = None) -> HttpResponse:
    synset = run.synset
    if synset.has_tags:
        return tags.disagreements(request, run)
    table = Crosstab.of_run(run, Selection.of(request))
    pager = Pager.of(request, table.shown_count)
    positions, cells = table.find(pager.start, pager.stop)
    context = {
        "final": final,
        "coming": coming,
        "table": table,
        "pager": pager,
        "tiles": tiles.tiles(synset, run.seen, RunLabels(run).take(outcomes.rows(run, positions)), cells),
        "findings": findings.for_page(run),
        "measured": measured.wrong_labels(run),
        "evidence": explanation.evidence_name(run),
        "open_keys": keys.open_count(synset),
    }
    return render(request, "review/run.html", tiles.controls(synset) | _methods(run) | context)


@never_cache
@require_safe
def other_methods(request: HttpRequest, pk: int) -> HttpResponse:
    """Polled by `review/_methods.html`, which stays as it is until one of the runs ends."""
    context = _methods(fetch(request, Run.objects.whole(), pk, Role.VIEWER))
    if context["running"] == whole_number(request, "running"):
        return HttpResponse(status=204)
    return render(request, "review/_methods.html", context)


def _methods(run: Run) -> dict[str, Any]:
    """The run among the other methods' latest, those that are on their way included."""
    sound = run.synset.runs.done() | run.synset.runs.pending()
    others = list(sound.latest_of_each().exclude(method__in=[run.method, "majority"]))
    runs = in_method_order([run, *others])
    switch = [(each, outcomes.counts(each)[0] if each.arrays_id else None) for each in runs]
    return {"run": run, "switch": switch, "running": sum(other.arrays_id is None for other in others)}


@synset_page()
def compare(request: HttpRequest, synset: Synset) -> HttpResponse:
    done = synset.runs.done().with_arrays().order_by("-pk")
    newest = list(done[:_OFFERED])
    asked = [whole_number(request, name) for name in ("first", "second")]
    first, second = (fetch(request, done, number, Role.VIEWER) if number else None for number in asked)
    second = second or next((run for run in [final_run(synset), *newest] if run and run != first), None)
    first = first or next((run for run in newest if run != second), None)
    if not (first and second):
        return render(request, "review/compare.html", {"synset": synset})
    comparison = Comparison(first, second, Selection.of(request))
    pager = Pager.of(request, comparison.table.shown_count)
    _, labels, cells = comparison.take(pager.start, pager.stop)
    context = {
        "comparison": comparison,
        "same_method": first.method == second.method,
        "in_order": first.method == second.method and first.pk < second.pk,
        "run_names": _names(first, second),
        "table": comparison.table,
        "pager": pager,
        "tiles": tiles.tiles(synset, second.seen, labels, cells),
        "offered": with_news(synset, sorted({first, second, *newest}, key=lambda run: -run.pk)),
    }
    return render(request, "review/compare.html", tiles.controls(synset) | _methods(second) | context)


def _names(first: Run, second: Run) -> tuple[str, str]:
    """What the table's rows and columns stand for, each to be followed by a label."""
    if first.method != second.method:
        return f"{first.method} says", f"{second.method} says"
    return ("Before", "after") if first.pk < second.pk else ("After", "before")


@never_cache
@page_with_form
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
