"""All methods at a glance; starting, repeating and choosing runs."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.template.defaultfilters import date
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods, require_POST

from aggregation import methods
from crowdweb.accounts.projects.access import fetch, user_of
from crowdweb.accounts.projects.models import Role
from crowdweb.core.consistency import consistent_read
from crowdweb.core.paging import Pager
from crowdweb.imports.tables import truth
from crowdweb.review import forms, past, tiles
from crowdweb.runs import outcomes, scheduler
from crowdweb.runs.labels import final_run
from crowdweb.runs.models import Run
from crowdweb.synsets.models import Synset

_OLDER = 20


@never_cache
@require_http_methods(["GET", "HEAD", "POST"])
@consistent_read
def runs(request: HttpRequest, pk: int) -> HttpResponse:
    posted = request.method == "POST"
    synset = fetch(request, Synset.objects.visible(), pk, Role.EXPERT if posted else Role.VIEWER)
    if synset.has_tags:
        return redirect("disagreements", pk)
    choices = len(synset.current.choices)
    run_forms = {method.name: forms.RunForm(method, choices) for method in forms.offered(synset)}
    if posted:
        method = methods.get(request.POST.get("method", ""))
        run_forms[method.name] = form = forms.RunForm(method, choices, request.POST)
        if form.is_valid():
            return redirect(scheduler.start(synset, method.name, form.cleaned_data, user=user_of(request)))

    every = synset.runs.select_related("job", "arrays", "snapshot__arrays")
    final, latest = final_run(synset), list(every.latest_of_each())
    if final and final not in latest:
        latest.append(final)
    rows = [(run, _summary(run), _accuracy(run)) for run in in_method_order(latest)]
    older = every.exclude(pk__in=[run.pk for run in latest]).order_by("-pk")
    pager = Pager.of(request, older.count(), _OLDER)
    shown = list(older[pager.start : pager.stop])
    past.with_news(synset, latest + shown)
    context = {
        "synset": synset,
        "final": final,
        "latest": rows,
        "scored": any(accuracy is not None for *_, accuracy in rows),
        "older": [(run, _summary(run), None) for run in shown],
        "pager": pager,
        "default": methods.get(methods.DEFAULT),
        "forms": run_forms.values(),
        "refused": posted,
    }
    return render(request, "review/runs.html", context, status=400 if posted else 200)


@require_POST
def repeat(request: HttpRequest, pk: int) -> HttpResponse:
    run = fetch(request, Run.objects.whole(), pk, Role.EXPERT)
    return redirect(scheduler.repeat(run, user=user_of(request)))


@require_POST
def choose(request: HttpRequest, pk: int) -> HttpResponse:
    synset = fetch(request, Synset.objects.visible(), pk, Role.EXPERT)
    chosen = forms.cleaned(forms.ChooseForm(request.POST))["run"]
    run = fetch(request, Run.objects.whole(), chosen, Role.EXPERT) if chosen else None
    scheduler.choose(synset, run)
    giver = f"The latest run of {methods.DEFAULT}"
    if run:
        giver = f"The run of {run} from {date(run.created, 'j M, H:i')} UTC"
    messages.success(request, f"{giver} now gives the final labels.")
    return redirect("runs", pk)


def _summary(run: Run) -> dict[str, str | int]:
    if run.arrays_id is None:
        return {}
    overturned, ties = outcomes.counts(run)
    return {
        "tally": tiles.tally(run.seen.choice_names, run.label_counts),
        "overturned": overturned,
        "ties": ties,
    }


def _accuracy(run: Run) -> float | None:
    score = truth.accuracy(run)
    return score[0] / score[1] if score else None


def in_method_order(found: list[Run]) -> list[Run]:
    """As the registry has them. A method that it has since lost comes last."""
    places = {name: place for place, name in enumerate(methods.offered())}
    return sorted(found, key=lambda run: (places.get(run.method, len(places)), -run.pk))
